"""Driving the compiled visit of every combination of a pure 0-1 program."""

import math
from dataclasses import replace

import numpy as np

from emlrp.program import Program
from emlrp.solvers.enumeration import arrays
from emlrp.solvers.enumeration.groups import Groups
from emlrp.solvers.enumeration.kernels.visit import LEVEL, NOTHING, TALLY, Odometer, visit
from emlrp.solvers.protocol import ProgramOutcome, Status
from emlrp.solvers.run import Run, StoppedBy

WORK_PER_CALL = 30_000_000


def visit_all(program: Program, groups: Groups, run: Run, skipping: bool) -> ProgramOutcome:
    """If `skipping`, go back once a row is too high for good. `run.iterations` counts visits."""
    others = np.delete(np.arange(len(program.row_lower)), groups.rows)  # the groups always hold
    program = replace(
        program,
        matrix=program.matrix[others],
        row_lower=program.row_lower[others],
        row_upper=program.row_upper[others],
    )
    scales = arrays.row_scales(program)
    problem, domain = arrays.lay_out(program, scales)
    size = len(program.cost)
    base = domain.lower[:size]  # fixed variables at their values, and free ones at 0
    odometer = _odometer(program, groups)
    odometer.totals[:] = program.matrix @ base * scales
    odometer.lower[:] = (domain.lower - problem.tolerance)[size:]
    odometer.upper[:] = (domain.upper + problem.tolerance)[size:]
    if skipping:
        group = np.repeat(np.arange(len(odometer.start) - 1), np.diff(odometer.start))
        real = odometer.variable != NOTHING
        falls = (program.matrix[:, odometer.variable[real]] < 0).tocoo()
        odometer.last_fall[:] = -1
        np.maximum.at(odometer.last_fall, falls.row, group[real][falls.col])
    outside = (odometer.totals < odometer.lower) | (odometer.totals > odometer.upper)
    odometer.levels["broken"][0] = outside.sum() + (base > domain.upper[:size]).sum()
    odometer.levels["cost"][0] = program.value(base)
    tally, most = odometer.tally[0], 2**62 if run.iterations is None else run.iterations
    best: float | None = None
    stopped_by: StoppedBy | None = None
    while tally["depth"] >= 0 and not (stopped_by := stopped_by or run.must_stop()):
        visit(problem, odometer, WORK_PER_CALL, most)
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
        values=None if best is None else base + odometer.best,
        stats={"visited": int(tally["visited"]), "feasible": int(tally["feasible"])},
    )


def _odometer(program: Program, groups: Groups) -> Odometer:
    """Loose variables come first, each as a group whose options are nothing and itself."""
    loose, height = len(groups.loose), len(program.row_lower)
    count = loose + len(groups.start) - 1
    pairs = np.column_stack([np.full(loose, NOTHING), groups.loose]).ravel()
    variable = np.concatenate([pairs, groups.members], dtype=np.int64)
    masks = np.zeros((len(variable), count // 64 + 1), np.uint64)
    covers = groups.covers.tocoo()
    bits = (covers.col + loose).astype(np.uint64)
    np.bitwise_or.at(masks, (covers.row + 2 * loose, bits // 64), np.uint64(1) << bits % 64)
    return Odometer(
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
