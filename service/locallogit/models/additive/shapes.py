"""Each term of an additive model by itself, on a grid of its variables."""

import numpy as np

from locallogit.arrays import Floats
from locallogit.engine.additive.predictor import AdditivePredictor
from locallogit.models.additive.encoding import VariableDesign
from locallogit.models.base import TermAxis, TermShape

CURVE_POINTS, SURFACE_POINTS = 120, 40
MOST_LEVELS = 60  # along a side of a surface


def shape_of(
    predictor: AdditivePredictor, design: VariableDesign, term: int, variables: list[int], knows_gaps: list[bool]
) -> TermShape:
    """`term` is the predictor's number for it."""
    is_curve = len(variables) == 1
    grids = [_grid(predictor, design, variable, is_curve) for variable in variables]
    axes = [
        TermAxis(one.label, grid, one.levels[: len(grid)], one.type == "date")
        for one, grid in zip((design.predictors[variable] for variable in variables), grids, strict=True)
    ]
    meshes = np.array(np.meshgrid(*grids, indexing="ij"))
    values = np.full((len(design.predictors), meshes[0].size + 1), np.nan)  # the last row is all gaps
    values[variables, :-1] = meshes.reshape(len(variables), -1)

    own = (predictor.coefficient_terms == term)[:, None]
    readings = predictor.combine(
        predictor.design(values), np.column_stack([predictor.coefficients, predictor.root]) * own
    )
    log_odds, errors = readings[:, 0] - predictor.term_means[term], np.linalg.norm(readings[:, 1:], axis=1)
    gap = (float(log_odds[-1]), float(errors[-1])) if is_curve and knows_gaps[variables[0]] else None
    return TermShape(axes, log_odds[:-1].reshape(meshes[0].shape), errors[:-1].reshape(meshes[0].shape), gap)


def _grid(predictor: AdditivePredictor, design: VariableDesign, variable: int, is_curve: bool) -> Floats:
    if levels := design.levels[variable]:
        return np.arange(levels if is_curve else min(levels, MOST_LEVELS), dtype=float)
    knots = predictor.knots_of(variable)
    if len(knots) <= 3:
        return knots
    inner = knots[-2] - knots[1]  # a lone far value would leave the rest no room
    low, high = max(knots[0], knots[1] - inner / 4), min(knots[-1], knots[-2] + inner / 4)
    return np.linspace(low, high, CURVE_POINTS if is_curve else SURFACE_POINTS)
