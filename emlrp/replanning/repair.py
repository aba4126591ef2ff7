"""The old plan for the rest of the day, less whatever can no longer be done."""

from collections.abc import Callable, Iterable

import numpy as np

from emlrp.checker import Verdict
from emlrp.checker.ledger import drive, exceeds
from emlrp.instance import Instance
from emlrp.instance.parts import Bools, Floats
from emlrp.instance.spots import network_of
from emlrp.plan import Plan, Route
from emlrp.replanning.residual_instance import Residual

Stops = list[tuple[int, Floats]]


def repaired(rest: Residual, kept: Bools) -> Plan:
    """Return the old plan's remaining trips as a plan for the residual case.

    The `kept` rows have the first claim on stock and needs, and vehicles that move the last.
    """
    instance, routes = rest.instance, []
    fleet, depots, remaining = instance.vehicles, instance.depots, _Remaining(instance)
    for row, member in sorted(enumerate(rest.members), key=lambda x: (not kept[x[0]], x[1].moves)):
        trips = [(member.home, zip(trip.sites, trip.delivered)) for trip in member.later]
        trips = trips[: int(min(member.trips, len(trips)))]
        if state := member.carrying:
            ahead = state.last.sites[state.made :], state.last.delivered[state.made :]
            trips.insert(0, (int(fleet.start[row]), zip(*ahead)))
        now = member.ready
        for depot, planned in trips:
            stops, now = remaining.trip(row, depot, now, planned)
            if stops:
                made = tuple(rest.stop(*stop) for stop in stops)
                routes.append(Route(fleet.name(row, 1), depots.ids[depot], made))
    opened = depots.locked_open | np.isin(depots.ids, [route.depot for route in routes])
    return Plan(tuple(depots.ids[depot] for depot in np.flatnonzero(opened)), tuple(routes))


def within_max_cost(
    rest: Residual, plan: Plan, kept: Bools, judge: Callable[[Plan], Verdict]
) -> Plan:
    """Drop trips that have not begun until `max_cost` holds, least useful for their cost first."""
    instance, fleet = rest.instance, rest.instance.vehicles
    while "max_cost" in dict((verdict := judge(plan)).violations):
        ledger, loss, ranked = drive(instance, plan), instance.goals.shortage, []
        for position, trip in enumerate(ledger.trips):
            if trip.depot != fleet.start[trip.row]:
                without = ledger.received.copy()
                np.subtract.at(without, trip.sites, trip.delivered)
                worth = loss.value(without) - loss.value(ledger.received)
                cost = trip.distance * fleet.cost_per_km[trip.row]
                cost += fleet.fixed_cost[trip.row] * (len(ledger.vehicles[trip.vehicle]) == 1)
                ranked.append((kept[trip.row], worth / cost if cost else np.inf, cost, position))
        excess, dropped = verdict.spending - verdict.instance.settings.max_cost, set()
        for *_, cost, position in sorted(ranked):
            if excess > 0:
                excess -= cost
                dropped.add(position)
        routes = (route for position, route in enumerate(plan.routes) if position not in dropped)
        plan = Plan(plan.open, tuple(routes))
    return plan


class _Remaining:
    """What is still needed and in stock."""

    def __init__(self, instance: Instance) -> None:
        self.instance, self.need = instance, instance.sites.demand.copy()
        self.stock, self.room = instance.depots.stock.copy(), instance.depots.capacity.copy()

    def trip(
        self, row: int, depot: int, start: float, planned: Iterable[tuple[int, Floats]]
    ) -> tuple[Stops, float]:
        """The stops that can be kept, and when the vehicle is free again."""
        instance, sites = self.instance, self.instance.sites
        stops: Stops = []
        here, now = depot, start + instance.depots.load_time[depot]
        free = start + instance.time(row, depot, depot)
        for site, quantities in planned:
            place = len(instance.depots) + site
            arrival = max(now + instance.time(row, here, place), sites.earliest[site])
            back = arrival + sites.service_time[site] + instance.time(row, place, depot)
            late = exceeds(arrival, sites.latest[site]) or exceeds(
                back, instance.vehicles.shift[row]
            )
            late = late or self._too_exposed(row, depot, [*(kept for kept, _ in stops), site])
            if back < np.inf and not late and (load := self._take(depot, site, quantities)).any():
                stops.append((site, load))
                here, now, free = place, arrival + sites.service_time[site], back
        return stops, free

    def _too_exposed(self, row: int, depot: int, sites: list[int]) -> bool:
        if (limits := self.instance.trip_limits) is None:
            return False
        places = [depot, *(len(self.instance.depots) + site for site in sites), depot]
        exposure = network_of(self.instance, row).exposure[:, places[:-1], places[1:]]
        return bool(exceeds(exposure.sum(axis=1), limits).any())

    def _take(self, depot: int, site: int, planned: Floats) -> Floats:
        items = self.instance.items
        most = np.minimum(self.need[site], self.stock[depot])
        most = np.where(items.whole, np.floor(most), most)
        load = np.where(planned <= most * (1 + 1e-12), planned, most) * (most > 1e-11 * planned)
        if load @ items.weight > self.room[depot] + 1e-11 * (load @ items.weight):
            return 0 * load
        small = exceeds(self.instance.settings.min_drop, load @ items.weight)
        if small and exceeds(self.instance.sites.demand[site], load).any():
            return 0 * load
        self.need[site] -= load
        self.stock[depot] -= load
        self.room[depot] -= load @ items.weight
        return load
