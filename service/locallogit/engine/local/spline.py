"""Interpolation between scattered vertices by a cubic polyharmonic spline, in any number of dimensions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.local.neighbours import distance_factors, expand, squared_distances


@dataclass(frozen=True)
class Spline:
    vertices: Floats  # (dimensions, vertices)
    weights: Floats  # (outputs, vertices)
    plane: Floats  # (outputs, 1 + dimensions)

    @staticmethod
    def through(vertices: Floats, values: Floats, known: Booleans) -> tuple["Spline", Floats]:
        """The spline through the `known` columns of `values`, and what it would say at each had it not been told."""
        count, plane = np.count_nonzero(known), expand(vertices[:, known])[:-1]
        system = np.zeros((count + len(plane),) * 2)
        system[:count, :count] = squared_distances(plane[1:], plane[1:]) ** 1.5
        system[count:, :count], system[:count, count:] = plane, plane.T
        system[count:, count:] = -1e-12 * np.eye(len(plane))  # vertices on a line do not determine a plane
        inverse = np.linalg.inv(system)
        solution = values[:, known] @ inverse[:count]
        weights, left_out = np.zeros(values.shape), np.full(values.shape, np.nan)
        weights[:, known] = solution[:, :count]
        with np.errstate(divide="ignore", invalid="ignore"):
            left_out[:, known] = values[:, known] - solution[:, :count] / inverse.diagonal()[:count]  # Rippa 1999
        return Spline(vertices, weights, solution[:, count:]), left_out

    @cached_property
    def _distance_factors(self) -> Floats:
        return distance_factors(self.vertices).T

    def __call__(self, points: Floats) -> tuple[Floats, Integers, Floats]:
        """The outputs at each point, its nearest vertex, and the distance to that."""
        expanded = expand(points)
        cubes = expanded.T @ self._distance_factors
        distances = np.sqrt(np.abs(cubes, out=cubes))
        nearest = distances.argmin(axis=1)
        cubes *= distances
        return self.weights @ cubes.T + self.plane @ expanded[:-1], nearest, distances[np.arange(len(nearest)), nearest]
