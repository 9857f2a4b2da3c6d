"""Answer queries from small quadratic patches, and exactly where there is none.

A box about the rows of a `match` group is halved along each of one or two terms, again and again. A patch lies on
one of the cells that this makes. It gives the *outputs* of each exact fit that an interval needs: the estimate, its
bias check, and any rival. Those are the fit's coefficients for the other columns, the *covariates*, and their
covariance; so one patch serves any values of the covariates within the box.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray

from locallogit.arrays import Booleans, Floats, Integers, joined
from locallogit.engine.bands import pointwise_critical_value
from locallogit.engine.estimates import Estimates
from locallogit.engine.local.points import Points
from locallogit.engine.local.predictor import Predictor

HIGHEST_LEVEL = 0.99  # of the intervals for which the tolerance is held
DEPTH = 14  # halvings, at most
CHUNK_CELLS = 2**20


def cell_keys(groups: Integers, depths: Integers | int, cells: Integers) -> Integers:
    """One number for each cell. `cells` counts along each term, on its first axis."""
    keys = groups * (DEPTH + 1) + depths
    for along_term in cells:
        keys = keys * 2**DEPTH + along_term
    return keys


def quadratic(places: Floats) -> Floats:
    """Shape (points, 3 or 9): the products of 1, u and u² along each term, for places in a cell from 0 to 1."""
    products = np.ones((places.shape[1], 1))
    for place in places:
        powers = np.vander(2 * place - 1, 3)
        products = (products[:, :, None] * powers[:, None]).reshape(len(place), -1)
    return products


def in_unit_box(points: Points, low: Floats, high: Floats) -> Floats:
    """The columns and any offset, from 0 to 1 across the box. One that is constant there is 0 only at its value."""
    values = np.array(points.columns_and_offset)
    with np.errstate(all="ignore"):
        return np.where(values == low, 0, (values - low) / (high - low))


def values_and_errors(outputs: Floats, covariates: Floats) -> tuple[Floats, Floats]:
    """Shape (points, fits), from `outputs` (points, outputs) and `covariates` (points, covariates).

    The outputs are the window's two sizes, and then for each fit a row of coefficients above their covariance.
    """
    rows = np.column_stack([np.ones(len(covariates)), covariates])
    matrices = outputs[:, 2:].reshape(len(rows), -1, rows.shape[1] + 1, rows.shape[1])
    products = np.einsum("pfij,pj->pfi", matrices, rows)
    return products[..., 0], np.sqrt(np.abs(np.einsum("pfi,pi->pf", products[..., 1:], rows)))


@dataclass(frozen=True)
class Surface:
    terms: Integers  # the columns that any of the fits smooths
    boxes: Floats  # ([low, high], columns and offset, groups)
    keys: Integers  # of each patch's cell, ascending
    polynomials: Floats  # (patches, monomials, outputs)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {f"patches.{field.name}": getattr(self, field.name) for field in fields(self)}

    @staticmethod
    def from_arrays(arrays: dict[str, NDArray[Any]]) -> "Surface | None":
        """The surfaces of 0.1.0, which could miss their tolerance, have other names and so are left behind."""
        if "patches.keys" not in arrays:
            return None
        return Surface(*(arrays[f"patches.{field.name}"] for field in fields(Surface)))

    @staticmethod
    def serves(interval: str, level: float) -> bool:
        return interval in ("bias_corrected", "sandwich") and level <= HIGHEST_LEVEL

    def covers(self, queries: Points) -> Booleans:
        return self._locate(queries)[0] >= 0

    def _locate(self, queries: Points) -> tuple[Integers, Floats, Floats]:
        """Each query's patch, or −1; its place in that patch's cell; and its covariates."""
        groups = np.zeros(len(queries), dtype=np.int64) if queries.groups is None else queries.groups
        unit = in_unit_box(queries, *self.boxes[:, :, groups])
        is_inside = ((unit >= 0) & (unit <= 1)).all(axis=0) & (groups >= 0)
        depths = np.arange(DEPTH + 1)[:, None]
        places = np.where(is_inside, unit[self.terms], 0)[:, None] * 2**depths  # (terms, depths, queries)
        cells = np.minimum(places.astype(np.int64), 2**depths - 1)
        keys = cell_keys(groups, depths, cells)
        nearest = self.keys[:-1].searchsorted(keys)
        is_patch = self.keys[nearest] == keys
        depth, query = is_patch.argmax(axis=0), np.arange(len(queries))
        patches = np.where(is_inside & is_patch[depth, query], nearest[depth, query], -1)
        return patches, np.subtract(places, cells, dtype=float)[:, depth, query], np.delete(unit, self.terms, axis=0).T

    def estimate(self, exact: Predictor, queries: Points, interval: str, level: float) -> Estimates:
        length = CHUNK_CELLS // (self.polynomials[0].size + 8 * DEPTH)
        parts = np.array_split(np.arange(len(queries)), len(queries) // length + 1)
        estimates = joined([self._from_patches(exact, queries.take(part), interval, level) for part in parts])
        if len(rest := np.flatnonzero(np.isnan(estimates.log_odds))):
            estimates.put(rest, exact.estimate(queries.take(rest), interval, level))
        return estimates

    @np.errstate(over="ignore", invalid="ignore")
    def _from_patches(self, exact: Predictor, queries: Points, interval: str, level: float) -> Estimates:
        """Log-odds are NaN where there is no patch. A patch lies only where the exact fit has no flag."""
        patches, places, covariates = self._locate(queries)
        outputs = np.einsum("qm,qmo->qo", quadratic(places), self.polynomials[patches])
        values, errors = values_and_errors(outputs, covariates)
        margins = pointwise_critical_value(level) * errors
        margins[:, 1] *= exact.check_share
        held = slice(None if interval == "bias_corrected" else 1)
        low, high = (values - margins)[:, held].min(axis=1), (values + margins)[:, held].max(axis=1)
        log_odds = np.where(patches < 0, np.nan, values[:, 0])
        status, flags = np.zeros((2, len(queries)), dtype=np.uint8)
        sizes, causes = (np.rint(outputs[:, 0]), outputs[:, 1]), np.zeros(queries.columns.T.shape, dtype=bool)
        return Estimates(log_odds, errors[:, 0], low, high, status, flags, *sizes, causes=causes)
