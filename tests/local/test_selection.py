"""How the window is chosen. No test pins the choice itself, only what any sound choice must do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from tests.benchmarks.coverage import hump, straight
from tests.local.support import FREQUENCY, SAMPLING, assert_same, draw, local, take
from tests.support.frames import ask, fit, table_of

AT = {"x": np.array([0.1, 0.5, 0.9]), "z": np.full(3, 0.5)}


def scores(model):
    return np.array([candidate.score for candidate in model.fit.selection.candidates])


def log_loss(outcome, log_odds):
    return np.mean(outcome * np.logaddexp(0, -log_odds) + (1 - outcome) * np.logaddexp(0, log_odds))


def assert_finds_the_hump(model):
    assert_allclose(ask(model, AT).probability, expit(hump(AT["x"])), atol=0.12)


def test_the_global_model_usually_wins_on_straight_data_and_says_so():
    samples = [draw(1_000, lambda data: straight(data["x"]), seed=seed) for seed in range(12)]
    winners = [(data, model) for data in samples if (model := local(data, "y ~ x")).fit.span is None]
    assert len(winners) >= 7
    for data, model in winners:
        assert [warning.code for warning in model.fit.warnings] == ["global_model_chosen"]
        assert not any(candidate.chosen for candidate in model.fit.selection.candidates)
        assert_same(ask(model, AT, interval="sandwich"), ask(fit(data, "y ~ x"), AT))


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"degree": 0},
        {"degree": 2},
        {"kernel": "gaussian"},
        {"weights": SAMPLING},
        {"cluster": "unit"},
        {"selection": {}},
    ],
    ids=str,
)
def test_a_hump_is_found(options):
    model = local(draw(3_000), "y ~ x", **options)
    assert_finds_the_hump(model)
    (chosen,) = (candidate for candidate in model.fit.selection.candidates if candidate.chosen)
    assert chosen.span == model.fit.span
    assert chosen.score < model.fit.selection.global_score - 0.03


@pytest.mark.parametrize("far", [30, 1_000, 99_999])
@pytest.mark.parametrize("outcome", [0, 1])
def test_one_outlier_does_not_hide_a_hump(far, outcome):
    data = draw(2_000)
    data["x"][0], data["y"][0] = far, outcome
    assert_finds_the_hump(local(data, "y ~ x"))


def test_only_the_curved_term_of_many_is_smoothed():
    noise = {f"v{index}": values for index, values in enumerate(np.random.default_rng(1).random((11, 1_500)))}
    model = local(draw(1_500, **noise), "y ~ s + x + " + " + ".join(noise), penalty="none")  # bars the additive
    assert "x" in model.fit.smooth
    assert "s" not in model.fit.smooth
    assert len(model.fit.smooth) <= 2


def test_the_reported_window_gives_the_same_estimates_when_asked_for():
    data = draw(2_000, lambda data: hump(data["x"]) + hump(data["z"]))
    chosen = local(data, "y ~ x + z", penalty="none")
    assert sorted(chosen.fit.smooth) == ["x", "z"]
    asked = local(data, "y ~ x + z", span=chosen.fit.span, scale=chosen.fit.scale, smooth=chosen.fit.smooth)
    assert_same(ask(asked, AT, interval="sandwich"), ask(chosen, AT, interval="sandwich"))


def test_leave_one_out_scores_are_near_those_of_real_refits():
    data = draw(150)
    candidate = min(local(data, "y ~ x").fit.selection.candidates, key=lambda one: abs(one.span - 0.7))
    left_out = [
        ask(local(take(data, np.arange(150) != row), "y ~ x", span=candidate.span), take(data, [row])).log_odds[0]
        for row in range(150)
    ]
    assert candidate.score == pytest.approx(log_loss(data["y"], np.array(left_out)), abs=0.008)


@pytest.mark.parametrize("rows", [800, 20_000])
@pytest.mark.parametrize("values", [37, 500])
def test_a_tied_predictor_cannot_predict_noise(rows, values):
    data = draw(rows, lambda data: 0, x=np.arange(rows) % values * 1.0)
    model = local(data, "y ~ x")
    assert model.fit.selection.global_score == pytest.approx(np.log(2), abs=5 / rows)
    assert scores(model).min() > model.fit.selection.global_score - 4 / rows


@pytest.mark.parametrize("events", [5, 10])
def test_a_few_events_do_not_lead_the_choice_astray(events):
    rate, ratios = events / 2_000, []
    for seed in range(5):
        data = draw(2_000, seed=seed) | {"y": np.arange(2_000) < events}
        models, queries = (local(data, "y ~ x + z"), fit(data, "y ~ x + z")), draw(100, seed=99)
        ours, theirs = (log_loss(rate, model.log_odds(model.encoding.queries(table_of(queries)))) for model in models)
        ratios.append(ours / theirs)
    assert np.mean(ratios) < 1.02


@pytest.mark.parametrize(
    "options", [{}, {"selection": {"spans": [0.05, 2], "folds": 5}}], ids=["automatic", "explicit"]
)
def test_clusters_are_left_out_whole(options):
    """Every subject is recorded ten times, so a narrow window can look up a row's outcome among its copies."""
    subjects = draw(120, lambda data: 0, unit=np.arange(120))
    data = take(subjects, np.repeat(np.arange(120), 10))
    leaky, honest = local(data, "y ~ x", **options), local(data, "y ~ x", cluster="unit", **options)
    assert scores(leaky).min() < 0.62
    assert scores(honest).min() > 0.66
    assert honest.fit.selection.method == "k_fold"


def test_the_choice_ignores_row_order_and_units_and_counts_repeats():
    data = draw(1_200)
    model = local(data, "y ~ x + z", weights=FREQUENCY)
    repeated = take(data, np.random.default_rng(0).permutation(np.repeat(np.arange(1_200), data["k"])))
    other = local({**repeated, "z": 1e6 * repeated["z"] + 5}, "y ~ x + z")
    assert_allclose(scores(other), scores(model), atol=1e-6)
    assert_same(ask(other, {**AT, "z": 1e6 * AT["z"] + 5}), ask(model, AT))


@pytest.mark.parametrize(("criterion", "best"), [("log_loss", np.argmin), ("brier", np.argmin), ("auc", np.argmax)])
def test_explicit_selection_scores_the_given_windows_and_takes_the_best(criterion, best):
    selection = {"criterion": criterion, "bandwidths": [0.01, 0.2, 5], "folds": 4, "repeats": 2}
    model = local(draw(800), "y ~ x", selection=selection)
    found = model.fit.selection
    assert (found.criterion, found.method) == (criterion, "k_fold")
    assert [candidate.bandwidth["x"] for candidate in found.candidates] == pytest.approx([0.01, 0.2, 5])
    assert [candidate.chosen for candidate in found.candidates] == [False, True, False]
    assert best(scores(model)) == 1
    assert model.fit.bandwidth == pytest.approx({"x": 0.2})


def test_a_fold_for_each_row_gives_the_score_of_real_refits():
    data = draw(60)
    left_out = [
        ask(local(take(data, np.arange(60) != row), "y ~ x", bandwidth=0.5), take(data, [row])).log_odds[0]
        for row in range(60)
    ]
    model = local(data, "y ~ x", selection={"bandwidths": [0.5], "folds": 60})
    assert scores(model)[0] == pytest.approx(log_loss(data["y"], np.array(left_out)), abs=1e-6)


def test_the_seed_alone_decides_the_folds():
    data = draw(400)
    first, again, other = (
        scores(local(data, "y ~ x", selection={"spans": [0.3, 1], "folds": 3, "seed": seed})).tolist()
        for seed in (1, 1, 2)
    )
    assert first == again != other


def test_a_window_is_not_helped_by_rows_that_it_cannot_score():
    model = local(draw(400, lambda data: straight(data["x"])), "y ~ x", selection={"bandwidths": [1e-9, 5], "folds": 3})
    assert scores(model)[0] >= np.log(2) > scores(model)[1]


def test_given_windows_are_used_even_if_the_global_model_scores_better():
    model = local(draw(400, lambda data: straight(data["x"])), "y ~ x", selection={"spans": [0.1], "folds": 3})
    assert model.fit.selection.global_score < scores(model)[0]
    assert model.fit.span == 0.1


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x", {"match": ["g"]}),
        ("y ~ x + offset(o)", {}),
        ("y ~ x", {"weights": SAMPLING}),
        ("y ~ x", {"weights": FREQUENCY, "match": ["g"]}),
        ("y ~ x + s", {"cluster": "unit"}),
    ],
    ids=str,
)
def test_row_order_does_not_change_the_folds_of_tied_rows(formula, options):
    data = draw(600, x=np.arange(600) % 100 / 99)
    first, second = (
        scores(local(rows, formula, selection={"spans": [0.4, 1], "folds": 3, "seed": 1}, **options))
        for rows in (data, take(data, np.random.default_rng(0).permutation(600)))
    )
    assert_allclose(first, second, atol=1e-7)
