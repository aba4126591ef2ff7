"""The model that every method solves."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from emlrp.constraint import Constraint
from emlrp.errors import InputError, Refused
from emlrp.instance import Instance
from emlrp.model.linear import Decisions
from emlrp.objective import Objective

if TYPE_CHECKING:
    from emlrp.model.formulation import Formulation
    from emlrp.program import Program
    from emlrp.result import Result


class Model:
    """An instance, what to minimise, and the user's own constraints."""

    def __init__(
        self,
        instance: Instance,
        objective: str | Mapping[str, float] | Objective = "cost",
        uncertainty: str | None = None,
        formulation: str | None = None,
    ) -> None:
        if uncertainty:
            raise Refused(f"uncertainty {uncertainty!r} is not supported")
        if len(instance.scenarios):
            raise Refused(
                f"{instance.name} has scenarios, which are not supported. "
                "instance.in_scenario(id) gives one of them as a case."
            )
        self.instance = instance
        self.objective = Objective.parse(objective)
        self.formulation = formulation  # routes or arcs; None chooses by size
        self.constraints: list[Constraint] = []
        depots, sites, vehicles = instance.depots, instance.sites, instance.vehicles
        self.open = Decisions("open", depot=depots)
        self.serves = Decisions("serves", vehicle=vehicles, site=sites)
        self.departs = Decisions("departs", vehicle=vehicles, depot=depots)
        self.assign = Decisions("assign", site=sites, depot=depots)

    def add(self, constraint: Constraint, name: str | None = None) -> None:
        """Add a linear constraint, such as `model.open["A"] + model.open["B"] <= 1`."""
        if not isinstance(constraint, Constraint):
            raise InputError('add takes a comparison of decisions, such as model.open["A"] == 1')
        terms = {decision: c for decision, c in constraint.terms.items() if c}
        name = name or self._spell(constraint)
        if not all(map(math.isfinite, terms.values())) or not constraint.lower <= constraint.upper:
            raise InputError(f"constraint {name}: its numbers must be finite")
        self.constraints.append(replace(constraint, terms=terms, name=name))

    def like(self, instance: Instance | None = None, objective: str | None = None) -> "Model":
        """A copy, with another objective or with an instance whose tables have the same rows."""
        model = Model(
            instance or self.instance, objective or self.objective, formulation=self.formulation
        )
        model.constraints = list(self.constraints)
        return model

    def formulate(self, formulation: str | None = None) -> "Formulation":
        """The program that solvers try first, with its goals and the way back to a plan."""
        from emlrp.model.formulation import first_formulation

        return first_formulation(self, formulation)

    def program(self, formulation: str | None = None) -> "Program":
        """The 0-1 program, by `routes`, by `arcs` or as its size suggests."""
        return self.formulate(formulation).program

    def solve(self, solver: str = "auto", **options: Any) -> "Result":
        """Solve by a method or preset. `emlrp.solvers.solve` describes the options."""
        from emlrp.solvers import solve

        return solve(self, solver, **options)

    def _spell(self, constraint: Constraint) -> str:
        terms = [
            f"{'-' if c < 0 else '+'} {f'{abs(c):g}*' if abs(c) != 1 else ''}"
            + getattr(self, decision.family).label(decision.rows)
            for decision, c in list(constraint.terms.items())[:7]
        ]
        text = " ".join(terms if len(terms) < 7 else [*terms[:6], "..."]).removeprefix("+ ")
        if constraint.upper == math.inf:
            return f"{text} >= {constraint.lower + 0:g}"
        sign = "==" if constraint.lower == constraint.upper else "<="
        return f"{text} {sign} {constraint.upper + 0:g}"
