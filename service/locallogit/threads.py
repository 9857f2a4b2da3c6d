"""A thread for each core. NumPy releases the GIL, and BLAS is held to one thread so the two do not compete."""

import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

from loky import cpu_count
from threadpoolctl import threadpool_limits

from locallogit import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = cpu_count()  # os.cpu_count knows nothing of a container's limit
# How long a thread waits for another to give up the interpreter's lock, which a prediction does hundreds of times.
# Brief turns cost a tenth of the throughput, so they are kept for when there is background work.
TURN_SECONDS, BRIEF_TURN_SECONDS = 0.0005, 0.0001

_is_shared = ContextVar("is_shared", default=False)
_this_thread = threading.local()
_in_background: set[int] = set()


@cache
def hold_blas_to_one_thread() -> None:
    threadpool_limits(1, user_api="blas")


@contextmanager
def in_background() -> Iterator[None]:
    """Let other threads have the cores and the interpreter's lock first. The thread keeps its low priority for good."""
    if not hasattr(_this_thread, "is_background"):
        _this_thread.is_background = True
        if sys.platform == "linux":  # elsewhere a priority is the whole process's
            os.nice(10)
    _in_background.add(threading.get_ident())
    sys.setswitchinterval(BRIEF_TURN_SECONDS)
    try:
        yield
    finally:
        _in_background.remove(threading.get_ident())
        sys.setswitchinterval(BRIEF_TURN_SECONDS if _in_background else TURN_SECONDS)


def _helpers() -> ThreadPoolExecutor:
    return _pool(hasattr(_this_thread, "is_background"))


@cache
def _pool(is_background: bool) -> ThreadPoolExecutor:
    """It starts a thread only when none is idle, and has room for many callers, so that none waits for another.

    A thread takes the priority of the one that starts it, so each priority has a pool.
    """
    return ThreadPoolExecutor(64 * CORES, thread_name_prefix="background" if is_background else "helper")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child has none of the threads


def start_beside(work: Callable[[Item], Result], item: Item) -> Future[Result]:
    """Start work that releases the GIL, and carry on."""
    return _helpers().submit(work, item)


def map_in_threads(work: Callable[[Item], Result], items: Sequence[Item], *, parallel: bool = True) -> list[Result]:
    """`work` on each item, in order, with progress and cancellation. A call from inside another stays on its thread."""
    hold_blas_to_one_thread()

    def run(index: int) -> Result:
        with progress.beside(len(items)):
            return work(items[index])

    if not parallel or len(items) < 2 or CORES == 1 or _is_shared.get():
        with progress.between(0, 1):
            return [run(index) for index in range(len(items))]
    waiting, results, errors = iter(range(len(items))), dict[int, Result](), dict[int, BaseException]()

    def take_turns() -> None:
        _is_shared.set(True)
        while not errors and (index := next(waiting, None)) is not None:
            try:
                results[index] = run(index)
            except BaseException as error:
                errors[index] = error

    with progress.between(0, 1):
        helping = [_helpers().submit(copy_context().run, take_turns) for _ in range(min(CORES, len(items)) - 1)]
        copy_context().run(take_turns)
        for helper in helping:
            helper.result()
        if errors:
            try:
                raise errors[min(errors)]  # the one that a single thread would have met
            finally:
                errors.clear()  # their frames hold this dictionary, and large arrays
    return [results[index] for index in range(len(items))]
