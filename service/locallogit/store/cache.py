"""Datasets and models in memory, by id, least recently used out first."""

import contextvars
import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from typing import Protocol, TypeVar, cast

from locallogit import progress

logger = logging.getLogger(__name__)

LOAD_SECONDS = 1.0  # a load cannot be interrupted and its size is not yet known, so it is never short work
ENTRY_BYTES = 16 * 1024  # the Python objects around the arrays, so that many small entries are bounded too


class Measured(Protocol):
    @property
    def nbytes(self) -> int: ...


Value = TypeVar("Value", bound=Measured)


class Cache:
    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.nbytes = 0
        self.loads = 0
        self.favoured: frozenset[str] = frozenset()  # the last to go, since they must answer in an outage
        self._entries: OrderedDict[str, tuple[Measured, int]] = OrderedDict()
        self._loading: dict[str, Future[Measured]] = {}
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._entries)

    def peek(self, id: str) -> Measured | None:
        """Takes no lock, so an event loop may call it: each step is atomic."""
        try:
            self._entries.move_to_end(id)
            return self._entries[id][0]
        except KeyError:
            return None

    def get(self, id: str, load: Callable[[], Value]) -> Value:
        """The cached value, or else that of one call to `load`, however many threads are asking."""
        if id not in self._entries:
            progress.expect(LOAD_SECONDS)
        mine: Future[Measured] = Future()
        with self._lock:
            if (value := self.peek(id)) is not None:
                return cast(Value, value)
            loading = self._loading.setdefault(id, mine)
        if loading is mine:
            self._load(id, load, mine)
        return cast(Value, loading.result())

    def _load(self, id: str, load: Callable[[], Measured], future: Future[Measured]) -> None:
        try:
            # In a context of its own, so that the first caller's cancelling does not fail the others.
            value = contextvars.Context().run(load)
            size = value.nbytes + ENTRY_BYTES
        except BaseException as error:
            with self._lock:
                if self._loading.get(id) is future:
                    del self._loading[id]
            future.set_exception(error)
            return
        with self._lock:
            self.loads += 1
            if self._loading.get(id) is future:  # or else it was discarded meanwhile
                del self._loading[id]
                self._keep(id, value, size)
        future.set_result(value)

    def _keep(self, id: str, value: Measured, size: int) -> None:
        if size > self.capacity:
            logger.warning("%s needs %d bytes, more than the whole cache, so every use will load it", id, size)
            return
        for oldest in sorted(self._entries, key=self.favoured.__contains__):
            if self.nbytes + size <= self.capacity:
                break
            self.nbytes -= self._entries.pop(oldest)[1]
        self._entries[id] = value, size
        self.nbytes += size

    def ids(self) -> set[str]:
        """Those cached, and those on their way in."""
        with self._lock:
            return {*self._entries, *self._loading}

    def discard(self, ids: Iterable[str]) -> None:
        with self._lock:
            for id in ids:
                self._loading.pop(id, None)
                self.nbytes -= self._entries.pop(id, (None, 0))[1]
