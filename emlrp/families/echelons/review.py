"""The check of a two-echelon plan. The upper trips set when the local ones can leave."""

import math
from collections import Counter
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from emlrp.checker import check
from emlrp.checker.ledger import Violation, exceeds
from emlrp.families.base.picture import Picture, Spot, Way
from emlrp.families.base.review import Review, over
from emlrp.families.echelons.plan import EchelonPlan
from emlrp.families.echelons.terms import Terms
from emlrp.instance.parts import Floats
from emlrp.plan import Plan, Route, Stop, Unmet
from emlrp.report import tables
from emlrp.report.headline import Fact
from emlrp.report.record import route_record
from emlrp.report.tables import Table
from emlrp.report.units import Units
from emlrp.wording import counted, exact, listed, number, plain

_CUT_OFF = "no open way leads to it from a station that can be supplied"
_LEFT_OUT = "the open stations, the vehicles or the time do not suffice"
_LABELS = {"depot": "Open station", "unused": "Hub or station not used"}


class EchelonReview(Review):
    def __init__(self, terms: Terms, plan: EchelonPlan) -> None:
        self.terms, self.instance = terms, terms.instance
        local, self._faults = terms.local, list[Violation]()
        self.ready, self.sent = np.zeros(len(terms.hub)), np.zeros(local.depots.stock.shape)
        self._from_hub, self._calls, self._upper_cost = (
            np.zeros(len(terms.hub)),
            Counter[int](),
            0.0,
        )
        self._upper_ways: list[Way] = []
        supply = tuple(filter(None, map(self._drive, plan.supply)))
        waiting = replace(local.depots, load_time=local.depots.load_time + self.ready)
        self.local = check(replace(local, depots=waiting), Plan(plan.open, plan.routes))
        self.opened, self._supply = self.local.ledger.open, supply
        self._check_totals(supply)
        self.violations = (*self._faults, *self.local.violations)
        own = self.local.costs
        self.costs = {
            "opening": own["opening"],
            "upper trips": self._upper_cost,
            "transfers": float(terms.transfer_cost @ self.sent @ local.items.weight),
            "local trips": own["vehicles"] + own["travel"],
        }
        self.cost = math.fsum(self.costs.values())
        self.total_arrival, self.latest = self.local.total_arrival, self.local.latest
        self.objective = terms.objective.value(self.cost, self.total_arrival, self.latest)
        self.goal = str(terms.objective) + ", with local routes at least cost" * terms.bilevel

    @cached_property
    def plan(self) -> EchelonPlan:
        return EchelonPlan(
            open=self.open, routes=self.local.plan.routes, unmet=self.unmet, supply=self._supply
        )

    @property
    def unmet(self) -> tuple[Unmet, ...]:
        sites, items = self.instance.sites, self.instance.items.ids
        left = sites.demand - self.terms.local.sites.demand
        return tuple(
            Unmet(sites.ids[s], items[k], plain(left[s, k]), self._why_unserved(s))
            for s, k in np.argwhere(left)
        )

    @property
    def unmet_weight(self) -> float:
        """The weight that is not delivered, times its sites' priorities."""
        return float(self.terms.urgency @ ~self.terms.local.sites.demand.any(axis=1))

    def _why_unserved(self, site: int) -> str:
        return _CUT_OFF if self.terms.cut_off[site] else _LEFT_OUT

    @property
    def rank(self) -> tuple[float, ...]:
        return self.objective, self.cost

    def _fault(self, rule: str, message: str) -> None:
        self._faults.append(Violation(rule, message))

    def _drive(self, route: Route) -> Route | None:
        """An upper trip with its times filled in, or None if it cannot be read."""
        case, terms, name = self.instance, self.terms, route.vehicle
        row, index = case.vehicles.row_of(name), case.depots.index
        hub, stations = (
            index.get(route.depot, -1),
            [index.get(stop.site, -1) for stop in route.stops],
        )
        if row is None or (row, hub) not in terms.bases:
            self._fault("hub", f"{name} is not an upper vehicle that may leave {route.depot}")
            return None
        if not stations or min(stations) < 0 or terms.hub[stations].any():
            self._fault("station", f"{name} must call at stations, and at nothing else")
            return None
        goods = np.array([self._goods(name, stop) for stop in route.stops])
        places = [hub, *stations, hub]
        network, now, stops = (
            case.networks[case.vehicles.network[row]],
            float(case.depots.load_time[hub]),
            [],
        )
        distance = math.fsum(case.distance(row, places[:-1], places[1:]))
        if math.isinf(distance):
            self._fault("no_road", f"{name}: no open way leads round its stations")
            return None
        for stop, before, station, quantities in zip(route.stops, places, stations, goods):
            now += float(case.time(row, before, station))
            stops.append(Stop(stop.site, stop.delivered, now, network.path(before, station)))
            self.ready[station] = now = now + terms.transfer_time[station]
            self.sent[station] += quantities
        back, load = now + case.time(row, stations[-1], hub), goods.sum(axis=0) @ case.items.weight
        self._faults += over("capacity", f"{name} carries", load, case.vehicles.capacity[row])
        self._faults += over("shift", f"{name} is back at minute", back, case.vehicles.shift[row])
        self._calls.update(stations)
        self._from_hub[hub] += load
        self._upper_cost += (
            case.vehicles.fixed_cost[row] + case.vehicles.cost_per_km[row] * distance
        )
        carries = f"Carries {Units.of(case).weight(load)} over {number(distance)} km"
        self._upper_ways.append(Way(name, row, places, [name, carries]))
        times = float(case.depots.load_time[hub]), float(back)
        return Route(
            name, route.depot, tuple(stops), *times, distance, network.path(stations[-1], hub)
        )

    def _goods(self, vehicle: str, stop: Stop) -> Floats:
        index, goods = self.instance.items.index, np.zeros(len(self.instance.items))
        for item, quantity in stop.delivered.items():
            if item in index and isinstance(quantity, Real) and 0 <= float(quantity) < math.inf:
                goods[index[item]] = quantity
            else:
                self._fault(
                    "quantity", f"{vehicle} at {stop.site}: cannot bring {quantity!r} of {item}"
                )
        if not goods.any():
            self._fault("empty_stop", f"{vehicle}: the call at {stop.site} brings nothing")
        return goods

    def _check_totals(self, supply: tuple[Route, ...]) -> None:
        depots, fleet, items = self.instance.depots, self.instance.vehicles, self.instance.items
        for name, trips in Counter(route.vehicle for route in supply).items():
            self._faults += over("trips", f"{name}'s trips number", trips, 1)
        for row, used in Counter(way.row for way in self._upper_ways).items():
            self._faults += over(
                "count", f"vehicles of type {fleet.ids[row]} number", used, fleet.count[row]
            )
        for depot, weight in enumerate(self._from_hub + self.sent @ items.weight):
            name = depots.ids[depot]
            self._faults += over(
                "depot_capacity", f"{name} handles", weight, depots.capacity[depot]
            )
            self._faults += over("one_call", f"calls at {name} number", self._calls[depot], 1)
            if self._calls[depot] and not self.opened[depot]:
                self._fault("depot_not_open", f"{name} is supplied, but is not open")
        shipped = self.local.ledger.shipped
        for depot, item in np.argwhere(exceeds(shipped, self.sent)):
            ships, gets = exact(shipped[depot, item]), exact(self.sent[depot, item])
            amounts = f"{ships} of {items.ids[item]} and gets {gets}"
            self._fault("supply", f"{depots.ids[depot]} ships {amounts}")

    def headline(self) -> str:
        return (
            f"Supply {counted(len(self.open), 'station')} in {counted(len(self._supply), 'trip')}. "
            f"The last delivery arrives {self.instance.calendar.when(self.latest)}."
        )

    def facts(self) -> list[Fact]:
        parts = ", ".join(f"{part} {number(cost)}" for part, cost in self.costs.items() if cost)
        trips = f"{len(self._supply):,} from hubs, {len(self.local.ledger.trips):,} from stations"
        lost = list(dict.fromkeys(line.site for line in self.unmet))
        return [
            Fact("Cost", Units.of(self.instance).money(self.cost), parts),
            self.open_fact("Open stations"),
            Fact("Trips", f"{len(self._supply) + len(self.local.ledger.trips):,}", trips),
            Fact("Last arrival", self.instance.calendar.spell(self.latest)),
            *([Fact("Sites cut off", f"{len(lost):,}", listed(lost))] if lost else []),
        ]

    def tables(self) -> dict[str, Table]:
        depots, weight = self.instance.depots, self.sent @ self.instance.items.weight
        trips = Counter(trip.depot for trip in self.local.ledger.trips)
        rows = [
            [
                stop.site,
                route.depot,
                route.vehicle,
                stop.arrival,
                plain(self.ready[d]),
                plain(weight[d]),
                trips[d],
            ]
            + [plain(quantity) for quantity in self.sent[d]]
            for route in self._supply
            for stop in route.stops
            for d in [depots.index[stop.site]]
        ]
        header = ["station", "hub", "vehicle", "arrival", "ready", "weight", "local_trips"]
        return {
            "supply": Table([*header, *self.instance.items.ids], rows),
            "stops": tables.stops(self.local),
        }

    def record(self) -> dict[str, Any]:
        totals = {
            key: getattr(self, key) for key in ("cost", "total_arrival", "latest", "costs", "open")
        }
        return totals | {
            "supply": [route_record(route) for route in self._supply],
            "routes": [route_record(route) for route in self.plan.routes],
            "unmet": [vars(line) for line in self.unmet],
        }

    def picture(self) -> Picture:
        spell = self.instance.calendar.spell
        case, shown = self.instance, self.opened | (self._from_hub > 0)
        spots = [
            Spot(
                ("hub" if hub else "depot") if used else "unused",
                ["Hub" if hub else f"Goods ready at {spell(ready)}" if used else "Station"],
                depot,
            )
            for depot, (used, hub, ready) in enumerate(zip(shown, self.terms.hub, self.ready))
        ]
        spots += [
            Spot("unserved", [self._why_unserved(site)]) if needs else Spot("idle", [])
            for site, needs in enumerate(np.any(case.sites.demand, axis=1))
        ]
        rows, ways = np.flatnonzero(~self.terms.upper).tolist(), []
        for trip in self.local.ledger.trips:
            facts = [
                trip.vehicle,
                f"Leaves at {spell(trip.departure)}, back at {spell(trip.back)}",
            ]
            ways.append(Way(trip.vehicle, rows[trip.row], trip.places, facts))
            for place, arrival in zip(trip.places[1:], trip.arrivals):
                spots[place] = Spot("served", [f"{spell(arrival)}, {trip.vehicle}"], trip.depot)
        return Picture(case, shown, spots, ways + self._upper_ways, _LABELS)
