"""`locallogit.load`: predictions in the caller's own process, by the code that the service runs."""

import sys
import warnings
from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, cast

import pyarrow as pa

from locallogit.client.errors import ServiceWarning
from locallogit.client.frames import frame_like, frame_to_arrow, to_parquet
from locallogit.client.sources import Frame
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.model_files.reading import read_model
from locallogit.models.batches import predict_batch
from locallogit.schemas.datasets import ReadOptions
from locallogit.schemas.models import InputColumn
from locallogit.schemas.predictions import BatchOptions
from locallogit.tables.reading import read_table
from locallogit.tables.table import Table
from locallogit.tables.writing import with_model_id

SameFrame = TypeVar("SameFrame", bound=Frame)

# Limits guard a service from its callers. Here the caller's own memory is the limit.
UNLIMITED = Limits(**{name: sys.maxsize for name in Limits.model_fields if name != "max_nesting"})


class LoadedModel:
    """A model from a file. Threads may share it, and it can be pickled, which is how Dask and Spark send it."""

    def __init__(self, content: bytes) -> None:
        opened = read_model(content, UNLIMITED)
        self._content, self._model = content, opened.model
        self.id, self.name = opened.origin.id, opened.origin.name
        self.fit = opened.model.fit

    def __repr__(self) -> str:
        return f"<{self.fit.kind} model {self.id}: {self.fit.formula}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _opened_once, (self._content,)

    @property
    def columns(self) -> list[InputColumn]:
        """Those that a frame needs."""
        return self._model.encoding.describe_inputs()

    def predict(self, frame: SameFrame, **options: Any) -> SameFrame:
        """An answer for each row, in the same kind of frame, and for pandas under the same index.

        It takes the options of `Client.predict_frame`. Bad input raises `locallogit.errors.Refusal`.
        """
        if not isinstance(frame, Frame):
            raise TypeError(f"Expected a pandas or polars DataFrame or an Arrow table, not {type(frame).__name__}.")
        reading = ReadOptions(**{name: options.pop(name) for name in ReadOptions.model_fields if name in options})
        asked, model = BatchOptions(**options), self._model
        cells = frame_to_arrow(frame, [*model.encoding.inputs, *(asked.keep or ())])
        if absent := [name for name in asked.keep or () if name not in cells.column_names]:
            raise Refusal("unknown_column", f"`keep` names {absent[0]!r}, which is no column.", column=absent[0])
        batch = predict_batch(model, self._read(cells, reading), asked)
        for notice in batch.warnings:
            warnings.warn(f"{notice.detail} [{notice.code}]", ServiceWarning, stacklevel=2)
        answers = with_model_id(pa.concat_tables(part.to_arrow() for part in batch.parts), self.id)
        for place, name in enumerate(asked.keep or ()):
            answers = answers.add_column(place, name, cells[name])
        return cast(SameFrame, frame_like(frame, answers))

    def _read(self, cells: pa.Table, options: ReadOptions) -> Table:
        """As Parquet, the way a frame reaches the service, so that its cells are read by the same rules."""
        encoding = self._model.encoding
        if not cells.num_rows:
            return encoding.table_from_rows([])
        types = {name: column.type for name, column in encoding.inputs.items()}
        notations = {name: column.notation_to_follow for name, column in encoding.inputs.items()}
        return read_table(to_parquet(cells).getvalue(), options, UNLIMITED, expected=types, trained=notations)


def open_model(file: str | PathLike[str] | bytes) -> LoadedModel:
    return LoadedModel(file if isinstance(file, bytes) else Path(file).expanduser().read_bytes())


@lru_cache(maxsize=2)
def _opened_once(content: bytes) -> LoadedModel:
    """A worker is sent the same model with each of its partitions."""
    return LoadedModel(content)
