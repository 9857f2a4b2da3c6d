"""Threads for the work that must leave the event loop, in lanes, so that long work never delays short work."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from starlette.types import Receive

from locallogit.errors import Refusal
from locallogit.progress import Cancelled, Watcher, checkpoint, watched_by

Result = TypeVar("Result")


def busy() -> Refusal:
    return Refusal("busy", "Too much work is waiting.", hint="Try again after `Retry-After` seconds.")


class Lane:
    """A pool of threads behind a bounded queue. Use it from the event loop only."""

    def __init__(self, name: str, threads: int, max_waiting: int) -> None:
        self.name = name
        self.load = 0  # running and waiting
        self._capacity = threads + max_waiting
        self._pool = ThreadPoolExecutor(threads, thread_name_prefix=name)

    def refuse_if_full(self) -> None:
        if self.load >= self._capacity:
            raise busy()

    async def run(self, work: Callable[[], Result], receive: Receive) -> Result:
        """The result of `work`, or `Cancelled` if the client leaves first. The body must have been read."""
        self.refuse_if_full()
        watcher = Watcher()

        def watched() -> Result:
            with watched_by(watcher):
                checkpoint()
                return work()

        async def stop_on_disconnect() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            watcher.cancelled = True
            submitted.cancel()  # frees its place at once if it has not started

        submitted = self._pool.submit(copy_context().run, watched)  # the context says who is asking
        listener = asyncio.create_task(stop_on_disconnect())
        self.load += 1
        try:
            return await asyncio.wrap_future(submitted)
        except asyncio.CancelledError:
            if watcher.cancelled:
                raise Cancelled from None
            watcher.cancelled = True  # the server is stopping, and its patience has run out
            raise
        finally:
            self.load -= 1
            listener.cancel()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)
