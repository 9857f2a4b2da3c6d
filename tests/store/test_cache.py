import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from locallogit.progress import Watcher, checkpoint, watched_by
from locallogit.store.cache import ENTRY_BYTES, Cache

SIZE = 1000 + ENTRY_BYTES


def value():
    return np.zeros(1000, np.uint8)


def test_the_least_recently_used_goes_first():
    cache = Cache(3 * SIZE)
    for id in "abc":
        cache.get(id, value)
    cache.peek("a")
    cache.get("d", value)
    assert cache.ids() == set("acd")
    assert cache.nbytes == 3 * SIZE
    cache.discard("acdz")
    assert (len(cache), cache.nbytes) == (0, 0)


def test_a_value_larger_than_the_cache_is_served_and_evicts_nothing():
    cache = Cache(2 * SIZE)
    cache.get("small", value)
    assert len(cache.get("large", lambda: np.zeros(10 * SIZE))) == 10 * SIZE
    assert cache.ids() == {"small"}


def test_waiting_threads_share_one_load():
    cache, arrived = Cache(SIZE), threading.Semaphore(0)

    def load():
        for _ in range(8):
            assert arrived.acquire(timeout=10)
        return value()

    def request(_):
        arrived.release()
        return cache.get("a", load)

    with ThreadPoolExecutor(8) as pool:
        assert len(set(map(id, list(pool.map(request, range(8)))))) == 1
    assert cache.loads == 1


def test_a_failed_load_is_tried_again():
    cache = Cache(SIZE)
    with pytest.raises(ZeroDivisionError):
        cache.get("a", lambda: 1 / 0)
    assert cache.ids() == set()
    assert len(cache.get("a", value)) == 1000


def test_what_is_discarded_while_loading_is_not_kept():
    cache = Cache(SIZE)

    def load():
        cache.discard(cache.ids())
        return value()

    cache.get("a", load)
    assert cache.peek("a") is None


def test_cancelling_the_first_caller_does_not_cancel_the_shared_load():
    cache = Cache(SIZE)
    with watched_by(Watcher(cancelled=True)):
        cache.get("a", lambda: checkpoint() or value())
    assert cache.peek("a") is not None
