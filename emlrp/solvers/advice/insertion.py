"""Adds deliveries to a plan by greedy insertion, and keeps every delivery that it has.

Trips with room are filled first. Then the vehicle that can remove most shortage in the time that
it has left gets further trips, until none can remove any. No compiled code is used, so a plan
from any method can be extended without loading the search.
"""

import heapq
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import count
from typing import NamedTuple

import numpy as np

from emlrp.checker import Verdict
from emlrp.instance import Instance
from emlrp.instance.parts import Bools, Floats
from emlrp.plan import Plan, Route, Stop
from emlrp.tolerances import ROUNDING
from emlrp.wording import plain

_SHORTLIST = 3  # insertions that are evaluated exactly at each step
_FAILED_STEPS = 3  # steps without a valid insertion that end a trip
_SLIVER = 1e-6  # a smaller share of a need is not worth a delivery


class _Vehicle(NamedTuple):
    row: int
    depot: int
    free: float  # the minute at which it can load again
    trips_left: float
    name: str = ""  # empty for one that is not in use


class _Trip(NamedTuple):
    sites: list[int]
    added: Floats  # stop x item: what it brings beyond the plan
    gain: float  # the shortage that this removes
    price: float  # the gain of the last unit loaded, for each whole load; 0 if room is left
    back: float
    cost: float  # of its travel


@dataclass
class _Remaining:
    """What the plan has not used."""

    need: Floats  # site x item
    stock: Floats  # depot x item
    capacity: Floats  # by depot
    visited: Bools
    money: float

    def copy(self) -> "_Remaining":
        need, stock, capacity = self.need.copy(), self.stock.copy(), self.capacity.copy()
        return _Remaining(need, stock, capacity, self.visited.copy(), self.money)


def extended(
    instance: Instance,
    verdict: Verdict,
    must_stop: Callable[[], object],
    only_row: int | None = None,
) -> Plan:
    """Return the verdict's plan with the further deliveries that `instance` allows.

    `instance` has the same rows and travel as the verdict's, and no tighter limit. `must_stop` is
    called before each insertion; once it is true, what has been added so far is returned. The
    caller must check the plan, since insertion does not keep every rule that a case may have.
    With `only_row`, only spare vehicles of that type are planned.
    """
    extension = _Extension(instance, verdict, must_stop)
    if only_row is None:
        extension.fill_trips()
    extension.add_trips(only_row)
    return extension.plan()


class _Extension:
    def __init__(
        self, instance: Instance, verdict: Verdict, must_stop: Callable[[], object]
    ) -> None:
        ledger, items, depots = verdict.ledger, instance.items, instance.depots
        self.instance, self.verdict, self.must_stop = instance, verdict, must_stop
        loss = instance.goals.shortage.in_whole_units(items.whole)
        self.slopes, self.widths = loss.slopes, loss.widths
        self.beyond = instance.sites.demand[..., None] - loss.ends  # the need past each piece
        # Under protection, room is kept for every new delivery to rise.
        self.swell = np.ones(ledger.unmet.shape)
        if ledger.protection:
            self.swell += min(ledger.protection.gamma, 1) * ledger.protection.rate
        self.left = _Remaining(
            ledger.unmet.copy(),
            depots.stock - ledger.shipped - ledger.reserved[:, 1:],
            depots.capacity - ledger.shipped @ items.weight - ledger.reserved[:, 0],
            ledger.stops > 0,
            instance.settings.max_cost - verdict.spending,
        )
        self.open, self.spare = ledger.open.copy(), instance.vehicles.count - ledger.fleet_used
        self.routes = list(verdict.plan.routes)
        self.free = {name: trips[-1].back for name, trips in ledger.vehicles.items()}

    def plan(self) -> Plan:
        opened = (self.instance.depots.ids[depot] for depot in np.flatnonzero(self.open))
        return Plan(tuple(opened), tuple(self.routes))

    def _stops(self, sites: list[int], loads: Floats) -> tuple[Stop, ...]:
        ids, items = self.instance.sites.ids, self.instance.items.ids
        return tuple(
            Stop(ids[site], {item: plain(amount) for item, amount in zip(items, load) if amount})
            for site, load in zip(sites, loads)
        )

    def fill_trips(self) -> None:
        """Load more on each trip, and insert stops in each vehicle's last."""
        ledger, fleet, items = self.verdict.ledger, self.instance.vehicles, self.instance.items
        for position, (old, route) in enumerate(zip(ledger.trips, self.verdict.plan.routes)):
            used = old.load @ items.weight, old.load @ items.volume
            room = np.array([fleet.capacity[old.row], fleet.volume[old.row]]) - used
            room -= ledger.spare(old)
            vehicle = _Vehicle(old.row, old.depot, ledger.loading(old), 1, old.vehicle)
            last = old is ledger.vehicles[old.vehicle][-1]
            trip = self._best_trip(vehicle, self.left, room, old.sites, insert=last)
            if trip is None or not self._pays([trip], 0):
                continue
            loads, stops = trip.added.copy(), iter(enumerate(trip.sites))
            for site, delivered in zip(old.sites, old.delivered):
                loads[next(at for at, other in stops if other == site)] += delivered
            self._take(self.left, old.depot, trip)
            self.routes[position] = replace(route, stops=self._stops(trip.sites, loads))
            if last:
                self.free[old.vehicle] = trip.back

    def add_trips(self, only_row: int | None) -> None:
        """Choose vehicles by lazy greedy: a gain is worked out again only when it leads."""
        fleet = self.instance.vehicles
        vehicles = [
            _Vehicle(own[0].row, own[0].depot, self.free[name], trips_left, name)
            for name, own in self.verdict.ledger.vehicles.items()
            if (trips_left := fleet.trips[own[0].row] - len(own)) > 0
        ]
        bases = np.argwhere(self.instance.bases).tolist()
        vehicles += [
            _Vehicle(row, depot, fleet.ready[row], fleet.trips[row]) for row, depot in bases
        ]
        if only_row is not None:
            vehicles = [each for each in vehicles if each.row == only_row and not each.name]
        queue = [(-math.inf, position) for position in range(len(vehicles))]
        known: dict[int, tuple[list[_Trip], _Remaining]] = {}  # since the last choice
        while queue:
            position = heapq.heappop(queue)[1]
            vehicle = vehicles[position]
            if position not in known:
                known[position] = self._further_trips(vehicle)
                if trips := known[position][0]:
                    heapq.heappush(queue, (-sum(trip.gain for trip in trips), position))
                continue
            trips, self.left = known[position]
            name, known = vehicle.name or self._new_name(vehicle.row), {}
            depot = self.instance.depots.ids[vehicle.depot]
            self.routes += [Route(name, depot, self._stops(t.sites, t.added)) for t in trips]
            self.open[vehicle.depot] = True
            if not vehicle.name:
                self.spare[vehicle.row] -= 1
                heapq.heappush(queue, (-sum(trip.gain for trip in trips), position))

    def _new_name(self, row: int) -> str:
        taken = {route.vehicle for route in self.routes}
        names = (self.instance.vehicles.name(row, number) for number in count(1))
        return next(name for name in names if name not in taken)

    def _further_trips(self, vehicle: _Vehicle) -> tuple[list[_Trip], _Remaining]:
        """Return the trips that fill a vehicle's time, and what would be left after them."""
        fleet, row, overhead = self.instance.vehicles, vehicle.row, self._overhead(vehicle)
        if overhead == math.inf:
            return [], self.left
        left, trips = self.left.copy(), []
        left.money -= overhead
        room = np.array([fleet.capacity[row], fleet.volume[row]])
        while vehicle.trips_left and (trip := self._best_trip(vehicle, left, room, [], True)):
            if not self._pays([trip], 0):
                break
            self._take(left, vehicle.depot, trip)
            trips.append(trip)
            vehicle = vehicle._replace(free=trip.back, trips_left=vehicle.trips_left - 1)
        return trips if trips and self._pays(trips, overhead) else [], left

    def _overhead(self, vehicle: _Vehicle) -> float:
        """Return the cost of bringing a vehicle into use, or infinity if that is not allowed."""
        if vehicle.name:
            return 0.0
        depots, settings = self.instance.depots, self.instance.settings
        opened = self.open | (np.arange(len(self.open)) == vehicle.depot)
        affordable = depots.open_cost @ opened <= settings.budget * (1 + ROUNDING)
        if self.spare[vehicle.row] < 1 or opened.sum() > settings.max_depots or not affordable:
            return math.inf
        opening = depots.open_cost @ (opened & ~self.open)
        return float(opening + self.instance.vehicles.fixed_cost[vehicle.row])

    def _pays(self, trips: list[_Trip], overhead: float) -> bool:
        """Trips that carry only priced items must save more than they cost."""
        load, priced = sum(trip.added.sum(axis=0) for trip in trips), self.verdict.priced
        saved = np.asarray(load)[priced] @ self.instance.items.shortage_cost[priced]
        unpriced = np.asarray(load)[~priced].any()
        return bool(unpriced or saved > overhead + sum(trip.cost for trip in trips))

    def _take(self, left: _Remaining, depot: int, trip: _Trip) -> None:
        drawn = (trip.added * self.swell[trip.sites]).sum(axis=0)
        np.subtract.at(left.need, trip.sites, trip.added)
        left.stock[depot] -= drawn
        left.capacity[depot] -= drawn @ self.instance.items.weight
        left.visited[trip.sites] = True
        left.money -= trip.cost

    def _best_trip(
        self, vehicle: _Vehicle, left: _Remaining, room: Floats, kept: list[int], insert: bool
    ) -> _Trip | None:
        """Insert stops among `kept`, by gain for each minute, and return the best trip seen."""
        instance, row = self.instance, vehicle.row
        items, sites, fleet = instance.items, instance.sites, instance.vehicles
        room = np.minimum(room, [left.capacity[vehicle.depot], np.inf])
        units = np.column_stack([items.weight, items.volume])
        size = (units / np.maximum(room, 1e-300)).max(axis=1)  # of a unit, as a share of the room
        loadable = fleet.carries[row] & (left.stock[vehicle.depot] > 0) & ~items.collected
        loadable &= size <= np.where(items.whole, 1 + ROUNDING, 1 / _SLIVER)
        if not loadable.any() or len(set(kept)) < len(kept) or self.must_stop():
            return None
        size = np.where(loadable, size, 0)
        widths = np.clip(left.need[..., None] - self.beyond, 0, self.widths) * loadable[:, None]
        paid = self._drive(vehicle, kept)[1] if kept else 0.0

        def evaluate(stops: list[int]) -> _Trip | None:
            back, cost = self._drive(vehicle, stops)
            if back == math.inf or cost - paid > left.money:
                return None
            load = self._load(stops, kept, widths[stops], size, room, left, vehicle.depot)
            return None if load is None else _Trip(stops, *load, back, cost - paid)

        trip = _Trip([], np.zeros((0, len(items))), 0.0, 0.0, vehicle.free, 0.0)
        trip = (evaluate(kept) or trip._replace(sites=kept)) if kept else trip
        seen, failures = [trip], 0
        wanted = widths.any(axis=(1, 2)) & sites.admits[:, row] & insert
        wanted &= instance.settings.split_deliveries | ~left.visited
        wanted[kept] = False
        while failures < _FAILED_STEPS and wanted.any() and not self.must_stop():
            grown = []
            for site, position in self._shortlist(vehicle, trip, wanted, widths, size, left.money):
                longer = evaluate([*trip.sites[:position], site, *trip.sites[position:]])
                forbidden = self.verdict.constraints.forbid(row, vehicle.depot, site)
                if longer and longer.gain > trip.gain * (1 + _SLIVER) and not forbidden:
                    grown.append(longer)
                else:
                    wanted[site] = False
            if not grown:
                failures += 1
                continue
            rates = [(each.gain - trip.gain) / max(each.back - trip.back, 1e-9) for each in grown]
            seen.append(trip := grown[int(np.argmax(rates))])
            wanted[trip.sites] = False

        def over_the_shift(trip: _Trip) -> float:
            """Shorter trips can be made more often, though each repeat gains less."""
            repeats = (fleet.shift[row] - vehicle.free) / max(trip.back - vehicle.free, 1e-9)
            return trip.gain * np.floor(np.clip(min(repeats, vehicle.trips_left), 1, 1e6)) ** 0.75

        best = max(seen, key=over_the_shift)
        return best if best.gain > 0 else None

    def _shortlist(
        self,
        vehicle: _Vehicle,
        trip: _Trip,
        wanted: Bools,
        widths: Floats,
        size: Floats,
        money: float,
    ) -> list[tuple[int, int]]:
        """Return the sites, with their positions, that promise most gain for each minute."""
        instance, row, first = self.instance, vehicle.row, len(self.open)
        sites, ids = instance.sites, np.flatnonzero(wanted)
        tour = np.array([vehicle.depot, *(first + site for site in trip.sites), vehicle.depot])
        before, after = tour[:-1, None], tour[1:, None]

        def detour(measure: Callable[..., Floats]) -> Floats:
            through = measure(row, before, first + ids) + measure(row, first + ids, after)
            return through - (measure(row, before, after) if trip.sites else 0)

        minutes = detour(instance.time) + sites.service_time[ids]
        loading = instance.depots.load_time[vehicle.depot]
        minutes += 0 if trip.sites else loading
        waits = sites.earliest[trip.sites].any()  # a detour may then only shorten a wait
        slack = instance.vehicles.shift[row] * (1 + ROUNDING) - (
            vehicle.free if waits else trip.back
        )
        possible = np.isfinite(minutes) & (minutes <= slack)
        leaves = vehicle.free + loading + np.cumsum(instance.time(row, tour[:-2], tour[1:-1]))
        leaves = np.append(
            vehicle.free + loading, leaves + np.cumsum(sites.service_time[trip.sites])
        )
        arrival = leaves[:, None] + instance.time(row, before, first + ids)
        possible &= arrival <= sites.latest[ids] * (1 + ROUNDING)
        if money < math.inf:
            km = np.where(possible, detour(instance.in_money.distance), 0)
            possible &= km * instance.in_money.vehicles.cost_per_km[row] <= money - trip.cost
        minutes = np.where(possible, np.maximum(minutes, 1e-9), np.inf)
        surplus = np.maximum(self.slopes[ids] - trip.price * size[:, None], 0)
        offered = widths[ids] * (surplus > 0)
        # The first pieces of a need gain most, so a need above one load is cut from its end.
        fits = np.maximum(offered.sum(axis=2) @ size, 1)[:, None, None]
        share = offered.sum(axis=2, keepdims=True) / fits
        taken = np.clip(share - (offered.cumsum(axis=2) - offered), 0, offered)
        rate = (taken * surplus).sum(axis=(1, 2)) / minutes.min(axis=0)
        best = [column for column in np.argsort(-rate)[:_SHORTLIST].tolist() if rate[column] > 0]
        return [(int(ids[column]), int(minutes[:, column].argmin())) for column in best]

    def _drive(self, vehicle: _Vehicle, stops: list[int]) -> tuple[float, float]:
        """Return when a trip is back, and its cost. Both are infinite if it breaks a rule."""
        instance, row, sites = self.instance, vehicle.row, self.instance.sites
        tour = np.array([vehicle.depot, *(len(self.open) + site for site in stops), vehicle.depot])
        *legs, home = instance.time(row, tour[:-1], tour[1:]).tolist()
        depots, depot = instance.depots, vehicle.depot
        loaded = max(vehicle.free, depots.opens[depot]) + depots.load_time[depot]
        now, late = max(loaded, sites.release[stops].max()), loaded > depots.closes[depot]
        for site, leg in zip(stops, legs):
            now = max(now + leg, sites.earliest[site])
            late |= now > sites.latest[site] * (1 + ROUNDING)
            now += sites.service_time[site]
        late |= now + home == math.inf or now + home > instance.vehicles.shift[row] * (1 + ROUNDING)
        km = instance.distance(row, tour[:-1], tour[1:]).sum()
        if late or km > instance.vehicles.range[row] * (1 + ROUNDING):
            return math.inf, math.inf
        if (limits := instance.trip_limits) is not None:
            exposure = instance.networks[instance.vehicles.network[row]].exposure
            if (exposure[:, tour[:-1], tour[1:]].sum(axis=1) > limits * (1 + ROUNDING)).any():
                return math.inf, math.inf
        km = instance.in_money.distance(row, tour[:-1], tour[1:]).sum()
        return float(now + home), float(km * instance.in_money.vehicles.cost_per_km[row])

    def _load(
        self,
        stops: list[int],
        kept: list[int],
        widths: Floats,
        size: Floats,
        room: Floats,
        left: _Remaining,
        depot: int,
    ) -> tuple[Floats, float, float] | None:
        """Load pieces of need by gain for the room that they take, as in a fractional knapsack.

        Return the quantities, their gain and the price of room, or None if a new stop gets too
        little. Each new stop gets `min_drop` before any gets more.
        """
        items, min_drop = self.instance.items, self.instance.settings.min_drop
        slopes, demand = self.slopes[stops], self.instance.sites.demand[stops]
        at, of, piece = np.nonzero((widths > 0) & (slopes > 0))
        density = slopes[at, of, piece] / np.maximum(size[of], 1e-30)
        order = np.argsort(-density, kind="stable")
        columns = at, of, widths[at, of, piece], slopes[at, of, piece], self.swell[stops][at, of]
        pieces = list(zip(*(column[order].tolist() for column in columns)))
        weight, volume, whole = items.weight.tolist(), items.volume.tolist(), items.whole.tolist()
        stock, (weight_room, volume_room) = left.stock[depot].tolist(), room.tolist()
        new = np.array([site not in kept for site in stops])
        owed, taken = (min_drop * new).tolist(), [0.0] * len(pieces)
        added, gain, price = np.zeros(demand.shape), 0.0, 0.0
        for least_only in (True, False) if min_drop else (False,):
            for k, (stop, item, width, slope, swell) in enumerate(pieces):
                amount = min(width - taken[k], stock[item] / swell)
                if least_only:
                    due = max(owed[stop], 0) / weight[item] if weight[item] else 0
                    amount = min(amount, math.ceil(due) if whole[item] else due)
                fits = weight_room / weight[item] if weight[item] else math.inf
                fits = min(fits, volume_room / volume[item] if volume[item] else math.inf) / swell
                if fits < amount and not price:
                    price = float(density[order[k]])
                amount = min(amount, fits)
                amount = math.floor(amount * (1 + ROUNDING / 10)) if whole[item] else amount
                if amount > 0:
                    taken[k] += amount
                    added[stop, item] += amount
                    owed[stop] -= amount * weight[item]
                    stock[item] -= amount * swell
                    weight_room -= amount * swell * weight[item]
                    volume_room -= amount * swell * volume[item]
                    gain += amount * slope
        enough = added @ items.weight >= min_drop * (1 - ROUNDING)
        enough |= (added >= demand * (1 - ROUNDING)).all(axis=1)
        enough &= (added > np.where(items.whole, 0, _SLIVER * demand)).any(axis=1)
        return (added, gain, price) if enough[new].all() else None
