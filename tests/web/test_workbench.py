"""What the workbench says of a model is what the API says."""

import csv
import io
import re

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.server import fit, upload
from tests.web.visit import TABS, as_csv, other_patients, patients, percent, points


@pytest.fixture(scope="module")
def dataset(site):
    return upload(site.client, as_csv(patients()))


@pytest.fixture
def open_fit(open_page, site, dataset):
    def open_fit(formula, view, **options):
        return open_page(site, f"#model={fit(site.client, dataset, formula, **options)}&view={view}")

    return open_fit


def test_odds_ratios_name_the_event_and_the_reference_and_set_interactions_apart(open_fit):
    visit = open_fit("ill ~ I(age > 65) * sex + bmi", "summary", event="no")
    card = visit.card("Odds ratios")
    _, _, male, _, both = visit.run_copied("the odds ratios")["coefficients"]
    expect(visit.card("About this model")).to_contain_text("ill = no")
    expect(card).to_contain_text("The odds of ill = no")
    ratios, interactions = (
        card.get_by_role("table", name=name, exact=True) for name in ("Odds ratio", "Ratio of odds ratios")
    )
    expect(ratios.locator("tbody tr")).to_have_count(3)  # and none for the intercept
    expect(ratios.get_by_role("row", name="sex: male against female")).to_contain_text(
        f"where I(age > 65) is FALSE{male['odds_ratio']:#.3g}{male['odds_ratio_low']:#.3g} to"
    )
    expect(interactions.locator("tbody tr")).to_contain_text(f"× sex: male against female{both['odds_ratio']:#.3g}")
    expect(visit.plot("coefficients")).to_be_visible()
    name, picture = visit.downloaded("Save SVG of the coefficients plot")
    assert name.endswith("-coefficients.svg") and b"sex: male against female" in picture
    assert visit.downloaded("Save PNG of the coefficients plot")[1].startswith(b"\x89PNG")


def test_a_warning_about_few_events_has_a_button_for_its_remedy(open_fit):
    visit = open_fit("ill ~ age + bmi + sex", "summary", subset="age > 45 & age < 52")
    expect(visit.card("About this model")).not_to_contain_text('"penalty"')
    visit.moving(visit.button("Fit again with a ridge penalty").click)
    assert visit.model["penalty"]["ridge"] > 0 and visit.model["subset"] == "age > 45 & age < 52"


def test_each_additive_curve_is_drawn(open_fit):
    visit = open_fit("ill ~ age + bmi + sex", "summary", kind="additive")
    first = visit.model["terms"][0]
    expect(visit.page.get_by_role("row", name=f"age {first['importance']:.2f}")).to_be_visible()
    visit.link("See each curve").click()
    expect(visit.plot("terms")).to_be_visible()
    assert all(f">{name}<".encode() in visit.downloaded("Save SVG of the terms plot")[1] for name in ("age", "sex"))
    visit.field("Terms").select_option("bmi")
    visit.page.reload()
    expect(visit.plot("terms")).to_have_attribute("alt", re.compile("What bmi adds"))
    assert b">age<" not in visit.downloaded("Save SVG of the terms plot")[1]


def test_contrasts(open_fit):
    visit = open_fit("ill ~ bmi + sex", "contrasts", kind="local")
    visit.moving(visit.button("Fit this formula as an additive model").click)
    visit.type_case({"From": 24, "To": "30,5", "Also within each": "sex"})
    truth = visit.post("contrasts", set={"bmi": [24, 30.5]}, by="sex")
    rows = visit.page.get_by_role("row", name="30.5")
    expect(rows).to_contain_text([points(one["differences"][0]["difference"]) for one in (truth, *truth["groups"])])
    expect(rows.first).to_contain_text(percent(truth["risks"][1]["probability"]))
    assert visit.run_copied("the contrast") == truth
    visit.type_case({"Predictor": "sex", "Reference": "male"})
    (change,) = visit.post("contrasts", set={"sex": ["male", "female"]})["differences"]
    expect(visit.page.get_by_role("row", name="female")).to_contain_text(points(change["difference"]))
    expect(visit.plot("contrast")).to_be_visible()


def test_performance_and_the_decision_curve_survive_a_reload(open_page, site):
    men = {"subset": 'sex == "male"'}
    dataset = upload(site.client, as_csv(patients()))
    fit(site.client, dataset, "ill ~ age")  # of all rows, so no twin for a model of some
    visit = open_page(site, f"#model={fit(site.client, dataset, 'ill ~ age', kind='local', **men)}&view=performance")
    visit.button("Check how well it predicts").click()
    truth = visit.run_copied("the scores")
    visit.button("Compare").click()
    expect(visit.page.locator(".verdict")).to_have_text("This model predicts better.")
    twin = visit.get("/v1/models", dataset_id=dataset)["items"][0]
    assert (twin["kind"], twin["subset"]) == ("global", men["subset"])

    jobs = len(visit.get("/v1/jobs")["items"])
    visit.page.reload()
    expect(visit.page.locator(".tiles")).to_contain_text(f"AUC{truth['auc']:.3f}")
    expect(visit.page.locator(".verdict")).to_have_text("This model predicts better.")
    assert len(visit.get("/v1/jobs")["items"]) == jobs
    expect(visit.page.locator(".chart svg")).to_have_count(3)
    at_20 = next(one for one in truth["thresholds"] if one["threshold"] == pytest.approx(0.2))
    expect(visit.card("Decision curve").get_by_role("row", name=re.compile("^20%"))).to_contain_text(
        f"{at_20['net_benefit']:.3f}"
    )
    assert b"Net benefit" in visit.downloaded("Save SVG of the decision plot")[1]


def test_recalibration_to_a_new_file_and_every_tab_of_its_model(open_fit):
    visit = open_fit("ill ~ age + bmi", "recalibrate", kind="additive", name="Home")
    parent, new = visit.model["id"], other_patients()
    new["ill"][::3] = "yes"
    visit.give_file("Add a file", "away.csv", as_csv(new))
    expect(visit.field("New cases").locator(":checked")).to_contain_text("away.csv")
    visit.field("Adjust").select_option("slope")
    visit.moving(visit.button("Recalibrate").click)
    model = visit.model
    assert (model["parent_id"], model["method"], model["name"]) == (parent, "slope", "Home, recalibrated")
    line = model["recalibration"]
    expect(visit.card("About this model")).to_contain_text(f"{line['intercept']:.2f} + {line['slope']:.2f} ×")
    for tab in TABS:
        visit.tab(tab)
        visit.settle()
        expect(visit.problem).to_have_count(0)


def test_a_scored_file_keeps_its_columns_and_shows_as_drift(open_fit):
    visit = open_fit("ill ~ age + bmi", "drift")
    expect(visit.page.locator(".verdict")).to_have_text("No case was scored in this period.")
    visit.tab("Use and share")
    rows = 6000  # enough for the answer to arrive in pieces
    table = {"id": [f"{row:05}" for row in range(rows)], "status": ['said "no",\nthen yes'] * rows}
    table |= {"age": ["old", 200, *(70 + np.arange(rows - 2) % 10)], "bmi": np.resize(patients()["bmi"], rows)}
    visit.give_file("Choose a file to score", "ward.csv", as_csv(table))
    expect(visit.card("Score a file")).to_contain_text("5,999 of 6,000 rows of ward.csv got a risk")
    expect(visit.card("Score a file")).to_contain_text("No risk for 1 row")
    name, content = visit.downloaded("Download ward-risks.csv")
    scored = list(csv.DictReader(io.StringIO(content.decode())))
    assert [row["id"] for row in scored] == table["id"] and scored[5]["inputs.status"] == table["status"][5]
    assert float(scored[2]["probability"]) == pytest.approx(
        visit.predicted({"age": 70, "bmi": table["bmi"][2]})["probability"]
    )
    visit.run_copied("the scoring")
    assert (visit.folder / name).read_bytes() == content

    visit.tab("Drift")
    expect(visit.page.locator(".verdict")).to_have_text("age has drifted.")
    expect(visit.plot("drift")).to_be_visible()


def test_the_report_and_the_model_file_are_saved_and_the_file_is_imported(open_fit):
    visit = open_fit("ill ~ age + bmi", "use", name="Ward 7")
    original = visit.model
    name, report = visit.downloaded("Download the report")
    assert name == "Ward-7-report.html" and original["id"].encode() in report
    name, content = visit.downloaded("Download the model file")
    visit.moving(visit.link("Workbench").click)
    visit.moving(lambda: visit.give_file("Import a model", name, content))
    assert (visit.model["imported_from"], visit.model["coefficients"]) == (original["id"], original["coefficients"])
    for tab in TABS:  # none of which has training rows to draw on
        visit.tab(tab)
        visit.settle()
        expect(visit.problem).to_have_count(0)


def test_a_local_models_file_is_saved_only_after_a_warning(open_fit):
    visit = open_fit("ill ~ age", "use", kind="local", span=0.5)
    original = visit.model["id"]
    visit.button("Download the model file").click()
    expect(visit.dialog).to_contain_text("training rows")
    name, content = visit.downloaded("Download with the rows")
    visit.moving(visit.link("Workbench").click)
    visit.moving(lambda: visit.drop(content.decode(), name))
    assert visit.model["imported_from"] == original


def test_copied_commands_fail_loudly(open_fit, site):
    visit = open_fit("ill ~ age", "curves")
    curve = visit.copied("Copy curl for the curve")
    visit.tab("Use and share")
    risk = visit.copied("Copy curl for a risk")
    site.client.delete(f"/v1/models/{visit.model['id']}").raise_for_status()
    assert [visit.shell(command).returncode for command in (curve, risk)] == [22, 22]
    assert "There is no model" in visit.shell(risk).stdout
    assert not (visit.folder / "effect.svg").exists()


def test_an_added_file_that_cannot_be_read_gets_remedies_and_options(open_page, site):
    model = fit(site.client, upload(site.client, as_csv(patients())), "ill ~ age + bmi", kind="global")
    visit = open_page(site, f"#model={model}&view=recalibrate", expected=[422])
    visit.give_file("Add a file", "numbered.csv", "ill,age,bmi,1,2,3,4\n0,30,22,5,9,2,1\n1,40,25,7,1,1,3\n")
    expect(visit.page.get_by_text("Reading options")).to_be_visible()
    visit.button("That line holds the names").click()
    expect(visit.field("New cases").locator(":checked")).to_contain_text("numbered.csv")
