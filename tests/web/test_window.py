"""The bandwidth sliders."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.server import fit, upload
from tests.web.visit import as_csv, patients


def open_curves(open_page, site, dataset, formula, **options):
    visit = open_page(site, f"#model={fit(site.client, dataset, formula, kind='local', **options)}&view=curves")
    visit.curve = visit.plot("effect")
    expect(visit.curve).to_be_visible()
    return visit


def test_a_preview_changes_only_the_curve_until_it_is_adopted(open_page, site):
    dataset = upload(site.client, as_csv(patients()))
    kept = {"kernel": "tricube", "event": "no", "subset": "bmi > 22", "threshold": 0.2}
    visit = open_curves(open_page, site, dataset, "ill ~ age + sex", bandwidth=20, labels={"title": "Ward"}, **kept)
    before = visit.curve.screenshot()
    visit.slider("age").press("ArrowRight")
    visit.slider("age").press("ArrowRight")
    expect(visit.curve).to_have_attribute("alt", re.compile("Preview of age ± 30$"))
    assert visit.curve.screenshot() != before
    visit.run_copied("the curve")
    assert "Bandwidth age 30" in (visit.folder / "effect.svg").read_text()

    visit.moving(visit.button("Use this window").click)
    adopted = visit.model
    assert adopted | kept == adopted and (adopted["bandwidth"], adopted["labels"]["title"]) == ({"age": 30}, "Ward")
    visit.slider("age").press("ArrowLeft")
    expect(visit.curve).to_have_attribute("alt", re.compile("Preview"))
    visit.button("Reset").click()
    expect(visit.curve).not_to_have_attribute("alt", re.compile("Preview"))
    assert len(visit.get("/v1/models", dataset_id=dataset)["items"]) == 2


def test_no_smoothing_is_never_shown_as_a_huge_width(open_page, site, pima):
    visit = open_curves(open_page, site, pima, "type ~ age", bandwidth=25000)
    expect(visit.slider("age")).to_have_attribute("aria-valuetext", "not smoothed")
    visit.slider("age").press("ArrowLeft")
    visit.slider("age").press("End")
    expect(visit.card("Bandwidth")).to_contain_text("this is the global model")
    assert "±" not in visit.page.locator("main").inner_text()
    visit.moving(visit.button("Fit the global model").click)
    assert visit.model["kind"] == "global"


def test_a_window_that_answers_nothing_is_adopted_only_after_a_warning(open_page, site, pima):
    visit = open_curves(open_page, site, pima, "type ~ age + bmi", span=0.8)
    visit.slider("age").press("Home")
    visit.slider("bmi").press("Home")
    expect(visit.card("Bandwidth")).to_contain_text("too few rows to give a risk")
    stored = len(visit.get("/v1/models", dataset_id=pima)["items"])
    visit.button("Use this window").click()
    expect(visit.dialog).to_contain_text("too few rows to give a risk")
    assert len(visit.get("/v1/models", dataset_id=pima)["items"]) == stored
    visit.moving(visit.button("Use it anyway").click)
    visit.link("Calculator").click()
    visit.type_case({"age": 45, "bmi": 27})
    expect(visit.page.locator(".answer")).to_contain_text("too few cases like this one")


def test_a_late_curve_never_replaces_a_newer_one(open_page, site, pima):
    visit = open_curves(open_page, site, pima, "type ~ age", bandwidth=10)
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


def flat_table(site, predictors):
    """Every row comes once with each outcome, so there is nothing for a window to find."""
    random = np.random.default_rng(3)
    columns = {f"x{index}": random.uniform(1, 9, 150).round(2).repeat(2) for index in range(predictors)}
    return upload(site.client, as_csv(columns | {"y": [0, 1] * 150}))


@pytest.mark.parametrize(("winner", "options"), [("additive", {}), ("global", {"smooth": ["x0", "log(x1)"]})])
def test_the_sliders_work_when_no_window_won(open_page, site, winner, options):
    visit = open_curves(open_page, site, flat_table(site, 2), "y ~ x0 + log(x1)", **options)
    expect(visit.card("Bandwidth")).to_contain_text(f"none, as the {winner} model")
    expect(visit.page.locator(".slider .reading")).to_have_text(["not smoothed"] * 2)
    for _ in range(10):
        visit.slider("log(x1)").press("ArrowLeft")
    expect(visit.curve).to_have_attribute("alt", re.compile(r"Preview of log\(x1\) ± [\d.]+$"))
    visit.moving(visit.button("Use this window").click)
    assert visit.model["smooth"] == ["log(x1)"]
    expect(visit.slider("x0")).to_have_attribute("aria-valuetext", "not smoothed")


def test_the_sliders_work_with_more_terms_than_can_be_smoothed(open_page, site):
    visit = open_curves(open_page, site, flat_table(site, 11), "y ~ .")
    visit.page.get_by_role("slider").first.press("ArrowLeft")
    expect(visit.curve).to_have_attribute("alt", re.compile("Preview"))
