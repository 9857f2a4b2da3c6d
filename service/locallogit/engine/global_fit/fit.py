"""One logistic regression over all rows: its objective, its maximum, and the covariance of the estimate."""

from dataclasses import dataclass, replace

import numpy as np

from locallogit.arrays import Booleans, Floats
from locallogit.engine.global_fit.basis import GlobalBasis, rein_in
from locallogit.engine.global_fit.separation import Separation, find_separation
from locallogit.engine.solver.likelihood import Likelihoods, signs
from locallogit.engine.solver.newton import Solution, maximise
from locallogit.engine.solver.row_sums import WIDE_DESIGN, FixedInformation, ThreadedLikelihoods, row_blocks
from locallogit.engine.survey import SurveyDesign
from locallogit.engine.threads import map_in_threads

TOLERANCE = 1e-7  # of the last step. The covariance is this close to exact, and the estimate its square.
SMALL_DESIGN = 2**19  # cells
PATIENCE = 700  # steps: a row at 1e100 holds Newton's method back for 460


@dataclass(frozen=True)
class Objective:
    """A log-likelihood with its penalty. Coefficients run over the basis; the offset's, always 1, is kept in here."""

    design: Floats  # signed, (columns, rows): the basis, then the offset if there is one
    weights: Floats
    size: int
    ridge: Floats | None = None
    firth: bool = False

    @classmethod
    def build(
        cls, basis: GlobalBasis, matrix: Floats, offset: Floats | None, outcome: Booleans, weights: Floats | None
    ) -> "Objective":
        rows, size = len(matrix), basis.mixing.shape[1]
        design = np.empty((size + (offset is not None), rows))

        def fill(block: slice) -> None:
            basis.apply(matrix[block], out=design[:size, block])
            if offset is not None:
                design[size, block] = offset[block]
            design[:, block] *= signs(outcome[block])

        map_in_threads(fill, row_blocks(rows, size))
        return cls(design, np.broadcast_to(1.0, rows) if weights is None else weights, size)

    def likelihoods(self, fits: int = 1) -> Likelihoods:
        return ThreadedLikelihoods(self.design, np.broadcast_to(self.weights, (fits, len(self.weights))))

    def maximise(
        self,
        likelihoods: Likelihoods,
        start: Floats,
        subspace: Floats | None = None,
        *,
        tolerance: float = TOLERANCE,
        flat: float = 0.0,
        max_steps: int = PATIENCE,
    ) -> Solution:
        """Climb from each row of `start`, along its `subspace` if given. The default `flat` needs a finite maximum."""
        free, ridge, size = None, self.ridge, self.size
        if len(self.design) > size:
            free = np.broadcast_to(np.arange(size + 1) < size, (len(start), size + 1))
            ridge = None if ridge is None else np.append(ridge, 0)
            subspace = None if subspace is None else np.pad(subspace, ((0, 0), (0, 1), (0, 0)))
        solution = maximise(
            likelihoods,
            self._with_offset(start),
            free=free,
            subspace=subspace,
            ridge=ridge,
            firth=self.firth,
            tolerance=tolerance,
            flat=flat,
            max_steps=max_steps,
        )
        return Solution(solution.coefficients[:, :size], solution.covariance[:, :size, :size], solution.converged)

    def log_likelihood(self, likelihoods: Likelihoods, coefficients: Floats) -> Floats:
        return likelihoods.log_likelihood(self._with_offset(coefficients))

    def information(self, likelihoods: Likelihoods, coefficients: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return likelihoods.derivatives(self._with_offset(coefficients))[1][:, : self.size, : self.size]

    def value(self, likelihoods: Likelihoods, coefficients: Floats) -> Floats:
        value = self.log_likelihood(likelihoods, coefficients)
        if self.ridge is not None:
            value -= coefficients**2 @ self.ridge / 2
        if self.firth:
            value += np.linalg.slogdet(self.information(likelihoods, coefficients)).logabsdet / 2
        return value

    def misses(self, coefficients: Floats) -> Floats:
        """|y − p| for each row."""
        with np.errstate(over="ignore"):
            misses: Floats = 1 / (1 + np.exp(self._with_offset(coefficients[None])[0] @ self.design))
        return misses

    def _with_offset(self, coefficients: Floats) -> Floats:
        if len(self.design) == self.size:
            return coefficients
        return np.column_stack([coefficients, np.ones(len(coefficients))])


def maximise_or_separate(
    objective: Objective, likelihoods: Likelihoods, start: Floats, outcome: Booleans
) -> Solution | Separation:
    """The unpenalised or ridge fit, or the proof that there is none. Healthy data end at the first attempt."""
    near = _fit_subsample(objective, likelihoods, start, outcome)
    if objective.ridge is not None:
        return objective.maximise(likelihoods, near[None])
    solution = objective.maximise(likelihoods, near[None], flat=1e-5, max_steps=25)
    if solution.converged[0] and solution.covariance.max() < 1e100:  # or else a column's rows have all underflowed
        return solution
    # Weights and offsets have no bearing on separation, but can leave the first attempt far from the search's path.
    is_plain = len(objective.design) == objective.size and objective.weights.min() == objective.weights.max() == 1
    is_plain = is_plain and np.isfinite(solution.coefficients).all()
    if separation := find_separation(likelihoods, solution.coefficients[0] if is_plain else 0 * start, flat=1e-5):
        return separation
    # What is left is steep, or has far rows. If those agree with the rest, the fit without their pull is all but done.
    tame = replace(objective, design=rein_in(objective.design))
    near = tame.maximise(tame.likelihoods(), start[None], tolerance=1e-3, max_steps=50).coefficients
    del tame
    solution = objective.maximise(likelihoods, near, max_steps=25)
    if not solution.converged[0]:
        solution = objective.maximise(likelihoods, start[None])
    # Patience also lets separated data settle, once rounding has swallowed the score, so look again more finely.
    return find_separation(likelihoods, 0 * start, flat=1e-11) or solution


def maximise_firth(objective: Objective, likelihoods: Likelihoods, start: Floats) -> Solution:
    """Firth's estimate. Few rows can give the objective several peaks, so those are climbed from two sides."""
    starts = [start]
    if objective.design.size <= SMALL_DESIGN:
        # The start of brglm2: the plain fit, once every row has a little of the other outcome.
        extra = objective.weights * objective.size / objective.weights.sum() / 2
        both = np.hstack([objective.design, -objective.design])
        softened = Objective(both, np.concatenate([objective.weights + extra, extra]), objective.size)
        starts.insert(0, softened.maximise(softened.likelihoods(), 0 * start[None], tolerance=1e-3).coefficients[0])
    solutions = [objective.maximise(likelihoods, point[None], tolerance=1e-5) for point in starts]
    peaks = [solution for solution in solutions if solution.converged[0]] or solutions
    best = max(peaks, key=lambda peak: objective.value(likelihoods, peak.coefficients)[0] if peak.converged[0] else 0)
    # On a very steep fit, rounding in the leverages puts this last precision out of reach.
    polished = objective.maximise(likelihoods, best.coefficients, tolerance=1e-9, max_steps=50)
    return polished if polished.converged[0] else best


def refit_intercept(objective: Objective, likelihoods: Likelihoods, firth: Solution) -> Solution:
    """Firth's slopes with the maximum-likelihood intercept (FLIC), so that the fitted risks add up to the events.

    The intercept is column 0. It holds the log-odds at the rows' mean, weighted by p(1 − p), and that has variance
    1 / Σ w·p(1 − p) whatever the slopes are. By the delta method, they add their own at any distance from the mean.
    """
    plain = replace(objective, firth=False)
    solution = plain.maximise(likelihoods, firth.coefficients, np.eye(objective.size)[None, :, :1], tolerance=1e-9)
    information = plain.information(likelihoods, solution.coefficients)[0]
    from_slopes = np.eye(objective.size)[:, 1:]
    from_slopes[0] = -information[0, 1:] / information[0, 0]
    covariance = from_slopes @ firth.covariance[:, 1:, 1:] @ from_slopes.T
    covariance[:, 0, 0] += 1 / information[0, 0]
    return Solution(solution.coefficients, covariance, firth.converged & solution.converged)


def _fit_subsample(objective: Objective, likelihoods: Likelihoods, start: Floats, outcome: Booleans) -> Floats:
    """A start within a few Newton steps of the maximum, for the price of about one."""
    rows, stride = len(outcome), 17
    if rows < stride * max(1000, 20 * objective.size):
        return start
    chosen = np.zeros(rows, dtype=bool)
    chosen[::stride] = True
    events = np.count_nonzero(outcome)
    rare = None
    if min(events, rows - events) * stride < rows:  # most of the information is in the rare outcome, so take it all
        rare = outcome == (2 * events < rows)
        chosen |= rare
    sample = np.flatnonzero(chosen)
    weights = objective.weights[sample] * (stride if rare is None else np.where(rare[sample], 1, stride))
    # A light ridge, because the sample may be separated, or lack a rare level, where the data do not.
    ridge = np.full(objective.size, weights.mean() / 10) + (0 if objective.ridge is None else objective.ridge)
    small = replace(objective, design=objective.design.take(sample, axis=1), weights=weights, ridge=ridge)
    solution = small.maximise(small.likelihoods(), start[None], tolerance=0.1, max_steps=15)
    if solution.converged[0] and objective.size >= WIDE_DESIGN:
        with np.errstate(over="ignore"):
            information = small.likelihoods().derivatives(small._with_offset(solution.coefficients))[1]
        # With many rows behind each column, the sample's information is close enough to guide a few cheap steps.
        if information[0].diagonal()[: objective.size].min() > 30 * objective.size * weights.min():
            rough = FixedInformation(likelihoods, information)
            nearer = objective.maximise(rough, solution.coefficients, tolerance=3e-3, max_steps=6)
            solution = nearer if nearer.converged[0] else solution
    return np.where(solution.converged[0], solution.coefficients[0], start)


def covariance_root(covariance: Floats) -> Floats:
    """L with LLᵀ = covariance. A variance is then a sum of squares, which cannot cancel or come out negative."""
    deviations = np.sqrt(covariance.diagonal())
    values, vectors = np.linalg.eigh(covariance / deviations / deviations[:, None])
    root: Floats = deviations[:, None] * vectors * np.sqrt(np.maximum(values, 0))
    return root


def design_effects(
    objective: Objective, coefficients: Floats, root: Floats, survey: SurveyDesign
) -> tuple[Floats, Floats]:
    """Factors by which the survey design multiplies the model's variance, and the covariance root that they scale."""
    residuals = objective.weights * objective.misses(coefficients)
    meat = survey.meat(objective.design[: objective.size], residuals[None])[0]
    if objective.ridge is not None:
        meat += np.diag(objective.ridge)  # as in the model's own covariance, shrinkage counts as uncertainty
    effects, axes = np.linalg.eigh(root.T @ meat @ root)
    return np.maximum(effects, 0), root @ axes
