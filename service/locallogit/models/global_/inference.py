"""Intervals for a global model's coefficients, and tests of its terms."""

import numpy as np

from locallogit.arrays import Floats
from locallogit.engine.bands import pointwise_critical_value
from locallogit.engine.global_fit.basis import orthogonalise
from locallogit.engine.global_fit.fit import Objective
from locallogit.engine.global_fit.profile import likelihood_ratios, profile_limits, signed_roots
from locallogit.errors import Refusal
from locallogit.formula.design import Term
from locallogit.models.base import Model
from locallogit.models.global_.estimation import Estimate, peaked_objective
from locallogit.models.global_.model import GlobalModel
from locallogit.models.global_.report import finite, tabulate
from locallogit.schemas.common import Notice
from locallogit.schemas.inference import CoefficientInterval, CoefficientTable, IntervalMethod, TermTest, TermTests
from locallogit.tables.table import Table

CACHED_LEVELS = 4
MAX_REFIT_WORK = 10**12  # refitted terms or coefficients × rows × coefficients²: minutes of a core's time


def coefficient_table(model: Model, table: Table, conf_level: float, method: IntervalMethod | None) -> CoefficientTable:
    """Each p-value comes from the test that its interval inverts, so they agree. `table` is the training data."""
    model = _global(model, "coefficients")
    design_df = _design_df(model)
    if design_df is not None and method == "profile":
        detail = "A model with sampling weights, clusters or strata has no likelihood to profile."
        raise Refusal("invalid_request", detail, hint="Use method=wald, which allows for the design.")
    critical = pointwise_critical_value(conf_level)
    if design_df is not None:
        from scipy.special import stdtrit

        critical = -float(stdtrit(design_df, (1 - conf_level) / 2))
    fitted, kept = model.fitted, model.fitted.basis.kept
    values, std_errors = fitted.in_design_units()
    with np.errstate(all="ignore"):
        limits, statistics = values[:, None] + std_errors[:, None] * [-critical, critical], values / std_errors
    if design_df is not None or method == "wald":
        return _tabulate(model, limits, statistics, conf_level, "wald")

    if cached := model.profiles.get(conf_level):
        return cached
    contrasts = fitted.basis.to_design[kept]
    _refuse_if_too_long(model, len(contrasts), "Profile intervals", "Use method=wald, which needs no refits.")
    objective = _objective(model, table)
    limits[kept] = profile_limits(objective, fitted.coefficients, fitted.root, contrasts, critical)
    statistics[kept] = signed_roots(objective, fitted.coefficients, fitted.root, contrasts)
    answer = _tabulate(model, limits, statistics, conf_level, "profile")
    model.profiles = dict([*model.profiles.items(), (conf_level, answer)][-CACHED_LEVELS:])  # threads see old or new
    return answer


def _tabulate(
    model: GlobalModel, limits: Floats, statistics: Floats, conf_level: float, method: IntervalMethod
) -> CoefficientTable:
    coefficients = tabulate(model.encoding.design, model.fitted, statistics, _design_df(model))
    with np.errstate(over="ignore"):
        odds = np.exp(np.column_stack([np.array([row.estimate for row in coefficients], dtype=float), limits]))
    rows = [
        CoefficientInterval(
            **dict(row),
            conf_low=finite(low),
            conf_high=finite(high),
            odds_ratio=finite(ratio),
            odds_ratio_low=finite(ratio_low),
            odds_ratio_high=finite(ratio_high),
        )
        for row, (low, high), (ratio, ratio_low, ratio_high) in zip(coefficients, limits, odds, strict=True)
    ]
    estimated = (row for row in rows if row.estimate is not None)
    failed = [row.term for row in estimated if None in (row.conf_low, row.conf_high, row.p_value)]
    return CoefficientTable(
        conf_level=conf_level, method=method, coefficients=rows, warnings=_unanswered(model, failed)
    )


def term_tests(model: Model, table: Table) -> TermTests:
    """As R's drop1: each term against the model without it, unless an interaction contains it."""
    model = _global(model, "tests of terms")
    if model.term_tests is None:
        model.term_tests = _test_terms(model, table)
    return model.term_tests


def _test_terms(model: GlobalModel, table: Table) -> TermTests:
    from scipy.special import chdtrc, fdtrc

    fitted, design_df = model.fitted, _design_df(model)
    factors = [set(term.factors) for term in model.encoding.design.terms]
    terms = [term for term in model.encoding.design.terms if not any(set(term.factors) < other for other in factors)]
    objective = None
    if design_df is None:
        _refuse_if_too_long(model, len(terms), "Likelihood-ratio tests", "Read the Wald tests of the coefficients.")
        objective = _objective(model, table)
    dfs, statistics = [], []
    length = max(2**22 // fitted.root.size, 2)  # terms whose subspaces are held at a time
    for start in range(0, len(terms), length):
        subspaces = [_subspace_without(term, fitted) for term in terms[start : start + length]]
        dfs += [len(subspace) - subspace.shape[1] for subspace in subspaces]
        if objective is None:
            statistics += [_wald_f(fitted, subspace) for subspace in subspaces]
        else:
            statistics += likelihood_ratios(objective, fitted.coefficients, subspaces)

    tests = []
    for term, df, statistic in zip(terms, dfs, statistics, strict=True):
        p_value = chdtrc(df, statistic) if design_df is None else fdtrc(df, design_df, statistic)
        statistic, p_value = (statistic, p_value) if df else (0, np.nan)
        tests.append(TermTest(term=term.label, df=df, statistic=finite(statistic), p_value=finite(p_value)))
    warnings = _unanswered(model, [test.term for test in tests if test.df and test.p_value is None])
    if design_df is not None:
        return TermTests(method="wald", df_denominator=design_df, tests=tests, warnings=warnings)
    is_plain = model.fit.penalty == "none"
    return TermTests(
        method="likelihood_ratio" if is_plain else "penalized_likelihood_ratio", tests=tests, warnings=warnings
    )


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
    if not len(constraints):
        return np.nan
    scale = np.linalg.norm(constraints @ fitted.model_root, axis=1)
    axes, deviations, _ = np.linalg.svd(loadings / scale[:, None], full_matrices=False)
    if deviations.min() < 1e-6 * max(deviations.max(), 1):  # fewer clusters than the term has coefficients
        return np.nan
    return float(np.mean(((constraints @ fitted.coefficients / scale) @ axes / deviations) ** 2))


def _global(model: Model, wanted: str) -> GlobalModel:
    if isinstance(model, GlobalModel):
        return model
    hint = 'Predict with "explain": true for the odds ratios at a row, or fit a global model.'
    raise Refusal("invalid_request", f"A local model has no {wanted}.", hint=hint)


def _refuse_if_too_long(model: GlobalModel, refits: int, wanted: str, hint: str) -> None:
    rows, size = model.fit.rows_used, len(model.fitted.coefficients)
    if refits * max(rows, size) * size**2 > MAX_REFIT_WORK:
        detail = f"{wanted} would take too long on {rows:,} rows and {size:,} coefficients."
        raise Refusal("limit_exceeded", detail, hint=hint)


def _design_df(model: GlobalModel) -> float | None:
    fit = model.fit
    is_survey = fit.cluster is not None or fit.strata is not None or (fit.weights and fit.weights.type == "sampling")
    return fit.summary.df_residual if is_survey and fit.summary else None


def _objective(model: GlobalModel, table: Table) -> Objective:
    return peaked_objective(model.fitted, model.encoding.observe(table), model.fit.penalty)


def _unanswered(model: GlobalModel, terms: list[str]) -> list[Notice]:
    if not terms:
        return []
    if _design_df(model) is None:
        return [Notice(code="not_converged", detail=f"The refits for {', '.join(terms)} did not converge.")]
    return [Notice(code="few_clusters", detail=f"The design has too few clusters to judge {', '.join(terms)}.")]
