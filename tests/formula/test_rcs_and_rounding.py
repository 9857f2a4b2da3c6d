"""Expected values are from Hmisc 4.8's rcspline.eval, and from R 4."""

import numpy as np
import pytest

from tests.formula.support import ask, learn, refusal, table_of


def encoding_of(formula, x, **columns):
    return learn(table_of(y=[row % 2 for row in range(len(x))], x=x, **columns), formula)[0]


def values_at(encoding, *xs):
    return ask(encoding, *({"x": x, "z": 1} for x in xs)).matrix[:, 1:]


@pytest.mark.parametrize(
    ("x", "count", "knots"),
    [
        ([row**2 for row in range(1, 121)], 4, [48.35, 1819.25, 6138.95, 13007.45]),
        ([0] * 30 + list(range(1, 121)), 4, [1, 7.9, 61, 114.1]),
        (list(range(1, 41)), 3, [5, 20.5, 36]),
        (list(range(1, 7)) * 5, 5, [2, 3, 4, 5]),
    ],
    ids=["quantiles", "a heap at zero", "few rows", "few values"],
)
def test_default_knots(x, count, knots):
    label = f"rcs(x, {count})"
    assert encoding_of(f"y ~ {label}", x).scope.learned[label]["knots"] == pytest.approx(knots)


def test_columns_and_their_names():
    encoding = encoding_of("y ~ rcs(x, c(1, 3, 6, 10))", list(range(12)))
    expected = [[0, 0, 0], [4, 0.333333333333, 0.0123456790123], [20, 23.888888888889, 10.6296296296296]]
    np.testing.assert_allclose(values_at(encoding, 0, 4, 20), expected)
    assert [name.rpartition(")")[2] for name in encoding.design.column_names[1:]] == ["x", "x'", "x''"]


@pytest.mark.parametrize(("formula", "words"), [("y ~ rcs(x, 4)", "factor(x)"), ("y ~ rcs(x, 2)", "from 3")])
def test_too_few_knots(formula, words):
    refused = refusal(encoding_of, formula, [1, 2, 3] * 4)
    assert words in f"{refused.detail} {refused.hint}"


@pytest.mark.parametrize(
    ("digits", "xs", "rounded"),
    [
        (", 1", [0.15, 0.25, 0.35, 0.45, 0.55, 0.65, -0.15], [0.1, 0.2, 0.3, 0.4, 0.6, 0.7, -0.1]),
        ("", [0.5, 1.5, 2.5, -2.5], [0, 2, 2, -2]),
        (", digits = -1", [15, 25, 26], [20, 20, 30]),
    ],
)
def test_rounding(digits, xs, rounded):
    assert values_at(encoding_of(f"y ~ round(x{digits})", [1, 20, 30, 40]), *xs)[:, 0].tolist() == rounded


@pytest.mark.parametrize(
    ("inside", "x", "positions"),
    [
        ("factor(x)", [10, 30, 20], [1, 3, 2]),
        ("factor(x)", ["a", "c", "b"], [1, 3, 2]),
        ('factor(x, levels = c("low", "mid", "high"))', ["low", "high", "mid"], [1, 3, 2]),
        ("cut(x, c(0, 15, 25, 35))", [10, 30, 20], [1, 3, 2]),
    ],
)
def test_a_factor_as_a_number_is_the_position_of_its_level(inside, x, positions):
    assert values_at(encoding_of(f"y ~ as.numeric({inside})", x * 2), *x)[:, 0].tolist() == positions


def test_a_level_of_dropped_rows_keeps_its_position():
    encoding = encoding_of("y ~ as.numeric(factor(x)) + z", ["a", "b", "c"] * 4, z=[1, None, 2] * 4)
    assert values_at(encoding, "a", "c")[:, 0].tolist() == [1, 3]
