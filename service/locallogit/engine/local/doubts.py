"""The windows for which a shortcut, a shared basis or single precision, could change the answer."""

import numpy as np

from locallogit.arrays import Booleans, Floats
from locallogit.engine.local.basis import independent_columns
from locallogit.engine.local.batch import Batch
from locallogit.engine.local.group import Moments
from locallogit.engine.solver.newton import invert

NEAR_WEIGHT = 0.1  # a window with no heavier row lies far from all of its rows
MAX_ROUNDING = 7  # in single precision's last digits; set by comparing with double on hard designs


def strangers(batch: Batch) -> Booleans:
    """The windows whose answer could depend on their group's basis, through rounding."""
    means, squares = batch.term_moments
    far_origin = squares - means**2 < squares * 1e-6 ** (1 / max(batch.basis.degrees.max(), 1))
    far_from_rows = batch.totals.greatest_weight < NEAR_WEIGHT
    surely, barely = (independent_columns(batch.totals.gram, batch.basis.is_fitted, share) for share in (1e-5, 1e-14))
    far_rows = batch.free & (1e3 * batch.typical_values < batch.stack.reach)
    in_doubt = far_rows.any(axis=1) | far_origin.any(axis=1) | far_from_rows | (surely != barely).any(axis=1)
    return np.asarray(in_doubt & batch.in_company)


@np.errstate(all="ignore")
def needs_double(batch: Batch, sums: Moments, coefficients: Floats) -> Booleans:
    """The windows in which single precision could move an answer by 1e-6. It rounds each sum by about 1e-7."""
    information, inverse = sums.information.diagonal(axis1=1, axis2=2), invert(sums.information, batch.checked)
    inflation = np.abs(information * inverse.diagonal(axis1=1, axis2=2)).max(axis=1)
    # What is rounded is the standard error, and the step to the bias check; both as typical log-odds.
    squared_size = (9 + np.abs(np.vecdot(sums.score, np.matvec(inverse, sums.score)))) / information[:, 0]
    is_precise = inflation * np.sqrt(squared_size + 1e-4) < MAX_ROUNDING
    is_in_range = (information.min(axis=1) > 1e-20) & (batch.totals.greatest_weight > NEAR_WEIGHT)
    cancels = np.vecdot(np.abs(coefficients), batch.typical_values) > 20  # as a large offset does with the level
    return np.asarray(cancels | ~(is_precise & is_in_range))
