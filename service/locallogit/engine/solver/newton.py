"""Newton's method (IRLS) with step control, for a batch of logistic fits at once."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers

MAX_VARIANCE_INFLATION = 1e12  # past this, rounding hides the score in some direction


class LikelihoodBatch(Protocol):
    """What the solver needs of some likelihoods; see `Likelihoods`."""

    @property
    def reach(self) -> Floats: ...

    def derivatives(self, coefficients: Floats, fits: Integers | slice, /) -> tuple[Floats, Floats]: ...

    def jeffreys_derivatives(
        self, coefficients: Floats, covariance: Floats, fits: Integers | slice, /
    ) -> tuple[Floats, Floats]: ...


@dataclass(frozen=True)
class Solution:
    """One entry for each fit.

    Without a penalty, `converged` proves that the data are not separated: a Newton step that moves no row's
    log-odds by 1 yields positive multipliers that balance the signed rows, and Stiemke's lemma does the rest.
    """

    coefficients: Floats
    covariance: Floats  # the inverse information (ridge included), zero for columns that were not free
    converged: Booleans


def invert(information: Floats, free: Booleans | None = None, subspace: Floats | None = None) -> Floats:
    """Invert each matrix over its free columns or a subspace. A singular one gives huge entries, and never fails."""
    if subspace is not None:
        return subspace @ invert(subspace.mT @ information @ subspace) @ subspace.mT
    scale = 1 / np.sqrt(np.abs(information.diagonal(axis1=-2, axis2=-1)) + 1e-150)
    if free is not None:
        scale *= free
    scales = scale[..., :, None] * scale[..., None, :]
    correlations = information * scales
    diagonal = np.einsum("...ii->...i", correlations)
    diagonal[:] = 1
    try:
        return np.linalg.inv(correlations) * scales
    except np.linalg.LinAlgError:
        diagonal += 3e-14
        return np.linalg.inv(correlations) * scales


def maximise(
    likelihoods: LikelihoodBatch,
    start: Floats,
    *,
    free: Booleans | None = None,
    subspace: Floats | None = None,
    ridge: Floats | None = None,
    firth: bool = False,
    tolerance: float = 1e-8,
    longest: float = 0.5,
    flat: float = 1e-9,
    max_steps: int = 200,
) -> Solution:
    """Maximise each likelihood from `start`, which has shape (fits, columns).

    A column that is not `free` keeps its starting value: 0 for an aliased column, 1 for an offset. In place of
    `free`, a `subspace` of shape (fits, columns, directions) lets each fit move only along its directions. `ridge`
    holds each column's λ. A fit has converged when a step moves the log-odds by less than `tolerance`, as a weighted
    root mean square, and none by more than `longest`. It is given up when it gains less than `flat` by a long step, as
    separated data do for ever; `flat=0` says that the maximum is known to be finite.
    """
    count, size = start.shape
    reach = likelihoods.reach + np.full((count, 1), 1e-150)
    solution = Solution(start.astype(float), np.zeros((count, size, size)), np.zeros(count, dtype=bool))

    fits: Integers = np.arange(count)
    position, step, least_decrement = start.astype(float), np.zeros((count, size)), np.full(count, np.inf)
    with np.errstate(over="ignore", invalid="ignore"):
        for _ in range(max_steps):
            which = fits if len(fits) < count else slice(None)
            movable = None if free is None else free[which]
            directions = None if subspace is None else subspace[which]
            trial = position + step
            score, information = likelihoods.derivatives(trial, which)
            # Σ w·p(1 − p), given an intercept. With the ridge in it, any step would look short.
            total_variance = (information.diagonal(axis1=1, axis2=2) / reach**2).max(axis=1)
            if ridge is not None:
                score, information = score - ridge * trial, information + np.diag(ridge)
            covariance = inverse_curvature = invert(information, movable, directions)
            if firth:
                if subspace is not None:  # the penalty is still that of every column
                    covariance = invert(information)
                extra_score, extra_information = likelihoods.jeffreys_derivatives(trial, covariance, which)
                score += extra_score
                inverse_curvature = invert(information + extra_information, movable, directions)
            newton = (inverse_curvature @ score[:, :, None])[:, :, 0]
            decrement = np.abs((score * newton).sum(axis=1))

            # A step stands if it still climbs where it lands, or if it halves the least decrement yet. Either rule
            # makes sure progress, and neither needs the likelihood itself, whose logarithms would cost a third more.
            accepted = ((score * step).sum(axis=1) >= 0) | (decrement < least_decrement / 2)
            least_decrement = np.fmin(least_decrement, decrement)
            longest_move = np.vecdot(np.abs(newton), reach)
            log_odds_bound = np.vecdot(np.abs(trial), reach)
            # Where the likelihood is nearly straight, Newton's step is absurdly long.
            newton /= np.maximum(longest_move / (20 + 2 * log_odds_bound), 1)[:, None]
            position = np.where(accepted[:, None], trial, position)
            step = np.where(accepted[:, None], newton, step / 2)

            diagonal = information.diagonal(axis1=1, axis2=2)
            short = longest if flat else longest + 1e-9 * log_odds_bound  # rounding alone moves a row at 1e100
            settled = (decrement <= tolerance**2 * total_variance) & (longest_move < short)
            finished = settled | (accepted & (decrement < flat) & (longest_move >= 0.5))
            if finished.any():
                inflation = np.abs(diagonal * inverse_curvature.diagonal(axis1=1, axis2=2)).max(axis=1)
                done, going = fits[finished], ~finished
                solution.coefficients[done] = (trial + newton)[finished]
                solution.covariance[done] = covariance[finished]
                solution.converged[done] = (settled & (inflation < MAX_VARIANCE_INFLATION))[finished]
                if not going.any():
                    return solution
                fits, position, step = fits[going], position[going], step[going]
                least_decrement, reach = least_decrement[going], reach[going]
    solution.coefficients[fits] = position
    return solution
