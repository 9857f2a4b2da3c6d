"""Names for the kinds of array that pass between modules."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]
Booleans = NDArray[np.bool_]


@dataclass(slots=True)
class ArrayRecord:
    """A dataclass of arrays whose first axes run over the same things."""

    def put(self, places: Integers, other: Self) -> None:
        for field in fields(self):
            if (values := getattr(self, field.name)) is not None:
                values[places] = getattr(other, field.name)
