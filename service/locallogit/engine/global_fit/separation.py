"""Whether some direction predicts rows without error, so that the likelihood has no maximum.

In the signed design that is a direction d with z·d ≥ 0 in every row, and > 0 in some. Newton's method runs off along
it, leaving behind only the rows that overlap. The direction must be zero on those, so the search repeats in their
null space, until it ends in a proof: convergence, or a d that is positive on every row left.
"""

from dataclasses import dataclass

import numpy as np

from locallogit.arrays import Booleans, Floats
from locallogit.engine.global_fit.basis import FAR, orthogonalise, rein_in, triangular_factor
from locallogit.engine.solver.likelihood import Likelihoods
from locallogit.engine.solver.newton import maximise
from locallogit.engine.solver.row_sums import ThreadedLikelihoods

CERTAIN = 8.0  # log-odds that every separated row has passed when Newton's method gives up
TIE = 1e-10  # log-odds this small, against the sizes of their terms, are zero


@dataclass(frozen=True)
class Separation:
    rows: Booleans  # those predicted without error; all of them, if the separation is complete
    directions: Floats  # (columns, directions) along which the other rows say nothing


def find_separation(likelihoods: Likelihoods, start: Floats, flat: float) -> Separation | None:
    """Search the design's first `len(start)` columns; a smaller `flat` tells finer gaps from ties, and takes longer."""
    design = likelihoods.design[: len(start)]
    if likelihoods.reach.max() > 50 * FAR:
        design = rein_in(design)
    rows, directions = np.ones(design.shape[1], dtype=bool), np.eye(len(design))
    while design.size:
        unweighted = ThreadedLikelihoods(design, np.broadcast_to(1.0, (1, design.shape[1])))
        solution = maximise(unweighted, start[None], flat=flat, max_steps=100)
        if solution.converged[0]:
            return None
        log_odds = solution.coefficients[0] @ design
        if (log_odds > 1).all():
            return Separation(rows, directions)

        null_space = _null_space(design, log_odds < CERTAIN)
        lengths = np.sqrt(np.einsum("jr,jr->r", design, design))
        design = null_space.T @ design
        projected = np.sqrt(np.einsum("jr,jr->r", design, design))
        left = projected > TIE * lengths
        if left.all():
            return None
        rows[rows.copy()] = left
        design, directions = design[:, left] / projected[left], directions @ null_space
        start = np.zeros(len(design))
    return None


def _null_space(design: Floats, rows: Booleans) -> Floats:
    """Orthonormal directions that are zero on the chosen rows."""
    length = max(4096, 4 * len(design))
    parts = (slice(start, start + length) for start in range(0, len(rows), length))
    triangle = triangular_factor((design[:, part][:, rows[part]] for part in parts), len(design))
    kept, combinations = orthogonalise(triangle, TIE / 100 * float(np.abs(triangle).max()))
    return np.linalg.qr(combinations[:, ~kept]).Q
