"""What of its training data a model may take along when it leaves them."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from locallogit.encoding.encoding import Encoding
from locallogit.encoding.observing import observe
from locallogit.engine.global_fit.basis import round_centres
from locallogit.formula.cells import MISSING_CODE
from locallogit.formula.design import domain_of
from locallogit.formula.syntax import parse_condition
from locallogit.models.base import Model, ModelState
from locallogit.tables.table import Table

# These name only columns, levels, counts and rounded ranges. Any other loses its text, so a new one is safe.
PLAIN_WARNINGS = {
    "additive_model_chosen",
    "aliased",
    "few_clusters",
    "few_events",
    "gaps_answered_apart",
    "global_model_chosen",
    "identifier_left_out",
    "no_surface",
    "not_converged",
    "not_held_out",
    "nothing_to_smooth",
    "possible_identifier",
    "out_of_range",
    "ranking_reversed",
    "rows_dropped",
    "separation",
    "unseen_level",
    "zero_weight",
}
IN_PLACE_OF = {"influential_row": "One training row lay far beyond the others, and decides a coefficient by itself."}
WITHHELD = "The fit gave this warning. Its text may quote the training rows, so it stayed with them."


def shareable_detail(code: str, detail: str) -> str:
    """Of a fit's warning."""
    return detail if code in PLAIN_WARNINGS else IN_PLACE_OF.get(code, WITHHELD)


def without_training_values(model: Model) -> ModelState:
    """For a model that needs no rows."""
    state = model.state()
    document, arrays = deepcopy(state.document), dict(state.arrays)
    for own in filter(None, (document, document.get("base"))):
        for warning in own["fit"]["warnings"]:
            warning["detail"] = shareable_detail(warning["code"], warning["detail"])
    if any(column.min is not None and column.is_widened is None for column in model.encoding.inputs.values()):
        document["encoding"]["columns"] = _rounded_columns(model.encoding)
        for prefix in [name.removesuffix("mixing") for name in arrays if name.endswith("mixing")]:
            own_arrays = {name.removeprefix(prefix): values for name, values in arrays.items()}
            arrays |= {prefix + name: values for name, values in _recentred(own_arrays).items()}
    return ModelState(document, arrays)


def _rounded_columns(encoding: Encoding) -> list[dict[str, Any]]:
    """Release 0.1.0 stored exact ranges and quartiles."""
    return [
        column.in_round_numbers(np.array(column.quartiles), domain_of(name, encoding.design.variables)).to_document()
        for name, column in encoding.columns.items()
    ]


def _recentred(arrays: dict[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
    """It centred a global model's columns at exact medians too. The intercept, which is first, takes the change."""
    scale, mixing = arrays["scale"], arrays["mixing"]
    centre = round_centres(arrays["centre"], scale)
    if not (shift := (centre - arrays["centre"]) / scale * scale[0]).any():
        return {}
    moved = {name: arrays[name].copy() for name in ("coefficients", "root", "model_root", "relations")}
    for name, values in moved.items():
        values[0] += shift @ values if name == "relations" else shift @ mixing @ values / mixing[0, 0]
    return moved | {"centre": centre}


def rows_needed(encoding: Encoding, table: Table) -> Table:
    """Only the columns that are read. A row that the fit left out keeps just its place in a subset or a survey."""
    options = encoding.options
    condition = parse_condition(options.subset, None).walk() if options.subset else ()
    placing = {options.cluster, options.strata, *(node.value for node in condition if node.kind == "name")}
    is_used = np.zeros(table.rows, dtype=bool)
    is_used[observe(encoding, table).source_rows] = True
    columns = {}
    for name, column in table.columns.items():
        if name in placing:
            columns[name] = column
        elif name in encoding.columns or name in options.roles:
            gap = np.int32(MISSING_CODE) if column.has_levels else np.nan
            columns[name] = replace(column, values=np.where(is_used, column.values, gap))
    return Table(columns, table.rows)
