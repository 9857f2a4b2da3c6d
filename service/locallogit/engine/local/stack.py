"""The likelihoods of several groups as one batch, so that the solver's small steps are paid for once."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from locallogit.arrays import Floats, Integers
from locallogit.engine.solver.likelihood import Likelihoods

Fits = Integers | slice


class Stack:
    def __init__(self, parts: Sequence[Likelihoods]) -> None:
        self.parts = parts
        self._starts = np.array([0, *(len(part.weights) for part in parts)]).cumsum()

    @cached_property
    def reach(self) -> Floats:
        return np.array([part.reach for part in self.parts]).repeat(self._starts[1:] - self._starts[:-1], axis=0)

    def split(self, fits: Fits) -> Iterator[tuple[int, Fits, slice]]:
        """For each part that holds some of `fits`: its number, which of its own they are, and their place in `fits`."""
        places = (self._starts if isinstance(fits, slice) else np.searchsorted(fits, self._starts)).tolist()
        for number, part in enumerate(self.parts):
            place = slice(places[number], places[number + 1])
            if isinstance(fits, slice) or place.stop - place.start == len(part.weights):
                yield number, slice(None), place
            elif place.stop > place.start:
                yield number, fits[place] - self._starts[number], place

    def _joined(
        self, sums: Callable[[Likelihoods, Fits, slice], tuple[Floats, Floats]], fits: Fits
    ) -> tuple[Floats, Floats]:
        found = [sums(self.parts[number], own, place) for number, own, place in self.split(fits)]
        if len(found) == 1:
            return found[0]
        return np.concatenate([score for score, _ in found]), np.concatenate([matrix for _, matrix in found])

    def derivatives(self, coefficients: Floats, fits: Fits) -> tuple[Floats, Floats]:
        return self._joined(lambda part, own, place: part.derivatives(coefficients[place], own), fits)

    def jeffreys_derivatives(self, coefficients: Floats, covariance: Floats, fits: Fits) -> tuple[Floats, Floats]:
        return self._joined(
            lambda part, own, place: part.jeffreys_derivatives(coefficients[place], covariance[place], own), fits
        )

    def only(self, fits: Integers) -> "Stack":
        """Some of the fits, on their own rows alone, so that a hard window costs the others nothing."""
        parts = []
        for number, own, _ in self.split(fits):
            design, weights = self.parts[number].design, self.parts[number].weights[own]
            rows = np.flatnonzero(weights.any(axis=0))
            parts.append(Likelihoods(design.take(rows, axis=1), weights.take(rows, axis=1)))
        return Stack(parts)

    def reweighted(self, weights: Callable[[Likelihoods, slice], Floats]) -> "Stack":
        """`weights` is given each part, and the place of its fits."""
        places = self.split(slice(None))
        return Stack(
            [Likelihoods(self.parts[number].design, weights(self.parts[number], at)) for number, _, at in places]
        )
