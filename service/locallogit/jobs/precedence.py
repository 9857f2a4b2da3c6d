"""How short work gets the cores from jobs and long requests, which cannot be interrupted between their checkpoints.

They pause while short work runs. That alone is too slow: with more threads than cores, each takes long to reach its
next checkpoint. So for as long as short work keeps arriving they also take turns, and few are under way at once.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from threading import Condition, Event
from time import monotonic

from locallogit.progress import Watcher
from locallogit.threads import CORES, in_background

LONGEST_PAUSE = 0.2  # seconds
PAUSE_TO_WORK = 4  # so that long work keeps a fifth of the time, however much short work there is
LATELY = 1.0  # seconds after short work, for which more is expected
TURN, LONGEST_TURN = 0.2, 1.0  # seconds; work that is silent for the longer may be waiting for a lock


class Precedence:
    def __init__(self) -> None:
        self._no_short_work = Event()
        self._no_short_work.set()
        self._expected_until = self._next_pause = -inf
        self._changed = Condition()
        self._under_way: dict[Watcher, float] = {}  # since when
        self._waiting: list[Watcher] = []

    def short_work_starts(self) -> None:
        self._expected_until = inf
        self._no_short_work.clear()

    def short_work_ends(self) -> None:
        self._expected_until = monotonic() + LATELY
        self._no_short_work.set()

    @contextmanager
    def over(self, work: Watcher) -> Iterator[None]:
        """Run the block as work that gives way."""
        work.give_way = self._give_way
        try:
            with in_background():
                yield
        finally:
            with self._changed:
                self._under_way.pop(work, None)
                self._changed.notify_all()

    def _give_way(self, work: Watcher) -> None:
        if monotonic() > self._expected_until:
            return
        self._await_turn(work)
        if not self._no_short_work.is_set() and (now := monotonic()) > self._next_pause:
            self._no_short_work.wait(LONGEST_PAUSE)
            self._next_pause = monotonic() + (monotonic() - now) / PAUSE_TO_WORK

    def _await_turn(self, work: Watcher) -> None:
        with self._changed:
            if monotonic() - self._under_way.get(work, -inf) > TURN and work not in self._waiting:
                self._under_way.pop(work, None)
                self._waiting.append(work)
            while work in self._waiting:
                now = monotonic()
                self._under_way = {one: since for one, since in self._under_way.items() if now - since < LONGEST_TURN}
                if len(self._under_way) < max(CORES // 2, 1) or now > self._expected_until:
                    self._under_way[self._waiting.pop(0)] = now
                    self._changed.notify_all()
                else:
                    self._changed.wait(TURN)
