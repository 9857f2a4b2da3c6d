"""From a file, which may hold anything, to a model that is known to work. Nothing in the file is run."""

import codecs
from dataclasses import dataclass
from typing import Any

import jiter
import numpy as np
import orjson
from pydantic import ValidationError

from locallogit.encoding.encoding import RowOptions
from locallogit.errors import Refusal
from locallogit.formula.cells import Unreadable
from locallogit.formula.syntax import parse, parse_condition
from locallogit.limits import Limits
from locallogit.model_files.checksum import checksum_of
from locallogit.model_files.layout import FORMAT, FORMAT_VERSION, EncodingPart, ModelFile, Origin
from locallogit.model_files.trial import try_out
from locallogit.models.base import STATE_VERSION, Model, ModelState
from locallogit.models.checks import require
from locallogit.models.kinds import KINDS, restore_model
from locallogit.tables.bounded import check_nesting, check_shape, gunzip
from locallogit.tables.table import Table

AGAIN = "Export the model again, and send the file as it is."
# What code that trusts its input raises when the input is unsound.
FAULTS = (ArithmeticError, AssertionError, AttributeError, LookupError, TypeError, ValueError, Unreadable, Refusal)


@dataclass(frozen=True)
class OpenedModel:
    model: Model
    origin: Origin
    rows: Table | None
    checksum: str


def read_model(data: bytes, limits: Limits) -> OpenedModel:
    document = _parse(data, limits)
    _require_known_format(document)
    try:
        if document.get("checksum") != checksum_of(document):
            detail = "The model file is damaged or was edited: its content does not match its checksum."
            raise Refusal("unreadable_file", detail, hint=AGAIN)
        with np.errstate(all="ignore"):
            return _restore(ModelFile.model_validate(document), limits)
    except FAULTS as error:
        if isinstance(error, Refusal) and error.code in ("unreadable_file", "limit_exceeded", "too_large"):
            raise
        raise Refusal("unreadable_file", f"The model file is inconsistent: {_cause(error)}.", hint=AGAIN) from error


def _parse(data: bytes, limits: Limits) -> Any:
    if len(data) > limits.max_upload_bytes:
        raise Refusal("too_large", f"The file is over the limit of {limits.max_upload_bytes:,} bytes.")
    if data.startswith(b"\x1f\x8b"):
        data = gunzip(data, min(limits.max_upload_bytes, limits.max_decompressed_bytes))
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # as PowerShell's > writes it
        data = data.decode("utf-16", "replace").encode()
    check_nesting(data, limits)
    try:
        text = data.removeprefix(codecs.BOM_UTF8)
        return jiter.from_json(text, allow_inf_nan=False, catch_duplicate_keys=True, cache_mode="none")
    except ValueError as error:
        raise Refusal("unreadable_file", f"The model file is not JSON, or is cut short: {error}.", hint=AGAIN) from None


def _require_known_format(document: Any) -> None:
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        hint = "`locallogit export` and GET /v1/models/{id}/export write one."
        raise Refusal("unreadable_file", f'This is not a model file: it lacks "format": "{FORMAT}".', hint=hint)
    version = document.get("format_version")
    if type(version) is not int or version < 1:
        raise Refusal("unreadable_file", "The model file has no valid `format_version`.", hint=AGAIN)
    if version > FORMAT_VERSION:
        raise _newer(f"its format is version {version}, and this release reads up to {FORMAT_VERSION}")


def _newer(evidence: str) -> Refusal:
    return Refusal(
        "unreadable_file", f"The model file is from a newer release: {evidence}.", hint="Upgrade locallogit."
    )


def _restore(file: ModelFile, limits: Limits) -> OpenedModel:
    document = file.model
    orjson.dumps(document)  # raises on a whole number that no answer could hold
    if document["version"] > STATE_VERSION:
        raise _newer(f"its model is of version {document['version']}, and this release reads up to {STATE_VERSION}")
    require(document["kind"] in KINDS, f"this release has no kind of model named {document['kind']!r}")
    _hold_to_limits(document["encoding"], limits)
    if file.rows:
        check_shape(file.rows.count, len(file.rows.columns), limits)
    rows = file.rows.to_table() if file.rows else None

    def load_rows() -> Table:
        if rows is None:
            raise Refusal("no_training_rows", "it lacks the rows that a local model predicts from")
        return rows

    model = restore_model(ModelState(document, {name: one.to_numpy() for name, one in file.arrays.items()}), load_rows)
    require(rows is None or model.row_encoding is not None, "it holds rows, which this kind of model has no use for")
    require(model.encoding.design.column_names == file.design_columns, "`design_columns` are not those of the formula")
    model.check(limits)
    try_out(model, file.examples)
    return OpenedModel(model, file.origin, rows, file.checksum)


def _hold_to_limits(encoding: dict[str, Any], limits: Limits) -> None:
    """A model carries the limits that it was fitted under, and a file must not raise this service's."""
    EncodingPart.model_validate(encoding)
    options = RowOptions.model_validate(encoding["options"])
    parse(options.formula, limits)
    if options.subset is not None:
        parse_condition(options.subset, limits)
    for name in ("max_design_columns", "max_design_bytes"):
        encoding[name] = min(encoding[name], getattr(limits, name))


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors(include_input=False)[0]
        cause = f"at `{'.'.join(map(str, first['loc']))}`, {first['msg'].removeprefix('Value error, ')}"
    elif isinstance(error, KeyError):
        cause = f"it lacks {error}"
    elif isinstance(error, Unreadable):
        cause = error.describe("as its typical value")
    else:
        cause = str(error) or "its parts do not fit together"
    return cause[:500].removesuffix(".")
