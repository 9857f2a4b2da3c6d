import numpy as np
import pandas as pd
import pytest

from locallogit.analyses.scoring import score
from locallogit.errors import Refusal
from locallogit.schemas.evaluation import BasisOptions
from tests.support.frames import ask
from tests.support.scoring import assert_holds, compared, evaluated, read, simulated, subject_of, trained


def test_a_local_model_wins_on_a_hump_with_the_folds_of_an_evaluation():
    table = read(simulated(600, truth=lambda x: 1 - x**2))
    models = [trained(table, "y ~ x"), trained(table, "y ~ x", kind="local", span=0.5), trained(table, "y ~ z")]
    result = compared(models, seed=3)
    assert [(pair.model_id, pair.baseline_id) for pair in result.differences] == [
        ("m1", "m0"),
        ("m2", "m0"),
        ("m2", "m1"),
    ]
    local = result.differences[0]
    assert local.log_loss.conf_high < 0 < local.auc.conf_low
    assert local.brier.difference == pytest.approx(result.models[1].brier - result.models[0].brier)
    alone = evaluated(models[1], seed=3).model_dump(include={"log_loss", "brier", "auc", "auc_low"})
    assert_holds(result.models[1], alone)


def test_one_model_in_two_guises_shows_no_difference():
    table = read(simulated())
    (pair,) = compared([trained(table, "y ~ x"), trained(read(simulated()), "y ~ I(3 * x + 1)")]).differences
    assert (pair.log_loss.difference, pair.auc.difference) == pytest.approx((0, 0), abs=1e-8)
    assert pair.log_loss.p_value is pair.auc.p_value is None


def test_only_shared_rows_are_scored_but_each_model_learns_from_all_its_own():
    frame = simulated()
    frame.loc[:19, "x"], frame.loc[10:39, "z"] = np.nan, np.nan
    table = read(frame)
    models = [trained(table, "y ~ x"), trained(table, "y ~ z")]
    result = compared(models)
    assert (result.rows, result.rows_unscored, [model.rows_unscored for model in result.models]) == (260, 40, [20, 30])

    scoring = score([subject_of(*pair) for pair in models], BasisOptions(folds=290))
    assert scoring.source_rows.tolist() == list(range(40, 300))
    for forecast, formula in zip(scoring.forecasts, ("y ~ x", "y ~ z"), strict=True):
        without_last, _ = trained(read(frame[:-1]), formula)
        assert forecast.log_odds[0, -1] == pytest.approx(ask(without_last, frame[-1:]).log_odds[0], abs=1e-6)


def test_neither_repeats_nor_copies_within_a_cluster_shrink_the_error():
    def error(frame, repeats=1, **options):
        models = [trained(read(frame), formula, **options) for formula in ("y ~ z", "y ~ x")]
        return compared(models, repeats=repeats).differences[0].log_loss.std_error

    frame = simulated().assign(person=range(300))
    assert error(frame, repeats=9) == pytest.approx(error(frame), rel=0.05)
    assert error(pd.concat([frame] * 4), cluster="person") == pytest.approx(error(frame), rel=0.05)
    assert error(frame.assign(w=4), weights={"column": "w", "type": "frequency"}) == pytest.approx(
        error(frame) / 2, rel=0.05
    )


@pytest.mark.parametrize(
    ("formula", "options", "named"),
    [
        ("other ~ x", {}, "outcome"),
        ("y ~ x", {"event": 0}, "event"),
        ("y ~ x", {"weights": {"column": "w", "type": "frequency"}}, "weights"),
        ("y ~ x", {"cluster": "w"}, "cluster"),
    ],
)
def test_models_of_different_things_are_refused(formula, options, named):
    table = read(simulated().assign(other=np.arange(300) % 2, w=1 + np.arange(300) % 9))
    with pytest.raises(Refusal, match=f"differ in `{named}`"):
        compared([trained(table, "y ~ x"), trained(table, formula, **options)], table)


def test_models_of_different_datasets_need_held_out_data():
    models = [trained(read(simulated(seed=seed)), "y ~ x") for seed in (0, 1)]
    with pytest.raises(Refusal, match="different datasets"):
        compared(models)
    new = read(simulated(seed=2))
    assert [model.brier for model in compared(models, new).models] == [evaluated(pair, new).brier for pair in models]
