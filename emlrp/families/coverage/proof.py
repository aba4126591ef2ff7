"""The strongest proof for coverage: local search for plans, and LP bounds to branch on depots."""

import heapq
import math
from dataclasses import replace
from itertools import count

import numpy as np

from emlrp.errors import Refused
from emlrp.families.base.family import Found, found_from, solve_program
from emlrp.families.base.relaxation import Relaxation
from emlrp.families.coverage.program import coverage_program, opened_in
from emlrp.families.coverage.swaps import Climber
from emlrp.families.coverage.terms import GA_DEFAULTS
from emlrp.instance.parts import Bools, Floats
from emlrp.program import Program
from emlrp.solvers import registry
from emlrp.solvers.run import Run
from emlrp.solvers.shares import share_of
from emlrp.tolerances import PROOF_TOLERANCE

_OWN_NODES = 300  # beyond them, a MILP solver's cuts earn their time
_MOST_CHANCES = 30_000  # beyond them the exact program's LPs are too slow to help
_PROOF_SECONDS = 60.0  # when no limit is given


def prove(climber: Climber, run: Run, start: Bools | None) -> Found:
    """The best set of depots is left in the climber."""
    climber.improved(np.zeros(len(climber.cost), bool) if start is None else start)
    if run.time_limit == math.inf and run.iterations is None:
        run = share_of(run, 1, _PROOF_SECONDS)
    reach = climber.reach
    even = len(np.unique(reach.available[reach.cover.indices])) < 2
    exact = even or reach.cover.nnz * reach.gain.shape[1] <= _MOST_CHANCES
    try:
        program = coverage_program(climber.terms, reach, exact)
    except Refused:
        return _bred(climber, run, Found(status="feasible"))
    found = _branch(climber, program, share_of(run, 0.4))
    if found.status != "feasible" or run.must_stop():
        return found
    if not exact:
        return _bred(climber, run, found)
    found = _bred(climber, replace(share_of(run, 0.4), iterations=30), found)
    outcome = solve_program(registry.create("highs"), program, run, _values(climber, program, run))
    if outcome.values is not None:
        climber.improved(opened_in(outcome.values, climber.terms))
    bounds = [bound for bound in (found.bound, outcome.bound) if bound is not None]
    return found_from(outcome, None, bound=max(bounds, default=None))


def _bred(climber: Climber, run: Run, found: Found) -> Found:
    from emlrp.families.coverage.search import by_genetics

    quest = by_genetics(climber, run, climber.best, GA_DEFAULTS)
    run.record("ga", "search")
    return replace(found, stopped_by=quest.stopped_by or "finished")


def _branch(climber: Climber, program: Program, run: Run) -> Found:
    """Best first. Each LP is rounded and improved, and its reduced costs settle other depots."""
    relaxed, depots, order = Relaxation(program, run), np.arange(len(climber.cost)), count(1)
    waiting = [(-math.inf, 0, program.lower[depots], program.upper[depots])]
    nodes, most = 0, min(_OWN_NODES, run.iterations or _OWN_NODES)
    while waiting and waiting[0][0] < _cutoff(climber) and nodes < most:
        *_, lower, upper = waiting[0]
        relaxed.bound(depots, lower, upper)
        if (solved := relaxed.solve()) is None:
            break
        heapq.heappop(waiting)
        nodes += 1
        if solved.value >= _cutoff(climber):
            continue
        level, reduced = solved.values[depots], solved.reduced_costs[depots]
        climber.improved(level > 0.5)
        run.report(
            climber.value if climber.best is not None else None,
            _least(waiting, solved.value, climber),
        )
        settled = (solved.value + abs(reduced) >= _cutoff(climber)) & (lower < upper)
        lower, upper = (
            np.where(settled & (reduced < 0), 1, lower),
            np.where(settled & (reduced > 0), 0, upper),
        )
        if solved.value < _cutoff(climber):
            for child in _children(climber, level, lower, upper):
                heapq.heappush(waiting, (solved.value, next(order), *child))
    stats, bound = {"nodes": nodes}, _least(waiting, math.inf, climber)
    if bound < _cutoff(climber):
        return Found(
            status="feasible", stopped_by=run.must_stop() or "iterations", bound=bound, stats=stats
        )
    return Found(
        status="infeasible" if climber.best is None else "optimal",
        objective=climber.value,
        stats=stats,
    )


def _children(
    climber: Climber, level: Floats, lower: Floats, upper: Floats
) -> list[tuple[Floats, Floats]]:
    if not (free := lower < upper).any():
        climber.improved(lower > 0)
        return []
    here = np.arange(len(level)) == np.where(free, np.minimum(level, 1 - level), -1).argmax()
    return [(np.where(here, 1, lower), upper), (lower, np.where(here, 0, upper))]


def _cutoff(climber: Climber) -> float:
    value = climber.value
    if value == math.inf:
        return value
    whole = climber.terms.share is not None and not (climber.terms.price % 1).any()
    return value - max(PROOF_TOLERANCE / 2 * abs(value), 1 - 1e-4 if whole else 0)


def _least(waiting: list, bound: float, climber: Climber) -> float:
    return min(waiting[0][0] if waiting else math.inf, bound, climber.value)


def _values(climber: Climber, program: Program, run: Run) -> Floats | None:
    """The program's values for the best set, as a start."""
    if climber.best is None:
        return None
    lower, upper, size = program.lower.copy(), program.upper.copy(), len(climber.best)
    lower[:size] = upper[:size] = climber.best
    fixed = replace(program, lower=lower, upper=upper)
    return solve_program(
        registry.create("highs"), fixed, replace(run, trace=[], on_progress=None)
    ).values
