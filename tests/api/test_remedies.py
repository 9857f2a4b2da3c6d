"""Each remedy, when taken, settles what it was offered for."""

import pytest

from tests.support.server import Server, answer, refusal, upload
from tests.tables.uploads import workbook

NUMBERS = [20, 31, 24, 45, 52, 38, 27, 61, 33, 29]


def column(*cells):
    return "y;x: 1\n" + "".join(f"{row % 2};{cell}\n" for row, cell in enumerate(cells))


def read(client, content, **options):
    return answer(client.post("/v1/datasets", content=content, params=options), 201)


@pytest.mark.parametrize(
    ("content", "code", "readings"),
    [
        (column(*NUMBERS, "unknown", "n&a=1"), "mixed_column", [("number", 2, 61), ("category", 0, None)]),
        (column(*NUMBERS, "Inf"), "mixed_column", [("number", 1, 61)]),
        (column(*NUMBERS, 999, 999), "suspect_code", [("number", 2, 61), ("number", 0, 999)]),
        (column("1,234", "2,500"), "mixed_column", [("number", 0, 2500), ("number", 0, 2.5)]),
        (column("03.04.2020", "01.02.2020"), "mixed_column", [("date", 0, "2020-04-03"), ("date", 0, "2020-03-04")]),
        (column("3/4/20", "1/2/20"), "mixed_column", [("date", 0, "2020-04-03"), ("date", 0, "2020-03-04")]),
        (column("AA", "Aa", "AA"), "ambiguous_levels", [("category", 0, None)] * 2),
        (column(*(f"0{n}" for n in range(30))), "ambiguous_type", [("number", 0, 29), ("category", 0, None)]),
        (column(*(f"{n} kg" for n in range(30))), "ambiguous_type", [("category", 0, None)]),
        (column("01", "02"), "digits_as_text", [("number", 0, 2)]),
    ],
)
def test_a_columns_remedies_settle_it(client, content, code, readings):
    (warning,) = read(client, content)["warnings"]
    assert warning["code"] == code and warning["detail"].endswith(warning["hint"])
    again = [read(client, content, **remedy["options"]) for remedy in warning["remedies"]]
    assert [tuple(map(one["columns"][1].get, ("type", "missing", "max"))) for one in again] == readings
    assert code not in [notice["code"] for one in again for notice in one["warnings"]]


def test_a_fit_is_refused_with_the_remedies_of_the_upload_after_a_restart(tmp_path):
    with Server(data_dir=tmp_path) as server:
        dataset = read(server.client, column(*NUMBERS, "unknown"))
    with Server(data_dir=tmp_path) as server:
        fitting = server.client.post("/v1/models", json={"dataset_id": dataset["id"], "formula": "y ~ ."})
    assert refusal(fitting, 422, "mixed_column")["remedies"] == dataset["warnings"][0]["remedies"]


def test_a_line_that_could_be_names_or_data(client):
    content = "id,2019,2020\n1,5,6\n2,7,8\n"
    remedies = refusal(client.post("/v1/datasets", content=content), 422, "unreadable_file")["remedies"]
    assert [read(client, content, **remedy["options"])["rows"] for remedy in remedies] == [2, 3]


def test_the_other_sheets_are_offered(client):
    content = workbook(first=[["a"], [1], [2]], second=[["b"], [3], [4]])
    (remedy,) = read(client, content)["warnings"][0]["remedies"]
    assert read(client, content, **remedy["options"])["columns"][0]["name"] == "b"


def test_the_events_of_a_recoded_outcome_are_offered(client):
    dataset = upload(client, "days,age\n" + "".join(f"{days},{days * 7 % 11}\n" for days in NUMBERS))
    request = {"dataset_id": dataset, "formula": 'ifelse(days > 30, "long", "short") ~ age'}
    remedies = refusal(client.post("/v1/models", json=request), 422, "ambiguous_event")["remedies"]
    events = [answer(client.post("/v1/models", json=request | one["options"]), 201)["event"] for one in remedies]
    assert events == ["long", "short"]
