"""Queues, disconnects and stops, with a fit that lasts until the test lets it go."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from locallogit.example import pima_csv
from tests.support.server import Server, answer, finished, fit, refusal, upload, wait_for

HOLD_FITS = """
import pathlib, time
from locallogit import progress
from locallogit.jobs import tasks

def held(table, options, limits, fit=tasks.fit_model):
    while pathlib.Path("hold").exists():
        progress.checkpoint()
        time.sleep(0.01)
    return fit(table, options, limits)

tasks.fit_model = held
"""
ROWS = {"rows": [{"age": 45, "bmi": 27}]}


class Holding(Server):
    def __init__(self, **settings):
        super().__init__(prelude=HOLD_FITS, demo=True, work_threads=1, max_waiting_requests=1, **settings)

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
    with Holding(max_upload_bytes=100_000) as server:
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
        with holding.begin("/v1/datasets", "", length=90_000) as unsent:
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


def test_bodies_in_flight_share_a_memory_budget(holding):
    file = "x,y\n" + "1,0\n" * 22_000
    with holding.begin("/v1/datasets", file, length=99_000), holding.begin("/v1/datasets", file, length=99_000):
        for _ in range(5):  # turns of the event loop, in which it takes both in
            holding.client.get("/health")
        refusal(holding.client.post("/v1/datasets", content=file), 429, "busy")
    wait_for(lambda: holding.client.post("/v1/datasets", content=file).status_code == 201)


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
