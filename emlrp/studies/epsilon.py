"""The exact front of a small case, by the epsilon-constraint method."""

import math
from dataclasses import dataclass, field

from emlrp.model import Model
from emlrp.model.formulation import Formulation, formulate
from emlrp.model.scope import Scope, TooLarge
from emlrp.plan import Plan
from emlrp.program import Program
from emlrp.program.builder import capped
from emlrp.solvers.mip_driver.reduced_cost_fixing import with_fixing
from emlrp.solvers.mip_driver.stages import held, lexicographic_minimise
from emlrp.solvers.mip_driver.warm_start import first_solution, shortage_bound
from emlrp.solvers.protocol import ProgramSolver
from emlrp.solvers.refusals import refuse_unsupported
from emlrp.solvers.run import Run
from emlrp.solvers.shares import share_of

STEP = 1e-6  # a plan must be better by this share to count as another point


@dataclass
class Sweep:
    plans: list[Plan] = field(default_factory=list)
    complete: bool = False  # for the case, and not just for a program


def sweep_front(solver: ProgramSolver, model: Model, run: Run) -> Sweep:
    """Whole deliveries first and then, unless that is the whole case, any deliveries."""
    plans: list[Plan] = []
    for whole in (True, False):
        scope = Scope(
            model, whole, full=bool(plans), front=True, must_stop=share_of(run, 0.5).must_stop
        )
        if whole and not scope.may_suffice:
            continue
        try:
            formulation = formulate(scope)
        except TooLarge:
            break
        if formulation.caveat and plans and formulation.name == "arcs":
            break
        found = _sweep(solver, formulation, run)
        plans += found.plans
        if formulation.caveat is None and (
            plans or not whole or not model.instance.settings.shortfall
        ):
            return Sweep(plans, found.complete)
    return Sweep(plans)


def _sweep(solver: ProgramSolver, formulation: Formulation, run: Run) -> Sweep:
    """Find the cheapest plan, the soonest at that cost, and again with a lower cap on arrival."""
    refuse_unsupported(solver, formulation.program)
    program, complete = _at_least_shortage(solver, formulation, share_of(run, 0.4))
    arrival = formulation.goals["objective"]
    goals = {"objective": formulation.goals["cost"], "arrival": arrival}
    plans: list[Plan] = []
    limited, soonest = program, math.inf
    while True:
        stages = lexicographic_minimise(with_fixing(solver, formulation), limited, goals, run)
        if stages.values is None:
            return Sweep(plans, stages.infeasible and (complete or not plans))
        plans.append(formulation.decode(stages.values))
        complete &= stages.proved == list(goals)
        soonest = min(soonest, float(arrival.value(stages.values)[0]))
        soonest -= STEP * max(soonest, 10)
        limited = capped(program, "epsilon", arrival, soonest)


def _at_least_shortage(
    solver: ProgramSolver, formulation: Formulation, run: Run
) -> tuple[Program, bool]:
    """The program held to its least shortage, and whether that is proved the least."""
    program, goals = formulation.program, formulation.operations.shortage
    if not goals:
        return program, True
    floors = shortage_bound(solver, formulation.scope, run).floors
    start = first_solution(solver, formulation, None, floors, run)
    stages = lexicographic_minimise(solver, program, goals, run, start, floors=floors)
    if stages.values is not None:
        for name, goal in goals.items():
            program = held(program, name, goal, float(goal.value(stages.values)[0]))
    return program, stages.proved == list(goals)
