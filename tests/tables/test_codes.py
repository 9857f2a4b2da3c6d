"""Values that are not what they seem: codes for a missing value, codes with a point, and slips of the decimal mark."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.tables.uploads import cells, codes, parquet_file, read, refusal, sheet_xml, workbook

AGES = list(range(25, 86))
DAYS = [f"2020-01-{day:02}" for day in range(1, 29)]


def column(values, **options):
    return read("x;n\n" + "".join(f"{value};1\n" for value in values), header=True, **options).columns["x"]


@pytest.mark.parametrize(
    ("values", "suspects"),
    [
        ([*AGES, 999, 999], ("999",)),
        ([*AGES, 99, 9998, 9999, 9999, -99], ("-99", "9998", "9999")),
        ([*AGES, "999,9", "999,9"], ("999.9",)),
        ([*AGES, -1, -1], ("-1",)),
        ([*range(0, 90_000, 500), -9, -9], ("-9",)),
        ([*range(18), 98, 99, 99], ("98", "99")),
        ([1, 2] * 10 + [9, 9], ("9",)),
        ([*DAYS, "9999-12-31", "9999-12-31"], ("9999-12-31",)),
        ([*AGES, 999], ()),
        ([*AGES, 991, 999], ()),
        ([*AGES, 99, 99], ()),
        ([*range(100, 4000, 50), 999, 999], ()),
        ([*range(-90, 90), -99, -99], ()),
        ([-1, 0, 1] * 10, ()),
        ([0, 1, 2] * 10 + [9, 9], ()),
        ([0, 999] * 10, ()),
    ],
)
def test_a_repeated_code_far_from_the_rest_is_suspect(values, suspects):
    fault = column(values).fault
    assert ((fault.code, fault.cells) if fault else None) == (("suspect_code", suspects) if suspects else None)


@pytest.mark.parametrize(
    ("options", "missing"), [({"missing": ["999"]}, 2), ({"missing_in": ["x:999.0"]}, 2), ({"types": ["x:number"]}, 0)]
)
def test_options_settle_a_suspect_code(options, missing):
    settled = column([*AGES, 999, 999], **options)
    assert (settled.fault, settled.missing.sum()) == (None, missing)


def test_missing_in_touches_one_column_whose_name_may_hold_a_colon():
    table = read("a,a:b\n1,1\n2,2\n", missing_in=["a:b:1"])
    assert cells(table) == {"a": [1, 2], "a:b": [None, 2]}
    assert refusal("a,b\n1,2\n", missing_in=["c:1"]).code == "unknown_column"
    assert refusal("a,b\n1,2\n", missing_in=["999"]).code == "invalid_request"


def test_not_missing_keeps_a_level_and_leaves_gaps_among_numbers():
    table = read("region,n\nNA,1\nEU,NA\n,?\n?,2\n", not_missing=["NA"])
    assert cells(table) == {"region": ["NA", "EU", None, None], "n": [1, None, None, 2]}


@pytest.mark.parametrize("before", [2, 500])
def test_a_code_with_a_point_stays_text_wherever_it_comes(before):
    table = read("dx,n\n" + "250.10,1\n" * before + "008.45,1\n")
    assert table.columns["dx"].levels == ("008.45", "250.10")


@pytest.mark.parametrize(("values", "odd"), [(["0,5", "1,25"], "1.125"), (["0.5", "1.25"], "1,125")])
def test_one_other_mark_among_small_decimals_is_in_doubt(values, odd):
    fault = column([*values * 3, odd]).fault
    assert (fault.code, fault.row) == ("mixed_column", 7)


@pytest.mark.parametrize("values", [["950,5", "870,25", "1.125"], ["2,5", "1.000,5", "3,5", "1.125"]])
def test_thousands_are_read_where_the_column_bears_them_out(values):
    read_as = column(values)
    assert (read_as.fault, read_as.values[-1]) == (None, 1125)


def test_every_stray_spelling_is_named_at_once():
    strays = ["unknown", "n.d.", "Inf", "refused"]
    assert "&".join(f"missing={cell}" for cell in strays) in column([*AGES, *strays]).fault.hint
    assert column([*AGES, *strays], missing=strays).fault is None


@pytest.mark.parametrize("kind", ["float32", "float16"])
def test_narrow_floats_are_the_decimals_that_were_typed(kind):
    assert cells(read(pd.DataFrame({"x": [0.2, None, 12.5]}, dtype=kind).to_parquet()))["x"] == [0.2, None, 12.5]


def test_a_float32_reads_as_it_prints():
    random = np.random.default_rng(0)
    narrow = np.float32(random.normal(size=5000) * 10.0 ** random.integers(-8, 6, 5000))
    assert read(parquet_file({"x": narrow})).columns["x"].values.tolist() == [float(str(value)) for value in narrow]


def test_parquet_categories_keep_their_levels():
    frame = pd.DataFrame({"site": [1, 2, None], "region": ["NA", "EU", None]}).astype("category")
    from_arrow = parquet_file({"site": pa.array([1, 2, None]).dictionary_encode()})
    assert cells(read(frame.to_parquet())) == {"site": ["1", "2", None], "region": ["NA", "EU", None]}
    assert cells(read(from_arrow)) == {"site": ["1", "2", None]}


def test_int96_holds_the_years_1_to_9999():
    ends = pa.array([datetime.datetime(1, 1, 1), datetime.datetime(9999, 12, 31)], pa.timestamp("us"))
    data = parquet_file({"x": ends}, use_deprecated_int96_timestamps=True, store_schema=False)
    assert cells(read(data))["x"] == ["0001-01-01", "9999-12-31"]


def formula(result, kind=""):
    return f"><f{kind}>A2</f><v>{result}</v>".encode()


@pytest.mark.parametrize(
    ("results", "settings", "expected"),
    [
        ([formula(0), formula(0)], '<calcPr fullCalcOnLoad="1"/>', [None, None]),
        ([formula(0), formula(0)], '<calcPr calcMode="manual" calcOnSave="0"/>', [None, None]),
        ([formula(0, ' t="array" ref="B2:B3"'), 0], '<calcPr fullCalcOnLoad="true"/>', [None, None]),
        ([formula(0), 0], '<calcPr fullCalcOnLoad="1"/>', [None, 0]),
        ([formula(0), formula(1)], '<calcPr fullCalcOnLoad="1"/>', [0, 1]),
        ([formula(0), formula(0)], '<calcPr calcId="191029"/>', [0, 0]),
    ],
)
def test_zeros_that_await_calculation_are_missing(results, settings, expected):
    table = read(workbook(settings=settings, Data=[["a", "b"], *([5, result] for result in results)]))
    assert cells(table)["b"] == expected
    assert codes(table) == ["formulas_not_calculated"] * (None in expected)


def test_hidden_rows_are_read_with_a_warning_in_their_own_sheet_only():
    shown = sheet_xml([["a", "b"], [1, 2], [3, 4]])
    data = workbook(Shown=shown, Filtered=shown.replace('<row r="3"', '<row r="3" hidden="1"'))
    table = read(data, sheet="Filtered")
    assert (table.rows, codes(table), codes(read(data, sheet="Shown"))) == (2, ["hidden_rows"], [])


@pytest.mark.parametrize(("code", "slips"), [(999, [1985]), (999, [720, 1200]), (-99, [-450])])
def test_a_slip_does_not_hide_a_code(code, slips):
    ages = [*range(20, 80), *[code] * 10, *slips]
    fault = read("age\n" + "\n".join(map(str, ages))).columns["age"].fault
    assert (fault.code, fault.cells) == ("suspect_code", (str(code),))


def test_a_popular_price_in_a_long_tail_is_no_code():
    prices = [*range(20, 400, 5), *[999] * 10, 650, 800, 1200, 1500]
    assert read("price\n" + "\n".join(map(str, prices))).columns["price"].fault is None


def test_a_point_among_decimal_commas_is_doubted_where_it_would_dwarf_the_column():
    table = read("height;n\n162,5;1\n180,25;2\n171.125;3\n158,5;4\n")
    assert table.columns["height"].fault.code == "mixed_column"
    assert cells(read("price;n\n862,5;1\n480,25;2\n1.125;3\n"))["price"] == [862.5, 480.25, 1125]
