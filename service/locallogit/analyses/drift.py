"""How far the rows that a model has scored are from its training rows, judged from counts."""

from itertools import pairwise

import numpy as np

from locallogit.arrays import Floats, Integers
from locallogit.encoding.bins import SAMPLE_ROWS
from locallogit.encoding.inputs import Input
from locallogit.models.base import Model
from locallogit.models.prediction import FLAGS, STATUSES
from locallogit.models.tally import Tally
from locallogit.schemas.common import Cell, Notice
from locallogit.schemas.monitor import Bin, ColumnDrift, Monitoring

LEAST_PSI = 0.1  # by convention, a smaller shift does not matter
LEAST_ROWS = 50  # the chi-squared limit needs about five rows to a decile
FALSE_ALARMS = 0.001  # for each column, when nothing has changed
NO_REFERENCE = Notice(
    code="no_reference",
    detail="Release 0.1.0 did not store how the training rows were spread. Fit the model again to compare its columns.",
)


def report(model_id: str, model: Model, tally: Tally, days: int) -> Monitoring:
    inputs = model.encoding.inputs.values()
    monitored = [column for column in inputs if column.shares]
    training_rows, answered = min(model.fit.rows_used, SAMPLE_ROWS), tally.by_status["ok"]
    return Monitoring(
        model_id=model_id,
        days=days,
        predictions=tally.by_status.total(),
        statuses={name: tally.by_status[name] for name in STATUSES},
        flags={name: tally.by_flag[name] for name in FLAGS},
        mean_probability=tally.probability_sum / answered if answered else None,
        training_mean_probability=model.fit.mean_probability,
        columns=[_compared(*pair, training_rows) for pair in zip(monitored, tally.bins, strict=True)],
        warnings=[NO_REFERENCE] if len(monitored) < len(inputs) else [],
    )


def stability(counts: Integers, training_shares: Floats, training_rows: int) -> tuple[float, bool]:
    """The population stability index, and whether it shows drift.

    If both sets of rows come from one population, the index is about (1/n + 1/m) × chi-squared (Yurdakul and Naranjo,
    2020). An empty bin is given half a row, or the other side's share if that is less, so that rare levels add nothing.
    """
    from scipy.special import chdtri

    rows = int(counts.sum())
    is_used = (counts > 0) | (training_shares > 0)
    now, then = counts[is_used] / rows, training_shares[is_used]
    now = np.where(now > 0, now, np.minimum(0.5 / rows, then))
    then = np.where(then > 0, then, np.minimum(0.5 / training_rows, now))
    psi = float((now - then) @ np.log(now / then))
    by_chance = (1 / rows + 1 / training_rows) * chdtri(max(len(now) - 1, 1), FALSE_ALARMS)
    return psi, bool(rows >= LEAST_ROWS and psi > max(LEAST_PSI, by_chance))


def _compared(column: Input, counts: Integers, training_rows: int) -> ColumnDrift:
    shares, rows = np.append(column.shares, 0), int(counts.sum())
    psi, drifted = stability(counts, shares, training_rows) if rows else (None, False)
    named = [*_named_bins(column), ("(missing)", None, None), ("(new level)", None, None)]
    bins = [
        Bin(label=label, low=low, high=high, count=count, share=count / rows if rows else None, training_share=share)
        for (label, low, high), count, share in zip(named, counts.tolist(), shares.tolist(), strict=True)
    ]
    bins[-2:] = [special for special in bins[-2:] if special.count or special.training_share]
    return ColumnDrift(name=column.name, psi=psi, drifted=drifted, bins=bins)


def _named_bins(column: Input) -> list[tuple[str, Cell, Cell]]:
    if column.has_levels:
        return [(level, None, None) for level in column.levels]
    ranges = list(pairwise([None, *map(column.cell, column.edges), None]))
    if column.is_discrete and column.values:
        return [(str(column.cell(value)), *ends) for value, ends in zip(column.values, ranges, strict=True)]
    return [(_label(low, high), low, high) for low, high in ranges]


def _label(low: Cell, high: Cell) -> str:
    if high is None:
        return "any" if low is None else f"> {low}"
    return f"≤ {high}" if low is None else f"({low}, {high}]"
