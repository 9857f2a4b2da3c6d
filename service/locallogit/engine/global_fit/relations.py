"""Which columns of a matrix are combinations of earlier ones."""

from collections.abc import Iterable

import numpy as np

from locallogit import progress
from locallogit.arrays import Booleans, Floats
from locallogit.engine.global_fit.matrix import SplitMatrix
from locallogit.engine.solver.newton import invert

ALIASED = 1e-11  # glm's tolerance: the share of a column that earlier ones leave unexplained
ROUNDING = 1e-14  # relative error of a number written with 15 digits
COPIES = 8  # of each row in a sketch


def gram_of(parts: Iterable[SplitMatrix]) -> Floats:
    return np.asarray(sum(part.cross_products(np.ones(len(part))) for part in parts))


def are_distinct(gram: Floats, rounding: Floats | float = 0.0) -> bool:
    """Whether each column has a part of its own, large enough for cross-products to resolve."""
    inflation = gram.diagonal() * invert(gram).diagonal()
    return bool(((inflation > 0.5) & (inflation < (1e-3 + 1e3 * rounding) ** -2)).all())


def condensed(parts: Iterable[SplitMatrix], columns: int) -> Floats:
    """A square matrix whose columns have the same relations as those of all the rows, and about the same lengths.

    Cross-products would square the condition number, and a QR factor of the rows would fill their slots. So this is
    the QR factor of a *sketch*, to which each row is added in a few random places, with random signs. A combination
    that is zero in all rows is zero in the sketch, and any other keeps its length to within a small factor.
    """
    from scipy.sparse import csc_array

    random, band = np.random.default_rng(0), columns // 4 + 64
    sketch = np.zeros((COPIES * band, columns))
    for part in parts:
        draws = random.integers(2 * band, size=(len(part), COPIES))
        places, signs = draws // 2 + band * np.arange(COPIES), (draws % 2 * 2 - 1) / np.sqrt(COPIES)
        starts = COPIES * np.arange(len(part) + 1)
        dense, sparse = part.totals(csc_array((signs.ravel(), places.ravel(), starts), shape=(len(sketch), len(part))))
        sketch += sparse.toarray()
        sketch[:, part.dense_columns] += dense
    return np.asarray(np.linalg.qr(sketch, mode="r"))


def orthogonalise(columns: Floats, rounding: Floats | float = 0.0) -> tuple[Booleans, Floats]:
    """Gram-Schmidt from the left, as R picks aliased columns: which are kept, and a combination for each column.

    `columns` @ a kept column's combination is a unit vector, orthogonal to the others; any other's gives zero.
    `rounding` is the length of the error that each column already holds.
    """
    size = columns.shape[1]
    kept, combinations = np.zeros(size, dtype=bool), np.eye(size)
    units, unit_combinations = np.empty((size, len(columns))), np.empty((size, size))
    lengths = np.linalg.norm(columns, axis=0)
    errors = rounding + ROUNDING * lengths
    rank = 0
    for index in np.flatnonzero(lengths):
        progress.checkpoint()
        rest, combination = columns[:, index].copy(), combinations[index]
        for _ in range(2):  # the second sweep removes what rounding left of the first
            overlap = units[:rank] @ rest
            rest -= overlap @ units[:rank]
            combination -= overlap @ unit_combinations[:rank]
        length = np.linalg.norm(rest)
        if length > ALIASED * lengths[index] + errors @ np.abs(combination):
            combination /= length
            kept[index], units[rank], unit_combinations[rank] = True, rest / length, combination
            rank += 1
    return kept, combinations.T
