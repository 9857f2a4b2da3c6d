"""What the answer to a global fit says: coefficients, measures of fit, and warnings."""

import math
from collections.abc import Iterator

import numpy as np

from locallogit.arrays import Floats, finite
from locallogit.encoding.learning import TrainingSet
from locallogit.engine.bands import p_value
from locallogit.engine.global_fit.basis import GlobalBasis
from locallogit.engine.global_fit.likelihood import Likelihood
from locallogit.engine.global_fit.matrix import SplitMatrix
from locallogit.engine.global_fit.objective import Objective
from locallogit.engine.observations import BinomialRows, Observations
from locallogit.engine.solver.likelihood import signs
from locallogit.formula.cells import show
from locallogit.models.global_.encoding import SplitDesign
from locallogit.models.global_.estimate import Estimate
from locallogit.models.global_.estimation import Estimation, profile_of
from locallogit.models.global_.separation import list_names
from locallogit.schemas.common import Notice
from locallogit.schemas.kinds.global_ import Coefficient, FitSummary, GlobalOptions
from locallogit.threads import map_in_threads

EVENTS_PER_COEFFICIENT = 5
FAR = 50  # typical deviations from a column's median
MAX_TEST_WORK = 2 * 10**9  # separated coefficients × the multiplications of a Newton step: a few seconds


def coefficients(design: SplitDesign, observations: Observations, found: Estimation) -> list[Coefficient]:
    """With Wald's tests, but for separated coefficients: theirs can miss an effect that the likelihood shows."""
    estimate = found.estimate
    values, std_errors = estimate.in_design_units()
    with np.errstate(all="ignore"):
        statistics = values / std_errors
    if estimate.separated and found.design_df is None:
        separated = estimate.separated.columns & estimate.basis.kept
        statistics[separated] = np.nan
        if separated.sum() * found.objective.likelihood.design.step_work <= MAX_TEST_WORK:
            profile = profile_of(design, estimate, observations, "firth")
            statistics[separated] = map_in_threads(profile.signed_root, [*estimate.basis.to_design[separated]])
    return tabulate(design, estimate, statistics, found.design_df)


def tabulate(design: SplitDesign, estimate: Estimate, statistics: Floats, design_df: float | None) -> list[Coefficient]:
    p_values = [p_value(statistic, design_df) for statistic in statistics]
    rows = zip(design.column_names, *estimate.in_design_units(), statistics, p_values, strict=True)
    return [
        Coefficient(term=term, estimate=finite(value), std_error=finite(error), statistic=finite(z), p_value=finite(p))
        for term, value, error, z, p in rows
    ]


def summary(design: SplitDesign, observations: Observations, found: Estimation) -> FitSummary:
    objective, estimate = found.objective, found.estimate
    log_likelihood = objective.likelihood.value(estimate.coefficients)
    rows = observations.size
    saturated = log_orderings = 0.0
    if observations.trials is not None:
        rows, saturated, log_orderings = _binomial_constants(observations, observations.trials)
    parameters = float(objective.size)
    if objective.ridge is not None:  # the trace of the hat matrix
        parameters -= float(objective.ridge @ (estimate.model_root**2).sum(axis=1))
    # Weighted or clustered rows are not independent draws, so their product is no likelihood.
    complete = log_likelihood + log_orderings if found.design_df is None else math.nan
    return FitSummary(
        deviance=finite(max(2 * (saturated - log_likelihood), 0)),
        null_deviance=finite(max(2 * (saturated - _null_log_likelihood(design, observations, found)), 0)),
        df_residual=rows - parameters if found.design_df is None else found.design_df,
        df_null=rows - design.has_intercept,
        log_likelihood=finite(complete),
        aic=finite(-2 * complete + 2 * parameters),
        bic=finite(-2 * complete + math.log(rows) * parameters),
        converged=True,
    )


def _binomial_constants(observations: Observations, trials: Floats) -> tuple[float, float, float]:
    """The number of rows, their saturated log-likelihood, and Σ log C(trials, successes), all counting repeats."""
    from scipy.special import betaln

    rows = BinomialRows.gather(observations)
    total, trials = rows.events + rows.non_events, trials[rows.first]
    repeats = total / trials
    successes = rows.events / repeats
    log_orderings = -np.log1p(trials) - betaln(successes + 1, trials - successes + 1)
    if observations.sampling is not None:
        return float((repeats / observations.sampling[rows.first]).sum().round(6)), float(rows.saturated().sum()), 0.0
    return float(repeats.sum()), float(rows.saturated().sum()), float(repeats @ log_orderings)


def _null_log_likelihood(design: SplitDesign, observations: Observations, found: Estimation) -> float:
    """As in R, the null model keeps the offset, and the intercept if there is one."""
    objective, events, non_events = found.objective, found.events, found.non_events
    is_firth = objective.firth and not found.estimate.intercept_shift
    if observations.offset is None:
        if not design.has_intercept:
            return -(events + non_events) * math.log(2)
        extra = 0.5 * is_firth
        shares = [(count, (count + extra) / (events + non_events + 2 * extra)) for count in (events, non_events)]
        return sum(count * math.log(share) for count, share in shares if count)
    ones = SplitMatrix.of(signs(observations.outcome)[None])
    null = Likelihood(ones, observations.weights, objective.likelihood.offset)
    if not design.has_intercept:
        return null.value(np.zeros(1))
    peak = Objective(null, firth=is_firth).maximise(-np.median(observations.offset, keepdims=True))
    return null.value(peak.coefficients) if peak.converged else math.nan


def warnings(design: SplitDesign, training: TrainingSet[GlobalOptions], found: Estimation) -> Iterator[Notice]:
    objective, basis = found.objective, found.estimate.basis
    if aliased := [name for name, kept in zip(design.column_names, basis.kept, strict=True) if not kept]:
        yield Notice(
            code="aliased",
            detail=f"No coefficient can be estimated for {list_names(aliased)}: in the rows used, each is constant "
            "or a combination of earlier columns. A query that breaks that relation gets `insufficient_data`.",
        )
    if found.separation:
        refitted = ", with the intercept refitted to the number of events" if found.estimate.intercept_shift else ""
        yield Notice(
            code="separation",
            detail=f"{found.separation}. The estimates are Firth's{refitted}. Prefer profile intervals to Wald's.",
        )
    rarer, slopes = min(found.events, found.non_events), objective.size - design.has_intercept
    if objective.ridge is None and rarer < EVENTS_PER_COEFFICIENT * max(slopes, 1):
        yield Notice(
            code="few_events",
            detail=f"The rarer outcome occurs {rarer:,.0f} times, for {objective.size} coefficients, so the model may "
            f"fit noise. Aim for at least {EVENTS_PER_COEFFICIENT} to a predictor's coefficient, "
            'or give "penalty": {"ridge": "auto"}.',
        )
    if found.design_df is not None and (found.design_df < 1 or found.least_design_effect < 1e-8):
        yield Notice(
            code="few_clusters",
            detail="The design has too few clusters for these terms, or a level lies within one cluster, so some "
            "standard errors and intervals are too small.",
        )
    if (row := _ruling_outlier(found)) is not None:
        yield Notice(
            code="influential_row",
            detail=f"Row {training.observations.source_rows[row] + 1} has {_far_values(design, training, basis, row)}, "
            "far beyond the other rows, and decides a coefficient by itself. Check that this is not an error or a "
            "code for missing.",
        )


def _ruling_outlier(found: Estimation) -> int | None:
    """A row that is both far out and of high leverage. Data without far rows cost nothing to check."""
    likelihood, estimate = found.objective.likelihood, found.estimate
    if likelihood.reach.max() <= FAR:
        return None
    rows = np.flatnonzero(likelihood.design.by_row(SplitMatrix.row_reach, found.objective.size) > FAR)
    outliers = likelihood.take(rows)
    miss = outliers.misses(estimate.coefficients)
    leverage = outliers.weights * miss * (1 - miss) * outliers.design.squared_lengths(estimate.model_root)
    return int(rows[leverage.argmax()]) if leverage.max() > 0.5 else None


def _far_values(design: SplitDesign, training: TrainingSet[GlobalOptions], basis: GlobalBasis, row: int) -> str:
    """The row's values, as the table has them, in the terms where it lies far out."""
    encoding, observations = training.encoding, training.observations
    distances = np.abs(design.split(observations.matrix[[row]]).sums(np.ones(1)) - basis.centre) / basis.scale
    is_far = distances >= min(FAR, distances.max())
    terms = [term for term in design.terms if is_far[term.columns].any()] or design.terms
    inputs = [encoding.inputs[name] for name in dict.fromkeys(name for term in terms for name in term.variables)]
    values = [column.cell(column.conform(training.table)[observations.source_rows[row]]) for column in inputs]
    return list_names([f"{column.name} = {show(value)}" for column, value in zip(inputs, values, strict=True)], 5)
