import gc

import pytest

from locallogit.client import Client
from tests.support.server import Server, answer


def pytest_make_parametrize_id(val, argname):
    """Workers must agree on the tests' names, and a gzip or zip file holds the time when it was made."""
    return argname if isinstance(val, bytes) and val.startswith((b"\x1f\x8b", b"PK")) else None


@pytest.fixture(scope="module", autouse=True)
def own_garbage():
    """Or a file's unclosed sockets would be reported in some later test, which may take every warning as an error."""
    yield
    gc.collect()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """Shared by a worker's tests, with the demo loaded. Leave the demo's datasets, models and aliases as they are."""
    with Server(data_dir=tmp_path_factory.mktemp("data"), demo=True) as running:
        yield running


@pytest.fixture(scope="session")
def client(server):
    return server.client


@pytest.fixture(scope="session")
def service(server):
    with Client(server.url, "") as client:
        yield client


@pytest.fixture(scope="session")
def pima_id(client):
    return answer(client.get("/v1/models/pima-global"))["dataset_id"]
