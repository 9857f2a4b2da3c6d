"""A model's estimates as answers: probabilities, one for each row that was sent, as records or as a table."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import TYPE_CHECKING, Any, get_args

import numpy as np
from numpy.typing import NDArray

from locallogit import progress
from locallogit.arrays import Booleans, Floats, joined
from locallogit.encoding.encoding import Encoding, Queries
from locallogit.engine.estimates import EXTRAPOLATED, MISSING_INPUT, OK, Estimates
from locallogit.errors import Refusal, refuse_if_over
from locallogit.formula.syntax import name_node
from locallogit.models.base import Model
from locallogit.models.contributions import Contributions
from locallogit.models.doubts import mark_doubts, range_notices
from locallogit.schemas.common import Notice
from locallogit.schemas.predictions import Flag, Interval, PredictOptions, Status

if TYPE_CHECKING:
    import pyarrow

STATUSES: tuple[Status, ...] = get_args(Status)
FLAGS: tuple[Flag, ...] = get_args(Flag)
FLAG_SETS = [tuple(flag for bit, flag in enumerate(FLAGS) if bits >> bit & 1) for bits in range(2 ** len(FLAGS))]
NUMBERS = ("probability", "conf_low", "conf_high", "log_odds", "log_odds_std_error")
ODDS_RATIOS = ("odds_ratio", "odds_ratio_low", "odds_ratio_high")
NO_CONTRIBUTIONS = (
    "This model was stored without the means of its training rows, and its dataset is gone, so it has no "
    "contributions. Fit it again to get them."
)
MAX_LEVEL_ODDS_RATIOS = 10_000_000  # of one column, in one answer
CONTRAST_CELLS = 2**20  # held at a time
# exp() neither overflows nor rounds to zero within these, so no probability is exactly 0.
LEAST_LOG_ODDS, MOST_LOG_ODDS, ONE = np.array(-700.0), np.array(700.0), np.array(1.0)


@dataclass
class Predictions:
    """Every array has an entry for each of the table's rows. Numbers are NaN unless the status is OK."""

    model: Model
    interval: Interval
    threshold: float
    numbers: Floats  # one row for each of NUMBERS
    status: NDArray[np.uint8]  # positions in STATUSES
    flags: NDArray[np.uint8]  # positions in FLAG_SETS
    estimates: Estimates
    inputs: Floats  # (rows, inputs)
    causes: Booleans | None  # (rows, inputs), or None if no row has any
    contributions: Contributions | None = None

    def __post_init__(self) -> None:
        self.probability, self.conf_low, self.conf_high, self.log_odds, self.log_odds_std_error = self.numbers

    def __len__(self) -> int:
        return len(self.status)

    def warnings(self) -> list[Notice]:
        """About the batch as a whole."""
        notices = self.explanation_warnings()
        if self.causes is not None and np.count_nonzero(self.flags & EXTRAPOLATED) >= 2:
            encoding = self.model.encoding
            notices[:0] = range_notices(encoding, dict(zip(encoding.inputs, self.inputs.T, strict=True)))
        return notices

    def explanation_warnings(self) -> list[Notice]:
        if self.estimates.slopes is not None and self.contributions is None and not self.model.has_windows:
            return [Notice(code="no_contributions", detail=NO_CONTRIBUTIONS)]
        return []

    def records(self, start: int = 0, stop: int | None = None, *, details: bool = True) -> list[dict[str, Any]]:
        """Shaped as the wire's Prediction. Without `details`, nothing tells of the training rows near a query."""
        rows = slice(start, stop)
        encoding, threshold = self.model.encoding, self.threshold
        classes = encoding.non_event, encoding.event
        records = [
            {
                "probability": probability,
                "conf_low": low,
                "conf_high": high,
                "log_odds": log_odds,
                "log_odds_std_error": error,
                "predicted_class": None if probability is None else classes[probability > threshold],
                "status": STATUSES[status],
                "flags": FLAG_SETS[flags],  # a list for each would keep the garbage collector busy
                "causes": (),
            }
            for probability, low, high, log_odds, error, status, flags in zip(
                *_with_nulls(self.numbers[:, rows]), self.status[rows].tolist(), self.flags[rows].tolist(), strict=True
            )
        ]
        if self.causes is not None:
            names = list(encoding.inputs)
            for row, place in zip(*(places.tolist() for places in self.causes[rows].nonzero()), strict=True):
                records[row]["causes"] += (names[place],)
        if details:
            for name, values in self._window_sizes().items():
                for record, value in zip(records, _with_nulls(values[rows]), strict=True):
                    record[name] = int(value) if name == "neighbors" and value is not None else value
        if self.estimates.slopes is not None:
            self._explain(records, rows)
        return records

    def to_arrow(self, *, details: bool = True, backticks: bool = False) -> "pyarrow.Table":
        """The records as columns. An explanation takes a column for each number, such as `odds_ratio[age]`.

        `backticks` writes causes as a formula would, so that names with spaces stay apart when they are joined.
        """
        import pyarrow as pa

        def with_nulls(values: Floats) -> "pyarrow.Array":
            return pa.array(values, mask=~np.isfinite(values))

        def labelled(codes: "pyarrow.Array", labels: Sequence[object]) -> "pyarrow.Array":
            """Text stays coded, which spares the writer of a file coding it again."""
            values = pa.array(labels)
            return pa.DictionaryArray.from_arrays(codes, values) if isinstance(labels[0], str) else values.take(codes)

        encoding = self.model.encoding
        is_event = pa.array((self.probability > self.threshold).view(np.uint8), mask=np.isnan(self.probability))
        columns = {name: with_nulls(values) for name, values in zip(NUMBERS, self.numbers, strict=True)}
        columns["predicted_class"] = labelled(is_event, [encoding.non_event, encoding.event])
        columns["status"] = labelled(self.status, STATUSES)
        columns["flags"] = pa.array(FLAG_SETS, pa.list_(pa.string())).take(self.flags)
        if details:
            columns |= {name: with_nulls(values) for name, values in self._window_sizes().items()}
        for term, ratios in self._odds_ratios(slice(None)).items():
            columns |= {f"{name}[{term}]": with_nulls(ratios[:, i]) for i, name in enumerate(ODDS_RATIOS)}
        if parts := self.contributions:
            columns["baseline"] = with_nulls(np.where(self.status == OK, parts.baseline, np.nan))
            for term, values in zip(parts.terms, parts.log_odds.T, strict=True):
                columns[f"contribution[{term}]"] = with_nulls(values)
        for term, widths in self._half_widths(slice(None)).items():
            columns[f"half_width[{term}]"] = with_nulls(widths)
        names = pa.array([name_node(name).label if backticks else name for name in encoding.inputs], pa.string())
        rows, places = (np.empty(0, int),) * 2 if self.causes is None else self.causes.nonzero()
        starts = np.append(0, np.bincount(rows, minlength=len(self)).cumsum())
        columns["causes"] = pa.ListArray.from_arrays(starts, names.take(places))
        return pa.table(columns)

    def _window_sizes(self) -> dict[str, Floats]:
        neighbors, effective_n = self.estimates.neighbors, self.estimates.effective_n
        return {} if neighbors is None or effective_n is None else {"neighbors": neighbors, "effective_n": effective_n}

    def _odds_ratios(self, rows: slice) -> dict[str, Floats]:
        if self.estimates.slopes is None:
            return {}
        with np.errstate(over="ignore"):
            ratios = np.exp(self.estimates.slopes[rows])
        return {name: ratios[:, i] for i, name in enumerate(self.model.encoding.explainer.names)}

    def _half_widths(self, rows: slice) -> dict[str, Floats]:
        widths = self.estimates.half_widths
        return {} if widths is None else dict(zip(self.model.smoothed_terms, widths[rows].T, strict=False))

    def _explain(self, records: list[dict[str, Any]], rows: slice) -> None:
        ratios = {term: _with_nulls(values) for term, values in self._odds_ratios(rows).items()}
        widths = {term: _with_nulls(values) for term, values in self._half_widths(rows).items()}
        for index, record in enumerate(records):
            terms = [{"term": term, **dict(zip(ODDS_RATIOS, ratios[term][index], strict=True))} for term in ratios]
            finite = {term: values[index] for term, values in widths.items() if values[index] is not None}
            explanation = {"terms": terms, "baseline": None, "contributions": None, "half_widths": finite or None}
            record["explanation"] = explanation if record["status"] == "ok" else None
        if parts := self.contributions:
            for record, values in zip(records, parts.log_odds[rows].tolist(), strict=True):
                if record["explanation"]:
                    own = [{"term": term, "log_odds": value} for term, value in zip(parts.terms, values, strict=True)]
                    record["explanation"] |= {"baseline": parts.baseline, "contributions": own}


def resolve_interval(model: Model, interval: Interval | None) -> Interval:
    if interval is not None and interval not in model.intervals:
        detail = f"A {model.fit.kind} model such as this has no {interval} interval."
        raise Refusal("invalid_request", detail, hint=f"It offers {', '.join(model.intervals)}.")
    return interval or model.intervals[0]


def predict(
    model: Model, queries: Queries, options: PredictOptions, *, simultaneous: bool = False, shares: Sequence[int] = ()
) -> Predictions:
    """`simultaneous` and `shares` serve effect curves: see `Model.estimate` and `mark_doubts`."""
    interval = resolve_interval(model, options.interval)
    if options.explain:
        refuse_long_explanations(model.encoding, len(queries.complete))
    if progress.is_watched():  # the quickest predictions are not, and are spared the estimate
        progress.expect(model.seconds_to_predict(queries, options))
    if not len(queries.matrix):
        estimates = _no_estimates(model, options)
    elif options.explain:
        estimates = joined(list(_explained(model, queries, options)))
    else:
        estimates = model.estimate(queries, options, simultaneous=simultaneous)
    if len(queries.matrix) < len(queries.complete):
        estimates = _spread(estimates, queries.complete)
    causes = mark_doubts(model.encoding, queries, estimates, shares)

    log_odds = estimates.log_odds
    numbers = np.array((log_odds, estimates.low, estimates.high, log_odds, estimates.std_error), dtype=float)
    odds = numbers[:3]
    np.exp(np.minimum(np.maximum(odds, LEAST_LOG_ODDS, out=odds), MOST_LOG_ODDS, out=odds), out=odds)
    odds /= odds + ONE
    assert queries.inputs is not None
    status, flags = estimates.status, estimates.flags
    parts = _contributions(model, queries, status) if options.explain else None
    threshold = model.threshold(options.threshold)
    return Predictions(model, interval, threshold, numbers, status, flags, estimates, queries.inputs, causes, parts)


def refuse_long_explanations(encoding: Encoding, rows: int) -> None:
    levels = Counter(effect.column.name for effect in encoding.explainer.effects if effect.levels)
    for name, count in levels.most_common(1):
        what = f"`explain` would give {rows * count:,} odds ratios for the levels of {name}"
        hint = f"Each row has {count:,}, so explain at most {MAX_LEVEL_ODDS_RATIOS // count:,} rows at a time."
        refuse_if_over(MAX_LEVEL_ODDS_RATIOS, rows * count, what, hint, name)


def _explained(model: Model, queries: Queries, options: PredictOptions) -> Iterator[Estimates]:
    """In parts, since a query's contrasts take far more memory than the query."""
    explainer = model.encoding.explainer
    length = CONTRAST_CELLS // (len(explainer.effects) * queries.matrix.shape[1] + 1) + 1
    for start in range(0, len(queries.matrix), length):
        if start:
            progress.checkpoint()
        part = queries.take(slice(start, start + length))
        assert part.inputs is not None
        part.contrasts = contrasts = explainer.contrasts(part.inputs)
        estimates = model.estimate(part, options)
        assert estimates.slopes is not None
        known = contrasts.defined & (estimates.status == OK)[:, None]
        estimates.slopes = np.where(known[..., None], estimates.slopes + contrasts.offset[..., None], np.nan)
        if estimates.causes is None:  # parts must have the same arrays to be joined
            estimates.causes = np.zeros(part.matrix.shape, dtype=bool)
        yield estimates


def _contributions(model: Model, queries: Queries, status: NDArray[np.uint8]) -> Contributions | None:
    """For all of the table's rows, with NaN where there is no answer."""
    if (parts := model.contributions(queries)) is None:
        return None
    log_odds = np.empty((len(status), len(parts.terms)))
    log_odds[queries.complete] = parts.log_odds
    log_odds[status != OK] = np.nan
    return replace(parts, log_odds=log_odds)


def _no_estimates(model: Model, options: PredictOptions) -> Estimates:
    none, codes = np.empty(0), np.full(0, OK, dtype=np.uint8)
    sizes = none if model.has_windows else None
    slopes = np.empty((0, len(model.encoding.explainer.effects), 3)) if options.explain else None
    widths = np.empty((0, len(model.smoothed_terms))) if options.explain and model.has_windows else None
    return Estimates(none, none, none, none, codes, codes, sizes, sizes, slopes, widths)


def _spread(estimates: Estimates, complete: Booleans) -> Estimates:
    """Put the estimates of the complete rows in their places among all rows."""
    spread: dict[str, Any] = {}
    places = np.flatnonzero(complete)
    for field in fields(estimates):
        if (values := getattr(estimates, field.name)) is not None:
            blank = {"status": np.uint8(MISSING_INPUT), "flags": np.uint8(0), "causes": False}.get(field.name, np.nan)
            spread[field.name] = np.full((len(complete), *values.shape[1:]), blank)
            spread[field.name][places] = values
    return Estimates(**spread)


def _with_nulls(values: Floats) -> Any:
    """Nested lists, with None for a number that is not finite."""
    finite = np.isfinite(values)
    return (values if np.count_nonzero(finite) == values.size else np.where(finite, values, np.array(None))).tolist()
