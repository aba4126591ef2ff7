"""Bounds a case with split deliveries by a far smaller program, with routes and no quantities.

Cuts on the trips to each set of sites stand in for the quantities, so the program is a relaxation.
With one item and one type of vehicle they are usually all it takes: routes that keep every cut can
be loaded. The cuts are added as solutions break them.
"""

import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from emlrp.errors import Refused
from emlrp.instance.parts import Bools, Floats
from emlrp.model.formulation import Formulation, formulate
from emlrp.model.scope import Scope, TooLarge
from emlrp.program.builder import capped, costing_at_most
from emlrp.solvers.mip_driver.depot_tree import MOST_DEPOTS, DepotTree, Priced
from emlrp.solvers.mip_driver.incumbent import Incumbent
from emlrp.solvers.mip_driver.stages import lexicographic_minimise
from emlrp.solvers.protocol import ProgramSolver
from emlrp.solvers.run import Run
from emlrp.tolerances import PRUNING_GAP

_FEWEST_SITES = 4
_ROUNDS = 30


def filter_routes(
    solver: ProgramSolver, found: Incumbent, scope: Scope, floors: Sequence[float], run: Run
) -> Bools | None:
    """Improve and bound the plan in hand. Returns the routes that a better one may still use."""
    if not _applies(scope):
        return None
    try:
        routes_only = formulate(replace(scope, routes_only=True), "routes")
    except TooLarge:
        return None
    search = _Search(solver, found, routes_only, floors, run)
    tree = DepotTree(routes_only, routes_only.program, run)
    bounds = [(leaf, search.settle(leaf)) for leaf in tree.leaves(lambda: search.cutoff)]
    if routes_only.caveat is None:
        found.raise_bound(min(search.cutoff, tree.unexplored, *(bound for _, bound in bounds)))
    if tree.unexplored < search.cutoff:
        return None
    usable = np.zeros(len(routes_only.program.cost), bool)
    for leaf, bound in bounds:
        usable |= leaf.within(search.cutoff - leaf.bound) & (bound < search.cutoff)
    return usable[routes_only.operations.routing.choices.columns]


def _applies(scope: Scope) -> bool:
    model, priced = scope.model, scope.need[:, scope.priced].any()
    if (
        priced
        or scope.once
        or scope.trip_indexed
        or scope.own.beyond_decisions
        or model.objective.timed
        or model.formulation not in (None, "routes")
    ):
        return False
    few_depots = len(scope.instance.depots) <= MOST_DEPOTS
    return len(scope.sites) >= _FEWEST_SITES and bool(scope.bases) and few_depots


@dataclass(frozen=True)
class _Search:
    solver: ProgramSolver
    found: Incumbent
    routes_only: Formulation
    floors: Sequence[float]
    run: Run

    @property
    def cutoff(self) -> float:
        return (self.found.objective or 0.0) * (1 - 10 * PRUNING_GAP) - sys.float_info.min

    def settle(self, leaf: Priced) -> float:
        """Return a bound on the plans with one choice of depots that beat the incumbent."""
        if not self.solver.supports.proves:
            return leaf.bound
        kept, bound = leaf.within(self.cutoff - leaf.bound), leaf.bound
        program = costing_at_most(leaf.program.only(kept), self.cutoff)
        quiet = replace(self.run, trace=[], on_progress=None)
        with suppress(Refused, TooLarge):
            for _ in range(_ROUNDS):
                outcome = self.solver.solve_program(program, quiet)
                if outcome.status == "infeasible":
                    return np.inf
                bound = max(bound, outcome.bound or 0.0)
                if outcome.status != "optimal" or outcome.values is None:
                    break
                values = np.zeros(len(kept))
                values[kept] = outcome.values
                if not len(cuts := self.routes_only.operations.routing.cuts(values)):
                    self._load(values, quiet)
                    break
                rows = cuts.widened(len(kept))[:, kept]
                program = capped(program, "cuts", replace(cuts, matrix=rows) * -1, 0)
        return bound

    def _load(self, values: Floats, run: Run) -> None:
        """Offer the best plan that these routes give, now with quantities."""
        routes = self.routes_only.operations.routing.choices.value(values) > 0.5
        loaded = formulate(
            replace(self.routes_only.scope, routes_only=False, routes=routes), "routes"
        )
        floors = self.floors if loaded.scope.may_go_short else ()
        best = lexicographic_minimise(self.solver, loaded.program, loaded.goals, run, floors=floors)
        if best.values is not None:
            self.found.offer(loaded.decode(best.values))
            self.run.report(self.found.objective)
