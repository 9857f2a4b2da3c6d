"""Whether one model really beats another: paired differences on the same rows, with their standard errors."""

from collections.abc import Sequence
from itertools import combinations
from math import nan

from locallogit.arrays import finite
from locallogit.engine.bands import p_value, pointwise_critical_value
from locallogit.engine.observations import Observations
from locallogit.engine.scoring.metrics import Score
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.models.base import Model
from locallogit.models.evaluation import null_accuracy
from locallogit.models.scoring import same_data, score, tally
from locallogit.schemas.evaluation import Comparison, ComparisonRequest, Difference, ModelScores, PairedDifferences
from locallogit.tables.table import Table

Entry = tuple[str, Model, Table]  # a model's id, the model, and its training data

SHARED_OPTIONS = ("outcome", "event", "trials", "weights", "cluster", "strata")


def compare(entries: Sequence[Entry], held_out: Table | None, request: ComparisonRequest, limits: Limits) -> Comparison:
    _refuse_unless_comparable(entries, held_out)
    scoring = score([(model, training) for _, model, training in entries], held_out, request, limits)
    named = [(entry[0], forecast) for entry, forecast in zip(entries, scoring.forecasts, strict=True)]
    sample, level = scoring.null_forecast.sample, request.conf_level
    return Comparison(
        **dict(scoring.header),
        **dict(tally(sample, scoring.scored_rows)),
        models=[
            ModelScores(model_id=name, rows_unscored=unscored, **dict(forecast.accuracy(level)))
            for (name, forecast), unscored in zip(named, scoring.unscored_by_model, strict=True)
        ],
        null_model=null_accuracy(scoring.null_forecast),
        differences=[
            PairedDifferences(
                model_id=name,
                baseline_id=baseline_name,
                log_loss=_test(forecast.log_loss - baseline.log_loss, sample, level),
                brier=_test(forecast.brier - baseline.brier, sample, level),
                auc=_test(forecast.auc - baseline.auc, sample, level, within_outcomes=True),
            )
            for (baseline_name, baseline), (name, forecast) in combinations(named, 2)
        ],
    )


def _test(difference: Score, sample: Observations, level: float, *, within_outcomes: bool = False) -> Difference:
    error = sample.standard_error(difference.influence, within_outcomes=within_outcomes)
    reach = error * pointwise_critical_value(level, sample.degrees_of_freedom)
    return Difference(
        difference=finite(difference.value),
        std_error=finite(error),
        conf_low=finite(difference.value - reach),
        conf_high=finite(difference.value + reach),
        # Models that differ only by rounding differ systematically, and would otherwise differ significantly.
        p_value=finite(p_value(difference.value / error, sample.degrees_of_freedom) if error > 1e-9 else nan),
    )


def _refuse_unless_comparable(entries: Sequence[Entry], held_out: Table | None) -> None:
    first_id, first, first_table = entries[0]
    expected = first.fit.model_dump(include=set(SHARED_OPTIONS))
    for model_id, model, table in entries[1:]:
        for option, value in model.fit.model_dump(include=set(SHARED_OPTIONS)).items():
            if value != expected[option]:
                raise Refusal(
                    "invalid_request",
                    f"Models {first_id} and {model_id} differ in `{option}` ({expected[option]!r} and {value!r}), "
                    "so their scores would measure different things.",
                    hint=f"Refit one of them with the other's `{option}`.",
                )
        if held_out is None and not same_data(first_table, table):
            raise Refusal(
                "invalid_request",
                f"Models {first_id} and {model_id} were fitted to different datasets, so they share no folds.",
                hint="Give the `dataset_id` of held-out data that neither has seen.",
            )
