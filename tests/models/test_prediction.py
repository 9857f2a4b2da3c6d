"""Estimates as records and as a table, from a model whose answers are known in advance."""

import math
from types import SimpleNamespace

import numpy as np
import orjson
import pyarrow as pa
import pytest

from locallogit.engine.estimates import INSUFFICIENT_DATA, OK, PENALIZED, Estimates
from locallogit.limits import Limits
from locallogit.models import batches, prediction
from locallogit.models.base import Model
from locallogit.models.kinds import fit_model
from locallogit.models.prediction import predict
from locallogit.schemas.predictions import BatchOptions, Prediction, PredictOptions
from tests.formula.support import ask, learn, refusal, table_of
from tests.support.options import fit_options


class LogOddsAreX:
    """Has no data at x = 3."""

    intervals = ("bias_corrected", "sandwich")
    threshold = Model.threshold

    def __init__(self, kind="local"):
        self.encoding, _ = learn(table_of(y=[1, 2], x=[-5, 5]), "y ~ x", event=2)
        self.fit, self.has_windows, self.smoothed_terms = (
            SimpleNamespace(kind=kind, threshold=None),
            kind == "local",
            ["x"],
        )

    def contributions(self, queries):
        return None

    def estimate(self, queries, options, *, simultaneous=False):
        assert options.interval in (None, *self.intervals)
        empty = queries.matrix[:, 1] == 3
        x, ones = np.where(empty, np.nan, queries.matrix[:, 1]), np.ones(len(empty))
        status = np.where(empty, INSUFFICIENT_DATA, OK).astype(np.uint8)
        estimates = Estimates(x, ones + 0 * x, x - 1, x + 1, status, np.full(len(x), PENALIZED, np.uint8))
        if self.fit.kind == "local":
            estimates.neighbors, estimates.effective_n = 7 * ones, 6.5 * ones
        if options.explain:
            estimates.slopes = np.broadcast_to([1, -np.inf, 1e4], (len(x), 1, 3))
            estimates.half_widths = 2 * ones[:, None]
        return estimates


def predictions_at(*xs, kind="local", **options):
    model = LogOddsAreX(kind)
    return predict(model, ask(model.encoding, *[{"x": x} for x in xs]), PredictOptions(**options))


def as_sent(records):
    return orjson.loads(orjson.dumps(records))


def test_one_record_for_each_row_in_order():
    predictions = predictions_at(0, None, 3, 6)
    records = as_sent(predictions.records())

    assert predictions.interval == "bias_corrected"
    assert records[0] == {
        "probability": 0.5,
        "conf_low": pytest.approx(1 / (1 + math.e)),
        "conf_high": pytest.approx(math.e / (1 + math.e)),
        "log_odds": 0,
        "log_odds_std_error": 1,
        "predicted_class": 1,
        "status": "ok",
        "flags": ["penalized"],
        "causes": [],
        "neighbors": 7,
        "effective_n": 6.5,
    }
    assert records[1] == dict.fromkeys(records[0]) | {"status": "missing_input", "flags": [], "causes": ["x"]}
    assert (records[2]["status"], records[2]["predicted_class"]) == ("insufficient_data", None)
    assert (records[3]["flags"], records[3]["predicted_class"]) == (["extrapolated", "penalized"], 2)
    assert predictions.records()[1]["probability"] is None
    assert as_sent(predictions.records(1, 3)) == records[1:3]
    assert predictions.to_arrow().to_pylist() == records


def test_threshold_sets_the_class():
    assert predictions_at(0, threshold=0.4).records()[0]["predicted_class"] == 2


def test_no_interval_is_zero_to_zero():
    low, high = predictions_at(-1e6, 1e6).records()
    assert 0 < low["probability"] <= low["conf_high"] < 1e-300
    assert high["probability"] == 1


def test_explanation():
    predictions = predictions_at(None, 0, explain=True)
    missing, record = as_sent(predictions.records())
    effect = {"term": "x", "odds_ratio": pytest.approx(math.e), "odds_ratio_low": 0, "odds_ratio_high": None}
    assert record["explanation"] == {
        "terms": [effect],
        "baseline": None,
        "contributions": None,
        "half_widths": {"x": 2},
    }
    assert missing["explanation"] is None
    assert Prediction.model_validate(record).model_dump() == record
    assert predictions.to_arrow()["half_width[x]"].to_pylist() == [None, 2]


def test_details_are_left_out_when_hidden_or_when_there_are_none():
    plain = list(predictions_at(0, kind="global").records()[0])
    assert plain[-1] == "causes"
    assert list(predictions_at(0).records(details=False)[0]) == plain
    assert predictions_at(0).to_arrow(details=False).column_names == plain


def test_batch_with_no_complete_row_has_the_usual_columns():
    usual = predictions_at(0, explain=True).to_arrow().schema
    assert predictions_at(None, explain=True).to_arrow().schema == usual
    assert predictions_at(explain=True).to_arrow().schema == usual
    assert predictions_at(explain=True).records() == []


def test_interval_that_the_model_lacks():
    error = refusal(predictions_at, 0, interval="wald")
    assert (error.code, error.hint) == ("invalid_request", "It offers bias_corrected, sandwich.")


@pytest.fixture
def in_parts(monkeypatch):
    """A global model, and the parts of three rows in which it answers a table."""
    monkeypatch.setattr(batches, "PART_ROWS", 3)
    training = table_of(y=["no", "yes", "yes", "no"] * 5, x=range(1, 21), g=["a", "b"] * 10)
    options = fit_options(formula="y ~ log(x) + g + offset(x / 9)")
    model = fit_model(training, options, Limits(max_design_bytes=8 * 3 * 20))
    return model, lambda table: [part.to_arrow() for part in batches.predict_batch(model, table, BatchOptions()).parts]


def test_parts_hold_the_answers_of_the_whole(in_parts):
    model, answer = in_parts
    table = table_of(x=[1, 2, 3, None, None, None, 4, None, 99, 0.5], g=["a", "b"] * 5)
    parts, whole = answer(table), predict(model, model.encoding.queries(table), PredictOptions())
    assert [len(part) for part in parts] == [3, 3, 3, 1]
    for name, column in pa.concat_tables(parts).to_pydict().items():
        expected = [record[name] for record in as_sent(whole.records())]
        assert column == (pytest.approx(expected) if name in prediction.NUMBERS else expected)


def test_parts_answer_a_table_whose_whole_design_is_past_the_limit(in_parts):
    model, answer = in_parts
    table = table_of(x=[1] * 21, g=["a"] * 21)
    assert refusal(model.encoding.queries, table).code == "limit_exceeded"
    assert sum(map(len, answer(table))) == 21


@pytest.mark.parametrize(
    ("x", "g", "code", "row"),
    [
        ([1, 2, 3, None, 0], ["a"] * 5, "invalid_value", 5),
        ([1, 2, 3, None, 5], ["a", "a", "a", "c", "c"], "unknown_level", 5),
    ],
)
def test_a_refusal_in_parts_speaks_of_the_whole(in_parts, x, g, code, row):
    error = refusal(in_parts[1], table_of(x=x, g=g))
    assert (error.code, error.row) == (code, row)
