"""Predictions whose log-odds are a + b × those of a base model."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from locallogit.arrays import Floats
from locallogit.encoding.contrasts import Contrasts
from locallogit.encoding.encoding import Encoding, Queries
from locallogit.engine.bands import pointwise_critical_value, simultaneous_critical_value
from locallogit.engine.estimates import OK, Estimates
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.models.additive.model import AdditiveModel
from locallogit.models.base import Model, ModelState, TermShape
from locallogit.models.checks import require, require_array, require_flags
from locallogit.models.contributions import Contributions
from locallogit.models.global_.model import GlobalModel
from locallogit.models.local.chosen import ChosenModel
from locallogit.schemas.kinds.recalibrated import RecalibratedFit, RecalibratedOptions
from locallogit.schemas.kinds.shared import Fit
from locallogit.schemas.predictions import PredictOptions
from locallogit.tables.table import Table

BASES: dict[str, type[Model]] = {"global": GlobalModel, "local": ChosenModel, "additive": AdditiveModel}
BASE_PREFIX = "base."


@dataclass
class RecalibratedModel(Model):
    """However often it was recalibrated, it is one line on one base.

    With η for the base's log-odds, a row's error is b × the base's error, plus (1, η) times `shared` on the base's
    own normals, plus (1, η) times `own` on new ones. `shared` is what the recalibration took out of the base's error.
    """

    options: RecalibratedOptions
    encoding: Encoding
    fit: RecalibratedFit
    base: Model
    shared: Floats  # (2, the base's errors)
    own: Floats  # (2, 2)
    design_df: int | None
    flags: int  # of every prediction

    def __post_init__(self) -> None:
        self.intercept, self.slope = self.fit.from_base.intercept, self.fit.from_base.slope
        self.intervals = self.base.intervals

    def log_odds(self, queries: Queries) -> Floats:
        return self.intercept + self.slope * self.base.log_odds(queries)

    def row_loadings(self, queries: Queries, onto: Floats | None = None) -> Floats:
        line = _with_ones(self.base.log_odds(queries))
        loadings = np.hstack([self.slope * self.base.row_loadings(queries) + line @ self.shared, line @ self.own])
        return loadings if onto is None else loadings @ onto

    def summed_loadings(self, queries: Queries, weights: Floats) -> Floats:
        line = weights @ _with_ones(self.base.log_odds(queries))
        inherited = self.slope * self.base.summed_loadings(queries, weights)
        count = self.shared.shape[1]
        return np.concatenate([inherited[:count] + line @ self.shared, line @ self.own, inherited[count:]])

    def unshrunk_in(self, columns: Collection[str]) -> Self:
        base = self.base.unshrunk_in(columns)
        return self if base is self.base else replace(self, base=base)

    def degrees_of_freedom(self) -> float | None:
        return min(filter(None, (self.design_df, self.base.degrees_of_freedom())), default=None)

    def contributions(self, queries: Queries) -> Contributions | None:
        if (old := self.base.contributions(queries)) is None:
            return None
        return replace(old, baseline=self.intercept + self.slope * old.baseline, log_odds=self.slope * old.log_odds)

    @np.errstate(over="ignore", invalid="ignore", divide="ignore")
    def estimate(self, queries: Queries, options: PredictOptions, *, simultaneous: bool = False) -> Estimates:
        level, has_loadings = options.conf_level, bool(self.shared.size)
        old = self.base.estimate(queries, options, simultaneous=simultaneous and not has_loadings)
        line = _with_ones(old.log_odds)
        overlap = np.vecdot(line, self.base.row_loadings(queries, self.shared.T))
        inherited = self._inherited_variance(old.std_error, line, overlap)
        own = _squared_lengths(line, self.own)

        critical = pointwise_critical_value(level, self.design_df)
        old_critical = np.nan_to_num((old.high - old.low) / (2 * old.std_error), nan=critical, posinf=critical)
        if simultaneous and (answered := old.status == OK).any():
            band = simultaneous_critical_value(self.row_loadings(queries)[answered], level)
            widening = band / pointwise_critical_value(level)
            critical, old_critical = critical * widening, old_critical * (widening if has_loadings else 1)
        low, high = self._limits(old.low, old.high, np.sqrt(old_critical**2 * inherited + critical**2 * own))

        new = replace(old, low=self.intercept + low, high=self.intercept + high, std_error=np.sqrt(inherited + own))
        new.log_odds = self.intercept + self.slope * old.log_odds
        new.flags[old.status == OK] |= self.flags
        if old.slopes is not None and queries.contrasts is not None:
            new.slopes = self._slopes(old.slopes, queries.contrasts, pointwise_critical_value(level, self.design_df))
        return new

    def _inherited_variance(self, old_error: Floats, line: Floats, overlap: Floats) -> Floats:
        """What is left of the base's variance. `overlap` is the covariance of its error with the part taken out."""
        variance = (self.slope * old_error) ** 2 + 2 * self.slope * overlap + _squared_lengths(line, self.shared)
        return np.asarray(variance.clip(min=0))

    def _limits(self, low: Floats, high: Floats, reach: Floats) -> tuple[Floats, Floats]:
        """b × the old limits, moved to be `reach` from their middle, which is not the estimate if bias is corrected."""
        low, high = np.sort([self.slope * low, self.slope * high], axis=0)
        extra = np.nan_to_num(reach - (high - low) / 2, posinf=0, neginf=0)
        return low - extra, high + extra

    def _slopes(self, old: Floats, contrasts: Contrasts, critical: float) -> Floats:
        """An offset is part of the base's log-odds, so it is multiplied by b too. The caller adds it back once."""
        slopes, low, high = np.moveaxis(old, -1, 0) + contrasts.offset
        line = np.stack([np.zeros_like(slopes), slopes], axis=-1)
        ends = (Queries.all_complete(np.concatenate(rows)) for rows in (contrasts.before, contrasts.after))
        before, after = (self.base.row_loadings(end, self.shared.T)[:, 1].reshape(slopes.shape) for end in ends)
        overlap = slopes * (after - before) / contrasts.divisor
        variance = self._inherited_variance((high - low) / (2 * critical), line, overlap)
        limits = self._limits(low, high, critical * np.sqrt(variance + _squared_lengths(line, self.own)))
        return np.stack([self.slope * slopes, *limits], axis=-1) - contrasts.offset[..., None]

    def seconds_to_predict(self, queries: Queries, options: PredictOptions | None) -> float:
        return self.base.seconds_to_predict(queries, options)

    def is_quick(self, queries: Queries, options: PredictOptions) -> bool:
        return not options.explain and self.base.is_quick(queries, options)

    @property
    def has_windows(self) -> bool:
        return self.base.has_windows

    @property
    def first_fit(self) -> Fit:
        return self.base.fit

    @property
    def smoothed_terms(self) -> Sequence[str]:
        return self.base.smoothed_terms

    def drawable_terms(self) -> list[str]:
        return self.base.drawable_terms()

    def term_shape(self, name: str) -> TermShape:
        """The doubt about b is added to each term's own, with nothing taken out, which errs on the wide side."""
        old, slope_error = self.base.term_shape(name), np.linalg.norm(self.own[1])

        def moved(log_odds: Any, error: Any) -> tuple[Any, Any]:
            return self.slope * log_odds, np.hypot(self.slope * error, slope_error * log_odds)

        return TermShape(old.axes, *moved(old.log_odds, old.std_error), old.gap and moved(*old.gap))

    def state(self) -> ModelState:
        base = self.base.state()
        document = {name: value for name, value in base.document.items() if name != "encoding"}
        arrays = {BASE_PREFIX + name: values for name, values in base.arrays.items()}
        own = {"base": document, "design_df": self.design_df, "flags": self.flags}
        return ModelState.of(self, own, arrays | {"shared": self.shared, "own": self.own})

    @classmethod
    def restore(cls, state: ModelState, load_table: Callable[[], Table]) -> Self:
        """`load_table` gives the rows of a local base. Any other base is whole without them."""
        document, arrays = state.document, state.arrays
        base_class = BASES[document["base"]["kind"]].class_for(document["base"])
        options, encoding, fit = state.shared(RecalibratedOptions, RecalibratedFit, base_class.encoding_class)
        base_document = document["base"] | {"encoding": of_subset(encoding, document["base"]["options"].get("subset"))}
        base_arrays = {name.removeprefix(BASE_PREFIX): arrays[name] for name in arrays if name.startswith(BASE_PREFIX)}
        base = base_class.restore(
            ModelState(base_document, base_arrays), load_table if fit.base_kind == "local" else _no_rows
        )
        own = arrays["shared"], arrays["own"], document["design_df"], document["flags"]
        return cls(options, encoding, fit, base, *own)

    def check(self, limits: Limits) -> None:
        super().check(limits)
        self.base.check(limits)
        require(self.fit.base_kind == self.base.fit.kind, "`base_kind` is not the kind of its base")
        require(bool(self.fit.borrowed_rows) == bool(self.row_encoding), "`rows_dataset_id` does not suit its base")
        require_flags(self.flags, self.design_df)
        no_rows = self.encoding.queries(self.encoding.table_from_rows([]))
        require_array("shared", self.shared, 2, self.base.row_loadings(no_rows).shape[1])
        require_array("own", self.own, 2, 2)

    @property
    def row_encoding(self) -> Encoding | None:
        return self.base.row_encoding

    @property
    def nbytes(self) -> int:
        return 20_000 + self.base.nbytes + self.shared.nbytes


def of_subset(encoding: Encoding, subset: str | None) -> dict[str, Any]:
    """The encoding's document, for training rows that another condition chooses."""
    return encoding.document | {"options": encoding.document["options"] | {"subset": subset}}


def _no_rows() -> Table:
    raise Refusal("invalid_request", "A recalibrated model does not have the rows that its base was fitted to.")


def _with_ones(log_odds: Floats) -> Floats:
    return np.column_stack([np.ones(len(log_odds)), log_odds])


def _squared_lengths(line: Floats, loadings: Floats) -> Floats:
    squares: Floats = np.vecdot(line @ (loadings @ loadings.T), line)
    return np.maximum(squares, 0)
