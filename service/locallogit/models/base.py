"""The interface that global and local models share, so that no caller branches on the kind."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Any, Self

from numpy.typing import NDArray

from locallogit.arrays import Floats
from locallogit.encoding.encoding import Encoding, Queries
from locallogit.encoding.observing import Observations
from locallogit.engine.estimates import Estimates
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.schemas.models import Bandwidth, Fit, FitOptions
from locallogit.schemas.predictions import Interval, PredictOptions


@dataclass(frozen=True)
class ModelState:
    """A model as plain data: strict JSON, and numeric arrays by name."""

    document: dict[str, Any]
    arrays: dict[str, NDArray[Any]] = field(default_factory=dict)


class Model(ABC):
    options: FitOptions  # as requested, so that cross-validation can repeat every choice
    encoding: Encoding
    fit: Fit
    intervals: tuple[Interval, ...]  # those on offer, the default first

    @classmethod
    @abstractmethod
    def train(cls, encoding: Encoding, observations: Observations, options: FitOptions, limits: Limits) -> Self: ...

    @abstractmethod
    def log_odds(self, queries: Queries) -> Floats:
        """The estimate alone, NaN where there is none. Equal rows get equal bits, so that they tie in a ranking."""

    @abstractmethod
    def estimate(self, queries: Queries, options: PredictOptions, *, simultaneous: bool = False) -> Estimates:
        """Log-odds and limits for complete rows. With `simultaneous`, the limits hold over all of them at once.

        The interval is the model's first unless `options` names one.
        With `options.explain`, `slopes` has the change in log-odds for each of `queries.contrasts`, offsets aside.
        """

    @abstractmethod
    def is_quick(self, queries: Queries, options: PredictOptions) -> bool:
        """Whether `estimate` should take well under a millisecond. If it then needs longer, it passes a checkpoint."""

    @abstractmethod
    def state(self) -> ModelState: ...

    @property
    @abstractmethod
    def nbytes(self) -> int: ...

    def with_window(self, bandwidth: Bandwidth | None, span: float | None, limits: Limits) -> "Model":
        """The same model with another window, for a preview."""
        raise Refusal("invalid_request", "Only a local model has a bandwidth or a span.")
