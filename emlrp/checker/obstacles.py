"""Finds what prevents one more delivery towards an unmet need.

Each pair of a vehicle type and a depot is put through the tests below, in order. A need's reason
is the test that stops the pair which gets furthest, so no pair gets past that test. A delivery
is a fuller load at a stop that the plan has, a stop inserted in one of its trips, or a direct trip.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cached_property, reduce
from operator import and_
from typing import Any

import numpy as np

from emlrp.checker.ledger import Ledger, Trip, exceeds
from emlrp.instance.direct_trips import DirectTrips, direct_trips, loading_depots
from emlrp.instance.parts import HOME, Bools, Floats, Ints
from emlrp.tolerances import ROUNDING


class Obstacle(IntEnum):
    NO_CARRIER = 0
    NO_DEPOT = auto()
    NO_ACCESS = auto()
    CUT_OFF = auto()
    TOO_HEAVY = auto()
    NO_DIRECT_LEG = auto()
    RANGE = auto()
    UNAVAILABLE = auto()
    DEPOT_HOURS = auto()
    PERIOD = auto()
    DEADLINE = auto()
    SHIFT = auto()
    DUTY = auto()
    ROUTE_LIMIT = auto()
    STOCK = auto()
    TRANSFERS = auto()
    LATE_STOCK = auto()
    DEPOT_CAPACITY = auto()
    MAX_DEPOTS = auto()
    BUDGET = auto()
    ONE_STOP = auto()
    NO_SPARE_VEHICLE = auto()
    TRIPS = auto()
    FLEET = auto()
    CLOSED = auto()
    OFF_DUTY = auto()
    BUSY = auto()
    MIN_DROP = auto()
    MAX_COST = auto()
    CONSTRAINT = auto()
    PRICE = auto()
    NOTHING = auto()


def spare_minutes(ledger: Ledger, trip: Trip) -> Floats:
    """Return, by stop, how much longer a trip could stay there without making any trip late."""
    trips = ledger.vehicles[trip.vehicle]
    if not (dues := _dues(ledger, trips[[each is trip for each in trips].index(True) :])):
        return np.zeros(len(trip.sites))
    legs = ledger.instance.time(trip.row, trip.places[1:-1], trip.places[2:])
    return np.maximum(np.array(dues[-2::-1]) - trip.arrivals - _stays(ledger, trip) - legs, 0)


def _stays(ledger: Ledger, trip: Trip) -> Floats:
    """Return the minutes that a trip spends at each stop."""
    case = ledger.instance
    pace = 60 / case.vehicles.unload_rate[trip.row]
    return case.sites.service_time[trip.sites] + trip.delivered @ case.items.weight * pace


def _dues(ledger: Ledger, trips: list[Trip]) -> list[float]:
    """Return the latest arrivals of the first trip, end first, that make no trip late.

    The list is empty if one of the trips has a leg that cannot be driven.
    """
    instance, row, trip = ledger.instance, trips[0].row, trips[0]
    began = ledger.loading(ledger.vehicles[trip.vehicle][0])
    due = min(instance.vehicles.shift[row], began + instance.vehicles.duty[row])
    due = ledger.due_back(trip.vehicle, due)
    dues, boundaries = list[float](), np.append(instance.trip_periods(row), np.inf)
    for later in reversed(trips):
        legs = instance.time(row, np.array(later.places[:-1]), np.array(later.places[1:]))
        if not np.isfinite(legs).all():
            return []
        dues = [min(due, boundaries[np.searchsorted(boundaries, later.departure, "right")])]
        for site, leg, stay in zip(later.sites[::-1], legs[::-1], _stays(ledger, later)[::-1]):
            dues.append(min(instance.sites.latest[site], dues[-1] - leg - stay))
        loaded = min(dues[-1] - legs[0], instance.depots.closes[later.depot])
        due = loaded - instance.depots.load_time[later.depot]
    return dues


@dataclass(frozen=True, eq=False)
class ExtraDelivery:
    """One more small delivery of an item to some sites, by one type of vehicle.

    Arrays are depot x site, or broadcast to that.
    """

    ledger: Ledger
    row: int
    item: int
    sites: Ints
    money: float  # what `max_cost` leaves to spend

    def stopped_at(self) -> Ints:
        """Return the first physical obstacle of each depot and site, or NOTHING."""
        stopped = np.full((len(self.ledger.open), len(self.sites)), Obstacle.NOTHING, np.int64)
        for obstacle, passes in self._tests():
            stopped[(stopped == Obstacle.NOTHING) & ~passes] = obstacle
            if not (stopped == Obstacle.NOTHING).any():
                break
        return stopped

    def _tests(self) -> Iterator[tuple[Obstacle, Any]]:
        ledger, instance = self.ledger, self.ledger.instance
        fleet, depots, settings = instance.vehicles, instance.depots, instance.settings
        exists = (fleet.count[self.row] > 0) & (fleet.trips[self.row] > 0)
        yield (
            Obstacle.NO_CARRIER,
            exists & fleet.carries[self.row, self.item] & self._fits(self._increment),
        )
        yield Obstacle.NO_DEPOT, loading_depots(instance, self.row)[:, None]
        yield Obstacle.NO_ACCESS, instance.sites.admits[self.sites, self.row]
        first = self._direct_trip(0.0)
        direct = np.isfinite(first.back) | self._calls
        network = instance.networks[fleet.network[self.row]]
        barred = np.any(getattr(network, "too_weak", False))
        linked = direct | self._linked_by_other_sites()
        yield Obstacle.TOO_HEAVY if barred else Obstacle.CUT_OFF, linked
        yield Obstacle.NO_DIRECT_LEG, direct
        for obstacle, passes in self._trip_tests(first).items():
            yield obstacle, passes | self._calls
        if (limits := instance.trip_limits) is not None:
            exposure = network.exposure
            exposed = sum(
                self._legs(lambda _, origin, end: np.moveaxis(exposure[:, origin, end], 0, 2))
            )
            yield Obstacle.ROUTE_LIMIT, ~exceeds(exposed, limits).any(axis=2) | self._calls
        shipped = ledger.shipped + self._increment * ~instance.items.collected
        yield (
            Obstacle.STOCK,
            ~exceeds(shipped + ledger.reserved[:, 1:], depots.stock)[:, [self.item]],
        )
        if instance.stock_arrivals:
            tests = self._trip_tests(self._direct_trip(self._stocked[:, None]))
            yield Obstacle.LATE_STOCK, reduce(and_, tests.values()) | self.room
        weight = shipped @ instance.items.weight + ledger.reserved[:, 0]
        yield Obstacle.DEPOT_CAPACITY, ~exceeds(weight, depots.capacity)[:, None]
        yield (
            Obstacle.MAX_DEPOTS,
            (ledger.open | (ledger.open.sum() < settings.max_depots))[:, None],
        )
        affordable = ~exceeds(ledger.opening_cost + depots.open_cost, settings.budget)
        yield Obstacle.BUDGET, (ledger.open | affordable)[:, None]
        if not settings.split_deliveries:
            yield Obstacle.ONE_STOP, self._one_stop_could_grow()
        yield from self._fleet_tests()

    def _trip_tests(self, trips: DirectTrips) -> dict[Obstacle, Bools]:
        """Return whether direct trips keep each limit on distance and time."""
        instance, row = self.ledger.instance, self.row
        fleet = instance.vehicles
        return {
            Obstacle.RANGE: ~exceeds(trips.km, fleet.range[row]),
            Obstacle.DEPOT_HOURS: ~exceeds(trips.loaded, instance.depots.closes[:, None]),
            Obstacle.PERIOD: trips.fits_period,
            Obstacle.DEADLINE: ~exceeds(trips.arrival, instance.sites.latest[self.sites]),
            Obstacle.SHIFT: ~exceeds(trips.back + self._unloading, fleet.shift[row]),
            Obstacle.DUTY: ~exceeds(trips.duty + self._unloading, fleet.duty[row]),
        }

    def _fleet_tests(self) -> Iterator[tuple[Obstacle, Any]]:
        ledger, instance, row = self.ledger, self.ledger.instance, self.row
        fleet, money = instance.vehicles, instance.in_money
        spare = (ledger.fleet_used[row] < fleet.count[row]) & instance.bases[row]
        based, free, duty_left = self._vehicles_in_use
        on_the_way = self.room | np.isfinite(self._detours[0])
        yield Obstacle.NO_SPARE_VEHICLE, (spare | based)[:, None] | on_the_way
        yield Obstacle.TRIPS, (spare | np.isfinite(free))[:, None] | on_the_way
        # Where a trip reaches a site only by way of others, no direct trip can be added.
        yield Obstacle.NO_DIRECT_LEG, np.isfinite(self.round_trip) | on_the_way
        # A direct trip by a vehicle in use, and by a spare one.
        starts = np.array([free, np.where(spare, 0.0, np.inf)])
        trips = self._direct_trip(np.maximum(starts, self._stocked)[..., None])
        keeps = self._trip_tests(trips)
        direct = np.isfinite(trips.back) & keeps[Obstacle.SHIFT] & keeps[Obstacle.PERIOD]
        yield Obstacle.FLEET, direct.any(axis=0) | on_the_way
        direct &= keeps[Obstacle.DEPOT_HOURS]
        yield Obstacle.CLOSED, direct.any(axis=0) | on_the_way
        direct[0] &= ~exceeds(trips.duty + self._unloading, duty_left[:, None])
        yield Obstacle.OFF_DUTY, direct.any(axis=0) | on_the_way
        direct &= keeps[Obstacle.DEADLINE]
        yield Obstacle.BUSY, direct.any(axis=0) | on_the_way
        direct &= self._meets_min_drop(fleet.capacity[row], fleet.volume[row])
        yield Obstacle.MIN_DROP, direct.any(axis=0) | self.room | np.isfinite(self._detours[1])
        if self.money < np.inf:
            km = np.where(direct, sum(self._legs(money.distance)), 0)
            opening = np.where(ledger.open, 0, instance.depots.open_cost)[:, None]
            cost = km * money.vehicles.cost_per_km[row] + opening
            cost[1] += fleet.fixed_cost[row]
            least = np.minimum(np.where(direct, cost, np.inf).min(axis=0), self._detours[1])
            rounding = ROUNDING * instance.settings.max_cost
            yield Obstacle.MAX_COST, (least <= self.money + rounding) | self.room

    def _meets_min_drop(self, weight: float, volume: float) -> Any:
        """Return whether a new stop with this room could bring `min_drop` or the whole need."""
        ledger, instance = self.ledger, self.ledger.instance
        items, depots = instance.items, instance.depots
        if not instance.settings.min_drop:
            return True
        room = np.minimum(weight, depots.capacity - ledger.shipped @ items.weight)[:, None]
        need, demand = ledger.unmet[self.sites], instance.sites.demand[self.sites]
        if not instance.settings.split_deliveries:  # the new stop would replace the site's own
            need = demand
        most = np.minimum(need, (depots.stock - ledger.shipped)[:, None])
        most = most * instance.vehicles.carries[self.row]
        with np.errstate(divide="ignore", invalid="ignore"):
            most = np.fmin(most, np.fmin(room[..., None] / items.weight, volume / items.volume))
        most = np.where(items.whole, np.floor(most * (1 + ROUNDING)), most)
        heavy = ~exceeds(instance.settings.min_drop, np.minimum(most @ items.weight, room))
        fits = ~exceeds(demand @ items.weight, room) & ~exceeds(demand @ items.volume, volume)
        return heavy | (fits & ~exceeds(demand, most).any(axis=2))

    @cached_property
    def _detours(self) -> Floats:
        """The least cost of inserting a stop in a trip with room: at all, and with `min_drop`."""
        ledger, instance = self.ledger, self.ledger.instance
        fleet, items = instance.vehicles, instance.items
        least = np.full((2, len(ledger.open), len(self.sites)), np.inf)
        allowed = instance.settings.split_deliveries | (ledger.stops[self.sites] == 0)
        for trips in ledger.vehicles.values():
            for position, trip in enumerate(trips if trips[0].row == self.row else ()):
                if trip.begun or not self._has_room(trip):
                    continue
                cost = np.where(allowed, self._insertion_cost(trips[position:]), np.inf)
                weight = fleet.capacity[self.row] - trip.load @ items.weight
                volume = fleet.volume[self.row] - trip.load @ items.volume
                enough = np.broadcast_to(self._meets_min_drop(weight, volume), least.shape[1:])
                costs = [cost, np.where(enough[trip.depot], cost, np.inf)]
                least[:, trip.depot] = np.minimum(least[:, trip.depot], costs)
        return least

    @cached_property
    def _unloading(self) -> float:
        """The minutes that it takes to unload a little more."""
        instance = self.ledger.instance
        weight = self._increment @ instance.items.weight
        return float(weight * 60 / instance.vehicles.unload_rate[self.row])

    def _insertion_cost(self, trips: list[Trip]) -> Floats:
        """Return, by site, the least cost of a stop in the first trip that makes no trip late."""
        ledger, instance, row, trip = self.ledger, self.ledger.instance, self.row, trips[0]
        sites, money = instance.sites, instance.in_money
        least = np.full(len(self.sites), np.inf)
        if not (dues := _dues(ledger, trips)):
            return least
        before, after = np.array(trip.places[:-1])[:, None], np.array(trip.places[1:])[:, None]
        due, first = np.array(dues[::-1])[:, None], len(ledger.open)
        leaves = np.append(trip.departure, trip.arrivals + _stays(ledger, trip))
        arrival = leaves[:, None] + instance.time(row, before, first + self.sites)
        # In a large case most sites are too far from the trip, and need no further test.
        near = np.flatnonzero(~exceeds(arrival, due).all(axis=0))
        own = self.sites[near]
        place, arrival = first + own, np.maximum(arrival[:, near], sites.earliest[own])
        stay = sites.service_time[own] + self._unloading
        onward = arrival + stay + instance.time(row, place, after)
        fits = np.isfinite(onward) & ~exceeds(arrival, sites.latest[own]) & ~exceeds(onward, due)
        fits &= sites.release[own] <= trip.departure
        if not fits.any():
            return least
        detour = instance.distance(row, before, place) + instance.distance(row, place, after)
        fits &= ~exceeds(trip.distance + detour - np.c_[trip.legs], instance.vehicles.range[row])
        if (limits := instance.trip_limits) is not None:
            exposure = instance.networks[instance.vehicles.network[row]].exposure
            own = exposure[:, before, after]
            added = exposure[:, before, place] + exposure[:, place, after] - own
            total = own.sum(axis=1, keepdims=True) + added
            fits &= ~exceeds(total, limits[:, None, None]).any(axis=0)
        km = money.distance(row, before, place) + money.distance(row, place, after)
        km = np.where(fits, km - money.distance(row, before, after), 0)
        least[near] = np.where(fits, km * money.vehicles.cost_per_km[row], np.inf).min(axis=0)
        return least

    def pays(self) -> Bools:
        """Return whether filling a trip that calls there, or a direct trip, lowers the cost."""
        ledger, instance = self.ledger, self.ledger.instance
        fleet, items, depots = instance.vehicles, instance.items, instance.depots
        weight, volume = items.weight[self.item], items.volume[self.item]
        most = np.minimum(ledger.unmet[self.sites, self.item], self.stock_left[:, None])
        for room, size in (
            (fleet.capacity[self.row], weight),
            (fleet.volume[self.row], volume),
            ((depots.capacity - ledger.shipped @ items.weight)[:, None], weight),
        ):
            most = np.minimum(most, room / size) if size else most
        there, home = self._legs(instance.in_money.distance)
        rate = instance.in_money.vehicles.cost_per_km[self.row]
        travel = np.where(np.isfinite(there + home), there + home, 0) * rate
        fixed = np.where(ledger.open, 0, depots.open_cost) + fleet.fixed_cost[self.row]
        price = items.shortage_cost[self.item]
        on_the_way = (self.room & (price > 0)) | (
            self._increment[self.item] * price > self._detours[1]
        )
        return on_the_way | (most * price > travel + fixed[:, None])

    @cached_property
    def round_trip(self) -> Floats:
        return self._direct_trip(0.0).back

    @cached_property
    def room(self) -> Bools:
        """Whether a trip that already calls there has room for more."""
        return self._visits(only_with_room=True)

    @cached_property
    def _calls(self) -> Bools:
        return self._visits(only_with_room=False)

    def _visits(self, only_with_room: bool) -> Bools:
        visits = np.zeros((len(self.ledger.open), len(self.ledger.received)), bool)
        ready = self.ledger.instance.vehicles.ready[self.row]
        for trip in (trip for trip in self.ledger.trips if trip.departure >= ready):
            if trip.row == self.row and (not only_with_room or self._has_room(trip)):
                sites = np.array(trip.sites, int)
                if only_with_room and self._unloading:
                    sites = sites[~exceeds(self._unloading, spare_minutes(self.ledger, trip))]
                visits[trip.depot, sites] = True
        return visits[:, self.sites]

    def _has_room(self, trip: Trip) -> bool:
        ledger, load = self.ledger, trip.load
        if exceeds(self._stocked[trip.depot], ledger.loading(trip)):
            return False
        if ledger.instance.items.collected[self.item]:  # only pickups are on board at the end
            load = trip.carried * ledger.instance.items.collected
        return bool(self._fits(load + self._increment, *ledger.spare(trip)))

    @cached_property
    def _stocked(self) -> Floats:
        """By depot: the minute from which a little more could be loaded without delaying a trip."""
        ledger, instance = self.ledger, self.ledger.instance
        if instance.stock_arrivals is None:
            return np.zeros(len(ledger.open))
        times, arrived = instance.stock_times, instance.stock_by_time[:, :, self.item]
        drawn = np.zeros(arrived.shape)
        for trip in ledger.trips:
            first = np.count_nonzero(~exceeds(times, ledger.loading(trip))) - 1
            drawn[first:, trip.depot] += trip.load[self.item]
        lacking = exceeds(drawn + self._increment[self.item], arrived)
        return np.max(np.where(lacking, np.append(times[1:], np.inf)[:, None], 0.0), axis=0)

    @property
    def stock_left(self) -> Floats:
        return (self.ledger.instance.depots.stock - self.ledger.shipped)[:, self.item]

    @cached_property
    def _increment(self) -> Floats:
        """By item: one unit or, where units can be divided, a millionth of the total need."""
        instance = self.ledger.instance
        increment = np.zeros(len(instance.items))
        millionth = instance.sites.demand[:, self.item].sum() * ROUNDING * 1e4
        increment[self.item] = 1 if instance.items.whole[self.item] else millionth
        if protection := self.ledger.protection:  # it may add to the room that is kept free
            increment *= 1 + min(protection.gamma, 1) * protection.rate[self.sites, self.item].max()
        return increment

    def _fits(self, load: Floats, weight: float = 0.0, volume: float = 0.0) -> Any:
        fleet, items = self.ledger.instance.vehicles, self.ledger.instance.items
        too_heavy = exceeds(load @ items.weight + weight, fleet.capacity[self.row])
        return ~too_heavy & ~exceeds(load @ items.volume + volume, fleet.volume[self.row])

    def _linked_by_other_sites(self) -> Any:
        """Return whether a travel table links each depot and site by way of other places."""
        instance, depots = self.ledger.instance, len(self.ledger.open)
        if instance.legs is None:
            return False
        from scipy.sparse.csgraph import connected_components

        legs = np.isfinite(instance.distance(self.row, slice(None), slice(None)))
        part = connected_components(legs, connection="strong")[1]
        return part[:depots, None] == part[depots + self.sites]

    def _one_stop_could_grow(self) -> Bools:
        ledger, instance = self.ledger, self.ledger.instance
        load = ledger.received[self.sites] + self._increment
        brought, taken = load * ~instance.items.collected, load * instance.items.collected
        after = ledger.shipped[:, None, :] + brought
        takes_over = ~exceeds(after, instance.depots.stock[:, None, :]).any(axis=2)
        takes_over &= ~exceeds(after @ instance.items.weight, instance.depots.capacity[:, None])
        carried = ~((load > 0) & ~instance.vehicles.carries[self.row]).any(axis=1)
        return self._fits(brought) & self._fits(taken) & carried & (takes_over | self._calls)

    @cached_property
    def _vehicles_in_use(self) -> tuple[Bools, Floats, Floats]:
        """By depot: whether one may load there, when it could load again, and the duty left."""
        ledger, fleet = self.ledger, self.ledger.instance.vehicles
        based, free = np.zeros(len(ledger.open), bool), np.full(len(ledger.open), np.inf)
        duty_left = np.zeros(len(free))
        for name, (*_, last) in ledger.vehicles.items():
            if last.row != self.row or last.free == np.inf:
                continue
            anywhere, ready = fleet.reloads_anywhere[self.row], last.free
            depots: Any = np.arange(len(free)) if anywhere else last.depot
            if anywhere or fleet.ends[self.row] != HOME:  # its last leg would lead there instead
                site, end = last.places[-2:]
                time = ledger.instance.time
                ready = ready + time(self.row, site, depots) - time(self.row, site, end)
            based[depots] = True
            if last.number < fleet.trips[self.row]:
                free[depots] = np.minimum(free[depots], ready)
                left = fleet.duty[self.row] - ledger.duty(name) - np.nan_to_num(ready - last.free)
                duty_left[depots] = np.maximum(duty_left[depots], left)
        return based, free, duty_left

    def _legs(self, measure: Any) -> tuple[Floats, Floats]:
        depots = np.arange(len(self.ledger.open))[:, None]
        places = len(self.ledger.open) + self.sites
        return measure(self.row, depots, places), measure(self.row, places, depots)

    def _direct_trip(self, start: Any) -> DirectTrips:
        return direct_trips(self.ledger.instance, self.row, self.sites, start)
