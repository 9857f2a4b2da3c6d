"""Steady mixed load on a server whose cache is smaller than its data. Fails on a 5xx, a wrong answer or growing memory.

python -m tests.benchmarks.soak [sqlite] [postgres] [--minutes 10]      (Linux, since it reads /proc)
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial

from tests.deployment.sizing import resident_bytes
from tests.deployment.traffic import Traffic
from tests.support.postgres import Postgres
from tests.support.server import Server

DATABASES = ("sqlite", "postgres")
SAMPLES = 30
ALLOWED_GROWTH = 1.10


def step(traffic, choose):
    """Mostly predictions. Now and then a dataset goes through its whole life, so the amount stored stays level."""
    study, luck = choose.choice(traffic.studies), choose.random()
    if luck < 0.90:
        traffic.predict(study, choose)
    elif luck < 0.94:
        traffic.send("GET", f"/v1/datasets/{study.id}/rows")
    elif luck < 0.98:
        traffic.send("POST", f"/v1/models/{next(iter(study.models))}/evaluate", json={"in_sample": True})
    else:
        passing = traffic.new_study(choose)
        for _ in range(2):
            traffic.submit(passing, choose)
        traffic.collect(passing)
        traffic.send("DELETE", f"/v1/datasets/{passing.id}", 204, params={"cascade": True})


def soak(server, options):
    traffic = Traffic(server.client, options.rows)
    traffic.studies = [traffic.new_study(random.Random(f"resident {seed}")) for seed in range(options.datasets)]
    memory, started = [], time.monotonic()
    print("seconds  requests  5xx  resident MB")
    with traffic.running(partial(step, traffic), threads=4, pause=options.pause) as callers:
        while len(memory) < SAMPLES and not any(caller.done() for caller in callers):
            time.sleep(options.minutes * 60 / SAMPLES)
            memory.append(resident_bytes(server.pid) / 1e6)
            seconds, requests = time.monotonic() - started, traffic.statuses.copy().total()
            print(f"{seconds:7.0f}  {requests:8}  {failures(traffic):3}  {memory[-1]:11.1f}", flush=True)
    traffic.audit()
    # The first third is for warming up.
    middle, last = (statistics.median(memory[third * SAMPLES // 3 :][: SAMPLES // 3]) for third in (1, 2))
    print(f"Responses by status: {dict(sorted(traffic.statuses.items()))}")
    print(f"Median resident memory: {middle:.1f} MB in the middle third, {last:.1f} MB in the last")
    return not failures(traffic) and last <= ALLOWED_GROWTH * middle


def failures(traffic):
    """A lost connection counts too."""
    return sum(count for status, count in traffic.statuses.copy().items() if status >= 500 or status == 0)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--datasets", type=int, default=40)
    parser.add_argument("--rows", type=int, default=20_000, help="in each dataset")
    parser.add_argument("--pause", type=float, default=0.1, help="seconds between a caller's requests")
    parser.add_argument("databases", nargs="*", default=DATABASES, help="sqlite, a throwaway postgres, or both")
    options = parser.parse_args()
    if not set(options.databases) <= set(DATABASES):
        parser.error(f"the databases are {' and '.join(DATABASES)}")
    data_bytes = options.datasets * options.rows * (8 + 8 + 4)
    print(f"{data_bytes / 1e6:.0f} MB of columns, their models, and a cache of {data_bytes / 2e6:.0f} MB")
    for database in options.databases:
        print(f"On {database}")
        with ExitStack() as stack:
            if database == "postgres":
                place = {"database_url": stack.enter_context(Postgres()).new_database()}
            else:
                place = {"data_dir": stack.enter_context(tempfile.TemporaryDirectory())}
            if not soak(stack.enter_context(Server(**place, cache_bytes=data_bytes // 2)), options):
                sys.exit(f"The soak failed on {database}.")


if __name__ == "__main__":
    main()
