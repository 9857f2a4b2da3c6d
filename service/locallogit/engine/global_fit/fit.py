"""The ways to the peak of a global objective, and the covariance of the estimate found there."""

from dataclasses import replace

import numpy as np

from locallogit.arrays import Booleans, Floats
from locallogit.engine.global_fit.basis import reins
from locallogit.engine.global_fit.objective import Objective, Peak
from locallogit.engine.global_fit.separation import Separation, find_separation
from locallogit.engine.survey import SurveyDesign

SMALL_DESIGN = 2**19  # rows × columns


def maximise_or_separate(objective: Objective, start: Floats, outcome: Booleans) -> Peak | Separation:
    """The unpenalised or ridge fit, or the proof that there is none. Healthy data end at the first attempt."""
    near = _fit_subsample(objective, start, outcome)
    if objective.ridge is not None:
        return objective.maximise(near)
    peak = objective.maximise(near, flat=1e-5, max_steps=25)
    if peak.converged and peak.covariance.max() < 1e100:  # or else a column's rows have all underflowed
        return peak
    # Weights and offsets have no bearing on separation, but can leave the first attempt far from the search's path.
    likelihood = objective.likelihood
    is_plain = likelihood.offset is None and likelihood.weights.min() == likelihood.weights.max() == 1
    is_plain = is_plain and np.isfinite(peak.coefficients).all()
    if separation := find_separation(likelihood, peak.coefficients if is_plain else 0 * start, flat=1e-5):
        return separation
    # What is left is steep, or has far rows. If those agree with the rest, the fit without their pull is all but done.
    tame = Objective(likelihood.scaled_rows(reins(likelihood.design))).maximise(start, tolerance=1e-3, max_steps=50)
    peak = objective.maximise(tame.coefficients, max_steps=25)
    if not peak.converged:
        peak = objective.maximise(start)
    # Patience also lets separated data settle, once rounding has swallowed the score, so look again more finely.
    return find_separation(likelihood, 0 * start, flat=1e-11) or peak


def maximise_firth(objective: Objective, start: Floats) -> Peak:
    """Firth's estimate. Few rows can give the objective several peaks, so those are climbed from two sides."""
    starts, rows, weights = [start], len(objective.likelihood.design), objective.likelihood.weights
    if rows * objective.size <= SMALL_DESIGN:
        # The start of brglm2: the plain fit, once every row has a little of the other outcome.
        extra = weights * objective.size / weights.sum() / 2
        both = objective.likelihood.take(np.tile(np.arange(rows), 2)).scaled_rows(np.repeat([1.0, -1.0], rows))
        softened = Objective(replace(both, weights=np.concatenate([weights + extra, extra])))
        starts.insert(0, softened.maximise(0 * start, tolerance=1e-3).coefficients)
    peaks = [objective.maximise(point, tolerance=1e-5) for point in starts]
    best = max(peaks, key=lambda peak: objective.value(peak.coefficients) if peak.converged else -np.inf)
    # On a very steep fit, rounding in the leverages puts this last precision out of reach.
    polished = objective.maximise(best.coefficients, tolerance=1e-9, max_steps=50)
    return polished if polished.converged else best


def refit_intercept(objective: Objective, firth: Peak) -> Peak:
    """Firth's slopes with the maximum-likelihood intercept (FLIC), so that the fitted risks add up to the events.

    The intercept is column 0. It holds the log-odds at the rows' mean, weighted by p(1 − p), and that has variance
    1 / Σ w·p(1 − p) whatever the slopes are. By the delta method, they add their own at any distance from the mean.
    """
    plain, identity = replace(objective, firth=False), np.eye(objective.size)
    peak = plain.maximise(firth.coefficients, identity[:, :1], tolerance=1e-9)
    information = plain.information(peak.coefficients)
    from_slopes = np.vstack([-information[0, 1:] / information[0, 0], identity[1:, 1:]])
    covariance = from_slopes @ firth.covariance[1:, 1:] @ from_slopes.T
    covariance[0, 0] += 1 / information[0, 0]
    return Peak(peak.coefficients, covariance, firth.converged and peak.converged)


def _fit_subsample(objective: Objective, start: Floats, outcome: Booleans) -> Floats:
    """A start within a few Newton steps of the maximum, for the price of about one."""
    rows, stride = len(outcome), 17
    # With many levels a step is mostly the inversion, which a sample does not shorten.
    if rows < stride * 1000 or objective.likelihood.design.step_work < stride * 20 * objective.size**3:
        return start
    chosen = np.zeros(rows, dtype=bool)
    chosen[::stride] = True
    events = np.count_nonzero(outcome)
    rare = None
    if min(events, rows - events) * stride < rows:  # most of the information is in the rare outcome, so take it all
        rare = outcome == (2 * events < rows)
        chosen |= rare
    sample = np.flatnonzero(chosen)
    part = objective.likelihood.take(sample)
    weights = part.weights * (stride if rare is None else np.where(rare[sample], 1, stride))
    # A light ridge, because the sample may be separated, or lack a rare level, where the data do not.
    ridge = np.full(objective.size, weights.mean() / 10) + (0 if objective.ridge is None else objective.ridge)
    small = Objective(replace(part, weights=weights), ridge)
    peak = small.maximise(start, tolerance=0.1, max_steps=15)
    return peak.coefficients if peak.converged else start


def covariance_root(covariance: Floats) -> Floats:
    """L with LLᵀ = covariance. A variance is then a sum of squares, which cannot cancel or come out negative."""
    deviations = np.sqrt(covariance.diagonal())
    values, vectors = np.linalg.eigh(covariance / deviations / deviations[:, None])
    root: Floats = deviations[:, None] * vectors * np.sqrt(np.maximum(values, 0))
    return root


def design_effects(
    objective: Objective, coefficients: Floats, root: Floats, survey: SurveyDesign
) -> tuple[Floats, Floats]:
    """Factors by which the survey design multiplies the model's variance, and the covariance root that they scale."""
    likelihood = objective.likelihood
    shares = survey.shares(likelihood.weights * likelihood.misses(coefficients))
    meat = np.subtract(*map(likelihood.design.cross_products_of_totals, shares))
    if objective.ridge is not None:
        meat += np.diag(objective.ridge)  # as in the model's own covariance, shrinkage counts as uncertainty
    effects, axes = np.linalg.eigh(root.T @ meat @ root)
    return np.maximum(effects, 0), root @ axes
