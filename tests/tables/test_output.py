"""Storing, summarising and writing tables."""

import csv
import io

import pyarrow as pa
from pyarrow import parquet

from locallogit.tables import storage
from locallogit.tables.summary import records, summarise
from locallogit.tables.writing import write_csv, write_parquet
from tests.tables.uploads import cells, read

TEXT = "x,day,ok,gene,none\n1.5,2020-01-02,TRUE,AA,\nNA,,,,NA\n-2,1969-12-31,FALSE,Aa,\n"


def test_storage_keeps_values_faults_and_warnings():
    table = read(TEXT)
    restored = storage.from_bytes(b"".join(storage.to_bytes(table)))
    assert cells(restored) == cells(table)
    assert restored.warnings == table.warnings != ()
    assert restored.columns["gene"].fault == table.columns["gene"].fault is not None


def test_summary():
    assert [column.model_dump(exclude_none=True) for column in summarise(read(TEXT))] == [
        {"name": "x", "type": "number", "missing": 1, "min": -2, "max": 1.5},
        {"name": "day", "type": "date", "missing": 1, "min": "1969-12-31", "max": "2020-01-02"},
        {"name": "ok", "type": "boolean", "missing": 1, "levels": ["FALSE", "TRUE"], "level_count": 2},
        {"name": "gene", "type": "category", "missing": 1, "levels": ["Aa", "AA"], "level_count": 2},
        {"name": "none", "type": "number", "missing": 3},
    ]


def test_at_most_100_levels_are_listed():
    (column,) = summarise(read("id\n" + "".join(f"p{n}\n" for n in range(150))))
    assert (len(column.levels), column.level_count) == (100, 150)


def test_records_are_paged():
    assert [row["x"] for row in records(read(TEXT), 1, 9)] == [None, -2]


def test_text_never_becomes_a_formula():
    text = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", " =1", "-1", "a=b", None]
    table = pa.table({"=name": text, "level": pa.array(text).dictionary_encode(), "x": [-1.5] * 9})
    header, *rows = csv.reader(io.StringIO(bytes(write_csv(iter([table]))).decode()))
    safe = ["'" + cell for cell in text[:6]] + ["-1", "a=b", ""]
    assert header == ["'=name", "level", "x"]
    assert rows == [[cell, cell, "-1.5"] for cell in safe]


def test_results_survive_both_formats():
    table = pa.table({"p": [0.1 + 0.2, None], "flags": [["a", "b"], []], "status": ["ok", "no data"]})
    parts = [table[:1], table[1:]]
    assert parquet.read_table(io.BytesIO(write_parquet(iter(parts)))).to_pydict() == table.to_pydict()
    assert cells(read(bytes(write_csv(iter(parts))))) == {
        "p": [0.1 + 0.2, None],
        "flags": ["a b", None],
        "status": ["ok", "no data"],
    }


def test_coded_text_is_plain_text_in_parquet():
    table = pa.table({"status": ["ok", None, "ok"]})
    coded = pa.table({"status": table["status"].dictionary_encode()})
    assert parquet.read_table(io.BytesIO(write_parquet(iter([coded])))).equals(table)
