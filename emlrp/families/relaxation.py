"""A program's LP relaxation, kept warm between changes to its bounds and costs."""

from dataclasses import replace
from typing import Any, NamedTuple

import highspy
import numpy as np

from emlrp.instance.parts import Floats
from emlrp.program import Program
from emlrp.program.highs import quiet_highs, relaxation
from emlrp.program.scaling import cost_factor, in_units, variable_units, with_scaled_rows
from emlrp.solvers.run import Run
from emlrp.tolerances import DUAL_FEASIBILITY

_SLICE = 1.0  # seconds between looks at the run


class Relaxed(NamedTuple):
    value: float  # infinity if nothing is feasible
    values: Floats
    reduced_costs: Floats


class Relaxation:
    def __init__(self, program: Program, run: Run) -> None:
        self.run, self.highs = run, quiet_highs()
        self.units = variable_units(program)  # HiGHS holds the scaled program
        scaled = with_scaled_rows(in_units(program, self.units))
        self.offset = program.offset
        self.highs.passModel(relaxation(replace(scaled, offset=0.0)))
        self.aim(program.cost)

    def bound(self, columns: Any, lower: Any, upper: Any) -> None:
        limits = (np.asarray(limit, float) / self.units[columns] for limit in (lower, upper))
        self.highs.changeColsBounds(len(columns), np.asarray(columns, np.int32), *limits)

    def aim(self, cost: Floats) -> None:
        self.factor = cost_factor(cost * self.units)
        scaled = cost * self.units * self.factor
        self.highs.changeColsCost(len(cost), np.arange(len(cost), dtype=np.int32), scaled)

    def hold(self) -> None:
        """Keep to the optima of the last solve, by fixing whatever has a price there."""
        found, highs = self.highs.getSolution(), self.highs
        columns = np.flatnonzero(np.abs(found.col_dual) > DUAL_FEASIBILITY)
        self.bound(columns, *[(found.col_value * self.units)[columns]] * 2)
        totals = found.row_value
        for row in np.flatnonzero(np.abs(found.row_dual) > DUAL_FEASIBILITY).tolist():
            highs.changeRowBounds(row, totals[row], totals[row])

    def solve(self) -> Relaxed | None:
        """None if the run had to stop, or the LP could not be solved."""
        highs, status, seconds = self.highs, highspy.HighsModelStatus, _SLICE
        while not self.run.must_stop():
            highs.setOptionValue(
                "time_limit", highs.getRunTime() + min(seconds, self.run.remaining())
            )
            highs.run()
            if highs.getModelStatus() == status.kInfeasible:
                return Relaxed(np.inf, np.zeros(0), np.zeros(0))
            if highs.getModelStatus() == status.kOptimal:
                found = highs.getSolution()
                value = highs.getInfo().objective_function_value / self.factor + self.offset
                reduced = found.col_dual / (self.units * self.factor)
                return Relaxed(value, found.col_value * self.units, reduced)
            if highs.getModelStatus() != status.kTimeLimit:
                break
            seconds = min(2 * seconds, 4)
        return None
