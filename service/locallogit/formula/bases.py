"""Polynomial and spline bases, with the very columns that R's poly, bs and ns give.

A basis maps n values to an array of shape (columns, n). `counts` makes each value stand for that many rows.
"""

from collections.abc import Callable, Sequence

import numpy as np

from locallogit.arrays import Floats

Basis = Callable[[Floats], Floats]


def quantiles(values: Floats, counts: Floats | None, shares: Floats) -> Floats:
    """R's default quantiles, of the values repeated by their counts."""
    if counts is None:
        return np.quantile(values, shares)
    order = np.argsort(values)
    ends = np.cumsum(counts[order])
    ranks = shares * (ends[-1] - 1)
    below, above = (
        values[order[np.searchsorted(ends[:-1], rank, side="right")]] for rank in (ranks // 1, -(-ranks // 1))
    )
    result: Floats = below + (above - below) * (ranks % 1)
    return result


def spread(values: Floats, counts: Floats | None, centre: float) -> float:
    """About the mean, this is R's sd."""
    rows = len(values) if counts is None else counts.sum()
    return float(np.sqrt(np.average((values - centre) ** 2, weights=counts) * rows / max(rows - 1, 1)))


def learn_polynomial(values: Floats, counts: Floats | None, degree: int) -> dict[str, list[float]]:
    """The three-term recurrence of the polynomials that are orthonormal over `values`."""
    current = np.ones_like(values) if counts is None else np.sqrt(counts)
    previous = np.zeros_like(values)
    centres, norms = [], [float(np.linalg.norm(current))]
    for _ in range(degree):
        current /= norms[-1]
        centres.append(float(current**2 @ values))
        previous, current = current, (values - centres[-1]) * current - norms[-1] * previous
        norms.append(float(np.linalg.norm(current)))
    return {"centres": centres, "norms": norms}


def orthogonal_polynomial(centres: Sequence[float], norms: Sequence[float]) -> Basis:
    def basis(values: Floats) -> Floats:
        rows = [np.zeros_like(values), np.full_like(values, 1 / norms[0])]
        for index, centre in enumerate(centres):
            rows.append(((values - centre) * rows[-1] - norms[index] * rows[-2]) / norms[index + 1])
        return np.array(rows[2:])

    return basis


def raw_polynomial(degree: int) -> Basis:
    return lambda values: values ** np.arange(1, degree + 1)[:, None]


def spline(knots: Sequence[float], boundary: Sequence[float], degree: int, intercept: bool, natural: bool) -> Basis:
    """Beyond the boundary a natural spline goes on straight, and a B-spline continues its last polynomial."""
    from scipy.interpolate import BSpline

    low, length = boundary[0], boundary[1] - boundary[0]
    interior = (np.array(knots, dtype=float) - low) / length
    columns = np.eye(len(knots) + degree + 1)[:, 0 if intercept else 1 :]
    # Each knot that is tied with the boundary only adds a basis function that is zero everywhere.
    columns = columns[np.count_nonzero(interior <= 0) : len(columns) - np.count_nonzero(interior >= 1)]
    padded = np.concatenate([np.zeros(degree + 1), interior[(interior > 0) & (interior < 1)], np.ones(degree + 1)])
    curves = BSpline(padded, columns, degree)
    if not natural:
        return lambda values: curves((values - low) / length).T

    straight_at_ends = np.linalg.qr(curves([0.0, 1.0], nu=2).T + 0.0, mode="complete").Q[:, 2:]
    curves = BSpline(padded, columns @ straight_at_ends, degree)
    left_slope, right_slope = curves([0.0, 1.0], nu=1)[:, :, None]

    def basis(values: Floats) -> Floats:
        position = (values - low) / length
        before, after = np.minimum(position, 0), np.maximum(position - 1, 0)
        result: Floats = curves(np.minimum(np.maximum(position, 0), 1)).T + left_slope * before + right_slope * after
        return result

    return basis
