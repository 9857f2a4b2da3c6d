"""How long work reports its progress, and learns that nobody wants it any more."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


class Cancelled(Exception):
    """Raised inside work whose watcher has cancelled it."""


@dataclass
class Watcher:
    """Shared between the work and whoever waits for it, who reads `fraction` and may set `cancelled`."""

    fraction: float = 0.0
    cancelled: bool = False


# The watcher, and the stretch of its 0-to-1 scale that the running code fills.
_stretch: ContextVar[tuple[Watcher, float, float] | None] = ContextVar("stretch", default=None)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    token = _stretch.set((watcher, 0.0, 1.0))
    try:
        yield
    finally:
        _stretch.reset(token)


def checkpoint() -> None:
    """Stop here if the work was cancelled."""
    if (stretch := _stretch.get()) and stretch[0].cancelled:
        raise Cancelled


@contextmanager
def part(index: int, count: int) -> Iterator[None]:
    """Run the block as one of `count` equal parts of the current work. Parts nest."""
    stretch = _stretch.get()
    if stretch is None:
        yield
        return
    checkpoint()
    watcher, start, length = stretch
    token = _stretch.set((watcher, start + length * index / count, length / count))
    try:
        yield
    finally:
        _stretch.reset(token)
    watcher.fraction = max(watcher.fraction, start + length * (index + 1) / count)
