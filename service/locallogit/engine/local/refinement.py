"""Build a surface: add exact fits where the spline is in doubt, then test it against fresh ones."""

from collections.abc import Iterator
from dataclasses import astuple, dataclass, replace

import numpy as np

from locallogit import progress
from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.local.neighbours import distance_factors, expand, squared_distances
from locallogit.engine.local.sample import Sample
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.spline import Spline
from locallogit.engine.local.surface import CHUNK_PAIRS, Patch, Surface
from locallogit.engine.local.vertices import ExactOutputs, Vertices

PROBES = 8_000  # places in a patch where a query is likely
CHECKS = 100
PATCH_VERTICES = 500  # a spline's cost grows as their cube, so a patch that needs more is halved
MAX_VERTICES = (2_000, 16_000)  # along one term, and along several
MAX_PAIRS = 2e9  # of a vertex and a row: about half a minute
MAX_COVARIATES = 12
MAX_GROUPS = 50
MAX_ROUNDS = 12
CAUTION = 0.18  # in simulations, the true error was at worst five times the estimate


@dataclass(frozen=True)
class Verdict:
    checked_points: int
    covered_share: float  # of all rows
    max_error: float


class _Region:
    """A box of one group's queries: its vertices so far, and the probes that show where more are needed."""

    def __init__(self, exact: ExactOutputs, box: Floats, tolerance: float, share: float, budget: float) -> None:
        self.exact, self.box, self.tolerance, self.share, self.budget = exact, box, tolerance, share, budget
        self.probes = exact.likely_points(box, PROBES)
        self.positions = exact.smoother.positions(self.probes.columns)
        self.nearest, self.distance = np.zeros(PROBES, dtype=np.intp), np.full(PROBES, np.inf)
        self.found: list[Vertices] = []

    def add(self, vertices: Vertices) -> None:
        added, before = vertices.positions.T, sum(len(found.radii) for found in self.found)
        factors, length = distance_factors(added).T, max(CHUNK_PAIRS // len(vertices.radii), 64)
        for some in (slice(start, start + length) for start in range(0, PROBES, length)):
            nearest = (expand(self.positions[:, some]).T @ factors).argmin(axis=1)
            distance = np.linalg.norm(self.positions[:, some] - added[:, nearest], axis=0)
            np.copyto(self.nearest[some], before + nearest, where=distance < self.distance[some])
            np.minimum(self.distance[some], distance, out=self.distance[some])
        self.found.append(vertices)

    def spread_out(self, count: int) -> Integers:
        """Probes, each as far as can be from the vertices and from those before it."""
        positions, distance = self.positions[:, :4_000], self.distance[:4_000] ** 2
        chosen: list[int] = []
        while len(chosen) < count and distance.any():
            chosen.append(int(distance.argmax()))
            distance = np.minimum(distance, squared_distances(positions, positions[:, chosen[-1:]])[0])
        return np.array(chosen, dtype=np.intp)

    def patch(self) -> tuple[Patch, Booleans]:
        """The surface as it stands, and the vertices about which more vertices could help."""
        found = Vertices.joined(self.found)
        vertices, outputs, (count, dimensions) = found.positions.T.copy(), found.outputs.T, found.positions.shape
        if dimensions == 0:
            constant = Spline(vertices, np.zeros(outputs.shape), outputs)
            return Patch(constant, found.is_safe * np.ones((2, 1)), self.exact.covariates, self.box), found.is_safe
        spline, left_out = Spline.through(vertices, outputs, found.is_safe)
        squares = squared_distances(vertices, vertices)
        around = np.argpartition(squares, min(2 * dimensions + 2, count - 1), axis=1)[:, : 2 * dimensions + 3]
        spacing = np.sort(np.sqrt(np.take_along_axis(squares, around, axis=1)))[:, : 2 * dimensions + 1].sum(axis=1)
        spacing /= 2 * dimensions
        # Leaving a vertex out shows the error at one spacing from the others; nearer in, it shrinks about in step.
        doubt = self.exact.error(left_out, outputs)[:, around].max(axis=2)
        trusted = spacing * np.minimum(CAUTION * self.tolerance / (doubt + 1e-300), 0.9)
        # Across a good part of a window the rows change, and the fit may do anything.
        trusted = np.minimum(trusted, np.minimum(found.radii, 2 * self.exact.typical_radius) / 3)
        is_crowded = np.bincount(self.nearest, minlength=count) >= PROBES / 200
        hopeful = (np.isfinite(doubt[0]) | (found.is_safe & is_crowded)) & (spacing > 2e-3 * found.radii)
        return Patch(spline, trusted, self.exact.covariates, self.box), hopeful

    def wanted(self, patch: Patch, hopeful: Booleans) -> Integers:
        """For each vertex that leaves probes uncovered, the farthest of them; the neediest first, and none twice."""
        dimensions, count = patch.spline.vertices.shape
        # The bias check is much the rougher. If it is out of reach, the surface can still serve the plain interval.
        for trusted in patch.trusted[::-1]:
            shortfall = np.where(hopeful[self.nearest], self.distance / (trusted[self.nearest] + 1e-100), 0)
            if count < PATCH_VERTICES / 2 or np.quantile(shortfall, 0.4) ** (dimensions / 1.5) < self.budget / count:
                break
        else:
            return np.arange(0)
        uncovered = np.flatnonzero(shortfall >= 1)
        uncovered = uncovered[np.argsort(-self.distance[uncovered])]
        _, first, need = np.unique(self.nearest[uncovered], return_index=True, return_counts=True)
        order = np.argsort(-need, kind="stable")
        wanted = uncovered[first[order][need[order] * self.share > 0.05]]  # or else too few queries would gain
        squares = squared_distances(self.positions[:, wanted], self.positions[:, wanted])
        return np.asarray(wanted[~np.tril(squares < 0.5 * self.distance[wanted, None] ** 2, -1).any(axis=1)])

    def halves(self) -> Iterator["_Region"]:
        axis = int(np.subtract(*np.quantile(self.positions, [0.9, 0.1], axis=1)).argmax())
        term, found = self.exact.smoother.terms[axis], Vertices.joined(self.found)
        cut = np.quantile(self.probes.columns[term], [0.25, 0.5, 0.75]).mean()
        is_low = found.positions[:, axis] * self.exact.smoother.scale[axis] <= cut
        low_share = float(np.mean(self.probes.columns[term] <= cut))
        for side, is_inside, share in ((1, is_low, low_share), (0, ~is_low, 1 - low_share)):
            box = self.box.copy()
            box[side, term] = cut
            half = _Region(self.exact, box, self.tolerance, self.share * share, self.budget / 2)
            if is_inside.any():
                half.add(found.take(np.flatnonzero(is_inside)))
            yield half

    def verified(self, patch: Patch) -> tuple[Patch, Verdict]:
        """Against fresh exact fits. So few do not find the very worst place, so they must pass with a margin."""
        points = self.exact.likely_points(self.box, max(int(CHECKS * self.share**0.5), 24))
        outputs, nearest, distance = patch.spline(self.exact.smoother.positions(points.columns))
        found = self.exact.at(points)
        errors = np.where(found.is_plain, self.exact.error(outputs, found.outputs.T), np.inf)
        covered = distance < patch.trusted[:, nearest]
        passed = (np.where(covered, errors, 0) <= 0.7 * self.tolerance).all(axis=1, keepdims=True)
        covered &= passed
        verdict = Verdict(len(points), self.share * covered[1].mean(), float(errors[covered].max(initial=0)))
        return replace(patch, trusted=patch.trusted * passed), verdict

    def patches(self) -> Iterator[tuple[Patch, Verdict]]:
        first_count = 16 if self.found else 64 * 3 ** min(max(len(self.positions) - 1, 0), 1)
        wanted = self.spread_out(first_count)
        for _ in range(MAX_ROUNDS):
            if len(wanted):
                self.add(self.exact.at(self.probes.take(wanted)))
            patch, hopeful = self.patch()
            wanted, count = self.wanted(patch, hopeful), len(hopeful)
            if len(wanted) <= count // 100 or count >= self.budget:
                break
            if count > PATCH_VERTICES and self.budget > 2 * PATCH_VERTICES:
                for index, half in enumerate(self.halves()):
                    with progress.part(index, 2):
                        finished = list(half.patches())
                    yield from finished
                return
        yield self.verified(patch)


@np.errstate(over="ignore", invalid="ignore")
def build_surface(sample: Sample, smoother: Smoother, tolerance: float, *, check: bool) -> tuple[Surface, Verdict]:
    """Groups that are too many, or have too many covariates or no spread, are left to exact fits. So is the uniform
    kernel, whose fit jumps at every row."""
    groups, patches, verdicts = [], [], [Verdict(0, 0.0, 0.0)]
    largest = sorted(sample.by_group.items(), key=lambda item: -item[1].size)[
        : MAX_GROUPS * (smoother.kernel != "uniform")
    ]
    for index, (group, rows) in enumerate(largest):
        exact, share = ExactOutputs(rows, smoother, check), rows.size / sample.size
        if len(exact.covariates) <= MAX_COVARIATES and np.ptp(exact.box, axis=0)[list(smoother.terms)].all():
            affordable = max(MAX_PAIRS / len(rows), MAX_VERTICES[0])
            budget = min(MAX_VERTICES[len(smoother.terms) > 1] * share**0.5, affordable)
            with progress.part(index, len(largest)):
                for patch, verdict in _Region(exact, exact.box, tolerance, share, budget).patches():
                    groups.append(group)
                    patches.append(patch)
                    verdicts.append(verdict)
    checked, covered, errors = zip(*map(astuple, verdicts), strict=True)
    return Surface(smoother, patches, np.array(groups, dtype=np.intp)), Verdict(sum(checked), sum(covered), max(errors))
