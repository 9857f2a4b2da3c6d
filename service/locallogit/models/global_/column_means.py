"""The mean of each design column over the training rows, on which contributions are centred."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import numpy as np

from locallogit.arrays import Floats
from locallogit.encoding.observing import observe
from locallogit.engine.observations import Observations
from locallogit.errors import Refusal
from locallogit.models.global_.encoding import GlobalEncoding
from locallogit.tables.table import Table


@dataclass
class ColumnMeans:
    encoding: GlobalEncoding
    known: Floats | None  # None in a model that was stored without them
    load_table: Callable[[], Table] | None = None

    @classmethod
    def of(cls, encoding: GlobalEncoding, observations: Observations) -> Self:
        """As in R, nothing is centred in a model without an intercept."""
        if not encoding.design.has_intercept:
            return cls(encoding, np.zeros(len(encoding.design.column_names)))
        shares = observations.weights / observations.total_weight
        return cls(encoding, encoding.design.split(observations.matrix).sums(shares))

    def find(self) -> Floats | None:
        """None if they were not stored and the dataset is gone."""
        if self.known is None and self.load_table:
            with suppress(Refusal):
                self.known = self.of(self.encoding, observe(self.encoding, self.load_table())).known
        return self.known
