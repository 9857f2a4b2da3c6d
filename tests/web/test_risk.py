"""The risk on screen is always that of the inputs on screen, and says what it is worth."""

from playwright.sync_api import expect

from locallogit.schemas.predictions import Flag, Status
from tests.support.server import fit
from tests.web.visit import percent


def test_a_risk_never_stands_beside_other_inputs(open_page, site):
    visit = open_page(site, "#model=pima-global")
    visit.type_case({"age": 30, "bmi": 30})
    expect(visit.risk).to_be_visible()

    held = visit.hold("**/predict")
    visit.type_case({"age": 40})
    assert visit.risk.count() == 0
    assert not visit.button("Copy curl for the risk").is_visible()
    visit.wait_until(lambda: len(held) == 1)
    visit.type_case({"age": 60})
    visit.wait_until(lambda: len(held) == 2)
    newest = percent(visit.predicted({"age": 60, "bmi": 30})["probability"])
    held[1].continue_()
    expect(visit.risk).to_have_text(newest)
    held[0].continue_()
    visit.page.wait_for_timeout(300)
    assert visit.risk.text_content() == newest

    visit.type_case({"bmi": ""})
    expect(visit.page.locator("#risk-answer")).to_have_text("Fill in bmi to see the risk.")


def test_doubtful_answers_are_put_in_words(open_page, site, pima):
    visit = open_page(site, "#model=pima-global")
    visit.expected_statuses = {422}
    answer = visit.page.locator("#risk-answer")
    visit.type_case({"age": 30, "bmi": -500})
    expect(visit.risk).to_have_text("<0.0001%")
    expect(answer).to_contain_text("outside the range of the data")
    visit.type_case({"bmi": 900})
    expect(visit.risk).to_have_text(">99.99%")
    visit.type_case({"bmi": "NA"})
    expect(answer).to_contain_text("A value that the model needs is missing.")

    bmi = visit.page.locator("#risk-form").get_by_label("bmi")
    bmi.clear()
    bmi.press_sequentially("27,5")  # which a number input would read as 275
    expect(visit.problem("risk")).to_contain_text("27,5")
    expect(bmi).to_have_attribute("aria-invalid", "true")
    assert visit.risk.count() == 0

    visit.page.goto(f"{site.url}/#model={fit(site.client, pima, 'type ~ age', kind='local', bandwidth=3)}")
    expect(visit.page.locator("#summary-formula")).to_have_text("type ~ age")
    visit.type_case({"age": 90})
    expect(answer).to_contain_text("too few cases like this one")
    assert visit.risk.count() == 0


def test_every_status_and_flag_has_words(site):
    source = site.client.get("/static/risk.js").text
    assert [name for name in (*Flag.__args__, *Status.__args__) if f"  {name}:" not in source] == ["ok"]


def test_rounding_never_claims_certainty(visit):
    cases = {
        0: "<0.0001%",
        9e-7: "<0.0001%",
        1.23e-6: "0.00012%",
        0.00049: "0.049%",
        0.009999: "1.0%",
        0.074: "7.4%",
        0.9996: "99.96%",
        0.99996: ">99.99%",
        1: ">99.99%",
    }
    written = "async values => values.map((await import('./static/format.js')).percent)"
    assert visit.page.evaluate(written, list(cases)) == list(cases.values())
