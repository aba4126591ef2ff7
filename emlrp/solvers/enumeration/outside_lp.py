"""Relaxations that are too large or too delicate for the compiled simplex go to HiGHS, warm."""

from typing import Any, NamedTuple

import highspy
import numpy as np

from emlrp.errors import InputError
from emlrp.program import Program
from emlrp.program.highs import quiet_highs, relaxation
from emlrp.program.program import Floats
from emlrp.solvers.enumeration.kernels.simplex import EMPTY, FAILED, SOLVED, UNSOLVED
from emlrp.solvers.run import Run
from emlrp.tolerances import FEASIBILITY

_Status = highspy.HighsModelStatus


class Answer(NamedTuple):
    outcome: int
    value: float = 0.0  # without the program's offset
    x: Floats | None = None
    prices: Floats | None = None


class OutsideLp:
    def __init__(self, program: Program, run: Run) -> None:
        self._program = program
        self._columns = np.arange(len(program.cost), dtype=np.int32)
        self._highs = quiet_highs()
        self._highs.setOptionValue("presolve", "off")
        self._highs.setOptionValue("primal_feasibility_tolerance", FEASIBILITY)
        self._highs.setOptionValue("dual_feasibility_tolerance", FEASIBILITY)
        self._highs.passModel(relaxation(program))

        def watch(event: Any) -> None:
            if run.must_stop():
                event.interrupt()

        self._highs.cbSimplexInterrupt.subscribe(watch)

    def solve(self, lower: Floats, upper: Floats) -> Answer:
        highs, program = self._highs, self._program
        highs.changeColsBounds(len(self._columns), self._columns, lower, upper)
        highs.run()
        if highs.getModelStatus() not in (
            _Status.kOptimal,
            _Status.kInfeasible,
            _Status.kInterrupt,
        ):
            highs.clearSolver()  # a warm basis can fail where a cold start does not
            highs.run()
        status = highs.getModelStatus()
        if status == _Status.kUnbounded:
            raise InputError(
                f"{program.name}: the objective can improve without end, if there is any "
                "solution; give the variables bounds"
            )
        if status != _Status.kOptimal:
            known = {_Status.kInfeasible: EMPTY, _Status.kInterrupt: UNSOLVED}
            return Answer(known.get(status, FAILED))
        solution = highs.getSolution()
        x = np.array(solution.col_value)
        return Answer(SOLVED, float(program.cost @ x), x, np.array(solution.row_dual))
