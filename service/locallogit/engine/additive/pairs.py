"""The search for pairs of variables that act together, from the residuals of the model so far."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from locallogit.arrays import Floats
from locallogit.engine.additive.bases import Side, Sort, product_block
from locallogit.engine.additive.curves import LEAST_FREEDOM, Start
from locallogit.engine.additive.likelihood import cross_table, sum_over_rows
from locallogit.engine.additive.posterior import Posterior
from locallogit.engine.additive.shrinkage import IDLE_SHARE, NO_EFFECT, Evidence, Layout, prior_of

LEFT_OUT_FACTOR = 3.0  # set by simulation: a shrunk estimate's square understates its coefficient's
SCREENED = 4  # functions of each variable
ODDS_AGAINST = 9.0  # that a pair matters, before the other pairs have spoken
LEAST_GAIN = 0.3  # in log-likelihood, that a pair is expected to bring
COLUMNS_IN_A_ROUND = 100


@dataclass(frozen=True)
class Screening:
    found: list[Start]
    prior: Floats  # of a found pair's state, which counts the pairs that were passed over
    left_out: Floats  # (sides, sides): the squared coefficient of each product of trends that was not found


def screen(posterior: Posterior, sides: Mapping[int, Side], barred: Collection[frozenset[int]]) -> Screening:
    """Weigh every pair of `sides` but the `barred`, and take those that should improve the fit most."""
    variables = list(sides)
    pairs = [(a, b) for a, b in combinations(range(len(sides)), 2) if {variables[a], variables[b]} not in barred]
    prior, left_out = prior_of(Sort.FOUND_PAIR) + ODDS_AGAINST * NO_EFFECT, np.zeros((len(sides), len(sides)))
    if not pairs:
        return Screening([], prior, left_out)
    layout, score, information = _products(posterior, sides, pairs)
    evidence = Evidence(layout, score, information)
    # The pairs that are in already show how common and how strong pairs are here.
    is_found = [block.sort == Sort.FOUND_PAIR for block in posterior.likelihood.blocks]
    known = posterior.states[is_found].sum(axis=0)
    states = evidence.states(prior + known)
    shrinkage = evidence.shrinkage(states)
    gains = layout.totals(shrinkage.estimate**2 * information / 2)

    found: list[Start] = []
    is_left = np.ones(len(pairs), dtype=bool)
    for index in np.argsort(-gains):
        if gains[index] < LEAST_GAIN or sum(start.block.width for start in found) >= COLUMNS_IN_A_ROUND:
            break
        pair = variables[pairs[index][0]], variables[pairs[index][1]]
        found.append(_surface(posterior, pair, [sides[pair[0]], sides[pair[1]]]))
        is_left[index] = False

    left_out[*np.transpose(pairs)] = (
        shrinkage.estimate[layout.widths.cumsum() - layout.widths] ** 2 * is_left * LEFT_OUT_FACTOR
    )
    return Screening(found, prior + (states[is_left] + IDLE_SHARE[Sort.FOUND_PAIR] * NO_EFFECT).sum(axis=0), left_out)


def _products(
    posterior: Posterior, sides: Mapping[int, Side], pairs: list[tuple[int, int]]
) -> tuple[Layout, Floats, Floats]:
    """The score and the information of the smoothest products of every pair, by two matrix products."""
    likelihood, near = posterior.likelihood, posterior.likelihood.latest
    tables = [(likelihood.axes[variable].points, side.table[:, :SCREENED].T.copy()) for variable, side in sides.items()]

    def sums(chunk: slice) -> list[Floats]:
        columns = np.concatenate([table.take(points[chunk], axis=1) for points, table in tables])
        squares = columns**2 * np.sqrt(near.variances[chunk])
        return [(columns * near.residuals[chunk]).dot(columns.T), squares.dot(squares.T)]

    score, information = sum_over_rows(len(likelihood.rows), sums)
    owners = np.repeat(np.arange(len(tables)), [len(table) for _, table in tables])
    numbers = np.full((len(tables), len(tables)), -1)
    numbers[*np.transpose(pairs)] = np.arange(len(pairs))
    pair_of_cell = numbers[np.ix_(owners, owners)].ravel()
    cells = np.argsort(pair_of_cell, kind="stable")[np.count_nonzero(pair_of_cell < 0) :]

    roughness = np.concatenate([side.roughness[:SCREENED] for side in sides.values()])
    widths, sorts = np.bincount(pair_of_cell[cells]), np.full(len(pairs), Sort.FOUND_PAIR)
    layout = Layout(np.outer(roughness, roughness).take(cells), widths, sorts)
    return layout, score.take(cells) / posterior.design_effect, information.take(cells) / posterior.design_effect


def _surface(posterior: Posterior, pair: tuple[int, int], sides: list[Side]) -> Start:
    """As many products as the pair's evidence can support."""
    near, (first, second) = posterior.likelihood.latest, (side.table for side in sides)
    axes = posterior.likelihood.axes[pair[0]], posterior.likelihood.axes[pair[1]]
    score = (first.T @ cross_table(*axes, near.residuals) @ second).ravel() / posterior.design_effect
    information = (first.T**2 @ cross_table(*axes, near.variances) @ second**2).ravel() / posterior.design_effect
    roughness = np.outer(*(side.roughness for side in sides)).ravel()
    evidence = Evidence(Layout(roughness, np.array([len(score)]), np.array([Sort.FOUND_PAIR])), score, information)
    variance = evidence.shrinkage(evidence.states(prior_of(Sort.FOUND_PAIR), rounds=1)).variance

    freedom = variance * information
    kept = np.argsort(-freedom)[: np.clip(np.count_nonzero(freedom > 3 * LEAST_FREEDOM), 1, COLUMNS_IN_A_ROUND)]
    block = product_block(Sort.FOUND_PAIR, pair, sides, np.array(np.divmod(kept, second.shape[1])))
    return Start(block, np.zeros(len(kept)), variance[kept] / posterior.design_effect)
