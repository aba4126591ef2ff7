"""One library's attempt at a program, keeping only what can be verified."""

import math
import threading
import time
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TextIO

import numpy as np

from emlrp.solvers.milp import workers
from emlrp.solvers.milp.job import Floats, Job, Report
from emlrp.solvers.protocol import HIGHS_LP
from emlrp.solvers.run import Run
from emlrp.solvers.vetting import repaired
from emlrp.tolerances import (
    ABSOLUTE_GAP,
    FEASIBILITY,
    LP_FEASIBILITY,
    PROOF_TOLERANCE,
    ROUNDING,
    SOLVER_GAP,
    SUM_ERROR,
)

if TYPE_CHECKING:
    from emlrp.program import Program

_SETTLE_SECONDS = 0.5
_CONFIRMING_NODES = 2000  # and ten times those of the run that is being confirmed


class Attempt:
    """The best verified solution and bound so far, for a program that has been scaled."""

    def __init__(
        self, library: str, program: "Program", run: Run, log: TextIO | None, **settings: Any
    ) -> None:
        self.program, self.run, self.log = program, run, log
        self.job = replace(_job(library, program, run), log=log is not None, **settings)
        self.sizes = abs(program.matrix)
        self.mixed_rows = self.sizes @ (~program.whole).astype(float) > 0
        self.values: Floats | None = None
        self.objective = math.inf
        self.bound = self._trivial_bound()
        self.last = Report()
        self._shown = (math.inf, self.bound)

    def solve(self, careful: bool, may_disagree: bool = False, nodes: int | None = None) -> None:
        """Run the library once. `may_disagree` is set if one run is meant to check another."""
        self.last, before = Report(), (self.values, self.objective)
        deadline = time.time() + self.run.remaining()
        job = replace(self.job, start=self.values, deadline=deadline, careful=careful)
        workers.work(replace(job, nodes=nodes or job.nodes), self.run.interrupt, self._receive)
        if not self._settle() and self.last.claim == "optimal" and not careful:
            self.values, self.objective = before  # it kept the rows only within a tolerance
        if self._refutes(self.last, self.bound):
            if not may_disagree and self.last.claim != "no_optimum":
                repaired(f"A solution refutes what {self.job.library} claimed to prove.")
            self.bound = self._trivial_bound()

    def confirm(self) -> None:
        """Check the last run's claim by a run with tight tolerances.

        The first claim stands if the second run does not refute it, and is itself refuted or
        reaches its limit on nodes. That limit is there because tight tolerances can stall a search.
        """
        first, bound = self.last, self.bound
        held = self.proved or self.within_gap or (first.claim != "optimal" and self.values is None)
        nodes = _CONFIRMING_NODES + 10 * (first.nodes or 0) if held else None
        self.bound = self._trivial_bound()
        self.solve(True, True, None if self.job.nodes else nodes)
        settled = (
            self.proved or self.within_gap or (self.last.claim != "stopped" and self.values is None)
        )
        cut_short = self.last.claim == "stopped" and self.run.remaining() < _SETTLE_SECONDS / 5
        if held and not (
            settled or cut_short or self.run.must_stop() or self._refutes(first, bound)
        ):
            self.last, self.bound = first, bound

    def _refutes(self, answer: Report, bound: float) -> bool:
        denied = answer.claim in ("infeasible", "no_optimum") and math.isfinite(bound)
        return self.values is not None and (denied or bound > self.objective + self._slack)

    def offer(self, values: Floats) -> bool:
        """Keep a solution if it is feasible and no worse than the best."""
        program = self.program
        values = np.where(program.whole, np.round(values), values)
        values = np.clip(values, self.job.lower, self.job.upper) + 0.0
        objective = float(program.cost @ values) + program.offset
        if not objective <= self.objective or not self._feasible(values):
            return False
        self.values, self.objective = values, objective
        self._show(objective)
        return True

    @property
    def proved(self) -> bool:
        return self.values is not None and self.objective - self.bound <= self._slack

    @property
    def within_gap(self) -> bool:
        """The library stopped at the gap that the user allowed, with a verified solution."""
        allowed = self.job.gap * max(abs(self.objective), abs(self.bound)) + self._slack
        stopped = self.job.gap > 0 and self.last.claim == "optimal" and self.values is not None
        return stopped and math.isfinite(self.bound) and self.objective - self.bound <= allowed

    @property
    def _slack(self) -> float:
        return max(PROOF_TOLERANCE * abs(self.objective), ABSOLUTE_GAP, self._rounding)

    @property
    def _rounding(self) -> float:
        """The gap that the library was allowed, which it measures without the offset."""
        return SOLVER_GAP * abs(self.objective - self.program.offset)

    def _receive(self, answer: Report | str) -> None:
        if isinstance(answer, str):
            print(answer, file=self.log, flush=True)
            return
        self.last = answer
        if math.isfinite(answer.bound):
            self.bound = max(self.bound, answer.bound + self.program.offset)
        if answer.values is not None:
            self.offer(answer.values)
        told = math.inf if answer.objective is None else answer.objective
        self._show(told + self.program.offset)

    def _show(self, objective: float) -> None:
        best = min(objective, self._shown[0])
        if (best, self.bound) != self._shown:
            self._shown = best, self.bound
            shown = [x if math.isfinite(x) else None for x in (best, min(best, self.bound))]
            self.run.report(*shown)

    def _feasible(self, values: Floats) -> bool:
        program = self.program
        totals, sizes = program.matrix @ values, self.sizes @ np.abs(values)
        slack = np.where(
            self.mixed_rows, LP_FEASIBILITY * (1 + sizes), ROUNDING * sizes + SUM_ERROR
        )
        return bool(
            np.all((program.row_lower - slack <= totals) & (totals <= program.row_upper + slack))
        )

    def _settle(self) -> bool:
        """Solve for the continuous variables again, with the whole ones fixed at whole values.

        Libraries leave them off by their tolerances, and CBC writes only eight digits.
        Returns false if no values of them keep the rows.
        """
        if self.program.whole.all():
            return True
        claimed = self.last.values if self.last.claim == "optimal" else None
        values = self.values if claimed is None else claimed
        answer = Report() if values is None else self._settled(values)
        if answer.claim == "optimal" and (settled := answer.values) is not None:
            self.run.record(HIGHS_LP, "recompute the continuous variables")
            kept = self.objective
            self.objective += PROOF_TOLERANCE * max(abs(kept), 1)  # an exact point may cost more
            if not self.offer(settled):
                self.objective = kept
        return answer.claim != "infeasible"

    def _settled(self, values: Floats) -> Report:
        program, free = self.program, ~self.program.whole
        values = np.where(free, 0.0, np.round(values))
        used = (program.matrix @ values)[self.mixed_rows]
        rest = replace(
            program,
            cost=program.cost[free],
            matrix=program.matrix[self.mixed_rows][:, free],
            row_lower=program.row_lower[self.mixed_rows] - used,
            row_upper=program.row_upper[self.mixed_rows] - used,
            lower=program.lower[free],
            upper=program.upper[free],
            whole=program.whole[free],
        )
        seconds = (
            _SETTLE_SECONDS if self.run.must_stop() else max(self.run.remaining(), _SETTLE_SECONDS)
        )
        job = _job("highs", rest, Run())
        answers = [Report()]
        interrupt = threading.Event() if self.run.interrupt.is_set() else self.run.interrupt
        workers.work(
            replace(job, deadline=time.time() + seconds, careful=True), interrupt, answers.append
        )
        if answers[-1].claim != "optimal":
            return answers[-1]
        values[free] = answers[-1].values
        return replace(answers[-1], values=values)

    def _trivial_bound(self) -> float:
        """Return the cost with each variable at its cheaper bound."""
        cost = self.program.cost
        corner = np.where(cost > 0, self.job.lower, np.where(cost < 0, self.job.upper, 0.0))
        return float(cost @ corner) + self.program.offset


def _job(library: str, program: "Program", run: Run) -> Job:
    matrix = program.matrix.astype(np.float64)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return Job(
        library=library,
        cost=program.cost,
        row_starts=matrix.indptr,
        columns=matrix.indices,
        coefficients=matrix.data,
        row_lower=program.row_lower,
        row_upper=program.row_upper,
        lower=np.where(program.whole, np.ceil(program.lower - FEASIBILITY), program.lower) + 0.0,
        upper=np.where(program.whole, np.floor(program.upper + FEASIBILITY), program.upper) + 0.0,
        whole=program.whole,
        nodes=None if run.iterations is None else min(run.iterations, 2**31 - 1),
        seed=run.seed % 2**31,
        threads=run.threads,
    )
