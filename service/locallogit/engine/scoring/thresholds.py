"""What happens if everyone whose risk is above a threshold is treated as an event."""

from dataclasses import dataclass
from math import ceil, floor, log10, nan

import numpy as np

from locallogit.arrays import Booleans, Floats
from locallogit.engine.observations import Observations
from locallogit.engine.scoring.calibration import information_size, wilson_interval
from locallogit.engine.scoring.metrics import totals_by

MOST_STEPS = 20
RISKS_SAMPLED = 20_000


@dataclass(frozen=True)
class Classes:
    """The weight in each cell of the two-by-two table, at each threshold."""

    thresholds: Floats
    tn: Floats
    fp: Floats
    fn: Floats
    tp: Floats

    @classmethod
    def count(cls, sample: Observations, probability: Floats, thresholds: Floats) -> "Classes":
        rising, places = np.unique(thresholds, return_inverse=True)
        passed = np.searchsorted(rising, probability)  # how many thresholds each risk is above
        totals = totals_by(2 * passed + sample.outcome, sample.weights, 2 * len(rising) + 2).reshape(-1, 2)
        tn, fn = totals.cumsum(axis=0)[places].T
        fp, tp = totals[::-1].cumsum(axis=0)[::-1][places + 1].T
        return cls(thresholds, tn, fp, fn, tp)

    @property
    def net_benefit(self) -> Floats:
        return self._net_of(self.tp, self.fp)

    @property
    def net_benefit_all(self) -> Floats:
        return self._net_of(self.tp + self.fn, self.fp + self.tn)

    @np.errstate(invalid="ignore")
    def _net_of(self, events: Floats, others: Floats) -> Floats:
        """Events treated for each row, less the others treated, who count by the odds of the threshold."""
        return (events - others * self.thresholds / (1 - self.thresholds)) / (self.tn + self.fp + self.fn + self.tp)


def shares_at(
    sample: Observations, probability: Floats, classes: Classes, index: int, level: float
) -> dict[str, tuple[float, float, float]]:
    """Sensitivity, specificity and the predictive values at one threshold, each with Wilson's limits."""
    tn, fp, fn, tp = (float(cell[index]) for cell in (classes.tn, classes.fp, classes.fn, classes.tp))
    parts = {"sensitivity": (tp, fn), "specificity": (tn, fp), "ppv": (tp, fp), "npv": (tn, fn)}
    sizes = {name: right + wrong for name, (right, wrong) in parts.items()}
    if sample.clusters is not None or sample.sampling is not None:
        sizes = _design_sizes(sample, probability > classes.thresholds[index])
    shares = {name: right / (right + wrong) for name, (right, wrong) in parts.items() if right + wrong}
    return dict.fromkeys(parts, (nan, nan, nan)) | {
        name: (share, *wilson_interval(share, sizes[name], level)) for name, share in shares.items()
    }


def _design_sizes(sample: Observations, treated: Booleans) -> dict[str, float]:
    among = {"sensitivity": sample.outcome, "specificity": ~sample.outcome, "ppv": treated, "npv": ~treated}
    is_right = treated == sample.outcome
    return {
        name: information_size(sample.take(np.flatnonzero(rows)), is_right[rows])
        for name, rows in among.items()
        if rows.any()
    }


def suitable_thresholds(probability: Floats) -> Floats:
    """Round and evenly spaced, up to the risk that 1 row in 100 passes."""
    risks = probability[:: len(probability) // RISKS_SAMPLED + 1]
    top = float(np.clip(np.quantile(risks, 0.99) if len(risks) else 1, 1e-9, 0.95))
    decimals = -floor(log10(top / MOST_STEPS))
    step = next(size * 10.0**-decimals for size in (1, 2, 5, 10) if size * 10.0**-decimals * MOST_STEPS >= top)
    return np.round(step * np.arange(1, ceil(top / step - 1e-9) + 1), decimals)
