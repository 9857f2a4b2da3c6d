"""The ways in which people write "missing", "yes" and "no", and when two spellings are one level."""

import re
import unicodedata
from collections.abc import Iterable

# Not every letter case: `Na` is sodium and `Nan` a name. `None` is a level, as in "smoker: None".
# SPSS writes `#NULL!` into a workbook for a missing number.
MISSING = frozenset(
    {
        "",
        ".",
        "?",
        "NA",
        "na",
        "N/A",
        "N/a",
        "n/a",
        "#N/A",
        "#NULL!",
        "<NA>",
        "NaN",
        "nan",
        "NAN",
        "null",
        "Null",
        "NULL",
    }
)
YES_NO = {"yes": True, "y": True, "no": False, "n": False}
TRUE_FALSE = {"true": True, "t": True, "false": False, "f": False}
ONE_ZERO = {"1": True, "1.0": True, "0": False, "0.0": False}

# A word of three letters or more, unless it is all doubled letters, as the genotype AaBb is.
_WORD = re.compile(r"\b(?!(?:(\w)\1)+\b)[^\W\d_]{3,}\b|^no$", re.IGNORECASE)
_ENDS_IN_A_UNIT = re.compile(r"[0-9]{2}[A-Za-z]\.$")  # as in >50K.
_FULL_WIDTH = {code + 0xFEE0: chr(code) for code in range(ord("!"), ord("~") + 1)}
_TYPOGRAPHY = _FULL_WIDTH | {ord(fancy): plain for fancy, plain in zip("‘’“”–—−", "''\"\"---", strict=True)}

# Unicode's collation, which R uses, has these signs in this order before the digits, and looks past accents.
_SIGNS = " _-–,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~≤≥$€"
_COLLATION = {ord(sign): rank for rank, sign in enumerate(_SIGNS, 1)} | dict.fromkeys(range(0x300, 0x370))


def truth(text: str) -> bool | None:
    """What a yes/no or true/false spelling means, in any letter case; None for other text."""
    word = text.strip().lower()
    return YES_NO.get(word, TRUE_FALSE.get(word))


def tidy(text: str) -> str:
    """Trimmed, and with each accented letter in its one-character form."""
    return unicodedata.normalize("NFC", text.strip())


def level_key(text: str) -> str:
    """Equal for spellings that are surely one level (`male`, `MALE`), not for those that may differ (`AA`, `Aa`)."""
    return _WORD.sub(lambda word: word[0].casefold(), plain_form(text))


def plain_form(text: str) -> str:
    """Without what keyboards and word processors vary: kinds of space, dash and apostrophe, and a closing full stop."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_TYPOGRAPHY)
    text = " ".join(text.split())
    if len(text) > 2 and text[0] == text[-1] == "'":  # as where a file that quotes its cells was joined to another
        text = text[1:-1]
    return text[:-1] if text[-1:] == "." and (text[-4:-1].isalpha() or _ENDS_IN_A_UNIT.search(text)) else text


def alphabetical(names: Iterable[str]) -> list[str]:
    """As R sorts levels: `<30` before `30-50`, `é` beside `e`, and lower case first where nothing else differs."""
    return sorted(names, key=collation_key)


def collation_key(name: str) -> str:
    return unicodedata.normalize("NFD", name.lower()).translate(_COLLATION) + "\0" + name.swapcase()


def quoted(text: str) -> str:
    """A cell or a name as a message shows it."""
    return repr(text if len(text) <= 60 else text[:60] + "…")
