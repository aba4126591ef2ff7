"""Names that tell a study's cases and methods apart."""

from collections.abc import Iterable
from itertools import count


def distinct(names: Iterable[str]) -> list[str]:
    """`ga`, `ga (2)`, and so on."""
    taken: dict[str, None] = {}
    for name in names:
        choices = (name if number == 1 else f"{name} ({number})" for number in count(1))
        taken[next(choice for choice in choices if choice not in taken)] = None
    return list(taken)
