"""Whether one model can answer the requests that were written for another."""

from collections.abc import Iterator

from locallogit.encoding.inputs import Input
from locallogit.formula.cells import listing
from locallogit.models.base import Model


def breaking_changes(old: Model, new: Model) -> Iterator[str]:
    """Each as a phrase whose subject is the new model."""
    if _meaning(old) != _meaning(new):
        yield (
            f"gives the probability that {new.fit.outcome} is {new.fit.event!r}, "
            f"not that {old.fit.outcome} is {old.fit.event!r}"
        )
    for name, column in new.encoding.inputs.items():
        before = old.encoding.inputs.get(name)
        if before is None:
            yield f"also needs the column {name!r}"
        elif column.type != before.type:
            yield f"takes {name!r} as a {column.type}, not a {before.type}"
        elif column.is_discrete and not before.values:
            yield f"takes only certain values of {name!r}"
        elif lost := _lost_levels(before, column):
            yield f"does not know {listing(lost)} in {name!r}"
        elif column.has_levels and name in old.encoding.open_categories - new.encoding.open_categories:
            yield f"refuses a new level of {name!r}, which callers could send until now"
        elif {before.notation.percent, column.notation.percent} == {"points", "fraction"}:
            yield f"takes the percentage {name!r} as {column.notation.percent}, not as {before.notation.percent}"


def _meaning(model: Model) -> tuple[object, ...]:
    return model.fit.outcome, model.fit.event, isinstance(model.fit.event, bool)  # since True == 1


def _lost_levels(old: Input, new: Input) -> list[str]:
    if new.is_discrete:
        return [str(old.cell(value)) for value in sorted(set(old.values) - set(new.values))]
    return sorted(set(old.levels) - set(new.levels))
