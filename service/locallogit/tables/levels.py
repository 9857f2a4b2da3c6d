"""Which spellings in a column are one level."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from locallogit import progress
from locallogit.arrays import Integers
from locallogit.tables.spellings import TRUE_FALSE, YES_NO, alphabetical, level_key, plain_form, tidy, truth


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
    merged: list[list[int]] = []
    ambiguous: list[int] = []
    # The full key is slow, and is needed only among spellings that are alike.
    for alike in _repeats(list(map(truth if key is truth else _folded, spellings))):
        progress.checkpoint()
        groups: dict[Hashable, list[int]] = defaultdict(list)
        for index in sorted(alike, key=lambda index: (-counts[index], spellings[index])):
            groups[key(spellings[index])].append(index)
        merged += [group for group in groups.values() if len(group) > 1]
        if len(groups) > 1 and not case and not ambiguous:
            ambiguous = [group[0] for group in groups.values()]
    name_of = list(map(tidy, spellings))
    for kept, *others in merged:
        for index in others:
            name_of[index] = name_of[kept]
    names = alphabetical(dict.fromkeys(name_of))
    code_of = {name: code for code, name in enumerate(names)}
    return Levels(
        tuple(names),
        np.array([code_of[name] for name in name_of], np.int32),
        [[spellings[index] for index in group] for group in merged],
        alphabetical(name_of[index] for index in ambiguous),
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


def _repeats(keys: list[Hashable]) -> list[list[int]]:
    """The positions of each key that comes more than once."""
    counts, positions = Counter(keys), defaultdict(list)
    for index, key in enumerate(keys):
        if counts[key] > 1:
            positions[key].append(index)
    return list(positions.values())
