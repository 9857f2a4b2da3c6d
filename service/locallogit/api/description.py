"""What the OpenAPI schema says beyond the routes' typed parameters: files, jobs, keys, errors and examples."""

from typing import Any

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from locallogit.api.access import role_needed
from locallogit.api.examples import CURL_EXAMPLES
from locallogit.api.problems import PROBLEM_TYPE
from locallogit.schemas.common import Problem
from locallogit.schemas.jobs import Job
from locallogit.schemas.open_inference import InferenceError, InferenceRequest
from locallogit.schemas.predictions import PredictRequest
from locallogit.store.callers import Role

Json = dict[str, Any]

REFERENCE = "#/components/schemas/{model}"
UNSEEN_SHAPES = (Problem, InferenceError, PredictRequest, InferenceRequest)  # in no route's signature
BINARY = {"type": "string", "format": "binary"}
FILE_CONTENT = {
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": BINARY}, "required": ["file"]}},
    "text/csv": {"schema": BINARY},
    "application/octet-stream": {"schema": BINARY},
}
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


def content(shape: type[BaseModel], media_type: str = "application/json", **more: object) -> Json:
    return {media_type: {"schema": {"$ref": REFERENCE.format(model=shape.__name__)}, **more}}


def gives(*media_types: str) -> dict[int | str, Json]:
    """The `responses` of a route that answers with a file."""
    return {200: {"content": {media_type: {"schema": BINARY} for media_type in media_types}}}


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


def complete_schema(api: FastAPI) -> Json:
    if api.openapi_schema:
        return api.openapi_schema
    schema = FastAPI.openapi(api)
    for path, operations in schema["paths"].items():
        problem = content(InferenceError) if path.startswith("/v2") else content(Problem, PROBLEM_TYPE)
        for method, operation in operations.items():
            operation["summary"] = operation["summary"].capitalize()
            operation["security"] = [{key: []} for key in KEYS_OF_ROLE[role_needed(method.upper(), path)]]
            operation["x-codeSamples"] = [{"lang": "Shell", "source": CURL_EXAMPLES[operation["operationId"]].strip()}]
            for status in REFUSALS:
                operation["responses"][status]["content"] = problem
    _, unseen = models_json_schema([(shape, "validation") for shape in UNSEEN_SHAPES], ref_template=REFERENCE)
    shapes = dict(sorted((schema["components"]["schemas"] | unseen["$defs"]).items()))
    schema["components"] = {"schemas": shapes, "securitySchemes": SECURITY_SCHEMES}
    return schema
