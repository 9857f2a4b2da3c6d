"""How a global model reads rows: a term with many levels takes two numbers a row, and not one for each level."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from math import prod

import numpy as np

from locallogit.arrays import Floats
from locallogit.encoding.encoding import Encoding
from locallogit.engine.global_fit.matrix import SplitMatrix, step_work
from locallogit.formula.design import Design, Factor, Term
from locallogit.formula.expressions import Data, Scope
from locallogit.formula.terms import Terms

FEW_LEVELS = 8  # up to this many, BLAS is as quick with their columns in full


class SplitDesign(Design):
    """Its matrix holds the dense columns, then the value in each slot, then each slot's column. `split` reads that."""

    def __init__(self, terms: Terms, scope: Scope, levels: Mapping[str, Sequence[str]]) -> None:
        super().__init__(terms, scope, levels)
        dense = [(columns, factors) for columns, factors in self._products if _levels_in(factors) <= FEW_LEVELS]
        sparse = [(columns, factors) for columns, factors in self._products if _levels_in(factors) > FEW_LEVELS]
        widths = [columns.stop - columns.start for columns, _ in dense]
        widths += [prod(len(one.suffixes) for one in factors if one.codes is None) for _, factors in sparse]
        ends = list(accumulate(widths, initial=int(self.has_intercept)))
        firsts = [columns.start for columns, _ in [*dense, *sparse]]
        self._held = {first: slice(*span) for first, span in zip(firsts, pairwise(ends), strict=True)}
        self._products = [(self._held[columns.start], factors) for columns, factors in dense]
        self._sparse_products = [(columns.start, factors) for columns, factors in sparse]
        every = np.arange(len(self.column_names))
        self._dense_columns = np.concatenate([every[: self.has_intercept], *(every[columns] for columns, _ in dense)])
        self._slots = ends[-1] - len(self._dense_columns)

    @property
    def width(self) -> int:
        return len(self._dense_columns) + 2 * self._slots

    def held_in(self, term: Term) -> slice:
        return self._held[term.columns.start]

    def step_work(self, rows: int) -> int:
        return step_work(rows, len(self.column_names), len(self._dense_columns), self._slots)

    def split(self, matrix: Floats) -> SplitMatrix:
        held, dense, slots = matrix.T, len(self._dense_columns), self._slots
        places, values = held[dense + slots :].astype(np.intp), held[dense : dense + slots]
        return SplitMatrix(len(self.column_names), self._dense_columns, held[:dense], places, values)

    def _fill(self, block: Floats, data: Data) -> None:
        super()._fill(block, data)
        for start, (first, *rest) in self._sparse_products:
            (places, values), stride = first.entries(data), len(first.suffixes)
            for factor in rest:  # the first factor's columns vary fastest
                own_places, own_values = factor.entries(data)
                values = (own_values[:, None] * values).reshape(-1, block.shape[1])
                places = (stride * own_places[:, None] + places).reshape(len(values), -1)
                stride *= len(factor.suffixes)
            slots = self._held[start]
            block[slots], block[self._slots :][slots] = values, start + places


def _levels_in(factors: Sequence[Factor]) -> int:
    return prod(len(factor.suffixes) for factor in factors if factor.codes is not None)


class GlobalEncoding(Encoding):
    design_class = SplitDesign
    design: SplitDesign
