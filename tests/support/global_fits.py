"""Global models from arrays, without a server."""

import numpy as np

from locallogit.limits import Limits
from locallogit.models.kinds import fit_model
from locallogit.schemas.predictions import PredictOptions
from locallogit.tables.table import Column, Table
from tests.support.options import fit_options


def table_of(**columns):
    made = {}
    for name, cells in columns.items():
        cells = np.asarray(cells)
        if cells.dtype.kind in "biuf":
            made[name] = Column(name, "number", cells.astype(float))
        else:
            levels = sorted({cell for cell in cells.tolist() if isinstance(cell, str)}, key=str.lower)
            codes = [levels.index(cell) if isinstance(cell, str) else -1 for cell in cells.tolist()]
            made[name] = Column(name, "category", np.array(codes, dtype=np.int32), tuple(levels))
    return Table(made, len(cells))


def train(table, formula, **options):
    return fit_model(table, fit_options(formula=formula, **options), Limits())


def ask(model, *, simultaneous=False, **columns):
    queries = model.encoding.queries(table_of(**columns))
    return model.estimate(queries, PredictOptions(), simultaneous=simultaneous)


def values(rows, field):
    """One field of some wire objects, with NaN for null."""
    return np.array([getattr(row, field) for row in rows], dtype=float)


def estimates(model):
    """Shape (2, coefficients): the estimates and their standard errors."""
    return np.array([values(model.fit.coefficients, field) for field in ("estimate", "std_error")])


def warnings_of(model):
    return {warning.code: warning.detail for warning in model.fit.warnings}
