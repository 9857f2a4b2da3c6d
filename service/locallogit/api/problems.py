"""The one error shape, and how every kind of failure gets it."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any

import orjson
from starlette.responses import Response

from locallogit.errors import Refusal
from locallogit.schemas.common import Problem
from locallogit.schemas.models import REQUESTS

PROBLEM_TYPE = "application/problem+json"
LONGEST_TEXT = 2_000  # a detail may quote the caller's input, which can be of any length

HEADERS_OF_STATUS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "2"}}


def describe(refusal: Refusal) -> Problem:
    return Problem(
        type=f"urn:locallogit:problem:{refusal.code}",
        title=refusal.code.replace("_", " ").capitalize(),
        status=refusal.status,
        code=refusal.code,
        detail=refusal.detail[:LONGEST_TEXT],
        hint=refusal.hint and refusal.hint[:LONGEST_TEXT],
        column=refusal.column and refusal.column[:LONGEST_TEXT],
        row=refusal.row,
        remedies=list(refusal.remedies),
    )


def problem_response(refusal: Refusal, path: str) -> Response:
    problem = describe(refusal)
    headers = HEADERS_OF_STATUS.get(problem.status)
    if path == "/v2" or path.startswith("/v2/"):  # the Open Inference Protocol has a shape of its own
        error = " ".join(filter(None, (problem.detail, problem.hint)))
        return Response(orjson.dumps({"error": error}), problem.status, headers, "application/json")
    return Response(problem.model_dump_json(exclude_none=True), problem.status, headers, PROBLEM_TYPE)


def unknown_option(name: str, known: Sequence[str]) -> Refusal:
    close = get_close_matches(name[:100], known, n=1)
    hint = f"Did you mean `{close[0]}`?" if close else f"The options here are: {', '.join(known) or 'none'}."
    return Refusal("invalid_request", f"There is no option `{name}`.", hint=hint)


def invalid_options(errors: Sequence[Mapping[str, Any]]) -> Refusal:
    """Pydantic's findings as a sentence."""
    findings = []
    for error in errors[:5]:
        # Pydantic puts the members of a union in the path, as in `bandwidth.constrained-float`.
        path = ".".join(str(step) for step in error["loc"] if not _names_a_type(str(step)))
        message = "there is no such option" if error["type"] == "extra_forbidden" else error["msg"]
        message = message.removeprefix("Value error, ")
        findings.append(f"`{path}`: {message[0].lower()}{message[1:]}" if path else message)
    return Refusal("invalid_request", f"Invalid options: {'; '.join(dict.fromkeys(findings))}.")


def _names_a_type(step: str) -> bool:
    members = ("bool", "int", "float", "str", "Ridge", "RidgeOption", *REQUESTS)
    return "[" in step or step.startswith("constrained-") or step in members
