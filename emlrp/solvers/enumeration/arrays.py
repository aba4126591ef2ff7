"""Laying a program out as the arrays that the kernels work on."""

import numpy as np
from scipy import sparse

from emlrp.program import Program
from emlrp.program.sums import definitions
from emlrp.program.switches import find_switches
from emlrp.solvers.enumeration.kernels.basis import PROGRESS, Basis
from emlrp.solvers.enumeration.kernels.domain import CHANGE, FAR, SIZES, Domain
from emlrp.solvers.enumeration.kernels.problem import Floats, Problem, Sparse
from emlrp.solvers.enumeration.kernels.tree import CHOICE, STATE, Tree
from emlrp.tolerances import FEASIBILITY, ROUNDING, SUM_ERROR

MOST_DENSE_ROWS = 1200  # above this, HiGHS's sparse simplex solves every relaxation
SHELF_DEPTH, SHELF_ROOM = 100, 16_000_000  # bases kept, and numbers in all of them


def row_scales(program: Program) -> Floats:
    """Powers of two, which round nothing, that bring each row's largest coefficient near 1."""
    largest = _by_row(np.maximum, np.abs(program.matrix.data), program.matrix)
    return np.ldexp(1.0, 1 - np.frexp(np.where(largest > 0, largest, 1.0))[1])


def whole_bounds(program: Program) -> tuple[Floats, Floats]:
    """The variables' bounds, rounded inwards where they must be whole."""
    return (
        np.where(program.whole, np.ceil(program.lower - FEASIBILITY), program.lower) + 0.0,
        np.where(program.whole, np.floor(program.upper + FEASIBILITY), program.upper) + 0.0,
    )


def lay_out(program: Program, scales: Floats) -> tuple[Problem, Domain]:
    height, size = program.matrix.shape
    matrix = program.tidy_matrix()
    matrix.data *= np.repeat(scales, np.diff(matrix.indptr))
    lower, upper = whole_bounds(program)
    limits = np.nan_to_num([program.row_lower, program.row_upper], posinf=0, neginf=0)
    exact = abs(matrix) @ ~program.whole == 0  # no LP solution enters these rows
    tolerance = np.maximum(np.abs(limits).max(axis=0) * scales, np.minimum(scales, 1))
    tolerance *= np.where(exact, ROUNDING / 2, FEASIBILITY)
    totals = -sparse.eye_array(height, format="csc")
    problem = Problem(
        cost=np.concatenate([program.cost, np.zeros(height)]),
        tolerance=np.concatenate([np.full(size, FEASIBILITY), np.maximum(tolerance, SUM_ERROR)]),
        whole=np.array(program.whole, dtype=bool),
        binary=program.whole & (lower >= 0) & (upper <= 1),
        rows=_lines(matrix),
        columns=_lines(sparse.hstack([matrix.tocsc(), totals], format="csc")),
    )
    low, high = np.clip(lower, -FAR, FAR), np.clip(upper, -FAR, FAR)
    ends = matrix.data * low[matrix.indices], matrix.data * high[matrix.indices]
    least, most = np.minimum(*ends), np.maximum(*ends)
    return problem, Domain(
        lower=np.concatenate([lower, program.row_lower * scales]),
        upper=np.concatenate([upper, program.row_upper * scales]),
        least=_by_row(np.add, least, matrix),
        most=_by_row(np.add, most, matrix),
        reach=_by_row(np.maximum, most - least, matrix) * (1 - 1e-12),
        queue=np.arange(height, dtype=np.int64),
        queued=np.ones(height, dtype=bool),
        trail=np.zeros(_trail_length(problem), CHANGE),
        sizes=np.array([(0, height)], SIZES),
    )


def slack_basis(problem: Problem) -> Basis:
    size, width = len(problem.whole), len(problem.cost)
    height = width - size
    progress = np.zeros(1, PROGRESS)
    largest = np.abs(problem.cost).max(initial=0.0) or 1.0
    progress["dual_tolerance"] = 1e-10 * min(largest, 1.0) + 1e-14 * largest
    dense, copy = height <= MOST_DENSE_ROWS, 1 + height * (height + 2)
    return Basis(
        inverse=-np.eye(height if dense else 0),
        basic=np.arange(size, width, dtype=np.int64),
        row_of=np.concatenate([np.full(size, -1), np.arange(height)], dtype=np.int64),
        edge=np.ones(height),
        x=np.zeros(width),
        side=np.ones(width),
        prices=np.zeros(height),
        reduced=np.zeros(width),
        movable=np.zeros(width, np.int64),
        pivot_row=np.zeros(width),
        pivot_column=np.zeros(height),
        nonzero=np.zeros(height, np.int64),
        wanted=np.zeros(height, np.int64),
        progress=progress,
        shelf=np.zeros((min(SHELF_DEPTH, SHELF_ROOM // copy) if dense else 0, copy)),
    )


def bare_tree(program: Program, problem: Problem) -> Tree:
    size = len(problem.whole)
    costs = np.abs(problem.cost[:size])
    state = np.zeros(1, STATE)
    state["grain"] = 0.0 if costs[~problem.whole].any() else _grain(costs)
    state["offset"] = program.offset
    state["unit"] = min(costs.max(initial=0.0) or 1.0, 1.0)
    # Fixing a switch or a sum, such as `open` or `assign`, decides many other variables too.
    rank = find_switches(program).astype(np.int64)
    rank[definitions(program, program.tidy_matrix())[1]] = 1
    return Tree(
        path=np.zeros(_trail_length(problem), CHOICE),
        state=state,
        best=np.zeros(size),
        trial=np.zeros(size),
        order=np.flatnonzero(problem.binary).astype(np.int64),
        rank=rank,
        gains=np.zeros((size + 1, 2)),
        tries=np.zeros((size + 1, 2)),
        candidates=np.zeros(size, np.int64),
        totals=np.zeros(len(problem.cost) - size),
    )


def _trail_length(problem: Problem) -> int:
    return 2 * int(problem.binary.sum() + 20 * (~problem.binary).sum()) + 10_000


def _grain(costs: Floats) -> float:
    """The largest decimal that divides every cost, or 0."""
    for power in 10.0 ** np.arange(5):
        scaled = costs * power
        whole = np.rint(scaled)
        if whole.max(initial=0.0) < 1e12 and np.allclose(scaled, whole, rtol=1e-15, atol=0):
            return float(np.gcd.reduce(whole.astype(np.int64)) / power)
    return 0.0


def _by_row(combine: np.ufunc, entries: Floats, matrix: sparse.csr_array) -> Floats:
    """Combine each row's entries. An empty row gives 0."""
    combined, filled = np.zeros(matrix.shape[0]), np.diff(matrix.indptr) > 0
    combined[filled] = combine.reduceat(entries, matrix.indptr[:-1][filled])
    return combined


def _lines(matrix: sparse.csr_array | sparse.csc_array) -> Sparse:
    return Sparse(matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data)
