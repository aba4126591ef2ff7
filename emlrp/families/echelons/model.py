"""The two-echelon model, and which method does what with it."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.errors import InputError, Refused
from emlrp.families.base.family import Family, Found
from emlrp.families.base.goals import minimise
from emlrp.families.base.saved import Reader
from emlrp.families.echelons.bilevel import lead
from emlrp.families.echelons.formulation import Formulation
from emlrp.families.echelons.plan import EchelonPlan, plan_of
from emlrp.families.echelons.review import EchelonReview
from emlrp.families.echelons.terms import terms_of
from emlrp.families.echelons.tours import OutOfTime, TooLarge
from emlrp.instance import Instance
from emlrp.instance.features import named
from emlrp.instance.planning import planning
from emlrp.objective import Objective
from emlrp.program import Program
from emlrp.solvers import registry
from emlrp.solvers.protocol import Solver
from emlrp.solvers.run import Run
from emlrp.solvers.shares import share_of
from emlrp.solvers.totals import supply_proof
from emlrp.uncertainty import Budget, Spec
from emlrp.wording import exact, listed

_FEW_SITES, _FEW_STATIONS = 10, 6  # `auto` tries for a proof
_PROOF_SECONDS = 20.0
_RULES = (
    "Each vehicle makes one trip, each station is supplied in one call, and each site that can "
    "be reached gets all that it needs in one visit."
)
_NO_PLAN = "No choice of stations and trips keeps every capacity, fleet size and deadline."


class TwoEchelon(Family):
    """Depots and vehicles whose `echelon` is `upper` are hubs and their vehicles.

    As one problem, the objective is cost, arrival or a weighted sum. With `bilevel`, a leader
    chooses stations, upper trips and supplies for the least total arrival time, knowing that a
    follower will route the local vehicles at least cost.
    """

    kind = "echelons"
    features = Family.features - named("SCENARIOS STOCK EARLIEST SHORTAGE_PRICES")
    plan_type = EchelonPlan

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
        self.notes.append(_RULES)

    def program(self) -> Program:
        if self.terms.bilevel:
            raise Refused(
                "the bilevel form is not one program. Solve it by auto, exhaustive or ga."
            )
        return Formulation(self.terms, Run()).program

    def review(self, plan: EchelonPlan) -> EchelonReview:
        return EchelonReview(self.terms, plan)

    def plan_from(self, record: Any, reader: Reader) -> EchelonPlan:
        routes, supply = (
            tuple(
                reader.route(route, f"{key} {n}")
                for n, route in enumerate(reader.member(record, key, list, "the plan"), 1)
            )
            for key in ("routes", "supply")
        )
        opened = tuple(map(str, reader.member(record, "open", list, "the plan")))
        return EchelonPlan(open=opened, routes=routes, supply=supply)

    def passes_start_to(self, method: str) -> bool:
        return method == "ga"

    def search(self, method: Solver, run: Run, start: EchelonPlan | None) -> Found:
        terms, name = self.terms, registry.name_of(method)
        if terms.bilevel and name not in ("auto", "exact", "exhaustive", "ga"):
            raise Refused(f"{name} cannot solve the bilevel form. Use auto, exhaustive or ga.")
        if terms.bilevel and start is not None:
            raise Refused("the bilevel form takes no start, since its routes are the follower's")
        if reason := self._why_impossible():
            return Found(status="infeasible", notes=(reason,))
        sites = int(terms.local.sites.demand.any(axis=1).sum())
        if not sites:
            idle = plan_of(terms, (), ())
            return (
                Found(status="optimal", plan=idle)
                if self.review(idle)
                else Found(status="infeasible", notes=(_NO_PLAN,))
            )
        if name not in ("auto", "ga"):
            return self._exactly(method, run)
        found = Found(status="unknown")
        if name == "auto" and sites <= _FEW_SITES and terms.supplied.sum() <= _FEW_STATIONS:
            found = self._attempt(method, run)
        if found.status in ("optimal", "infeasible") or (found.plan and run.must_stop()):
            return found
        from emlrp.families.echelons.hybrid import search

        first = None if terms.bilevel else found.plan or start
        searched = search(method if name == "ga" else registry.create("ga"), terms, run, first)
        plans = [self.review(plan) for plan in (found.plan, searched.plan) if plan and found.plan]
        best = min(plans, key=lambda review: review.rank).plan if plans else searched.plan
        return replace(
            searched,
            plan=best,
            bound=found.bound,
            stats=({"chose": "ga"} if name == "auto" else {}) | searched.stats,
        )

    def _attempt(self, method: Solver, run: Run) -> Found:
        limit = _PROOF_SECONDS if run.time_limit == math.inf else math.inf
        try:
            return self._exactly(method, share_of(run, 0.6, limit))
        except TooLarge:
            return Found(status="unknown")

    def _exactly(self, method: Solver, run: Run) -> Found:
        try:
            found = lead(self.terms, run) if self.terms.bilevel else self._by_program(method, run)
        except OutOfTime:
            return Found(status="unknown", stopped_by=run.must_stop() or "time_limit")
        return replace(found, notes=(_NO_PLAN,)) if found.status == "infeasible" else found

    def _by_program(self, method: Solver, run: Run) -> Found:
        formulation = Formulation(self.terms, run)
        stages = minimise(method, formulation.program, formulation.goals, run)
        if stages.infeasible:
            return Found(status="infeasible")
        return Found(
            status="optimal" if stages.proved else "feasible",
            stopped_by=stages.stopped_by,
            bound=stages.bound,
            plan=None if stages.values is None else formulation.decode(stages.values),
            stats=stages.stats,
            notes=stages.notes,
        )

    def _why_impossible(self) -> str | None:
        terms, names = self.terms, np.array(self.instance.sites.names)
        if terms.cut_off.any() and not self.instance.settings.shortfall:
            return f"No open way leads through a station to {listed(names[terms.cut_off])}."
        fleet, hubs = self.instance.vehicles, self.instance.depots.capacity[terms.hub]
        rows = list({row for row, _ in terms.bases})
        most = min(hubs.sum(), float(fleet.count[rows] @ fleet.capacity[rows]))
        if terms.weight.sum() > most * (1 + 1e-9):
            needed = exact(terms.weight.sum())
            return f"The sites need a weight of {needed}, and the hubs can send {exact(most)}."
        proof = supply_proof(terms.local) if terms.weight.any() else None
        return proof and f"Every site in reach must be served in full, and {proof}."
