"""Linear programs that HiGHS solves again and again, each time from the last basis."""

from dataclasses import replace
from typing import Any, Literal, NamedTuple

import highspy
import numpy as np
from numpy.typing import ArrayLike

from emlrp.program.highs import quiet_highs, relaxation
from emlrp.program.program import Floats, Program
from emlrp.program.scaling import cost_factor, in_units, variable_units, with_scaled_rows
from emlrp.solvers.run import Run
from emlrp.tolerances import DUAL_FEASIBILITY

LpStatus = Literal["optimal", "infeasible", "unbounded", "stopped", "failed"]

_HIGHS = highspy.HighsModelStatus
_STATUSES: dict[Any, LpStatus] = {
    _HIGHS.kOptimal: "optimal",
    _HIGHS.kInfeasible: "infeasible",
    _HIGHS.kUnbounded: "unbounded",
    **dict.fromkeys((_HIGHS.kTimeLimit, _HIGHS.kIterationLimit, _HIGHS.kInterrupt), "stopped"),
}
_SLICE, _LONGEST_SLICE = 0.5, 4.0  # seconds between checks of the time limit and of Ctrl-C
_SHORTEST_SLICE = 0.01
_ITERATION_LIMIT = "simplex_iteration_limit"


class WarmLp:
    """A HiGHS model that obeys a run's time limit and interrupt. `highs` is the model itself.

    `options` are HiGHS's. Presolve is off unless they turn it on.
    """

    def __init__(self, run: Run, program: Program | None = None, **options: Any) -> None:
        self.run, self.highs = run, quiet_highs()
        self.iterations = 0  # of the simplex method, in the last solve
        options = {"presolve": "off"} | options
        self._presolves = options["presolve"] != "off"
        for name, value in options.items():
            self.highs.setOptionValue(name, value)
        if program is not None:
            self.highs.passModel(relaxation(program))
        # A pause can change the simplex's path, so a run that must repeat exactly is not sliced.
        # It uses a callback instead, which is slower.
        self._sliced = run.iterations is None
        if not self._sliced:
            self.highs.cbSimplexInterrupt.subscribe(
                lambda event: event.interrupt() if run.must_stop() else None
            )

    def solve(self) -> LpStatus:
        """Solve from the last basis or, if that fails, from the beginning."""
        self.iterations = 0
        status = self._run()
        if status in ("failed", "unbounded") and not self.run.must_stop():
            self.highs.clearSolver()
            self.highs.setOptionValue("simplex_strategy", 1)  # the dual simplex method
            status = self._run()
        return status

    def set_bounds(self, columns: ArrayLike, lower: Any, upper: Any) -> None:
        columns = np.asarray(columns, np.int32)
        self.highs.changeColsBounds(len(columns), columns, lower, upper)

    def set_costs(self, costs: Floats) -> None:
        """Set the costs of the first columns."""
        self.highs.changeColsCost(len(costs), np.arange(len(costs), dtype=np.int32), costs)

    def delete_columns(self, columns: ArrayLike) -> None:
        self.highs.deleteCols(np.size(columns), np.asarray(columns, np.int32))

    def delete_rows(self, rows: ArrayLike) -> None:
        self.highs.deleteRows(np.size(rows), np.asarray(rows, np.int32))

    def _run(self) -> LpStatus:
        highs, seconds = self.highs, _SLICE if self._sliced else np.inf
        most, done = int(highs.getOptionValue(_ITERATION_LIMIT)[1]), 0
        while True:
            allowed = min(seconds, max(self.run.remaining(), _SHORTEST_SLICE))
            highs.setOptionValue("time_limit", highs.getRunTime() + allowed)  # its clock adds up
            highs.run()
            made = max(highs.getInfo().simplex_iteration_count, 0)
            done += made
            if highs.getModelStatus() != _HIGHS.kTimeLimit or self.run.must_stop():
                break
            # HiGHS counts iterations from 0 in each slice, so the next has only what is left.
            highs.setOptionValue(_ITERATION_LIMIT, max(most - done, 0))
            if not made:  # the slice was too short for the set-up, which each slice repeats
                seconds *= 2
            elif self._presolves:  # presolve begins again after a pause, so it needs longer slices
                seconds = max(seconds, min(2 * seconds, _LONGEST_SLICE))
        status = _STATUSES.get(highs.getModelStatus(), "failed")
        self.iterations += done
        if done > made:
            highs.setOptionValue(_ITERATION_LIMIT, most)
        return status


class LpSolution(NamedTuple):
    value: float  # infinity if the LP is infeasible
    values: Floats
    reduced_costs: Floats


class Relaxation:
    """A program's LP relaxation. HiGHS holds it scaled, and callers use the original units."""

    def __init__(self, program: Program, run: Run) -> None:
        self.units, self.offset = variable_units(program), program.offset
        scaled = with_scaled_rows(in_units(program, self.units))
        self.lp = WarmLp(run, replace(scaled, offset=0.0), presolve="choose")
        self.set_costs(program.cost)

    def set_bounds(self, columns: Any, lower: Any, upper: Any) -> None:
        limits = (np.asarray(limit, float) / self.units[columns] for limit in (lower, upper))
        self.lp.set_bounds(columns, *limits)

    def set_costs(self, cost: Floats) -> None:
        self.factor = cost_factor(cost * self.units)
        self.lp.set_costs(cost * self.units * self.factor)

    def fix_optimal_face(self) -> None:
        """Allow only the last solve's optima, by fixing each column and row with a nonzero dual."""
        found = self.lp.highs.getSolution()
        columns = np.flatnonzero(np.abs(found.col_dual) > DUAL_FEASIBILITY)
        self.set_bounds(columns, *[(found.col_value * self.units)[columns]] * 2)
        totals = found.row_value
        for row in np.flatnonzero(np.abs(found.row_dual) > DUAL_FEASIBILITY).tolist():
            self.lp.highs.changeRowBounds(row, totals[row], totals[row])

    def solve(self) -> LpSolution | None:
        """Return the solution, or None if the run had to stop or the LP could not be solved."""
        status = "stopped" if self.lp.run.must_stop() else self.lp.solve()
        if status == "infeasible":
            return LpSolution(np.inf, np.zeros(0), np.zeros(0))
        if status != "optimal":
            return None
        found = self.lp.highs.getSolution()
        value = self.lp.highs.getObjectiveValue() / self.factor + self.offset
        reduced = found.col_dual / (self.units * self.factor)
        return LpSolution(value, found.col_value * self.units, reduced)
