"""Curves and pairs, against the truth that made the data."""

import numpy as np
import pytest

from locallogit.errors import Refusal
from locallogit.progress import Cancelled, Watcher, watched_by
from tests.additive.support import additive, answers, draw, terms_of, with_outcome
from tests.support.frames import ask
from tests.support.scoring import read, trained


def curved(frame):
    return np.sin(2 * frame.a) + 0.6 * frame.b


@pytest.fixture(scope="module")
def model():
    return additive(draw(curved, 20_000))


def test_curves_are_found_and_the_intervals_hold_them(model):
    rows = draw(curved, 500, seed=5)
    found = answers(model, rows)
    assert np.abs(found.log_odds - curved(rows)).mean() < 0.05
    assert (np.abs(found.log_odds - curved(rows)) < 1.96 * found.log_odds_std_error).mean() > 0.85
    assert found.log_odds_std_error.mean() < 0.08


def test_terms_say_how_large_and_how_curved_each_effect_is(model):
    terms = terms_of(model)
    assert list(terms)[2:] == ["c"]
    assert terms["a"].importance == pytest.approx(0.66, abs=0.05) and terms["a"].effective_df > 3
    assert terms["b"].importance == pytest.approx(0.69, abs=0.05) and terms["b"].effective_df < 3
    assert terms["c"].importance < 0.04


def test_an_explanation_is_the_slope_of_the_predictions(model):
    row = {"a": 0.2, "b": 1.0, "c": 0.0}
    terms = answers(model, [row], explain=True).records()[0]["explanation"]["terms"]
    ends = answers(model, [row | {"a": 0.19}, row | {"a": 0.21}]).log_odds
    assert np.log(terms[0]["odds_ratio"]) == pytest.approx((ends[1] - ends[0]) / 0.02, rel=0.02)
    assert terms[0]["odds_ratio_low"] < np.exp(2 * np.cos(0.4)) < terms[0]["odds_ratio_high"]
    assert terms[1]["odds_ratio_low"] < np.exp(0.6) < terms[1]["odds_ratio_high"]


def test_the_slope_at_the_edge_is_that_within_the_data_and_there_is_none_beyond(model):
    edge = model.encoding.inputs["b"].max
    records = answers(model, [{"a": 0, "b": b, "c": 0} for b in (edge - 1e-3, edge, edge + 1)], explain=True).records()
    inside, at_edge, beyond = (record["explanation"]["terms"][1]["odds_ratio"] for record in records)
    assert at_edge == pytest.approx(inside, rel=0.01) and beyond is None


def test_beyond_the_data_the_curve_is_level_and_the_interval_grows(model):
    found = answers(model, [{"a": 0, "b": b, "c": 0} for b in (2, 3, 6, 1e300)])
    assert np.ptp(found.log_odds) < 1e-3 and (np.diff(found.log_odds_std_error) > 0.5).all()
    assert found.conf_high[2] > 1 / (1 + np.exp(-0.6 * 6))
    assert all("extrapolated" in record["flags"] for record in found.records()[1:])


def test_a_row_gets_the_same_answer_alone_and_in_a_batch(model):
    rows = draw(curved, 3000, seed=2)
    together, alone = answers(model, rows), answers(model, rows.iloc[[2999]].to_dict("records"))
    np.testing.assert_allclose(alone.numbers[:, 0], together.numbers[:, -1], rtol=1e-10)


def test_a_band_is_wider_than_the_intervals(model):
    grid = {"a": np.linspace(-1.9, 1.9, 50), "b": np.zeros(50), "c": np.zeros(50)}
    band, pointwise = ask(model, grid, simultaneous=True), ask(model, grid)
    ratios = (band.estimates.high - band.log_odds) / (pointwise.estimates.high - pointwise.log_odds)
    assert 1.25 < ratios.min() <= ratios.max() < 1.7


@pytest.mark.parametrize(
    "spoil", [np.exp, lambda x: np.exp(4 * x), lambda x: np.where(x > 1.99, 1e12, x), lambda x: x * 1e-200]
)
def test_skew_and_far_values_do_no_harm(spoil):
    frame, rows = draw(curved), draw(curved, 300, seed=3)
    found = ask(additive(frame.assign(a=spoil(frame.a))), rows.assign(a=spoil(rows.a)))
    assert np.abs(found.log_odds - curved(rows)).mean() < 0.15


def test_a_pair_is_found_and_named_in_the_order_of_the_formula():
    frame = draw(lambda rows: rows.a * rows.d + rows.b, columns="abcde")
    model = additive(frame, "y ~ e + d + c + b + a")
    assert model.fit.terms[0].term == "d:a"
    assert answers(model, [{"a": 1.2, "b": 0, "c": 0, "d": -1.2, "e": 0}]).log_odds[0] == pytest.approx(-1.44, abs=0.3)
    assert not any(":" in term for term in terms_of(additive(frame, interactions="none")))


def test_few_tables_without_a_pair_are_given_one():
    models = [additive(draw(curved, 1500, seed, "abcdef")) for seed in range(20)]
    assert sum(any(":" in term for term in terms_of(model)) for model in models) <= 4


@pytest.mark.parametrize(
    ("formula", "term"), [("y ~ a * b + c", "a:b"), ("y ~ c + a:b", "a:b"), ("y ~ a:b:c", "a:b:c")]
)
def test_an_interaction_in_the_formula_is_included(formula, term):
    frame = draw(lambda rows: rows[term.split(":")].prod(axis=1))
    model = additive(frame, formula, interactions="none")
    assert model.fit.terms[0].term == term
    assert answers(model, [{"a": 1, "b": -1, "c": 1}]).log_odds[0] == pytest.approx(-1, abs=0.35)


def test_a_transform_a_spline_and_an_offset_are_read_as_in_other_kinds():
    frame = draw(lambda rows: np.sin(2 * rows.a) + rows.c)
    plain, spline = (additive(frame, f"y ~ {term} + offset(c)") for term in ("a", "ns(a, 3)"))
    rows = [{"a": 0.7, "c": 0}, {"a": 0.7, "c": 1}]
    np.testing.assert_array_equal(answers(plain, rows).numbers, answers(spline, rows).numbers)
    assert answers(plain, rows).log_odds == pytest.approx([np.sin(1.4), np.sin(1.4) + 1], abs=0.2)
    with pytest.raises(Refusal, match=r"log\(a\) is not a finite number in row"):
        additive(frame, "y ~ log(a)")
    with pytest.raises(Refusal, match="cannot go without an intercept"):
        additive(frame, "y ~ 0 + a")


@pytest.mark.parametrize("formula", ["y ~ 1", "y ~ same", "y ~ same + label + empty"])
def test_with_nothing_to_learn_from_the_risk_is_the_share_of_events(formula):
    frame = draw(curved, 400).assign(same=3, label="x", empty=np.nan)
    found = answers(additive(frame, formula), frame[:1])
    share = frame.y.mean()
    assert found.probability[0] == pytest.approx(share, abs=1e-3)
    assert found.log_odds_std_error[0] == pytest.approx((400 * share * (1 - share)) ** -0.5, rel=0.01)


@pytest.mark.parametrize("rows", [6, 40, 3000])
def test_separated_data_get_finite_risks_on_the_right_side(rows):
    frame = draw(curved, rows)
    found = answers(additive(with_outcome(frame, 1e6 * frame.a.rank().sub(rows / 2 + 0.5))), frame)
    assert np.isfinite(found.numbers).all() and np.abs(found.log_odds).max() < 100
    assert ((found.probability > 0.5) == (frame.a > frame.a.median())).mean() > 0.8


def test_progress_rises_in_small_steps_and_a_fit_can_be_cancelled():
    class Recording(Watcher):
        def check(self):
            seen.append(self.fraction)

    seen, table = [], read(draw(lambda rows: rows.a * rows.b, 60_000))
    with watched_by(recording := Recording()):
        trained(table, "y ~ .", kind="additive")
    recording.check()
    assert np.diff(np.maximum.accumulate(seen)).max() < 0.3 and seen[-1] == pytest.approx(1)
    assert seen.index(max(seen)) > 0.9 * len(seen)
    with pytest.raises(Cancelled), watched_by(Watcher(cancelled=True)):
        trained(table, "y ~ .", kind="additive")
