"""The terms of a user's expressions and constraints, as data for solvers and the checker."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from emlrp.errors import InputError

if TYPE_CHECKING:
    from emlrp.instance import Instance

# The tables that index each family. Decisions are 0 or 1, and totals are never negative.
DECISIONS = {
    "open": ("depot",),
    "serves": ("vehicle", "site"),
    "departs": ("vehicle", "depot"),
    "assign": ("site", "depot"),
}
TOTALS = {
    "cost": (),
    "distance": ("vehicle",),
    "used": ("vehicle",),
    "shipped": ("depot",),
    "delivered": ("site", "item"),
    "unmet": ("site", "item"),
    "arrival": ("site",),
}
AXES: dict[str, tuple[str, ...]] = {**DECISIONS, **TOTALS}
_MOST_SPELT = 6  # terms


class PlanTerm(NamedTuple):
    """One of a plan's decisions or totals: a family in `AXES`, and a row of each of its tables."""

    family: str
    rows: tuple[int, ...] = ()

    @classmethod
    def of(cls, instance: "Instance", family: str, ids: tuple[str, ...]) -> "PlanTerm":
        """Return the member of a family that has these ids.

        Raises:
            InputError: The number of ids is wrong, or the case lacks one of them.
        """
        axes = AXES[family]
        if len(ids) != len(axes):
            raise InputError(f"write {family}[{', '.join(axes)}]")
        indexes = [getattr(instance, f"{axis}s").index for axis in axes]
        for name, axis, index in zip(ids, axes, indexes):
            if name not in index:
                raise InputError(f"{family}[{', '.join(ids)}]: there is no {axis} {name!r}")
        return cls(family, tuple(index[name] for name, index in zip(ids, indexes)))

    def ids(self, instance: "Instance") -> list[str]:
        """Return the id of each of its rows."""
        tables = (getattr(instance, f"{axis}s") for axis in AXES[self.family])
        return [table.ids[row] for table, row in zip(tables, self.rows)]

    def label(self, instance: "Instance") -> str:
        """Return it as a user writes it, such as `serves[truck, S1]`."""
        return f"{self.family}[{', '.join(self.ids(instance))}]" if self.rows else self.family


class Variable(NamedTuple):
    """A user's own variable. A plan holds its value."""

    name: str
    lower: float = 0.0
    upper: float = math.inf
    whole: bool = False

    @property
    def family(self) -> str:
        return "variable"

    @property
    def rows(self) -> tuple[int, ...]:
        return ()

    def label(self, instance: "Instance") -> str:
        """Return its name."""
        return self.name


Term = PlanTerm | Variable
Terms = Mapping[Term, float]  # the coefficient of each


@dataclass(frozen=True, eq=False)
class Constraint:
    """lower <= the sum of coefficient x term <= upper."""

    terms: Terms
    lower: float
    upper: float
    name: str = ""

    def __bool__(self) -> bool:
        raise TypeError(
            "a constraint is not true or false: pass it to model.add, "
            "and write 0 <= x <= 1 as two constraints"
        )


def variables_in(*sums: Iterable[Term]) -> list[Variable]:
    """Return the user's own variables among some terms, each once."""
    return list(dict.fromkeys(t for terms in sums for t in terms if isinstance(t, Variable)))


def spelt_sum(terms: Terms, instance: "Instance") -> str:
    """Return a sum as a user writes it. A long one is cut short."""
    parts = [
        f"{'-' if c < 0 else '+'} {f'{abs(c):g}*' if abs(c) != 1 else ''}{term.label(instance)}"
        for term, c in list(terms.items())[:_MOST_SPELT]
    ]
    return " ".join(parts + ["..."] * (len(terms) > _MOST_SPELT)).removeprefix("+ ") or "0"
