"""Exact fits divided among boxes, with a spline for each box, and how far from each vertex it can be trusted."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from locallogit.arrays import Floats, Integers
from locallogit.engine.local.neighbours import squared_distances
from locallogit.engine.local.spline import Spline
from locallogit.engine.local.surface import CHUNK_PAIRS, Patch
from locallogit.engine.local.vertices import ExactOutputs, Vertices
from locallogit.threads import map_in_threads

BOX_VERTICES = 80  # a query's cost grows with their number, and a spline's as its cube

# The share of the tolerance that a typical leave-one-out error may take, along one term and along several. Like the
# scales below it was set by simulation: past them single rows tell, and the worst errors are far from typical.
CAUTION = (0.25, 0.38)
STEADY_ERROR = 0.04  # of the log-odds, at most
STEADY_SPACING = 0.08  # radii, at least
STEADY_RADIUS = 3  # typical radii, at most


class _Cut(NamedTuple):
    axis: int
    at: float
    below: "_Cut | None"
    above: "_Cut | None"


class _Cell(NamedTuple):
    box: Floats
    members: Integers  # the vertices in the box, and their neighbours beyond it
    spline: Spline


class Mesh:
    """Arrays of shape (2, vertices) are for answers without the bias check, and with it."""

    def __init__(self, exact: ExactOutputs, vertices: Vertices, tolerance: float) -> None:
        self.exact, self.vertices, self.tolerance = exact, vertices, tolerance
        self.positions = vertices.positions.T.copy()
        self.dimensions, count = self.positions.shape
        self._boxes: list[tuple[Floats, Integers]] = []
        self._cuts = self._halve(exact.box, np.arange(count))
        self._around = np.empty((count, min(12 * self.dimensions + 3, count)), dtype=np.intp)  # itself, and the nearest
        self._distances, self._left_out = np.empty(self._around.shape), np.empty(vertices.outputs.T.shape)
        self._cells = map_in_threads(lambda box: self._cell(*box), self._boxes, parallel=count > 500)
        self.spacing = self._distances[:, 1 : 2 * self.dimensions + 1].sum(axis=1) / (2 * self.dimensions or 1)

    def __len__(self) -> int:
        return len(self.spacing)

    @cached_property
    def doubt(self) -> Floats:
        """The error to expect one spacing away from each vertex; infinite beside one that is not safe."""
        errors = self.exact.error(self._left_out, self.vertices.outputs.T)
        slopes = (errors / self._distances[:, min(1, len(self) - 1)])[:, self._around]
        # One vertex's error may be small by luck, so pool those around it; but heed any near one that stands out.
        is_known = np.isfinite(slopes)
        pooled = np.sqrt(np.square(np.where(is_known, slopes, 0)).sum(axis=2) / is_known.sum(axis=2))
        worst = slopes[..., : 2 * self.dimensions + 3].max(axis=2)
        return np.asarray(np.fmin(np.maximum(pooled, worst / 1.8) * self.spacing, np.inf))

    @cached_property
    def accurate(self) -> Floats:
        """How far from each vertex the tolerance holds. A window's radius wanders as a random walk does, so the error
        shrinks only as the square root of the distance."""
        steadiness = np.minimum(STEADY_ERROR / self.vertices.std_errors.T, 1) ** 0.35
        steadiness *= np.minimum(self.spacing / (STEADY_SPACING * self.vertices.radii), 1) ** 0.3
        steadiness *= np.minimum(STEADY_RADIUS * self.exact.typical_radius / self.vertices.radii, 1) ** 0.5
        allowed = CAUTION[self.dimensions > 1] * steadiness * self.tolerance
        return np.asarray(np.fmax(self.spacing * np.minimum(allowed / (self.doubt + 1e-300), 1) ** 2, 0))

    @cached_property
    def trusted(self) -> Floats:
        if not self.dimensions:
            return self.vertices.is_safe * np.ones((2, 1))
        return np.minimum(self.accurate, self.vertices.farthest)

    def patches(self) -> list[Patch]:
        covariates = self.exact.covariates
        return [Patch(cell.spline, self.trusted[:, cell.members], covariates, cell.box) for cell in self._cells]

    def share_out(self, points: Floats) -> list[Integers]:
        """The points in each box."""

        def descend(cut: _Cut | None, rows: Integers) -> list[Integers]:
            if cut is None:
                return [rows]
            is_below = points[cut.axis].take(rows) <= cut.at
            return descend(cut.below, rows.compress(is_below)) + descend(cut.above, rows.compress(~is_below))

        return descend(self._cuts, np.arange(points.shape[1]))

    def nearest(self, points: Floats) -> tuple[Integers, Floats]:
        """Each point's nearest vertex, among those of its box's spline, and the distance to it."""
        nearest = np.empty(points.shape[1], dtype=np.intp)
        for cell, rows in zip(self._cells, self.share_out(points), strict=True):
            for some in np.array_split(rows, len(rows) * len(cell.members) // CHUNK_PAIRS + 1):
                nearest[some] = cell.members[cell.spline.nearest(points.take(some, axis=1))]
        return nearest, np.linalg.norm(points - self.positions.take(nearest, axis=1), axis=0)

    def _halve(self, box: Floats, own: Integers) -> _Cut | None:
        if len(own) <= BOX_VERTICES:
            self._boxes.append((box, own))
            return None
        axis = int(self.positions[:, own].var(axis=1).argmax())
        low, high = np.array_split(own[np.argsort(self.positions[axis, own])], 2)
        at = float(self.positions[axis, low[-1]] + self.positions[axis, high[0]]) / 2
        below, above, smoother = box.copy(), box.copy(), self.exact.smoother
        below[1, smoother.terms[axis]] = above[0, smoother.terms[axis]] = at * smoother.scale[axis]
        return _Cut(axis, at, self._halve(below, low), self._halve(above, high))

    def _cell(self, box: Floats, own: Integers) -> _Cell:
        """Also notes the neighbours of the box's own vertices, and what the spline would say without each."""
        positions, outputs = self.positions, self.vertices.outputs
        if not self.dimensions:
            return _Cell(box, own, Spline(positions, np.zeros(outputs.T.shape), outputs.T))
        low, high = self.exact.smoother.positions(box[:, :, 0].T).T[:, :, None]
        beyond = np.square(positions - positions.clip(low, high)).sum(axis=0)
        beyond[own] = -1
        near = _least(beyond[None], 3 * self.dimensions * BOX_VERTICES)[0]
        squares = squared_distances(positions[:, near], positions[:, own])
        order = _least(squares, self._around.shape[1])
        self._around[own], self._distances[own] = near[order], np.sqrt(np.take_along_axis(squares, order, axis=1))
        members = np.union1d(own, self._around[own, : 5 * self.dimensions + 3])
        spline, left_out = Spline.through(positions[:, members], outputs[members].T, self.vertices.is_safe[members])
        self._left_out[:, own] = left_out[:, np.searchsorted(members, own)]
        return _Cell(box, members, spline)


def _least(values: Floats, count: int) -> Integers:
    """Where each row's least values are, in order."""
    places = np.argpartition(values, min(count, values.shape[1]) - 1, axis=1)[:, :count]
    return np.take_along_axis(places, np.take_along_axis(values, places, axis=1).argsort(axis=1), axis=1)
