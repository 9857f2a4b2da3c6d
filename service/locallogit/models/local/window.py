"""Between a caller's words for a window (terms, units) and the engine's (columns, standard deviations)."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import comb
from typing import Any

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.engine.local.points import Points, with_ties_counted
from locallogit.engine.local.regressions import independent_columns
from locallogit.engine.local.smoother import ALL_BUT_SEPARATED, Smoother
from locallogit.engine.observations import Observations
from locallogit.errors import Refusal, refuse_if_over
from locallogit.formula.design import Design
from locallogit.limits import Limits
from locallogit.schemas.kinds.local import Bandwidth, LocalOptions
from locallogit.schemas.kinds.shared import Ridge

WIDEST, NARROWEST = 1e100, 1e-100  # bandwidths in standard deviations, whose squares must stay finite
FARTHEST = 1e15  # typical deviations; powers of the other rows would underflow beside it


def _too_far(design: Design, column: int, row: int) -> Refusal:
    name = design.column_names[column + design.has_intercept]
    detail = f"{name} in row {row} is too far from its other values for a local model."
    hint = "If it stands for a missing value, upload with `missing`; otherwise use a logarithm."
    return Refusal("invalid_value", detail, hint=hint, column=name, row=int(row))


@dataclass(frozen=True)
class Axes:
    """The design's columns but the intercept, each measured from its middle in standard deviations."""

    design: Design
    centre: Floats
    spread: Floats

    @staticmethod
    def of(design: Design, observations: Observations) -> "Axes":
        columns, counts = observations.matrix.T[design.has_intercept :], observations.counts
        size = columns.shape[1] if counts is None else counts.sum()
        # The median, because the mean follows an outlier and takes the other rows' digits with it.
        some = columns[:, :: columns.shape[1] // 1_000 + 1]
        centre = np.median(some, axis=1)
        spread = np.ones(len(columns))
        for index, column in enumerate(columns):
            if largest := np.abs(centred := column - centre[index]).max():
                if 0 < np.median(np.abs(some[index] - centre[index])) < largest / FARTHEST:
                    raise _too_far(design, index, observations.source_rows[np.abs(centred).argmax()] + 1)
                centred /= largest
                centred -= np.average(centred, weights=counts)
                squares = centred @ (centred if counts is None else centred * counts)
                spread[index] = largest * np.sqrt(squares / (size - 1))
        return Axes(design, centre, spread)

    def points(self, matrix: Floats, offset: Floats | None, groups: Integers | None) -> Points:
        with np.errstate(over="ignore"):
            columns = np.subtract(matrix.T[self.design.has_intercept :], self.centre[:, None], order="C")
            columns /= self.spread[:, None]
        return Points(columns, offset, groups)

    def standardised(self, rows: Observations) -> Observations:
        """The training rows as the engine takes them."""
        return with_ties_counted(replace(rows, matrix=self.points(rows.matrix, None, None).columns.T))

    @cached_property
    def numeric(self) -> dict[str, int]:
        """The column of each term that is a single number."""
        return {
            term.label: term.columns.start - self.design.has_intercept
            for term in self.design.terms
            if term.is_numeric and term.columns.stop == term.columns.start + 1
        }

    def column_of(self, name: str) -> int:
        labels = {label.replace(" ", "").strip("`"): column for label, column in self.numeric.items()}
        column = self.numeric.get(name, self.numeric.get(f"`{name}`", labels.get(name.replace(" ", ""))))
        if column is None:
            hint = f"The numeric terms are {', '.join(self.numeric)}." if self.numeric else None
            raise Refusal("invalid_request", f"{name} is not a numeric term of the formula.", hint=hint, column=name)
        return column

    def names(self, smoother: Smoother) -> list[str]:
        labels = {column: label for label, column in self.numeric.items()}
        return [labels[term] for term in smoother.terms]

    def in_own_units(self, smoother: Smoother, radius: float = 1.0) -> dict[str, float]:
        widths = radius * np.array(smoother.scale) * self.spread[list(smoother.terms)]
        return {name: float(f"{width:.15g}") for name, width in zip(self.names(smoother), widths, strict=True)}

    def describe(self, smoother: Smoother) -> dict[str, Any]:
        """The options that ask for this window."""
        if not smoother.terms:
            return {}
        if smoother.span is None:
            return {"bandwidth": self.in_own_units(smoother)}
        return {"span": smoother.span, "scale": dict(zip(self.names(smoother), smoother.scale, strict=True))}

    def with_bandwidth(self, smoother: Smoother, bandwidth: Bandwidth, *, terms_are_fixed: bool) -> Smoother:
        names = self.names(smoother)
        if isinstance(bandwidth, dict):
            widths = {self.column_of(name): width for name, width in bandwidth.items()}
        elif len(names) == 1:
            widths = {smoother.terms[0]: bandwidth}
        else:
            hint = f'Give one for each term, such as {{"{names[0]}": {bandwidth:g}, …}}.' if names else None
            raise Refusal("invalid_request", f"One bandwidth cannot serve {len(names)} smoothed terms.", hint=hint)
        if not widths or (terms_are_fixed and set(widths) != set(smoother.terms)):
            raise Refusal("invalid_request", f"The bandwidth must name each smoothed term: {', '.join(names)}.")
        terms = tuple(sorted(widths))
        scale = tuple(min(max(widths[term] / float(self.spread[term]), NARROWEST), WIDEST) for term in terms)
        return replace(smoother, terms=terms, scale=scale, span=None)

    def with_span(self, smoother: Smoother, span: float, scale: dict[str, float] | None = None) -> Smoother:
        if not smoother.terms:
            raise Refusal("invalid_request", "A span needs a numeric term with more than two values to smooth.")
        stretch = {self.column_of(name): factor for name, factor in (scale or {}).items()}
        if not stretch.keys() <= set(smoother.terms):
            raise Refusal("invalid_request", f"scale may name only smoothed terms: {', '.join(self.names(smoother))}.")
        return replace(smoother, scale=tuple(stretch.get(term, 1.0) for term in smoother.terms), span=span)


def smoothable_terms(axes: Axes, rows: Observations, matched: list[str]) -> tuple[int, ...]:
    """Main effects with more than two values. One that repeats earlier terms would add nothing to distance."""
    columns = rows.matrix.T

    def has_three_values(column: Floats) -> bool:
        return bool(((column > column.min()) & (column < column.max())).any())

    terms = [
        axes.numeric[term.label]
        for term in axes.design.terms
        if term.label in axes.numeric and len(term.factors) == 1 and not set(term.variables) <= set(matched)
    ]
    terms = [term for term in terms if has_three_values(columns[term])]

    def are_new(weights: Floats | None) -> Booleans:
        weighted = columns if weights is None else columns * weights
        total = len(rows) if weights is None else weights.sum()
        means = weighted.sum(axis=1)[terms] / total
        covariance = (weighted @ columns.T)[np.ix_(terms, terms)] / total - np.outer(means, means)
        return np.asarray(independent_columns(covariance[None], np.ones(len(terms), dtype=bool))[0])

    if not (is_new := are_new(None)).all():
        # One row that is far out in two terms makes them look alike. A true relation survives any weights.
        sizes = np.abs(columns[terms])
        is_new |= are_new(1 / (1 + np.sum([np.square(size / np.median(size[size > 0])) for size in sizes], axis=0)))
    return tuple(term for term, keep in zip(terms, is_new, strict=True) if keep)


def template_of(axes: Axes, rows: Observations, options: LocalOptions) -> Smoother:
    """Everything about the smoother but the size of its window."""
    if options.smooth is None:
        terms = smoothable_terms(axes, rows, options.match or [])
    else:
        terms = tuple(sorted({axes.column_of(name) for name in options.smooth}))
    degree = 1 if options.degree is None else options.degree
    smoother = Smoother(terms, (1.0,) * len(terms), None, degree, options.kernel or "epanechnikov")
    if not isinstance(options.penalty, Ridge):
        return replace(smoother, penalty=options.penalty, max_variance=ALL_BUT_SEPARATED)
    if degree == 2:
        raise Refusal("invalid_request", "A ridge penalty needs a local degree of 0 or 1.")
    return replace(smoother, ridge=options.penalty.ridge)


def within_limits(smoother: Smoother, axes: Axes, limits: Limits) -> Smoother:
    smoothed = len(smoother.terms)
    hint = "Name fewer in `smooth`, or let the window be chosen."
    refuse_if_over(limits.max_smoothed_terms, smoothed, f"{smoothed} terms would be smoothed", hint)
    columns = comb(smoothed + smoother.degree, smoothed) + len(axes.centre) - smoothed
    refuse_wide_local_design(columns, axes.design, limits)
    return smoother


def refuse_wide_local_design(columns: int, design: Design, limits: Limits) -> None:
    if columns > limits.max_local_columns:
        detail = f"The local design has {columns} columns, and the limit is {limits.max_local_columns}."
        raise design.too_large(detail, "Use fewer terms or levels, a lower degree, or a global model.")
