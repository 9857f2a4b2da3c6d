"""What a local model reports, previews, stores and refuses."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.models.base import ModelState
from locallogit.models.kinds import fit_model, restore_model
from tests.benchmarks.coverage import straight
from tests.local.support import FREQUENCY, SAMPLING, assert_same, draw, local, take
from tests.support.frames import ask, fit, table_of
from tests.support.options import fit_options

DATA = draw(900)
QUERIES = draw(30, seed=1)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x + z + g", {}),
        ("y ~ z", {}),
        ("y ~ g", {"tolerance": 0.01}),
        ("y ~ x + s", {"tolerance": 0.02}),
        ("y ~ x", {"span": 0.8, "match": ["g"], "tolerance": 0.02}),
        ("y ~ log(w) + x + offset(o)", {"bandwidth": {"log(w)": 1, "x": 0.3}, "degree": 2, "kernel": "biweight"}),
        ("y ~ x", {"span": 0.5, "weights": FREQUENCY, "penalty": {"ridge": 3}}),
        ("y ~ x", {"span": 0.5, "weights": SAMPLING, "cluster": "unit", "strata": "stratum"}),
    ],
    ids=str,
)
def test_a_restored_model_answers_the_same(formula, options):
    model = local(DATA, formula, **options)
    state = model.state()
    document = json.loads(json.dumps(state.document, allow_nan=False))
    restored = restore_model(ModelState(document, state.arrays), lambda: table_of(DATA))
    assert restored.fit == model.fit
    assert_same(ask(restored, QUERIES), ask(model, QUERIES), within=1e-12)


@pytest.mark.parametrize("stored", [{"span": 0.9}, {"bandwidth": 0.6}, {"span": 0.9, "tolerance": 0.05}, {}], ids=str)
@pytest.mark.parametrize("window", [{"span": 0.3}, {"bandwidth": 0.2}], ids=str)
def test_a_preview_is_the_model_with_that_window(stored, window):
    model = local(DATA, "y ~ x + s", **stored)
    before = ask(model, QUERIES)
    preview = model.with_window(window.get("bandwidth"), window.get("span"), Limits())
    assert_same(ask(preview, QUERIES), ask(local(DATA, "y ~ x + s", **window), QUERIES))
    assert_same(ask(model, QUERIES), before)


def test_a_preview_of_the_chosen_span_keeps_the_rival():
    model = local(DATA, "y ~ x + s", smooth=["x"])
    preview = model.with_window(None, model.fit.span, Limits())
    assert_same(ask(preview, QUERIES), ask(model, QUERIES), within=1e-12)


def test_numbers_with_more_than_two_values_are_smoothed_by_default():
    assert local(DATA, "y ~ x * z + s + g + log(w) + ns(o, df=2)", span=0.9).fit.smooth == ["x", "z", "log(w)"]


def test_with_nothing_to_smooth_the_model_is_global_and_says_so():
    model = local(DATA, "y ~ g + s")
    assert [warning.code for warning in model.fit.warnings] == ["nothing_to_smooth"]
    assert_same(ask(model, QUERIES), ask(fit(DATA, "y ~ g + s"), QUERIES))


@pytest.mark.parametrize("options", [{}, {"match": ["g"]}], ids=str)
def test_the_typical_window_is_the_median_half_width_in_own_units(options):
    data = {**DATA, "x": 100 * DATA["x"] + 1_000 * (DATA["g"] == "a")}
    model = local(data, "y ~ x", span=0.5, **options)
    widths = [row["explanation"]["half_widths"]["x"] for row in ask(model, data, explain=True).records()]
    assert model.fit.typical_window["x"] == pytest.approx(np.median(widths), rel=0.25)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x * s + g", {}),
        ("y ~ x + I(x^2) + cut(z, c(-1, 0.5, 2)) + offset(o)", {}),
        ("y ~ x + g", {"weights": SAMPLING, "cluster": "unit", "strata": "stratum"}),
    ],
    ids=str,
)
def test_a_wide_window_explains_as_the_global_model_does(formula, options):
    data = draw(900, lambda data: straight(data["x"]))
    found = ask(local(data, formula, bandwidth={"x": 1e9}, **options), QUERIES, explain=True, interval="sandwich")
    expected = ask(fit(data, formula, **options), QUERIES, explain=True)
    assert_allclose(found.estimates.slopes, expected.estimates.slopes, atol=1e-6)


def test_the_odds_ratio_of_a_matched_column_compares_its_groups():
    model = local(DATA, "y ~ x", match=["g"], span=0.6)
    levels = ask(model, {"x": [0.3] * 3, "g": ["a", "b", "c"]}, interval="sandwich")
    (row,) = ask(model, {"x": [0.3], "g": ["c"]}, interval="sandwich", explain=True).records()
    effects = {
        term["term"]: np.log([term["odds_ratio"], term["odds_ratio_low"]]) for term in row["explanation"]["terms"]
    }
    difference, error = levels.log_odds[1] - levels.log_odds[0], np.hypot(*levels.log_odds_std_error[:2])
    assert list(effects) == ["x", "gb", "gc"]
    assert_allclose(effects["gb"], [difference, difference - 1.959964 * error], atol=1e-6)


def test_a_missing_intercept_is_not_put_back_in_silence():
    try:
        model = local(DATA, "y ~ 0 + x", bandwidth=1e9)
    except Refusal as refusal:
        assert "intercept" in refusal.detail
    else:
        assert_allclose(ask(model, QUERIES).probability, ask(fit(DATA, "y ~ 0 + x"), QUERIES).probability, atol=1e-6)


MANY = {f"v{index}": values for index, values in enumerate(np.random.default_rng(2).random((11, 900)))}


@pytest.mark.parametrize(
    ("formula", "options", "code", "words"),
    [
        ("y ~ x + z", {"bandwidth": 0.3}, "invalid_request", "One bandwidth cannot serve 2"),
        ("y ~ x", {"bandwidth": {"z": 0.3}}, "invalid_request", "z is not a numeric term"),
        ("y ~ x", {"bandwidth": {}}, "invalid_request", "must name each"),
        ("y ~ x + z", {"bandwidth": {"x": 0.3}, "smooth": ["x", "z"]}, "invalid_request", "must name each"),
        ("y ~ x + g", {"smooth": ["g"]}, "invalid_request", "g is not a numeric term"),
        ("y ~ g + s", {"span": 0.5}, "invalid_request", "needs a numeric term"),
        ("y ~ x + z", {"span": 0.5, "smooth": ["x"], "scale": {"z": 2}}, "invalid_request", "only smoothed terms"),
        ("y ~ x", {"degree": 2, "penalty": {"ridge": 1}}, "invalid_request", "ridge"),
        ("y ~ " + " + ".join(MANY), {"span": 0.5}, "limit_exceeded", "11 terms"),
        ("y ~ x + factor(unit) * g * factor(k)", {"span": 0.5}, "limit_exceeded", "columns"),
    ],
)
def test_a_window_that_cannot_be_had_is_refused_with_the_cause(formula, options, code, words):
    with pytest.raises(Refusal, match=words) as refusal:
        local(DATA | MANY, formula, **options)
    assert refusal.value.code == code


def test_four_rows_are_refused():
    with pytest.raises(Refusal, match="needs 5 rows"):
        local({"x": [1, 2, 3, 4], "y": [0, 1, 0, 1]}, "y ~ x")


def test_auc_is_refused_when_the_folds_lack_events():
    data = take(DATA, slice(50)) | {"y": np.arange(50) == 0}
    with pytest.raises(Refusal, match="AUC"):
        local(data, "y ~ x", selection={"criterion": "auc", "spans": [1]})


def test_a_wald_interval_is_refused():
    with pytest.raises(Refusal, match="no wald interval"):
        ask(local(DATA, "y ~ x", span=0.5), QUERIES, interval="wald")


def test_too_much_cross_validation_is_refused_before_the_work():
    options = fit_options(formula="y ~ x", kind="local", selection={"spans": [0.5, 1], "folds": 5, "repeats": 3})
    with pytest.raises(Refusal) as refusal:
        fit_model(table_of(DATA), options, Limits(max_refits=20))
    assert refusal.value.code == "limit_exceeded"


def test_the_estimated_cost_follows_the_rows_that_a_bandwidth_holds():
    """A request is refused on this estimate."""

    def seconds(**window):
        model = local(DATA, "y ~ x", **window)
        return model.seconds_to_predict(model.encoding.queries(table_of(DATA)), None)

    assert seconds(bandwidth=0.01) == pytest.approx(seconds(span=0.02), rel=0.3)
    assert seconds(bandwidth=2) == pytest.approx(seconds(span=1))
    assert seconds(span=1) > 10 * seconds(span=0.02)
