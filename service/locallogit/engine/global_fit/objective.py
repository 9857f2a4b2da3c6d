"""What a global fit maximises: the log-likelihood of all rows, with its penalty."""

from dataclasses import dataclass

import numpy as np

from locallogit.arrays import Floats
from locallogit.engine.global_fit.likelihood import Likelihood
from locallogit.engine.solver.newton import maximise

TOLERANCE = 1e-7  # of the last step. The covariance is this close to exact, and the estimate its square.
PATIENCE = 700  # steps: a row at 1e100 holds Newton's method back for 460


@dataclass(frozen=True)
class Peak:
    coefficients: Floats
    covariance: Floats
    converged: bool


@dataclass(frozen=True)
class Objective:
    likelihood: Likelihood
    ridge: Floats | None = None  # each column's λ
    firth: bool = False

    @property
    def size(self) -> int:
        return self.likelihood.design.columns

    def maximise(
        self,
        start: Floats,
        subspace: Floats | None = None,
        *,
        tolerance: float = TOLERANCE,
        flat: float = 0.0,
        max_steps: int = PATIENCE,
    ) -> Peak:
        """Climb from `start`, along the columns of `subspace` if given. The default `flat` needs a finite maximum."""
        solution = maximise(
            self.likelihood,
            start[None],
            subspace=None if subspace is None else subspace[None],
            ridge=self.ridge,
            firth=self.firth,
            tolerance=tolerance,
            flat=flat,
            max_steps=max_steps,
        )
        return Peak(solution.coefficients[0], solution.covariance[0], bool(solution.converged[0]))

    def information(self, coefficients: Floats) -> Floats:
        return self.likelihood.derivatives(coefficients[None])[1][0, :, :]

    def value(self, coefficients: Floats) -> float:
        value = self.likelihood.value(coefficients)
        if self.ridge is not None:
            value -= float(coefficients**2 @ self.ridge) / 2
        if self.firth:
            value += np.linalg.slogdet(self.information(coefficients)).logabsdet / 2
        return value
