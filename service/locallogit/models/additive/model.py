"""Predictions from an additive model's curves."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from locallogit.arrays import Floats
from locallogit.encoding.contrasts import Contrasts
from locallogit.encoding.encoding import Queries
from locallogit.engine.additive.predictor import AdditivePredictor
from locallogit.engine.additive.relaxation import Relaxation
from locallogit.engine.bands import pointwise_critical_value, simultaneous_critical_value
from locallogit.engine.estimates import MISSING_INPUT, MISSING_VALUE, UNSEEN_LEVEL, Estimates
from locallogit.limits import Limits
from locallogit.models.additive.checks import check_predictor, check_relaxation
from locallogit.models.additive.encoding import AdditiveEncoding
from locallogit.models.additive.shapes import shape_of
from locallogit.models.base import Model, ModelState, TermShape
from locallogit.models.checks import require, require_flags
from locallogit.models.contributions import Contributions
from locallogit.schemas.kinds.additive import AdditiveFit, AdditiveOptions
from locallogit.schemas.predictions import PredictOptions
from locallogit.tables.table import Table
from locallogit.threads import map_in_threads

CHUNK_ROWS = 512  # whose columns stay in a core's cache
MOST_ERROR = 1e3  # in log-odds, which makes the interval (0, 1)


@dataclass
class AdditiveModel(Model):
    options: AdditiveOptions
    encoding: AdditiveEncoding
    fit: AdditiveFit
    predictor: AdditivePredictor
    relaxation: Relaxation
    terms: list[list[int]]  # the variables of each of the predictor's terms
    knows_gaps: list[bool]  # for each variable, whether training had enough of them to learn from
    design_df: int | None
    flags: int  # of every prediction

    encoding_class = AdditiveEncoding
    intervals = ("wald",)

    def __post_init__(self) -> None:
        self._needs_value = ~np.array(self.knows_gaps, dtype=bool)[:, None]
        self._unseen_codes = self.encoding.design.unseen_codes[:, None]

    def log_odds(self, queries: Queries) -> Floats:
        predictor, values = self.predictor, queries.matrix.T
        log_odds = _in_chunks(lambda part: predictor.log_odds(predictor.design(part)), values)
        log_odds[(np.isnan(values) & self._needs_value).any(axis=0)] = np.nan
        return log_odds if queries.offset is None else log_odds + queries.offset

    def estimate(self, queries: Queries, options: PredictOptions, *, simultaneous: bool = False) -> Estimates:
        predictor, values = self.predictor, queries.matrix.T
        log_odds, std_error = self.readings(queries.matrix, queries.offset)
        status, flags = np.zeros(len(log_odds), np.uint8), np.full(len(log_odds), self.flags, np.uint8)
        gaps, unseen, causes = np.isnan(values), values == self._unseen_codes, None
        if np.count_nonzero(doubtful := gaps | unseen):
            lacking = gaps & self._needs_value
            is_lost = lacking.any(axis=0)
            flags |= gaps.any(axis=0) * np.uint8(MISSING_VALUE) | unseen.any(axis=0) * np.uint8(UNSEEN_LEVEL)
            status[is_lost], flags[is_lost], log_odds[is_lost], std_error[is_lost] = MISSING_INPUT, 0, np.nan, np.nan
            causes = np.where(is_lost, lacking, doubtful).T

        critical = pointwise_critical_value(options.conf_level, self.design_df)
        slopes = self._slopes(queries.contrasts, critical) if queries.contrasts else None
        if simultaneous:
            errors = predictor.combine(predictor.design(values), predictor.root)
            critical *= simultaneous_critical_value(errors, options.conf_level)
            critical /= pointwise_critical_value(options.conf_level)
        low, high = log_odds - critical * std_error, log_odds + critical * std_error
        return Estimates(log_odds, std_error, low, high, status, flags, slopes=slopes, causes=causes)

    def summed_loadings(self, queries: Queries, weights: Floats) -> Floats:
        def of_chunk(part: Floats) -> Floats:
            return self.predictor.summed_loadings(part[:-1], part[-1])[:, None]

        return np.asarray(_in_chunks(of_chunk, np.vstack([queries.matrix.T, weights])).sum(axis=1))

    def unshrunk_in(self, columns: Collection[str]) -> Self:
        predictor, readers = self.predictor, self.encoding.design.predictors
        variables = {place for place, reader in enumerate(readers) if not set(columns).isdisjoint(reader.columns)}
        terms = [place for place, term in enumerate(self.terms) if variables.intersection(term)]
        coefficients, root = self.relaxation.relaxed(
            predictor.coefficients, np.isin(predictor.coefficient_terms, terms)
        )
        return replace(self, predictor=replace(predictor, coefficients=coefficients, root=root))

    def degrees_of_freedom(self) -> float | None:
        return self.design_df

    def row_loadings(self, queries: Queries, onto: Floats | None = None) -> Floats:
        predictor = self.predictor
        readout = predictor.root if onto is None else predictor.root @ onto
        return _in_chunks(lambda part: predictor.combine(predictor.design(part), readout).T, queries.matrix.T).T

    def readings(self, matrix: Floats, offset: Floats | None) -> tuple[Floats, Floats]:
        """The log-odds and their standard errors, even for a gap of which little was learned."""
        log_odds, std_error = _in_chunks(self._read, matrix.T)
        return log_odds if offset is None else log_odds + offset, std_error

    def _read(self, values: Floats) -> Floats:
        design = self.predictor.design(values)
        with np.errstate(over="ignore"):
            errors = np.sqrt(self.predictor.variance(values, design))
        return np.array([self.predictor.log_odds(design), np.minimum(errors, MOST_ERROR)])

    def _slopes(self, contrasts: Contrasts, critical: float) -> Floats:
        """Beyond the data a curve is held level, which is no estimate of a slope, so only a move within them counts."""
        predictor, shape = self.predictor, contrasts.divisor.shape
        ends = [rows.reshape(-1, rows.shape[-1]).T for rows in (contrasts.before, contrasts.after)]
        within = [np.clip(values, predictor.least, predictor.most) for values in ends]
        moves = np.nan_to_num(ends[1] - ends[0])
        shares = np.divide(within[1] - within[0], moves, out=np.ones(moves.shape), where=moves != 0).min(
            axis=0, initial=1
        )
        distance = contrasts.divisor * np.where(shares > 0, shares, np.nan).reshape(shape)

        readout = np.column_stack([predictor.coefficients, predictor.root])

        def change(pairs: Floats) -> Floats:
            before, after = (predictor.combine(predictor.design(values), readout) for values in pairs)
            after -= before
            return np.array([after[:, 0], np.linalg.norm(after[:, 1:], axis=1)])

        slopes, errors = _in_chunks(change, np.array(within)).reshape(2, *shape) / distance
        return np.stack([slopes, slopes - critical * errors, slopes + critical * errors], axis=-1)

    def contributions(self, queries: Queries) -> Contributions:
        predictor, variables = self.predictor, self.encoding.design.predictors
        weights = predictor.by_term()
        parts = _in_chunks(lambda part: predictor.combine(predictor.design(part), weights).T, queries.matrix.T)
        baseline = predictor.coefficients[predictor.coefficient_terms < 0].sum() + predictor.term_means.sum()
        columns = [[name for place in term for name in variables[place].columns] for term in self.terms]
        return Contributions.of(float(baseline), columns, parts - predictor.term_means[:, None], queries.offset)

    def seconds_to_predict(self, queries: Queries, options: PredictOptions | None) -> float:
        effects = len(self.encoding.explainer.effects) if options and options.explain else 0
        rows, columns = map(int, queries.matrix.shape)
        return rows * (1 + 2 * effects) * (5e-8 * columns + (5e-11 * int(self.predictor.root.size) if options else 0))

    def is_quick(self, queries: Queries, options: PredictOptions) -> bool:
        return not options.explain and len(queries.matrix) * (self.predictor.root.size + 50_000) < 2_000_000

    @property
    def smoothed_terms(self) -> Sequence[str]:
        return [term.label for term in self.encoding.design.terms if term.is_numeric]

    def drawable_terms(self) -> list[str]:
        drawable = {self.encoding.design.name_of(variables) for variables in self.terms if len(variables) <= 2}
        return [term.term for term in self.fit.terms if term.term in drawable]

    def term_shape(self, name: str) -> TermShape:
        design = self.encoding.design
        term = [design.name_of(variables) for variables in self.terms].index(name)
        return shape_of(self.predictor, design, term, self.terms[term], self.knows_gaps)

    def state(self) -> ModelState:
        own = {name: getattr(self, name) for name in ("terms", "knows_gaps", "design_df", "flags")}
        parts = (self.predictor, self.relaxation)
        return ModelState.of(self, own, {one.name: getattr(part, one.name) for part in parts for one in fields(part)})

    @classmethod
    def restore(cls, state: ModelState, load_table: Callable[[], Table]) -> Self:
        options, encoding, fit = state.shared(AdditiveOptions, AdditiveFit, AdditiveEncoding)
        own = (state.document[name] for name in ("terms", "knows_gaps", "design_df", "flags"))
        predictor = AdditivePredictor(*(state.arrays[one.name] for one in fields(AdditivePredictor)))
        relaxation = Relaxation(*(state.arrays[one.name] for one in fields(Relaxation)))
        return cls(options, encoding, fit, predictor, relaxation, *own)

    def check(self, limits: Limits) -> None:
        super().check(limits)
        design = self.encoding.design
        variables = range(len(design.predictors))
        require_flags(self.flags, self.design_df)
        require([*map(type, self.knows_gaps)] == [bool] * len(variables), "`knows_gaps` does not fit the predictors")
        require(all(term and {*term} <= {*variables} for term in self.terms), "`terms` do not fit the predictors")
        listed = sorted(term.term for term in self.fit.terms)
        require(listed == sorted(map(design.name_of, self.terms)), "the terms that it lists are not its own")
        check_predictor(self.predictor, design.levels, len(self.terms))
        check_relaxation(self.relaxation, len(self.predictor.coefficients))

    @property
    def nbytes(self) -> int:
        predictor = self.predictor
        return 50_000 + 3 * predictor.root.nbytes + 2 * predictor.factors.nbytes + 8_000 * len(predictor.knot_counts)


def _in_chunks(work: Callable[[Floats], Floats], values: Floats) -> Floats:
    """`work` on a few rows at a time. The last axis of its argument and of its result runs over the rows."""
    count = values.shape[-1]
    if count <= CHUNK_ROWS:
        return work(values)
    chunks = [values[..., start : start + CHUNK_ROWS] for start in range(0, count, CHUNK_ROWS)]
    return np.concatenate(map_in_threads(work, chunks, parallel=len(chunks) > 4), axis=-1)
