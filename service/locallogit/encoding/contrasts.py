"""What each input column does to the design at a row: two encoded rows, and the distance between them.

A model of any kind reads an odds ratio from these, as its log-odds at the second row less those at the first, over
the distance.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.encoding.inputs import Groups, Input
from locallogit.formula.design import Design

# Of a column's scale. A central difference errs by the square of this, and rounding by 1e-16 over it.
NUDGE = 1e-5

Move = tuple[Floats | float, Floats | float]  # a column's value before and after


@dataclass(slots=True)
class Contrasts:
    """The first two axes run over queries and effects. An effect that is not `defined` has equal rows."""

    before: Floats  # (queries, effects, design columns)
    after: Floats
    divisor: Floats
    offset: Floats  # the offset's change over the divisor, which is added to what a model estimates
    groups: Integers | None  # (queries, effects, [before, after]): the combination of the `match` columns
    defined: Booleans


@dataclass(frozen=True)
class Effect:
    name: str
    column: Input
    levels: tuple[float, float] | None = None  # the reference and the level, as the column holds them


@dataclass(frozen=True)
class Explainer:
    design: Design
    inputs: Mapping[str, Input]
    groups: Groups | None

    @cached_property
    def effects(self) -> list[Effect]:
        """In the formula's order: one for a number, and one for each level but the reference."""
        effects = []
        for name, column in self.inputs.items():
            if column.has_levels or column.is_discrete:
                reference, *others = self.levels_in_order(column) or [np.nan]
                effects += [Effect(f"{name}{_label(column, level)}", column, (reference, level)) for level in others]
            else:
                effects.append(Effect(name, column))
        return effects

    @cached_property
    def names(self) -> list[str]:
        """As R would name them, but `x=1` for a level where `x1` names something else too."""
        uses = Counter(effect.name for effect in self.effects)
        return [
            f"{effect.column.name}={_label(effect.column, effect.levels[1])}"
            if effect.levels and uses[effect.name] > 1
            else effect.name
            for effect in self.effects
        ]

    def contrasts(self, values: Floats) -> Contrasts:
        """`values` has a row for each query, and a column for each input."""
        count, width = len(values), self.design.width
        # Queries run along the last axis while these are filled, as they do in the design's own columns.
        shape = len(self.effects), count
        pairs, groups = np.zeros((shape[0], width, 2, count)), np.zeros((shape[0], 2, count), dtype=np.int64)
        divisor, offsets, defined = np.ones(shape), np.zeros(shape), np.zeros(shape, dtype=bool)
        data = dict(zip(self.inputs, values.T, strict=True))
        twice = {name: self._end_to_end(name, (own, own), count) for name, own in data.items()}
        for index, effect in enumerate(self.effects):
            name = effect.column.name
            for start, end in self._moves(effect, data[name]):
                moved = twice | {name: self._end_to_end(name, (start, end), count)}
                matrix, offset, failed = self.design.build(moved, 2 * count)
                distance = 1.0 if effect.levels else end - start
                found = ~defined[index] & (distance > 0) & (distance < np.inf)
                if failed is not None:
                    found[failed % count] = False
                np.copyto(pairs[index], matrix.T.reshape(width, 2, count), where=found)
                np.copyto(divisor[index], distance, where=found)
                if offset is not None:
                    np.subtract(offset[count:], offset[:count], out=offsets[index], where=found)
                if self.groups:
                    np.copyto(groups[index], self.groups.codes(moved, None).reshape(2, count), where=~defined[index])
                defined[index] |= found
                if defined[index].all():
                    break
        before, after = pairs.transpose(2, 3, 0, 1)
        pairs_of_groups = groups.transpose(2, 0, 1) if self.groups else None
        return Contrasts(before, after, divisor.T, (offsets / divisor).T, pairs_of_groups, defined.T)

    def _moves(self, effect: Effect, x: Floats) -> list[Move]:
        """The comparison to make, and then those for a row where the formula has no value at one of its ends."""
        column, variables = effect.column, self.design.variables.values()
        if effect.levels:
            return [effect.levels]
        if column.values == (0, 1):
            return [(0.0, 1.0)]
        steps: list[Move] = [(x, x + 1), (x - 1, x)]
        if any(column.name in variable.jumps for variable in variables):
            return steps
        nudge = _nudge(column, x)
        if any(column.name in variable.corners for variable in variables):
            return [(x, x + nudge / 100), *steps]  # at a corner, the slope as x rises
        return [(x - nudge, x + nudge), *steps]

    def _end_to_end(self, name: str, move: Move, count: int) -> NDArray[Any]:
        """A column's values in all the rows before, and then in all the rows after."""
        ends = np.empty((2, count), self.inputs[name].dtype)
        ends[0], ends[1] = move
        return ends.ravel()

    def levels_in_order(self, column: Input) -> list[float]:
        """The reference first. `relevel` and `factor` can change the order."""
        levels = np.arange(len(column.levels)) if column.has_levels else np.array(column.values)
        for variable in self.design.variables.values():
            if variable.type == "category" and variable.columns == (column.name,):
                with np.errstate(all="ignore"):
                    codes = variable.compute({column.name: levels})
                if len(set(codes)) == len(levels):
                    return [float(level) for level in levels[np.argsort(codes)]]
        return [float(level) for level in levels]


def _label(column: Input, level: float) -> str:
    return column.levels[int(level)] if column.has_levels else str(column.cell(level))


def _nudge(column: Input, x: Floats) -> Floats:
    """Small beside the column's spread, and beside x itself, since log(x) and 1 / x bend sharply near zero."""
    least, most = column.bounds
    lower, _, upper = column.quartiles or (0, 0, 0)
    spread = upper - lower or abs(most - least) or 1
    floor = min(spread / 1000, least if least > 0 else np.inf)
    nudge: Floats = NUDGE * np.maximum(np.clip(np.abs(x), floor, spread), 1e-7 * np.abs(x))
    return nudge
