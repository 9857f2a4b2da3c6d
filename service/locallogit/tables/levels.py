"""Which spellings in a column are one level."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from locallogit import progress
from locallogit.arrays import Integers
from locallogit.tables.spellings import TRUE_FALSE, YES_NO, level_key, plain_form, tidy, truth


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


def merge(spellings: list[str], counts: Integers, case: Literal["merge", "keep"] | None) -> Levels:
    """Each level takes its most frequent spelling."""
    key = _key(spellings, case)
    groups: dict[Hashable, list[int]] = defaultdict(list)
    # The full key is slow, and is needed only among spellings that are alike.
    for alike in _grouped(spellings, truth if key is truth else _folded).values():
        for index in alike:
            groups[index if len(alike) == 1 else (key(spellings[index]),)].append(index)
    progress.checkpoint()
    merged = [group for group in groups.values() if len(group) > 1]
    for group in merged:
        group.sort(key=lambda index: (-counts[index], spellings[index]))
    kept = {tidy(spellings[group[0]]): group for group in groups.values()}
    names = sorted(kept, key=lambda name: (name.lower(), name.swapcase()))  # lower case first, as in R
    codes = np.empty(len(spellings), np.int32)
    codes[[index for name in names for index in kept[name]]] = np.repeat(
        np.arange(len(names)), [len(kept[name]) for name in names]
    )
    clashes = [] if case else [group for group in _grouped(names, _folded).values() if len(group) > 1]
    return Levels(
        tuple(names),
        codes,
        [[spellings[index] for index in group] for group in merged],
        [names[index] for index in clashes[0]] if clashes else [],
    )


def _key(spellings: list[str], case: Literal["merge", "keep"] | None) -> Callable[[str], Hashable]:
    if case == "keep":
        return tidy
    if all(truth(spelling) is not None for spelling in spellings):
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


def _grouped(spellings: list[str], key: Callable[[str], Hashable]) -> dict[Hashable, list[int]]:
    groups = defaultdict(list)
    for index, spelling in enumerate(spellings):
        groups[key(spelling)].append(index)
    return groups
