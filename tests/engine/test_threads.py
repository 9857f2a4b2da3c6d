import threading
import time

import pytest

from locallogit import threads


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.setattr(threads, "CORES", 3)


def test_items_run_side_by_side_and_come_back_in_order():
    together = threading.Barrier(3, timeout=30)

    def work(item):
        together.wait()
        return item, set(threads.map_in_threads(lambda _: threading.get_ident(), range(4))) == {threading.get_ident()}

    for _ in range(2):  # the caller must not be left marked as a helper
        assert threads.map_in_threads(work, range(9)) == [(item, True) for item in range(9)]


def test_the_first_item_to_fail_is_reported_and_the_rest_are_dropped():
    started = []

    def work(item):
        started.append(item)
        time.sleep(0.05 * (item == 0))
        raise ValueError(item)

    with pytest.raises(ValueError, match="0"):
        threads.map_in_threads(work, range(100))
    assert len(started) <= 3
