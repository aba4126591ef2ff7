"""Makes a plan for the residual case valid, by dropping whatever cannot be done."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from emlrp.checker import Verdict
from emlrp.checker.ledger import drive, exceeds
from emlrp.checker.replanned.ledger import broken_history_rules, follow
from emlrp.checker.rules import broken_rules
from emlrp.instance import Instance
from emlrp.instance.parts import Bools, Floats
from emlrp.plan import Plan, Route, Stop
from emlrp.replanning.residual_instance import Residual


def old_trips(rest: Residual) -> Plan:
    """Return the old plan's remaining trips in the residual case's terms, valid or not."""
    fleet, calendar, routes = rest.instance.vehicles, rest.instance.calendar, []
    for row, member in enumerate(rest.members):
        own = [
            (trip.depot if fleet.reloads_anywhere[row] else member.home, trip, 0)
            for trip in member.later
        ]
        own = own[: int(min(member.trips, len(own)))]
        if state := member.carrying:
            own.insert(0, (int(fleet.start[row]), state.last, state.made))
        for depot, trip, made in own:
            stops = tuple(map(rest.stop, trip.sites[made:], trip.delivered[made:]))
            departure = float(calendar.real(trip.departure, True))
            end = None if trip.end is None else str(trip.end)
            routes.append(Route(fleet.name(row, 1), str(depot), stops, departure, end=end))
    return Plan((), tuple(routes))


def repaired(rest: Residual, plan: Plan, kept: Bools) -> Plan:
    """Return a plan less the stops and quantities that break a rule other than `max_cost`.

    The `kept` rows have the first claim on stock and needs, and vehicles that move the last.
    """
    instance, by_vehicle = rest.instance, dict[str, list[Route]]()
    for route in plan.routes:
        by_vehicle.setdefault(route.vehicle, []).append(route)
    repair = _Repair(rest, plan.open)
    for vehicle in sorted(
        by_vehicle, key=lambda v: (not kept[instance.vehicles.row_of(v)], rest.member(v).moves)
    ):
        repair.add(by_vehicle[vehicle])
    used = [*plan.open, *(route.depot for route in repair.routes)]
    opened = instance.depots.locked_open | np.isin(instance.depots.ids, used)
    return Plan(tuple(map(str, np.flatnonzero(opened))), tuple(repair.routes))


def within_max_cost(
    rest: Residual, plan: Plan, kept: Bools, judge: Callable[[Plan], Verdict]
) -> Plan:
    """Drop trips that have not begun until `max_cost` holds, least useful for their cost first."""
    instance = rest.instance.in_money
    fleet = instance.vehicles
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
        plan = repaired(rest, Plan(plan.open, tuple(routes)), kept)
    return plan


class _Repair:
    """Builds a valid plan, one vehicle at a time. The checker decides what is valid."""

    def __init__(self, rest: Residual, opened: tuple[str, ...]) -> None:
        self.rest, self.opened, self.left = rest, opened, _Remaining(rest.instance)
        self.routes: list[Route] = []

    def add(self, routes: list[Route]) -> None:
        """Add one vehicle's trips: whole if they are valid, and otherwise stop by stop."""
        left = self.left.copy()
        whole = [
            replace(route, stops=stops)
            for route in routes
            if (stops := tuple(s for stop in route.stops for s in self._cut(left, route, stop)))
        ]
        if self._valid(whole):
            self.routes, self.left = self.routes + whole, left
            return
        for route in routes:
            trip = replace(route, stops=(), end=None)
            for stop in route.stops:
                for option in (stop, *[replace(stop, collected=0)] * bool(stop.collected)):
                    left = self.left.copy()
                    longer = replace(trip, stops=(*trip.stops, *self._cut(left, route, option)))
                    if len(longer.stops) > len(trip.stops) and self._valid([longer]):
                        trip, self.left = longer, left
                        break
            self.routes += [trip] * bool(trip.stops)

    def _cut(self, left: "_Remaining", route: Route, stop: Stop) -> Iterator[Stop]:
        """Yield the stop with what `left` allows, unless that is nothing."""
        items, site = self.rest.instance.items, self.rest.instance.sites.index[stop.site]
        delivered = [stop.delivered.get(item, 0) for item in items.ids]
        load = left.take(
            int(route.depot), site, np.where(items.collected, stop.collected, delivered)
        )
        if load.any():
            yield self.rest.stop(site, load)

    def _valid(self, added: list[Route]) -> bool:
        rest = self.rest
        if not added:
            return True
        if rest.instance.stock_arrivals:  # one vehicle's load can make another wait
            plan = rest.whole_day(Plan(self.opened, (*self.routes, *added)))
            day = follow(rest.situation, plan)
        else:
            vehicle, name = added[0].vehicle, rest.member(added[0].vehicle).name
            own = [
                route
                for route in self.routes
                if route.vehicle == vehicle or (name and rest.member(route.vehicle).name == name)
            ]
            day = rest.ledger(Plan(self.opened, (*own, *added)))
        return not any(broken_rules(day)) and not any(broken_history_rules(day))


class _Remaining:
    """What is still needed and in stock."""

    def __init__(self, instance: Instance) -> None:
        self.instance, self.need = instance, instance.sites.demand.copy()
        self.stock, self.room = instance.depots.stock.copy(), instance.depots.capacity.copy()

    def copy(self) -> "_Remaining":
        other = _Remaining(self.instance)
        other.need[:], other.stock[:], other.room[:] = self.need, self.stock, self.room
        return other

    def take(self, depot: int, site: int, planned: Floats) -> Floats:
        """Return as much of a stop's quantities as is left, and count that as used."""
        items = self.instance.items
        most = np.minimum(self.need[site], self.stock[depot])
        most = np.where(items.whole, np.floor(most), most)
        load = np.where(planned <= most * (1 + 1e-12), planned, most) * (most > 1e-11 * planned)
        weight = (load * ~items.collected) @ items.weight
        small = exceeds(self.instance.settings.min_drop, weight)
        small = small and (exceeds(self.instance.sites.demand[site], load) & ~items.collected).any()
        if small or weight > self.room[depot] + 1e-11 * weight:
            load, weight = load * items.collected, 0.0
        self.need[site] -= load
        self.stock[depot] -= load
        self.room[depot] -= weight
        return load
