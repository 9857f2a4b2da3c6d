"""What must hold for any data and any window."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from tests.local.plain import KERNELS
from tests.local.support import FREQUENCY, SAMPLING, assert_same, draw, local, take
from tests.support.frames import ask, fit

QUICK = settings(max_examples=25, derandomize=True, deadline=None, database=None)
INTERVALS = ["bias_corrected", "sandwich", "information", "quasibinomial"]
SHAPES = {"uniform": lambda x: x, "skewed": lambda x: np.exp(3 * x), "tied": lambda x: np.floor(20 * x)}


@st.composite
def problems(draw_from, *, rows=(300, 1_200), spans=(0.3, 0.7, 1, 2.5), weighted=True):
    def one_of(*values):
        return draw_from(st.sampled_from(values))

    data = draw(one_of(*rows), seed=draw_from(st.integers(0, 10**6)))
    data["x"] = one_of(*SHAPES.values())(data["x"])
    designs = [{"weights": FREQUENCY}, {"weights": SAMPLING, "cluster": "unit", "strata": "stratum"}] * weighted
    options = {
        "formula": one_of("y ~ x", "y ~ x + z", "y ~ x + s", "y ~ x + z + s + offset(o)"),
        "span": one_of(*spans),
        "kernel": one_of(*KERNELS),
        "degree": one_of(1, 0, 2),
    }
    return data, options | one_of({}, {"match": ["s"]} if "+ s" not in options["formula"] else {}, *designs)


def answers(data, options, queries=None):
    return ask(local(data, **options), queries or take(data, slice(40)))


@QUICK
@given(problems())
def test_row_order_changes_nothing(problem):
    data, options = problem
    shuffled = take(data, np.random.default_rng(0).permutation(len(data["y"])))
    assert_same(answers(shuffled, options, take(data, slice(40))), answers(data, options))


@QUICK
@given(problems(), st.sampled_from([1e-30, 1e-3, -1, 7, 1e100]), st.sampled_from([0, -50, 1e5]))
def test_units_and_origin_change_nothing(problem, factor, shift):
    data, options = problem
    assert_same(answers({**data, "x": factor * (data["x"] + shift)}, options), answers(data, options))


@QUICK
@given(problems(spans=(0.1, 0.3, 1)), st.lists(st.integers(0, 299), min_size=1, max_size=4))
def test_the_batch_changes_nothing(problem, rows):
    data, options = problem
    model = local(data, **options)
    assert_same(ask(model, take(data, rows)), ask(model, take(data, slice(300))), rows=rows, within=1e-7)


@pytest.mark.parametrize("degree", [0, 1])
def test_the_batch_changes_no_interval_of_a_ridge(degree):
    data = draw(1_000)
    model = local(data, "y ~ x + z + s", span=0.3, degree=degree, penalty={"ridge": 30})
    batch = ask(model, take(data, slice(200)))
    for row in range(5):
        assert_same(ask(model, take(data, [row])), batch, rows=[row])


@QUICK
@given(problems(weighted=False), st.sampled_from(INTERVALS))
def test_counts_equal_repeated_rows(problem, interval):
    data, options = problem
    repeated, queries = take(data, np.repeat(np.arange(len(data["y"])), data["k"])), take(data, slice(40))
    found = ask(local(data, weights=FREQUENCY, **options), queries, interval=interval)
    expected = ask(local(repeated, **options), queries, interval=interval)
    assert_same(found, expected)
    assert found.estimates.neighbors.tolist() == expected.estimates.neighbors.tolist()
    assert_allclose(found.estimates.effective_n, expected.estimates.effective_n, rtol=1e-7)


def test_trials_equal_repeated_rows():
    data = draw(1_500, x=np.arange(1_500) % 30 / 29)
    grouped = {"x": data["x"][:30], "y": data["y"].reshape(-1, 30).sum(axis=0), "n": np.full(30, 50)}
    for window in ({"span": 0.4}, {}):
        assert_same(
            ask(local(grouped, "y ~ x", trials="n", **window), grouped), ask(local(data, "y ~ x", **window), grouped)
        )


@settings(QUICK, max_examples=60)
@given(problems(rows=(12, 40, 300), spans=(1e-6, 0.05, 0.3, 2), weighted=False), st.sampled_from(INTERVALS))
def test_every_interval_holds_its_estimate_and_has_some_width(problem, interval):
    data, options = problem
    answer = ask(local(data, **options), take(data, slice(12)), interval=interval)
    answered = answer.status == 0
    probability, low, high = answer.numbers[:3, answered]
    assert ((low > 0) & (low <= probability) & (probability <= high) & (low < high)).all()
    assert np.isnan(answer.numbers[:, ~answered]).all()


def test_a_higher_level_and_the_bias_check_only_widen():
    data = draw(1_000)
    model, queries = local(data, "y ~ x + z"), take(data, slice(50))
    plain, corrected = (ask(model, queries, interval=interval) for interval in ("sandwich", "bias_corrected"))
    for inner, outer in [
        (plain, corrected),
        (corrected, ask(model, queries, conf_level=0.99)),
        (corrected, ask(model, queries, simultaneous=True)),
    ]:
        assert_allclose(inner.numbers[[0, 4]], outer.numbers[[0, 4]], atol=1e-6)
        assert (outer.conf_low <= inner.conf_low + 1e-7).all()
        assert (outer.conf_high >= inner.conf_high - 1e-7).all()
        assert (outer.conf_high - outer.conf_low).sum() > 1.05 * (inner.conf_high - inner.conf_low).sum()


@pytest.mark.parametrize(
    ("formula", "options", "intervals"),
    [
        ("y ~ x + z + g", {}, "sandwich information"),
        ("y ~ x * g + offset(o)", {}, "sandwich information"),
        ("y ~ x + log(w) + ns(z, df=3)", {}, "sandwich information"),
        ("y ~ 0 + g + x", {}, "sandwich information"),
        ("y ~ x + g", {"weights": FREQUENCY}, "sandwich information"),
        ("y ~ x + g", {"penalty": "firth"}, "sandwich information"),
        ("y ~ x + g", {"penalty": {"ridge": 30}}, "information"),
        ("y ~ x + g", {"cluster": "unit"}, "sandwich"),
        ("y ~ x + g", {"weights": SAMPLING, "cluster": "unit", "strata": "stratum"}, "sandwich"),
    ],
)
def test_a_huge_bandwidth_gives_the_global_model(formula, options, intervals):
    data = draw(800)
    queries, model = take(data, slice(20)), local(data, formula, bandwidth={"x": 1e9}, **options)
    expected = ask(fit(data, formula, **options), queries)
    for interval in intervals.split():
        assert_allclose(ask(model, queries, interval=interval).numbers, expected.numbers, rtol=0, atol=1e-6)


def test_a_penalty_does_not_inflate_a_survey_error():
    data = draw(2_000)
    queries, options = take(data, slice(5)), {"weights": SAMPLING, "penalty": "firth"}
    found, expected = (
        ask(local(data, "y ~ x", bandwidth=1e9, **options), queries),
        ask(fit(data, "y ~ x", **options), queries),
    )
    assert_allclose(found.log_odds_std_error, expected.log_odds_std_error, rtol=0.05)
