"""Gaps, levels, weights and clusters."""

import numpy as np
import pandas as pd
import pytest

from locallogit.errors import Refusal
from tests.additive.support import additive, answers, draw, terms_of, with_outcome
from tests.support.scoring import compared, evaluated, read, trained


@pytest.fixture(scope="module")
def gappy():
    """`a` is missing in a fifth of the rows, which are the sicker, `b` in three, and `sex` in a tenth."""
    random, frame = np.random.default_rng(3), draw(lambda rows: rows.a, 6000)
    gaps = random.random(6000) < 0.2
    frame = with_outcome(frame, np.where(gaps, 1.5, frame.a)).assign(a=frame.a.mask(gaps))
    frame.loc[:2, "b"] = np.nan
    return frame.assign(sex=random.choice(["f", "m", "m", None], 6000, p=[0.3, 0.3, 0.3, 0.1]))


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ log(a + 3) + I(b * 2) + c + factor(sex)"])
@pytest.mark.parametrize("form", [list, pd.DataFrame])
def test_a_gap_is_answered_where_training_had_enough_of_them(gappy, formula, form):
    model, row = additive(gappy, formula), {"a": 0, "b": 0, "c": 0, "sex": "f"}
    assert (model.fit.rows_used, model.fit.rows_dropped) == (6000, 0)
    rows = [row, *(row | {name: None} for name in ("a", "sex", "b", "c")), row | {"a": None, "c": None}]
    records = answers(model, form(rows)).records()
    assert [(record["status"], record["flags"], record["causes"]) for record in records] == [
        ("ok", (), ()),
        ("ok", ("missing_value",), ("a",)),
        ("ok", ("missing_value",), ("sex",)),
        ("missing_input", (), ("b",)),
        ("missing_input", (), ("c",)),
        ("missing_input", (), ("c",)),
    ]
    assert records[1]["log_odds"] == pytest.approx(1.5, abs=0.2) and records[3]["probability"] is None


def test_a_row_with_a_gap_explains_its_other_columns_against_the_commonest_level(gappy):
    found = answers(additive(gappy), [{"a": None, "b": 0, "c": 0, "sex": "f"}], explain=True)
    ratios = {term["term"]: term["odds_ratio"] for term in found.records()[0]["explanation"]["terms"]}
    assert ratios == {"a": None, **dict.fromkeys(["b", "c", "sexf"], pytest.approx(1, abs=0.15))}


def test_only_a_missing_outcome_drops_a_row(gappy):
    assert additive(gappy.assign(y=gappy.y.mask(gappy.index < 7))).fit.rows_dropped == 7


def test_cross_validation_scores_the_rows_with_gaps_and_a_comparison_those_that_both_can(gappy):
    table = read(gappy[:1500])
    ours, ordinary = trained(table, "y ~ a + c", kind="additive"), trained(table, "y ~ a + c")
    scores = evaluated(ours, folds=3)
    assert scores.rows == 1500 and scores.calibration.slope == pytest.approx(1, abs=0.15)
    assert compared([ours, ordinary], folds=3).rows == gappy.a[:1500].count()


@pytest.fixture(scope="module")
def postcodes():
    random = np.random.default_rng(4)
    effects, codes = random.normal(0, 0.6, 150), random.integers(0, 150, 9000)
    frame = pd.DataFrame(
        {"zip": [f"z{code}" for code in codes], "number": codes, "size": random.choice(list("SML"), 9000)}
    )
    return with_outcome(frame, effects[codes] - 1), effects


@pytest.mark.parametrize("form", [list, pd.DataFrame])
@pytest.mark.parametrize("term", ["zip", "factor(number)"])
def test_a_new_level_gets_the_average_with_the_levels_spread(postcodes, term, form):
    model = additive(postcodes[0], f"y ~ {term} + size")
    record = answers(model, form([{"zip": "z999", "number": 77.5, "size": "S"}])).records()[0]
    assert record["flags"] == ("unseen_level",) and record["causes"] == (model.encoding.design.terms[0].variables)
    assert record["log_odds"] == pytest.approx(postcodes[1].mean() - 1, abs=0.1)
    assert record["log_odds_std_error"] == pytest.approx(0.6, abs=0.12)
    with pytest.raises(Refusal, match="XL") as refusal:
        answers(model, form([{"zip": "z1", "number": 1, "size": "XL"}]))
    assert refusal.value.code == "unknown_level"


def test_levels_are_shrunk_and_so_are_nearer_the_truth_than_their_own_rates(postcodes):
    frame, effects = postcodes
    rates = frame.groupby("number").y.mean()
    found = answers(additive(frame, "y ~ zip"), [{"zip": f"z{code}"} for code in range(150)])
    truth = 1 / (1 + np.exp(1 - effects))
    assert ((found.probability - truth) ** 2).mean() < 0.95 * ((rates - truth) ** 2).mean()
    assert ((found.conf_low < truth) & (truth < found.conf_high)).mean() > 0.9


def test_held_out_rows_with_new_levels_are_scored(postcodes):
    frame = postcodes[0]
    pair = trained(read(frame[frame.number < 100]), "y ~ zip", kind="additive")
    assert evaluated(pair, read(frame[frame.number >= 100])).rows_unscored == 0


def test_counts_and_trials_are_repeated_rows():
    frame = draw(lambda rows: np.sin(2 * rows.a) + rows.a * rows.b, 5000, columns="ab").round(0)
    counted = frame.value_counts().rename("n").reset_index()
    tallied = frame.groupby(["a", "b"]).y.agg(y="sum", n="size").reset_index()
    expected = answers(additive(frame), frame[:50]).numbers
    for model in (additive(counted, weights={"column": "n", "type": "frequency"}), additive(tallied, trials="n")):
        np.testing.assert_allclose(answers(model, frame[:50]).numbers, expected, rtol=1e-6, atol=1e-8)


@pytest.mark.parametrize("people", [600, 5000])
def test_copies_within_a_cluster_add_no_certainty_and_no_wiggle(people):
    frame = draw(lambda rows: np.sin(2 * rows.a), people).reset_index(names="person")
    once = additive(frame, "y ~ a + b + c")
    copied = additive(pd.concat([frame] * 6), "y ~ a + b + c", cluster="person")
    first, second = answers(once, frame[:200]), answers(copied, frame[:200])
    assert second.log_odds_std_error.mean() == pytest.approx(first.log_odds_std_error.mean(), rel=0.2)
    assert np.abs(second.log_odds - first.log_odds).mean() < 0.5 * first.log_odds_std_error.mean()
    assert sum(term.effective_df for term in copied.fit.terms) < 1.3 * sum(t.effective_df for t in once.fit.terms)


def test_sampling_weights_undo_the_sampling_and_widen_the_interval():
    population = draw(lambda rows: rows.a - 2, 30_000)
    sample = population[(population.y == 1) | (population.index % 8 == 0)]
    sample = sample.assign(w=np.where(sample.y == 1, 10, 80))
    model = additive(sample, "y ~ a + b", weights={"column": "w", "type": "sampling"})
    found = answers(model, [{"a": 0.5, "b": 0}])
    assert found.conf_low[0] < 1 / (1 + np.exp(1.5)) < found.conf_high[0] < found.conf_low[0] + 0.06
    assert terms_of(model)["b"].importance < 0.06
