"""Small files that unpack to much, on a server with the default limits and 4 GB of memory."""

import gzip
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow as pa
import pytest

from tests.api.test_memory_cap import MB, memory
from tests.support.server import Server, answer, refusal
from tests.tables.uploads import parquet_file, with_stray_cell

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps a process, and reads its memory in /proc")


@pytest.fixture(scope="module")
def capped():
    cap = "import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**32, 2**32))"
    with Server(demo=True, prelude=cap) as server:
        yield server


def twice_at_once(server, path, content):
    with ThreadPoolExecutor() as pool:
        responses = list(pool.map(lambda _: server.client.post(path, content=content), range(2)))
    assert memory(server, "VmHWM") < 600 * MB
    return responses


@pytest.mark.parametrize("cell", ["A1048576", "XFD1048576"])
def test_a_stray_cell_in_a_workbook(capped, cell):
    for response in twice_at_once(capped, "/v1/datasets", with_stray_cell(cell)):
        assert answer(response, 201)["rows"] == 51
    for response in twice_at_once(capped, "/v1/models/pima-local/predict", with_stray_cell(cell)):
        assert "Line 1048576" in refusal(response, 422, "unreadable_file")["detail"]


def test_a_sound_parquet_file_that_is_too_large(capped):
    ones = pa.chunked_array([pa.DictionaryArray.from_arrays(np.zeros(MB, "i1"), [1.0])] * 20)
    for response in twice_at_once(capped, "/v1/datasets", parquet_file(dict.fromkeys("abcdefghij", ones))):
        assert "memory" in refusal(response, 413, "too_large")["detail"]


def test_gzip_that_is_within_its_limit_and_too_large(capped):
    for response in twice_at_once(capped, "/v1/datasets", gzip.compress(b"1,0\n" * (MB // 4)) * 3000):
        assert "memory" in refusal(response, 413, "too_large")["detail"]


def test_a_small_file_whose_answer_is_too_large(capped):
    same = pa.chunked_array([pa.DictionaryArray.from_arrays(np.zeros(MB, "i1"), [30.0])] * 8)
    response = capped.client.post("/v1/models/pima-global/predict", content=parquet_file({"age": same, "bmi": same}))
    assert "The answer would be" in refusal(response, 413, "too_large")["detail"]


def test_a_long_text_that_is_kept_in_every_row(capped):
    note = pa.DictionaryArray.from_arrays(np.zeros(200_000, "i1"), ["x" * 30_000])
    file = parquet_file({"age": np.full(200_000, 45), "bmi": np.full(200_000, 27), "note": note})
    response = capped.client.post("/v1/models/pima-global/predict?keep=note", content=file)
    assert "The answer would be" in refusal(response, 413, "too_large")["detail"]
