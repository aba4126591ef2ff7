"""The strongest proof for coverage: local search for plans, and LP bounds to branch on depots."""

import heapq
import math
from dataclasses import replace
from itertools import count

import numpy as np

from emlrp.errors import Refused
from emlrp.families.coverage.data import GA_DEFAULTS
from emlrp.families.coverage.local_search import LocalSearch
from emlrp.families.coverage.program import coverage_program, opened_in
from emlrp.families.programs import solve_program, with_plan
from emlrp.families.relaxation import Relaxation
from emlrp.instance.parts import Bools, Floats
from emlrp.program import Program
from emlrp.solvers import registry
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run
from emlrp.solvers.shares import share_of
from emlrp.tolerances import PROOF_TOLERANCE

_OWN_NODES = 300  # beyond them, a MILP solver's cuts earn their time
_MOST_CHANCES = 30_000  # beyond them the exact program's LPs are too slow to help
_PROOF_SECONDS = 60.0  # when no limit is given


def prove(search: LocalSearch, run: Run, start: Bools | None) -> ModelOutcome:
    """The best set of depots is left in the search."""
    search.improved(np.zeros(len(search.cost), bool) if start is None else start)
    if run.time_limit == math.inf and run.iterations is None:
        run = share_of(run, 1, _PROOF_SECONDS)
    reach = search.reach
    even = len(np.unique(reach.available[reach.cover.indices])) < 2
    exact = even or reach.cover.nnz * reach.gain.shape[1] <= _MOST_CHANCES
    try:
        program = coverage_program(search.data, reach, exact)
    except Refused:
        return _bred(search, run, ModelOutcome(status="feasible"))
    found = _branch(search, program, share_of(run, 0.4))
    if found.status != "feasible" or run.must_stop():
        return found
    if not exact:
        return _bred(search, run, found)
    found = _bred(search, replace(share_of(run, 0.4), iterations=30), found)
    outcome = solve_program(registry.create("highs"), program, run, _values(search, program, run))
    if outcome.values is not None:
        search.improved(opened_in(outcome.values, search.data))
    bounds = [bound for bound in (found.bound, outcome.bound) if bound is not None]
    return with_plan(outcome, None, bound=max(bounds, default=None))


def _bred(search: LocalSearch, run: Run, found: ModelOutcome) -> ModelOutcome:
    from emlrp.families.coverage.search import by_genetics

    quest = by_genetics(search, run, search.best, GA_DEFAULTS)
    run.record("ga", "search")
    return replace(found, stopped_by=quest.stopped_by or "finished")


def _branch(search: LocalSearch, program: Program, run: Run) -> ModelOutcome:
    """Best first. Each LP is rounded and improved, and its reduced costs settle other depots."""
    relaxed, depots, order = Relaxation(program, run), np.arange(len(search.cost)), count(1)
    waiting = [(-math.inf, 0, program.lower[depots], program.upper[depots])]
    nodes, most = 0, min(_OWN_NODES, run.iterations or _OWN_NODES)
    while waiting and waiting[0][0] < _cutoff(search) and nodes < most:
        *_, lower, upper = waiting[0]
        relaxed.bound(depots, lower, upper)
        if (solved := relaxed.solve()) is None:
            break
        heapq.heappop(waiting)
        nodes += 1
        if solved.value >= _cutoff(search):
            continue
        level, reduced = solved.values[depots], solved.reduced_costs[depots]
        search.improved(level > 0.5)
        run.report(
            search.value if search.best is not None else None,
            _least(waiting, solved.value, search),
        )
        settled = (solved.value + abs(reduced) >= _cutoff(search)) & (lower < upper)
        lower, upper = (
            np.where(settled & (reduced < 0), 1, lower),
            np.where(settled & (reduced > 0), 0, upper),
        )
        if solved.value < _cutoff(search):
            for child in _children(search, level, lower, upper):
                heapq.heappush(waiting, (solved.value, next(order), *child))
    stats, bound = {"nodes": nodes}, _least(waiting, math.inf, search)
    if bound < _cutoff(search):
        return ModelOutcome(
            status="feasible", stopped_by=run.must_stop() or "iterations", bound=bound, stats=stats
        )
    return ModelOutcome(
        status="infeasible" if search.best is None else "optimal",
        objective=search.value,
        stats=stats,
    )


def _children(
    search: LocalSearch, level: Floats, lower: Floats, upper: Floats
) -> list[tuple[Floats, Floats]]:
    if not (free := lower < upper).any():
        search.improved(lower > 0)
        return []
    here = np.arange(len(level)) == np.where(free, np.minimum(level, 1 - level), -1).argmax()
    return [(np.where(here, 1, lower), upper), (lower, np.where(here, 0, upper))]


def _cutoff(search: LocalSearch) -> float:
    value = search.value
    if value == math.inf:
        return value
    whole = search.data.share is not None and not (search.data.price % 1).any()
    return value - max(PROOF_TOLERANCE / 2 * abs(value), 1 - 1e-4 if whole else 0)


def _least(waiting: list, bound: float, search: LocalSearch) -> float:
    return min(waiting[0][0] if waiting else math.inf, bound, search.value)


def _values(search: LocalSearch, program: Program, run: Run) -> Floats | None:
    """The program's values for the best set, as a start."""
    if search.best is None:
        return None
    lower, upper, size = program.lower.copy(), program.upper.copy(), len(search.best)
    lower[:size] = upper[:size] = search.best
    fixed = replace(program, lower=lower, upper=upper)
    return solve_program(
        registry.create("highs"), fixed, replace(run, trace=[], on_progress=None)
    ).values
