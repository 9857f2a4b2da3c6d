"""Results as files."""

import pyarrow as pa

# A spreadsheet runs a cell that starts with one of these. A plain signed number is harmless, and stays as it is.
_FORMULA = r"^[\s\p{Z}]*[=+\-@＝＋－＠]|^[\t\r\n]"
_SIGNED_NUMBER = r"^[+-][0-9]*\.?[0-9]+$"


def write_csv(table: pa.Table) -> bytes:
    """Lists are joined with spaces. Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    from pyarrow import csv

    names = _defused(pa.array(table.column_names, pa.string())).to_pylist()
    sink = pa.BufferOutputStream()
    csv.write_csv(pa.table([_csv_cells(column) for column in table.columns], names), sink)
    return bytes(sink.getvalue())


def write_parquet(table: pa.Table) -> memoryview:
    from pyarrow import parquet

    # Probabilities neither repeat nor compress, and trying would take most of the time.
    repetitive = [
        f"{field.name}.list.element" if pa.types.is_list(field.type) else field.name
        for field in table.schema
        if not pa.types.is_floating(field.type)
    ]
    sink = pa.BufferOutputStream()
    parquet.write_table(table, sink, use_dictionary=repetitive, compression="none", write_statistics=False)
    return memoryview(sink.getvalue()).cast("B")


def _csv_cells(column: pa.ChunkedArray) -> pa.ChunkedArray:
    import pyarrow.compute as pc

    if pa.types.is_primitive(column.type):
        return column
    if pa.types.is_nested(column.type):
        column = pc.binary_join(column.cast(pa.list_(pa.string())), " ")
    chunks = [
        _defused(chunk.dictionary.cast(pa.string())).take(chunk.indices) for chunk in column.dictionary_encode().chunks
    ]
    return pa.chunked_array(chunks, pa.string())


def _defused(text: pa.Array) -> pa.Array:
    import pyarrow.compute as pc

    runs = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _SIGNED_NUMBER))
    return pc.if_else(runs, pc.binary_join_element_wise("'", text, ""), text)
