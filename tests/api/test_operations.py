import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from locallogit.api.routes.page import FOLDER
from locallogit.errors import STATUS_OF_CODE
from locallogit.example import pima_csv
from tests.support.server import Server, answer, refusal, upload, wait_for

PREDICT = "/v1/models/pima-global/predict"
ROWS = {"rows": [{"age": 45, "bmi": 27}]}
FAULTS = """
import logging, sys, warnings
from locallogit.jobs import tasks

def broken(table, options, limits):
    warnings.warn(options.formula)
    logging.getLogger("library").warning(options.formula)
    raise ValueError(options.formula)

def report_writes(event, arguments):
    if event.startswith("tempfile.") or (event == "open" and "w" in str(arguments[1])):
        logging.getLogger("locallogit").info("wrote a file")

tasks.fit_model = broken
sys.dont_write_bytecode = True
sys.addaudithook(report_writes)
"""


def metric(client, name, **labels):
    samples = (s for family in text_string_to_metric_families(client.get("/metrics").text) for s in family.samples)
    return sum(sample.value for sample in samples if sample.name == name and labels.items() <= sample.labels.items())


def logged(server, request_id):
    def lines():
        return [json.loads(line) for line in server.log().splitlines() if request_id in line]

    wait_for(lambda: any(line["message"] == "request" for line in lines()))
    return lines()


@pytest.fixture(scope="module")
def faulty():
    with Server(prelude=FAULTS, api_key="SECRET-key", log_level="debug") as server:
        yield server


def test_each_request_is_logged_under_its_id(server, client):
    (line,) = logged(server, client.post(PREDICT, json=ROWS).headers["x-request-id"])
    assert (line["route"], line["path"], line["status"]) == ("/v1/models/{model_id}/predict", PREDICT, 200)
    assert client.get("/v1/models/absent", headers={"X-Request-ID": "trace-1"}).headers["x-request-id"] == "trace-1"
    assert logged(server, "trace-1")[0]["route"] == "/v1/models/{model_id}"
    assert " " not in client.get("/health", headers={"X-Request-ID": "not an id"}).headers["x-request-id"]


def test_logs_and_metrics_hold_nothing_that_was_sent(faulty):
    client = faulty.client
    dataset = upload(client, "y,SECRET\n0,SECRET-cell\n1,b\n", name="SECRET-name")
    client.post("/v1/datasets", content="SECRET", headers={"Content-Type": "multipart/form-data; boundary=SECRET"})
    client.get("/v1/SECRET?SECRET=1", headers={"Authorization": "Bearer SECRET-guess"})
    client.post("/v1/models/SECRET/predict", json={"rows": [{"SECRET": "SECRET"}]})
    failed = client.post("/v1/models", json={"dataset_id": dataset, "formula": "y ~ SECRET"})

    request_id = failed.headers["x-request-id"]
    assert request_id in refusal(failed, 500, "internal_error")["detail"]
    fault, _ = logged(faulty, request_id)
    assert fault["exception"] == "ValueError" and fault["traceback"][-1].endswith("in broken")
    assert all(json.loads(line)["level"] for line in faulty.log().splitlines())
    assert "SECRET" not in faulty.log() + client.get("/metrics").text + failed.text


def test_in_memory_a_large_form_touches_no_disk(faulty):
    file = pima_csv() + pima_csv().partition(b"\n")[2] * 500
    response = faulty.client.post("/v1/datasets", files={"file": ("large.csv", file)})
    assert answer(response, 201)["rows"] == 100_200
    logged(faulty, response.headers["x-request-id"])
    assert "wrote a file" not in faulty.log()
    assert [path.name for path in faulty.folder.iterdir()] == ["log"]


@pytest.mark.parametrize("home", ["", "log/unwritable"])
def test_in_memory_a_plot_touches_no_disk(home, monkeypatch):
    server = Server(demo=True)
    monkeypatch.setenv("HOME", str(server.folder / home))
    for name in ("MPLCONFIGDIR", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    with server:
        assert server.client.get("/v1/models/pima-global/plots/effect.png?vary=age").content.startswith(b"\x89PNG")
        assert [path.name for path in server.folder.iterdir()] == ["log"]
        assert "matplotlib" not in server.log()


def test_a_refused_file_is_freed_without_waiting_for_the_garbage_collector():
    file, sizes = bytes(40_000_000), []
    with Server(prelude="import gc; gc.disable()") as server:
        for _ in range(5):
            refusal(server.client.post("/v1/datasets?format=parquet", content=file), 422, "unreadable_file")
            sizes.append(metric(server.client, "locallogit_resident_memory_bytes"))
    assert sizes[-1] - sizes[0] < 2 * len(file)


def test_readiness_follows_the_database_and_liveness_does_not():
    away = "import os, locallogit.store.store as s; s.Store.available = property(lambda _: not os.path.exists('away'))"
    with Server(prelude=away) as server:
        answer(server.client.get("/ready"))
        (server.folder / "away").touch()
        refusal(server.client.get("/ready"), 503, "unavailable")
        answer(server.client.get("/v2/health/ready"), 503)
        answer(server.client.get("/health"))
        assert metric(server.client, "locallogit_ready_workers") == 0


def test_several_workers_share_the_demo_and_add_up_their_metrics(tmp_path):
    with Server(data_dir=tmp_path, workers=2, demo=True) as server:
        client = server.client
        wait_for(lambda: metric(client, "locallogit_ready_workers") == 2)
        for _ in range(40):
            answer(client.post(PREDICT, json=ROWS, headers={"Connection": "close"}))
        counted = {"route": "/v1/models/{model_id}/predict", "status": "200"}
        wait_for(lambda: metric(client, "locallogit_requests_total", **counted) == 40)

        os.kill(int(re.search(r"Started server process \[(\d+)", server.log())[1]), signal.SIGKILL)
        wait_for(lambda: server.log().count("startup complete") == 3)
        with server.client_with(None) as fresh:
            wait_for(lambda: metric(fresh, "locallogit_ready_workers") == 2)
            assert metric(fresh, "locallogit_requests_total", **counted) == 40
            models = answer(fresh.get("/v1/models"))["items"]
        assert sorted(model["kind"] for model in models) == ["additive", "additive", "global", "local", "local"]
        assert server.stop() == 0
        assert [path.name for path in server.folder.iterdir()] == ["log"]

    with Server(data_dir=tmp_path, workers=2, demo=True) as restarted:
        assert answer(restarted.client.get("/v1/models"))["items"] == models
        assert len(answer(restarted.client.get("/v1/datasets"))["items"]) == 2

        wait_for(lambda: metric(restarted.client, "locallogit_ready_workers") == 2)
        restarted.process.kill()  # the parent alone
        try:
            wait_for(lambda: restarted.log().count("Finished server process") == 2)
        finally:
            restarted.kill()


def test_the_docs_need_nothing_from_elsewhere(client):
    links = re.findall(r'(?:src|href)="([^"]+)"', client.get("/docs").text)
    assert len(links) >= 2
    assert all(link.startswith("/") and client.get(link).is_success for link in links)


@pytest.mark.parametrize("path", ["/", "/static/index.html"])
def test_the_page_runs_only_its_own_scripts(client, path):
    response = client.get(path)
    assert response.content == (FOLDER / "index.html").read_bytes()
    policy = response.headers["content-security-policy"]
    assert "default-src 'none'" in policy and "script-src 'self';" in policy and "unsafe" not in policy


def test_help_imports_no_numerics():
    command = [sys.executable, "-X", "importtime", "-m", "locallogit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "serve" in result.stdout
    assert not re.search(r"\| +(numpy|pyarrow|fastapi|sqlalchemy)$", result.stderr, re.MULTILINE)


def test_the_guide_names_every_code_and_metric(client):
    guide = (Path(__file__).parents[2] / "docs" / "api.md").read_text(encoding="utf-8")
    metrics = re.findall(r"^# TYPE (\w+)(?<!_created) ", client.get("/metrics").text, re.MULTILINE)
    assert metrics
    assert [name for name in [*STATUS_OF_CODE, *metrics] if f"`{name}`" not in guide] == []
