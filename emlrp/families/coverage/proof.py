"""The strongest proof for coverage: local search for plans, and LP bounds to branch on depots."""

import math
from dataclasses import replace

import numpy as np

from emlrp.errors import Refused
from emlrp.families.coverage.data import GA_DEFAULTS
from emlrp.families.coverage.local_search import LocalSearch
from emlrp.families.coverage.program import coverage_program, opened_in
from emlrp.families.programs import solve_program, with_plan
from emlrp.instance.parts import Bools, Floats
from emlrp.program import Program
from emlrp.solvers import registry
from emlrp.solvers.best_first import BestFirst, branch_on
from emlrp.solvers.lp import Relaxation
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run, share_of
from emlrp.tolerances import PROOF_TOLERANCE

_OWN_NODES = 300  # after so many nodes, HiGHS takes over
_MOST_CHANCES = 30_000  # pairs of depot and need; with more, the exact LPs are too slow
_PROOF_SECONDS = 60.0  # when no limit is given


def prove(search: LocalSearch, run: Run, start: Bools | None) -> ModelOutcome:
    """Search for a proof, and leave the best set of depots in `search.best`."""
    search.improved(np.zeros(len(search.cost), bool) if start is None else start)
    if run.time_limit == math.inf and run.iterations is None:
        run = share_of(run, 1, _PROOF_SECONDS)
    reach = search.reach
    even = len(np.unique(reach.available[reach.cover.indices])) < 2
    exact = even or reach.cover.nnz * reach.gain.shape[1] <= _MOST_CHANCES
    try:
        program = coverage_program(search.data, reach, exact)
    except Refused:
        return _run_ga(search, run, ModelOutcome(status="feasible"))
    found = _branch(search, program, share_of(run, 0.4))
    if found.status != "feasible" or run.must_stop():
        return found
    if not exact:
        return _run_ga(search, run, found)
    found = _run_ga(search, replace(share_of(run, 0.4), iterations=30), found)
    outcome = solve_program(registry.create("highs"), program, run, _values(search, program, run))
    if outcome.values is not None:
        search.improved(opened_in(outcome.values, search.data))
    bounds = [bound for bound in (found.bound, outcome.bound) if bound is not None]
    return with_plan(outcome, None, bound=max(bounds, default=None))


def _run_ga(search: LocalSearch, run: Run, found: ModelOutcome) -> ModelOutcome:
    from emlrp.families.coverage.search import by_genetics

    found_by_ga = by_genetics(search, run, search.best, GA_DEFAULTS)
    run.record("ga", "search")
    return replace(found, stopped_by=found_by_ga.stopped_by)


def _branch(search: LocalSearch, program: Program, run: Run) -> ModelOutcome:
    """Branch on depots. Each LP solution is rounded and improved, and reduced costs fix depots."""
    relaxed, depots = Relaxation(program, run), np.arange(len(search.cost))
    tree = BestFirst[tuple[Floats, Floats]]()
    tree.add(-math.inf, (program.lower[depots], program.upper[depots]))
    nodes, most = 0, min(_OWN_NODES, run.iterations or _OWN_NODES)
    for inherited, (lower, upper) in tree.explore(run.must_stop, lambda: _cutoff(search)):
        relaxed.set_bounds(depots, lower, upper)
        if nodes == most or (solved := relaxed.solve()) is None:
            tree.add(inherited, (lower, upper))
            break
        nodes += 1
        if solved.value >= _cutoff(search):
            continue
        level, reduced = solved.values[depots], solved.reduced_costs[depots]
        search.improved(level > 0.5)
        run.report(
            search.value if search.best is not None else None,
            min(tree.bound, solved.value, search.value),
        )
        settled = (solved.value + abs(reduced) >= _cutoff(search)) & (lower < upper)
        lower, upper = (
            np.where(settled & (reduced < 0), 1, lower),
            np.where(settled & (reduced > 0), 0, upper),
        )
        if solved.value < _cutoff(search):
            tree.add(solved.value, *_children(search, level, lower, upper))
    stats, bound = {"nodes": nodes}, min(tree.bound, search.value)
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
    column = np.where(free, np.minimum(level, 1 - level), -1).argmax()
    return branch_on(int(column), lower, upper)


def _cutoff(search: LocalSearch) -> float:
    value = search.value
    if value == math.inf:
        return value
    whole = search.data.share is not None and not (search.data.price % 1).any()
    return value - max(PROOF_TOLERANCE / 2 * abs(value), 1 - 1e-4 if whole else 0)


def _values(search: LocalSearch, program: Program, run: Run) -> Floats | None:
    """Return the program's values for the best set, as a warm start."""
    if search.best is None:
        return None
    lower, upper, size = program.lower.copy(), program.upper.copy(), len(search.best)
    lower[:size] = upper[:size] = search.best
    fixed = replace(program, lower=lower, upper=upper)
    return solve_program(
        registry.create("highs"), fixed, replace(run, trace=[], on_progress=None)
    ).values
