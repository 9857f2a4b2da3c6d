"""The service against its own OpenAPI schema. FUZZ_EXAMPLES=500 FUZZ_SEED=2 runs it at length."""

import os
from pathlib import Path

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from locallogit.api.app import build_api
from locallogit.api.examples import FILE_FLAGS, FIRST_STEPS, VALUES
from locallogit.api.reference import render
from locallogit.example import pima_csv
from tests.support.server import Server, answer, finished, fit, upload

DOCUMENT = build_api().openapi()
OPERATIONS = {
    operation["operationId"]: (path, method)
    for path, operations in DOCUMENT["paths"].items()
    for method, operation in operations.items()
}
CHECKS = [not_a_server_error, status_code_conformance, content_type_conformance, response_schema_conformance]
TENSORS = [{"name": name, "datatype": "FP64", "shape": [1], "data": [30]} for name in ("age", "bmi")]


def test_openapi_md_is_current():
    written = (Path(__file__).parents[2] / "openapi.md").read_text(encoding="utf-8")
    assert written == render(DOCUMENT), "run: python -m locallogit.api.reference > openapi.md"


def test_each_example_is_of_a_route():
    assert {*VALUES, *FILE_FLAGS, *FIRST_STEPS} <= OPERATIONS.keys()


@pytest.fixture(scope="module")
def fuzzed():
    with Server(api_key="fuzzers-key") as server:
        yield server


def fill(client):
    """Fresh things to call, as values for the fields that name them."""
    dataset = upload(client, pima_csv())
    models = [fit(client, dataset, "type ~ age + bmi", **options) for options in ({}, {"kind": "local", "span": 0.7})]
    for _ in range(2):  # so that there is a move to undo
        answer(client.put("/v1/aliases/fuzzed?force=true", json={"model_id": fit(client, dataset, "type ~ age + bmi")}))
    job = client.post(f"/v1/models/{models[0]}/evaluate", json={"in_sample": True}, headers={"Prefer": "respond-async"})
    return {
        "dataset_id": [upload(client, pima_csv()), dataset],  # one that can be deleted, and one in use
        "model_id": models,
        "model_ids": [models],
        "job_id": [finished(client, answer(job, 202)["id"])["id"]],
        "name": ["fuzzed"],
        "formula": ["type ~ age + bmi", "type ~ glu"],
        "vary": [["age"], ["age", "bmi"]],
        "set": [{"bmi": [25, 35]}],
        "rows": [[{"age": 45, "bmi": 27}, {"age": None, "bmi": 1e300}]],
        "inputs": [TENSORS],
    }


@pytest.mark.parametrize("name", OPERATIONS)
def test_no_request_gets_a_5xx_or_an_answer_outside_the_schema(fuzzed, name):
    path, method = OPERATIONS[name]
    operation = schemathesis.openapi.from_dict(DOCUMENT)[path][method]
    real = fill(fuzzed.client)
    if name == "revoke_key":
        fuzzed.client.post("/v1/keys", json={"name": "fuzzed", "role": "predict"})
    elif name == "add_key":
        real |= {"name": [f"fuzzed-{number}" for number in range(9)], "role": ["predict"]}
    exported = fuzzed.client.get(f"/v1/models/{real['model_id'][0]}/export").json()
    statuses, signed = set(), {"Authorization": fuzzed.client.headers["Authorization"]}

    @seed(int(os.environ.get("FUZZ_SEED", 1)))
    @settings(
        max_examples=int(os.environ.get("FUZZ_EXAMPLES", 10)),
        phases=[Phase.generate],
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    @given(st.data())
    def call(data):
        case = data.draw(operation.as_strategy(generation_mode=data.draw(st.sampled_from(modes))))
        # Random names would stop nearly every request at a 404, so most are swapped for real ones.
        if data.draw(st.integers(0, 4)) < 4:
            if case.media_type not in (None, "application/json"):
                case.body = {"file": pima_csv()} if case.media_type == "multipart/form-data" else pima_csv()
            body = case.body if isinstance(case.body, dict) else {}
            for options in (case.query, body):  # many options at once would nearly always contradict each other
                optional = sorted(options.keys() - real.keys() - {"file"})
                for key in data.draw(st.permutations(optional))[data.draw(st.integers(0, 2)) :]:
                    del options[key]
            if case.headers and data.draw(st.booleans()):
                case.headers.pop("If-Match", None)
            if name == "import_model":
                case.body, case.media_type = exported, "application/json"
            if name == "predict" and case.media_type == "application/json":
                body.setdefault("rows", [])
                body.pop("dataset_id", None)
            for part in (case.path_parameters, case.query, body):
                part.update({key: data.draw(st.sampled_from(real[key])) for key in sorted(real.keys() & part.keys())})
        statuses.add(case.call_and_validate(base_url=fuzzed.url, headers=signed, checks=CHECKS).status_code)

    modes = list(GenerationMode) if operation.body or operation.query else [GenerationMode.POSITIVE]
    call()
    assert any(status < 300 for status in statuses), statuses
