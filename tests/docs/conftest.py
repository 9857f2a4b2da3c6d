import pytest

from tests.support.server import Server

WITH_KEYS = ("[openapi.md]", "[security.md]")  # the pages that make keys, which an open service does not


@pytest.fixture
def demo(tmp_path, request):
    """A service of the page's own, since a page may delete or rename what it finds."""
    key = {"api_key": "readers-key"} if request.node.name.endswith(WITH_KEYS) else {}
    with Server(data_dir=tmp_path / "data", demo=True, **key) as running:
        yield running


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "reader").mkdir()
    return tmp_path / "reader"
