"""Our predictions for rows held out of the fit. Both parts go through the reader as CSV, so a gap is a real gap."""

import time
from typing import NamedTuple

import numpy as np
from scipy.special import logit

from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.models.kinds import fit_model
from locallogit.models.prediction import predict
from locallogit.schemas.datasets import ReadOptions
from locallogit.schemas.predictions import PredictOptions
from locallogit.tables.reading import read_table
from tests.support.options import fit_options


class OutOfFold(NamedTuple):
    log_odds: np.ndarray
    unanswered: int
    fit_seconds: float  # of processor time, as a mean over the folds


def read(frame):
    return read_table(frame.to_csv(index=False).encode(), ReadOptions(), Limits())


def fitted(table, formula, **options):
    return fit_model(table, fit_options(formula=formula, **options), Limits())


def answers(model, frame, **options):
    return predict(model, model.encoding.queries(read(frame)), PredictOptions(**options))


def log_odds_or_nan(model, frame, **options):
    """An unknown level refuses its whole file, so the row that it names is left out, as a user would."""
    log_odds, rows = np.full(len(frame), np.nan), np.arange(len(frame))
    while True:
        try:
            log_odds[rows] = answers(model, frame.iloc[rows], **options).log_odds
            return log_odds
        except Refusal as refusal:
            if refusal.code != "unknown_level":
                raise
            rows = np.delete(rows, refusal.row - 1)


def out_of_fold(data, fold, kind):
    """A row without an answer gets the training rate, and is counted."""
    log_odds, unanswered, seconds = np.empty(len(data)), 0, []
    cheapest = {"interval": "sandwich"} if kind == "local" else {}
    for held_out in fold == np.unique(fold)[:, None]:
        table, start = read(data[~held_out]), time.process_time()
        model = fitted(table, "y ~ .", kind=kind)
        seconds.append(time.process_time() - start)
        found = log_odds_or_nan(model, data[held_out], **cheapest)
        unanswered += np.isnan(found).sum()
        log_odds[held_out] = np.where(np.isnan(found), logit(data.y[~held_out].mean()), found)
    return OutOfFold(log_odds, unanswered, np.mean(seconds))


def log_loss(data, log_odds):
    return np.logaddexp(0, np.asarray(log_odds, dtype=float) * (1 - 2 * data.y.to_numpy())).mean()
