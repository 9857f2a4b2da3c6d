"""How long work says what it will cost, reports its progress, and learns that it must pause or stop."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from math import hypot
from time import monotonic


class Cancelled(Exception):
    """Raised inside work that its watcher has stopped."""


@dataclass(eq=False)
class Watcher:
    """Shared between the work and whoever waits for it, who reads `fraction` and may set `cancelled`."""

    cancelled: bool = False
    committed: bool = False
    give_way: Callable[["Watcher"], None] | None = None  # may wait, at each checkpoint
    whole: "_Stretch" = field(init=False)
    clocks: dict["_Stretch", tuple[float, float]] = field(default_factory=dict)  # start and seconds of `paced` ones

    def __post_init__(self) -> None:
        self.whole = _Stretch(self, None, 0.0, 1.0)

    @property
    def fraction(self) -> float:
        for stretch, (started, seconds) in self.clocks.copy().items():
            spent = monotonic() - started
            stretch.reach(spent / hypot(spent, seconds))  # even at first, and never at the end
        return min(self.whole.done, 1.0)

    def expect(self, seconds: float) -> None:
        """Told what the work will cost, a watcher may stop it."""

    def check(self) -> None:
        if self.give_way and not self.cancelled:
            self.give_way(self)
        if self.cancelled:
            raise Cancelled


@dataclass(eq=False, slots=True)
class _Stretch:
    """Some of the work. `start` and `length` are shares of the parent, and `done` is a share of itself."""

    watcher: Watcher
    parent: "_Stretch | None"  # none for the whole, and for one whose progress does not count
    start: float | None  # none if it runs beside its siblings
    length: float
    done: float = 0.0
    steps: int = 0  # taken by `another_step`

    def reach(self, done: float) -> None:
        if (gain := done - self.done) > 0:
            self.done = done
            if parent := self.parent:
                gained = parent.done + gain * self.length
                parent.reach(gained if self.start is None else self.start + done * self.length)


_stretch: ContextVar[_Stretch | None] = ContextVar("stretch", default=None)


@contextmanager
def _within(stretch: _Stretch) -> Iterator[None]:
    token = _stretch.set(stretch)
    try:
        yield
    finally:
        _stretch.reset(token)


def watched_by(watcher: Watcher) -> AbstractContextManager[None]:
    return _within(watcher.whole)


def checkpoint() -> None:
    """Stop here if the work was cancelled, and pause if shorter work is running."""
    if stretch := _stretch.get():
        stretch.watcher.check()


def is_watched() -> bool:
    return _stretch.get() is not None


def expect(seconds: float) -> None:
    """Say what is about to be spent, in seconds of one core. The work may be refused, or started again in its turn."""
    if stretch := _stretch.get():
        stretch.watcher.expect(seconds)


def commit() -> None:
    """What follows leaves a trace, so the work is never started again, nor answered for while it still runs."""
    if stretch := _stretch.get():
        stretch.watcher.committed = True
        if stretch.watcher.cancelled:
            raise Cancelled


@contextmanager
def _share(start: float | None, length: float) -> Iterator[None]:
    if (whole := _stretch.get()) is None:
        yield
        return
    whole.watcher.check()
    is_aside = length == 1 and whole.steps > 0  # a pass over the rows, between the steps that count
    token = _stretch.set(stretch := _Stretch(whole.watcher, None if is_aside else whole, start, length))
    try:
        yield
    finally:
        _stretch.reset(token)
    stretch.reach(1.0)


def between(start: float, end: float) -> AbstractContextManager[None]:
    """Run the block as the part of the current work from one share of it to another. Parts nest."""
    return _share(start, end - start)


def part(index: int, count: int) -> AbstractContextManager[None]:
    """One of `count` equal parts."""
    return _share(index / count, 1 / count)


def beside(count: int) -> AbstractContextManager[None]:
    """One of `count` equal parts that may run at the same time."""
    return _share(None, 1 / count)


def another_step(expected: float = 4) -> AbstractContextManager[None]:
    """One more of an unknown number of like steps. Each takes a share of what is left, so the end is never reached."""
    taken = 0
    if stretch := _stretch.get():
        taken, stretch.steps = stretch.steps, stretch.steps + 1
    left = 1 - 1 / (expected + 1)
    return between(1 - left**taken, 1 - left ** (taken + 1))


@contextmanager
def paced(seconds: float) -> Iterator[None]:
    """All of the current work, where its steps cannot be counted: progress follows the clock, against an estimate."""
    if (whole := _stretch.get()) is None:
        yield
        return
    whole.watcher.expect(seconds)
    whole.watcher.clocks[whole] = monotonic(), seconds + 1e-3
    try:
        with _within(_Stretch(whole.watcher, None, 0.0, 1.0)):
            yield
    finally:
        del whole.watcher.clocks[whole]
    whole.reach(1.0)
