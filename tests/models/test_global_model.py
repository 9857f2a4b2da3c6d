"""Invariances of the global model, its stored form, and what it answers."""

import json
import subprocess
import sys

import numpy as np
import pytest

from locallogit import progress
from locallogit.analyses.residuals import residuals
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.models.base import ModelState
from locallogit.models.global_.inference import CACHED_LEVELS, coefficient_table, term_tests
from locallogit.models.global_.model import GlobalModel
from locallogit.models.prediction import predict
from locallogit.schemas.predictions import PredictOptions
from tests.support.global_fits import ask, estimates, table_of, train, values, warnings_of

pytestmark = pytest.mark.filterwarnings("error")

RANDOM = np.random.default_rng(3)
X, GROUP, COUNTS = RANDOM.normal(50, 10, 150), RANDOM.choice(["a", "b", "c"], 150), RANDOM.integers(0, 5, 150)
TABLE = table_of(y=RANDOM.logistic(size=150) < (X - 52) / 8, x=X, g=GROUP, w=COUNTS, id=np.arange(150) // 5)
FREQUENCY, SAMPLING = ({"column": "w", "type": kind} for kind in ("frequency", "sampling"))
PENALTIES = ["none", "firth", {"ridge": 2}]


def everything(model, table):
    intervals, found = coefficient_table(model, table, 0.9, None).coefficients, ask(model, x=X[:5], g=GROUP[:5])
    tests = values(term_tests(model, table).tests, "p_value")
    summary = np.array(list(model.fit.summary.model_dump().values()), dtype=float)
    return np.r_[estimates(model).ravel(), values(intervals, "conf_low"), tests, summary, found.low, found.high]


@pytest.mark.parametrize("penalty", PENALTIES)
def test_counts_equal_repeated_rows(penalty):
    repeated = TABLE.take(np.repeat(np.arange(150), COUNTS))
    np.testing.assert_allclose(
        everything(train(TABLE, "y ~ x + g", weights=FREQUENCY, penalty=penalty), TABLE),
        everything(train(repeated, "y ~ x + g", penalty=penalty), repeated),
        rtol=1e-6,
    )


@pytest.mark.parametrize("options", [*({"penalty": p} for p in PENALTIES), {"weights": SAMPLING, "cluster": "id"}])
def test_row_order_and_storage_change_nothing(options):
    model, shuffled = train(TABLE, "y ~ x * g", **options), TABLE.take(np.random.default_rng(0).permutation(150))
    expected = everything(model, TABLE)
    np.testing.assert_allclose(everything(train(shuffled, "y ~ x * g", **options), shuffled), expected, rtol=1e-6)

    state = model.state()
    arrays = {name: np.frombuffer(a.tobytes(), a.dtype).reshape(a.shape) for name, a in state.arrays.items()}
    restored = GlobalModel.restore(ModelState(json.loads(json.dumps(state.document, allow_nan=False)), arrays), None)
    np.testing.assert_allclose(everything(restored, TABLE), expected, rtol=1e-12)
    assert restored.fit == model.fit and restored.state().document == state.document


def test_the_scale_of_sampling_weights_changes_nothing():
    scaled = table_of(y=TABLE.columns["y"].values, x=X, g=GROUP, w=COUNTS * 1e7)
    np.testing.assert_allclose(*(estimates(train(t, "y ~ x + g", weights=SAMPLING)) for t in (TABLE, scaled)))


def test_a_survey_design_has_no_likelihood():
    model = train(TABLE, "y ~ x", weights=SAMPLING)
    assert model.fit.summary.aic is None and coefficient_table(model, TABLE, 0.95, None).method == "wald"
    with pytest.raises(Refusal, match="no likelihood"):
        coefficient_table(model, TABLE, 0.95, "profile")


def test_profiles_are_cached_for_a_few_levels():
    model = train(TABLE, "y ~ x")
    tables = [coefficient_table(model, TABLE, level, None) for level in (1e-300, 1e-6, 0.01, 0.5, 0.9, 0.99, 1 - 1e-12)]
    assert coefficient_table(model, TABLE, 0.99, "profile") is tables[-2] and len(model.profiles) == CACHED_LEVELS
    assert (np.diff([table.coefficients[1].conf_high for table in tables]) > 0).all()


def test_a_simultaneous_band_covers_the_whole_true_line():
    random, grid, covered = np.random.default_rng(0), np.linspace(-2, 2, 15), []
    for _ in range(150):
        x = random.normal(size=300)
        model = train(table_of(y=random.logistic(size=300) < x, x=x), "y ~ x")
        band, pointwise = ask(model, x=grid, simultaneous=True), ask(model, x=grid)
        covered.append(((band.low < grid) & (grid < band.high)).all())
        assert (band.high > pointwise.high).all() and (band.high - band.log_odds < 2.5 * band.std_error).all()
    assert np.mean(covered) > 0.91


def test_explaining_gives_the_wald_table_for_every_row():
    model = train(TABLE, "y ~ x + g")
    rows = coefficient_table(model, TABLE, 0.95, "wald").coefficients
    expected = np.column_stack([values(rows, field) for field in ("estimate", "conf_low", "conf_high")])
    queries = model.encoding.queries(table_of(x=[40, 60], g=["a", "c"]))
    slopes = predict(model, queries, PredictOptions(explain=True)).estimates.slopes
    np.testing.assert_allclose(slopes, [expected[1:]] * 2)


def test_few_events_are_reported_and_a_sound_model_has_no_warning():
    assert not train(TABLE, "y ~ x + g").fit.warnings
    assert "few_events" in warnings_of(train(TABLE.take(np.arange(40)), "y ~ x * g"))


def test_a_row_that_has_a_coefficient_to_itself_has_no_cooks_distance():
    table = table_of(s=[3, 5, 2, 6], n=[9, 9, 8, 8], g=["a", "a", "a", "b"])
    found = residuals(train(table, "s ~ g", trials="n"), table, "deviance")
    assert len(found) == 4 and found.rows(3, 9)[0].leverage == pytest.approx(1)
    assert [row.cooks_distance is None for row in found.rows(0, 4)] == [False, False, False, True]


def test_a_profile_can_be_cancelled():
    model = train(TABLE, "y ~ x")
    with progress.watched_by(progress.Watcher(cancelled=True)), pytest.raises(progress.Cancelled):
        coefficient_table(model, TABLE, 0.95, None)


def test_a_plain_fit_and_its_profile_do_not_import_scipy():
    script = """
import sys
from locallogit.models.global_.inference import coefficient_table
from tests.support.global_fits import table_of, train
table = table_of(y=[0, 1, 0, 1, 1], x=range(5))
coefficient_table(train(table, "y ~ x"), table, 0.95, None)
assert "scipy" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=__file__.rpartition("tests")[0])


def test_refits_past_the_work_limit_are_refused_and_wald_intervals_are_not():
    model, limits = train(TABLE, "y ~ x + g"), Limits(max_fit_seconds=1e-5)
    with pytest.raises(Refusal, match=r"Profile intervals .* would take about"):
        coefficient_table(model, TABLE, 0.95, None, limits)
    with pytest.raises(Refusal, match=r"tests .* would take about"):
        term_tests(model, TABLE, limits)
    assert coefficient_table(model, TABLE, 0.95, "wald").coefficients[1].conf_low is not None
