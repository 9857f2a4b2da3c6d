"""Additive models beside mgcv's `bam`, interpret's EBM and MLServer."""

import os
import tempfile
from io import BytesIO
from statistics import geometric_mean

import numpy as np
import pandas as pd
from scipy.special import expit

from tests.benchmarks.peers import markdown_table, run_r
from tests.benchmarks.running import marked
from tests.benchmarks.speed.files import sent
from tests.benchmarks.speed.scale import resident_bytes, time_and_memory
from tests.benchmarks.speed.serving import mlserver, requests_a_second
from tests.benchmarks.speed.timing import PARQUET, as_parquet, compared, python_peer, seconds, size_of, store
from tests.benchmarks.wide_accuracy import wide_tables
from tests.benchmarks.wide_scenarios import with_pairs
from tests.support.server import Server, fit, upload

SIZES = [(4_000, 8), (20_000, 12), (100_000, 16), (300_000, 20)]
LEVELS = 60


def wide(rows, terms):
    """Numbers, of which the first seven have curves and pairs, and a category."""
    random = np.random.default_rng([rows, terms])
    x, level = random.normal(size=(terms - 1, rows)).round(4), random.integers(LEVELS, size=rows)
    log_odds = with_pairs(x) + 0.1 * x[7:].sum(axis=0) + random.normal(0, 0.4, LEVELS)[level] - 1
    clinic = pd.Categorical.from_codes(level, [f"c{n}" for n in range(LEVELS)])
    return pd.DataFrame(x.T).add_prefix("x").assign(clinic=clinic, y=(random.random(rows) < expit(log_odds)) * 1)


def fit_seconds(client, dataset, runs):
    return seconds(lambda: fit(client, dataset, "y ~ .", kind="additive"), runs)


def bam_seconds(frame, **more):
    """The best of one thread, every core for `bam`, and every core for OpenBLAS."""
    cores = os.cpu_count()
    return min(
        run_r("speed/bam.R", {"data": frame, **more}, blas_threads=blas, threads=own)["seconds"]
        for own, blas in ((1, 1), (cores, 1), (1, cores))
    )


def beside(ours, theirs, target):
    *times, speed = compared(ours, theirs)
    return [*times, marked(speed, theirs / ours >= target)]


def fits_table(peer, times, target_for_each, target_for_mean):
    """`times` gives ours and the peer's, by name."""
    rows = [[name, *beside(*both, target_for_each)] for name, both in times.items()]
    mean = geometric_mean(theirs / ours for ours, theirs in times.values())
    table = markdown_table(["Rows × terms", "locallogit", peer, "Speed"], rows)
    return f"{table}\n\nGeometric mean: {marked(f'{mean:.1f}×', mean >= target_for_mean)}"


def fits_beside_bam(server, sizes=SIZES):
    """An additive fit with a 60-level category, pairs searched for, beside `bam(discrete=TRUE)` without pairs."""
    client, frames = server.client, (wide(*size) for size in sizes)
    times = {size_of(frame): (fit_seconds(client, store(client, frame), 3), bam_seconds(frame)) for frame in frames}
    return fits_table("bam", times, 1.3, 2)


def fits_beside_ebm(server):
    """An additive fit to the first fold of each real wide table, beside EBM with 4 outer bags."""
    client, times = server.client, {}
    for name, data, fold, _ in wide_tables():
        frame = data[fold != 0]
        ours = fit_seconds(client, upload(client, frame.to_csv(index=False)), 5)
        times[f"{name}, {size_of(frame)}"] = ours, python_peer("ebm", frame, runs=1)
    return fits_table("EBM", times, 0, 50)


def large_fit(_, rows=5_000_000):
    """Each step's time, and the service's peak memory in it beyond idle, as a multiple of 8 bytes a cell."""
    frame, ids = wide(rows, 20), []
    body = BytesIO(as_parquet(frame))
    with tempfile.TemporaryDirectory() as folder, Server(data_dir=folder) as server:
        client = server.client
        client.timeout = None
        fit_seconds(client, store(client, frame[:2_000]), 1)  # loads the libraries
        idle = resident_bytes(server, "VmRSS")
        steps = (lambda: ids.append(upload(client, body, format="parquet")), lambda: fit_seconds(client, ids[0], 1))
        cells = [time_and_memory(server, step, idle, frame) for step in steps]
    return markdown_table(["Rows × terms", "Parquet upload", "Additive fit"], [[size_of(frame), *cells]])


def single_predictions(server):
    """Single additive predictions with 20 predictors: one worker, 16 connections, every request different."""
    frame = wide(20_000, 20)
    others = frame.drop(columns=["x0", "x1", "clinic", "y"]).iloc[0].to_dict()
    frame = frame.assign(x0=47 + 12 * frame.x0, x1=29 + 5 * frame.x1)  # the two that the requests vary
    with mlserver(frame.assign(clinic=frame.clinic.cat.codes)) as url:
        numbers = ",".join(map(str, others.values()))
        tensor = f'{{"name":"x","shape":[1,20],"datatype":"FP64","data":[%f,%f,{numbers},7]}}'
        theirs = requests_a_second(url, f'{{"inputs":[{tensor}],"outputs":[{{"name":"predict_proba"}}]}}')
    model = fit(server.client, store(server.client, frame), "y ~ .", kind="additive")
    fields = ",".join(f'"{name}":{value}' for name, value in others.items())
    body = f'{{"rows":[{{"x0":%f,"x1":%f,{fields},"clinic":"c7"}}]}}'
    ours = requests_a_second(f"{server.url}/v1/models/{model}/predict", body)
    row = [f"{ours:,.0f}", f"{theirs:,.0f}", marked(f"{ours / theirs:.2f}×", ours >= 2 * theirs)]
    return markdown_table(["Requests a second", "MLServer, scikit-learn's logistic regression", "Speed"], [row])


def file_predictions(server, rows=1_000_000):
    """Additive predictions through HTTP, Parquet in and out, beside `bam`'s `predict` with standard errors."""
    frame, queries = wide(20_000, 20), wide(rows, 20).drop(columns="y")
    model = fit(server.client, store(server.client, frame), "y ~ .", kind="additive")
    ours = sent(server, f"/v1/models/{model}/predict?format=parquet", as_parquet(queries), {"Accept": PARQUET})
    row = [f"{rows:,} × 20", *beside(ours, bam_seconds(frame, queries=queries), 1)]
    return markdown_table(["Rows × terms", "locallogit", "bam", "Speed"], [row])
