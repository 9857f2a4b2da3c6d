"""Any input gives a table or a refusal, and what is written reads back."""

import csv
import io
import json

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from locallogit.errors import Refusal
from locallogit.tables import storage
from locallogit.tables.summary import summarise
from tests.tables.uploads import cells, parquet_file, read, workbook

examples = settings(max_examples=150, deadline=None, derandomize=True, database=None)

PIECES = [
    *",;\t| \"'\n\n\n\r\\.-%$(){}é\x1c\xa0",
    "1",
    "007",
    "1.5",
    "1,234",
    "9" * 20,
    "1e999",
    "a",
    "A",
    "NA",
    "T",
    "no",
]
PIECES += ["Total", "2020-01-02", "03/04/2020", "x", "٣"]
messy_text = st.lists(st.sampled_from(PIECES), max_size=40).map("".join)
messy_cell = st.lists(st.sampled_from(PIECES), max_size=2).map("".join)
messy_grid = st.integers(1, 4).flatmap(
    lambda width: st.lists(st.lists(messy_cell, min_size=width, max_size=width), min_size=1, max_size=6)
)
json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | messy_cell | st.text(st.characters(), max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(messy_cell, inner, max_size=3),
    max_leaves=12,
)
options = st.fixed_dictionaries(
    {},
    optional={
        "delimiter": st.sampled_from([",", "space", "tab", "1", "\\"]),
        "decimal": st.sampled_from(".,"),
        "header": st.booleans(),
        "missing": st.lists(messy_cell, max_size=2),
        "case": st.sampled_from(["merge", "keep"]),
        "date_format": st.sampled_from(["%d/%m/%Y", "%", "%d%d"]),
        "expected": st.dictionaries(st.sampled_from("ax"), st.sampled_from(["number", "category", "boolean", "date"])),
    },
)
SAMPLES = [
    parquet_file({"a": [1.5, None], "x": ["p", "q"]}, compression="none"),
    workbook(data=[["a", "x"], [1.5, "p"]]),
]


def as_csv(rows, **dialect):
    sink = io.StringIO()
    csv.writer(sink, **dialect).writerows(rows)
    return sink.getvalue()


def assert_sound_or_refused(data, **options):
    try:
        table = read(data, **options)
    except Refusal as refusal:
        assert 400 <= refusal.status < 500
        assert refusal.detail.encode()
        return
    assert table.rows > 0
    for name, column in table.columns.items():
        assert name == column.name != ""
        assert column.values.shape == (table.rows,)
        if column.has_levels:
            assert column.values.dtype == np.int32
            assert -1 <= column.values.min() <= column.values.max() < len(set(column.levels)) == len(column.levels)
        else:
            assert column.values.dtype == np.float64
            assert not np.isinf(column.values).any()
    restored = storage.from_bytes(b"".join(storage.to_bytes(table)))
    assert (cells(restored), summarise(restored)) == (cells(table), summarise(table))


@examples
@given(st.binary(), st.sampled_from([None, "json", "jsonl", "parquet", "xlsx"]))
def test_any_bytes(data, file_format):
    assert_sound_or_refused(data, format=file_format)


@examples
@given(messy_text | messy_grid.map(as_csv), options)
def test_any_text(text, options):
    assert_sound_or_refused(text, **options)


@examples
@given(json_values | st.lists(st.dictionaries(st.sampled_from(["a", "x", ""]), json_values), max_size=4), options)
def test_any_json(document, options):
    assert_sound_or_refused(json.dumps(document), format="json", **options)


@examples
@given(messy_grid, options)
def test_any_text_in_parquet(grid, options):
    assert_sound_or_refused(parquet_file(dict(zip(["", "a", "x"], grid, strict=False)), row_group_size=2), **options)


@examples
@given(st.sampled_from(SAMPLES), st.lists(st.tuples(st.integers(0, 10**6), st.integers(0, 255)), max_size=3))
def test_damaged_binary_files(sample, changes):
    data = bytearray(sample)
    for position, byte in changes:
        data[position % len(data)] = byte
    assert_sound_or_refused(bytes(data))


@examples
@given(
    st.lists(
        st.tuples(
            st.floats(allow_nan=False, allow_infinity=False) | st.none(),
            st.integers(-(10**15), 10**15),
            st.sampled_from(["low", "very high, rising", 'the "usual"', "a;b", "it's so", "two\nlines"]),
            st.dates().map(str),
        ),
        min_size=1,
        max_size=8,
    ),
    st.sampled_from([1, 60]),
    st.sampled_from(",;\t|"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC, csv.QUOTE_ALL]),
)
def test_what_is_written_reads_back_exactly(rows, copies, delimiter, quoting):
    names, rows = ["x", "head count", "level", "day"], rows * copies
    table = read(as_csv([names, *rows], delimiter=delimiter, quoting=quoting), decimal=".")
    assert cells(table) == dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
