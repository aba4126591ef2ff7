"""Evaluates the user's constraints and objective on a plan, and saves them with it as JSON.

A term is a list of its family, its ids and its coefficient, such as `["used", ["van"], 2]`. A
variable's one id is its name. An infinite bound is null.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from emlrp.checker.ledger import Ledger, Violation
from emlrp.constraint import (
    AXES,
    DECISIONS,
    Constraint,
    PlanTerm,
    Term,
    Terms,
    Variable,
    variables_in,
)
from emlrp.errors import InputError
from emlrp.instance import Instance
from emlrp.instance.parts import Floats
from emlrp.objective import Objective
from emlrp.tolerances import LP_FEASIBILITY, ROUNDING, TIE
from emlrp.wording import exact


@dataclass(frozen=True, eq=False)
class OwnConstraints:
    """The user's constraints on one plan.

    Attributes:
        ledger: The plan.
        all: The constraints.
        variables: The plan's values of the user's own variables, by name.
        cost: The plan's cost.
    """

    ledger: Ledger
    all: tuple[Constraint, ...] = ()
    variables: Mapping[str, float] = field(default_factory=dict)
    cost: float = 0.0

    def violations(self, objective: Terms) -> Iterator[Violation]:
        """Yield what is wrong with each variable and constraint, given the objective's terms."""
        for variable in variables_in(objective, *(constraint.terms for constraint in self.all)):
            if fault := _fault(variable, self.variables.get(variable.name)):
                yield Violation("variable", f"variable {variable.name} {fault}")
        for constraint, total in self._sums.items():
            if not math.isnan(total) and not self._holds(constraint, total):
                broken = f"constraint {constraint.name} is broken"
                yield Violation("constraint", f"{broken}: its terms sum to {exact(total)}")

    def products(self, terms: Terms) -> list[float]:
        """Return each coefficient times its term's value, which is NaN if the plan has none."""
        return [coefficient * self._value(term) for term, coefficient in terms.items()]

    def forbid(self, row: int, depot: int, site: int, item: int | None = None) -> bool:
        """Return whether one more delivery would break a constraint.

        Given an item, the totals count too, as for a direct trip with one unit of it.
        """
        changes = self._direct_trip(row, depot, site, item)
        for constraint in {c for term in changes for c in self._mentions.get(term, ())}:
            added = sum(constraint.terms.get(term, 0) * more for term, more in changes.items())
            if added and not self._holds(constraint, self._sums[constraint] + added):
                return True
        return False

    def _direct_trip(self, row: int, depot: int, site: int, item: int | None) -> dict[Term, float]:
        """Return what such a trip adds to each decision and total."""
        new = {PlanTerm("open", (depot,)), *_delivery(row, depot, site)} - self._taken
        changes: dict[Term, float] = dict.fromkeys(new, 1.0)
        if item is None or not self._has_totals:
            return changes
        instance, fleet = self.ledger.instance, self.ledger.instance.vehicles
        place, items = len(instance.depots) + site, instance.items
        km = float(instance.distance(row, depot, place) + instance.distance(row, place, depot))
        unit = 1.0 if items.whole[item] else 1e-3 * float(instance.sites.demand[site, item])
        used = float(self.ledger.fleet_used[row] == 0 or fleet.trips[row] == 1)
        opening = instance.depots.open_cost[depot] * (not self.ledger.open[depot])
        later = instance.time(row, depot, place) - self.ledger.last_arrival[site]
        return changes | {
            PlanTerm("cost"): fleet.cost_per_km[row] * km + fleet.fixed_cost[row] * used + opening,
            PlanTerm("distance", (row,)): km,
            PlanTerm("used", (row,)): used,
            PlanTerm("shipped", (depot,)): unit * items.weight[item] * ~items.collected[item],
            PlanTerm("delivered", (site, item)): unit,
            PlanTerm("unmet", (site, item)): -unit,
            PlanTerm("arrival", (site,)): max(float(later), 0.0),
        }

    def _value(self, term: Term) -> float:
        if isinstance(term, Variable):
            value = self.variables.get(term.name)
            return float(value) if isinstance(value, Real) else math.nan
        if term.family in DECISIONS:
            return float(term in self._taken)
        return float(self._totals[term.family][term.rows])

    def _holds(self, constraint: Constraint, total: float) -> bool:
        slack = self._slacks[constraint]
        return constraint.lower - slack <= total <= constraint.upper + slack

    @cached_property
    def _taken(self) -> set[PlanTerm]:
        taken = {PlanTerm("open", (int(depot),)) for depot in np.flatnonzero(self.ledger.open)}
        for trip in self.ledger.trips:
            for site in trip.sites:
                taken.update(_delivery(trip.row, trip.depot, site))
        return taken

    @cached_property
    def _totals(self) -> dict[str, Floats]:
        ledger, instance = self.ledger, self.ledger.instance
        distance = np.zeros(len(instance.vehicles))
        for trip in ledger.trips:
            distance[trip.row] += trip.distance
        return {
            "cost": np.array(self.cost),
            "distance": distance,
            "used": ledger.fleet_used,
            "shipped": ledger.shipped @ instance.items.weight,
            "delivered": ledger.received,
            "unmet": ledger.unmet,
            "arrival": ledger.last_arrival,
        }

    @cached_property
    def _sums(self) -> dict[Constraint, float]:
        return {constraint: sum(self.products(constraint.terms)) for constraint in self.all}

    @cached_property
    def _slacks(self) -> dict[Constraint, float]:
        """How far rounding may have moved each constraint's sum.

        The value of a continuous variable is only as exact as a linear program's solution.
        """
        slacks = {}
        for constraint in self.all:
            share = ROUNDING if all(t.family in DECISIONS for t in constraint.terms) else TIE
            if not all(variable.whole for variable in variables_in(constraint.terms)):
                share = LP_FEASIBILITY
            size = sum(map(abs, self.products(constraint.terms)))
            slacks[constraint] = share * size if math.isfinite(size) else 0.0
        return slacks

    @cached_property
    def _mentions(self) -> dict[Term, list[Constraint]]:
        mentions: dict[Term, list[Constraint]] = {}
        for constraint in self.all:
            for term in constraint.terms:
                mentions.setdefault(term, []).append(constraint)
        return mentions

    @cached_property
    def _has_totals(self) -> bool:
        return any(term.family not in DECISIONS for term in self._mentions)


def _fault(variable: Variable, value: object) -> str | None:
    if not isinstance(value, Real) or not math.isfinite(value):
        return "has no value in the plan"
    number = float(value)
    if not variable.lower <= number <= variable.upper:
        return f"is {exact(number)}, outside {exact(variable.lower)} to {exact(variable.upper)}"
    return f"is {exact(number)}, not a whole number" if variable.whole and number % 1 else None


def _delivery(row: int, depot: int, site: int) -> tuple[PlanTerm, ...]:
    return (
        PlanTerm("departs", (row, depot)),
        PlanTerm("serves", (row, site)),
        PlanTerm("assign", (site, depot)),
    )


def expressions_record(
    instance: Instance, objective: Objective, constraints: Sequence[Constraint]
) -> dict[str, Any]:
    """Return the record of an objective and of constraints on a case."""

    def listed(terms: Terms) -> list[list[Any]]:
        return [
            [term.family, [term.name] if isinstance(term, Variable) else term.ids(instance), c]
            for term, c in terms.items()
        ]

    goal: Any = str(objective)
    if objective.name:
        goal = {key: getattr(objective, key) for key in ("name", "cost", "arrival", "constant")}
        goal["terms"] = listed(objective.terms)
    variables = variables_in(objective.terms, *(constraint.terms for constraint in constraints))
    return {
        "objective": goal,
        "constraints": [
            {"name": c.name, "terms": listed(c.terms), **_bounds(c)} for c in constraints
        ],
        "variables": {v.name: {**_bounds(v), "whole": v.whole} for v in variables},
    }


def saved_expressions(
    record: Mapping[str, Any], instance: Instance
) -> tuple[Objective, list[Constraint]]:
    """Return the objective and the constraints in a record.

    Raises:
        InputError: The record is damaged, or names ids that the case lacks. It lists each of those.
    """
    problems: list[str] = []

    def terms_of(owner: str, stated: Sequence[Any]) -> Terms:
        terms: dict[Term, float] = {}
        for family, ids, coefficient in stated:
            try:
                term = _term(record, instance, family, tuple(map(str, ids)))
                terms[term] = terms.get(term, 0.0) + _number(coefficient)
            except InputError as error:
                problems.append(f"the plan's {owner}: {error}")
        return terms

    try:
        constraints = [
            Constraint(terms_of(f"constraint {c['name']}", c["terms"]), *_range(c), str(c["name"]))
            for c in record["constraints"]
        ]
        goal = record["objective"]
        terms = {} if isinstance(goal, str) else terms_of("objective", goal["terms"])
        if problems:
            raise InputError(*problems)
        if isinstance(goal, str):
            return Objective.parse(goal), constraints
        weights = {key: _number(goal[key]) for key in ("cost", "arrival", "constant")}
        return Objective(terms=terms, name=str(goal["name"]), **weights), constraints
    except InputError:
        raise
    except (LookupError, TypeError, ValueError, OverflowError) as error:
        raise InputError(
            'the plan\'s "expressions" are damaged: save the plan again, or delete that option'
        ) from error


def _term(record: Mapping[str, Any], instance: Instance, family: str, ids: tuple[str, ...]) -> Term:
    if family == "variable":
        domain = record["variables"][ids[0]]
        return Variable(ids[0], *_range(domain), domain["whole"] is True)
    if family not in AXES:
        raise InputError(f"there is no decision or total {family!r}")
    return PlanTerm.of(instance, family, ids)


def _bounds(limited: Constraint | Variable) -> dict[str, float | None]:
    bounds = {"lower": limited.lower + 0, "upper": limited.upper + 0}
    return {side: bound if math.isfinite(bound) else None for side, bound in bounds.items()}


def _range(record: Mapping[str, Any]) -> tuple[float, float]:
    lower, upper = record["lower"], record["upper"]
    return (
        -math.inf if lower is None else _number(lower),
        math.inf if upper is None else _number(upper),
    )


def _number(value: Any) -> float:
    if isinstance(value, bool) or not math.isfinite(value):
        raise ValueError(value)
    return float(value)
