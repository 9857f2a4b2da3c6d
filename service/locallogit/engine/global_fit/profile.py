"""Refits of a global model within a subspace of its coefficients: profile limits, and likelihood ratios."""

from math import inf, nan, sqrt

import numpy as np

from locallogit.arrays import Floats
from locallogit.engine.global_fit.objective import Objective
from locallogit.engine.solver.newton import invert

MAX_ROUNDS = 100
CLOSE = 1e-4  # in standard errors. One more interpolation follows, so a limit is far closer than this.


class Profile:
    """How far an objective falls from its peak, at `estimate`. `root` is L in the estimate's covariance LLᵀ."""

    def __init__(self, objective: Objective, estimate: Floats, root: Floats) -> None:
        self._objective, self._estimate, self._root = objective, estimate, root
        self.is_large = objective.likelihood.design.step_work > 2**20  # so that its refits gain from threads
        self._height = objective.value(estimate)
        self._curvature = objective.information(estimate) + (0 if objective.ridge is None else np.diag(objective.ridge))

    def likelihood_ratio(self, subspace: Floats) -> float:
        """Twice the fall when the coefficients are confined to a subspace, or NaN if that fit fails."""
        nearest = invert(self._curvature, subspace=subspace) @ self._curvature @ self._estimate
        for start in (nearest, 0 * nearest):
            peak = self._objective.maximise(start, subspace, tolerance=1e-6)
            if peak.converged:
                return self._twice_the_fall(peak.coefficients)
        return nan

    def signed_root(self, contrast: Floats) -> float:
        """Of the likelihood ratio for contrast·β = 0. It passes a critical value just when `limits` leave out 0."""
        return float(np.sign(contrast @ self._estimate)) * sqrt(self.likelihood_ratio(self._holding(contrast)))

    def limits(self, contrast: Floats, critical: float) -> tuple[float, float]:
        """The two values of contrast·β at which the root of the likelihood ratio is `critical`, or NaN."""
        loadings, value = contrast @ self._root, contrast @ self._estimate
        std_error = np.hypot.reduce(loadings, initial=0)
        # Along this heading, the contrast moves by one standard error while the others stay near their best.
        heading = self._root @ (loadings / std_error)
        below, above = (self._distance(side * heading, self._holding(contrast), critical) for side in (-1, 1))
        return value - below * std_error, value + above * std_error

    def _twice_the_fall(self, coefficients: Floats) -> float:
        return max(2 * (self._height - self._objective.value(coefficients)), 0.0)

    def _holding(self, contrast: Floats) -> Floats:
        """Directions that leave a contrast as it is: every coefficient is free but one, which makes up for the rest."""
        pivot = np.argmax(np.abs(contrast) * np.linalg.norm(self._root, axis=1))
        subspace = np.eye(len(contrast))
        subspace[pivot] = -contrast / contrast[pivot]
        return np.delete(subspace, pivot, axis=1)

    def _distance(self, heading: Floats, subspace: Floats, critical: float) -> float:
        """How many standard errors along the heading the root of the likelihood ratio, r, reaches `critical`.

        distance / r is 1 at the estimate and changes slowly, so the secant method on that ratio needs few rounds.
        """
        rounding = 1e-15 * max(abs(self._height), 1)
        if critical**2 < 100 * rounding:  # so close to the peak, the likelihood is the parabola of Wald's interval
            return critical
        distance, inside, outside = critical, 0.0, inf
        last_r, last_ratio, least_error = 0.0, 1.0, inf
        for _ in range(MAX_ROUNDS):
            peak = self._objective.maximise(
                self._estimate + distance * heading, subspace, tolerance=1e-4, max_steps=300
            )
            r = sqrt(self._twice_the_fall(peak.coefficients)) + 1e-150
            # A refit that failed gives a fall that is too large, so it can only show that the limit is further out.
            inside, outside = (distance, outside) if r < critical else (inside, distance)
            ratio, error = distance / r, abs(r - critical)
            guess = critical * (ratio + (ratio - last_ratio) * (critical - r) / (r - last_r or nan))
            is_bracketed = inside < guess < min(outside, 100 * distance)
            if peak.converged:
                # Firth's objective can have several ridges, and r then jumps across the critical value.
                if error < CLOSE * min(critical, 1) + rounding / critical or outside - inside < 1e-8 * inside:
                    return guess if is_bracketed else distance
                heading = (peak.coefficients - self._estimate) / distance
            if is_bracketed and error < least_error / 2:
                distance = guess
            elif outside == inf:
                distance *= 4
            else:
                distance = sqrt(inside) * sqrt(outside) if inside else outside / 4
            last_r, last_ratio, least_error = r, ratio, min(least_error, error)
        return nan
