"""Builds a first plan by the nearest-neighbour rule, adding the trip of best value each time.

It uses no search and no compiled code, so that a method's results stay its own. It ignores the
user's constraints, so its plan may fail the check.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from emlrp.checker import check
from emlrp.instance.goals import Loss
from emlrp.instance.parts import Bools, Floats
from emlrp.model.depot_fleet import DEPOT, SLACK, DepotFleet, Resources, at_time, extend
from emlrp.model.plans import to_plan
from emlrp.model.routing import Journey
from emlrp.model.scope import Scope
from emlrp.plan import Plan
from emlrp.solvers.run import Run

_MOST_FAILURES = 4  # sites that a vehicle in use fails to serve alone, before it is retired


@dataclass(eq=False)
class _Vehicle:
    journey: Journey
    clock: float  # when it can start loading
    most_stops: float = np.inf  # on its next trip
    barred: list[int] = field(default_factory=list)  # sites that its next trip cannot serve


class _Trip(NamedTuple):
    price: float  # the objective's rise for each unit of shortage that is removed
    vehicle: _Vehicle  # as it is before the trip
    sites: list[int]
    loads: Floats  # stop x item
    back: float
    cost: float  # with that of opening its depot

    @property
    def journey(self) -> Journey:
        """The vehicle's journey with this trip added."""
        base, trips, loads, _ = self.vehicle.journey
        return Journey(base, [*trips, self.sites], [*(loads or ()), self.loads])


def greedy_plan(scope: Scope, run: Run) -> Plan:
    """Return the greedy plan. If the run stops early, the remaining needs are left unmet."""
    draft = _Draft(scope)
    while not run.must_stop():
        trips = filter(None, map(draft.next_trip, draft.free_vehicles()))
        if not (best := min(trips, key=lambda trip: trip.price, default=None)):
            break
        if scope.trip_rules and not draft.passes_check(best):
            draft.reject(best)
        else:
            draft.add(best)
    return to_plan(scope, draft.opened, [vehicle.journey for vehicle in draft.vehicles])


class _Draft:
    def __init__(self, scope: Scope) -> None:
        self.scope, instance = scope, scope.instance
        self.left, self.stock = scope.need.copy(), instance.depots.stock.copy()
        self.capacity, self.spare = instance.depots.capacity.copy(), instance.vehicles.count.copy()
        self.opened = instance.depots.locked_open.copy()
        self.vehicles: list[_Vehicle] = []
        self.unused = [
            _Vehicle(Journey(position, [], []), base.first_loading)
            for position, base in enumerate(scope.bases)
            if instance.bases[base.row, base.depot]
        ]
        self.loss = instance.goals.shortage
        self.money = instance.settings.max_cost - instance.depots.open_cost @ self.opened

    def free_vehicles(self) -> list[_Vehicle]:
        """Return, for each base, the vehicle in use that is back first, and a new one."""
        bases, soonest = self.scope.bases, {}
        for vehicle in sorted(self.vehicles, key=lambda vehicle: -vehicle.clock):
            base = bases[vehicle.journey.base]
            may_reload = base.mode != "single" and len(vehicle.journey.trips) < base.trips_each
            if may_reload and len(vehicle.barred) < _MOST_FAILURES:
                soonest[base] = vehicle
        new = ((vehicle, bases[vehicle.journey.base]) for vehicle in self.unused)
        allowed = (v for v, base in new if self.spare[base.row] and self._may_open(base.depot))
        return [*soonest.values(), *allowed]

    def passes_check(self, trip: _Trip) -> bool:
        """Return whether the trip keeps the rules that only the formulation `trips` states."""
        others = (vehicle.journey for vehicle in self.vehicles if vehicle is not trip.vehicle)
        opened = self.opened.copy()
        opened[self.scope.bases[trip.journey.base].depot] = True
        verdict = check(self.scope.model, to_plan(self.scope, opened, [*others, trip.journey]))
        return all(broken.rule in ("shortfall", "constraint") for broken in verdict.violations)

    def reject(self, trip: _Trip) -> None:
        """Make the vehicle try a shorter trip or, if it had one stop, another site."""
        trip.vehicle.most_stops = len(trip.sites) - 1 or np.inf
        trip.vehicle.barred += trip.sites if len(trip.sites) == 1 else []

    def next_trip(self, vehicle: _Vehicle) -> _Trip | None:
        base, priority = self.scope.bases[vehicle.journey.base], self.scope.instance.sites.priority
        path, loads = [DEPOT], np.zeros((0, len(base.unit)))
        state, places = at_time(base, vehicle.clock), np.arange(len(base.sites))
        cost, arrival = self._fixed_cost(base, vehicle), 0.0
        opening = self.scope.instance.depots.open_cost[base.depot] * ~self.opened[base.depot]
        while len(loads) < vehicle.most_stops:
            drops = self._drops(base, loads)
            there, arrives = extend(base, state, path[-1], places)
            home, returns = extend(base, there, places, DEPOT)
            further = base.legs.cost[path[-1], :-1] + base.legs.cost[:-1, -1]
            possible = (
                arrives
                & returns
                & self._allowed(base, drops)
                & (opening + cost + further <= self.money)
            )
            possible[path[1:]] = possible[np.isin(base.sites, vehicle.barred)] = False
            if not possible.any():
                break
            stop = int(np.where(possible, there.time, np.inf).argmin())
            state, back = Resources(*(part[stop] for part in there)), float(home.time[stop])
            cost += base.legs.cost[path[-1], stop]
            arrival += priority[base.sites[stop]] * state.time
            path, loads = [*path, stop], np.vstack([loads, drops[stop]])
        if not len(loads):
            return None
        cost += base.legs.cost[path[-1], -1]
        sites = base.sites[path[1:]].tolist()
        value = self.scope.value(cost + self._opening_share(base.depot, loads), arrival, state.time)
        return _Trip(value / self._gain(sites, loads), vehicle, sites, loads, back, cost + opening)

    def _gain(self, sites: list[int], loads: Floats) -> float:
        """Return the shortage that these loads remove, which is never quite 0."""
        loss = Loss(self.loss.ends[sites], self.loss.slopes[sites])
        received = (self.scope.need - self.left)[sites]
        return loss.value(received) - loss.value(received + loads) + 1e-12 * loads.sum()

    def add(self, trip: _Trip) -> None:
        journey = trip.vehicle.journey
        shipped = trip.loads.sum(axis=0) * ~self.scope.instance.items.collected
        base = self.scope.bases[journey.base]
        self.vehicles = [vehicle for vehicle in self.vehicles if vehicle is not trip.vehicle]
        self.vehicles.append(_Vehicle(trip.journey, trip.back))
        trip.vehicle.most_stops = np.inf
        self.spare[base.row] -= not journey.trips
        self.opened[base.depot] = True
        self.money -= trip.cost
        self.stock[base.depot] -= shipped
        self.capacity[base.depot] -= shipped @ base.unit[:, 0]
        self.left[trip.sites] -= trip.loads

    def _drops(self, base: DepotFleet, aboard: Floats) -> Floats:
        """Return what the vehicle could bring each site. Only a first stop may get a part."""
        left, taken = self.left[base.sites], aboard.sum(axis=0)
        drops = np.minimum(left, np.maximum(self.stock[base.depot] - taken, 0)) * base.carries
        room = np.minimum(base.room, [self.capacity[base.depot], np.inf]) - taken @ base.unit
        sizes, room = drops @ base.unit, np.maximum(room, 0) * SLACK
        share = np.divide(room, sizes, out=np.ones(sizes.shape), where=sizes > room).min(axis=1)
        if self.scope.once:
            return drops * ((share == 1) & (drops == left).all(axis=1))[:, None]
        drops *= (share if not len(aboard) else share == 1)[:, None]
        drops = np.where(self.scope.instance.items.whole, np.floor(drops), drops)
        return drops * (drops > 1e-6 * self.scope.need[base.sites])

    def _allowed(self, base: DepotFleet, drops: Floats) -> Bools:
        """Return whether each drop delivers something, and keeps `min_drop`."""
        instance = self.scope.instance
        heavy = drops @ instance.items.weight >= instance.settings.min_drop
        whole = (drops == instance.sites.demand[base.sites]).all(axis=1)
        return drops.any(axis=1) & (heavy | whole)

    def _fixed_cost(self, base: DepotFleet, vehicle: _Vehicle) -> float:
        return 0.0 if vehicle.journey.trips else self.scope.instance.vehicles.fixed_cost[base.row]

    def _opening_share(self, depot: int, loads: Floats) -> float:
        """Return the loads' share of the cost of opening a depot."""
        instance = self.scope.instance
        weight = instance.items.weight + 1e-6
        most = min(self.capacity[depot], np.minimum(self.left.sum(0), self.stock[depot]) @ weight)
        share = loads.sum(axis=0) @ weight / max(most, 1e-9)
        return 0.0 if self.opened[depot] else instance.depots.open_cost[depot] * share

    def _may_open(self, depot: int) -> bool:
        instance, opened = self.scope.instance, self.opened | (np.arange(len(self.opened)) == depot)
        affordable = instance.depots.open_cost @ opened <= instance.settings.budget
        return bool(affordable and opened.sum() <= instance.settings.max_depots)
