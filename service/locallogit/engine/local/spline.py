"""Interpolation between scattered vertices by a polyharmonic spline: a quadratic, plus a power of r for each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.local.neighbours import distance_factors, expand, squared_distances


def _powers(squares: Floats, distances: Floats, dimensions: int) -> Floats:
    """r⁵, in place. On a line, vertices lie so close together that only r³ is well conditioned."""
    if dimensions > 1:
        squares *= squares
    squares *= distances
    return squares


def _quadratic(linear: Floats) -> Floats:
    return (linear[:, None] * linear).reshape(len(linear) ** 2, linear.shape[1])


@dataclass(frozen=True)
class Spline:
    vertices: Floats  # (dimensions, vertices)
    weights: Floats  # (outputs, vertices)
    trend: Floats  # (outputs, monomials)

    @staticmethod
    def through(vertices: Floats, values: Floats, known: Booleans) -> tuple["Spline", Floats]:
        """The spline through the `known` columns of `values`, and what it would say at each had it not been told."""
        count, linear = np.count_nonzero(known), expand(vertices[:, known])[:-1]
        is_distinct = np.triu(np.ones((len(linear),) * 2, dtype=bool)).ravel()
        monomials = _quadratic(linear)[is_distinct]
        system = np.zeros((count + len(monomials),) * 2)
        squares = squared_distances(linear[1:], linear[1:])
        system[:count, :count] = _powers(squares, np.sqrt(squares), len(vertices))
        system[count:, :count], system[:count, count:] = monomials, monomials.T
        system[count:, count:] = 1e-12 * np.eye(len(monomials))  # vertices on a line do not determine a quadratic
        inverse = np.linalg.inv(system)
        solution = np.linalg.solve(system, np.vstack([values[:, known].T, np.zeros((len(monomials), len(values)))])).T
        weights, trend = np.zeros(values.shape), np.zeros((len(values), len(is_distinct)))
        weights[:, known], trend[:, is_distinct] = solution[:, :count], solution[:, count:]
        left_out = np.full(values.shape, np.nan)
        with np.errstate(divide="ignore", invalid="ignore"):
            left_out[:, known] = values[:, known] - solution[:, :count] / inverse.diagonal()[:count]  # Rippa 1999
        return Spline(vertices, weights, trend), left_out

    @cached_property
    def _distance_factors(self) -> Floats:
        return distance_factors(self.vertices).T

    def __call__(self, points: Floats) -> tuple[Floats, Integers, Floats]:
        """The outputs at each point, its nearest vertex, and the distance to that."""
        expanded = expand(points)
        squares = expanded.T @ self._distance_factors
        distances = np.sqrt(np.abs(squares, out=squares))
        nearest = distances.argmin(axis=1)
        powers = _powers(squares, distances, len(points))
        outputs = self.weights @ powers.T + self.trend @ _quadratic(expanded[:-1])
        return outputs, nearest, distances[np.arange(len(nearest)), nearest]
