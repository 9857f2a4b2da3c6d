import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from locallogit.analyses import effects
from locallogit.errors import Refusal
from locallogit.models.kinds import restore_model
from locallogit.models.prediction import predict
from locallogit.schemas.predictions import EffectsRequest, PredictOptions
from tests.support.scoring import assert_holds, read, simulated, subject_of, trained

FRAME = simulated().assign(
    day=pd.date_range("2021-01-01", periods=300), smoker=np.arange(300) % 3 == 0, stage=np.arange(300) % 7 // 3 * 5
)
TABLE = read(FRAME)
GLOBAL, _ = trained(TABLE, "y ~ x * g + z + day + smoker + factor(stage)")
LOCAL, _ = trained(TABLE, "y ~ x + g", kind="local", span=0.8)


def grid(model, **request):
    return effects.analyse(subject_of(model), EffectsRequest(**request)).predictions


def values(points, name):
    return [point.inputs[name] for point in points]


@pytest.mark.parametrize(
    ("model", "vary"), [(GLOBAL, ["x"]), (GLOBAL, ["day", "smoker"]), (GLOBAL, ["stage", "z"]), (LOCAL, ["x"])]
)
def test_each_point_is_the_prediction_for_its_inputs(model, vary):
    points = grid(model, vary=vary, by="g", points=7, conf_level=0.8)
    rows = model.encoding.table_from_rows([point.inputs for point in points])
    assert_holds(points, predict(model, model.encoding.queries(rows), PredictOptions(conf_level=0.8)).records(), 1e-5)


def test_the_first_column_runs_fastest_over_the_bulk_of_its_values():
    points = grid(GLOBAL, vary=["x", "z"], by="g", points=3)
    x_range, z_range = (GLOBAL.encoding.inputs[name].bulk for name in "xz")
    assert x_range == pytest.approx(FRAME.x.quantile([0.005, 0.995]), abs=0.05)
    assert values(points, "x") == pytest.approx(np.tile(np.linspace(*x_range, 3), 9))
    assert values(points, "z") == pytest.approx(np.tile(np.linspace(*z_range, 3).repeat(3), 3))
    assert values(points, "g") == list(np.repeat(["a", "b", "c"], 9))
    assert not any(point.flags for point in points)


def test_other_columns_are_typical_unless_given():
    typical = {"z": round(FRAME.z.mean(), 2), "g": FRAME.g.mode()[0], "smoker": False, "stage": 0, "day": "2021-05-31"}
    assert_holds(grid(GLOBAL, vary=["x"])[0].inputs, typical)
    at = {"z": 40, "smoker": True, "day": "2021-02-03"}
    (point, *_) = grid(GLOBAL, vary=["x"], at=at)
    assert_holds(point.inputs, typical | at)
    assert point.flags == ["extrapolated"]


def test_dates_levels_and_numeric_groups():
    assert values(grid(GLOBAL, vary=["day"], points=3), "day") == ["2021-01-02", "2021-05-31", "2021-10-26"]
    assert values(grid(GLOBAL, vary=["stage"]), "stage") == [0, 5, 10]
    by_quartile = grid(GLOBAL, vary=["smoker"], by="z")
    assert values(by_quartile, "smoker") == [False, True] * 3
    assert values(by_quartile[::2], "z") == pytest.approx(FRAME.z.quantile([0.25, 0.5, 0.75]), abs=0.03)


@pytest.mark.parametrize("model", [GLOBAL, LOCAL], ids=["global", "local"])
def test_a_band_is_wider_than_the_intervals_and_holds_each_curve_alone(model):
    pointwise, band = (grid(model, vary=["x"], by="g", points=20, simultaneous=flag) for flag in (False, True))
    assert all(b.conf_low < p.conf_low < p.conf_high < b.conf_high for p, b in zip(pointwise, band, strict=True))
    alone = grid(model, vary=["x"], at={"g": "b"}, points=20, simultaneous=True)
    assert_holds(band[20:40], [point.model_dump() for point in alone])


@pytest.mark.parametrize("window", [{"span": 0.4}, {"bandwidth": 1.5}])
def test_a_preview_is_the_model_with_that_window(window):
    refitted, _ = trained(TABLE, "y ~ x + g", kind="local", **window)
    expected = [point.model_dump() for point in grid(refitted, vary=["x"], points=9)]
    assert_holds(grid(LOCAL, vary=["x"], points=9, **window), expected)


@pytest.mark.parametrize(
    ("options", "code", "named"),
    [
        ({"vary": ["y"]}, "unknown_column", "'y'"),
        ({"vary": ["x"], "at": {"zz": 1}}, "unknown_column", "zz"),
        ({"vary": ["x", "x"]}, "invalid_request", "twice"),
        ({"vary": ["x"], "by": "g", "at": {"g": "a"}}, "invalid_request", "twice"),
        ({"vary": ["x"], "at": {"g": "d"}}, "unknown_level", "`at`"),
        ({"vary": ["x"], "at": {"z": "high"}}, "invalid_value", "high"),
        ({"vary": ["x"], "at": {"stage": 3}}, "unknown_level", "stage"),
        ({"vary": ["x", "z"], "points": 1000}, "limit_exceeded", "1,000,000"),
        ({"vary": ["x", "z"], "points": 101, "simultaneous": True}, "limit_exceeded", "band"),
        ({"vary": ["x"], "span": 0.5}, "invalid_request", "local"),
        ({"vary": ["x"], "interval": "bias_corrected"}, "invalid_request", "bias_corrected"),
    ],
)
def test_refusals(options, code, named):
    with pytest.raises(Refusal, match=named) as caught:
        grid(GLOBAL, **options)
    assert caught.value.code == code


def test_a_wild_value_does_not_stretch_the_grid():
    model, _ = trained(read(simulated(1000).assign(z=[*np.linspace(0, 10, 999), 1e3])), "y ~ z")
    assert values(grid(model, vary=["z"], points=2), "z") == pytest.approx([0.05, 9.96], abs=0.06)


def test_a_model_stored_without_its_bulk_keeps_its_whole_range():
    state = GLOBAL.state()
    state = replace(state, document=json.loads(json.dumps(state.document)))
    for column in state.document["encoding"]["columns"]:
        del column["bulk"]
    assert values(grid(restore_model(state, None), vary=["x"], points=2), "x") == [-3.2, 3.2]


def test_a_range_sets_the_ends():
    assert values(grid(GLOBAL, vary=["x"], range=[0, 1], points=3), "x") == [0, 0.5, 1]
    points = grid(GLOBAL, vary=["x", "day"], range={"day": ["2021-02-01", "2030-02-01"]}, points=2)
    assert values(points, "day")[1:3] == ["2021-02-01", "2030-02-01"]
    assert "extrapolated" in points[-1].flags


@pytest.mark.parametrize(
    ("vary", "ends", "words"),
    [
        (["x"], [1, 0], "a lower value and then"),
        (["x"], [0, None], "a lower value and then"),
        (["x"], [0, 1, 2], "a lower value and then"),
        (["x"], [0, "high"], "in `range`"),
        (["x"], {"z": [0, 1]}, "not in `vary`"),
        (["x", "z"], [0, 1], "must name its column"),
        (["g"], ["a", "b"], "separate values"),
    ],
)
def test_a_bad_range_is_refused(vary, ends, words):
    with pytest.raises(Refusal, match=words):
        grid(GLOBAL, vary=vary, range=ends)
