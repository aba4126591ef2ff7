"""The MILP libraries as methods. Each runs in a worker process, and its claims are verified."""

import math
import re
import sys
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TextIO

import numpy as np

from emlrp.errors import InputError, Refused
from emlrp.isolation import Crashed
from emlrp.solvers.milp.attempt import Attempt
from emlrp.solvers.milp.job import Floats
from emlrp.solvers.protocol import ASSIST_HELP, ProgramOutcome, Supports
from emlrp.solvers.run import Run, StoppedBy

if TYPE_CHECKING:
    from emlrp.program import Program

# Options with which a library would call a solution optimal, or a program infeasible, in error.
_CHANGES_CLAIMS = re.compile(
    r"gap|^cuto|^ratio|^allow|^inc|^objective_(bound|target)|^limits/(primal|dual|obj)|^(max|min)$"
    r"|^maxim|^direction|^solve_relaxation",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class _Milp:
    """`iterations` limits the nodes of the search, or CP-SAT's conflicts."""

    library: ClassVar[str]
    assist: bool | None = field(
        default=None, metadata={"help": f"{ASSIST_HELP}; none means yes, except in compare"}
    )
    gap: float = field(
        default=0.0, metadata={"help": "stop within this share of the bound, such as 0.01"}
    )
    log: bool | str | Path = field(
        default=False, metadata={"help": "true prints the library's log; a file name appends to it"}
    )
    options: dict[str, Any] | str | None = field(
        default=None,
        hash=False,
        metadata={"help": "the library's own options, as a dict or as name=value;name=value"},
    )

    def __post_init__(self) -> None:
        if not 0 <= self.gap < 1:
            raise InputError(f"gap is a share, from 0 to below 1: for 1% give 0.01, not {self.gap}")
        if not isinstance(self.log, bool | str | Path):
            raise InputError(f"log must be true, false or a file name, not {self.log!r}")
        object.__setattr__(self, "options", _parsed_options(self.options))

    def solve_program(
        self, program: "Program", run: Run, start: Floats | None = None
    ) -> ProgramOutcome:
        from emlrp.program.scaling import is_ill_conditioned
        from emlrp.solvers.scaled import solve_scaled

        confirm = self.library != "cpsat" and is_ill_conditioned(program)  # CP-SAT is exact
        with self._opened_log() as log:
            return solve_scaled(partial(self._solve, confirm, log), program, run, start)

    def _opened_log(self) -> AbstractContextManager[TextIO | None]:
        if isinstance(self.log, bool):
            return nullcontext(sys.stderr if self.log else None)
        try:
            return Path(self.log).open("a", encoding="utf-8")
        except OSError as error:
            raise InputError(f"{self.log}: the log cannot be written: {error.strerror}") from error

    def _solve(
        self, confirm: bool, log: TextIO | None, program: "Program", run: Run, start: Floats | None
    ) -> ProgramOutcome:
        if self.gap and program.offset:  # a library measures its gap without the offset
            first = None if start is None else np.append(start, 1)
            outcome = self._solve(confirm, log, _with_offset_as_variable(program), run, first)
            return replace(outcome, values=None if outcome.values is None else outcome.values[:-1])
        attempt = Attempt(self.library, program, run, log, gap=self.gap, options=self.options or {})
        if _trivially_infeasible(attempt):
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
            if (
                claim == "stopped"
                or attempt.within_gap
                or (claim != "optimal" and attempt.values is None)
            ):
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


def _parsed_options(options: Any) -> dict[str, Any] | None:
    if isinstance(options, str):
        pairs = [part.split("=", 1) for part in re.split("[;,]", options) if part.strip()]
        if all(len(pair) == 2 for pair in pairs):
            options = {name.strip(): value.strip() for name, value in pairs}
    if options is not None and not isinstance(options, dict):
        raise InputError(f"options must be a dict or name=value;name=value, not {options!r}")
    for name in options or ():
        if not (isinstance(name, str) and re.fullmatch(r"\w[\w./]*", name)):
            raise InputError(f"{name!r} is not the name of an option")
        if _CHANGES_CLAIMS.search(name):
            raise InputError(
                f"the option {name} would change what optimal means. To stop early, use gap."
            )
    return dict(options) if options else None


def _with_offset_as_variable(program: "Program") -> "Program":
    """Return the program with its offset as the cost of a last variable, which is fixed at 1."""
    matrix = program.matrix.copy()
    matrix.resize(matrix.shape[0], matrix.shape[1] + 1)
    added = {"cost": program.offset, "lower": 1.0, "upper": 1.0, "whole": True}
    arrays: dict[str, Any] = {
        name: np.append(getattr(program, name), last) for name, last in added.items()
    }
    return replace(program, matrix=matrix, offset=0.0, **arrays)


def _trivially_infeasible(attempt: Attempt) -> bool:
    """Test for crossed bounds and infeasible empty rows, which the libraries mishandle."""
    job = attempt.job
    empty = np.diff(job.row_starts) == 0
    broken = (job.row_lower > job.row_upper) | empty & ((job.row_lower > 0) | (job.row_upper < 0))
    return bool(broken.any() or (job.lower > job.upper).any())


def _stopped_by(attempt: Attempt) -> StoppedBy:
    run = attempt.run
    if attempt.proved:
        return "finished"
    if attempt.within_gap:
        return "gap"
    if reason := run.must_stop():
        return reason
    if attempt.last.claim != "stopped":
        return "finished"
    if run.iterations is not None and run.remaining() > 0.1:
        return "iterations"
    own_limit = attempt.job.options and run.remaining() > 0.1  # one among the user's options
    return "time_limit" if math.isfinite(run.time_limit) and not own_limit else "finished"
