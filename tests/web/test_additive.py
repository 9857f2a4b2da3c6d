"""Additive models on the page, whether asked for or chosen by the default local model."""

from playwright.sync_api import expect

from tests.support.server import answer, fit, upload
from tests.web.visit import as_csv, patients, percent


def with_gaps():
    table = patients(300)
    return as_csv(table | {"bmi": ["" if row % 10 == 0 else bmi for row, bmi in enumerate(table["bmi"])]})


def test_an_additive_model_is_fitted_asked_drawn_and_checked(visit):
    visit.drop(with_gaps())
    visit.choose("ill", "age", "bmi")
    assert visit.fit("additive")["kind"] == "additive"
    expect(visit.page.locator("#summary-facts")).to_contain_text("Fitted to 300 rows")
    visit.type_case({"age": 50, "bmi": "NA"})
    expect(visit.risk).to_have_text(percent(visit.predicted({"age": 50, "bmi": None})["probability"]))
    expect(visit.page.locator("#risk-answer")).to_contain_text("cases in the data that also lacked it")
    expect(visit.curve).to_be_visible()
    visit.button("Check by cross-validation").click()
    expect(visit.page.locator(".verdict")).to_have_text("The additive model predicts better than the global model.")


def test_a_local_model_says_that_its_additive_part_answers(open_page, site):
    wide = patients(300) | {"clinic": [f"clinic {row % 35}" for row in range(300)]}
    visit = open_page(site, f"#model={fit(site.client, upload(site.client, as_csv(wide)), 'ill ~ .', kind='local')}")
    case = {"age": 50, "bmi": 27, "sex": "male", "clinic": "clinic 3"}
    visit.type_case(case)
    expect(visit.risk).to_have_text(percent(visit.predicted(case)["probability"]))
    expect(visit.page.locator("#summary-facts")).to_contain_text("the additive model was chosen")
    expect(visit.page.locator("#risk-window")).to_have_text("From the additive model.")
    expect(visit.page.locator("#risk-answer")).not_to_contain_text("window")
    expect(visit.curve).to_be_visible()


def test_models_that_the_page_derives_keep_the_subset(open_page, site):
    dataset = upload(site.client, as_csv(patients(300)))
    fit(site.client, dataset, "ill ~ age")  # of all rows, so no baseline for a model of some
    kept = {"subset": 'sex == "male"', "threshold": 0.2}
    stored = fit(site.client, dataset, "ill ~ age", kind="local", bandwidth=20, labels={"title": "Men"}, **kept)
    visit = open_page(site, f"#model={stored}")
    expect(visit.page.locator("#summary-facts")).to_contain_text('Only rows where sex == "male"')
    rows = visit.model["rows_used"]
    visit.slider("age").press("ArrowRight")
    adopted = visit.new_model(visit.button("Use this window").click)
    assert (adopted["rows_used"], adopted["threshold"], adopted["labels"]["title"]) == (rows, 0.2, "Men")

    visit.button("Check by cross-validation").click()
    expect(visit.page.locator(".verdict")).to_be_visible()
    baseline = answer(site.client.get("/v1/models", params={"dataset_id": dataset}))["items"][0]
    assert (baseline["kind"], baseline["rows_used"]) == ("global", rows)


def test_a_model_without_its_dataset_is_asked_and_drawn(open_page, site):
    dataset = upload(site.client, as_csv(patients(300)))
    model = fit(site.client, dataset, "ill ~ age + bmi", kind="additive")
    assert site.client.delete(f"/v1/datasets/{dataset}", params={"keep_models": True}).is_success
    visit = open_page(site, f"#model={model}")
    visit.type_case(case := {"age": 50, "bmi": 27})
    expect(visit.risk).to_have_text(percent(visit.predicted(case)["probability"]))
    expect(visit.curve).to_be_visible()
    expect(visit.button("Check by cross-validation")).to_be_hidden()
    expect(visit.button("Fit the model")).to_be_hidden()
