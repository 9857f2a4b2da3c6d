"""The left side of a formula: which value is the event, or how many successes and failures a row counts."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.errors import Refusal
from locallogit.formula.cells import CellReader, Unreadable, listing, show, truth_of
from locallogit.formula.design import failure_of
from locallogit.formula.expressions import Data, Expression, Scope, Typed, cell_of, invalid
from locallogit.formula.functions import compile_variable
from locallogit.formula.syntax import Node
from locallogit.schemas.common import Cell, Remedy

MAX_COUNT = 2.0**53  # past this a float cannot count


@dataclass(frozen=True)
class Outcome:
    name: str
    parts: tuple[Expression, ...]  # the outcome, or the successes and the failures of cbind()
    is_grouped: bool  # whether a row counts successes

    @classmethod
    def compile(cls, node: Node, scope: Scope, trials: str | None) -> "Outcome":
        is_pair = node.kind == "call" and node.value == "cbind"
        if is_pair and (len(node.children) != 2 or trials is not None):
            raise invalid("Write cbind(successes, failures) ~ …, or write successes ~ … and give `trials`.")
        parts = tuple(compile_variable(part, scope) for part in (node.children if is_pair else [node]))
        outcome = cls(node.value if node.kind == "name" else node.label, parts, is_pair or trials is not None)
        if not any(part.columns for part in parts):
            hint = "Put a column's name in backticks, not quotes." if node.kind == "text" else None
            raise invalid(f"The outcome {node.label} uses no column.", hint)
        for part in parts:
            if part.width is not None or part.type == "date" or (outcome.is_grouped and part.type == "category"):
                needed = "count successes" if outcome.is_grouped else "take two values"
                raise outcome.refusal(f"The outcome {part.label} must {needed}.")
        return outcome

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for part in self.parts for name in part.columns))

    def refusal(self, detail: str, hint: str | None = None, row: int | None = None) -> Refusal:
        column = self.columns[0] if len(self.columns) == 1 else None
        return Refusal("invalid_outcome", detail, hint=hint, column=column, row=None if row is None else row + 1)

    def values(self, data: Data, used: Booleans, columns: Mapping[str, Typed]) -> list[Floats]:
        """Each part over all rows, and finite in those that are `used`."""
        values = []
        for part in self.parts:
            with np.errstate(all="ignore"):
                values.append(np.broadcast_to(part.compute(data), used.shape))
            if (failed := used & ~np.isfinite(values[-1])).any():
                raise failure_of(part, data, int(failed.argmax()), columns)
        return values

    def tally(self, values: list[Floats], trials: Floats | None, used: Booleans) -> tuple[Floats, Floats]:
        """The successes and the failures in each row of grouped data."""
        successes = values[0]
        with np.errstate(all="ignore"):
            failures = values[1] if trials is None else trials - successes
        if (wrong := used & ~(is_count(successes) & is_count(failures))).any():
            row = int(wrong.argmax())
            detail = f"Row {row + 1} has {successes[row]:.15g} successes and {failures[row]:.15g} failures"
            hint = "The outcome counts successes: it is not a proportion, and it cannot exceed the trials."
            raise self.refusal(f"{detail} in {self.name}, but both must be whole numbers, 0 or more.", hint, row)
        return successes.round(), failures.round()

    def choose_event(self, values: Floats, failures: Floats | None, wanted: Cell) -> tuple[Cell, Cell]:
        """The event and the other value, given the outcome, or the successes and failures, in the rows used."""
        if failures is not None:
            self._check_grouped(values, failures, wanted)
            return 1, 0
        part, least, most = self.parts[0], values.min(), values.max()
        if least == most:
            only = show(cell_of(part, least))
            raise self.refusal(f"The outcome {self.name} is {only} in every row used, and must take two values.")
        if np.count_nonzero(values == least) + np.count_nonzero(values == most) < len(values):
            distinct = np.unique(values)
            examples = listing([cell_of(part, value) for value in distinct[:8]])
            detail = f"The outcome {self.name} must take two values, but takes {len(distinct):,}, such as {examples}."
            test = f'== "{cell_of(part, least)}"' if part.levels else f"> {show(float(least))}"
            hint = f"Model a comparison, as in I({part.label} {test}) ~ …. For counts of successes, give `trials`."
            raise self.refusal(detail, hint)

        pair = [cell_of(part, least), cell_of(part, most)]
        index = _position_in(pair, wanted, part)
        if index is not None:
            return pair[index], pair[1 - index]
        if wanted is not None:
            raise self.refusal(f"The event is {show(wanted)}, but the outcome {self.name} is {listing(pair, 'or')}.")
        detail = f"The outcome {self.name} is {listing(pair, 'or')}, and either could be the event."
        hint = "Set `event` to the value whose probability you want."
        events = [Remedy(label=f"Predict {show(cell)}", options={"event": cell}) for cell in pair]
        raise Refusal("ambiguous_event", detail, hint=hint, column=part.columns[0], remedies=events)

    def _check_grouped(self, successes: Floats, failures: Floats, wanted: Cell) -> None:
        if wanted is not None and not truth_of(wanted):
            raise Refusal("invalid_request", "The outcome counts events, so `event` cannot name another value.")
        if not (successes.any() and failures.any()):
            raise self.refusal(f"The outcome {self.name} has no {'failures' if successes.any() else 'successes'}.")

    def events(self, data: Data, rows: Integers | None, event: Cell, non_event: Cell) -> Booleans:
        part = self.parts[0]
        with np.errstate(all="ignore"):
            values = part.compute(data) if rows is None else part.compute(data)[rows]
        yes, no = (part.levels.index(cell) if isinstance(cell, str) else cell for cell in (event, non_event))
        events: Booleans = values == yes
        if (other := ~events & (values != no)).any():
            first = int(other.argmax())
            row = first if rows is None else int(rows[first])
            found = f"The outcome {self.name} is {show(cell_of(part, values[first]))} in row {row + 1}"
            raise self.refusal(f"{found}, but the model knows only {listing([non_event, event])}.", row=row)
        return events


def is_count(values: Floats) -> Booleans:
    """Allows for the rounding in a count that was worked out from a proportion."""
    with np.errstate(invalid="ignore"):
        return (np.abs(values - values.round()) < 1e-7) & (values.round() >= 0) & (values <= MAX_COUNT)


def _position_in(pair: list[Cell], wanted: Cell, outcome: Expression) -> int | None:
    """Which of the pair is meant: by its meaning if the pair is a yes and a no, and otherwise by its spelling."""
    meanings = [truth_of(cell) for cell in pair]
    meant = True if wanted is None else truth_of(wanted)
    if set(meanings) == {False, True} and meant is not None:
        return meanings.index(meant)
    try:
        levels = tuple(str(cell) for cell in pair if outcome.levels)
        value = CellReader(outcome.label, outcome.type, levels).read(wanted)
    except Unreadable:
        return None
    options: list[Cell] = [0, 1] if outcome.levels else pair
    return options.index(value) if value in options else None
