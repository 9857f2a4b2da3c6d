"""Predictions reduced to counts, which is all that the monitor keeps of them."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import orjson
from numpy.typing import NDArray

from locallogit.arrays import Floats, Integers
from locallogit.encoding.inputs import Input
from locallogit.engine.estimates import INSUFFICIENT_DATA, OK
from locallogit.formula.cells import MISSING_CODE, UNKNOWN_CODE
from locallogit.models.prediction import FLAGS, STATUSES

PART_ROWS = 2**15  # of one column, which stay in the CPU's cache while each edge is compared


@dataclass(frozen=True)
class Tally:
    by_status: Counter[str]  # by name, so that a later release can add more
    by_flag: Counter[str]
    probability_sum: float
    bins: list[Integers]  # for each monitored input: its bins or levels, then gaps, then levels that training never saw

    @classmethod
    def of(
        cls, columns: Collection[Input], inputs: Floats, probability: Floats, status: NDArray[Any], flags: NDArray[Any]
    ) -> Self:
        """`inputs` has a row for each prediction, and a column for each of `columns`."""
        statuses = Counter[str]({name: int(np.count_nonzero(status == code)) for code, name in enumerate(STATUSES)})
        # The training shares are of the rows that the model could use, so these must be too.
        is_all_ok = statuses["ok"] == len(status)
        usable = slice(None) if is_all_ok else (status == OK) | (status == INSUFFICIENT_DATA)
        return cls(
            statuses,
            Counter({name: int(np.count_nonzero(flags & (1 << bit))) for bit, name in enumerate(FLAGS)}),
            float(np.sum(probability, where=True if is_all_ok else status == OK)),
            [_counts(column, own[usable]) for column, own in zip(columns, inputs.T, strict=True) if column.shares],
        )

    @classmethod
    def empty(cls, columns: Collection[Input]) -> Self:
        codes = np.empty(0, np.uint8)
        return cls.of(columns, np.empty((0, len(columns))), np.empty(0), codes, codes)

    def __add__(self, other: Self) -> Self:
        return type(self)(
            self.by_status + other.by_status,
            self.by_flag + other.by_flag,
            self.probability_sum + other.probability_sum,
            [ours + theirs for ours, theirs in zip(self.bins, other.bins, strict=True)],
        )

    def to_json(self) -> bytes:
        named = {"statuses": self.by_status, "flags": self.by_flag, "probability_sum": self.probability_sum}
        return orjson.dumps(named | {"bins": [counts.tolist() for counts in self.bins]})

    @classmethod
    def from_json(cls, text: bytes) -> Self:
        stored = orjson.loads(text)
        bins = [np.array(counts) for counts in stored["bins"]]
        return cls(Counter(stored["statuses"]), Counter(stored["flags"]), stored["probability_sum"], bins)


def _counts(column: Input, values: Floats) -> Integers:
    if column.has_levels:
        # The two codes are negative, and so lead to the end.
        by_code = np.roll(np.bincount(values.astype(np.intp) + 2, minlength=len(column.levels) + 2), -2)
        return np.append(by_code[:-2], by_code[[MISSING_CODE, UNKNOWN_CODE]])
    # Comparing with each of a few edges is several times quicker than searching for each value's bin.
    edges = [*column.edges, np.inf]
    at_most = np.zeros(len(edges), np.intp)
    for start in range(0, len(values), PART_ROWS):
        part = values[start : start + PART_ROWS]
        at_most += [np.count_nonzero(part <= edge) for edge in edges]
    return np.diff([0, *at_most, len(values), len(values)])
