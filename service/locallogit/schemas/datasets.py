"""Datasets on the wire."""

import re
from datetime import datetime
from operator import not_
from typing import Literal

from pydantic import Field

from locallogit.schemas.common import Answer, Notice, Options

DATASET_ID = re.compile(r"ds_[0-9a-f]+")
ColumnType = Literal["number", "boolean", "category", "date"]
FileFormat = Literal["csv", "json", "jsonl", "parquet", "xlsx"]


class ReadOptions(Options):
    """How to read a file. Each option is needed only where the file is ambiguous."""

    # Stored Idempotency-Keys hold a digest of these options, so a new one must stay out of a dump until it is used.
    format: FileFormat | None = Field(default=None, description="By default from the file name, then the content type")
    delimiter: str | None = Field(default=None, description="One character, or `tab` or `space`")
    decimal: Literal[".", ","] | None = Field(default=None, description="The decimal mark")
    encoding: str | None = Field(default=None, description="Such as `latin-2`")
    header: bool | None = Field(default=None, description="Whether the file has a row of names")
    missing: list[str] = Field(default=[], description="More spellings of a missing value")
    missing_in: list[str] = Field(
        default=[], exclude_if=not_, description="Codes for a missing value in one column, as `name:code`"
    )
    not_missing: list[str] = Field(
        default=[], exclude_if=not_, description="Spellings such as `NA` that are levels, not missing values"
    )
    skip: int = Field(
        default=0, ge=0, exclude_if=not_, description="Lines to leave out at the top of a text file or a worksheet"
    )
    sheet: str | None = Field(default=None, description="The worksheet of an xlsx file")
    types: list[str] = Field(default=[], description="Types by column, each as `name:type`")
    date_format: str | None = Field(default=None, description="Such as `%d/%m/%Y`")
    case: Literal["merge", "keep"] | None = Field(default=None, description="For levels that differ only in case")


class UploadOptions(ReadOptions):
    name: str | None = Field(default=None, max_length=200, description="A label for people")


class ColumnSummary(Answer):
    name: str
    type: ColumnType
    missing: int
    min: float | str | None = Field(default=None, description="A number, or an ISO date")
    max: float | str | None = None
    levels: list[str] | None = Field(default=None, description="The first 100")
    level_count: int | None = None


class Dataset(Answer):
    id: str
    name: str | None
    created_at: datetime
    rows: int
    sha256: str
    warnings: list[Notice]
    columns: list[ColumnSummary]
