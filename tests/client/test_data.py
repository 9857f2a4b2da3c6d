"""However the data is given, the answers are the same."""

import gzip
import hashlib
import os
import tracemalloc
from datetime import date, datetime
from decimal import Decimal

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

from locallogit.client import Client, InvalidInput
from locallogit.client.sources import MOST_JSON_ROWS

ROW = {"age": 45, "sex": "male", "smoker": True, "seen": "2020-06-01"}
MANY = MOST_JSON_ROWS + 1


def risks(answer):
    return [each.probability for each in answer.predictions]


def test_every_source_gives_the_same_dataset_and_predictions(service, model, patients, tmp_path):
    text = patients.to_csv(index=False).encode()
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(text))
    patients.to_parquet(tmp_path / "a.parquet")
    patients.to_json(tmp_path / "a.json", orient="records", date_format="iso")
    frames = [patients.astype({"sex": "category"}), pl.DataFrame(patients), pa.table(patients)]
    frames.append(frames[1].with_columns(pl.col("sex").cast(pl.Categorical), pl.col("seen").cast(pl.Date)))
    files = [text, tmp_path / "a.csv.gz", str(tmp_path / "a.parquet"), tmp_path / "a.json"]
    dataset = service.dataset(model.dataset_id)
    shape = [(column.name, column.type, column.min, column.max) for column in dataset.columns]
    for data in [*frames, *files]:
        assert [(each.name, each.type, each.min, each.max) for each in service.upload(data).columns] == shape
    expected = risks(service.predict(model, dataset))
    for data in [*frames, *files, dataset.id, patients.to_dict("records"), (row for _, row in patients.iterrows())]:
        assert risks(service.predict(model, data)) == approx(expected, rel=1e-12)
    assert risks(service.predict(model, patients.iloc[3])) == approx(expected[3:4], rel=1e-12)


@pytest.mark.parametrize("copies", [1, MANY])
@pytest.mark.parametrize(
    "values",
    [
        {"age": np.int8(45), "sex": np.str_("male"), "smoker": np.True_, "seen": np.datetime64("2020-06-01", "ns")},
        {"age": np.float32(45), "seen": np.datetime64("2020-06-01"), "unused": object()},
        {"age": Decimal("45.0"), "seen": date(2020, 6, 1), "unused": float("inf")},
        {"age": np.float64(45), "seen": datetime(2020, 6, 1), 7: {1, 2}},
        {"age": "45", "seen": pd.Timestamp("2020-06-01 02:00", tz="Etc/GMT-2")},
    ],
)
def test_values_of_other_libraries(service, model, values, copies):
    (expected,) = risks(service.predict(model, ROW))
    assert risks(service.predict(model, [ROW | values] * copies)) == approx([expected] * copies, rel=1e-12)
    assert risks(service.predict(model, [ROW] * copies + [ROW | values]))[-1] == approx(expected, rel=1e-12)


@pytest.mark.parametrize("copies", [1, MANY])
def test_every_kind_of_missing_value(service, model, copies):
    gaps = [None, float("nan"), np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT"), Decimal("nan"), np.ma.masked]
    rows = [ROW | {name: gap} for name in ROW for gap in gaps]
    statuses = service.predict_arrow(model, rows + [ROW] * copies)["status"].to_pylist()
    assert statuses == ["missing_input"] * len(rows) + ["ok"] * copies


@pytest.mark.parametrize("copies", [1, MANY])
@pytest.mark.parametrize(
    "fault", [ROW | {"age": float("inf")}, ROW | {"age": "old"}, ROW | {"age": True}, {"age": 45}, ROW | {"sex": "x"}]
)
def test_a_bad_row_is_refused_among_few_rows_or_many(service, model, fault, copies):
    with pytest.raises(InvalidInput) as caught:
        service.predict(model, [ROW] * copies + [fault, ROW])
    assert caught.value.row == copies + 1


def test_a_time_among_days_keeps_its_hours(service, model):
    rows = [ROW | {"seen": date(2020, 6, 1)}] * MANY + [ROW | {"seen": datetime(2020, 6, 1, 18)}]
    assert risks(service.predict(model, rows))[-1] == approx(risks(service.predict(model, rows[-1]))[0], rel=1e-12)


def test_a_frame_comes_back_in_kind_and_aligned(service, model, patients):
    shuffled = patients.sample(50, random_state=1).astype({"age": "Int64"})
    shuffled.loc[shuffled.index[2], "age"] = pd.NA
    expected = risks(service.predict(model, shuffled.to_dict("records")))
    answers = service.predict_frame(model, shuffled)
    assert answers.index.equals(shuffled.index) and answers.status.iloc[2] == "missing_input"
    assert answers.probability.tolist() == approx([risk or np.nan for risk in expected], nan_ok=True)
    assert service.predict_frame(model, pl.DataFrame(shuffled))["probability"].to_list() == approx(expected)
    assert isinstance(service.predict_frame(model, pl.DataFrame(shuffled)), pl.DataFrame)
    assert service.predict_frame(model, patients.head(0)).columns.equals(answers.columns)


def test_a_row_of_gaps_keeps_its_place(service):
    frame = pd.DataFrame({"age": [np.nan, 45.5] * 60, "bmi": [np.nan, 27.5] * 60})
    for data in (frame, frame.to_csv(index=False).encode()):
        assert service.predict_arrow("pima-global", data)["status"].to_pylist() == ["missing_input", "ok"] * 60


def test_awkward_pandas_columns(service):
    frame = pd.DataFrame({0: [1.5, 2.5, 9], "mixed": ["low", 2, "high"], "id": [7, 8, 9]}, index=[5, 3, 1])
    frame = frame.assign(band=pd.cut(frame[0], [0, 2, 10]), month=pd.period_range("2020-01", periods=3, freq="M"))
    assert [column.name for column in service.upload(frame).columns] == ["0", "mixed", "id", "band", "month"]
    first = next(service.rows(service.upload(frame.set_index("id"))))
    assert first == {"id": 7, "0": 1.5, "mixed": "low", "band": "(0, 2]", "month": "2020-01"}


def test_a_misnamed_column_gets_its_hint(service, model, patients):
    with pytest.raises(InvalidInput, match="Rename 'Age'"):
        service.predict_frame(model, patients.rename(columns={"age": "Age"}))


def test_only_the_needed_columns_of_a_frame_leave_the_machine(server, model, patients):
    bodies = []
    with httpx.Client(
        event_hooks={"request": [lambda request: bodies.append(request.read())]}, trust_env=False
    ) as http:
        for frame in (patients.assign(surname="Secret"), pl.DataFrame(patients.assign(surname="Secret"))):
            Client(server.url, http=http).predict_frame(model, frame)
            assert b"female" in bodies[-1] and b"Secret" not in bodies[-1]


def test_reading_options(service):
    text = b"zip;dose\n01234;1,500\n04321;?\n"
    dataset = service.upload(text, decimal=",", missing=["?"], types={"zip": "category"}, header=True)
    assert list(service.rows(dataset)) == [{"zip": "01234", "dose": 1.5}, {"zip": "04321", "dose": None}]


def test_a_file_is_streamed(service, tmp_path):
    content = b"x,y\n" + b"1234567.125,7654321.25\n" * 400_000
    (tmp_path / "large.csv").write_bytes(content)
    shares = []
    tracemalloc.start()
    dataset = service.upload(tmp_path / "large.csv", progress=shares.append)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert dataset.sha256 == hashlib.sha256(content).hexdigest() and peak < len(content) / 4
    assert len(shares) > 10 and shares == sorted(shares) and shares[-1] == 1
    service.delete_dataset(dataset)


def test_a_pipe_is_read(service):
    reader, writer = os.pipe()
    os.write(writer, b"x,y\n1,2\n3,4\n")
    os.close(writer)
    assert service.upload(f"/dev/fd/{reader}").rows == 2
    os.close(reader)


def test_data_of_no_known_kind(service):
    with pytest.raises(TypeError, match="by name"):
        service.predict("pima-global", np.array([[45, 27]]))
    with pytest.raises(TypeError, match="not list"):
        service.upload([1, 2])
    with pytest.raises(FileNotFoundError):
        service.upload("no-such-file.csv")
