"""From observations to a global model's estimate, through the choice of penalty and of covariance."""

from dataclasses import dataclass, replace

import numpy as np

from locallogit.arrays import Floats
from locallogit.engine.global_basis import GlobalBasis
from locallogit.engine.global_fit import (
    Objective,
    covariance_root,
    design_effects,
    maximise_firth,
    maximise_or_separate,
)
from locallogit.engine.likelihood import Likelihoods, signs
from locallogit.engine.separation import Separation
from locallogit.engine.survey import SurveyDesign
from locallogit.errors import Refusal
from locallogit.formula.design import Design
from locallogit.models.observations import Observations
from locallogit.schemas.models import FitOptions, Ridge

MAX_REACH = 1e140  # squares of anything further from its column's bulk overflow


@dataclass(frozen=True)
class Estimate:
    """Coefficients in a basis. Each root L stands for the covariance LLᵀ."""

    basis: GlobalBasis
    coefficients: Floats
    root: Floats
    model_root: Floats  # as the likelihood alone gives it, before any survey design


@dataclass(frozen=True)
class Training:
    """An estimate, and what was seen on the way to it."""

    estimate: Estimate
    objective: Objective
    likelihoods: Likelihoods
    events: float
    non_events: float
    separation: str | None  # in words
    design_df: int | None = None
    least_design_effect: float = 1.0


def build_objective(
    basis: GlobalBasis, observations: Observations, penalty: str | Ridge, *, overwrite: bool = False
) -> Objective:
    objective = Objective.build(
        basis, observations.matrix, observations.offset, observations.outcome, observations.weights, overwrite=overwrite
    )
    if not isinstance(penalty, Ridge):
        return replace(objective, firth=penalty == "firth")
    sign, weights = signs(observations.outcome), observations.weights
    total = float(objective.weights.sum())
    columns = (signed * sign for signed in objective.design[: objective.size])
    # A constant column, the intercept among them, has no variance and so no penalty.
    variances = [np.average((z - np.average(z, weights=weights)) ** 2, weights=weights) for z in columns]
    return replace(objective, ridge=penalty.ridge * np.array(variances) * total / max(total - 1, 1))


def train(design: Design, observations: Observations, options: FitOptions, *, overwrite: bool = False) -> Training:
    outcome, weights = observations.outcome, observations.weights
    events = float(np.count_nonzero(outcome) if weights is None else weights @ outcome)
    non_events = len(outcome) - events if weights is None else float(weights @ ~outcome)
    is_ridge = isinstance(options.penalty, Ridge)
    with np.errstate(over="ignore", invalid="ignore"):
        basis = GlobalBasis.learn(observations.matrix, design.has_intercept, keep_aliased=is_ridge)
        if not basis.kept.any():
            raise Refusal("invalid_formula", "Every column of the model is zero, so there is nothing to estimate.")
        objective = build_objective(basis, observations, options.penalty if is_ridge else "none", overwrite=overwrite)
    likelihoods = objective.likelihoods()
    if not likelihoods.reach.max() < MAX_REACH:
        raise _not_converged(design, basis, likelihoods)

    start = np.zeros(objective.size)
    if design.has_intercept and not basis.is_orthogonalised:
        start[0] = np.log((events + 0.5) / (non_events + 0.5))
        start[0] -= 0 if observations.offset is None else np.median(observations.offset)
    solution = maximise_or_separate(objective, likelihoods, start, outcome)
    separation = None
    if isinstance(solution, Separation):
        separation = _describe(solution, design, basis, observations, objective)
        if options.penalty == "none":
            hint = 'Leave `penalty` at "auto" for Firth\'s estimate, merge rare levels, or drop the term.'
            raise Refusal("separation", f"{separation}, so no finite estimate exists without a penalty.", hint=hint)
    elif solution.converged[0]:
        start = solution.coefficients[0]
    if isinstance(solution, Separation) or options.penalty == "firth":
        objective = replace(objective, firth=True)
        solution = maximise_firth(objective, likelihoods, start)
    if not (solution.converged[0] and (solution.covariance[0].diagonal() > 0).all()):
        raise _not_converged(design, basis, likelihoods)

    root = covariance_root(solution.covariance[0])
    estimate = Estimate(basis, solution.coefficients[0], root, root)
    training = Training(estimate, objective, likelihoods, events, non_events, separation)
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


def list_names(names: list[str], most: int = 30) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _not_converged(design: Design, basis: GlobalBasis, likelihoods: Likelihoods) -> Refusal:
    if likelihoods.reach.max() < 1e6:
        cause = "the data leave some combination of the coefficients all but undetermined"
        hint = "Check the offsets and weights, drop near-duplicate terms, or give a (larger) ridge."
    else:
        names = [*np.array(design.column_names)[basis.kept], "the offset"]
        cause = f"{names[likelihoods.reach.argmax()]} has a value that is millions of times its typical size, or more"
        hint = "If it stands for a missing value, name it in the upload's `missing`. Otherwise take a logarithm."
    return Refusal("not_converged", f"The fit did not converge: {cause}.", hint=hint)


def _describe(
    separation: Separation, design: Design, basis: GlobalBasis, observations: Observations, objective: Objective
) -> str:
    """Name the terms whose estimates would be infinite."""
    involved = np.abs(basis.mixing @ separation.directions).max(axis=1)
    guilty = involved > 1e-7 * involved.max()
    outcome, is_complete = observations.outcome, separation.rows.all()
    if outcome.all() or not outcome.any():
        return "Only one of the two outcomes occurs"
    needs_several = False
    if is_complete and design.has_intercept:  # any term could be blamed, so prefer those that need no help
        sign = -1 if np.may_share_memory(observations.matrix, objective.design) else 1  # overwritten, and so signed
        ranges = ((column[outcome], sign * column[~outcome]) for column in observations.matrix.T)
        alone = np.array([yes.min() > no.max() or yes.max() < no.min() for yes, no in ranges])
        guilty, needs_several = (alone, False) if alone.any() else (guilty, True)
    names = []
    for term in design.terms:
        columns = np.array(design.column_names[term.columns])[guilty[term.columns]].tolist()
        if columns:
            is_telling = len(columns) <= 3 and len(columns) < len(guilty[term.columns])
            names.append(f"{term.label} ({', '.join(columns)})" if is_telling else term.label)
    rows = len(np.unique(observations.source_rows[separation.rows]))
    extent = "every row (complete separation)" if is_complete else f"{rows:,} of the rows (quasi-complete separation)"
    subject = f"A combination of {list_names(names)}" if needs_several and len(names) > 1 else list_names(names)
    return f"{subject} can predict the outcome without error in {extent}"
