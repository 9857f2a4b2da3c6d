"""From a model to its file."""

from collections.abc import Callable

import orjson

from locallogit.errors import Refusal
from locallogit.model_files.checksum import checksum_of
from locallogit.model_files.layout import FORMAT, FORMAT_VERSION, Array, ModelFile, Origin, Rows
from locallogit.model_files.privacy import rows_needed, without_training_values
from locallogit.model_files.trial import examples_of
from locallogit.models.base import Model
from locallogit.models.kinds import restore_model
from locallogit.schemas.kinds.shared import ModelOrigin
from locallogit.tables.table import Table


def write_model(model: Model, origin: ModelOrigin, load_rows: Callable[[], Table], *, include_rows: bool) -> bytes:
    """`include_rows` is leave to include them, and a model that needs none still takes none."""
    if (encoding := model.row_encoding) is None:
        state, rows = without_training_values(model), None
        model = restore_model(state, load_rows)  # so that the examples are made of rounded values too
    elif include_rows:
        state, rows = model.state(), Rows.of(rows_needed(encoding, load_rows()))
    else:
        raise Refusal(
            "invalid_request",
            "A local model predicts from its training rows, so its file would hold them.",
            hint="Add ?include_rows=true if they may leave, or fit an additive model, which holds none.",
        )
    document = ModelFile(
        format=FORMAT,
        format_version=FORMAT_VERSION,
        origin=Origin(**origin.model_dump(include=set(Origin.model_fields))),
        design_columns=model.encoding.design.column_names,
        examples=examples_of(model),
        model=orjson.loads(orjson.dumps(state.document, option=orjson.OPT_SERIALIZE_NUMPY)),
        arrays={name: Array.of(values) for name, values in state.arrays.items()},
        rows=rows,
        checksum="",
    ).model_dump(mode="json")
    document["checksum"] = checksum_of(document)
    return orjson.dumps(document, option=orjson.OPT_APPEND_NEWLINE)
