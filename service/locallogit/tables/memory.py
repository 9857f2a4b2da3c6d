"""Keeping the files that are being read, and the answers that are being written, within the machine's memory.

A few kilobytes can unpack to gigabytes, and a process that outgrows its container is killed. So a reader reserves
memory before it spends it. A file that cannot fit is refused, and large files take turns.
"""

import math
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from locallogit import progress
from locallogit.errors import Refusal

_SHARE_OF_MEMORY = 2 / 3  # for one file
_SMALL_FILES = 16  # so many that need no turn would fill that share
_TURN_SECONDS = 4.0  # so that a small file that unpacks to a large one does not wait in a lane of quick work
_turn = threading.Lock()
_answers: list[float] = []  # the memory of each that is being written
_answers_changed = threading.Condition()


class _Reservation:
    def __init__(self) -> None:
        self.sizes: dict[str, int] = {}
        self.total = 0
        self.has_turn = False
        self.lock = threading.Lock()  # columns are typed on several threads


_reservation: ContextVar[_Reservation | None] = ContextVar("reservation", default=None)


@contextmanager
def reading_a_file() -> Iterator[None]:
    token = _reservation.set(held := _Reservation())
    try:
        yield
    finally:
        _reservation.reset(token)
        if held.has_turn:
            _turn.release()


def reserve(purpose: str, size: int) -> None:
    """The file being read needs at least so many bytes for this purpose. Purposes add up."""
    if (held := _reservation.get()) is None:
        return
    room = _SHARE_OF_MEMORY * memory_limit()
    with held.lock:
        if (more := size - held.sizes.get(purpose, 0)) > 0:
            held.sizes[purpose] = size
            held.total += more
        if held.total > room:
            detail = f"Reading the file would take over {room / 1e6:,.0f} MB, too much of the service's memory."
            hint = "Send fewer rows or columns, leave out columns of ids or free text, or give the service more memory."
            raise Refusal("too_large", detail, hint=hint)
        while held.total > room / _SMALL_FILES and not held.has_turn:
            progress.expect(_TURN_SECONDS)
            progress.checkpoint()
            held.has_turn = _turn.acquire(timeout=0.1)


@contextmanager
def writing_an_answer(size: float) -> Iterator[None]:
    """Making an answer can take hours, so large ones do not take turns: each waits only until it fits."""
    room, need = _SHARE_OF_MEMORY * memory_limit(), 2 * size  # a buffer is copied as it grows
    if need > room:
        detail = f"The answer would be about {size / 1e6:,.0f} MB, too much for the service's memory."
        raise Refusal("too_large", detail, hint="Send fewer rows at a time, or ask for Parquet, which is the smallest.")
    while True:
        with _answers_changed:
            if need <= room / _SMALL_FILES or sum(_answers) + need <= room:
                _answers.append(need)
                break
            progress.expect(_TURN_SECONDS)
            _answers_changed.wait(0.1)
        progress.checkpoint()
    try:
        yield
    finally:
        with _answers_changed:
            _answers.remove(need)
            _answers_changed.notify_all()


@cache
def memory_limit() -> float:
    """The least of the machine's memory, the container's and the process's, in bytes. Only Linux tells."""
    groups = [Path(group) for group in _find("/proc/self/cgroup", r"^0::/(.*)")]
    folders = [Path("/sys/fs/cgroup", folder) for group in groups for folder in (group, *group.parents)]
    files = [*(folder / "memory.max" for folder in folders), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes")]
    limits = [int(limit) for file in files for limit in _find(file, r"^\d+")]
    limits += map(int, _find("/proc/self/limits", r"^Max (?:data size|address space) +(\d+)"))
    limits += [1024 * int(limit) for limit in _find("/proc/meminfo", r"^MemTotal: +(\d+)")]
    return min(limits, default=math.inf)


def _find(file: str | Path, pattern: str) -> list[str]:
    with suppress(OSError):
        return re.findall(pattern, Path(file).read_text(), re.MULTILINE)
    return []
