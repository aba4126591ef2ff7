"""The check of a two-echelon plan. The upper trips set when the local ones can leave."""

import math
from collections import Counter
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import NamedTuple

import numpy as np

from emlrp.checker import check
from emlrp.checker.ledger import Violation, exceeds
from emlrp.families.echelons.data import EchelonData, EchelonPlan, EchelonScenarioPlan
from emlrp.families.rules import RankedVerdict, over_limit
from emlrp.instance.parts import Floats
from emlrp.plan import Plan, Route, Stop, Unmet
from emlrp.uncertainty import ScenarioAttitude
from emlrp.wording import exact, plain

_CUT_OFF = "no open way leads to it from a station that can be supplied"
_LEFT_OUT = "the open stations, the vehicles or the time do not suffice"
_NO_TRIPS = EchelonPlan(open=(), routes=(), supply=())


class UpperTrip(NamedTuple):
    """A checked trip from a hub."""

    vehicle: str
    row: int  # of the vehicles table
    places: list[int]
    load: float
    distance: float


class EchelonVerdict(RankedVerdict):
    """The verdict on a two-echelon plan.

    Attributes:
        local: The routing verdict on the local trips, which wait for their goods.
        ready: When each station's goods are ready.
        sent: What each station gets, by item.
        costs: The parts of `cost`.
    """

    family = "echelons"

    def __init__(self, data: EchelonData, plan: EchelonPlan) -> None:
        self.data, self.instance = data, data.instance
        local, self._faults = data.local, list[Violation]()
        self.ready, self.sent = np.zeros(len(data.hub)), np.zeros(local.depots.stock.shape)
        self.from_hub, self._calls, self._upper_cost = (
            np.zeros(len(data.hub)),
            Counter[int](),
            0.0,
        )
        self.upper_trips: list[UpperTrip] = []
        supply = tuple(filter(None, map(self._drive, plan.supply)))
        waiting = replace(local.depots, load_time=local.depots.load_time + self.ready)
        self.local = check(replace(local, depots=waiting), Plan(plan.open, plan.routes))
        self.opened, self.supply = self.local.ledger.open, supply
        self._check_totals(supply)
        self.violations = (*self._faults, *self.local.violations)
        own = self.local.costs
        self.costs = {
            "opening": own["opening"],
            "upper trips": self._upper_cost,
            "transfers": float(data.transfer_cost @ self.sent @ local.items.weight),
            "local trips": own["vehicles"] + own["travel"],
        }
        self.cost = math.fsum(self.costs.values())
        self.total_arrival, self.latest = self.local.total_arrival, self.local.latest
        self.objective = data.objective.value(self.cost, self.total_arrival, self.latest)
        self.rank = self.objective, self.cost
        self.goal = str(data.objective) + ", with local routes at least cost" * data.bilevel

    @cached_property
    def plan(self) -> EchelonPlan:
        return EchelonPlan(
            open=self.open, routes=self.local.plan.routes, unmet=self.unmet, supply=self.supply
        )

    @property
    def unmet(self) -> tuple[Unmet, ...]:
        sites, items = self.instance.sites, self.instance.items.ids
        left = sites.demand - self.data.local.sites.demand
        return tuple(
            Unmet(sites.ids[s], items[k], plain(left[s, k]), self.why_unserved(s))
            for s, k in np.argwhere(left)
        )

    @property
    def unmet_weight(self) -> float:
        """The weight that is not delivered, times its sites' priorities."""
        return float(self.data.urgency @ ~self.data.local.sites.demand.any(axis=1))

    def why_unserved(self, site: int) -> str:
        """Return the reason that a site, given by its row, gets nothing."""
        return _CUT_OFF if self.data.cut_off[site] else _LEFT_OUT

    def _fault(self, rule: str, message: str) -> None:
        self._faults.append(Violation(rule, message))

    def _drive(self, route: Route) -> Route | None:
        """Return an upper trip with its times filled in, or None if it is invalid."""
        case, data, name = self.instance, self.data, route.vehicle
        row, index = case.vehicles.row_of(name), case.depots.index
        hub, stations = (
            index.get(route.depot, -1),
            [index.get(stop.site, -1) for stop in route.stops],
        )
        if row is None or (row, hub) not in data.bases:
            self._fault("hub", f"{name} is not an upper vehicle that may leave {route.depot}")
            return None
        if not stations or min(stations) < 0 or data.hub[stations].any():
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
            self.ready[station] = now = now + data.transfer_time[station]
            self.sent[station] += quantities
        back, load = now + case.time(row, stations[-1], hub), goods.sum(axis=0) @ case.items.weight
        self._faults += over_limit("capacity", f"{name} carries", load, case.vehicles.capacity[row])
        self._faults += over_limit(
            "shift", f"{name} is back at minute", back, case.vehicles.shift[row]
        )
        self._calls.update(stations)
        self.from_hub[hub] += load
        self._upper_cost += (
            case.vehicles.fixed_cost[row] + case.vehicles.cost_per_km[row] * distance
        )
        self.upper_trips.append(UpperTrip(name, row, places, float(load), distance))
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
            self._faults += over_limit("trips", f"{name}'s trips number", trips, 1)
        for row, used in Counter(trip.row for trip in self.upper_trips).items():
            self._faults += over_limit(
                "count", f"vehicles of type {fleet.ids[row]} number", used, fleet.count[row]
            )
        for depot, weight in enumerate(self.from_hub + self.sent @ items.weight):
            name = depots.ids[depot]
            self._faults += over_limit(
                "depot_capacity", f"{name} handles", weight, depots.capacity[depot]
            )
            self._faults += over_limit("one_call", f"calls at {name} number", self._calls[depot], 1)
            if self._calls[depot] and not self.opened[depot]:
                self._fault("depot_not_open", f"{name} is supplied, but is not open")
        shipped = self.local.ledger.shipped
        for depot, item in np.argwhere(exceeds(shipped, self.sent)):
            ships, gets = exact(shipped[depot, item]), exact(self.sent[depot, item])
            amounts = f"{ships} of {items.ids[item]} and gets {gets}"
            self._fault("supply", f"{depots.ids[depot]} ships {amounts}")


class EchelonScenarioVerdict(RankedVerdict):
    """`scenarios` holds each scenario's verdict by id. Totals follow the attitude."""

    family = "echelons"

    def __init__(
        self,
        data: EchelonData,
        attitude: ScenarioAttitude,
        plan: EchelonScenarioPlan,
        optima: Floats,
    ) -> None:
        self.data, self.instance, table = data, data.instance, data.instance.scenarios
        self.scenarios: dict[str, EchelonVerdict] = {}
        faults = [
            Violation("unknown_id", f"the case has no scenario {name!r}")
            for name in plan.scenarios
            if name not in table.index
        ]
        opened = np.isin(self.instance.depots.ids, plan.open)
        for row, name in enumerate(table.ids):
            own = replace(plan.scenarios.get(name, _NO_TRIPS), open=plan.open)
            verdict = EchelonVerdict(data.in_scenario(row).serving(own.routes), own)
            self.scenarios[name] = verdict
            faults += [Violation(v.rule, f"{name}: {v.message}") for v in verdict.violations]
            if name not in plan.scenarios:
                faults.append(Violation("scenario", f"the plan has no scenario {name}"))
        self.violations, self.opened, verdicts = tuple(faults), opened, self.scenarios.values()

        def over(total: str, less: Floats | float = 0.0) -> float:
            totals = np.array([getattr(verdict, total) for verdict in verdicts])
            return attitude.value(totals - less, table.probability)

        self.plan = EchelonScenarioPlan(self.open, {n: r.plan for n, r in self.scenarios.items()})
        self.cost, self.total_arrival = over("cost"), over("total_arrival")
        self.unmet_weight, self.objective = over("unmet_weight"), over("objective", optima[:, 1])
        self.latest = max(verdict.latest for verdict in verdicts)
        shortage = over("unmet_weight", optima[:, 0]), sum(r.unmet_weight for r in verdicts)
        self.likeliest = table.ids[int(table.probability.argmax())]
        self.rank = *shortage, self.objective, self.cost
        self.goal = f"{self.scenarios[self.likeliest].goal} ({attitude})"
