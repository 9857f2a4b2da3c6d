"""The proxy variables, against a small SOCKS5 proxy that leads only to the test's own service."""

import os
import select
import socket
import socketserver
import threading
from contextlib import contextmanager

import pytest

from locallogit.client import Client, InvalidInput, Unreachable
from tests.support.server import Server, free_port

REMOTE = "http://risk.test:8000"  # only the proxy knows this name
KEY = "a-key-for-this-test"


@pytest.fixture(autouse=True)
def no_proxy_from_outside(monkeypatch):
    for name in [name for name in os.environ if name.upper().endswith("_PROXY")]:
        monkeypatch.delenv(name)


@contextmanager
def listening(handle):
    with socketserver.TCPServer(("127.0.0.1", 0), lambda caller, *_: handle(caller)) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.01], daemon=True).start()
        yield listener.server_address[1]
        listener.shutdown()


def test_a_socks_proxy_is_used(monkeypatch):
    asked = []

    def relay(caller):
        caller.recv(64)
        caller.sendall(b"\5\0")
        asked.append(caller.recv(64))
        caller.sendall(b"\5\0\0\1" + bytes(6))
        with socket.create_connection(("127.0.0.1", server.port)) as service:
            other = {caller: service, service: caller}
            while (ready := select.select(other, [], [], 30)[0]) and (data := ready[0].recv(2**16)):
                other[ready[0]].sendall(data)

    with Server(api_key=KEY) as server, listening(relay) as port:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{port}")
        with Client(REMOTE, KEY) as client:
            assert client.models() == []
    assert b"risk.test" in asked[0]


@pytest.mark.parametrize("reply", [b"HTTP/1.1 400 Bad Request\r\n\r\n", b"", b"\5\xff"])
def test_a_proxy_that_does_not_serve_is_named(reply, monkeypatch):
    with listening(lambda caller: caller.recv(64) and caller.sendall(reply)) as port:
        monkeypatch.setenv("ALL_PROXY", f"socks5://127.0.0.1:{port}")
        with pytest.raises(Unreachable, match="ALL_PROXY"):
            Client(REMOTE).health()


def test_a_proxy_that_is_away_is_named(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", f"socks5h://me:secret@127.0.0.1:{free_port()}")
    with pytest.raises(Unreachable, match="ALL_PROXY") as caught:
        Client(REMOTE).health()
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("proxy", ["socks://me:secret@127.0.0.1:1/", "socks4://127.0.0.1:1", "socks5://127.0.0.1:port"])
def test_a_proxy_that_cannot_be_used_is_refused_but_for_loopback(proxy, server, monkeypatch):
    monkeypatch.setenv("all_proxy", proxy)
    with pytest.raises(InvalidInput, match=r"ALL_PROXY.*socks5://") as caught:
        Client(REMOTE)
    assert "secret" not in str(caught.value)
    assert Client(server.url).health().status == "ok"
