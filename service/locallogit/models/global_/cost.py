"""Roughly what a global fit and its refits cost, in seconds of one core: so many passes of Newton's method."""

import numpy as np

from locallogit import progress
from locallogit.encoding.encoding import Encoding
from locallogit.encoding.learning import TrainingSet
from locallogit.formula.design import Term
from locallogit.limits import Limits
from locallogit.models.global_.encoding import SplitDesign
from locallogit.models.global_.model import GlobalModel
from locallogit.schemas.kinds.global_ import GlobalOptions
from locallogit.schemas.kinds.shared import RidgeOption

PLAIN_PASSES, FIRTH_PASSES, RIDGE_SEARCH_PASSES, SEPARATED_PASSES = 10, 30, 60, 60
PROFILE_PASSES, TEST_PASSES = 10, 3  # for each coefficient or term
FIRTH_REFIT_FACTOR = 4
TRIFLE_SECONDS = 0.01  # a pass that costs less is not worth a look for separation


def pass_seconds(encoding: Encoding, rows: int) -> float:
    design = encoding.design
    assert isinstance(design, SplitDesign)
    return 1e-4 + rows * design.width * 2e-9 + design.step_work(rows) / 3e10


def seconds_to_fit(training: TrainingSet[GlobalOptions]) -> float:
    encoding, penalty, rows = training.encoding, training.options.penalty, len(training.observations)
    one_pass, widest = pass_seconds(encoding, rows), _widest_term(encoding)
    if isinstance(penalty, RidgeOption):
        passes = RIDGE_SEARCH_PASSES if penalty.ridge == "auto" else PLAIN_PASSES
    elif widest and one_pass > TRIFLE_SECONDS and _has_cell_of_one_outcome(training, widest):
        passes = SEPARATED_PASSES
    else:
        passes = FIRTH_PASSES if penalty == "firth" else PLAIN_PASSES
    hint = 'Merge rare levels, keep interactions to pairs as in (a + b + c)^2, or fit "kind": "additive".'
    _refuse_if_slow(passes * one_pass, "A fit", encoding, rows, training.limits, hint)
    return passes * one_pass


def expect_profile_intervals(model: GlobalModel, limits: Limits) -> None:
    passes = PROFILE_PASSES * len(model.fitted.coefficients)
    _expect_refits(model, passes, "Profile intervals", limits, "Use method=wald, which needs no refits.")


def expect_term_tests(model: GlobalModel, terms: int, limits: Limits) -> None:
    hint = "Read the Wald tests in /coefficients?method=wald."
    _expect_refits(model, TEST_PASSES * terms, "Likelihood-ratio tests", limits, hint)


def _expect_refits(model: GlobalModel, passes: int, work: str, limits: Limits, hint: str) -> None:
    rows, factor = model.fit.rows_used, FIRTH_REFIT_FACTOR if model.fit.penalty == "firth" else 1
    in_subspace = 1.3e-10 * len(model.fitted.coefficients) ** 3
    seconds = passes * factor * (pass_seconds(model.encoding, rows) + in_subspace)
    _refuse_if_slow(seconds, work, model.encoding, rows, limits, hint)
    progress.expect(seconds)


def _refuse_if_slow(seconds: float, work: str, encoding: Encoding, rows: int, limits: Limits, hint: str) -> None:
    """Name the term that makes the most columns, and its variable with the most levels."""
    work, column = f"{work} of {len(encoding.design.column_names):,} coefficients on {rows:,} rows", None
    if widest := _widest_term(encoding):
        work += f" ({widest.size:,} of them for {widest.label})"
        column = encoding.design.column_behind(widest)
    limits.refuse_if_slow(seconds, work, hint, column)


def _widest_term(encoding: Encoding) -> Term | None:
    return max((term for term in encoding.design.terms if term.size > 1), key=lambda term: term.size, default=None)


def _has_cell_of_one_outcome(training: TrainingSet[GlobalOptions], term: Term) -> bool:
    """Whether some combination of the term's levels has only events, or none, which separates the data."""
    rows, inputs = training.observations, training.encoding.inputs
    cells = np.zeros(len(rows), dtype=np.intp)
    for name in term.variables:
        if inputs[name].has_levels or inputs[name].is_discrete:
            values, codes = np.unique(training.table.columns[name].values[rows.source_rows], return_inverse=True)
            cells = np.unique(cells * len(values) + codes, return_inverse=True)[1]
    events, sizes = np.bincount(cells, rows.outcome), np.bincount(cells)
    return bool(((events == 0) | (events == sizes)).any())
