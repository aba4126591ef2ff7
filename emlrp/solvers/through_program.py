"""How a program solver solves a model.

Whole deliveries come first, as that program is small and often covers the case. If it does not,
an easier model may still prove its plan optimal. Only then are splits and shortage formulated.
"""

import math
from contextlib import suppress
from dataclasses import replace
from functools import partial

from emlrp.checker import Verdict, check
from emlrp.errors import Refused
from emlrp.model import Model
from emlrp.model.formulation import Formulation, formulate, too_large
from emlrp.model.relaxation import with_short_cuts, without_capacities, without_time_limits
from emlrp.model.scope import Scope, TooLarge
from emlrp.plan import Plan
from emlrp.solvers import conflicts
from emlrp.solvers.findings import Findings
from emlrp.solvers.head_start import first_solution, shortage_floors
from emlrp.solvers.protocol import ModelOutcome, ProgramSolver
from emlrp.solvers.refusals import refuse_unsupported
from emlrp.solvers.run import Run
from emlrp.solvers.shares import share_of
from emlrp.solvers.sifting import sifted
from emlrp.solvers.stages import minimise_in_turn

# With a plan in hand and no limit given, this long is spent on ruling out better split plans.
_PATIENCE = 30.0
_FEW_SITES = 12  # beyond this, easier models that keep split deliveries are too hard as well


def solve_model(
    solver: ProgramSolver, model: Model, run: Run, start: Plan | None = None
) -> ModelOutcome:
    return _investigate(solver, model, run, start).outcome()


def _investigate(solver: ProgramSolver, model: Model, run: Run, start: Plan | None) -> Findings:
    found = Findings(model, run)
    if start is not None:
        found.offer(start)
    if not _try_whole_deliveries(solver, found, run):
        if found.plan and run.time_limit == math.inf and run.iterations is None:
            run = share_of(run, 1, _PATIENCE)
        for step in (
            _try_without_capacities,
            _try_without_time_limits,
            _try_any_deliveries,
            _try_with_short_cuts,
        ):
            if not (found.settled or run.must_stop()):
                step(solver, found, run)
        found.stopped_by = run.must_stop() or found.stopped_by
    if not (found.plan or found.conflict) and model.constraints:
        found.conflict = conflicts.in_outline(solver, model, run)
    return found


def _try_whole_deliveries(solver: ProgramSolver, found: Findings, run: Run) -> bool:
    """Returns whether no other program could tell more."""
    model = found.model
    scope = Scope(model, whole=True, must_stop=share_of(run, 0.5).must_stop)
    if not scope.may_suffice or (
        found.plan and not found.meets_need and not solver.supports.proves
    ):
        return False
    try:
        formulation = formulate(scope)
    except TooLarge:
        if found.plan or run.interrupt.is_set():
            return True
        raise too_large(model) from None
    shortfall, proves = model.instance.settings.shortfall, solver.supports.proves
    exact = formulation.caveat is None
    last_word = (exact and (proves or not shortfall)) or (formulation.name == "arcs" and proves)
    _attempt(solver, found, formulation, share_of(run, 1 if last_word else 0.7))
    if not proves:
        return found.meets_need or (exact and not shortfall)
    return exact and (found.meets_need or not shortfall)


def _try_without_capacities(solver: ProgramSolver, found: Findings, run: Run) -> None:
    scope = Scope(found.model)
    if not (found.meets_need and solver.supports.proves):
        return
    with suppress(Refused):
        easier = _quietly(solver, without_capacities(scope), share_of(run, 0.3))
        lost = (scope.instance.sites.demand - scope.need).sum(axis=0)[scope.priced]
        if easier.bound is not None:
            price = lost @ scope.instance.items.shortage_cost[scope.priced]
            found.raise_bound(easier.bound + scope.value(float(price), 0))
        if found.optimal:
            found.least_cost = easier.least_cost


def _try_any_deliveries(solver: ProgramSolver, found: Findings, run: Run) -> None:
    scope = Scope(found.model, full=found.meets_need, must_stop=share_of(run, 0.4).must_stop)
    if found.verdict and scope.full:
        scope = replace(scope, ceiling=found.verdict.objective)
    try:
        formulation = formulate(scope)
        if not (formulation.name == "arcs" and formulation.caveat and found.meets_need):
            _attempt(solver, found, formulation, share_of(run, 1 if scope.metric else 0.6))
    except TooLarge:
        if not (found.plan or found.stats or run.interrupt.is_set()):
            raise too_large(found.model) from None
    except Refused as refusal:
        if not found.plan:
            raise
        found.notes.append(f"Split or partial deliveries were not searched: {refusal}")


def _try_without_time_limits(solver: ProgramSolver, found: Findings, run: Run) -> None:
    scope = Scope(found.model)
    chained = any(base.mode == "chained" for base in scope.bases)
    if chained and not found.model.objective.timed and 3 < len(scope.sites) <= _FEW_SITES:
        _try_easier(solver, found, without_time_limits(found.model), share_of(run, 0.5))


def _try_with_short_cuts(solver: ProgramSolver, found: Findings, run: Run) -> None:
    scope = Scope(found.model)
    if not (scope.once or scope.metric) and len(scope.sites) <= _FEW_SITES:
        _try_easier(solver, found, with_short_cuts(found.model), run)


def _try_easier(solver: ProgramSolver, found: Findings, model: Model, run: Run) -> None:
    """Solve a relaxed model. Its bound holds if it leaves the same shortage as the best plan."""
    if not solver.supports.proves:
        return
    with suppress(Refused):
        easier = _quietly(solver, model, run)
        if easier.plan and check(found.model, easier.plan).ok:
            found.offer(easier.plan)
        found.conflict = easier.conflict
        if found.verdict and easier.verdict and _same_shortage(found.verdict, easier.verdict):
            found.raise_bound(easier.bound)
            if found.optimal and easier.least_cost is not None:
                found.least_cost = easier.least_cost


def _same_shortage(one: Verdict, other: Verdict) -> bool:
    gaps = (one.unmet_weight - other.unmet_weight, one.fair_share - other.fair_share)
    same_reach = (one.instance.reachable == other.instance.reachable).all()
    return bool(same_reach and max(map(abs, gaps)) < 1e-9)


def _quietly(solver: ProgramSolver, model: Model, run: Run) -> Findings:
    return _investigate(solver, model, replace(run, trace=[], on_progress=None), None)


def _attempt(solver: ProgramSolver, found: Findings, formulation: Formulation, run: Run) -> None:
    scope, exact = formulation.scope, formulation.caveat is None
    covers_case = exact and not (scope.whole and scope.instance.settings.shortfall)
    listen = partial(found.hear, bounds_hold=exact and (covers_case or found.meets_need))
    refuse_unsupported(solver, formulation.program)
    floors = shortage_floors(solver, formulation, run)
    start = first_solution(solver, formulation, found.plan, floors, run)
    program, goals = formulation.program, formulation.goals
    stages = minimise_in_turn(
        sifted(solver, formulation), program, goals, run, start, listen, floors
    )
    found.take(formulation, stages)
    if stages.infeasible and covers_case and not found.plan:
        found.conflict = conflicts.explain(solver, formulation.program, run)
