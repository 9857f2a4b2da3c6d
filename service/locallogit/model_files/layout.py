"""What a model file holds. Any change that an earlier release would misread needs a new FORMAT_VERSION."""

import math
from typing import Annotated, Any, Final, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

from locallogit.schemas.common import Cell
from locallogit.schemas.datasets import ColumnType
from locallogit.tables.notation import Notation, Percent
from locallogit.tables.table import BOOLEAN_LEVELS, Column, Table

FORMAT: Final = "locallogit-model"
FORMAT_VERSION = 1
NOT_FINITE = ("nan", "inf", "-inf")  # as text, since JSON has no such numbers

ArrayType = Literal["float64", "int64", "bool"]
JSON_TYPES: dict[ArrayType, set[type]] = {"float64": {float, int, str}, "int64": {int}, "bool": {bool}}


class Part(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Origin(Part):
    id: str = Field(pattern=r"^m_[0-9a-f]{1,64}$")
    name: str | None = Field(max_length=200)
    created_at: AwareDatetime = Field(strict=False)
    dataset_sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    service_version: str = Field(max_length=100)


class Array(Part):
    type: ArrayType
    shape: list[NonNegativeInt] = Field(max_length=4)
    values: list[Any]  # the last index runs fastest
    is_column_major: bool = False  # in memory, which settles the order of sums and so their last digit

    @classmethod
    def of(cls, array: NDArray[Any]) -> Self:
        type: ArrayType = "float64" if array.dtype.kind == "f" else "bool" if array.dtype.kind == "b" else "int64"
        values = array.ravel().tolist()
        if not np.isfinite(array).all():
            values = [value if math.isfinite(value) else str(value) for value in values]
        return cls(type=type, shape=list(array.shape), values=values, is_column_major=np.isfortran(array))

    @model_validator(mode="after")
    def _values_fit(self) -> Self:
        if len(self.values) != math.prod(self.shape):
            raise ValueError(f"{len(self.values):,} values do not fill the shape {self.shape}")
        found = set(map(type, self.values))
        words = {value for value in self.values if isinstance(value, str)} if str in found else set()
        if not found <= JSON_TYPES[self.type] or not words <= set(NOT_FINITE):
            raise ValueError(f"not all values are of the type {self.type}")
        return self

    def to_numpy(self) -> NDArray[Any]:
        array = np.array(self.values, dtype=self.type).reshape(self.shape)
        return np.asfortranarray(array) if self.is_column_major else array


class Spelling(Part):
    missing: list[str] = []
    not_missing: list[str] = []
    gaps: list[str] = []
    percent: Percent | None = None
    decimal: Literal[".", ","] | None = None
    is_float32: bool = False
    date_format: str | None = None
    day_first: bool | None = None
    case: Literal["merge", "keep"] | None = None


class NamedColumn(Part):
    name: str = Field(min_length=1)
    type: ColumnType
    levels: list[str]
    notation: Spelling = Spelling()

    @model_validator(mode="after")
    def _levels_fit(self) -> Self:
        allowed = {"category": self.levels, "boolean": BOOLEAN_LEVELS}.get(self.type, ())
        if len(set(self.levels).intersection(allowed)) != len(self.levels):
            raise ValueError("a level is repeated, or does not suit the column's type")
        return self


class InputColumn(NamedColumn):
    """An entry of a model's `encoding.columns`."""

    min: float | None
    max: float | None
    typical: Cell
    is_discrete: bool
    values: list[float]
    quartiles: list[float]
    edges: list[float] = []
    shares: list[Annotated[float, Field(ge=0, le=1)]] = []
    bulk: list[float] = []
    is_widened: bool | None = None

    @model_validator(mode="after")
    def _summaries_agree(self) -> Self:
        has_levels = self.type in ("category", "boolean")
        ends = [end for end in (self.min, self.max) if end is not None]
        if len(ends) == 1 or len(self.quartiles) != 3 * bool(ends):
            raise ValueError("a number needs both ends of its range and three quartiles, or none of them")
        if (self.values and not ends) or (has_levels and (ends or self.edges or self.is_discrete)):
            raise ValueError("it has the summaries of another type of column")
        for numbers in ([*ends[:1], *self.values, *ends[1:]], [*ends[:1], *self.quartiles, *ends[1:]], self.edges):
            if numbers != sorted(numbers):
                raise ValueError("its range, values, quartiles or edges are out of order")
        if self.bulk and not (len(self.bulk) == len(ends) == 2 and ends[0] <= self.bulk[0] <= self.bulk[1] <= ends[1]):
            raise ValueError("its bulk is not within its range")
        bins = len(self.levels) if has_levels else len(self.edges) + 1
        if self.shares and (len(self.shares) != bins + 1 or not math.isclose(sum(self.shares), 1, abs_tol=0.01)):
            raise ValueError("its shares do not fit its bins")
        return self


class EncodingPart(Part):
    """A model's `encoding`."""

    options: dict[str, Any]
    dot: list[str]
    event: bool | int | float | str
    non_event: bool | int | float | str
    inputs: list[str]
    columns: list[InputColumn]
    learned: dict[str, float | str | list[float] | list[str] | dict[str, list[float]]]
    levels: dict[str, list[str]]
    groups: list[Annotated[list[NonNegativeInt], Field(min_length=1)]]
    summaries: dict[Literal["relations", "voids"], dict[str, list[Any]]] = {}
    max_design_columns: PositiveInt
    max_design_bytes: PositiveInt


class RowColumn(NamedColumn):
    values: Array  # numbers, days, or positions in `levels`


class Rows(Part):
    count: PositiveInt
    columns: list[RowColumn]

    @classmethod
    def of(cls, table: Table) -> Self:
        columns = [
            RowColumn(
                name=column.name,
                type=column.type,
                levels=list(column.levels),
                notation=Spelling(**column.notation.to_document()),
                values=Array.of(column.values),
            )
            for column in table.columns.values()
        ]
        return cls(count=table.rows, columns=columns)

    def to_table(self) -> Table:
        columns = {}
        for own in self.columns:
            values, notation = own.values.to_numpy(), Notation.from_document(own.notation.model_dump())
            if own.type in ("category", "boolean"):
                is_sound = own.values.type == "int64" and values.min() >= -1 and values.max() < len(own.levels)
                values = values.astype(np.int32)
            else:
                is_sound = own.values.type == "float64" and not np.isinf(values).any()
            if not is_sound or values.shape != (self.count,) or own.name in columns:
                raise ValueError(f"the rows do not have one sound value each for {own.name!r}")
            columns[own.name] = Column(own.name, own.type, values, tuple(own.levels), notation=notation)
        return Table(columns, self.count)


class Example(Part):
    """A made-up row, with what the model gave for it where the file was written."""

    row: dict[str, Cell]
    log_odds: float | None
    log_odds_std_error: float | None


class ModelFile(Part):
    """A fitted model. docs/model-files.md describes each part."""

    format: Literal["locallogit-model"]
    format_version: int
    origin: Origin
    design_columns: list[str]
    examples: list[Example] = Field(max_length=10)
    model: dict[str, Any]
    arrays: dict[str, Array]
    rows: Rows | None
    checksum: str
