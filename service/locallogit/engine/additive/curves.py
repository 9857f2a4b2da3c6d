"""Each number's scale and its count of waves, chosen from the residuals of a first, stiff fit."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from locallogit.arrays import Floats
from locallogit.engine.additive.axes import Axis
from locallogit.engine.additive.bases import Block, Sort, curve_blocks, curve_tables, main_blocks
from locallogit.engine.additive.likelihood import AdditiveLikelihood
from locallogit.engine.additive.posterior import BASELINE_RIDGE, climb
from locallogit.engine.additive.shrinkage import Evidence, Layout, prior_of
from locallogit.engine.observations import Observations

PILOT_WAVES, KEPT_WAVES = 2, 4
LEAST_WAVES, MOST_WAVES = 6, 40  # that are tried
MOST_WAVES_IN_ALL = 1_000
PILOT_STEP = 0.1
LEAST_FREEDOM = 0.03  # a column that would be shrunk to less than this share of its estimate is not worth having
SCALE_ODDS = np.array([-1.0, 0, 0])  # in logs, for each of an axis's scales: ranks must do better to win


@dataclass(frozen=True)
class Start:
    """A block, with first guesses of its coefficients and of their prior variances."""

    block: Block
    coefficients: Floats
    variances: Floats


class _Curve(NamedTuple):
    table: Floats
    score: Floats  # of each column, at zero
    information: Floats


def main_effects(rows: Observations, axes: Sequence[Axis]) -> tuple[float, list[Start]]:
    """A first guess of the baseline, and every variable's blocks."""
    baseline, pilot, likelihood = _pilot(rows, axes)
    rarer = rows.effective_size * min(rows.mean(rows.outcome), rows.mean(~rows.outcome))
    curved = [start.block.variables[0] for start in pilot if start.block.sort == Sort.CURVE]
    waves = int(np.clip(2 * rarer ** (1 / 3), LEAST_WAVES, MOST_WAVES))
    waves = max(min(waves, MOST_WAVES_IN_ALL // max(len(curved), 1)), 1)

    curves = {}
    for variable in curved:
        axis = axes[variable]
        own = [s for s in pilot if s.block.variables == (variable,) and s.block.sort != Sort.GAP]
        curve = np.sum([start.block.tables[0] @ start.coefficients for start in own], axis=0)
        information = axis.totals(likelihood.latest.variances)
        level = information[:-1] @ curve[:-1] / (information[:-1].sum() + 1e-300)
        score = axis.totals(likelihood.latest.residuals) + information * (curve - level)
        curves[variable] = _on_best_scale(axis, score, information, waves)
        baseline += level
    others = [start for start in pilot if start.block.variables[0] not in curves or start.block.sort == Sort.GAP]
    return baseline, [*others, *_without_idle_waves(curves)]


def _pilot(rows: Observations, axes: Sequence[Axis]) -> tuple[float, list[Start], AdditiveLikelihood]:
    blocks = [block for variable, axis in enumerate(axes) for block in main_blocks(variable, axis, PILOT_WAVES)]
    blocks.sort(key=lambda block: bool(block.tables))
    likelihood, layout = AdditiveLikelihood(rows, axes, blocks), Layout.of(blocks)
    variances = min(0.5, 4 / max(len(axes), 1)) / (layout.roughness + layout.spread(layout.sorts == Sort.CURVE)) ** 3
    start = np.zeros(likelihood.size)
    start[likelihood.baseline] = np.log((rows.mean(rows.outcome) + 1e-9) / (rows.mean(~rows.outcome) + 1e-9))
    start[likelihood.baseline] -= 0 if rows.offset is None else np.median(rows.offset)
    ridge = np.insert(1 / variances, likelihood.baseline, BASELINE_RIDGE)
    parabola = climb(likelihood, start, ridge, PILOT_STEP)
    return *starts_of(likelihood, parabola.centre, ridge), likelihood


def starts_of(likelihood: AdditiveLikelihood, coefficients: Floats, ridge: Floats) -> tuple[float, list[Start]]:
    """The baseline, and each block with its share of the other coefficients."""
    ends = np.cumsum([block.width for block in likelihood.blocks], dtype=np.intp)
    own, variances = (np.split(np.delete(each, likelihood.baseline), ends) for each in (coefficients, 1 / ridge))
    return float(coefficients[likelihood.baseline]), list(map(Start, likelihood.blocks, own, variances))


def _on_best_scale(axis: Axis, score: Floats, information: Floats, waves: int) -> _Curve:
    """`score` and `information` are at each point, with the other variables held and this one's curve at zero."""
    # Some weight everywhere keeps the waves apart where the outcome is all but certain.
    tables = curve_tables(axis, 4 * information / (information.sum() + 1e-300) + axis.shares, waves)
    layout = Layout.of([block for table in tables for block in curve_blocks(0, table)])
    scores, precisions = score @ tables, information @ tables**2
    support = Evidence(layout, scores.ravel(), precisions.ravel()).log_bayes_factors(prior_of(layout.sorts))
    best = (support.reshape(len(tables), -1).sum(axis=1) + SCALE_ODDS).argmax()
    return _Curve(tables[best], scores[best], precisions[best])


def _without_idle_waves(curves: dict[int, _Curve]) -> Iterator[Start]:
    if not curves:
        return
    layout = Layout.of([block for variable, curve in curves.items() for block in curve_blocks(variable, curve.table)])
    _, scores, information = zip(*curves.values(), strict=True)
    evidence = Evidence(layout, np.concatenate(scores), np.concatenate(information))
    shrinkage = evidence.shrinkage(evidence.states(prior_of(layout.sorts)))
    ends = np.cumsum([len(score) for score in scores])
    estimates, variances = np.split(shrinkage.estimate, ends), np.split(shrinkage.variance, ends)
    for (variable, curve), estimate, variance in zip(curves.items(), estimates, variances, strict=False):
        worthwhile = np.flatnonzero(variance * curve.information > LEAST_FREEDOM)
        width = max(worthwhile.max(initial=0) + 1, 1 + KEPT_WAVES)
        blocks = curve_blocks(variable, curve.table[:, :width])
        yield from map(Start, blocks, np.split(estimate[:width], [1]), np.split(variance[:width], [1]))
