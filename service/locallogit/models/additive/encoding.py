"""How an additive model reads rows: one column for each variable, with gaps and unseen levels left in."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import ClassVar

import numpy as np

from locallogit.arrays import Booleans, Floats
from locallogit.encoding.contrasts import Explainer
from locallogit.encoding.encoding import Encoding
from locallogit.encoding.inputs import Input
from locallogit.engine.additive.predictor import FEW_LEVELS
from locallogit.formula.cells import MISSING_CODE
from locallogit.formula.design import Design, Term, missing_rows
from locallogit.formula.expressions import Data, Expression, Scope
from locallogit.formula.functions import AS_CATEGORY
from locallogit.formula.syntax import Node
from locallogit.formula.terms import Terms, refuse_if_wide


class VariableDesign(Design):
    """A column holds numbers, or the codes of levels. A gap is NaN, and a level never seen has the next free code."""

    def __init__(self, terms: Terms, scope: Scope, levels: Mapping[str, Sequence[str]]) -> None:
        self.formula = terms
        self._read_variables(terms, scope, levels)
        self.has_intercept = False  # among the columns
        nodes = [node for node in terms.used if node not in terms.offsets]
        # A spline or a polynomial asks for a curve, which the number inside it gets anyway.
        self.variables |= {
            label: replace(variable, compute=variable.argument, width=None)
            for label, variable in self.variables.items()
            if variable.argument
        }
        self.predictors = [self.variables[node.label] for node in nodes]
        self.column_names = [node.label for node in nodes]
        self.terms = [
            Term(one.label, slice(place, place + 1), not one.levels, one.columns, (one.label,))
            for place, one in enumerate(self.predictors)
        ]
        self.interactions = [
            tuple(nodes.index(terms.variables[position]) for position in term) for term in terms.terms if len(term) > 1
        ]
        self.levels = [len(predictor.levels) for predictor in self.predictors]
        self.unseen_codes = np.array([count or np.nan for count in self.levels])
        if (columns := sum(count or 1 for count in self.levels)) > scope.max_columns:
            widest = self.terms[np.argmax(self.levels)]
            refuse_if_wide(columns, scope.max_columns, f"With {widest.label}, the formula", self.column_behind(widest))
        self.takes_new_levels = [
            count > FEW_LEVELS and _is_a_label(node) for node, count in zip(nodes, self.levels, strict=True)
        ]
        self.can_fail = bool(self.offsets) or any(node.kind != "name" for node in nodes)
        # The columns that can be read as they are, if no row has a gap or a new level.
        self._plain = [
            node.value if node.kind == "name" and scope.columns[node.value].levels == predictor.levels else None
            for node, predictor in zip(nodes, self.predictors, strict=True)
        ]
        self._categories = np.flatnonzero(self.levels)

    def name_of(self, variables: Sequence[int]) -> str:
        return ":".join(self.column_names[variable] for variable in variables)

    def _fill(self, block: Floats, data: Data) -> None:
        for place, name in enumerate(self._plain):
            block[place] = self.predictors[place].compute(data) if name is None else data[name]
        for place in self._categories[~(block[self._categories] >= 0).all(axis=1)]:
            codes, predictor = block[place], self.predictors[place]
            is_new = ~(codes >= 0) & ~missing_rows([predictor], data, len(codes))
            codes[codes <= MISSING_CODE] = np.nan
            codes[is_new] = self.levels[place] if self.takes_new_levels[place] else np.inf
        if self.offsets:
            block[-1] = sum(offset.compute(data) for offset in self.offsets)

    def _failures(self, block: Floats, data: Data) -> Booleans:
        """A value that a gap explains is no failure."""
        failed = ~np.isfinite(block)
        for place in np.flatnonzero(failed[: len(self.predictors)].any(axis=1)):
            failed[place] &= ~missing_rows([self.predictors[place]], data, block.shape[1])
        return failed

    def lacks_value(self, variable: Expression, data: Data, count: int) -> Booleans:
        is_open = variable.label in self.column_names and self.takes_new_levels[self.column_names.index(variable.label)]
        return np.zeros(count, dtype=bool) if is_open else super().lacks_value(variable, data, count)


def _is_a_label(node: Node) -> bool:
    return node.kind == "name" or (node.value in AS_CATEGORY and node.children[0].kind == "name")


class AgainstTheCommonest(Explainer):
    """No level is special to an additive model, and the commonest is the best known."""

    def levels_in_order(self, column: Input) -> list[float]:
        commonest = column.reader.read(column.typical)
        return sorted(super().levels_in_order(column), key=lambda level: level != commonest)


class AdditiveEncoding(Encoding):
    design_class = VariableDesign
    explainer_class: ClassVar[type[Explainer]] = AgainstTheCommonest
    design: VariableDesign

    @staticmethod
    def required(variables: Mapping[str, Expression], terms: Terms) -> list[Expression]:
        return [variables[offset.label] for offset in terms.offsets]

    @cached_property
    def open_categories(self) -> frozenset[str]:
        design = self.design
        is_open = dict(zip(design.column_names, design.takes_new_levels, strict=True))
        closed = {name for one in design.variables.values() if not is_open.get(one.label) for name in one.columns}
        return frozenset(self.inputs.keys() - closed)

    def unseen_levels(self, data: Data, count: int) -> dict[str, Booleans]:
        return {
            predictor.label: ~(predictor.compute(data) >= 0) & ~missing_rows([predictor], data, count)
            for predictor in compress(self.design.predictors, self.design.takes_new_levels)
        }
