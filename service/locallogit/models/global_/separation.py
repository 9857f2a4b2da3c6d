"""Which terms of a global model are separated, and how to say so."""

import numpy as np

from locallogit.arrays import Booleans
from locallogit.engine.global_fit.basis import GlobalBasis
from locallogit.engine.global_fit.separation import Separation
from locallogit.engine.observations import Observations
from locallogit.models.global_.encoding import SplitDesign
from locallogit.models.global_.estimate import ROUNDING, SeparatedTerms


def find_separated_terms(
    separation: Separation, design: SplitDesign, basis: GlobalBasis, observations: Observations
) -> SeparatedTerms:
    involved = np.abs(basis.mixing @ separation.directions).max(axis=1)
    columns = involved > ROUNDING * involved.max()
    if separation.rows.all() and design.has_intercept and (alone := _separates_alone(design, observations)).any():
        columns = alone  # any term could be blamed, so prefer those that need no help
    directions = (basis.transform @ separation.directions) * columns[:, None]
    mixed = design.split(observations.matrix).take(np.flatnonzero(~separation.rows))
    average = [np.where(columns, mixed.means(np.ones(len(mixed))), 0)] if len(mixed) else []
    return SeparatedTerms(columns, directions, np.reshape(average, (-1, len(columns))))


def _separates_alone(design: SplitDesign, observations: Observations) -> Booleans:
    outcome = observations.outcome
    if outcome.all() or not outcome.any():
        return np.zeros(len(design.column_names), dtype=bool)
    sides = ((column[outcome], column[~outcome]) for column in design.split(observations.matrix).each_column())
    return np.array([yes.min() > no.max() or yes.max() < no.min() for yes, no in sides])


def describe_separation(
    separation: Separation, separated: SeparatedTerms, design: SplitDesign, observations: Observations
) -> str:
    """Name the terms whose estimates would be infinite."""
    if observations.outcome.all() or not observations.outcome.any():
        return "Only one of the two outcomes occurs"
    names = []
    for term in design.terms:
        guilty = separated.columns[term.columns]
        if columns := np.array(design.column_names[term.columns])[guilty].tolist():
            is_telling = len(columns) <= 3 and not guilty.all()
            names.append(f"{term.label} ({', '.join(columns)})" if is_telling else term.label)
    subject = list_names(names)
    if not separation.rows.all():
        rows = len(np.unique(observations.source_rows[separation.rows]))
        return f"{subject} can predict the outcome without error in {rows:,} of the rows (quasi-complete separation)"
    if len(names) > 1 and design.has_intercept and not _separates_alone(design, observations).any():
        subject = f"A combination of {subject}"
    return f"{subject} can predict the outcome without error in every row (complete separation)"


def list_names(names: list[str], most: int = 30) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
