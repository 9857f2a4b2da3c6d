"""Fit the logistic regressions of a group of windows that share their rows."""

from dataclasses import dataclass, fields

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.estimates import FEW_EVENTS, PENALIZED, REDUCED
from locallogit.engine.irls import invert, maximise
from locallogit.engine.likelihood import Likelihoods, signs
from locallogit.engine.local.basis import Basis, supported_columns
from locallogit.engine.local.neighbours import FEW_PAIRS, MIN_ROWS, count_true, kernel_weights
from locallogit.engine.local.sample import Sample
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.variance import Moments, covariances, moments

FEW = 5  # effective events or non-events
NEGLIGIBLE_EVENTS = 0.01  # of the nearest row's weight: such a window is separated in all but name
SETTLED = 4e-6  # a Newton step that moves no log-odds by more than this needs no further look at the rows


@dataclass
class WindowFits:
    """One entry for each window. Coefficients follow the basis, measured from `origin`."""

    origin: Floats
    radius: Floats
    usable: Booleans
    flags: Integers
    neighbors: Floats
    effective_n: Floats
    events: Floats  # the effective number, of the rarer outcome
    coefficients: Floats
    covariance: Floats
    check_coefficients: Floats  # of the higher-degree fit
    check_covariance: Floats
    constraints: Floats  # columns c, such that the window says nothing about a design row z unless z·c = 0

    @staticmethod
    def empty(windows: int, basis: Basis) -> "WindowFits":
        model, checked = basis.model_size, basis.size * (basis.size > basis.model_size)
        return WindowFits(
            np.zeros((windows, len(basis.terms))),
            np.ones(windows),
            np.zeros(windows, dtype=bool),
            np.zeros(windows, dtype=np.uint8),
            np.zeros(windows),
            np.zeros(windows),
            np.zeros(windows),
            np.zeros((windows, model)),
            np.zeros((windows, model, model)),
            np.zeros((windows, checked)),
            np.zeros((windows, checked, checked)),
            np.zeros((windows, model, model - basis.polynomial_size)),
        )

    def put(self, windows: Integers, fits: "WindowFits") -> None:
        for field in fields(self):
            getattr(self, field.name)[windows] = getattr(fits, field.name)


def fit_group(
    rows: Sample, origin: Floats, centres: Floats, radii: Floats, smoother: Smoother, basis: Basis, variance: str
) -> WindowFits:
    """`rows` holds every row of every window. `variance` names the rule for the covariance."""
    fits = WindowFits.empty(len(radii), basis)
    fits.origin[:], fits.radius = origin, radii
    kernel = kernel_weights(smoother.positions(rows.points.columns), centres, radii * smoother.reach, smoother.kernel)
    fits.neighbors = count_true(kernel > 0, rows.counts)
    if not (fits.neighbors >= MIN_ROWS).any():
        return fits

    # Firth's penalty depends on the scale of the weights, so it is applied as if the nearest row weighed 1.
    nearest = np.maximum(kernel.max(axis=1), 1e-100)
    unit_weights = kernel if rows.sampling is None else kernel * rows.sampling
    weights = unit_weights if rows.counts is None else unit_weights * rows.counts
    likelihoods = Likelihoods(basis.design(rows.points, origin, signs(rows.outcome)), weights)
    gram = sum(likelihoods.cross_products(weights[:, chunk], chunk) for chunk in likelihoods.chunks(len(weights)))
    assert isinstance(gram, np.ndarray)
    signed_sums = weights @ likelihoods.design[: basis.model_size].T
    total = np.maximum(gram[:, 0, 0], 1e-100)
    rarer = (total - np.abs(signed_sums[:, 0])) / 2  # the weight of the rarer outcome
    fits.effective_n = total**2 / (np.vecdot(weights, unit_weights) + 1e-199) * (fits.neighbors > 0)
    fits.events = fits.effective_n * rarer / total
    few_events = fits.events < FEW - 1e-9

    free, checked, reduced = supported_columns(gram, basis)
    gram = gram[:, : basis.model_size, : basis.model_size]
    inverse_gram = invert(gram, free)
    fits.constraints = _constraints(gram, inverse_gram, free, basis)
    usable = fits.neighbors >= MIN_ROWS
    penalized = usable & ((smoother.penalty == "firth") | (rarer < NEGLIGIBLE_EVENTS * nearest))
    problem = _Problem(likelihoods, basis, free, smoother.ridge)

    def measure(coefficients: Floats, which: Integers | slice = slice(None)) -> Moments:
        return moments(likelihoods, unit_weights, rows, coefficients, which, variance)

    # Most windows are done after a few steps in single precision and the one pass that the variance needs anyway.
    coefficients = problem.first_step(gram, inverse_gram, signed_sums)
    pending = usable & ~penalized
    measured = None
    if weights.size > FEW_PAIRS and pending.any():
        coefficients = problem.rough_fit(coefficients)
        measured = measure(coefficients)
        step = problem.newton_step(coefficients, measured)
        settled = pending & (np.abs(step) @ np.abs(likelihoods.design[: basis.model_size]).max(axis=1) < SETTLED)
        coefficients[settled] += step[settled]
        pending &= ~settled
    redone = np.flatnonzero(pending | penalized)
    if len(which := np.flatnonzero(pending)):
        coefficients[which], converged = problem.exact_fit(which, coefficients[which])
        penalized[which] = ~converged
    if len(which := np.flatnonzero(penalized)):
        coefficients[which], converged = problem.firth_fit(which, 1 / nearest[which])
        usable[which] = converged & (smoother.penalty != "none")
    coefficients[~usable] = 0
    if measured is None:
        measured = measure(coefficients)
    elif len(redone):
        measured.put(redone, measure(coefficients[redone], redone))

    fits.usable, fits.coefficients = usable, coefficients
    fits.flags = (penalized * PENALIZED + reduced * REDUCED + few_events * FEW_EVENTS) * usable
    measured.penalise(problem.ridge, coefficients)
    fits.covariance, correction, fits.check_covariance = covariances(
        measured, free, checked, variance, fits.neighbors, sparse=penalized | few_events
    )
    if basis.size > basis.model_size:
        correction[:, : basis.model_size] += coefficients
        fits.check_coefficients = correction
    return fits


def _constraints(gram: Floats, inverse_gram: Floats, free: Booleans, basis: Basis) -> Floats:
    """For each dropped unsmoothed column, the linear relation that holds in the window, scaled by its size there."""
    others = slice(basis.polynomial_size, basis.model_size)
    dropped = ~free[:, others] & basis.is_fitted[others]
    if not dropped.any():
        return np.zeros((len(gram), basis.model_size, dropped.shape[1]))
    relations = np.eye(basis.model_size)[:, others] - inverse_gram @ gram[:, :, others]
    return np.asarray(relations * dropped[:, None, :])


class _Problem:
    """The estimate's likelihoods in one group of windows, and the ways to maximise them."""

    def __init__(self, likelihoods: Likelihoods, basis: Basis, free: Booleans, ridge: float) -> None:
        self.design = likelihoods.design[: basis.model_size]
        self.weights = likelihoods.weights
        self.free = free
        self.has_offset = basis.has_offset
        self.fixed = 1.0 - basis.is_fitted[: basis.model_size]
        self.ridge = ridge * (1 - self.fixed) * (basis.degrees[: basis.model_size] > 0) if ridge else None

    def first_step(self, gram: Floats, inverse_gram: Floats, signed_sums: Floats) -> Floats:
        """One Newton step from each window's overall rate, which needs only sums that are already at hand."""
        rate = np.clip((1 + signed_sums[:, :1] / (gram[:, :1, 0] + 1e-100)) / 2, 1e-4, 1 - 1e-4)
        score = (signed_sums + gram[:, 0]) / 2 - rate * gram[:, 0]
        target = score / np.maximum(rate * (1 - rate), 0.05) - gram @ self.fixed
        start = (inverse_gram @ target[:, :, None])[:, :, 0] + self.fixed
        start[:, :1] += np.log(rate / (1 - rate))
        return np.asarray(start)

    def rough_fit(self, start: Floats) -> Floats:
        single = Likelihoods(self.design.astype(np.float32), self.weights.astype(np.float32))
        solution = maximise(single, start, free=self.free, ridge=self.ridge, tolerance=5e-4, max_steps=7)
        return np.where(solution.converged[:, None], solution.coefficients, start)

    def newton_step(self, coefficients: Floats, measured: Moments) -> Floats:
        model = slice(len(self.design))
        score, information = measured.score[:, model], measured.information[:, model, model]
        if self.ridge is not None:
            score, information = score - self.ridge * coefficients, information + np.diag(self.ridge)
        return (invert(information, self.free) @ score[:, :, None])[:, :, 0]

    def exact_fit(self, which: Integers, start: Floats) -> tuple[Floats, Booleans]:
        likelihoods = self._only(which, np.ones(len(which)))
        solution = maximise(likelihoods, start, free=self.free[which], ridge=self.ridge, tolerance=1e-6, flat=1e-6)
        return solution.coefficients, solution.converged

    def firth_fit(self, which: Integers, scale: Floats) -> tuple[Floats, Booleans]:
        # The penalised likelihood can have several peaks; a fixed start makes the answer the same in any batch.
        start = np.tile(self.fixed, (len(which), 1))
        solution = maximise(
            self._only(which, scale), start, free=self.free[which], firth=True, tolerance=1e-7, max_steps=1000
        )
        return solution.coefficients, solution.converged

    def _only(self, which: Integers, scale: Floats) -> Likelihoods:
        """Some of the windows, on their own rows alone, so that a hard window costs the others nothing."""
        weights = self.weights[which]
        weights *= scale[:, None]
        if len(self.weights) == 1:
            return Likelihoods(self.design, weights)
        rows = np.flatnonzero(weights.any(axis=0))
        return Likelihoods(self.design.take(rows, axis=1), weights.take(rows, axis=1))
