"""Whether the arrays of an additive model from a file fit together."""

import numpy as np

from locallogit.engine.additive.predictor import GAP, AdditivePredictor
from locallogit.engine.additive.relaxation import Relaxation
from locallogit.models.checks import require, require_array, require_positions


def check_predictor(predictor: AdditivePredictor, levels: list[int], terms: int) -> None:
    """`levels` counts those of each variable, and is 0 for a number."""
    variables, counts = len(levels), predictor.knot_counts
    require_positions("knot_counts", counts, variables, 1, len(predictor.knots) + 1)
    require_array("knots", predictor.knots, int(counts.sum()))
    for knots, count in zip(np.split(predictor.knots, counts.cumsum()), levels, strict=False):
        require((np.diff(knots) > 0).all() and np.abs(knots).max() < GAP, "a predictor's `knots` are out of order")
        require(not count or np.array_equal(knots, np.arange(count + 1)), "a category's `knots` are not its levels")
    require_positions("many_levels", predictor.many_levels, None, 0, variables)
    require_positions("factor_variables", predictor.factor_variables, None, 0, variables)
    require_array("factors", predictor.factors, int((counts[predictor.factor_variables] + 1).sum()))

    trends = len(predictor.left_out)
    columns = 1 + len(predictor.factor_variables) - len(predictor.factor_columns) - trends
    require(columns >= 1, "`factor_variables` has too few entries")
    require_positions("factor_columns", predictor.factor_columns, None, 1, columns)
    size = columns + int((counts[predictor.many_levels] + 1).sum())
    require_array("coefficients", predictor.coefficients, size)
    require_array("root", predictor.root, size, None)
    require_positions("coefficient_terms", predictor.coefficient_terms, size, -1, terms)
    require_array("term_means", predictor.term_means, terms)
    require_array("left_out", predictor.left_out, trends, trends)
    require_array("drift", predictor.drift, variables)
    require((predictor.left_out >= 0).all(), "`left_out` holds a negative variance")


def check_relaxation(relaxation: Relaxation, size: int) -> None:
    require_array("is_plain", relaxation.is_plain, size, of=bool)
    for name in ("ridge", "prior_meat", "weak_ridge"):
        require_array(name, getattr(relaxation, name), size)
    for name in ("information", "meat"):
        require_array(name, getattr(relaxation, name), size, size)
