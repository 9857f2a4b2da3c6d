"""A digest of a file's values, which survives what JSON tools change: spacing, the order of keys, and 1.0 for 1."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np


def checksum_of(document: dict[str, Any]) -> str:
    digest = hashlib.sha256()
    for piece in _pieces({name: value for name, value in document.items() if name != "checksum"}):
        digest.update(piece)
    return digest.hexdigest()


def _pieces(value: Any) -> Iterator[bytes]:
    if isinstance(value, dict):
        yield b"{%d:" % len(value)
        for name in sorted(value):
            yield from _pieces(name)
            yield from _pieces(value[name])
    elif isinstance(value, list):
        if set(map(type, value)) <= {int, float}:
            yield b"#%d:" % len(value) + _doubles(value)
        else:
            yield b"[%d:" % len(value)
            for item in value:
                yield from _pieces(item)
    elif isinstance(value, str):
        yield b'"%d:' % len(text := value.encode()) + text
    elif value is None or isinstance(value, bool):
        yield {None: b"n", False: b"f", True: b"t"}[value]
    else:
        yield b"=" + _doubles([value])


def _doubles(numbers: list[float]) -> bytes:
    return np.asarray(np.array(numbers, dtype=float) + 0.0, "<f8").tobytes()  # adding zero turns −0 into 0
