"""Hands a MILP solver only the parts of a program that can hold a better solution.

Linear relaxations bound each choice of depots, which rules out most choices. For the others,
reduced costs rule out most routes or arcs. The solver takes a small core of each first, so that
there is a good solution to compare with, and then all that is left.
"""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from emlrp.instance.parts import Ints
from emlrp.model.formulation import Formulation
from emlrp.program.builder import costing_at_most
from emlrp.program.program import Floats, Program
from emlrp.program.scaling import objective_factor
from emlrp.solvers import registry
from emlrp.solvers.mip_driver.depot_tree import MOST_DEPOTS, DepotTree, Priced
from emlrp.solvers.protocol import HIGHS_LP, ProgramOutcome, ProgramSolver, Supports, is_assisted
from emlrp.solvers.run import Run, StoppedBy, share_of
from emlrp.solvers.scaled import solve_scaled
from emlrp.solvers.vetting import rounded
from emlrp.tolerances import FEASIBILITY, PRUNING_GAP, ROUNDING, agree

_SIZES = {"routes": range(400, 300_000), "arcs": range(400, 15_000)}
_CORE = 250  # routes or arcs
_CORE_NODES = 50


def with_fixing(solver: ProgramSolver, formulation: Formulation) -> ProgramSolver:
    """Return the solver with reduced-cost fixing, if it is assisted and the size suits that."""
    choices = formulation.operations.routing.choices
    pays = (
        len(choices) in _SIZES.get(formulation.name, ()) and len(formulation.is_open) <= MOST_DEPOTS
    )
    helped = is_assisted(solver) and solver.supports.proves and solver.supports.warm_start
    # The bounds assume an objective that is never negative, and variables with finite ranges.
    own = formulation.scope.own
    sound = own.least_objective == 0 and "variable" not in own.families
    return WithFixing(solver, formulation) if pays and helped and sound else solver


@dataclass(frozen=True)
class WithFixing:
    solver: ProgramSolver
    formulation: Formulation
    supports: ClassVar = Supports("a MILP solver, after reduced-cost fixing", True, warm_start=True)

    def solve_program(
        self, program: Program, run: Run, start: Floats | None = None
    ) -> ProgramOutcome:
        return solve_scaled(partial(self._solve_scaled, program), program, run, start)

    def _solve_scaled(
        self, original: Program, program: Program, run: Run, start: Floats | None
    ) -> ProgramOutcome:
        search = _Search(
            self.solver,
            program,
            run,
            objective_factor(original, program),
            self.formulation.operations.routing.choices.columns,
        )
        search.offer(start)
        return search.explore(DepotTree(self.formulation, program, run))


@dataclass
class _Search:
    solver: ProgramSolver
    program: Program
    run: Run
    factor: float  # by which the objective was scaled
    choices: Ints
    values: Floats | None = None
    objective: float = math.inf
    found_by: str = ""
    nodes: int = 0
    stopped_by: StoppedBy = "finished"
    notes: tuple[str, ...] = ()
    leaves: list[Priced] = field(default_factory=list)

    @property
    def cutoff(self) -> float:
        return self.objective * (1 - PRUNING_GAP) - FEASIBILITY

    def offer(self, values: Floats | None, method: str = "") -> None:
        if values is not None and self.program.value(values) < self.objective:
            self.found_by = method
            self.values, self.objective = values, self.program.value(values)
            self.run.report(self.objective)

    def explore(self, tree: DepotTree) -> ProgramOutcome:
        for leaf in tree.leaves(lambda: self.cutoff, self._offer_if_whole):
            self._try_core(leaf)
        bounds = [tree.unexplored]
        self.nodes += tree.nodes
        self.leaves.sort(key=lambda leaf: leaf.bound)
        for position, leaf in enumerate(self.leaves):
            rivals = sum(other.bound < self.cutoff for other in self.leaves[position:])
            if rivals and not self.run.must_stop():
                part = share_of(self.run, 1 if rivals == 1 else 0.7)
                bounds.append(self._solve(leaf, self.objective - leaf.bound, part))
            else:
                bounds.append(leaf.bound)
        bound = min([self.objective, *bounds])
        status: Any = ("unknown", "infeasible")[bound == math.inf]
        if self.values is not None:
            status = "optimal" if agree(bound, self.objective, 1.0) else "feasible"
        proved = status in ("optimal", "infeasible")
        return ProgramOutcome(
            status=status,
            stopped_by="finished" if proved else self.run.must_stop() or self.stopped_by,
            objective=None if self.values is None else self.objective,
            bound=bound if math.isfinite(bound) else None,
            values=self.values,
            stats={"nodes": self.nodes} | ({"found_by": self.found_by} if self.found_by else {}),
            notes=self.notes,
        )

    def _offer_if_whole(self, values: Floats) -> None:
        if _solves(self.program, values):
            whole = rounded(self.program, values)
            self.run.record(
                HIGHS_LP, "find whole solutions", self.program.value(whole) / self.factor
            )
            self.offer(whole, HIGHS_LP)

    def _try_core(self, leaf: Priced) -> None:
        reduced = np.sort(leaf.reduced[self.choices][leaf.program.upper[self.choices] > 0])
        margin = max(reduced[: _CORE + 1].max(initial=0), 0)
        if len(reduced) > _CORE and margin < self.objective - leaf.bound:
            part = replace(share_of(self.run, 0.5), iterations=_CORE_NODES)
            self._solve(leaf, margin, part)
            self.stopped_by = "finished"
        self.leaves.append(leaf)

    def _solve(self, leaf: Priced, margin: float, run: Run) -> float:
        """Solve a leaf without the variables beyond a margin. Returns a bound on the rest."""
        kept = leaf.within(margin)
        part = leaf.program.only(kept)
        start = None if self.values is None else self.values[kept]
        if start is not None and not (
            _solves(part, start) and part.value(start) <= self.objective * (1 + PRUNING_GAP)
        ):
            start, part = None, costing_at_most(part, self.cutoff)
        name = registry.name_of(self.solver)
        self.run.announce("solve what the LP leaves", name)
        outcome = self.solver.solve_program(part, replace(run, trace=[], on_progress=None), start)
        self.nodes += outcome.stats.get("nodes", 0)
        self.notes += outcome.notes
        if outcome.stopped_by != "finished":
            self.stopped_by = outcome.stopped_by
        value = None if outcome.values is None else part.value(outcome.values) / self.factor
        self.run.record(name, "solve what the LP leaves", value)
        if outcome.values is not None:
            values = np.zeros(len(kept))
            values[kept] = outcome.values
            self.offer(values, name)
        return math.inf if outcome.status == "infeasible" else max(leaf.bound, outcome.bound or 0)


def _solves(program: Program, values: Floats) -> bool:
    is_whole = np.allclose(values[program.whole], values[program.whole].round(), 0, ROUNDING)
    return is_whole and not program.violations(values, FEASIBILITY)
