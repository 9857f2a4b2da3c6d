"""An additive fit from start to end: bin the rows, choose each curve's scale, shrink, and add pairs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats
from locallogit.engine.additive.axes import Axis
from locallogit.engine.additive.bases import Side, Sort, asked_block, side_of
from locallogit.engine.additive.curves import Start, main_effects, starts_of
from locallogit.engine.additive.likelihood import ROWS_WORTH_THREADS, AdditiveLikelihood
from locallogit.engine.additive.pairs import screen
from locallogit.engine.additive.posterior import BASELINE_RIDGE, Posterior, settle
from locallogit.engine.additive.shrinkage import prior_of
from locallogit.engine.additive.summary import AdditiveEstimate, summarise
from locallogit.engine.observations import Observations
from locallogit.threads import map_in_threads

SEARCH_ROUNDS = 3
MOST_SEARCHED_VARIABLES = 30


@dataclass(frozen=True)
class Plan:
    """What the formula says of the columns of the rows' matrix, which hold numbers or codes of levels."""

    levels: Sequence[int]  # of each variable; 0 for a number
    interactions: Sequence[tuple[int, ...]] = ()
    search: bool = True
    related: Collection[frozenset[int]] = ()  # pairs that read the same column, and so are not searched


def fit_additive(rows: Observations, plan: Plan) -> AdditiveEstimate:
    with progress.between(0, 0.1):
        axes = _axes(rows, plan)
    with progress.between(0.1, 0.35):
        baseline, starts = main_effects(rows, axes)
    sides = _sides(axes, starts)
    for variables in plan.interactions:
        if (block := asked_block(variables, [sides[variable] for variable in variables])).width:
            starts.append(Start(block, np.zeros(block.width), 0.1 / block.roughness**2))
    with progress.between(0.35, 0.6 if plan.search else 0.95):
        posterior = _settle(rows, axes, baseline, starts)

    searched = _most_important(posterior, sides) if plan.search else {}
    left_out: Floats = np.zeros((len(searched), len(searched)))
    for number in range(SEARCH_ROUNDS if searched else 0):
        with progress.between(0.95 - 0.35 / 2**number, 0.95 - 0.175 / 2**number):
            present = {frozenset(block.variables) for block in posterior.likelihood.blocks}
            with progress.between(0, 0.15):
                screening = screen(posterior, searched, {*present, *plan.related})
            left_out = screening.left_out
            if not screening.found:
                break
            baseline, starts = starts_of(posterior.likelihood, posterior.coefficients, posterior.ridge)
            with progress.between(0.15, 1):
                posterior = _settle(rows, axes, baseline, [*starts, *screening.found], screening.prior)
    with progress.between(0.95, 1):
        return summarise(posterior, searched, left_out)


def _axes(rows: Observations, plan: Plan) -> list[Axis]:
    def axis(variable: int) -> Axis:
        values, levels = rows.matrix[:, variable], plan.levels[variable]
        return Axis.of_category(values, levels, rows.weights) if levels else Axis.of_number(values, rows.weights)

    return map_in_threads(axis, range(len(plan.levels)), parallel=len(rows) > ROWS_WORTH_THREADS)


def _sides(axes: Sequence[Axis], starts: Sequence[Start]) -> list[Side]:
    trends = {s.block.variables[0]: s.block.tables[0][:, 0] for s in starts if s.block.sort == Sort.TREND}
    return [side_of(axis, trends.get(variable)) for variable, axis in enumerate(axes)]


def _most_important(posterior: Posterior, sides: Sequence[Side]) -> dict[int, Side]:
    """The variables to search among, centred so that their products say little of either alone."""
    likelihood = posterior.likelihood
    blocks, variances = likelihood.blocks, likelihood.latest.variances
    owners = np.repeat([block.variables[0] for block in blocks], [block.width for block in blocks]).astype(np.intp)
    strength = np.delete(posterior.coefficients**2 * likelihood.latest.information.diagonal(), likelihood.baseline)
    order = np.argsort(-np.bincount(owners, strength, len(sides)), kind="stable").tolist()
    searched = {}
    for variable in sorted(
        [variable for variable in order if len(sides[variable].roughness)][:MOST_SEARCHED_VARIABLES]
    ):
        weights, table = likelihood.axes[variable].totals(variances), sides[variable].table
        searched[variable] = replace(sides[variable], table=table - weights @ table / (weights.sum() + 1e-300))
    return searched


def _settle(
    rows: Observations, axes: Sequence[Axis], baseline: float, starts: list[Start], pair_prior: Floats | None = None
) -> Posterior:
    starts = sorted(starts, key=lambda start: bool(start.block.tables))
    likelihood = AdditiveLikelihood(rows, axes, [start.block for start in starts])
    coefficients = np.concatenate([np.zeros(0), *(start.coefficients for start in starts)])
    variances = np.concatenate([np.zeros(0), *(start.variances for start in starts)])
    sorts = np.array([start.block.sort for start in starts], dtype=np.intp)
    priors = prior_of(sorts)
    if pair_prior is not None:
        priors[sorts == Sort.FOUND_PAIR] = pair_prior
    ridge = np.insert(1 / variances, likelihood.baseline, BASELINE_RIDGE)
    return settle(likelihood, np.insert(coefficients, likelihood.baseline, baseline), ridge, priors)
