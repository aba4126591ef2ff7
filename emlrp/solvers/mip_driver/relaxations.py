"""Bounding a case, and often proving its best plan, by solving a relaxed model."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from emlrp.checker import Verdict, check
from emlrp.errors import Refused
from emlrp.model import Model, relaxation
from emlrp.model.scope import Scope
from emlrp.solvers.mip_driver.incumbent import Incumbent
from emlrp.solvers.run import Run, share_of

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
