"""How much to shrink each coefficient, averaged over all that the data leave plausible.

A block's coefficients are normal about zero. Their deviation has an unknown size, and falls with a column's roughness
in an unknown way; now and then one stands out from the rest. A size and a shape are the block's *state*, of which
there are few enough to weigh them all. Choosing the best instead would flatten every curve that is too weak to prove
itself, and leave its interval too narrow.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from locallogit.arrays import Floats, Integers
from locallogit.engine.additive.bases import Block, Sort

SIZES = np.array([1e-5, *np.geomspace(0.005, 3.5, 17)])  # in log-odds; the first is as good as no effect
# Two shapes: the deviation falls as roughness to this power, slowly enough for a step, or fast with a few exceptions.
DECAYS = np.array([1.0, 2.5])
STANDING_OUT = np.array([1.0, 9.0])  # an exception's factor on the variance
CHANCE_OF_STANDING_OUT = 0.3

# For each Sort. A lone curve is expected to bend. The more blocks there are, the more of them are expected to be idle.
TYPICAL_SIZE = np.array([0.25, 0.45, 0.15, 0.15, 0.08, 0.08])
IDLE_SHARE = np.array([0.15, 0.2, 0.03, 0.03, 0.0, 0.1])

_SQUARED_SIZES = np.tile(SIZES**2, len(DECAYS))
_FACTORS = np.array([np.ones(len(DECAYS)), STANDING_OUT]).repeat(len(SIZES), axis=1)[:, None]
_CHANCES = np.array([1 - CHANCE_OF_STANDING_OUT, CHANCE_OF_STANDING_OUT])[:, None, None]
NO_EFFECT = np.tile(np.arange(len(SIZES)) == 0, len(DECAYS)) / len(DECAYS)
_PRIORS = np.tile(np.exp(-(np.log(SIZES / TYPICAL_SIZE[:, None]) ** 2) / 2), len(DECAYS))
_PRIORS /= _PRIORS.sum(axis=1, keepdims=True)


def prior_of(sorts: Sort | Integers) -> Floats:
    """The chance of each state before any data are seen. It counts for as much as one more block of the sort."""
    return np.asarray(_PRIORS[sorts])


@dataclass(frozen=True)
class Layout:
    """Coefficients in blocks."""

    roughness: Floats
    widths: Integers
    sorts: Integers

    @classmethod
    def of(cls, blocks: Sequence[Block]) -> "Layout":
        roughness = np.concatenate([np.zeros(0), *(block.roughness for block in blocks)])
        widths, sorts = np.array([(block.width, block.sort) for block in blocks], dtype=np.intp).reshape(-1, 2).T
        return cls(roughness, widths, sorts)

    def totals(self, values: Floats) -> Floats:
        return np.add.reduceat(values, self.widths.cumsum() - self.widths)

    def spread(self, by_block: Floats) -> Floats:
        return by_block.repeat(self.widths, axis=0)


@dataclass(frozen=True)
class Shrinkage:
    """For each coefficient: the one prior variance that shrinks it as the average over states does."""

    variance: Floats
    estimate: Floats
    doubt: Floats  # the variance of the estimate from state to state


class Evidence:
    """What the data say of each block's state, from each coefficient's score at zero and its information."""

    def __init__(self, layout: Layout, score: Floats, information: Floats) -> None:
        self._layout, self._score = layout, score
        decay = (2 / (1 + layout.roughness[:, None] ** 2)) ** DECAYS
        variance = decay.repeat(len(SIZES), axis=1) * _SQUARED_SIZES * _FACTORS
        # Each of these has an axis for standing out or not, one for coefficients, and one for states.
        self._prior_share = 1 / (1 + information[:, None] * variance)
        self._posterior_variance = self._prior_share * variance
        gain = score[:, None] ** 2 * self._posterior_variance / 2
        odds = np.sqrt(self._prior_share) * np.exp(gain - gain[1]) * _CHANCES
        either = odds[0] + odds[1]
        self._chances = odds / either

        log_likelihood = layout.totals(np.log(either) + gain[1])
        self._peak = log_likelihood.max(axis=1)
        self._likelihood = np.exp(log_likelihood - self._peak[:, None]) + 1e-300

    def log_bayes_factors(self, prior: Floats) -> Floats:
        """Of each block, against its being zero."""
        return np.asarray(self._peak + np.log(np.vecdot(self._likelihood, prior)))

    def states(self, prior: Floats, rounds: int = 16) -> Floats:
        """The chance of each state, for each block. To its `prior` are added the states of the others of its sort."""
        sorts = self._layout.sorts
        members = (sorts == np.arange(len(Sort))[:, None]).astype(float)
        prior = prior + IDLE_SHARE[sorts, None] * (members.sum(axis=1)[sorts, None] - 1) * NO_EFFECT
        others = np.zeros(self._likelihood.shape)
        for _ in range(rounds):
            chances = self._likelihood * (prior + others)
            chances /= chances.sum(axis=1, keepdims=True)
            others = np.maximum((members @ chances)[sorts] - chances, 0)
        return np.asarray(chances)

    def shrinkage(self, states: Floats) -> Shrinkage:
        chances = self._chances * self._layout.spread(states)

        def mean(values: Floats) -> Floats:
            return np.asarray(np.vecdot(chances, values).sum(axis=0))

        posterior_variance = mean(self._posterior_variance)
        doubt = self._score**2 * np.maximum(mean(self._posterior_variance**2) - posterior_variance**2, 0)
        return Shrinkage(posterior_variance / mean(self._prior_share), self._score * posterior_variance, doubt)
