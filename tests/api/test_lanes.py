"""The order in which work is taken, and what happens to work whose cost was misjudged."""

import asyncio
import os
import sys
import threading
import time

import pytest

from locallogit import progress
from locallogit.api.lanes import Lanes
from locallogit.errors import Refusal
from locallogit.jobs import precedence
from locallogit.settings import Settings
from locallogit.tables import memory
from locallogit.threads import start_beside


def run_together(*works, **settings):
    """Each work is a function and its first estimate. They arrive in order, once the first has started."""
    lanes = Lanes(Settings(**settings))

    async def all_of_them():
        tasks = []
        for work, seconds in works:
            tasks.append(asyncio.create_task(lanes.run(work, asyncio.Event().wait, seconds, time.monotonic())))
            await asyncio.sleep(0.01)
        return await asyncio.gather(*tasks)

    try:
        return asyncio.run(all_of_them())
    finally:
        for lane in lanes.all:
            lane.close()


def lane():
    return threading.current_thread().name.partition("_")[0]


def spin(seconds):
    until = time.thread_time() + seconds
    while time.thread_time() < until:
        progress.checkpoint()
    return lane()


@pytest.mark.parametrize(("seconds", "expected"), [(0.1, "short"), (1, "medium"), (10, "long")])
def test_work_moves_to_the_lane_of_the_cost_that_it_finds(seconds, expected):
    assert run_together((lambda: progress.expect(seconds) or lane(), 0)) == [expected]


@pytest.mark.parametrize("known", [True, False])
def test_cheaper_work_overtakes_even_if_the_cost_shows_only_at_the_start(known):
    order, all_wait = [], threading.Event()

    def costing(seconds):
        return lambda: progress.expect(seconds) or order.append(seconds), seconds * known

    run_together((all_wait.wait, 0), costing(0.19), costing(0.001), (all_wait.set, 1))
    assert order == [0.001, 0.19]


def test_work_that_overruns_moves_on_only_if_other_work_waits():
    assert run_together((lambda: spin(0.15), 0)) == ["short"]
    assert run_together((lambda: spin(0.15), 0), (lane, 0)) == ["medium", "short"]


def test_work_that_has_left_a_trace_is_never_started_again():
    traces = []

    def work():
        progress.commit()
        traces.append(lane())
        progress.expect(10)
        return spin(0.15)

    assert run_together((work, 0), (lane, 0)) == ["short", "short"]
    assert traces == ["short"]


def test_a_small_file_that_needs_much_memory_does_not_wait_for_it_in_the_short_lane(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 30e6)
    has_turn, answered = threading.Event(), threading.Event()

    @memory.reading_a_file()
    def large():
        memory.reserve("file", 10_000_000)
        has_turn.set()
        return answered.wait(5)

    @memory.reading_a_file()
    def packed():
        has_turn.wait()
        memory.reserve("file", 10_000_000)
        return lane()

    assert run_together((large, 10), (packed, 0), (answered.set, 0)) == [True, "long", None]


def test_the_deadline_waits_for_work_that_is_storing_and_for_no_other():
    stored = []

    def stores_late():
        time.sleep(0.4)
        progress.commit()
        stored.append(True)

    with pytest.raises(Refusal, match="stopped after"):
        run_together((stores_late, 0), request_seconds=0.2)
    assert not stored
    assert run_together((lambda: progress.commit() or time.sleep(0.4) or "made", 0), request_seconds=0.2) == ["made"]


@pytest.mark.skipif(sys.platform != "linux" or os.nice(0) == 19, reason="needs a lower priority for one thread")
def test_long_work_and_its_helpers_have_a_lower_priority_and_short_work_keeps_its_own():
    def priorities():
        return os.nice(0), start_beside(os.nice, 0).result()

    long, short = (run_together((priorities, seconds))[0] for seconds in (10, 0))
    assert min(long) > os.nice(0) == min(short) == max(short)


def test_long_work_pauses_for_short_work_and_is_not_starved():
    short_started, long_done, checks = threading.Event(), threading.Event(), []

    def long():
        short_started.wait()
        checks.append(time.monotonic())
        progress.checkpoint()
        checks.append(time.monotonic())
        long_done.set()

    assert run_together((long, 10), (lambda: short_started.set() or long_done.wait(30), 0)) == [None, True]
    assert checks[1] - checks[0] >= 0.9 * precedence.LONGEST_PAUSE


@pytest.mark.parametrize(("short_work", "most_at_once"), [([], 3), ([(lane, 0)], 1)], ids=["alone", "after short work"])
def test_long_works_take_turns_only_while_short_work_is_expected(monkeypatch, short_work, most_at_once):
    for name, value in {"CORES": 2, "LATELY": 60, "TURN": 0.05, "LONGEST_TURN": 60}.items():
        monkeypatch.setattr(precedence, name, value)
    under_way, counts = [], []

    def long():
        for _ in range(20):
            under_way.append(True)
            time.sleep(0.02)
            counts.append(len(under_way))
            under_way.pop()
            progress.checkpoint()

    run_together(*short_work, *[(long, 10)] * 3)
    assert (len(counts), max(counts)) == (60, most_at_once)
