"""How often do default 95% intervals hold the true probability? `make coverage`"""

import sys
import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, ndtri

from tests.benchmarks.peers import markdown_table, run_r
from tests.support.frames import ask, fit

# From a uniform draw to a predictor that lies mostly between 0 and 1.
PREDICTORS = {
    "uniform": lambda u: u,
    "skewed": lambda u: 0.3 * np.exp(0.65 * ndtri(u)),
    "tied": lambda u: np.floor(u * 15) / 14,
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
        shares = np.linspace(0.05, 0.95, 19) if self.terms == 1 else np.linspace(0.1, 0.9, 5)
        grid = np.meshgrid(*[PREDICTORS[self.predictor](shares)] * self.terms)
        return {name: axis.ravel() for name, axis in zip(self.columns, grid, strict=True)}

    def truth(self):
        return expit(self.log_odds(*self.points().values()))

    def draw(self, run):
        random = np.random.default_rng([zlib.crc32(self.name.encode()), run])
        data = {name: PREDICTORS[self.predictor](random.random(self.rows)).round(6) for name in self.columns}
        return {**data, "y": (random.random(self.rows) < expit(self.log_odds(*data.values()))).astype(int)}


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


def our_limits(scenario, runs, *, simultaneous=False):
    """Shape (runs, [low, high], points), and the share of runs that the global model won."""
    limits, global_wins = [], 0
    for run in range(runs):
        model = fit(scenario.draw(run), "y ~ " + " + ".join(scenario.columns), kind="local")
        answer = ask(model, scenario.points(), simultaneous=simultaneous)
        limits.append([answer.conf_low, answer.conf_high])
        global_wins += model.fit.span is None
    return np.array(limits), global_wins / runs


def peer_limits(scenario, runs):
    data = pd.concat(pd.DataFrame(scenario.draw(run)).assign(run=run) for run in range(runs))
    smooths = scenario.gam or " + ".join(f"s({name})" for name in scenario.columns)
    found = run_r("coverage.R", {"data": data, "points": pd.DataFrame(scenario.points())}, smooths=smooths)
    return {peer: np.array(limits, dtype=float) for peer, limits in found.items()}


def covers(limits, truth):
    return (limits[:, 0] <= truth) & (truth <= limits[:, 1])


def mean_and_worst(limits, truth):
    by_point = covers(limits, truth).mean(axis=0)
    return f"{100 * by_point.mean():.1f} ({100 * by_point.min():.0f})"


def width(limits):
    return np.nanmean(limits[:, 1] - limits[:, 0])


def main(runs=300, peers=peer_limits):
    rows, ratios = [], []
    for scenario in SCENARIOS:
        (ours, global_share), theirs, truth = our_limits(scenario, runs), peers(scenario, runs), scenario.truth()
        band = covers(our_limits(scenario, runs, simultaneous=True)[0], truth).all(axis=1).mean()
        ratios.append(width(ours) / width(theirs["mgcv"]))
        coverages = [mean_and_worst(limits, truth) for limits in (ours, theirs["mgcv"], theirs["locfit"])]
        rows.append([scenario.name, *coverages, f"{ratios[-1]:.2f}", f"{100 * band:.0f}", f"{100 * global_share:.0f}"])
        print(*rows[-1], file=sys.stderr)
    print(markdown_table(["Scenario", "locallogit", "mgcv", "locfit", "Width ÷ mgcv", "Band", "Global won"], rows))
    print(f"\nWidth ÷ mgcv, geometric mean: {np.exp(np.log(ratios).mean()):.2f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
