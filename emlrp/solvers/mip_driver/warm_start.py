"""Computes a bound on shortage and a first solution, before a program is solved."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from emlrp.checker import Verdict
from emlrp.errors import Refused
from emlrp.model import shortage
from emlrp.model.formulation import Formulation
from emlrp.model.relaxation import shipments_alone
from emlrp.model.scope import Scope
from emlrp.plan import Plan
from emlrp.program.program import Floats
from emlrp.solvers.mip_driver.stages import held, lexicographic_minimise
from emlrp.solvers.protocol import ProgramSolver
from emlrp.solvers.run import Run, share_of

_FEW_CHOICES = 30  # with no more routes or arcs than this, a first solution is easy to find
_MANY_ARCS = 5000  # with more, it is hard even where nothing is short


@dataclass(frozen=True)
class ShortageBound:
    """The shortage if goods needed no vehicles, which is a lower bound and often attained."""

    floors: list[float] = field(default_factory=list)  # the shortage goals' values
    least: Floats | None = None  # site x item: what any plan that reaches the floors delivers

    def reached_by(self, scope: Scope, verdict: Verdict | None) -> bool:
        if verdict is None or self.least is None:
            return False
        losses, met = shortage.counted_losses(scope).values(), verdict.ledger.met
        lost = [loss.value(met) - loss.value(scope.need) for loss in losses]
        unfair = len(shortage.fairness_groups(scope).members) - verdict.fair_share
        return np.allclose([*lost, unfair], self.floors, 1e-9, [*[1e-12] * len(lost), 1e-9])


def shortage_bound(solver: ProgramSolver, scope: Scope, run: Run) -> ShortageBound:
    if not (scope.may_go_short and solver.supports.proves):
        return ShortageBound()
    program, goals, shares = shipments_alone(scope)
    run = share_of(run, 0.15)
    try:
        best = lexicographic_minimise(solver, program, goals, run, task="without routes, minimise")
    except Refused:
        return ShortageBound()
    if best.values is None:
        return ShortageBound()
    floors = [float(goals[name].value(best.values)[0]) for name in best.proved]
    if len(floors) < len(goals):
        return ShortageBound(floors)
    for name, floor in zip(goals, floors):
        program = held(program, name, goals[name], floor)
    lowest = shares.value(best.values)
    for group in range(len(shares) * (len(shares) > 1)):
        goal = {"objective": shares[[group]]}
        lowest[group] = lexicographic_minimise(solver, program, goal, run, best.values).bound or 0
    site, item, group_of, _ = shortage.fairness_groups(scope)
    least = np.zeros(scope.need.shape)
    least[site, item] = np.maximum(lowest[group_of] - 1e-6, 0) * scope.need[site, item]
    return ShortageBound(floors, np.where(scope.instance.items.whole, np.ceil(least), least))


def first_solution(
    solver: ProgramSolver,
    formulation: Formulation,
    plan: Plan | None,
    floors: list[float],
    run: Run,
) -> Floats | None:
    """Return a solution with the plan's depots and routes, or else one of direct trips."""
    if not solver.supports.warm_start:
        return None
    pinned = formulation.pinned_to(plan) if plan else None
    if pinned is None and _needs_help(formulation):
        pinned = formulation.direct_trips_only()
    if pinned is None:
        return None
    goals = {name: goal for name, goal in formulation.goals.items() if name != "cost"}
    with suppress(Refused):
        part = share_of(run, 0.3, 3 if run.iterations is None else np.inf)
        return lexicographic_minimise(
            solver, pinned, goals, part, floors=floors, task="with routes fixed, minimise"
        ).values
    return None


def _needs_help(formulation: Formulation) -> bool:
    choices = len(formulation.operations.routing.choices)
    if formulation.scope.may_go_short:
        return choices > _FEW_CHOICES
    return formulation.name != "routes" and choices > _MANY_ARCS
