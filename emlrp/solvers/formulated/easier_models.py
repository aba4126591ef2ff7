"""Bounding a case, and often proving its best plan, by solving a relaxed model."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from emlrp.checker import Verdict, check
from emlrp.errors import Refused
from emlrp.model import Model, relaxation
from emlrp.model.scope import Scope
from emlrp.solvers.formulated.findings import Findings
from emlrp.solvers.run import Run
from emlrp.solvers.shares import share_of

_FEW_SITES = 12  # beyond this, models that keep split deliveries are too hard even when relaxed


@dataclass(frozen=True)
class EasierModels:
    investigate: Callable[[Model, Run], Findings]

    def without_capacities(self, found: Findings, run: Run) -> None:
        scope = Scope(found.model)
        if not found.meets_need:
            return
        easier = self._solve(relaxation.without_capacities(scope), share_of(run, 0.3))
        if easier.bound is not None:
            lost = (scope.instance.sites.demand - scope.need).sum(axis=0)[scope.priced]
            price = float(lost @ scope.instance.items.shortage_cost[scope.priced])
            _learn(found, easier, easier.bound + scope.value(price, 0))

    def without_time_limits(self, found: Findings, run: Run) -> None:
        scope = Scope(found.model)
        if found.model.objective.timed or not 3 < len(scope.sites) <= _FEW_SITES:
            return
        if any(base.mode == "chained" for base in scope.bases):
            self._compare(found, relaxation.without_time_limits(found.model), share_of(run, 0.5))

    def with_short_cuts(self, found: Findings, run: Run) -> None:
        if short_cuts_may_prove(Scope(found.model)):
            self._compare(found, relaxation.with_short_cuts(found.model), run)

    def _compare(self, found: Findings, model: Model, run: Run) -> None:
        """A relaxed model's bound holds if it leaves the same shortage as the best plan."""
        easier = self._solve(model, run)
        if easier.plan and check(found.model, easier.plan).ok:
            found.offer(easier.plan)
        found.conflict = easier.conflict
        if found.verdict and easier.verdict and _same_shortage(found.verdict, easier.verdict):
            _learn(found, easier, easier.bound)

    def _solve(self, model: Model, run: Run) -> Findings:
        quiet = replace(run, trace=[], on_progress=None)
        try:
            return self.investigate(model, quiet)
        except Refused:
            return Findings(model, quiet)


def short_cuts_may_prove(scope: Scope) -> bool:
    return len(scope.sites) <= _FEW_SITES and not (scope.once or scope.metric)


def _learn(found: Findings, easier: Findings, bound: float | None) -> None:
    found.raise_bound(bound)
    if bound is not None and found.attains(bound) and easier.least_cost is not None:
        found.least_cost = easier.least_cost


def _same_shortage(one: Verdict, other: Verdict) -> bool:
    same_reach = (one.instance.reachable == other.instance.reachable).all()
    return bool(same_reach and one.standing.before_objective.ties(other.standing.before_objective))
