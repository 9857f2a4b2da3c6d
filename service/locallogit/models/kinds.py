"""The one place that tells the kinds of model apart."""

from collections.abc import Callable

from locallogit.encoding.encoding import Encoding
from locallogit.limits import Limits
from locallogit.models.base import Model, ModelState
from locallogit.models.global_.model import GlobalModel
from locallogit.models.local.model import LocalModel
from locallogit.schemas.models import FitOptions
from locallogit.tables.table import Table


def fit_model(table: Table, options: FitOptions, limits: Limits) -> Model:
    encoding, observations = Encoding.learn(table, options, limits)
    if options.kind == "local":
        return LocalModel.train(encoding, observations, options, limits)
    return GlobalModel.train(encoding, observations, options, limits)


def restore_model(state: ModelState, load_table: Callable[[], Table]) -> Model:
    """A local model stores its window, not its rows, and so reads its dataset again."""
    if state.document["kind"] == "local":
        return LocalModel.restore(state, load_table())
    return GlobalModel.restore(state)
