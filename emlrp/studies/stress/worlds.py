"""The states of the world that samples start from: the case itself, or each of its scenarios."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from emlrp.checker import ScenarioVerdict, Verdict, check
from emlrp.checker.days.ledger import drive_days
from emlrp.checker.ledger import drive
from emlrp.errors import InputError, Refused
from emlrp.instance import Instance
from emlrp.instance.parts import Bools
from emlrp.instance.planning import holding_costs, planning
from emlrp.instance.sampling import Hazards
from emlrp.instance.scenarios import NO_SCENARIOS
from emlrp.model import Model
from emlrp.plan import Plan
from emlrp.studies.stress.demand import Demand
from emlrp.studies.stress.held import Held
from emlrp.studies.stress.held_days import HeldDays
from emlrp.uncertainty import Uncertainty


@dataclass(frozen=True, eq=False)
class World:
    probability: float
    case: Instance
    attitude: Uncertainty
    plan: Plan
    failed: Bools
    demand: Demand

    @cached_property
    def hazards(self) -> Hazards:
        return Hazards(self.case)

    @cached_property
    def held(self) -> Held | HeldDays:
        planned = planning(self.case, self.attitude).instance
        if planned.horizon:
            return HeldDays(
                self.case, drive_days(planned, self.plan, None), self.demand, self.hazards
            )
        return Held(drive(planned, self.plan), self.demand, self.hazards, self.failed)


def checked(model: Model, plan: Plan) -> Verdict:
    """A plan with one set of routes is checked on the case without its scenarios."""
    if plan.revisions:
        raise Refused("stress tests a plan from the start of its day, and this one is replanned")
    if len(model.case.scenarios) and not plan.scenarios:
        model = model.like(replace(model.case, scenarios=NO_SCENARIOS))
    verdict = check(model, plan)
    if not verdict.ok:
        raise InputError(
            "the plan fails the check, so it is not tested:", *map(str, verdict.violations)
        )
    return verdict


def worlds_of(
    model: Model, verdict: Verdict, correlation: float, spread: float
) -> tuple[list[World], list[str]]:
    """The worlds, and a note on what they are."""
    case, plan, attitude = model.case, verdict.plan, Uncertainty(model.uncertainty.demand)
    if isinstance(verdict, ScenarioVerdict):
        stock = np.where(holding_costs(case) > 0, verdict.stock, case.depots.stock)
        case = replace(case, depots=replace(case.depots, stock=stock))

    def world(probability: float, state: Instance, routes: Plan, failed: Bools) -> World:
        demand = Demand(state.sites, correlation, spread)
        return World(probability, state, attitude, routes, failed, demand)

    scenarios, sound = case.scenarios, np.zeros(len(case.depots), bool)
    if not len(scenarios):
        return [world(1, case, plan, sound)], []
    plans = [plan.in_scenario(name) if plan.scenarios else plan for name in scenarios.ids]
    if "scenarios" not in case.limits:
        note = "Each sample starts from one of the case's scenarios, drawn by its probability."
        states = zip(scenarios.probability, case.in_scenarios, plans, scenarios.failed)
        return [world(*state) for state in states], [note]
    if not all(name.startswith("sample-") for name in scenarios.ids):
        raise Refused("stress cannot take scenarios that mix the case's own with sampled failures")
    # Sampled scenarios came from the same risks, which must not count twice.
    closures = np.bincount(scenarios.roads.scenario, minlength=len(scenarios))
    mildest = int(np.lexsort([closures, scenarios.failed.sum(axis=1)])[0])
    note = f"The routes held fixed are those of the mildest scenario, {scenarios.ids[mildest]}."
    return [world(1, replace(case, scenarios=NO_SCENARIOS), plans[mildest], sound)], [note]
