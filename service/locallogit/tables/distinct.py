"""A text column as its distinct cells, so that each rule runs once for each spelling."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from locallogit.arrays import Booleans, Floats, Integers
from locallogit.tables.numerals import to_booleans, to_floats
from locallogit.tables.sheet import batches_of

_SCREENED_SPELLINGS = 64
_BLANKS = "\0\u200b\ufeff" + "".join(filter(str.isspace, map(chr, range(0x3001))))


@dataclass(frozen=True)
class Spellings:
    text: pa.Array
    codes: Integers  # of each row; −1 where missing
    counts: Integers  # the rows of each spelling
    gaps: tuple[str, ...]  # the spellings that were taken as missing

    @classmethod
    def of(cls, cells: pa.ChunkedArray, missing: Iterable[str]) -> "Spellings":
        if not pa.types.is_dictionary(cells.type):
            cells = cells.cast(pa.large_string()).dictionary_encode()
        encoded = cells.combine_chunks()
        trimmed = pc.utf8_trim(encoded.dictionary.cast(pa.large_string()), _BLANKS)
        raw_codes = np.asarray(pc.fill_null(encoded.indices.cast(pa.int32()), len(trimmed)))
        raw_counts = np.bincount(raw_codes, minlength=len(trimmed) + 1)[:-1]
        absent = to_booleans(pc.is_in(trimmed, pa.array(list(missing), trimmed.type))) | (raw_counts == 0)
        distinct = pc.if_else(absent, None, trimmed).dictionary_encode()
        codes = np.asarray(pc.fill_null(distinct.indices, -1))
        counts = np.bincount(codes[~absent], raw_counts[~absent]).astype(np.int64)
        gaps = {*trimmed.filter(absent & (raw_counts > 0)).to_pylist(), *[""] * (encoded.null_count > 0)}
        return cls(distinct.dictionary, np.append(codes, np.int32(-1))[raw_codes], counts, tuple(sorted(gaps)))

    def sample(self) -> list[str]:
        """The most frequent spelling, and some from all over the column."""
        spread = np.arange(0, len(self.text), max(1, len(self.text) // _SCREENED_SPELLINGS))
        return list(self.text.take(np.append(spread, self.counts.argmax())).to_pylist())

    def mostly(self, chosen: Booleans) -> bool:
        """By rows or by spellings: a column that is `unknown` in most rows may still hold hundreds of numbers."""
        return bool(2 * self.counts[chosen].sum() >= self.counts.sum() or 2 * chosen.sum() > len(chosen))

    def first(self, chosen: Booleans) -> tuple[int, str]:
        row = int(np.append(chosen, False)[self.codes].argmax())
        return row, self.text[self.codes[row]].as_py()

    def spread(self, values: Floats) -> Floats:
        return np.append(values, np.nan)[self.codes]

    def each(self, parse: Callable[[str], float]) -> Floats:
        return to_floats(apply(parse, self.text, pa.float64()))


def apply(function: Callable[[str], object], text: pa.Array, kind: pa.DataType) -> pa.Array:
    """A column of ids has millions of spellings, so only a batch at a time are Python's objects."""
    chunks = [pa.array(list(map(function, batch.to_pylist())), kind) for batch in batches_of(text)]
    return pa.chunked_array(chunks, kind).combine_chunks()
