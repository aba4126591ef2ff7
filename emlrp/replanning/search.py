"""Mends the old plan near the trouble first, and then looks for wider changes that pay."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from emlrp.checker import Verdict
from emlrp.checker.checking import day_verdict
from emlrp.checker.ledger import drive
from emlrp.checker.replanned.ledger import follow
from emlrp.checker.replanned.situation import Situation
from emlrp.instance import Instance
from emlrp.instance.parts import Bools
from emlrp.model import Model
from emlrp.plan import Plan, Route
from emlrp.replanning.changes import changes_of
from emlrp.replanning.minimal_change import restrained
from emlrp.replanning.repair import repaired
from emlrp.replanning.residual_instance import Residual, tidy
from emlrp.solvers import vetting
from emlrp.solvers.ga import Genetic
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run

_NEARBY_SHARE, _WIDE_SHARE = 0.45, 0.8  # of the time that is left; some is kept for restraint
_NEIGHBOURS = 3  # vehicles, beyond one for each that the events touch
_SETBACKS = ("road_closed", "depot_failed", "vehicle_broken")


@dataclass(frozen=True, eq=False)
class Search:
    model: Model
    rest: Residual
    old: Verdict
    run: Run

    def best(self) -> tuple[Verdict, ModelOutcome]:
        rest, plan = self.rest, repaired(self.rest)
        kept = self.judge(plan)
        idle = not rest.members or not rest.instance.sites.demand.any()
        if idle or (kept.ok and _unaffected(rest.situation, self.old, kept)):
            return kept, ModelOutcome(status="feasible")
        if part := self._part(plan, kept):
            found = self._evolve(part.instance, part.start, _NEARBY_SHARE).plan
            plan = self._restrained(plan, found and part.merged(found))
        outcome = self._evolve(rest.instance, plan, _WIDE_SHARE)
        return self.judge(self._restrained(plan, outcome.plan)), outcome

    def judge(self, plan: Plan) -> Verdict:
        day = follow(self.rest.situation, self.rest.whole_day(plan))
        return day_verdict(day, self.model.objective, tuple(self.model.constraints))

    def _part(self, plan: Plan, kept: Verdict) -> Part | None:
        lacked, known = np.zeros(kept.ledger.unmet.shape), len(self.old.ledger.unmet)
        lacked[:known] = self.old.ledger.unmet
        needy = np.any(kept.ledger.unmet > lacked * (1 + 1e-9), axis=1)
        touched = {change.id for change in changes_of(kept.ledger) if change.kind == "vehicle"}
        return part_near(self.rest, plan, touched, needy)

    def _evolve(self, instance: Instance, start: Plan, share: float) -> ModelOutcome:
        model, run = Model(instance, self.model.objective), self.run
        model.constraints = list(self.model.constraints)
        part = replace(run, time_limit=run.elapsed() + share * run.remaining())
        return Genetic().solve_model(model, part, start)

    def _restrained(self, before: Plan, found: Plan | None) -> Plan:
        if found is None:
            return before
        vetting.require_valid("replan", [str(fault) for fault in self.judge(found).violations])
        overdue = replace(self.run, time_limit=self.run.time_limit * 1.15)
        return restrained(before, found, self.judge, self.rest.change_cost, overdue.must_stop)


def _unaffected(situation: Situation, old: Verdict, kept: Verdict) -> bool:
    """The events offer nothing new, and the old plan does as well as before."""
    then, now = old.instance, situation.instance
    no_faster = all(
        after is None or before is None or (after.slowdown >= before.slowdown).all()
        for before, after in ((then.roads, now.roads), (then.legs, now.legs))
    )
    setbacks = (*_SETBACKS, "road_slowed") if no_faster else _SETBACKS
    return (
        all(event["event"] in setbacks for event in situation.events)
        and np.allclose(kept.ledger.received, old.ledger.received, 1e-9, 0)
        and np.allclose([kept.objective, kept.cost], [old.objective, old.cost], 1e-9, 0)
    )


@dataclass(frozen=True, eq=False)
class Part:
    instance: Instance  # what is left once the other vehicles have done as planned
    start: Plan
    others: tuple[Route, ...]

    def merged(self, plan: Plan) -> Plan:
        return Plan(plan.open, (*self.others, *plan.routes))


def part_near(rest: Residual, start: Plan, touched: set[str], needy: Bools) -> Part | None:
    """Touched and unused vehicles, and those that pass nearest to needy sites. None if all."""
    instance, fleet = rest.instance, rest.instance.vehicles
    free = np.array([not member.name or member.name in touched for member in rest.members])
    away = np.full(len(fleet), np.inf)
    targets = len(instance.depots) + np.flatnonzero(needy)
    for trip in drive(instance, start).trips:
        km = instance.distance(trip.row, np.array(trip.places[1:-1])[:, None], targets)
        away[trip.row] = min(away[trip.row], km.min(initial=np.inf))
    nearest = [row for row in np.argsort(away, kind="stable") if not free[row]]
    free[nearest[: _NEIGHBOURS + len(touched)]] = True
    if free.all():
        return None
    own = tuple(route for route in start.routes if free[fleet.row_of(route.vehicle)])
    others = tuple(route for route in start.routes if not free[fleet.row_of(route.vehicle)])
    return Part(_without(instance, Plan(start.open, others), ~free), Plan(start.open, own), others)


def _without(instance: Instance, settled: Plan, busy: Bools) -> Instance:
    done, depots, fleet = drive(instance, settled), instance.depots, instance.vehicles
    need = tidy(done.unmet)
    if not instance.settings.split_deliveries:
        need = need * (done.stops == 0)[:, None]
    gone = np.isin(np.arange(len(depots)), fleet.start[busy])
    depots = replace(
        depots,
        capacity=np.where(gone, 0, tidy(depots.capacity - done.shipped @ instance.items.weight)),
        stock=np.where(gone[:, None], 0, tidy(depots.stock - done.shipped)),
        locked_open=done.open,
    )
    return replace(
        instance,
        depots=depots,
        sites=replace(instance.sites, demand=need, demand_low=need, demand_high=need),
        vehicles=replace(
            fleet, count=np.where(busy, 0, fleet.count), start=np.where(busy, -1, fleet.start)
        ),
    )
