"""Bounds from a linear program with cuts and branching, which do not rest on HiGHS's tolerances.

Any multipliers on the rows give a Lagrangian bound, since every variable has finite bounds. HiGHS
only supplies the multipliers, so a solve that stops early or is inaccurate still gives a bound.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from emlrp.instance.parts import Floats, Ints
from emlrp.program import Program
from emlrp.program.expression import Linear
from emlrp.solvers.best_first import BestFirst
from emlrp.solvers.lp import WarmLp
from emlrp.solvers.run import Run
from emlrp.tolerances import TIE

# Given a solution, returns expressions that are negative there and not negative for any plan.
Separator = Callable[[Floats], Linear | None]
_ROUNDS_AT_ROOT, _ROUNDS_AT_NODE = 3, 1
_DEVEX = 1
_FRACTIONAL = 1e-3


class LinearBound:
    """Bounds a program. `work` limits simplex iterations x rows, whatever the clock says."""

    def __init__(self, program: Program, run: Run, work: float) -> None:
        self.program, self.run, self.work = program, run, work
        self.unit = float(abs(program.cost).max()) or 1.0
        self.cost = program.cost / self.unit
        self.matrix = sparse.csr_array((0, len(self.cost)))
        self.row_lower, self.row_upper = np.zeros((2, 0))
        # With `iterations` set, a solve is not paused, which would restart its count of iterations.
        self.lp = WarmLp(replace(run, iterations=0), simplex_dual_edge_weight_strategy=_DEVEX)
        self.highs = self.lp.highs
        self.highs.addVars(len(self.cost), program.lower, program.upper)
        self.lp.set_costs(self.cost)
        self._add_rows(program.matrix, program.row_lower, program.row_upper)

    def bound(self, separate: Separator, importance: Floats, enough: float) -> float:
        """Return a lower bound on the program, by best-first branch and cut.

        It branches on the whole variable whose fractional part times its `importance` is greatest,
        and stops once the bound reaches `enough`.
        """
        whole = np.flatnonzero(self.program.whole)
        nodes = BestFirst[tuple[Floats, Floats]]()
        nodes.add(-math.inf, (self.program.lower[whole], self.program.upper[whole]))
        rounds, leaves = _ROUNDS_AT_ROOT, [math.inf]  # the bounds of nodes that are not split
        for known, (low, high) in nodes.explore(self._must_stop, lambda: min(*leaves, enough)):
            value, values = self._cut(whole, low, high, separate, rounds, enough)
            value, rounds = max(value, known), _ROUNDS_AT_NODE
            own = low if values is None else values[whole]
            distance = abs(own - own.round())
            score = np.where(distance > _FRACTIONAL, distance * importance[whole], 0)
            if not score.any():
                leaves.append(value)
                continue
            chosen = np.arange(len(whole)) == score.argmax()
            nodes.add(value, (low, np.where(chosen, np.floor(own), high)))
            nodes.add(value, (np.where(chosen, np.ceil(own), low), high))
        return float(min(*leaves, nodes.bound))

    def _must_stop(self) -> bool:
        return self.work <= 0 or bool(self.run.must_stop())

    def _cut(
        self,
        whole: Ints,
        low: Floats,
        high: Floats,
        separate: Separator,
        rounds: int,
        enough: float,
    ) -> tuple[float, Floats | None]:
        """Return a node's bound, and its solution if one was found."""
        lower, upper = self.program.lower.copy(), self.program.upper.copy()
        lower[whole], upper[whole] = low, high
        self.lp.set_bounds(whole, low, high)
        value, values = self._solve(lower, upper)
        for _ in range(rounds):
            if values is None or value >= enough or self._must_stop():
                break
            if (cuts := separate(values)) is None:
                break
            self._add_rows(cuts.widened(len(lower)), -cuts.constant, np.full(len(cuts), np.inf))
            before, (value, values) = value, self._solve(lower, upper)
            value = max(value, before)
        return value, values

    def _solve(self, lower: Floats, upper: Floats) -> tuple[float, Floats | None]:
        highs, rows = self.highs, len(self.row_lower) + 1
        highs.setOptionValue("simplex_iteration_limit", int(min(max(self.work, 0) / rows, 1e9)))
        status = self.lp.solve()
        self.work -= rows * (self.lp.iterations + 20)
        solution = highs.getSolution()
        if status == "infeasible":
            _, found, ray = highs.getDualRay()  # type: ignore[attr-defined]
            if found and self._lagrangian(0 * self.cost, np.array(ray), lower, upper) > 0:
                return math.inf, None
        value = self._lagrangian(self.cost, np.zeros(rows - 1), lower, upper)
        if len(duals := np.nan_to_num(solution.row_dual)) == rows - 1:
            value = max(value, self._lagrangian(self.cost, duals, lower, upper))
        values = np.array(solution.col_value) if status == "optimal" else None
        return value * self.unit + self.program.offset, values

    def _lagrangian(self, cost: Floats, duals: Floats, lower: Floats, upper: Floats) -> float:
        sides = np.where(duals > 0, self.row_lower, self.row_upper)
        duals, sides = (np.where(np.isfinite(sides), each, 0) for each in (duals, sides))
        reduced = cost - duals @ self.matrix
        terms = np.append(duals * sides, np.minimum(reduced * lower, reduced * upper))
        return float(terms.sum() - TIE * abs(terms).sum())

    def _add_rows(self, matrix: sparse.csr_array, lower: Floats, upper: Floats) -> None:
        """Each row is scaled to a largest entry of 1."""
        largest = abs(matrix).max(axis=1).toarray().ravel()
        scale = 1 / np.where(largest > 0, largest, 1)
        matrix, lower, upper = sparse.diags_array(scale) @ matrix, lower * scale, upper * scale
        self.highs.addRows(
            len(lower), lower, upper, matrix.nnz, matrix.indptr[:-1], matrix.indices, matrix.data
        )
        self.matrix = sparse.vstack([self.matrix, matrix], format="csr")
        self.row_lower = np.append(self.row_lower, lower)
        self.row_upper = np.append(self.row_upper, upper)
