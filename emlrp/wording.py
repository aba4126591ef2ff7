"""Numbers, times and lists as messages and reports spell them."""

import math
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


def number(value: float) -> str:
    """Return a number as `12,345.68`. Small values keep three significant digits."""
    if not math.isfinite(value):
        return "no way" if value == math.inf else str(value)
    if 0 < abs(value) < 1:
        return f"{value:.3g}"
    return (
        f"{value + 0:,.2f}".removesuffix(".00") if abs(value) >= 100 else f"{round(value, 2) + 0:g}"
    )


def exact(value: float) -> str:
    """Return a number with enough digits to show that it passes a limit."""
    return f"{value + 0:,.12g}"


def duration(minutes: float) -> str:
    """Return minutes as `42.5 min` or `3 h 05 min`."""
    if not math.isfinite(minutes):
        return "never"
    if minutes < 60:
        return f"{round(minutes, 1):g} min"
    hours, rest = divmod(round(minutes), 60)
    return f"{hours:,} h {rest:02} min"


def counted(count: int, noun: str) -> str:
    """Return a count with its noun, as `3 sites`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def amount_of(quantity: float, item: str) -> str:
    """Return `25 water` or `3 tents`. One of an item with a plural name gets a times sign."""
    return f"1 × {item}" if quantity == 1 and item.endswith("s") else f"{number(quantity)} {item}"


def listed(names: Iterable[str], most: int = 8) -> str:
    """Return names as `A, B and C`, or as `A, B and 40 more` if there are over `most`."""
    shown = list(names)
    if len(shown) > most:
        shown = [*shown[: most - 1], f"{len(shown) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Return ` (did you mean 'highs'?)` for the closest choice, or nothing if none is close."""
    close = get_close_matches(word, list(choices), n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


def plain(value: Any) -> float:
    """Return an int if the value is whole, so that it is written without `.0`, or else a float."""
    return int(value) if float(value).is_integer() else float(value)


def share(fraction: float) -> str:
    """Return a whole percentage, which is 0% or 100% only if the fraction is exactly that."""
    if 0 < fraction < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < fraction < 1 else f"{fraction:.0%}"
