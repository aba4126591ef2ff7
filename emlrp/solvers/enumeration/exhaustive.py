"""Exhaustive enumeration: every combination is visited, whatever it costs."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from emlrp.errors import Refused
from emlrp.program import Program
from emlrp.program.program import Floats
from emlrp.program.structure import without_sums
from emlrp.solvers.enumeration.depth_first import DepthFirstSearch, kernel_arrays, row_scales
from emlrp.solvers.enumeration.groups import Count, Groups
from emlrp.solvers.enumeration.kernels.domain import probe
from emlrp.solvers.enumeration.kernels.tree import EXHAUSTIVE
from emlrp.solvers.enumeration.kernels.visit import LEVEL, NOTHING, TALLY, Enumerator, visit
from emlrp.solvers.protocol import ProgramOutcome, Status
from emlrp.solvers.run import Run, StoppedBy
from emlrp.solvers.scaled import solve_scaled

SKIPPED = "Combinations were skipped only where a row forbids them, never for their cost."
FILTERED = "Combinations that a row forbids were skipped, and assist may rule out routes by cost."
STEPPING_REACH = 100  # times the limit
PROBE_RATES = (0.5, 0.5, 0.2, 0.05, 0.02, 0.005) * 20  # how often a probe sets a loose variable
MOST_PROBED = 5_000  # 0-1 variables; with more, the tree is not probed
VARIABLES_PER_VISIT = 8  # a node of the search costs as much as one visit for each 8 of these
WORK_PER_CALL = 30_000_000


def solve(
    program: Program, run: Run, start: Floats | None, limit: float, assisted: bool
) -> ProgramOutcome:
    """Visit every combination, or raise `Refused` if there are more than about `limit`."""
    choices = without_sums(program)
    method = partial(_visit, limit, FILTERED if assisted else SKIPPED)
    outcome = solve_scaled(method, choices.program, run, choices.reduce(start))
    return replace(outcome, values=choices.expand(outcome.values))


def _visit(
    limit: float, note: str, program: Program, run: Run, start: Floats | None
) -> ProgramOutcome:

    groups = Groups.of(program)
    count = groups.count()
    pure = (program.binary | (program.lower == program.upper)).all()
    if pure and count.exact and count.number <= limit:
        outcome = visit_all(program, groups, run, skipping=False)
    else:
        # Stepping through groups is far quicker than propagating, but skips less.
        grouped = pure and count.exact and len(groups.members) > len(groups.loose)
        stepping = grouped and count.number <= STEPPING_REACH * limit
        node_cost = 1.0 if stepping else max(sum(program.matrix.shape) / VARIABLES_PER_VISIT, 1)
        dfs = _affordable_search(program, groups, count, run, limit / node_cost)
        if stepping:
            outcome = visit_all(program, groups, run, skipping=True)
        else:
            dfs.offer(start)
            stopped_by = dfs.complete()
            outcome = dfs.outcome(stopped_by, {"visited": int(dfs.state["combinations"])})
        outcome = replace(outcome, notes=(note, *outcome.notes))
    return replace(outcome, stats=outcome.stats | count.stats())


def _affordable_search(
    program: Program, groups: Groups, count: Count, run: Run, most_nodes: float
) -> DepthFirstSearch:
    """Return a search of the combinations that no row forbids. Refuse if probes show too many."""

    order = np.concatenate([groups.loose, groups.members])
    small = count.exact and count.number <= most_nodes
    if not small and len(order) > MOST_PROBED:
        raise _too_many(count)
    dfs = DepthFirstSearch(program, run, EXHAUSTIVE)
    dfs.tree = dfs.tree._replace(order=order)
    ends = np.repeat(groups.start[1:], np.diff(groups.start)) + len(groups.loose)
    ends = np.concatenate([np.zeros_like(groups.loose), ends])
    generator, nodes = np.random.default_rng(0), 0.0
    for rate in PROBE_RATES:
        if small or dfs.finished or run.must_stop():
            break
        nodes += probe(dfs.problem, dfs.domain, order, ends, generator.random(len(ends)), rate)
        if nodes > most_nodes * len(PROBE_RATES):
            raise _too_many(count)
    return dfs


def _too_many(count: Count) -> Refused:
    many = count if count.number else "too many"
    return Refused(
        f"exhaustive would have to visit {many} combinations, which would take too long. "
        "Use implicit or highs, which prove an optimum without visiting them all, or ga "
        "for a large case."
    )


def visit_all(program: Program, groups: Groups, run: Run, skipping: bool) -> ProgramOutcome:
    """Visit each combination. With `skipping`, backtrack once a row cannot be satisfied."""
    others = np.delete(np.arange(len(program.row_lower)), groups.rows)  # the groups always hold
    program = replace(
        program,
        matrix=program.matrix[others],
        row_lower=program.row_lower[others],
        row_upper=program.row_upper[others],
    )
    scales = row_scales(program)
    problem, domain = kernel_arrays(program, scales)
    size = len(program.cost)
    base = domain.lower[:size]  # fixed variables at their values, and free ones at 0
    enumerator = _enumerator(program, groups)
    enumerator.totals[:] = program.matrix @ base * scales
    enumerator.lower[:] = (domain.lower - problem.tolerance)[size:]
    enumerator.upper[:] = (domain.upper + problem.tolerance)[size:]
    if skipping:
        group = np.repeat(np.arange(len(enumerator.start) - 1), np.diff(enumerator.start))
        real = enumerator.variable != NOTHING
        falls = (program.matrix[:, enumerator.variable[real]] < 0).tocoo()
        enumerator.last_fall[:] = -1
        np.maximum.at(enumerator.last_fall, falls.row, group[real][falls.col])
    outside = (enumerator.totals < enumerator.lower) | (enumerator.totals > enumerator.upper)
    enumerator.levels["broken"][0] = outside.sum() + (base > domain.upper[:size]).sum()
    enumerator.levels["cost"][0] = program.value(base)
    tally, most = enumerator.tally[0], 2**62 if run.iterations is None else run.iterations
    best: float | None = None
    stopped_by: StoppedBy | None = None
    while tally["depth"] >= 0 and not (stopped_by := stopped_by or run.must_stop()):
        visit(problem, enumerator, WORK_PER_CALL, most)
        if tally["best"] < (math.inf if best is None else best):
            best = float(tally["best"])
            run.report(best)
        if tally["depth"] >= 0 and tally["visited"] >= most:
            stopped_by = "iterations"
    status: Status = "infeasible" if best is None else "optimal"
    bound = best
    if stopped_by:
        status = "unknown" if best is None else "feasible"
        bound = program.value(np.where(program.cost < 0, domain.upper[:size], base))
    return ProgramOutcome(
        status=status,
        stopped_by=stopped_by or "finished",
        objective=best,
        bound=bound,
        values=None if best is None else base + enumerator.best,
        stats={"visited": int(tally["visited"]), "feasible": int(tally["feasible"])},
    )


def _enumerator(program: Program, groups: Groups) -> Enumerator:
    """Return the kernel's state. A variable in no group is a first group of options 0 and 1."""
    loose, height = len(groups.loose), len(program.row_lower)
    count = loose + len(groups.start) - 1
    pairs = np.column_stack([np.full(loose, NOTHING), groups.loose]).ravel()
    variable = np.concatenate([pairs, groups.members], dtype=np.int64)
    masks = np.zeros((len(variable), count // 64 + 1), np.uint64)
    covers = groups.covers.tocoo()
    bits = (covers.col + loose).astype(np.uint64)
    np.bitwise_or.at(masks, (covers.row + 2 * loose, bits // 64), np.uint64(1) << bits % 64)
    return Enumerator(
        start=np.concatenate([2 * np.arange(loose), 2 * loose + groups.start], dtype=np.int64),
        variable=variable,
        masks=masks,
        covered=np.zeros((count + 1, masks.shape[1]), np.uint64),
        levels=np.zeros(count + 1, LEVEL),
        totals=np.zeros(height),
        lower=np.zeros(height),
        upper=np.zeros(height),
        last_fall=np.full(height, count, np.int64),
        saved_rows=np.zeros(program.matrix.nnz, np.int64),
        saved_totals=np.zeros(program.matrix.nnz),
        best=np.zeros(len(program.cost), bool),
        tally=np.array([(0, 0, 0, np.inf)], TALLY),
    )
