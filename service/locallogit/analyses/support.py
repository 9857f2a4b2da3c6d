"""Whether the training data hold rows like those that a contrast makes up by setting a value."""

from collections.abc import Sequence

import numpy as np

from locallogit import progress
from locallogit.analyses.population import Population, Setting, with_setting
from locallogit.arrays import Floats
from locallogit.encoding.bins import random_rows
from locallogit.engine.estimates import FEW_EVENTS, PENALIZED, UNUSUAL
from locallogit.formula.cells import listing, show
from locallogit.models.base import Model
from locallogit.models.prediction import predict
from locallogit.schemas.common import Notice
from locallogit.schemas.predictions import PredictOptions

SAMPLE_ROWS = 500
NOTABLE_SHARE = 0.1
DOUBTS = {
    "little_overlap": (UNUSUAL, "are unlike nearly all training rows, so their risks rest on the model's form alone"),
    "penalized": (PENALIZED, "have a risk that rests on separated data, and so on Firth's penalty"),
    "few_events": (FEW_EVENTS, "have a risk that rests on fewer than 5 events or non-events"),
}


def support_notices(model: Model, population: Population, settings: Sequence[Setting]) -> list[Notice]:
    inputs, notices = model.encoding.inputs, []
    for name in settings[0]:
        column, values = inputs[name], dict.fromkeys(setting[name] for setting in settings)
        low, high = column.bounds
        if outside := [column.cell(value) for value in values if not low <= value <= high]:
            trained = f"{show(column.cell(low))} to {show(column.cell(high))}"
            detail = f"{name} is set to {listing(outside, most=5)}, outside the training data's {trained}."
            notices.append(Notice(code="extrapolated", detail=detail))

    shares = _flagged_shares(model, population, settings)
    for (code, (_, words)), own in zip(DOUBTS.items(), shares, strict=True):
        if own.max() >= NOTABLE_SHARE:
            cells = [f"{name} set to {show(inputs[name].cell(at))}" for name, at in settings[own.argmax()].items()]
            notices.append(
                Notice(code=code, detail=f"With {' and '.join(cells)}, {own.max():.0%} of the rows {words}.")
            )
    return notices


def _flagged_shares(model: Model, population: Population, settings: Sequence[Setting]) -> Floats:
    """(doubts, settings), judged on a sample of the rows."""
    encoding, rows = model.encoding, np.flatnonzero(population.weights)
    rows = rows[random_rows(len(rows), SAMPLE_ROWS)]
    sample, shares = {name: values[rows] for name, values in population.data.items()}, []
    for setting in settings:
        progress.checkpoint()
        data = with_setting(sample, setting, encoding, len(rows))
        flags = predict(model, encoding.queries(encoding.table_of(data, len(rows))), PredictOptions()).flags
        shares.append([np.average(flags & flag > 0, weights=population.weights[rows]) for flag, _ in DOUBTS.values()])
    return np.transpose(shares)
