"""Bounds a case, and often proves its best plan, by solving a relaxed model.

For split deliveries, `filter_routes` solves a far smaller program, with routes and no quantities.
Cuts on the trips to each set of sites replace the quantities, and are added as solutions break
them. With one item and one type of vehicle, routes that keep every cut can usually be loaded.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from emlrp.checker import Verdict, check
from emlrp.errors import Refused
from emlrp.instance.parts import Bools, Floats
from emlrp.model import Model, relaxation
from emlrp.model.formulation import Formulation, formulate
from emlrp.model.scope import Scope, TooLarge
from emlrp.program.builder import capped, costing_at_most
from emlrp.solvers.mip_driver.depot_tree import MOST_DEPOTS, DepotTree, Priced
from emlrp.solvers.mip_driver.incumbent import Incumbent
from emlrp.solvers.mip_driver.stages import lexicographic_minimise
from emlrp.solvers.protocol import ProgramSolver
from emlrp.solvers.run import Run, share_of
from emlrp.tolerances import PRUNING_GAP

_FEW_SITES = 12  # beyond this, models that keep split deliveries are too hard even when relaxed
_MOST_SECONDS = 10.0  # for a relaxation that comes before the model's own program


@dataclass(frozen=True)
class Relaxations:
    solve: Callable[[Model, Run], Incumbent]

    def without_capacities(self, found: Incumbent, run: Run) -> None:
        scope = Scope(found.model)
        if not (found.meets_need and scope.stops_can_merge):
            return
        relaxed = self._solve(relaxation.without_capacities(scope), share_of(run, 0.3))
        if relaxed.bound is not None:
            lost = (scope.instance.sites.demand - scope.need).sum(axis=0)[scope.priced]
            price = float(lost @ scope.instance.items.shortage_cost[scope.priced])
            _take_bound(found, relaxed, relaxed.bound + scope.value(price, 0))

    def without_trip_rules(self, found: Incumbent, run: Run) -> None:
        """Solve without the rules that need trips, which proves sooner if they do not bind."""
        scope = Scope(found.model)
        if not scope.trip_rules or found.model.formulation or len(scope.sites) <= 3:
            return
        relaxed = relaxation.without_trip_rules(found.model)
        if len(scope.sites) <= _FEW_SITES and not Scope(relaxed).trip_rules:
            self._compare(found, relaxed, share_of(run, 0.3, _MOST_SECONDS))

    def without_time_limits(self, found: Incumbent, run: Run) -> None:
        scope = Scope(found.model)
        if (
            found.model.objective.timed
            or scope.trip_indexed
            or not 3 < len(scope.sites) <= _FEW_SITES
        ):
            return
        if any(base.mode == "chained" for base in scope.bases):
            self._compare(found, relaxation.without_time_limits(found.model), share_of(run, 0.5))

    def with_short_cuts(self, found: Incumbent, run: Run) -> None:
        if short_cuts_may_prove(Scope(found.model)):
            self._compare(found, relaxation.with_short_cuts(found.model), run)

    def _compare(self, found: Incumbent, model: Model, run: Run) -> None:
        """Solve a relaxation, and keep its bound if its shortage is that of the best plan."""
        relaxed = self._solve(model, run)
        if relaxed.plan and check(found.model, relaxed.plan).ok:
            found.offer(relaxed.plan)
            found.stats = found.stats or relaxed.stats
        found.conflict = relaxed.conflict
        if found.verdict and relaxed.verdict and _same_shortage(found.verdict, relaxed.verdict):
            _take_bound(found, relaxed, relaxed.bound)

    def _solve(self, model: Model, run: Run) -> Incumbent:
        quiet = replace(run, trace=[], on_progress=None)
        try:
            return self.solve(model, quiet)
        except Refused:
            return Incumbent(model, quiet)


def short_cuts_may_prove(scope: Scope) -> bool:
    needless = scope.once or scope.metric or scope.own.beyond_decisions
    return len(scope.sites) <= _FEW_SITES and not needless


def _take_bound(found: Incumbent, relaxed: Incumbent, bound: float | None) -> None:
    found.raise_bound(bound)
    if bound is not None and found.attains(bound) and relaxed.least_cost is not None:
        found.least_cost = relaxed.least_cost


def _same_shortage(one: Verdict, other: Verdict) -> bool:
    same_reach = (one.instance.reachable == other.instance.reachable).all()
    return bool(same_reach and one.standing.before_objective.ties(other.standing.before_objective))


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
