"""The typing rules, which every format shares."""

import json

import pytest

from tests.tables.uploads import cells, codes, parquet_file, read, workbook

FORMATS = {
    "csv": lambda values: "n,x\n" + "".join(f'1,"{value}"\n' for value in values),
    "json": lambda values: json.dumps({"x": values}),
    "parquet": lambda values: parquet_file({"x": values}),
    "xlsx": lambda values: workbook(data=[["n", "x"], *([1, value] for value in values)]),
}
MANY = range(30)


@pytest.fixture(params=FORMATS)
def read_column(request):
    return lambda values, **options: read(FORMATS[request.param](values), **options)


@pytest.mark.parametrize(
    ("values", "options", "kind", "expected"),
    [
        (["1", " +2.5 ", "−3", "1e3", ".5"], {}, "number", [1, 2.5, -3, 1000, 0.5]),
        (["1", "", "NA", "N/A", "NaN", "null", "#N/A", "."], {}, "number", [1] + [None] * 7),
        (["44,361.63", "1,234"], {}, "number", [44361.63, 1234]),
        (["44.361,63", "1.234"], {}, "number", [44361.63, 1234]),
        (["1,234,567", "12,34,567"], {}, "number", [1234567, 1234567]),
        (["1 234,5", "1\u202f000", "1'000"], {}, "number", [1234.5, 1000, 1000]),
        (["0,125", "1,234"], {}, "number", [0.125, 1.234]),
        (["1.234", "2.345"], {}, "number", [1.234, 2.345]),
        (["1,234"], {"decimal": ","}, "number", [1.234]),
        (["1,234"], {"decimal": "."}, "number", [1234]),
        (["$1,200.50", "-$3", "4"], {}, "number", [1200.5, -3, 4]),
        (["12%", "7.5 %"], {}, "number", [12, 7.5]),
        (["(2.50)", "3", "4.25-"], {}, "number", [-2.5, 3, -4.25]),
        (["1", "-99.0", "unknown"], {"missing": ["-99", "unknown"]}, "number", [1, None, None]),
        (["1.5", "Inf"], {"missing": ["Inf"]}, "number", [1.5, None]),
        (["NA", ""], {}, "number", [None, None]),
        (["123456789012340000", "5"], {}, "number", [1.2345678901234e17, 5]),
        (["007", "7"], {}, "category", ["007", "7"]),
        (["007", "7"], {"types": ["x:number"]}, "number", [7, 7]),
        (["9007199254740993", "9007199254740992"], {}, "category", ["9007199254740993", "9007199254740992"]),
        (["1", "2", "3+"], {"types": ["x:category"]}, "category", ["1", "2", "3+"]),
        (["None", "Na", "Some"], {}, "category", ["None", "Na", "Some"]),
        (["male", "Male ", "MALE", "male", "male.", "ｍａｌｅ"], {}, "category", ["male"] * 6),
        (["High School", "high  school", "High School"], {}, "category", ["High School"] * 3),
        (["Yes", "y", "Yes", "NO", "no", "no", "N"], {}, "category", ["Yes"] * 3 + ["no"] * 4),
        (["AA", "Aa", "AA"], {"case": "merge"}, "category", ["AA"] * 3),
        (["AA", "Aa", "male", "Male"], {"case": "keep"}, "category", ["AA", "Aa", "male", "Male"]),
        (["F", "F"], {}, "category", ["F", "F"]),
        (["T", "N", "F"], {}, "category", ["T", "N", "F"]),
        (["TRUE", "false", "T", "NA"], {}, "boolean", [True, False, True, None]),
        (["1", "no"], {"types": ["x:boolean"]}, "boolean", [True, False]),
        (["2020-03-04", "2020-03-04T06:30:00+02:00"], {}, "date", ["2020-03-04", "2020-03-04T04:30:00"]),
        (["03/04/2020", "25/04/2020"], {}, "date", ["2020-04-03", "2020-04-25"]),
        (["03/04/2020 1:05 PM", "4/25/2020"], {}, "date", ["2020-03-04T13:05:00", "2020-04-25"]),
        (["04MAR2020", "March 4, 2020", "4 Mar 2020", "2020/3/4"], {}, "date", ["2020-03-04"] * 4),
        (["03/04/99"], {"date_format": "%d/%m/%y"}, "date", ["1999-04-03"]),
        (["20200304"], {"date_format": "%Y%m%d", "types": ["x:date"]}, "date", ["2020-03-04"]),
    ],
)
def test_cells_are_typed(read_column, values, options, kind, expected):
    table = read_column(values, **options)
    assert (table.columns["x"].type, table.columns["x"].fault) == (kind, None)
    assert cells(table)["x"] == expected


@pytest.mark.parametrize(
    ("values", "code", "row", "words"),
    [
        (["1", "2", "unknown"], "mixed_column", 3, ["'unknown'", "missing=unknown"]),
        (["??"] * 99 + [str(n) for n in MANY], "mixed_column", 1, ["'??'", "99"]),
        (["5", "1,234"], "mixed_column", 2, ["'1,234'", "1.234", "1234", "decimal="]),
        (["1.5", "2.5", "3,5"], "mixed_column", 3, ["'3,5'", "decimal"]),
        (["1.5", "-Inf"], "mixed_column", 2, ["missing=-Inf"]),
        (["1.5", "1e999"], "mixed_column", 2, ["Inf"]),
        (["0.12", "0.5", "12%"], "mixed_column", 3, ["12%"]),
        (["$1", "€2", "3", "4"], "mixed_column", 1, ["$1"]),
        (["01/01/2020", "03/04/2020"], "mixed_column", 2, ["03/04/2020", "date_format="]),
        (["25/04/20"], "mixed_column", 1, ["two digits", "date_format="]),
        (["25/04/2020", "26/04/2020", "04/25/2020"], "mixed_column", 3, ["04/25/2020"]),
        (["2020-02-28", "2020-02-30"], "mixed_column", 2, ["2020-02-30"]),
        (["aa", "Aa", "AA"], "ambiguous_levels", 2, ["'Aa'", "'AA'", "case=merge", "case=keep"]),
        (["x1", "X1"], "ambiguous_levels", 2, ["'X1'"]),
        (["AaBb", "AABB"], "ambiguous_levels", 2, ["'AaBb'"]),
        (["t", "T"], "ambiguous_levels", 2, ["'T'"]),
        ([f"{n:03}" for n in MANY], "ambiguous_type", 1, ["'000'", "types=x:number"]),
        ([f"{n} kg" for n in MANY], "ambiguous_type", 1, ["'0 kg'", "types=x:category"]),
    ],
)
def test_a_column_in_doubt_keeps_the_upload_alive(read_column, values, code, row, words):
    table = read_column(values)
    fault = table.columns["x"].fault
    assert (fault.code, fault.row) == (code, row)
    assert code in codes(table)
    for word in words:
        assert word in f"{fault.detail} {fault.hint}"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x;y\n1,234;2,5\n", 1.234),
        ("x;y\n1.234;2,5\n", 1234),
        ("x;y\n1,234;2.5\n", 1234),
        ("x;y\n1.234;2.5\n", 1.234),
        ("x;y\n1.234;2\n", None),
        ("x;y;z\n1,234;2.5;2,5\n", None),
    ],
)
def test_other_columns_show_the_decimal_mark(text, expected):
    table = read(text)
    assert cells(table)["x"] == [expected]
    assert (table.columns["x"].fault is None) == (expected is not None)


def test_levels_are_alphabetical_ignoring_case():
    assert read("x\nbeta\nZeta\nAlpha\n").columns["x"].levels == ("Alpha", "beta", "Zeta")


def test_the_warning_says_what_was_merged():
    (warning,) = read("sex\nmale\nMALE\nmale\n", header=True).warnings
    assert "'MALE' as 'male'" in warning.detail


def test_levels_are_in_the_order_of_r():
    in_r = ("<18", "≥65", "10", "18-20", "18–64", "9", "a_b", "a.c", "ab", "eau", "Eau", "ete", "été", "zinc")
    assert read("y,g\n" + "".join(f"1,{level}\n" for level in in_r[::-1]), case="keep").columns["g"].levels == in_r
