"""A design matrix whose size does not grow with the number of levels.

A category has a column for each level, and a row is zero in all of them but one. So a *slot* stands for all those
columns: it says in which of them each row has an entry, and what that is. Other columns are held as they are.

Sums over rows use `dot`: `@` keeps the GIL when its result is small, however long the sum.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np
from numpy.typing import NDArray

from locallogit import progress
from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.solver.likelihood import weighted_gram
from locallogit.threads import map_in_threads

if TYPE_CHECKING:
    from scipy.sparse import csc_array

Answers = TypeVar("Answers", Floats, Booleans)

CHUNK_CELLS = 2**18  # with fewer, threads mostly wait for the GIL; with more, working arrays leave the cache
BLOCK_CHUNKS = 4  # a thread's turn
SLOT_WORK = 100  # a product with a slot's entry takes as long as this many within BLAS


def step_work(rows: int, columns: int, dense: int, slots: int) -> int:
    """The cost of a Newton step, in multiplications. `dense` of the `columns` are in none of the `slots`."""
    return rows * (dense**2 + SLOT_WORK * slots * (dense + slots)) + 3 * columns**3


@dataclass(slots=True)
class SplitMatrix:
    """Rows run along the last axis of every array. No column is both dense and in a slot, or in two slots."""

    columns: int
    dense_columns: Integers
    dense: Floats  # (dense columns, rows)
    places: Integers  # (slots, rows): the column of each entry, which can be any if its value is zero
    values: Floats

    @classmethod
    def of(cls, dense: Floats) -> "SplitMatrix":
        return cls(len(dense), np.arange(len(dense)), dense, np.empty((0, dense.shape[1]), np.intp), dense[:0])

    def __len__(self) -> int:
        return int(self.dense.shape[1])

    @property
    def step_work(self) -> int:
        return step_work(len(self), self.columns, len(self.dense), len(self.values))

    def holding(self, dense: Floats, values: Floats) -> "SplitMatrix":
        """Other numbers in the same places."""
        return SplitMatrix(self.columns, self.dense_columns, dense, self.places, values)

    def take(self, rows: Integers | slice) -> "SplitMatrix":
        def of(array: NDArray[Any]) -> NDArray[Any]:
            return array[:, rows] if isinstance(rows, slice) else array.take(rows, axis=1)

        return SplitMatrix(self.columns, self.dense_columns, of(self.dense), of(self.places), of(self.values))

    def chunks(self, outputs: int = 0) -> list[slice]:
        """Rows to work on at a time: for so many `outputs` from each, or else to be summed to a square matrix."""
        cells = CHUNK_CELLS if outputs else max(CHUNK_CELLS, self.columns**2)
        length = max(cells // max(len(self.dense) + len(self.values), outputs, 1), 128)
        return [slice(start, start + length) for start in range(0, len(self) or 1, length)]

    def blocks(self) -> list[list[slice]]:
        """Chunks in an even number of runs. The split depends on the data alone, so no sum depends on the cores."""
        chunks = self.chunks()
        length = -(-len(chunks) // (2 * round(len(chunks) / BLOCK_CHUNKS / 2) or 1))
        return [chunks[start : start + length] for start in range(0, len(chunks), length)]

    def parts(self, outputs: int = 0) -> Iterator["SplitMatrix"]:
        for rows in self.chunks(outputs):
            progress.checkpoint()
            yield self.take(rows)

    def by_row(self, work: Callable[["SplitMatrix"], Answers], outputs: int) -> Answers:
        """For work that boils each row's many `outputs` down, so that those of all rows are never held at once."""
        if len(self) * outputs <= CHUNK_CELLS:
            return work(self)
        return cast(Answers, np.concatenate([work(part) for part in self.parts(outputs)], axis=-1))

    def rebuilt(self, change: Callable[["SplitMatrix", slice], "SplitMatrix"]) -> "SplitMatrix":
        """What `change` makes of each chunk of rows, end to end."""
        like = change(self.take(slice(0)), slice(0))
        dense, values = np.empty((len(like.dense), len(self))), np.empty(self.values.shape)
        places = np.empty_like(self.places)

        def fill(block: list[slice]) -> None:
            for rows in block:
                part = change(self.take(rows), rows)
                dense[:, rows], places[:, rows], values[:, rows] = part.dense, part.places, part.values

        map_in_threads(fill, self.blocks())
        return SplitMatrix(like.columns, like.dense_columns, dense, places, values)

    def each_column(self) -> Iterator[Floats]:
        """In full, and one at a time."""
        dense = dict(zip(self.dense_columns.tolist(), self.dense, strict=True))
        for column in range(self.columns):
            yield dense[column] if column in dense else (self.values * (self.places == column)).sum(axis=0)

    def scaled_rows(self, factors: Floats) -> "SplitMatrix":
        return self.holding(self.dense * factors, self.values * factors)

    def scaled_columns(self, factors: Floats) -> "SplitMatrix":
        return self.holding(self.dense * factors[self.dense_columns, None], self.values * factors[self.places])

    def centred(self, centre: Floats) -> "SplitMatrix":
        """In the dense columns alone. Centring would fill the others."""
        return self.holding(self.dense - centre[self.dense_columns, None], self.values)

    def in_slots(self, by_column: Floats) -> Floats:
        """With zero for the dense columns."""
        rest = by_column.copy()
        rest[self.dense_columns] = 0
        return rest

    def __abs__(self) -> "SplitMatrix":
        return self.holding(np.abs(self.dense), np.abs(self.values))

    def __sub__(self, other: "SplitMatrix") -> "SplitMatrix":
        """For `times`. An entry that moved to another column takes a second slot."""
        moved = other.values * (self.places != other.places)
        places, values = np.vstack([self.places, other.places]), np.vstack([self.values - other.values + moved, -moved])
        return SplitMatrix(self.columns, self.dense_columns, self.dense - other.dense, places, values)

    def times(self, factors: Floats, centre: Floats | None = None) -> Floats:
        """(X − centre) @ factors, for a vector or a matrix of them."""
        dense = self.dense if centre is None else self.dense - centre.take(self.dense_columns)[:, None]
        product: Floats = dense.T.dot(factors.take(self.dense_columns, axis=0))
        if len(self.values):
            for places, values in zip(self.places, self.values, strict=True):
                term = factors.take(places, axis=0)
                product += np.multiply(term.T, values, out=term.T).T
            if centre is not None and np.count_nonzero(rest := self.in_slots(centre)):
                product -= rest @ factors
        return product

    def squared_lengths(self, factors: Floats, centre: Floats | None = None) -> Floats:
        """Of the rows of `times`."""

        def of_part(part: SplitMatrix) -> Floats:
            product = part.times(factors, centre)
            return np.asarray(np.vecdot(product, product))

        return self.by_row(of_part, factors.shape[1])

    def bound(self, sizes: Floats, centre: Floats) -> Floats:
        """At least |X − centre| @ sizes, which tells how far rounding can move `times`."""
        return abs(self.centred(centre)).times(sizes, -np.abs(self.in_slots(centre)))

    def mixed(self, mixing: Floats, centre: Floats) -> "SplitMatrix":
        """(X − centre) @ mixing. A column that is only a multiple of one in a slot stays in that slot."""
        sources = np.abs(mixing).argmax(axis=0)
        stays = (np.count_nonzero(mixing, axis=0) == 1) & (centre[sources] == 0) & ~np.isin(sources, self.dense_columns)
        targets, factors = np.zeros(self.columns, np.intp), np.zeros(self.columns)
        targets[sources[stays]], factors[sources[stays]] = np.flatnonzero(stays), mixing[sources[stays], stays]
        dense, values = self.times(mixing[:, ~stays], centre).T, self.values * factors[self.places]
        return SplitMatrix(len(stays), np.flatnonzero(~stays), dense, targets[self.places], values)

    def reach(self) -> Floats:
        """The largest absolute value in each column."""
        reach = np.zeros(self.columns)
        np.maximum.at(reach, self.places.ravel(), np.abs(self.values).ravel())
        reach[self.dense_columns] = np.maximum(self.dense.max(axis=1, initial=0), -self.dense.min(axis=1, initial=0))
        return reach

    def row_reach(self) -> Floats:
        return np.asarray(np.abs(np.vstack([self.dense, self.values])).max(axis=0, initial=0))

    def row_lengths(self) -> Floats:
        return np.asarray(np.sqrt(sum(np.einsum("jr,jr->r", part, part) for part in (self.dense, self.values))))

    def sums(self, weights: Floats) -> Floats:
        """Σ weight·x over the rows."""
        sums = np.zeros(self.columns)
        for places, values in zip(self.places, self.values, strict=True):
            sums += np.bincount(places, values * weights, self.columns)
        sums[self.dense_columns] = self.dense.dot(weights)
        return sums

    def means(self, weights: Floats) -> Floats:
        """Exact in a dense column whose rows all agree."""
        first = np.zeros(self.columns)
        first[self.dense_columns] = self.dense[:, 0]
        sums = [self.take(rows).centred(first).sums(weights[rows]) for rows in self.chunks()]
        return np.asarray(first + np.sum(sums, axis=0) / weights.sum())

    def variances(self, weights: Floats) -> Floats:
        means = self.means(weights)
        dense = self.dense - means[self.dense_columns, None]
        squares = self.holding(np.square(dense, out=dense), self.values**2).sums(weights) / weights.sum()
        return np.asarray(np.maximum(squares - self.in_slots(means) ** 2, 0))

    def cross_products(self, weights: Floats) -> Floats:
        """Σ weight·xxᵀ over the rows."""
        size, dense = self.columns, self.dense
        among_dense = weighted_gram(dense, weights)
        if not len(self.values):
            return among_dense
        half = np.zeros((size, size))
        for slot, (places, values) in enumerate(zip(self.places, self.values * weights, strict=True)):
            for column, other in zip(self.dense_columns, dense, strict=True):
                half[column] += np.bincount(places, values * other, size)
            np.add.at(half.ravel(), places * (size + 1), values * self.values[slot] / 2)
            for other_places, other in zip(self.places[:slot], self.values, strict=False):
                np.add.at(half.ravel(), places * size + other_places, values * other)
        half[np.ix_(self.dense_columns, self.dense_columns)] += among_dense / 2
        return half + half.T

    def quadratic_forms(self, square: Floats) -> Floats:
        """xᵀ·square·x for each row, where `square` is symmetric."""
        with_dense = square.take(self.dense_columns, axis=0)
        forms: Floats = np.einsum("jr,jr->r", with_dense.take(self.dense_columns, axis=1).dot(self.dense), self.dense)
        for slot, (places, values) in enumerate(zip(self.places, self.values, strict=True)):
            others = np.einsum("jr,jr->r", with_dense.take(places, axis=1), self.dense)
            others += np.einsum("jr,jr->r", square[self.places[:slot], places], self.values[:slot])
            forms += values * (2 * others + values * square.diagonal()[places])
        return forms

    def totals(self, shares: "csc_array") -> tuple[Floats, "csc_array"]:
        """shares @ X, as its dense columns, and a sparse matrix of all columns that holds the rest."""
        from scipy.sparse import csc_array

        rows = np.broadcast_to(np.arange(len(self)), self.places.shape)
        slots = csc_array((self.values.ravel(), (rows.ravel(), self.places.ravel())), shape=(len(self), self.columns))
        return np.asarray(shares @ self.dense.T), shares @ slots

    def cross_products_of_totals(self, shares: "csc_array") -> Floats:
        """TᵀT, where T = shares @ X."""
        dense, sparse = self.totals(shares)
        products, between = (sparse.T @ sparse).toarray(), sparse.T @ dense
        products[:, self.dense_columns] += between
        products[self.dense_columns] += between.T
        products[np.ix_(self.dense_columns, self.dense_columns)] += dense.T @ dense
        return np.asarray(products)
