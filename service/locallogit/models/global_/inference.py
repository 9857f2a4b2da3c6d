"""Intervals for a global model's coefficients, and tests of its terms."""

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats, finite
from locallogit.encoding.observing import observe
from locallogit.engine.bands import pointwise_critical_value
from locallogit.engine.global_fit.profile import Profile
from locallogit.engine.global_fit.relations import orthogonalise
from locallogit.errors import Refusal
from locallogit.formula.design import Term
from locallogit.limits import Limits
from locallogit.models.global_.cost import expect_profile_intervals, expect_term_tests
from locallogit.models.global_.estimate import Estimate
from locallogit.models.global_.estimation import profile_of
from locallogit.models.global_.meanings import meanings
from locallogit.models.global_.model import GlobalModel
from locallogit.models.global_.report import tabulate
from locallogit.schemas.common import Notice
from locallogit.schemas.inference import CoefficientInterval, CoefficientTable, IntervalMethod, TermTest, TermTests
from locallogit.schemas.kinds.shared import Labels
from locallogit.tables.table import Table
from locallogit.threads import map_in_threads

CACHED_LEVELS = 4
DEFAULT_LIMITS = Limits()


def coefficient_table(
    model: GlobalModel, table: Table, level: float, method: IntervalMethod | None, limits: Limits = DEFAULT_LIMITS
) -> CoefficientTable:
    """Each p-value comes from the test that its interval inverts, so they agree. `table` is the training data."""
    if model.design_df is not None and method == "profile":
        detail = "A model with sampling weights, clusters or strata has no likelihood to profile."
        raise Refusal("invalid_request", detail, hint="Use method=wald, which allows for the design.")
    critical = pointwise_critical_value(level, model.design_df)
    values, std_errors = model.fitted.in_design_units()
    with np.errstate(all="ignore"):
        bounds, statistics = values[:, None] + std_errors[:, None] * [-critical, critical], values / std_errors
    if model.design_df is not None or method == "wald":
        return _tabulate(model, bounds, statistics, level, "wald")

    if cached := model.profiles.get(level):
        return cached
    kept = model.fitted.basis.kept
    contrasts = [*model.fitted.basis.to_design[kept]]
    expect_profile_intervals(model, limits)
    profile = _profile(model, table)

    def refit(contrast: Floats) -> tuple[float, ...]:
        with progress.between(0, 0):  # a pass over the rows is a small part of it
            return profile.signed_root(contrast), *profile.limits(contrast, critical)

    found = np.array(map_in_threads(refit, contrasts, parallel=profile.is_large))
    statistics[kept], bounds[kept] = found[:, 0], found[:, 1:]
    answer = _tabulate(model, bounds, statistics, level, "profile")
    model.profiles = dict([*model.profiles.items(), (level, answer)][-CACHED_LEVELS:])  # threads see old or new
    return answer


def _tabulate(
    model: GlobalModel, limits: Floats, statistics: Floats, conf_level: float, method: IntervalMethod
) -> CoefficientTable:
    coefficients = tabulate(model.encoding.design, model.fitted, statistics, model.design_df)
    words = meanings(model.encoding.design, model.fit.labels or Labels())
    with np.errstate(over="ignore"):
        odds = np.exp(np.column_stack([np.array([row.estimate for row in coefficients], dtype=float), limits]))
    rows = [
        CoefficientInterval(
            **dict(row),
            **meaning._asdict(),
            conf_low=finite(low),
            conf_high=finite(high),
            odds_ratio=finite(ratio),
            odds_ratio_low=finite(ratio_low),
            odds_ratio_high=finite(ratio_high),
        )
        for row, meaning, (low, high), (ratio, ratio_low, ratio_high) in zip(
            coefficients, words, limits, odds, strict=True
        )
    ]
    estimated = (row for row in rows if row.estimate is not None)
    failed = [row.term for row in estimated if None in (row.conf_low, row.conf_high, row.p_value)]
    return CoefficientTable(
        conf_level=conf_level, method=method, coefficients=rows, warnings=_unanswered(model, failed)
    )


def term_tests(model: GlobalModel, table: Table, limits: Limits = DEFAULT_LIMITS) -> TermTests:
    """As R's drop1: each term against the model without it, unless an interaction contains it."""
    from scipy.special import chdtrc, fdtrc

    if model.term_tests:
        return model.term_tests
    fitted, design_df, profile = model.fitted, model.design_df, None
    factors = [set(term.factors) for term in model.encoding.design.terms]
    terms = [term for term in model.encoding.design.terms if not any(set(term.factors) < other for other in factors)]
    if design_df is None:
        expect_term_tests(model, len(terms), limits)
        profile = _profile(model, table)

    def test(term: Term) -> TermTest:
        subspace = _subspace_without(term, fitted)
        if not (df := len(subspace) - subspace.shape[1]):
            return TermTest(term=term.label, df=0, statistic=0, p_value=None)
        statistic = profile.likelihood_ratio(subspace) if profile else _wald_f(fitted, subspace)
        p_value = chdtrc(df, statistic) if design_df is None else fdtrc(df, design_df, statistic)
        return TermTest(term=term.label, df=df, statistic=finite(statistic), p_value=finite(p_value))

    tests = map_in_threads(test, terms, parallel=profile is not None and profile.is_large)
    is_plain = model.fit.penalty == "none"
    model.term_tests = TermTests(
        method="wald" if profile is None else "likelihood_ratio" if is_plain else "penalized_likelihood_ratio",
        df_denominator=design_df,
        tests=tests,
        warnings=_unanswered(model, [test.term for test in tests if test.df and test.p_value is None]),
    )
    return model.term_tests


def _subspace_without(term: Term, fitted: Estimate) -> Floats:
    """What the other columns can express. One that was aliased with the term may take its place."""
    others = np.delete(fitted.basis.coordinates, term.columns, axis=1)
    if fitted.basis.kept.all() and not fitted.basis.is_orthogonalised:
        return others
    kept, combinations = orthogonalise(others, 1e-9 * ~np.delete(fitted.basis.kept, term.columns))
    return others @ combinations[:, kept]


def _wald_f(fitted: Estimate, subspace: Floats) -> float:
    constraints = np.linalg.qr(subspace, mode="complete").Q[:, subspace.shape[1] :].T
    loadings = constraints @ fitted.root
    scale = np.linalg.norm(constraints @ fitted.model_root, axis=1)
    axes, deviations, _ = np.linalg.svd(loadings / scale[:, None], full_matrices=False)
    if deviations.min() < 1e-6 * max(deviations.max(), 1):  # fewer clusters than the term has coefficients
        return np.nan
    return float(np.mean(((constraints @ fitted.coefficients / scale) @ axes / deviations) ** 2))


def _profile(model: GlobalModel, table: Table) -> Profile:
    with progress.between(0, 0):
        return profile_of(model.encoding.design, model.fitted, observe(model.encoding, table), model.fit.penalty)


def _unanswered(model: GlobalModel, terms: list[str]) -> list[Notice]:
    if not terms:
        return []
    if model.design_df is None:
        return [Notice(code="not_converged", detail=f"The refits for {', '.join(terms)} did not converge.")]
    return [Notice(code="few_clusters", detail=f"The design has too few clusters to judge {', '.join(terms)}.")]
