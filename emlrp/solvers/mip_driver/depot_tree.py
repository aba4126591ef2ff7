"""Branch and bound on the depots alone, with an LP of priced columns and cuts at each node."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from emlrp.instance.parts import Bools, Ints
from emlrp.model.formulation import Formulation
from emlrp.program.expression import Linear
from emlrp.program.program import Floats, Program
from emlrp.program.scaling import cost_factor, with_scaled_rows
from emlrp.solvers.best_first import BestFirst, branch_on
from emlrp.solvers.lp import WarmLp
from emlrp.solvers.protocol import HIGHS_LP
from emlrp.solvers.run import Run
from emlrp.tolerances import DUAL_FEASIBILITY, LP_FEASIBILITY, TIE

Separator = Callable[[Floats], Linear]  # gives cuts: negative at this point, but at no plan

_ROUNDS = 25
_MANY_CHOICES, _HELD, _BATCH = 3000, 1000, 200  # columns
MOST_DEPOTS = 12


class Priced(NamedTuple):
    """Every solution costs at least bound + the sum of |reduced| x its distance from `values`."""

    bound: float
    values: Floats
    reduced: Floats
    program: Program  # with these bounds, and the cuts that bind

    def within(self, margin: float) -> Bools:
        """Return the variables that can be positive in a solution within a margin of the bound."""
        program = self.program
        too_dear = (
            program.whole
            & (program.lower == 0)
            & (self.reduced > max(margin, 0) + TIE * abs(self.bound))
        )
        return (program.upper > 0) & ~too_dear


class PricingLp:
    """An LP relaxation with cuts. If `choices` has many columns, they are priced in as needed."""

    def __init__(self, program: Program, choices: Ints, separate: Separator, run: Run) -> None:
        program = with_scaled_rows(program)
        self.program, self.separate, self.run = program, separate, run
        self.factor = cost_factor(program.cost)  # HiGHS holds the costs times this
        self.own_rows = len(program.row_lower)
        self.optional = np.zeros(len(program.cost), bool)
        self.optional[choices] = (program.lower[choices] == 0) & (len(choices) > _MANY_CHOICES)
        entries = np.bincount(program.matrix.indices, minlength=len(program.cost))
        held = ~self.optional
        held[np.argsort(entries, kind="stable")[:_HELD]] = True  # short routes give a solution
        self.held = np.flatnonzero(held)
        scaled = replace(program, cost=program.cost * self.factor, offset=0.0)
        self.lp = WarmLp(run, scaled.only(held))
        self.highs = self.lp.highs

    def solve(self, lower: Floats, upper: Floats, enough: float) -> Priced | None:
        """Solve within these bounds, and cut until the value is `enough`. None if infeasible."""
        old, held = self.program, self.held
        changed = np.flatnonzero(((lower != old.lower) | (upper != old.upper))[held])
        limits = lower[held[changed]], upper[held[changed]]
        self.lp.set_bounds(changed, *limits)
        self.program = replace(old, lower=lower, upper=upper)
        for rounds_left in range(_ROUNDS, -1, -1):
            if not self._converge():
                return None
            values = np.zeros(len(lower))
            values[self.held] = self.highs.getSolution().col_value
            done = self.run.must_stop() or self.program.value(values) >= enough
            if done or not rounds_left or not len(cuts := self.separate(values)):
                break
            self._add_rows(cuts)
        priced = self._priced(values)
        self._drop_columns(priced)
        return priced

    def _converge(self) -> bool:
        """Solve, and add columns until none helps. False if there is no solution."""
        while True:
            feasible, waiting = self.lp.solve() != "infeasible", self.program.upper > 0
            waiting[self.held] = False
            new = np.flatnonzero(waiting)
            if feasible and len(new):
                reduced = self._reduced(self._duals())[new] * self.factor
                new = new[np.argsort(reduced)[: min(_BATCH, (reduced < -DUAL_FEASIBILITY).sum())]]
            if not len(new) or (feasible and self.run.must_stop()):
                return feasible
            self._add_columns(new)

    def _add_columns(self, new: Ints) -> None:
        program, part = self.program, self.program.matrix[:, new].tocsc()
        lower, upper = program.lower[new], program.upper[new]
        self.highs.addCols(len(new), program.cost[new] * self.factor, lower, upper, *_entries(part))
        self.held = np.append(self.held, new)

    def _drop_columns(self, priced: Priced) -> None:
        reduced = np.where(self.program.upper > 0, priced.reduced, np.inf)[self.held]
        costly = abs(priced.reduced) * self.factor > 10 * DUAL_FEASIBILITY
        unused = (self.optional & costly & (priced.values == 0))[self.held]
        dropped = unused & (reduced > np.sort(reduced)[:_HELD].max(initial=0))
        self.lp.delete_columns(np.flatnonzero(dropped))
        self.held = self.held[~dropped]

    def _add_rows(self, cuts: Linear) -> None:
        old, rows = self.program, cuts.widened(len(self.program.cost))
        lower, upper = -cuts.constant, np.full(len(cuts), np.inf)
        self.highs.addRows(len(cuts), lower, upper, *_entries(rows[:, self.held]))
        self.program = replace(
            old,
            matrix=sparse.vstack([old.matrix, rows], format="csr"),
            row_lower=np.append(old.row_lower, lower),
            row_upper=np.append(old.row_upper, upper),
        )

    def _duals(self) -> Floats:
        program, duals = self.program, np.array(self.highs.getSolution().row_dual) / self.factor
        sides = np.where(duals > 0, program.row_lower, program.row_upper)
        return np.where(np.isfinite(sides), duals, 0)

    def _reduced(self, duals: Floats) -> Floats:
        return self.program.cost - duals @ self.program.matrix

    def _priced(self, values: Floats) -> Priced:
        """Compute the bound from the duals, so that it holds however inexact they are."""
        program, duals = self.program, self._duals()
        sides = np.where(duals > 0, program.row_lower, program.row_upper)
        reduced = self._reduced(duals)
        corner = np.where(reduced > 0, program.lower, program.upper)
        bound = program.offset + duals @ np.where(duals == 0, 0, sides) + reduced @ corner
        kept = (duals != 0) | (np.arange(len(duals)) < self.own_rows)
        if (~kept).any():
            self.lp.delete_rows(np.flatnonzero(~kept))
            self.program = replace(
                program,
                matrix=program.matrix[kept],
                row_lower=program.row_lower[kept],
                row_upper=program.row_upper[kept],
            )
        return Priced(float(bound), values, reduced, self.program)


def _entries(matrix: sparse.csr_array | sparse.csc_array) -> tuple[int, Ints, Ints, Floats]:
    return matrix.nnz, matrix.indptr, matrix.indices, matrix.data


class DepotTree:
    """A best-first search whose leaves are the choices of depots that the LP cannot rule out."""

    def __init__(self, formulation: Formulation, program: Program, run: Run) -> None:
        self.run, self.depots, self.nodes = run, formulation.is_open.columns, 0
        routing = formulation.operations.routing
        self.relaxed = PricingLp(program, routing.choices.columns, routing.cuts, run)
        self.tree = BestFirst[Priced | tuple[Floats, Floats]]()
        self.tree.add(0.0, (program.lower, program.upper))

    def leaves(
        self, cutoff: Callable[[], float], on_point: Callable[[Floats], None] = lambda _: None
    ) -> Iterator[Priced]:
        """Yield each choice of depots whose bound is below the cutoff, until the run must stop."""
        for inherited, node in self.tree.explore(self.run.must_stop, cutoff):
            if isinstance(node, Priced):
                yield node
                continue
            self.nodes += 1
            self.run.record(HIGHS_LP, "bound choices of depots, and rule out routes")
            if (priced := self.relaxed.solve(*node, cutoff())) is not None:
                on_point(priced.values)
                self.tree.add(max(priced.bound, inherited), *self._children(priced, cutoff()))

    @property
    def unexplored(self) -> float:
        """A bound on every choice of depots that has not been yielded."""
        return float(self.tree.bound)

    def _children(self, priced: Priced, cutoff: float) -> Sequence[Priced | tuple[Floats, Floats]]:
        """Branch on the most fractional depot or, failing that, a free one with an opening cost."""
        program, level = priced.program, priced.values[self.depots]
        score = np.minimum(level, 1 - level) + 1e-3 * (program.cost[self.depots] > 0) * (1 + level)
        score *= (program.lower < program.upper)[self.depots]
        if score.max() <= LP_FEASIBILITY:
            return [priced]
        upper = program.upper * priced.within(cutoff - priced.bound)
        return branch_on(self.depots[score.argmax()], program.lower, upper)
