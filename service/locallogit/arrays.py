"""Names for the kinds of array that pass between modules."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from math import isfinite
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

Record = TypeVar("Record", bound="DataclassInstance")
Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Booleans = NDArray[np.bool_]


def finite(value: float) -> float | None:
    """A number as an answer holds it."""
    return float(value) if isfinite(value) else None


def joined(parts: Sequence[Record]) -> Record:
    """Dataclasses of arrays, end to end."""
    if len(parts) == 1:
        return parts[0]
    columns = ([getattr(part, field.name) for part in parts] for field in fields(parts[0]))
    return type(parts[0])(*(None if arrays[0] is None else np.concatenate(arrays) for arrays in columns))


@dataclass(slots=True)
class ArrayRecord:
    """A dataclass of arrays whose first axes run over the same things."""

    def take(self, places: Integers | slice) -> Self:
        arrays = (getattr(self, field.name) for field in fields(self))
        return type(self)(*(None if values is None else values[places] for values in arrays))

    def put(self, places: Integers, other: Self) -> None:
        for field in fields(self):
            if (values := getattr(self, field.name)) is not None:
                values[places] = getattr(other, field.name)
