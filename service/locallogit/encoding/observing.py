"""The rows that a model is fitted to or scored on: which are used, with what weights, in which clusters."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.encoding.encoding import Encoding
from locallogit.encoding.inputs import Input
from locallogit.encoding.omissions import (
    MISSING,
    UNDEFINED,
    UNKNOWN_LEVEL,
    WEIGHTLESS,
    Omission,
    any_of,
    describe_causes,
    gaps_by_column,
)
from locallogit.encoding.outcome import Outcome, is_count
from locallogit.encoding.subsets import rows_within
from locallogit.engine.observations import Observations
from locallogit.errors import Refusal
from locallogit.formula.cells import UNKNOWN_CODE, show
from locallogit.formula.design import missing_rows
from locallogit.formula.expressions import Data, Expression, Scope, cell_of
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
    missing: Omission
    weightless: Omission

    @property
    def positions(self) -> Integers:
        return np.arange(self.count) if self.rows is None else self.rows

    @property
    def total_weights(self) -> Floats | None:
        if self.failures is None:
            return self.weights
        return (self.outcome + self.failures) * (1 if self.weights is None else self.weights)


@dataclass(frozen=True)
class Reading:
    observations: Observations
    omissions: list[Omission]


def observe(encoding: Encoding, training: Table) -> Observations:
    """The rows that the model was fitted to. A recalibration leaves out those that its parent cannot read."""
    return read_rows(encoding, training, rows_within(training, encoding.options.subset), skip_unknown=True).observations


def read_rows(encoding: Encoding, table: Table, within: Booleans, *, skip_unknown: bool = False) -> Reading:
    """Some rows of any table. `skip_unknown` drops, not refuses, unknown levels and failed transforms."""
    data = encoding.conform(table)
    unknown = {name: data[name] == UNKNOWN_CODE for name, column in encoding.columns.items() if column.has_levels}
    complete = within & ~missing_rows([*encoding.variables, *encoding.outcome.parts], data, table.rows)
    closed = [name for name in encoding.inputs if name in unknown and name not in encoding.open_categories]
    skipped = [Omission.of(UNKNOWN_LEVEL, {name: unknown[name] for name in closed}, complete)] if skip_unknown else []

    def remaining() -> Booleans:
        return within & ~any_of((omission.rows for omission in skipped), table.rows)

    # An unknown outcome is never skipped: that would quietly change what is being scored.
    for name in sorted(unknown.keys() - encoding.inputs.keys()):
        if (rows := np.flatnonzero(unknown[name] & complete & remaining())).size:
            error = encoding.columns[name].unknown_level(table, int(rows[0]))
            raise encoding.outcome.refusal(f"The outcome {error.detail}", row=int(rows[0]))

    choose = partial(choose_rows, table, data, encoding.scope, encoding.variables, encoding.outcome, encoding.options)
    used = choose(remaining())
    if not skip_unknown:
        refuse_if_empty(used, table, encoding.outcome)
        encoding.refuse_unknown_levels(table, data, used.rows)
    elif encoding.design.can_fail and len(failed := encoding.design.failing_rows(data, used.positions)):
        skipped.append(_undefined(encoding, data, failed, table.rows))
        used = choose(remaining())
    survey = survey_design(table, encoding.options, within, is_training=False)
    return Reading(observations_of(encoding, table, data, used, survey), [used.missing, *skipped, used.weightless])


def _undefined(encoding: Encoding, data: Data, failed: Integers, count: int) -> Omission:
    """The rows in which the design failed, with the variables at fault."""
    design, own = encoding.design, {name: values[failed] for name, values in data.items()}
    faults = {
        label: np.isin(np.arange(count), failed[design.lacks_value(variable, own, len(failed))])
        for label, variable in design.variables.items()
    }
    return Omission(UNDEFINED, np.isin(np.arange(count), failed), faults)


def observations_of(
    encoding: Encoding, table: Table, data: Data, used: UsedRows, survey: tuple[Integers, Integers] | None
) -> Observations:
    options = encoding.options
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
        causes = describe_causes([used.missing, used.weightless])
        detail = "No row is left to use." + f" There are {causes}." * bool(causes)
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
    within: Booleans,
) -> UsedRows:
    weights_name = options.weights.column if options.weights else None
    weights, trials = numbers_in(table, weights_name, scope), numbers_in(table, options.trials, scope)
    gaps = gaps_by_column([*outcome.parts, *variables], data, table.rows)
    for name, numbers in ((weights_name, weights), (options.trials, trials)):
        if name is not None and numbers is not None:
            gaps[name] = np.isnan(numbers)
    gaps |= {name: table.columns[name].missing for name in (options.cluster, options.strata) if name in table.columns}
    missing = Omission.of(MISSING, gaps, within)
    complete = within & ~missing.rows

    used = complete.copy()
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
    rows = None if count == table.rows else np.flatnonzero(used)
    if rows is not None:
        first = first[rows]
        failures, weights = (None if numbers is None else numbers[rows] for numbers in (failures, weights))
    if options.weights and options.weights.type == "sampling" and weights is not None and count:
        weights = weights / weights.max()  # so that the sum cannot overflow
        weights = np.maximum(weights / weights.mean(), np.finfo(float).tiny)
    return UsedRows(rows, count, first, failures, weights, missing, Omission(WEIGHTLESS, complete & ~used))


def survey_design(
    table: Table, options: FitOptions, within: Booleans, *, is_training: bool
) -> tuple[Integers, Integers] | None:
    """The cluster of each of the table's rows, and the stratum of each cluster.

    As in R's svydesign, a row that the fit leaves out still counts in the design. Held-out data need not have the
    design's columns, and only training insists on two clusters in every stratum that the subset reaches.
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
    is_reached = np.bincount(cluster_strata[clusters], within[rows]) > 0
    if (lonely := is_reached & (np.bincount(cluster_strata) == 1)).any():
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
    hint = "If the file holds part of a survey, upload all of it and give `subset`."
    hint += " Otherwise merge the stratum with a similar one." if strata else ""
    column = strata or cluster
    return Refusal("invalid_request", detail, hint=hint, column=column.name if column else None, row=row + 1)


def _require(valid: Booleans, name: str, values: Floats, needed: str, hint: str | None = None) -> None:
    if not valid.all():
        row = int(valid.argmin())
        detail = f"{name} is {values[row]:.15g} in row {row + 1}, but must be {needed}."
        raise Refusal("invalid_value", detail, hint=hint, column=name, row=row + 1)
