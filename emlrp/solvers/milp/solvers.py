"""The solvers, and how a library's claim becomes a status."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from emlrp.errors import Refused
from emlrp.isolation import Crashed
from emlrp.solvers.milp.attempt import Attempt
from emlrp.solvers.milp.job import Floats
from emlrp.solvers.protocol import ASSIST_HELP, ProgramOutcome, Supports
from emlrp.solvers.run import Run, StoppedBy

if TYPE_CHECKING:
    from emlrp.program import Program


@dataclass(frozen=True, kw_only=True)
class _Milp:
    """`iterations` limits the nodes of the search, or CP-SAT's conflicts."""

    library: ClassVar[str]
    assist: bool | None = field(
        default=None, metadata={"help": f"{ASSIST_HELP}; none means yes, except in compare"}
    )

    def solve_program(
        self, program: "Program", run: Run, start: Floats | None = None
    ) -> ProgramOutcome:
        from emlrp.program.scaling import is_ill_conditioned
        from emlrp.solvers.scaled import solve_scaled

        confirm = self.library != "cpsat" and is_ill_conditioned(program)  # CP-SAT is exact
        return solve_scaled(partial(self._solve, confirm), program, run, start)

    def _solve(
        self, confirm: bool, program: "Program", run: Run, start: Floats | None
    ) -> ProgramOutcome:
        attempt = Attempt(self.library, program, run)
        if _plainly_infeasible(attempt):
            return ProgramOutcome(status="infeasible")
        if start is not None or not len(program.cost):
            attempt.offer(np.zeros(0) if start is None else start)
        notes = self._search(attempt, confirm)
        claim = attempt.last.claim
        if claim == "no_optimum" and not math.isfinite(attempt.bound):
            return self._unbounded_or_infeasible(attempt)
        if claim in ("infeasible", "no_optimum") and attempt.values is None:
            return ProgramOutcome(status="infeasible")
        bound = min(attempt.bound, attempt.objective)
        found = attempt.values is not None
        return ProgramOutcome(
            status="optimal" if attempt.proved else "feasible" if found else "unknown",
            stopped_by=_stopped_by(attempt),
            objective=attempt.objective if found else None,
            bound=bound if math.isfinite(bound) else None,
            values=attempt.values,
            stats={} if attempt.last.nodes is None else {"nodes": attempt.last.nodes},
            notes=notes,
        )

    def _search(self, attempt: Attempt, confirm: bool) -> tuple[str, ...]:
        """Solve, and again with tight tolerances if the claim fails or `confirm` is set.

        Tight tolerances are not used first, as HiGHS then misses the optimum of some programs.
        """
        notes: tuple[str, ...] = ()
        for careful in (False, True):
            if attempt.proved or attempt.run.must_stop():
                break
            try:
                attempt.solve(careful, may_disagree=confirm)
                if confirm and not careful and attempt.last.claim != "stopped":
                    attempt.confirm()
            except Crashed as error:
                notes = (f"{self.library} failed: {error}",)
                continue
            claim = attempt.last.claim
            if claim == "stopped" or (claim != "optimal" and attempt.values is None):
                return ()
            notes = (f"{self.library} ended with a claim ({claim}) that could not be verified.",)
            if confirm:  # both runs have been made
                break
        return () if attempt.proved else notes

    def _unbounded_or_infeasible(self, attempt: Attempt) -> ProgramOutcome:
        program = attempt.program
        quiet = replace(attempt.run, on_progress=None, trace=[])
        any_solution = self.solve_program(replace(program, cost=program.cost * 0), quiet)
        if any_solution.values is None:
            return replace(any_solution, bound=None)
        return ProgramOutcome(
            status="feasible",
            objective=float(program.cost @ any_solution.values) + program.offset,
            values=any_solution.values,
            notes=("The program is unbounded: its objective can be made as low as one likes.",),
        )


@dataclass(frozen=True)
class Highs(_Milp):
    library = "highs"
    supports: ClassVar = Supports("HiGHS, through OR-Tools", proves=True, warm_start=True)


@dataclass(frozen=True)
class Scip(_Milp):
    library = "scip"
    supports: ClassVar = Supports("SCIP, through OR-Tools", proves=True, warm_start=True)


@dataclass(frozen=True)
class CpSat(_Milp):
    library = "cpsat"
    supports: ClassVar = Supports(
        "CP-SAT, through OR-Tools", proves=True, continuous=False, warm_start=True
    )

    def solve_program(
        self, program: "Program", run: Run, start: Floats | None = None
    ) -> ProgramOutcome:
        # CP-SAT would round the first kind and cap the second, then call the result optimal.
        unbounded = np.isinf(program.lower) | np.isinf(program.upper)
        for kind, columns in ("continuous", ~program.whole), ("unbounded", unbounded):
            if columns.any():
                blocks = [
                    n for n, b in program.variables.items() if columns[b.start : b.stop].any()
                ]
                raise Refused(
                    f"cpsat cannot solve a program with {kind} variables exactly "
                    f"({', '.join(blocks)}). Use highs, scip or cbc."
                )
        return super().solve_program(program, run, start)


@dataclass(frozen=True)
class Cbc(_Milp):
    library = "PULP_CBC_CMD"
    supports: ClassVar = Supports("CBC, through PuLP", proves=True, warm_start=True)


@dataclass(frozen=True)
class Pulp(_Milp):
    """`pulp:GLPK_CMD` is `Pulp(solver="GLPK_CMD")`."""

    solver: str = "PULP_CBC_CMD"
    supports: ClassVar = Supports(
        "any solver that PuLP finds, such as pulp:GLPK_CMD", proves=True, warm_start=True
    )

    @property
    def library(self) -> str:  # type: ignore[override]
        return self.solver.upper()


def _plainly_infeasible(attempt: Attempt) -> bool:
    """Crossed bounds and empty rows, which some libraries take for errors and others drop."""
    job = attempt.job
    empty = np.diff(job.row_starts) == 0
    broken = (job.row_lower > job.row_upper) | empty & ((job.row_lower > 0) | (job.row_upper < 0))
    return bool(broken.any() or (job.lower > job.upper).any())


def _stopped_by(attempt: Attempt) -> StoppedBy:
    run = attempt.run
    if attempt.proved:
        return "finished"
    if reason := run.must_stop():
        return reason
    if attempt.last.claim != "stopped":
        return "finished"
    if run.iterations is not None and run.remaining() > 0.1:
        return "iterations"
    return "time_limit" if math.isfinite(run.time_limit) else "finished"
