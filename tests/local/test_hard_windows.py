"""Each row says what happened to its window, and no window harms another."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from locallogit.errors import Refusal
from tests.local.support import assert_same, draw, local, take, verdicts
from tests.support.frames import ask, fit, table_of

NO_ANSWER = "insufficient_data"
LINE = np.arange(200.0)
ALTERNATING = LINE % 2


def test_a_window_without_events_gets_a_small_risk_and_a_real_interval():
    data = {"x": LINE, "y": ALTERNATING * (LINE > 100)}
    answer = ask(local(data, "y ~ x", bandwidth=30), {"x": [40, 160]})
    assert verdicts(answer) == [{"penalized", "few_events"}, set()]
    assert 0 < answer.conf_low[0] < answer.probability[0] < 0.05 < answer.conf_high[0]


def test_a_separated_window_is_penalized_unless_that_is_forbidden():
    data, at = {"x": LINE, "y": (LINE >= 100) * 1}, {"x": [99.5]}
    answer = ask(local(data, "y ~ x", bandwidth=30), at)
    assert verdicts(answer) == [{"penalized"}]
    assert answer.probability[0] == pytest.approx(0.5, abs=1e-5)
    assert verdicts(ask(local(data, "y ~ x", bandwidth=30, penalty="none"), at)) == [NO_ANSWER]


def all_but_separated():
    """Only one pair of close rows keeps maximum likelihood finite."""
    x = np.r_[LINE, 99.4, 99.6]
    return {"x": x, "y": np.r_[LINE >= 100, 1, 0]}


def test_a_window_that_is_all_but_separated_gets_firths_estimate_in_any_batch():
    model, queries = local(all_but_separated(), "y ~ x", bandwidth=30), {"x": np.linspace(90, 110, 21)}
    batch = ask(model, queries)
    assert all("penalized" in flags for flags in verdicts(batch))
    firth = ask(local(all_but_separated(), "y ~ x", bandwidth=30, penalty="firth"), queries)
    assert_allclose(batch.numbers, firth.numbers, atol=1e-7)
    assert_same(ask(model, take(queries, [7])), batch, rows=[7], within=1e-7)


def test_a_stored_window_without_a_limit_on_its_variance_keeps_maximum_likelihood():
    model = local(all_but_separated(), "y ~ x", bandwidth=30)
    state = model.state()
    del state.document["smoothers"][0]["max_variance"]
    answer = ask(type(model).restore(state, lambda: table_of(all_but_separated())), {"x": [95]})
    assert verdicts(answer) == [set()]
    assert answer.probability[0] < 1e-4


def test_four_events_among_five_neighbours_are_not_a_risk_of_zero():
    data = {"x": [1, 2, 3, 4, 5, 50, 51, 52], "y": [0, 1, 1, 1, 1, 0, 1, 0]}
    answer = ask(local(data, "y ~ x", bandwidth=10), {"x": [1, 3]})
    assert verdicts(answer) == [{"penalized", "few_events"}] * 2
    assert (answer.probability > 0.2).all()
    assert (answer.conf_high > 0.8).all()


def test_a_window_needs_five_rows():
    model = local({"x": np.r_[LINE, 1_000 + LINE], "y": np.r_[ALTERNATING, ALTERNATING]}, "y ~ x", bandwidth=20)
    answer = ask(model, {"x": [600, 215, 214, 100, np.nan]})
    assert [row["status"] for row in answer.records()] == [NO_ANSWER, NO_ANSWER, "ok", "ok", "missing_input"]
    assert [row["neighbors"] for row in answer.records()] == [None, None, 5, 39, None]
    assert np.isnan(answer.numbers[:, [0, 1, 4]]).all()


def test_a_tiny_span_grows_to_hold_five_rows():
    data = draw(300)
    assert ask(local(data, "y ~ x + z", span=1e-9), take(data, slice(30))).estimates.neighbors.tolist() == [5] * 30


def test_a_window_of_one_tied_value_gives_the_rate_there():
    data = draw(600, x=np.arange(600) % 3 / 2)
    answer = ask(local(data, "y ~ x", span=0.1), {"x": [0, 0.5, 1]})
    assert verdicts(answer) == [{"reduced"}] * 3
    assert_allclose(answer.probability, data["y"].reshape(-1, 3).mean(axis=0), atol=1e-7)


def test_a_quadratic_on_two_values_becomes_a_line():
    data, at = draw(600, x=np.arange(600) % 3 / 2), {"x": [0.2]}
    quadratic, line = (ask(local(data, "y ~ x", bandwidth=0.6, degree=degree), at) for degree in (2, 1))
    assert verdicts(quadratic) + verdicts(line) == [{"reduced"}, set()]
    assert_allclose(quadratic.probability, line.probability, atol=1e-7)


@pytest.mark.parametrize("formula", ["y ~ x + s", "y ~ x * s"])
def test_a_smoker_never_gets_a_non_smokers_risk(formula):
    data = draw(1_000)
    data["s"][data["x"] < 0.5] = 0
    answer = ask(local(data, formula, bandwidth=0.2), {"x": [0.2, 0.2, 0.8], "s": [0, 1, 1]}, explain=True)
    assert verdicts(answer) == [set(), NO_ANSWER, set()]
    assert_allclose(answer.probability[0], ask(local(data, "y ~ x", bandwidth=0.2), {"x": [0.2]}).probability)
    known, refused, _ = (row["explanation"] for row in answer.records())
    assert [term["odds_ratio"] is None for term in known["terms"][:2]] == [False, True]
    assert refused is None


def test_a_smoothed_term_is_not_dropped_for_a_query_that_differs_in_it():
    data = draw(2_000, lambda data: 2 * data["k"] - 4)
    data = take(data, (data["k"] == 1) | (data["x"] > 0.6))
    answer = ask(local(data, "y ~ x + k", span=0.1, scale={"k": 5}), {"x": [0.1], "k": [3]})
    assert verdicts(answer) == [NO_ANSWER] or answer.conf_high[0] > expit(2)


@pytest.mark.parametrize("absent", ["a", "b", "c"])
@pytest.mark.parametrize("options", [{"formula": "y ~ x + g"}, {"formula": "y ~ x", "match": ["g"]}])
def test_a_level_absent_from_the_window_has_no_answer(absent, options):
    data = draw(1_500)
    data = take(data, (data["g"] != absent) | (data["x"] > 0.5))
    answer = ask(local(data, bandwidth=0.2, **options), {"x": [0.2] * 3, "g": ["a", "b", "c"]})
    assert verdicts(answer) == [NO_ANSWER if level == absent else set() for level in "abc"]


@pytest.mark.parametrize("extra", ["one", "I(2 * x)"])
def test_a_constant_or_repeated_term_changes_nothing(extra):
    data = draw(500, one=np.ones(500))
    queries = take(data, slice(20))
    assert_same(ask(local(data, f"y ~ x + {extra}", span=0.4), queries), ask(local(data, "y ~ x", span=0.4), queries))


def test_the_edge_is_answered_and_beyond_it_is_flagged():
    answer = ask(local({"x": LINE, "y": ALTERNATING}, "y ~ x", span=0.5), {"x": [100, 199, 230]})
    assert verdicts(answer) == [set(), set(), {"extrapolated"}]
    assert (np.diff(answer.conf_high - answer.conf_low) > 0).all()


def test_five_rows_are_enough_for_a_model():
    answer = ask(local({"x": [1, 2, 3, 4, 5], "y": [0, 1, 0, 1, 1]}, "y ~ x"), {"x": [3]})
    assert "few_events" in verdicts(answer)[0]
    assert answer.conf_low[0] < 0.25 < 0.85 < answer.conf_high[0]


@pytest.mark.parametrize("far", [1e3, 1e17, 1e100, 1e200, -1.7e308])
@pytest.mark.parametrize("options", [{}, {"explain": True}, {"simultaneous": True}])
def test_a_far_query_claims_nothing_and_harms_no_other(far, options):
    model = local(draw(500), "y ~ x", span=0.4)
    answer = ask(model, {"x": [0.5, far]}, **options)
    assert_allclose(answer.probability[0], ask(model, {"x": [0.5]}).probability, atol=1e-7)
    assert verdicts(answer)[1] == NO_ANSWER or (
        "extrapolated" in verdicts(answer)[1] and answer.conf_high[1] - answer.conf_low[1] > 0.99
    )


@pytest.mark.parametrize("far", [1e4, 1e12])
def test_a_far_training_row_leaves_other_windows_alone(far):
    data, at = draw(1_000), {"x": np.linspace(0.1, 0.9, 9)}
    expected = ask(local(take(data, slice(1, None)), "y ~ x", bandwidth=0.2), at)
    data["x"][0] = far
    assert_same(ask(local(data, "y ~ x", bandwidth=0.2), at), expected)


def test_an_absurd_training_value_is_refused_with_its_row():
    data = draw(1_000)
    data["x"][6] = 1e100
    with pytest.raises(Refusal) as refusal:
        local(data, "y ~ x", bandwidth=0.2)
    assert (refusal.value.code, refusal.value.column, refusal.value.row) == ("invalid_value", "x", 7)


@pytest.mark.parametrize("far", [1e3, 1e5, 1e7])
@pytest.mark.parametrize("kernel", ["epanechnikov", "uniform"])
def test_a_far_training_row_in_the_batch_changes_no_other_answer(far, kernel):
    data = draw(40, lambda data: 0)
    data["x"][-1] = far
    model = local(data, "y ~ x + z", span=0.6, kernel=kernel)
    batch = ask(model, data)
    for row in range(5):
        assert_same(ask(model, take(data, [row])), batch, rows=[row], within=1e-7)


@pytest.mark.parametrize("far", [9_999, 999_999, 1e12])
def test_an_outlier_that_follows_the_trend_is_not_separation(far):
    data, at = draw(1_000, lambda data: 4 * data["z"] - 2), {"x": [0.5, 0.5], "z": [0.1, 0.9]}
    data["x"][0], data["z"][0], data["y"][0] = 0.5, far, 1
    answer = ask(local(data, "y ~ x + z", smooth=["x"], span=0.7), at)
    assert_allclose(answer.probability, expit([-1.6, 1.6]), atol=0.08)
    assert verdicts(answer) == verdicts(ask(fit(data, "y ~ x + z"), at)) == [set(), set()]


def test_hard_windows_in_a_large_batch_get_the_answers_they_get_alone():
    data = draw(3_000, lambda data: np.where(data["x"] < 0.3, -50, 0))
    data = take(data, np.abs(data["x"] - 0.7) > 0.1)
    model, queries = local(data, "y ~ x + s", bandwidth=0.06), {"x": np.linspace(0.01, 0.99, 300), "s": np.ones(300)}
    batch = ask(model, queries)
    assert all(kind in verdicts(batch) for kind in (set(), {"penalized", "few_events"}, NO_ANSWER))
    for row in range(0, 300, 11):
        assert_same(ask(model, take(queries, [row])), batch, rows=[row], within=1e-7)


def test_a_sentinel_in_two_columns_leaves_both_smoothed():
    data = draw(600)
    data["x"][0] = data["z"][0] = 99_999_999
    model = local({**data, "twin": 2 * data["z"]}, "y ~ x + z + twin", span=0.5)
    assert model.fit.smooth == ["x", "z"]


def test_a_check_that_rests_on_rows_at_the_edge_does_not_depend_on_the_batch():
    random = np.random.default_rng(0)
    data = draw(
        3_000, x=random.exponential(size=3_000) * (random.random(3_000) < 0.4), z=random.integers(3, size=3_000)
    )
    model, queries = local(data, "y ~ x + z", span=0.7), {"x": 0.02 * random.random(200), "z": 2 * random.random(200)}
    batch = ask(model, queries)
    for row in range(200):
        assert_same(ask(model, take(queries, [row])), batch, rows=[row], within=1e-7)


def test_the_default_interval_allows_for_a_ridge_s_shrinkage():
    data = draw(2_000, lambda data: 4 * data["x"] - 2)
    model, truth = local(data, "y ~ x", span=0.5, penalty={"ridge": 1_000}), 1 / (1 + np.exp(1.8))
    assert ask(model, {"x": [0.05]}).conf_low[0] < truth < ask(model, {"x": [0.05]}, interval="sandwich").conf_low[0]


def test_a_ridge_on_a_narrow_window_leaves_the_level_at_its_maximum():
    data = draw(300, lambda data: -3, x=np.append(1e7, np.arange(299.0)))
    answer = ask(local(data, "y ~ x", bandwidth=100, kernel="uniform", penalty={"ridge": 3}), {"x": [150]})
    assert_allclose(answer.probability, data["y"][np.abs(data["x"] - 150) < 100].mean(), atol=1e-7)


def test_causes_name_the_columns_behind_a_window_s_trouble():
    data = draw(1_000, lambda data: np.where(data["x"] < 0.3, -50, 0))
    data["s"][np.abs(data["x"] - 0.7) < 0.1] = 0
    answer = ask(local(data, "y ~ x + s", bandwidth=0.1), {"x": [0.1, 0.5, 0.7], "s": [0, 1, 1]})
    assert verdicts(answer) == [{"penalized", "few_events"}, set(), NO_ANSWER]
    assert [list(row["causes"]) for row in answer.records()] == [["x"], [], ["s"]]
