"""Constrained refits of a global model: profile-likelihood limits, and the likelihood ratios of smaller models."""

import numpy as np

from locallogit import progress
from locallogit.arrays import Floats
from locallogit.engine.global_fit.fit import Objective
from locallogit.engine.solver.newton import invert
from locallogit.engine.threads import map_in_threads

MAX_ROUNDS = 100
CLOSE = 1e-4  # in standard errors. One more interpolation follows, so a limit is far closer than this.


def profile_limits(objective: Objective, estimate: Floats, root: Floats, contrasts: Floats, critical: float) -> Floats:
    """For each contrast c, the two values of c·β at which twice the objective has fallen by `critical`², or NaN."""
    loadings = contrasts @ root
    std_errors = np.hypot.reduce(loadings, axis=1)
    # Along its heading, a contrast moves by one standard error while the other coefficients stay near their best.
    headings = (loadings / std_errors[:, None]) @ root.T
    peak = float(objective.value(objective.likelihoods(), estimate[None])[0])
    deviations = np.linalg.norm(root, axis=1)

    def search(batch: slice) -> Floats:
        subspaces = np.repeat([_subspace_that_holds(contrast, deviations) for contrast in contrasts[batch]], 2, axis=0)
        both_ways = (headings[batch, None] * np.array([[-1], [1]])).reshape(-1, objective.size)
        return _distances(objective, estimate, peak, both_ways, subspaces, critical).reshape(-1, 2)

    # Small fits share a batch, to share its overhead. Large ones take a thread each.
    length = max(2**19 // (objective.design.size + objective.size**2 * 8), 1)
    batches = [slice(start, start + length) for start in range(0, len(contrasts), length)]
    distances = np.vstack(map_in_threads(search, batches))
    limits: Floats = (contrasts @ estimate)[:, None] + distances * std_errors[:, None] * [-1, 1]
    return limits


def _subspace_that_holds(contrast: Floats, deviations: Floats) -> Floats:
    """Directions that leave the contrast as it is: every coefficient is free but one, which makes up for the rest."""
    pivot = np.argmax(np.abs(contrast) * deviations)
    subspace = np.eye(len(contrast))
    subspace[pivot] = -contrast / contrast[pivot]
    return np.delete(subspace, pivot, axis=1)


def _distances(
    objective: Objective, estimate: Floats, peak: float, headings: Floats, subspaces: Floats, critical: float
) -> Floats:
    """How many standard errors along each heading the root of the likelihood ratio, r, reaches `critical`.

    distance / r is 1 at the estimate and changes slowly, so the secant method on that ratio needs few rounds.
    """
    count = len(headings)
    found, active = np.full(count, np.nan), np.arange(count)
    distance, inside, outside = np.full(count, critical), np.zeros(count), np.full(count, np.inf)
    last_r, last_ratio, least_error = np.zeros(count), np.ones(count), np.full(count, np.inf)
    rounding = 1e-15 * max(abs(peak), 1)
    if critical**2 < 100 * rounding:  # so close to the peak, the likelihood is the parabola of Wald's interval
        return distance
    likelihoods = objective.likelihoods(count)
    for _ in range(MAX_ROUNDS):
        progress.checkpoint()
        if len(likelihoods.weights) != len(active):
            likelihoods = objective.likelihoods(len(active))
        start = estimate + distance[:, None] * headings
        solution = objective.maximise(likelihoods, start, subspaces, tolerance=1e-4, max_steps=300)
        fall = peak - objective.value(likelihoods, solution.coefficients)
        r = np.sqrt(2 * np.maximum(fall, 1e-300))
        # A refit that failed gives a fall that is too large, so it can only show that the limit is further out.
        is_inside, is_sound = r < critical, solution.converged
        inside, outside = np.where(is_inside, distance, inside), np.where(is_inside, outside, distance)
        headings = np.where(is_sound[:, None], (solution.coefficients - estimate) / distance[:, None], headings)

        with np.errstate(all="ignore"):
            ratio = distance / r
            guess = critical * (ratio + (ratio - last_ratio) * (critical - r) / (r - last_r))
        is_bracketed = (inside < guess) & (guess < np.minimum(outside, 100 * distance))
        error = np.abs(r - critical)
        # Firth's objective can have several ridges, and r then jumps across the critical value.
        done = is_sound & (
            (error < CLOSE * min(critical, 1) + rounding / critical) | (outside - inside < 1e-8 * inside)
        )
        found[active[done]] = np.where(is_bracketed, guess, distance)[done]
        going = ~done
        if not going.any():
            break
        middle = np.where(inside > 0, np.sqrt(inside) * np.sqrt(np.minimum(outside, 1e300)), outside / 4)
        fallback = np.where(np.isinf(outside), 4 * distance, middle)
        distance = np.where(is_bracketed & (error < least_error / 2), guess, fallback)[going]
        least_error = np.minimum(least_error, error)[going]
        active, headings, subspaces = active[going], headings[going], subspaces[going]
        inside, outside, last_r, last_ratio = inside[going], outside[going], r[going], ratio[going]
    return found


def signed_roots(objective: Objective, estimate: Floats, root: Floats, contrasts: Floats) -> Floats:
    """For each contrast c, the root of the likelihood ratio for c·β = 0, with the sign of c·β, or NaN.

    It passes a critical value exactly when the profile limits at that value leave out zero.
    """
    deviations = np.linalg.norm(root, axis=1)
    ratios: list[float] = []
    length = max(2**22 // root.size, 2)  # contrasts whose subspaces are held at a time
    for start in range(0, len(contrasts), length):
        subspaces = [_subspace_that_holds(contrast, deviations) for contrast in contrasts[start : start + length]]
        ratios += likelihood_ratios(objective, estimate, subspaces)
    roots: Floats = np.sign(contrasts @ estimate) * np.sqrt(ratios)
    return roots


def likelihood_ratios(objective: Objective, estimate: Floats, subspaces: list[Floats]) -> list[float]:
    """Twice the fall of the objective when the coefficients are confined to each subspace, or NaN where that fit fails."""
    likelihoods = objective.likelihoods()
    peak = objective.value(likelihoods, estimate[None])[0]
    information = objective.information(likelihoods, estimate[None])[0]
    if objective.ridge is not None:
        information = information + np.diag(objective.ridge)

    def ratio(subspace: Floats) -> float:
        nearest = invert(information, subspace=subspace) @ information @ estimate
        for start in (nearest, 0 * nearest):
            solution = objective.maximise(likelihoods, start[None], subspace[None], tolerance=1e-6)
            if solution.converged[0]:
                return max(float(2 * (peak - objective.value(likelihoods, solution.coefficients)[0])), 0.0)
        return np.nan

    return map_in_threads(ratio, subspaces, parallel=objective.design.size > 2**17)
