"""Made-up tables of 8 to 20 predictors whose true risk is known. Written before any fit: tune nothing on them."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr
from scipy.stats import norm

FRESH_ROWS = 200
CLUSTER_LEVEL_PREDICTORS = 2


def curves(z):
    """Six ordinary shapes, on the first six of the normal draws behind the predictors."""
    return (
        0.5 * z[0]
        + 0.25 * (z[1] ** 2 - 1)
        + 0.6 * np.tanh(1.5 * z[2])
        + 0.4 * np.sin(1.8 * z[3])
        + 0.6 * np.maximum(z[4] - 0.3, 0)
        - 0.7 * np.exp(-(z[5] ** 2))
    )


def many_weak(z):
    return sum((-1) ** j * 0.35 / np.sqrt(j + 1) * (column + 0.3 * np.cos(column + j)) for j, column in enumerate(z))


def lines(z):
    return 0.7 * z[0] - 0.5 * z[1] + 0.3 * z[2] + 0.15 * z[3]


def with_pairs(z):
    return 0.7 * curves(z) + 0.45 * z[0] * z[6] + 0.6 * np.tanh(z[1]) * np.tanh(2 * z[2])


def with_faint_pairs(z):
    return curves(z) + 0.12 * (z[0] * z[1] - z[2] * z[7] + z[4] * z[8])


# What a table shows of a normal draw: a laboratory value, a score, a heavy tail, an age.
SKEWS = [lambda z: np.exp(0.9 * z), lambda z: 100 * ndtr(z) ** 3, lambda z: np.sinh(1.2 * z), lambda z: 50 + 12 * z]


@dataclass(frozen=True)
class WideScenario:
    about: str
    log_odds: Callable
    rows: int
    numbers: int
    baseline: float = -0.8
    correlation: float = 0  # between neighbouring numbers
    skewed: bool = False
    gaps: float = 0  # about this share of every third number is missing
    levels: tuple[int, ...] = ()  # of each category
    clusters: int = 0
    cluster_deviation: float = 0  # in log-odds

    @property
    def predictors(self):
        return [f"x{n}" for n in range(self.numbers)] + [f"c{n}" for n in range(len(self.levels))]

    @property
    def name(self):
        return f"{self.about}, {self.rows:,} × {len(self.predictors)}"

    def draw(self, run):
        """The training rows, fresh rows, and the true probability of each fresh row."""
        random = np.random.default_rng([zlib.crc32(self.name.encode()), run])
        level_effects = [random.normal(0, 0.45, count) for count in self.levels]
        cluster = random.integers(self.clusters, size=self.rows) if self.clusters else np.arange(self.rows)
        data, log_odds = self.people(random, cluster, level_effects)
        log_odds += random.normal(0, self.cluster_deviation, self.rows)[cluster]
        data["y"] = (random.random(self.rows) < expit(log_odds)).astype(int)
        fresh, fresh_log_odds = self.people(random, np.arange(FRESH_ROWS), level_effects)
        return data.assign(cluster=cluster) if self.clusters else data, fresh, self.over_clusters(fresh_log_odds)

    def over_clusters(self, log_odds):
        """The marginal probability: that of someone from a new cluster."""
        shifts = np.linspace(-6, 6, 61)
        return np.average(expit(log_odds[:, None] + self.cluster_deviation * shifts), axis=1, weights=norm.pdf(shifts))

    def people(self, random, cluster, level_effects):
        """A row for each entry of `cluster`, and its log-odds given all that the row shows."""
        z = random.normal(size=(self.numbers, len(cluster)))
        z[:CLUSTER_LEVEL_PREDICTORS] = z[:CLUSTER_LEVEL_PREDICTORS, cluster]
        for j in range(1, self.numbers):
            z[j] = self.correlation * z[j - 1] + np.sqrt(1 - self.correlation**2) * z[j]
        shown = np.array([SKEWS[j % len(SKEWS)](column) for j, column in enumerate(z)]) if self.skewed else z

        # Gaps are commoner where x1 is high, and carry a risk of their own in place of the value's.
        is_gap = np.zeros(z.shape, dtype=bool)
        is_gap[::3] = random.random(z[::3].shape) < 2 * self.gaps * ndtr(z[1])
        log_odds = self.baseline + self.log_odds(np.where(is_gap, 0, z)) + 0.6 * is_gap[0] - 0.3 * is_gap[3]
        frame = pd.DataFrame(np.where(is_gap, np.nan, shown).T.round(5)).add_prefix("x")

        for n, effects in enumerate(level_effects):
            shares = 1 / (np.arange(len(effects)) + 3)
            level = random.choice(len(effects), len(cluster), p=shares / shares.sum())
            frame[f"c{n}"] = np.char.add("l", level.astype(str))
            log_odds += effects[level]
        return frame, log_odds


WIDE_SCENARIOS = [
    WideScenario("curves", curves, 2_000, 8),
    WideScenario("lines among noise", lines, 1_000, 15),
    WideScenario("skewed", curves, 3_000, 10, skewed=True),
    WideScenario("correlated 0.8", curves, 2_500, 12, correlation=0.8),
    WideScenario("many weak effects", many_weak, 4_000, 20, correlation=0.3),
    WideScenario("two pairs", with_pairs, 5_000, 9),
    WideScenario("faint pairs, skewed", with_faint_pairs, 3_000, 10, correlation=0.4, skewed=True),
    WideScenario("gaps", curves, 3_000, 10, correlation=0.3, gaps=0.2),
    WideScenario("many levels", curves, 4_000, 7, levels=(50, 15, 4)),
    WideScenario("2% outcome", curves, 8_000, 10, baseline=-3.9, skewed=True),
    WideScenario("120 clusters", curves, 3_000, 8, clusters=120, cluster_deviation=0.7),
    WideScenario(
        "skew, pairs, gaps and levels",
        with_pairs,
        6_000,
        13,
        baseline=-2.3,
        correlation=0.5,
        skewed=True,
        gaps=0.1,
        levels=(30, 5, 2),
    ),
]
