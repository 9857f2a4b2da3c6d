"""Whether one model really beats another: paired differences on the same rows, with their standard errors."""

from collections.abc import Sequence
from itertools import combinations
from math import nan

from locallogit import progress
from locallogit.analyses.evaluation import null_accuracy
from locallogit.analyses.scoring import Scoring, same_data, score, share_for_scoring, tally
from locallogit.analyses.subject import Subject
from locallogit.analyses.thresholds import default_thresholds, threshold_table
from locallogit.arrays import finite
from locallogit.engine.bands import p_value, pointwise_critical_value
from locallogit.engine.observations import Observations
from locallogit.engine.scoring.metrics import Score
from locallogit.errors import Refusal
from locallogit.schemas.evaluation import Comparison, ComparisonRequest, Difference, ModelScores, PairedDifferences

SHARED_OPTIONS = ("outcome", "event", "trials", "weights", "cluster", "strata")


def analyse(subjects: Sequence[Subject], request: ComparisonRequest) -> Comparison:
    _refuse_unless_comparable(*subjects)
    with progress.between(0, share := share_for_scoring(subjects, request)):
        scoring = score(subjects, request)
    with progress.between(share, 1), progress.paced(scoring.seconds):
        return _comparison(subjects, scoring, request)


def _comparison(subjects: Sequence[Subject], scoring: Scoring, request: ComparisonRequest) -> Comparison:
    named = [(subject.model_id, forecast) for subject, forecast in zip(subjects, scoring.forecasts, strict=True)]
    sample, level = scoring.null_forecast.sample, request.conf_level
    thresholds = request.thresholds or default_thresholds([subject.model for subject in subjects], scoring.forecasts)
    return Comparison(
        **dict(scoring.header),
        **dict(tally(sample, scoring.scored_rows[scoring.within])),
        models=[
            ModelScores(
                model_id=name,
                rows_unscored=unscored,
                **dict(forecast.accuracy(level)),
                thresholds=threshold_table(forecast, thresholds, level),
            )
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


def _refuse_unless_comparable(first: Subject, *others: Subject) -> None:
    expected = first.model.fit.model_dump(include=set(SHARED_OPTIONS))
    for other in others:
        both = f"Models {first.model_id} and {other.model_id}"
        for option, value in other.model.fit.model_dump(include=set(SHARED_OPTIONS)).items():
            if value != expected[option]:
                raise Refusal(
                    "invalid_request",
                    f"{both} differ in `{option}` ({expected[option]!r} and {value!r}), "
                    "so their scores would measure different things.",
                    hint=f"Refit one of them with the other's `{option}`.",
                )
        if first.held_out is None and not same_data(first.training, other.training):
            raise Refusal(
                "invalid_request",
                f"{both} were fitted to different datasets, so they share no folds.",
                hint="Give the `dataset_id` of held-out data that neither has seen.",
            )
