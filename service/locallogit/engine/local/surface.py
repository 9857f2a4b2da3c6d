"""Answer queries from a surface through exact fits, wherever that is known to be close enough."""

from dataclasses import dataclass

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.estimates import Estimates
from locallogit.engine.local.intervals import Margins
from locallogit.engine.local.sample import Points, members
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.spline import Spline
from locallogit.engine.threads import map_in_threads

WIDEST_CRITICAL_VALUE = 2.576  # the tolerance is held for intervals up to 99%
CHUNK_PAIRS = 2**15


def covariate_rows(points: Points, covariates: Integers) -> Floats:
    rows = np.empty((1 + len(covariates), len(points)))
    rows[0], rows[1:] = 1, points.columns[covariates]
    return rows


def read_outputs(outputs: Floats, rows: Floats, offset: Floats | None, margins: Margins) -> Floats:
    """Log-odds, error, low and high, from the spline's outputs and the covariates, with points on the last axis.

    After the two counts, the outputs hold two fits, the estimate and its bias check. Each is a matrix: first the
    coefficients of the covariates, then a square root of their covariance.
    """
    size, fits = len(rows), 1 if margins.check_value is None else 2
    parts = np.einsum("fijq,jq->fiq", outputs[2:].reshape(2, size + 1, size, -1)[:fits], rows)
    values = parts[:, 0] if offset is None else parts[:, 0] + offset
    errors = np.sqrt(np.add.reduce(np.square(parts[:, 1:]), axis=1))
    return np.array([values[0], errors[0], *margins.limits(values[0], errors[0], values[-1], errors[-1])])


@dataclass(frozen=True)
class Patch:
    """The surface of one `match` group."""

    spline: Spline
    trusted: Floats  # how far from each vertex the spline may answer
    covariates: Integers  # the unsmoothed columns that vary in the group
    box: Floats  # (2, columns, 1): the range of each column that it answers for

    def answer(self, smoother: Smoother, points: Points, margins: Margins) -> tuple[Floats, Booleans]:
        """Log-odds, error, low, high, neighbours and effective size; and which points they hold for."""
        outputs, nearest, distance = self.spline(smoother.positions(points.columns))
        inside = np.logical_and.reduce((points.columns >= self.box[0]) & (points.columns <= self.box[1]))
        numbers = read_outputs(outputs, covariate_rows(points, self.covariates), points.offset, margins)
        return np.concatenate([numbers, outputs[:2]]), inside & (distance < self.trusted[nearest])


@dataclass(frozen=True)
class Surface:
    smoother: Smoother
    patches: dict[int, Patch]

    @property
    def vertices(self) -> int:
        return sum(len(patch.trusted) for patch in self.patches.values())

    def answer(self, points: Points, margins: Margins) -> tuple[Estimates, Booleans]:
        """The estimates, and which of them hold."""
        count = len(points)
        numbers, covered = np.empty((6, count)), np.zeros(count, dtype=bool)

        def fill(task: tuple[Patch, Integers | slice]) -> None:
            patch, rows = task
            with np.errstate(over="ignore", invalid="ignore"):
                numbers[:, rows], covered[rows] = patch.answer(self.smoother, points.take(rows), margins)

        tasks: list[tuple[Patch, Integers | slice]] = []
        for group, rows in ({0: None} if points.groups is None else members(points.groups)).items():
            if patch := self.patches.get(group):
                length = max(4 * CHUNK_PAIRS // (len(patch.trusted) + 16), 128)
                chunks = [
                    slice(start, start + length) for start in range(0, count if rows is None else len(rows), length)
                ]
                tasks += [(patch, chunk if rows is None else rows[chunk]) for chunk in chunks]
        if len(tasks) == 1:
            fill(tasks[0])
        else:
            map_in_threads(fill, tasks)
        status, flags = np.zeros((2, count), dtype=np.uint8)
        log_odds, error, low, high, neighbors, effective_n = numbers
        return Estimates(log_odds, error, low, high, status, flags, neighbors.round(), effective_n), covered

    def to_arrays(self, prefix: str) -> dict[str, Floats | Integers]:
        return {
            f"{prefix}.{group}.{name}": array
            for group, patch in self.patches.items()
            for name, array in {**vars(patch.spline), **vars(patch)}.items()
            if name in ("vertices", "weights", "trend", "trusted", "covariates", "box")
        }

    @staticmethod
    def from_arrays(smoother: Smoother, arrays: dict[str, np.ndarray], prefix: str) -> "Surface":
        def patch(group: int) -> Patch:
            def stored(*names: str) -> list[np.ndarray]:
                return [arrays[f"{prefix}.{group}.{name}"] for name in names]

            return Patch(Spline(*stored("vertices", "weights", "trend")), *stored("trusted", "covariates", "box"))

        groups = {int(name.split(".")[1]) for name in arrays if name.startswith(f"{prefix}.")}
        return Surface(smoother, {group: patch(group) for group in groups})
