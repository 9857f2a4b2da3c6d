"""A chore that a thread repeats for as long as the service runs."""

import logging
import threading
import traceback
from collections.abc import Callable

from locallogit.errors import Refusal

logger = logging.getLogger(__name__)


def log_fault(during: str, error: BaseException) -> None:
    """Say where it happened. An exception's message may quote a user's data, so it is left out."""
    logger.error("%s in %s\n%s", type(error).__name__, during, "".join(traceback.format_tb(error.__traceback__)))


class Chore:
    def __init__(self, name: str, step: Callable[[], None], every_seconds: float) -> None:
        self._step = step
        self._every_seconds = every_seconds
        self._stopped = False
        self._woken = threading.Event()
        self._thread = threading.Thread(target=self._repeat, name=name, daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        """Take the next step now."""
        self._woken.set()

    def stop(self) -> None:
        self._stopped = True
        self.wake()
        if self._thread.is_alive():
            self._thread.join(5)  # no longer, should the database have frozen

    def _repeat(self) -> None:
        while True:
            self._woken.wait(self._every_seconds)
            self._woken.clear()
            if self._stopped:
                return
            try:
                self._step()
            except Refusal as refusal:  # the database is away or full; the next step tries again
                logger.debug("%s was put off: %s", self._thread.name, refusal.detail)
            except Exception as error:
                log_fault(self._thread.name, error)
