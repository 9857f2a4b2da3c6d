"""Totals that are not simply the last row."""

import numpy as np
import pandas as pd
import pytest

from tests.tables.uploads import codes, read


def part(seed, rows=40):
    rng = np.random.default_rng(seed)
    columns = {
        "age": rng.integers(20, 80, rows),
        "dose": rng.uniform(1, 9, rows).round(2),
        "y": rng.integers(0, 2, rows),
    }
    return pd.DataFrame(columns, dtype=float)


def total(frame):
    return frame.sum().round(2).to_frame().T


def means(frame, digits=2):
    return frame.mean().round(digits).to_frame().T


A, B, C, LONG = part(1), part(2, 7), part(3, 700), part(4, 3000)
LAYOUTS = {
    "at the top": ([total(A), A], 40),
    "at the top of a long table": ([total(LONG), LONG], 3000),
    "at the top with means": ([total(A), means(A), A], 40),
    "then means": ([A, total(A), means(A)], 40),
    "then rounder means": ([A, total(A), means(A, 1)], 40),
    "after means": ([A, means(A), total(A)], 40),
    "after means in a long table": ([LONG, means(LONG), total(LONG)], 3000),
    "joined": ([A, total(A), C, total(C), B, total(B)], 747),
    "joined with means": ([B, total(B), means(B), C, total(C), means(C)], 707),
    "joined with a grand total": ([A, total(A), B, total(B), total(pd.concat([A, B]))], 47),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("way", ["csv", "decimal commas", "joined files", "parquet"])
def test_totals_are_skipped(layout, way):
    frames, rows = LAYOUTS[layout]
    whole = pd.concat(frames, ignore_index=True)
    content = {
        "csv": whole.to_csv(index=False, float_format="%.10g").encode(),
        "decimal commas": whole.to_csv(index=False, sep=";", decimal=",").encode(),
        "joined files": "".join(frame.to_csv(index=False) for frame in frames).encode(),
        "parquet": whole.to_parquet(),
    }[way]
    table = read(content)
    assert table.rows == rows and table.columns["age"].values.max() < 80
    assert "total_skipped" in codes(table)


@pytest.mark.parametrize("seed", range(20))
def test_small_counts_that_add_up_by_chance_are_data(seed):
    counts = np.random.default_rng(seed).negative_binomial(0.5, 0.3, (60, 3))
    assert read(pd.DataFrame(counts, columns=list("abc")).to_csv(index=False).encode()).rows == 60


@pytest.mark.parametrize("large", [(9_000_000, 9_000_000), (9_000_000, 9_000_400)])
def test_a_large_value_that_recurs_is_no_total(large):
    costs = [cost for each in large * 10 for cost in (12, 31, 7, each)]
    table = read("note,cost,ward\n" + "".join(f",{cost},east\n" for cost in costs))
    assert table.rows == len(costs)
