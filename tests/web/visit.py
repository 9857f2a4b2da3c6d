"""The page as a user works it, and tables to give it."""

import csv
import io
import json
import os
import subprocess

import numpy as np
from playwright.sync_api import expect

from tests.support.server import answer

PATIENCE_MS = 60_000
KEY = "a-k3y-with-'quotes'-and-$igns"

DROP = """([name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    const drop = new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true });
    document.getElementById("drop-zone").dispatchEvent(drop);
}"""


def as_csv(columns):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue()


def patients(rows=500):
    """The risk is high at both ends of age, which no global model can follow."""
    random = np.random.default_rng(7)
    age, bmi = random.integers(20, 81, rows), random.normal(27, 4, rows).round(1)
    is_male = random.random(rows) < 0.5
    log_odds = -2 + ((age - 50) / 15) ** 2 + 0.1 * (bmi - 27) + 0.4 * is_male
    is_ill = random.logistic(size=rows) < log_odds
    return {"ill": np.where(is_ill, "yes", "no"), "age": age, "bmi": bmi, "sex": np.where(is_male, "male", "female")}


def percent(probability):
    """As the page writes one between 1% and 99%."""
    assert 0.01 < probability < 0.99
    return f"{probability:.1%}"


class Visit:
    def __init__(self, page, server, folder):
        self.page, self.server, self.folder = page, server, folder
        self.errors = []
        self.expected_statuses = set()  # Chromium logs every 4xx as an error
        self.risk = page.locator(".probability")
        self.curve = page.locator("#curve-plot:not([aria-busy]) img")
        page.set_default_timeout(PATIENCE_MS)
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", self._note)

    def _note(self, message):
        is_expected = any(f"status of {status}" in message.text for status in self.expected_statuses)
        if message.type in ("error", "warning") and not is_expected:
            self.errors.append(f"{message.text} at {message.location['url']}")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def problem(self, section):
        return self.page.locator(f"#{section} [role=alert] .problem")

    def slider(self, term):
        return self.page.get_by_role("slider", name=term, exact=True)

    def drop(self, text, name="patients.csv"):
        (self.folder / name).write_text(text)  # for the copied curl
        self.page.evaluate(DROP, [name, text])

    def choose(self, outcome, *predictors):
        self.page.get_by_label("Outcome", exact=True).select_option(outcome)
        for name in predictors:
            self.page.locator("#predictors").get_by_label(name, exact=True).check()

    def fit(self, kind="local"):
        self.page.locator(f"[name=kind][value={kind}]").check()
        return self.new_model(self.button("Fit the model").click)

    def new_model(self, action):
        before = self.page.url
        action()
        self.page.wait_for_url(lambda url: url != before and "#model=" in url)
        return self.model

    @property
    def model(self):
        """The service's own account of the model on screen."""
        return answer(self.server.client.get(f"/v1/models/{self.page.url.partition('#model=')[2]}"))

    def type_case(self, case):
        for name, value in case.items():
            control = self.page.locator("#risk-form").get_by_label(name, exact=True)
            is_select = control.evaluate("control => control.matches('select')")
            (control.select_option if is_select else control.fill)(str(value))

    def predicted(self, case):
        response = self.server.client.post(f"/v1/models/{self.model['id']}/predict", json={"rows": [case]})
        return answer(response)["predictions"][0]

    def copied(self, subject):
        self.button(f"Copy curl for {subject}").click()
        expect(self.button(f"Copy curl for {subject}").locator("..")).to_contain_text("Copied")
        return self.page.evaluate("navigator.clipboard.readText()")

    def run_copied(self, subject):
        """What the copied commands print in a shell, or the first JSON answer in it."""
        environment = {"PATH": os.environ["PATH"], "LOCALLOGIT_API_KEY": self.server.settings.get("api_key", "")}
        command = ["sh", "-ec", self.copied(subject)]
        printed = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True, check=True)
        return printed.stdout and json.JSONDecoder().raw_decode(printed.stdout)[0]

    def hold(self, pattern):
        """Keeps the matching requests waiting, and gives the list that their routes will join."""
        held = []
        self.page.route(pattern, lambda route: held.append(route))
        return held

    def wait_until(self, condition):
        for _ in range(PATIENCE_MS // 20):
            if condition():
                return
            self.page.wait_for_timeout(20)  # lets Playwright deliver events
        raise AssertionError("still false")
