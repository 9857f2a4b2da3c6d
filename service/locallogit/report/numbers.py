"""Numbers as the report writes them. One that is undefined is a dash."""

from math import log10

UNDEFINED = "–"


def count(value: float) -> str:
    return f"{value:,.0f}"


def fixed(value: float | None, decimals: int = 2) -> str:
    return UNDEFINED if value is None else f"{value:z.{decimals}f}".replace("-", "−")


def figure(value: float | None, digits: int = 3) -> str:
    if value is None:
        return UNDEFINED
    text = f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:z.{digits}g}"
    return text.replace("-", "−")


def ratio(value: float) -> str:
    """Per minute or per dollar, an odds ratio is close to 1, and the news is in how far it is from 1."""
    zeros = int(-log10(abs(value - 1))) if 0 < abs(value - 1) < 0.1 else 0
    return f"{value:.{min(2 + zeros, 10)}f}" if 0.1 <= value < 100 else figure(value, 2)


def share(value: float | None) -> str:
    """Rounding must not turn a few into none, or nearly all into all."""
    if value is None:
        return UNDEFINED
    rest = min(value, 1 - value)
    return f"{value:.{min(int(-log10(rest)), 6) - 1 if 0 < rest < 0.01 else 0}%}"
