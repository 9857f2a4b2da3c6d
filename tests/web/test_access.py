"""The page with a key, with awkward text, by keyboard alone, on a phone and in the dark."""

import io
import re

import numpy as np
from matplotlib.image import imread
from playwright.sync_api import expect

from tests.web.visit import KEY, PHONE, PREDICT_KEY, TABS, as_csv, patients, percent

OUTCOME = "<img src=x onerror=alert(1)>"
NUMBER = 'dose: it\'s `a\\b`, "$(touch made)"'
CATEGORY = "__proto__"
LEVEL = "</option><script>alert(1)</script>'; touch made; '"
LONG = "long" * 40

OVERFLOWING = """() => [...document.querySelectorAll("html, .card, .table, dialog")]
    .filter((node) => node.scrollWidth > Math.min(node.clientWidth, 320))
    .map((node) => node.ariaLabel ?? node.textContent.slice(0, 60))"""
OPEN_ALL = "for (const details of document.querySelectorAll('details')) details.open = true"


def awkward_table():
    ill, age, bmi, sex = patients().values()
    return as_csv({OUTCOME: ill, NUMBER: age, CATEGORY: np.where(sex == "male", LEVEL, LONG), LONG: bmi, "if": bmi**2})


def test_the_key_is_asked_for_and_stays_out_of_the_curl_and_the_browsers_storage(open_page, locked_site):
    visit = open_page(locked_site, "#model=pima-global&view=use", expected=[401, 403])
    expect(visit.field("API key")).to_be_focused()
    visit.page.keyboard.press("Escape")
    visit.enter_key("wrøng ключ")
    expect(visit.problem).to_contain_text("not a key of this service")
    visit.enter_key(PREDICT_KEY)
    visit.button("Use another key").click()
    visit.enter_key(KEY)

    assert visit.run_copied("a risk")["predictions"][0]["status"] == "ok"
    assert "$LOCALLOGIT_API_KEY" in visit.copied("Copy curl for a risk")
    visit.tab("Curves")
    assert visit.plot("effect").evaluate("image => image.decode().then(() => image.naturalWidth)") > 0
    visit.tab("Performance")
    visit.button("Check how well it predicts").click()
    expect(visit.card("Calibration")).to_be_visible()
    kept = visit.page.evaluate(
        "JSON.stringify([localStorage, sessionStorage, document.cookie, location, history.state])"
    )
    assert "evaluate" in kept and "k3y" not in kept + visit.page.content()


def test_awkward_names_stay_text_and_every_view_fits_a_phone(open_page, site):
    visit = open_page(site, **PHONE)
    page, case = visit.page, {NUMBER: 70, CATEGORY: LEVEL, LONG: 27}

    def check():
        visit.settle()
        page.evaluate(OPEN_ALL)
        assert page.evaluate(OVERFLOWING) == [], page.url
        assert page.locator("main script, main b, main img:not(.plot > img), .fault").count() == 0
        controls = re.findall(
            r"- (?:button|checkbox|combobox|radio|slider|textbox|searchbox)\b(.*)", page.locator("main").aria_snapshot()
        )
        assert controls and all(rest.startswith(' "') for rest in controls), "each control has a name"

    visit.upload(awkward_table(), f'<b>it\'s; a, "file" $(touch made){LONG}.csv')
    uploaded = visit.run_copied("the data")
    visit.choose(OUTCOME, NUMBER, CATEGORY, LONG)
    check()
    assert visit.fit("global")["dataset_sha256"] == uploaded["sha256"]
    for tab in TABS:
        visit.tab(tab)
        if tab == "Performance":
            visit.button("Check how well it predicts").click()
        check()
    assert visit.run_copied("a risk")["predictions"][0]["status"] == "ok"

    visit.link("Calculator").click()
    visit.type_case(case)
    expect(visit.card(f"Risk that {OUTCOME} is yes")).to_contain_text(percent(visit.predicted(case)["probability"]))
    check()
    visit.field("Include the case").check()
    page.goto(visit.copied("Copy link"))
    page.reload()
    expect(visit.risk).to_have_text(percent(visit.predicted(case)["probability"]))

    visit.link("Open in the workbench").click()
    visit.link("Change and fit again").click()
    visit.fit("local")
    visit.tab("Curves")
    visit.field("A curve for each").select_option(CATEGORY)
    page.get_by_role("slider").first.press("ArrowLeft")
    expect(visit.plot("effect")).to_have_attribute("alt", re.compile("Preview of `dose"))
    visit.run_copied("the curve")
    check()
    visit.moving(visit.link("Workbench").click)
    check()
    assert not (visit.folder / "made").exists()


def test_the_keyboard_alone_reaches_a_risk(visit):
    page, keyboard = visit.page, visit.page.keyboard

    def tab_to(target):
        expect(target).to_be_attached()
        for _ in range(40):
            keyboard.press("Tab")
            if target.evaluate("target => target === document.activeElement"):
                outline = "target => getComputedStyle(target.closest('.drop-zone') ?? target).outlineStyle"
                assert target.evaluate(outline) == "solid"
                return
        raise AssertionError(f"Tab never reaches {target}")

    (file := visit.folder / "patients.csv").write_text(as_csv(patients()))
    with page.expect_file_chooser() as chooser:
        tab_to(page.get_by_label("Drop a file here"))
        keyboard.press("Space")
    chooser.value.set_files(file)
    tab_to(visit.field("Outcome"))
    keyboard.type("ill")
    tab_to(page.locator(".ticks").get_by_label("age"))
    keyboard.press("Space")
    tab_to(visit.button("Fit the model"))
    keyboard.press("Enter")
    expect(page.get_by_role("heading", name="Local model of ill")).to_be_focused()
    tab_to(visit.link("Calculator"))
    keyboard.press("Enter")
    tab_to(visit.field("age"))
    keyboard.type("70")
    expect(page.get_by_role("status").locator(visit.risk)).to_have_text(
        percent(visit.predicted({"age": 70})["probability"])
    )


def test_the_theme_follows_the_system_until_it_is_chosen_and_plots_follow_it(open_page, site):
    visit = open_page(site, "#model=pima-global&view=curves", color_scheme="dark")

    def brightness():
        pictures = (visit.plot("effect").screenshot(), visit.page.screenshot())
        return [round(float(imread(io.BytesIO(picture))[..., :3].mean())) for picture in pictures]

    assert brightness() == [0, 0]
    visit.button("Dark theme").click()
    visit.page.reload()
    assert brightness() == [1, 1]


def test_a_plots_caption_is_legible(open_page, site):
    visit = open_page(site, "#model=pima-global&view=curves", **PHONE)
    with visit.page.expect_response("**/effect.svg*") as drawn:
        visit.page.reload()
    scale = visit.plot("effect").evaluate("image => image.decode().then(() => image.width / image.naturalWidth)")
    (size,) = re.findall(r"font-size: ([\d.]+)px[^>]*>95% pointwise", site.client.get(drawn.value.url).text)
    assert float(size) * 96 / 72 * scale >= 10
