"""Build a surface by halving cells until a patch passes its check, then measure it at points that it has not seen."""

from dataclasses import dataclass, replace
from itertools import count, product

import numpy as np

from locallogit import progress
from locallogit.arrays import Booleans, Floats, Integers, joined
from locallogit.engine.bands import pointwise_critical_value
from locallogit.engine.local.points import Points, members, quantiles
from locallogit.engine.local.predictor import Predictor
from locallogit.engine.local.surface.outputs import Vertices, exact_vertices
from locallogit.engine.local.surface.patches import (
    DEPTH,
    HIGHEST_LEVEL,
    Surface,
    cell_keys,
    in_unit_box,
    quadratic,
    values_and_errors,
)
from locallogit.engine.observations import Observations
from locallogit.engine.scoring.metrics import expit

MAX_COVARIATES = 12
MAX_VERTICES = 40_000
MAX_PAIRS = 5e9  # of a vertex and a row: about half a minute
TAIL = 0.001  # the box leaves out this share of the rows at each end of a column
GRID = {1: 9, 2: 5}  # vertices along each side of a cell, by the number of terms
SPOT_CHECKS = 5  # at random places in a cell, since a regular grid can fall in step with tied values
MARGIN = 0.25  # the share of the tolerance that a patch may miss by where it is checked; it is worse in between
LEAST_SHARE = 1 / 2_000  # of the likely queries: a cell that holds fewer is not worth halving
FRESH_POINTS = 1_000


@dataclass(frozen=True)
class SurfaceCheck:
    vertices: int = 0
    patches: int = 0
    checked_points: int = 0
    share_covered: float = 0.0
    max_error: float | None = None


@np.errstate(over="ignore", invalid="ignore", divide="ignore")
def build_surface(exact: Predictor, tolerance: float) -> tuple[Surface | None, SurfaceCheck]:
    """There is none with over two terms or many covariates, nor for the uniform kernel, whose fit jumps at each row."""
    rows, random = exact.rows, np.random.default_rng(0)
    terms = sorted({term for smoother in exact.smoothers for term in smoother.terms})
    width = len(Points.of(rows).columns_and_offset)
    if len(terms) not in GRID or width - len(terms) > MAX_COVARIATES or exact.smoother.kernel == "uniform":
        return None, SurfaceCheck()
    groups = {0: np.arange(len(rows))} if rows.groups is None else members(rows.groups)
    boxes, vertices, keys, polynomials = np.zeros((2, width, max(groups) + 1)), 0, [], []
    for index, (group, places) in enumerate(groups.items()):
        own = replace(exact, rows=replace(rows.take(places), groups=None))
        columns = Points.of(own.rows).columns_and_offset
        box = np.transpose([quantiles(column, own.rows.counts, np.array([TAIL, 1 - TAIL])) for column in columns])
        boxes[:, :, group] = box
        budget = min(MAX_VERTICES, max(MAX_PAIRS / len(own.rows), 2_000)) * own.rows.size / rows.size
        if (box[0] < box[1])[terms].all():
            with progress.between(0, 0.85), progress.part(index, len(groups)):
                mesh = _Mesh(own, terms, box, random)
                for depth, cells, found in mesh.patches(tolerance, budget):
                    keys.append(cell_keys(np.array(group), depth, cells))
                    polynomials.append(found)
            vertices += mesh.vertex_count
    if not sum(map(len, keys)):
        return None, SurfaceCheck(vertices)
    order = np.argsort(np.concatenate(keys))
    surface = Surface(np.array(terms), boxes, np.concatenate(keys)[order], np.concatenate(polynomials)[order])
    with progress.between(0.85, 1):
        return surface, replace(measure(surface, exact, random), vertices=vertices)


def measure(surface: Surface, exact: Predictor, random: np.random.Generator) -> SurfaceCheck:
    """The finished surface beside the exact fit, at fresh points. No patch is changed on account of them."""
    points = _likely_queries(exact.rows, surface.terms.tolist(), FRESH_POINTS, random)
    covered = points.take(np.flatnonzero(surface.covers(points)))
    check = SurfaceCheck(
        patches=len(surface.keys), checked_points=len(points), share_covered=len(covered) / len(points)
    )
    if not len(covered):
        return check
    found = surface.estimate(exact, covered, "bias_corrected", HIGHEST_LEVEL)
    wanted = exact.estimate(covered, "bias_corrected", HIGHEST_LEVEL)
    errors = np.subtract(*(expit(np.array([one.log_odds, one.low, one.high])) for one in (found, wanted)))
    return replace(check, max_error=float(np.nan_to_num(np.abs(errors), nan=1).max()))


def _likely_queries(rows: Observations, terms: list[int], size: int, random: np.random.Generator) -> Points:
    """Training rows, half of them moved a little, since queries also fall between tied values."""
    points = Points.of(rows).take(random.choice(len(rows), size, p=rows.repeats / rows.size))
    for term in terms:
        low, high = np.quantile(points.columns[term], [0.05, 0.95])
        points.columns[term, ::2] += random.normal(0, (high - low) / 40, len(points))[::2]
    return points


class _Mesh:
    """The cells of one group's box, and the exact fits on their grids, which neighbouring cells share."""

    def __init__(self, exact: Predictor, terms: list[int], box: Floats, random: np.random.Generator) -> None:
        self.exact, self.terms, self.box, self.random = exact, terms, box, random
        self.grid = np.array(list(product(np.linspace(0, 1, GRID[len(terms)]), repeat=len(terms)))).T
        self.known: list[Vertices] = []
        self.numbers: dict[tuple[float, ...], int] = {}  # of the known vertices, by place
        likely = in_unit_box(_likely_queries(exact.rows, terms, 20_000, random), box[0, :, None], box[1, :, None])
        self.likely = likely[terms][:, ((likely[terms] >= 0) & (likely[terms] <= 1)).all(axis=0)]
        # Errors are near linear in the covariates, so try corners of their box as well as typical values.
        typical = np.delete(likely[:, :16], terms, axis=0).T.clip(0, 1)
        corners = random.integers(2, size=typical.shape) * np.delete(box[0] < box[1], terms)
        self.covariates = np.unique(np.vstack([typical, corners]), axis=0) if typical.size else typical[:1]

    @property
    def vertex_count(self) -> int:
        return len(self.numbers)

    def patches(self, tolerance: float, budget: float) -> list[tuple[int, Integers, Floats]]:
        """For each depth, the cells whose patches passed, with their polynomials."""
        dimensions, passed = len(self.terms), []
        halves = np.array(list(product((0, 1), repeat=dimensions))).T
        cells: Integers = np.zeros((dimensions, 1), dtype=np.int64)
        for depth in range(DEPTH + 1):
            affordable = int(max(budget - self.vertex_count, 0) / self.grid.shape[1])
            if not (cells := cells[:, :affordable]).size:
                break
            spent = self.vertex_count / budget
            with progress.between(spent, spent + cells.shape[1] * self.grid.shape[1] / budget):
                polynomials, passes, has_safe_part = self._try_patches(depth, cells, tolerance)
            passed.append((depth, cells[:, passes], polynomials[passes]))
            # The cells that hold the most queries come first, in case the budget runs out.
            shares = self._shares(depth, cells)
            is_hopeful = has_safe_part | (shares > 20 * LEAST_SHARE)
            order = np.argsort(-shares)
            parents = cells[:, order[(~passes & is_hopeful & (shares >= LEAST_SHARE))[order]]]
            cells = (2 * parents[:, :, None] + halves[:, None]).reshape(dimensions, -1)
        return passed

    def _try_patches(self, depth: int, cells: Integers, tolerance: float) -> tuple[Floats, Booleans, Booleans]:
        """Each cell's patch, by least squares on its grid; whether it passes; and whether any vertex is safe."""
        grids = np.broadcast_to(self.grid[:, None], (*cells.shape, self.grid.shape[1]))
        vertices = self._vertices(depth, cells, grids)
        polynomials = np.linalg.pinv(quadratic(self.grid)) @ vertices.outputs
        passes = self._is_close(polynomials, grids, vertices, tolerance)
        # Across much of a window the rows change, and the fit may do anything between two vertices.
        passes &= (vertices.half_widths >= 0.5**depth).all(axis=(1, 2))
        if passes.any():
            spots = self.random.random((len(cells), np.count_nonzero(passes), SPOT_CHECKS))
            at_spots = self._vertices(depth, cells[:, passes], spots)
            passes[passes] = self._is_close(polynomials[passes], spots, at_spots, tolerance)
        return polynomials, passes, np.asarray(vertices.is_safe.any(axis=1))

    def _vertices(self, depth: int, cells: Integers, places: Floats) -> Vertices:
        """With first axes (cells, points), for `places` (terms, cells, points) within the cells."""
        in_box = list(zip(*((cells[:, :, None] + places) / 2**depth).reshape(len(cells), -1).tolist(), strict=True))
        if new := [place for place in dict.fromkeys(in_box) if place not in self.numbers]:
            self.numbers.update(zip(new, count(self.vertex_count)))
            self.known.append(exact_vertices(self.exact, self.terms, self.box, np.transpose(new)))
        return joined(self.known).take(np.reshape([self.numbers[place] for place in in_box], places.shape[1:]))

    def _is_close(self, polynomials: Floats, places: Floats, vertices: Vertices, tolerance: float) -> Booleans:
        """Whether each patch is, at all its places, in the probability and both limits of each fit."""
        monomials = quadratic(places.reshape(len(places), -1)).reshape(*places.shape[1:], -1)
        found, is_close = monomials @ polynomials, vertices.is_safe.copy()
        for covariates in self.covariates:
            errors = np.abs(_probabilities(found, covariates) - _probabilities(vertices.outputs, covariates))
            is_close &= (errors <= MARGIN * tolerance).all(axis=(0, 3))
        return np.asarray(is_close.all(axis=1))

    def _shares(self, depth: int, cells: Integers) -> Floats:
        """Of the likely queries, in each cell."""
        group = np.array(0)
        held = np.sort(cell_keys(group, depth, np.minimum(self.likely * 2**depth, 2**depth - 1).astype(np.int64)))
        keys = cell_keys(group, depth, cells)
        return (held.searchsorted(keys, side="right") - held.searchsorted(keys)) / len(held)


def _probabilities(outputs: Floats, covariates: Floats) -> Floats:
    """Shape ([low, estimate, high], cells, points, fits), at the highest level."""
    flat = outputs.reshape(-1, outputs.shape[2])
    values, errors = values_and_errors(flat, np.tile(covariates, (len(flat), 1)))
    margins = pointwise_critical_value(HIGHEST_LEVEL) * errors
    return expit(np.array([values - margins, values, values + margins])).reshape(3, *outputs.shape[:2], -1)
