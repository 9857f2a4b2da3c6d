"""Each input column's odds ratio at a row, against derivatives worked out by hand and differences of predictions."""

import numpy as np
import pytest

from locallogit.models import prediction
from locallogit.models.prediction import predict
from locallogit.schemas.predictions import PredictOptions
from locallogit.tables.table import Column, Table
from tests.support.global_fits import estimates, table_of, train

RANDOM, ROWS = np.random.default_rng(3), 600
AGE = RANDOM.integers(20, 81, ROWS)
NUMBERS = table_of(
    y=RANDOM.random(ROWS) < 1 / (1 + np.exp(2.5 - AGE / 20)),
    age=AGE,
    months=12 * AGE,
    dose=np.exp(RANDOM.normal(0, 4, ROWS)),
    year=RANDOM.integers(2000, 2021, ROWS),
    sex=RANDOM.choice(["F", "M"], ROWS),
    stage=RANDOM.choice([1, 2, 4], ROWS),
    stage2=RANDOM.normal(size=ROWS),
    smoker=RANDOM.integers(0, 2, ROWS),
    lab=np.where(RANDOM.random(ROWS) < 0.2, np.nan, RANDOM.normal(size=ROWS)),
    ward=np.arange(ROWS) % 6,
)
TABLE = Table(NUMBERS.columns | {"seen": Column("seen", "date", RANDOM.integers(18000, 19000, ROWS) * 1.0)}, ROWS)
ROW = {"age": 60, "months": 720, "dose": 0.001, "year": 2015, "sex": "M", "stage": 2, "stage2": 0, "smoker": 1}
ROW |= {"lab": 0.5, "seen": "2020-06-30"}


def records(model, *changes, explain=True):
    table = model.encoding.table_from_rows([ROW | change for change in changes])
    return predict(model, model.encoding.queries(table), PredictOptions(explain=explain)).records()


def slopes(model, **change):
    terms = records(model, change)[0]["explanation"]["terms"]
    return {term["term"]: term["odds_ratio"] and np.log(term["odds_ratio"]) for term in terms}


def difference(model, name, before, after):
    first, second = records(model, {name: before}, {name: after}, explain=False)
    return second["log_odds"] - first["log_odds"]


@pytest.mark.parametrize(
    ("formula", "name", "gradient"),
    [
        ("age + I(age^2) + sex + age:sex", "age", [1, 120, 0, 1]),
        ("age + I(age^2) + sex + age:sex", "sexM", [0, 0, 1, 60]),
        ("log(dose)", "dose", [1000]),
        ("year + I(year^2)", "year", [1, 4030]),
        ("age + pmax(age - 60, 0)", "age", [1, 1]),
        ("age + I(age > 60)", "age", [1, 1]),
        ("I(smoker > 0)", "smoker", [1]),
        ("ifelse(is.na(lab), 0, lab^2) + is.na(lab)", "lab", [1, 0]),
        ("seen", "seen", [1]),
        ('I(seen > "2020-06-30")', "seen", [1]),
    ],
)
def test_slope_is_the_gradient_times_the_coefficients(formula, name, gradient):
    model = train(TABLE, f"y ~ {formula}")
    expected = estimates(model)[0, 1:] @ gradient
    if name == "dose":  # an odds ratio for 1,000 times the dose may overflow
        queries = model.encoding.queries(model.encoding.table_from_rows([ROW]))
        found = predict(model, queries, PredictOptions(explain=True)).estimates.slopes[0, 0, 0]
    else:
        found = slopes(model)[name]
    assert found == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("term", ["ns(age, 3)", "bs(age, 5)", "poly(age, 3) * sex", "sex + offset(log(age))"])
@pytest.mark.parametrize("age", [20, 47, 80])
def test_curves_have_their_slope_up_to_the_ends_of_the_range(term, age):
    model = train(TABLE, f"y ~ {term}")
    assert slopes(model, age=age)["age"] == pytest.approx(difference(model, "age", age - 1e-4, age + 1e-4) / 2e-4, 1e-5)


@pytest.mark.parametrize("term", ["cut(age, c(0, 40, 79, 80))", "floor(age / 10)", "I(age %/% 10)", "I(age %in% 40)"])
def test_a_step_compares_the_next_unit(term):
    model = train(TABLE, f"y ~ {term}")
    for age in (30, 39, 40, 79):
        assert slopes(model, age=age)["age"] == pytest.approx(difference(model, "age", age, age + 1), abs=1e-12)


def test_the_last_step_looks_back():
    model = train(TABLE, "y ~ cut(age, c(0, 79, 80))")
    assert slopes(model, age=80)["age"] == pytest.approx(estimates(model)[0, 1])


def test_levels_are_compared_with_the_reference_in_the_order_of_the_formula():
    model = train(TABLE, 'y ~ relevel(sex, "M"):age + factor(stage) + age')
    found = slopes(model)
    assert list(found) == ["sexF", "age", "stage2", "stage4"]
    assert found["sexF"] == pytest.approx(difference(model, "sex", "M", "F"))
    assert found["stage4"] == pytest.approx(difference(model, "stage", 1, 4))
    assert list(slopes(train(TABLE, "y ~ factor(stage) + stage2"))) == ["stage=2", "stage4", "stage2"]


def test_no_odds_ratio_for_a_missing_value_or_for_columns_that_never_moved_apart():
    assert slopes(train(TABLE, "y ~ ifelse(is.na(lab), 0, lab)"), lab=None) == {"lab": None}
    found = slopes(train(TABLE, "y ~ age + months + sex"))
    assert [slope is None for slope in found.values()] == [True, True, False]
    assert slopes(train(TABLE, "y ~ 1")) == {}


def test_a_survey_design_uses_t():
    model = train(TABLE, "y ~ age", cluster="ward")
    [term] = records(model, {})[0]["explanation"]["terms"]
    estimate, error = estimates(model)[:, 1]
    assert np.log(term["odds_ratio_low"]) == pytest.approx(estimate - 2.776445 * error)  # t on 4 degrees of freedom


def test_parts_hold_the_explanations_of_the_whole(monkeypatch):
    model, rows = train(TABLE, "y ~ ns(age, 2) * sex"), [{"age": age} for age in (30, None, 50, 99, 70)]
    whole = records(model, *rows)
    monkeypatch.setattr(prediction, "CONTRAST_CELLS", 20)
    for part, expected in zip(records(model, *rows), whole, strict=True):
        assert (part["flags"], part["causes"]) == (expected["flags"], expected["causes"])
        if part["status"] == "ok":
            assert part["explanation"]["terms"] == [pytest.approx(term) for term in expected["explanation"]["terms"]]
