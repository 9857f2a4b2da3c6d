"""Build a surface: add exact fits where the spline is in doubt, then test it against fresh ones."""

from dataclasses import astuple, dataclass, replace

import numpy as np

from locallogit import progress
from locallogit.arrays import Booleans, Integers
from locallogit.engine.local.neighbours import distance_factors, expand, squared_distances, typical_radius
from locallogit.engine.local.sample import Sample
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.spline import Spline
from locallogit.engine.local.surface import CHUNK_PAIRS, Patch, Surface
from locallogit.engine.local.vertices import ExactOutputs

PROBES = 20_000  # places where a query is likely
CHECKS = 128
MAX_COVARIATES = 12
MAX_GROUPS = 50
MAX_ROUNDS = 16
# Along one term and along several. In simulations the true error reached 8 and 4 times the estimated one.
CAUTION = (0.12, 0.35)
MAX_VERTICES = (1_000, 2_500)


@dataclass(frozen=True)
class Verdict:
    checked_points: int
    covered_points: int
    max_error: float


class _Builder:
    """One group's vertices so far, and the probes that show where more are needed."""

    def __init__(self, exact: ExactOutputs, tolerance: float, share: float) -> None:
        self.exact, self.smoother, self.tolerance = exact, exact.smoother, tolerance
        several = len(self.smoother.terms) > 1
        self.caution, self.most = CAUTION[several], max(int(MAX_VERTICES[several] * share**0.5), 200)
        self.checks = max(int(CHECKS * share), 32)
        self.typical_radius = typical_radius(exact.sample, self.smoother)
        self.probes = exact.likely_points(max(int(PROBES * share), 500))
        self.positions = self.smoother.positions(self.probes.columns)
        self.nearest, self.distance = np.zeros(len(self.probes), dtype=np.intp), np.full(len(self.probes), np.inf)
        self.vertices, self.outputs = self.positions[:, :0], np.empty((exact.size, 0))
        self.is_safe, self.radii = np.empty(0, dtype=bool), np.empty(0)

    def add(self, probes: Integers) -> None:
        found, added = self.exact.at(self.probes.take(probes)), self.positions[:, probes]
        factors, length = distance_factors(added).T, max(CHUNK_PAIRS // len(probes), 64)
        for some in (slice(start, start + length) for start in range(0, len(self.probes), length)):
            nearest = (expand(self.positions[:, some]).T @ factors).argmin(axis=1)
            distance = np.linalg.norm(self.positions[:, some] - added[:, nearest], axis=0)
            np.copyto(self.nearest[some], len(self.radii) + nearest, where=distance < self.distance[some])
            np.minimum(self.distance[some], distance, out=self.distance[some])
        self.vertices, self.outputs = np.hstack([self.vertices, added]), np.hstack([self.outputs, found.outputs])
        self.is_safe, self.radii = np.append(self.is_safe, found.is_safe), np.append(self.radii, found.radii)

    def spread_out(self, count: int) -> Integers:
        """Probes, each as far as can be from those before it."""
        positions = self.positions[:, : 20 * count]
        chosen, distance = [0], np.full(positions.shape[1], np.inf)
        while len(chosen) < count:
            distance = np.minimum(distance, squared_distances(positions, positions[:, chosen[-1:]])[0])
            if not distance.any():
                break
            chosen.append(int(distance.argmax()))
        return np.array(chosen)

    def patch(self) -> tuple[Patch, Booleans]:
        """The surface as it stands, and the vertices about which more vertices could help."""
        dimensions, count = self.vertices.shape
        if dimensions == 0:
            constant = Spline(self.vertices, np.zeros(self.outputs.shape), self.outputs)
            return Patch(constant, self.is_safe * 1.0, self.exact.covariates, self.exact.box), self.is_safe
        spline, left_out = Spline.through(self.vertices, self.outputs, self.is_safe)
        squares = squared_distances(self.vertices, self.vertices)
        around = np.argpartition(squares, min(2 * dimensions + 2, count - 1), axis=1)[:, : 2 * dimensions + 3]
        spacing = np.sort(np.sqrt(np.take_along_axis(squares, around, axis=1)))[:, 1 : 2 * dimensions + 1].mean(axis=1)
        # Leaving a vertex out shows the error at one spacing from the others; nearer in, it shrinks about in step.
        doubt = self.exact.error(left_out, self.outputs)[around].max(axis=1)
        trusted = spacing * np.minimum(self.caution * self.tolerance / (doubt + 1e-300), 0.9)
        # Across a good part of a window the rows change, and the fit may do anything.
        trusted = np.minimum(trusted, np.minimum(self.radii, 2 * self.typical_radius) / 3)
        is_crowded = np.bincount(self.nearest, minlength=count) >= len(self.probes) / 500
        hopeful = (np.isfinite(doubt) | (self.is_safe & is_crowded)) & (spacing > 2e-3 * self.radii)
        return Patch(spline, trusted, self.exact.covariates, self.exact.box), hopeful

    def wanted(self, patch: Patch, hopeful: Booleans) -> Integers:
        """For each vertex that leaves probes uncovered, the farthest of them; the neediest first, and none twice."""
        uncovered = np.flatnonzero((self.distance >= patch.trusted[self.nearest]) & (self.distance > 0))
        uncovered = uncovered[np.argsort(-self.distance[uncovered])]
        vertices, first, need = np.unique(self.nearest[uncovered], return_index=True, return_counts=True)
        order = np.argsort(-need, kind="stable")
        wanted = uncovered[first[order][(hopeful[vertices] & (need >= 2))[order]]]
        squares = squared_distances(self.positions[:, wanted], self.positions[:, wanted])
        return np.asarray(wanted[~np.tril(squares < 0.5 * self.distance[wanted, None] ** 2, -1).any(axis=1)])

    def is_out_of_reach(self, patch: Patch) -> bool:
        """Whether even the most vertices allowed would cover few probes, as errors fall with spacing squared."""
        shortfall = np.quantile(self.distance / (patch.trusted[self.nearest] + 1e-100), 0.25)
        count = len(self.radii)
        return bool(count > self.most / 8 and shortfall > (self.most / count) ** (2 / len(self.vertices)))

    def refined(self) -> Patch:
        for round_number in range(MAX_ROUNDS):
            patch, hopeful = self.patch()
            wanted = self.wanted(patch, hopeful)[: max(self.most - len(self.radii), 0)]
            if len(wanted) <= len(self.radii) // 50 or self.is_out_of_reach(patch):
                return patch
            with progress.part(round_number, MAX_ROUNDS):
                self.add(wanted)
        return self.patch()[0]

    def build(self) -> tuple[Patch, Verdict]:
        self.add(self.spread_out(min(48 * 3 ** max(len(self.vertices) - 1, 0), self.most // 4)))
        for _ in range(3):
            patch, points = self.refined(), self.exact.likely_points(self.checks)
            outputs, nearest, distance = patch.spline(self.smoother.positions(points.columns))
            covered = np.flatnonzero(distance < patch.trusted[nearest])
            if not len(covered):
                break
            found = self.exact.at(points.take(covered))
            worst = float(np.where(found.is_plain, self.exact.error(outputs[:, covered], found.outputs), np.inf).max())
            # So few points do not find the very worst place, so they must pass with a margin.
            if worst <= 0.6 * self.tolerance:
                return patch, Verdict(self.checks, len(covered), worst)
            self.caution /= 3
        return replace(patch, trusted=0 * patch.trusted), Verdict(self.checks, 0, 0.0)


@np.errstate(over="ignore", invalid="ignore")
def build_surface(sample: Sample, smoother: Smoother, tolerance: float, *, check: bool) -> tuple[Surface, Verdict]:
    """Groups that are too many, or have too many covariates or no spread, are left to exact fits."""
    patches, verdicts = {}, [Verdict(0, 0, 0.0)]
    largest = sorted(sample.by_group.items(), key=lambda item: -item[1].size)[:MAX_GROUPS]
    for index, (group, rows) in enumerate(largest):
        exact = ExactOutputs(rows, smoother, check)
        if len(exact.covariates) <= MAX_COVARIATES and np.ptp(exact.box, axis=0)[list(smoother.terms)].all():
            with progress.part(index, len(largest)):
                patches[group], verdict = _Builder(exact, tolerance, rows.size / sample.size).build()
            verdicts.append(verdict)
    checked, covered, errors = zip(*map(astuple, verdicts), strict=True)
    return Surface(smoother, patches), Verdict(sum(checked), sum(covered), max(errors))
