"""No training value is in a model's file, or in what is left when its dataset is deleted."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from locallogit.client import Client
from tests.shipping.support import WITHOUT_ROWS, cohort, leaves
from tests.support.server import Server

NUMBERS = ["age", "income", "weight", "marker"]


def found_in(content, *frames):
    """The paths of the values that are a training value, or nearly, or a transform that the formulas use."""
    frame = pd.concat(frames)
    days = (frame.seen - pd.Timestamp(0)) / pd.Timedelta(days=1)
    known = np.concatenate([frame[NUMBERS].to_numpy().ravel(), np.log(frame.income), days])
    known = np.sort(known[~np.isnan(known)])
    texts = {*frame.patient, *frame.seen.dt.strftime("%Y-%m-%dT%H:%M:%S")}
    found = []
    for path, value in leaves(json.loads(content)):
        if isinstance(value, str) and any(text in value for text in texts):
            found.append(path)
        numbers = map(float, re.findall(r"\d+\.\d+", value)) if isinstance(value, str) else [value or 0]
        if any(np.isclose(known, abs(number), rtol=1e-11, atol=0).any() for number in numbers):
            found.append(path)
    return found


@pytest.mark.parametrize("kind", WITHOUT_ROWS)
def test_a_file_holds_none_of_the_training_values(files, kind):
    assert found_in(files[kind], cohort(), cohort(seed=1)) == []


def test_the_search_finds_the_values_that_are_there(files):
    assert len(found_in(files["local"], cohort())) >= 600


def test_only_the_knots_that_a_formula_asks_for_are_exact(service):
    model = service.fit(service.upload(cohort()), "y ~ ns(age, 3) + poly(weight, 2) + scale(income)")
    assert {path[:5] for path in found_in(service.export_model(model), cohort())} == {
        ("model", "encoding", "learned", "ns(age, 3)", "boundary")
    }


@pytest.mark.parametrize("kind", ["global", "additive"])
@pytest.mark.parametrize("rows", [12, 40, 120])
def test_a_small_table_is_not_given_away(service, kind, rows):
    model = service.fit(service.upload(cohort(rows)), "y ~ age + income + weight", kind=kind)
    assert found_in(service.export_model(model), cohort(rows)) == []


def test_a_separated_model_keeps_no_row(service):
    frame = cohort().assign(y=lambda rows: rows.y * (rows.stage != "I"))
    model = service.fit(service.upload(frame), "y ~ age + income + weight + stage")
    content = service.export_model(model)
    assert "separated_mixed_rows" in json.loads(content)["arrays"]
    assert found_in(content, frame) == []
    flags = [row.flags for row in service.predict(service.import_model(content), frame).predictions]
    assert ["penalized" in own for own in flags] == list(frame.stage == "I")


def test_a_warning_that_quotes_a_row_stays_with_the_rows(tmp_path):
    frame = cohort().assign(y=lambda rows: (rows.weight + np.random.default_rng(0).logistic(0, 9, 600) > 62) * 1)
    frame.loc[76, ["weight", "y"]] = 987654.321, 0
    with Server(data_dir=tmp_path) as server, Client(server.url, "") as service:
        model = service.fit(service.upload(frame), "y ~ weight")
        assert "Row 77 has weight = 987654.321" in model.warnings[0].detail
        content = service.export_model(model)
        assert found_in(content, frame) == [] and b"Row 77" not in content
        assert [warning.code for warning in service.import_model(content).warnings] == ["influential_row"]
        service.delete_dataset(model.dataset_id, keep_models=True)
        assert service.model(model.id).warnings[0].detail.startswith("One training row")
    for path in tmp_path.iterdir():
        assert b"987654.3" not in path.read_bytes() and np.float64(987654.321).tobytes() not in path.read_bytes()
