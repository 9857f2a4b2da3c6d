"""A query, a file to score and a stored dataset are each read as the model's training file was."""

import numpy as np
import orjson
import pandas as pd
import pytest

from locallogit.encoding.inputs import Input
from locallogit.errors import Refusal
from locallogit.tables.storage import from_bytes, to_bytes
from tests.support import scoring
from tests.tables.uploads import read, workbook

AGES = list(range(25, 86))


def as_csv(values):
    return "x;n\n" + "".join(f"{value};1\n" for value in values)


def percent_cells(fractions):
    return workbook(Data=[["x", "n"], *([f's="2"><v>{value}</v>'.encode(), 1] for value in fractions)])


def stored(data, **options):
    return from_bytes(b"".join(to_bytes(read(data, **options))))


def trained(data, **options):
    column = stored(as_csv(data) if isinstance(data, list) else data, **options).columns["x"]
    return Input.from_document(orjson.loads(orjson.dumps(Input.learn(column, None, None, False).to_document())))


def from_file(column, data):
    return column.conform(read(data, expected={"x": column.type}, trained={"x": column.notation_to_follow}))


WAYS = {
    "query": lambda column, values: column.column_from([{"x": value} for value in values]).values,
    "file": lambda column, values: from_file(column, as_csv(values)),
    "dataset": lambda column, values: column.conform(stored(as_csv(values), header=True)),
}


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
@pytest.mark.parametrize(
    ("training", "options", "sent", "expected"),
    [
        (AGES, {"missing_in": ["x:999"]}, [999, "999.0", *AGES], [None, None, *AGES]),
        (AGES, {"missing": ["unknown", "-"]}, ["unknown", "-", *AGES], [None, None, *AGES]),
        (AGES, {"missing": ["unknown"]}, ["unknown", "unknown", 40], [None, None, 40]),
        ([25, 4000], {}, [999, 999, *AGES], [999, 999, *AGES]),
        (["a", "b"], {"missing": ["9"]}, ["a", "b", 9], ["a", "b", None]),
        (["NA", "EU"], {"not_missing": ["NA"]}, ["NA", "EU"], ["NA", "EU"]),
        (["AS", "EU"], {}, ["NA", "EU"], [None, "EU"]),
        (percent_cells([0.07, 1.5]), {}, ["7%", "0.5%"], [0.07, 0.005]),
        (["0.2%", "0.9%"], {}, ["0.5%", "7%"], [0.5, 7]),
        ([0.2, 0.7], {}, ["30%", "60%"], [0.3, 0.6]),
        (AGES, {}, ["30%", "60%"], [30, 60]),
        (["1,5", "2,5"], {}, ["1,75", "2"], [1.75, 2]),
        ([1, 2, 3], {"types": ["x:category"]}, ["2.0", "3.00"], ["2", "3"]),
        (["1.0", "2.0"], {"types": ["x:category"]}, ["2", "1"], ["2.0", "1.0"]),
        (["true", "false"], {}, ["1.0", "0.0"], [True, False]),
        (["<=50K", ">50K"], {}, [">50K.", "<=50K."], [">50K", "<=50K"]),
        (["A.", "B."], {}, ["B", "A"], ["B.", "A."]),
        (["AA", "AA", "Aa", "b"], {"case": "merge"}, ["aa", "b"], ["AA", "b"]),
        (["25/04/2020"], {"missing": ["1900-01-01"]}, ["26/04/2020", "01/01/1900"], ["2020-04-26", None]),
    ],
)
def test_later_rows_are_read_as_the_training_file_was(way, training, options, sent, expected):
    column = trained(training, header=True, **options)
    assert [column.cell(value) for value in way(column, sent)] == expected


@pytest.mark.parametrize("way", ["query", "file"])
@pytest.mark.parametrize(
    ("training", "options", "sent", "expected"),
    [
        (["04/25/2020"], {}, "03/04/2020", "2020-03-04"),
        (["03/04/20"], {"date_format": "%d/%m/%y"}, "05/04/20", "2020-04-05"),
        (["1,5", "2,5"], {}, "1,125", 1.125),
    ],
)
def test_the_training_file_settles_what_a_short_file_leaves_open(way, training, options, sent, expected):
    column = trained(training, **options)
    assert column.cell(WAYS[way](column, [sent])[0]) == expected


@pytest.mark.parametrize("way", ["file", "dataset"])
@pytest.mark.parametrize(("sent", "code"), [([998, 998], "suspect_code"), (["unknown", "old"], "mixed_column")])
def test_doubts_that_training_does_not_settle_are_refused(way, sent, code):
    with pytest.raises(Refusal) as caught:
        WAYS[way](trained(AGES, missing=["999", "unknown"]), [*AGES, *sent])
    assert caught.value.code == code


def test_a_dataset_that_lost_a_level_among_its_gaps_is_refused():
    with pytest.raises(Refusal) as caught:
        WAYS["dataset"](trained(["NA", "EU"], not_missing=["NA"]), ["NA", "", "EU"])
    assert "not_missing=NA" in caught.value.hint


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("training", [[0.2, 0.9], [0.001, 0.004, 0.3], [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 1.3]])
def test_a_percentage_that_could_be_on_either_scale_is_refused(way, training):
    with pytest.raises(Refusal, match=r"Write 0\.005 or 0\.5"):
        WAYS[way](trained(training), ["0.5%", "0.2%"])


def test_percent_cells_take_the_scale_of_percent_text():
    assert from_file(trained(["7%", "60%"]), percent_cells([0.07, 0.3])).tolist() == [7, 30]


def test_codes_with_a_point_are_not_matched_as_numbers():
    with pytest.raises(Refusal):
        WAYS["query"](trained(["008.45", "250.10"]), ["250.1"])


def test_a_model_that_learned_widened_floats_gets_them_again():
    narrow = pd.DataFrame({"x": np.float32([0.1, 0.2, 0.3])})
    column = trained(narrow.astype(float).to_parquet())
    assert from_file(column, narrow.to_parquet()).tolist() == narrow.x.astype(float).tolist()
    assert from_file(trained([0.1, 0.3]), narrow.to_parquet()).tolist() == [0.1, 0.2, 0.3]


def test_a_file_to_score_keeps_apart_the_levels_that_a_stored_model_has_apart():
    column = Input("x", "category", (">50K", ">50K.", "low"))
    assert from_file(column, as_csv([">50K", ">50K.", ">50K", "LOW"])).tolist() == [0, 1, 0, 2]


def test_a_code_for_a_missing_weight_is_no_weight_in_held_out_rows():
    frame = scoring.simulated().assign(w=[999, *[1] * 299])
    text = frame.to_csv(index=False)
    pair = scoring.trained(read(text, missing_in=["w:999"]), "y ~ x", weights={"column": "w", "type": "frequency"})
    assert scoring.evaluated(pair, read(text)).n == 299
