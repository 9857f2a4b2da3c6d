"""What the OpenAPI schema says beyond the routes' typed parameters: files, jobs, keys, errors and examples."""

import json

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from locallogit.api.access import role_needed
from locallogit.api.examples import Json, add_example
from locallogit.api.problems import PROBLEM_TYPE
from locallogit.schemas.common import Problem
from locallogit.schemas.jobs import Job
from locallogit.schemas.open_inference import InferenceError, InferenceRequest
from locallogit.schemas.predictions import PredictRequest
from locallogit.store.callers import Role

REFERENCE = "#/components/schemas/{model}"
UNSEEN_SHAPES = (Problem, InferenceError, PredictRequest, InferenceRequest)  # in no route's signature
TEXT, BINARY = {"type": "string"}, {"type": "string", "format": "binary"}
FORM = {"multipart/form-data": {"schema": {"type": "object", "properties": {"file": BINARY}, "required": ["file"]}}}
FILE_CONTENT = {"text/csv": {"schema": TEXT}, **FORM, "application/octet-stream": {"schema": BINARY}}
SECURITY_SCHEMES = {
    "apiKey": {"type": "http", "scheme": "bearer", "description": "LOCALLOGIT_API_KEY, or an admin's key"},
    "analystKey": {"type": "http", "scheme": "bearer", "description": "An analyst's key"},
    "predictKey": {"type": "http", "scheme": "bearer", "description": "LOCALLOGIT_PREDICT_KEY, or a predict key"},
}
KEYS_OF_ROLE = {
    Role.ANYONE: [],
    Role.PREDICT: ["apiKey", "analystKey", "predictKey"],
    Role.ANALYST: ["apiKey", "analystKey"],
    Role.ADMIN: ["apiKey"],
}
REFUSALS: dict[int | str, Json] = {
    "4XX": {"description": "The request was refused, and nothing was changed"},
    "5XX": {"description": "The database is away (503) or the disk is full (507)"},
}


def content(shape: type[BaseModel], media_type: str = "application/json") -> Json:
    return {media_type: {"schema": {"$ref": REFERENCE.format(model=shape.__name__)}}}


def gives(*media_types: str) -> dict[int | str, Json]:
    """The `responses` of a route that answers with a file."""
    return {200: {"content": {name: {"schema": TEXT if name.startswith("text/") else BINARY} for name in media_types}}}


def reads(forms: Json) -> Json:
    """The `openapi_extra` of a route that reads its own body."""
    return {"requestBody": {"required": True, "content": forms}}


def _header(name: str, description: str) -> Json:
    return {"name": name, "in": "header", "description": description, "schema": {"type": "string"}}


IDEMPOTENCY_KEY = _header("Idempotency-Key", "A retry with the same key gets what the first request made")
IF_MATCH: Json = {"parameters": [_header("If-Match", "Go ahead only if the alias still points at this model id")]}
AS_JOB: Json = {  # the `openapi_extra` of a route that performs a task
    "parameters": [_header("Prefer", "`respond-async` answers 202 with a job"), IDEMPOTENCY_KEY],
    "responses": {"202": {"description": "Accepted as a job", "content": content(Job)}},
}


def without_defaults(fields: dict[str, Json]) -> dict[str, Json]:
    """For options that go in the query or the body. A generated client sends every default, and so would give both."""
    for field in fields.values():
        if (default := field.pop("default", None)) not in (None, []):
            field["description"] += f". By default `{json.dumps(default)}`."
    return fields


def complete_schema(api: FastAPI, demo_dataset_id: str) -> Json:
    if api.openapi_schema:
        return api.openapi_schema
    schema = FastAPI.openapi(api)
    for path, operations in schema["paths"].items():
        problem = content(InferenceError) if path.startswith("/v2") else content(Problem, PROBLEM_TYPE)
        for method, operation in operations.items():
            operation["summary"] = operation["summary"].capitalize()
            operation["security"] = [{key: []} for key in KEYS_OF_ROLE[role_needed(method.upper(), path)]]
            add_example(operation, method.upper(), path, demo_dataset_id)
            for status in REFUSALS:
                operation["responses"][status]["content"] = problem
    _, unseen = models_json_schema([(shape, "validation") for shape in UNSEEN_SHAPES], ref_template=REFERENCE)
    shapes = dict(sorted((schema["components"]["schemas"] | unseen["$defs"]).items()))
    without_defaults(shapes[PredictRequest.__name__]["properties"])
    schema["components"] = {"schemas": shapes, "securitySchemes": SECURITY_SCHEMES}
    return schema
