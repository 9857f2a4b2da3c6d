"""A new model for a new population, whose log-odds are a + b × those of its parent."""

import numpy as np

from locallogit.analyses.scoring import not_held_out_notices, read
from locallogit.analyses.subject import NewModel, Subject
from locallogit.arrays import Booleans
from locallogit.encoding.encoding import Queries
from locallogit.encoding.learning import TrainingSet, refuse_stray_labels
from locallogit.encoding.omissions import Omission, any_of, describe_causes
from locallogit.encoding.subsets import rows_within
from locallogit.errors import Refusal
from locallogit.models.doubts import population_notices
from locallogit.models.kinds import encoding_for, recalibrate
from locallogit.schemas.common import Notice
from locallogit.schemas.kinds.recalibrated import RecalibratedOptions, RecalibrateRequest
from locallogit.schemas.kinds.shared import FitOptions


def analyse(subject: Subject, request: RecalibrateRequest) -> NewModel:
    parent, table = subject.model, subject.held_out
    assert table is not None
    refuse_stray_labels(request.labels, table)
    within = rows_within(table, request.subset, subject.limits)
    reading = read(parent, table, within)
    log_odds = parent.log_odds(Queries.of(reading.observations))
    answered = np.flatnonzero(np.isfinite(log_odds))
    if not len(answered):
        raise Refusal("invalid_request", "The model has no answer for any of these rows, so none can recalibrate it.")
    rows = reading.observations.take(answered)
    used = np.isin(np.arange(table.rows), rows.source_rows)

    warnings = _dropped_notices(reading.omissions, used, within)
    warnings += population_notices(parent.encoding, parent.encoding.inputs_of(table), used)
    if not_held_out_notices([subject], table, used):
        detail = "The parent was fitted to rows among these, so even cross-validated scores on them are too good."
        warnings.append(Notice(code="not_held_out", detail=detail))

    inherited = parent.options.model_dump(include=FitOptions.model_fields.keys() - {"kind", "subset"})
    options = RecalibratedOptions(**inherited | request.model_dump(exclude={"dataset_id", "name"}))
    encoding, dropped = encoding_for(parent, table, rows, request.subset), int(np.count_nonzero(within & ~used))
    training = TrainingSet(table, encoding, rows, options, subject.limits, warnings, dropped)
    parent_dataset_id = subject.origin.dataset_id if subject.origin else None
    model = recalibrate(parent, training, log_odds[answered], subject.model_id, parent_dataset_id)
    return NewModel(model, request.dataset_id, request.name)


def _dropped_notices(omissions: list[Omission], used: Booleans, within: Booleans) -> list[Notice]:
    if not (dropped := np.count_nonzero(within & ~used)):
        return []
    unanswered = dropped - np.count_nonzero(any_of((omission.rows for omission in omissions), len(used)))
    causes = [describe_causes(omissions), f"{unanswered:,} for which the parent has no answer" * bool(unanswered)]
    detail = f"{dropped:,} of {np.count_nonzero(within):,} rows were dropped: {'; '.join(filter(None, causes))}."
    return [Notice(code="rows_dropped", detail=detail)]
