"""The user's constraints, evaluated on the decisions that a plan takes."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from emlrp.checker.ledger import Ledger, Violation
from emlrp.constraint import Constraint, Decision
from emlrp.tolerances import ROUNDING
from emlrp.wording import exact


@dataclass(frozen=True, eq=False)
class OwnConstraints:
    ledger: Ledger
    all: tuple[Constraint, ...]

    def violations(self) -> Iterator[Violation]:
        for constraint, (total, slack) in self._totals.items():
            if not constraint.lower - slack <= total <= constraint.upper + slack:
                broken = f"constraint {constraint.name} is broken"
                yield Violation("constraint", f"{broken}: its decisions sum to {exact(total)}")

    def forbid(self, row: int, depot: int, site: int) -> bool:
        """One more delivery by this type of vehicle from this depot would break a constraint."""
        new = {Decision("open", (depot,)), *_delivery(row, depot, site)} - self._taken
        for constraint in {c for decision in new for c in self._mentions.get(decision, ())}:
            total, slack = self._totals[constraint]
            total += sum(constraint.terms.get(decision, 0) for decision in new)
            if not constraint.lower - slack <= total <= constraint.upper + slack:
                return True
        return False

    @cached_property
    def _taken(self) -> set[Decision]:
        taken = {Decision("open", (int(depot),)) for depot in np.flatnonzero(self.ledger.open)}
        for trip in self.ledger.trips:
            for site in trip.sites:
                taken.update(_delivery(trip.row, trip.depot, site))
        return taken

    @cached_property
    def _totals(self) -> dict[Constraint, tuple[float, float]]:
        """Each constraint's sum, and how far rounding may have moved it."""
        totals = {}
        for constraint in self.all:
            terms = [c for decision, c in constraint.terms.items() if decision in self._taken]
            totals[constraint] = math.fsum(terms), ROUNDING * math.fsum(map(abs, terms))
        return totals

    @cached_property
    def _mentions(self) -> dict[Decision, list[Constraint]]:
        mentions: dict[Decision, list[Constraint]] = {}
        for constraint in self.all:
            for decision in constraint.terms:
                mentions.setdefault(decision, []).append(constraint)
        return mentions


def _delivery(row: int, depot: int, site: int) -> tuple[Decision, ...]:
    return (
        Decision("departs", (row, depot)),
        Decision("serves", (row, site)),
        Decision("assign", (site, depot)),
    )
