"""What stands between an unmet need and one more delivery.

Each pair of a vehicle type and a depot is put through the tests below, in order. A need's reason
is the test that stops the pair which gets furthest, so the reason holds for every way to meet it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, auto
from functools import cached_property
from typing import Any

import numpy as np

from emlrp.checker.ledger import Ledger, Trip, exceeds
from emlrp.instance.instance import ROUNDING
from emlrp.instance.parts import Bools, Floats, Ints


class Obstacle(IntEnum):
    NO_CARRIER = 0
    NO_DEPOT = auto()
    NO_ACCESS = auto()
    CUT_OFF = auto()
    NO_DIRECT_LEG = auto()
    DEADLINE = auto()
    SHIFT = auto()
    ROUTE_LIMIT = auto()
    STOCK = auto()
    DEPOT_CAPACITY = auto()
    MAX_DEPOTS = auto()
    BUDGET = auto()
    ONE_STOP = auto()
    FLEET = auto()
    BUSY = auto()
    CONSTRAINT = auto()
    PRICE = auto()
    NOTHING = auto()


@dataclass(frozen=True, eq=False)
class Attempt:
    """Bringing a little more of one item to some sites by one type of vehicle.

    Arrays are depot x site, or broadcast to that.
    """

    ledger: Ledger
    row: int
    item: int
    sites: Ints

    def stopped_at(self) -> Ints:
        """The first physical obstacle of each depot and site, or NOTHING."""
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
            exists & fleet.carries[self.row, self.item] & self._fits(self._bit),
        )
        yield Obstacle.NO_DEPOT, instance.bases[self.row][:, None]
        yield Obstacle.NO_ACCESS, instance.sites.admits[self.sites, self.row]
        arrival, back = self._direct_trip(0.0)
        direct = np.isfinite(back) | self._calls
        yield Obstacle.CUT_OFF, direct | self._linked_by_other_sites()
        yield Obstacle.NO_DIRECT_LEG, direct
        yield Obstacle.DEADLINE, ~exceeds(arrival, instance.sites.latest[self.sites]) | self._calls
        yield Obstacle.SHIFT, ~exceeds(back, fleet.shift[self.row]) | self._calls
        if (limits := instance.trip_limits) is not None:
            exposure = instance.networks[fleet.network[self.row]].exposure
            exposed = sum(
                self._legs(lambda _, origin, end: np.moveaxis(exposure[:, origin, end], 0, 2))
            )
            yield Obstacle.ROUTE_LIMIT, ~exceeds(exposed, limits).any(axis=2) | self._calls
        shipped = ledger.shipped + self._bit
        yield (
            Obstacle.STOCK,
            ~exceeds(shipped + ledger.reserved[:, 1:], depots.stock)[:, [self.item]],
        )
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
        arrival, back = self._direct_trip(self._free_from[:, None])
        yield (
            Obstacle.FLEET,
            (np.isfinite(back) & ~exceeds(back, fleet.shift[self.row])) | self.room,
        )
        yield Obstacle.BUSY, ~exceeds(arrival, instance.sites.latest[self.sites]) | self.room

    def pays(self) -> Bools:
        """Filling a trip that calls there, or making a direct one, would lower the cost."""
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
        return (self.room & (price > 0)) | (most * price > travel + fixed[:, None])

    @cached_property
    def round_trip(self) -> Floats:
        return self._direct_trip(0.0)[1]

    @cached_property
    def room(self) -> Bools:
        """A trip that already calls there has room for more."""
        return self._visits(only_with_room=True)

    @cached_property
    def _calls(self) -> Bools:
        return self._visits(only_with_room=False)

    def _visits(self, only_with_room: bool) -> Bools:
        visits = np.zeros((len(self.ledger.open), len(self.ledger.received)), bool)
        ready = self.ledger.instance.vehicles.ready[self.row]
        for trip in (trip for trip in self.ledger.trips if trip.departure >= ready):
            if trip.row == self.row and (not only_with_room or self._has_room(trip)):
                visits[trip.depot, trip.sites] = True
        return visits[:, self.sites]

    def _has_room(self, trip: Trip) -> bool:
        return bool(self._fits(trip.load + self._bit, *self.ledger.spare(trip)))

    @property
    def stock_left(self) -> Floats:
        return (self.ledger.instance.depots.stock - self.ledger.shipped)[:, self.item]

    @cached_property
    def _bit(self) -> Floats:
        """The smallest delivery worth the name, by item."""
        instance = self.ledger.instance
        bit = np.zeros(len(instance.items))
        sliver = instance.sites.demand[:, self.item].sum() * ROUNDING * 1e4
        bit[self.item] = 1 if instance.items.whole[self.item] else sliver
        if protection := self.ledger.protection:  # it may add to the room that is kept free
            bit *= 1 + min(protection.gamma, 1) * protection.rate[self.sites, self.item].max()
        return bit

    def _fits(self, load: Floats, weight: float = 0.0, volume: float = 0.0) -> Any:
        fleet, items = self.ledger.instance.vehicles, self.ledger.instance.items
        too_heavy = exceeds(load @ items.weight + weight, fleet.capacity[self.row])
        return ~too_heavy & ~exceeds(load @ items.volume + volume, fleet.volume[self.row])

    def _linked_by_other_sites(self) -> Any:
        """A travel table may leave out a direct leg and still give a way round."""
        instance, depots = self.ledger.instance, len(self.ledger.open)
        if instance.legs is None:
            return False
        from scipy.sparse.csgraph import connected_components

        legs = np.isfinite(instance.distance(self.row, slice(None), slice(None)))
        part = connected_components(legs, connection="strong")[1]
        return part[:depots, None] == part[depots + self.sites]

    def _one_stop_could_grow(self) -> Bools:
        ledger, instance = self.ledger, self.ledger.instance
        load = ledger.received[self.sites] + self._bit
        after = ledger.shipped[:, None, :] + load
        takes_over = ~exceeds(after, instance.depots.stock[:, None, :]).any(axis=2)
        takes_over &= ~exceeds(after @ instance.items.weight, instance.depots.capacity[:, None])
        carried = ~((load > 0) & ~instance.vehicles.carries[self.row]).any(axis=1)
        return self._fits(load) & carried & (takes_over | self._calls)

    @cached_property
    def _free_from(self) -> Floats:
        """By depot, when a vehicle could first load for one more trip."""
        ledger, fleet = self.ledger, self.ledger.instance.vehicles
        spare = ledger.fleet_used[self.row] < fleet.count[self.row]
        free = np.full(len(ledger.open), 0.0 if spare else np.inf)
        for *_, last in ledger.vehicles.values():
            if last.row == self.row and last.number < fleet.trips[self.row]:
                free[last.depot] = min(free[last.depot], last.free)
        return free

    def _legs(self, measure: Any) -> tuple[Floats, Floats]:
        depots = np.arange(len(self.ledger.open))[:, None]
        places = len(self.ledger.open) + self.sites
        return measure(self.row, depots, places), measure(self.row, places, depots)

    def _direct_trip(self, start: Any) -> tuple[Floats, Floats]:
        instance = self.ledger.instance
        there, home = self._legs(instance.time)
        start = np.maximum(start, instance.vehicles.ready[self.row])
        arrival = start + instance.depots.load_time[:, None] + there
        arrival = np.maximum(arrival, instance.sites.earliest[self.sites])
        return arrival, arrival + instance.sites.service_time[self.sites] + home
