"""A row's log-odds as a sum: a baseline, and a part for each set of columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from locallogit.arrays import Floats

OFFSET = "(offset)"


@dataclass(frozen=True)
class Contributions:
    terms: list[str]  # a column, the columns of an interaction joined by colons, or the offset
    baseline: float
    log_odds: Floats  # (queries, terms)

    @classmethod
    def of(cls, baseline: float, columns: Sequence[Sequence[str]], parts: Floats, offset: Floats | None) -> Self:
        """`parts` has a row for each of a model's terms. Those that read the same `columns` are added together."""
        names: dict[frozenset[str], str] = {}
        sums: dict[frozenset[str], Floats] = {}
        for own, part in zip(columns, parts, strict=True):
            key = frozenset(own)
            names.setdefault(key, ":".join(dict.fromkeys(own)))
            sums[key] = sums.get(key, 0) + part
        terms, rows = [*names.values()], [*sums.values()]
        if offset is not None:
            terms, rows = [*terms, OFFSET], [*rows, offset]
        return cls(terms, baseline, np.array(rows).reshape(len(terms), parts.shape[1]).T)
