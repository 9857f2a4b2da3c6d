"""A surface must stay within its tolerance of the exact fit, with the same statuses and flags."""

import numpy as np
import pytest

from locallogit.engine.local.surface import building
from locallogit.schemas.predictions import PredictOptions
from tests.benchmarks.coverage import hump
from tests.local.support import SAMPLING, assert_same, draw, local, take, verdicts
from tests.support.frames import ask, table_of

DATA = draw(3_000, lambda data: hump(data["x"]) + 0.5 * data["s"])
QUERIES = draw(500, seed=1)


@pytest.mark.parametrize(
    ("formula", "tolerance", "options"),
    [
        ("y ~ x", 1e-3, {"span": 0.4}),
        ("y ~ x", 1e-2, {}),
        ("y ~ x + g + z", 1e-2, {"bandwidth": {"x": 0.25}}),
        ("y ~ x + offset(o)", 1e-3, {"span": 0.6, "degree": 2, "kernel": "tricube"}),
        ("y ~ x", 1e-2, {"span": 0.5, "match": ["g"], "weights": SAMPLING}),
        ("y ~ x + z", 1e-2, {"span": 0.6}),
    ],
    ids=str,
)
def test_the_tolerance_is_held(formula, tolerance, options):
    exact, quick = local(DATA, formula, **options), local(DATA, formula, tolerance=tolerance, **options)
    assert quick.fit.surface.max_error <= tolerance
    for asked in ({"interval": "sandwich"}, {"conf_level": 0.99}):
        found, expected = ask(quick, QUERIES, **asked), ask(exact, QUERIES, **asked)
        assert_same(found, expected, within=tolerance)
    assert np.mean(np.abs(found.conf_high - expected.conf_high) > 1e-8) > 0.5, "the surface was hardly used"


def test_flags_and_refusals_are_those_of_the_exact_fit():
    data = draw(4_000, lambda data: np.where(data["x"] < 0.2, -50, 0))
    data = take(data, np.abs(data["x"] - 0.7) > 0.1)
    data["s"][data["x"] > 0.8] = 0
    queries = {"x": np.linspace(-0.1, 1.1, 600), "s": np.arange(600) % 2}
    found, expected = (
        ask(local(data, "y ~ x + s", bandwidth=0.08, **extra), queries) for extra in ({"tolerance": 0.02}, {})
    )
    assert all(kind in verdicts(expected) for kind in (set(), {"penalized", "few_events"}, "insufficient_data"))
    assert_same(found, expected, within=0.02)


def test_the_tolerance_is_held_in_a_heavy_tail():
    random = np.random.default_rng(15)
    data = draw(1_500, x=random.integers(25, size=1_500) / 24, z=random.standard_cauchy(1_500))
    queries = {"x": random.random(600), "z": random.uniform(*np.quantile(data["z"], [0, 1]), 600)}
    found, expected = (ask(local(data, "y ~ x + z", span=0.3, **extra), queries) for extra in ({"tolerance": 0.02}, {}))
    assert_same(found, expected, within=0.02)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        (lambda random: random.standard_cauchy(3_000), {"kernel": "tricube", "degree": 2, "span": 0.8}),
        (lambda random: random.integers(20, size=3_000) / 10, {"kernel": "tricube", "span": 0.15}),
        (lambda random: random.lognormal(size=3_000), {"kernel": "uniform", "span": 0.15}),
    ],
    ids=["far tails", "between ties", "uniform kernel"],
)
def test_the_tolerance_holds_where_the_exact_fit_jumps(values, options):
    random = np.random.default_rng(12)
    x = values(random)
    data = {"x": x, "y": random.logistic(size=len(x)) < np.sin(2 * x)}
    queries = {"x": np.append(random.uniform(*np.quantile(x, [0, 0.98]), 1_000), np.arange(0.05, 1.9, 0.1) + 1e-4)}
    exact = ask(local(data, "y ~ x", **options), queries)
    assert_same(ask(local(data, "y ~ x", tolerance=0.001, **options), queries), exact, within=0.001)


def test_an_absurd_training_value_is_no_trouble():
    data = draw(1_000)
    data["z"][0] = 1e12
    options = {"formula": "y ~ x + z", "smooth": ["x"], "span": 0.5}
    queries = take(QUERIES, slice(50))
    assert_same(ask(local(data, tolerance=0.01, **options), queries), ask(local(data, **options), queries), within=0.01)


@pytest.mark.parametrize("asked", [{"interval": "information"}, {"explain": True}, {"conf_level": 0.9999}], ids=str)
def test_what_the_surface_does_not_hold_is_answered_exactly(asked):
    exact, quick = (local(DATA, "y ~ x", span=0.4, **extra) for extra in ({}, {"tolerance": 0.05}))
    queries = take(QUERIES, slice(50))
    assert_same(ask(quick, queries, **asked), ask(exact, queries, **asked))


def test_the_tolerance_holds_where_vertices_are_closer_than_rows():
    random = np.random.default_rng(3)
    data, queries = (draw(rows, seed=rows, x=random.integers(60, size=rows) / 60) for rows in (1_500, 15_000))
    options = {"formula": "y ~ x + z", "span": 0.15, "degree": 0}
    found, expected = (
        ask(local(data, **options, **more), queries, conf_level=0.99) for more in ({"tolerance": 3e-3}, {})
    )
    assert_same(found, expected, within=3e-3)


def test_one_far_value_of_a_covariate_leaves_the_limits_right():
    data = {**DATA, "z": np.append(1e10, DATA["z"][1:])}
    options = {"formula": "y ~ x + z + s", "smooth": ["x"], "span": 0.4}
    found, expected = (ask(local(data, **options, **more), QUERIES) for more in ({"tolerance": 1e-3}, {}))
    assert_same(found, expected, within=1e-3)


@pytest.mark.parametrize("window", [{"span": 0.15}, {"span": 0.15, "degree": 2}, {"bandwidth": 4.3}], ids=str)
@pytest.mark.parametrize("seed", range(3))
def test_the_tolerance_holds_where_a_tied_value_enters_the_window(window, seed):
    data = draw(50_000, lambda data: np.sin(data["x"] / 10), x=np.random.default_rng(seed).integers(60, size=50_000))
    queries = {"x": np.append(np.arange(0, 59, 0.1), np.arange(0.499, 59))}
    found, expected = (
        ask(local(data, "y ~ x", **window, **more), queries, conf_level=0.99) for more in ({"tolerance": 1e-3}, {})
    )
    assert_same(found, expected, within=1e-3)


def codes(model):
    return [warning.code for warning in model.fit.warnings]


def test_a_surface_that_misses_at_fresh_points_says_so_and_is_not_used(monkeypatch):
    monkeypatch.setattr(building, "MARGIN", 30)
    exact, careless = (local(DATA, "y ~ x", span=0.2, **extra) for extra in ({}, {"tolerance": 1e-4}))
    assert careless.fit.surface.max_error > 1e-4
    assert (careless.fit.surface.share_covered, codes(careless)) == (0, ["no_surface"])
    assert_same(ask(careless, QUERIES), ask(exact, QUERIES), within=1e-12)


def test_the_reported_error_and_share_are_those_that_queries_meet():
    exact, quick = (local(DATA, "y ~ x", span=0.3, **extra) for extra in ({}, {"tolerance": 1e-3}))
    errors = np.abs(np.subtract(*(ask(model, QUERIES, conf_level=0.99).numbers[:3] for model in (exact, quick))))
    assert quick.fit.surface.max_error == pytest.approx(errors.max(), rel=0.5)
    assert quick.fit.surface.share_covered == pytest.approx(np.mean(errors.max(axis=0) > 1e-7), abs=0.05)


@pytest.mark.parametrize(("formula", "options"), [("y ~ x + z + w", {}), ("y ~ x", {"kernel": "uniform"})], ids=str)
def test_without_a_surface_every_answer_is_exact(formula, options):
    exact, quick = (local(DATA, formula, span=0.5, **options, **extra) for extra in ({}, {"tolerance": 0.05}))
    assert (quick.fit.surface.vertices, quick.fit.surface.share_covered, codes(quick)) == (0, 0, ["no_surface"])
    assert_same(ask(quick, QUERIES), ask(exact, QUERIES), within=1e-12)


def test_an_answer_is_quick_only_if_the_surface_gives_all_of_it():
    model = local(DATA, "y ~ x", span=0.4, tolerance=0.01)

    def is_quick(x, **options):
        return model.is_quick(model.encoding.queries(table_of({"x": x})), PredictOptions(**options))

    assert is_quick([0.3, 0.5])
    assert not is_quick([0.3, 1.5])
    assert not is_quick([0.3], explain=True)
    assert not is_quick([0.3], interval="information")
    assert not is_quick([0.3], conf_level=0.999)
