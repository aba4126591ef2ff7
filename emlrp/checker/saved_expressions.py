"""The user's constraints and objective as JSON values, by ids, so that a saved plan keeps them.

A term is a list of its family, its ids and its coefficient, such as `["used", ["van"], 2]`. A
variable's one id is its name. An infinite bound is null.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from emlrp.constraint import AXES, Constraint, PlanTerm, Term, Terms, Variable, variables_in
from emlrp.errors import InputError
from emlrp.instance import Instance
from emlrp.objective import Objective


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
