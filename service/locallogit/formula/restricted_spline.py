"""The restricted cubic spline of R's rms package: the same default knots, and the same columns."""

import numpy as np

from locallogit.arrays import Floats
from locallogit.formula.bases import Basis, quantiles

TIED = 0.05  # the share of the rows from which a value counts as a heap
FEW_ROWS = 100  # with fewer, the outer knots are the fifth values from each end


def default_knots(values: Floats, counts: Floats | None, wanted: int) -> list[float]:
    """Evenly spaced quantiles. Ties can leave fewer than were wanted."""
    distinct, positions = np.unique(values, return_inverse=True)
    rows = np.bincount(positions, counts).astype(float)
    if len(distinct) - 2 <= wanted:
        return [float(knot) for knot in distinct[1:-1]]

    # A heap at one end, such as the zeros of a dose, gets a knot just inside it, and the others share the rest.
    is_heap = rows >= TIED * rows.sum()
    low, high = (bool(is_heap[end] and not is_heap[1:-1].any()) for end in (0, -1))
    beside_heaps = [distinct[1]] * low + [distinct[-2]] * high
    rest = slice(2 * low, len(distinct) - 2 * high)
    distinct, rows, count = distinct[rest], rows[rest], wanted - low - high

    outer = 0.1 if wanted == 3 else 0.05 if wanted <= 6 else 0.025
    knots = quantiles(distinct, rows, np.linspace(outer if count > 2 else 0.5, 1 - outer, count))
    if len(set(knots)) < min(count, 3):
        knots = quantiles(distinct, rows, np.linspace(outer, 1 - outer, 2 * count))
    if count > 1 and 5 <= rows.sum() < FEW_ROWS:
        fifth, fifth_last = distinct[rows.cumsum().searchsorted([5, rows.sum() - 4])]
        knots[0], knots[count - 1] = knots[0] if low else fifth, knots[count - 1] if high else fifth_last
    return sorted({float(knot) for knot in (*beside_heaps, *knots)})


def restricted_spline(knots: list[float]) -> Basis:
    """The number itself, then for each knot but the last two a cubic that goes on straight beyond the last."""
    first, length = knots[0], knots[-1] - knots[0]
    places = (np.array(knots)[:, None] - first) / length
    shares = (1 - places[:-2]) / (1 - places[-2])
    final_slopes = 3 * (1 - places[:-2]) * (places[-2] - places[:-2])

    def basis(values: Floats) -> Floats:
        position = (values - first) / length
        cubes = np.maximum(np.minimum(position, 1) - places[:-1], 0) ** 3
        curves = cubes[:-1] - shares * cubes[-1] + final_slopes * np.maximum(position - 1, 0)
        return np.vstack([values, length * curves])

    return basis
