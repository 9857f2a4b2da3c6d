"""Global models beside scikit-learn, glum, statsmodels and R."""

from itertools import starmap

from tests.benchmarks.peers import markdown_table, run_r
from tests.benchmarks.speed.timing import (
    compared,
    generated,
    nhanes,
    pima,
    post,
    python_peer,
    seconds,
    shown,
    size_of,
    store,
)
from tests.deployment.sizing import resident_bytes, with_levels
from tests.support.server import Server, answer, fit, upload


def fits(server):
    """A global fit with standard errors, beside the fastest of scikit-learn, glum and statsmodels."""
    client = server.client

    def measure(frame):
        dataset = store(client, frame)
        ours = seconds(lambda: fit(client, dataset, "y ~ ."))
        theirs = {peer: python_peer(peer, frame) for peer in ("scikit_learn", "glum", "statsmodels")}
        fastest = min(theirs, key=theirs.get)
        return [size_of(frame), *compared(ours, theirs[fastest]), fastest.replace("_", "-")]

    frames = [generated(1_000_000, 10, curved=False), generated(200_000, 50, curved=False), nhanes(), pima()]
    return markdown_table(["Rows × terms", "locallogit", "Peer", "Speed", "Fastest peer"], map(measure, frames))


def many_levels(_):
    """A fit of `y ~ age + zip` and the scoring of its file, with a fresh worker's peak memory to the first fit."""

    def measure(rows, levels, log_odds):
        content = with_levels(rows, levels, log_odds)
        with Server() as server:
            client, dataset = server.client, upload(server.client, content)
            path, peak = f"/v1/models/{fit(client, dataset, 'y ~ age + zip')}", resident_bytes(server.pid, "VmHWM")
            fitting = seconds(lambda: fit(client, dataset, "y ~ age + zip"), 3)
            scoring = seconds(lambda: post(client, f"{path}/predict", content, accept="text/csv"), 3)
            separated = "some" if answer(client.get(path))["penalty"] == "firth" else "none"
        return [f"{rows:,} × {levels}", separated, shown(fitting), f"{peak / 1e6:.0f} MB", shown(scoring)]

    cases = [(rows, levels, log_odds) for rows, levels in ((150_000, 700), (500_000, 900)) for log_odds in (-1, -6)]
    headings = ["Rows × levels", "Levels without events", "Fit", "Peak memory", "Scoring"]
    return markdown_table(headings, starmap(measure, cases))


def profiles_and_folds(server):
    """Profile intervals beside R's `confint`, and 10-fold evaluation beside scikit-learn's `cross_val_predict`."""
    client = server.client

    def measure(frame):
        dataset = store(client, frame)
        models = [
            fit(client, dataset, "y ~ .") for _ in range(5)
        ]  # a model keeps its profile, so each run has a new one
        evaluation = seconds(lambda: answer(client.post(f"/v1/models/{models[0]}/evaluate", json={})))
        profile = seconds(lambda: answer(client.get(f"/v1/models/{models.pop()}/coefficients")))
        return [
            size_of(frame),
            *compared(profile, run_r("speed/peers.R", {"data": frame}, work="confint")["seconds"]),
            *compared(evaluation, python_peer("cross_validation", frame)),
        ]

    rows = map(measure, [pima(), nhanes(), generated(100_000, 10, curved=False)])
    return markdown_table(["Rows × terms", "Profile", "confint", "Speed", "Evaluation", "scikit-learn", "Speed"], rows)


def contrasts(server):
    """A risk difference with its interval, beside the average marginal effect of statsmodels' `get_margeff`."""
    client = server.client

    def measure(frame):
        frame = frame.assign(x1=1 * (frame.x1 > 0))
        path = f"/v1/models/{fit(client, store(client, frame), 'y ~ .')}/contrasts"
        ours = seconds(lambda: answer(client.post(path, json={"set": {"x1": [0, 1]}})))
        return [size_of(frame), *compared(ours, python_peer("statsmodels_margins", frame))]

    frames = [generated(1_000_000, terms, curved=False) for terms in (3, 10)]
    return markdown_table(["Rows × terms", "locallogit", "statsmodels", "Speed"], map(measure, frames))
