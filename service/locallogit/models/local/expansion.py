"""From the additive model's one column for each variable to the design that windows are fitted in."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.encoding.contrasts import Contrasts, Explainer
from locallogit.encoding.encoding import Queries
from locallogit.engine.observations import Observations
from locallogit.formula.design import Design
from locallogit.formula.expressions import Expression, Scope
from locallogit.formula.terms import Terms
from locallogit.models.additive.encoding import AdditiveEncoding


class ChosenEncoding(AdditiveEncoding):
    explainer_class = Explainer  # a level's odds ratio is against the first, whichever model wins


class Expansion(Design):
    """The formula's usual design, but read from variables that are already computed. Offsets pass by."""

    reads_columns = False

    def __init__(self, encoding: AdditiveEncoding) -> None:
        self._source = source = encoding.design
        super().__init__(replace(source.formula, offsets=[]), encoding.scope, encoding.document["levels"])

    def _read_variables(self, terms: Terms, scope: Scope, levels: Mapping[str, Sequence[str]]) -> None:
        super()._read_variables(terms, scope, levels)
        self.variables = {label: _looked_up(variable) for label, variable in self.variables.items()}

    def complete(self, matrix: Floats) -> Integers:
        """The rows with no gap and no new level, which are all that a window can use."""
        usable = ~np.isnan(matrix) & (matrix != self._source.unseen_codes)
        return np.flatnonzero(usable.all(axis=1))

    def expand(self, matrix: Floats) -> Floats:
        return self.build(dict(zip(self._source.column_names, matrix.T, strict=True)), len(matrix))[0]

    def observations(self, rows: Observations) -> Observations:
        if len(complete := self.complete(rows.matrix)) < len(rows):
            rows = rows.take(complete)
        return replace(rows, matrix=self.expand(rows.matrix))

    def queries(self, queries: Queries, rows: Integers) -> Queries:
        offset = None if queries.offset is None else queries.offset[rows]
        contrasts = queries.contrasts and self._contrasts(queries.contrasts, rows)
        return replace(Queries.all_complete(self.expand(queries.matrix[rows]), offset), contrasts=contrasts)

    def _contrasts(self, whole: Contrasts, rows: Integers) -> Contrasts:
        shape = len(rows), whole.before.shape[1], len(self.column_names)
        before, after = (self.expand(np.concatenate(end[rows])).reshape(shape) for end in (whole.before, whole.after))
        return Contrasts(before, after, whole.divisor[rows], whole.offset[rows], None, whole.defined[rows])

    def variables_behind(self, causes: Booleans) -> Booleans:
        """From (rows, design columns) to (rows, variables)."""
        labels = self._source.column_names
        behind = np.zeros((len(causes), len(labels)), dtype=bool)
        for term in self.terms:
            behind[:, [*map(labels.index, term.factors)]] |= causes[:, term.columns].any(axis=1, keepdims=True)
        return behind


def _looked_up(variable: Expression) -> Expression:
    look_up, basis = itemgetter(variable.label), variable.basis
    return replace(variable, compute=look_up if basis is None else lambda data: basis(look_up(data)))
