"""A client that keeps the service waiting loses its connection, and one that is merely slow does not."""

import http.client
import json
import select
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import pytest

from tests.support.server import Server, cap_memory

SLOW_FITS = """
import time
from locallogit.jobs import tasks
tasks.fit_model = lambda *given, fit=tasks.fit_model: time.sleep(2) or fit(*given)
"""
HEALTH = b"GET /health HTTP/1.1\r\n\r\n"


def post(path, length):
    return f"POST {path} HTTP/1.1\r\nContent-Length: {length}\r\n\r\n".encode()


@pytest.fixture(scope="module")
def impatient():
    with Server(prelude=SLOW_FITS, demo=True, stall_seconds=1, idle_seconds=1) as server:
        cap_memory(server)
        yield server


def connect(server):
    return socket.create_connection(("127.0.0.1", server.port), timeout=20)


def reply(connection):
    with closing(http.client.HTTPResponse(connection)) as response:
        response.begin()
        return response.status, json.loads(response.read())


def test_a_request_that_stops_part_of_the_way_is_told_so(impatient):
    def check(sent):
        with connect(impatient) as connection:
            connection.sendall(sent)
            status, problem = reply(connection)
            assert (status, problem["code"], connection.recv(1)) == (408, "request_stalled", b"")

    chunked = b"POST /v1/datasets HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nx,\r\n"
    with ThreadPoolExecutor() as pool:
        list(pool.map(check, [HEALTH[:-4], post("/v1/datasets", 90_000), post("/v1/models", 20) + b"{", chunked]))


@pytest.mark.parametrize(("piece", "status"), [(b"1\n", 408), (b"1\n" * 500, 201)], ids=["trickle", "slow"])
def test_a_body_must_keep_a_least_rate(impatient, piece, status):
    with connect(impatient) as connection:
        connection.sendall(post("/v1/datasets", 2 + 25 * len(piece)) + b"x\n")
        for _ in range(25):
            if select.select([connection], [], [], 0.1)[0]:
                break
            connection.sendall(piece)
        assert reply(connection)[0] == status


def test_an_idle_connection_is_closed_whatever_came_before(impatient):
    def check(exchange):
        request, afterwards = exchange
        with connect(impatient) as connection, suppress(ConnectionResetError):
            if request:
                connection.sendall(request)
                reply(connection)
                connection.sendall(afterwards)
            assert connection.recv(1) == b""

    early = post("/nowhere", 2)  # answered before its body
    with ThreadPoolExecutor() as pool:
        list(pool.map(check, [(b"", b""), (HEALTH, b"\r\n"), (early, b"{}"), (early, b"{")]))


def test_an_answer_that_is_not_read_is_dropped(impatient):
    body = json.dumps({"rows": [{"age": 45, "bmi": 27}] * 100_000}).encode()
    with connect(impatient) as connection:
        connection.sendall(post("/v1/models/pima-global/predict", len(body)) + body)
        select.select([connection], [], [], 30)
        time.sleep(2.5)
        with pytest.raises((http.client.IncompleteRead, ConnectionResetError)):
            reply(connection)


def test_waiting_for_the_service_is_not_idling(impatient):
    dataset = impatient.client.get("/v1/models/pima-global").json()["dataset_id"]
    body = json.dumps({"dataset_id": dataset, "formula": "type ~ age"}).encode()
    with connect(impatient) as connection:
        connection.sendall(post("/v1/models", len(body)) + body)
        assert reply(connection)[0] == 201
