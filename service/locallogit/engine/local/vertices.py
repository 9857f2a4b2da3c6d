"""Exact fits in the form that a surface interpolates, and how far two sets of such outputs differ."""

from dataclasses import dataclass, replace

import numpy as np

from locallogit.arrays import ArrayRecord, Booleans, Floats
from locallogit.engine.local.fitting import Reading, basis_for, exact_readings
from locallogit.engine.local.intervals import Margins
from locallogit.engine.local.neighbours import typical_radius
from locallogit.engine.local.sample import Points, Sample, quantiles
from locallogit.engine.local.smoother import Smoother
from locallogit.engine.local.surface import WIDEST_CRITICAL_VALUE, covariate_rows, read_outputs
from locallogit.engine.metrics import expit

PLAIN = Margins("sandwich", WIDEST_CRITICAL_VALUE)
CHECKED = PLAIN._replace(check_value=WIDEST_CRITICAL_VALUE)
SAFE_EVENTS = 12  # effective; well clear of the 5 at which a flag is raised
SAFE_ERROR = 0.7  # a log-odds less certain than this rests on so few events that a nearby window may be separated
COVARIATE_TAIL = 0.002  # queries further out are left to exact fits, so that they do not set the spacing for all


@dataclass
class Vertices(ArrayRecord):
    positions: Floats
    outputs: Floats  # see `read_outputs`
    radii: Floats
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

    def likely_points(self, box: Floats, count: int) -> Points:
        """Training rows, half of them moved, since queries also fall between tied values and beyond clumps."""
        terms = list(self.smoother.terms)
        (low, high), values = box[:, terms], self._rows.columns[terms]
        inside = np.flatnonzero(((values >= low) & (values <= high)).all(axis=0))
        points = self._rows.take(self.random.choice(inside if len(inside) else len(self._rows), count))
        sizes = self.random.choice([0, 0.1, 0.5], count, p=[0.5, 0.4, 0.1])
        moved = points.columns[terms] + sizes * self.random.normal(size=(len(terms), count))
        points.columns[terms] = (high - np.abs(high - low - np.abs(moved - low))).clip(low, high)  # reflected inwards
        return points

    def at(self, points: Points) -> Vertices:
        columns = points.columns.copy()
        columns[self.covariates] = 0
        points = replace(points, columns=columns, offset=None if points.offset is None else 0 * points.offset)
        outputs, (radii, events) = np.empty((self.size, len(points))), np.empty((2, len(points)))
        is_plain = np.empty(len(points), dtype=bool)
        for reading in exact_readings(self.sample, self.smoother, self.basis, points, "sandwich"):
            fits, windows, rows = reading.fits, reading.windows, reading.queries
            outputs[:, rows], answerable = self._outputs(reading)
            is_plain[rows] = answerable & (fits.flags[windows] == 0)
            radii[rows], events[rows] = fits.radius[windows], fits.events[windows]
        errors = self._for_each_case(outputs, PLAIN)[1]
        typical_error = np.median(errors[::2], axis=0)
        is_safe = is_plain & np.isfinite(outputs).all(axis=0) & (events >= SAFE_EVENTS)
        is_safe &= (typical_error < SAFE_ERROR) & (errors.max(axis=0) < 3 * SAFE_ERROR)
        # The fit can jump where a wide window rests on a few stray rows, or where one more tied value enters it.
        is_safe &= (radii < 4 * self.typical_radius) | (typical_error < SAFE_ERROR / 4)
        for term, scale in zip(self.smoother.terms, self.smoother.scale, strict=True):
            is_safe &= (
                1.5 * self.sample.gaps_to_values(term, columns[term])[:, 2] <= radii * scale * self.smoother.reach
            )
        return Vertices(self.smoother.positions(columns).T, outputs.T, radii, is_plain, is_safe)

    def _outputs(self, reading: Reading) -> tuple[Floats, Booleans]:
        fits, windows, basis, size = reading.fits, reading.windows, self.basis, 1 + len(self.covariates)
        readers = np.zeros((len(windows), size, basis.size))  # of the level at the point, and of each covariate
        readers[:, 0] = reading.design.T
        readers[:, np.arange(1, size), [basis.monomials.index((column,)) for column in self.covariates]] = 1
        both = [(fits.coefficients, fits.covariance), (fits.check_coefficients, fits.check_covariance)]
        parts = [fits.neighbors[windows, None], fits.effective_n[windows, None]]
        for coefficients, covariance in both if basis.size > basis.model_size else both[:1] * 2:
            reader = readers[:, :, : coefficients.shape[1]]
            variances, axes = np.linalg.eigh(np.nan_to_num(reader @ covariance[windows] @ reader.mT))
            root = axes * np.sqrt(np.maximum(variances, 0))[:, None] @ axes.mT
            parts += [np.vecdot(reader, coefficients[windows, None]), root.reshape(len(windows), -1)]
        answerable = np.all([reading.answerable(reader.T) for reader in readers.swapaxes(0, 1)], axis=0)
        return np.hstack(parts).T, np.asarray(answerable)

    def _for_each_case(self, outputs: Floats, margins: Margins) -> Floats:
        """Shape (4, cases, points): the numbers that `outputs` give for typical and extreme covariates."""
        count = outputs.shape[1]
        cases = self._cases.take(np.repeat(np.arange(len(self._cases)), count))
        rows, tiled = covariate_rows(cases, self.covariates), np.tile(outputs, len(self._cases))
        return read_outputs(tiled, rows, cases.offset, margins).reshape(4, -1, count)

    def error(self, outputs: Floats, exact: Floats) -> Floats:
        """The worst difference in a probability or its limits at each point: without the bias check, and with it."""
        errors = []
        for margins in (PLAIN, CHECKED) if self.basis.size > self.basis.model_size else (PLAIN,):
            found, wanted = (expit(self._for_each_case(values, margins)[[0, 2, 3]]) for values in (outputs, exact))
            errors.append(np.abs(found - wanted).max(axis=(0, 1)))
        return np.asarray(np.nan_to_num([errors[0], errors[-1]], nan=np.inf))
