"""Interpolation between scattered vertices by a cubic polyharmonic spline, in any number of dimensions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers


def _expanded(points: Floats) -> Floats:
    """Rows 1, x and |x|²: enough for both the spline's plane and the squared distance to any vertex."""
    expanded = np.empty((len(points) + 2, points.shape[1]))
    expanded[0], expanded[1:-1] = 1, points
    np.add.reduce(points * points, out=expanded[-1])
    return expanded


@dataclass(frozen=True)
class Spline:
    vertices: Floats  # (dimensions, vertices)
    weights: Floats  # (outputs, vertices)
    plane: Floats  # (outputs, 1 + dimensions)

    @staticmethod
    def through(vertices: Floats, values: Floats, known: Booleans) -> tuple["Spline", Floats]:
        """The spline through the `known` columns of `values`, and what it would say at each had it not been told."""
        count, plane = np.count_nonzero(known), _expanded(vertices[:, known])[:-1]
        system = np.zeros((count + len(plane),) * 2)
        system[:count, :count] = sum(np.square(axis - axis[:, None]) for axis in plane) ** 1.5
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
        return np.vstack([np.square(self.vertices).sum(axis=0), -2 * self.vertices, np.ones(self.vertices.shape[1])])

    def __call__(self, points: Floats) -> tuple[Floats, Integers, Floats]:
        """The outputs at each point, its nearest vertex, and the distance to that."""
        expanded = _expanded(points)
        cubes = expanded.T @ self._distance_factors
        distances = np.sqrt(np.abs(cubes, out=cubes))
        nearest = distances.argmin(axis=1)
        cubes *= distances
        return self.weights @ cubes.T + self.plane @ expanded[:-1], nearest, distances[np.arange(len(nearest)), nearest]
