"""The list of kinds, and the one place that tells them apart."""

from collections.abc import Callable
from typing import Any

from locallogit import progress
from locallogit.encoding.learning import learn
from locallogit.limits import Limits
from locallogit.models.additive.kind import AdditiveKind
from locallogit.models.base import Model, ModelState
from locallogit.models.global_.kind import GlobalKind
from locallogit.models.local.kind import LocalKind
from locallogit.models.recalibrated.kind import RecalibratedKind, encoding_for, recalibrate
from locallogit.models.training import Kind, with_mean_probability
from locallogit.schemas.kinds.global_ import GlobalOptions
from locallogit.schemas.kinds.shared import FitOptions
from locallogit.tables.table import Table

__all__ = ["encoding_for", "recalibrate"]

KINDS: dict[str, Kind[Any, Any]] = {
    "global": GlobalKind(),
    "local": LocalKind(),
    "additive": AdditiveKind(),
    "recalibrated": RecalibratedKind(),
}


def kind_of(model: Model) -> Kind[Model, FitOptions]:
    return KINDS[model.fit.kind]


def fit_model(table: Table, options: FitOptions, limits: Limits) -> Model:
    kind: Kind[Model, FitOptions] = KINDS[options.kind]
    with progress.between(0, 0.05):
        training = learn(table, options, limits, kind.encoding_class(options), kind.refuse_design)
    progress.expect(kind.seconds_to_train(training))
    with progress.between(0.05, 0.95):
        model = kind.train(training)
    with progress.between(0.95, 1):
        return with_mean_probability(model, training.observations)


def fit_baseline(model: Model, table: Table, limits: Limits) -> Model:
    """The global model of the same formula, with the same ridge if there is one."""
    given = model.options.model_dump(include=GlobalOptions.model_fields.keys() - {"kind"})
    if isinstance(given.get("penalty"), str):
        del given["penalty"]
    return fit_model(table, GlobalOptions(**given), limits)


def restore_model(state: ModelState, load_table: Callable[[], Table]) -> Model:
    kind: Kind[Model, FitOptions] = KINDS[state.document["kind"]]
    return kind.model.class_for(state.document).restore(state, load_table)
