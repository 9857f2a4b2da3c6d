"""Each limit, tried on a server that the kernel allows far less memory than the input would take."""

import gzip
import json
import resource
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from tests.support.server import Server, answer, fit, refusal, upload
from tests.tables.test_limits import DIAGONAL
from tests.tables.uploads import parquet_file, workbook

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="caps another process, and reads its memory in /proc")

MB = 2**20
HEADROOM = 250 * MB
LIMITS = {"max_upload_bytes": 64 * MB, "max_json_bytes": 32 * MB, "max_decompressed_bytes": 400 * MB}
PREDICT, INFER = "/v1/models/pima-global/predict", "/v2/models/pima-global/infer"
GZIPPED = {"Content-Encoding": "gzip"}
NAMES = [f"x{number}" for number in range(30)]
LEVELS = {"patient": 20_000, "ward": 500}


def memory(server, field):
    return int(Path(f"/proc/{server.pid}/status").read_text().split(f"{field}:")[1].split()[0]) * 1024


@pytest.fixture(scope="module")
def capped():
    random, rows = np.random.default_rng(0), np.arange(50_000)
    columns = {name: random.random(len(rows)) for name in NAMES} | {"y": random.random(len(rows)) < 0.5}
    columns |= {name: [f"v{row}" for row in rows % count] for name, count in LEVELS.items()}
    with Server(demo=True, work_threads=1, **LIMITS) as server:
        server.dataset = upload(server.client, parquet_file(columns))
        for file in (workbook(data=[["x"], [1]]), "x\n1\n"):  # load the readers, whose code takes memory too
            upload(server.client, file)
        resource.prlimit(server.pid, resource.RLIMIT_DATA, (memory(server, "VmData") + HEADROOM,) * 2)
        server.ceiling = memory(server, "VmHWM") + HEADROOM  # Arrow's allocator had reserved its memory before the cap
        yield server


def check_refusal(server, response, status, named):
    assert named in str(answer(response, status))
    assert "MemoryError" not in server.log()
    assert memory(server, "VmHWM") < server.ceiling
    fit(server.client, server.dataset, "y ~ x0")


def unpacks_to(megabytes, text):
    return gzip.compress(text * (MB // len(text))) * megabytes


def tensors(count, rows):
    shared = {"datatype": "BOOL", "shape": [rows], "parameters": {"binary_data_size": rows}}
    header = json.dumps({"inputs": [{"name": name, **shared} for name in map(str, range(count))]}).encode()
    return {"content": header + bytes(count * rows), "headers": {"Inference-Header-Content-Length": str(len(header))}}


def constant_parquet():
    return parquet_file(dict.fromkeys(map(str, range(60)), pa.DictionaryArray.from_arrays(np.zeros(MB, "i1"), [1.0])))


UPLOAD, JSON, UNPACKED = (f"{limit:,}" for limit in LIMITS.values())
BODIES = {
    "size": ("/v1/datasets", lambda: {"content": (b"1,0\n" * (MB // 4) for _ in range(300))}, 413, UPLOAD),
    "JSON size": (PREDICT, lambda: {"content": (b"[]" * (MB // 2) for _ in range(300))}, 413, JSON),
    "gzip body": ("/v1/datasets", lambda: {"content": unpacks_to(390, b"1,0\n"), "headers": GZIPPED}, 413, UPLOAD),
    "gzip JSON": (PREDICT, lambda: {"content": unpacks_to(390, b"{}"), "headers": GZIPPED}, 413, JSON),
    "gzip file": ("/v1/datasets", lambda: {"content": unpacks_to(5000, b"1,0\n")}, 413, UNPACKED),
    "Parquet": ("/v1/datasets", lambda: {"content": constant_parquet()}, 413, UNPACKED),
    "xlsx": ("/v1/datasets", lambda: {"content": workbook(data=DIAGONAL)}, 413, UNPACKED),
    "columns": ("/v1/datasets", lambda: {"content": (b"1," * MB + b"1\n") * 8}, 422, "5,000"),
    "JSON nesting": (PREDICT, lambda: {"content": b'{"rows":' + b"[" * 30 * MB}, 422, "32 levels"),
    "JSON file nesting": ("/v1/datasets?format=json", lambda: {"content": b'{"a":' * 6 * MB}, 422, "32 levels"),
    "JSON rows": (PREDICT, lambda: {"content": b'{"rows":[' + b"{}," * 10 * MB + b"{}]}"}, 422, "100,000"),
    "tensor values": (INFER, lambda: tensors(300, 100_000), 422, f"{4 * MB:,} values"),
}
FITS = {
    "levels": ({"formula": "y ~ patient"}, "1,000"),
    "interaction": ({"formula": "y ~ ward * x0 * x1 * x2"}, "1,000"),
    "products": ({"formula": f"y ~ {' * '.join(NAMES)}"}, "1,000"),
    "power": ({"formula": f"y ~ ({' + '.join(NAMES)})^30"}, "1,000"),
    "spline": ({"formula": "y ~ ns(x0, 20000)"}, "1,000"),
    "formula length": ({"formula": "y ~ x0" + "+x0" * 5 * MB}, "10,000"),
    "formula nesting": ({"formula": f"y ~ {'(' * 4000}x0{')' * 4000}"}, "32"),
    "smoothed terms": ({"formula": f"y ~ {' + '.join(NAMES)}", "kind": "local", "span": 0.5}, "10"),
    "local columns": ({"formula": "y ~ x0 * ward", "kind": "local", "span": 0.5}, "200"),
}


@pytest.mark.parametrize(("path", "build", "status", "named"), BODIES.values(), ids=BODIES)
def test_a_body_past_a_limit(capped, path, build, status, named):
    check_refusal(capped, capped.client.post(path, **build()), status, named)


@pytest.mark.parametrize(("options", "named"), FITS.values(), ids=FITS)
def test_a_fit_past_a_limit(capped, options, named):
    response = capped.client.post("/v1/models", json={"dataset_id": capped.dataset, **options})
    refusal(response, 422, "limit_exceeded")
    check_refusal(capped, response, 422, named)


def test_many_levels_need_no_memory_for_their_zeros(capped):
    """This design would take 400 MB in full."""
    fit(capped.client, capped.dataset, "y ~ ward * x0")


def test_the_cap_is_real_and_meeting_it_is_a_refusal_too(capped):
    """Last, since it leaves a MemoryError in the log. Its design is within every limit, and takes 300 MB twice."""
    formula = "y ~ " + " + ".join(f"ns({name}, 25)" for name in NAMES)
    response = capped.client.post("/v1/models", json={"dataset_id": capped.dataset, "formula": formula})
    assert "too little memory" in refusal(response, 413, "too_large")["detail"]
    fit(capped.client, capped.dataset, "y ~ x0")
