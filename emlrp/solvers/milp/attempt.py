"""One library's attempt at a program, keeping only what can be verified."""

import math
import threading
import time
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from emlrp.solvers.milp import workers
from emlrp.solvers.milp.job import Answer, Floats, Job
from emlrp.solvers.run import Run

if TYPE_CHECKING:
    from emlrp.program import Program

_EXACT = 1e-10  # of a row's terms: rounding in the sum, and no more
_NEARLY = 1e-6  # for rows with continuous variables, which are only as exact as an LP
_SETTLE_SECONDS = 0.5


class Attempt:
    """The best verified solution and bound so far, in the program's own units."""

    def __init__(self, library: str, program: "Program", run: Run) -> None:
        self.program, self.run = program, run
        self.scale = _scale(program.cost)
        self.job = _job(library, program, program.cost * self.scale, run)
        self.sizes = abs(program.matrix)
        self.mixed_rows = self.sizes @ (~program.whole).astype(float) > 0
        self.values: Floats | None = None
        self.objective = math.inf
        self.bound = self._cheapest_corner()
        self.last = Answer()
        self._shown = (math.inf, self.bound)

    def solve(self, careful: bool = False) -> None:
        self.last = Answer()
        deadline = time.time() + self.run.remaining()
        job = replace(self.job, start=self.values, deadline=deadline, careful=careful)
        workers.work(job, self.run.interrupt, self._hear)
        self._settle()
        if self.bound > self.objective + self._slack:  # a solution in hand refutes the library
            self.bound = self._cheapest_corner()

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
    def _slack(self) -> float:
        return max(1e-6 * abs(self.objective), 1e-9 / self.scale)

    def _hear(self, answer: Answer) -> None:
        self.last = answer
        if math.isfinite(answer.bound):
            self.bound = max(self.bound, answer.bound / self.scale + self.program.offset)
        if answer.values is not None:
            self.offer(answer.values)
        told = math.inf if answer.objective is None else answer.objective
        self._show(told / self.scale + self.program.offset)

    def _show(self, objective: float) -> None:
        best = min(objective, self._shown[0])
        if (best, self.bound) != self._shown:
            self._shown = best, self.bound
            shown = [x if math.isfinite(x) else None for x in (best, min(best, self.bound))]
            self.run.report(*shown)

    def _feasible(self, values: Floats) -> bool:
        program = self.program
        totals, sizes = program.matrix @ values, self.sizes @ np.abs(values)
        slack = np.where(self.mixed_rows, _NEARLY * (1 + sizes), _EXACT * sizes + 1e-13)
        return bool(
            np.all((program.row_lower - slack <= totals) & (totals <= program.row_upper + slack))
        )

    def _settle(self) -> None:
        """Solve for the continuous variables again, with the whole ones fixed at whole values.

        Libraries leave them off by their tolerances, and CBC writes only eight digits.
        """
        if self.program.whole.all():
            return
        claimed = self.last.values if self.last.claim == "optimal" else None
        values = self.values if claimed is None else claimed
        settled = None if values is None else self._settled(values)
        if settled is not None:
            kept = self.objective
            self.objective += 1e-6 * max(abs(kept), 1)  # an exact point may cost a little more
            if not self.offer(settled):
                self.objective = kept

    def _settled(self, values: Floats) -> Floats | None:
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
        job = _job("highs", rest, rest.cost * self.scale, Run())
        answers = [Answer()]
        interrupt = threading.Event() if self.run.interrupt.is_set() else self.run.interrupt
        workers.work(
            replace(job, deadline=time.time() + seconds, careful=True), interrupt, answers.append
        )
        if answers[-1].claim != "optimal":
            return None
        values[free] = answers[-1].values
        return values

    def _cheapest_corner(self) -> float:
        cost = self.program.cost
        corner = np.where(cost > 0, self.job.lower, np.where(cost < 0, self.job.upper, 0.0))
        return float(cost @ corner) + self.program.offset


def _scale(cost: Floats) -> float:
    """A power of two that brings the costs clear of the libraries' absolute tolerances."""
    largest = float(np.abs(cost).max(initial=0.0))
    if largest == 0 or 1 <= largest <= 1e9:
        return 1.0
    return 2.0 ** (math.ceil(-math.log2(largest)) + (10 if largest < 1 else 29))


def _job(library: str, program: "Program", cost: Floats, run: Run) -> Job:
    matrix = program.matrix.astype(np.float64)
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    return Job(
        library=library,
        cost=cost,
        row_starts=matrix.indptr,
        columns=matrix.indices,
        coefficients=matrix.data,
        row_lower=program.row_lower,
        row_upper=program.row_upper,
        lower=np.where(program.whole, np.ceil(program.lower - 1e-9), program.lower) + 0.0,
        upper=np.where(program.whole, np.floor(program.upper + 1e-9), program.upper) + 0.0,
        whole=program.whole,
        nodes=None if run.iterations is None else min(run.iterations, 2**31 - 1),
        seed=run.seed % 2**31,
        threads=run.threads,
    )
