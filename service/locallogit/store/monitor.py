"""Counts of what each model has scored, by day.

A request only queues its arrays. One chore reduces the queue to counts, and another adds those to the database, so
a database that hangs holds up neither the requests nor the forgetting of their rows.
"""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from locallogit.encoding.inputs import Input
from locallogit.models.prediction import Predictions
from locallogit.models.tally import Tally
from locallogit.schemas.monitor import MOST_DAYS
from locallogit.store.database import take_turn
from locallogit.store.mirror import Mirror
from locallogit.store.models import StoredModel
from locallogit.store.schema import models, monitor_counts

QUEUED_ROWS = 256  # a larger batch is counted at once, on its own thread
SECONDS_A_DAY = 86_400

Arrays = tuple[NDArray[Any], ...]  # as `Tally.of` takes them


def today() -> int:
    return int(time.time() // SECONDS_A_DAY)


class Monitor:
    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        # Not the model itself, whose rows must leave memory as soon as it is deleted.
        self._queue: deque[tuple[str, dict[str, Input], Arrays]] = deque()
        self._unsaved: dict[tuple[str, int], Tally] = {}  # by model and day
        self._adding = threading.RLock()
        self._saving = threading.RLock()

    def prepare_count(self, stored: StoredModel, predictions: Predictions) -> Callable[[], None]:
        """Nothing is counted until the result is called."""
        arrays = predictions.inputs, predictions.probability, predictions.status, predictions.flags
        if len(predictions) <= QUEUED_ROWS:
            return partial(self._queue.append, (stored.id, stored.model.encoding.inputs, arrays))
        return partial(self._add, (stored.id, today()), Tally.of(stored.model.encoding.inputs.values(), *arrays))

    def reduce(self) -> None:
        with self._adding:
            batches: dict[str, list[Arrays]] = defaultdict(list)
            inputs_of = {}
            for _ in range(len(self._queue)):
                id, inputs, arrays = self._queue.popleft()
                inputs_of[id] = inputs
                batches[id].append(arrays)
            for id, inputs in inputs_of.items():
                joined = map(np.concatenate, zip(*batches[id], strict=True))
                self._add((id, today()), Tally.of(inputs.values(), *joined))

    def save(self) -> None:
        """Counts that cannot be saved are kept for the next try."""
        with self._saving:
            with self._adding:
                self.reduce()
                tallies, self._unsaved = self._unsaved, {}
            if not tallies:
                return
            try:
                with self._mirror.writing() as connection:
                    _add_to_stored(connection, tallies)
            except BaseException:
                for key, tally in tallies.items():
                    self._add(key, tally)
                raise

    def tally(self, stored: StoredModel, days: int) -> Tally:
        """What every worker has saved, and what this one has yet to."""
        first = today() - days + 1
        recent = (monitor_counts.c.model_id == stored.id) & (monitor_counts.c.day >= first)
        with self._saving, self._mirror.reading() as connection:
            tallies = [*map(Tally.from_json, connection.scalars(select(monitor_counts.c.counts).where(recent)))]
            self.reduce()
            tallies += [own for (id, day), own in self._unsaved.copy().items() if id == stored.id and day >= first]
        return sum(tallies, Tally.empty(stored.model.encoding.inputs.values()))

    def expire(self) -> None:
        with self._mirror.writing() as connection:
            connection.execute(monitor_counts.delete().where(monitor_counts.c.day < today() - MOST_DAYS))

    def _add(self, key: tuple[str, int], tally: Tally) -> None:
        with self._adding:
            self._unsaved[key] = self._unsaved[key] + tally if key in self._unsaved else tally


def _add_to_stored(connection: Connection, tallies: dict[tuple[str, int], Tally]) -> None:
    take_turn(connection)  # so that replicas add one after another, and no model is deleted meanwhile
    for (id, day), tally in tallies.items():
        if connection.scalar(select(models.c.id).where(models.c.id == id)):
            that_day = monitor_counts.delete().where(monitor_counts.c.model_id == id, monitor_counts.c.day == day)
            before = connection.scalars(that_day.returning(monitor_counts.c.counts))
            total = sum(map(Tally.from_json, before), tally)
            connection.execute(monitor_counts.insert().values(model_id=id, day=day, counts=total.to_json()))
