"""From observations to a global model's estimate, through the choice of penalty and of covariance."""

from dataclasses import dataclass, replace

import numpy as np

from locallogit.arrays import Floats
from locallogit.engine.global_fit.basis import GlobalBasis
from locallogit.engine.global_fit.fit import (
    covariance_root,
    design_effects,
    maximise_firth,
    maximise_or_separate,
    refit_intercept,
)
from locallogit.engine.global_fit.likelihood import Likelihood
from locallogit.engine.global_fit.matrix import SplitMatrix
from locallogit.engine.global_fit.objective import Objective
from locallogit.engine.global_fit.profile import Profile
from locallogit.engine.global_fit.ridge import choose_ridge
from locallogit.engine.global_fit.separation import Separation
from locallogit.engine.observations import Observations
from locallogit.errors import Refusal
from locallogit.models.global_.encoding import GlobalEncoding, SplitDesign
from locallogit.models.global_.estimate import Estimate
from locallogit.models.global_.separation import describe_separation, find_separated_terms
from locallogit.schemas.kinds.shared import GlobalPenalty, Penalty, Ridge, RidgeOption

MAX_REACH = 1e140  # squares of anything further from its column's bulk overflow


@dataclass(frozen=True)
class Estimation:
    """An estimate, and what was seen on the way to it."""

    estimate: Estimate
    objective: Objective
    events: float
    non_events: float
    separation: str | None  # in words
    design_df: int | None
    least_design_effect: float
    penalty: Penalty  # as it was applied


def find_estimate(
    encoding: GlobalEncoding, observations: Observations, penalty: GlobalPenalty, *, refits_intercept: bool = True
) -> Estimation:
    design, outcome = encoding.design, observations.outcome
    matrix = design.split(observations.matrix)
    events, non_events = (float(np.einsum("r,r->", observations.weights, side)) for side in (outcome, ~outcome))
    ridge = None
    if isinstance(penalty, RidgeOption):
        ridge = Ridge(ridge=1 if penalty.ridge == "auto" else penalty.ridge)
    with np.errstate(over="ignore", invalid="ignore"):
        basis = GlobalBasis.learn(matrix, design.has_intercept, keep_aliased=ridge is not None)
        if not basis.kept.any():
            raise Refusal("invalid_formula", "Every column of the model is zero, so there is nothing to estimate.")
        _refuse_if_filled(encoding, matrix, basis)
        objective = _objective(matrix, basis, observations, ridge or "none")
    if not _reaches(objective).max() < MAX_REACH:
        raise _not_converged(design, basis, objective)

    start: Floats = np.zeros(objective.size)
    if design.has_intercept and not basis.is_orthogonalised:
        start[0] = np.log((events + 0.5) / (non_events + 0.5))
        start[0] -= 0 if observations.offset is None else np.median(observations.offset)
    if isinstance(penalty, RidgeOption) and penalty.ridge == "auto":
        assert objective.ridge is not None
        ridge = Ridge(ridge=choose_ridge(objective, start, observations.survey))
        objective = replace(objective, ridge=ridge.ridge * objective.ridge)
    peak = maximise_or_separate(objective, start, outcome)
    separation = separated = None
    if isinstance(peak, Separation):
        separated = find_separated_terms(peak, design, basis, observations)
        separation = describe_separation(peak, separated, design, observations)
        if penalty == "none":
            hint = 'Leave `penalty` at "auto" for Firth\'s estimate, merge rare levels, or drop the term.'
            raise Refusal("separation", f"{separation}, so no finite estimate exists without a penalty.", hint=hint)
    elif peak.converged:
        start = peak.coefficients
    if isinstance(peak, Separation) or penalty == "firth":
        objective = replace(objective, firth=True)
        peak = maximise_firth(objective, start)
    intercept_shift = 0.0
    can_refit = refits_intercept and design.has_intercept and observations.has_both_outcomes
    if separation and penalty == "auto" and can_refit:
        firth, peak = peak, refit_intercept(objective, peak)
        intercept_shift = float(basis.to_design[0] @ (peak.coefficients - firth.coefficients))
    if not (peak.converged and (peak.covariance.diagonal() > 0).all()):
        raise _not_converged(design, basis, objective)

    root = model_root = covariance_root(peak.covariance)
    design_df, least_effect = None, 1.0
    if survey := observations.survey:
        effects, axes = design_effects(objective, peak.coefficients, model_root, survey)
        if separation:  # separated rows have almost no residuals, which the sandwich would take for certainty
            effects = np.maximum(effects, 1)
        root, least_effect = axes * np.sqrt(effects), float(effects.min())
        design_df = survey.degrees_of_freedom() + 1 - objective.size
    estimate = Estimate(basis, peak.coefficients, root, model_root, intercept_shift, separated)
    applied: Penalty = ridge or ("firth" if objective.firth else "none")
    return Estimation(estimate, objective, events, non_events, separation, design_df, least_effect, applied)


def profile_of(design: SplitDesign, estimate: Estimate, observations: Observations, penalty: Penalty) -> Profile:
    """An offset takes back the shift of a refitted intercept, so that the objective peaks at the estimate."""
    if estimate.intercept_shift:
        offset = np.zeros(len(observations)) if observations.offset is None else observations.offset
        observations = replace(observations, offset=offset - estimate.intercept_shift)
    objective = _objective(design.split(observations.matrix), estimate.basis, observations, penalty)
    return Profile(objective, estimate.coefficients, estimate.root)


def _objective(matrix: SplitMatrix, basis: GlobalBasis, observations: Observations, penalty: Penalty) -> Objective:
    likelihood = Likelihood.of(matrix, basis, observations)
    if not isinstance(penalty, Ridge):
        return Objective(likelihood, firth=penalty == "firth")
    # A constant column, the intercept among them, has no variance and so no penalty.
    variances = matrix.scaled_columns(1 / basis.scale).variances(observations.weights)[basis.kept]
    total = observations.total_weight
    return Objective(likelihood, penalty.ridge * (variances * total / max(total - 1, 1)))


def _refuse_if_filled(encoding: GlobalEncoding, matrix: SplitMatrix, basis: GlobalBasis) -> None:
    """The basis takes a column out of its slot if it all but repeats others, as zip:t does if t barely varies."""
    dense, limit = basis.apply(matrix.take(slice(0))).dense_columns, encoding.document["max_design_bytes"]
    if (size := 8 * len(matrix) * len(dense)) > limit:
        last = np.setdiff1d(np.flatnonzero(basis.kept)[dense], matrix.dense_columns)[-1]
        term = next(term for term in encoding.design.terms if last < term.columns.stop)
        detail = f"The columns of {term.label} all but repeat others, and telling them apart needs {size:,} bytes."
        hint = "Centre its numbers, as scale(x) does."
        column = encoding.design.column_behind(term)
        raise Refusal("limit_exceeded", f"{detail} The limit is {limit:,}.", hint=hint, column=column)


def _reaches(objective: Objective) -> Floats:
    """Of the columns, and last of the offset."""
    offset = objective.likelihood.offset
    return np.append(objective.likelihood.reach, 0 if offset is None else np.abs(offset).max())


def _not_converged(design: SplitDesign, basis: GlobalBasis, objective: Objective) -> Refusal:
    reach = _reaches(objective)
    if reach.max() < 1e6:
        cause = "the data leave some combination of the coefficients all but undetermined"
        hint = "Check the offsets and weights, drop near-duplicate terms, or give a (larger) ridge."
    else:
        names = [*np.array(design.column_names)[basis.kept], "the offset"]
        cause = f"{names[reach.argmax()]} has a value that is millions of times its typical size, or more"
        hint = "If it stands for a missing value, name it in the upload's `missing`. Otherwise take a logarithm."
    return Refusal("not_converged", f"The fit did not converge: {cause}.", hint=hint)
