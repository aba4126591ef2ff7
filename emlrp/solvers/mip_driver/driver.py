"""How a program solver solves a model.

Whole deliveries come first, as that program is small and often covers the case. If it does not,
a relaxation may still prove its plan optimal. Only then are splits and shortage formulated.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from emlrp.checker import check
from emlrp.errors import Refused
from emlrp.instance.features import EXPRESSIONS
from emlrp.model import Model
from emlrp.model.formulation import Formulation, formulate, plainly_too_large, too_large
from emlrp.model.scope import Scope, TooLarge, refuse_too_many_loads
from emlrp.model.trip_graph import CAPPED_TRIPS
from emlrp.plan import Plan
from emlrp.solvers.mip_driver import conflicts
from emlrp.solvers.mip_driver.greedy import greedy_plan
from emlrp.solvers.mip_driver.incumbent import Incumbent
from emlrp.solvers.mip_driver.reduced_cost_fixing import with_fixing
from emlrp.solvers.mip_driver.relaxations import Relaxations, filter_routes, short_cuts_may_prove
from emlrp.solvers.mip_driver.stages import lexicographic_minimise
from emlrp.solvers.mip_driver.warm_start import ShortageBound, first_solution, shortage_bound
from emlrp.solvers.protocol import ModelOutcome, ProgramSolver, is_assisted
from emlrp.solvers.refusals import refuse_unsupported
from emlrp.solvers.run import Run, share_of

# With a plan in hand and no limit given, this long is spent on steps that may prove nothing.
_DEFAULT_SECONDS = 30.0
_TIME_IS_UP = f"A proof was sought for {_DEFAULT_SECONDS:.0f} s. A time limit allows more."
_TINY = 8  # sites
_GREEDY_SECONDS = 0.5


def solve_model(
    solver: ProgramSolver, model: Model, run: Run, start: Plan | None = None
) -> ModelOutcome:
    """Solve a model by a method for programs.

    Raises:
        Refused: if the case is too large to formulate, and there is no start to return.
    """
    refuse_too_many_loads(model.instance)
    if model.instance.horizon:
        return _solve_days(solver, model, run, start).outcome()
    if start is None and _plainly_too_large(model):
        raise too_large(model)
    if len(model.instance.scenarios):
        from emlrp.solvers.mip_driver import extensive_form

        return extensive_form.solve_model(solver, partial(solve_model, solver), model, run, start)
    return _solve_in_steps(solver, model, run, start).outcome()


def _plainly_too_large(model: Model) -> bool:
    """Return whether even the smallest program of the model, or of a scenario, would not fit."""
    if len(model.instance.scenarios):
        scenarios = range(len(model.instance.scenarios))
        return any(_plainly_too_large(model.in_scenario(k)) for k in scenarios)
    whole = Scope(model, whole=True)
    return plainly_too_large(whole if whole.may_suffice else Scope(model))


def _solve_days(solver: ProgramSolver, model: Model, run: Run, start: Plan | None) -> Incumbent:
    from emlrp.solvers.mip_driver.days import solve_days

    found = Incumbent(model, run)
    if start is not None:
        found.offer(start)
    endless = run.time_limit == math.inf and run.iterations is None
    solve_days(solver, found, share_of(run, 1, _DEFAULT_SECONDS) if endless else run)
    if endless and found.stopped_by == "time_limit" and not found.settled:
        found.notes.append(_TIME_IS_UP)
    return found


def _solve_in_steps(solver: ProgramSolver, model: Model, run: Run, start: Plan | None) -> Incumbent:
    found = Incumbent(model, run)
    if start is not None:
        found.offer(start)
    relaxed = Relaxations(partial(_solve_in_steps, solver, start=None))
    # The relaxed models change distances, shipments and times, which expressions may name.
    relaxes = solver.supports.proves and not model.features & EXPRESSIONS
    if relaxes:
        relaxed.without_trip_rules(found, run)
    if not (found.settled or _try_whole_deliveries(solver, found, run)):
        steps: list[Callable[[Incumbent, Run], None]] = [partial(_try_any_deliveries, solver)]
        if relaxes:
            steps = [
                relaxed.without_capacities,
                relaxed.without_time_limits,
                *steps,
                partial(_try_under_a_ceiling, solver),
                relaxed.with_short_cuts,
            ]
        part = _with_default_limit(found)
        for step in steps:
            if not (found.settled or part.must_stop()):
                step(found, part)
        found.stopped_by = part.must_stop() or found.stopped_by
        if part is not run and found.stopped_by == "time_limit" and not found.settled:
            found.notes.append(_TIME_IS_UP)
    if not (found.plan or found.conflict) and model.constraints:
        found.conflict = conflicts.among_constraints(solver, model, run)
    return found


def _with_default_limit(found: Incumbent) -> Run:
    run = found.run
    endless = run.time_limit == math.inf and run.iterations is None
    return (
        replace(run, time_limit=found.began + _DEFAULT_SECONDS) if endless and found.plan else run
    )


def _try_whole_deliveries(solver: ProgramSolver, found: Incumbent, run: Run) -> bool:
    """Solve with one stop at each site. Return whether no other program could prove more."""
    model = found.model
    scope = _scope(solver, found, share_of(run, 0.5), whole=True)
    if not scope.may_suffice:
        return False
    try:
        formulation = formulate(scope)
    except TooLarge:
        if found.plan or run.interrupt.is_set():
            found.doubt = None if run.must_stop() else "the case is too large to formulate"
            return True
        raise too_large(model) from None
    _offer_greedy_plan(solver, found)
    shortfall, proves = model.instance.settings.shortfall, solver.supports.proves
    exact = formulation.caveat is None
    decisive = (exact and (proves or not shortfall)) or (formulation.name == "arcs" and proves)
    part = share_of(run if exact else _with_default_limit(found), 1 if decisive else 0.7)
    _attempt(solver, found, formulation, part, ShortageBound())
    if not proves:
        return found.meets_need or (exact and not shortfall)
    return exact and (found.meets_need or not shortfall)


def _try_any_deliveries(
    solver: ProgramSolver, found: Incumbent, run: Run, only_exact: bool = False
) -> None:
    scope = _scope(solver, found, share_of(run, 0.4), full=found.meets_need)
    try:
        if plainly_too_large(scope):
            raise TooLarge
        shortage = shortage_bound(solver, scope, run)
        scope = _narrowest(solver, found, scope, shortage, run)
        if found.settled or (scope.routes is not None and not scope.routes.any()):
            return
        building = share_of(run, 0.4)
        formulation = formulate(replace(scope, must_stop=building.must_stop))
        found.stopped_by = building.must_stop() or found.stopped_by
        _offer_greedy_plan(solver, found)
        only_exact |= formulation.name == "arcs" and found.meets_need
        if not (only_exact and formulation.caveat):
            _attempt(
                solver,
                found,
                formulation,
                share_of(run, 0.6 if short_cuts_may_prove(scope) else 1),
                shortage,
            )
    except TooLarge:
        if not (found.plan or found.stats or run.interrupt.is_set()):
            raise too_large(found.model) from None
    except Refused as refusal:
        if not found.plan:
            raise
        found.notes.append(f"Split or partial deliveries were not searched: {refusal}")


def _try_under_a_ceiling(solver: ProgramSolver, found: Incumbent, run: Run) -> None:
    """Try again if the number of trips was a guess, as the best plan's objective may bound it."""
    if found.doubt == CAPPED_TRIPS and found.plan:
        _try_any_deliveries(solver, found, run, only_exact=True)


def _narrowest(
    solver: ProgramSolver, found: Incumbent, scope: Scope, shortage: ShortageBound, run: Run
) -> Scope:
    """Return the scope without the plans that are worse than one with the least shortage."""
    if shortage.least is not None and not shortage.reached_by(scope, found.verdict):
        formulation = formulate(scope)
        _offer_greedy_plan(solver, found)
        values = first_solution(solver, formulation, found.plan, shortage.floors, run)
        if values is None or not shortage.reached_by(
            scope, found.offer(formulation.decode(values))
        ):
            return scope
    if found.verdict and (scope.full or shortage.reached_by(scope, found.verdict)):
        part = share_of(run, 0.8)
        uncapped = getattr(solver, "visits_all", False) or found.model.objective.is_expression
        ceiling = math.inf if uncapped else found.verdict.objective
        scope = replace(scope, least=shortage.least, ceiling=ceiling, must_stop=part.must_stop)
        if is_assisted(solver):
            scope = replace(
                scope, routes=filter_routes(solver, found, scope, shortage.floors, part)
            )
    return scope


def _offer_greedy_plan(solver: ProgramSolver, found: Incumbent) -> None:
    """Give an assisted method the greedy plan, as it can take long to find a good one."""
    scope, supports = Scope(found.model), solver.supports
    helped = is_assisted(solver) and supports.proves and supports.warm_start
    if helped and len(scope.sites) > _TINY and not found.plan:
        plan = greedy_plan(scope, found.run.at_least(_GREEDY_SECONDS))
        if check(found.model, plan).ok:
            found.greedy = found.offer(plan)
            found.run.record("greedy", "make a first plan", found.objective)
            found.run.report(found.objective)


def _scope(solver: ProgramSolver, found: Incumbent, run: Run, **limits: Any) -> Scope:
    discrete = not solver.supports.continuous
    return Scope(found.model, discrete=discrete, must_stop=run.must_stop, **limits)


def _attempt(
    solver: ProgramSolver,
    found: Incumbent,
    formulation: Formulation,
    run: Run,
    shortage: ShortageBound,
) -> None:
    scope, exact = formulation.scope, formulation.caveat is None
    covers_case = exact and not (scope.whole and scope.instance.settings.shortfall)
    bounds_hold = exact and (covers_case or found.meets_need) and scope.routes is None
    listen = partial(found.hear, bounds_hold=bounds_hold)
    if reason := run.must_stop():
        found.stopped_by = reason
        return
    refuse_unsupported(solver, formulation.program)
    floors = shortage.floors if scope.may_go_short else []
    start = first_solution(solver, formulation, found.plan, floors, run)
    program, goals = formulation.program, formulation.goals
    stages = lexicographic_minimise(
        with_fixing(solver, formulation),
        program,
        goals,
        run,
        start,
        listen,
        floors,
        least=found.least,
    )
    found.take(formulation, stages)
    if stages.infeasible and covers_case and not found.plan:
        found.conflict = conflicts.explain(solver, formulation.program, run)
