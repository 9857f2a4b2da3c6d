"""How often a recalibrated model's 95% intervals hold the true risk in the new population.

Each run draws both samples afresh: the one that the parent is fitted to, and the one that recalibrates it.
"""

import sys

import numpy as np

from locallogit.models.prediction import predict
from locallogit.schemas.predictions import PredictOptions
from locallogit.tables.table import Column, Table
from tests.support.scoring import recalibrated, trained

SLOPES = {"intercept": 1.0, "slope": 0.7}  # true in the new population, so that each method is the right one
SIZES = [(500, 2000), (2000, 300)]  # of the two samples: first the parent's error is the larger, and then the line's


def straight(x, z, w):
    return x - 0.6 * z + 0.3 * w - 0.5


def curved(x, z, w):
    return np.sin(1.5 * x) + 0.3 * z**2 + 0.5 * w - 0.8


TRUTHS = {"global": straight, "additive": curved}


def draw(random, rows, truth, slope=None):
    """With `slope`, of the new population, whose x is higher too."""
    x, z, w = random.normal(size=(3, rows))
    x += 0 if slope is None else 0.3
    log_odds = truth(x, z, w) if slope is None else slope * truth(x, z, w) - 0.4
    risk = 1 / (1 + np.exp(-log_odds))
    values = {"y": (random.random(rows) < risk) * 1.0, "x": x, "z": z, "w": w}
    return Table({name: Column(name, "number", own) for name, own in values.items()}, rows), risk


def coverage(kind, method, sizes, runs, seed=0):
    """The share of new rows covered, and its standard error over the runs."""
    random, truth, shares = np.random.default_rng(seed), TRUTHS.get(kind, curved), []
    for _ in range(runs):
        parent = trained(draw(random, sizes[0], truth)[0], "y ~ x + z + w", kind=kind)
        model, _ = recalibrated(parent, draw(random, sizes[1], truth, SLOPES[method])[0], method=method)
        table, risk = draw(random, 200, truth, SLOPES[method])
        found = predict(model, model.encoding.queries(table), PredictOptions())
        shares.append(np.mean((found.conf_low <= risk) & (risk <= found.conf_high)))
    return np.mean(shares), np.std(shares) / np.sqrt(runs)


def main(runs=300):
    print("parent    method     rows         coverage")
    shares = []
    for kind in TRUTHS:
        for method in SLOPES:
            for sizes in SIZES:
                share, error = coverage(kind, method, sizes, runs, seed=len(shares) + 1)
                print(f"{kind:9} {method:10} {sizes[0]:4}, {sizes[1]:4}   {share:.1%} ± {error:.1%}", flush=True)
                shares.append(share)
    return all(0.93 <= share <= 0.97 for share in shares)


if __name__ == "__main__":
    sys.exit(0 if main(*map(int, sys.argv[1:])) else 1)
