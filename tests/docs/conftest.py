import pytest

from tests.support.server import Server


@pytest.fixture
def demo(tmp_path):
    """A service of the page's own, since a page may delete or rename what it finds."""
    with Server(data_dir=tmp_path / "data", demo=True) as running:
        yield running


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "reader").mkdir()
    return tmp_path / "reader"
