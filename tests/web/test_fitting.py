"""From a dropped file to a model, and what can go wrong on the way."""

import re

import numpy as np
from playwright.sync_api import expect

from tests.support.server import upload
from tests.tables.uploads import workbook
from tests.web.visit import PHONE, as_csv, other_patients, patients, percent

CASE = {"age": 70, "bmi": 27.5, "sex": "male"}


def stored(visit, name):
    return [dataset for dataset in visit.get("/v1/datasets")["items"] if (dataset["name"] or "").startswith(name)]


def test_a_dropped_file_leads_to_a_risk_in_the_analysts_words(visit):
    page = visit.page
    visit.upload(as_csv(patients()))
    expect(page.get_by_role("row", name="sex category 0 female, male")).to_be_visible()
    uploaded = visit.run_copied("the data")
    visit.choose("ill", "age", "bmi", "sex")
    visit.field("Name").fill("First try")
    page.get_by_text("Words for the calculator").click()
    visit.type_case({"Risk of": "illness", "Label of age": "Age", "Unit of age": "years"})
    model = visit.fit()
    assert (model["kind"], model["formula"], model["name"]) == ("local", "ill ~ age + bmi + sex", "First try")
    assert uploaded["sha256"] == model["dataset_sha256"]
    expect(visit.card("About this model")).to_contain_text("illness (ill = yes)")

    visit.link("Calculator").click()
    visit.type_case({"Age (years)": 70, "bmi": 27.5, "sex": "male"})
    expect(visit.card("Risk of illness")).to_contain_text(percent(visit.predicted(CASE)["probability"]))
    page.go_back()
    page.go_back()
    expect(visit.field("Risk of")).to_have_value("illness")
    visit.field("Event").select_option("no")
    expect(visit.field("Risk of")).to_have_value("")


def test_the_kind_that_suits_is_suggested_until_one_is_chosen(visit):
    table = patients()
    visit.upload(as_csv(table | {"lab": ["" if row % 5 == 0 else row % 37 for row in range(500)]}))
    chosen = visit.page.locator(".kinds .choice:has(:checked)")
    for formula, kind, why in [
        ("ill ~ age + sex", "Local", "bend along age"),
        ("ill ~ sex", "Global", "no predictor is a number"),
        ("ill ~ age * sex", "Global", "gives the shapes"),
        ("ill ~ .", "Additive", "lab has 100 gaps"),
    ]:
        visit.field("Formula").fill(formula)
        expect(chosen).to_contain_text(f"{kind} suggested", use_inner_text=True)
        expect(visit.card("Fit a model")).to_contain_text(why)
    assert visit.fit()["kind"] == "additive"
    visit.page.go_back()
    visit.page.locator("[name=kind][value=global]").check()
    visit.page.locator(".ticks").get_by_label("lab").uncheck()
    expect(visit.field("Formula")).to_have_value("ill ~ . - lab")
    assert visit.fit()["kind"] == "global"


def test_a_remedy_is_a_button_and_leaves_one_copy(visit):
    visit.expected = {422}
    page, columns = visit.page, other_patients()
    columns["bmi"] = ["unknown", *columns["bmi"][1:]]
    columns["age"][:3] = 999
    visit.upload(as_csv(columns), "mixed.csv")
    assert not re.search(r"\w=\w", visit.card("Columns").inner_text())
    visit.moving(visit.button("Treat “999” as missing in age").click)
    visit.choose("ill", "age", "bmi")
    visit.button("Fit the model").click()
    expect(visit.problem).not_to_contain_text("missing=")
    visit.moving(visit.problem.get_by_role("button", name="Treat “unknown” as missing in bmi").click)
    expect(page.get_by_role("row", name=re.compile("^bmi number 1 "))).to_be_visible()
    expect(page.locator(".message")).to_have_count(0)
    assert visit.fit("global")["rows_dropped"] == 3
    assert [dataset["name"] for dataset in stored(visit, "mixed")] == ["mixed.csv"]

    page.goto(visit.server.url)
    visit.upload(as_csv(columns) + "no,50,25,male\n", "next.csv")
    expect(page.locator(".notices .message")).to_have_count(2)  # one file's options do not reach the next


def test_the_other_sheets_are_buttons_that_work_after_a_reload(visit):
    book = workbook(first=[["a"], [1], [2]], second=[["b"], [3], [4]])
    file = {"name": "book.xlsx", "mimeType": "application/octet-stream", "buffer": book}
    visit.moving(lambda: visit.page.get_by_label("Drop a file here").set_input_files(file))
    visit.page.reload()
    visit.moving(lambda: visit.give_file("Read the sheet “second”", "book.xlsx", book))
    expect(visit.page.get_by_role("row", name="b number 0 3 to 4")).to_be_visible()
    assert len(stored(visit, "book")) == 1


def test_a_file_that_cannot_be_read_offers_its_remedies_and_options(visit):
    visit.expected = {422}
    visit.drop("a,b\n1,2\n3,4,5\n6,7\n", "ragged.csv")
    expect(visit.problem).to_contain_text("Line 3")
    expect(visit.problem).not_to_contain_text("delimiter=")
    expect(visit.field("Delimiter")).to_be_visible()
    visit.drop("id,2019,2020\n1,5,6\n2,7,8\n", "years.csv")
    visit.moving(visit.button("That line holds the names").click)
    expect(visit.page.get_by_role("row", name="2019 number")).to_be_visible()


def test_a_second_copy_of_a_file_is_never_kept_in_silence(visit):
    text = as_csv(other_patients())
    first = visit.upload(text, "twice.csv")
    visit.choose("ill", "age")
    visit.fit("global")
    visit.moving(visit.link("twice.csv").click)
    visit.page.get_by_text("Reading options").click()
    visit.field("Missing values").fill("-99")
    visit.moving(visit.button("Read the file again").click)
    expect(visit.page.locator("h1")).to_have_text("twice.csv (2)")
    expect(visit.page.locator(".caution")).to_contain_text(re.compile(r"more than once.*twice\.csv.*1 model"))
    visit.button("Delete that copy").click()
    visit.moving(visit.button("Delete the dataset").click)
    expect(visit.page.locator(".caution")).to_have_count(0)
    assert first not in [dataset["id"] for dataset in stored(visit, "twice")]

    visit.moving(visit.link("Workbench").click)
    visit.upload(text, "twice.csv")
    expect(visit.page.locator(".caution")).to_contain_text("more than once")


def test_a_recoded_outcome_offers_its_events_and_the_error_scrolls_into_view(open_page, site):
    table = patients()
    dataset = upload(
        site.client, as_csv(table | {"days": np.where(table["ill"] == "yes", 40, 20) + np.arange(500) % 9})
    )
    visit = open_page(site, f"#dataset={dataset}", **PHONE)
    visit.field("Formula").fill('ifelse(days > 30, "long", "short") ~ age')
    visit.field("Name").press("Enter")
    visit.page.evaluate("scrollTo(0, 0)")
    expect(visit.problem).to_be_in_viewport(ratio=1)
    expect(visit.problem.get_by_role("button")).to_have_text(["Predict 'long'", "Predict 'short'"])
    visit.moving(visit.button("Predict 'short'").click)
    assert visit.model["event"] == "short"
    visit.page.go_back()
    expect(visit.field("Event")).to_have_value("short")
    visit.field("Outcome").select_option("ill")
    expect(visit.field("Event")).to_have_value("")


def test_ticks_keep_a_typed_formula_and_survey_choices_reach_the_model(visit):
    visit.upload(as_csv(patients() | {"w": 1 + np.arange(500) % 3, "site": np.arange(500) % 25}))
    formula, ticks = visit.field("Formula"), visit.page.locator(".ticks")
    formula.fill("ill ~ I(age + 1) + bmi")
    expect(ticks.get_by_label("age")).to_be_checked(indeterminate=True)
    ticks.get_by_label("bmi").uncheck()
    ticks.get_by_label("sex").check()
    expect(formula).to_have_value("ill ~ I(age + 1) + sex")

    visit.page.get_by_text("Weights, clusters and more").click()
    visit.type_case({"Weights": "w", "Cluster": "site", "Only rows where": "bmi > 22"})
    visit.button("Fit the model").click()
    expect(visit.problem).to_contain_text("survey weights or counts")
    visit.field("The weights are").select_option("sampling")
    visit.page.reload()
    model = visit.fit("global")
    assert (model["weights"], model["cluster"]) == ({"column": "w", "type": "sampling"}, "site")
    assert (model["formula"], model["subset"]) == ("ill ~ I(age + 1) + sex", "bmi > 22")


def test_fitting_again_gives_the_same_model_and_no_label_outlives_its_event(open_page, site):
    visit = open_page(site, "#model=wilms-local&view=summary")
    before = visit.model
    visit.moving(visit.link("Change and fit again").click)
    again = visit.fit()
    assert [again[name] for name in ("span", "smooth", "labels")] == [
        before[name] for name in ("span", "smooth", "labels")
    ]
    visit.page.go_back()
    visit.field("Event").select_option("no")
    expect(visit.field("Risk of")).to_have_value("")
    expect(visit.field("Title")).to_have_value("")
