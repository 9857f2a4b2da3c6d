"""Small tables built without the file reader, and short ways to encode them."""

import json

import numpy as np
import pytest

from locallogit.encoding import learning
from locallogit.encoding.encoding import Encoding
from locallogit.errors import Refusal
from locallogit.limits import Limits
from locallogit.models.kinds import KINDS
from locallogit.tables.table import BOOLEAN_LEVELS, Column, Table
from tests.support.options import fit_options


def column_of(name, cells):
    if isinstance(cells, Column):
        return cells
    sample = next((cell for cell in cells if cell is not None), 0)
    if isinstance(sample, bool):
        return Column(name, "boolean", np.array([-1 if c is None else c for c in cells], np.int32), BOOLEAN_LEVELS)
    if isinstance(sample, str):
        levels = tuple(sorted(set(cells) - {None}, key=lambda level: (level.casefold(), level.swapcase())))
        codes = {None: -1} | {level: code for code, level in enumerate(levels)}
        return Column(name, "category", np.array([codes[cell] for cell in cells], np.int32), levels)
    return Column(name, "number", np.array(cells, dtype=float))


def table_of(**columns):
    built = {name: column_of(name, cells) for name, cells in columns.items()}
    for column in built.values():
        column.values.flags.writeable = False
    return Table(built, len(next(iter(built.values())).values))


def training_set(table, formula, limits=None, encoding_class=Encoding, **options):
    options = fit_options(formula=formula, **options)
    return learning.learn(table, options, limits or Limits(), encoding_class, KINDS[options.kind].refuse_design)


def learn(table, formula, limits=None, **options):
    """The encoding comes back through strict JSON, as that of a stored model does."""
    training = training_set(table, formula, limits, **options)
    return Encoding(json.loads(json.dumps(training.encoding.document, allow_nan=False))), training.observations


def ask(encoding, *rows):
    return encoding.queries(encoding.table_from_rows(list(rows)))


def refusal(call, *arguments, **keywords):
    with pytest.raises(Refusal) as caught:
        call(*arguments, **keywords)
    return caught.value
