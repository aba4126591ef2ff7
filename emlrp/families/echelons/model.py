"""The two-echelon model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from emlrp.errors import InputError, Refused
from emlrp.families.echelons.data import EchelonPlan, EchelonScenarioPlan, echelon_data
from emlrp.families.echelons.formulation import EchelonFormulation
from emlrp.families.echelons.scenarios import ScenarioTree
from emlrp.families.echelons.solving import AUTO, Methods, solve
from emlrp.families.echelons.verdict import EchelonScenarioVerdict, EchelonVerdict
from emlrp.families.model import FamilyModel
from emlrp.families.rules import RankedVerdict
from emlrp.instance import Instance
from emlrp.instance.features import named
from emlrp.instance.parts import Floats
from emlrp.instance.planning import planning
from emlrp.objective import Objective
from emlrp.program import Program
from emlrp.report.reading.from_json import RecordReader
from emlrp.solvers import registry
from emlrp.solvers.auto import Auto
from emlrp.solvers.enumeration import Exhaustive
from emlrp.solvers.exact import Exact
from emlrp.solvers.ga import Genetic
from emlrp.solvers.protocol import ModelOutcome, Solver
from emlrp.solvers.run import Run
from emlrp.uncertainty import Budget, Regret, Spec

_RULES = (
    "Each vehicle makes one trip, each station is supplied in one call, and each site that can "
    "be reached gets all that it needs in one visit."
)
_SCENARIO_RULES = (
    "Stations are opened beforehand, and all trips are planned for each scenario. Each vehicle "
    "makes one trip, each station is supplied in one call, and a site gets all or nothing."
)
_UNPROVED_OPTIMA = (
    "Regret is measured against the best plan found for each scenario alone. Those are not proved "
    "optimal, so the true regret may be higher."
)


class TwoEchelon(FamilyModel):
    """Choose transfer stations, supply them from hubs, and route local vehicles from them.

    Depots and vehicles whose `echelon` is `upper` are the hubs and their vehicles. With scenarios,
    the stations are chosen first, and the trips of both echelons in each scenario.

    Args:
        instance: The case.
        objective: `cost` (the default), `arrival` or a weighted sum of them.
        uncertainty: Any attitude but `budget:G`.
        formulation: Unused. It lets `Model` make this class, and is refused if set.
        bilevel: A leader chooses stations, upper trips and supplies for the least total arrival
            time, knowing that a follower will route the local vehicles at least cost.

    Raises:
        InputError: The echelons are not marked properly, or a bilevel objective is not `arrival`.
        Refused: The case, objective or attitude has a rule that the model lacks.
    """

    family = "echelons"
    features_taken = FamilyModel.features_taken - named("STOCK EARLIEST SHORTAGE_PRICES")

    def __init__(
        self,
        instance: Instance,
        objective: str | Mapping[str, float] | None = None,
        uncertainty: Spec = None,
        formulation: None = None,
        *,
        bilevel: bool = False,
    ) -> None:
        goal = Objective.parse(objective or ("arrival" if bilevel else "cost"))
        super().__init__(
            instance, formulation, objective=str(goal), uncertainty=uncertainty, bilevel=bilevel
        )
        if bilevel and goal != Objective(arrival=1):
            raise InputError(f"a bilevel leader minimises arrival, not {goal}")
        planned, attitude, _ = planning(instance, uncertainty)
        if goal.latest or isinstance(attitude.demand, Budget):
            what = "the objective latest" if goal.latest else attitude.demand
            raise Refused(f"the two-echelon model cannot take {what}")
        self.data = echelon_data(instance, planned, goal, bilevel)
        self.objective, self.attitude = goal, attitude.scenarios
        self._optima: Floats | None = None
        self.plan_type = EchelonPlan if self.attitude is None else EchelonScenarioPlan
        self.assumptions.append(_RULES if self.attitude is None else _SCENARIO_RULES)

    def _program(self) -> Program:
        if self.data.bilevel:
            raise Refused(
                "the bilevel form is not one program. Solve it by auto, exhaustive or ga."
            )
        if self.attitude is not None:
            raise Refused("two echelons with scenarios are solved by scenario, not as one program")
        formulation = EchelonFormulation(self.data, Run())
        return self._decodable(formulation.program, formulation.decode)

    def _verdict(self, plan: Any) -> RankedVerdict:
        if self.attitude is None:
            return EchelonVerdict(self.data, plan)
        return EchelonScenarioVerdict(self.data, self.attitude, plan, self._scenario_optima())

    def _plan_in(self, record: Any, reader: RecordReader) -> EchelonPlan | EchelonScenarioPlan:
        opened = tuple(map(str, reader.member(record, "open", list, "the plan")))

        def trips(part: Any, where: str, prefix: str = "") -> EchelonPlan:
            routes, supply = (
                tuple(
                    reader.route(route, f"{prefix}{key} {n}")
                    for n, route in enumerate(reader.member(part, key, list, where), 1)
                )
                for key in ("routes", "supply")
            )
            return EchelonPlan(open=opened, routes=routes, supply=supply)

        if self.attitude is None:
            return trips(record, "the plan")
        scenarios = {}
        for n, part in enumerate(reader.member(record, "scenarios", list, "the plan"), 1):
            where = f"scenario {n}"
            scenarios[reader.member(part, "id", str, where)] = trips(part, where, f"{where}, ")
        return EchelonScenarioPlan(opened, scenarios)

    def passes_start_to(self, solver: Solver) -> bool:
        return isinstance(solver, Genetic) and self.attitude is None

    def _methods(self, solver: Solver) -> Methods:
        match solver:
            case Auto():
                return AUTO
            case Genetic():
                return Methods(exact=False, genetic=solver)
            case Exact():
                return Methods(exact=True)
        if self.data.bilevel and not isinstance(solver, Exhaustive):
            name = registry.name_of(solver)
            raise Refused(f"{name} cannot solve the bilevel form. Use auto, exhaustive or ga.")
        return Methods(exact=True, solver=solver)

    def apply(self, solver: Solver, run: Run, start: EchelonPlan | None) -> ModelOutcome:
        data, methods = self.data, self._methods(solver)
        if data.bilevel and start is not None:
            raise Refused("the bilevel form takes no start, since its routes are the follower's")
        if self.attitude is None:
            return solve(data, methods, run, start)
        tree = ScenarioTree(data, self.attitude, methods, run)
        found = tree.search()
        if found.plan is not None and isinstance(self.attitude, Regret):
            self._optima = tree.optima
            found = replace(found, notes=(_UNPROVED_OPTIMA,) * (not tree.optima_proved))
        return found

    def _scenario_optima(self) -> Floats:
        """Under regret, each scenario's own least unmet weight and objective. Otherwise zeros."""
        assert self.attitude is not None
        if self._optima is None:
            tree = ScenarioTree(self.data, self.attitude, AUTO, Run())
            if isinstance(self.attitude, Regret):
                tree.root()
            self._optima = tree.optima
        return self._optima
