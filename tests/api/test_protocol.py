import hashlib
import http.client
import socket
import time
from contextlib import closing, suppress

import pytest

from locallogit.api.protocol import MAX_HEAD_BYTES
from locallogit.example import pima_csv
from tests.support.server import answer

PREDICT = "/v1/models/pima-global/predict"


@pytest.mark.parametrize("options", ["Upgrade, HTTP2-Settings", "close, Upgrade"])
@pytest.mark.parametrize("chunked", [False, True])
def test_an_offer_of_http_2_is_passed_over_and_the_body_is_read(client, options, chunked):
    offer = {"Connection": options, "Upgrade": "h2c", "HTTP2-Settings": "AAEAAEAA"}
    file = pima_csv() + pima_csv().partition(b"\n")[2] * 50
    response = client.post(PREDICT, content=iter([file]) if chunked else file, headers=offer)
    assert answer(response) == answer(client.post(PREDICT, content=file))


def test_a_body_that_comes_in_one_packet_with_the_offer_is_read(server):
    body = b'{"in_sample": true}'
    head = b"POST /v1/models/pima-global/evaluate HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: 19"
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        connection.sendall(head + b"\r\n\r\n" + body)
        with closing(http.client.HTTPResponse(connection)) as response:
            response.begin()
            assert b'"basis":"in_sample"' in response.read()


@pytest.mark.parametrize("start", [b"GET /", b"GET /health HTTP/1.1\r\nCookie: "], ids=["path", "header"])
def test_a_head_that_never_ends_is_cut_off(server, start):
    with socket.create_connection(("127.0.0.1", server.port), timeout=10) as connection, suppress(ConnectionError):
        connection.sendall(start + b"a" * 2 * MAX_HEAD_BYTES)
        assert connection.recv(12) == b"HTTP/1.1 400"


def test_an_offer_is_passed_over_wherever_the_packets_end_and_the_body_is_left_alone(server):
    body = b"x\r\nUpgrade:h2c\r\nb\r\n\r\n"
    head = b"POST /v1/datasets HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: h2c\r\nContent-Length: %d\r\n\r\n" % len(
        body
    )
    with socket.create_connection(("127.0.0.1", server.port), timeout=30) as connection:
        for cut in (3, head.index(b"grade:"), len(head) - 2, len(head)):
            connection.sendall(head[:cut])
            time.sleep(0.05)
            connection.sendall(head[cut:] + body)
            with closing(http.client.HTTPResponse(connection)) as response:
                response.begin()
                assert hashlib.sha256(body).hexdigest().encode() in response.read()


@pytest.mark.parametrize(
    "sent",
    [
        b"\x16\x03\x01\x02\x00",
        b"CONNECT localhost:1 HTTP/1.1\r\n\r\n",
        b"GET /health HTTP/1.1\r\n\r\nPOST /v1/models HTTP/1.1\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n",
    ],
    ids=["TLS", "CONNECT", "an offer behind another request"],
)
def test_what_cannot_be_read_is_refused_at_once(server, sent):
    with socket.create_connection(("127.0.0.1", server.port), timeout=10) as connection:
        connection.sendall(sent)
        assert connection.recv(12) == b"HTTP/1.1 400"
