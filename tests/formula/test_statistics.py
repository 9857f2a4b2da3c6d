"""What a formula learns from the training rows stays as it was learned, whatever the queries are."""

import numpy as np
import pytest

from tests.formula.support import ask, learn, refusal, table_of

TABLE = table_of(y=[0, 1, 0, 1, 1], x=[1, 2, 4, 9, None], z=[3, 1, 4, 1, 6], w=[3, 1, 1, 1, 1], g=list("bcbca"))


@pytest.mark.parametrize(
    ("statistic", "plain", "counted"),
    [
        ("mean(x)", 4, 3),
        ("median(x, na.rm = TRUE)", 3, 1.5),
        ("sd(x)", (38 / 3) ** 0.5, 10**0.5),
        ("quantile(x, 0.75)", 5.25, 3.5),
    ],
)
def test_a_statistic_is_a_constant_that_needs_no_column_in_a_query(statistic, plain, counted):
    for options, expected in [({}, plain), ({"weights": {"column": "w", "type": "frequency"}}, counted)]:
        encoding, _ = learn(TABLE, f"y ~ I(z + {statistic})", **options)
        assert ask(encoding, {"z": 0}).matrix[0, 1] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("learned", "written"),
    [
        ("cut(x, quantile(x), include.lowest = TRUE)", "cut(x, c(1, 1.75, 3, 5.25, 9), include.lowest = TRUE)"),
        ("ns(x, knots = quantile(x, c(0.25, 0.5)))", "ns(x, knots = c(1.75, 3))"),
    ],
)
def test_quantiles_list_breaks_and_knots(learned, written):
    found, expected = (ask(learn(TABLE, f"y ~ {term}")[0], {"x": 2}, {"x": 6}).matrix for term in (learned, written))
    np.testing.assert_array_equal(found, expected)


def test_labels_keep_their_levels_when_only_dropped_rows_had_one():
    encoding, _ = learn(TABLE, "y ~ x + factor(g, labels = c('A', 'B', 'C'))")
    assert encoding.design.column_names[2:] == ['factor(g, labels = c("A", "B", "C"))C']
    assert ask(encoding, {"x": 1, "g": "b"}, {"x": 1, "g": "c"}).matrix[:, 2].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("term", "words"),
    [
        ("factor(g, labels = c('A', 'B'))", "3 different labels"),
        ("factor(g, labels = c('A', 'B', 'B'))", "3 different labels"),
        ("I(x - quantile(x))", "several numbers"),
        ("I(x - quantile(x, 50))", "from 0 to 1"),
        ("I(x - sd(x * 1e200))", "too large"),
        ("I(x - mean(g))", "needs a number"),
        ("mean(x)", "uses no column"),
    ],
)
def test_senseless_ones_are_refused(term, words):
    assert words in refusal(learn, TABLE, f"y ~ {term}").detail
