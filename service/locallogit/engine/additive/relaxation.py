"""What the fit would have been with some coefficients all but unshrunk, worked out without the training rows.

Shrinkage is right on average over the terms, but a contrast asks about one chosen term. Among idle columns a real
effect is drawn too far towards zero for its interval to hold it, and no effect gets an interval that always does.
A weak confounder that is shrunk is only partly adjusted for.
"""

from dataclasses import dataclass

import numpy as np

from locallogit.arrays import Booleans, Floats
from locallogit.engine.solver.newton import invert


@dataclass(frozen=True)
class Relaxation:
    information: Floats
    meat: Floats  # the variance of the score
    ridge: Floats
    prior_meat: Floats  # what shrinkage, and the doubt about it, add to that variance's diagonal
    weak_ridge: Floats  # of each coefficient, once it is relaxed
    is_plain: Booleans  # a trend, a gap or one of few levels. These are always relaxed: they may be confounders.

    def relaxed(self, coefficients: Floats, chosen: Booleans) -> tuple[Floats, Floats]:
        """The coefficients after one step of Newton's method, and the root of their covariance."""
        chosen = chosen | self.is_plain
        ridge = np.where(chosen, self.weak_ridge, self.ridge)
        covariance = invert(self.information + np.diag(ridge))
        step = covariance @ ((self.ridge - ridge) * coefficients)
        return coefficients + step, root_of(covariance, self.meat, np.where(ridge < self.ridge, ridge, self.prior_meat))


def root_of(covariance: Floats, meat: Floats, prior_meat: Floats) -> Floats:
    """L, where LLᵀ is the sandwich covariance @ (meat + diag(prior_meat)) @ covariance."""
    jitter = 1e-10 * (meat.diagonal() + prior_meat)
    return np.asarray(covariance @ np.linalg.cholesky(meat + np.diag(prior_meat + jitter)))
