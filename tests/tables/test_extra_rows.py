"""Lines that are no observations, and quoting that hides where a cell ends."""

import json

import pytest

from tests.tables.uploads import cells, codes, parquet_file, read, refusal, workbook

NAMES = ["age", "sex", "y"]
ROWS = [[30 + n, "FM"[n % 2], int(n % 3 == 0)] for n in range(60)]
CLEAN = dict(zip(NAMES, map(list, zip(*ROWS, strict=True)), strict=True))
UNITS, QUESTIONS = ["years", None, "yes=1"], ["How old are you?", "What is your sex?", "Did you fall?"]


def as_csv(rows, delimiter=","):
    return "".join(delimiter.join("" if cell is None else str(cell) for cell in row) + "\n" for row in rows)


def as_text_columns(rows):
    return {name: [cell if cell is None else str(cell) for cell in column] for name, *column in zip(*rows, strict=True)}


WRITERS = {
    "csv": as_csv,
    "xlsx": lambda rows: workbook(Data=rows),
    "json": lambda rows: json.dumps([dict(zip(rows[0], row, strict=True)) for row in rows[1:]]),
    "parquet": lambda rows: parquet_file(as_text_columns(rows)),
}


@pytest.mark.parametrize("write", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize(
    ("body", "warnings"),
    [
        ([UNITS, *ROWS], ["notes_skipped"]),
        ([["(years)", "-", "0/1"], *ROWS], ["notes_skipped"]),
        ([QUESTIONS, ["item 1", "item 2", "item 3"], *ROWS], ["notes_skipped"] * 2),
        ([*ROWS[:20], NAMES, *ROWS[20:40], ["Age", " SEX", "Y"], *ROWS[40:]], ["header_repeated"]),
        ([UNITS, *ROWS[:20], NAMES, UNITS, *ROWS[20:]], ["notes_skipped", "header_repeated"]),
        ([*ROWS, [sum(CLEAN["age"]), None, 20]], ["total_skipped"]),
        ([*ROWS, [None, None, 20]], ["total_skipped"]),
        ([*ROWS, [59.5, "Gesamt", 20]], ["total_skipped"]),
    ],
)
def test_rows_that_are_not_data_are_skipped_in_every_format(write, body, warnings):
    table = read(write([NAMES, *body]))
    assert (cells(table), codes(table)) == (CLEAN, warnings)


@pytest.mark.parametrize("first", [["unknown", "F", None], ["old", "F", None], ["old", "X", 1], ["<18", None, "#REF!"]])
def test_a_first_row_with_a_stray_word_is_data(first):
    table = read(as_csv([NAMES, first, *ROWS]))
    assert (table.rows, table.columns["age"].fault.code) == (61, "mixed_column")


def test_messages_name_the_line_in_the_file_after_rows_were_skipped():
    fault = read(as_csv([NAMES, UNITS, *ROWS, ["old", "F", 1]])).columns["age"].fault
    assert "line 63" in fault.detail


def test_a_joined_file_may_bring_its_byte_order_mark():
    part = '\ufeff"age","sex","y"\r\n' + as_csv(ROWS)
    assert cells(read(part * 2))["age"] == CLEAN["age"] * 2


def test_joined_files_of_words_alone():
    part = as_csv([["cap", "odor"], *([["flat", "bell"][n % 2], ["foul", "sweet", "mild"][n % 3]] for n in range(30))])
    table = read(part * 2)
    assert (table.rows, table.columns["cap"].levels) == (60, ("bell", "flat"))


def test_joined_files_with_their_columns_in_another_order_are_refused():
    assert "another order" in refusal(as_csv([NAMES, *ROWS, NAMES[::-1], *(row[::-1] for row in ROWS)])).detail


def test_levels_that_spell_the_names_are_data():
    assert read("A,B\n" + "A,B\nB,A\nA,A\nB,B\n" * 10, header=True).rows == 40


def test_a_short_table_may_end_in_a_sum_by_chance():
    assert read("id,n\n1,4\n2,4\n3,8\n").rows == 3


@pytest.mark.parametrize("write", [as_csv, WRITERS["xlsx"]])
def test_skip_leaves_out_lines_at_the_top(write):
    table = read(write([['"X1', "X2", "Y"], [], NAMES, *ROWS]), skip=2)
    assert (cells(table), codes(table)) == (CLEAN, [])


def test_skip_past_the_end_is_refused():
    assert "`skip`" in refusal("a,b\n1,2\n", skip=10**18).detail


@pytest.mark.parametrize("delimiter", [",", ", ", ";", "\t", " "])
def test_single_quotes(delimiter):
    rows = [["'name'", "'age'"], ["'Lee, Ann'", "'45'"], ["'O''Neil'", 52], ["'Bo'", "''"]]
    assert cells(read(as_csv(rows, delimiter))) == {"name": ["Lee, Ann", "O'Neil", "Bo"], "age": [45, 52, None]}


@pytest.mark.parametrize("names", [["'t Hart", "Jones'"], ["'007", "'008"], ["the 'big' one", "b"]])
def test_apostrophes_are_not_quotes(names):
    assert cells(read(as_csv([["name", "n"], *([name, 1] for name in names)])))["name"] == names


@pytest.mark.parametrize("rows", ["1,27,5,0\n2,31,2,1\n3,24,9,1\n", '"Ann",27,5,0\n"Bo",31,2,1\n"Cy",24,9,1\n'])
def test_unquoted_decimal_commas_are_not_taken_for_row_names(rows):
    assert "decimal comma" in refusal("id,bmi,y\n" + rows).detail
    assert cells(read("id,bmi,y\n" + rows, decimal="."))["id"] == [27, 31, 24]


def test_quoted_row_numbers_are_row_names():
    assert cells(read('"a","b"\n"1",27,5\n"2",31,2\n')) == {"a": [27, 31], "b": [5, 2]}


def test_row_numbers_that_start_again_in_a_joined_file_are_left_out():
    part = ",age,y\n" + "".join(f"{row},{20 + 7 * row % 50},{row % 2}\n" for row in range(30))
    table = read(part + part)
    assert (list(table.columns), table.rows) == (["age", "y"], 60)
    assert codes(table) == ["header_repeated", "row_names_skipped"]


def test_a_joined_file_that_quotes_its_cells_adds_no_levels():
    table = read("sex,n\n" + "F,1\nM,2\n" * 3000 + "'F',3\n'M',4\n")
    assert cells(table)["sex"][-2:] == ["F", "M"]


@pytest.mark.parametrize("data", [b'[{"x": 1}, {"x": 2}]', b'{"x": 1}\n{"x": 2}\n', parquet_file({"x": [1, 2]})])
def test_skip_is_refused_where_it_would_do_nothing(data):
    assert "`skip`" in refusal(data, skip=1).detail
