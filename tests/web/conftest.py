import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.postgres import require_program
from tests.support.server import Server, answer
from tests.web.visit import KEY, PATIENCE_MS, PREDICT_KEY, Visit


@pytest.fixture(scope="package")
def browser():
    """Closed with the package, because Playwright keeps an event loop running that other tests would trip over."""
    chromium = require_program("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="package")
def site():
    with Server(demo=True) as running:
        yield running


@pytest.fixture(scope="package")
def locked_site():
    with Server(demo=True, api_key=KEY, predict_key=PREDICT_KEY) as running:
        yield running


@pytest.fixture
def open_page(browser, tmp_path):
    """Opens the page. Any script error, console error or breach of the security policy fails the test."""
    visits = []

    def open_page(server, address="", expected=(), **device):
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], **device)
        visits.append(Visit(context.new_page(), server, tmp_path, expected))
        visits[-1].page.goto(f"{server.url}/{address}")
        return visits[-1]

    yield open_page
    for visit in visits:
        visit.page.context.close()
    assert [error for visit in visits for error in visit.errors] == []


@pytest.fixture
def visit(open_page, site):
    return open_page(site)


@pytest.fixture(scope="package")
def pima(site):
    return answer(site.client.get("/v1/models/pima-global"))["dataset_id"]
