"""Local models beside R's locfit."""

import io
from statistics import geometric_mean

import numpy as np
import orjson
import pandas as pd

from tests.benchmarks.peers import markdown_table, run_r
from tests.benchmarks.speed.timing import (
    PARQUET,
    as_parquet,
    compared,
    generated,
    nhanes,
    post,
    real,
    seconds,
    shown,
    size_of,
    store,
)
from tests.support.server import fit

SPAN = 0.3


def r_peer(work, frame, queries=None):
    frames = {"data": frame} | ({} if queries is None else {"queries": queries})
    return run_r("speed/peers.R", frames, work=work, span=SPAN)


def queries_like(frame, count):
    """Training rows, each moved a little so that no two are the same."""
    rows = frame.drop(columns="y").sample(count, replace=True, random_state=1)
    return rows + 0.05 * rows.std().to_numpy() * np.random.default_rng(1).normal(size=rows.shape)


def cases(rows, terms):
    yield from ((size_of(frame), frame) for frame in (generated(n, d) for d in terms for n in rows))
    yield f"NHANES, {size_of(nhanes())}", nhanes()
    yield f"NBA shots, {size_of(shots := real('nba_shots.csv', 'result', 'made', 'original_x', 'original_y'))}", shots


def exact_predictions(server):
    """1,000 exact local predictions with sandwich intervals, span 0.3, beside locfit with `ev=`."""
    client, rows, ratios = server.client, [], []

    def measure(name, frame):
        queries = queries_like(frame, 1_000)
        path = f"/v1/models/{fit(client, store(client, frame), 'y ~ .', kind='local', span=SPAN)}/predict"
        body = orjson.dumps({"rows": queries.to_dict("records"), "interval": "sandwich"})
        ours, theirs = seconds(lambda: post(client, path, body)), r_peer("exact", frame, queries)
        found = pd.DataFrame(post(client, path, body).json()["predictions"])
        plain = found["flags"].map(lambda flags: "penalized" not in flags)  # locfit has no answer to separation
        gap = max(
            np.abs(found.probability - theirs["probability"])[plain].max(),
            np.abs(found.log_odds_std_error - theirs["std_error"])[plain].max(),
        )
        ratios.append(theirs["seconds"] / ours)
        rows.append([name, *compared(ours, theirs["seconds"]), f"{gap:.0e}"])

    for case in cases((10_000, 50_000, 200_000), (1, 2, 4)):
        measure(*case)
    table = markdown_table(["Rows × terms", "locallogit", "locfit", "Speed", "Largest difference"], rows)
    return f"{table}\n\nGeometric mean: {geometric_mean(ratios):.1f}×"


def default_fits(server):
    """A default local fit, window chosen, beside locfit's `lcvplot` over ten spans and mgcv's `bam(discrete=TRUE)`."""
    client = server.client

    def measure(name, frame):
        dataset = store(client, frame)
        ours = seconds(lambda: fit(client, dataset, "y ~ .", kind="local"))
        return [name, *compared(ours, r_peer("lcvplot", frame)["seconds"]), shown(r_peer("bam", frame)["seconds"])]

    rows = [measure(*case) for case in cases((10_000, 100_000), (1, 2))]
    return markdown_table(["Rows × terms", "locallogit", "lcvplot", "Speed", "bam"], rows)


def surface_predictions(server):
    """A fit with `tolerance: 0.001`, span 0.3, and 100,000 predictions as Parquet, beside locfit's interpolation."""
    client = server.client

    def measure(name, frame):
        dataset, queries = store(client, frame), queries_like(frame, 100_000)

        def predict(body, **options):
            model = fit(client, dataset, "y ~ .", kind="local", span=SPAN, **options)
            return post(client, f"/v1/models/{model}/predict?format=parquet", body, accept=PARQUET).content

        body, theirs = as_parquet(queries), r_peer("interpolated", frame, queries)
        answers = []
        ours = seconds(lambda: answers.append(predict(body, tolerance=0.001)), 1)
        exact = pd.read_parquet(io.BytesIO(predict(as_parquet(queries[:3_000]))))
        found = pd.read_parquet(io.BytesIO(answers[0]))[:3_000]
        error = max((found[column] - exact[column]).abs().max() for column in ("probability", "conf_low", "conf_high"))
        their_error = (np.array(theirs["probability"][:3_000], dtype=float) - exact.probability).abs().max()
        return [name, *compared(ours, theirs["seconds"]), f"{error:.5f}", f"{their_error:.5f}"]

    rows = [measure(*case) for case in cases((100_000, 300_000), (1, 2))]
    return markdown_table(["Rows × terms", "locallogit", "locfit", "Speed", "Our error", "locfit's error"], rows)
