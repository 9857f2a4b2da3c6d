"""Keeping one training row's outcome or value from a caller who may only predict."""

import numpy as np

from locallogit.engine.estimates import EXTRAPOLATED, INSUFFICIENT_DATA, OK, UNUSUAL
from locallogit.models.base import Model
from locallogit.models.prediction import Predictions

LEAST_EFFECTIVE_ROWS = 20
FLAGS_OF_THE_QUERY = np.uint8(EXTRAPOLATED | UNUSUAL)  # the others tell of the outcomes in its window


def reason_to_keep_closed(model: Model) -> str | None:
    """Why its effects, explanations and contrasts could tell of one training row. The subject is the model."""
    if model.has_windows:
        return "holds its training rows"
    if any(column.is_exact for column in model.encoding.inputs.values()):
        return "release 0.1.0 fitted, whose ranges are not rounded"
    return None


def withhold_narrow_windows(predictions: Predictions) -> None:
    """Make an answer that rests on a few rows look just like one that had none."""
    if not predictions.model.has_windows:
        return
    effective_n = predictions.estimates.effective_n
    assert effective_n is not None
    has_window = (predictions.status == OK) | (predictions.status == INSUFFICIENT_DATA)
    narrow = has_window & ~(effective_n >= LEAST_EFFECTIVE_ROWS)
    if not np.count_nonzero(narrow):
        return
    predictions.numbers[:, narrow] = np.nan
    predictions.status = np.where(narrow, np.uint8(INSUFFICIENT_DATA), predictions.status)
    predictions.flags = np.where(narrow, predictions.flags & FLAGS_OF_THE_QUERY, predictions.flags)
    if predictions.causes is None:
        predictions.causes = np.zeros(predictions.inputs.shape, dtype=bool)
    predictions.causes[narrow] = True
