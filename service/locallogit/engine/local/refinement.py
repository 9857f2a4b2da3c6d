"""Build a surface: add exact fits where the spline is in doubt, then test it against fresh ones."""

from dataclasses import astuple, dataclass, replace

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats, Integers, joined
from locallogit.engine.local.mesh import Mesh
from locallogit.engine.local.neighbours import group_nearby, squared_distances
from locallogit.engine.local.sample import Sample
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.surface import Patch, Surface
from locallogit.engine.local.vertices import ExactOutputs, Vertices

MAX_VERTICES = (6_000, 16_000)  # along one term, and along several
MAX_PAIRS = 5e9  # of a vertex and a row: about half a minute
MAX_COVARIATES = 12
MAX_GROUPS = 50
MAX_ROUNDS = 10
GROWTH = 4  # in a round, at most: a coarse mesh overstates how fine the last must be
LEFT_EXACT = 3e-3  # of the queries: for a large mesh, another round would cost more than their exact fits
FIRST_VERTICES = 48  # for each term


@dataclass(frozen=True)
class Verdict:
    vertices: int
    checked_points: int
    covered_share: float  # of all rows
    max_error: float


def _farthest_first(positions: Floats, squares: Floats, reaches: Floats, most: int) -> Integers:
    """Choose points until each has one within its reach. `squares` are their squared distances from the vertices."""
    scale = 1 / np.square(reaches)
    shortfall, chosen = squares * scale, list[int]()
    while len(chosen) < most and shortfall[farthest := int(shortfall.argmax())] > 1:
        chosen.append(farthest)
        np.minimum(shortfall, squared_distances(positions, positions[:, farthest, None])[0] * scale, out=shortfall)
    return np.array(chosen, dtype=np.intp)


def _wanted(mesh: Mesh, probes: Floats, budget: float, share: float) -> Integers:
    """The probes that should become vertices."""
    dimensions, count, (nearest, distance) = mesh.dimensions, len(mesh), mesh.nearest(probes)
    # Beside an unsafe vertex more of them help only to trace the border, which is worth it where queries are many.
    is_crowded = np.bincount(nearest, minlength=count) >= len(nearest) / 1_000
    is_hopeful = np.isfinite(mesh.doubt[0]) | (mesh.vertices.is_safe & is_crowded)
    is_hopeful &= mesh.spacing > 2e-3 * mesh.vertices.radii
    # The bias check is much the rougher. If it is out of reach, the surface can still serve the plain interval.
    for check in (1, 0):
        shortfall = np.where(is_hopeful[nearest], distance / (mesh.trusted[check, nearest] + 1e-100), 0)
        if count < budget / 16 or np.quantile(shortfall[:2_000], 0.4) ** (dimensions / 2.5) < budget / count:
            break
    else:
        return np.arange(0)
    if np.mean(shortfall > 1) * share < LEFT_EXACT * min(count / 1_000, 1):
        return np.arange(0)
    # The new vertices will be trusted further than the old, as they are closer together. Aim a little short of that.
    gap, accurate = 0.75 * mesh.spacing, mesh.accurate[check]
    reaches = 0.9 * np.minimum(np.maximum(accurate, np.cbrt(accurate * gap**2)), mesh.vertices.farthest)
    reaches = np.fmax(reaches, gap / GROWTH ** (1 / dimensions))[nearest]
    needy = np.flatnonzero((shortfall > 0.9) & (distance > reaches))
    wanted = [np.arange(0)]
    for group in group_nearby(probes[:, needy], lambda group: len(group) <= 3_000) if len(needy) else []:
        rows = needy[group]
        most = int(max((budget - count) * len(rows) / len(needy), 1))
        wanted.append(rows[_farthest_first(probes.take(rows, axis=1), distance[rows] ** 2, reaches[rows], most)])
    chosen = np.concatenate(wanted)
    return np.asarray(chosen[np.unique(probes[:, chosen], axis=1, return_index=True)[1]])  # a tie can be in two groups


def _verified(mesh: Mesh, checks: Vertices, share: float) -> tuple[list[Patch], Verdict]:
    """Against exact fits that the mesh has not seen. So few miss the very worst place, so they must pass with room."""
    patches, tested, worst = [], np.zeros((2, 1)), 0.0
    for patch, rows in zip(mesh.patches(), mesh.share_out(checks.positions.T), strict=True):
        found = checks.take(rows)
        outputs, nearest, distance = patch.spline(found.positions.T)
        errors = np.where(found.is_plain, mesh.exact.error(outputs, found.outputs.T), np.inf)
        covered = distance < patch.trusted[:, nearest]
        passed = (np.where(covered, errors, 0) <= 0.8 * mesh.tolerance).all(axis=1, keepdims=True)
        covered &= passed
        tested, worst = tested + covered.sum(axis=1, keepdims=True), max(worst, errors[covered].max(initial=0))
        patches.append(replace(patch, trusted=patch.trusted * passed))
    count = len(checks.radii)
    patches = [replace(patch, trusted=patch.trusted * (tested > 0)) for patch in patches]
    return patches, Verdict(len(mesh), count, share * float(tested[1, 0]) / count, float(worst))


def _refined(exact: ExactOutputs, tolerance: float, share: float, budget: float) -> tuple[list[Patch], Verdict]:
    dimensions, scale, kinks = len(exact.smoother.terms), np.array(exact.smoother.scale)[:, None], exact.kinks()
    probes = exact.likely_points(4_000)
    squares = squared_distances(probes / scale, kinks / scale).min(axis=0, initial=1e100)
    reaches = np.full(len(squares), 1e-3 * exact.typical_radius)
    wanted = probes[:, _farthest_first(probes / scale, squares, reaches, FIRST_VERTICES * min(dimensions, 4) or 1)]
    wanted, vertices, checks = np.hstack([kinks, wanted]), [], []
    for number in range(MAX_ROUNDS):
        # Windows are cheaper by the dozen, so the checks are fitted along the way, and set aside.
        count = wanted.shape[1]
        with progress.part(number, number + 3):
            found = exact.at(np.hstack([wanted, exact.likely_points(count // 12 if number else max(count, 24))]))
        vertices.append(found.take(slice(count)))
        checks.append(found.take(slice(count, None)))
        mesh = Mesh(exact, joined(vertices), tolerance)
        if not dimensions or len(mesh) >= budget:
            break
        probes = exact.likely_points(int(np.clip(50 * len(mesh), 10_000 * dimensions, 250_000)))
        if not (wanted := probes[:, _wanted(mesh, probes / scale, budget, share)]).size:
            break
    return _verified(mesh, joined(checks), share)


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def build_surface(sample: Sample, smoother: Smoother, tolerance: float, *, check: bool) -> tuple[Surface, Verdict]:
    """Groups that are too many, or have too many covariates or no spread, are left to exact fits. So is the uniform
    kernel, whose fit jumps at every row."""
    groups, patches, verdicts = [], [], [Verdict(0, 0, 0.0, 0.0)]
    largest = sorted(sample.by_group.items(), key=lambda item: -item[1].size)[
        : MAX_GROUPS * (smoother.kernel != "uniform")
    ]
    for index, (group, rows) in enumerate(largest):
        exact, share = ExactOutputs(rows, smoother, check), rows.size / sample.size
        if len(exact.covariates) <= MAX_COVARIATES and np.ptp(exact.box, axis=0)[list(smoother.terms)].all():
            affordable = max(MAX_PAIRS / len(rows), 2_000)
            budget = min(MAX_VERTICES[len(smoother.terms) > 1] * share**0.5, affordable)
            with progress.part(index, len(largest)):
                more, verdict = _refined(exact, tolerance, share, budget)
            groups += [group] * len(more)
            patches += more
            verdicts.append(verdict)
    vertices, checked, covered, errors = zip(*map(astuple, verdicts), strict=True)
    verdict = Verdict(sum(vertices), sum(checked), sum(covered), max(errors))
    return Surface(smoother, patches, np.array(groups, dtype=np.intp)), verdict
