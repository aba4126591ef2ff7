"""Methods that trace a front: epsilon-constraint, and weighted sums."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from emlrp.checker import Verdict, check
from emlrp.instance.goals import Loss, ShortageGoals
from emlrp.instance.parts import Floats
from emlrp.model import Model
from emlrp.model.extensive import Extensive, formulate_all, scenario_scopes
from emlrp.model.formulation import Formulation
from emlrp.model.scope import Scope, TooLarge
from emlrp.objective import Objective
from emlrp.plan import Plan
from emlrp.program import Program
from emlrp.program.builder import capped
from emlrp.program.expression import Linear
from emlrp.solvers.mip_driver.reduced_cost_fixing import with_fixing
from emlrp.solvers.mip_driver.stages import held, lexicographic_minimise
from emlrp.solvers.mip_driver.warm_start import first_solution, shortage_bound
from emlrp.solvers.protocol import ProgramSolver
from emlrp.solvers.refusals import refuse_unsupported
from emlrp.solvers.run import Run, share_of
from emlrp.studies.front import TRADES, efficient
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


class _TradeOff(NamedTuple):
    """A program that is held to its least shortage, with its two goals."""

    solver: ProgramSolver
    program: Program
    goals: Mapping[str, Linear]  # `objective` is the total arrival time
    decode: Callable[[Floats], Plan]
    least_shortage: bool  # that shortage is proved least


def against_arrival(solver: ProgramSolver, model: Model, run: Run) -> Candidates:
    """Trace cost against arrival time, with whole deliveries and then, if needed, any.

    With scenarios, the attitude must be `expected`.
    """
    plans: list[Plan] = []
    full = False
    for whole in (True, False):
        scope = Scope(model, whole, full=full, front=True, must_stop=share_of(run, 0.5).must_stop)
        scopes = scenario_scopes(model, whole, scope) if len(model.instance.scenarios) else [scope]
        if whole and not any(each.whole and each.may_suffice for each in scopes):
            continue
        try:
            parts = formulate_all(scopes)
        except TooLarge:
            break
        if plans and any(part.caveat and part.name == "arcs" for part in parts.values()):
            break
        trade_off = _at_least_shortage(solver, model, parts, share_of(run, 0.4))
        found = _trace_arrival(trade_off, bool(model.instance.vehicles.cost_per_hour.any()), run)
        plans += found.plans
        full = bool(plans) and all(each.whole for each in scopes)
        if not any(part.caveat for part in parts.values()) and (
            plans or not whole or not model.instance.settings.shortfall
        ):
            return Candidates(plans, found.complete)
    return Candidates(plans)


def _trace_arrival(trade_off: _TradeOff, hired: bool, run: Run) -> Candidates:
    """Minimise cost and then arrival time, under ever lower limits on arrival time."""
    solver, program, totals, decode, complete = trade_off
    arrival = totals["objective"]
    goals = {"objective": totals["cost"], "arrival": arrival}
    plans: list[Plan] = []
    limited, soonest = program, math.inf
    while True:
        stages = lexicographic_minimise(solver, limited, goals, run)
        if stages.values is None:
            return Candidates(plans, stages.infeasible and (complete or not plans))
        plans.append(decode(stages.values))
        complete &= stages.proved == list(goals)
        reached = float(arrival.value(stages.values)[0])
        # With hire by the hour, arrival can be traded for cost in amounts of any size.
        continuous = hired and reached > soonest - STEP * max(reached, 10)
        complete &= not continuous
        soonest = min(soonest, reached)
        soonest -= (_CONTINUOUS_STEP if continuous else STEP) * max(soonest, 10)
        limited = capped(program, "epsilon", arrival, soonest)


def _at_least_shortage(
    solver: ProgramSolver, model: Model, parts: Mapping[int, Formulation], run: Run
) -> _TradeOff:
    """Hold a model's program, or the extensive form of its scenarios, to its least shortage."""
    form = Extensive.of(model, parts) if len(model.instance.scenarios) else parts[0]
    program, floors, start = form.program, list[float](), None
    refuse_unsupported(solver, program)
    goals = {name: goal for name, goal in form.goals.items() if name not in ("objective", "cost")}
    if goals and isinstance(form, Formulation):
        floors = shortage_bound(solver, form.scope, run).floors
        start = first_solution(solver, form, None, floors, run)
    stages = lexicographic_minimise(solver, program, goals, run, start, floors=floors)
    if stages.values is not None:
        for name, goal in goals.items():
            program = held(program, name, goal, float(goal.value(stages.values)[0]))
    solver = with_fixing(solver, form) if isinstance(form, Formulation) else solver
    return _TradeOff(solver, program, form.goals, form.decode, stages.proved == list(goals))


def against_cost(model: Model, series: Series) -> Candidates:
    """Minimise deprivation under ever lower values of `max_cost` (the epsilon-constraint method).

    While each solve is proved, the next limit lies just below the last plan's cost, which gives
    the whole front. Otherwise the remaining limits are evenly spaced, and an unproved first solve
    is continued at the end from the best plan.
    """
    model = _by_deprivation(model)
    last = series.solve(model, 2 / _POINTS)
    plans, infeasible = [last.plan] if last.plan else [], last.status == "infeasible"
    if last.verdict is None:
        return Candidates([], infeasible)
    cost, best, again = last.verdict.spending, last.verdict, last.status != "optimal"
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
        if verdict := series.solve(limited, 1 / (_POINTS - step + again), start).verdict:
            plans.append(start := verdict.plan)
            best = min(best, verdict, key=lambda each: each.deprivation)
    if again and not series.ended and (plan := series.solve(model, 1.0, best.plan).plan):
        plans.append(plan)
    return Candidates(plans)


def against_weight(model: Model, series: Series) -> Candidates:
    """Minimise weighted sums of deprivation and unmet weight."""
    model = _by_deprivation(model)
    cases = model.instance.in_scenarios or (model.instance,)
    total = max(float((case.sites.demand @ case.items.weight).sum()) for case in cases) or 1.0

    def weighted(weight: float, deprivation: float) -> Model:
        return _blended(model, weight * total / (weight * total + deprivation), total)

    def end(found: list[Verdict]) -> Model:
        return _blended(model, 1 - _TIE_BREAK if found else _TIE_BREAK, total)

    return _weighted_sums(model, series, "weight", end, weighted)


def arrival_by_weighted_sums(model: Model, series: Series) -> Candidates:
    """Minimise weighted sums of cost and arrival time, given a model that minimises arrival."""

    def weighted(cost: float, arrival: float) -> Model:
        return model.like(objective=Objective(1.0, arrival / cost))

    def end(found: list[Verdict]) -> Model:
        if not found:
            return model
        return weighted(found[0].total_arrival or 1.0, _TIE_BREAK * (found[0].cost or 1.0))

    return _weighted_sums(model, series, "arrival", end, weighted)


def _weighted_sums(
    model: Model,
    series: Series,
    trade: str,
    end: Callable[[list[Verdict]], Model],
    weighted: Callable[[float, float], Model],
) -> Candidates:
    """Search a front by Aneja and Nair's dichotomic method.

    `end` gives the model for each end of the front, from the plans found before it. `weighted`
    gives the model with a weight on each axis. Each sum is the one on which the two plans around
    the widest gap tie. Plans that no sum favours are not found, so the front is never complete.
    """
    found: list[Verdict] = []
    tried: set[tuple[Verdict, Verdict]] = set()
    for step in range(_POINTS):
        if step < 2:
            goal, start = end(found), found[-1] if found else None
        else:
            spans = {
                pair: [abs(axis.value(pair[0]) - axis.value(pair[1])) for axis in TRADES[trade]]
                for pair in pairwise(efficient(found, trade))
                if pair not in tried
            }
            if not spans or series.ended:
                break
            tried.add(widest := max(spans, key=lambda pair: math.prod(spans[pair])))
            goal, start = weighted(*spans[widest][::-1]), widest[1]
        result = series.solve(goal, 1 / (_POINTS - step), start.plan if start else None)
        if result.plan is None:
            return Candidates([v.plan for v in found], not found and result.status == "infeasible")
        found.append(check(model, result.plan))
    return Candidates([verdict.plan for verdict in found])


def _blended(model: Model, share: float, total: float) -> Model:
    """Return the model that minimises (1 - share) * deprivation + share * unmet weight / total."""
    instance, by_weight = model.instance, model.instance.items.weight[:, None] / total

    def blend(goals: ShortageGoals) -> ShortageGoals:
        ends, slopes = goals.deprivation.ends, goals.deprivation.slopes
        return goals._replace(deprivation=Loss(ends, (1 - share) * slopes + share * by_weight))

    by_scenario = tuple(blend(case.goals) for case in instance.in_scenarios)
    own = None if by_scenario else blend(instance.goals)
    return model.like(replace(instance, inherited_goals=own, inherited_scenario_goals=by_scenario))


def _by_deprivation(model: Model) -> Model:
    """Return the model in which every item is unpriced, and shortage is deprivation."""
    instance = model.instance
    items = replace(instance.items, shortage_cost=np.full(len(instance.items), np.nan))
    return _with_settings(model.like(replace(instance, items=items)), shortage="deprivation")


def _with_settings(model: Model, **changes: Any) -> Model:
    instance = model.instance
    settings = replace(instance.settings, **changes)
    changed = replace(instance, inherited_goals=None, inherited_scenario_goals=())
    return model.like(replace(changed, settings=settings))
