"""From observations to a global model's estimate, through the choice of penalty and of covariance."""

from dataclasses import dataclass, replace

import numpy as np

from locallogit.arrays import Floats
from locallogit.encoding.observing import Observations
from locallogit.engine.global_fit.basis import GlobalBasis
from locallogit.engine.global_fit.fit import (
    Objective,
    covariance_root,
    design_effects,
    maximise_firth,
    maximise_or_separate,
    refit_intercept,
)
from locallogit.engine.global_fit.separation import Separation
from locallogit.engine.solver.likelihood import Likelihoods, signs
from locallogit.engine.survey import SurveyDesign
from locallogit.errors import Refusal
from locallogit.formula.design import Design
from locallogit.models.global_.separation import SeparatedTerms, describe_separation
from locallogit.schemas.models import FitOptions, Ridge

MAX_REACH = 1e140  # squares of anything further from its column's bulk overflow


@dataclass(frozen=True)
class Estimate:
    """Coefficients in a basis. Each root L stands for the covariance LLᵀ."""

    basis: GlobalBasis
    coefficients: Floats
    root: Floats
    model_root: Floats  # as the likelihood alone gives it, before any survey design
    intercept_shift: float = 0.0  # the log-odds that refitting the intercept added to Firth's

    def in_design_units(self) -> tuple[Floats, Floats]:
        """The coefficient of each design column and its standard error. An aliased column's are NaN."""
        to_design, kept = self.basis.to_design, self.basis.kept
        with np.errstate(all="ignore"):
            values, std_errors = (
                to_design @ self.coefficients,
                np.hypot.reduce(to_design @ self.root, axis=1, initial=0),
            )
        return np.where(kept, values, np.nan), np.where(kept, std_errors, np.nan)


@dataclass(frozen=True)
class Training:
    """An estimate, and what was seen on the way to it."""

    estimate: Estimate
    objective: Objective
    likelihoods: Likelihoods
    events: float
    non_events: float
    separation: str | None  # in words
    separated: SeparatedTerms | None
    design_df: int | None = None
    least_design_effect: float = 1.0


def peaked_objective(estimate: Estimate, observations: Observations, penalty: str | Ridge) -> Objective:
    """The objective whose peak is the estimate. An offset takes back the shift of a refitted intercept."""
    if estimate.intercept_shift:
        offset = np.zeros(len(observations.outcome)) if observations.offset is None else observations.offset
        observations = replace(observations, offset=offset - estimate.intercept_shift)
    return build_objective(estimate.basis, observations, penalty)


def build_objective(basis: GlobalBasis, observations: Observations, penalty: str | Ridge) -> Objective:
    objective = Objective.build(
        basis, observations.matrix, observations.offset, observations.outcome, observations.weights
    )
    if not isinstance(penalty, Ridge):
        return replace(objective, firth=penalty == "firth")
    sign, weights = signs(observations.outcome), observations.weights
    total = float(objective.weights.sum())
    columns = (signed * sign for signed in objective.design[: objective.size])
    # A constant column, the intercept among them, has no variance and so no penalty.
    variances = [np.average((z - np.average(z, weights=weights)) ** 2, weights=weights) for z in columns]
    return replace(objective, ridge=penalty.ridge * np.array(variances) * total / max(total - 1, 1))


def train(design: Design, observations: Observations, options: FitOptions) -> Training:
    outcome, weights = observations.outcome, observations.weights
    events = float(np.count_nonzero(outcome) if weights is None else weights @ outcome)
    non_events = len(outcome) - events if weights is None else float(weights @ ~outcome)
    is_ridge = isinstance(options.penalty, Ridge)
    with np.errstate(over="ignore", invalid="ignore"):
        basis = GlobalBasis.learn(observations.matrix, design.has_intercept, keep_aliased=is_ridge)
        if not basis.kept.any():
            raise Refusal("invalid_formula", "Every column of the model is zero, so there is nothing to estimate.")
        objective = build_objective(basis, observations, options.penalty if is_ridge else "none")
    likelihoods = objective.likelihoods()
    if not likelihoods.reach.max() < MAX_REACH:
        raise _not_converged(design, basis, likelihoods)

    start = np.zeros(objective.size)
    if design.has_intercept and not basis.is_orthogonalised:
        start[0] = np.log((events + 0.5) / (non_events + 0.5))
        start[0] -= 0 if observations.offset is None else np.median(observations.offset)
    solution = maximise_or_separate(objective, likelihoods, start, outcome)
    separation = separated = None
    if isinstance(solution, Separation):
        separated = SeparatedTerms.of(solution, design, basis, observations)
        separation = describe_separation(solution, separated, design, observations)
        if options.penalty == "none":
            hint = 'Leave `penalty` at "auto" for Firth\'s estimate, merge rare levels, or drop the term.'
            raise Refusal("separation", f"{separation}, so no finite estimate exists without a penalty.", hint=hint)
    elif solution.converged[0]:
        start = solution.coefficients[0]
    if isinstance(solution, Separation) or options.penalty == "firth":
        objective = replace(objective, firth=True)
        solution = maximise_firth(objective, likelihoods, start)
    intercept_shift = 0.0
    if separation and options.penalty == "auto" and design.has_intercept and events and non_events:
        firth, solution = solution, refit_intercept(objective, likelihoods, solution)
        intercept_shift = float(basis.to_design[0] @ (solution.coefficients - firth.coefficients)[0])
    if not (solution.converged[0] and (solution.covariance[0].diagonal() > 0).all()):
        raise _not_converged(design, basis, likelihoods)

    root = covariance_root(solution.covariance[0])
    estimate = Estimate(basis, solution.coefficients[0], root, root, intercept_shift)
    training = Training(estimate, objective, likelihoods, events, non_events, separation, separated)
    if observations.clusters is None or observations.cluster_strata is None:
        return training
    survey = SurveyDesign(observations.clusters, observations.cluster_strata)
    effects, axes = design_effects(objective, estimate.coefficients, root, survey)
    if separation:  # separated rows have almost no residuals, which the sandwich would take for certainty
        effects = np.maximum(effects, 1)
    return replace(
        training,
        estimate=replace(estimate, root=axes * np.sqrt(effects)),
        design_df=survey.degrees_of_freedom() + 1 - objective.size,
        least_design_effect=float(effects.min()),
    )


def _not_converged(design: Design, basis: GlobalBasis, likelihoods: Likelihoods) -> Refusal:
    if likelihoods.reach.max() < 1e6:
        cause = "the data leave some combination of the coefficients all but undetermined"
        hint = "Check the offsets and weights, drop near-duplicate terms, or give a (larger) ridge."
    else:
        names = [*np.array(design.column_names)[basis.kept], "the offset"]
        cause = f"{names[likelihoods.reach.argmax()]} has a value that is millions of times its typical size, or more"
        hint = "If it stands for a missing value, name it in the upload's `missing`. Otherwise take a logarithm."
    return Refusal("not_converged", f"The fit did not converge: {cause}.", hint=hint)
