"""Small files that would unpack into huge tables are refused before the memory is spent."""

import gzip
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from locallogit import progress
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.tables import memory
from locallogit.tables.bounded import check_nesting
from tests.tables.uploads import parquet_file, read, refusal, with_stray_cell, workbook

MEGABYTE = 2**20
FAR_CORNER = '<sheetData><row><c r="A1"><v>1</v></c></row><row><c r="GA1048576"><v>1</v></c></row></sheetData>'
NO_REFERENCES = f'<sheetData><row>{"<c><v>1</v></c>" * 200}</row><row r="1000000"><c><v>1</v></c></row></sheetData>'
DIAGONAL = f"<sheetData><row>{'<c><v>1</v></c>' * 4000}</row>{'<row><c><v>1</v></c></row>' * 20_000}</sheetData>"
SHARED_CELLS = "<sheetData>" + '<row><c t="s"><v>0</v></c></row>' * 20_000 + "</sheetData>"


def repeated(value, rows):
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int8), [value])


def delta_encoded():
    column = pa.chunked_array([pa.array(["x" * MEGABYTE])] * 600)
    return parquet_file({"x": column}, use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY")


BOMBS = {
    "gzip": (lambda: gzip.compress(b"1,2\n" * MEGABYTE) * 250, "too_large"),
    "empty cells": (lambda: (b"1" + b"," * 999 + b"\n") * 20_000, "too_large"),
    "one long line": (lambda: b"a,b\n" + b"," * 30 * MEGABYTE, "limit_exceeded"),
    "parquet run": (lambda: parquet_file({str(n): repeated(1.0, MEGABYTE) for n in range(40)}), "too_large"),
    "parquet long value": (lambda: parquet_file({"x": repeated("x" * MEGABYTE, 9999)}, store_schema=False), None),
    "parquet prefixes": (delta_encoded, "too_large"),
    "xlsx far corner": (lambda: workbook(data=FAR_CORNER), None),
    "xlsx without references": (lambda: workbook(data=NO_REFERENCES), None),
    "xlsx stray cell": (lambda: with_stray_cell("A1048576"), None),
    "xlsx diagonal": (lambda: workbook(data=DIAGONAL), "too_large"),
    "xlsx shared text": (lambda: workbook(["x" * 32_000], data=SHARED_CELLS), "too_large"),
    "xlsx padding": (lambda: workbook(data=" " * 40 * MEGABYTE), "too_large"),
    "sparse records": (lambda: json.dumps([{f"k{n % 4000}": 1} for n in range(90_000)]).encode(), "too_large"),
    "nesting": (lambda: b'{"a":' * MEGABYTE, "limit_exceeded"),
}

# In a process of its own, whose peak memory is that of reading alone.
READER = """
import json, pathlib, sys
from tests.tables.uploads import Refusal, read
def peak():
    return int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024
read("a,b\\n1,2\\n")
before, outcomes = peak(), {}
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        read(path.read_bytes(), limits={"max_decompressed_bytes": 2**25})
        code = None
    except Refusal as refusal:
        code = refusal.code
    outcomes[path.name] = code, peak() - before
print(json.dumps(outcomes))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory from /proc")
def test_bombs_take_little_memory(tmp_path, pytestconfig):
    for name, (build, _) in BOMBS.items():
        (tmp_path / name).write_bytes(build())
    output = subprocess.check_output([sys.executable, "-c", READER, tmp_path], cwd=pytestconfig.rootpath)
    outcomes = json.loads(output)
    assert {name: code for name, (code, _) in outcomes.items()} == {name: code for name, (_, code) in BOMBS.items()}
    assert max(growth for _, growth in outcomes.values()) < 250 * MEGABYTE, outcomes


@pytest.mark.parametrize(
    "data",
    [
        "a,b,c\n1,2,3\n",
        '[{"a": 1, "b": 2, "c": 3}]',
        '{"a": [1], "b": [2], "c": [3]}',
        parquet_file({"a": [1], "b": [2], "c": [3]}),
        workbook(data=[["a", "b", "c"], [1, 2, 3]]),
    ],
    ids=["csv", "records", "columns", "parquet", "xlsx"],
)
def test_the_column_limit(data):
    assert len(read(data, limits={"max_columns": 3}).columns) == 3
    assert refusal(data, limits={"max_columns": 2}).code == "limit_exceeded"


def test_size_limits():
    assert refusal("a,b\n1,2\n", limits={"max_upload_bytes": 7}).code == "too_large"
    assert refusal('[{"a": 1}]', limits={"max_json_bytes": 7}).code == "too_large"


WITHIN_LIMITS_BUT_NOT_MEMORY = {
    "gzip": lambda: gzip.compress(b"1,2\n" * MEGABYTE) * 10,
    "csv": lambda: b"a,b\n" + b"1,2\n" * MEGABYTE,
    "csv of one column": lambda: b"a\n" + b"1\n" * MEGABYTE,
    "ids": lambda: "id,y\n" + "".join(f"p{n},1\n" for n in range(150_000)),
    "json": lambda: json.dumps({"a": [[]] * 300_000}),
    "json lines": lambda: json.dumps(dict.fromkeys(map(str, range(2000)), 1)) + "\n{}" * 1000,
    "parquet": lambda: parquet_file({"x": repeated(1.0, MEGABYTE)}),
    "xlsx": lambda: workbook(data=DIAGONAL),
}


@pytest.mark.parametrize("build", WITHIN_LIMITS_BUT_NOT_MEMORY.values(), ids=WITHIN_LIMITS_BUT_NOT_MEMORY)
def test_every_reader_keeps_within_the_memory_that_there_is(build, monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 30e6)
    error = refusal(build())
    assert (error.code, "over 20 MB" in error.detail) == ("too_large", True)
    assert read("a,b\n1,2\n").rows == 1


def test_cells_that_are_only_formatted_reserve_no_memory(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 30e6)
    row = "<row><c><v>1</v></c>" + '<c s="1"/>' * 500 + "</row>"
    assert read(workbook(data=f"<sheetData>{row * 500}</sheetData>"), header=False).rows == 500


@pytest.mark.parametrize("start", ["\ufeff", "é"], ids=["Excel's mark", "an accent"])
def test_decoding_and_typing_are_not_counted_as_needing_their_memory_at_once(monkeypatch, start):
    monkeypatch.setattr(memory, "memory_limit", lambda: 30e6)
    assert read(start + "a,b,c\n" + "-0.12345,-0.12345,-0.12345\n" * 130_000).rows == 130_000


def test_large_answers_wait_only_until_they_fit(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 30e6)

    def write(size):
        with memory.writing_an_answer(size):
            return size

    with ThreadPoolExecutor() as pool:
        with memory.writing_an_answer(7e6):
            waiting = pool.submit(write, 4e6)
            assert pool.submit(write, 2e6).result(30)
            assert not wait([waiting], 0.3).done
        assert waiting.result(30)


def test_large_files_take_turns_and_small_ones_do_not_wait(monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 30e6)
    large = "a,b\n" + "1,2\n" * 100_000
    with ThreadPoolExecutor() as pool:
        with memory.reading_a_file():
            memory.reserve("file", 10_000_000)
            waiting = pool.submit(read, large)
            assert pool.submit(read, "a,b\n1,2\n").result(30).rows == 1
            assert not wait([waiting], 0.5).done
        assert waiting.result(30).rows == 100_000


@pytest.mark.parametrize("group", ["0::/", "0::/pods/ours", "4:memory:/docker/ours"])
def test_the_memory_limit_is_the_containers(group, monkeypatch):
    limit = "memory.max" if group.startswith("0") else "memory/memory.limit_in_bytes"
    files = {"/proc/self/cgroup": group, "/proc/meminfo": "MemTotal:  8000000 kB", f"/sys/fs/cgroup/{limit}": "4000"}
    monkeypatch.setattr(memory.Path, "read_text", lambda path: files.get(str(path), "max"))
    assert memory.memory_limit.__wrapped__() == 4000


def test_parquet_that_meets_the_end_of_memory_is_not_called_damaged(monkeypatch):
    monkeypatch.setattr(parquet.ParquetFile, "iter_batches", lambda *_: pa.allocate_buffer(2**60))
    error = refusal(parquet_file({"a": [1]}))
    assert (error.code, "memory" in error.detail) == ("too_large", True)


def test_nesting_counts_brackets_outside_strings_only():
    limits = Limits(max_nesting=3)
    check_nesting(json.dumps([[['"[[[[', "\\", "{{{{"]], [[]], {"a": []}]).encode(), limits)
    with pytest.raises(Refusal):
        check_nesting(json.dumps(["]]]]\\", [[[1]]]]).encode(), limits)


def test_reading_can_be_cancelled():
    with progress.watched_by(progress.Watcher(cancelled=True)), pytest.raises(progress.Cancelled):
        read("a,b\n1,2\n")
