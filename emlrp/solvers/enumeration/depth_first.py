"""Runs the compiled depth-first search on a program, and builds the arrays that it needs."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from emlrp.errors import InputError
from emlrp.program import Program
from emlrp.program.program import Floats
from emlrp.program.structure import definitions, find_switches
from emlrp.solvers.enumeration.kernels import tree as t
from emlrp.solvers.enumeration.kernels.domain import (
    CHANGE,
    FAR,
    SIZES,
    Domain,
    Problem,
    Sparse,
)
from emlrp.solvers.enumeration.kernels.search import offer, search, settle
from emlrp.solvers.enumeration.kernels.simplex import (
    EMPTY,
    FAILED,
    PROGRESS,
    SOLVED,
    UNSOLVED,
    Basis,
)
from emlrp.solvers.enumeration.kernels.tree import CHOICE, STATE, Tree
from emlrp.solvers.lp import WarmLp
from emlrp.solvers.protocol import HIGHS_LP, ProgramOutcome, Status
from emlrp.solvers.run import Run, StoppedBy
from emlrp.tolerances import FEASIBILITY, ROUNDING, SUM_ERROR

WORK_PER_CALL = 30_000_000  # some hundredths of a second
UNLIMITED = 2**62
_LP_OUTCOMES = {"optimal": SOLVED, "infeasible": EMPTY, "stopped": UNSOLVED, "failed": FAILED}
MOST_DENSE_ROWS = 1200  # above this, HiGHS's sparse simplex solves every relaxation
SAVED_DEPTH, SAVED_ROOM = 100, 16_000_000  # bases kept, and numbers in all of them


class DepthFirstSearch:
    """A depth-first search of the whole variables, from whatever the domain is at `restart`."""

    def __init__(self, program: Program, run: Run, mode: int = t.BOUNDED) -> None:
        self.program, self.run = program, run
        self._scales = row_scales(program)
        self.problem, self.domain = kernel_arrays(program, self._scales)
        self.basis = slack_basis(self.problem)
        self.tree = empty_tree(program, self.problem)
        self.state = self.tree.state[0]
        self.state["mode"] = mode
        self.restart()
        crossed = (self.domain.lower > self.domain.upper).any()
        if crossed or not settle(self.problem, self.domain):
            self.state["verdict"] = t.EXHAUSTED

    def restart(self) -> None:
        """Forget the path and the incumbent, but keep the basis and the pseudo-costs."""
        state = self.state
        state["verdict"], state["bound"] = t.FRESH, -math.inf
        state["depth"] = state["attempts"] = state["answer"] = 0
        state["best"] = state["cutoff"] = state["abandoned"] = math.inf

    @property
    def finished(self) -> bool:
        return bool(self.state["verdict"] == t.EXHAUSTED)

    @property
    def nodes(self) -> int:
        return int(self.state["nodes"])

    @property
    def objective(self) -> float | None:
        return _finite(self.state["best"] + self.program.offset)

    @property
    def bound(self) -> float | None:
        """The least bound of the nodes that have not been searched."""
        state = self.state
        path = self.tree.path[: state["depth"]]
        least = min(state["abandoned"], path["bound"][path["pending"] > 0].min(initial=math.inf))
        if state["verdict"] <= t.BRANCHED:
            least = min(least, state["bound"])
        if state["grain"]:
            least = np.ceil(least / state["grain"] - 1e-3) * state["grain"]
        return _finite(min(least, state["best"]) + self.program.offset)

    def offer(self, start: Floats | None) -> None:
        """Begin with this incumbent, if it is a solution."""
        program = self.program
        if start is None or self.finished or program.violations(start):
            return
        rounded = np.where(program.whole, np.rint(start), start)
        self.tree.trial[:] = np.clip(rounded, *whole_bounds(program))
        if offer(self.problem, self.domain, self.tree):
            self.run.report(self.objective)

    def advance(self, node_limit: int = UNLIMITED, work: int = WORK_PER_CALL) -> bool:
        """Search for a limited amount of work. Return True if it ended at a new incumbent."""
        self.state["node_limit"], self.basis.progress["work"] = node_limit, work
        search(self.problem, self.domain, self.basis, self.tree)
        if self.state["verdict"] == t.NEEDS_LP:
            self._solve_by_highs()
        return bool(self.state["verdict"] == t.IMPROVED)

    def complete(self) -> StoppedBy:
        """Search to the end, or to a limit of the run. `run.iterations` counts nodes."""
        limit = UNLIMITED if self.run.iterations is None else self.run.iterations
        while not self.finished:
            if reason := self.run.must_stop():
                return reason
            if self.nodes >= limit and self.state["verdict"] < t.BRANCHED:
                return "iterations"
            if self.advance(limit):
                self.run.report(self.objective, self.bound)
        return "finished"

    def outcome(self, stopped_by: StoppedBy, stats: dict[str, Any], *notes: str) -> ProgramOutcome:
        found = self.objective is not None
        proved = self.finished and not self.state["abandoned"] < self.state["cutoff"]
        status: Status = "feasible" if found else "unknown"
        if proved:
            status = "optimal" if found else "infeasible"
        elif self.finished:
            notes += ("Part of the search was too delicate numerically to settle.",)
        return ProgramOutcome(
            status=status,
            stopped_by=stopped_by,
            objective=self.objective,
            bound=self.objective if proved else self.bound,
            values=self.tree.best + 0.0 if found else None,
            stats=stats,
            notes=notes,
        )

    @cached_property
    def _lp(self) -> WarmLp:
        tolerances = {f"{side}_feasibility_tolerance": FEASIBILITY for side in ("primal", "dual")}
        return WarmLp(self.run, self.program, **tolerances)

    def _solve_by_highs(self) -> None:
        """Solve a relaxation that is too large or ill-conditioned for the compiled simplex."""
        self.run.record(HIGHS_LP, "solve a node's relaxation")
        size, lp = len(self.problem.whole), self._lp
        lp.set_bounds(np.arange(size), self.domain.lower[:size], self.domain.upper[:size])
        status = lp.solve()
        if status == "unbounded":
            raise InputError(
                f"{self.program.name}: the objective can improve without end, if there is any "
                "solution; give the variables bounds"
            )
        self.state["answer"] = _LP_OUTCOMES[status]
        if status == "optimal":
            solution = lp.highs.getSolution()
            self.basis.x[:size] = solution.col_value
            self.basis.prices[:] = solution.row_dual / self._scales
            self.state["answer_value"] = self.program.cost @ self.basis.x[:size]


def _finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None


def row_scales(program: Program) -> Floats:
    """Return powers of two that bring each row's largest coefficient near 1."""
    largest = _by_row(np.maximum, np.abs(program.matrix.data), program.matrix)
    return np.ldexp(1.0, 1 - np.frexp(np.where(largest > 0, largest, 1.0))[1])


def whole_bounds(program: Program) -> tuple[Floats, Floats]:
    """Return the variables' bounds, rounded inwards where they must be whole."""
    return (
        np.where(program.whole, np.ceil(program.lower - FEASIBILITY), program.lower) + 0.0,
        np.where(program.whole, np.floor(program.upper + FEASIBILITY), program.upper) + 0.0,
    )


def kernel_arrays(program: Program, scales: Floats) -> tuple[Problem, Domain]:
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
        saved=np.zeros((min(SAVED_DEPTH, SAVED_ROOM // copy) if dense else 0, copy)),
    )


def empty_tree(program: Program, problem: Problem) -> Tree:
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
    """Return the largest decimal that divides every cost, or 0."""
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
