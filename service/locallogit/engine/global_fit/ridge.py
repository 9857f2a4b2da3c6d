"""A ridge's λ, chosen from the data.

A ridge is a normal prior on the standardised coefficients, with spread τ = 1/√λ. The choice is the τ that makes the
outcomes most probable, by Laplace's approximation. τ has an exponential prior of its own, with a mean of 1. That keeps
τ finite on separated data, and above zero on weak data, where the intervals would shrink to nothing.
"""

from dataclasses import replace

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats
from locallogit.engine.global_fit.fit import covariance_root, design_effects
from locallogit.engine.global_fit.objective import Objective
from locallogit.engine.survey import SurveyDesign

LEAST_SPREAD, MOST_SPREAD = 1e-4, 30.0


def choose_ridge(objective: Objective, start: Floats, survey: SurveyDesign | None) -> float:
    """The factor for `objective.ridge`, to three digits."""
    from scipy.optimize import minimize_scalar

    unit = objective.ridge
    assert unit is not None
    peak = objective.maximise(start)
    if not peak.converged or not unit.any():
        return 1.0
    # Clustered or unequally weighted rows hold less evidence than their number says.
    design_effect = 1.0
    if survey:
        effects, _ = design_effects(objective, peak.coefficients, covariance_root(peak.covariance), survey)
        design_effect = max(float(effects.mean()), 1.0)

    def cost(log_spread: float) -> float:
        nonlocal peak
        progress.checkpoint()
        spread = np.exp(log_spread)
        penalised = replace(objective, ridge=unit * design_effect / spread**2)
        peak = penalised.maximise(peak.coefficients, tolerance=1e-5)
        evidence = penalised.value(peak.coefficients) / design_effect - np.count_nonzero(unit) * log_spread
        evidence += np.linalg.slogdet(peak.covariance).logabsdet / 2
        return float(spread - log_spread - evidence)

    bounds = np.log(LEAST_SPREAD), np.log(MOST_SPREAD)
    best = minimize_scalar(cost, bounds=bounds, method="bounded", options={"xatol": 1e-3})
    return float(f"{design_effect * np.exp(-2 * best.x):.3g}")
