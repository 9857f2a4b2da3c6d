"""The windows of several groups: what each can support, and the ways to maximise their likelihoods."""

from functools import cached_property, partial

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers, joined
from locallogit.engine.local.basis import ALIASED, Basis, supported_columns
from locallogit.engine.local.group import Group, Moments
from locallogit.engine.local.stack import Stack
from locallogit.engine.solver.likelihood import Likelihoods
from locallogit.engine.solver.newton import invert, maximise

FAR = 100
SETTLED = 4e-6  # log-odds


def _without_far_rows(part: Likelihoods, _: slice) -> Floats:
    """The weights, but none for a row with a value far beyond those of most others in its column."""
    weights = part.weights.copy()
    for sizes in np.abs(part.design[1:]):
        if (nonzero := np.sort(sizes[sizes > 0])).size:
            weights[:, sizes > FAR * nonzero[int(0.8 * (len(nonzero) - 1))]] = 0
    return weights


class Batch:
    """Arrays have an entry for each window, and coefficients one for each of the estimate's columns."""

    def __init__(self, groups: list[Group], basis: Basis, ridge: float) -> None:
        self.groups, self.basis, self.model = groups, basis, slice(basis.model_size)
        self.stack = Stack([group.model for group in groups])
        self.is_single = groups[0].weights.dtype == np.float32
        self.fixed = 1.0 - basis.is_fitted[self.model]
        self.ridge = ridge * (1 - self.fixed) * (basis.degrees[self.model] > 0) if ridge else None

        self.totals = totals = joined([group.totals for group in groups])
        self.total_weight = totals.gram[:, 0, 0] + 1e-100
        self.rarer_weight = (self.total_weight - np.abs(totals.signed_sums[:, 0])) / 2  # of events or of non-events
        self.effective_n = self.total_weight**2 / (totals.squared_weight + 1e-100)
        self.events = self.effective_n * self.rarer_weight / self.total_weight
        if self.is_single:  # taken on trust; `doubts.needs_double` finds the windows where it fails
            self.checked = np.tile(basis.is_fitted, (len(self.events), 1))
            self.free, self.reduced = self.checked[:, self.model], np.zeros(len(self.events), dtype=bool)
        else:
            self.free, self.checked, self.reduced = supported_columns(totals.gram, basis)
        self.movable = None if self.free.all() else self.free
        self.gram = totals.gram[:, self.model, self.model]
        self.inverse_gram = invert(self.gram, self.movable)

    @cached_property
    def term_moments(self) -> tuple[Floats, Floats]:
        """Each window's mean and mean square of the smoothed terms, if the basis has them."""
        linear = slice(1, 1 + len(self.basis.terms) * (self.basis.polynomial_size > 1))
        total = self.total_weight[:, None]
        return self.gram[:, 0, linear] / total, self.gram.diagonal(axis1=1, axis2=2)[:, linear] / total

    @cached_property
    def typical_values(self) -> Floats:
        return np.sqrt(self.gram.diagonal(axis1=1, axis2=2) / self.total_weight[:, None])

    @cached_property
    def in_company(self) -> Booleans:
        group_sizes = np.array([len(group.weights) for group in self.groups])
        return np.asarray(group_sizes > 1).repeat(group_sizes)

    def lone_values(self) -> Floats:
        means, squares = self.term_moments
        return self.totals.origin + (
            np.where(squares - means**2 <= ALIASED * squares, means, np.nan) if means.size else np.nan
        )

    def constraints(self) -> Floats:
        """For each unsmoothed column that was dropped, the linear relation that it obeys in the window."""
        others = slice(self.basis.polynomial_size, self.basis.model_size)
        relations = np.eye(self.basis.model_size)[:, others] - self.inverse_gram @ self.gram[:, :, others]
        return np.asarray(relations * (~self.free & (self.fixed == 0))[:, None, others])

    def discriminant(self) -> Floats:
        """Fisher's linear discriminant, which needs only the sums at hand, and is usually within 0.01 of the fit."""
        signed_sums, total = self.totals.signed_sums[:, self.model], self.total_weight[:, None]
        rate = ((1 + signed_sums[:, :1] / total) / 2).clip(1e-4, 1 - 1e-4)
        score, variance = signed_sums / 2 + (0.5 - rate) * self.gram[:, 0], np.maximum(rate * (1 - rate), 0.01)
        least_squares = np.matvec(self.inverse_gram, score)
        explained = (np.vecdot(least_squares, score)[:, None] / (total * variance)).clip(0, 0.5)  # R²
        start: Floats = least_squares / (variance * (1 - explained))
        start[:, :1] += np.log(rate / (1 - rate)) + (rate - 0.5) * explained / (variance * (1 - explained))
        if self.basis.has_offset:
            start += self.fixed - np.matvec(self.inverse_gram, self.gram @ self.fixed)
        return start

    def rough_fit(self, start: Floats) -> Floats:
        """In single precision, which takes half the time; and near enough for one more step to finish."""
        stack = Stack([part.in_single_precision() for part in self.stack.parts])
        likely_bread = self.inverse_gram * (2 * self.total_weight / (self.rarer_weight + 1e-50))[:, None, None]
        near = float(self.last_step(likely_bread).min()) ** 0.5  # each step squares the error
        solution = maximise(
            stack, start, free=self.movable, ridge=self.ridge, tolerance=near / 2, longest=3 * near, max_steps=7
        )
        found = np.where(solution.converged[:, None], solution.coefficients, start)
        # The next pass will round them, and its step must start from where that pass was.
        return found.clip(-1e30, 1e30).astype(np.float32).astype(float) if self.is_single else found

    def exact_fit(self, which: Integers, start: Floats) -> tuple[Floats, Booleans]:
        """The maxima, and which of them exist."""
        stack, free = self.stack.only(which), self.free[which]
        climb = partial(maximise, ridge=self.ridge, tolerance=1e-6)
        solution = climb(stack, start, free=None if self.movable is None else free, flat=1e-6)
        failed = np.flatnonzero(~solution.converged)
        if not len(failed):
            return solution.coefficients, solution.converged
        # Newton's method walks a far row out as slowly as separated ones. But if the other rows overlap, all do.
        stack = stack.only(failed)
        near_rows = stack.reweighted(_without_far_rows)
        lost = [
            (all_rows.weights != near.weights).any(axis=1)
            for all_rows, near in zip(stack.parts, near_rows.parts, strict=True)
        ]
        if len(tried := np.flatnonzero(np.concatenate(lost))):
            starts = np.tile(self.fixed, (len(tried), 1))
            near = climb(near_rows.only(tried), starts, free=free[failed[tried]], flat=1e-6)
            if len(finite := tried[near.converged]):
                again = climb(stack.only(finite), near.coefficients[near.converged], free=free[failed[finite]], flat=0)
                solution.coefficients[failed[finite]], solution.converged[failed[finite]] = (
                    again.coefficients,
                    again.converged,
                )
        return solution.coefficients, solution.converged

    def firth_fit(self, which: Integers) -> tuple[Floats, Booleans]:
        # The penalty's strength depends on the scale of the weights, so the nearest row is made to weigh 1.
        greatest = self.totals.greatest_weight[which, None]
        stack = self.stack.only(which).reweighted(lambda part, place: part.weights / greatest[place])
        # The penalised likelihood can have several peaks; a fixed start makes the answer the same in any batch.
        start = np.tile(self.fixed, (len(which), 1))
        solution = maximise(stack, start, free=self.free[which], firth=True, tolerance=1e-7, max_steps=1000)
        return solution.coefficients, solution.converged

    def moments(self, coefficients: Floats, which: Integers | slice, variance: str) -> tuple[Moments, Floats]:
        """The sums for every column, the bias check's at coefficients of zero; and A⁻¹, with any ridge, for the
        estimate's alone."""
        model, padded = self.model, np.zeros((len(coefficients), self.basis.size))
        padded[:, model] = coefficients
        with np.errstate(over="ignore", invalid="ignore"):
            sums = joined(
                [
                    self.groups[number].moments(padded[place], own, variance)
                    for number, own, place in self.stack.split(which)
                ]
            )
        information = sums.information[:, model, model] + (0 if self.ridge is None else np.diag(self.ridge))
        return sums, invert(information, None if self.movable is None else self.free[which])

    def last_step(self, bread: Floats) -> Floats:
        """The most that a step may move a log-odds, if the sums before it are to do for after it. That changes a
        standard error by a share of its size, so a large batch can be laxer where they are small."""
        if not self.is_single:
            return np.array(SETTLED)
        largest_error = np.sqrt(np.abs(np.vecdot(self.stack.reach**2, bread.diagonal(axis1=1, axis2=2))))
        return np.asarray(SETTLED / np.nan_to_num(largest_error, nan=1).clip(0.1, 1))

    def newton_step(self, sums: Moments, bread: Floats, coefficients: Floats) -> Floats:
        """Of the estimate's columns."""
        score = sums.score[:, self.model]
        return np.asarray(np.matvec(bread, score if self.ridge is None else score - self.ridge * coefficients))
