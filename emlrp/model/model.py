"""The model that every method solves."""

import math
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, ClassVar, TypeGuard

from emlrp import checker
from emlrp.checker.own_constraints import saved_expressions
from emlrp.checker.verdict import case_options
from emlrp.constraint import TOTALS, Constraint, PlanTerm, Terms, Variable, variables_in
from emlrp.errors import InputError, Refused
from emlrp.instance import Instance
from emlrp.instance.digest import digest
from emlrp.instance.features import Feature, Features
from emlrp.instance.planning import planning
from emlrp.model.linear import Expression, TermFamily, named_constraint, new_variable, objective_of
from emlrp.objective import Objective
from emlrp.plan import Plan
from emlrp.result import Result
from emlrp.uncertainty import Spec, Uncertainty

if TYPE_CHECKING:
    from emlrp.model.formulation import Formulation
    from emlrp.program import Program

# The other families' subclasses. Like a solver, each is loaded when it is first asked for.
MODELS = {
    "coverage": "emlrp.families.coverage:Coverage",
    "layout": "emlrp.families.layout:Layout",
    "echelons": "emlrp.families.echelons:TwoEchelon",
}


class Model:
    """A case, what to minimise, and the user's own constraints.

    For a case of another family, this makes the subclass that `MODELS` names.

    Args:
        instance: The case.
        objective: `cost`, `arrival`, `latest`, `unmet` or a weighted sum of them.
        uncertainty: The attitude to uncertain demand and to scenarios.
        formulation: `routes` or `arcs`. By default it is chosen by size.

    Raises:
        InputError: The objective or the attitude is invalid.
    """

    family: ClassVar[str] = "routing"  # as the setting `model` names it
    maximise = False

    def __new__(cls, instance: Any = None, *_: Any, **__: Any) -> "Model":
        family = getattr(instance, "family", cls.family) if cls is Model else cls.family
        return object.__new__(cls if family == cls.family else model_class(family))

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
        self.formulation = formulation  # routes, arcs or trips; None chooses by rules and size
        self.constraints: list[Constraint] = []
        self.open = TermFamily("open", instance)
        self.serves = TermFamily("serves", instance)
        self.departs = TermFamily("departs", instance)
        self.assign = TermFamily("assign", instance)
        self.distance = TermFamily("distance", instance)
        self.used = TermFamily("used", instance)
        self.shipped = TermFamily("shipped", instance)
        self.delivered = TermFamily("delivered", instance)
        self.unmet = TermFamily("unmet", instance)
        self.arrival = TermFamily("arrival", instance)

    @property
    def cost(self) -> Expression:
        """The plan's cost, as an expression."""
        return Expression({PlanTerm("cost"): 1.0})

    @property
    def features(self) -> Features:
        """The rules that the case uses, and the kinds of expression that the user has added."""
        families = {term.family for rule in self.constraints for term in rule.terms}
        used = {
            Feature.OWN_TOTALS: families & TOTALS.keys() - {"cost"},
            Feature.OWN_COST: "cost" in families,
            Feature.OWN_OBJECTIVE: self.objective.is_expression,
            Feature.OWN_VARIABLES: self.variables,
            Feature.OWN_DISTANCE_AND_RISK: Feature.RISK_PRICES in self.instance.features
            and "distance" in families | {term.family for term in self.objective.terms},
        }
        return self.instance.features | {feature for feature, found in used.items() if found}

    @property
    def variables(self) -> list[Variable]:
        """The user's own variables that the constraints or the objective name."""
        return variables_in(self.objective.terms, *(rule.terms for rule in self.constraints))

    @property
    def sites_in_need(self) -> int:
        """How many sites need something, in the scenario with the most."""
        cases = self.instance.in_scenarios or (self.instance,)
        return max(int(case.sites.demand.any(axis=1).sum()) for case in cases)

    def variable(
        self, name: str, lower: float = 0.0, upper: float = math.inf, whole: bool = False
    ) -> Expression:
        """Return a variable of one's own, for use in `add` and `minimise`.

        Args:
            name: The key of its value in a plan's `variables`.
            lower: Its least value.
            upper: Its greatest value.
            whole: Whether it must be a whole number.

        Raises:
            InputError: The name is empty, or the bounds allow no value.
        """
        return Expression({new_variable(name, lower, upper, whole): 1.0})

    def add(self, constraint: Constraint, name: str | None = None) -> None:
        """Add a linear constraint.

        Args:
            constraint: A comparison, such as `model.open["A"] + model.open["B"] <= 1`.
            name: What messages call it. By default they spell it out.

        Raises:
            InputError: It is no comparison, a number is not finite, or two variables share a name.
        """
        constraint = named_constraint(constraint, name, self.instance)
        self._require_distinct_names(constraint.terms)
        self.constraints.append(constraint)

    def minimise(self, expression: Expression, name: str | None = None) -> None:
        """Replace the objective. The shortage goals still come before it, and cost breaks ties.

        Args:
            expression: A linear expression, such as `model.cost + 2 * model.distance["truck"]`.
            name: What reports call it. By default they spell it out.

        Raises:
            InputError: It has no term, a number is not finite, or two variables share a name.
        """
        objective = objective_of(expression, name, self.instance)
        self._require_distinct_names(objective.terms)
        self.objective = objective

    def _require_distinct_names(self, terms: Terms) -> None:
        new = variables_in(terms)
        names = Counter(variable.name for variable in {*new, *(self.variables if new else ())})
        if twice := [name for name, count in names.items() if count > 1]:
            raise InputError(f"two variables with different bounds are both named {twice[0]!r}")

    def like(
        self, instance: Instance | None = None, objective: str | Objective | None = None
    ) -> "Model":
        """Return a copy with another objective, or an instance whose tables have the same rows."""
        instance = instance or self.case
        attitude = self.uncertainty
        attitude = attitude if len(instance.scenarios) else Uncertainty(attitude.demand)
        return self._copy(instance, objective or self.objective, attitude)

    def under(self, uncertainty: Spec) -> "Model":
        """Return a copy with another attitude to uncertainty."""
        return self._copy(self.case, self.objective, uncertainty)

    def in_scenario(self, scenario: int | str) -> "Model":
        """Return the model of one scenario, given by position or id, or raise `InputError`."""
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
        """Return the program that solvers try first, with its goals and its decoder to a plan."""
        from emlrp.model.formulation import first_formulation

        if len(self.instance.scenarios):
            raise Refused("with scenarios, formulate model.in_scenario(id), or use model.program()")
        return first_formulation(self, formulation)

    def program(self, formulation: str | None = None) -> "Program":
        """Return the 0-1 program, by `routes`, by `arcs` or as its size suggests."""
        if len(self.instance.scenarios):
            from emlrp.model.extensive import extensive_form

            form = extensive_form(self, formulation)
            return self._decodable(form.program, form.decode)
        first = self.formulate(formulation)
        return self._decodable(first.program, first.decode)

    def _decodable(self, program: "Program", plan_of: Callable[[Any], Any]) -> "Program":
        """Return the program with a `decode` that gives this model's checked result."""
        return replace(program, decoder=lambda values: Result.of(self.check(plan_of(values))))

    def solve(self, solver: Any = "auto", **options: Any) -> Result:
        """Solve by a method or preset. `emlrp.solvers.solve` describes the options."""
        from emlrp.solvers import solve

        return solve(self, solver, **options)

    def check(self, plan: Any) -> Any:
        """Return the verdict on a plan or a result. Raises `InputError` if it is neither."""
        return checker.check(self, plan)

    def read_plan(self, path: str | Path) -> Any:
        """Return the plan in a saved file. Raises `InputError` if it cannot be read."""
        from emlrp.report.reading import read_plan

        return read_plan(path, self.instance)

    @property
    def options(self) -> dict[str, Any]:
        """What a saved plan needs beside its case to be checked in the same way again."""
        return case_options(self.instance, self.objective, self.constraints, self.uncertainty)

    @property
    def fingerprint(self) -> str:
        """A digest of the case and of every choice that bears on a plan."""
        choices = [v for v in vars(self).values() if not isinstance(v, TermFamily | Instance)]
        return digest(self.instance.fingerprint, repr(choices))


def model_class(family: str) -> Any:
    """Return the class of a family's model."""
    return Model if family == Model.family else resolve_name(MODELS[family])


def is_routing(problem: object) -> TypeGuard[Model]:
    """Return whether something is a model of location-routing."""
    return isinstance(problem, Model) and problem.family == Model.family


def routing_model(case: Model | Instance, purpose: str) -> Model:
    """Return the model of a case for a purpose, such as a study, that needs routes.

    Raises:
        InputError: The case is neither an instance nor a model.
        Refused: It is of another family.
    """
    if not isinstance(case, Model | Instance):
        raise InputError(f"the case must be an Instance or a Model, not {type(case).__name__}")
    if case.family != Model.family:
        raise Refused(f"{purpose} is for location-routing, not for {case.family}")
    return Model(case) if isinstance(case, Instance) else case


def model_and_plan(case: Model | Instance, given: Plan | Result) -> tuple[Model, Plan]:
    """Return the routing model of a case, and the plan.

    With a bare case, a result supplies the objective, and a plan its attitude to uncertainty
    and any expressions that were saved with it.

    Raises:
        InputError: An argument is of the wrong type.
        Refused: The case is of another family.
    """
    if isinstance(case, Model) or getattr(case, "family", None) != Model.family:
        case = routing_model(case, "a study of a plan")
    plan = given.checked.plan if isinstance(given, Result) else given
    if not isinstance(plan, Plan):
        raise InputError(f"the plan must be a Plan or a Result, not {type(plan).__name__}")
    if isinstance(case, Model):
        return case, plan
    model = Model(case.before_events or case, "cost", plan.uncertainty)
    if isinstance(given, Result):
        model.objective = given.checked.goal
    elif plan.expressions:
        model.objective, model.constraints = saved_expressions(plan.expressions, case)
    return model, plan


def check(case: Model | Instance, plan: Any) -> Any:
    """Check a plan against a case, and compute its totals anew from its decisions.

    Args:
        case: An instance, or a model, which adds its objective, attitude and constraints. With
            an instance, a routing plan's own attitude to uncertainty applies.
        plan: A plan of the case's family, or a result.

    Returns:
        The verdict, which is true if the plan breaks no rule.

    Raises:
        InputError: An argument is of the wrong type.
    """
    if isinstance(case, Instance) and case.family != Model.family:
        case = Model(case)
    return case.check(plan) if isinstance(case, Model) else checker.check(case, plan)
