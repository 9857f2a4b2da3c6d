"""From a dropped file to a risk, and what can go wrong on the way."""

import re

import numpy as np
from playwright.sync_api import expect

from tests.support.server import Server, answer, finished
from tests.web.visit import as_csv, patients, percent

CASE = {"age": 70, "bmi": 27.5, "sex": "male"}


def test_a_dropped_file_leads_to_a_risk_that_the_copied_curl_repeats(visit):
    page = visit.page
    visit.drop(as_csv(patients()))
    expect(page.get_by_role("heading", name="patients.csv: 500 rows, 4 columns")).to_be_visible()
    expect(page.get_by_role("row", name="sex category 0 female, male")).to_be_visible()
    visit.choose("ill", "age", "bmi", "sex")
    model = visit.fit()
    assert (model["kind"], model["formula"]) == ("local", "ill ~ age + bmi + sex")

    visit.type_case(CASE)
    truth = visit.predicted(CASE)
    expect(visit.risk).to_have_text(percent(truth["probability"]))
    expect(page.locator("#risk-answer")).to_contain_text("Probability that ill is yes")
    expect(page.locator(".interval")).to_contain_text(f"{percent(truth['conf_low'])} to {percent(truth['conf_high'])}")
    assert visit.run_copied("the risk")["predictions"] == [truth]
    assert visit.run_copied("the data")["sha256"] == model["dataset_sha256"]
    assert visit.run_copied("the model")["span"] == model["span"]

    visit.button("Check by cross-validation").click()
    expect(page.locator(".verdict")).to_have_text("The local model predicts better than the global model.")
    assert page.locator("#calibration-plot img").evaluate("image => image.naturalWidth") > 0
    expect(page.locator("#checks pre")).to_contain_text("/v1/comparisons")
    evaluation = visit.run_copied("the checks")
    expect(page.get_by_role("row", name=f"Local {evaluation['log_loss']:.4f}")).to_be_visible()
    assert "<svg" in (visit.folder / "calibration.svg").read_text()


def test_the_demo_opens_from_the_lists_and_survives_a_reload(visit, site):
    demo = answer(site.client.get("/v1/models/pima-global"))
    visit.page.get_by_label("Or use a stored dataset").select_option(demo["dataset_id"])
    visit.new_model(lambda: visit.page.get_by_label("Or open a stored model").select_option(demo["id"]))
    visit.page.reload()
    expect(visit.page.get_by_label("Formula")).to_have_value("type ~ age + bmi")
    bmi = visit.run_copied("the coefficients")["coefficients"][2]
    expect(visit.page.locator("#coefficients").get_by_role("row", name="bmi")).to_contain_text(
        f"{bmi['odds_ratio']:.2f}{bmi['odds_ratio_low']:.3f} to {bmi['odds_ratio_high']:.2f}"
    )
    expect(visit.page.get_by_role("slider")).to_have_count(0)

    visit.expected_statuses = {404}
    visit.page.goto(f"{site.url}/#model=misspelt")
    expect(visit.problem("setup")).to_contain_text("misspelt")
    expect(visit.page.locator("#results")).to_be_hidden()


def test_reading_options_settle_a_mixed_column_and_stay_with_their_file(visit, site):
    visit.expected_statuses = {422}
    page, columns = visit.page, patients()
    columns["bmi"] = ["refused", *columns["bmi"][1:]]
    visit.drop(as_csv(columns), "mixed.csv")
    expect(page.locator("#dataset-warnings")).to_contain_text("missing=refused")
    visit.choose("ill", "bmi")
    visit.button("Fit the model").click()
    expect(visit.problem("setup").locator(".detail")).to_contain_text("refused")
    expect(visit.problem("setup").locator(".hint")).to_contain_text("missing=refused")

    page.get_by_label("Missing values").fill("unknown\nrefused")
    visit.button("Read the file again").click()
    expect(page.get_by_role("row", name=re.compile("^bmi number 1 "))).to_be_visible()
    expect(page.locator("#dataset-warnings li")).to_have_count(0)
    assert visit.fit("global")["rows_dropped"] == 1
    assert [item["name"] for item in answer(site.client.get("/v1/datasets"))["items"]].count("mixed.csv") == 1

    visit.drop(as_csv(columns), "next.csv")
    expect(page.locator("#dataset-warnings")).to_contain_text("missing=refused")
    expect(page.locator("#results")).to_be_hidden()

    visit.drop("a,b\n1,2\n3,4,5\n6,7\n", "ragged.csv")
    expect(visit.problem("data")).to_contain_text(re.compile("line 3", re.IGNORECASE))
    expect(page.locator("#fit-form")).to_be_hidden()


def test_an_ambiguous_event_is_asked_for_and_forgotten_with_its_outcome(visit):
    columns = patients()
    is_ill = columns["ill"] == "yes"
    visit.drop(as_csv(columns | {"status": np.where(is_ill, 2, 1), "grade": np.where(is_ill, 2, 3)}))
    visit.choose("status", "age")
    visit.button("Fit the model").click()
    expect(visit.problem("setup")).to_contain_text("either could be the event")
    event = visit.page.get_by_label("Event", exact=True)
    expect(event).to_be_focused()
    event.select_option("2")
    assert visit.fit("global")["event"] == 2
    visit.choose("grade")
    expect(event).to_have_value("")
    expect(visit.page.locator("#summary-outdated")).to_contain_text("The choices above have changed")


def test_ticks_keep_a_typed_formula_and_survey_choices_reach_the_model(visit):
    visit.drop(as_csv(patients() | {"w": 1 + np.arange(500) % 3, "site": np.arange(500) % 25}))
    formula, ticks = visit.page.get_by_label("Formula"), visit.page.locator("#predictors")
    formula.fill("ill ~ I(age + 1) + bmi")
    expect(ticks.get_by_label("age")).to_be_checked(indeterminate=True)
    ticks.get_by_label("bmi").uncheck()
    ticks.get_by_label("sex").check()
    expect(formula).to_have_value("ill ~ I(age + 1) + sex")

    visit.page.get_by_text("Weights, clusters and counts").click()
    visit.page.get_by_label("Weights", exact=True).select_option("w")
    visit.page.get_by_label("Cluster", exact=True).select_option("site")
    visit.button("Fit the model").click()
    expect(visit.problem("setup")).to_contain_text("survey weights or counts")
    visit.page.get_by_label("The weights are").select_option("sampling")
    model = visit.fit("global")
    assert (model["weights"], model["cluster"]) == ({"column": "w", "type": "sampling"}, "site")


SLOW_FITS = """
import time
from locallogit import progress
from locallogit.models.local.kind import LocalKind

def never_finish(*_):
    with progress.part(1, 5):
        pass
    while True:
        time.sleep(0.01)
        progress.checkpoint()

LocalKind.train = never_finish
"""


def test_a_fit_shows_the_jobs_progress_and_cancel_stops_the_job(open_page):
    with Server(prelude=SLOW_FITS) as slow:
        visit = open_page(slow)
        visit.drop(as_csv(patients()))
        visit.choose("ill", "age")
        visit.button("Fit the model").click()
        bar = visit.page.get_by_role("progressbar", name="Fitting")
        expect(bar).to_have_attribute("value", re.compile(r"^0\.4"))
        assert float(bar.get_attribute("value")) == answer(slow.client.get("/v1/jobs"))["items"][0]["progress"]
        with visit.page.expect_response(lambda response: response.request.method == "DELETE"):
            visit.button("Cancel").click()
        (job,) = answer(slow.client.get("/v1/jobs"))["items"]
        assert finished(slow.client, job["id"])["status"] == "cancelled"
        expect(visit.page.locator("#fit-activity")).to_contain_text("Cancelled.")
        expect(visit.button("Fit the model")).to_be_focused()
        expect(visit.page.locator("#results")).to_be_hidden()
