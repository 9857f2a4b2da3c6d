"""Every example of the schema, through the package `generated`. Run by check_tools.py, with a URL and a key."""

import io
import re
import sys
from enum import Enum
from importlib import import_module
from typing import get_args, get_type_hints

import httpx
from generated import AuthenticatedClient, models
from generated.api.predictions import predict
from generated.types import File

from tests.support.examples import try_every_example

URL, KEY = sys.argv[1:]
SCHEMA = httpx.get(f"{URL}/openapi.json").json()
OPERATIONS = {each["operationId"]: each for operations in SCHEMA["paths"].values() for each in operations.values()}
client = AuthenticatedClient(URL, KEY)


def snake_case(name):
    return re.sub(r"\W", "_", name).lower()


def typed(value, hint):
    """As a caller would give it: an enum's member, or a model built with the defaults that were generated."""
    for form in get_args(hint) or [hint]:
        if isinstance(form, type) and issubclass(form, Enum):
            return form(value)
        if isinstance(value, dict) and hasattr(form, "from_dict"):
            try:
                given = form.from_dict(value)
            except ValueError:  # another kind of model
                continue
            return form(**{name: getattr(given, name) for name in dir(given) if name.rstrip("_") in value})
    return value


def send(name, body=None, file=None, **changes):
    operation = OPERATIONS[name]
    call = import_module(f"generated.api.{snake_case(operation['tags'][0])}.{name}").sync_detailed
    hints = get_type_hints(call)
    values = {each["name"]: each["example"] for each in operation.get("parameters", ()) if "example" in each} | changes
    if file:
        values["body"] = models.ImportModelFilesBody(File(io.BytesIO(file), "risk.json"))
    elif "requestBody" in operation:
        example = body or next(iter(operation["requestBody"]["content"].values()))["example"]
        values["body"] = File(io.BytesIO(example.encode())) if isinstance(example, str) else example
    keywords = {
        key if key in hints else f"{key}_": value
        for key, value in zip(map(snake_case, values), values.values(), strict=True)
    }
    response = call(client=client, **{key: typed(value, hints[key]) for key, value in keywords.items()})
    assert response.status_code < 300, (name, response.content)
    assert response.parsed is not None or response.status_code == 204 or name == "get_plot", name
    return response.content


try_every_example(SCHEMA, send)

row = models.PredictRequestRowsType0Item.from_dict({"age": 45, "bmi": 27})
csv = b"age,bmi\n45,27\n"
answers = [
    predict.sync("pima-global", client=client, body=models.PredictRequest(rows=[row], conf_level=0.8)),
    predict.sync("pima-global", client=client, body=models.PredictRequest(rows=[row]), conf_level=0.8),
    predict.sync("pima-global", client=client, body=File(io.BytesIO(csv)), conf_level=0.8),
    predict.sync(
        "pima-global", client=client, body=models.PredictFilesBody(File(io.BytesIO(csv), "a.csv")), conf_level=0.8
    ),
]
assert {(answer.conf_level, round(answer.predictions[0].probability, 3)) for answer in answers} == {(0.8, 0.387)}
