"""Ordinary logistic regression: one set of coefficients for all rows."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from typing import Self

import numpy as np

from locallogit.arrays import Floats
from locallogit.encoding.contrasts import Contrasts
from locallogit.encoding.encoding import Queries
from locallogit.engine.bands import pointwise_critical_value, simultaneous_critical_value
from locallogit.engine.estimates import INSUFFICIENT_DATA, PENALIZED, Estimates
from locallogit.engine.global_fit.basis import GlobalBasis
from locallogit.engine.global_fit.matrix import SplitMatrix
from locallogit.limits import Limits
from locallogit.models.base import Model, ModelState
from locallogit.models.checks import require, require_array, require_flags
from locallogit.models.contributions import Contributions
from locallogit.models.global_.column_means import ColumnMeans
from locallogit.models.global_.encoding import GlobalEncoding
from locallogit.models.global_.estimate import Estimate, SeparatedTerms
from locallogit.schemas.inference import CoefficientTable, TermTests
from locallogit.schemas.kinds.global_ import GlobalFit, GlobalOptions
from locallogit.schemas.predictions import PredictOptions
from locallogit.tables.table import Table


@dataclass(eq=False)
class GlobalModel(Model):
    options: GlobalOptions
    encoding: GlobalEncoding
    fit: GlobalFit
    fitted: Estimate
    flags: int  # of every prediction
    means: ColumnMeans

    encoding_class = GlobalEncoding
    intervals = ("wald",)

    def __post_init__(self) -> None:
        self.profiles: dict[float, CoefficientTable] = {}  # by confidence level, kept by `inference`
        self.term_tests: TermTests | None = None
        fitted, basis = self.fitted, self.fitted.basis
        # Times a centred row, this gives the log-odds and then errors whose squares sum to its variance.
        self._readout: Floats = basis.transform @ np.column_stack([fitted.coefficients, fitted.root])
        self._slopes, self._loadings = self._readout[:, 0], self._readout[:, 1:]
        self._centre = basis.centre
        self._has_aliases = not basis.kept.all()

    def estimate(self, queries: Queries, options: PredictOptions, *, simultaneous: bool = False) -> Estimates:
        matrix = self._split(queries)
        count = len(queries.matrix)
        status, flags = np.zeros(count, np.uint8), np.empty(count, np.uint8)
        flags.fill(self.flags)
        with np.errstate(over="ignore", invalid="ignore"):
            log_odds, std_error = self._read(matrix, self._centre)
            if queries.offset is not None:
                log_odds = log_odds + queries.offset
            if not abs(log_odds.dot(std_error)) < np.inf:  # one cheap test for any row that is not finite
                unknown = ~np.isfinite(log_odds + std_error)
                status[unknown], log_odds[unknown], std_error[unknown] = INSUFFICIENT_DATA, np.nan, np.nan
        critical = pointwise_critical_value(options.conf_level)
        slopes = self._effects(queries.contrasts, options.conf_level) if queries.contrasts else None
        if simultaneous and not status.all():
            critical = simultaneous_critical_value(self.row_loadings(queries)[status == 0], options.conf_level)
        margin = critical * std_error
        estimates = Estimates(log_odds, std_error, log_odds - margin, log_odds + margin, status, flags, slopes=slopes)
        if separated := self.fitted.separated:
            estimates.causes = separated.causes(self.encoding.design, queries.matrix)
            flags[estimates.causes.any(axis=1)] |= PENALIZED
        return estimates

    def _split(self, queries: Queries) -> SplitMatrix:
        return self.encoding.design.split(queries.matrix)

    def _read(self, matrix: SplitMatrix, origin: Floats) -> Floats:
        """Log-odds from `origin`, NaN where the training rows do not determine them, and their standard errors."""

        def read(part: SplitMatrix) -> Floats:
            readings = part.times(self._readout, origin)
            errors = readings[:, 1:]
            return np.array((readings[:, 0], np.sqrt(np.vecdot(errors, errors))))

        readings = matrix.by_row(read, self._readout.shape[1])
        if self._has_aliases:
            readings[0, ~self.fitted.basis.keeps_relations(matrix, origin)] = np.nan
        return readings

    def log_odds(self, queries: Queries) -> Floats:
        # Column by column, unlike BLAS, equal rows get equal bits, and so count as ties in a ranking.
        matrix, slopes, centre = self._split(queries), self._slopes, self._centre
        log_odds = np.full(len(matrix), -matrix.in_slots(centre) @ slopes)
        with np.errstate(over="ignore", invalid="ignore"):
            if queries.offset is not None:
                log_odds += queries.offset
            for column, values in zip(matrix.dense_columns, matrix.dense, strict=True):
                log_odds += (values - centre[column]) * slopes[column]
            for places, values in zip(matrix.places, matrix.values, strict=True):
                log_odds += values * slopes[places]
            if self._has_aliases:
                log_odds[~self.fitted.basis.keeps_relations(matrix, centre)] = np.nan
        return np.where(np.isfinite(log_odds), log_odds, np.nan)

    def contributions(self, queries: Queries) -> Contributions | None:
        if (means := self.means.find()) is None:
            return None
        terms = self.encoding.design.terms
        by_term = np.zeros((len(means), len(terms)))
        for own, term in zip(by_term.T, terms, strict=True):
            own[term.columns] = self._slopes[term.columns]
        with np.errstate(over="ignore", invalid="ignore"):
            parts, baseline = self._split(queries).times(by_term, means).T, float((means - self._centre) @ self._slopes)
            return Contributions.of(baseline, [term.variables for term in terms], parts, queries.offset)

    def likelihood_variances(self, queries: Queries) -> Floats:
        return self._split(queries).squared_lengths(self.fitted.basis.transform @ self.fitted.model_root, self._centre)

    def summed_loadings(self, queries: Queries, weights: Floats) -> Floats:
        return np.asarray((self._split(queries).sums(weights) - weights.sum() * self._centre) @ self._loadings)

    def degrees_of_freedom(self) -> float | None:
        return self.design_df

    def row_loadings(self, queries: Queries, onto: Floats | None = None) -> Floats:
        return self._split(queries).times(self._loadings if onto is None else self._loadings @ onto, self._centre)

    def _effects(self, contrasts: Contrasts, level: float) -> Floats:
        """Wald limits, on the survey design's degrees of freedom if there is one, as in the table of coefficients.

        There are none for a move of one column apart from another that always moved with it in training.
        """
        design, shape = self.encoding.design, contrasts.divisor.shape
        before, after = (design.split(rows.reshape(-1, design.width)) for rows in (contrasts.before, contrasts.after))
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            change = after - before
            # Aliasing is judged to within rounding, so on a move of one typical deviation.
            size = np.maximum(change.scaled_columns(1 / self.fitted.basis.scale).row_reach(), np.finfo(float).tiny)
            readings = self._read(change.scaled_rows(1 / size), 0 * self._centre)
            slopes, errors = np.reshape(readings * size, (2, *shape)) / contrasts.divisor
            critical = pointwise_critical_value(level, self.design_df)
            return np.stack([slopes, slopes - critical * errors, slopes + critical * errors], axis=-1)

    @property
    def design_df(self) -> float | None:
        """The degrees of freedom of a survey design."""
        fit = self.fit
        is_sampled = fit.weights is not None and fit.weights.type == "sampling"
        is_survey = is_sampled or fit.cluster is not None or fit.strata is not None
        return fit.summary.df_residual if is_survey else None

    def seconds_to_predict(self, queries: Queries, options: PredictOptions | None) -> float:
        width, columns = self.encoding.design.width, len(self.encoding.design.column_names)
        if options is None:
            return len(queries.matrix) * width * 5e-9
        effects = len(self.encoding.explainer.effects) if options.explain else 0
        return len(queries.matrix) * (width * 5e-9 + columns * (1e-9 + width * 1e-10 + effects * 1e-8))

    def is_quick(self, queries: Queries, options: PredictOptions) -> bool:
        if options.explain and self.means.known is None:
            return False
        effects = len(self.encoding.explainer.effects) if options.explain else 0
        work = self.encoding.design.width * len(self._loadings) + 100
        separated = self.fitted.separated
        checks = self.fitted.basis.relations.size + (separated.directions.size if separated else 0)
        return len(queries.matrix) * work * (1 + effects) + 30_000 * effects + 10 * checks < 500_000

    def state(self) -> ModelState:
        fitted = self.fitted
        arrays = asdict(fitted.basis)
        arrays |= {"coefficients": fitted.coefficients, "root": fitted.root, "model_root": fitted.model_root}
        if (means := self.means.find()) is not None:
            arrays["column_means"] = means
        if fitted.separated:
            arrays |= {f"separated_{name}": values for name, values in asdict(fitted.separated).items()}
        return ModelState.of(self, {"flags": self.flags, "intercept_shift": fitted.intercept_shift}, arrays)

    @classmethod
    def restore(cls, state: ModelState, load_table: Callable[[], Table]) -> Self:
        arrays, shift, separated = state.arrays, state.document.get("intercept_shift"), None
        basis = GlobalBasis(*(arrays[field.name] for field in fields(GlobalBasis)))
        if "separated_columns" in arrays:
            separated = SeparatedTerms(*(arrays[f"separated_{field.name}"] for field in fields(SeparatedTerms)))
        fitted = Estimate(basis, arrays["coefficients"], arrays["root"], arrays["model_root"], shift, separated)
        options, encoding, fit = state.shared(GlobalOptions, GlobalFit, GlobalEncoding)
        means = ColumnMeans(encoding, arrays.get("column_means"), load_table)
        return cls(options, encoding, fit, fitted, state.document["flags"], means)

    def check(self, limits: Limits) -> None:
        super().check(limits)
        names = self.encoding.design.column_names
        self.fitted.check(len(names))
        require_flags(self.flags)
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
