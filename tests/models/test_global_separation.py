"""Separated data under the default penalty: Firth's slopes, a refitted intercept, and flags where they belong."""

import json

import numpy as np
import pytest
from scipy.special import expit

from locallogit.engine.estimates import PENALIZED
from locallogit.models.base import ModelState
from locallogit.models.global_.inference import coefficient_table, term_tests
from locallogit.models.global_.model import GlobalModel
from tests.support.global_fits import ask, estimates, table_of, train, values
from tests.support.scoring import evaluated

pytestmark = pytest.mark.filterwarnings("error")

RANDOM = np.random.default_rng(8)
X, OFFSET, COUNTS = RANDOM.normal(size=600), RANDOM.normal(0, 0.5, 600), RANDOM.integers(1, 4, 600)
SITE, WARD = RANDOM.choice(list("abcdef"), 600), RANDOM.choice(list("pqr"), 600, p=[0.49, 0.49, 0.02])
Y = (RANDOM.logistic(size=600) < X - 1.5) & (SITE != "c") & (WARD != "r")
COLUMNS = {"x": X, "site": SITE, "ward": WARD, "o": OFFSET}
TABLE = table_of(y=Y, w=COUNTS, id=np.arange(600) // 4, **COLUMNS)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + site", {}),
        ("y ~ x + site + offset(o)", {}),
        ("y ~ site + I(x + 2e4) + I((x + 2e4)^2)", {}),
        ("y ~ x + site", {"weights": {"column": "w", "type": "frequency"}}),
        ("y ~ x + site", {"weights": {"column": "w", "type": "sampling"}, "cluster": "id"}),
    ],
)
def test_the_slopes_are_firths_and_the_risks_add_up_to_the_events(formula, options):
    model, firth = train(TABLE, formula, **options), train(TABLE, formula, penalty="firth", **options)
    weights = COUNTS if options else np.ones(600)
    assert model.fit.penalty == "firth"
    np.testing.assert_allclose(estimates(model)[0, 1:], estimates(firth)[0, 1:], rtol=1e-6)
    assert weights @ expit(ask(model, **COLUMNS).log_odds) == pytest.approx(weights @ Y)
    assert weights @ expit(ask(firth, **COLUMNS).log_odds) > weights @ Y + 1


def test_a_model_without_an_intercept_keeps_firths_estimates():
    models = (train(TABLE, "y ~ 0 + site + x", penalty=penalty) for penalty in ("auto", "firth"))
    np.testing.assert_array_equal(*map(estimates, models))


def test_a_predictions_variance_is_the_intercepts_and_the_slopes_about_the_mean():
    model, firth = train(TABLE, "y ~ x + site"), train(TABLE, "y ~ x + site", penalty="firth")
    matrix, found = model.encoding.queries(TABLE).matrix, ask(model, **COLUMNS)
    variance, firth_variance = (expit(at) * expit(-at) for at in (found.log_odds, ask(firth, **COLUMNS).log_odds))
    of_firth, centred = np.linalg.inv(matrix.T * firth_variance @ matrix), matrix - variance @ matrix / variance.sum()
    expected = 1 / variance.sum() + ((centred @ of_firth) * centred).sum(axis=1)
    np.testing.assert_allclose(found.std_error**2, expected, rtol=1e-6)


@pytest.mark.parametrize("formula", ["y ~ x + site", "y ~ x + site + offset(o)"])
def test_profiles_and_tests_are_firths_and_the_intercepts_interval_moves_with_it(formula):
    models = train(TABLE, formula), train(TABLE, formula, penalty="firth")
    shift = estimates(models[0])[0] - estimates(models[1])[0]
    refitted, firth = (coefficient_table(model, TABLE, 0.95, None).coefficients for model in models)
    for limit in ("conf_low", "conf_high"):
        np.testing.assert_allclose(values(refitted, limit), values(firth, limit) + shift, atol=1e-5)
    np.testing.assert_allclose(*(values(term_tests(model, TABLE).tests, "statistic") for model in models), rtol=1e-6)


@pytest.mark.parametrize("method", ["profile", "wald"])
@pytest.mark.parametrize("penalty", ["auto", "firth", {"ridge": 1}])
def test_an_interval_just_reaches_zero_at_the_level_of_its_p_value(penalty, method):
    table = TABLE.take(np.arange(70))
    model = train(table, "y ~ x + I(site == 'c')", penalty=penalty)
    for index, row in enumerate(coefficient_table(model, table, 0.95, method).coefficients):
        touching = coefficient_table(model, table, 1 - row.p_value, method).coefficients[index]
        assert min(abs(touching.conf_low), abs(touching.conf_high)) < 1e-4


def test_the_models_own_table_tests_a_separated_coefficient_by_its_likelihood(monkeypatch):
    model = train(TABLE, "y ~ x + site")
    own = values(model.fit.coefficients, "p_value")
    profile, wald = (values(coefficient_table(model, TABLE, 0.95, m).coefficients, "p_value") for m in (None, "wald"))
    is_separated = [row.term == "sitec" for row in model.fit.coefficients]
    np.testing.assert_allclose(own, np.where(is_separated, profile, wald))
    monkeypatch.setattr("locallogit.models.global_.report.MAX_TEST_WORK", 0)
    assert [row.p_value is None for row in train(TABLE, "y ~ x + site").fit.coefficients] == is_separated


@pytest.mark.parametrize("penalty", ["auto", "firth"])
@pytest.mark.parametrize("reference", ["a", "c"])
def test_only_rows_that_rest_on_a_separated_term_are_flagged(reference, penalty):
    model = train(TABLE, f"y ~ x + relevel(factor(site), '{reference}') + ward", penalty=penalty)
    found, (_, site, ward) = ask(model, **COLUMNS), model.encoding.design.terms
    np.testing.assert_array_equal(found.flags == PENALIZED, (SITE == "c") | (WARD == "r"))
    np.testing.assert_array_equal(found.causes[:, site.columns].any(axis=1), SITE == "c")
    np.testing.assert_array_equal(found.causes[:, ward.columns].any(axis=1), WARD == "r")


def test_one_cell_of_an_interaction_is_flagged_alone_and_complete_separation_flags_all():
    old = np.where(X > 0, "old", "young")
    y = (RANDOM.random(600) < 0.4) & ~((old == "old") & (SITE == "a"))
    found = ask(train(table_of(y=y, old=old, site=SITE), "y ~ old * site"), old=old, site=SITE)
    np.testing.assert_array_equal(found.flags == PENALIZED, (old == "old") & (SITE == "a"))
    assert (ask(train(table_of(y=X > 0, x=X, o=OFFSET), "y ~ x + o"), x=[0, 3], o=[0, 1]).flags == PENALIZED).all()


def test_a_stored_model_keeps_its_flags_and_its_profile():
    model = train(TABLE, "y ~ x + site")
    state = model.state()
    restored = GlobalModel.restore(ModelState(json.loads(json.dumps(state.document)), state.arrays), None)
    np.testing.assert_array_equal(ask(restored, **COLUMNS).flags, ask(model, **COLUMNS).flags)
    assert coefficient_table(restored, TABLE, 0.9, None) == coefficient_table(model, TABLE, 0.9, None)


def test_cross_validation_refits_the_intercept_in_every_fold():
    random = np.random.default_rng(0)
    table = table_of(y=random.random(900) < 0.05, g=random.integers(0, 30, 900).astype(str))
    ratios = [evaluated((train(table, "y ~ g", penalty=penalty), table)).calibration for penalty in ("auto", "firth")]
    assert ratios[0].observed_to_expected == pytest.approx(1, abs=0.03) and ratios[1].observed_to_expected < 0.8


def test_a_model_stored_with_firths_intercept_is_cross_validated_with_it():
    state = train(TABLE, "y ~ x + site").state()
    document = {key: value for key, value in state.document.items() if key != "intercept_shift"}
    stored = GlobalModel.restore(ModelState(document, state.arrays), None)
    firth = train(TABLE, "y ~ x + site", penalty="firth")
    assert evaluated((stored, TABLE)).log_loss == pytest.approx(evaluated((firth, TABLE)).log_loss, rel=1e-9)
