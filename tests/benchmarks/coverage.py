"""How often do default 95% intervals hold the true probability? `make coverage`

ONLY picks sections and kinds, as in ONLY="wide additive", and RUNS the runs. A miss of a target is marked ✗.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from statistics import geometric_mean

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from tests.benchmarks import wide_coverage
from tests.benchmarks.peers import cached_r, markdown_table
from tests.benchmarks.running import chosen, in_processes, marked
from tests.support.frames import ask, fit

RUNS = {"tuned": 100, "held-out": 100, "wide": 20}
TARGETS = {"local": (0.93, 0.985), "additive": (0.90, 1)}  # for each scenario's mean coverage
OVERALL_TARGET = 0.94

# From a uniform draw to a predictor that lies mostly between 0 and 1.
PREDICTORS = {
    "uniform": lambda u: u,
    "skewed": lambda u: 0.3 * np.exp(0.65 * ndtri(u)),
    "tied": lambda u: np.floor(u * 15) / 14,
    "normal": lambda u: 0.5 + 0.2 * ndtri(u),
    "exponential": lambda u: -0.28 * np.log1p(-u),
    "two clumps": lambda u: 0.5 * u + 0.5 * expit(14 * (u - 0.45)),
}


def straight(x):
    return 3 * (x - 0.5)


def hump(x):
    return 2.5 * np.exp(-(((x - 0.5) / 0.2) ** 2)) - 1.5


def wave(x):
    return np.sin(4 * np.pi * x)


def plateau(x):
    return 3 * expit(15 * (x - 0.3)) - 2.5


@dataclass(frozen=True)
class Scenario:
    curve: str
    log_odds: Callable
    predictor: str
    rows: int
    terms: int = 1
    gam: str | None = None

    @property
    def name(self):
        return f"{self.curve}, {self.predictor}, {self.rows:,} rows"

    @property
    def columns(self):
        return [f"x{term + 1}" for term in range(self.terms)]

    def points(self):
        shares = np.linspace(*{1: (0.05, 0.95, 19), 2: (0.1, 0.9, 5), 3: (0.15, 0.85, 3)}[self.terms])
        grid = np.meshgrid(*[PREDICTORS[self.predictor](shares)] * self.terms)
        return {name: axis.ravel() for name, axis in zip(self.columns, grid, strict=True)}

    def truth(self):
        return expit(self.log_odds(*self.points().values()))

    def draw(self, run):
        random = np.random.default_rng([zlib.crc32(self.name.encode()), run])
        data = {name: PREDICTORS[self.predictor](random.random(self.rows)).round(6) for name in self.columns}
        return {**data, "y": (random.random(self.rows) < expit(self.log_odds(*data.values()))).astype(int)}


# The intervals' constants were tuned on these.
SCENARIOS = [
    Scenario("straight", straight, "uniform", 300),
    Scenario("straight", straight, "skewed", 3_000),
    Scenario("hump", hump, "uniform", 300),
    Scenario("hump", hump, "skewed", 2_000),
    Scenario("hump", hump, "uniform", 10_000),
    Scenario("wave", wave, "uniform", 500),
    Scenario("wave", wave, "tied", 3_000),
    Scenario("wave", wave, "skewed", 10_000),
    Scenario("plateau", plateau, "skewed", 1_000),
    Scenario("plateau", plateau, "uniform", 5_000),
    Scenario("3% outcome, hump", lambda x: 0.7 * hump(x) - 3.25, "uniform", 4_000),
    Scenario("weak wave", lambda x: 0.3 * wave(x), "uniform", 1_000),
    Scenario("weak hump", lambda x: 0.25 * hump(x) + 0.5 * straight(x), "tied", 600),
    Scenario("hump + straight", lambda a, b: hump(a) + 0.5 * straight(b), "uniform", 1_000, 2),
    Scenario("hump + plateau", lambda a, b: hump(a) + 0.6 * plateau(b), "skewed", 3_000, 2),
    Scenario("wave + weak hump", lambda a, b: wave(a) + 0.25 * hump(b), "uniform", 2_000, 2),
    Scenario("round hill", lambda a, b: hump(0.5 + 0.7 * np.hypot(a - 0.5, b - 0.5)), "uniform", 3_000, 2, "s(x1, x2)"),
]

# Written before any model was fitted to them. Tune nothing on these.
HELD_OUT_SCENARIOS = [
    Scenario("J shape", lambda x: 7 * (x - 0.35) ** 2 - 1.8, "normal", 800),
    Scenario("hinge", lambda x: 5 * np.maximum(x - 0.55, 0) - 1.5, "uniform", 2_500),
    Scenario("logarithm", lambda x: 0.8 * np.log(x + 0.03), "exponential", 1_500),
    Scenario("fading ripple", lambda x: 1.2 * np.exp(-2 * x) * np.cos(9 * x) - 0.5, "two clumps", 4_000),
    Scenario("4% outcome, dip", lambda x: x - 3.2 - 0.9 / (1 + (7 * (x - 0.4)) ** 2), "normal", 3_000),
    Scenario("root + bowl", lambda a, b: 2 * np.sqrt(a) + 5 * (b - 0.5) ** 2 - 2.2, "uniform", 700, 2),
    Scenario("saddle", lambda a, b: 9 * (a - 0.5) * (b - 0.5) + a - 1, "normal", 2_000, 2, "te(x1, x2)"),
    Scenario("line + arch + bend", lambda a, b, c: a + np.sin(3 * b) - np.tanh(4 * c) - 0.8, "uniform", 1_500, 3),
]
NARROW = {"tuned": SCENARIOS, "held-out": HELD_OUT_SCENARIOS}
BY_NAME = {scenario.name: scenario for scenario in SCENARIOS + HELD_OUT_SCENARIOS}


def our_models(scenario, runs, kind):
    return [fit(scenario.draw(run), "y ~ " + " + ".join(scenario.columns), kind=kind) for run in range(runs)]


def limits_of(models, scenario, *, simultaneous=False):
    """Shape (runs, [low, high], points)."""
    answers = (ask(model, scenario.points(), simultaneous=simultaneous) for model in models)
    return np.array([[answer.conf_low, answer.conf_high] for answer in answers])


def share_without_window(models):
    return np.mean([getattr(model.fit, "span", None) is None for model in models])


def our_limits(scenario, runs, *, simultaneous=False, kind="local"):
    """The limits, and the share of runs in which no window won."""
    models = our_models(scenario, runs, kind)
    return limits_of(models, scenario, simultaneous=simultaneous), share_without_window(models)


def peer_limits(scenario, runs):
    data = pd.concat(pd.DataFrame(scenario.draw(run)).assign(run=run) for run in range(runs))
    smooths = scenario.gam or " + ".join(f"s({name})" for name in scenario.columns)
    found = cached_r("coverage.R", {"data": data, "points": pd.DataFrame(scenario.points())}, smooths=smooths)
    return {peer: np.array(limits, dtype=float) for peer, limits in found.items()}


def covers(limits, truth):
    return (limits[:, 0] <= truth) & (truth <= limits[:, 1])


def mean_and_worst(limits, truth):
    by_point = covers(limits, truth).mean(axis=0)
    return f"{100 * by_point.mean():.1f} ({100 * by_point.min():.0f})"


def width(limits):
    return np.nanmean(limits[:, 1] - limits[:, 0])


def measure(name, kind, runs):
    """The table's row, our mean coverage, and our width as a share of mgcv's."""
    scenario = BY_NAME[name]  # a lambda cannot be sent to a process
    models, theirs, truth = our_models(scenario, runs, kind), peer_limits(scenario, runs), scenario.truth()
    ours, bands = limits_of(models, scenario), limits_of(models, scenario, simultaneous=True)
    by_run, ratio = covers(ours, truth).mean(axis=1), width(ours) / width(theirs["mgcv"])
    least, most = TARGETS[kind]
    row = {
        "Scenario": scenario.name,
        "locallogit": marked(mean_and_worst(ours, truth), least <= by_run.mean() <= most),
        "Standard error": f"{100 * by_run.std() / np.sqrt(runs):.1f}",
        **{peer: mean_and_worst(limits, truth) for peer, limits in theirs.items()},
        "Width ÷ mgcv": f"{ratio:.2f}",
        "Band": f"{100 * covers(bands, truth).all(axis=1).mean():.0f}",
    }
    if kind == "local":
        row["No window won"] = f"{100 * share_without_window(models):.0f}"
    return row, by_run.mean(), ratio


def report(scenarios, kind, runs):
    names = [scenario.name for scenario in scenarios]
    rows, coverages, ratios = zip(*in_processes(measure, names, kind, runs), strict=True)
    overall = marked(f"{np.mean(coverages):.1%}", np.mean(coverages) >= OVERALL_TARGET)
    table = markdown_table(rows[0], [row.values() for row in rows])
    return f"{table}\n\nCoverage over all: {overall}. Width ÷ mgcv, geometric mean: {geometric_mean(ratios):.2f}."


def main():
    sections, kinds, asked_runs = chosen(RUNS, __doc__)
    for section in sections:
        runs = asked_runs or RUNS[section]
        for kind in kinds:
            table = wide_coverage.report(kind, runs) if section == "wide" else report(NARROW[section], kind, runs)
            print(f"\n### Coverage in %: {kind}, {section} scenarios, {runs} runs\n\n{table}", flush=True)


if __name__ == "__main__":
    main()
