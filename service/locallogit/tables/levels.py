"""Which spellings in a column are one level."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from locallogit import progress
from locallogit.arrays import Integers
from locallogit.tables.distinct import apply
from locallogit.tables.sheet import batches_of
from locallogit.tables.spellings import (
    TRUE_FALSE,
    YES_NO,
    alphabetical,
    collation_key,
    level_key,
    plain_form,
    tidy,
    truth,
)


@dataclass(frozen=True)
class Levels:
    names: tuple[str, ...]
    codes: Integers  # the level of each spelling
    merged: list[list[str]]  # each with the spelling that was kept first
    ambiguous: list[str]  # one set of levels that differ only in case, if there is any


def are_boolean(spellings: list[str]) -> bool:
    """A lone F is more likely female than false."""
    if not all(spelling.lower() in TRUE_FALSE for spelling in spellings):
        return False
    return _has_both_answers(spellings) or any(len(spelling) > 1 for spelling in spellings)


def merge(text: pa.Array, counts: Integers, case: Literal["merge", "keep"] | None) -> Levels:
    """Each level takes its most frequent spelling."""
    key = _key(text, case)
    merged, ambiguous = list[list[str]](), list[str]()
    kept_spelling = np.arange(len(text))
    # The full key is slow, and is needed only among spellings that are alike.
    for alike in _repeats(apply(truth, text, pa.bool_()) if key is truth else apply(_folded, text, text.type)):
        spellings = {index: text[index].as_py() for index in alike}
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for index in sorted(alike, key=lambda index: (-counts[index], spellings[index])):
            groups[key(spellings[index])].append(index)
        for group in groups.values():
            if len(group) > 1:
                kept_spelling[group] = group[0]
                merged.append([spellings[index] for index in group])
        if len(groups) > 1 and not case and not ambiguous:
            ambiguous = alphabetical(tidy(spellings[group[0]]) for group in groups.values())
    name_of = apply(tidy, text, text.type).take(kept_spelling)
    names = name_of.unique()
    names = names.take(pc.sort_indices(apply(collation_key, names, text.type)))
    listed = tuple(name for batch in batches_of(names) for name in batch.to_pylist())
    return Levels(listed, np.asarray(pc.index_in(name_of, names)), merged, ambiguous)


def _key(text: pa.Array, case: Literal["merge", "keep"] | None) -> Callable[[str], Hashable]:
    if case == "keep":
        return tidy
    if all(truth(spelling.as_py()) is not None for spelling in text):
        spellings = text.to_pylist()
        letters = {spelling.lower() for spelling in spellings if len(spelling) == 1}
        # Letters alone may be codes: T and N for tumour and normal, or the alleles T and t.
        one_family = letters <= YES_NO.keys() or letters <= TRUE_FALSE.keys()
        if one_family and (_has_both_answers(spellings) or len(letters) == 0):
            return truth
    return _folded if case == "merge" else level_key


def _has_both_answers(spellings: list[str]) -> bool:
    return {truth(spelling) for spelling in spellings} == {True, False}


def _folded(spelling: str) -> str:
    return plain_form(spelling).casefold()


def _repeats(keys: pa.Array) -> Iterator[list[int]]:
    """The positions of each key that comes more than once."""
    codes = np.asarray(keys.dictionary_encode().indices)
    counts = np.bincount(codes)
    positions, ends = np.argsort(codes, kind="stable"), counts.cumsum()
    for code in np.flatnonzero(counts > 1):
        progress.checkpoint()
        yield positions[ends[code] - counts[code] : ends[code]].tolist()
