"""Telling datasets and models apart, naming them and deleting them."""

import re
from datetime import datetime

from playwright.sync_api import expect

from tests.support.server import Server, answer, fit, upload
from tests.web.visit import as_csv, other_patients


def test_models_of_one_formula_are_told_apart_and_renamed(open_page, site):
    dataset = upload(site.client, as_csv(other_patients()), name="clinic")
    for options in ({}, {}, {"event": "no"}, {"subset": "age > 40"}):
        fit(site.client, dataset, "ill ~ age", **options)
    visit = open_page(site, f"#dataset={dataset}")
    rows = visit.card("Models").get_by_role("listitem")
    expect(rows).to_contain_text(["Only rows where: age > 40", "ill = no", "ill = yes", str(datetime.now().year)])
    assert len(set(rows.all_inner_texts())) == 4

    rows.nth(1).get_by_role("button", name="Rename").click()
    visit.dialog.get_by_label("Name").fill("The healthy")
    visit.moving(lambda: visit.page.keyboard.press("Enter"))
    expect(rows.nth(1)).to_contain_text("The healthy")
    visit.button("Rename").click()
    visit.dialog.get_by_label("Name").fill("North clinic")
    visit.moving(lambda: visit.page.keyboard.press("Enter"))
    assert visit.get(f"/v1/datasets/{dataset}")["name"] == "North clinic"


def test_a_delete_says_what_goes_with_it(open_page, site):
    dataset = upload(site.client, as_csv(other_patients()), name="doomed")
    kinds = {"plain": {}, "spare": {}, "windowed": {"kind": "local", "span": 0.5}}
    ids = {name: fit(site.client, dataset, "ill ~ age", name=name, **options) for name, options in kinds.items()}
    for name in ("spare", "windowed"):
        answer(site.client.put(f"/v1/aliases/{name}-risk", json={"model_id": ids[name]}))

    def left():
        return [name for name, id in ids.items() if site.client.get(f"/v1/models/{id}").is_success]

    visit = open_page(site, f"#model={ids['spare']}&view=summary")
    visit.button("Delete").click()
    expect(visit.dialog).to_contain_text("“spare-risk” will stop working")
    visit.button("Not now").click()
    assert left() == [*kinds]
    visit.button("Delete").click()
    visit.moving(visit.button("Delete the model").click)
    assert visit.address == {"dataset": dataset}

    visit.button("Delete").click()
    expect(visit.dialog).to_contain_text(re.compile("1 model will go with it:windowed.*“windowed-risk” will stop"))
    keep = visit.dialog.get_by_role("checkbox")
    keep.uncheck()
    expect(visit.dialog).to_contain_text("2 models will go with it")
    keep.check()
    visit.moving(visit.button("Delete the dataset").click)
    assert left() == ["plain"] and site.client.get(f"/v1/datasets/{dataset}").status_code == 404


def test_an_alias_is_set_moved_and_removed(open_page, site, pima):
    first, opposite = (fit(site.client, pima, "type ~ age", event=event) for event in ("Yes", "No"))
    visit = open_page(site, f"#model={first}&view=use", expected=[404, 409])
    visit.field("Alias").fill("ward")
    visit.moving(visit.button("Set the alias").click)
    assert visit.get("/v1/aliases/ward")["model_id"] == first

    visit.moving(lambda: visit.page.goto(f"{site.url}/#model={opposite}&view=use"))
    visit.field("Alias").fill("ward")
    visit.button("Set the alias").click()
    visit.button("Move the alias").click()
    expect(visit.dialog).to_contain_text("would break callers")
    assert visit.get("/v1/aliases/ward")["model_id"] == first
    visit.moving(visit.button("Move it anyway").click)
    assert visit.get("/v1/aliases/ward")["model_id"] == opposite
    visit.button("Remove: ward").click()
    visit.moving(visit.button("Remove the alias").click)
    assert site.client.get("/v1/aliases/ward").status_code == 404


def test_lists_go_past_100_and_back_returns_to_the_place(open_page):
    with Server() as server:
        dataset = upload(server.client, as_csv(other_patients(60)), name="oldest")
        for number in range(105):
            upload(server.client, f"x\n{number}\n")
            fit(server.client, dataset, "ill ~ age", name=f"try {number}")
        visit = open_page(server)
        page, models = visit.page, visit.card("Models")
        page.route("**/v1/*?limit=1000", lambda route: route.continue_(url=route.request.url[:-1]))  # pages of 100
        page.reload()
        page.get_by_label("Search datasets").fill("oldest")
        expect(visit.card("Datasets").get_by_role("listitem")).to_have_count(1)
        for _ in range(2):
            models.get_by_role("button", name="Show more").click()
        expect(models.get_by_role("listitem")).to_have_count(105)
        visit.link("try 0").scroll_into_view_if_needed()
        page.wait_for_function("() => history.state.top === scrollY && scrollY > 5000")
        visit.moving(visit.link("try 0").click)
        page.go_back()
        expect(visit.link("try 0")).to_be_in_viewport()
        page.reload()
        expect(visit.link("try 0")).to_be_in_viewport()
