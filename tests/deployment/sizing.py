"""Measure the memory and disk that docs/deployment.md reports.

python -m tests.deployment.sizing [--rows 1000000] [--postgres]      (Linux, since it reads /proc)
"""

import argparse
import io
import re
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import psycopg
import pyarrow
import pyarrow.csv

from locallogit.store.sqlite import CHECKPOINT_BYTES
from tests.support.postgres import Postgres
from tests.support.server import Server, answer, fit, upload, wait_for


def resident_bytes(pid, figure="VmRSS"):
    return int(re.search(rf"{figure}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


def ten_columns(rows):
    random = np.random.default_rng(0)
    columns = {f"x{number}": random.normal(size=rows).round(4) for number in range(1, 10)}
    log_odds = np.sin(columns["x1"]) + columns["x2"] - 1
    columns["y"] = (random.random(rows) < 1 / (1 + np.exp(-log_odds))).astype(int)
    return as_csv(columns)


def with_levels(rows, levels, log_odds=-1):
    random = np.random.default_rng(0)
    age, zip_ = random.integers(20, 90, rows), random.integers(levels, size=rows)
    y = random.logistic(size=rows) < log_odds + (age - 55) / 30 + np.sin(zip_) / 2
    return as_csv({"y": y.astype(int), "age": age, "zip": np.char.mod("z%03d", zip_)})


def as_csv(columns):
    pyarrow.csv.write_csv(pyarrow.table(columns), file := io.BytesIO())
    return file.getvalue()


def disk(place):
    if "data_dir" in place:
        return sum(file.stat().st_size for file in Path(place["data_dir"]).iterdir())
    with psycopg.connect(place["database_url"]) as connection:
        return connection.execute("SELECT pg_database_size(current_database())").fetchone()[0]


@contextmanager
def measured(label, place):
    """A fresh server for each step, so that none inherits another's freed memory."""
    with Server(**place) as server:
        idle, stored = resident_bytes(server.pid), disk(place)
        yield server.client
        if "data_dir" in place:
            wait_for(lambda: Path(place["data_dir"], "locallogit.db-wal").stat().st_size <= CHECKPOINT_BYTES, 300)
        time.sleep(2)  # allocators give memory back after a delay
        sizes = resident_bytes(server.pid, "VmHWM") - idle, resident_bytes(server.pid) - idle, disk(place) - stored
        print(f"{label:34}{idle / 1e6:8.0f}" + "".join(f"{size / 1e6:10.2f}" for size in sizes), flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--postgres", action="store_true", help="use a throwaway PostgreSQL in place of SQLite")
    options = parser.parse_args()
    content = ten_columns(options.rows)
    row = {"rows": [{f"x{number}": 0 for number in range(1, 10)}]}
    with ExitStack() as stack:
        if options.postgres:
            place = {"database_url": stack.enter_context(Postgres()).new_database()}
        else:
            place = {"data_dir": stack.enter_context(tempfile.TemporaryDirectory())}
        print(f"{'MB':34}{'idle':>8}{'+ peak':>10}{'+ after':>10}{'+ disk':>10}")
        with measured(f"upload a CSV of {len(content) / 1e6:.0f} MB", place) as client:
            dataset = upload(client, content)
        with measured("load the dataset", place) as client:
            answer(client.get(f"/v1/datasets/{dataset}/rows"))
        for kind, formula in (("global", "y ~ ."), ("local", "y ~ x1 + x2")):
            with measured(f"fit {kind} {formula}", place) as client:
                model = fit(client, dataset, formula, kind=kind)
            with measured("load that model and predict", place) as client:
                answer(client.post(f"/v1/models/{model}/predict", json=row))
        for levels, kinds in ((9, ["global"]), (900, ["additive", "global"])):
            content = with_levels(options.rows, levels)
            with measured(f"upload {levels} levels in {len(content) / 1e6:.0f} MB", place) as client:
                dataset = upload(client, content)
            for kind in kinds:
                with measured(f"fit {kind} y ~ age + zip", place) as client:
                    model = fit(client, dataset, "y ~ age + zip", kind=kind)
        with measured("load that model and predict", place) as client:
            answer(client.post(f"/v1/models/{model}/predict", json={"rows": [{"age": 50, "zip": "z001"}]}))
        with measured("score the file, to CSV", place) as client:
            scored = client.post(f"/v1/models/{model}/predict", content=content, headers={"Accept": "text/csv"})
            scored.raise_for_status()


if __name__ == "__main__":
    main()
