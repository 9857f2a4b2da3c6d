"""What a global fit maximises: the log-likelihood of all rows, with its penalty."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locallogit.arrays import Floats
from locallogit.engine.global_fit.basis import GlobalBasis
from locallogit.engine.observations import Observations
from locallogit.engine.solver.likelihood import signs
from locallogit.engine.solver.newton import maximise
from locallogit.engine.solver.row_sums import ThreadedLikelihoods, row_blocks
from locallogit.threads import map_in_threads

TOLERANCE = 1e-7  # of the last step. The covariance is this close to exact, and the estimate its square.
PATIENCE = 700  # steps: a row at 1e100 holds Newton's method back for 460


@dataclass(frozen=True)
class Peak:
    coefficients: Floats
    covariance: Floats
    converged: bool


@dataclass(frozen=True)
class Objective:
    """Coefficients run over the basis. The offset's, always 1, is kept in here."""

    design: Floats  # signed, (columns, rows): the basis, then the offset if there is one
    weights: Floats
    size: int
    ridge: Floats | None = None  # each column's λ
    firth: bool = False

    @classmethod
    def of(cls, basis: GlobalBasis, observations: Observations) -> "Objective":
        rows, size, offset = len(observations), basis.mixing.shape[1], observations.offset
        design = np.empty((size + (offset is not None), rows))

        def fill(block: slice) -> None:
            basis.apply(observations.matrix[block], out=design[:size, block])
            if offset is not None:
                design[size, block] = offset[block]
            design[:, block] *= signs(observations.outcome[block])

        map_in_threads(fill, row_blocks(rows, size))
        return cls(design, observations.weights, size)

    @cached_property
    def likelihoods(self) -> ThreadedLikelihoods:
        return ThreadedLikelihoods(self.design, self.weights[None])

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
        size, offsets = self.size, len(self.design) - self.size
        solution = maximise(
            self.likelihoods,
            self._with_offset(start),
            free=np.arange(size + 1)[None] < size if offsets else None,
            subspace=None if subspace is None else np.vstack([subspace, np.zeros((offsets, subspace.shape[1]))])[None],
            ridge=None if self.ridge is None else np.append(self.ridge, np.zeros(offsets)),
            firth=self.firth,
            tolerance=tolerance,
            flat=flat,
            max_steps=max_steps,
        )
        return Peak(solution.coefficients[0, :size], solution.covariance[0, :size, :size], bool(solution.converged[0]))

    def log_likelihood(self, coefficients: Floats) -> float:
        return float(self.likelihoods.log_likelihood(self._with_offset(coefficients))[0])

    def information(self, coefficients: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return self.likelihoods.derivatives(self._with_offset(coefficients))[1][0, : self.size, : self.size]

    def value(self, coefficients: Floats) -> float:
        value = self.log_likelihood(coefficients)
        if self.ridge is not None:
            value -= float(coefficients**2 @ self.ridge) / 2
        if self.firth:
            value += np.linalg.slogdet(self.information(coefficients)).logabsdet / 2
        return value

    def misses(self, coefficients: Floats) -> Floats:
        """|y − p| for each row."""
        with np.errstate(over="ignore"):
            misses: Floats = 1 / (1 + np.exp(self._with_offset(coefficients)[0] @ self.design))
        return misses

    def _with_offset(self, coefficients: Floats) -> Floats:
        """As the solver takes them: a batch of one fit."""
        return np.append(coefficients, np.ones(len(self.design) - self.size))[None]
