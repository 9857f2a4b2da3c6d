"""Whether the answer that a page shows is the real one.

A page may leave out fields, lines and the end of a list, round a number, and put `…` for any text. Ids and times,
which change with each run, match any other.
"""

import json
import re
from decimal import Decimal

CHANGING = re.compile(r"\b(ds|m|job)_[0-9a-f]{6,}|\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.+Z]*")
NUMBER = r"-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]?\d+)?"


def check_json(shown, output):
    wanted = _documents(re.sub(r",?\s*…(?=\s*[\]}])", "", shown), strict=True)
    found = _documents(output, strict=False)
    assert len(found) >= len(wanted) > 0, f"the page shows {len(wanted)} JSON values, but the output is:\n{output}"
    for expected, actual in zip(wanted, found[-len(wanted) :], strict=True):
        _compare(expected, actual, "answer")


def check_text(shown, output):
    remaining = iter(output.splitlines())
    for line in filter(str.strip, shown.splitlines()):
        found = line.strip() == "…" or any(_same_text(line, actual) for actual in remaining)
        assert found, f"the page shows\n{line}\nwhich is not in the output, or not in that order:\n{output}"


def _documents(text, *, strict):
    """The JSON values in the text. Unless `strict`, other lines may lie between them."""
    decoder, documents = json.JSONDecoder(parse_float=Decimal), []
    while text := text.lstrip():
        try:
            document, end = decoder.raw_decode(text)
            documents.append(document)
            text = text[end:]
        except ValueError as error:
            assert not strict, f"the answer shown is not JSON: {error}"
            text = text.partition("\n")[2]
    return documents


def _compare(shown, actual, place):
    differs = f"the page shows {place} as {shown}, but it is {actual}"
    if isinstance(shown, dict):
        assert isinstance(actual, dict), differs
        for name, value in shown.items():
            assert name in actual, f"the page shows {place}.{name}, but the fields are {', '.join(actual)}"
            _compare(value, actual[name], f"{place}.{name}")
    elif isinstance(shown, list):
        assert isinstance(actual, list) and len(shown) <= len(actual) and bool(shown) == bool(actual), differs
        for index, value in enumerate(shown):
            _compare(value, actual[index], f"{place}[{index}]")
    elif isinstance(shown, str):
        assert shown == "…" or (isinstance(actual, str) and _same_text(shown, actual)), differs
    elif type(shown) in (int, Decimal):
        assert type(actual) in (int, Decimal) and _rounds_to(shown, actual), differs
    else:
        assert shown is actual, differs


def _rounds_to(shown, actual):
    """A whole number is a count, unless it stands for something large: 0.3 is not shown as 0."""
    shown, actual = Decimal(shown), Decimal(actual)
    exponent = shown.as_tuple().exponent
    return shown == actual if exponent == 0 and abs(shown) < 10 else abs(shown - actual) * 2 <= Decimal(10) ** exponent


def _same_text(shown, actual):
    shown, actual = (" ".join(CHANGING.sub(r"\1_", text).split()) for text in (shown, actual))
    pieces = re.split(f"({NUMBER})", shown)
    pattern = f"({NUMBER})".join(re.escape(piece).replace("…", ".*") for piece in pieces[::2])
    match = re.fullmatch(pattern, actual)
    return bool(match) and all(
        _rounds_to(expected.replace(",", ""), found.replace(",", ""))
        for expected, found in zip(pieces[1::2], match.groups(), strict=True)
    )
