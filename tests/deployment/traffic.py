"""Mixed load on a running service, which checks every answer and remembers all that was acknowledged."""

import random
import threading
import time
import uuid
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field

import httpx
import numpy as np
import pytest

from tests.store.support import sample_csv
from tests.support.server import answer, wait_for

ROWS = [{"x": 0.3, "group": "a"}, {"x": 0.3, "group": "b"}]
# Each of these has a closed form to check against: the share of events in a group, or in its window around x.
GLOBAL = {"formula": "y ~ group"}
LOCAL = {"formula": "y ~ x", "kind": "local", "match": ["group"], "kernel": "uniform", "degree": 0}
LOCAL |= {"bandwidth": 1.00005, "penalty": "none"}


@dataclass
class Study:
    """A dataset, the answers that its models must give, and what was made from it."""

    id: str
    truth: dict
    models: dict = field(default_factory=dict)  # id: kind
    jobs: dict = field(default_factory=dict)  # id: kind of model


def truth_of(content):
    y, x = np.loadtxt(content.splitlines(), delimiter=",", skiprows=1, usecols=(0, 1), unpack=True)
    groups = [np.arange(len(y)) % 2 == level for level in (0, 1)]
    near = abs(x - ROWS[0]["x"]) < LOCAL["bandwidth"]
    return {"global": [y[group].mean() for group in groups], "local": [y[group & near].mean() for group in groups]}


def check(result, truth):
    assert [row["probability"] for row in result["predictions"]] == pytest.approx(truth, abs=1e-6)


class Traffic:
    def __init__(self, client, rows=400):
        self.client = client
        self.rows = rows
        self.studies = []
        self.statuses = Counter()  # of every response; 0 where there was none
        self._counting = threading.Lock()

    def send(self, method, path, status=200, *, later=False, **content):
        """As a careful caller would: retried under one Idempotency-Key for as long as the service is away or busy."""
        headers = {"Idempotency-Key": str(uuid.uuid4())} | ({"Prefer": "respond-async"} if later else {})
        deadline = time.monotonic() + 60
        while True:
            try:
                response = self.client.request(method, path, headers=headers, **content)
            except httpx.TransportError:
                response = httpx.Response(0)
            with self._counting:
                self.statuses[response.status_code] += 1
            if response.status_code not in (0, 429, 503) or time.monotonic() > deadline:
                assert response.status_code == status, f"{method} {path}: {response.status_code} {response.text[:300]}"
                return response.json() if response.content else None
            time.sleep(0.1)

    def new_study(self, choose):
        content = sample_csv(choose.getrandbits(32), self.rows)
        study = Study(self.send("POST", "/v1/datasets", 201, content=content)["id"], truth_of(content))
        for options in (GLOBAL, LOCAL):
            model = self.send("POST", "/v1/models", 201, json={"dataset_id": study.id, **options})
            study.models[model["id"]] = model["kind"]
        return study

    def predict(self, study, choose):
        model, kind = choose.choice(list(study.models.items()))
        check(self.send("POST", f"/v1/models/{model}/predict", json={"rows": ROWS}), study.truth[kind])

    def submit(self, study, choose):
        """A fit or a prediction, as a job."""
        model, kind = choose.choice(list(study.models.items()))
        if choose.random() < 0.5:
            path, request = "/v1/models", {"dataset_id": study.id, **(GLOBAL if kind == "global" else LOCAL)}
        else:
            path, request = f"/v1/models/{model}/predict", {"rows": ROWS}
        study.jobs[self.send("POST", path, 202, later=True, json=request)["id"]] = kind

    def collect(self, study):
        """Wait for the study's jobs, and check their results."""
        for id, kind in study.jobs.items():
            job = wait_for(lambda id=id: (job := self.send("GET", f"/v1/jobs/{id}"))["finished_at"] and job, 60)
            assert job["status"] == "succeeded", job
            result = self.send("GET", job["result_url"])
            if job["kind"] == "fit":
                study.models[result["id"]] = kind
            else:
                check(result, study.truth[kind])

    def grow(self, choose):
        study = self.new_study(choose)
        self.studies.append(study)
        for _ in range(2):
            self.submit(study, choose)
        for _ in range(6):
            self.predict(choose.choice(self.studies), choose)

    @contextmanager
    def running(self, step, threads=3, pause=0.02):
        """Repeat `step` in the background for as long as the block lasts."""
        stopped = threading.Event()

        def repeat(seed):
            choose = random.Random(seed)
            while not stopped.wait(pause):
                step(choose)

        with ThreadPoolExecutor(threads) as pool:
            callers = [pool.submit(repeat, seed) for seed in range(threads)]
            try:
                yield callers
            finally:
                stopped.set()
                for caller in callers:
                    caller.result()

    def wait_for_more(self, studies=3):
        target = len(self.studies) + studies
        wait_for(lambda: len(self.studies) >= target, 60)

    def audit(self):
        """All that was acknowledged is there and right, and nothing else is."""
        for study in self.studies:
            self.collect(study)
            assert answer(self.client.get(f"/v1/datasets/{study.id}/rows", params={"limit": 1}))["items"]
            for model, kind in study.models.items():
                check(self.send("POST", f"/v1/models/{model}/predict", json={"rows": ROWS}), study.truth[kind])
        assert self._listed("datasets") == {study.id for study in self.studies}
        assert self._listed("models") == {id for study in self.studies for id in study.models}
        assert self._listed("jobs") == {id for study in self.studies for id in study.jobs}

    def _listed(self, resource):
        ids, query = set(), {}
        while True:
            page = self.send("GET", f"/v1/{resource}", params=query)
            ids |= {item["id"] for item in page["items"]}
            if not page["next"]:
                return ids
            query = {"cursor": page["next"]}
