"""Delimited text: its dialects, where the table starts, and broken lines."""

import gzip

import pytest

from locallogit.tables import delimited, numerals
from tests.tables.uploads import cells, codes, read, refusal

PLAIN = "sex,bmi,âge\nmale,27.5,45\nfemale,31.25,52\nmale,,38\n"
TABLE = {"sex": ["male", "female", "male"], "bmi": [27.5, 31.25, None], "âge": [45, 52, 38]}
EUROPEAN = PLAIN.replace(",", ";").replace(".", ",")

FORMS = {
    "plain": (PLAIN, []),
    "semicolons": (EUROPEAN, []),
    "tabs": (PLAIN.replace(",", "\t"), []),
    "bars": (PLAIN.replace(",", " | "), []),
    "spaces after commas": (PLAIN.replace(",", ", "), []),
    "quotes after spaces": ('"sex", "bmi", "âge"\n"male", 27.5, 45\n"female" , "31.25", 52\n"male", "", 38\n', []),
    "quoted decimal commas": ('sex,bmi,âge\nmale,"27,5",45\nfemale,"31,25",52\nmale,,38\n', []),
    "aligned": ("  sex     bmi  âge\n  male   27.5   45 \nfemale  31.25   52\n  male      .   38\n", []),
    "bom and crlf": (PLAIN.replace("\n", "\r\n").encode("utf-8-sig"), []),
    "cr": (PLAIN.replace("\n", "\r"), []),
    "double spaced": (PLAIN.replace("\n", "\r\r\n"), []),
    "no last line break": (PLAIN.strip(), []),
    "decomposed accent": (PLAIN.replace("â", "a\u0302"), []),
    "utf-16": (PLAIN.encode("utf-16"), []),
    "windows-1252": (PLAIN.encode("cp1252"), ["encoding"]),
    "gzip": (gzip.compress(PLAIN.encode()), []),
    "bare title": ("Clinic export of all the patients\n" + PLAIN, ["title_skipped"]),
    "padded title": ("Clinic export,,\n,,\n" + PLAIN + ",,\n\n", ["title_skipped", "empty_rows_skipped"]),
    "title with commas": ("Export, ward 3, May, all ages\nPrinted,2024-05-01\n\n" + PLAIN, ["title_skipped"]),
    "title with a date": ("Printed,2024-05-01,\n" + PLAIN, ["title_skipped"]),
    "excel's sep line": ("sep=;\n" + EUROPEAN, ["title_skipped"]),
    "blank lines": ("\n\n" + PLAIN.replace("\n", "\n  \n"), []),
    "trailing delimiters": (PLAIN.replace("\n", ",,\n"), []),
    "trailing delimiter in rows": (PLAIN.replace("\n", ",\n").replace(",\n", "\n", 1), []),
    "trailing delimiter in header": (PLAIN.replace("\n", ",\n", 1), []),
    "write.csv": ('"",sex,bmi,âge\n"1",male,27.5,45\n"2",female,31.25,52\n"7",male,NA,38\n', ["row_names_skipped"]),
    "write.table": ('sex bmi âge\n"a" "male" 27.5 45\n"b" female 31.25 52\n"c" male NA 38\n', ["row_names_skipped"]),
    "spss's missing number": (PLAIN.replace(",,", ",#NULL!,"), []),
    "total": (PLAIN + "Total,58.75,135\n", ["total_skipped"]),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_table(form):
    data, warnings = FORMS[form]
    table = read(data)
    assert cells(table) == TABLE
    assert codes(table) == warnings


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1,2.5\n3,4.5\n", {}, {"V1": [1, 3], "V2": [2.5, 4.5]}),
        ("1,5;2\n3,5;4\n", {}, {"V1": [1.5, 3.5], "V2": [2, 4]}),
        ("Title\n\nNA,a,1\n2,b,3\n", {}, {"V1": [None, 2], "V2": ["a", "b"], "V3": [1, 3]}),
        ("a,x\nb,y\na,x\n", {}, {"V1": ["a", "b", "a"], "V2": ["x", "y", "x"]}),
        ("a,b\n\nx,y\nz,w\n", {}, {"a": ["x", "z"], "b": ["y", "w"]}),
        ("age,bmi,2020\n1,2,3\n", {}, {"age": [1], "bmi": [2], "2020": [3]}),
        ("2019,2020\n1,2\n", {"header": True}, {"2019": [1], "2020": [2]}),
        ("a,b\nc,d\n", {"header": False}, {"V1": ["a", "c"], "V2": ["b", "d"]}),
        ("1,2", {"header": False}, {"V1": [1], "V2": [2]}),
        ("Title\nx,y\n1,2\n", {}, {"x": [1], "y": [2]}),
        ("Title\nSubtitle\nx,y\n1,2\n3,4\n5,6\n", {}, {"x": [1, 3, 5], "y": [2, 4, 6]}),
        ('"","x"\n"1",5\n"2",6\n', {}, {"x": [5, 6]}),
        ('"x"\n"1" 5\n"2" 6\n', {}, {"x": [5, 6]}),
        ("age\n45\n\n52\n\n", {}, {"age": [45, None, 52]}),
        ('age\n""\n52\n', {}, {"age": [None, 52]}),
        ("x\n1,5\n2,5\n", {"delimiter": "semicolon"}, {"x": [1.5, 2.5]}),
        ("a:b\n1:2\n", {"delimiter": ":"}, {"a": [1], "b": [2]}),
        ("a,b\nNA,NA\n1,2\n", {}, {"a": [None, 1], "b": [None, 2]}),
        ('a,"b\nc"\n1,"x\ny ""z"""\n', {}, {"a": [1], "b c": ['x\ny "z"']}),
        ("a,b\n5'3\",O'Neil\n6',D'Arc\n", {}, {"a": ["5'3\"", "6'"], "b": ["O'Neil", "D'Arc"]}),
        ("x,x,,y\n1,2,3,4\n", {}, {"x_1": [1], "x_2": [2], "V3": [3], "y": [4]}),
        (",y\na,1\na,2\n", {}, {"V1": ["a", "a"], "y": [1, 2]}),
        (",y\n1.5,1\n2.5,2\n", {}, {"V1": [1.5, 2.5], "y": [1, 2]}),
        ("k,n\na,1\nb,2\nTotal,9\n", {}, {"k": ["a", "b", "Total"], "n": [1, 2, 9]}),
        ("ż,b\n1,2\n".encode("iso-8859-2"), {"encoding": "iso-8859-2"}, {"ż": [1], "b": [2]}),
        ("site,dose\n01,1.250\n", {"expected": {"site": "category"}}, {"site": ["01"], "dose": [1.25]}),
        ("2019,2020\n1,2\n", {"expected": {"2020": "number"}}, {"2019": [1], "2020": [2]}),
    ],
)
def test_layouts(text, options, expected):
    assert cells(read(text, **options)) == expected


@pytest.mark.parametrize(
    ("data", "words"),
    [
        ("", ["empty"]),
        (",,\n,,\n", ["empty"]),
        ("a,b\n", ["no rows"]),
        (PLAIN.replace("\n", ""), ["curl -d", "--data-binary"]),
        (PLAIN + "male,30,44,7\nmale,30,44\n", ["Line 5", "male,30,44,7"]),
        (PLAIN + "male,30\n", ["Line 5"]),
        ("a,b,c\n1,2\n3,4\n", ["Line 2"]),
        ("a,b\n1,2\n1,2,3\n", ["Line 3"]),
        ("a,b\n1,2,3\n4,5\n6,7\n", ["Line 2"]),
        ("a,b\n1,2,3\n1,5,6\n", ["Line 2"]),
        ("1,2\n3,4,5\n6,7,8\n9,1,2\n", ["Line"]),
        ('Title\n\na,b\n1,"x\ny"\n\n2\n3,z\n4,z\n', ["Line 7"]),
        ('a,b\n1,"x\n2,y\n3,z\n', ["Line 2", "quote"]),
        ('a,b\n1,"5 foot\n2,y\n3,"6 foot\n4,z\n', ["Line 2", "quote"]),
        ("x\n1,5\n2,5\n", ["Line 2", "delimiter"]),
        ("name\nAnn Lee\nBob Roy\n", ["Line 2", "delimiter"]),
        ("id,2019,2020\n1,5,6\n2,7,8\n", ["Line 1", "header=true"]),
        ("0,1,2\n5,6,7\n", ["Line 1", "header=true"]),
        ("job,1850,1860,1880\nsmith,5,6,7\n", ["Line 1", "header=true"]),
        ("unknown,3\n4,5\n6,7\n", ["Line 1", "header=false"]),
        (PLAIN.encode("utf-16-le"), ["encoding=utf-16-le"]),
        (gzip.compress(PLAIN.encode())[:-9], ["gzip"]),
    ],
)
def test_a_broken_file_is_refused_with_its_cause(data, words):
    error = refusal(data)
    assert error.code == "unreadable_file"
    for word in words:
        assert word in f"{error.detail} {error.hint}"


@pytest.mark.parametrize(
    "options", [{"delimiter": "ab"}, {"delimiter": '"'}, {"encoding": "rot13"}, {"encoding": "x"}, {"types": ["bmi"]}]
)
def test_a_senseless_option_is_refused(options):
    assert refusal(PLAIN, **options).code == "invalid_request"


def test_types_must_name_a_column():
    assert refusal(PLAIN, types=["BMI:number"]).code == "unknown_column"


@pytest.mark.parametrize("word", ["âge", "°C", "µg/m³", "€", "«a»", "½§¶"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_few_odd_letters_are_decoded_rightly(word, encoding):
    assert cells(read(f"{word},b\n1,{word}\n".encode(encoding), header=True)) == {word: [1], "b": [word]}


def test_a_long_preamble_in_prose_does_not_choose_the_delimiter():
    table = read("This is a note about the data set that we made\n" * 25 + "y,x\n" + "0,1\n1,7\n" * 30)
    assert cells(table) == {"y": [0, 1] * 30, "x": [1, 7] * 30}


def test_a_total_may_be_labelled_in_any_column():
    assert cells(read("n,ward\n1,a\n2,b\n3,Total\n")) == {"n": [1, 2], "ward": ["a", "b"]}


@pytest.mark.parametrize("mark", "/:")
def test_pressures_and_times_do_not_become_a_level_each(mark):
    table = read("y,x\n" + "".join(f"1,{100 + row}{mark}{30 + row}\n" for row in range(25)))
    assert table.columns["x"].fault.code == "ambiguous_type"


def test_aligned_lines_keep_their_numbers_past_a_blank_line():
    assert "line 5" in read("a  b\r\n 1  2\r\n\r\n3\t4 \r\n5  x\r\n").columns["b"].fault.detail
    assert "Line 4" in refusal("a  b\n1  2\n3  4\n5  6  7\n8  9\n1  1\n").detail


def long_file(last_line):
    return "n,x,s\n" + "".join(f"{row % 90},{row % 7}.5,k\n" for row in range(60_000)) + last_line + "\n"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("99.5,1e-3,k", [99.5, 0.001, "k"]),
        ('NA," 1,200.5 ",é', [None, 1200.5, "é"]),
        ("NA,NA,NA", [None, None, None]),
        ('1,2,"a\nb"', [1, 2, "a\nb"]),
        ('1,2, "a"', [1, 2, "a"]),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_late_value_is_read_as_an_early_one_is(line, expected, encoding):
    table = read(long_file(line).encode(encoding))
    assert table.rows == 60_001
    assert [values[0] for values in cells(table.take([-1])).values()] == expected


@pytest.mark.parametrize(
    ("line", "name"), [("1,high,k", "x"), ("1,inf,k", "x"), ("0x1F,1,k", "n"), ("007,1,k", "n"), ("1,1,K", "s")]
)
def test_a_late_fault_names_its_row_and_line(line, name):
    fault = read(long_file("\n" + line)).columns[name].fault
    assert fault.row == 60_001
    assert "line 60003" in fault.detail


@pytest.mark.parametrize("line", ['1,2,"open\n3,4,k', "1,2", "1,2,k,4"])
def test_a_late_broken_line_is_named(line):
    assert "Line 60002" in refusal(long_file(line)).detail


@pytest.mark.parametrize("form", FORMS)
def test_a_file_read_in_pieces_gives_the_same_table(form, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCKS_A_CORE", 0)  # each line is a piece
    assert cells(read(FORMS[form][0])) == TABLE


def test_a_quote_that_is_open_at_the_end_of_a_piece(monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCKS_A_CORE", 0)
    assert cells(read('n,s\n1,a\n2,"b\n3,c"\n4,d\n')) == {"n": [1, 2, 4], "s": ["a", "b\n3,c", "d"]}
    assert "Line 3" in refusal('n,s\n1,a\n2,"b\n3,c\n').detail


@pytest.mark.parametrize(("last", "expected"), [("-7", -7), ("NA", None), ("-99", None), ("2.5", 2.5)])
def test_integers_with_a_late_gap(last, expected, monkeypatch):
    monkeypatch.setattr(numerals, "_STEP", 64)
    values = [*range(200), None, *range(200)]
    text = "".join(f"k,{'' if value is None else value}\n" for value in [*values, last])
    assert cells(read("s,n\n" + text, missing=["-99"]))["n"] == [*values, expected]


def test_a_code_among_integers_with_gaps():
    text = "".join(f"k,{value}\n" for value in ["NA", *range(200), "007"])
    assert read("s,n\n" + text).columns["n"].fault.row == 202
