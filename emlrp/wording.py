"""Numbers, times and lists as messages and reports spell them."""

import math
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any


def number(value: float) -> str:
    """`12,345.68`; small values keep three significant digits."""
    if not math.isfinite(value):
        return "no way" if value == math.inf else str(value)
    if 0 < abs(value) < 1:
        return f"{value:.3g}"
    return (
        f"{value + 0:,.2f}".removesuffix(".00") if abs(value) >= 100 else f"{round(value, 2) + 0:g}"
    )


def exact(value: float) -> str:
    """With enough digits to show why a limit is passed."""
    return f"{value + 0:,.12g}"


def duration(minutes: float) -> str:
    """`42.5 min` or `3 h 05 min`."""
    if not math.isfinite(minutes):
        return "never"
    if minutes < 60:
        return f"{round(minutes, 1):g} min"
    hours, rest = divmod(round(minutes), 60)
    return f"{hours:,} h {rest:02} min"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def amount_of(quantity: float, item: str) -> str:
    """Return `25 water` or `3 tents`. One of an item with a plural name gets a times sign."""
    return f"1 × {item}" if quantity == 1 and item.endswith("s") else f"{number(quantity)} {item}"


def listed(names: Iterable[str], most: int = 8) -> str:
    """`A, B and C`, or `A, B and 40 more`."""
    shown = list(names)
    if len(shown) > most:
        shown = [*shown[: most - 1], f"{len(shown) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def suggestion(word: str, choices: Iterable[str]) -> str:
    """` (did you mean 'highs'?)`, or nothing."""
    close = get_close_matches(word, list(choices), n=1)
    return f" (did you mean {close[0]!r}?)" if close else ""


def plain(value: Any) -> float:
    """A Python int where the value is whole, so that it is written without `.0`."""
    return int(value) if float(value).is_integer() else float(value)


def share(fraction: float) -> str:
    """A percentage that reads as none or all only when it is."""
    if 0 < fraction < 0.01:
        return "under 1%"
    return "over 99%" if 0.99 < fraction < 1 else f"{fraction:.0%}"
