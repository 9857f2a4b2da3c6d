"""Time and memory on 1 and 10 million rows. Linux only, since it reads /proc."""

import re
import tempfile
from io import BytesIO
from pathlib import Path

from tests.benchmarks.peers import markdown_table
from tests.benchmarks.speed.local_models import queries_like
from tests.benchmarks.speed.timing import generated, seconds, shown, size_of
from tests.support.server import Server, answer, fit, upload


def resident_bytes(server, field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{server.pid}/status").read_text())[1])


def time_and_memory(server, step, idle, frame):
    Path(f"/proc/{server.pid}/clear_refs").write_text("5")  # resets the peak
    duration = seconds(step, 1)
    return f"{shown(duration)}, {(resident_bytes(server, 'VmHWM') - idle) / (8 * frame.size):.1f}×"


def large_data(_):
    """Each step's time, and the service's peak memory in it beyond idle, as a multiple of the numeric data."""

    def measure(server, frame):
        client, text, ids = server.client, frame.to_csv(index=False).encode(), []
        queries = {"rows": queries_like(frame, 100).to_dict("records")}
        fit(client, upload(client, frame[:1_000].to_csv(index=False)), "y ~ .", kind="local")  # loads the libraries
        idle, cells = resident_bytes(server, "VmRSS"), []
        for step in (
            lambda: upload(client, BytesIO(text)),
            lambda: fit(client, ids[0], "y ~ ."),
            lambda: fit(client, ids[0], "y ~ .", kind="local"),
            lambda: answer(client.post(f"/v1/models/{ids[2]}/predict", json=queries)),
        ):
            cells.append(time_and_memory(server, lambda step=step: ids.append(step()), idle, frame))
        return [size_of(frame), *cells]

    rows = []
    for count in (1_000_000, 10_000_000):
        with tempfile.TemporaryDirectory() as folder, Server(data_dir=folder) as server:
            rows.append(measure(server, generated(count, 2)))
    return markdown_table(
        ["Rows × terms", "CSV upload", "Global fit", "Default local fit", "100 exact predictions"], rows
    )
