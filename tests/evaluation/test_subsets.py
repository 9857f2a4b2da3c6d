"""A subset gives what the same rows would give as a dataset of their own, except in a survey's variance."""

import numpy as np
import pytest

from locallogit.errors import Refusal
from locallogit.models.kinds import restore_model
from tests.support.frames import ask
from tests.support.scoring import assert_holds, compared, evaluated, read, simulated, trained

QUERIES = {"x": [-1.0, 0.3], "z": [0.5, 1.0]}


def warnings_of(answer):
    return {notice.code: notice.detail for notice in answer.warnings}


@pytest.mark.parametrize(
    ("formula", "options"),
    [("y ~ ns(x, 3) + z", {}), ("y ~ x + z", {"kind": "additive"}), ("y ~ x + z", {"kind": "local", "span": 0.7})],
)
def test_a_fit_learns_nothing_from_the_other_rows(formula, options):
    frame = simulated(500)
    frame.loc[:20, "g"] = None
    part = frame[(frame.x > -1.2) & frame.g.isin(["a", "b"])]
    model, table = trained(read(frame), formula, subset='x > -1.2 & g != "c"', **options)
    alone = trained(read(part), formula, **options)
    assert (model.fit.rows_used, model.fit.rows_dropped) == (len(part), 0)
    for same in (model, restore_model(model.state(), lambda: table)):
        np.testing.assert_allclose(ask(same, QUERIES).numbers, ask(alone[0], QUERIES).numbers, rtol=1e-9)
    assert_holds(evaluated((model, table), folds=3), evaluated(alone, folds=3).model_dump())


def test_an_outcome_may_take_other_values_outside_the_subset():
    frame = simulated().assign(y=lambda frame: np.where(frame.g == "c", "unsure", np.where(frame.y, "yes", "no")))
    pair = trained(read(frame), "y ~ x + g", subset='y != "unsure"')
    assert evaluated(pair).rows == pair[0].fit.rows_used == (frame.g != "c").sum()


def test_the_rest_of_a_dataset_can_be_held_out():
    frame = simulated()
    pair = trained(table := read(frame), "y ~ x", subset='g == "a"')
    rest = evaluated(pair, table, subset='g != "a"', by="g")
    assert_holds(rest, evaluated(pair, read(frame[frame.g != "a"]), by="g").model_dump())
    assert rest.warnings == []
    assert warnings_of(evaluated(pair, table))["not_held_out"].startswith(f"{(frame.g == 'a').sum()} of the 300 rows")
    with pytest.raises(Refusal, match="No training row") as refused:
        evaluated(pair, subset='g != "a"')
    assert "dataset_id" in refused.value.hint


def test_cross_validation_refits_to_all_training_rows_and_scores_the_subset():
    pair = trained(read(simulated()), "y ~ x")
    group = evaluated(pair, by="g").groups[1].model_dump(exclude={"value"})
    assert_holds(evaluated(pair, subset='g == "b"'), group)


def test_models_of_different_subsets_are_compared_on_the_rows_that_they_share():
    frame = simulated()
    table = read(frame)
    comparison = compared([trained(table, "y ~ x"), trained(table, "y ~ x", subset="z > 0")], subset='g != "a"')
    assert (comparison.rows, comparison.rows_unscored) == (((frame.z > 0) & (frame.g != "a")).sum(), 0)
    assert comparison.warnings == []


def test_a_domain_keeps_the_whole_design_in_its_variance():
    frame = simulated(400).assign(stratum=np.arange(400) // 100, psu=np.arange(400) // 50)
    design = {"cluster": "psu", "strata": "stratum"}
    part = frame[frame.psu != 0]
    with pytest.raises(Refusal, match="only one cluster") as refused:
        trained(read(part), "y ~ 1", **design)
    assert "`subset`" in refused.value.hint

    (intercept,) = trained(read(frame), "y ~ 1", subset="psu != 0", **design)[0].fit.coefficients
    rate = part.y.mean()
    totals = np.bincount(part.psu, part.y - rate).reshape(4, 2)
    expected = np.linalg.norm(totals[:, 0] - totals[:, 1]) / (len(part) * rate * (1 - rate))
    assert intercept.std_error == pytest.approx(expected)
    assert trained(read(part), "y ~ 1", subset="stratum > 0", **design)[0].fit.rows_used == 300


@pytest.mark.parametrize(
    ("subset", "code", "words"),
    [
        ("x = 1", "invalid_formula", "In `subset`: The condition cannot be read at character 3"),
        ("", "invalid_formula", "ends too soon"),
        ("x + 1", "invalid_formula", "must be true or false"),
        ("TRUE", "invalid_formula", "uses no column"),
        ('g == "d"', "invalid_formula", "not among the known levels"),
        ("w > 1", "unknown_column", "no column 'w'"),
        ("x > 99", "invalid_request", "None of the 300 rows"),
        ("x > 1 &" * 2000, "limit_exceeded", "characters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_subset_is_refused_with_its_cause(subset, code, words):
    with pytest.raises(Refusal, match=words) as refused:
        trained(read(simulated()), "y ~ x", subset=subset)
    assert refused.value.code == code


def test_dropped_rows_are_told_with_event_rates_and_every_column():
    frame = simulated(100).assign(y=np.arange(100) % 4 == 0)
    for row, name in enumerate("abcdef"):
        frame[name] = np.random.default_rng(row).normal(size=100)
        frame.loc[4 * row, name] = None
    frame.loc[[0, 1], "z"] = None
    model, _ = trained(read(frame), "y ~ a + b + c + d + e + f + is.na(z)")
    assert warnings_of(model.fit)["rows_dropped"] == (
        "6 of 100 rows were dropped for a missing value: a in 1, b in 1, c in 1, d in 1, e in 1, f in 1. "
        "The event rate is 100% in those dropped, and 20.2% in those kept."
    )


def test_the_event_rate_of_dropped_rows_counts_trials_with_a_known_outcome():
    table = read({"s": [1, 2, 3, 9, None], "n": [10] * 5, "x": [1, 2, 4, None, 5]})
    detail = warnings_of(trained(table, "s ~ x", trials="n")[0].fit)["rows_dropped"]
    assert detail.endswith("90% in the 1 dropped whose outcome is known, and 20% in those kept.")


def test_unscored_rows_are_counted_by_cause():
    frame = simulated().assign(z=lambda frame: np.exp(frame.z), w=1)
    pair = trained(read(frame), "y ~ x + log(z) + g", weights={"column": "w", "type": "frequency"})
    frame.loc[1:4, "x"], frame.loc[4:7, "g"], frame.loc[8:9, "z"], frame.loc[10, "w"] = None, "new", 0, 0
    assert warnings_of(evaluated(pair, read(frame)))["incomplete_rows"].startswith(
        "10 of 300 rows were not scored, the first being row 2: 4 with a missing value (x in 4); "
        "3 with a level that training never saw (g in 3); 2 with a value for which the formula is undefined "
        "(log(z) in 2); 1 with no weight or no trials."
    )
