"""Recalibrated models, against statsmodels, against their own parents, and by simulation."""

import json

import numpy as np
import pytest
import statsmodels.api as sm

from locallogit.analyses.residuals import residuals
from locallogit.errors import Refusal
from locallogit.models.base import ModelState
from locallogit.models.kinds import restore_model
from locallogit.models.prediction import predict
from locallogit.schemas.predictions import PredictOptions
from tests.benchmarks.recalibration import coverage
from tests.support.scoring import evaluated, read, recalibrated, simulated, trained

OLD, NEW = simulated(600), simulated(500, seed=1, truth=lambda x: 0.6 * x + 0.4)
KINDS = [{"kind": "global"}, {"kind": "local", "span": 0.8}, {"kind": "local"}, {"kind": "additive"}]


def asked(model, frame=NEW[:5], simultaneous=False, **options):
    return predict(model, model.encoding.queries(read(frame)), PredictOptions(**options), simultaneous=simultaneous)


@pytest.fixture(scope="module", params=KINDS, ids=["global", "window", "default local", "additive"])
def parent(request):
    return trained(read(OLD), "y ~ x + z + g", **request.param)


def test_the_line_is_a_regression_on_the_parents_log_odds(parent):
    old = asked(parent[0], NEW).log_odds
    with_slope = sm.GLM(NEW.y, sm.add_constant(old), sm.families.Binomial()).fit()
    shifted = sm.GLM(NEW.y, np.ones(len(old)), sm.families.Binomial(), offset=old).fit()
    for method, reference in (("slope", with_slope), ("intercept", shifted)):
        model, _ = recalibrated(parent, read(NEW), method=method)
        line = model.fit.recalibration
        assert asked(model, NEW).probability == pytest.approx(reference.fittedvalues.to_numpy(), abs=1e-5)
        errors = [error for error in (line.intercept_std_error, line.slope_std_error) if error is not None]
        assert errors == pytest.approx(list(reference.bse), rel=1e-4)


def test_a_restored_model_answers_alike_and_reads_rows_only_if_local(parent):
    model, _ = recalibrated(parent, read(NEW), method="slope", subset="z > -1")
    state, loads = model.state(), []
    document = json.loads(json.dumps(state.document, allow_nan=False))
    restored = restore_model(ModelState(document, state.arrays), lambda: loads.append(1) or parent[1])
    assert asked(restored, explain=True).records() == asked(model, explain=True).records()
    assert bool(loads) == (parent[0].fit.kind == "local")
    assert model.fit.rows_used == (NEW.z > -1).sum()


def test_odds_ratios_are_the_parents_to_the_power_of_the_slope(parent):
    old = asked(parent[0], explain=True).estimates.slopes
    shifted, _ = recalibrated(parent, read(NEW))
    np.testing.assert_allclose(asked(shifted, explain=True).estimates.slopes, old, atol=1e-9)
    model, _ = recalibrated(parent, read(NEW), method="slope")
    new = asked(model, explain=True).estimates.slopes
    np.testing.assert_allclose(new[..., 0], model.fit.recalibration.slope * old[..., 0], atol=1e-9)


@pytest.mark.parametrize("kind", ["global", "additive"])
def test_contributions_add_up_and_a_sum_of_one_row_has_that_rows_error(kind):
    model, _ = recalibrated(trained(read(OLD), "y ~ x + z + g", kind=kind), read(NEW), method="slope")
    queries, found = model.encoding.queries(read(NEW[:5])), asked(model)
    parts = model.contributions(queries)
    assert parts.baseline + parts.log_odds.sum(axis=1) == pytest.approx(found.log_odds)
    error = np.linalg.norm(model.summed_loadings(queries, np.eye(5)[2]))
    assert error == pytest.approx(found.log_odds_std_error[2])


def test_a_band_is_wider_than_the_intervals(parent):
    model, _ = recalibrated(parent, read(NEW), method="slope")
    assert (asked(model, simultaneous=True).conf_high > asked(model).conf_high).all()


def test_an_offset_is_multiplied_too():
    model, _ = recalibrated(trained(read(OLD), "y ~ z + offset(x)"), read(NEW), method="slope")
    terms = {term["term"]: term for term in asked(model, explain=True).records()[0]["explanation"]["terms"]}
    line = model.fit.recalibration
    assert np.log(terms["x"]["odds_ratio"]) == pytest.approx(line.slope)
    assert np.log(terms["x"]["odds_ratio_high"]) == pytest.approx(line.slope + 1.96 * line.slope_std_error, rel=0.01)


def test_a_new_slope_on_one_predictor_is_a_new_fit_with_none_of_the_parents_error():
    model, _ = recalibrated(trained(read(OLD[:60]), "y ~ x"), read(NEW), method="slope")
    fresh, _ = trained(read(NEW), "y ~ x")
    np.testing.assert_allclose(asked(model).numbers, asked(fresh).numbers, rtol=1e-6)
    slopes = [asked(one, explain=True).estimates.slopes for one in (model, fresh)]
    np.testing.assert_allclose(*slopes, rtol=1e-5)


def test_clusters_and_sampling_weights_give_the_line_a_sandwich():
    design = {"cluster": "site", "weights": {"column": "w", "type": "sampling"}}
    old, new = (frame.assign(site=frame.index % 40, w=1 + frame.index % 3) for frame in (OLD, NEW))
    model, _ = recalibrated(trained(read(old), "y ~ x", **design), read(new), method="slope")
    fresh, _ = trained(read(new), "y ~ x", **design)
    assert asked(model).log_odds_std_error == pytest.approx(asked(fresh).log_odds_std_error, rel=1e-6)


def test_a_second_slope_leaves_no_trace_of_the_first(parent):
    first = recalibrated(parent, read(simulated(200, seed=2)), method="slope")
    twice, once = (recalibrated(pair, read(NEW), method="slope")[0] for pair in (first, parent))
    np.testing.assert_allclose(asked(twice).numbers, asked(once).numbers, rtol=1e-6)
    assert twice.base is parent[0]


def test_cross_validation_refits_the_line_without_each_fold():
    parent, new = trained(read(OLD), "y ~ x + z"), NEW[:40]
    losses = []
    for row in new.index:
        risk = asked(recalibrated(parent, read(new.drop(row)), method="slope")[0], new).probability[row]
        losses.append(-np.log(risk if new.y[row] else 1 - risk))
    scores = evaluated(recalibrated(parent, read(new), method="slope"), folds=40)
    assert scores.log_loss == pytest.approx(np.mean(losses))


def test_rows_that_the_parent_cannot_read_are_dropped_and_counted():
    new = NEW.assign(g=NEW.g.mask(NEW.index < 3, "other"), x=NEW.x.mask(NEW.index > 497))
    model, table = recalibrated(trained(read(OLD), "y ~ x + g"), read(new))
    assert (model.fit.rows_used, model.fit.rows_dropped) == (495, 5)
    assert "2 with a missing value (x in 2); 3 with a level" in model.fit.warnings[0].detail
    assert len(residuals(model, table, "response")) == evaluated((model, table)).rows == 495


def test_the_parents_own_rows_are_not_new_even_in_cross_validation():
    parent = trained(read(OLD), "y ~ x", subset="z > 0")
    assert [one.code for one in evaluated(recalibrated(parent, parent[1])).warnings] == ["not_held_out"]
    assert not recalibrated(parent, parent[1], subset="z <= 0")[0].fit.warnings


def test_a_reversed_outcome_is_warned_of_and_keeps_its_limits_in_order():
    model, _ = recalibrated(trained(read(OLD), "y ~ x"), read(NEW.assign(y=1 - NEW.y)), method="slope")
    found = asked(model)
    assert [one.code for one in model.fit.warnings] == ["ranking_reversed"]
    assert ((found.conf_low < found.probability) & (found.probability < found.conf_high)).all()


@pytest.mark.parametrize(
    ("formula", "outcome", "words"),
    [("y ~ x", 0, "both events"), ("y ~ x", (NEW.x > 0) * 1, "separate"), ("y ~ 1", NEW.y, "no slope")],
)
def test_a_line_that_does_not_exist_is_refused(formula, outcome, words):
    with pytest.raises(Refusal) as caught:
        recalibrated(trained(read(OLD), formula), read(NEW.assign(y=outcome)), method="slope")
    assert words in caught.value.detail


@pytest.mark.parametrize(("kind", "runs"), [("global", 300), ("additive", 60)])
def test_intervals_cover(kind, runs):
    share, _ = coverage(kind, "slope", (500, 1000), runs)
    assert 0.93 <= share <= 0.97
