"""The flag `unusual`, the causes of flags, and the warning for a batch that is out of range."""

import json

import numpy as np
import pytest

from locallogit.analyses import effects
from locallogit.client.batch_warnings import warnings_in
from locallogit.limits import Limits
from locallogit.models.kinds import fit_model, restore_model
from locallogit.models.prediction import predict
from locallogit.schemas.predictions import EffectsRequest, PredictOptions
from locallogit.tables.writing import write_csv, write_parquet
from tests.support.global_fits import table_of, train
from tests.support.options import fit_options
from tests.support.scoring import evaluated, subject_of


def people(rows, seed, unit=1):
    random = np.random.default_rng(seed)
    age, sex = random.integers(2, 81, rows), random.choice(["F", "M"], rows)
    height = np.minimum(80 + 5 * age, 170) + random.normal(0, 6, rows)
    return table_of(
        y=random.integers(0, 2, rows),
        age=age,
        sex=sex,
        height=height / unit,
        weight=(height / 100) ** 2.5 * random.lognormal(3, 0.15, rows),
        cost=random.lognormal(5, 2, rows),
        smoker=random.random(rows) < 0.02,
        married=np.where((age > 20) & (random.random(rows) < 0.6), "yes", "no"),
        pregnant=(sex == "F") & (random.random(rows) < 0.2),
    )


TRAINING = people(3000, 1)
MODEL = train(TRAINING, "y ~ .")
ROW = {"age": 40, "sex": "F", "height": 170, "weight": 75, "cost": 100, "smoker": 0, "married": "no", "pregnant": 0}


def answer(model, table):
    return predict(model, model.encoding.queries(table), PredictOptions())


def doubts(model=MODEL, **change):
    [record] = answer(model, model.encoding.table_from_rows([ROW | change])).records()
    return record["flags"], record["causes"]


@pytest.mark.parametrize(
    ("change", "flags", "causes"),
    [
        ({}, (), ()),
        ({"smoker": 1, "cost": 20_000}, (), ()),
        ({"height": 100, "weight": 100, "age": 5}, ("unusual",), ("age", "height", "weight")),
        ({"smoker": 0.3}, ("unusual",), ("smoker",)),
        ({"sex": "M", "pregnant": 1}, ("unusual",), ("sex", "pregnant")),
        (
            {"age": 6, "height": 110, "weight": 25, "married": "yes"},
            ("unusual",),
            ("age", "height", "weight", "married"),
        ),
        ({"age": 90}, ("extrapolated",), ("age",)),
        ({"age": 90, "smoker": 0.5}, ("extrapolated", "unusual"), ("age", "smoker")),
        ({"age": 90, "sex": None, "cost": None}, (), ("sex", "cost")),
    ],
)
def test_flags_name_their_columns(change, flags, causes):
    assert doubts(**change) == (flags, causes)


@pytest.mark.parametrize("rows", [100, 1000, 20_000])
def test_new_rows_of_the_same_population_are_seldom_unusual(rows):
    records = answer(train(people(rows, 2), "y ~ ."), people(5000, 3)).records()
    assert np.mean(["unusual" in record["flags"] for record in records]) < 0.005


def test_a_level_that_only_dropped_rows_have_does_not_shift_the_others():
    group = np.arange(900) % 3
    table = table_of(
        y=np.where(group, np.arange(900) % 2, np.nan), g=np.array(list("abc"))[group], x=group + np.arange(900) / 900
    )
    predictions = answer(train(table, "y ~ g + x"), table_of(g=["b", "c", "b"], x=[1.5, 2.5, 2.5]))
    assert [record["flags"] for record in predictions.records()] == [(), (), ("unusual",)]


def test_summaries_are_stored_and_a_model_without_them_still_answers():
    state = MODEL.state()
    state.document.update(json.loads(json.dumps(state.document, allow_nan=False)))
    assert doubts(restore_model(state, None), sex="M", pregnant=1)[0] == ("unusual",)
    del state.document["encoding"]["summaries"]
    assert doubts(restore_model(state, None), sex="M", pregnant=1) == ((), ())


def test_a_gap_that_the_formula_fills_is_no_cause():
    model = train(TRAINING, "y ~ age + ifelse(is.na(cost), 0, cost)")
    assert doubts(model, cost=None) == ((), ())
    assert doubts(model, cost=None, age=None) == ((), ("age",))


def test_an_unseen_combination_names_the_matched_columns():
    options = fit_options(formula="y ~ age", kind="local", span=0.9, match=["sex", "pregnant"])
    assert doubts(fit_model(TRAINING, options, Limits()), sex="M", pregnant=1)[1] == ("sex", "pregnant")


def test_a_batch_in_other_units_is_warned_of_in_every_format():
    assert answer(MODEL, people(200, 4)).warnings() == []
    predictions = answer(MODEL, people(200, 4, unit=100))
    [notice] = predictions.warnings()
    assert notice.code == "out_of_range" and "height in 200" in notice.detail
    for name, write in {"csv": write_csv, "parquet": write_parquet}.items():
        parts = [predictions.to_arrow()] * 2
        assert warnings_in(bytes(write(iter(parts), [notice, notice])), name) == [notice, notice]
        assert warnings_in(bytes(write(iter(parts))), name) == []


@pytest.mark.parametrize(("unit", "codes"), [(1, []), (100, ["out_of_range"])])
def test_a_held_out_set_in_other_units_is_warned_of(unit, codes):
    evaluation = evaluated((MODEL, TRAINING), people(200, 4, unit))
    assert [notice.code for notice in evaluation.warnings if "range" in notice.code] == codes


def test_a_name_with_a_space_stays_one_cause_in_a_csv():
    model = train(table_of(**{"y": [0, 1, 1, 0], "body mass": [1, 2, 3, 4]}), "y ~ `body mass`")
    table = answer(model, table_of(**{"body mass": [2, 9]})).to_arrow(backticks=True)
    assert table["causes"].to_pylist() == [[], ["`body mass`"]]


@pytest.mark.parametrize(("at", "flags"), [({}, []), ({"smoker": 0.3}, ["unusual"])])
def test_a_curve_is_not_unusual_for_holding_a_zero_one_column_at_its_mean(at, flags):
    model = train(TRAINING, "y ~ age + smoker")
    curve = effects.analyse(subject_of(model), EffectsRequest(vary=["age"], points=3, at=at))
    assert [list(point.flags) for point in curve.predictions] == [flags] * 3
