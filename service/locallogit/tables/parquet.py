"""Parquet."""

import pyarrow as pa
from pyarrow import parquet

from locallogit import progress
from locallogit.limits import Limits
from locallogit.schemas.common import Notice
from locallogit.tables.bounded import check_shape, check_size
from locallogit.tables.sheet import Sheet, unreadable
from locallogit.tables.spellings import quoted

_BATCH_ROWS = 2**20
_PANDAS_INDEX = "__index_level_0__"


def read_parquet(data: bytes, limits: Limits) -> Sheet:
    try:
        return _read(pa.py_buffer(data), limits)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        raise unreadable(
            "The file is not Parquet, or is damaged or cut short.",
            "Send it with `curl --data-binary @file` or `curl -F file=@file`; `-d` changes the bytes.",
        ) from error


def _read(data: pa.Buffer, limits: Limits) -> Sheet:
    file = parquet.ParquetFile(data, arrow_extensions_enabled=False)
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
        as_dictionaries = parquet.ParquetFile(data, read_dictionary=text, arrow_extensions_enabled=False)
        batches = _batches(as_dictionaries, wanted, _BATCH_ROWS, limits)
    except (pa.ArrowNotImplementedError, OSError):
        # Delta encodings cannot be read so. They go in batches so small that the longest possible values would fit.
        longest_row = max([1, *(group.total_byte_size for group in groups)])
        batches = _batches(file, wanted, min(_BATCH_ROWS, limits.max_decompressed_bytes // longest_row or 1), limits)
    if not batches:
        raise unreadable("The file has no rows.")
    table = pa.Table.from_batches(batches)
    sheet = Sheet([], [])
    factors = {field.name for field in schema if pa.types.is_dictionary(field.type)}
    for name, column in zip(table.column_names, table.columns, strict=True):
        position = 0 if name == _PANDAS_INDEX else len(sheet.names)  # where row names go
        try:
            sheet.columns.insert(position, _plain(column))
            sheet.names.insert(position, "" if name == _PANDAS_INDEX else name)
        except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
            skipped.append(name)
    sheet.types = dict.fromkeys(factors, "category")
    if skipped:
        detail = f"Skipped columns of lists, records or bytes: {', '.join(map(quoted, skipped[:20]))}."
        sheet.warnings.append(Notice(code="columns_skipped", detail=detail))
    return sheet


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
    elif pa.types.is_duration(kind):
        column = column.cast(pa.duration("ns")).cast(pa.int64()).cast(pa.float64(), safe=False)
        column = pa.chunked_array(chunk.to_numpy(zero_copy_only=False) / 1e9 for chunk in column.chunks)
    elif not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_timestamp(kind)):
        column = column.cast(pa.string())
    column.validate(full=True)
    return column
