"""An example of each route, which runs against `locallogit serve --demo`: in the schema's fields, and as a command."""

import json
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from locallogit.example import pima_csv
from locallogit.schemas.analyses import ANALYSES

Json = dict[str, Any]

DEMO_MODEL = "pima-global"
SET_UP = f"""
locallogit example > pima.csv
URL=localhost:8000
DATASET=$(curl -s $URL/v1/models/{DEMO_MODEL} | jq -r .dataset_id)
"""
IN_PATHS = {"model_id": DEMO_MODEL, "dataset_id": "$DATASET", "name": DEMO_MODEL, "job_id": "$ID"}
SAMPLE_CSV = "\n".join(pima_csv().decode().splitlines()[:21])

# By the route's name. What its path does not take goes in its JSON body, or else in its query.
VALUES: dict[str, Json] = {
    "upload_dataset": {"name": "pima"},
    "get_rows": {"limit": 3},
    "rename_dataset": {"name": "Pima.tr"},
    "delete_dataset": {"dataset_id": "$ID"},
    "fit_model": {"dataset_id": "$DATASET", "kind": "local", "formula": "type ~ glu + bmi"},
    "rename_model": {"name": DEMO_MODEL},
    "delete_model": {"model_id": "$ID"},
    "predict": {"rows": [{"age": 45, "bmi": 27}]},
    **{analysis.operation: analysis.example for analysis in ANALYSES.values()},
    "get_plot": {"plot": "effect.svg", "vary": ["age"]},
    "get_monitor": {"days": 30},
    "set_alias": {"name": "trial", "model_id": "pima-local"},
    "rollback_alias": {"name": "trial"},
    "delete_alias": {"name": "trial"},
    "add_key": {"name": "ward-app", "role": "predict", "models": [DEMO_MODEL]},
    "revoke_key": {"name": "ward-app"},
    "list_audit": {"action": "fit", "limit": 3},
    "infer": {
        "inputs": [
            {"name": "age", "datatype": "FP64", "shape": [2], "data": [45, 30]},
            {"name": "bmi", "datatype": "FP64", "shape": [2], "data": [27, 35]},
        ]
    },
}
FILE_FLAGS = {
    "upload_dataset": "-F file=@pima.csv",
    "import_model": "-F file=@risk.json",
    "export_model": "-o risk.json",
    "get_report": "-o report.html",
    "get_plot": "-o effect.svg",
}


@dataclass(frozen=True)
class FirstStep:
    """What makes the subject of an example, where the demo has none to spare."""

    words: str
    command: str = ""


_JOB = FirstStep(
    "evaluate a model with `Prefer: respond-async`, and take the `id` of the answer",
    "ID=$(curl -s -H 'Prefer: respond-async' -d '{}' $URL/v1/models/pima-global/evaluate | jq -r .id)\n",
)
_WAIT = "while curl -s $URL/v1/jobs/$ID | jq -e '.finished_at == null' > /dev/null; do sleep 0.2; done\n"
_MOVE = """curl -X PUT -d '{"model_id": "%s"}' $URL/v1/aliases/trial\n"""
FIRST_STEPS = {
    "delete_dataset": FirstStep(
        "upload a dataset, and take its `id`", "ID=$(curl -s -F file=@pima.csv $URL/v1/datasets | jq -r .id)\n"
    ),
    "delete_model": FirstStep(
        "fit a model, and take its `id`",
        """ID=$(curl -s -d '{"dataset_id": "'$DATASET'", "formula": "type ~ bp"}' $URL/v1/models | jq -r .id)\n""",
    ),
    "import_model": FirstStep(
        "export a model, and take the file", "curl -s -o risk.json $URL/v1/models/pima-global/export\n"
    ),
    "rollback_alias": FirstStep(
        "set the alias `trial` to `pima-local`, and then to `pima-global`", _MOVE % "pima-local" + _MOVE % "pima-global"
    ),
    "delete_alias": FirstStep("set the alias `trial`", _MOVE % "pima-local"),
    "add_key": FirstStep("start the service with `LOCALLOGIT_API_KEY` set, and send that key"),
    "revoke_key": FirstStep("add the key `ward-app`"),
    "get_job": _JOB,
    "get_job_result": FirstStep(_JOB.words, _JOB.command + _WAIT),
    "cancel_job": _JOB,
}


def add_example(operation: Json, method: str, path: str, dataset_id: str) -> None:
    """`dataset_id` is the demo's, which differs from one service to the next."""
    name = operation["operationId"]
    rest = dict(VALUES.get(name, {}))
    in_path = {part: rest.pop(part, None) or IN_PATHS[part] for part in re.findall(r"{(\w+)}", path)}
    forms = operation.get("requestBody", {}).get("content", {})
    body, query = (rest, {}) if "application/json" in forms and name not in FILE_FLAGS else (None, rest)

    for parameter in operation.get("parameters", ()):
        if (value := (in_path | query).get(parameter["name"], "$ID")) != "$ID":
            parameter["example"] = dataset_id if value == "$DATASET" else value
    if body is not None:
        forms["application/json"]["example"] = json.loads(json.dumps(body).replace("$DATASET", dataset_id))
    if "text/csv" in forms:
        forms["text/csv"]["example"] = SAMPLE_CSV

    command = _curl(method, path.format(**in_path), query, body, FILE_FLAGS.get(name))
    if step := FIRST_STEPS.get(name):
        operation["description"] += f"\n\nTo try it, first {step.words}."
        command = step.command + command
    operation["x-codeSamples"] = [{"lang": "Shell", "source": command}]


def _curl(method: str, path: str, query: Json, body: Json | None, file_flag: str | None) -> str:
    data = file_flag if body is None else "-d '{}'".format(json.dumps(body).replace("$DATASET", "'$DATASET'"))
    is_implied = method == "GET" or (method == "POST" and data)
    url = f'"$URL{path}?{urlencode(query, doseq=True)}"' if query else f"$URL{path}"
    return " ".join(filter(None, ["curl", None if is_implied else f"-X {method}", data, url]))
