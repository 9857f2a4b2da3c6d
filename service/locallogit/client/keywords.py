"""The keyword arguments of each call, for editors and type checkers. The service checks their values."""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from locallogit.schemas.datasets import ColumnType, FileFormat
from locallogit.schemas.inference import IntervalMethod, ResidualType
from locallogit.schemas.kinds.local import Kernel, SelectionOptions
from locallogit.schemas.kinds.shared import Ridge, Weights
from locallogit.schemas.predictions import Interval

Bandwidth = float | Mapping[str, float]


class Reading(TypedDict, total=False):
    format: FileFormat
    delimiter: str
    decimal: Literal[".", ","]
    encoding: str
    header: bool
    missing: Sequence[str]
    missing_in: Mapping[str, str | float | Sequence[str | float]]
    not_missing: Sequence[str]
    skip: int
    sheet: str
    types: Mapping[str, ColumnType]
    date_format: str
    case: Literal["merge", "keep"]


class Fitting(TypedDict, total=False):
    name: str
    kind: Literal["global", "local"]
    event: bool | float | str
    trials: str
    weights: Weights | Mapping[str, str]
    cluster: str
    strata: str
    penalty: Literal["auto", "none", "firth"] | Ridge | Mapping[str, float]
    kernel: Kernel
    bandwidth: Bandwidth
    span: float
    scale: Mapping[str, float]
    degree: Literal[0, 1, 2]
    smooth: Sequence[str]
    match: Sequence[str]
    selection: SelectionOptions | Mapping[str, object]
    tolerance: float


class Predicting(Reading, total=False):
    conf_level: float
    interval: Interval
    threshold: float
    explain: bool


class Scoring(TypedDict, total=False):
    dataset_id: str
    in_sample: bool
    folds: int
    repeats: int
    seed: int
    conf_level: float


class Evaluating(Scoring, total=False):
    threshold: float
    bins: Sequence[float]
    by: str


class _Grid(TypedDict, total=False):
    at: Mapping[str, object]
    points: int
    interval: Interval
    simultaneous: bool


class Varying(_Grid, total=False):
    by: str
    conf_level: float
    bandwidth: Bandwidth
    span: float


class Plotting(Evaluating, _Grid, total=False):
    vary: str | Sequence[str]
    bandwidth: Bandwidth | Sequence[Bandwidth]
    span: float | Sequence[float]
    rug: bool
    overlay: bool
    method: IntervalMethod
    type: ResidualType
    width: int
    height: int
    dpi: int
    title: str
