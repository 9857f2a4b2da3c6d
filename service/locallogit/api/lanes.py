"""Threads for the work that must leave the event loop, in lanes by its cost, so that long work never delays short.

Work starts in the lane for what is known of its cost, such as the size of its body. If it turns out to cost more, it
is stopped and started again in a later lane. It has changed nothing by then, and holds no memory while it waits.
"""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from functools import partial
from itertools import count
from math import inf
from queue import PriorityQueue
from threading import get_ident
from time import monotonic, thread_time
from typing import Any, TypeVar

from starlette.types import Receive

from locallogit.errors import Refusal
from locallogit.jobs.precedence import Precedence
from locallogit.limits import in_words
from locallogit.progress import Cancelled, Watcher, checkpoint, watched_by
from locallogit.settings import Settings
from locallogit.threads import CORES

Result = TypeVar("Result")

SHORT_SECONDS, MEDIUM_SECONDS = 0.2, 3.0  # the most that work in these lanes is estimated to cost
SHARE_IN_A_CROWD = 0.4  # of that, which work may really use while other work waits. The rest allows for poor estimates.
TRIFLE_SECONDS = 0.01  # a cost that is not worth queueing again for
OVERTAKING = 3  # cheaper work goes first if it arrives within this many times the difference in cost
SHORT_QUEUE_FACTOR = 16  # short work drains fast, so more of it may wait
AS_A_JOB = "Send it with `Prefer: respond-async`, ask for less at a time, or raise LOCALLOGIT_REQUEST_SECONDS."


def busy() -> Refusal:
    return Refusal("busy", "Too much work is waiting.", hint="Try again after `Retry-After` seconds.")


class Outgrown(Cancelled):
    """The work costs more than its lane allows."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Lane:
    """A pool of threads behind a bounded queue. Use it from the event loop only."""

    def __init__(self, name: str, threads: int, max_waiting: int, most_seconds: float = inf) -> None:
        self.name = name
        self.most_seconds = most_seconds
        self.load = 0  # running and waiting
        self.waiting: PriorityQueue[tuple[float, int, Future[Any], list[Callable[[], Any]]]] = PriorityQueue()
        self._arrivals = count()
        self._capacity = threads + max_waiting
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix=name)

    def refuse_if_full(self) -> None:
        if self.load >= self._capacity:
            raise busy()

    async def run(
        self,
        work: Callable[[], Result],
        receive: Receive,
        watcher: Watcher | None = None,
        seconds: float = 0,
        deadline: float = inf,
    ) -> Result:
        """The result of `work`, or `Cancelled` if the client leaves or the deadline passes. Read the body first."""
        self.refuse_if_full()
        watcher = watcher or Watcher()

        def watched() -> Result:
            with watched_by(watcher):
                checkpoint()
                return work()

        async def stop_on_disconnect() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            watcher.cancelled = True
            submitted.cancel()  # frees its place at once if it has not started

        def stop_at_deadline() -> None:
            watcher.cancelled = True
            if not watcher.committed:  # it can no longer store anything, so the answer need not wait for it
                answer.cancel()

        submitted: Future[Result] = Future()
        held: list[Callable[[], Any]] = [partial(copy_context().run, watched)]  # the context says who is asking
        self.waiting.put((monotonic() + OVERTAKING * seconds, next(self._arrivals), submitted, held))
        self.load += 1
        self._pool.submit(self._run_next)
        answer, listener = asyncio.wrap_future(submitted), asyncio.create_task(stop_on_disconnect())
        alarm = answer.get_loop().call_later(deadline - monotonic(), stop_at_deadline) if deadline < inf else None
        try:
            return await answer
        except asyncio.CancelledError:
            if watcher.cancelled:
                raise Cancelled from None
            watcher.cancelled = True  # the server is stopping, and its patience has run out
            raise
        finally:
            if submitted.cancel():
                held.clear()  # its entry stays in the queue, but its body need not
            self.load -= 1
            listener.cancel()
            if alarm:
                alarm.cancel()

    def _run_next(self) -> None:
        *_, future, held = self.waiting.get()
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(held.pop()())
            except BaseException as error:
                future.set_exception(error)
                del future  # or the error's traceback would hold it, and the body, in a cycle

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)


class _Turn(Watcher):
    """Holds work to the cost that it was queued for, and to the deadline."""

    def __init__(self, lane: Lane, seconds: float, request_seconds: float) -> None:
        super().__init__()
        self._lane, self._seconds, self._request_seconds = lane, seconds, request_seconds
        self._thread, self._started = 0, 0.0

    def expect(self, seconds: float) -> None:
        if (least := seconds / CORES) > self._request_seconds:
            detail = f"This would take about {in_words(least)}, and a request may take {self._request_seconds:g} s."
            raise Refusal("limit_exceeded", detail, hint=AS_A_JOB)
        has_jumped_queue = seconds > 2 * self._seconds + TRIFLE_SECONDS and 0 < self._spent_in_a_crowd < seconds / 4
        if (seconds > self._lane.most_seconds or has_jumped_queue) and not self.committed:
            raise Outgrown(seconds)

    def check(self) -> None:
        super().check()
        if not self._thread:
            self._thread, self._started = get_ident(), thread_time()
        elif self._spent_in_a_crowd > SHARE_IN_A_CROWD * self._lane.most_seconds and not self.committed:
            raise Outgrown(2 * self._lane.most_seconds)

    @property
    def _spent_in_a_crowd(self) -> float:
        """Zero if no other work is waiting. A thread's own clock stands still while others have the core."""
        return thread_time() - self._started if get_ident() == self._thread and self._lane.waiting.qsize() else 0


class Lanes:
    def __init__(self, settings: Settings) -> None:
        waiting = settings.max_waiting_requests
        self.short = Lane("short", 1, SHORT_QUEUE_FACTOR * waiting, SHORT_SECONDS)
        self.store = Lane("store", 8, SHORT_QUEUE_FACTOR * waiting)  # look-ups, which mostly wait
        medium = Lane("medium", settings.work_threads, waiting, MEDIUM_SECONDS)
        self._by_cost = self.short, medium, Lane("long", settings.work_threads, waiting)
        self.all = (*self._by_cost, self.store)
        self.precedence = Precedence()
        self._request_seconds = settings.request_seconds

    def for_cost(self, seconds: float) -> Lane:
        return next(lane for lane in self._by_cost if seconds <= lane.most_seconds)

    async def run(self, work: Callable[[], Result], receive: Receive, seconds: float, started: float) -> Result:
        """`seconds` is a first estimate of the cost, and the deadline is counted from `started`."""
        deadline = started + self._request_seconds
        while True:
            lane = self.for_cost(seconds)
            turn = _Turn(lane, seconds, self._request_seconds)
            try:
                if lane is not self.short:
                    return await lane.run(partial(self._giving_way, work, turn), receive, turn, seconds, deadline)
                self.precedence.short_work_starts()
                try:
                    return await lane.run(work, receive, turn, seconds, deadline)
                finally:
                    if not lane.load:
                        self.precedence.short_work_ends()
            except Outgrown as outgrown:
                seconds, outgrown.__traceback__ = outgrown.seconds, None  # its frames hold the work's arrays
            except Cancelled:
                if monotonic() < deadline - 0.01:  # a timer may be a tick early
                    raise
                detail = f"The request was stopped after {self._request_seconds:g} s, and nothing was stored."
                raise Refusal("timed_out", detail, hint=AS_A_JOB) from None

    def _giving_way(self, work: Callable[[], Result], turn: _Turn) -> Result:
        with self.precedence.over(turn):
            checkpoint()
            return work()
