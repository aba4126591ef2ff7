"""The part of the rest of a day that lies near the trouble. A search there changes little."""

from dataclasses import dataclass, replace

import numpy as np

from emlrp.checker.ledger import drive
from emlrp.instance import Instance
from emlrp.instance.parts import Bools
from emlrp.plan import Plan, Route
from emlrp.studies.replan.rest import Rest, tidy

_NEIGHBOURS = 3  # vehicles, beyond one for each that the events touch


@dataclass(frozen=True, eq=False)
class Part:
    instance: Instance  # what is left once the other vehicles have done as planned
    start: Plan
    others: tuple[Route, ...]

    def merged(self, plan: Plan) -> Plan:
        return Plan(plan.open, (*self.others, *plan.routes))


def part_near(rest: Rest, start: Plan, touched: set[str], needy: Bools) -> Part | None:
    """Touched and unused vehicles, and those that pass nearest to needy sites. None if all."""
    instance, fleet = rest.instance, rest.instance.vehicles
    free = np.array([not crew.name or crew.name in touched for crew in rest.crews])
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
