"""openapi.md, written from the OpenAPI schema: `python -m locallogit.api.reference > openapi.md`."""

import json
import sys
from collections.abc import Iterator
from itertools import groupby

from locallogit.api.app import build_api
from locallogit.api.examples import SET_UP, Json

INTRODUCTION = f"""# API reference

Generated from the service's schema by `python -m locallogit.api.reference > openapi.md`. A running service has the
schema at `/openapi.json`, and a page to try it at `/docs`. [docs/api.md](docs/api.md) has the conventions.

Any route may answer with a [Problem](#problem-object), or under `/v2` an [InferenceError](#inferenceerror-object).
`{{model_id}}` may be an alias. Where keys are set, add `-H "Authorization: Bearer $KEY"`.

The examples run against `locallogit serve --demo`, after this:

```sh{SET_UP}```
"""
BOUNDS = {
    "minimum": "≥ {}",
    "exclusiveMinimum": "> {}",
    "maximum": "≤ {}",
    "exclusiveMaximum": "< {}",
    "minItems": "{} or more items",
    "maxItems": "at most {} items",
    "maxLength": "at most {} characters",
}
KEYS = {0: "none", 1: "admin", 2: "admin or analyst", 3: "admin, analyst or predict"}


def render(schema: Json) -> str:
    routes = [
        (f"{method.upper()} {path}", operation)
        for path, operations in schema["paths"].items()
        for method, operation in operations.items()
    ]
    index = [[f"[`{route}`](#{_anchor(operation['summary'])})", operation["summary"]] for route, operation in routes]
    blocks = [INTRODUCTION.strip(), _table(["Route", "Purpose"], index)]
    for tag, members in groupby(routes, lambda route: route[1]["tags"][0]):
        blocks.append(f"## {tag}")
        for route, operation in members:
            blocks += _operation(route, operation)
    blocks.append("## Shapes")
    for name, shape in schema["components"]["schemas"].items():
        fields = [(field, about, field in shape.get("required", ())) for field, about in shape["properties"].items()]
        blocks += [f"### {name} object", shape.get("description", ""), _fields("Field", fields)]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _operation(route: str, operation: Json) -> Iterator[str]:
    yield from (f"### {operation['summary']}", f"`{route}`", operation["description"])
    facts = [f"- Key: {KEYS[len(operation['security'])]}"]
    if body := operation.get("requestBody"):
        facts.append(f"- Body: {_content(body)}")
    facts += [f"- {status}: {_content(answer)}" for status, answer in operation["responses"].items() if status < "4"]
    yield "\n".join(facts)
    for place in ("path", "query", "header"):
        fields = [
            (
                parameter["name"],
                parameter["schema"] | {"description": parameter.get("description", "")},
                place == "path",
            )
            for parameter in operation.get("parameters", ())
            if parameter["in"] == place and (place != "path" or "enum" in parameter["schema"])
        ]
        yield _fields(place.capitalize(), fields).replace(" or null |", " |")  # there, an option is left out
    yield f"```sh\n{operation['x-codeSamples'][0]['source']}\n```"


def _content(holder: Json) -> str:
    forms = [
        _type(content["schema"]) if media_type == "application/json" else f"`{media_type}`"
        for media_type, content in holder.get("content", {}).items()
    ]
    return ", or ".join(forms) or "no body"


def _fields(heading: str, fields: list[tuple[str, Json, bool]]) -> str:
    rows = [
        [f"`{name}`", _type(about), "required" if required else _default(about), about.get("description", "")]
        for name, about, required in fields
    ]
    return _table([heading, "Type", "Default", "Meaning"], rows) if rows else ""


def _default(about: Json) -> str:
    return "" if about.get("default") in (None, [], {}) else f"`{json.dumps(about['default'])}`"


def _type(about: Json) -> str:
    if "$ref" in about:
        name = about["$ref"].rpartition("/")[2]
        return f"[{name}](#{_anchor(name)}-object)"
    if forms := about.get("anyOf") or about.get("oneOf"):
        return " or ".join(map(_type, forms))
    if "enum" in about or "const" in about:
        return ", ".join(f"`{value}`" for value in about.get("enum") or [about["const"]])
    kind: str = about.get("format") or about.get("type", "any")
    if kind == "array":
        kind = f"list of ({items})" if " " in (items := _type(about["items"])) else f"list of {items}"
    elif isinstance(values := about.get("additionalProperties"), dict):
        kind = f"object of ({_type(values)})"
    bounds = [text.format(f"{about[key]:.13g}") for key, text in BOUNDS.items() if key in about]
    return ", ".join([kind, *bounds])


def _table(headings: list[str], rows: list[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def _anchor(heading: str) -> str:
    return heading.lower().replace(" ", "-")


if __name__ == "__main__":
    sys.stdout.buffer.write(render(build_api().openapi()).encode())
