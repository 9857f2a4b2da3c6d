"""Data to time on, and the timing itself. A figure is the median of several runs, each with its work done afresh."""

import io
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
import pandas as pd
from scipy.special import expit

from tests.benchmarks.peers import HERE, SHARED_DATA
from tests.support.server import answer

PARQUET = "application/vnd.apache.parquet"


def seconds(work, runs=5):
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def shown(duration):
    return f"{duration:.2f} s" if duration >= 1 else f"{1000 * duration:.{0 if duration >= 0.01 else 1}f} ms"


def compared(ours, theirs):
    return [shown(ours), shown(theirs), f"{theirs / ours:.{1 if theirs > ours / 15 else 2}f}×"]


def generated(rows, terms, *, curved=True, seed=0):
    random = np.random.default_rng([rows, terms, seed])
    x = random.normal(size=(rows, terms)).round(5)
    log_odds = (np.sin(1.5 * x) if curved else x).sum(axis=1) / np.sqrt(terms) - 0.5
    frame = pd.DataFrame(x, columns=[f"x{term + 1}" for term in range(terms)])
    return frame.assign(y=(random.random(rows) < expit(log_odds)).astype(int))


def real(name, outcome, event, *predictors):
    frame = pd.read_csv(SHARED_DATA / name, na_values="unknown")[[*predictors, outcome]].dropna()
    return frame[list(predictors)].assign(y=(frame[outcome] == event).astype(int))


def nhanes(*more):
    return real("nhanes_diabetes.csv", "Diabetes", "Yes", "Age", "BMI", *more)


def pima():
    return real("pima_tr.csv", "type", "Yes", "npreg", "glu", "bp", "skin", "bmi", "ped", "age")


def size_of(frame):
    return f"{len(frame):,} × {frame.shape[1] - 1}"


def as_parquet(frame):
    frame.to_parquet(file := io.BytesIO(), index=False)
    return file.getvalue()


def store(client, frame):
    return answer(client.post("/v1/datasets?format=parquet", content=as_parquet(frame)), 201)["id"]


def post(client, path, body, **headers):
    response = client.post(path, content=body, headers=headers)
    response.raise_for_status()
    return response


def python_peer(name, frame, runs=3):
    """The seconds that a function of python_peers.py takes, in a process of its own."""
    with tempfile.TemporaryDirectory() as folder:
        frame.to_parquet(path := Path(folder, "data.parquet"))
        command = [sys.executable, "-m", "tests.benchmarks.speed.python_peers", name, path, str(runs)]
        return json.loads(subprocess.run(command, cwd=HERE.parents[1], stdout=subprocess.PIPE, check=True).stdout)
