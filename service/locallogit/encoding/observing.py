"""The rows that a model is fitted to or scored on: which are used, with what weights, in which clusters."""

from dataclasses import dataclass

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.encoding.encoding import Encoding
from locallogit.encoding.inputs import Input
from locallogit.encoding.outcome import Outcome, is_count
from locallogit.engine.observations import Observations
from locallogit.errors import Refusal
from locallogit.formula.cells import UNKNOWN_CODE, show
from locallogit.formula.design import missing_rows
from locallogit.formula.expressions import Data, Expression, Scope, cell_of
from locallogit.schemas.common import Notice
from locallogit.schemas.kinds.shared import FitOptions
from locallogit.tables.table import Column, Table


@dataclass(frozen=True)
class UsedRows:
    """The rows that are complete and have weight. Arrays run over these rows."""

    rows: Integers | None  # None for all of the table's
    count: int
    outcome: Floats  # its value, or the number of successes
    failures: Floats | None
    weights: Floats | None  # sampling weights are scaled to mean 1
    warnings: list[Notice]

    @property
    def total_weights(self) -> Floats | None:
        if self.failures is None:
            return self.weights
        return (self.outcome + self.failures) * (1 if self.weights is None else self.weights)


def observe(encoding: Encoding, table: Table, *, skip_unknown: bool = False) -> Observations:
    """Training or held-out rows. `skip_unknown` drops, not refuses, unknown levels and failed transforms."""
    data = encoding.conform(table)
    unknown = {name: data[name] == UNKNOWN_CODE for name, column in encoding.columns.items() if column.has_levels}
    skipped = np.zeros(table.rows, dtype=bool)
    if skip_unknown:
        for name in (unknown.keys() & encoding.inputs.keys()) - encoding.open_categories:
            skipped |= unknown[name]
    # An unknown outcome is never skipped: that would quietly change what is being scored.
    needed = ~(skipped | missing_rows([*encoding.variables, *encoding.outcome.parts], data, table.rows))
    for name in sorted(unknown.keys() - encoding.inputs.keys()):
        if (rows := np.flatnonzero(unknown[name] & needed)).size:
            error = encoding.columns[name].unknown_level(table, int(rows[0]))
            raise encoding.outcome.refusal(f"The outcome {error.detail}", row=int(rows[0]))

    used = choose_rows(table, data, encoding.scope, encoding.variables, encoding.outcome, encoding.options, skipped)
    if not skip_unknown:
        refuse_if_empty(used, table, encoding.outcome)
        encoding.refuse_unknown_levels(table, data, used.rows)
    elif encoding.design.can_fail and (failed := encoding.build(data, used.count, used.rows)[2]) is not None:
        skipped[failed] = True
        used = choose_rows(table, data, encoding.scope, encoding.variables, encoding.outcome, encoding.options, skipped)
    return observations_of(encoding, table, data, used, is_training=False)


def observations_of(encoding: Encoding, table: Table, data: Data, used: UsedRows, *, is_training: bool) -> Observations:
    options = encoding.options
    survey = survey_design(table, options, is_training)
    rows, weights, counts, trials = used.rows, used.weights, None, None
    if used.failures is None:
        events = encoding.outcome.events(data, rows, encoding.event, encoding.non_event)
    else:
        tallies = np.column_stack([used.outcome, used.failures])
        origins, sides = np.nonzero(tallies)
        events, counts, trials = sides == 0, tallies[origins, sides], (used.outcome + used.failures)[origins]
        rows, weights = origins if rows is None else rows[origins], None if weights is None else weights[origins]
    is_sampling = options.weights is not None and options.weights.type == "sampling"
    if weights is not None and not is_sampling:
        counts = weights if counts is None else counts * weights
    source_rows = np.arange(table.rows) if rows is None else rows
    matrix, offset = encoding.matrix(data, len(events), rows)
    return Observations(
        matrix=matrix,
        outcome=events,
        source_rows=source_rows,
        offset=offset,
        counts=counts,
        sampling=weights if is_sampling else None,
        groups=encoding.groups.codes(data, rows) if encoding.groups else None,
        clusters=survey[0][source_rows] if survey else None,
        cluster_strata=survey[1] if survey else None,
        trials=trials,
    )


def refuse_if_empty(used: UsedRows, table: Table, outcome: Outcome) -> None:
    if not used.count:
        lacks_outcome = any(table.columns[name].missing.all() for name in outcome.columns)
        detail = " ".join(["No row is left to use.", *(warning.detail for warning in used.warnings)])
        raise Refusal("invalid_outcome" if lacks_outcome else "invalid_value", detail)


def numbers_in(table: Table, name: str | None, scope: Scope | None = None) -> Floats | None:
    """Read as the training file's column was, if `scope` knows that."""
    if name is None:
        return None
    known = scope.columns.get(name) if scope else None
    return (known if isinstance(known, Input) and known.type == "number" else Input(name, "number")).conform(table)


def choose_rows(
    table: Table,
    data: Data,
    scope: Scope,
    variables: list[Expression],
    outcome: Outcome,
    options: FitOptions,
    skipped: Booleans | None = None,
) -> UsedRows:
    weights_name = options.weights.column if options.weights else None
    weights, trials = numbers_in(table, weights_name, scope), numbers_in(table, options.trials, scope)
    roles = [name for name in (weights_name, options.trials, options.cluster, options.strata) if name in table.columns]
    missing = missing_rows([*variables, *outcome.parts], data, table.rows)
    for gaps in [np.isnan(numbers) for numbers in (weights, trials) if numbers is not None]:
        missing |= gaps
    for name in roles:
        missing |= table.columns[name].missing
    used = ~missing if skipped is None else ~(missing | skipped)
    warnings = [_dropped(table, missing, [*data, *roles])] if missing.any() else []

    usable = np.count_nonzero(used)
    if options.weights and weights is not None:
        if options.weights.type == "frequency":
            hint = 'A frequency is a count of rows. For survey weights, set the type to "sampling".'
            _require(is_count(weights) | ~used, options.weights.column, weights, "a whole number, 0 or more", hint)
            weights = weights.round()
        else:
            _require((weights >= 0) | ~used, options.weights.column, weights, "0 or more")
        used &= weights > 0
    if options.trials is not None and trials is not None:
        _require(is_count(trials) | ~used, options.trials, trials, "a whole number, 0 or more")
    values = outcome.values(data, used, scope.columns)
    first, failures = outcome.tally(values, trials, used) if outcome.is_grouped else (values[0], None)
    if failures is not None:
        used &= (first > 0) | (failures > 0)

    count = int(np.count_nonzero(used))
    if count < usable:
        detail = f"{usable - count:,} of {table.rows:,} rows were left out for having no weight or no trials."
        warnings.append(Notice(code="zero_weight", detail=detail))
    rows = None if count == table.rows else np.flatnonzero(used)
    if rows is not None:
        first = first[rows]
        failures, weights = (None if numbers is None else numbers[rows] for numbers in (failures, weights))
    if options.weights and options.weights.type == "sampling" and weights is not None and count:
        weights = weights / weights.max()  # so that the sum cannot overflow
        weights = np.maximum(weights / weights.mean(), np.finfo(float).tiny)
    return UsedRows(rows, count, first, failures, weights, warnings)


def survey_design(table: Table, options: FitOptions, is_training: bool) -> tuple[Integers, Integers] | None:
    """The cluster of each of the table's rows, and the stratum of each cluster.

    As in R's svydesign, a row that the fit leaves out still counts in the design. Held-out data need not have the
    design's columns, and only training insists on two clusters in every stratum.
    """
    cluster, strata = (table.columns.get(name) if name else None for name in (options.cluster, options.strata))
    if not (cluster or strata or (options.weights and options.weights.type == "sampling")):
        return None
    known = np.ones(table.rows, dtype=bool)
    for column in filter(None, (cluster, strata)):
        known &= ~column.missing
    rows = np.flatnonzero(known)
    cluster_strata = np.zeros(len(rows), dtype=np.int64) if strata is None else _dense(strata.values[rows])
    clusters: Integers = np.arange(len(rows))
    if cluster is not None:
        keys, clusters = np.unique(cluster_strata * table.rows + _dense(cluster.values[rows]), return_inverse=True)
        cluster_strata = keys // max(table.rows, 1)
    if (lonely := np.bincount(cluster_strata) == 1).any():
        if is_training:
            raise _lonely(strata, cluster, int(rows[lonely[cluster_strata[clusters]].argmax()]))
        cluster_strata = np.zeros_like(cluster_strata)
    cluster_of_row = np.full(table.rows, -1)
    cluster_of_row[rows] = clusters
    return cluster_of_row, cluster_strata


def _dense(values: Floats | Integers) -> Integers:
    return np.unique(values, return_inverse=True)[1]


def _lonely(strata: Column | None, cluster: Column | None, row: int) -> Refusal:
    where = "The data" if strata is None else f"Stratum {show(cell_of(strata, strata.values[row]))} of {strata.name}"
    detail = f"{where} has only one {'cluster in ' + cluster.name if cluster else 'row'}, so it gives no variance."
    hint = "Merge it with a similar stratum." if strata else None
    column = strata or cluster
    return Refusal("invalid_request", detail, hint=hint, column=column.name if column else None, row=row + 1)


def _require(valid: Booleans, name: str, values: Floats, needed: str, hint: str | None = None) -> None:
    if not valid.all():
        row = int(valid.argmin())
        detail = f"{name} is {values[row]:.15g} in row {row + 1}, but must be {needed}."
        raise Refusal("invalid_value", detail, hint=hint, column=name, row=row + 1)


def _dropped(table: Table, missing: Booleans, names: list[str]) -> Notice:
    gaps = {name: np.count_nonzero(table.columns[name].missing & missing) for name in names}
    worst = [f"{name} in {gaps[name]:,}" for name in sorted(gaps, key=lambda name: -gaps[name])[:5] if gaps[name]]
    detail = f"{np.count_nonzero(missing):,} of {table.rows:,} rows were dropped for a missing value"
    return Notice(code="rows_dropped", detail=f"{detail}: {', '.join(worst)}." if worst else f"{detail}.")
