"""Build a surface: add exact fits where the spline is in doubt, then test it against fresh ones."""

from dataclasses import dataclass, replace

import numpy as np

from locallogit import progress
from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.local.fitting import basis_for, exact_readings
from locallogit.engine.local.intervals import Margins
from locallogit.engine.local.neighbours import squared_distances
from locallogit.engine.local.sample import Points, Sample
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.spline import Spline
from locallogit.engine.local.surface import WIDEST_CRITICAL_VALUE, Patch, Surface, covariate_rows, read_outputs
from locallogit.engine.metrics import expit

PROBES = 20_000  # places where a query is likely
MAX_VERTICES = 2_000
MAX_COVARIATES = 12
MAX_GROUPS = 50
MAX_ROUNDS = 16
WIDEST = Margins("sandwich", WIDEST_CRITICAL_VALUE, WIDEST_CRITICAL_VALUE)
SAFE_EVENTS = 12  # effective; well clear of the 5 at which a flag is raised
SAFE_ERROR = 0.7  # a log-odds less certain than this rests on so few events that a nearby window may be separated
CAUTION = 0.8  # found by simulation: the true error then stays under the tolerance with room to spare


@dataclass(frozen=True)
class Verdict:
    checked_points: int
    covered_points: int
    max_error: float


class _Builder:
    """One group's vertices so far, and the probes that show where more are needed."""

    def __init__(self, sample: Sample, smoother: Smoother, tolerance: float, check: bool, probes: int) -> None:
        self.sample, self.smoother, self.tolerance = sample, smoother, tolerance
        self.basis = basis_for(sample, smoother, check=check)
        self.random, self.caution = np.random.default_rng(0), CAUTION
        columns = sample.points.columns
        self.box = np.array([columns.min(axis=1), columns.max(axis=1)])[:, :, None]
        varies = (self.box[0] < self.box[1])[:, 0]
        varies[list(smoother.terms)] = False
        self.covariates = np.flatnonzero(varies)
        self.rows = sample.thinned(probes).points
        extremes = [extreme(columns[column]) for column in self.covariates for extreme in (np.argmin, np.argmax)]
        typical = self.random.integers(len(sample), size=16 if extremes or self.rows.offset is not None else 1)
        self.cases = sample.take(np.array([*extremes, *typical]))
        self.probes = self.likely_points(probes)
        self.positions = smoother.positions(self.probes.columns)
        self.nearest, self.distance = np.zeros(probes, dtype=np.intp), np.full(probes, np.inf)
        size = 1 + len(self.covariates)
        self.vertices, self.outputs = np.empty((len(smoother.terms), 0)), np.empty((2 + 2 * size * (size + 1), 0))
        self.is_plain = np.empty(0, dtype=bool)

    def likely_points(self, count: int) -> Points:
        """Training rows, half of them moved a little, since queries also fall between tied values and beyond clumps."""
        points, terms = self.rows.take(self.random.integers(len(self.rows), size=count)), list(self.smoother.terms)
        moves = self.random.choice([0, 0.1, 0.5], count, p=[0.5, 0.4, 0.1]) * self.random.normal(
            size=(len(terms), count)
        )
        points.columns[terms] = np.clip(points.columns[terms] + moves, *self.box[:, terms])
        return points

    def exact_outputs(self, points: Points) -> tuple[Floats, Booleans]:
        """What the spline interpolates (see `read_outputs`), and whether each window is clear of every flag."""
        basis, size = self.basis, 1 + len(self.covariates)
        columns = points.columns.copy()
        columns[self.covariates] = 0
        points = replace(points, columns=columns, offset=None if points.offset is None else 0 * points.offset)
        outputs, is_plain = np.empty((len(self.outputs), len(points))), np.empty(len(points), dtype=bool)
        for reading in exact_readings(self.sample, self.smoother, basis, points, "sandwich"):
            fits, windows = reading.fits, reading.windows
            readers = np.zeros((len(windows), size, basis.size))
            readers[:, 0] = reading.design.T
            readers[:, np.arange(1, size), [basis.monomials.index((column,)) for column in self.covariates]] = 1
            both = [(fits.coefficients, fits.covariance), (fits.check_coefficients, fits.check_covariance)]
            parts = [fits.neighbors[windows, None], fits.effective_n[windows, None]]
            for coefficients, covariance in both if basis.size > basis.model_size else both[:1] * 2:
                reader = readers[:, :, : coefficients.shape[1]]
                variances, axes = np.linalg.eigh(np.nan_to_num(reader @ covariance[windows] @ reader.mT))
                root = axes * np.sqrt(np.maximum(variances, 0))[:, None] @ axes.mT
                parts += [np.vecdot(reader, coefficients[windows, None]), root.reshape(len(windows), -1)]
            outputs[:, reading.queries] = np.hstack(parts).T
            answerable = np.all([reading.answerable(reader.T) for reader in readers.swapaxes(0, 1)], axis=0)
            is_plain[reading.queries] = answerable & (fits.flags == 0)[windows] & (fits.events >= SAFE_EVENTS)[windows]
        return outputs, is_plain & np.isfinite(outputs).all(axis=0)

    def for_each_case(self, outputs: Floats) -> Floats:
        """Shape (4, cases, points): the numbers that `outputs` give for typical and extreme covariates."""
        count = outputs.shape[1]
        cases = self.cases.points.take(np.repeat(np.arange(len(self.cases)), count))
        rows, tiled = covariate_rows(cases, self.covariates), np.tile(outputs, len(self.cases))
        return read_outputs(tiled, rows, cases.offset, WIDEST).reshape(4, -1, count)

    def error(self, outputs: Floats, exact: Floats) -> Floats:
        found, wanted = (expit(self.for_each_case(values)[[0, 2, 3]]) for values in (outputs, exact))
        return np.asarray(np.nan_to_num(np.abs(found - wanted).max(axis=(0, 1)), nan=np.inf))

    def add(self, points: Points, exact: tuple[Floats, Booleans] | None = None) -> None:
        outputs, is_plain = exact or self.exact_outputs(points)
        if len(self.covariates):
            errors = self.for_each_case(outputs)[1]
            is_plain = is_plain & (np.median(errors, axis=0) < SAFE_ERROR) & (errors.max(axis=0) < 3 * SAFE_ERROR)
        added = self.smoother.positions(points.columns)
        for start in range(0, len(self.nearest), 1024):
            some = slice(start, start + 1024)
            squares = squared_distances(added, self.positions[:, some])
            distance = np.sqrt(squares.min(axis=1))
            closer = distance < self.distance[some]
            self.nearest[some][closer] = len(self.is_plain) + squares[closer].argmin(axis=1)
            self.distance[some][closer] = distance[closer]
        self.vertices, self.outputs = np.hstack([self.vertices, added]), np.hstack([self.outputs, outputs])
        self.is_plain = np.append(self.is_plain, is_plain)

    def spread_out(self, count: int) -> Integers:
        """Probes, each as far as can be from those before it."""
        chosen, distance = [0], np.full(len(self.nearest), np.inf)
        while len(chosen) < count:
            distance = np.minimum(distance, squared_distances(self.positions, self.positions[:, chosen[-1:]])[0])
            if not distance.any():
                break
            chosen.append(int(distance.argmax()))
        return np.array(chosen)

    def patch(self) -> tuple[Patch, Booleans]:
        """The surface as it stands, and the vertices about which more vertices could help."""
        dimensions, count = self.vertices.shape
        if dimensions == 0:
            constant = Spline(self.vertices, np.zeros(self.outputs.shape), self.outputs)
            return Patch(constant, self.is_plain * 1.0, self.covariates, self.box), self.is_plain
        spline, left_out = Spline.through(self.vertices, self.outputs, self.is_plain)
        squares = squared_distances(self.vertices, self.vertices)
        around = np.argpartition(squares, min(2 * dimensions + 2, count - 1), axis=1)[:, : 2 * dimensions + 3]
        gaps = np.sort(np.sqrt(np.take_along_axis(squares, around, axis=1)), axis=1)
        spacing = gaps[:, 1 : 2 * dimensions + 1].mean(axis=1)
        # Leaving a vertex out shows the error at one spacing from the others; nearer in, it shrinks at least in step.
        doubt = self.error(left_out, self.outputs)[around].max(axis=1)
        trusted = spacing * np.minimum(self.caution * self.tolerance / (doubt + 1e-300), 0.9)
        trusted = np.where(np.isfinite(doubt), np.maximum(trusted, 1e-6 * spacing), 0)
        is_crowded = np.bincount(self.nearest, minlength=count) >= 40
        return Patch(spline, trusted, self.covariates, self.box), np.isfinite(doubt) | (self.is_plain & is_crowded)

    def wanted(self, patch: Patch, hopeful: Booleans) -> Integers:
        """For each vertex that leaves probes uncovered, the farthest of them; the neediest first, and none twice."""
        uncovered = np.flatnonzero((self.distance >= patch.trusted[self.nearest]) & (self.distance > 0))
        uncovered = uncovered[np.argsort(-self.distance[uncovered])]
        vertices, first, need = np.unique(self.nearest[uncovered], return_index=True, return_counts=True)
        order = np.argsort(-need, kind="stable")
        wanted = uncovered[first[order][(hopeful[vertices] & (need >= 2))[order]]]
        squares = squared_distances(self.positions[:, wanted], self.positions[:, wanted])
        return np.asarray(wanted[~np.tril(squares < 0.5 * self.distance[wanted, None] ** 2, -1).any(axis=1)])

    def refined(self, most: int) -> Patch:
        for round_number in range(MAX_ROUNDS):
            patch, hopeful = self.patch()
            wanted = self.wanted(patch, hopeful)[: max(most - len(self.is_plain), 0)]
            if len(wanted) <= len(self.is_plain) // 50:
                return patch
            with progress.part(round_number, MAX_ROUNDS):
                self.add(self.probes.take(wanted))
        return self.patch()[0]

    def build(self, most: int, checks: int) -> tuple[Patch, Verdict]:
        dimensions = len(self.smoother.terms)
        self.add(self.probes.take(self.spread_out(min(16 * 3 ** max(dimensions - 1, 0), most // 4))))
        while True:
            patch, points = self.refined(most), self.likely_points(checks)
            exact, is_plain = self.exact_outputs(points)
            outputs, nearest, distance = patch.spline(self.smoother.positions(points.columns))
            covered = distance < patch.trusted[nearest]
            worst = float(
                np.where(is_plain, self.error(outputs, exact), np.inf if dimensions else 0)[covered].max(initial=0)
            )
            # A few hundred points do not find the very worst place, so they must pass with a margin.
            if worst <= 0.6 * self.tolerance:
                return patch, Verdict(checks, int(covered.sum()), worst)
            self.caution /= 2
            if self.caution < CAUTION / 16:
                return replace(patch, trusted=0 * patch.trusted), Verdict(checks, 0, 0.0)


def build_surface(sample: Sample, smoother: Smoother, tolerance: float, *, check: bool) -> tuple[Surface, Verdict]:
    """Groups too small or too many for a surface of their own are left to exact fits."""
    patches, verdicts = {}, [Verdict(0, 0, 0.0)]
    largest = sorted(sample.by_group.items(), key=lambda item: -item[1].size)[:MAX_GROUPS]
    for index, (group, rows) in enumerate(largest):
        share = rows.size / sample.size
        builder = _Builder(rows, smoother, tolerance, check, max(int(PROBES * share), 500))
        if len(builder.covariates) <= MAX_COVARIATES and np.ptp(builder.positions, axis=1).all():
            with progress.part(index, len(largest)):
                most = max(int(MAX_VERTICES * share**0.5), 200)
                patches[group], verdict = builder.build(most, max(int(128 * share), 32))
            verdicts.append(verdict)
    checked, covered, errors = zip(*(vars(verdict).values() for verdict in verdicts), strict=True)
    return Surface(smoother, patches), Verdict(sum(checked), sum(covered), max(errors))
