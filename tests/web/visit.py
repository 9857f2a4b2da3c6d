"""The page as a user works it, and tables to give it."""

import csv
import io
import itertools
import json
import os
import subprocess
from urllib.parse import parse_qsl

import numpy as np
from playwright.sync_api import expect

from tests.support.server import answer

PATIENCE_MS = 60_000
KEY, PREDICT_KEY = "a-k3y-with-'quotes'-and-$igns", "only-for-predictions"
PHONE = {"viewport": {"width": 320, "height": 640}, "is_mobile": True, "has_touch": True}
TABS = ["Summary", "Curves", "Contrasts", "Performance", "Recalibrate", "Drift", "Use and share"]

DROP = """(zone, [name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    zone.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""
_seeds = itertools.count(100)


def as_csv(columns):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue()


def patients(rows=500, seed=7):
    """The risk is high at both ends of age, which no global model can follow."""
    random = np.random.default_rng(seed)
    age, bmi = random.integers(20, 81, rows), random.normal(27, 4, rows).round(1)
    is_male = random.random(rows) < 0.5
    log_odds = -2 + ((age - 50) / 15) ** 2 + 0.1 * (bmi - 27) + 0.4 * is_male
    is_ill = random.logistic(size=rows) < log_odds
    return {"ill": np.where(is_ill, "yes", "no"), "age": age, "bmi": bmi, "sex": np.where(is_male, "male", "female")}


def other_patients(rows=300):
    """A file that no other test has stored."""
    return patients(rows, next(_seeds))


def percent(probability):
    """As the page writes one between 1% and 99%."""
    assert 0.01 < probability < 0.99
    return f"{probability:.1%}"


def points(difference):
    return f"{100 * difference:+.1f}".replace("-", "−")


class Visit:
    """`expected` are the statuses and network errors that the test provokes, which Chromium logs as errors."""

    def __init__(self, page, server, folder, expected):
        self.page, self.server, self.folder, self.expected = page, server, folder, set(expected)
        self.errors = []
        self.risk = page.locator(".probability")
        self.problem = page.locator("[role=alert] .fault")
        self.dialog = page.get_by_role("dialog").last
        self.tray = page.locator("#tray")
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", self._note)

    def _note(self, message):
        is_expected = message.text.startswith("Failed to load") and any(
            str(one) in message.text for one in self.expected
        )
        if message.type in ("error", "warning") and not is_expected:
            self.errors.append(f"{message.text} at {message.location['url']}")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def link(self, name):
        return self.page.get_by_role("link", name=name, exact=True)

    def field(self, label):
        return self.page.get_by_label(label, exact=True).and_(self.page.locator("input, select, textarea"))

    def card(self, heading):
        return self.page.get_by_role("region", name=heading, exact=True)

    def slider(self, name):
        return self.page.get_by_role("slider", name=name, exact=True)

    def plot(self, name):
        """Once it is up to date."""
        return self.page.locator(f".picture.{name} .plot:not([aria-busy]) img")

    def tab(self, name):
        self.link(name).click()
        expect(self.link(name)).to_have_attribute("aria-current", "page")

    @property
    def address(self):
        return dict(parse_qsl(self.page.url.partition("#")[2]))

    @property
    def model(self):
        """The service's own account of the model on screen."""
        return self.get(f"/v1/models/{self.address['model']}")

    def get(self, path, **query):
        return answer(self.server.client.get(path, params=query))

    def post(self, route, **body):
        return answer(self.server.client.post(f"/v1/models/{self.address['model']}/{route}", json=body))

    def predicted(self, case):
        return self.post("predict", rows=[case], hypothetical=True)["predictions"][0]

    def moving(self, action):
        """Does what leads to another view, and waits for that view."""
        before = self.page.locator("h1").element_handle()
        action()
        self.page.wait_for_function("before => !before.isConnected", arg=before)

    def drop(self, text, name="patients.csv"):
        (self.folder / name).write_text(text)  # for the copied curl
        self.page.locator(".drop-zone").evaluate(DROP, [name, text])

    def upload(self, text, name="patients.csv"):
        self.moving(lambda: self.drop(text, name))
        return self.address["dataset"]

    def give_file(self, button, name, content):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        with self.page.expect_file_chooser() as chooser:
            self.button(button).click()
        chooser.value.set_files(self.folder / name)

    def downloaded(self, button):
        with self.page.expect_download() as download:
            self.button(button).click()
        return download.value.suggested_filename, download.value.path().read_bytes()

    def choose(self, outcome, *predictors):
        self.field("Outcome").select_option(outcome)
        for name in predictors:
            self.page.locator(".ticks").get_by_label(name, exact=True).check()

    def fit(self, kind=None):
        if kind:
            self.page.locator(f"[name=kind][value={kind}]").check()
        self.moving(self.button("Fit the model").click)
        return self.model

    def type_case(self, case):
        for label, value in case.items():
            control = self.field(label)
            is_select = control.evaluate("control => control.matches('select')")
            (control.select_option if is_select else control.fill)(str(value))

    def enter_key(self, key):
        self.field("API key").fill(key)
        self.field("API key").press("Enter")

    def copied(self, button):
        self.button(button).click()
        expect(self.button(button).locator("..")).to_contain_text("Copied")
        return self.page.evaluate("navigator.clipboard.readText()")

    def shell(self, command):
        environment = {"PATH": os.environ["PATH"], "LOCALLOGIT_API_KEY": self.server.settings.get("api_key", "")}
        return subprocess.run(["sh", "-c", command], cwd=self.folder, env=environment, capture_output=True, text=True)

    def run_copied(self, subject):
        """The JSON that the copied command prints in a shell, if it prints any."""
        done = self.shell(self.copied(f"Copy curl for {subject}"))
        assert done.returncode == 0, done
        return done.stdout and json.loads(done.stdout)

    def hold(self, pattern, is_wanted=lambda request: True):
        """Keeps the matching requests waiting, and gives the list that their routes will join."""
        held = []
        self.page.route(pattern, lambda route: held.append(route) if is_wanted(route.request) else route.fallback())
        return held

    def wait_until(self, condition):
        for _ in range(PATIENCE_MS // 20):
            if condition():
                return
            self.page.wait_for_timeout(20)  # lets Playwright deliver events
        raise AssertionError("still false")

    def settle(self):
        expect(self.page.locator("h1")).to_be_visible()
        expect(self.page.locator("#view[inert], .working, [aria-busy]")).to_have_count(0)
