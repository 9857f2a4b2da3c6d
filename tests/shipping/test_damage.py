"""A damaged file is refused with the cause. One that gets in never fails later."""

import json
from contextlib import suppress
from functools import reduce
from operator import getitem

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from locallogit.analyses import effects
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.model_files.reading import read_model
from locallogit.model_files.writing import write_model
from locallogit.models.prediction import predict
from locallogit.schemas.kinds.shared import ModelOrigin
from locallogit.schemas.models import described, read_fitted_model
from locallogit.schemas.predictions import EffectsRequest, PredictOptions
from tests.shipping.support import KINDS, cohort, sealed
from tests.support.scoring import evaluated, read, subject_of
from tests.support.server import refusal

NEW_ROWS = read(cohort(40, seed=5).assign(age=lambda rows: rows.age * 1.3 - 10))
REMOVED = object()
ODD_VALUES = [
    REMOVED,
    None,
    True,
    0,
    -1,
    1,
    2,
    7,
    0.5,
    -0.5,
    1e-300,
    1e300,
    2**70,
    "",
    "x",
    "nan",
    "age",
    [],
    [0],
    [[]],
    {},
]
many = settings(max_examples=40, deadline=None, suppress_health_check=list(HealthCheck))


@st.composite
def damaged(draw, content):
    """One value is replaced, removed or repeated. Each branch is as likely as its siblings, however long."""
    document = json.loads(content)
    holder, key = document, draw(st.sampled_from(["model"] * 6 + ["arrays"] * 3 + ["rows", "origin", "examples"]))
    while isinstance(inner := holder[key], dict | list) and inner and draw(st.integers(0, 9)):
        holder, key = inner, draw(st.sampled_from(list(inner) if isinstance(inner, dict) else range(len(inner))))
    old = holder[key]
    new = draw(st.sampled_from([*ODD_VALUES, *([old * 2, old[::-1], old[1:]] if isinstance(old, list | str) else [])]))
    if new is REMOVED:
        del holder[key]
    else:
        holder[key] = new
    return document


def use(opened):
    """All that a service would do with the model. A refusal is an answer."""
    model = opened.model
    origin = ModelOrigin(**opened.origin.model_dump(), dataset_id=None)
    read_fitted_model(described(model.fit, origin).model_dump_json())
    for ask in (
        lambda: predict(model, model.encoding.queries(NEW_ROWS), PredictOptions(explain=True)).records(),
        lambda: predict(model, model.encoding.queries(NEW_ROWS), PredictOptions()).to_arrow(),
        lambda: effects.analyse(
            subject_of(model), EffectsRequest(vary=["age"], by="smoker", points=4, simultaneous=True)
        ),
        lambda: evaluated((model, NEW_ROWS), NEW_ROWS),
        lambda: write_model(model, origin, lambda: opened.rows, include_rows=True),
    ):
        with suppress(Refusal):
            ask()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("kind", KINDS)
@many
@given(data=st.data())
def test_a_file_edited_and_given_a_new_checksum_is_refused_or_works(files, kind, data):
    document = data.draw(damaged(files[kind]))
    if data.draw(st.booleans()):
        document["examples"] = []  # so that the other checks stand alone
    try:
        opened = read_model(sealed(document), Limits())
    except Refusal as refused:
        assert refused.status in (413, 422) and "Traceback" not in refused.detail
    else:
        use(opened)


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_checksum_alone_is_no_ground_for_refusal(files, kind):
    use(read_model(sealed(json.loads(files[kind]) | {"examples": []}), Limits()))


@many
@given(data=st.data())
def test_any_edit_is_noticed(client, files, data):
    document = data.draw(damaged(files["global"]))
    if document != json.loads(files["global"]):
        problem = refusal(client.post("/v1/models/import", json=document), 422, "unreadable_file")
        assert "checksum" in problem["detail"]


@many
@given(data=st.data())
def test_damaged_bytes_are_refused_or_change_nothing(client, files, data):
    content = files["global"]
    start = data.draw(st.integers(0, len(content) - 2))
    stop = data.draw(st.sampled_from([start, start + 1, start + 50, len(content)]))
    sent = content[:start] + data.draw(st.binary(max_size=3)) + content[stop:]
    response = client.post("/v1/models/import", content=sent)
    if response.status_code == 201:
        assert json.loads(sent) == json.loads(content)
    else:
        assert response.status_code == 422 and response.json()["hint"], response.text


@pytest.mark.parametrize(
    ("kind", "path", "value", "cause"),
    [
        ("global", "format_version", 2, "newer release: its format is version 2"),
        ("global", "model/version", 99, "newer release: its model is of version 99"),
        ("global", "format", "onnx", "not a model file"),
        ("global", "model/kind", "forest", "no kind of model named 'forest'"),
        ("global", "model/fit/event", 0, "differ on the event"),
        ("global", "model/encoding/non_event", False, "does not take the value False"),
        ("global", "model/fit/rows_used", 2**70, "exceeds 64-bit range"),
        ("global", "model/fit/coefficients/1/estimate", 3.0, "not those that it predicts with"),
        ("global", "model/encoding/options/formula", "y ~ system('ls')", "system"),
        ("global", "model/encoding/columns/1/min", 500, "out of order"),
        ("global", "arrays/coefficients/values/0", "nan", "`coefficients` holds a number that is not finite"),
        ("global", "arrays/root/shape", [2, 2], "do not fill the shape"),
        ("additive", "arrays/coefficients/values/40", 9.0, "example 1"),
        ("additive", "arrays/factor_variables/values/0", 99, "`factor_variables` points to"),
        ("recalibrated-global", "model/fit/from_base/slope", 3.0, "example 1"),
        ("local", "rows", None, "lacks the rows"),
        ("local", "rows/columns/2/values/values/0", 3, "one sound value each for 'stage'"),
    ],
)
def test_a_refusal_names_the_cause(client, files, kind, path, value, cause):
    document = json.loads(files[kind])
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("/"))
    reduce(getitem, parents, document)[last] = value
    datasets = client.get("/v1/datasets").json()
    assert (
        cause in refusal(client.post("/v1/models/import", content=sealed(document)), 422, "unreadable_file")["detail"]
    )
    assert client.get("/v1/datasets").json() == datasets


def test_a_file_cannot_raise_the_limits_of_the_service(files):
    for limits in (Limits(max_design_columns=3), Limits(max_formula_length=10), Limits(max_upload_bytes=100)):
        with pytest.raises(Refusal) as refused:
            read_model(files["global"], limits)
        assert refused.value.code in ("limit_exceeded", "too_large")
    assert (
        read_model(files["global"], Limits(max_design_bytes=9000)).model.encoding.document["max_design_bytes"] == 9000
    )
