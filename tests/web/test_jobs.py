"""Fits outlive a reload, a network cut and a restart, and the page says only what is so of them."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.server import Server, finished, upload
from tests.web.visit import as_csv, patients

# A local fit waits, a fifth of the way through, until there is a file called "go".
HELD_FITS = """
import os, time
from locallogit import progress
from locallogit.models.local.kind import LocalKind

def train(*arguments, train=LocalKind.train):
    with progress.part(0, 5):
        pass
    while not os.path.exists("go"):
        time.sleep(0.01)
        progress.checkpoint()
    return train(*arguments)

LocalKind.train = train
"""
CUT = ["ERR_INTERNET_DISCONNECTED", "ERR_CONNECTION", "ERR_FAILED", "ERR_EMPTY_RESPONSE", 503]


@pytest.fixture(scope="module")
def slow(tmp_path_factory):
    with Server(prelude=HELD_FITS, data_dir=tmp_path_factory.mktemp("data")) as server:
        yield server


@pytest.fixture
def form(open_page, slow):
    (slow.folder / "go").unlink(missing_ok=True)
    visit = open_page(slow, f"#dataset={upload(slow.client, as_csv(patients()))}", expected=CUT)
    visit.dataset = visit.address["dataset"]
    visit.choose("ill", "age")
    yield visit
    let_go(slow)


@pytest.fixture
def fitting(form):
    form.button("Fit the model").click()
    expect(form.tray).to_contain_text("Running")
    return form


def let_go(server):
    (server.folder / "go").touch()


def newest_job(visit):
    return visit.get("/v1/jobs")["items"][0]


def models_of(visit):
    return visit.get("/v1/models", dataset_id=visit.dataset)["items"]


def assert_one_model_opens(visit):
    let_go(visit.server)
    expect(visit.card("About this model")).to_be_visible()
    assert [model["id"] for model in models_of(visit)] == [visit.address["model"]]
    expect(visit.tray).to_be_empty()


def test_a_fit_survives_a_reload(fitting):
    fitting.page.reload()
    bar = fitting.page.get_by_role("progressbar", name="Fitting ill ~ age")
    expect(bar).to_have_attribute("value", re.compile(r"^0\.\d"))
    assert float(bar.get_attribute("value")) == newest_job(fitting)["progress"]
    expect(fitting.field("Formula")).to_have_value("ill ~ age")
    fitting.button("Fit the model").click()  # joins the fit, and starts no second one
    assert_one_model_opens(fitting)


def test_a_fit_survives_a_network_cut_and_a_restart(fitting, slow):
    fitting.page.context.set_offline(True)
    expect(fitting.tray).to_contain_text("The job is not lost")
    fitting.page.context.set_offline(False)
    expect(fitting.tray).to_contain_text("Running")
    slow.stop()
    expect(fitting.tray).to_contain_text("No answer from the service")
    slow.start()
    assert_one_model_opens(fitting)


def test_a_fit_whose_first_answer_is_lost_is_made_once(form):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    form.page.route("**/v1/models", lose_the_answer, times=1)
    form.button("Fit the model").click()
    expect(form.tray).to_contain_text("No answer from the service")
    form.page.reload()
    assert_one_model_opens(form)


def test_a_fit_is_cancelled_after_a_reload_but_not_while_the_service_is_out_of_reach(fitting):
    fitting.page.reload()
    expect(fitting.tray).to_contain_text("Running")
    fitting.page.context.set_offline(True)
    fitting.button("Cancel").click()
    expect(fitting.tray).to_contain_text("It is not cancelled yet")
    fitting.page.context.set_offline(False)
    expect(fitting.card("Fit a model")).to_contain_text("Cancelled. Nothing was stored.")
    assert (newest_job(fitting)["status"], models_of(fitting)) == ("cancelled", [])


def test_cancelled_is_not_said_of_a_fit_that_was_stored(fitting, slow):
    held = fitting.hold("**/v1/jobs/*", lambda request: request.method == "DELETE")
    fitting.button("Cancel").click()
    fitting.wait_until(lambda: held)
    let_go(slow)
    finished(slow.client, newest_job(fitting)["id"])
    held[0].continue_()
    expect(fitting.tray).to_contain_text("Finished before it could be cancelled")
    expect(fitting.page.locator("body")).not_to_contain_text("Cancelled")
    fitting.moving(fitting.link("Open").click)
    assert [fitting.model] == models_of(fitting)


def test_a_fit_goes_on_while_the_user_is_elsewhere(fitting, slow):
    fitting.moving(fitting.link("Workbench").click)
    let_go(slow)
    expect(fitting.tray).to_contain_text("The model is stored")
    assert fitting.address == {}
    fitting.moving(fitting.link("Open").click)
    assert [fitting.model] == models_of(fitting)


def test_a_fit_of_a_closed_tab_can_be_cancelled_from_another(fitting, open_page, slow):
    fitting.page.close()
    other = open_page(slow)
    expect(other.tray).to_contain_text("started elsewhere")
    other.button("Cancel").click()
    other.button("Cancel the job").click()
    expect(other.tray).to_contain_text("Cancelled. Nothing was stored.")
    assert newest_job(other)["status"] == "cancelled"


def test_a_passing_error_keeps_the_link_and_can_be_retried(open_page, site):
    visit = open_page(site, expected=[*CUT, 404])
    link = f"{site.url}/#model=pima-global&case.age=45&case.bmi=27"
    visit.page.route("**/schema", lambda route: route.fulfill(status=503), times=1)
    visit.page.goto(link)
    expect(visit.problem).to_contain_text("503")
    assert visit.page.url == link
    visit.button("Try again").click()
    expect(visit.risk).to_have_text("38.7%")

    visit.page.context.set_offline(True)
    visit.type_case({"Age (years)": 50})
    expect(visit.problem).to_contain_text("no answer")
    assert visit.risk.count() == 0
    visit.page.context.set_offline(False)
    visit.button("Try again").click()
    expect(visit.risk).to_be_visible()

    visit.page.goto(f"{site.url}/#model=misspelt")
    expect(visit.problem).to_contain_text("misspelt")
    assert visit.risk.count() == 0


def test_an_upload_that_is_retried_is_stored_once(open_page, site):
    def lose_the_answer(route):
        site.client.post(
            route.request.url,
            files={"file": ("lost.csv", text, "application/octet-stream")},
            headers={"Idempotency-Key": route.request.headers["idempotency-key"]},
        )
        route.abort()

    visit, text = open_page(site, expected=CUT), "x\n1\n2\n"
    visit.page.route("**/v1/datasets?name=*", lose_the_answer, times=1)
    visit.drop(text, "lost.csv")
    visit.moving(visit.button("Try again").click)
    assert [one["id"] for one in visit.get("/v1/datasets")["items"] if "lost" in (one["name"] or "")] == [
        visit.address["dataset"]
    ]
