"""The table of thresholds, against plain counting and statsmodels' Wilson interval."""

import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from locallogit.engine.scoring.thresholds import Classes
from locallogit.models.prediction import predict
from locallogit.schemas.predictions import PredictOptions
from tests.support.scoring import assert_holds, compared, evaluated, observed, read, simulated, trained

FRAME = simulated(400)


def predicted(pair, **options):
    return predict(pair[0], pair[0].encoding.queries(pair[1]), PredictOptions(**options))


def test_each_threshold_is_counted_in_the_order_asked_for():
    pair, y = trained(read(FRAME), "y ~ x"), FRAME.y.to_numpy() == 1
    table = evaluated(pair, in_sample=True, thresholds=[0.5, 0.2, 0.5], conf_level=0.9).thresholds
    assert [row.threshold for row in table] == [0.5, 0.2, 0.5]
    for row in table:
        treated, odds = predicted(pair).probability > row.threshold, row.threshold / (1 - row.threshold)
        shares = {"sensitivity": treated[y], "specificity": ~treated[~y], "ppv": y[treated], "npv": ~y[~treated]}
        for name, right in shares.items():
            low, high = proportion_confint(right.sum(), len(right), 0.1, "wilson")
            assert_holds(row, {name: right.mean(), f"{name}_low": low, f"{name}_high": high})
        assert row.net_benefit == pytest.approx(np.mean(treated & y) - odds * np.mean(treated & ~y))
        assert row.net_benefit_all == pytest.approx(y.mean() - odds * (1 - y.mean()))


def test_a_risk_at_the_threshold_is_not_treated():
    classes = Classes.count(observed(np.array([True, True])), np.array([0.5, 0.6]), np.array([0.5]))
    assert (classes.fn, classes.tp) == (1, 1)


def test_a_threshold_that_no_one_passes_has_no_positive_predictive_value():
    (row,) = evaluated(trained(read(FRAME), "y ~ x"), thresholds=[0.999]).thresholds
    assert (row.ppv, row.ppv_low, row.sensitivity, row.net_benefit) == (None, None, 0, 0)


def test_counts_act_as_repeated_rows_and_clusters_as_single_ones():
    frame = FRAME.assign(n=3, person=FRAME.index)
    repeated = read(frame.loc[frame.index.repeat(3)])

    def at_a_third(table, **design):
        return evaluated(trained(table, "y ~ x", **design), in_sample=True, thresholds=[0.33]).thresholds[0]

    counted = at_a_third(read(frame), weights={"column": "n", "type": "frequency"})
    assert_holds(counted, at_a_third(repeated).model_dump())
    assert_holds(at_a_third(repeated, cluster="person"), at_a_third(read(frame)).model_dump(), tolerance=2e-3)


def test_the_grid_suits_a_rare_outcome():
    pair = trained(read(simulated(20_000, truth=lambda x: x - 6)), "y ~ x")
    grid = [row.threshold for row in evaluated(pair, in_sample=True).thresholds]
    assert 8 <= len(grid) <= 20
    assert grid[-2] < np.quantile(predicted(pair).probability, 0.99) <= grid[-1] < 0.05


def test_a_stored_threshold_is_the_default_and_can_be_overruled():
    pair = trained(read(FRAME), "y ~ x", threshold=0.123)
    scores = evaluated(pair, by="g")
    assert (scores.threshold, evaluated(pair, threshold=0.5).threshold) == (0.123, 0.5)
    assert [row.sensitivity for row in scores.thresholds if row.threshold == 0.123] == [scores.sensitivity]
    assert all(len(group.thresholds) == len(scores.thresholds) for group in scores.groups)
    assert (predicted(pair).threshold, predicted(pair, threshold=0).threshold) == (0.123, 0)


def test_a_comparison_has_each_models_net_benefit():
    pairs = [trained(read(FRAME), formula) for formula in ("y ~ z", "y ~ x")]
    found = compared(pairs, thresholds=[0.4]).models
    assert [model.thresholds for model in found] == [evaluated(pair, thresholds=[0.4]).thresholds for pair in pairs]
    assert found[1].thresholds[0].net_benefit > found[0].thresholds[0].net_benefit
