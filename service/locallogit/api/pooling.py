"""Answer waiting predictions together. Their windows are still fitted apart, so no answer depends on the others."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from locallogit.arrays import joined
from locallogit.encoding.encoding import Queries
from locallogit.engine.local.neighbours import FEW_WINDOWS
from locallogit.models.base import Model
from locallogit.models.prediction import Predictions, predict
from locallogit.schemas.predictions import PredictOptions

MAX_ROWS = FEW_WINDOWS  # of a ticket, and of all that are answered together


@dataclass(eq=False)
class Ticket:
    model: Model
    queries: Queries
    options: PredictOptions
    predictions: Predictions | None = None

    def __len__(self) -> int:
        return len(self.queries.complete)

    def suits(self, other: "Ticket") -> bool:
        names = PredictOptions.model_fields
        return self.model is other.model and all(getattr(self.options, n) == getattr(other.options, n) for n in names)


class Pool:
    """The event loop calls `holding`, and a single thread `redeem`."""

    def __init__(self) -> None:
        self._waiting: dict[Ticket, None] = {}  # in order of arrival

    @contextmanager
    def holding(self, ticket: Ticket) -> Iterator[None]:
        self._waiting[ticket] = None
        try:
            yield
        finally:
            del self._waiting[ticket]

    def redeem(self, ticket: Ticket) -> Predictions:
        if ticket.predictions is None:
            tickets, room = [ticket], MAX_ROWS - len(ticket)
            for other in list(self._waiting)[: 8 * MAX_ROWS]:
                if other is not ticket and other.predictions is None and len(other) <= room and ticket.suits(other):
                    tickets.append(other)
                    room -= len(other)
            together, start = predict(ticket.model, joined([one.queries for one in tickets]), ticket.options), 0
            for one in tickets:
                one.predictions = together.take(slice(start, start := start + len(one)))
        assert ticket.predictions is not None
        return ticket.predictions
