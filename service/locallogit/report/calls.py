"""The calls of the Python client that make the model and its report again."""

from itertools import starmap
from pprint import pformat
from textwrap import indent
from typing import Any

from locallogit.analyses.subject import Subject
from locallogit.schemas.evaluation import ReportRequest
from locallogit.schemas.kinds.recalibrated import RecalibratedFit, RecalibrateRequest
from locallogit.schemas.kinds.shared import FitSource

LINE_LENGTH = 88


def calls(subject: Subject, request: ReportRequest) -> str:
    fit, origin = subject.model.fit, subject.origin
    assert origin is not None
    dataset = origin.dataset_id or "the id of the same data, uploaded again"
    options = subject.model.options.model_dump(exclude_defaults=True, exclude=set(FitSource.model_fields))
    if isinstance(fit, RecalibratedFit):
        own = {name: value for name, value in options.items() if name in RecalibrateRequest.model_fields}
        making = _call("model = client.recalibrate", [fit.parent_id, dataset], own)
    else:
        making = _call("model = client.fit", [dataset, options.pop("formula")], {"kind": fit.kind} | options)
    reporting = _call("html = client.report", [], request.model_dump(exclude_defaults=True), first="model")
    return "\n".join(["from locallogit.client import Client", "", "client = Client()", making, reporting])


def _call(start: str, arguments: list[str], options: dict[str, Any], first: str | None = None) -> str:
    parts = [*filter(None, [first]), *map(repr, arguments), *starmap(_keyword, options.items())]
    line = f"{start}({', '.join(parts)})"
    if len(line) <= LINE_LENGTH:
        return line
    return "\n".join([f"{start}(", *(indent(f"{part},", "    ") for part in parts), ")"])


def _keyword(name: str, value: Any) -> str:
    return f"{name}=" + pformat(value, width=LINE_LENGTH - 15, sort_dicts=False).replace("\n", "\n " + " " * len(name))
