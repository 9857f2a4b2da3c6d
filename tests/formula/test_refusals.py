"""A formula that cannot be used is refused with its cause, and one past a limit before the work is spent."""

import contextlib
import time

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from locallogit.encoding.encoding import Encoding
from locallogit.encoding.observing import observe
from locallogit.errors import Refusal
from locallogit.formula.functions import FUNCTIONS
from locallogit.limits import Limits
from locallogit.tables.table import Column, Fault
from tests.formula.support import ask, learn, refusal, table_of

TABLE = table_of(
    y=[0, 1, 1, 0, 1, 0],
    age=[31, 45, 0, 52, 60, 28],
    gap=[1, None, 2, 3, None, 5],
    sex=["male", "female"] * 3,
    ok=[True, False, True, True, False, None],
    day=Column("day", "date", np.arange(6) + 18_262.0),
)
WIDE = table_of(y=[0, 1, 1], **{f"x{i}": [1, 2, i] for i in range(40)})
SUM = "+".join(f"x{i}" for i in range(40))


@pytest.mark.parametrize(
    ("formula", "naming"),
    [
        ("", "no `~`"),
        ("~ age", "character 1"),
        ("y ~ (age", "ends too soon"),
        ("y ~ age sex", "character 9"),
        ("y ~ age ~ sex", "character 9"),
        ("y ~ d$age", "$age"),
        ("y ~ print(age)", "print()"),
        ("y ~ __import__('os')", "__import__()"),
        ("y ~ age + 2", "2 is not a term"),
        ("y ~ age > 40", "age > 40 is not a term"),
        ("y ~ age + (1 | sex)", "1 | sex"),
        ("y ~ 'age'", '"age" is not a term'),
        ("y ~ age^0.5", "whole number"),
        ("y ~ age + age^2", "write I(age^2)"),
        ("y ~ age + age * age", "write I(age^2)"),
        ("y ~ age + sex:age:age:age", "write I(age^3)"),
        ("y ~ age**3", "write I(age^3)"),
        ("y ~ log(age)^2", "write I(log(age)^2)"),
        ("y ~ sex * age^2", "write I(age^2)"),
        ("y ~ (age + age^2):sex", "write I(age^2)"),
        ("y ~ (age - 1)^2", "write I((age - 1)^2)"),
        ("y ~ (age - gap)^2", "write I((age - gap)^2)"),
        ("y ~ (age * gap)^2", "write I((age * gap)^2)"),
        ("y ~ (age / gap)^2", "write I((age/gap)^2)"),
        ("y ~ . - age^2", "write I(age^2)"),
        ("y ~ 0", "nothing to fit"),
        ("y ~ y + age", "is the outcome"),
        ("y ~ I(2)", "uses no column"),
        ("1 ~ age", "uses no column"),
        ("y ~ log(sex)", "sex is text"),
        ("y ~ log()", "lacks the argument x"),
        ("y ~ log(age, 2, 3)", "too many"),
        ("y ~ ns(age, dof = 3)", "dof = 3"),
        ("y ~ bs(age, df = 2)", "3 or more"),
        ("y ~ ns(age, knots = 99)", "between 0 and 60"),
        ("y ~ poly(age, 6)", "there are 6"),
        ("y ~ poly(age, gap)", "constant"),
        ("y ~ log(poly(age, 2))", "inside a function"),
        ("y ~ scale(age * 0)", "divide by 0"),
        ("y ~ age + sex:offset(gap)", "offset(gap)"),
        ("y ~ age - offset(gap)", "offset(gap)"),
        ("y ~ I(sex == 'mail')", "'mail'"),
        ("y ~ I(sex > 'female')", "no order"),
        ("y ~ I(day > 2020)", "date with a number"),
        ("y ~ relevel(sex, ref = 'other')", "'other'"),
        ("y ~ relevel(factor(age * 0 + y), ref = 1)", "position"),
        ("y ~ ifelse(ok, 'a', 1)", "text in one case"),
        ("y ~ ifelse(age == 0, NA, age)", "missing"),
        ("cbind(y) ~ age", "cbind(successes, failures)"),
    ],
)
def test_invalid_formula_names_its_cause(formula, naming):
    error = refusal(learn, TABLE, formula)
    assert error.code == "invalid_formula"
    assert naming in error.detail


@pytest.mark.parametrize("formula", ["y ~ agee", "y ~ log(AGE)", "y ~ . - agee", "agee ~ sex"])
def test_unknown_column_suggests_the_nearest(formula):
    error = refusal(learn, TABLE, formula)
    assert (error.code, error.hint) == ("unknown_column", "Did you mean 'age'?")


@pytest.mark.parametrize("term", ["log(age)", "I(1/age)", "sqrt(age - 1)", "offset(log(age))", "ns(log(age), df = 2)"])
def test_failed_transform_names_the_term_and_the_row(term):
    error = refusal(learn, TABLE, f"y ~ gap + {term}")  # row 2 is dropped, and the count must not slip
    assert (error.code, error.row, error.column) == ("invalid_value", 3, "age")
    assert error.detail.startswith(f"{term} is not a finite number in row 3, where age is 0")


def test_failed_transform_in_a_dropped_row_is_no_matter():
    assert len(learn(TABLE, "y ~ gap + log(abs(age - 45))")[1]) == 4


def test_failed_transform_in_a_query():
    encoding, _ = learn(TABLE, "y ~ log(gap) + age:I(age)")
    rows = [{"gap": None, "age": 1}, {"gap": 1, "age": 1}]
    assert "log(gap) is not a finite number in row 3" in refusal(ask, encoding, *rows, {"gap": -1, "age": 1}).detail
    assert (
        "age:I(age) is too large to compute in row 3" in refusal(ask, encoding, *rows, {"gap": 1, "age": 1e200}).detail
    )


def test_faulty_column_is_refused_only_when_used():
    mixed = Column("mixed", "number", np.array([1, np.nan, 2, 3]), fault=Fault("mixed_column", "stray", "hint", 2))
    digits = Fault("ambiguous_type", "digits", "hint")
    codes = Column("site", "category", np.array([0, 1, 0, 1], np.int32), ("01", "02"), digits)
    table = table_of(y=[0, 1, 1, 0], x=[1, 2, 3, 4], mixed=mixed, site=codes)

    for formula in ("y ~ log(mixed)", "y ~ . - site", "mixed ~ x"):
        assert refusal(learn, table, formula).code == "mixed_column"
    assert refusal(learn, table, "y ~ x", weights={"column": "mixed", "type": "frequency"}).code == "mixed_column"
    assert refusal(learn, table, "y ~ site").code == "ambiguous_type"
    assert len(learn(table, "y ~ . - mixed", cluster="site")[1]) == 4
    assert learn(table, "y ~ factor(site)")[0].design.column_names[1] == "factor(site)02"


@pytest.mark.parametrize(
    "right",
    [
        "x1" + " + x1" * 2_000,
        "(" * 33 + "x1" + ")" * 33,
        "(" * 4_000 + "x1" + ")" * 4_000,
        "I(" + "-" * 9_000 + "x1)",
        "I(x1" + "^2" * 4_000 + ")",
        f"({SUM})^20",
        ".^3",
        SUM.replace("+", "*"),
        "*".join(["(x0+x1+x2+x3+x4+x5+x6+x7+x8)^9"] * 300),
        "ns(x1, df = 1e9)",
        ":".join(f"poly(x{i}, 20, raw = TRUE)" for i in range(30)),
    ],
    ids=lambda right: right[:25],
)
def test_formula_past_a_limit_is_refused_quickly(right):
    start = time.process_time()
    assert refusal(learn, WIDE, f"y ~ {right}").code == "limit_exceeded"
    assert time.process_time() - start < 3


@pytest.mark.parametrize("term", ["id", "factor(x)", "x:id"])
def test_category_with_too_many_levels(term):
    rows = np.arange(50_000)
    table = table_of(y=rows % 2, x=rows, id=[f"p{row}" for row in rows])
    error = refusal(learn, table, f"y ~ {term}")
    assert error.code == "limit_exceeded"
    assert term.removeprefix("x:") in error.detail


def test_design_bytes_are_limited_in_training_and_in_queries():
    assert refusal(learn, TABLE, "y ~ age", Limits(max_design_bytes=95)).code == "limit_exceeded"
    encoding, _ = learn(TABLE, "y ~ age", Limits(max_design_bytes=96))
    assert refusal(ask, encoding, *[{"age": 1}] * 7).code == "limit_exceeded"


@pytest.mark.parametrize(
    ("right", "last"),
    [
        ("+".join(["x1"] * 5_000), 2),
        ("I(" + "+".join(["x1"] * 5_000) + ")", 10_000),
        ("(" * 32 + "x1" + ")" * 32, 2),
        ("abs(" * 32 + "x1" + ")" * 32, 2),
        ("I(" + "(" * 30 + "x1" + " %in% c(1, 2, 3, 4))" * 30 + ")", 1),
        ("(x0 + x1)^1000000000", 4),
    ],
    ids=range(6),
)
def test_long_formula_within_the_limits_works(right, last):
    assert learn(WIDE, f"y ~ {right}", Limits(max_formula_length=20_000))[1].matrix[1, -1] == last


def test_raised_nesting_limit_cannot_exhaust_the_stack():
    limits = Limits(max_nesting=10_000)
    assert len(learn(WIDE, "y ~ " + "abs(" * 66 + "x1" + ")" * 66, limits)[1]) == 3
    assert refusal(learn, WIDE, "y ~ " + "abs(" * 500 + "x1" + ")" * 500, limits).code == "limit_exceeded"


ATOMS = [
    *TABLE.columns,
    ".",
    "0",
    "1",
    "2",
    "3",
    "0.5",
    "1e308",
    "1e999",
    "TRUE",
    "Inf",
    "'male'",
    "'2020-01-02'",
    "''",
]
OPERATORS = ["+", "-", "*", "/", ":", "^", "%in%", "%%", "%/%", "==", "<", "&", "|"]
KEYWORDS = ["", "", "", "", "df=", "knots=", "ref=", "raw=", "Boundary.knots=", "levels=", "scale=", "intercept="]


def grow(parts):
    arguments = st.lists(st.builds(str.__add__, st.sampled_from(KEYWORDS), parts), max_size=2)
    functions = st.sampled_from([*FUNCTIONS, "c", "cbind"])
    return st.one_of(
        st.builds("{} {} {}".format, parts, st.sampled_from(OPERATORS), parts),
        st.builds("{}({})".format, st.sampled_from(["", "-", "!", "I"]), parts),
        st.builds(lambda name, first, rest: f"{name}({', '.join([first, *rest])})", functions, parts, arguments),
    )


EXPRESSIONS = st.recursive(st.sampled_from(ATOMS), grow, max_leaves=6)
FORMULAS = st.one_of(
    st.text(max_size=20),
    st.text("yage~+-*:^()`'\\,=.1 %", max_size=20).map("y~{}".format),
    EXPRESSIONS.map("y ~ {}".format),
    EXPRESSIONS.map("y ~ I({})".format),
    EXPRESSIONS.map("{} ~ age".format),
)


@pytest.mark.filterwarnings("error")
@settings(max_examples=400, deadline=None, derandomize=True, database=None)
@given(FORMULAS)
def test_any_text_gives_a_finite_design_or_a_refusal(formula):
    try:
        encoding, observations = learn(TABLE, formula)
    except Refusal as error:
        assert error.status == 422
        return
    assert observations.matrix.shape[1] == len(encoding.design.column_names)
    assert np.isfinite(observations.matrix).all()
    np.testing.assert_array_equal(observe(encoding, TABLE).matrix, observations.matrix)
    with contextlib.suppress(Refusal):
        assert np.isfinite(encoding.queries(TABLE).matrix).all()


def test_a_stored_formula_keeps_a_power_that_does_nothing():
    encoding, _ = learn(TABLE, "y ~ age")
    options = encoding.document["options"] | {"formula": "y ~ age + age^2"}
    assert Encoding(encoding.document | {"options": options}).design.column_names == ["(Intercept)", "age"]


@pytest.mark.parametrize(
    "formula", ["y ~ (age + gap)^2", "y ~ (age + gap)^3", "y ~ (age * sex + gap)^2", "y ~ age * (age + gap)"]
)
def test_a_power_that_crosses_terms_stands(formula):
    assert "age:gap" in learn(TABLE, formula)[0].design.column_names
