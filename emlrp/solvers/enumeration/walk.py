"""Driving the compiled walk over one program."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.program import Program
from emlrp.program.program import Floats
from emlrp.solvers.enumeration import arrays
from emlrp.solvers.enumeration.kernels import tree as t
from emlrp.solvers.enumeration.kernels.search import offer, search, settle
from emlrp.solvers.enumeration.kernels.simplex import EMPTY, FAILED, SOLVED, UNSOLVED
from emlrp.solvers.lp import WarmLp
from emlrp.solvers.protocol import HIGHS_LP, ProgramOutcome, Status
from emlrp.solvers.run import Run, StoppedBy
from emlrp.tolerances import FEASIBILITY

WORK_PER_CALL = 30_000_000  # some hundredths of a second
UNLIMITED = 2**62
_LP_OUTCOMES = {"optimal": SOLVED, "infeasible": EMPTY, "stopped": UNSOLVED, "failed": FAILED}


class Walk:
    """A depth-first walk of the whole variables, from whatever the domain is at `restart`."""

    def __init__(self, program: Program, run: Run, mode: int = t.BOUNDED) -> None:
        self.program, self.run = program, run
        self._scales = arrays.row_scales(program)
        self.problem, self.domain = arrays.lay_out(program, self._scales)
        self.basis = arrays.slack_basis(self.problem)
        self.tree = arrays.bare_tree(program, self.problem)
        self.state = self.tree.state[0]
        self.state["mode"] = mode
        self.restart()
        crossed = (self.domain.lower > self.domain.upper).any()
        if crossed or not settle(self.problem, self.domain):
            self.state["verdict"] = t.EXHAUSTED

    def restart(self) -> None:
        """Forget the path and the incumbent. The basis and what was learned of branching stay."""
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
        """No solution is better than this: the least bound over what has not been walked."""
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
        self.tree.trial[:] = np.clip(rounded, *arrays.whole_bounds(program))
        if offer(self.problem, self.domain, self.tree):
            self.run.report(self.objective)

    def advance(self, node_limit: int = UNLIMITED, work: int = WORK_PER_CALL) -> bool:
        """Walk on for a moment. True if that ended at a new incumbent."""
        self.state["node_limit"], self.basis.progress["work"] = node_limit, work
        search(self.problem, self.domain, self.basis, self.tree)
        if self.state["verdict"] == t.NEEDS_LP:
            self._solve_by_highs()
        return bool(self.state["verdict"] == t.IMPROVED)

    def complete(self) -> StoppedBy:
        """Walk to the end, or to a limit of the run. `run.iterations` counts nodes."""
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
