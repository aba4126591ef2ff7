"""Planning the routes anew, from the same depots, once a sample is known."""

from dataclasses import dataclass, replace

import numpy as np

from emlrp.checker import check
from emlrp.constraint import Constraint
from emlrp.instance import Instance, apply_events
from emlrp.instance.apply_events import with_horizon
from emlrp.instance.parts import Bools, Floats
from emlrp.instance.sampling import Hazards
from emlrp.model import Model
from emlrp.objective import Objective
from emlrp.plan import Plan
from emlrp.solvers import vetting
from emlrp.solvers.ga import Genetic
from emlrp.solvers.run import Run
from emlrp.studies.stress.simulation import need_profiles


@dataclass(frozen=True, eq=False)
class RerouteTask:
    case: Instance
    objective: Objective
    constraints: list[Constraint]
    plan: Plan
    demand: Floats  # site x item
    failing: Bools  # by hazard
    iterations: int
    number: int


def reroute(task: RerouteTask) -> tuple[Floats, float, float]:
    """Return the unmet need, cost and deprivation. With no plan at all, nothing is delivered."""
    case = apply_events.with_demand(apply_events.allowing_shortage(task.case), task.demand)
    if case.horizon:
        daily, waiting = (profile * task.demand for profile in need_profiles(task.case))
        horizon = replace(case.horizon, daily=daily, waiting=waiting)
        case = with_horizon(case, replace(horizon, waiting_low=waiting, waiting_high=waiting))
    opened = np.isin(case.depots.ids, task.plan.open)
    depots = replace(case.depots, locked_open=opened, locked_closed=~opened)
    case = replace(case, depots=depots, inherited_goals=None)
    model = Model(Hazards(task.case).applied(case, task.failing), task.objective)
    model.constraints = task.constraints
    run = Run(iterations=task.iterations, seed=task.number)
    found = Genetic().solve_model(model, run, task.plan).plan
    verdict = check(model, found or Plan(task.plan.open, ()))
    if found:
        vetting.require_valid("ga", [str(violation) for violation in verdict.violations])
    return verdict.ledger.unmet, verdict.cost, verdict.deprivation
