"""Ordinary logistic regression: one set of coefficients for all rows."""

from dataclasses import asdict, fields
from typing import Self

import numpy as np

from locallogit import progress
from locallogit.arrays import Booleans, Floats
from locallogit.encoding.contrasts import Contrasts
from locallogit.encoding.encoding import Encoding, Queries
from locallogit.encoding.observing import Observations
from locallogit.engine.bands import pointwise_critical_value, simultaneous_critical_value
from locallogit.engine.estimates import FEW_EVENTS, INSUFFICIENT_DATA, PENALIZED, Estimates
from locallogit.engine.global_fit.basis import GlobalBasis
from locallogit.engine.threads import hold_blas_to_one_thread
from locallogit.limits import Limits
from locallogit.models.base import Model, ModelState
from locallogit.models.global_ import estimation, report
from locallogit.models.global_.estimation import Estimate
from locallogit.models.global_.separation import SeparatedTerms
from locallogit.schemas.inference import CoefficientTable, TermTests
from locallogit.schemas.models import Fit, FitOptions, Ridge
from locallogit.schemas.predictions import PredictOptions

CHUNK_CELLS = 2**16
FEW = 5  # events, or non-events


class GlobalModel(Model):
    intervals = ("wald",)

    def __init__(
        self,
        options: FitOptions,
        encoding: Encoding,
        fit: Fit,
        fitted: Estimate,
        flags: int,
        separated: SeparatedTerms | None = None,
    ) -> None:
        self.options, self.encoding, self.fit, self.fitted = options, encoding, fit, fitted
        self.profiles: dict[float, CoefficientTable] = {}  # by confidence level, kept by models.inference
        self.term_tests: TermTests | None = None
        self._flags = flags  # of every prediction
        self._separated = separated
        basis = fitted.basis
        # Times a centred row, this gives the log-odds and then errors whose squares sum to its variance.
        self._readout: Floats = (basis.transform @ np.column_stack([fitted.coefficients, fitted.root])).T.copy()
        self._centre = basis.centre[:, None]
        self._has_aliases = not basis.kept.all()

    @classmethod
    def train(cls, encoding: Encoding, observations: Observations, options: FitOptions, limits: Limits) -> Self:
        hold_blas_to_one_thread()
        design = encoding.design
        training = estimation.train(design, observations, options)
        chosen = "firth" if training.objective.firth else "none"
        fit = Fit(
            **encoding.fit_fields(options, observations),
            penalty=options.penalty if isinstance(options.penalty, Ridge) else chosen,
            warnings=[*observations.warnings, *report.warnings(encoding, observations, training)],
            coefficients=report.coefficients(design, observations, training),
            summary=report.summary(design, observations, training),
        )
        flags = FEW_EVENTS * (min(training.events, training.non_events) < FEW)
        return cls(options, encoding, fit, training.estimate, flags, training.separated)

    def estimate(self, queries: Queries, options: PredictOptions, *, simultaneous: bool = False) -> Estimates:
        matrix = queries.matrix
        count = len(matrix)
        status, flags = np.zeros(count, np.uint8), np.empty(count, np.uint8)
        flags.fill(self._flags)
        with np.errstate(over="ignore", invalid="ignore"):
            if matrix.size <= CHUNK_CELLS:
                log_odds, std_error = self._read(matrix)
            else:
                log_odds, std_error = np.empty(count), np.empty(count)
                length = max(CHUNK_CELLS // matrix.shape[1], 256)
                for start in range(0, count, length):
                    progress.checkpoint()
                    rows = slice(start, start + length)
                    log_odds[rows], std_error[rows] = self._read(matrix[rows])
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
        if self._separated:
            estimates.causes = self._separated.causes(self.encoding.design, matrix)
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

    def _slopes(self, contrasts: Contrasts, level: float) -> Floats:
        """Wald limits, on the survey design's degrees of freedom if there is one, as in the table of coefficients."""
        change = contrasts.change
        with np.errstate(over="ignore", invalid="ignore"):
            readings = change @ self._readout.T
            slopes, errors = readings[..., 0], np.linalg.norm(readings[..., 1:], axis=-1)
            if self._has_aliases:
                slopes[~self._is_estimable_change(change)] = np.nan
            critical = pointwise_critical_value(level)
            if self.design_df is not None:
                from scipy.special import stdtrit

                critical = -float(stdtrit(self.design_df, (1 - level) / 2))
            return np.stack([slopes, slopes - critical * errors, slopes + critical * errors], axis=-1)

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
        return fit.summary.df_residual if is_survey and fit.summary else None

    def is_quick(self, queries: Queries, options: PredictOptions) -> bool:
        effects = len(self.encoding.explainer.effects) if options.explain else 0
        return len(queries.matrix) * (self._readout.size + 100) * (1 + effects) + 30_000 * effects < 500_000

    def state(self) -> ModelState:
        document = {
            "kind": "global",
            "options": self.options.model_dump(mode="json"),
            "encoding": self.encoding.to_document(),
            "fit": self.fit.model_dump(mode="json"),
            "flags": self._flags,
            "intercept_shift": self.fitted.intercept_shift,
        }
        fitted = self.fitted
        arrays = {field.name: getattr(fitted.basis, field.name) for field in fields(GlobalBasis)}
        arrays |= {"coefficients": fitted.coefficients, "root": fitted.root, "model_root": fitted.model_root}
        if self._separated:
            arrays |= {f"separated_{name}": values for name, values in asdict(self._separated).items()}
        return ModelState(document, arrays)

    @classmethod
    def restore(cls, state: ModelState) -> Self:
        document, arrays = state.document, state.arrays
        basis = GlobalBasis(**{field.name: arrays[field.name] for field in fields(GlobalBasis)})
        shift, separated = document.get("intercept_shift", 0.0), None
        if "separated_columns" in arrays:
            separated = SeparatedTerms(*(arrays[f"separated_{field.name}"] for field in fields(SeparatedTerms)))
        return cls(
            FitOptions.model_validate(document["options"]),
            Encoding.from_document(document["encoding"]),
            Fit.model_validate(document["fit"]),
            Estimate(basis, arrays["coefficients"], arrays["root"], arrays["model_root"], shift),
            document["flags"],
            separated,
        )

    @property
    def nbytes(self) -> int:
        """A few square matrices, and the objects that hold names, levels and cached tables."""
        return 20_000 + 8 * self._readout.nbytes + 8_000 * len(self._centre)
