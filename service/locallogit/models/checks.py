"""Checks on a model that came from a file. Each raises a ValueError that says what is amiss."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from locallogit.encoding.encoding import Encoding
from locallogit.engine.estimates import FEW_EVENTS
from locallogit.schemas.kinds.shared import Fit, FitOptions


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def require_array(name: str, array: NDArray[Any], *shape: int | None, of: type = float) -> None:
    """A length of None may be any."""
    fits = array.ndim == len(shape) and all(n in (None, found) for n, found in zip(shape, array.shape, strict=False))
    require(fits, f"`{name}` has the shape {list(array.shape)}, which does not fit the rest of the model")
    require(array.dtype.kind == np.dtype(of).kind, f"`{name}` must hold values of the type {of.__name__}")
    require(np.isfinite(array).all(), f"`{name}` holds a number that is not finite")


def require_positions(name: str, array: NDArray[Any], length: int | None, least: int, beyond: int) -> None:
    require_array(name, array, length, of=int)
    require(((array >= least) & (array < beyond)).all(), f"`{name}` points to something that the model lacks")


def require_flags(flags: object, design_df: object = None) -> None:
    require(type(flags) is int and flags in (0, FEW_EVENTS), "`flags` is not one that a fit gives")
    require(design_df is None or (isinstance(design_df, int | float) and design_df > 0), "`design_df` must be positive")


def require_agreement(options: FitOptions, encoding: Encoding, fit: Fit) -> None:
    """The three each say what is modelled: for refits, for predictions and for people."""
    for name in ("formula", "trials", "weights", "cluster", "strata"):
        given = getattr(options, name)
        require(given == getattr(encoding.options, name) == getattr(fit, name), f"its parts differ on `{name}`")
    require(fit.outcome == encoding.outcome.name, "its parts differ on the outcome")
    require(fit.event == encoding.event != encoding.non_event, "its parts differ on the event")
    outcome = encoding.outcome.parts[0]
    for value in (encoding.event, encoding.non_event):
        types = (bool,) if outcome.type == "boolean" and not encoding.outcome.is_grouped else (int, float)
        is_known = value in outcome.levels if outcome.type == "category" else type(value) in types
        require(is_known, f"the outcome does not take the value {value!r}")
    require(fit.threshold is None or 0 <= fit.threshold <= 1, "`threshold` must be from 0 to 1")
    require(fit.event_rate is None or 0 <= fit.event_rate <= 1, "`event_rate` must be from 0 to 1")
    require(fit.rows_used > 0 and fit.rows_dropped >= 0, "it was fitted to no rows")
    read = {name for variable in encoding.design.variables.values() for name in variable.columns}
    require(encoding.inputs.keys() == read | set(encoding.matched), "`inputs` are not those of the formula")
    require(encoding.groups is None or len(encoding.groups.seen) == len(encoding.matched), "`groups` is incomplete")
    for summary in encoding.summaries:
        require(summary.suits(len(encoding.inputs)), "`summaries` do not fit the inputs")
