"""Outcomes, weights and survey designs: which rows are used, and as what."""

import numpy as np
import pytest

from locallogit.encoding.observing import read_rows
from locallogit.formula.design import CHUNK_ROWS
from tests.formula.support import ask, learn, refusal, table_of, training_set

X = [1, 2, 3, 4]
FREQUENCY, SAMPLING = ({"column": "w", "type": type} for type in ("frequency", "sampling"))


@pytest.mark.parametrize(
    ("no", "yes", "event"),
    [
        (0, 1, None),
        (False, True, None),
        ("No", "YES", None),
        ("n", "Y", None),
        ("F", "T", None),
        ("0", "1", None),
        (0, 1, True),
        (0, 1, "yes"),
        (1, 0, 0),
        (True, False, "FALSE"),
        ("No", "Yes", True),
        ("Yes", "No", "no"),
        (1, 2, 2),
        (1, 2, "2"),
        (2, 1, 1.0),
        ("1", "2", 2),
        (0.5, 1.5, 1.5),
        ("missed", "made", " MADE"),
        ("M", "F", "F"),
    ],
)
def test_event_keeps_the_type_of_the_outcome(no, yes, event):
    encoding, observations = learn(table_of(y=[no, yes, yes, no], x=X), "y ~ x", event=event)
    assert [repr(encoding.event), repr(encoding.non_event)] == [repr(yes), repr(no)]
    assert observations.outcome.tolist() == [False, True, True, False]


@pytest.mark.parametrize(
    ("y", "event", "code", "naming"),
    [
        ([1, 2, 2, 1], None, "ambiguous_event", "1 or 2"),
        ([-1, 1, 1, 1], None, "ambiguous_event", "-1 or 1"),
        (["dead", "alive"] * 2, None, "ambiguous_event", "'alive' or 'dead'"),
        (["F", "M"] * 2, None, "ambiguous_event", "'F' or 'M'"),
        (["F", "M"] * 2, "no", "invalid_outcome", "'no'"),
        ([1, 2, 2, 1], True, "invalid_outcome", "true"),
        ([1, 2, 2, 1], 3, "invalid_outcome", "3"),
        (["a", "b"] * 2, "", "invalid_outcome", "''"),
        ([1, 1, 1, None], None, "invalid_outcome", "1 in every row"),
        ([0, 1, 2, 1], 1, "invalid_outcome", "takes 3"),
        ([None] * 4, None, "invalid_outcome", "y in 4"),
    ],
)
def test_outcome_that_is_not_a_clear_pair(y, event, code, naming):
    error = refusal(learn, table_of(y=y, x=X), "y ~ x", event=event)
    assert error.code == code
    assert naming in error.detail


def test_expression_as_the_outcome():
    encoding, observations = learn(table_of(bmi=[40, None, 20, 36], age=X), "I(bmi>35) ~ .")
    assert (encoding.outcome.name, encoding.event, list(encoding.inputs)) == ("I(bmi > 35)", True, ["age"])
    assert observations.outcome.tolist() == [True, False, True]


def test_dot_leaves_out_the_columns_that_describe_rows():
    table = table_of(y=[0, 1, 1, 0], x=X, n=X, w=X, c=X, s=[1, 1, 2, 2], unused=[None, 1, 2, 3])
    encoding, observations = learn(table, "y ~ . - unused", trials="n", weights=SAMPLING, cluster="c", strata="s")
    assert encoding.design.column_names == ["(Intercept)", "x"]
    assert set(observations.source_rows) == {0, 1, 2, 3}


@pytest.mark.parametrize(("formula", "trials"), [("s ~ x", "n"), ("cbind(s, n - s) ~ x", None)])
def test_grouped_row_becomes_its_successes_and_its_failures(formula, trials):
    table = table_of(s=[2, 0, 0, 4, 1], n=[5, 3, 0, 4, None], x=[1, 2, 3, 4, 5], w=[1, 2, 1, 1, 1])
    training = training_set(table, formula, trials=trials, weights=FREQUENCY)
    rows, fields = training.observations, training.fit_fields()
    assert rows.source_rows.tolist() == [0, 0, 1, 3]
    assert rows.matrix[:, 1].tolist() == [1, 1, 2, 4]
    assert rows.outcome.tolist() == [True, False, False, True]
    assert rows.counts.tolist() == [2, 3, 6, 4]
    assert rows.trials.tolist() == [5, 5, 3, 4]
    assert (fields["rows_used"], fields["rows_dropped"]) == (3, 2)
    assert [warning.code for warning in fields["warnings"]] == ["rows_dropped", "zero_weight"]


@pytest.mark.parametrize(
    ("columns", "options", "code", "row"),
    [
        ({"n": [1, 0, 1, 1]}, {"trials": "n"}, "invalid_outcome", 2),
        ({"n": [1, 1, 2.5, 1]}, {"trials": "n"}, "invalid_value", 3),
        ({"n": X, "y": [0, 0.5, 1, 0]}, {"trials": "n"}, "invalid_outcome", 2),
        ({"n": X, "y": X}, {"trials": "n"}, "invalid_outcome", None),
        ({"n": X}, {"trials": "n", "event": 0}, "invalid_request", None),
        ({"w": [1, 1.5, 1, 1]}, {"weights": FREQUENCY}, "invalid_value", 2),
        ({"w": [1, 1, 1e300, 1]}, {"weights": FREQUENCY}, "invalid_value", 3),
        ({"w": [1, 1, 1, -1]}, {"weights": SAMPLING}, "invalid_value", 4),
        ({"w": ["a", "b"] * 2}, {"weights": SAMPLING}, "invalid_value", 1),
        ({"w": [0, 0, 0, 0]}, {"weights": SAMPLING}, "invalid_value", None),
        ({}, {"weights": SAMPLING}, "unknown_column", None),
        ({"c": [1, 2, 3, 3], "s": [1, 1, 2, 2]}, {"cluster": "c", "strata": "s"}, "invalid_request", 3),
        ({"c": [1, 1, 1, 1]}, {"cluster": "c"}, "invalid_request", 1),
    ],
)
def test_bad_counts_weights_and_designs(columns, options, code, row):
    error = refusal(learn, table_of(**{"y": [0, 1, 1, 0], "x": X} | columns), "y ~ x", **options)
    assert (error.code, error.row) == (code, row)


@pytest.mark.parametrize("term", ["ns(x, df = 4)", "bs(x, df = 6)", "poly(x, 3)", "scale(x)"])
def test_frequency_weights_learn_what_repeated_rows_would(term):
    random = np.random.default_rng(0)
    y, x, w = random.integers(0, 2, 30), random.normal(size=30), random.integers(0, 5, 30)
    weighted, rows = learn(table_of(y=y, x=x, w=w), f"y ~ {term}", weights=FREQUENCY)
    repeated, expected = learn(table_of(y=y.repeat(w), x=x.repeat(w)), f"y ~ {term}")
    np.testing.assert_allclose(rows.matrix.repeat(rows.counts.astype(int), axis=0), expected.matrix, atol=1e-12)
    assert weighted.inputs["x"].typical == pytest.approx(repeated.inputs["x"].typical)


def test_clusters_nest_in_strata_and_dropped_rows_stay_in_the_design():
    table = table_of(
        y=[0, 1, 1, 0, 1, 0], x=[1, 2, None, 4, 5, 6], w=[1, 0, 5, 2, 3, 9], c=[1, 2, 3, 1, 2, None], s=[*"aaabbb"]
    )
    _, rows = learn(table, "y ~ x", weights=SAMPLING, cluster="c", strata="s")
    assert rows.clusters.tolist() == [0, 3, 4]
    assert rows.cluster_strata.tolist() == [0, 0, 0, 1, 1]
    np.testing.assert_allclose(rows.weights, [0.5, 1, 1.5])

    _, rows = learn(table, "y ~ x", weights=SAMPLING)
    assert (rows.clusters.tolist(), len(rows.cluster_strata)) == ([0, 3, 4, 5], 6)


def test_level_seen_only_in_dropped_rows_is_unknown():
    table = table_of(y=[0, 1, 1, 0], x=[None, 2, 3, 4], g=[*"abcb"])
    encoding, _ = learn(table, "y ~ x + g")
    assert encoding.design.column_names == ["(Intercept)", "x", "gc"]
    assert encoding.queries(table).complete.tolist() == [False, True, True, True]
    assert refusal(ask, encoding, {"x": 1, "g": "a"}).code == "unknown_level"


def test_lone_level_keeps_a_constant_column():
    encoding, rows = learn(table_of(y=[0, 1], g=["a", "a"]), "y ~ g")
    assert (encoding.design.column_names, rows.matrix.tolist()) == (["(Intercept)", "ga"], [[1, 1], [1, 1]])


def readable(encoding, table):
    return read_rows(encoding, table, np.ones(table.rows, dtype=bool), skip_unknown=True).observations


def test_held_out_rows():
    training = table_of(y=["No", "Yes"] * 2, x=X, g=[*"aabb"], c=X)
    encoding, _ = learn(training, "y ~ log(x) + g", cluster="c")
    held_out = table_of(y=[True] * 4, x=[1, 2, 0, 3], g=[*"bcbb"])

    refused = refusal(read_rows, encoding, held_out, np.ones(4, dtype=bool))
    assert (refused.code, refused.row) == ("unknown_level", 2)
    rows = readable(encoding, held_out)
    assert (rows.source_rows.tolist(), rows.outcome.tolist()) == ([0, 3], [True, True])
    assert rows.matrix[:, 2].tolist() == [1, 1]
    assert readable(encoding, table_of(y=["No"], x=[1], g=["c"])).matrix.shape == (0, 3)


@pytest.mark.parametrize(("known", "held_out"), [(["No", "Yes"], ["No", "Maybe"]), ([0, 1], [1, 2])])
def test_held_out_outcome_with_another_value(known, held_out):
    encoding, _ = learn(table_of(y=known, x=[1, 2]), "y ~ x")
    error = refusal(readable, encoding, table_of(y=held_out, x=[1, 2]))
    assert (error.code, error.row) == ("invalid_outcome", 2)


def test_rows_keep_their_places_across_chunks():
    x = np.arange(2.0 * CHUNK_ROWS + 9) + 1
    x[::7] = np.nan
    y = np.arange(len(x)) % 2
    _, rows = learn(table_of(y=y, x=x.copy()), "y ~ log(x)")
    assert rows.matrix.flags.f_contiguous
    np.testing.assert_allclose(rows.matrix[:, 1], np.log(rows.source_rows + 1))
    x[-2] = 0
    assert refusal(learn, table_of(y=y, x=x), "y ~ log(x)").row == len(x) - 1
