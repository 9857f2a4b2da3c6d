"""Spare glibc's allocator its page faults, which cost several times as much as filling the pages does."""

import ctypes
import io
import mmap
import platform

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from malloc.h
LARGEST_REUSED = 32 * 2**20  # glibc allows no more
HUGE_PAGE = 2 * 2**20


def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def reuse_freed_memory() -> None:
    """By default each working array is handed back, and its pages are faulted in again."""
    if libc := _glibc():
        libc.mallopt(M_ARENA_MAX, 1)  # arrays are made under the GIL, so more arenas only scatter them
        libc.mallopt(M_MMAP_THRESHOLD, LARGEST_REUSED)
        libc.mallopt(M_TRIM_THRESHOLD, 96 * 2**20)


def buffer_for(size: int) -> io.BytesIO:
    """Write up to `size` bytes to it, then truncate it. A large one is in huge pages, as NumPy's arrays are."""
    if size <= LARGEST_REUSED or not (libc := _glibc()):
        return io.BytesIO()
    buffer = io.BytesIO(bytes(size))  # addresses only: a page takes memory once it is written to
    start = ctypes.addressof(ctypes.c_char.from_buffer(buffer.getbuffer()))
    skipped = HUGE_PAGE + -start % HUGE_PAGE  # so that a few bytes never take a huge page
    libc.madvise(ctypes.c_void_p(start + skipped), ctypes.c_size_t(size - skipped), mmap.MADV_HUGEPAGE)
    return buffer
