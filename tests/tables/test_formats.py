"""JSON, JSON Lines, Parquet and xlsx."""

import gzip
import io
import json
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.tables.uploads import cells, codes, parquet_file, read, refusal, sheet_xml, with_stray_cell, workbook

TABLE = {"age": [45, 52], "sex": ["male", None]}
FRAME = pd.DataFrame(TABLE)
RECORDS = FRAME.to_json(orient="records")
LINES = FRAME.to_json(orient="records", lines=True)
ROWS = [["age", "sex"], [45, "male"], [52, None]]


@pytest.mark.parametrize(
    ("data", "hints"),
    [
        (RECORDS, {"content_type": "application/json; charset=utf-8"}),
        (RECORDS, {"content_type": "application/x-www-form-urlencoded"}),
        (RECORDS, {"filename": "A.JSON", "content_type": "text/csv"}),
        (RECORDS, {"format": "json", "filename": "a.csv"}),
        (RECORDS.encode("utf-16"), {"format": "json"}),
        ('[{"age": 45, "sex": "male"}, {"age": 52}]', {}),
        ('[{"age": 45, "sex": "male"}, {"sex": NaN, "age": 52}]', {}),
        (f'{{"rows": {RECORDS}}}', {}),
        (json.dumps(TABLE), {}),
        (FRAME.to_json(), {}),
        (FRAME.to_json(orient="split"), {}),
        (LINES, {"content_type": "application/x-ndjson"}),
        (LINES.replace("\n", "\r\n\r\n"), {}),
        (gzip.compress(LINES.encode(), mtime=0), {"filename": "a.jsonl.gz"}),
        (parquet_file(TABLE), {}),
        (parquet_file(TABLE, row_group_size=1), {"filename": "a.parquet"}),
        (parquet_file(TABLE, use_dictionary=False, column_encoding={"sex": "DELTA_BYTE_ARRAY"}), {}),
        (workbook(data=ROWS), {}),
        (workbook(data=[["Title"], [], *([None, *row] for row in ROWS)]), {"filename": "a.xlsx"}),
        (workbook(other=[["a"], [1]], data=ROWS), {"sheet": "data"}),
        ("age,sex\n45,male\n52,\n", {"content_type": "application/vnd.ms-excel"}),
    ],
    ids=lambda value: str(value)[:30],
)
def test_every_format_gives_the_same_table(data, hints):
    assert cells(read(data, **hints)) == TABLE


@pytest.mark.parametrize(
    ("data", "file_format", "word"),
    [
        ('[{"a": 1},\n{"a": }]', "json", "Line 2"),
        ('{"a": 1}\n\n{"a": }\n', "jsonl", "Line 3"),
        (LINES.replace("\n", ""), "jsonl", "--data-binary"),
        ('[{"a": 1, "a": 2}]', "json", "'a'"),
        ('[{"a": 1}, 2]', "json", "Record 2"),
        ('{"a": [1, 2], "b": [1]}', "json", "'b'"),
        ('{"0": {"a": 1}, "1": {"a": 2}}', "json", "records"),
        ('[{"a": "\\ud800"}]', "json", "half"),
        ("[]", "json", "no rows"),
        (parquet_file(TABLE)[:-20], "parquet", "Parquet"),
        (workbook(data=ROWS)[:-40], "xlsx", "xlsx"),
        (workbook(data=[]), "xlsx", "empty"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_broken_file_is_refused(data, file_format, word):
    error = refusal(data, format=file_format)
    assert error.code == "unreadable_file"
    assert word in f"{error.detail} {error.hint}"


def test_json_values():
    rows = [{"id": 2**64 + n, "bp": {"high": 120 + n}, "ok": n == 1, "x": [1.234, "2"][n]} for n in range(2)]
    assert cells(read(json.dumps(rows))) == {
        "id": [str(2**64), str(2**64 + 1)],
        "bp.high": [120, 121],
        "ok": [False, True],
        "x": [1.234, 2],
    }


def test_late_keys_and_late_text_in_json_lines():
    table = read('{"a": 1.234}\n' * 9000 + '{"a": "high", "b": 2}\n')
    assert cells(table.take([0, -1])) == {"a": [1.234, None], "b": [None, 2]}
    assert table.columns["a"].fault.row == 9001


@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array([1.5, float("nan")]), [1.5, None]),
        (pa.array(np.array([1.5], np.float16)), [1.5]),
        (pa.array([7, None], pa.uint8()), [7, None]),
        (pa.array([2**62 + 1]), [str(2**62 + 1)]),
        (pa.array([Decimal("1.234"), None]), [1.234, None]),
        (pa.array([True, None]), [True, None]),
        (pa.array([date(1950, 3, 4), None]), ["1950-03-04", None]),
        (pa.array([datetime(2020, 3, 4, 5, 6, 7, tzinfo=UTC)], pa.timestamp("ns", "UTC")), ["2020-03-04T05:06:07"]),
        (pa.array([timedelta(minutes=1), None]), [60, None]),
        (pa.array([time(9, 30)], pa.time32("ms")), ["09:30:00.000"]),
        (pa.array(["2", "1", None]).dictionary_encode(), ["2", "1", None]),
        (pa.array([b"a", None]), ["a", None]),
        (pa.array(["a"], pa.string_view()), ["a"]),
        (pa.nulls(1), [None]),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_parquet_types(array, expected):
    assert cells(read(parquet_file({"x": array})))["x"] == expected


def test_parquet_columns_that_hold_no_cells_are_skipped():
    table = read(parquet_file({"x": [1], "list": [[1, 2]], "bytes": [b"\xff"]}))
    assert (list(table.columns), codes(table)) == (["x"], ["columns_skipped"])


def test_the_index_of_pandas_is_row_names():
    sink = io.BytesIO()
    FRAME.set_axis([4, 1]).to_parquet(sink, index=True)
    assert cells(read(sink.getvalue())) == TABLE


def test_worksheet_cells():
    rows = [
        ["day", "ok", "x", "ward", "sum"],
        [b's="1"><v>43894</v>', True, 0.1 + 0.2, "A", b"><f>1+1</f><v>2</v>"],
        [b's="1"><v>43894.5</v>', False, b't="e"><v>#N/A</v>', None, b"><f>1+2</f><v/>"],
    ]
    table = read(workbook(data=sheet_xml(rows, '<mergeCells><mergeCell ref="D2:D3"/></mergeCells>')))
    assert cells(table) == {
        "day": ["2020-03-04", "2020-03-04T12:00:00"],
        "ok": [True, False],
        "x": [0.1 + 0.2, None],
        "ward": ["A", "A"],
        "sum": [2, None],
    }
    assert codes(table) == ["formulas_not_calculated"]


def test_an_error_cell_is_named_with_its_line():
    rows = [["Title"], ["x", "y"], [1, 1], [], [2, 2], [b't="e"><v>#DIV/0!</v>', 3]]
    assert "'#DIV/0!' in row 3 (line 6" in read(workbook(data=rows)).columns["x"].fault.detail


def test_a_stray_cell_below_the_table_is_named():
    data = with_stray_cell("A1048576")
    table = read(data)
    assert cells(table)["age"] == [*range(20, 70), 7]
    assert codes(table)[0] == "far_cell" and "Line 1048576" in table.warnings[0].detail
    assert "Line 1048576" in refusal(data, expected={"age": "number"}).detail


def test_a_stray_cell_beside_the_table_is_one_more_column():
    table = read(with_stray_cell("XFD5"))
    assert (table.rows, len(table.columns), cells(table)["bmi"]) == (50, 27, list(range(20, 70)))


@pytest.mark.parametrize(
    ("number_format", "stored", "expected"),
    [
        ("yyyy\\-mm\\-dd", 43894, "2020-03-04"),
        ("[$-409]d mmm yy h:mm AM/PM;@", 43894.999999999, "2020-03-05"),
        ("dd/mm/yyyy", 59, "1900-02-28"),
        ("dd/mm/yyyy", 61, "1900-03-01"),
        ("dd/mm/yyyy", -364, "1898-12-31"),
        ("dd/mm/yyyy", 1e9, 1e9),
        ("hh:mm", 0.25, "06:00:00"),
        ("[h]:mm", 1.5, 129_600),
        ("0.0&quot; days&quot;", 1.5, 1.5),
        ("[Red]0.00E+00", 1.5, 1.5),
        ("0\\d", 2, 2),
        ("General", 2, 2),
    ],
)
def test_a_number_format_tells_what_a_number_is(number_format, stored, expected):
    data = workbook(own_format=number_format, data=[["x"], [f's="3"><v>{stored}</v>'.encode()]])
    assert cells(read(data, header=True))["x"] == [expected]


def test_dates_may_count_from_1904():
    data = workbook(settings='<workbookPr date1904="1"/>', data=[["x"], [b's="1"><v>42432</v>']])
    assert cells(read(data))["x"] == ["2020-03-04"]


def test_the_ways_in_which_a_workbook_stores_text():
    runs = "\n<r><rPr><b/></rPr><t>fe</t></r>\n<r><t>male</t></r>\n<rPh><t>guide</t></rPh>"
    stored = [f't="inlineStr"><is>{runs}</is>', 't="s"><v>0</v>', 't="str"><f>A2</f><v>a_x005F_x0041_</v>']
    data = workbook(["one_x0009_two"], data=[["x"], *([cell.encode()] for cell in stored)])
    assert cells(read(data, header=True))["x"] == ["female", "one\ttwo", "a_x0041_"]


def test_any_character_may_be_escaped():
    data = workbook(["_x4E2D_ _xD83D__xDE00_"], data=[["x"], [b't="s"><v>0</v>']])
    assert cells(read(data, header=True))["x"] == ["中 😀"]
    assert "half of a character" in refusal(workbook(data=[["x"], ["_xD83D_"]]), header=True).detail


def test_a_cover_sheet_is_passed_over():
    data = workbook(cover=[["Export"], ["May"]], data=ROWS + ROWS[1:] * 10)
    table = read(data)
    assert (list(table.columns), codes(table)) == (["age", "sex"], ["sheet_chosen"])
    assert "'cover', 'data'" in refusal(data, sheet="other").hint


@pytest.mark.parametrize(
    "data",
    [
        "age,sex\n,\n45,male\n,\n52,female\n,\n",
        "age,sex\r\n\r\n,\r\n45,male\r\n\r\n,\r\n52,female\r\n,",
        'age,sex\n,\n45, "male"\n\n,\n52,female\n,\n',
        workbook(one=[["age", "sex"], [None, None], [45, "male"], [None, None], [52, "female"]]),
    ],
)
def test_a_file_for_prediction_keeps_its_empty_rows_so_that_the_answers_line_up(data):
    table = read(data, expected={"age": "number", "sex": "category"})
    assert cells(table)["age"][:4] == [None, 45, None, 52]
    assert cells(read(data))["age"] == [45, 52]
