"""Queues, disconnects and stops, with a fit that lasts until the test lets it go."""

import gzip
import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
import pytest

from locallogit.example import pima_csv
from tests.support.server import Server, answer, cap_memory, finished, fit, refusal, upload, wait_for

HOLD_FITS = """
import pathlib, time
from locallogit import progress
from locallogit.jobs import tasks

def held(table, options, limits, fit=tasks.fit_model):
    progress.expect(10 if pathlib.Path("hold").exists() else 0)
    while pathlib.Path("hold").exists():
        progress.checkpoint()
        time.sleep(0.01)
    return fit(table, options, limits)

tasks.fit_model = held
"""
TWO_CORES = "import locallogit.api.lanes; locallogit.api.lanes.CORES = 2"
ROWS = {"rows": [{"age": 45, "bmi": 27}]}


class Holding(Server):
    def __init__(self, prelude=HOLD_FITS, **settings):
        super().__init__(prelude=prelude, demo=True, work_threads=1, max_waiting_requests=1, **settings)

    def hold(self):
        dataset = answer(self.client.get("/v1/models/pima-global"))["dataset_id"]
        (self.folder / "hold").touch()
        return {"dataset_id": dataset, "formula": "type ~ age"}

    def let_go(self):
        (self.folder / "hold").unlink(missing_ok=True)

    def begin(self, path, body, length=None):
        """Send a request, and leave its answer unread."""
        connection = socket.create_connection(("127.0.0.1", self.port), timeout=30)
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length or len(body)}\r\n\r\n"
        connection.sendall((head + body).encode())
        return connection

    def wait_for_load(self, load):
        wait_for(lambda: f'locallogit_lane_load{{lane="long"}} {load}.0' in self.client.get("/metrics").text)


@pytest.fixture(scope="module")
def running():
    with Holding() as server:
        cap_memory(server)
        yield server


@pytest.fixture
def holding(running):
    yield running
    running.let_go()
    running.wait_for_load(0)


def test_a_full_queue_refuses_long_work_and_still_predicts(holding):
    window = fit(holding.client, upload(holding.client, pima_csv()), "type ~ age", kind="local", span=0.5)
    request = holding.hold()
    body = json.dumps(request)
    with holding.begin("/v1/models", body) as first, holding.begin("/v1/models", body) as second:
        holding.wait_for_load(2)
        response = holding.client.post("/v1/models", json=request)
        refusal(response, 429, "busy")
        assert int(response.headers["retry-after"]) > 0
        with holding.begin("/v1/datasets", "", length=190_000_000) as unsent:
            assert unsent.recv(12) == b"HTTP/1.1 429"

        for model in ("pima-global", "pima-local", window):
            answer(holding.client.post(f"/v1/models/{model}/predict", json=ROWS))
        holding.let_go()
        assert first.recv(12) == second.recv(12) == b"HTTP/1.1 201"


def test_a_client_that_leaves_stops_its_work(holding):
    before = answer(holding.client.get("/v1/models"))
    request = json.dumps(holding.hold())
    with holding.begin("/v1/models", request):
        holding.wait_for_load(1)
        with holding.begin("/v1/models", request):
            holding.wait_for_load(2)
        holding.wait_for_load(1)
    holding.wait_for_load(0)
    assert answer(holding.client.get("/v1/models")) == before
    wait_for(lambda: holding.log().count('"status":499') >= 2)


def test_a_running_job_can_be_cancelled(holding):
    job = answer(holding.client.post("/v1/models", json=holding.hold(), headers={"Prefer": "respond-async"}), 202)
    wait_for(lambda: answer(holding.client.get(f"/v1/jobs/{job['id']}"))["status"] == "running")
    assert holding.client.delete(f"/v1/jobs/{job['id']}").status_code == 204
    assert finished(holding.client, job["id"])["status"] == "cancelled"


def test_cheap_work_in_any_form_passes_long_work(holding):
    client = holding.client
    dataset = upload(client, pima_csv())
    models = ["pima-global", "pima-local", fit(client, dataset, "type ~ age", kind="local", span=0.5)]
    packed = gzip.compress(json.dumps(ROWS).encode())
    forms = [
        {"json": {"rows": ROWS["rows"] * 33}},
        {"json": {"rows": ROWS["rows"] * 2_000}},
        {"json": {**ROWS, "keep": ["age"], "invalid_rows": "mark"}},
        {"json": {"dataset_id": dataset}},
        {"json": ROWS, "headers": {"Accept": "text/csv"}},
        {"content": "age,bmi\n45,27\n"},
        {"files": {"file": pima_csv()}},
        {"content": packed, "headers": {"Content-Encoding": "gzip"}},
    ]
    body = json.dumps(holding.hold())
    with holding.begin("/v1/models", body), holding.begin("/v1/models", body):
        holding.wait_for_load(2)
        for model, form in product(models, forms):
            assert client.post(f"/v1/models/{model}/predict", **form).status_code == 200
        upload(client, pima_csv())
        answer(client.post("/v1/models/pima-global/evaluate"))
        assert client.get("/v1/models/pima-global/plots/roc.svg").status_code == 200


def test_a_small_request_of_great_cost_is_long_work(holding):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.random((300_000, 4)), columns=list("abcd"))
    dataset = upload(holding.client, frame.assign(y=random.random(len(frame)) < 0.5).to_parquet())
    plain = fit(holding.client, dataset, "y ~ .")
    path = f"/v1/models/{fit(holding.client, dataset, 'y ~ .', kind='local', span=1, degree=2)}/predict"
    body = json.dumps(holding.hold())
    with holding.begin("/v1/models", body), holding.begin("/v1/models", body):
        holding.wait_for_load(2)
        refusal(holding.client.post(path, json={"rows": frame[:100].round(2).to_dict("records")}), 429, "busy")
        explained = {"dataset_id": dataset, "explain": True}  # cheap to work out, and dear to write
        refusal(holding.client.post(f"/v1/models/{plain}/predict", json=explained), 429, "busy")
        answer(holding.client.post(path, json={"rows": frame[:1].to_dict("records")}))


def test_bodies_in_flight_share_a_memory_budget_which_a_stalled_one_gives_back():
    file = "x,y\n" + "1,0\n" * 22_000
    with (
        Holding(max_upload_bytes=100_000, stall_seconds=2) as server,
        server.begin("/v1/datasets", file, length=99_000) as first,
        server.begin("/v1/datasets", file, length=99_000),
    ):
        for _ in range(5):  # turns of the event loop, in which it takes both in
            server.client.get("/health")
        refusal(server.client.post("/v1/datasets", content=file), 429, "busy")
        wait_for(lambda: server.client.post("/v1/datasets", content=file).status_code == 201)
        assert first.recv(12) == b"HTTP/1.1 408"


def test_a_request_ends_at_its_deadline_running_or_waiting_and_a_job_does_not():
    with Holding(request_seconds=2, prelude=HOLD_FITS.replace("10 if", "3.5 if") + TWO_CORES) as server:
        client, request = server.client, server.hold()
        before = answer(client.get("/v1/models"))
        job = answer(client.post("/v1/models", json=request, headers={"Prefer": "respond-async"}), 202)
        with server.begin("/v1/models", json.dumps(request)) as running:
            server.wait_for_load(1)
            assert "respond-async" in refusal(client.post("/v1/models", json=request), 504, "timed_out")["hint"]
            assert running.recv(12) == b"HTTP/1.1 504"
        assert answer(client.get("/v1/models")) == before

        too_long = client.post("/v1/models/pima-local/evaluate", json={"repeats": 100})
        assert "a request may take 2 s" in refusal(too_long, 422, "limit_exceeded")["detail"]
        server.let_go()
        assert finished(client, job["id"])["status"] == "succeeded"


@pytest.mark.parametrize(("patience", "status"), [(30, b"201"), (1, b"503")])
def test_a_stop_finishes_requests_in_flight_for_as_long_as_it_may(patience, status):
    with Holding(shutdown_seconds=patience) as server, server.begin("/v1/models", json.dumps(server.hold())) as waiting:
        server.wait_for_load(1)
        server.process.terminate()
        wait_for(lambda: "Shutting down" in server.log())
        if status == b"201":
            time.sleep(0.3)
            server.let_go()
        assert waiting.recv(12) == b"HTTP/1.1 " + status
        assert server.process.wait(30) == 0


def test_single_predictions_stay_quick_during_a_large_upload_and_fit(server, client):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.random(100_000), "b": random.random(100_000)})
    file = frame.assign(y=random.random(100_000) < np.sin(3 * frame.a) * frame.b).to_csv(index=False)

    def work():
        with server.client_with(None) as other:
            started = time.perf_counter()
            dataset = upload(other, file)
            fit(other, dataset, "y ~ a + b", kind="local")
            other.delete(f"/v1/datasets/{dataset}?cascade=true")
            return time.perf_counter() - started

    waits = []
    with ThreadPoolExecutor(1) as pool:
        long_work = pool.submit(work)
        while not long_work.done():
            waits.append(client.get("/health").elapsed.total_seconds())
            waits.append(client.post("/v1/models/pima-local/predict", json=ROWS).elapsed.total_seconds())
    assert max(waits) < long_work.result() / 2
    assert np.median(waits) < 0.05
