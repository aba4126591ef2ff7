"""The model that every method solves."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from emlrp.constraint import Constraint
from emlrp.errors import InputError, Refused
from emlrp.instance import Instance
from emlrp.instance.planning import planning
from emlrp.model.linear import Decisions
from emlrp.objective import Objective
from emlrp.uncertainty import Spec, Uncertainty

if TYPE_CHECKING:
    from emlrp.model.formulation import Formulation
    from emlrp.program import Program
    from emlrp.result import Result


class Model:
    """An instance, what to minimise, and the user's own constraints."""

    def __new__(
        cls,
        instance: Any = None,
        objective: Any = "cost",
        uncertainty: Spec = None,
        *_: Any,
        **__: Any,
    ) -> Any:
        """A case of coverage, stock layout or two echelons gives that family's model instead."""
        if getattr(instance, "family", "routing") == "routing":
            return super().__new__(cls)
        from emlrp.families import family_class

        chosen = None if objective == "cost" else objective
        return family_class(instance.family).of(instance, chosen, uncertainty)

    def __init__(
        self,
        instance: Instance,
        objective: str | Mapping[str, float] | Objective = "cost",
        uncertainty: Spec = None,
        formulation: str | None = None,
    ) -> None:
        self.case = instance  # as it was given; `instance` has the demand that is planned for
        self.instance, self.uncertainty, self.protection = planning(instance, uncertainty)
        self.objective = Objective.parse(objective)
        self.formulation = formulation  # routes or arcs; None chooses by size
        self.constraints: list[Constraint] = []
        depots, sites, vehicles = instance.depots, instance.sites, instance.vehicles
        self.open = Decisions("open", depot=depots)
        self.serves = Decisions("serves", vehicle=vehicles, site=sites)
        self.departs = Decisions("departs", vehicle=vehicles, depot=depots)
        self.assign = Decisions("assign", site=sites, depot=depots)

    @property
    def sites_in_need(self) -> int:
        """How many sites need something, in the scenario with the most."""
        worlds = self.instance.in_scenarios or (self.instance,)
        return max(int(world.sites.demand.any(axis=1).sum()) for world in worlds)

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
        instance = instance or self.case
        attitude = self.uncertainty
        attitude = attitude if len(instance.scenarios) else Uncertainty(attitude.demand)
        return self._copy(instance, objective or self.objective, attitude)

    def under(self, uncertainty: Spec) -> "Model":
        """A copy with another attitude to uncertainty."""
        return self._copy(self.case, self.objective, uncertainty)

    def in_scenario(self, scenario: int | str) -> "Model":
        """The model as it is once a scenario, given by position or id, is known."""
        position = self.instance.scenarios.index.get(str(scenario), -1)
        position = scenario if isinstance(scenario, int) else position
        if not 0 <= position < len(self.instance.scenarios):
            raise InputError(f"{self.instance.name} has no scenario {scenario!r}")
        return self.like(self.instance.in_scenarios[position])

    def _copy(self, instance: Instance, objective: str | Objective, uncertainty: Spec) -> "Model":
        model = Model(instance, objective, uncertainty, self.formulation)
        model.constraints = list(self.constraints)
        return model

    def formulate(self, formulation: str | None = None) -> "Formulation":
        """The program that solvers try first, with its goals and the way back to a plan."""
        from emlrp.model.formulation import first_formulation

        if len(self.instance.scenarios):
            raise Refused("with scenarios, formulate model.in_scenario(id), or use model.program()")
        return first_formulation(self, formulation)

    def program(self, formulation: str | None = None) -> "Program":
        """The 0-1 program, by `routes`, by `arcs` or as its size suggests."""
        if len(self.instance.scenarios):
            from emlrp.model.extensive import extensive_form

            return extensive_form(self, formulation).program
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
