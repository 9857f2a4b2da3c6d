"""Parquet."""

import base64
from collections.abc import Collection
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import parquet

from locallogit import progress
from locallogit.arrays import Floats
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.schemas.common import Notice
from locallogit.tables.bounded import check_shape, check_size
from locallogit.tables.kept import kept_among
from locallogit.tables.notation import Notation
from locallogit.tables.sheet import Sheet, unreadable
from locallogit.tables.spellings import MISSING, quoted

_BATCH_ROWS = 2**20
_CACHED_ROWS = 2**14
_PANDAS_INDEX = "__index_level_0__"
# In nanoseconds, the INT96 timestamps of Spark and Hive would wrap around after the year 2262.
_OPENING = {"arrow_extensions_enabled": False, "coerce_int96_timestamp_unit": "us"}


def read_parquet(data: bytes, limits: Limits, keep: Collection[str] = ()) -> Sheet:
    try:
        return _read(pa.py_buffer(data), limits, keep)
    except (MemoryError, pa.ArrowCapacityError) as error:
        detail = "The Parquet file unpacks to more than the service can hold in memory."
        raise Refusal("too_large", detail, hint="Send fewer rows or columns.") from error
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise unreadable(
            "The file is not Parquet, or is damaged or cut short.",
            "Send it with `curl --data-binary @file` or `curl -F file=@file`; `-d` changes the bytes.",
        ) from error


def _read(data: pa.Buffer, limits: Limits, keep: Collection[str]) -> Sheet:
    file = parquet.ParquetFile(data, **_OPENING)
    schema, metadata = file.schema_arrow, file.metadata
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    # The metadata of single column chunks is never asked for: where it is damaged, pyarrow aborts the process.
    leaves = [file.schema.column(index) for index in range(metadata.num_columns)]
    rows = sum(group.num_rows for group in groups)
    # A run of equal values takes a few bytes however long it is, so the size comes from the count of cells too.
    check_shape(rows, len(schema), limits)
    check_size(rows * sum(leaf.length or 0 for leaf in leaves), limits)
    check_size(sum(group.total_byte_size for group in groups), limits)

    skipped = [field.name for field in schema if pa.types.is_nested(getattr(field.type, "storage_type", field.type))]
    wanted = list(dict.fromkeys(name for name in schema.names if name not in skipped))
    text = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY" and leaf.path in wanted]
    try:
        # As a dictionary, a long text that repeats is held once.
        as_dictionaries = parquet.ParquetFile(data, read_dictionary=text, **_OPENING)
        batches = _batches(as_dictionaries, wanted, _BATCH_ROWS, limits)
    except (pa.ArrowNotImplementedError, OSError):
        # Delta encodings cannot be read so. They go in batches so small that the longest possible values would fit.
        longest_row = max([1, *(group.total_byte_size for group in groups)])
        batches = _batches(file, wanted, min(_BATCH_ROWS, limits.max_decompressed_bytes // longest_row or 1), limits)
    if not batches:
        raise unreadable("The file has no rows.")
    table = pa.Table.from_batches(batches)
    sheet, keep = Sheet([], []), kept_among(table.column_names, keep)
    for name, column in zip(table.column_names, table.columns, strict=True):
        position = 0 if name == _PANDAS_INDEX else len(sheet.names)  # where row names go
        try:
            sheet.columns.insert(position, _plain(column))
            sheet.names.insert(position, "" if name == _PANDAS_INDEX else name)
            if name in keep:
                is_coded = pa.types.is_dictionary(column.type)
                sheet.originals[name] = sheet.columns[position] if is_coded else column
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            skipped.append(name)
    factors = _factors(file)
    for field in schema:
        is_number = pa.types.is_integer(field.type) or pa.types.is_floating(field.type)
        if pa.types.is_dictionary(field.type) or (is_number and field.name in factors):
            sheet.types[field.name] = "category"
            sheet.notations[field.name] = Notation(not_missing=tuple(sorted(MISSING - {""})))
        elif pa.types.is_float32(field.type):
            sheet.notations[field.name] = Notation(is_float32=True)
    if skipped:
        detail = f"Skipped columns of lists, records or bytes: {', '.join(map(quoted, skipped[:20]))}."
        sheet.warnings.append(Notice(code="columns_skipped", detail=detail))
    return sheet


def _factors(file: parquet.ParquetFile) -> set[str]:
    """A factor of numbers comes back as plain numbers. Only the notes that Arrow or pandas left tell what it was."""
    notes, names = file.metadata.metadata or {}, set[str]()
    with suppress(LookupError, ValueError, OSError):
        written = pa.ipc.read_schema(pa.py_buffer(base64.b64decode(notes[b"ARROW:schema"])))
        names |= {field.name for field in written if pa.types.is_dictionary(field.type)}
    with suppress(LookupError, ValueError, TypeError, RecursionError):
        columns = file.schema_arrow.pandas_metadata["columns"]
        names |= {str(column["name"]) for column in columns if column["pandas_type"] == "categorical"}
    return names


def _batches(file: parquet.ParquetFile, names: list[str], batch_rows: int, limits: Limits) -> list[pa.RecordBatch]:
    batches, size = [], 0
    for group in range(file.num_row_groups):
        for batch in file.iter_batches(batch_rows, [group], names):
            progress.checkpoint()
            size += batch.get_total_buffer_size()
            check_size(size, limits)
            batches.append(batch)
    return batches


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """As one of the types that the typing rules know."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        column = column.cast(pa.dictionary(pa.int32(), pa.large_string()))
    elif pa.types.is_date(kind):
        column = column.cast(pa.timestamp("ms"))
    elif pa.types.is_decimal(kind) and kind.scale > 0:
        column = column.cast(pa.string()).cast(pa.float64())  # a direct cast can be off in the last digit
    elif pa.types.is_float32(kind) or pa.types.is_float16(kind):
        column = pa.chunked_array([pa.array(_as_typed(column.to_numpy()), from_pandas=column.null_count > 0)])
    elif pa.types.is_duration(kind):
        column = column.cast(pa.duration("ns")).cast(pa.int64()).cast(pa.float64(), safe=False)
        column = pa.chunked_array(chunk.to_numpy(zero_copy_only=False) / 1e9 for chunk in column.chunks)
    elif not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_timestamp(kind)):
        column = column.cast(pa.string())
    column.validate(full=True)
    return column


def _as_typed(narrow: NDArray[Any]) -> Floats:
    """The shortest decimal that each narrow float stands for: 0.2, where a cast gives 0.200000003.

    Of the decimals spaced just wider than the floats, at most one rounds to the value. If none does, one more digit
    is enough. Going through text gives the same and takes ten times as long.
    """
    kind = np.finfo(narrow.dtype)
    exponents = np.arange(kind.minexp - kind.nmant, kind.maxexp + 1)
    places = np.floor((kind.nmant + 1 - exponents) * np.log10(2)).clip(0)
    scales, typed = 10**places, np.empty(len(narrow))
    with np.errstate(all="ignore"):
        for start in range(0, len(narrow), _CACHED_ROWS):
            own, short = narrow[start : start + _CACHED_ROWS], typed[start : start + _CACHED_ROWS]
            scale = scales.take(np.frexp(own)[1] - exponents[0], mode="clip")
            np.divide(np.rint(own * scale, out=short), scale, out=short)
            missed = np.flatnonzero(short.astype(narrow.dtype) != own)
            finer = 10 * scale[missed]
            short[missed] = np.rint(own[missed] * finer) / finer
    return typed
