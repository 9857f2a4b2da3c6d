"""How long work reports its progress, and learns that nobody wants it any more."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


class Cancelled(Exception):
    """Raised inside work whose watcher has cancelled it."""


@dataclass
class Watcher:
    """Shared between the work and whoever waits for it, who reads `fraction` and may set `cancelled`."""

    fraction: float = 0.0
    cancelled: bool = False


@dataclass
class _Stretch:
    """The part of a watcher's 0-to-1 scale that the running code fills."""

    watcher: Watcher
    start: float
    length: float
    steps: int = 0  # taken by `another_step`


_stretch: ContextVar[_Stretch | None] = ContextVar("stretch", default=None)


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    token = _stretch.set(_Stretch(watcher, 0.0, 1.0))
    try:
        yield
    finally:
        _stretch.reset(token)


def checkpoint() -> None:
    """Stop here if the work was cancelled."""
    if (stretch := _stretch.get()) and stretch.watcher.cancelled:
        raise Cancelled


@contextmanager
def between(start: float, end: float) -> Iterator[None]:
    """Run the block as the part of the current work from one share of it to another. Parts nest."""
    whole = _stretch.get()
    if whole is None:
        yield
        return
    checkpoint()
    token = _stretch.set(_Stretch(whole.watcher, whole.start + whole.length * start, whole.length * (end - start)))
    try:
        yield
    finally:
        _stretch.reset(token)
    whole.watcher.fraction = max(whole.watcher.fraction, whole.start + whole.length * end)


def part(index: int, count: int) -> AbstractContextManager[None]:
    """One of `count` equal parts."""
    return between(index / count, (index + 1) / count)


def another_step(expected: float = 4) -> AbstractContextManager[None]:
    """One more of an unknown number of like steps. Each takes a share of what is left, so the end is never reached."""
    taken = 0
    if stretch := _stretch.get():
        taken, stretch.steps = stretch.steps, stretch.steps + 1
    left = 1 - 1 / (expected + 1)
    return between(1 - left**taken, 1 - left ** (taken + 1))
