"""Answer queries from a surface through exact fits, wherever that is known to be close enough."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.estimates import Estimates
from locallogit.engine.local.intervals import Margins
from locallogit.engine.local.sample import Points, members
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.spline import Spline
from locallogit.threads import map_in_threads

WIDEST_CRITICAL_VALUE = 2.576  # the tolerance is held for intervals up to 99%
CHUNK_PAIRS = 2**16
SPLINE_ARRAYS, PATCH_ARRAYS = ("vertices", "weights", "trend"), ("trusted", "covariates", "box")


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
    parts = np.add.reduce(outputs[2:].reshape(2, size + 1, size, rows.shape[1])[:fits] * rows, axis=2)
    values = parts[:, 0] if offset is None else parts[:, 0] + offset
    errors = np.sqrt(np.add.reduce(np.square(parts[:, 1:]), axis=1))
    return np.array([values[0], errors[0], *margins.limits(values[0], errors[0], values[-1], errors[-1])])


@dataclass(frozen=True)
class Patch:
    """The surface over one box of one `match` group."""

    spline: Spline
    trusted: Floats  # how far from each vertex the spline may answer: without the bias check, and with it
    covariates: Integers  # the unsmoothed columns that vary in the group
    box: Floats  # (2, columns, 1): the range of each column that it answers for

    def answer(self, smoother: Smoother, points: Points, margins: Margins) -> tuple[Floats, Booleans]:
        """Log-odds, error, low, high, neighbours and effective size; and which points they hold for."""
        outputs, nearest, distance = self.spline(smoother.positions(points.columns))
        numbers = read_outputs(outputs, covariate_rows(points, self.covariates), points.offset, margins)
        trusted = self.trusted[int(margins.check_value is not None)]
        return np.concatenate([numbers, outputs[:2]]), distance < trusted[nearest]


@dataclass(frozen=True)
class Surface:
    smoother: Smoother
    patches: list[Patch]
    groups: Integers  # of each patch

    @cached_property
    def _boxes(self) -> tuple[Floats, Floats]:
        low, high = np.stack([patch.box for patch in self.patches], axis=2)
        return low, high

    def _inside(self, points: Points) -> Booleans:
        """Shape (patches, points)."""
        columns, (low, high) = points.columns[:, None], self._boxes
        inside: Booleans = np.logical_and.reduce((columns >= low) & (columns <= high))
        return inside if points.groups is None else inside & (points.groups == self.groups[:, None])

    def answer(self, points: Points, margins: Margins) -> tuple[Estimates, Booleans]:
        """The estimates, and which of them hold."""
        if len(points) == 1 and self.patches and (inside := self._inside(points))[owner := inside.argmax(), 0]:
            numbers, covered = self.patches[owner].answer(self.smoother, points, margins)
        else:
            numbers, covered = self._answer_many(points, margins)
        codes = np.zeros((2, len(covered)), dtype=np.uint8)
        log_odds, error, low, high = numbers[0], numbers[1], numbers[2], numbers[3]  # sooner than by unpacking
        return Estimates(log_odds, error, low, high, codes[0], codes[1], np.rint(numbers[4]), numbers[5]), covered

    def _answer_many(self, points: Points, margins: Margins) -> tuple[Floats, Booleans]:
        count = len(points)
        numbers, covered, owners = np.zeros((6, count)), np.zeros(count, dtype=bool), np.full(count, -1, dtype=np.int16)
        if not self.patches:
            return numbers, covered
        length = 16 * CHUNK_PAIRS // len(self.patches)
        for start in range(0, count, length):
            inside = self._inside(points.take(slice(start, start + length)))
            patches, rows = np.divmod(np.flatnonzero(inside), inside.shape[1])
            owners[start + rows[::-1]] = patches[::-1]  # on a border, the first patch answers

        def fill(task: tuple[Patch, Integers]) -> None:
            patch, rows = task
            numbers[:, rows], covered[rows] = patch.answer(self.smoother, points.take(rows), margins)

        tasks = [
            (patch, some)
            for owner, rows in members(owners).items()
            if owner >= 0 and (patch := self.patches[owner])
            for some in np.array_split(rows, len(rows) * (patch.trusted.shape[1] + 16) // CHUNK_PAIRS + 1)
        ]
        map_in_threads(fill, tasks, parallel=count > 2_000)
        return numbers, covered

    def to_arrays(self, prefix: str) -> dict[str, Floats | Integers]:
        arrays: dict[str, Floats | Integers] = {f"{prefix}.groups": self.groups}
        for number, patch in enumerate(self.patches):
            arrays |= {f"{prefix}.{number}.{name}": getattr(patch.spline, name) for name in SPLINE_ARRAYS}
            arrays |= {f"{prefix}.{number}.{name}": getattr(patch, name) for name in PATCH_ARRAYS}
        return arrays

    @staticmethod
    def from_arrays(smoother: Smoother, arrays: dict[str, np.ndarray], prefix: str) -> "Surface":
        def patch(number: int) -> Patch:
            spline = Spline(*(arrays[f"{prefix}.{number}.{name}"] for name in SPLINE_ARRAYS))
            return Patch(spline, *(arrays[f"{prefix}.{number}.{name}"] for name in PATCH_ARRAYS))

        groups = arrays[f"{prefix}.groups"]
        return Surface(smoother, [patch(number) for number in range(len(groups))], groups)
