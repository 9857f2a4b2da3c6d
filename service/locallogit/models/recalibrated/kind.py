"""How a model is recalibrated: once for good, or afresh in each fold of a cross-validation."""

from dataclasses import replace

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats
from locallogit.encoding.bins import with_bins
from locallogit.encoding.encoding import Encoding, Queries
from locallogit.encoding.learning import TrainingSet
from locallogit.engine.estimates import FEW, FEW_EVENTS
from locallogit.engine.observations import Observations
from locallogit.engine.scoring.recalibration import LineFit, fit_line
from locallogit.errors import Refusal
from locallogit.models.base import Model
from locallogit.models.recalibrated.model import RecalibratedModel, of_subset
from locallogit.models.training import Kind, with_mean_probability
from locallogit.schemas.common import Notice
from locallogit.schemas.kinds.recalibrated import FittedLine, Line, RecalibratedFit, RecalibratedOptions
from locallogit.tables.table import Table

ENOUGH = 25  # with fewer, the odds are in doubt by a factor of about 1.5 either way
PART_ROWS = 4096


class RecalibratedKind(Kind[RecalibratedModel, RecalibratedOptions]):
    model = RecalibratedModel

    def train(self, training: TrainingSet[RecalibratedOptions]) -> RecalibratedModel:
        raise Refusal("invalid_request", "A recalibrated model is made from another model, by `recalibrate`.")

    def seconds_to_train(self, training: TrainingSet[RecalibratedOptions]) -> float:
        """Of the line alone. The parent's log-odds are a prediction."""
        return len(training.observations) * 3e-7

    def refit(self, model: RecalibratedModel, training: TrainingSet[RecalibratedOptions]) -> RecalibratedModel:
        """The base never saw these rows, so it stays. A line on the model's own log-odds is a line on its parent's."""
        rows = training.observations
        log_odds = model.log_odds(Queries.of(rows))
        answered = np.flatnonzero(np.isfinite(log_odds))
        line = fit_line(rows.take(answered), log_odds[answered], with_slope=model.options.method == "slope")
        return replace(model, fit=model.fit.model_copy(update={"from_base": _composed(model.fit.from_base, line)}))


def encoding_for(parent: Model, table: Table, rows: Observations, subset: str | None) -> Encoding:
    """Rows are read as the parent reads them. The subset, and what a monitor expects, are the new population's."""
    old = parent.encoding
    columns = old.columns | with_bins(old.inputs, table, rows.source_rows, rows.weights)
    return type(old)(of_subset(old, subset) | {"columns": [column.to_document() for column in columns.values()]})


def recalibrate(
    parent: Model, training: TrainingSet[RecalibratedOptions], log_odds: Floats, parent_id: str, dataset_id: str | None
) -> RecalibratedModel:
    """`log_odds` are the parent's for the training rows, and `dataset_id` is that of the parent's own."""
    rows, method = training.observations, training.options.method
    line = fit_line(rows, log_odds, with_slope=method == "slope")
    if rows.degrees_of_freedom == 0:
        raise Refusal("invalid_request", "These rows have too few clusters to give the line a variance.")
    seen = _line_in_errors(parent, rows, line)
    if isinstance(parent, RecalibratedModel):
        base, old, dataset_id = parent.base, parent.fit.from_base, parent.fit.rows_dataset_id
        old_loadings, shared_count = np.hstack([parent.shared, parent.own]), parent.shared.shape[1]
    else:
        base, old, dataset_id = parent, Line(intercept=0, slope=1), dataset_id if parent.has_windows else None
        old_loadings, shared_count = np.zeros_like(seen), seen.shape[1]

    to_base = np.array([[1, old.intercept], [0, old.slope]])  # a line in the parent's log-odds, as one in the base's
    loadings = line.slope * (old_loadings - to_base @ seen)
    own = np.linalg.qr(np.hstack([loadings[:, shared_count:], to_base @ line.root]).T).R.T  # in two columns again

    rarer = rows.size * min(rows.mean(rows.outcome), rows.mean(~rows.outcome))
    fit = RecalibratedFit(
        **training.fit_fields(*_warnings(line, rarer)),
        parent_id=parent_id,
        method=method,
        recalibration=FittedLine(
            intercept=line.intercept,
            slope=line.slope,
            intercept_std_error=line.std_errors[0],
            slope_std_error=line.std_errors[1] if method == "slope" else None,
        ),
        base_kind=base.fit.kind,
        from_base=_composed(old, line),
        rows_dataset_id=dataset_id,
    )
    shared, flags = loadings[:, :shared_count], FEW_EVENTS * bool(rarer < FEW)
    model = RecalibratedModel(
        training.options, training.encoding, fit, base, shared, own, rows.degrees_of_freedom, flags
    )
    return with_mean_probability(model, rows)


def _line_in_errors(parent: Model, rows: Observations, line: LineFit) -> Floats:
    """(2, errors): the intercept and slope that each of the parent's errors adds to its log-odds for these rows."""

    def of_part(part: slice) -> Floats:
        progress.checkpoint()
        return line.projection[:, part] @ parent.row_loadings(Queries.of(rows.take(part)))

    seen: Floats = np.sum([of_part(slice(row, row + PART_ROWS)) for row in range(0, len(rows), PART_ROWS)], axis=0)
    return seen


def _composed(first: Line, then: LineFit) -> Line:
    return Line(intercept=then.intercept + then.slope * first.intercept, slope=then.slope * first.slope)


def _warnings(line: LineFit, rarer: float) -> list[Notice]:
    warnings = []
    if rarer < ENOUGH:
        detail = f"The rarer outcome occurs {rarer:,.0f} times, so recalibration may add more error than it removes."
        warnings.append(Notice(code="few_events", detail=detail))
    if line.slope <= 0:
        detail = f"The slope is {line.slope:.2g}, so the new risks rank the rows in reverse order of the parent's."
        warnings.append(Notice(code="ranking_reversed", detail=f"{detail} Check how the outcome is coded."))
    return warnings
