"""Models on the wire. A request and its answer are unions, told apart by `kind`."""

from typing import Annotated, get_args

from pydantic import ConfigDict, Discriminator, Field, TypeAdapter, ValidatorFunctionWrapHandler, WrapValidator

from locallogit.schemas.common import Answer, Cell
from locallogit.schemas.datasets import ColumnType
from locallogit.schemas.kinds.additive import AdditiveRequest, FittedAdditiveModel
from locallogit.schemas.kinds.global_ import FittedGlobalModel, GlobalRequest
from locallogit.schemas.kinds.local import FittedLocalModel, LocalRequest
from locallogit.schemas.kinds.recalibrated import FittedRecalibratedModel
from locallogit.schemas.kinds.shared import Capability, Fit, Labels, ModelOrigin

AnyRequest = GlobalRequest | LocalRequest | AdditiveRequest  # the default kind first
FittedModel = FittedGlobalModel | FittedLocalModel | FittedAdditiveModel | FittedRecalibratedModel

REQUESTS = {shape.model_fields["kind"].default: shape for shape in get_args(AnyRequest)}
DEFAULT_KIND = next(iter(REQUESTS))


def kind_taking(option: str) -> str | None:
    """The first kind that has this option."""
    return next((kind for kind, shape in REQUESTS.items() if option in shape.model_fields), None)


def _read_request(given: object, as_union: ValidatorFunctionWrapHandler) -> object:
    """A null means "not given", even for an option of another kind."""
    if not isinstance(given, dict):
        return as_union(given)
    kind, options = given.get("kind", DEFAULT_KIND), {}
    if not isinstance(kind, str) or kind not in REQUESTS:
        raise ValueError(f"`kind` must be {' or '.join(map(repr, REQUESTS))}")
    for name, value in given.items():
        if name in REQUESTS[kind].model_fields or (owner := kind_taking(name)) is None:
            options[name] = value
        elif value is not None:
            article = "an" if owner[0] in "aeiou" else "a"
            raise ValueError(f'{name} applies only to {article} {owner} model: add "kind": "{owner}"')
    return as_union(options | {"kind": kind})


FitRequest = Annotated[AnyRequest, Discriminator("kind"), WrapValidator(_read_request)]
_fitted_model = TypeAdapter[FittedModel](FittedModel, config=ConfigDict(defer_build=True))
read_fitted_model = _fitted_model.validate_json


def described(fit: Fit, origin: ModelOrigin) -> FittedModel:
    return _fitted_model.validate_python(dict(fit) | dict(origin))


class InputColumn(Answer):
    name: str
    type: ColumnType
    levels: list[str] | None = None
    min: float | str | None = Field(default=None, description="Least training value: a number, or an ISO date")
    max: float | str | None = None
    typical: Cell = Field(default=None, description="The rounded mean, or the most frequent level")
    bulk: list[Cell] | None = Field(default=None, description="The range without the extreme 0.5% at each end")
    values: list[Cell] | None = Field(default=None, description="Of a number that took only two, such as 0 and 1")


class ModelSchema(Answer):
    """What a query must hold."""

    model_id: str
    outcome: str
    event: bool | int | float | str
    columns: list[InputColumn]
    labels: Labels | None = None
    trials: str | None = None
    capabilities: list[Capability] = Field(default=[])
