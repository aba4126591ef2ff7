"""A program's linear relaxation, tightened by cuts and solved again as bounds change."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import highspy
import numpy as np
from scipy import sparse

from emlrp.instance.parts import Bools
from emlrp.program.expression import Linear
from emlrp.program.highs import quiet_highs, relaxation
from emlrp.program.program import Floats, Program
from emlrp.solvers.run import Run

Separator = Callable[[Floats], Linear]  # expressions that are negative here, but never in a plan

_ROUNDS = 25
_SLICE = 0.5  # seconds between looks at the clock and Ctrl-C
_STATUS = highspy.HighsModelStatus


class Priced(NamedTuple):
    """Every solution costs at least bound + the sum of |reduced| x its distance from `values`."""

    bound: float
    values: Floats
    reduced: Floats
    program: Program  # with these bounds, and the cuts that bind

    def within(self, margin: float) -> Bools:
        """The variables that a solution within a margin of the bound can raise above 0."""
        program = self.program
        too_dear = program.whole & (program.lower == 0) & (self.reduced > max(margin, 0) + 1e-9)
        return (program.upper > 0) & ~too_dear


class Relaxed:
    def __init__(self, program: Program, separate: Separator, run: Run) -> None:
        self.program, self.separate, self.run = program, separate, run
        self.own_rows = len(program.row_lower)
        self.highs = quiet_highs()
        self.highs.setOptionValue("presolve", "off")
        self.highs.passModel(relaxation(program))

    def solve(self, lower: Floats, upper: Floats, enough: float) -> Priced | None:
        """None if there is no solution. Cutting stops at a bound of `enough`."""
        old = self.program
        changed = np.flatnonzero((lower != old.lower) | (upper != old.upper)).astype(np.int32)
        self.highs.changeColsBounds(len(changed), changed, lower[changed], upper[changed])
        self.program = replace(old, lower=lower, upper=upper)
        for rounds_left in range(_ROUNDS, -1, -1):
            if self._run() == _STATUS.kInfeasible:
                return None
            values = np.array(self.highs.getSolution().col_value)
            done = self.run.must_stop() or self.highs.getObjectiveValue() >= enough
            if done or not rounds_left or not len(cuts := self.separate(values)):
                break
            self._add(cuts)
        return self._priced(values)

    def _run(self) -> highspy.HighsModelStatus:
        while True:
            # A pause can change the simplex's path, so runs that must repeat exactly take none.
            seconds = _SLICE if self.run.iterations is None else self.run.remaining()
            self.highs.setOptionValue("time_limit", self.highs.getRunTime() + seconds)
            self.highs.run()
            if self.highs.getModelStatus() != _STATUS.kTimeLimit or self.run.must_stop():
                return self.highs.getModelStatus()

    def _add(self, cuts: Linear) -> None:
        old, rows = self.program, cuts.widened(len(self.program.cost))
        lower, upper = -cuts.constant, np.full(len(cuts), np.inf)
        self.highs.addRows(len(cuts), lower, upper, rows.nnz, rows.indptr, rows.indices, rows.data)
        self.program = replace(
            old,
            matrix=sparse.vstack([old.matrix, rows], format="csr"),
            row_lower=np.append(old.row_lower, lower),
            row_upper=np.append(old.row_upper, upper),
        )

    def _priced(self, values: Floats) -> Priced:
        """The bound is worked out from the duals, so it holds however inexact they are."""
        program, duals = self.program, np.array(self.highs.getSolution().row_dual)
        sides = np.where(duals > 0, program.row_lower, program.row_upper)
        duals = np.where(np.isfinite(sides), duals, 0)
        reduced = program.cost - duals @ program.matrix
        corner = np.where(reduced > 0, program.lower, program.upper)
        bound = program.offset + duals @ np.where(duals == 0, 0, sides) + reduced @ corner
        kept = (duals != 0) | (np.arange(len(duals)) < self.own_rows)
        if (~kept).any():
            dropped = np.flatnonzero(~kept).astype(np.int32)
            self.highs.deleteRows(len(dropped), dropped)
            self.program = replace(
                program,
                matrix=program.matrix[kept],
                row_lower=program.row_lower[kept],
                row_upper=program.row_upper[kept],
            )
        return Priced(float(bound), values, reduced, self.program)
