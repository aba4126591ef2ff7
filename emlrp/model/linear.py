"""Linear expressions over a model's 0-1 decisions."""

import math
from dataclasses import dataclass

from emlrp.constraint import Constraint, Decision, Family
from emlrp.errors import InputError
from emlrp.instance.parts import Table


@dataclass(frozen=True, eq=False)
class Expression:
    terms: dict[Decision, float]
    constant: float = 0.0

    __array_ufunc__ = None  # so that NumPy numbers defer to the operators below

    def __add__(self, other: "Expression | float") -> "Expression":
        if not isinstance(other, Expression):
            return Expression(self.terms, self.constant + float(other))
        terms = dict(self.terms)
        for decision, coefficient in other.terms.items():
            terms[decision] = terms.get(decision, 0.0) + coefficient
        return Expression(terms, self.constant + other.constant)

    def __mul__(self, factor: float) -> "Expression":
        if isinstance(factor, Expression):
            raise InputError("constraints are linear: decisions cannot multiply each other")
        terms = {decision: c * float(factor) for decision, c in self.terms.items()}
        return Expression(terms, self.constant * float(factor))

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> "Expression":
        return self * (1 / divisor)

    def __neg__(self) -> "Expression":
        return self * -1

    def __sub__(self, other: "Expression | float") -> "Expression":
        return self + -other

    def __rsub__(self, other: float) -> "Expression":
        return -self + other

    def __le__(self, other: "Expression | float") -> Constraint:
        rest = self - other
        return Constraint(rest.terms, -math.inf, -rest.constant)

    def __ge__(self, other: "Expression | float") -> Constraint:
        rest = self - other
        return Constraint(rest.terms, -rest.constant, math.inf)

    def __eq__(self, other: "Expression | float") -> Constraint:  # type: ignore[override]
        rest = self - other
        return Constraint(rest.terms, -rest.constant, -rest.constant)


class Decisions:
    """One family of decisions, indexed by ids."""

    def __init__(self, family: Family, **axes: Table) -> None:
        self.family = family
        self.axes = axes

    def __getitem__(self, key: object) -> Expression:
        ids = tuple(map(str, key if isinstance(key, tuple) else (key,)))
        if len(ids) != len(self.axes):
            raise InputError(f"write {self.family}[{', '.join(self.axes)}]")
        for name, (axis, table) in zip(ids, self.axes.items()):
            if name not in table.index:
                raise InputError(f"{self.family}[{', '.join(ids)}]: there is no {axis} {name!r}")
        rows = tuple(table.index[name] for name, table in zip(ids, self.axes.values()))
        return Expression({Decision(self.family, rows): 1.0})

    def label(self, rows: tuple[int, ...]) -> str:
        ids = (table.ids[row] for row, table in zip(rows, self.axes.values()))
        return f"{self.family}[{', '.join(ids)}]"
