"""The two-echelon model, and which method does what with it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from emlrp.errors import InputError, Refused
from emlrp.families.base.family import Family, Found
from emlrp.families.base.review import Review
from emlrp.families.base.saved import Reader
from emlrp.families.echelons.formulation import Formulation
from emlrp.families.echelons.plan import EchelonPlan, EchelonScenarioPlan
from emlrp.families.echelons.review import EchelonReview
from emlrp.families.echelons.scenario_review import EchelonScenarioReview
from emlrp.families.echelons.scenario_tree import ScenarioTree
from emlrp.families.echelons.solving import solve
from emlrp.families.echelons.terms import terms_of
from emlrp.instance import Instance
from emlrp.instance.features import named
from emlrp.instance.parts import Floats
from emlrp.instance.planning import planning
from emlrp.objective import Objective
from emlrp.program import Program
from emlrp.solvers import registry
from emlrp.solvers.protocol import Solver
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


class TwoEchelon(Family):
    """Depots and vehicles whose `echelon` is `upper` are hubs and their vehicles.

    As one problem, the objective is cost, arrival or a weighted sum. With `bilevel`, a leader
    chooses stations, upper trips and supplies for the least total arrival time, knowing that a
    follower will route the local vehicles at least cost.

    With scenarios, the stations are chosen first, and the trips of both echelons in each scenario.
    """

    kind = "echelons"
    features = Family.features - named("STOCK EARLIEST SHORTAGE_PRICES")
    plan_type: type = EchelonPlan  # type: ignore[misc]  # it depends on the case

    def __init__(
        self,
        instance: Instance,
        objective: str | Mapping[str, float] | None = None,
        uncertainty: Spec = None,
        *,
        bilevel: bool = False,
    ) -> None:
        goal = Objective.parse(objective or ("arrival" if bilevel else "cost"))
        super().__init__(instance, objective=str(goal), uncertainty=uncertainty, bilevel=bilevel)
        if bilevel and goal != Objective(arrival=1):
            raise InputError(f"a bilevel leader minimises arrival, not {goal}")
        planned, attitude, _ = planning(instance, uncertainty)
        if goal.latest or isinstance(attitude.demand, Budget):
            what = "the objective latest" if goal.latest else attitude.demand
            raise Refused(f"the two-echelon model cannot take {what}")
        self.terms = terms_of(instance, planned, goal, bilevel)
        self.attitude = attitude.scenarios
        self._optima: Floats | None = None
        self.plan_type = EchelonPlan if self.attitude is None else EchelonScenarioPlan
        self.notes.append(_RULES if self.attitude is None else _SCENARIO_RULES)

    def program(self) -> Program:
        if self.terms.bilevel:
            raise Refused(
                "the bilevel form is not one program. Solve it by auto, exhaustive or ga."
            )
        if self.attitude is not None:
            raise Refused("two echelons with scenarios are solved by scenario, not as one program")
        return Formulation(self.terms, Run()).program

    def review(self, plan: Any) -> Review:
        if self.attitude is None:
            return EchelonReview(self.terms, plan)
        return EchelonScenarioReview(self.terms, self.attitude, plan, self._scenario_optima())

    def plan_from(self, record: Any, reader: Reader) -> EchelonPlan | EchelonScenarioPlan:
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

    def passes_start_to(self, method: str) -> bool:
        return method == "ga" and self.attitude is None

    def search(self, method: Solver, run: Run, start: EchelonPlan | None) -> Found:
        terms, name = self.terms, registry.name_of(method)
        if terms.bilevel and name not in ("auto", "exact", "exhaustive", "ga"):
            raise Refused(f"{name} cannot solve the bilevel form. Use auto, exhaustive or ga.")
        if terms.bilevel and start is not None:
            raise Refused("the bilevel form takes no start, since its routes are the follower's")
        if self.attitude is None:
            return solve(terms, method, run, start)
        tree = ScenarioTree(terms, self.attitude, method, run)
        found = tree.search()
        if found.plan is not None and isinstance(self.attitude, Regret):
            self._optima = tree.optima
            found = replace(found, notes=(_UNPROVED_OPTIMA,) * (not tree.optima_proved))
        return found

    def _scenario_optima(self) -> Floats:
        """Under regret, each scenario's own least unmet weight and objective. Otherwise zeros."""
        assert self.attitude is not None
        if self._optima is None:
            tree = ScenarioTree(self.terms, self.attitude, registry.create("auto"), Run())
            if isinstance(self.attitude, Regret):
                tree.root()
            self._optima = tree.optima
        return self._optima
