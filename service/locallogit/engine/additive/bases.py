"""The columns that each variable gets, as tables with a row for each of its points."""

from dataclasses import dataclass
from enum import IntEnum
from itertools import product
from math import prod

import numpy as np

from locallogit.arrays import Floats, Integers
from locallogit.engine.additive.axes import Axis
from locallogit.engine.additive.predictor import FEW_LEVELS

SIDE_WAVES, SIDE_LEVELS = 7, 64
MOST_ASKED_COLUMNS = 130


class Sort(IntEnum):
    """Blocks of one sort learn from each other how large their effects tend to be."""

    TREND, CURVE, LEVELS, GAP, ASKED_PAIR, FOUND_PAIR = range(6)


@dataclass(frozen=True)
class Block:
    """Columns that are shrunk together. Each is the product of one column from each table."""

    sort: Sort
    variables: tuple[int, ...]
    tables: tuple[Floats, ...]  # (points, columns) for each variable; none where each point has its own coefficient
    roughness: Floats  # of each column, from 1 up: the rougher, the smaller its coefficient is expected to be

    @property
    def width(self) -> int:
        return len(self.roughness)


@dataclass(frozen=True)
class Side:
    """The functions of a variable whose products make a pair's surface, smoothest or commonest first."""

    table: Floats
    roughness: Floats


def main_blocks(variable: int, axis: Axis, waves: int) -> list[Block]:
    """A number's curve is here on the scale of its ranks, which no skew can upset."""
    shares, gap = axis.shares, np.arange(len(axis.shares)) == len(axis.knots)
    if axis.ranks is None:
        return _category_blocks(variable, shares)
    blocks = []
    if axis.occupied > 1:
        blocks += curve_blocks(variable, curve_tables(axis, shares, waves, scales=slice(1))[0])
    if 0 < shares[-1] < 1:
        blocks.append(Block(Sort.GAP, (variable,), (_indicator(gap, shares),), np.ones(1)))
    return blocks


def _category_blocks(variable: int, shares: Floats) -> list[Block]:
    """A gap is one more level."""
    occupied = np.flatnonzero(shares)
    if len(shares) - 2 > FEW_LEVELS:
        return [Block(Sort.LEVELS, (variable,), (), np.ones(len(shares)))]
    if len(occupied) < 2:
        return []
    if len(occupied) == 2:
        table = _indicator(np.arange(len(shares)) == occupied[0], shares) * (shares > 0)[:, None]
        return [Block(Sort.TREND, (variable,), (table,), np.ones(1))]
    # Centred indicators, turned so that they are uncorrelated. Independent effects stay independent.
    centred = (np.eye(len(shares)) - shares)[:, occupied] * (shares > 0)[:, None]
    table = centred @ np.linalg.eigh(centred.T @ (centred * shares[:, None])).eigenvectors[:, 1:]
    return [Block(Sort.LEVELS, (variable,), (table,), np.ones(table.shape[1]))]


def _indicator(is_on: Floats | Integers, shares: Floats) -> Floats:
    """Centred, and scaled half way to unit variance: a rare trait tends to have a large effect, but not that large."""
    share = shares @ is_on
    return np.asarray(((is_on - share) * np.sqrt(2) / (share * (1 - share) + 1e-12) ** 0.25)[:, None])


def curve_blocks(variable: int, table: Floats) -> list[Block]:
    trend = Block(Sort.TREND, (variable,), (table[:, :1],), np.ones(1))
    curve = Block(Sort.CURVE, (variable,), (table[:, 1:],), np.arange(1.0, table.shape[1]))
    return [trend, curve] if curve.width else [trend]


def curve_tables(axis: Axis, weights: Floats, waves: int, scales: slice = slice(None)) -> Floats:
    """On each scale, a trend and then ever faster waves, uncorrelated under `weights`. They are zero for a gap."""
    trends, positions = (scale[scales] for scale in axis.scales)
    weights = weights[:-1] / weights[:-1].sum()
    count = min(waves, axis.occupied - 2)
    trends = _standardised(trends.T, axis.shares[:-1]).T[..., None]
    sizes = np.arange(2.0, count + 2) ** -2  # as for a cubic spline
    trends, shapes = (part - (weights @ part)[:, None] for part in (trends, _waves(positions, count) * sizes))
    weighted = (trends * weights[:, None]).mT
    shapes -= trends @ (weighted @ shapes / (weighted @ trends + 1e-12))
    # Turning the waves, at about the sizes expected of them, leaves their prior as it was and makes none larger.
    turn = np.linalg.eigh(shapes.mT @ (shapes * weights[:, None])).eigenvectors[..., ::-1]
    return np.pad(np.concatenate([trends, shapes @ turn / sizes], axis=-1), ((0, 0), (0, 1), (0, 0)))


def _waves(positions: Floats, count: int) -> Floats:
    """The shapes in which a free beam vibrates, which are those that a cubic smoothing spline shrinks separately."""
    order = np.arange(1, count + 1)
    frequency = (order + 0.5) * np.pi
    angle = positions[..., None] * frequency
    return np.asarray(
        np.sqrt(2) * np.cos(angle + np.pi / 4) + np.exp(-angle) - (-1) ** order * np.exp(angle - frequency)
    )


def _standardised(table: Floats, shares: Floats) -> Floats:
    shares = shares / shares.sum()
    centred = table - shares @ table
    return np.asarray(centred / np.sqrt(shares @ centred**2 + 1e-12))


def side_of(axis: Axis, trend: Floats | None) -> Side:
    """`trend` is a number's, as its own curve has it."""
    shares = axis.shares
    if axis.ranks is None:
        commonest = np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares) - 1, SIDE_LEVELS)]
        table = (np.arange(len(shares))[:, None] == commonest) * 2.0
        return Side(_standardised(table, shares) if len(commonest) == 1 else table, np.ones(len(commonest)))

    table, roughness = np.zeros((len(shares), 0)), np.zeros(0)
    if trend is not None:
        # Bounded, since a product of two far values would otherwise rule the fit.
        waves = np.cos(np.pi * axis.scales[1][0][:, None] * np.arange(2, min(SIDE_WAVES + 2, axis.occupied)))
        columns = _standardised(np.column_stack([np.clip(trend[:-1], -2.5, 2.5), waves]), shares[:-1])
        gram = columns.T @ (columns * shares[:-1, None]) / shares[:-1].sum() + 0.02 * np.eye(columns.shape[1])
        table = np.vstack([columns @ np.linalg.inv(np.linalg.cholesky(gram)).T, np.zeros(len(gram))])
        table, roughness = np.clip(table, -4, 4), np.arange(1.0, len(gram) + 1)
    if 0 < shares[-1] < 1:
        gap, place = 2.0 * (np.arange(len(shares)) == len(axis.knots)), min(len(roughness), 2)
        table, roughness = np.insert(table, place, gap, axis=1), np.insert(roughness, place, 1)
    return Side(table, roughness)


def product_block(sort: Sort, variables: tuple[int, ...], sides: list[Side], columns: Integers) -> Block:
    """`columns` has a row for each side, which says which of its functions each product takes."""
    tables = tuple(side.table[:, own] for side, own in zip(sides, columns, strict=True))
    roughness = np.prod([side.roughness[own] for side, own in zip(sides, columns, strict=True)], axis=0)
    return Block(sort, variables, tables, roughness)


def asked_block(variables: tuple[int, ...], sides: list[Side]) -> Block:
    """The smoothest products, for an interaction that the formula names."""
    counts = [len(side.roughness) for side in sides]
    while prod(counts) > 100 * MOST_ASKED_COLUMNS:
        counts[counts.index(max(counts))] -= 1
    columns = np.array(list(product(*map(range, counts))), dtype=np.intp).reshape(-1, len(sides)).T
    roughness = np.prod([side.roughness[own] for side, own in zip(sides, columns, strict=True)], axis=0)
    smoothest = np.argsort(roughness, kind="stable")[: min(np.count_nonzero(roughness <= 12), MOST_ASKED_COLUMNS)]
    return product_block(Sort.ASKED_PAIR, variables, sides, columns[:, smoothest])
