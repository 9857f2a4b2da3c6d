"""The default local model: a window and an additive model, of which one won the choice.

The additive model answers every row with a gap or a new level, and all others too if it won. Queries come with one
column for each variable, and an `Expansion` turns the complete ones into the design that windows are fitted in.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats
from locallogit.encoding.encoding import Queries
from locallogit.encoding.observing import observe
from locallogit.engine.estimates import Estimates
from locallogit.engine.local.intervals import widen
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.models.additive.encoding import AdditiveEncoding
from locallogit.models.additive.model import AdditiveModel
from locallogit.models.base import Model, ModelState, TermShape
from locallogit.models.checks import require
from locallogit.models.contributions import Contributions
from locallogit.models.local.expansion import ChosenEncoding, Expansion
from locallogit.models.local.model import LocalModel
from locallogit.schemas.kinds.local import Bandwidth, LocalFit, LocalOptions
from locallogit.schemas.predictions import PredictOptions
from locallogit.tables.table import Table

ADDITIVE = "additive"  # its part of the state


@dataclass
class ChosenModel(Model):
    options: LocalOptions
    encoding: AdditiveEncoding
    fit: LocalFit
    additive: AdditiveModel
    window: LocalModel | None  # the local fit to the complete rows; None if they can have no window
    additive_wins: bool
    size: tuple[float, float]  # `neighbors` and `effective_n` of an additive answer, which rests on all rows

    encoding_class = ChosenEncoding
    intervals = LocalModel.intervals

    @property
    def smoothed_terms(self) -> Sequence[str]:
        return self.additive.smoothed_terms if self.additive_wins else self.fit.smooth or []

    def log_odds(self, queries: Queries) -> Floats:
        with progress.between(0, 1 if self.additive_wins else 0):
            log_odds = self.additive.log_odds(queries)
        if self.window and not self.additive_wins and len(rows := _expansion(self.window).complete(queries.matrix)):
            log_odds[rows] = self.window.log_odds(_expansion(self.window).queries(queries, rows))
        return log_odds

    def estimate(self, queries: Queries, options: PredictOptions, *, simultaneous: bool = False) -> Estimates:
        count = len(queries.matrix)
        window, its_options = self._window_for(options)
        with progress.between(0, 0 if window else 1):
            estimates = self.additive.estimate(queries, options, simultaneous=simultaneous)
        estimates.neighbors, estimates.effective_n = np.where(estimates.status, np.nan, np.array(self.size)[:, None])
        if queries.contrasts:
            estimates.half_widths = np.full((count, len(self.smoothed_terms)), np.nan)
        if window is None or not len(rows := (expansion := _expansion(window)).complete(queries.matrix)):
            return estimates

        found = window.estimate(expansion.queries(queries, rows), its_options, simultaneous=simultaneous)
        if self.additive_wins:
            own = estimates.take(rows)
            widen(own, found)
            estimates.put(rows, own)
            return estimates
        if estimates.causes is None:
            estimates.causes = np.zeros(queries.matrix.shape, dtype=bool)
        assert found.causes is not None
        estimates.put(rows, replace(found, causes=expansion.variables_behind(found.causes)))
        return estimates

    def _window_for(self, options: PredictOptions) -> tuple[LocalModel | None, PredictOptions]:
        """The window that answers, or the rival whose interval the additive model's must hold."""
        if not self.additive_wins:
            return self.window, options
        if self.window and options.interval in (None, "bias_corrected"):
            return self.window.rival, options.model_copy(update={"interval": "sandwich"})
        return None, options

    def seconds_to_predict(self, queries: Queries, options: PredictOptions | None) -> float:
        seconds = self.additive.seconds_to_predict(queries, options)
        answering = None if self.additive_wins else self.window
        window, its_options = self._window_for(options) if options else (answering, None)
        if window and len(rows := _expansion(window).complete(queries.matrix)):
            seconds += window.seconds_to_predict(_expansion(window).queries(queries, rows), its_options)
        return seconds

    def is_quick(self, queries: Queries, options: PredictOptions) -> bool:
        window, its_options = self._window_for(options)
        if not self.additive.is_quick(queries, options) or (window and not window.surface):
            return False
        if window is None or not len(rows := _expansion(window).complete(queries.matrix)):
            return True
        return window.is_quick(_expansion(window).queries(queries, rows), its_options)

    def with_window(self, bandwidth: Bandwidth | None, span: float | None, limits: Limits) -> Self:
        if self.window is None:
            reason = self.fit.selection and self.fit.selection.not_searched
            raise Refusal("invalid_request", f"This model can have no window. {reason}")
        window = self.window.with_window(bandwidth, span, limits)
        return replace(self, fit=window.fit, window=window, additive_wins=False)

    def contributions(self, queries: Queries) -> Contributions | None:
        return self.additive.contributions(queries) if self.additive_wins else None

    def drawable_terms(self) -> list[str]:
        return self.additive.drawable_terms() if self.additive_wins else super().drawable_terms()

    def term_shape(self, name: str) -> TermShape:
        return self.additive.term_shape(name)

    def state(self) -> ModelState:
        additive = self.additive.state()
        own, arrays = self.window.window_state() if self.window else ({}, {})
        own |= {
            ADDITIVE: additive.document | {"encoding": None},
            "additive_wins": self.additive_wins,
            "size": self.size,
        }
        return ModelState.of(self, own, arrays | {f"{ADDITIVE}_{name}": part for name, part in additive.arrays.items()})

    @classmethod
    def class_for(cls, document: dict[str, Any]) -> type[Model]:
        return cls if ADDITIVE in document else LocalModel

    @classmethod
    def restore(cls, state: ModelState, load_table: Callable[[], Table]) -> Self:
        document, prefix = state.document, f"{ADDITIVE}_"
        options, encoding, fit = state.shared(LocalOptions, LocalFit, ChosenEncoding)
        arrays = {name.removeprefix(prefix): part for name, part in state.arrays.items() if name.startswith(prefix)}
        its_state = ModelState(document[ADDITIVE] | {"encoding": document["encoding"]}, arrays)
        window = None
        if "smoothers" in document:
            expansion = Expansion(encoding)
            rows = expansion.observations(observe(encoding, load_table()))
            window = LocalModel.on_rows(state, options, encoding, fit, expansion, rows)
        additive, (size, effective_size) = AdditiveModel.restore(its_state, load_table), document["size"]
        return cls(options, encoding, fit, additive, window, document["additive_wins"], (size, effective_size))

    def check(self, limits: Limits) -> None:
        super().check(limits)
        self.additive.check(limits)
        winner = self.fit.selection.winner if self.fit.selection else None
        require(self.additive_wins is (winner == "additive"), "its parts differ on whether the additive model won")
        require(len(self.size) == 2 and min(self.size) > 0, "`size` must be two positive numbers")
        if self.window:
            self.window.check(limits)

    @property
    def nbytes(self) -> int:
        return self.additive.nbytes + (self.window.nbytes if self.window else 0)


def _expansion(window: LocalModel) -> Expansion:
    assert isinstance(window.axes.design, Expansion)
    return window.axes.design
