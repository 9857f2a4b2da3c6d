"""Rows from JSON or from another file, brought to the form that training had."""

import numpy as np
import pytest

from locallogit.tables.table import Column, Fault
from tests.formula.support import ask, learn, refusal, table_of

TABLE = table_of(
    y=[0, 1, 1, 0],
    age=[20, 30, 40, 70],
    sex=["female", "male", "male", "male"],
    code=["F", "M", "F", "M"],
    smoker=["No", "Yes", "Unknown", "No"],
    gene=["AA", "Aa", "Bob", "bob"],
    stage=["1", "2", "02", "3a"],
    ok=[True, False, True, False],
    day=Column("day", "date", np.array([18_262.0, 18_263, 18_264, 18_265])),
    dose=[0, 5, 5, 10],
)


def encoding_for(right, **options):
    return learn(TABLE, f"y ~ {right}", **options)[0]


@pytest.mark.parametrize(
    ("name", "cell", "meant"),
    [
        ("sex", " MALE ", "male"),
        ("smoker", "y", "Yes"),
        ("smoker", False, "No"),
        ("gene", "bob", "bob"),
        ("stage", 1, "1"),
        ("stage", 1.0, "1"),
        ("stage", "02", "02"),
        ("ok", "yes", True),
        ("ok", 0, False),
        ("age", "45.5", 45.5),
        ("day", "2020-01-02T12:00:00+12:00", "2020-01-02"),
        ("age", None, None),
        ("age", float("nan"), None),
        ("sex", "NA", None),
        ("day", "", None),
    ],
)
def test_spelling_of_a_value(name, cell, meant):
    encoding = encoding_for(name)
    column = encoding.table_from_rows([{name: cell, "extra": []}]).columns[name]
    assert encoding.inputs[name].cell(column.values[0]) == meant


@pytest.mark.parametrize(
    ("name", "cell", "code", "naming"),
    [
        ("sex", "other", "unknown_level", "'female' and 'male'"),
        ("gene", "aa", "unknown_level", "'aa'"),
        ("gene", "BOB", "unknown_level", "could be"),
        ("stage", 2, "unknown_level", "'02' or '2'"),
        ("code", "no", "unknown_level", "'no'"),
        ("code", False, "invalid_value", "false"),
        ("smoker", 1, "invalid_value", "1"),
        ("sex", ["male"], "invalid_value", "a list"),
        ("ok", 2, "invalid_value", "true or false"),
        ("ok", {}, "invalid_value", "an object"),
        ("age", "high", "invalid_value", "'high'"),
        ("age", "1,5", "invalid_value", "'1,5'"),
        ("age", "1e999", "invalid_value", "finite"),
        ("age", True, "invalid_value", "true"),
        ("age", float("inf"), "invalid_value", "inf"),
        ("age", 10**400, "invalid_value", "too large"),
        ("day", "03/04/2020", "invalid_value", "2020-01-31"),
        ("day", 18_262, "invalid_value", "18262"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_bad_value_names_its_row(name, cell, code, naming):
    error = refusal(ask, encoding_for(name), {name: None}, {name: cell})
    assert (error.code, error.column, error.row) == (code, name, 2)
    assert naming in error.detail


def test_missing_key():
    error = refusal(ask, encoding_for("age"), {"age": 1}, {"Age": 1})
    assert (error.code, error.column, error.row) == ("missing_column", "age", 2)
    assert "'Age'" in error.hint
    assert refusal(encoding_for("age").queries, table_of(sex=["male"])).code == "missing_column"


def test_gaps_and_extrapolation():
    rows = [{"age": age, "sex": sex} for age, sex in [(20, "male"), (None, "male"), (71, "female"), (99, None)]]
    queries = ask(encoding_for("age + sex"), *rows)
    assert queries.complete.tolist() == [True, False, True, False]
    assert not queries.is_within_ranges and ask(encoding_for("age + sex"), rows[0]).is_within_ranges
    assert queries.matrix.tolist() == [[1, 20, 1], [1, 71, 0]]


@pytest.mark.parametrize("right", ["1", "age * sex + ns(age, df = 2) + factor(dose) + offset(age)"])
def test_no_rows(right):
    encoding = encoding_for(right, kind="local", match=["ok"])
    assert ask(encoding).matrix.shape == (0, len(encoding.design.column_names))


def test_number_as_a_factor_knows_only_its_values():
    encoding = encoding_for("factor(dose)")
    error = refusal(ask, encoding, {"dose": 5}, {"dose": 7})
    assert (error.code, error.row) == ("unknown_level", 2)
    assert "'0', '5' and '10'" in error.detail
    assert (encoding.inputs["dose"].typical, encoding.describe_inputs()[0].levels) == (5, ["0", "5", "10"])


def test_literals_in_a_formula_are_read_as_queries_are():
    encoding = encoding_for(
        "I(sex == 'MALE') + I(day >= '2020-01-03') + I(day - as.Date('2020-01-01')) + I(ok == 'no')"
    )
    assert ask(encoding, {"sex": "male", "day": "2020-01-03", "ok": True}).matrix.tolist() == [[1, 1, 1, 2, 0]]
    assert encoding.describe_inputs()[1].max == "2020-01-04"


def test_file_that_was_typed_differently():
    encoding = encoding_for("0 + sex + stage + smoker + ok + age")
    file = table_of(sex=["MALE", "MALE"], stage=[1, None], smoker=[True, True], ok=[1, 0], age=["30", "40"])
    expected = ask(encoding, {"sex": "male", "stage": "1", "smoker": "Yes", "ok": True, "age": 30})
    assert encoding.queries(file).matrix.tolist() == expected.matrix.tolist()
    assert encoding_for("sex").queries(table_of(sex=[None, None])).complete.tolist() == [False, False]
    no_levels = Column("age", "category", np.full(1, -1, np.int32))
    assert encoding_for("age").queries(table_of(age=no_levels)).complete.tolist() == [False]


@pytest.mark.parametrize(
    ("name", "cells", "code"),
    [
        ("sex", ["male", "other"], "unknown_level"),
        ("sex", [None, 1], "invalid_value"),
        ("age", ["1", "old"], "invalid_value"),
        ("day", [None, 5], "invalid_value"),
        ("age", Column("age", "number", np.ones(2), fault=Fault("mixed_column", "stray", "hint", 2)), "mixed_column"),
    ],
)
def test_file_that_cannot_be_conformed(name, cells, code):
    error = refusal(encoding_for(name).queries, table_of(**{name: cells}))
    assert (error.code, error.row) == (code, 2)


def test_match_columns_are_inputs_and_number_their_combinations():
    encoding, observations = learn(TABLE, "y ~ age", kind="local", match=["sex", "dose"])
    assert list(encoding.inputs) == ["age", "sex", "dose"]
    assert observations.groups.tolist() == encoding.queries(TABLE).groups.tolist() == [0, 1, 1, 2]

    cells = [("male", 10), ("female", 5), ("male", 7), ("male", None)]
    queries = ask(encoding, *[{"age": 30, "sex": sex, "dose": dose} for sex, dose in cells])
    assert (queries.groups.tolist(), queries.complete[-1]) == ([2, -1, -1], False)


def test_match_on_a_continuous_number_is_refused():
    table = table_of(y=np.arange(200) % 2, x=np.arange(200))
    assert refusal(learn, table, "y ~ x", kind="local", match=["x"]).column == "x"
