"""Exact fits in the form that a surface interpolates, and how far two sets of such outputs differ."""

from dataclasses import dataclass

import numpy as np

from locallogit.arrays import ArrayRecord, Booleans, Floats
from locallogit.engine.local.fitting import Reading, basis_for, exact_readings
from locallogit.engine.local.intervals import Margins
from locallogit.engine.local.neighbours import typical_radius
from locallogit.engine.local.sample import Points, Sample, quantiles
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.surface import WIDEST_CRITICAL_VALUE, covariate_rows, read_outputs
from locallogit.engine.local.variance import square_root
from locallogit.engine.scoring.metrics import expit

WIDEST = Margins("sandwich", WIDEST_CRITICAL_VALUE)
SAFE_EVENTS = 12  # effective; well clear of the 5 at which a flag is raised
SAFE_ERROR = 0.7  # a log-odds less certain than this rests on so few events that a nearby window may be separated
MAX_TIED_VALUES = 300
MOVES = np.repeat([0, 0.1, 0.5], [5, 4, 1])  # in standard deviations
COVARIATE_TAIL = 0.002  # queries further out are left to exact fits, so that they do not set the spacing for all


@dataclass
class Vertices(ArrayRecord):
    positions: Floats
    outputs: Floats  # see `read_outputs`
    radii: Floats
    farthest: Floats  # that a query may be from it, however smooth the fits around it look
    std_errors: Floats  # at typical covariates: of the estimate, and of its bias check
    is_plain: Booleans  # answers any query, with no flag
    is_safe: Booleans  # and so, by a margin, should the windows around it


class ExactOutputs:
    def __init__(self, sample: Sample, smoother: Smoother, check: bool) -> None:
        self.sample, self.smoother, self.basis = sample, smoother, basis_for(sample, smoother, check=check)
        self.random, columns = np.random.default_rng(0), sample.points.columns
        self.typical_radius = typical_radius(sample, smoother)
        self.box = np.array([columns.min(axis=1), columns.max(axis=1)])[:, :, None]
        self.covariates = np.setdiff1d(np.flatnonzero(np.ptp(self.box, axis=0)), smoother.terms)
        self.size = 2 + 2 * (len(self.covariates) + 1) * (len(self.covariates) + 2)
        tails = np.array([COVARIATE_TAIL, 1 - COVARIATE_TAIL])
        for column in self.covariates:
            self.box[:, column, 0] = quantiles(columns[column], sample.counts, tails)
        # Errors are linear in the covariates, so the worst are at the corners of their box.
        self._rows = sample.thinned(200_000).points
        cases = 1 if self.size == 6 and sample.points.offset is None else 32
        self._cases = self._rows.take(self.random.integers(len(self._rows), size=cases))
        corners = np.where(self.random.random(self._cases.columns.shape) < 0.5, *self.box)
        self._cases.columns[:] = np.where(np.arange(cases) % 2, corners, self._cases.columns.clip(*self.box))

    def likely_points(self, count: int) -> Floats:
        """Training rows, half of them moved, since queries also fall between tied values and beyond clumps."""
        terms = list(self.smoother.terms)
        low, high = self.box[:, terms]
        values = self._rows.columns[terms].take(self.random.integers(len(self._rows), size=count), axis=1)
        sizes = MOVES.take(self.random.integers(len(MOVES), size=count))
        moved = values + sizes * self.random.standard_normal(values.shape)
        return np.asarray((high - np.abs(high - low - np.abs(moved - low))).clip(low, high))  # reflected inwards

    def kinks(self) -> Floats:
        """Along a single term with few values, the places where one enters the window. The fit turns sharply there,
        and vertices on either side can show no sign of it."""
        sample, smoother = self.sample, self.smoother
        if len(smoother.terms) != 1 or len(values := sample.distinct_values(smoother.terms[0])) > MAX_TIED_VALUES:
            return np.empty((len(smoother.terms), 0))
        (term,), (scale,) = smoother.terms, smoother.scale
        fixed_radius = scale * (1 if smoother.span is None else smoother.widest)
        places = [values - fixed_radius, values + fixed_radius]
        if smoother.span is not None:
            through = np.cumsum(np.bincount(np.searchsorted(values, sample.points.columns[term]), sample.counts))
            far_edge = np.searchsorted(through, np.append(0, through[:-1]) + smoother.span * sample.size)
            places += [(values + values.take(far_edge + further, mode="clip")) / 2 for further in range(3)]
        inside = (every := np.concatenate(places))[(every > values[0]) & (every < values[-1])]
        _, distinct = np.unique(np.round(1e4 * inside / (scale * self.typical_radius)), return_index=True)
        return np.asarray(inside[None, distinct])

    def at(self, places: Floats) -> Vertices:
        """The fits at some values of the smoothed terms."""
        columns = self._rows.columns[:, :1].repeat(places.shape[1], axis=1)
        columns[self.covariates], columns[list(self.smoother.terms)] = 0, places
        points = Points(columns, None if self._rows.offset is None else np.zeros(places.shape[1]))
        outputs, (radii, events) = np.empty((self.size, len(points))), np.empty((2, len(points)))
        is_plain = np.empty(len(points), dtype=bool)
        for reading in exact_readings(self.sample, self.smoother, self.basis, points, "sandwich"):
            fits, windows, rows = reading.fits, reading.windows, reading.queries
            outputs[:, rows], answerable = self._outputs(reading)
            is_plain[rows] = answerable & (fits.flags[windows] == 0)
            radii[rows], events[rows] = fits.radius[windows], fits.events[windows]
        errors = np.array([self._for_each_case(outputs, fit)[1] for fit in (0, 1)])
        std_errors = np.median(errors[:, ::2], axis=1)
        is_safe = is_plain & np.isfinite(outputs).all(axis=0) & (events >= SAFE_EVENTS)
        is_safe &= (std_errors[0] < SAFE_ERROR) & (errors[0].max(axis=0) < 3 * SAFE_ERROR)
        # The fit can jump where a wide window rests on a few stray rows, or where one more tied value enters it.
        is_safe &= (radii < 4 * self.typical_radius) | (std_errors[0] < SAFE_ERROR / 4)
        # Across a good part of a window the rows change, and the fit may do anything.
        farthest, reaches = np.minimum(radii, 2 * self.typical_radius) / 3, radii * self.smoother.reach
        for term, scale in zip(self.smoother.terms, self.smoother.scale, strict=True):
            to_third_value = self.sample.gaps_to_values(term, columns[term])[:, 2] / scale
            is_safe &= 1.5 * to_third_value <= reaches
            farthest = np.minimum(farthest, (reaches - 1.2 * to_third_value).clip(0) / 2.2)  # a step can change both
        return Vertices(self.smoother.positions(columns).T, outputs.T, radii, farthest, std_errors.T, is_plain, is_safe)

    def _outputs(self, reading: Reading) -> tuple[Floats, Booleans]:
        fits, windows, basis, size = reading.fits, reading.windows, self.basis, 1 + len(self.covariates)
        readers = np.zeros((len(windows), size, basis.size))  # of the level at the point, and of each covariate
        readers[:, 0] = reading.design.T
        readers[:, np.arange(1, size), [basis.monomials.index((column,)) for column in self.covariates]] = 1
        both = [(fits.coefficients, fits.covariance), (fits.check_coefficients, fits.check_covariance)]
        parts = [fits.neighbors[windows, None], fits.effective_n[windows, None]]
        for coefficients, covariance in both if basis.size > basis.model_size else both[:1] * 2:
            reader = readers[:, :, : coefficients.shape[1]]
            root = square_root(reader @ covariance[windows] @ reader.mT)
            parts += [np.vecdot(reader, coefficients[windows, None]), root.reshape(len(windows), -1)]
        answerable = np.all([reading.answerable(reader.T) for reader in readers.swapaxes(0, 1)], axis=0)
        return np.hstack(parts).T, np.asarray(answerable)

    def _for_each_case(self, outputs: Floats, fit: int) -> Floats:
        """Shape (4, cases, points): the numbers of the estimate (0) or its check (1), at typical and far covariates."""
        count = outputs.shape[1]
        cases = self._cases.take(np.repeat(np.arange(len(self._cases)), count))
        in_front = np.roll(outputs, -fit * (self.size // 2 - 1), axis=0)
        rows, tiled = covariate_rows(cases, self.covariates), np.tile(in_front, len(self._cases))
        return read_outputs(tiled, rows, cases.offset, WIDEST).reshape(4, len(self._cases), count)

    def error(self, outputs: Floats, exact: Floats) -> Floats:
        """The worst difference in a probability or its limits at each point: without the bias check, and with it."""
        errors = []
        for fit in (0, 1) if self.basis.size > self.basis.model_size else (0,):
            found, wanted = (expit(self._for_each_case(values, fit)[[0, 2, 3]]) for values in (outputs, exact))
            errors.append(np.abs(found - wanted).max(axis=(0, 1)))
        return np.asarray(np.nan_to_num([errors[0], np.maximum(errors[0], errors[-1])], nan=np.inf))
