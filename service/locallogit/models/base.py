"""What a fitted model of any kind can do, so that no caller asks which kind it is."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from locallogit.arrays import Floats
from locallogit.encoding.encoding import Encoding, Queries
from locallogit.engine.estimates import Estimates
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.models.checks import require_agreement
from locallogit.models.contributions import Contributions
from locallogit.schemas.kinds.local import Bandwidth
from locallogit.schemas.kinds.shared import Fit, FitOptions, FitSource
from locallogit.schemas.predictions import Interval, PredictOptions
from locallogit.tables.table import Table

OwnOptions = TypeVar("OwnOptions", bound=FitOptions)
OwnEncoding = TypeVar("OwnEncoding", bound=Encoding)
OwnFit = TypeVar("OwnFit", bound=Fit)

STATE_VERSION = 2  # the first had no number. Every earlier one is read.


@dataclass(frozen=True)
class ModelState:
    """A model as plain data: strict JSON, and numeric arrays by name."""

    document: dict[str, Any]
    arrays: dict[str, NDArray[Any]]

    @classmethod
    def of(cls, model: "Model", own: dict[str, Any], arrays: dict[str, NDArray[Any]]) -> Self:
        options = model.options.model_dump(mode="json", exclude=set(FitSource.model_fields))
        shared = {"options": options, "encoding": model.encoding.document, "fit": model.fit.model_dump(mode="json")}
        return cls({"version": STATE_VERSION, "kind": model.fit.kind, **shared, **own}, arrays)

    def shared(
        self, options: type[OwnOptions], fit: type[OwnFit], encoding: type[OwnEncoding]
    ) -> tuple[OwnOptions, OwnEncoding, OwnFit]:
        """The parts that every kind has."""
        document = self.document
        if document.get("version", 1) > STATE_VERSION:
            raise Refusal("invalid_request", "This model was stored by a newer release.", hint="Upgrade locallogit.")
        given = {name: value for name, value in document["options"].items() if name in options.model_fields}
        return options.model_validate(given), encoding(document["encoding"]), fit.model_validate(document["fit"])


@dataclass(frozen=True)
class TermAxis:
    name: str
    values: Floats  # numbers, days, or the positions of `levels`
    levels: tuple[str, ...]
    is_date: bool


@dataclass(frozen=True)
class TermShape:
    """What one term adds to the log-odds, less its mean over the training rows, on a grid of its one or two axes."""

    axes: list[TermAxis]
    log_odds: Floats
    std_error: Floats
    gap: tuple[float, float] | None  # both, for a missing value


class Model(ABC):
    options: FitOptions  # as requested, so that cross-validation can repeat every choice
    encoding_class: ClassVar[type[Encoding]] = Encoding
    encoding: Encoding
    fit: Fit
    intervals: tuple[Interval, ...]  # those on offer, the default first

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
        """Whether `estimate` is sure to take well under a millisecond, and so may run on the event loop."""

    @abstractmethod
    def seconds_to_predict(self, queries: Queries, options: PredictOptions | None) -> float:
        """Roughly what `estimate` costs on one core, or `log_odds` if there are no options. Work is queued by it."""

    @abstractmethod
    def state(self) -> ModelState: ...

    @classmethod
    def class_for(cls, document: dict[str, Any]) -> type["Model"]:
        """The class that restores this state's document, for a kind that has several."""
        return cls

    @classmethod
    @abstractmethod
    def restore(cls, state: ModelState, load_table: Callable[[], Table]) -> Self:
        """`load_table` gives the training data, for a kind that predicts from them."""

    @property
    @abstractmethod
    def nbytes(self) -> int: ...

    def check(self, limits: Limits) -> None:
        """For a model from a file: raise a ValueError if its parts do not fit together. A kind adds its own."""
        require_agreement(self.options, self.encoding, self.fit)

    @property
    def row_encoding(self) -> Encoding | None:
        """How it reads the training rows that it predicts from, or None if it needs none."""
        return self.encoding if self.has_windows else None

    @property
    def has_windows(self) -> bool:
        return "windows" in self.fit.can

    @property
    def first_fit(self) -> Fit:
        """As it was before any recalibration."""
        return self.fit

    @property
    def smoothed_terms(self) -> Sequence[str]:
        """The labels of the terms whose shape is learned from the data."""
        return ()

    def contributions(self, queries: Queries) -> Contributions | None:
        """Each term's part of the log-odds, centred on the training rows. None if the model is no sum of terms."""
        return None

    def drawable_terms(self) -> list[str]:
        """Those that `term_shape` takes, the most important first."""
        raise Refusal("invalid_request", "Only an additive model has a curve for each term.", hint="Plot an `effect`.")

    def term_shape(self, name: str) -> TermShape:
        raise KeyError(name)

    def likelihood_variances(self, queries: Queries) -> Floats:
        """Of the log-odds, before any survey design, for leverages. NaN if the model has no coefficients."""
        return np.full(len(queries.matrix), np.nan)

    def row_loadings(self, queries: Queries, onto: Floats | None = None) -> Floats:
        """(rows, errors): the error of each log-odds, as multiples of independent normals that all rows share.

        With `onto`, the same times that matrix. There are no columns if rows have no coefficients in common.
        """
        return np.zeros((len(queries.matrix), 0 if onto is None else onto.shape[1]))

    def summed_loadings(self, queries: Queries, weights: Floats) -> Floats:
        """The error of Σ weight·log-odds, as multiples of independent normals, if the model has `contrasts`.

        Those of `row_loadings` come first, and then any for what the coefficients leave out.
        """
        return weights @ self.row_loadings(queries)

    def unshrunk_in(self, columns: Collection[str]) -> "Model":
        """The model that a contrast of these columns takes its intervals from, if this one shrinks their effects."""
        return self

    def degrees_of_freedom(self) -> float | None:
        """Of the t distribution for a contrast, if there is a survey design."""
        return None

    def threshold(self, asked: float | None) -> float:
        """The one asked for, or else the one stored with the model, or else a half."""
        return next(value for value in (asked, self.fit.threshold, 0.5) if value is not None)

    def with_window(self, bandwidth: Bandwidth | None, span: float | None, limits: Limits) -> "Model":
        """The same model with another window, for a preview."""
        raise Refusal("invalid_request", "Only a local model has a bandwidth or a span.")
