"""Simulated tables with a known truth, read as an upload would be."""

import numpy as np
import pandas as pd
from scipy.special import expit

from locallogit.models.prediction import predict
from locallogit.schemas.predictions import PredictOptions
from tests.support.scoring import read, trained


def draw(truth, rows=4000, seed=0, columns="abc"):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame({name: random.uniform(-2, 2, rows).round(3) for name in columns})
    return frame.assign(y=(random.random(rows) < expit(truth(frame))) * 1)


def with_outcome(frame, log_odds, seed=1):
    return frame.assign(y=(np.random.default_rng(seed).random(len(frame)) < expit(log_odds)) * 1)


def additive(frame, formula="y ~ .", **options):
    return trained(read(frame), formula, kind="additive", **options)[0]


def answers(model, rows, **options):
    """`rows` is a list of dictionaries, as in JSON, or a frame, as in a file."""
    table = model.encoding.table_from_rows(rows) if isinstance(rows, list) else read(rows)
    return predict(model, model.encoding.queries(table), PredictOptions(**options))


def terms_of(model):
    return {term.term: term for term in model.fit.terms}
