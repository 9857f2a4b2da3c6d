"""The table of thresholds that an evaluation and a comparison give."""

from collections.abc import Sequence

import numpy as np

from locallogit import progress
from locallogit.analyses.scoring import Forecast
from locallogit.arrays import finite
from locallogit.engine.scoring.thresholds import Classes, shares_at, suitable_thresholds
from locallogit.models.base import Model
from locallogit.schemas.evaluation import ThresholdScores


def default_thresholds(models: Sequence[Model], forecasts: Sequence[Forecast]) -> list[float]:
    """A grid that suits the risks, and any threshold that is stored with a model."""
    grid = suitable_thresholds(np.concatenate([forecast.probability[0] for forecast in forecasts]))
    stored = [model.fit.threshold for model in models]
    return sorted({*grid.tolist(), *(threshold for threshold in stored if threshold is not None and threshold < 1)})


def classes_at(forecast: Forecast, thresholds: Sequence[float]) -> Classes:
    return Classes.count(forecast.stacked, forecast.probability.ravel(), np.array(thresholds, dtype=float))


def threshold_table(forecast: Forecast, thresholds: Sequence[float], level: float) -> list[ThresholdScores]:
    classes, table = classes_at(forecast, thresholds), []
    benefits = zip(thresholds, classes.net_benefit.tolist(), classes.net_benefit_all.tolist(), strict=True)
    for index, (threshold, of_model, of_all) in enumerate(benefits):
        progress.checkpoint()
        shares = shares_at(forecast.stacked, forecast.probability.ravel(), classes, index, level)
        fields = {
            name + suffix: finite(value)
            for name, values in shares.items()
            for suffix, value in zip(("", "_low", "_high"), values, strict=True)
        }
        table.append(
            ThresholdScores(threshold=threshold, **fields, net_benefit=finite(of_model), net_benefit_all=finite(of_all))
        )
    return table
