"""The columns that a model reads, and how rows from anywhere are brought to the form they had in training."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from locallogit.arrays import Floats, Integers
from locallogit.engine.rounding import is_common, rounded, rounded_range, stand_ins
from locallogit.errors import Refusal
from locallogit.formula.cells import MISSING_CODE, UNKNOWN_CODE, CellReader, Unreadable, listing
from locallogit.formula.expressions import Data, cell_of
from locallogit.progress import checkpoint
from locallogit.schemas.common import Cell
from locallogit.schemas.datasets import ColumnType
from locallogit.schemas.models import InputColumn
from locallogit.tables.notation import Notation, Percent
from locallogit.tables.spellings import MISSING, level_key
from locallogit.tables.table import Column, Table

SEQUENCES = ("levels", "values", "quartiles", "bulk", "edges", "shares")
FEW_VALUES = 10
TAIL_SHARE = 0.005
FIRST_DAY, LAST_DAY = -719_162, 2_932_896  # of the years 1 and 9999
QUARTILE_ROWS = 5_000  # quartiles only label effect curves, so in a large table a sample will do


@dataclass(frozen=True)
class Input:
    """A column as the training rows had it, in round numbers. Dates are days since 1970, except in `typical`."""

    name: str
    type: ColumnType
    levels: tuple[str, ...] = ()
    min: float | None = None
    max: float | None = None
    typical: Cell = None  # as a query gives it: the weighted mean, or the most frequent level or discrete value
    is_discrete: bool = False  # a number that serves as a category, in factor() or in `match`
    values: tuple[float, ...] = ()  # all that a number takes, if it is discrete or takes few
    quartiles: tuple[float, ...] = ()
    notation: Notation = field(default_factory=Notation)
    edges: tuple[float, ...] = ()  # a number's deciles; each is the greatest value of its bin
    shares: tuple[float, ...] = ()  # of the rows in each bin or level, and last of those with a gap
    bulk: tuple[float, ...] = ()  # the range without the extreme 0.5% at each end; none for a number of few values
    is_widened: bool | None = None  # training had 0.2 as the float32 0.200000003. None if the numbers are not rounded

    @classmethod
    def learn(
        cls,
        column: Column,
        rows: Integers | None,
        weights: Floats | None,
        is_discrete: bool,
        is_valid: Callable[[float], bool] = math.isfinite,
    ) -> Self:
        """`is_valid` says whether the formula can be worked out at a value."""
        values = column.values if rows is None else column.values.take(rows)
        if column.has_levels:
            totals = np.bincount(values + 1, weights, minlength=len(column.levels) + 1)[1:]
            levels = tuple(column.levels[code] for code in np.flatnonzero(totals))
            commonest = cell_of(column, int(totals.argmax())) if levels else None
            return cls(column.name, column.type, levels, typical=commonest, notation=column.notation)

        if math.isnan(least := values.min()):  # ifelse() and is.na() let a row with a gap be used
            present = ~np.isnan(values)
            values, weights = values[present], None if weights is None else weights[present]
            if not len(values):
                return cls(column.name, column.type, notation=column.notation, is_widened=False)
            least = values.min()
        most = values.max()
        sample = np.sort(values[:: len(values) // QUARTILE_ROWS + 1])
        distinct = _few_values(values, np.unique(sample)) if not is_discrete else np.unique(values)
        if is_discrete:
            typical = distinct[np.bincount(np.searchsorted(distinct, values), weights).argmax()]
        else:
            with np.errstate(all="ignore"):
                mean = values.mean() if weights is None else values @ weights / weights.sum()
                typical = np.clip(np.nan_to_num(mean), least, most)
        quartiles = tuple(sample[len(sample) * np.arange(1, 4) // 4].tolist())
        summary = float(least), float(most), cell_of(column, typical), is_discrete, tuple(distinct.tolist()), quartiles
        return cls(column.name, column.type, (), *summary, notation=column.notation).in_round_numbers(sample, is_valid)

    def in_round_numbers(self, sample: Floats, is_valid: Callable[[float], bool]) -> Self:
        """With no one row's value. The range only widens. A discrete number's values are its levels, and stay."""
        exact = replace(self, is_widened=self._holds_widened_floats)
        if self.is_discrete or self.min is None or self.max is None:
            return exact
        is_date = self.type == "date"
        ends = rounded_range(
            sample, self.min, self.max, lambda end: is_valid(end) and not (is_date and not FIRST_DAY <= end <= LAST_DAY)
        )
        spread = self.quartiles[2] - self.quartiles[0] or ends[1] - ends[0]

        def stand_in(value: float, scale: float) -> float:
            is_shared = is_common(np.count_nonzero(sample == value), len(sample))
            return value if is_shared else min(max(rounded(value, scale, leading=(1,)), ends[0]), ends[1])

        typical = stand_in(CellReader(self.name, self.type, ()).read(self.typical), spread / 100)
        values = tuple(stand_ins(np.array(self.values), sample, ends).tolist()) if self.values else ()
        quartiles = tuple(sorted(stand_in(quartile, spread / 25) for quartile in self.quartiles))
        tails = np.quantile(sample / 2, [TAIL_SHARE, 1 - TAIL_SHARE]) * 2  # halved, so that no difference overflows
        low, high = (stand_in(float(tail), min(spread, abs(tail) or spread) / 25) for tail in tails)
        bulk = (low, high) if low < high and not values else ()
        ranged = replace(exact, min=ends[0], max=ends[1], bulk=bulk)
        return replace(ranged, typical=self.cell(typical), values=values, quartiles=quartiles)

    @classmethod
    def of_outcome(cls, column: Column) -> Self:
        return cls(column.name, column.type, column.levels, notation=column.notation)

    @classmethod
    def from_document(cls, document: dict[str, Any]) -> Self:
        values: dict[str, Any] = document | {name: tuple(document.get(name, ())) for name in SEQUENCES}
        values["notation"] = Notation.from_document(document.get("notation", {}))
        return cls(**values)

    def to_document(self) -> dict[str, Any]:
        document = {each.name: getattr(self, each.name) for each in fields(self)}
        document["notation"] = self.notation.to_document()
        return document | {name: list(document[name]) for name in SEQUENCES}

    @property
    def has_levels(self) -> bool:
        return self.type in ("category", "boolean")

    @property
    def is_exact(self) -> bool:
        """Whether its range and quartiles are training values, as release 0.1.0 stored them."""
        return bool(self.quartiles) and not self.is_discrete and self.is_widened is None

    @property
    def as_shown(self) -> Self:
        """For those who may not see the training rows."""
        return self.in_round_numbers(np.array(self.quartiles), math.isfinite) if self.is_exact else self

    @property
    def bounds(self) -> tuple[float, float]:
        """The least and the greatest value or level code that training saw."""
        if self.min is None or self.max is None:
            return 0, len(self.levels) - 1
        return self.min, self.max

    @cached_property
    def reader(self) -> CellReader:
        def from_percent(points: float) -> float:
            return float(self._on_own_scale(np.array([points]), "points")[0])

        return CellReader(self.name, self.type, self.levels, self.notation, from_percent)

    @property
    def notation_to_follow(self) -> Notation:
        """For reading a file to score: NA is a level only if it was one in training, and no two levels are merged."""
        case = "keep" if len(set(map(level_key, self.levels))) < len(self.levels) else self.notation.case
        return replace(self.notation, not_missing=tuple(sorted(MISSING.intersection(self.levels))), case=case)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.int32 if self.has_levels else np.float64)

    def cell(self, value: float) -> Cell:
        """A number, a day or a level's code, as a query would give it."""
        return cell_of(self, value)

    def describe(self) -> InputColumn:
        levels = self.levels or [str(self.cell(value)) for value in self.values if self.is_discrete]
        least, most = (None if bound is None else self.cell(bound) for bound in (self.min, self.max))
        return InputColumn(
            name=self.name,
            type=self.type,
            levels=list(levels) or None,
            min=least,
            max=most,
            typical=self.typical,
            bulk=[*map(self.cell, self.bulk)] or None,
            values=[*map(self.cell, self.values)] if len(self.values) == 2 and not levels else None,
        )

    def column_from(self, rows: Sequence[Mapping[str, object]], takes_new_levels: bool = False) -> Column:
        checkpoint()
        name, read = self.name, self.reader.read
        values: list[float] = []
        for row in rows:
            try:
                values.append(read(row[name]))
            except KeyError:
                raise _absent(name, f"Row {len(values) + 1}", row, len(values) + 1) from None
            except Unreadable as error:
                if not (takes_new_levels and error.code == "unknown_level"):
                    raise _refusal(error, len(values)) from None
                values.append(UNKNOWN_CODE)
        return Column(name, self.type, np.array(values, self.dtype), self.levels)

    def conform(self, table: Table) -> NDArray[Any]:
        """The table's column as values of this one. An unknown level is marked, since its row may not be needed."""
        column = table.columns.get(self.name)
        if column is None:
            raise _absent(self.name, "The data", table.columns)
        if not self._settles_doubt(column):
            column.refuse_if_faulty()
        if self.has_levels and MISSING.intersection(column.notation.gaps, self.levels):
            column = self._with_gaps_as_level(column)
        if column.type == self.type and (column.levels is self.levels or column.levels == self.levels):
            return column.values if self.has_levels else self._as_in_training(column)

        if column.has_levels:
            distinct, positions = np.arange(MISSING_CODE, len(column.levels)), column.values + 1
        else:
            distinct, positions = np.unique(column.values, return_inverse=True)
        lookup = np.full(len(distinct), UNKNOWN_CODE, self.dtype)
        for position in np.flatnonzero(np.bincount(positions)):
            try:
                lookup[position] = self.reader.read(cell_of(column, distinct[position]))
            except Unreadable as error:
                if error.code != "unknown_level":
                    hint = f"The file's column was read as a {column.type}. `types={self.name}:{self.type}` sets that."
                    raise _refusal(error, int((positions == position).argmax()), hint) from None
        conformed: NDArray[Any] = lookup.take(positions)
        return conformed

    def _settles_doubt(self, column: Column) -> bool:
        """Whether the training file has answered what the column's own file left open."""
        fault = column.fault
        if not fault or (column.has_levels and (self.has_levels or fault.code == "ambiguous_type")):
            return True  # each level is read on its own, or refused
        unexplained = [cell for cell in fault.cells if not self.reader.is_missing(cell)]
        if fault.code != "suspect_code":
            return bool(fault.cells) and not unexplained
        if self.has_levels or self.is_discrete or column.type != self.type:
            return True
        return all(self.bounds[0] <= self.reader.read(cell) <= self.bounds[1] for cell in unexplained)

    def _with_gaps_as_level(self, column: Column) -> Column:
        """A dataset's NA was read as missing, but in training it was a level."""
        level, *others = sorted(column.notation.gaps, key=lambda gap: gap not in self.levels)
        if others:
            detail = (
                f"{level!r} is a level of {self.name}, but the data has it as missing, along with {listing(others)}."
            )
            hint = f"Upload the data again with not_missing={level}."
            raise Refusal("ambiguous_levels", detail, hint=hint, column=self.name)
        values = np.where(column.missing, np.int32(len(column.levels)), column.values)
        return replace(column, values=values, levels=(*column.levels, level))

    def _as_in_training(self, column: Column) -> Floats:
        """Numbers or days, without the training file's codes for a missing value, and on its scale."""
        values, theirs = column.values, column.notation
        if self.notation.missing and theirs.missing != self.notation.missing:
            values = np.where(np.isin(values, self.reader.missing_values), np.nan, values)
        if theirs.is_float32 and not self.notation.is_float32 and self._holds_widened_floats:
            values = values.astype(np.float32).astype(float)
        try:
            return self._on_own_scale(values, theirs.percent) if theirs.percent else values
        except Unreadable as error:
            raise Refusal(error.code, error.describe("at its largest"), column=self.name) from None

    @cached_property
    def _holds_widened_floats(self) -> bool:
        """Whether training had 0.2 as 0.200000003, the float32 nearest to it."""
        if self.is_widened is not None:
            return self.is_widened
        seen = np.array([*self.bounds, *self.values, *self.quartiles])
        with np.errstate(over="ignore"):
            narrow = seen.astype(np.float32)
        return bool((narrow == seen).all() and (narrow.astype(str).astype(float) != seen).any())

    def _on_own_scale(self, values: Floats, written: Percent) -> Floats:
        """Where training had no percent signs, the sizes of the numbers must settle the scale."""
        own = self.notation.percent
        if own is None and self.quartiles:
            largest, trained = np.fmax.reduce(np.abs(values)), max(map(abs, self.bounds))
            if trained <= 1 and largest > max(1, 5 * trained):
                own = "fraction"
            elif written == "points" and largest > 0 and max(map(abs, self.quartiles)) <= 1:
                reason = (
                    "but was trained on small numbers without a percent sign, which may be fractions or percentages"
                )
                raise Unreadable(
                    "invalid_value", self.name, f"{largest:g}%", f"{reason}. Write {largest / 100:g} or {largest:g}"
                )
            elif largest <= 1 and self.quartiles[1] > 2:
                own = "points"
        if own in (None, written):
            return values
        # Rounded, so that 7% is 0.07 to the last digit, as a level or a cut point needs.
        return np.round(values / 100, 14) if own == "fraction" else np.round(values * 100, 12)

    def unknown_level(self, table: Table, row: int) -> Refusal:
        """Why `conform` marked this row."""
        column = table.columns[self.name]
        try:
            self.reader.read(cell_of(column, column.values[row]))
        except Unreadable as error:
            return _refusal(error, row)
        raise AssertionError("the level is known")


@dataclass(frozen=True)
class Groups:
    """Numbers the combinations of the `match` columns that training saw. Any other is −1."""

    columns: list[Input]
    seen: list[Integers]  # the sorted keys of the combinations of the first column, of the first two, and so on

    def codes(self, data: Data, rows: Integers | None) -> Integers:
        """While `seen` is short of the columns, as in training, this fills it."""
        codes: Any = 0
        for index, column in enumerate(self.columns):
            values = data[column.name] if rows is None else data[column.name][rows]
            own = values if column.has_levels else _positions(np.array(column.values), values)
            keys = np.where(own < 0, -1, np.int64(len(column.levels or column.values)) * codes + own)
            if index == len(self.seen):
                self.seen.append(np.unique(keys))
            codes = _positions(self.seen[index], keys)
        result: Integers = codes
        return result


def _positions(known: NDArray[Any], values: NDArray[Any]) -> Integers:
    nearest = known[:-1].searchsorted(values)
    return np.where(known[nearest] == values, nearest, -1)


def _few_values(values: Floats, sampled: Floats) -> Floats:
    """The distinct values if they are few. Those of a sample nearly always settle it without a full sort."""
    if len(sampled) <= FEW_VALUES and sum(np.count_nonzero(values == value) for value in sampled) < len(values):
        sampled = np.unique(values)
    return sampled if len(sampled) <= FEW_VALUES else sampled[:0]


def _refusal(error: Unreadable, row: int, hint: str | None = None) -> Refusal:
    return Refusal(error.code, error.describe(f"in row {row + 1}"), hint=hint, column=error.name, row=row + 1)


def _absent(name: str, place: str, present: Iterable[str], row: int | None = None) -> Refusal:
    alike = [other for other in present if other.strip().casefold() == name.casefold()]
    hint = f"Rename {alike[0]!r}: names must match exactly." if alike else "Add it, with null where it is not known."
    detail = f"{place} has no {name!r}, which the model needs."
    return Refusal("missing_column", detail, hint=hint, column=name, row=row)
