"""Ordinary logistic regression: one set of coefficients for all rows."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, fields
from typing import Self

import numpy as np

from locallogit import progress
from locallogit.arrays import Booleans, Floats
from locallogit.encoding.contrasts import Contrasts
from locallogit.encoding.encoding import Encoding, Queries
from locallogit.engine.bands import pointwise_critical_value, simultaneous_critical_value
from locallogit.engine.estimates import INSUFFICIENT_DATA, PENALIZED, Estimates
from locallogit.engine.global_fit.basis import GlobalBasis
from locallogit.limits import Limits
from locallogit.models.base import Model, ModelState
from locallogit.models.checks import require, require_array, require_flags
from locallogit.models.contributions import Contributions
from locallogit.models.global_.column_means import ColumnMeans
from locallogit.models.global_.estimate import Estimate, SeparatedTerms
from locallogit.schemas.inference import CoefficientTable, TermTests
from locallogit.schemas.kinds.global_ import GlobalFit, GlobalOptions
from locallogit.schemas.predictions import PredictOptions
from locallogit.tables.table import Table

CHUNK_CELLS = 2**16


class GlobalModel(Model):
    options: GlobalOptions
    fit: GlobalFit
    intervals = ("wald",)

    def __init__(
        self,
        options: GlobalOptions,
        encoding: Encoding,
        fit: GlobalFit,
        fitted: Estimate,
        flags: int,
        means: ColumnMeans,
    ) -> None:
        self.options, self.encoding, self.fit, self.fitted = options, encoding, fit, fitted
        self.means = means
        self.profiles: dict[float, CoefficientTable] = {}  # by confidence level, kept by `inference`
        self.term_tests: TermTests | None = None
        self._flags = flags  # of every prediction
        basis = fitted.basis
        # Times a centred row, this gives the log-odds and then errors whose squares sum to its variance.
        self._readout: Floats = (basis.transform @ np.column_stack([fitted.coefficients, fitted.root])).T.copy()
        self._centre = basis.centre[:, None]
        self._has_aliases = not basis.kept.all()

    def estimate(self, queries: Queries, options: PredictOptions, *, simultaneous: bool = False) -> Estimates:
        matrix = queries.matrix
        count = len(matrix)
        status, flags = np.zeros(count, np.uint8), np.empty(count, np.uint8)
        flags.fill(self._flags)
        with np.errstate(over="ignore", invalid="ignore"):
            if matrix.size <= CHUNK_CELLS:
                log_odds, std_error = self._read(matrix)
            else:
                log_odds, std_error = np.hstack([self._read(matrix[rows]) for rows in _chunks(matrix)])
            if queries.offset is not None:
                log_odds = log_odds + queries.offset
            if not abs(log_odds.dot(std_error)) < np.inf:  # one cheap test for any row that is not finite
                unknown = ~np.isfinite(log_odds + std_error)
                status[unknown], log_odds[unknown], std_error[unknown] = INSUFFICIENT_DATA, np.nan, np.nan
        critical = pointwise_critical_value(options.conf_level)
        slopes = self._slopes(queries.contrasts, options.conf_level) if queries.contrasts else None
        if simultaneous and not status.all():
            errors = self._readout[1:] @ (matrix[status == 0].T - self._centre)
            critical = simultaneous_critical_value(errors.T, options.conf_level)
        margin = critical * std_error
        estimates = Estimates(log_odds, std_error, log_odds - margin, log_odds + margin, status, flags, slopes=slopes)
        if separated := self.fitted.separated:
            estimates.causes = separated.causes(self.encoding.design, matrix)
            flags[estimates.causes.any(axis=1)] |= PENALIZED
        return estimates

    def _read(self, matrix: Floats) -> tuple[Floats, Floats]:
        """Log-odds, NaN where the training rows do not determine them, and their standard errors."""
        readings = self._readout.dot(matrix.T - self._centre)
        log_odds, errors = readings[0], readings[1:]
        if self._has_aliases:
            log_odds[~self.fitted.basis.is_estimable(matrix)] = np.nan
        errors *= errors
        return log_odds, np.sqrt(np.add.reduce(errors))

    def log_odds(self, queries: Queries) -> Floats:
        # Column by column, unlike BLAS, equal rows get equal bits, and so count as ties in a ranking.
        log_odds = np.zeros(len(queries.matrix)) if queries.offset is None else queries.offset.copy()
        with np.errstate(over="ignore", invalid="ignore"):
            for column, centre, slope in zip(queries.matrix.T, self._centre[:, 0], self._readout[0], strict=True):
                log_odds += (column - centre) * slope
            if self._has_aliases:
                log_odds[~self.fitted.basis.is_estimable(queries.matrix)] = np.nan
        return np.where(np.isfinite(log_odds), log_odds, np.nan)

    def contributions(self, queries: Queries) -> Contributions | None:
        if (means := self.means.find()) is None:
            return None
        terms, slopes, matrix = self.encoding.design.terms, self._readout[0], queries.matrix
        parts = np.empty((len(terms), len(matrix)))
        with np.errstate(over="ignore", invalid="ignore"):
            for part, term in zip(parts, terms, strict=True):
                part[:] = (matrix[:, term.columns] - means[term.columns]) @ slopes[term.columns]
            baseline = float((means - self.fitted.basis.centre) @ slopes)
            return Contributions.of(baseline, [term.variables for term in terms], parts, queries.offset)

    def likelihood_variances(self, queries: Queries) -> Floats:
        loadings, matrix = self.fitted.basis.transform @ self.fitted.model_root, queries.matrix
        errors = ((matrix[rows] - self.fitted.basis.centre) @ loadings for rows in _chunks(matrix))
        return np.concatenate([np.einsum("rj,rj->r", part, part) for part in errors])

    def summed_loadings(self, queries: Queries, weights: Floats) -> Floats:
        return np.asarray(self._readout[1:] @ (weights @ queries.matrix - weights.sum() * self.fitted.basis.centre))

    def degrees_of_freedom(self) -> float | None:
        return self.design_df

    def row_loadings(self, queries: Queries, onto: Floats | None = None) -> Floats:
        readout = self._readout[1:].T if onto is None else self._readout[1:].T @ onto
        return queries.matrix @ readout - self._centre.T @ readout

    def _slopes(self, contrasts: Contrasts, level: float) -> Floats:
        """Wald limits, on the survey design's degrees of freedom if there is one, as in the table of coefficients."""
        change = contrasts.change
        with np.errstate(over="ignore", invalid="ignore"):
            readings = self._readout @ change.transpose(1, 2, 0)  # (effects, readings, queries)
            slopes, errors = readings[:, 0].T, np.sqrt(np.einsum("erq,erq->qe", readings[:, 1:], readings[:, 1:]))
            if self._has_aliases:
                slopes[~self._is_estimable_change(change)] = np.nan
            critical = pointwise_critical_value(level, self.design_df)
            return np.array([slopes.T, (slopes - critical * errors).T, (slopes + critical * errors).T]).T

    def _is_estimable_change(self, change: Floats) -> Booleans:
        """Not if it moves a column apart from another that always moved with it in training."""
        basis = self.fitted.basis
        size = np.abs(change / basis.scale).max(axis=-1, keepdims=True)
        moved = basis.centre + change / np.where(size > 0, size, 1)
        return basis.is_estimable(moved.reshape(-1, len(basis.centre))).reshape(change.shape[:-1])

    @property
    def design_df(self) -> float | None:
        """The degrees of freedom of a survey design."""
        fit = self.fit
        is_sampled = fit.weights is not None and fit.weights.type == "sampling"
        is_survey = is_sampled or fit.cluster is not None or fit.strata is not None
        return fit.summary.df_residual if is_survey else None

    def is_quick(self, queries: Queries, options: PredictOptions) -> bool:
        if options.explain and self.means.known is None:
            return False
        effects = len(self.encoding.explainer.effects) if options.explain else 0
        return len(queries.matrix) * (self._readout.size + 100) * (1 + effects) + 30_000 * effects < 500_000

    def state(self) -> ModelState:
        fitted = self.fitted
        arrays = asdict(fitted.basis)
        arrays |= {"coefficients": fitted.coefficients, "root": fitted.root, "model_root": fitted.model_root}
        if (means := self.means.find()) is not None:
            arrays["column_means"] = means
        if fitted.separated:
            arrays |= {f"separated_{name}": values for name, values in asdict(fitted.separated).items()}
        return ModelState.of(self, {"flags": self._flags, "intercept_shift": fitted.intercept_shift}, arrays)

    @classmethod
    def restore(cls, state: ModelState, load_table: Callable[[], Table]) -> Self:
        arrays, shift, separated = state.arrays, state.document.get("intercept_shift"), None
        basis = GlobalBasis(*(arrays[field.name] for field in fields(GlobalBasis)))
        if "separated_columns" in arrays:
            separated = SeparatedTerms(*(arrays[f"separated_{field.name}"] for field in fields(SeparatedTerms)))
        fitted = Estimate(basis, arrays["coefficients"], arrays["root"], arrays["model_root"], shift, separated)
        options, encoding, fit = state.shared(GlobalOptions, GlobalFit)
        means = ColumnMeans(encoding, arrays.get("column_means"), load_table)
        return cls(options, encoding, fit, fitted, state.document["flags"], means)

    def check(self, limits: Limits) -> None:
        super().check(limits)
        names = self.encoding.design.column_names
        self.fitted.check(len(names))
        require_flags(self._flags)
        require(self.design_df is None or self.design_df >= 0, "`df_residual` cannot be negative")
        if (means := self.means.find()) is not None:
            require_array("column_means", means, len(names))
        listed = np.array([(row.estimate, row.std_error) for row in self.fit.coefficients], dtype=float).T
        require([row.term for row in self.fit.coefficients] == names, "its coefficients are not those of the formula")
        values, errors = self.fitted.in_design_units()
        gaps = np.abs(listed - (values, errors)) > 1e-6 * (np.abs(values) + errors)
        require(not gaps.any(), "the coefficients that it lists are not those that it predicts with")

    @property
    def nbytes(self) -> int:
        """A few square matrices, and the objects that hold names, levels and cached tables."""
        return 20_000 + 8 * self._readout.nbytes + 8_000 * len(self._centre)


def _chunks(matrix: Floats) -> Iterator[slice]:
    """Rows that fit in a core's cache."""
    length = max(CHUNK_CELLS // matrix.shape[1], 256)
    for start in range(0, len(matrix), length):
        progress.checkpoint()
        yield slice(start, start + length)
