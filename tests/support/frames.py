"""Fit and predict without a server, from pandas frames or dictionaries of arrays."""

import numpy as np

from locallogit.limits import Limits
from locallogit.models.kinds import fit_model
from locallogit.models.prediction import predict
from locallogit.schemas.predictions import PredictOptions
from locallogit.tables.table import Column, Table
from tests.support.options import fit_options


def table_of(frame):
    columns = {}
    for name in frame:
        values = np.asarray(frame[name])
        if values.dtype.kind in "biuf":
            columns[name] = Column(name, "number", values.astype(float))
        else:
            levels, codes = np.unique(values.astype(str), return_inverse=True)
            columns[name] = Column(name, "category", codes.astype(np.int32), tuple(levels.tolist()))
    return Table(columns, len(values))


def fit(frame, formula, **options):
    return fit_model(table_of(frame), fit_options(formula=formula, **options), Limits())


def ask(model, frame, *, simultaneous=False, **options):
    return predict(model, model.encoding.queries(table_of(frame)), PredictOptions(**options), simultaneous=simultaneous)
