"""Methods that trace a front: epsilon-constraint, and weighted sums."""

import math
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any

import numpy as np

from emlrp.checker import Verdict, check
from emlrp.instance.goals import Loss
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
from emlrp.solvers.run import Run, share_of
from emlrp.studies.front import efficient, weight_delivered
from emlrp.studies.series import Series

STEP = 1e-6  # a plan must be better by this share to count as another point
_CONTINUOUS_STEP = 0.02  # likewise, where the front has no gaps
_POINTS = 8  # solves for a front that is not traced exactly
_MOST_EXACT_POINTS = 60
_TIE_BREAK = 1e-4  # the weight of the goal that only breaks ties at an end of the front


@dataclass
class Candidates:
    """The plans that a method found for a front. Some may be dominated."""

    plans: list[Plan] = field(default_factory=list)
    complete: bool = False  # they include the case's whole front


def against_arrival(solver: ProgramSolver, model: Model, run: Run) -> Candidates:
    """Trace cost against arrival time, with whole deliveries and then, if needed, any."""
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
        found = _trace_arrival(solver, formulation, run)
        plans += found.plans
        if formulation.caveat is None and (
            plans or not whole or not model.instance.settings.shortfall
        ):
            return Candidates(plans, found.complete)
    return Candidates(plans)


def _trace_arrival(solver: ProgramSolver, formulation: Formulation, run: Run) -> Candidates:
    """Minimise cost and then arrival time, under ever lower limits on arrival time."""
    refuse_unsupported(solver, formulation.program)
    program, complete = _at_least_shortage(solver, formulation, share_of(run, 0.4))
    arrival = formulation.goals["objective"]
    goals = {"objective": formulation.goals["cost"], "arrival": arrival}
    plans: list[Plan] = []
    limited, soonest = program, math.inf
    hired = bool(formulation.scope.instance.vehicles.cost_per_hour.any())
    while True:
        stages = lexicographic_minimise(with_fixing(solver, formulation), limited, goals, run)
        if stages.values is None:
            return Candidates(plans, stages.infeasible and (complete or not plans))
        plans.append(formulation.decode(stages.values))
        complete &= stages.proved == list(goals)
        reached = float(arrival.value(stages.values)[0])
        # With hire by the hour, arrival can be traded for cost in amounts of any size.
        continuous = hired and reached > soonest - STEP * max(reached, 10)
        complete &= not continuous
        soonest = min(soonest, reached)
        soonest -= (_CONTINUOUS_STEP if continuous else STEP) * max(soonest, 10)
        limited = capped(program, "epsilon", arrival, soonest)


def _at_least_shortage(
    solver: ProgramSolver, formulation: Formulation, run: Run
) -> tuple[Program, bool]:
    """Return the program held to its least shortage, and whether that is proved least."""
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


def against_cost(model: Model, series: Series) -> Candidates:
    """Minimise deprivation under ever lower values of `max_cost` (the epsilon-constraint method).

    While each solve is proved, the next limit lies just below the last plan's cost, which gives
    the whole front. Otherwise the remaining limits are evenly spaced.
    """
    model = _by_deprivation(model)
    last = series.solve(model, 2 / _POINTS)
    plans, infeasible = [last.plan] if last.plan else [], last.status == "infeasible"
    if last.verdict is None:
        return Candidates([], infeasible)
    cost = last.verdict.spending
    # min_share ranks before deprivation, so a proved plan need not have the least deprivation.
    proved = last.status == "optimal" and not model.instance.settings.min_share
    while proved and len(plans) < _MOST_EXACT_POINTS and not series.ended:
        limit = cost - STEP * max(cost, 10)
        if limit < 0:
            return Candidates(plans, True)
        last = series.solve(_with_settings(model, max_cost=limit), 2 / _POINTS)
        if last.verdict is None:
            if last.status == "infeasible":
                return Candidates(plans, True)
            break
        plans.append(last.verdict.plan)
        cost, proved = last.verdict.spending, last.status == "optimal"
    start = None
    for step in range(1, _POINTS):  # upwards, so that each plan is a start for the next
        if series.ended:
            break
        limited = _with_settings(model, max_cost=cost * step / _POINTS)
        if plan := series.solve(limited, 1 / (_POINTS - step), start).plan:
            plans.append(start := plan)
    return Candidates(plans)


def against_weight(model: Model, series: Series) -> Candidates:
    """Minimise weighted sums of deprivation and unmet weight (Aneja and Nair's dichotomic search).

    Each sum is the one on which the two plans around the widest gap tie. Plans that no weighted
    sum favours are not found, so the front is never proved complete.
    """
    model = _by_deprivation(model)
    total = float((model.instance.sites.demand @ model.instance.items.weight).sum())
    found: list[Verdict] = []
    tried: set[tuple[Verdict, Verdict]] = set()
    shares = [_TIE_BREAK, 1 - _TIE_BREAK]
    for step in range(_POINTS):
        start = found[-1] if found else None
        if step >= len(shares):
            front = efficient(found, "weight")
            gaps = [pair for pair in pairwise(front) if pair not in tried]
            if not gaps or series.ended:
                break
            spans = {pair: _spans(*pair, total) for pair in gaps}
            tried.add(widest := max(gaps, key=lambda pair: spans[pair][0] * spans[pair][1]))
            (deprivation, weight), start = spans[widest], widest[1]
            shares.append(deprivation / (deprivation + weight))
        blended = _blended(model, shares[step], total)
        result = series.solve(blended, 1 / (_POINTS - step), start.plan if start else None)
        if result.plan is None:
            return Candidates(
                [each.plan for each in found], not found and result.status == "infeasible"
            )
        found.append(check(model, result.plan))
    return Candidates([verdict.plan for verdict in found])


def _spans(heavier: Verdict, lighter: Verdict, total: float) -> tuple[float, float]:
    """Return the differences in deprivation and in the share of all weight that is delivered."""
    weight = weight_delivered(heavier) - weight_delivered(lighter)
    return heavier.deprivation - lighter.deprivation, weight / total


def _blended(model: Model, share: float, total: float) -> Model:
    """Return the model that minimises (1 - share) * deprivation + share * unmet weight / total."""
    instance, goals = model.instance, model.instance.goals
    by_weight = instance.items.weight[:, None] / (total or 1)
    loss = Loss(goals.deprivation.ends, (1 - share) * goals.deprivation.slopes + share * by_weight)
    return model.like(replace(instance, inherited_goals=goals._replace(deprivation=loss)))


def _by_deprivation(model: Model) -> Model:
    """Return the model in which every item is unpriced, and shortage is deprivation."""
    instance = model.instance
    items = replace(instance.items, shortage_cost=np.full(len(instance.items), np.nan))
    return _with_settings(model.like(replace(instance, items=items)), shortage="deprivation")


def _with_settings(model: Model, **changes: Any) -> Model:
    instance = model.instance
    settings = replace(instance.settings, **changes)
    return model.like(replace(instance, settings=settings, inherited_goals=None))
