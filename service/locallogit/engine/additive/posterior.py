"""The coefficients and their shrinkage, found together: Newton's method for one, and the evidence for the other."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from locallogit.arrays import Floats
from locallogit.engine.additive.clusters import score_variance
from locallogit.engine.additive.likelihood import AdditiveLikelihood, Parabola
from locallogit.engine.additive.relaxation import root_of
from locallogit.engine.additive.shrinkage import Evidence, Layout
from locallogit.engine.solver.newton import invert, maximise

BASELINE_RIDGE = 1e-3
NEAR = 10.0  # twice a log-likelihood: a gain that is small however few the rows
SHORT_STEP = 0.06  # in log-odds, as a root mean square over the rows, which a parabola can be trusted for
SETTLED = 0.3  # twice the log-likelihood by which new shrinkage moves a fit that needs no further update
# States are weighed a coefficient at a time, which understates the doubt about real effects and overstates that about
# idle ones. These factors, for a sort whose blocks are all idle and all at work, were set by simulation.
DOUBT_FACTORS = (0.6, 2.7)
PARABOLA_ERROR = 0.15  # in log-likelihood, at the new coefficients, past which the parabola is taken again
MOST_UPDATES = 5
STRIDE = 0.6  # share of the way to its new variance, since correlated columns would all overshoot together
GROWTH_BY_ROUND = (10.0, 4.0, 3.0, 2.0, 1.5, 1.2)  # the most, of a variance, so that no cycle can last


@dataclass(frozen=True)
class Posterior:
    likelihood: AdditiveLikelihood
    coefficients: Floats
    ridge: Floats  # the inverse of each prior variance
    covariance: Floats  # if the ridge were known, and rows independent
    information: Floats
    meat: Floats  # the variance of the score
    prior_meat: Floats  # what shrinkage adds to its diagonal
    states: Floats  # of each block
    design_effect: float

    @property
    def freedom(self) -> Floats:
        """Each coefficient's effective degrees of freedom."""
        return np.asarray(np.maximum(1 - self.ridge * self.covariance.diagonal(), 0))

    def root(self) -> Floats:
        return root_of(self.covariance, self.meat, self.prior_meat)


def climb(likelihood: AdditiveLikelihood, start: Floats, ridge: Floats, step: float, near: float = NEAR) -> Parabola:
    """The likelihood within a `step` of its peak, for a given shrinkage."""
    rows = likelihood.rows
    rate = rows.mean(rows.outcome)
    tolerance = np.sqrt(step**2 + near / (rows.total_weight * rate * (1 - rate) + 1))
    maximise(likelihood, start[None], ridge=ridge, tolerance=tolerance, longest=np.inf, flat=0, max_steps=60)
    return likelihood.latest


def settle(likelihood: AdditiveLikelihood, start: Floats, ridge: Floats, priors: Floats) -> Posterior:
    """`start` and `ridge` are first guesses, and `priors` has a row for each block."""
    for growth in GROWTH_BY_ROUND:
        parabola = climb(likelihood, start, ridge, SHORT_STEP)
        posterior = _shrink(likelihood, parabola, ridge, priors, least=ridge / growth)
        start, ridge = posterior.coefficients, posterior.ridge
        # Where a risk is all but 0 or 1 the likelihood is straight, and the parabola's peak can be far off.
        foreseen = parabola.value(start)
        error, gain = abs(likelihood.value(start) - foreseen), abs(foreseen - parabola.height)
        if error < PARABOLA_ERROR + min(gain / 100, np.sqrt(gain) / 10):
            return posterior
        if error > NEAR + gain / 2:
            start = (start + parabola.centre) / 2
    return _shrink(likelihood, climb(likelihood, start, ridge, 0, near=1e-4), ridge, priors, least=ridge, updates=0)


def _shrink(
    likelihood: AdditiveLikelihood,
    parabola: Parabola,
    ridge: Floats,
    priors: Floats,
    least: Floats,
    updates: int = MOST_UPDATES,
) -> Posterior:
    """Update the ridge on the parabola, which needs no pass over the rows, to no less than `least`."""
    layout, shrunk = Layout.of(likelihood.blocks), np.arange(likelihood.size) != likelihood.baseline
    information = meat = parabola.information
    score_at_zero = parabola.score + information @ parabola.centre
    covariance, effects = invert(information + np.diag(ridge)), np.ones(likelihood.size)
    if survey := likelihood.rows.survey:
        meat = score_variance(likelihood, survey, covariance)
        effects[shrunk] = _design_effects(layout, covariance[shrunk], information, meat)

    coefficients, ridge = covariance @ score_at_zero, ridge.copy()
    for update in count(1):
        # Take a coefficient's own prior out of its posterior, and what is left is what the data say of it.
        precision = 1 / covariance.diagonal()
        score, alone = coefficients * precision / effects, np.maximum(precision - ridge, 0) / effects
        evidence = Evidence(layout, score[shrunk], alone[shrunk])
        states = evidence.states(priors)
        shrinkage = evidence.shrinkage(states)
        if not updates:
            break
        ridge[shrunk] *= (effects[shrunk] / shrinkage.variance / ridge[shrunk]) ** STRIDE
        ridge = np.maximum(ridge, least)
        covariance = invert(information + np.diag(ridge))
        move = covariance @ score_at_zero - coefficients
        coefficients += move
        if update == updates or (update > 1 and move @ information @ move < SETTLED * effects.max()):
            break

    # As in any posterior, shrinkage counts as uncertainty. So does the doubt about it, scaled to be a score's variance.
    factors = np.interp(_share_at_work(layout, (1 - ridge * covariance.diagonal())[shrunk]), (0, 1), DOUBT_FACTORS)
    doubt = np.insert(factors * shrinkage.doubt, likelihood.baseline, 0)
    prior_meat = ridge * effects + doubt / covariance.diagonal() ** 2
    return Posterior(
        likelihood, coefficients, ridge, covariance, information, meat, prior_meat, states, float(np.median(effects))
    )


def _share_at_work(layout: Layout, freedom: Floats) -> Floats:
    """For each coefficient, of the blocks of its sort. One with a whole degree of freedom counts in full."""
    at_work = np.bincount(layout.sorts, np.minimum(layout.totals(freedom), 1))
    return layout.spread(at_work[layout.sorts] / np.bincount(layout.sorts)[layout.sorts])


def _design_effects(layout: Layout, loadings: Floats, information: Floats, meat: Floats) -> Floats:
    """The factor by which clusters and weights multiply the sampling variance of each block's coefficients."""
    actual, nominal = (layout.totals(np.vecdot(loadings @ middle, loadings)) for middle in (meat, information))
    return layout.spread(np.maximum(actual / (nominal + 1e-300), 1))
