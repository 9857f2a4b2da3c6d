"""Coverage, width and error at fresh rows of the wide scenarios, beside mgcv's `bam`. Part of `make coverage`.

`bam` is given neither the pairs nor the clusters. A row that gets no answer counts as not covered.
"""

import numpy as np
import pandas as pd

from tests.benchmarks.out_of_fold import answers, fitted, read
from tests.benchmarks.peers import cached_r, markdown_table
from tests.benchmarks.running import in_processes, marked
from tests.benchmarks.wide_scenarios import WIDE_SCENARIOS


def our_answers(scenario, draws, kind):
    """Shape (runs, [probability, low, high], fresh rows)."""
    formula, options = "y ~ " + " + ".join(scenario.predictors), {"cluster": "cluster"} if scenario.clusters else {}
    found = (answers(fitted(read(data), formula, kind=kind, **options), fresh) for data, fresh, _ in draws)
    return np.array([[answer.probability, answer.conf_low, answer.conf_high] for answer in found])


def peer_answers(draws):
    data = pd.concat(data.assign(run=run) for run, (data, _, _) in enumerate(draws))
    fresh = pd.concat(fresh.assign(run=run) for run, (_, fresh, _) in enumerate(draws))
    return np.array(cached_r("wide_coverage.R", {"data": data, "fresh": fresh}), dtype=float)


def summary(found, truth, is_answered):
    """Each run's coverage; and the mean width and absolute error on the rows that we answered."""
    probability, low, high = found.swapaxes(0, 1)
    by_run = ((low <= truth) & (truth <= high)).mean(axis=1)
    return by_run, (high - low)[is_answered].mean(), np.abs(probability - truth)[is_answered].mean()


def measure(scenario, kind, runs):
    draws = [scenario.draw(run) for run in range(runs)]
    ours, truth = our_answers(scenario, draws, kind), np.array([truth for _, _, truth in draws])
    is_answered = ~np.isnan(ours[:, 0])
    by_run, width, error = summary(ours, truth, is_answered)
    their_by_run, their_width, their_error = summary(peer_answers(draws), truth, is_answered)
    return {
        "Scenario": scenario.name,
        "locallogit": marked(f"{100 * by_run.mean():.1f}", 0.93 <= by_run.mean() <= 0.985),
        "Standard error": f"{100 * by_run.std() / np.sqrt(runs):.1f}",
        "mgcv": f"{100 * their_by_run.mean():.1f}",
        "Width": f"{width:.3f}",
        "Width ÷ mgcv": marked(f"{width / their_width:.2f}", width <= 1.3 * their_width),
        "Mean error": f"{error:.4f}",
        "Error ÷ mgcv": marked(f"{error / their_error:.3f}", error <= their_error),
        "Unanswered": (~is_answered).sum(),
    }


def report(kind, runs):
    rows = in_processes(measure, WIDE_SCENARIOS, kind, runs)
    return markdown_table(rows[0], [row.values() for row in rows])
