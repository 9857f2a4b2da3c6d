"""Quick predictions beside an analyst's work, and how evenly that work reports its progress."""

import gzip
import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from itertools import cycle, product
from threading import Event

import httpx
import numpy as np

from tests.benchmarks.peers import markdown_table
from tests.benchmarks.speed.timing import PARQUET, as_parquet, generated, seconds, shown, store
from tests.support.server import answer, cap_memory, fit, wait_for

QUICK, AIM = 0.05, 0.25  # seconds alone, and at the 99th percentile beside other work
ANALYSTS = 4
PAUSE = 0.01  # between predictions
AS_JOB = {"Prefer": "respond-async"}


def post(path, body, **more):
    return {"method": "POST", "url": path, "content": body if isinstance(body, bytes) else json.dumps(body), **more}


def get(path):
    return {"method": "GET", "url": path}


def predictions(client):
    """Every kind of model, asked in every form."""
    frame = generated(20_000, 2)
    data, rows = store(client, frame), frame[["x1", "x2"]]
    kinds = [{}, {"kind": "additive"}, {"kind": "local"}, {"kind": "local", "span": 0.3}]
    models = [fit(client, data, "y ~ .", **kind) for kind in (*kinds, {**kinds[-1], "tolerance": 0.001})]
    held_out = store(client, generated(500, 2))
    models.append(answer(client.post(f"/v1/models/{models[0]}/recalibrate", json={"dataset_id": held_out}), 201)["id"])
    for model, count in product(models, (1, 9, 33, 2_000)):
        path, own = f"/v1/models/{model}/predict", rows[:count]
        body = {"rows": own.to_dict("records")}
        tensors = [{"name": name, "shape": [count], "datatype": "FP64", "data": own[name].tolist()} for name in own]
        yield post(path, body)
        yield post(path, {**body, "explain": True})
        yield post(path, gzip.compress(json.dumps(body).encode()), headers={"Content-Encoding": "gzip"})
        yield post(path, own.to_csv(index=False).encode(), headers={"Accept": "text/csv"})
        yield post(path, as_parquet(own), headers={"Accept": PARQUET})
        yield post(f"/v2/models/{model}/infer", {"inputs": tensors})
    for model in models:
        yield post(f"/v1/models/{model}/predict", {"dataset_id": held_out})


def analysts_work(client):
    frame = generated(1_000_000, 4)
    large, middling = store(client, frame), store(client, generated(100_000, 12))
    plain, additive = (fit(client, middling, "y ~ .", kind=kind) for kind in ("global", "additive"))
    local = fit(client, store(client, generated(20_000, 2, seed=1)), "y ~ .", kind="local", span=0.3)
    huge, tall = fit(client, large, "y ~ x1 + x2", kind="local", span=0.5), fit(client, large, "y ~ .")
    file = frame[:500_000].to_csv(index=False).encode()
    splines = " + ".join(f"ns(x{term}, 8)" for term in range(1, 13))
    wide = fit(client, middling, f"y ~ {splines}")
    return {
        "Local evaluation": post(f"/v1/models/{local}/evaluate", {}),
        "Additive evaluation": post(f"/v1/models/{additive}/evaluate", {"folds": 6}),
        "Global evaluation": post(f"/v1/models/{tall}/evaluate", {}),
        "Global fit": post("/v1/models", {"dataset_id": middling, "formula": "y ~ ns(x1, 12) * ns(x2, 10)"}),
        "Additive fit": post("/v1/models", {"dataset_id": large, "formula": "y ~ .", "kind": "additive"}),
        "Local fit": post("/v1/models", {"dataset_id": large, "formula": "y ~ x1 + x2", "kind": "local"}),
        "Profile intervals": get(f"/v1/models/{wide}/coefficients"),
        "32 rows of a million-row local model": post(
            f"/v1/models/{huge}/predict", {"rows": frame[:32].to_dict("records")}
        ),
        "Upload": post("/v1/datasets", file),
        "Scoring a file": post(f"/v1/models/{tall}/predict", file),
        "100,000 rows of JSON": post(f"/v1/models/{tall}/predict", {"rows": frame[:100_000].to_dict("records")}),
        "Plot": get(f"/v1/models/{local}/plots/surface.png?vary=x1&vary=x2"),
        "Report": get(f"/v1/models/{plain}/report"),
    }


@contextmanager
def analysts_at(server, request):
    """Each sends the request again as soon as it is answered, and all hang up at the end."""
    done = Event()

    def repeat():
        with server.client_with(None) as client:
            while not done.is_set():
                with suppress(httpx.ReadTimeout):
                    response = client.request(**request, timeout=10).raise_for_status()
                    if made := response.headers.get("location"):
                        client.delete(made).raise_for_status()

    with ThreadPoolExecutor(ANALYSTS) as pool:
        working = [pool.submit(repeat) for _ in range(ANALYSTS)]
        try:
            yield
        finally:
            done.set()
        for analyst in working:
            analyst.result()


def waits(client, requests, duration):
    until, found = time.perf_counter() + duration, []
    while time.perf_counter() < until:
        found.append(seconds(lambda: client.request(**next(requests)).raise_for_status(), 1))
        time.sleep(PAUSE)
    return found


def predictions_beside_work(server, duration=12):
    """Predictions that take under 50 ms alone, of every kind and form, beside four analysts. The worker has 4 GB."""
    client = server.client
    cap_memory(server)
    quick = [one for one in predictions(client) if seconds(lambda one=one: client.request(**one), 3) < QUICK]
    requests, rows = cycle(np.random.default_rng(0).permutation(quick)), []
    for name, request in {"Nothing": None, **analysts_work(client)}.items():
        with analysts_at(server, request) if request else nullcontext():
            found = waits(client, requests, duration)
        middle, high, most = np.quantile(found, [0.5, 0.99, 1])
        rows.append([name, len(found), shown(middle), shown(high) + " ✗" * bool(high > AIM), shown(most)])
    return f"{len(quick)} requests in turn.\n\n" + markdown_table(["Beside", "Sent", "Median", "99%", "Most"], rows)


def evenness_of_progress(server):
    """The widest gap between a job's progress and the share of its time that has passed, and its longest standstill."""
    client, rows = server.client, []
    for name, request in analysts_work(client).items():
        path = client.request(**request, headers=AS_JOB).raise_for_status().headers["location"]
        wait_for(lambda path=path: answer(client.get(path))["started_at"])
        started, times, shares = time.perf_counter(), [0], [0]
        while not (job := answer(client.get(path)))["finished_at"]:
            if job["progress"] > shares[-1]:
                times.append(time.perf_counter() - started)
                shares.append(job["progress"])
            time.sleep(0.05)
        assert job["status"] == "succeeded", job
        times.append(total := time.perf_counter() - started)
        gap = np.abs(np.array(times[:-1]) / total - shares).max()
        rows.append([name, shown(total), f"{gap:.0%}", shown(np.diff(times).max())])
    return markdown_table(["Job", "Time", "Widest gap", "Longest standstill"], rows)
