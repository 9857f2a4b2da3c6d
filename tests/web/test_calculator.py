"""The calculator: the risk on screen is that of the values on screen, and says what it is worth."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from locallogit.schemas.predictions import Flag, Status
from tests.support.server import answer, fit, upload
from tests.web.visit import PHONE, PREDICT_KEY, as_csv, patients, percent, points

AGE, BMI = "Age (years)", "BMI (kg/m²)"
CASE = "&case.age=45&case.bmi=27"

# The risk at which the case's dot stands, read off the axis, and whether the curve passes through the dot.
READ_THE_CURVE = """svg => {
    const [cx, cy] = ["cx", "cy"].map((name) => svg.querySelector(".own circle")[name].baseVal.value);
    const [zero, next] = [...svg.querySelectorAll(".grid")];
    const step = parseFloat(next.nextSibling.textContent) / 100 / (next.y1.baseVal.value - zero.y1.baseVal.value);
    const isOnCurve = [...svg.querySelector(".line.main").points].some(({ x, y }) => Math.hypot(x - cx, y - cy) < 0.01);
    return [step * (cy - zero.y1.baseVal.value), isOnCurve];
}"""


def curve(visit):
    return visit.page.locator(".chart:not([aria-busy]) svg")


def test_a_link_opens_on_the_calculator_in_the_models_words(open_page, site):
    visit = open_page(site, "#model=pima-local", **PHONE)
    visit.type_case({AGE: 45, BMI: 27})
    truth = visit.predicted({"age": 45, "bmi": 27})
    result = visit.card("Risk of diabetes")
    expect(result).to_contain_text(f"{percent(truth['conf_low'])} to {percent(truth['conf_high'])}")
    expect(visit.risk).to_have_text(percent(truth["probability"]))
    assert visit.risk.bounding_box()["y"] + visit.page.evaluate("scrollY") < 640, "it is on the first screen"
    visit.settle()
    assert not re.search(r"\btype\b|Yes|window", visit.page.locator("main").inner_text())
    visit.link("Open in the workbench").click()
    expect(visit.card("About this model")).to_contain_text("type ~ age + bmi")
    visit.page.go_back()
    expect(visit.field(AGE)).to_have_value("45")


def test_the_curve_follows_the_case_and_marks_it(open_page, site):
    visit = open_page(site, f"#model=pima-global{CASE}")
    for bmi, along in [(27, "Age"), (41, "Age"), (33, "BMI")]:
        visit.type_case({BMI: bmi})
        visit.field("Along").select_option(label=along)
        risk = visit.predicted({"age": 45, "bmi": bmi})["probability"]
        expect(curve(visit)).to_have_accessible_name(re.compile(f"along {along}.*This case {percent(risk)}"))
        assert curve(visit).evaluate(READ_THE_CURVE) == [pytest.approx(risk, abs=1e-4), True]


def test_what_raises_and_lowers_the_risk_and_what_if(open_page, site):
    model = fit(site.client, upload(site.client, as_csv(patients())), "ill ~ age + bmi + sex", kind="additive")
    visit, case = open_page(site, f"#model={model}"), {"age": 72, "bmi": 21, "sex": "male"}
    visit.type_case(case)
    own = visit.predicted(case)["probability"]
    typical = {column["name"]: column["typical"] for column in visit.get(f"/v1/models/{model}/schema")["columns"]}
    for name, verb in [("age", "Raises"), ("bmi", "Lowers")]:
        other = visit.predicted(case | {name: typical[name]})["probability"]
        row = visit.page.locator(".drivers li", has_text=f"{name} {case[name]}")
        expect(row).to_contain_text(f"{points(own - other)}{verb} it from {percent(other)}")

    visit.field("What if age were").fill("60")
    (change,) = visit.post("contrasts", set={"age": [72, 60]}, rows=[case])["differences"]
    other = percent(visit.predicted(case | {"age": 60})["probability"])
    what_if = visit.page.locator(".what-if")
    expect(what_if).to_contain_text(f"The risk would be {other}")
    expect(what_if).to_contain_text(
        f"{points(change['difference'])} percentage points ({points(change['conf_low'])} to"
    )
    expect(curve(visit)).to_contain_text(f"What if {other}")
    visit.slider("What if age were, by slider").press("ArrowRight")
    expect(what_if).to_contain_text(percent(visit.predicted(case | {"age": 61})["probability"]))
    visit.field("What if age were").fill("200")
    expect(what_if).to_contain_text("No reliable risk")

    visit.field("Along").select_option("sex")
    visit.field("What if sex were").select_option("female")
    expect(what_if).to_contain_text(percent(visit.predicted(case | {"sex": "female"})["probability"]))
    assert visit.get(f"/v1/models/{model}/monitor")["predictions"] == 1, "only the real case is counted"


def test_an_impossible_value_marks_its_field_and_mutes_the_answer(open_page, site):
    visit = open_page(site, f"#model=pima-global{CASE}")
    look = "node => [getComputedStyle(node).color, parseFloat(getComputedStyle(node).fontSize)]"
    colour, size = visit.risk.evaluate(look)
    visit.type_case({AGE: 120})
    expect(visit.field(AGE)).to_have_attribute("aria-invalid", "true")
    expect(visit.field(AGE)).to_have_accessible_description(re.compile("Outside the data"))
    expect(visit.field(BMI)).not_to_have_attribute("aria-invalid", "true")
    expect(visit.card("Risk of diabetes")).to_contain_text("Do not rely on this number")
    muted_colour, muted_size = visit.risk.evaluate(look)
    assert muted_colour != colour and muted_size < size / 2
    expect(visit.page.locator(".chart.muted:not([aria-busy])")).to_be_visible()
    expect(visit.page.locator(".drivers, .what-if:visible")).to_have_count(0)

    visit.type_case({AGE: 45})
    expect(visit.page.locator(".chart:not(.muted, [aria-busy])")).to_be_visible()
    expect(visit.field(AGE)).not_to_have_attribute("aria-invalid", "true")


def test_a_comma_is_understood_or_explained(open_page, site):
    visit = open_page(site, f"#model=pima-global{CASE}")
    visit.field(BMI).clear()
    visit.field(BMI).press_sequentially("27,5")  # which a number input would read as 275
    expect(visit.risk).to_have_text(percent(visit.predicted({"age": 45, "bmi": 27.5})["probability"]))
    expect(visit.field(BMI)).to_have_accessible_description(re.compile("Read as 27.5"))
    for typed, advice in [("1,234", "Write 1234 or 1.234"), ("27 kg", "plain number"), ("NA", "needs is missing")]:
        visit.field(BMI).fill(typed)
        expect(visit.field(BMI)).to_have_accessible_description(re.compile(advice))
        expect(visit.field(BMI)).to_have_attribute("aria-invalid", "true")
        assert visit.risk.count() == 0


def test_a_link_can_include_the_case(open_page, site):
    visit = open_page(site, "#model=pima-global")
    visit.type_case({AGE: 45, BMI: 27})
    assert visit.copied("Copy link") == f"{site.url}/#model=pima-global"
    visit.field("Include the case").check()
    assert visit.copied("Copy link") == f"{site.url}/#model=pima-global{CASE}"

    visit.page.goto(f"{site.url}/#model=wilms-local&case.age=60&case.histology=grim")
    expect(visit.field("Histology")).to_have_accessible_description(re.compile("The link gives “grim”"))
    visit.type_case({"Histology": "favourable"})
    assert visit.address == {"model": "wilms-local"}
    visit.page.reload()
    expect(visit.risk).to_have_text(percent(visit.predicted({"age": 60, "histology": "favourable"})["probability"]))


@pytest.mark.parametrize("model", ["pima-global", "pima-local"])
def test_a_predict_key_gets_the_whole_calculator(open_page, locked_site, model):
    visit = open_page(locked_site, f"#model={model}{CASE}", expected=[401, 403])
    visit.enter_key(PREDICT_KEY)
    risk = visit.predicted({"age": 45, "bmi": 27})["probability"]
    expect(visit.risk).to_have_text(percent(risk))
    expect(curve(visit)).to_contain_text(f"This case {percent(risk)}")
    expect(visit.page.locator(".drivers li")).to_have_count(2)
    visit.field(f"What if {AGE} were").fill("30")
    expect(visit.page.locator(".what-if")).to_contain_text("The risk would be")

    visit.link("Open in the workbench").click()
    expect(visit.page.locator("main")).to_contain_text("The workbench needs an analyst’s key")
    visit.link("Open the calculator").click()
    expect(visit.field(AGE)).to_be_visible()


def test_a_risk_never_stands_beside_other_values(open_page, site):
    visit = open_page(site, f"#model=pima-global{CASE}")
    expect(curve(visit)).to_contain_text("This case")
    held = visit.hold("**/predict", lambda request: "hypothetical" not in request.post_data)
    visit.type_case({AGE: 40})
    assert visit.page.locator(".probability, .marker:visible, .drivers:visible").count() == 0
    visit.wait_until(lambda: len(held) == 1)
    visit.type_case({AGE: 60})
    visit.wait_until(lambda: len(held) == 2)
    newest = percent(visit.predicted({"age": 60, "bmi": 27})["probability"])
    held[1].continue_()
    expect(visit.risk).to_have_text(newest)
    held[0].continue_()
    visit.page.wait_for_timeout(300)
    assert visit.risk.text_content() == newest

    visit.type_case({BMI: ""})
    expect(visit.card("Risk of diabetes")).to_contain_text("Fill in BMI to see the risk.")


def test_another_cases_curve_goes_if_its_own_does_not_come(open_page, site):
    visit = open_page(site, f"#model=pima-global{CASE}", expected=["ERR_FAILED"])
    expect(curve(visit)).to_contain_text("This case")
    held = visit.hold("**/predict", lambda request: "hypothetical" in request.post_data)
    visit.type_case({BMI: 40})
    visit.wait_until(lambda: len(held) == 2)
    for route in held:
        route.abort()
    expect(visit.risk).to_be_visible()
    expect(visit.page.locator(".chart svg")).to_be_hidden(timeout=10_000)
    expect(visit.page.get_by_text("as in this case")).to_be_hidden()
    visit.page.unroute("**/predict")
    visit.card("How the risk changes").get_by_role("button", name="Try again").click()
    expect(curve(visit)).to_be_visible()
    expect(curve(visit)).to_contain_text(f"This case {visit.risk.text_content()}")


def test_gaps_dates_and_columns_of_two_values(open_page, site):
    table = patients()
    table["bmi"] = ["" if row % 10 == 0 else bmi for row, bmi in enumerate(table["bmi"])]
    table |= {"seen": np.datetime64("2020-01-01") + np.arange(500), "smokes": np.arange(500) % 2}
    table["insured"] = np.arange(500) % 3 == 0
    formula = "ill ~ seen + bmi + smokes + insured"
    visit = open_page(site, f"#model={fit(site.client, upload(site.client, as_csv(table)), formula, kind='additive')}")
    case = {"seen": "2020-06-01", "smokes": 1, "insured": "TRUE"}
    visit.type_case(case)
    expect(visit.page.get_by_text("Not known").filter(visible=True)).to_have_count(1)
    visit.field("bmi is not known").check()
    risk = visit.predicted(case | {"bmi": None})["probability"]
    expect(visit.risk).to_have_text(percent(risk))
    expect(visit.card("Risk that ill is yes")).to_contain_text("cases in the data that also lacked it")
    expect(curve(visit)).to_have_accessible_name(re.compile("at 2020-06-01"))
    assert curve(visit).evaluate(READ_THE_CURVE) == [pytest.approx(risk, abs=1e-4), True]
    expect(visit.page.locator(".drivers li")).to_have_count(4)


def test_a_value_not_known_is_never_taken_for_a_level_called_na(open_page, site):
    table = patients() | {"region": np.resize(["NA", "EU", "", "a&b=c+d #1"], 500)}
    dataset = upload(site.client, as_csv(table), not_missing="NA")
    visit = open_page(site, f"#model={fit(site.client, dataset, 'ill ~ region', kind='additive')}")
    visit.field("region is not known").check()
    visit.field("Include the case").check()
    link = visit.copied("Copy link")
    for arrive in (visit.page.reload, lambda: visit.moving(lambda: visit.page.goto(link))):
        arrive()
        expect(visit.risk).to_be_visible()
        assert visit.field("region is not known").is_checked()
        assert visit.risk.text_content() == percent(visit.predicted({"region": None})["probability"])
    visit.moving(lambda: visit.page.goto(f"{link.partition('&')[0]}&case.region=NA"))
    expect(visit.field("region")).to_have_value("NA")


def test_times_of_a_few_days_and_pairs_of_dates_and_of_close_numbers(open_page, site):
    table = patients() | {"seen": np.datetime64("2020-01-01T00:00") + np.linspace(0, 2880, 500).astype(int)}
    table |= {"wave": np.resize(["2020-01-01", "2020-01-01", "2021-01-01"], 500), "dose": [1000.1, 1000.4] * 250}
    model = fit(site.client, upload(site.client, as_csv(table)), "ill ~ seen + wave + dose", kind="global")
    visit = open_page(site, f"#model={model}")
    expect(visit.field("dose").locator("option")).to_have_text(["Choose…", "1000.1", "1000.4"])
    case = {"seen": "2020-01-02T18:30", "wave": "2021-01-01", "dose": 1000.4}
    visit.type_case(case)
    expect(visit.risk).to_have_text(percent(visit.predicted(case)["probability"]))
    expect(visit.page.locator(".drivers li", has_text="wave")).to_contain_text("typical value, 2020-01-01")


def test_a_phones_axis_has_a_scale_and_a_trifle_has_no_long_bar(open_page, site):
    table = patients() | {"age": np.resize(np.arange(1, 81), 500)}
    model = fit(site.client, upload(site.client, as_csv(table)), "ill ~ age", kind="global")
    visit = open_page(site, f"#model={model}&case.age=40", **PHONE)
    expect(curve(visit)).to_contain_text("This case")
    assert len([text for text in curve(visit).locator("text").all_text_contents() if text.isdigit()]) >= 2
    assert 0 < visit.page.locator(".bar i").evaluate("bar => parseFloat(bar.style.width)") < 5
    visit.field("What if age were").fill("30,5")
    expect(visit.page.locator(".what-if")).to_contain_text("Read as 30.5.")


def test_the_calculator_follows_an_alias_that_moves(open_page, site, pima):
    answer(site.client.put("/v1/aliases/moving", json={"model_id": "pima-global"}))
    visit = open_page(site, f"#model=moving{CASE}")
    expect(visit.risk).to_be_visible()
    opposite = fit(site.client, pima, "type ~ age + bmi", event="No")
    answer(site.client.put("/v1/aliases/moving?force=true", json={"model_id": opposite}))
    visit.page.locator(".calculator input").first.fill("50")
    risk = visit.predicted({"age": 50, "bmi": 27})["probability"]
    expect(visit.card("Risk that type is No")).to_contain_text(percent(risk))


def test_every_status_and_flag_has_words(site):
    source = site.client.get("/static/calculator/answer.js").text
    assert [name for name in (*Flag.__args__, *Status.__args__) if f"  {name}:" not in source] == ["ok"]


def test_numbers_are_rounded_for_reading_and_never_claim_certainty(visit):
    risks = {0: "<0.0001%", 1.23e-6: "0.00012%", 0.009999: "1.0%", 0.074: "7.4%", 0.9996: "99.96%", 1: ">99.99%"}
    cells = {0.166666672: "0.1667", 2020: "2020", 222579.783: "222,580", -3.14159: "−3.142", 1e-9: "1.00e-9"}
    written = "async ([name, values]) => values.map((await import('./static/shared/format.js'))[name])"
    for name, cases in [("percent", risks), ("cell", cells)]:
        assert visit.page.evaluate(written, [name, list(cases)]) == list(cases.values())
