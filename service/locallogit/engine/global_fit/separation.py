"""Whether some direction predicts rows without error, so that the likelihood has no maximum.

In the signed design that is a direction d with z·d ≥ 0 in every row, and > 0 in some. Newton's method runs off along
it, leaving behind only the rows that overlap. The direction must be zero on those, so the search repeats in their
null space, until it ends in a proof: convergence, or a d that is positive on every row left.
"""

from dataclasses import dataclass

import numpy as np

from locallogit.arrays import Booleans, Floats
from locallogit.engine.global_fit.basis import FAR, reins
from locallogit.engine.global_fit.likelihood import Likelihood
from locallogit.engine.global_fit.matrix import SplitMatrix
from locallogit.engine.global_fit.relations import are_distinct, condensed, gram_of, orthogonalise
from locallogit.engine.solver.newton import maximise

CERTAIN = 8.0  # log-odds that every separated row has passed when Newton's method gives up
TIE = 1e-10  # log-odds this small, against the sizes of their terms, are zero


@dataclass(frozen=True)
class Separation:
    rows: Booleans  # those predicted without error; all of them, if the separation is complete
    directions: Floats  # (columns, directions) along which the other rows say nothing


def find_separation(likelihood: Likelihood, start: Floats, flat: float) -> Separation | None:
    """A smaller `flat` tells finer gaps from ties, and takes longer."""
    design = likelihood.design
    if likelihood.reach.max() > 50 * FAR:
        design = design.scaled_rows(reins(design))
    rows, directions = np.ones(len(design), dtype=bool), np.eye(design.columns)
    while len(design):
        solution = maximise(Likelihood(design, np.ones(len(design))), start[None], flat=flat, max_steps=100)
        if solution.converged[0]:
            return None
        log_odds = design.times(solution.coefficients[0])
        if (log_odds > 1).all():
            return Separation(rows, directions)

        null_space = _null_space(design.take(np.flatnonzero(log_odds < CERTAIN)))
        if not null_space.size:
            return None
        lengths, design = design.row_lengths(), design.mixed(null_space, np.zeros(design.columns))
        projected = design.row_lengths()
        left = projected > TIE * lengths
        if left.all():
            return None
        rows[rows.copy()] = left
        design, directions = design.take(np.flatnonzero(left)).scaled_rows(1 / projected[left]), directions @ null_space
        start = np.zeros(design.columns)
    return None


def _null_space(design: SplitMatrix) -> Floats:
    """Orthonormal directions that are zero on every row. A column of zeros is one by itself, so it keeps its slot."""
    used = design.reach() > 0
    directions = np.eye(design.columns)[:, ~used]
    if are_distinct(gram_of(design.parts())[np.ix_(used, used)]):
        return directions
    triangle = condensed(design.parts(), design.columns)[:, used]
    kept, combinations = orthogonalise(triangle, TIE / 100 * float(np.abs(triangle).max()))
    return np.hstack([directions, np.eye(design.columns)[:, used] @ np.linalg.qr(combinations[:, ~kept]).Q])
