"""Data on which a plain glm fails, or returns nonsense in silence."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from locallogit.analyses.residuals import residuals
from locallogit.engine.estimates import INSUFFICIENT_DATA, OK, PENALIZED
from locallogit.errors import Refusal
from locallogit.formula.cells import show
from locallogit.models.global_.inference import coefficient_table, term_tests
from tests.support.global_fits import ask, estimates, table_of, train, values, warnings_of

pytestmark = pytest.mark.filterwarnings("error")

RANDOM = np.random.default_rng(5)
X, Z = RANDOM.normal(size=(2, 120))
Y = RANDOM.logistic(size=120) < X - Z / 2


def limits(model, table):
    rows = coefficient_table(model, table, 0.95, None).coefficients
    return np.array([values(rows, "conf_low"), values(rows, "conf_high")])


@pytest.mark.parametrize("penalty", ["none", "firth", {"ridge": 3}])
@pytest.mark.parametrize("unit", [1e-200, 1e-100, 1e100, 1e200])
def test_the_unit_of_a_column_changes_only_its_coefficient(unit, penalty):
    tables = table_of(y=Y, x=X, z=Z), table_of(y=Y, x=X * unit, z=Z)
    plain, scaled = (train(table, "y ~ x + z", penalty=penalty) for table in tables)
    np.testing.assert_allclose(estimates(scaled) * [1, unit, 1], estimates(plain), rtol=1e-6)
    np.testing.assert_allclose(limits(scaled, tables[1]) * [1, unit, 1], limits(plain, tables[0]), rtol=1e-6)
    assert ask(scaled, x=[unit], z=[0]).high == pytest.approx(ask(plain, x=[1], z=[0]).high)


@pytest.mark.parametrize(
    ("formula", "origin"),
    [
        ("y ~ t", 1.7e9),
        ("y ~ t", 1.7e12),
        ("y ~ t * g", 1.7e9),
        ("y ~ 0 + g + t", 1.7e9),
        ("y ~ t + I(t^2) + I(t^3)", 2e4),
    ],
)
def test_a_far_origin_changes_no_prediction(formula, origin):
    t, g = (X * 30).round(), np.where(Z > 0, "a", "b")
    table = table_of(y=Y, t=t + origin, g=g)
    near, far = train(table_of(y=Y, t=t, g=g), formula), train(table, formula)
    found, expected = ask(far, t=t + origin, g=g), ask(near, t=t, g=g)
    np.testing.assert_allclose([found.low, found.high], [expected.low, expected.high], atol=1e-5)
    np.testing.assert_allclose(limits(far, table)[:, -1], limits(near, table_of(y=Y, t=t, g=g))[:, -1], rtol=1e-5)
    assert not far.fit.warnings


@pytest.mark.parametrize("far", [1e3, 1e9, 1e15, 1e100])
def test_an_outlier_on_its_own_side_is_not_separation_and_changes_nothing(far):
    table, clean = table_of(y=[*Y, 1], x=[*X, far], z=[*Z, 0]), table_of(y=Y, x=X, z=Z)
    model, expected = train(table, "y ~ x + z"), train(clean, "y ~ x + z")
    np.testing.assert_allclose(estimates(model), estimates(expected), rtol=1e-6)
    np.testing.assert_allclose(limits(model, table), limits(expected, clean), rtol=1e-5)
    assert model.fit.penalty == "none" and not model.fit.warnings
    assert residuals(model, table, "pearson").rows(120, 121)[0].residual == pytest.approx(0)


@pytest.mark.parametrize("far", [1e4, 1e9, 1e100])
def test_an_outlier_on_the_wrong_side_flattens_the_slope_and_is_named(far):
    model = train(table_of(y=[*Y, 0], x=[*X, far], z=[*Z, 0]), "y ~ x + z")
    without_x = train(table_of(y=Y, z=Z), "y ~ z")
    np.testing.assert_allclose(estimates(model)[:, ::2], estimates(without_x), atol=0.01)
    assert f"Row 121 has x = {show(far)}, far" in warnings_of(model)["influential_row"]


def test_an_influential_row_is_named_by_its_own_value_and_not_by_a_transform_of_it():
    table = table_of(y=[1, *Y, 0], x=[np.nan, *(X + 4) ** 0.5, 275], z=[0, *Z, 0], g=["a", "b"] * 61)
    model = train(table, "y ~ g + z + I(x^2)")
    assert "Row 122 has x = 275, far" in warnings_of(model)["influential_row"]


def test_one_code_for_missing_in_two_columns_does_not_alias_them():
    model = train(table_of(y=[*Y, 1], x=[*X, 1e13], z=[*Z, 1e13]), "y ~ x + z")
    np.testing.assert_allclose(estimates(model), estimates(train(table_of(y=Y, x=X, z=Z), "y ~ x + z")), rtol=1e-6)


@pytest.mark.parametrize("penalty", ["auto", {"ridge": 1}])
@pytest.mark.parametrize("unit", [1, 1e-20])
def test_a_value_too_far_to_square_is_refused_by_name(unit, penalty):
    with pytest.raises(Refusal, match="x has a value"):
        train(table_of(y=[*Y, 1], x=[*(X * unit), 1e300]), "y ~ x", penalty=penalty)


def test_a_design_on_which_plain_newton_diverges():
    x, y, w = np.array([[0, 0, 0.001, 100, -1, -1], [0, 1, 0, 0, 0, 1], [50, 1, 50, 1, 5, 10]])
    model = train(table_of(y=y, x=x, w=w), "y ~ x", weights={"column": "w", "type": "frequency"})
    intercept, slope = estimates(model)[0]
    missed = w * (y - expit(intercept + slope * x))
    assert model.fit.penalty == "none" and [missed.sum(), missed @ x] == pytest.approx([0, 0], abs=1e-9)


@pytest.mark.parametrize("rows", [120, 60_000])
def test_a_level_without_events_is_named_alone_and_gets_a_wide_interval(rows):
    random = np.random.default_rng(0)
    x, site = random.normal(size=rows), random.choice(["a", "b"], rows)
    y = random.logistic(size=rows) < x
    site[1:6], y[1:6] = "c", False
    table = table_of(y=y, dose=x, site=site)
    model = train(table, "y ~ dose + site")
    assert model.fit.penalty == "firth"
    assert warnings_of(model)["separation"].startswith("site (sitec) can predict the outcome without error in 5 ")
    found = ask(model, dose=[0], site=["c"])
    assert found.flags[0] == PENALIZED and expit(found.high[0]) > 0.3
    with pytest.raises(Refusal, match="site") as refusal:
        train(table, "y ~ dose + site", penalty="none")
    assert refusal.value.code == "separation"


def test_separation_names_one_term_if_that_is_enough_and_both_if_it_takes_both():
    assert warnings_of(train(table_of(y=X > 0, x=X, z=Z), "y ~ x + z"))["separation"].startswith("x can")
    together = warnings_of(train(table_of(y=X > Z, x=X, z=Z), "y ~ x + z"))["separation"]
    assert together.startswith("A combination of x, z can")


def test_separation_is_found_in_rows_whose_probability_rounds_to_one():
    table = table_of(y=[*Y, 1], x=[*X, 0], rare=[0] * 120 + [1], o=[0] * 120 + [800])
    with pytest.raises(Refusal, match="rare can predict"):
        train(table, "y ~ x + rare + offset(o)", penalty="none")


def test_rows_of_zeros_do_not_hide_separation():
    assert train(table_of(y=[0, 1, 0, 0, 1, 1], x=[0, 0, -1, -2, 1, 3]), "y ~ 0 + x").fit.penalty == "firth"


def test_every_limit_and_test_is_found_on_small_awkward_designs():
    for seed in range(40, 120):
        random = np.random.default_rng(seed)
        x = np.array([random.lognormal(0, 2, 25), random.random(25) < 0.2, random.normal(size=25)])
        y = np.r_[0, 1, (random.logistic(size=25) < x[0] - 1 + 2 * x[2])[2:]]
        table = table_of(y=y, a=x[0], b=x[1], c=x[2])
        model = train(table, "y ~ .")
        (low, high), estimate = limits(model, table), estimates(model)[0]
        assert (((low < estimate) & (estimate < high)) | np.isnan(estimate)).all(), seed
        assert not term_tests(model, table).warnings, seed


def test_a_survey_design_does_not_make_a_separated_level_look_certain():
    site = np.where(~Y & (np.arange(120) < 40), "b", "a")
    table = table_of(y=Y, site=site, id=np.arange(120) % 30)
    assert (estimates(train(table, "y ~ site", cluster="id"))[1] >= estimates(train(table, "y ~ site"))[1] - 1e-9).all()


def test_too_few_clusters_are_reported():
    table = table_of(y=Y, x=X, z=Z, id=np.arange(120) % 2)
    model = train(table, "y ~ x + z", cluster="id")
    assert "few_clusters" in warnings_of(model) and model.fit.coefficients[1].p_value is None
    assert np.isnan(limits(model, table)).all() and term_tests(model, table).warnings


def test_a_query_that_breaks_an_aliasing_relation_gets_no_answer():
    model = train(table_of(y=Y, x=X, z=Z, total=X + Z + 5, one=X * 0 + 7), "y ~ x + z + total + one")
    assert np.isnan(estimates(model)[:, 3:]).all() and "total, one" in warnings_of(model)["aliased"]
    queries = {"x": [1, 1, 1, 1e6], "z": [2, 2, 2, 0.1], "total": [8, 8.01, 8, 1e6 + 5.1], "one": [7, 7, 6, 7]}
    found = ask(model, **queries)
    assert found.status.tolist() == [OK, INSUFFICIENT_DATA, INSUFFICIENT_DATA, OK] and np.isnan(found.high[1:3]).all()
    assert found.high[0] == pytest.approx(ask(train(table_of(y=Y, x=X, z=Z), "y ~ x + z"), x=[1], z=[2]).high[0])
    np.testing.assert_allclose(model.log_odds(model.encoding.queries(table_of(**queries))), found.log_odds)


def test_an_empty_cell_of_an_interaction_gets_no_answer():
    a, b = np.where(X > 0, "p", "q"), np.where((Z > 0) & (X > 0), "r", "s")
    found = ask(train(table_of(y=Y, a=a, b=b), "y ~ a * b"), a=["p", "p", "q", "q"], b=["r", "s", "r", "s"])
    assert found.status.tolist() == [OK, OK, INSUFFICIENT_DATA, OK]


def test_rounding_in_a_shifted_timestamp_is_not_taken_for_information():
    start = 1.7e9 + 10 * X
    model = train(table_of(y=Y, start=start, hours=start / 3600), "y ~ start + hours")
    assert model.fit.coefficients[2].estimate is None


def test_more_columns_than_rows():
    x = np.random.default_rng(1).normal(size=(30, 12))
    table = table_of(y=np.arange(12) % 2, **{f"x{j}": column for j, column in enumerate(x)})
    model = train(table, "y ~ .")
    assert {"aliased", "separation", "few_events"} <= warnings_of(model).keys()
    assert np.isfinite(estimates(model)[0]).sum() == 12
    np.testing.assert_allclose(residuals(model, table, "response").fitted, [0.25, 0.75] * 6)
    ridge = train(table, "y ~ .", penalty={"ridge": 1})
    assert np.isfinite(limits(ridge, table)).all() and not ridge.fit.warnings


def test_ridge_minimises_its_stated_objective_and_shares_between_copies():
    matrix = np.column_stack([np.ones(120), 40 + 5 * X, Z, 3 * Z])
    table = table_of(y=Y, x=matrix[:, 1], z=Z, copy=3 * Z)
    model, penalties = train(table, "y ~ .", penalty={"ridge": 4}), 4 * matrix.var(axis=0, ddof=1)

    def loss(beta):
        return penalties @ beta**2 / 2 - log_expit((2 * Y - 1) * (matrix @ beta)).sum()

    beta, std_errors = estimates(model)
    p = expit(matrix @ beta)
    np.testing.assert_allclose((Y - p) @ matrix, penalties * beta, atol=1e-8)
    curvature = (matrix.T * p * (1 - p)) @ matrix + np.diag(penalties)
    np.testing.assert_allclose(std_errors**2, np.linalg.inv(curvature).diagonal(), rtol=1e-6)
    assert beta[2] == pytest.approx(3 * beta[3]) and 116 < model.fit.summary.df_residual < 118
    upper = limits(model, table)[1, 3]
    assert 2 * (minimize(lambda rest: loss(np.r_[rest, upper]), beta[:3]).fun - loss(beta)) == pytest.approx(3.841459)


def test_a_fit_that_cannot_converge_is_refused():
    with pytest.raises(Refusal) as refusal:
        train(table_of(y=Y, x=X, copy=X), "y ~ .", penalty={"ridge": 1e-30})
    assert refusal.value.code == "not_converged"


def test_an_intercept_alone():
    table = table_of(y=Y)
    model, share = train(table, "y ~ 1"), Y.mean()
    assert estimates(model)[:, 0] == pytest.approx([np.log(share / (1 - share)), (120 * share * (1 - share)) ** -0.5])
    at_limits = Y.sum() * log_expit(limits(model, table)) + (~Y).sum() * log_expit(-limits(model, table))
    np.testing.assert_allclose(-2 * at_limits - model.fit.summary.deviance, 3.841459, rtol=1e-6)
    assert term_tests(model, table).tests == []


def test_a_query_that_overflows_gets_no_answer():
    found = ask(train(table_of(y=Y, x=X), "y ~ x"), x=[0, 1e308])
    assert found.status.tolist() == [OK, INSUFFICIENT_DATA]
