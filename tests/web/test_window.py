"""The bandwidth sliders."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.server import answer, fit, upload
from tests.web.visit import as_csv, patients, percent


def picture(visit):
    expect(visit.curve).to_be_visible()
    return visit.curve.screenshot()


def test_a_preview_changes_only_the_curve_until_it_is_adopted(open_page, site):
    dataset = upload(site.client, as_csv(patients()))
    stored = fit(site.client, dataset, "ill ~ age + sex", kind="local", bandwidth=20, kernel="tricube", event="no")
    visit = open_page(site, f"#model={stored}")
    case, note = {"age": 50, "sex": "male"}, visit.page.locator("#risk-window")
    visit.type_case(case)
    stored_risk = percent(visit.predicted(case)["probability"])
    expect(visit.risk).to_have_text(stored_risk)
    before = picture(visit)

    visit.slider("age").press("ArrowRight")
    visit.slider("age").press("ArrowRight")
    expect(visit.curve).to_have_attribute("alt", re.compile("Preview of age ± 30$"))
    assert picture(visit) != before
    expect(note).to_contain_text("From the stored window: age ± 20. The curve previews another.")
    expect(visit.risk).to_have_text(stored_risk)
    visit.run_copied("the curve")
    assert "Bandwidth age 30" in (visit.folder / "effect.svg").read_text()

    adopted = visit.new_model(visit.button("Use this window").click)
    assert (adopted["bandwidth"], adopted["kernel"], adopted["event"]) == ({"age": 30}, "tricube", "no")
    adopted_risk = percent(visit.predicted(case)["probability"])
    assert adopted_risk != stored_risk
    expect(visit.risk).to_have_text(adopted_risk)
    expect(note).to_have_text("From the stored window: age ± 30.")
    expect(visit.slider("age")).to_be_focused()

    visit.slider("age").press("End")
    expect(visit.curve).to_have_attribute("alt", re.compile("Preview"))
    visit.button("Back to the stored window").click()
    expect(visit.curve).not_to_have_attribute("alt", re.compile("Preview"))
    assert len(answer(site.client.get("/v1/models", params={"dataset_id": dataset}))["items"]) == 2


def test_a_late_curve_never_replaces_a_newer_one(open_page, site, pima):
    visit = open_page(site, f"#model={fit(site.client, pima, 'type ~ age', kind='local', bandwidth=10)}")
    expect(visit.curve).to_be_visible()
    held = visit.hold("**/effect.svg*")
    visit.slider("age").press("ArrowRight")
    visit.wait_until(lambda: len(held) == 1)
    assert visit.curve.count() == 0  # the old one is marked as out of date
    late = held[0].fetch()
    visit.slider("age").press("ArrowRight")
    visit.wait_until(lambda: len(held) == 2)
    held[1].continue_()
    newest = visit.curve.get_attribute("src")
    held[0].fulfill(response=late)
    visit.page.wait_for_timeout(300)
    assert visit.curve.get_attribute("src") == newest
    assert visit.curve.get_attribute("alt").endswith("age ± 15")


def straight_line_model(site, formula, predictors, winner="additive", **options):
    """Every row comes once with each outcome, so there is nothing for a window to find."""
    random = np.random.default_rng(3)
    columns = {f"x{index}": random.uniform(1, 9, 150).round(2).repeat(2) for index in range(predictors)}
    columns["y"] = [0, 1] * 150
    model = fit(site.client, upload(site.client, as_csv(columns)), formula, kind="local", **options)
    assert answer(site.client.get(f"/v1/models/{model}"))["warnings"][0]["code"] == f"{winner}_model_chosen"
    return model


@pytest.mark.parametrize(("winner", "options"), [("additive", {}), ("global", {"smooth": ["x0", "log(x1)"]})])
def test_the_sliders_work_when_no_window_won(open_page, site, winner, options):
    visit = open_page(site, f"#model={straight_line_model(site, 'y ~ x0 + log(x1)', 2, winner, **options)}")
    expect(visit.page.locator(".slider .reading")).to_have_text(["not smoothed"] * 2)
    before = picture(visit)
    for _ in range(10):
        visit.slider("log(x1)").press("ArrowLeft")
    expect(visit.curve).to_have_attribute("alt", re.compile(r"Preview of log\(x1\) ± [\d.]+$"))
    assert picture(visit) != before
    assert visit.new_model(visit.button("Use this window").click)["smooth"] == ["log(x1)"]
    expect(visit.slider("x0")).to_have_attribute("aria-valuetext", "not smoothed")


def test_the_sliders_work_with_more_terms_than_can_be_smoothed(open_page, site):
    visit = open_page(site, f"#model={straight_line_model(site, 'y ~ .', 11)}")
    visit.expected_statuses = {422}
    visit.page.get_by_role("slider").first.press("ArrowLeft")
    expect(visit.curve).to_have_attribute("alt", re.compile("Preview"))
