"""How near surfaces stay to the exact fit, on random designs. `make tolerance`."""

import sys

import numpy as np
from scipy.special import expit

from tests.benchmarks.peers import markdown_table
from tests.support.frames import ask, fit

QUERIES, TOLERANCE = 15_000, 0.001
FIRST_SEED = 6_000  # keep these designs for reporting; try a change on others
SHAPES = {
    "normal": lambda random, count: random.normal(size=count),
    "uniform": lambda random, count: random.random(count),
    "skewed": lambda random, count: random.lognormal(sigma=0.8, size=count),
    "tied": lambda random, count: random.integers(20, 80, count).astype(float),
    "two clumps": lambda random, count: random.normal(3.0 * (random.random(count) < 0.3), 0.5),
    "heavy tails": lambda random, count: random.standard_t(3, count),
}


def one_design(rows, terms, seed):
    """The largest error in a probability or a 99% limit, in tolerances; and the share of likely queries covered."""
    random = np.random.default_rng([rows, terms, seed])
    shapes = dict(zip("ab", random.choice(list(SHAPES), terms), strict=False))
    data, queries = ({name: SHAPES[shape](random, n) for name, shape in shapes.items()} for n in (rows, QUERIES))
    for name in shapes:  # a sixth of the queries ignore where the data lie
        queries[name][::6] = random.uniform(*np.quantile(data[name], [0.0005, 0.9995]), QUERIES // 6)
    first, last = ((data[name] - data[name].mean()) / data[name].std() for name in ("a", max(shapes)))
    log_odds = random.choice([0.4, 1.2]) * (np.sin(1.5 * first) + np.tanh(first * last)) - random.choice([0, 0, 2])
    if random.random() < 0.25:
        data["s"], queries["s"] = random.integers(2, size=rows), random.integers(2, size=QUERIES)
    data["y"] = random.random(rows) < expit(log_odds)
    window = {"span": float(random.choice([0.15, 0.3, 0.6])), "degree": int(random.choice([1, 1, 1, 2, 0]))}
    exact, quick = (fit(data, "y ~ .", kind="local", tolerance=tolerance, **window) for tolerance in (None, TOLERANCE))
    expected, found = (ask(model, queries, conf_level=0.99) for model in (exact, quick))
    differing = np.count_nonzero((found.flags != expected.flags) | (found.status != expected.status))
    error = np.nanmax(np.abs(found.numbers[:3] - expected.numbers[:3])) / TOLERANCE
    return error, quick.fit.surface.share_covered, differing


def main(designs=5):
    table = []
    for terms in (1, 2):
        for rows in (2_000, 10_000):
            seeds = range(FIRST_SEED, FIRST_SEED + designs)
            errors, shares, differing = np.array([one_design(rows, terms, seed) for seed in seeds]).T
            figures = f"{np.median(errors):.2f}", f"{errors.max():.2f}", f"{np.median(shares):.0%}"
            table.append([f"{rows:,} × {terms}", *figures, int(differing.sum())])
    print(markdown_table(["Rows × terms", "Median error", "Worst error", "Median covered", "Flags that differ"], table))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
