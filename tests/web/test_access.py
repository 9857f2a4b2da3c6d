"""The page with a key, with awkward text, by keyboard alone, and on a phone."""

import re

import numpy as np
from playwright.sync_api import expect

from tests.web.visit import KEY, as_csv, patients, percent

PHONE = {"viewport": {"width": 320, "height": 640}, "is_mobile": True, "has_touch": True}

OUTCOME = "<img src=x onerror=alert(1)>"
NUMBER = 'dose: it\'s `a\\b`, "$(touch made)"'
CATEGORY = "__proto__"
LEVEL = "</option><script>alert(1)</script>'; touch made; '"
LONG = "long" * 40


def awkward_table():
    ill, age, bmi, sex = patients().values()
    return as_csv({OUTCOME: ill, NUMBER: age, CATEGORY: np.where(sex == "male", LEVEL, LONG), LONG: bmi, "if": bmi**2})


def test_the_key_is_asked_for_and_stays_out_of_the_curl(open_page, locked_site):
    visit = open_page(locked_site, "#model=pima-global")
    visit.expected_statuses = {401, 403}
    page, key = visit.page, visit.page.get_by_label("API key")
    expect(key).to_be_focused()
    page.keyboard.press("Escape")
    for wrong, message in [("wrøng ключ", "not this service’s key"), ("only-for-predictions", "an analyst")]:
        key.fill(wrong)
        key.press("Enter")
        expect(visit.problem("key-dialog")).to_contain_text(message)
    key.fill(KEY)
    key.press("Enter")

    visit.type_case({"age": 45, "bmi": 27})
    expect(visit.risk).to_have_text(percent(visit.run_copied("the risk")["predictions"][0]["probability"]))
    assert "$LOCALLOGIT_API_KEY" in visit.copied("the risk")
    assert visit.curve.evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
    kept = page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie, location.href])")
    assert "k3y" not in kept + page.content()


def test_awkward_names_stay_text_in_the_page_the_formula_and_the_shell(visit):
    page, case = visit.page, {NUMBER: 70, CATEGORY: LEVEL, "if": 700}
    visit.drop(awkward_table(), '<b>it\'s; a, "file" $(touch made).csv')
    visit.choose(OUTCOME, NUMBER, CATEGORY, "if")
    model = visit.fit()
    visit.type_case(case)
    truth = visit.predicted(case)
    expect(visit.risk).to_have_text(percent(truth["probability"]))
    expect(page.locator(".subject")).to_have_text(f"Probability that {OUTCOME} is yes")

    page.get_by_label("A curve for each").select_option(CATEGORY)
    page.get_by_label("Hold the other predictors").check()
    page.get_by_role("slider").first.press("ArrowLeft")
    expect(visit.curve).to_have_attribute("alt", re.compile("Preview of `dose"))
    visit.run_copied("the curve")
    assert "if = 700" in (visit.folder / "effect.svg").read_text()
    assert visit.run_copied("the risk")["predictions"] == [truth]
    assert visit.run_copied("the model")["formula"] == model["formula"]
    assert visit.run_copied("the data")["sha256"] == model["dataset_sha256"]
    assert not (visit.folder / "made").exists()

    visit.fit("global")
    expect(page.locator("#coefficients tbody tr")).to_have_count(4)
    assert page.locator("main script, main b, main img:not(.plot > img)").count() == 0


def test_a_phone_never_scrolls_sideways(open_page, site):
    visit = open_page(site, **PHONE)
    page = visit.page
    visit.drop(awkward_table(), f"{LONG}.csv")
    visit.choose(OUTCOME, NUMBER, CATEGORY, LONG)
    for kind, last_to_appear in [("global", "#coefficients table"), ("local", ".slider >> nth=0")]:
        visit.fit(kind)
        visit.type_case({NUMBER: 200, CATEGORY: LONG, LONG: 27})
        visit.button("Check by cross-validation").click()
        for part in (visit.curve, page.locator(last_to_appear), page.locator("#calibration-plot img")):
            expect(part).to_be_visible()
        page.evaluate("for (const details of document.querySelectorAll('details')) details.open = true")
        assert page.evaluate("document.documentElement.scrollWidth") == 320
        assert page.evaluate("[...document.querySelectorAll('section')].every(s => s.scrollWidth <= s.clientWidth)")


def test_the_keyboard_alone_reaches_a_risk_through_named_controls(visit):
    page, keyboard = visit.page, visit.page.keyboard

    def tab_to(target):
        expect(target).to_be_attached()
        for _ in range(40):
            keyboard.press("Tab")
            if target.evaluate("target => target === document.activeElement"):
                outline = "target => getComputedStyle(target.closest('#drop-zone') ?? target).outlineStyle"
                assert target.evaluate(outline) == "solid"
                return
        raise AssertionError(f"Tab never reaches {target}")

    (file := visit.folder / "patients.csv").write_text(as_csv(patients()))
    with page.expect_file_chooser() as chooser:
        tab_to(page.get_by_label("Drop a file here"))
        keyboard.press("Space")
    chooser.value.set_files(file)
    age = page.locator("#predictors").get_by_label("age")
    expect(age).to_be_visible()
    tab_to(page.get_by_label("Outcome", exact=True))
    keyboard.type("ill")
    tab_to(age)
    keyboard.press("Space")
    tab_to(visit.button("Fit the model"))
    visit.new_model(lambda: keyboard.press("Enter"))
    expect(page.get_by_role("heading", name="Local model")).to_be_focused()
    tab_to(page.locator("#risk-form").get_by_label("age"))
    keyboard.type("70")
    expect(page.get_by_role("status").locator(visit.risk)).to_have_text(
        percent(visit.predicted({"age": 70})["probability"])
    )
    tab_to(visit.slider("age"))
    keyboard.press("ArrowRight")
    tab_to(visit.button("Use this window"))
    assert visit.new_model(lambda: keyboard.press("Enter"))["bandwidth"]

    page.evaluate("for (const details of document.querySelectorAll('details')) details.open = true")
    controls = r"- (button|checkbox|combobox|radio|slider|textbox)\b(.*)"
    found = re.findall(controls, page.locator("main").aria_snapshot())
    assert len(found) > 30
    assert [role for role, rest in found if not rest.startswith(' "')] == []
