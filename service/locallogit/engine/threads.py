"""A thread for each core. NumPy releases the GIL, and BLAS is held to one thread so the two do not compete."""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from functools import cache
from typing import TypeVar

from threadpoolctl import threadpool_limits

from locallogit import progress

Item = TypeVar("Item")
Result = TypeVar("Result")

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_thread = threading.local()


@cache
def hold_blas_to_one_thread() -> None:
    threadpool_limits(1, user_api="blas")


def map_in_threads(work: Callable[[Item], Result], items: Sequence[Item], *, parallel: bool = True) -> list[Result]:
    """`work` on each item, in order, with progress and cancellation. A call from inside another stays on its thread."""
    hold_blas_to_one_thread()

    def run(index: int) -> Result:
        with progress.part(index, len(items)):
            return work(items[index])

    if not parallel or len(items) < 2 or CORES == 1 or hasattr(_thread, "is_worker"):
        return [run(index) for index in range(len(items))]
    context = copy_context()
    with ThreadPoolExecutor(CORES, initializer=lambda: setattr(_thread, "is_worker", True)) as pool:
        return list(pool.map(lambda index: context.copy().run(run, index), range(len(items))))
