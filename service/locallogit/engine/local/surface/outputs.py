"""Exact fits in the form that patches interpolate, and whether it is safe to interpolate near them."""

from dataclasses import dataclass

import numpy as np

from locallogit.arrays import ArrayRecord, Booleans, Floats
from locallogit.engine.local.basis import basis_for
from locallogit.engine.local.neighbours import distance_to_nth_value
from locallogit.engine.local.points import Points
from locallogit.engine.local.predictor import Predictor
from locallogit.engine.local.queries import FittedQueries, fit_queries

SAFE_EVENTS = 12  # effective; well clear of the 5 at which a flag is raised
SAFE_ERROR = 1.0  # a log-odds less certain than this rests on so few events that a nearby window may be separated
VALUES_PER_POWER = {1: 7, 2: 2}  # distinct ones in a window, by the number of terms, as each blurs the other's ties


@dataclass
class Vertices(ArrayRecord):
    outputs: Floats  # see `values_and_errors`
    half_widths: Floats  # of the narrowest window along each term, as a share of the box
    is_safe: Booleans  # the fits have no flag, and by a margin, so nor should those around them


def exact_vertices(exact: Predictor, terms: list[int], box: Floats, places: Floats) -> Vertices:
    """`places` has shape (terms, points), from 0 to 1 across the box. `exact` has the rows of one group."""
    rows, (low, high), count = exact.rows, box, places.shape[1]
    values = np.tile(low[:, None], count)
    values[terms] += places * (high - low)[terms, None]
    points = Points(values[: rows.matrix.shape[1]], None if rows.offset is None else values[-1])
    covariates = np.delete(np.arange(len(low)), terms)
    steps = np.diag(high - low)[covariates]  # across the box, along each covariate

    outputs, half_widths, is_safe = [], np.full((count, len(low)), np.inf), np.ones(count, dtype=bool)
    for smoother in exact.smoothers:
        only_widens = smoother is exact.rival
        basis = basis_for(rows, smoother, check=not only_widens)
        parts, radii, places_found = [], np.empty(count), []
        for fitted in fit_queries(rows, smoother, basis, points, "sandwich"):
            found, is_safe_here = _outputs(fitted, steps, only_widens)
            is_safe[fitted.places] &= is_safe_here
            radii[fitted.places] = fitted.fits.radius[fitted.windows]
            parts.append(found)
            places_found.append(fitted.places)
        outputs.append(np.vstack(parts)[np.argsort(np.concatenate(places_found))])
        for term, scale in zip(smoother.terms, smoother.scale, strict=True):
            half_widths[:, term] = np.minimum(half_widths[:, term], radii * scale / (high - low)[term])
            # Where a tied value enters a window that holds few, the fit turns too sharply for any check to be sure of.
            needed = (basis.degrees.max() + 1) * VALUES_PER_POWER[len(smoother.terms)]
            to_last_value = distance_to_nth_value(np.unique(rows.matrix[:, term]), values[term], needed)
            is_safe &= to_last_value <= radii * scale * smoother.reach
    return Vertices(np.hstack(outputs), half_widths[:, terms], is_safe)


def _outputs(fitted: FittedQueries, steps: Floats, only_widens: bool) -> tuple[Floats, Booleans]:
    fits, windows, basis = fitted.fits, fitted.windows, fitted.basis
    # These rows read off the log-odds at the covariates' lowest values, and its change along each of `steps`.
    readers = np.zeros((len(windows), 1 + len(steps), basis.size))
    readers[:, 0] = fitted.design.T
    for column in range(basis.polynomial_size, basis.model_size):
        readers[:, 1:, column] = steps[:, basis.monomials[column][0]]
    is_safe = (fits.flags[windows] == 0) & (fits.events[windows] >= SAFE_EVENTS)
    is_safe &= np.all([fitted.answerable(reader.T) for reader in readers.swapaxes(0, 1)], axis=0)

    outputs = [] if only_widens else [fits.neighbors[windows, None], fits.effective_n[windows, None]]
    for check in (False,) if only_widens else (False, True):
        coefficients, bread, meat = fitted.factors(check=check)
        assert meat is not None
        own = readers[:, :, : coefficients.shape[1]]
        pulls = own @ bread
        covariance = pulls @ meat @ pulls.mT
        outputs += [np.matvec(own, coefficients), covariance.reshape(len(windows), -1)]
        middle = np.append(1, np.full(len(steps), 0.5))
        is_safe &= middle @ covariance @ middle < SAFE_ERROR**2
    return np.hstack(outputs), is_safe
