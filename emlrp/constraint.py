"""A user's linear constraint as plain data, which solvers and the checker each read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

Family = Literal["open", "serves", "departs", "assign"]


class Decision(NamedTuple):
    """One 0-1 decision, by rows of the instance's tables.

    open (depot,); serves (vehicle, site); departs (vehicle, depot); assign (site, depot).
    All but `open` are 1 exactly when some trip with a delivery makes them so.
    """

    family: Family
    rows: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Constraint:
    """lower <= the sum of coefficient x decision <= upper."""

    terms: Mapping[Decision, float]
    lower: float
    upper: float
    name: str = ""

    def __bool__(self) -> bool:
        raise TypeError(
            "a constraint is not true or false: pass it to model.add, "
            "and write 0 <= x <= 1 as two constraints"
        )
