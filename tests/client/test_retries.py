"""Faults are injected between the client and a real service."""

import time
from email.utils import formatdate
from types import SimpleNamespace

import httpx
import pytest

from locallogit.client import Busy, Client, InvalidInput, NotFound, ServiceError, Unavailable, Unreachable, connection
from locallogit.example import pima_csv
from tests.support.server import Server, free_port

LOST = "the service gets the request, but its answer is lost"


class Faulty(httpx.HTTPTransport):
    """Each request meets the next fault: an answer, an exception, LOST or None."""

    def __init__(self, faults):
        super().__init__()
        self.faults, self.requests = list(faults), []

    def handle_request(self, request):
        self.requests.append(request)
        fault = self.faults.pop(0) if self.faults else None
        if fault is LOST:
            super().handle_request(request).read()
            raise httpx.ReadError("reset")
        if isinstance(fault, Exception):
            raise fault
        return fault or super().handle_request(request)


@pytest.fixture
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(
        connection, "time", SimpleNamespace(sleep=taken.append, time=time.time, monotonic=time.monotonic)
    )
    return taken


@pytest.fixture
def meeting(server, pauses):
    def connect(*faults, **options):
        transport = Faulty(faults)
        return Client(server.url, http=httpx.Client(transport=transport, timeout=60), **options), transport.requests

    return connect


def busy(after):
    problem = {"type": "t", "title": "Busy", "status": 429, "code": "busy", "detail": "The queue is full."}
    return httpx.Response(429, json=problem, headers={"Retry-After": after})


def test_a_lost_answer_makes_no_second_dataset_model_or_job(meeting, service, tmp_path):
    (tmp_path / "pima.csv").write_bytes(pima_csv())
    client, _ = meeting(LOST, None, LOST, None, LOST)
    dataset = client.upload(tmp_path / "pima.csv", name="once")
    models = [client.fit(dataset, "type ~ age"), client.fit(dataset, "type ~ age", progress=lambda share: None)]
    assert [each for each in service.datasets() if each.name == "once"] == [dataset] and dataset.rows == 200
    assert service.models(dataset) == models[::-1]


def test_a_delete_whose_answer_was_lost_has_succeeded(meeting, service):
    dataset = service.upload(pima_csv())
    meeting(LOST)[0].delete_dataset(dataset)
    with pytest.raises(NotFound):
        meeting(busy("0"))[0].delete_dataset(dataset)


def test_retry_after_is_honoured_in_seconds_or_as_a_date(meeting, pauses):
    client, _ = meeting(busy("7"), busy(formatdate(time.time() + 30, usegmt=True)), busy("soon"))
    assert client.health().status == "ok"
    assert pauses[0] == 7 and 20 < pauses[1] <= 30 and 0 < pauses[2] < 2


@pytest.mark.parametrize(
    "fault, error, tries",
    [
        (busy("1"), Busy, 3),
        (busy("3600"), Busy, 1),
        (httpx.Response(502, text="<h1>Bad Gateway</h1>"), Unavailable, 3),
        (httpx.Response(504), Unavailable, 1),
        (httpx.Response(500), ServiceError, 1),
        (httpx.Response(404, text="Another program"), ServiceError, 1),
        (httpx.Response(200, text="Another program"), ServiceError, 1),
        (httpx.Response(301, headers={"Location": "/elsewhere"}), ServiceError, 1),
        (httpx.ReadError("reset"), Unreachable, 3),
        (httpx.ReadTimeout("slow"), Unreachable, 1),
    ],
)
def test_what_is_retried(meeting, fault, error, tries):
    client, requests = meeting(*[fault] * 5, retries=2)
    with pytest.raises(ServiceError) as caught:
        client.models()
    assert (type(caught.value), len(requests)) == (error, tries)


@pytest.mark.parametrize("answer", ["json", "csv", "parquet"])
def test_a_login_page_is_not_taken_for_predictions(meeting, answer):
    client, _ = meeting(httpx.Response(200, html="<h1>Sign in</h1>"))
    with pytest.raises(ServiceError, match="unexpected_answer"):
        client.predict_bytes("pima-global", {"age": 45, "bmi": 27}, answer)


def test_a_service_that_is_not_running_is_reported_at_once(pauses):
    with pytest.raises(Unreachable, match="locallogit serve") as caught:
        Client(f"http://me:secret@127.0.0.1:{free_port()}").health()
    assert not pauses and "secret" not in str(caught.value)


def test_a_job_is_awaited_through_a_restart(meeting):
    client, _ = meeting(None, *[httpx.ConnectError("refused")] * 10)
    assert client.evaluate("pima-global", progress=lambda share: None).rows == 200


def test_short_jobs_are_polled_without_delay(meeting, pauses):
    meeting()[0].evaluate("pima-global", in_sample=True, progress=lambda share: None)
    assert pauses[0] < 0.01


def test_a_proxy_in_the_environment_gets_no_data_meant_for_this_machine(server, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    assert Client(server.url).health().status == "ok"


def test_a_file_over_the_limit_gets_its_refusal():
    with Server(max_upload_bytes=1000) as server, pytest.raises(InvalidInput, match="too_large"):
        Client(server.url).upload(b"x\n" + b"1\n" * 10_000_000)


@pytest.mark.parametrize("url", ["ftp://localhost", "http://", "localhost:port", "localhost:99999"])
def test_a_bad_url(url):
    with pytest.raises(InvalidInput, match="URL"):
        Client(url)
