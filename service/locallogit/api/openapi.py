"""The OpenAPI schema. Routes read their own bodies and queries, so each declares them with `takes`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi
from fastapi.routing import iter_route_contexts
from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from locallogit import __version__
from locallogit.api.access import Role, role_needed
from locallogit.api.examples import CURL_EXAMPLES
from locallogit.api.options import members
from locallogit.api.problems import PROBLEM_TYPE
from locallogit.schemas.common import Problem
from locallogit.schemas.jobs import Job
from locallogit.schemas.open_inference import InferenceError

Json = dict[str, Any]
Endpoint = TypeVar("Endpoint", bound=Callable[..., object])

DESCRIPTION = "Risk prediction by global and locally weighted logistic regression."
REFERENCE = "#/components/schemas/{model}"
BINARY = {"type": "string", "format": "binary"}
FILE_CONTENT = {
    "multipart/form-data": {"schema": {"type": "object", "properties": {"file": BINARY}, "required": ["file"]}},
    "text/csv": {"schema": BINARY},
    "application/octet-stream": {"schema": BINARY},
}
SECURITY_SCHEMES = {
    "apiKey": {"type": "http", "scheme": "bearer", "description": "LOCALLOGIT_API_KEY, if one is set"},
    "predictKey": {"type": "http", "scheme": "bearer", "description": "LOCALLOGIT_PREDICT_KEY, if one is set"},
}
SECURITY_OF_ROLE: dict[Role, list[Json]] = {
    Role.ANYONE: [],
    Role.PREDICTOR: [{"apiKey": []}, {"predictKey": []}],
    Role.OWNER: [{"apiKey": []}],
}
HEADERS = {
    "Prefer": "`respond-async` answers 202 with a job",
    "Idempotency-Key": "A retry with the same key gets what the first request made",
}


@dataclass(frozen=True)
class Inputs:
    query: type[BaseModel] | None = None
    body: type[BaseModel] | None = None
    file: bool = False
    headers: tuple[str, ...] = ()


def takes(
    *,
    query: type[BaseModel] | None = None,
    body: Any = None,
    file: bool = False,
    job: bool = False,
    idempotent: bool = False,
) -> Callable[[Endpoint], Endpoint]:
    """`job`: the route can run as a job. `idempotent`: it honours Idempotency-Key, as every job does."""
    headers = tuple(HEADERS) if job else ("Idempotency-Key",) if idempotent else ()

    def declare(endpoint: Endpoint) -> Endpoint:
        vars(endpoint)["inputs"] = Inputs(query, body, file, headers)
        return endpoint

    return declare


def gives(*media_types: str) -> dict[int | str, Json]:
    """The `responses` of a route that answers with a file."""
    return {200: {"content": {media_type: {"schema": BINARY} for media_type in media_types}}}


def document(api: FastAPI) -> Json:
    if api.openapi_schema:
        return api.openapi_schema
    schema = get_openapi(title=api.title, version=__version__, description=DESCRIPTION, routes=api.routes)
    shapes: dict[type[BaseModel], None] = dict.fromkeys((Problem, InferenceError))
    for route in iter_route_contexts(api.routes):
        if not getattr(route, "include_in_schema", False):
            continue
        inputs: Inputs = getattr(route.endpoint, "inputs", Inputs())
        if inputs.body:
            shapes |= dict.fromkeys(members(inputs.body))
        (method,) = route.methods or {"GET"}
        path = str(route.path_format)
        operation = schema["paths"][path][method.lower()]
        operation["operationId"] = route.name
        operation["summary"] = operation["summary"].capitalize()
        operation["security"] = SECURITY_OF_ROLE[role_needed(method, path)]
        operation["x-codeSamples"] = [{"lang": "Shell", "source": CURL_EXAMPLES[str(route.name)].strip()}]
        _add_inputs(operation, inputs)
        _add_errors(operation["responses"], path)

    _, added = models_json_schema([(shape, "validation") for shape in shapes], ref_template=REFERENCE)
    components = schema["components"]["schemas"] | added["$defs"]
    del components["HTTPValidationError"], components["ValidationError"]  # FastAPI's error shape, which we never send
    schema["components"] = {"schemas": dict(sorted(components.items())), "securitySchemes": SECURITY_SCHEMES}
    api.openapi_schema = schema
    return schema


def _add_inputs(operation: Json, inputs: Inputs) -> None:
    parameters = operation.setdefault("parameters", [])
    fields = inputs.query.model_json_schema()["properties"] if inputs.query else {}
    for name, field in fields.items():
        # In a query, an option is left out, never null.
        members = [member for member in field.pop("anyOf", []) if member != {"type": "null"}]
        field = {key: value for key, value in field.items() if value is not None} | (members[0] if members else {})
        parameters.append({"name": name, "in": "query", "description": field.pop("description", ""), "schema": field})
    for name in inputs.headers:
        parameters.append({"name": name, "in": "header", "description": HEADERS[name], "schema": {"type": "string"}})
    content = (_content(inputs.body) if inputs.body else {}) | (FILE_CONTENT if inputs.file else {})
    if content:
        operation["requestBody"] = {"required": True, "content": content}
    if "Prefer" in inputs.headers:
        operation["responses"]["202"] = {"description": "Accepted as a job", "content": _content(Job)}


def _add_errors(responses: Json, path: str) -> None:
    content = _content(InferenceError) if path.startswith("/v2") else _content(Problem, PROBLEM_TYPE)
    responses.pop("422", None)
    responses["4XX"] = {"description": "The request was refused, and nothing was changed", "content": content}
    responses["5XX"] = {"description": "The database is away (503) or the disk is full (507)", "content": content}


def _content(shape: type[BaseModel], media_type: str = "application/json") -> Json:
    references = [{"$ref": REFERENCE.format(model=member.__name__)} for member in members(shape)]
    return {media_type: {"schema": references[0] if len(references) == 1 else {"oneOf": references}}}
