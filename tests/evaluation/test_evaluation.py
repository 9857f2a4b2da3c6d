import json

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from locallogit import progress
from locallogit.analyses import cross_validation
from locallogit.analyses.scoring import score
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.models.local.kind import LocalKind
from locallogit.schemas.evaluation import EvaluateRequest
from tests.support.frames import ask
from tests.support.scoring import assert_holds, evaluated, read, simulated, subject_of, trained

FREQUENCY = {"weights": {"column": "w", "type": "frequency"}}
LOCAL = {"kind": "local", "span": 0.7}


def forecast_of(pair, **options):
    return score([subject_of(*pair)], EvaluateRequest(**options)).forecasts[0]


def refusal_of(*arguments, **options):
    with pytest.raises(Refusal) as caught:
        evaluated(*arguments, **options)
    return caught.value


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + g + offset(z)", {}),
        ("y ~ x + g", {"penalty": "firth"}),
        ("y ~ x + g", {"penalty": {"ridge": 20}, "weights": {"column": "w", "type": "sampling"}}),
        ("y ~ x + g", {"weights": {"column": "w", "type": "sampling"}, "cluster": "site"}),
        ("y ~ x + g", {"kind": "local"}),
        ("y ~ x", {**LOCAL, "match": ["g"]}),
    ],
    ids=str,
)
def test_each_fold_is_scored_by_a_fresh_fit_to_the_others(formula, options):
    frame = simulated(truth=lambda x: 1 - 2 * x**2).assign(w=1 + np.arange(300) % 7, site=np.arange(300) // 10)
    forecast = forecast_of(trained(read(frame), formula, **options), folds=3)
    for fold in range(3):
        tested = forecast.folds[0] == fold
        model, _ = trained(read(frame[~tested]), formula, **options)
        assert forecast.log_odds[0, tested] == pytest.approx(ask(model, frame[tested]).log_odds, abs=1e-4)
        assert "cluster" not in options or set(frame.site[tested]).isdisjoint(frame.site[~tested])


def test_the_window_is_chosen_again_in_each_fold(monkeypatch):
    pair, refits, train = trained(read(simulated()), "y ~ x", kind="local"), [], LocalKind.train
    monkeypatch.setattr(LocalKind, "train", lambda *given: refits.append(train(*given)) or refits[-1])
    evaluated(pair, folds=4)
    assert len({model.fit.selection.global_score for model in refits}) == 4


def test_a_fold_that_leaves_separated_rows_gets_firth_or_is_refused():
    table = read({"x": range(20), "y": [0] * 8 + [1, 0] + [1] * 10})
    result = evaluated(trained(table, "y ~ x"), folds=20)
    assert result.rows == 20
    assert result.log_loss < 0.5
    refusal = refusal_of(trained(table, "y ~ x", penalty="none"), folds=20)
    assert refusal.code == "separation"
    assert "without fold" in refusal.detail


@pytest.mark.parametrize("rare", ["0 first", "rare"])
def test_a_level_seen_only_in_the_fold_is_unscored(rare):
    frame = simulated().assign(site=np.arange(300) // 10)
    frame.loc[frame.site == 3, "g"] = rare
    result = evaluated(trained(read(frame), "y ~ x + g", cluster="site"))
    assert (result.rows, result.rows_unscored) == (290, 10)
    assert [(notice.code, "row 31" in notice.detail) for notice in result.warnings] == [("insufficient_data", True)]


def test_threads_change_nothing(monkeypatch):
    pair = trained(read(simulated()), "y ~ x + g")
    expected = evaluated(pair, repeats=2).model_dump()
    monkeypatch.setattr(cross_validation, "CELLS_WORTH_THREADS", 0)
    assert_holds(evaluated(pair, repeats=2), expected)


@pytest.mark.parametrize("basis", [{"in_sample": True}, {"repeats": 2}], ids=str)
@pytest.mark.parametrize("options", [{}, LOCAL], ids=str)
def test_a_frequency_weight_is_its_repeats(basis, options):
    frame = simulated(120).assign(w=1 + np.arange(120) % 4)
    counted = evaluated(trained(read(frame), "y ~ x", **FREQUENCY, **options), by="g", **basis)
    repeated = evaluated(trained(read(frame.loc[frame.index.repeat(frame.w)]), "y ~ x", **options), by="g", **basis)
    assert (counted.rows, counted.n, repeated.rows) == (120, 300, 300)
    apart = {"rows": True}
    assert_holds(counted, repeated.model_dump(exclude={**apart, "groups": {"__all__": apart}}), tolerance=1e-4)


def test_trials_are_shared_among_folds():
    """Two rows could not be cross-validated whole."""
    grouped = trained(read({"dose": [0, 1], "hits": [30, 70], "n": [100, 100]}), "hits ~ dose", trials="n")
    single = read({"dose": np.repeat([0, 1], 100), "hits": np.repeat([1, 0, 1, 0], [30, 70, 70, 30])})
    result = evaluated(grouped)
    assert (result.rows, result.n, result.events) == (2, 200, 100)
    assert_holds(result, evaluated(trained(single, "hits ~ dose")).model_dump(exclude={"rows"}))
    assert result.log_loss > evaluated(grouped, in_sample=True).log_loss


def test_the_scale_of_sampling_weights_is_immaterial():
    first, second = (
        evaluated(trained(read(simulated().assign(w=w)), "y ~ x", weights={"column": "w", "type": "sampling"}))
        for w in np.outer([1, 1e6], 1 + np.arange(300) % 5)
    )
    assert_holds(first, second.model_dump())
    assert sum(first.confusion.model_dump().values()) == pytest.approx(300)


def test_repeats_average_the_scores_and_add_no_precision():
    pair = trained(read(simulated()), "y ~ x + z + g")
    once, often, forecast = evaluated(pair), evaluated(pair, repeats=5), forecast_of(pair, repeats=5)
    assert len({tuple(folds) for folds in forecast.folds}) == 5
    assert often.brier == pytest.approx(((forecast.probability - forecast.sample.outcome) ** 2).mean())
    assert often.n == pytest.approx(sum(bin_.n for bin_ in often.calibration.bins)) == 300
    assert often.auc_high - often.auc_low == pytest.approx(once.auc_high - once.auc_low, rel=0.1)
    assert often.calibration.slope_std_error == pytest.approx(once.calibration.slope_std_error, rel=0.1)


def test_row_order_and_the_choice_of_event_change_no_score():
    frame = simulated()
    expected = evaluated(trained(read(frame), "y ~ x + g"), in_sample=True)
    assert_holds(evaluated(trained(read(frame[::-1]), "y ~ x + g"), in_sample=True), expected.model_dump())
    mirrored = evaluated(trained(read(frame), "y ~ x + g", event=0), in_sample=True)
    assert_holds(mirrored, expected.model_dump(include={"log_loss", "brier", "auc", "auc_low", "misclassification"}))


def test_rows_that_cannot_be_scored_are_counted():
    pair, new = trained(read(simulated()), "y ~ x + g", kind="local", bandwidth=2), simulated(50, seed=1)
    new.loc[0, "x"], new.loc[1, "y"], new.loc[2, "g"], new.loc[3, "x"] = np.nan, np.nan, "unheard of", 50
    result = evaluated(pair, read(new))
    assert (result.rows, result.rows_unscored) == (46, 4)
    assert [notice.code for notice in result.warnings] == ["incomplete_rows", "insufficient_data"]
    assert result.log_loss == pytest.approx(evaluated(pair, read(new[4:])).log_loss, rel=1e-5)


def test_held_out_data_that_is_the_training_data_says_so():
    result = evaluated(trained(read(simulated()), "y ~ x"), read(simulated()))
    assert [notice.code for notice in result.warnings] == ["not_held_out"]


def test_undefined_scores_are_null():
    frame = simulated().assign(part=lambda rows: np.where(rows.y == 1, "events", "others"))
    frame.loc[0, "part"], frame.loc[1, "part"], frame.loc[1, "x"] = None, "unscored", np.nan
    table = read(frame)
    result = evaluated(trained(table, "y ~ x"), by="part")
    json.dumps(result.model_dump(), allow_nan=False)
    events, _, unscored, missing = result.groups
    assert (events.auc, events.specificity, events.calibration.slope, events.roc) == (None, None, None, [])
    assert events.brier > 0
    assert (unscored.rows, unscored.rows_unscored, unscored.log_loss, unscored.calibration.bins) == (0, 1, None, [])
    assert (missing.value, missing.rows) == (None, 1)

    constant = evaluated(trained(table, "y ~ 1"), in_sample=True)
    assert (constant.auc, constant.calibration.slope) == (0.5, None)
    assert (constant.log_loss, constant.calibration.ici) == pytest.approx((constant.null_model.log_loss, 0), abs=1e-9)
    assert evaluated(trained(table, "y ~ 1")).auc == 0.5

    perfect = evaluated(trained(read({"x": range(12), "y": [0] * 6 + [1] * 6}), "y ~ x"), in_sample=True)
    assert (perfect.auc, perfect.auc_low, perfect.calibration.slope) == (1, None, None)


def test_bins_are_closed_on_the_right_and_the_class_needs_a_higher_risk():
    table = read({"g": list("aaaabbbb"), "y": [0, 1, 0, 1, 1, 1, 1, 0]})
    result = evaluated(trained(table, "y ~ g"), in_sample=True, bins=[0.25, 0.5])
    assert [(bin_.low, bin_.high, bin_.n) for bin_ in result.calibration.bins] == [(0.25, 0.5, 4), (0.5, 1, 4)]
    assert result.confusion.model_dump() == {"tn": 2, "fp": 1, "fn": 2, "tp": 3}


def test_the_smooth_curve_finds_miscalibration_that_the_slope_misses():
    def truth(x):
        return x + 0.7 * (x**2 - 1)

    frame = simulated(20_000, truth=truth)
    model, table = trained(read(frame), "y ~ x")
    wrong = evaluated((model, table), in_sample=True).calibration
    assert wrong.slope == pytest.approx(1)
    distance = np.abs(ask(model, frame).probability - 1 / (1 + np.exp(-truth(frame.x)))).mean()
    assert wrong.ici == pytest.approx(distance, rel=0.15)
    assert evaluated(trained(table, "y ~ x + I(x^2)"), in_sample=True).calibration.ici < distance / 5


def test_bins_are_wider_when_rows_repeat_within_clusters():
    frame = simulated(100).assign(person=range(100))
    once = evaluated(trained(read(frame), "y ~ x"), in_sample=True, bins=[0.4])
    copied = evaluated(trained(read(pd.concat([frame] * 9)), "y ~ x", cluster="person"), in_sample=True, bins=[0.4])
    limits = [bin_.model_dump(include={"conf_low", "conf_high"}) for bin_ in once.calibration.bins]
    assert_holds(copied.calibration.bins, limits, tolerance=0.01)


def test_refusals():
    frame = simulated()
    pair = trained(read(frame), "y ~ x + g")
    assert refusal_of(pair, by="nope").code == "unknown_column"
    assert refusal_of(pair, by="z").code == "limit_exceeded"
    assert refusal_of(pair, folds=300, repeats=100).code == "limit_exceeded"
    assert refusal_of(pair, limits=Limits(max_scored_rows=500), repeats=2).code == "limit_exceeded"
    assert refusal_of(pair, read(frame.drop(columns="x"))).code == "missing_column"
    assert refusal_of(pair, read(frame.assign(g="other"))).code == "unknown_level"
    assert refusal_of(pair, read(frame.assign(y=frame.y + 1))).code == "invalid_outcome"
    assert refusal_of(trained(read({"x": range(9), "y": np.eye(9)[4]}), "y ~ x")).code == "invalid_outcome"


@pytest.mark.parametrize(
    "options",
    [{"in_sample": True, "dataset_id": "d"}, {"in_sample": True, "folds": 5}, {"bins": [0.5, 0.2]}, {"bins": [2]}],
    ids=str,
)
def test_options_that_conflict(options):
    with pytest.raises(ValidationError):
        EvaluateRequest(**options)


def test_progress_and_cancelling():
    pair, watcher = trained(read(simulated()), "y ~ x"), progress.Watcher()
    with progress.watched_by(watcher):
        evaluated(pair)
        assert watcher.fraction == pytest.approx(1)
        watcher.cancelled = True
        with pytest.raises(progress.Cancelled):
            evaluated(pair)


def test_an_auc_that_had_to_pool_its_folds_says_so():
    pair = trained(read(simulated(60)), "y ~ z")
    assert [warning.code for warning in evaluated(pair, folds=60).warnings] == ["auc_pooled"]
    assert evaluated(pair, folds=5).warnings == []
