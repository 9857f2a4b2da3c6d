"""Interpolation between scattered vertices by a polyharmonic spline: a quadratic, plus a power of r for each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.local.neighbours import distance_factors, expand, middle_and_spread, squared_distances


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
        count, dimensions = int(known.sum()), len(vertices)
        # The equations are well conditioned only about the vertices' middle, in units of their spread.
        middle, spread = middle_and_spread(vertices)
        unit = spread.max() or 1.0
        to_local = np.block([[1, np.zeros(dimensions)], [-middle / unit, np.eye(dimensions) / unit]])
        linear = expand((vertices[:, known] - middle) / unit)[:-1]
        monomials, squares = _quadratic(linear), squared_distances(linear[1:], linear[1:])
        ridge = 1e-9 * (-1 if dimensions == 1 else 1) * np.eye(len(monomials))  # vertices may not determine a quadratic
        system = np.block([[_powers(squares, np.sqrt(squares), dimensions), monomials.T], [monomials, ridge]])
        wanted = np.vstack([values[:, known].T, np.zeros((len(monomials), len(values)))])
        solved = np.linalg.solve(system, np.hstack([wanted, np.eye(len(system), count)])).T
        solution, inverse = solved[: len(values)], solved[len(values) :]
        weights, trend = np.zeros(values.shape), solution[:, count:] @ np.kron(to_local, to_local)
        weights[:, known] = solution[:, :count] / _powers(np.square([unit]), np.array([unit]), dimensions)
        left_out = np.full(values.shape, np.nan)
        with np.errstate(divide="ignore", invalid="ignore"):
            left_out[:, known] = values[:, known] - solution[:, :count] / inverse.diagonal()  # Rippa 1999
        return Spline(vertices, weights, trend), left_out

    @cached_property
    def _distance_factors(self) -> Floats:
        return distance_factors(self.vertices).T

    def nearest(self, points: Floats) -> Integers:
        """Each point's nearest vertex, without the cost of the outputs."""
        return np.asarray(expand(points).T.dot(self._distance_factors).argmin(axis=1))

    def __call__(self, points: Floats) -> tuple[Floats, Integers, Floats]:
        """The outputs at each point, its nearest vertex, and the distance to that."""
        expanded = expand(points)
        squares = expanded.T.dot(self._distance_factors)
        distances = np.sqrt(np.abs(squares, out=squares))
        outputs = self.weights.dot(_powers(squares, distances, len(points)).T)
        outputs += self.trend.dot(_quadratic(expanded[:-1]))
        nearest = distances.argmin(axis=1)
        return outputs, nearest, distances[np.arange(len(nearest)), nearest]
