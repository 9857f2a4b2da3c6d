"""A scorer written from docs/model-files.md, with nothing but Python's standard library.

It knows numbers, dates, categories, log() and interactions. `score` gives the log-odds and their standard error.
"""

import math
from bisect import bisect_right
from datetime import UTC, datetime


def score(file, row):
    model = file["model"]
    if model["kind"] != "recalibrated":
        log_odds, errors, further = SCORERS[model["kind"]](file, row, "")
        return log_odds, math.sqrt(dot(errors, errors) + further)
    old, errors, further = SCORERS[model["base"]["kind"]](file, row, "base.")
    a, b = (model["fit"]["from_base"][name] for name in ("intercept", "slope"))
    shared, own = (times([1, old], array(file, name)) for name in ("shared", "own"))
    errors = [b * error + taken for error, taken in zip(errors, shared, strict=True)] + own
    return a + b * old, math.sqrt(dot(errors, errors) + b * b * further)


def score_global(file, row, prefix):
    centre, scale, mixing, coefficients, root = (
        array(file, prefix + name) for name in ("centre", "scale", "mixing", "coefficients", "root")
    )
    x = [math.prod(part_of(file, row, part) for part in name.split(":")) for name in file["design_columns"]]
    z = times([(value - c) / s for value, c, s in zip(x, centre, scale, strict=True)], mixing)
    return dot(z, coefficients), times(z, root), 0


def part_of(file, row, name):
    if name == "(Intercept)":
        return 1
    for column in file["model"]["encoding"]["columns"]:
        for level in column["levels"]:
            if name == column["name"] + level:
                return level_in(row, column["name"]) == level
    return number_in(row, name)


def score_additive(file, row, prefix):
    def own(name):
        return array(file, prefix + name)

    knots = split(own("knots"), own("knot_counts"))
    values = [value_of(file, row, name) for name in file["design_columns"]]
    places = [place_among(*pair) for pair in zip(knots, values, strict=True)]

    variables = own("factor_variables")
    factors = []
    for variable, table in zip(variables, split(own("factors"), [len(knots[v]) + 1 for v in variables]), strict=True):
        point, share = places[variable]
        factors.append(table[point] + share * (table[point + 1] - table[point]) if share else table[point])
    left_out, factor_columns = own("left_out"), own("factor_columns")
    first = len(factors) - len(factor_columns) - len(left_out)
    columns = [1, *factors[:first]]
    for column, factor in zip(factor_columns, factors[first:], strict=False):
        columns[column] *= factor
    z = [point == places[v][0] for v in own("many_levels") for point in range(len(knots[v]) + 1)] + columns

    squares = [trend**2 for trend in factors[first + len(factor_columns) :]]
    further = dot(times(squares, left_out), squares)
    for value, ends, drift in zip(values, knots, own("drift"), strict=True):
        if value is not None:
            further += (drift * max(ends[0] - value, value - ends[-1], 0)) ** 2
    return dot(z, own("coefficients")), times(z, own("root")), further


def value_of(file, row, name):
    if name in row and row[name] is None:
        return None
    levels = ["FALSE", "TRUE"] if isinstance(row.get(name), bool) else file["model"]["encoding"]["levels"].get(name)
    if levels is None:
        return number_in(row, name)
    return levels.index(level_in(row, name)) if level_in(row, name) in levels else len(levels)


def place_among(knots, value):
    if value is None:
        return len(knots), 0
    point = max(bisect_right(knots, value) - 1, 0)
    if value <= knots[0] or value >= knots[-1]:
        return point, 0
    return point, (value - knots[point]) / (knots[point + 1] - knots[point])


def level_in(row, name):
    return str(row[name]).upper() if isinstance(row[name], bool) else row[name]


def number_in(row, name):
    if name.startswith("log("):
        return math.log(row[name[4:-1]])
    if isinstance(row[name], str):
        return datetime.fromisoformat(row[name]).replace(tzinfo=UTC).timestamp() / 86_400
    return row[name]


def array(file, name):
    shape, values = file["arrays"][name]["shape"], file["arrays"][name]["values"]
    return values if len(shape) == 1 else split(values, [shape[1]] * shape[0])


def split(values, lengths):
    rest = iter(values)
    return [[next(rest) for _ in range(length)] for length in lengths]


def dot(first, second):
    return sum(a * b for a, b in zip(first, second, strict=True))


def times(vector, matrix):
    return [dot(vector, column) for column in zip(*matrix, strict=True)]


SCORERS = {"global": score_global, "additive": score_additive}
