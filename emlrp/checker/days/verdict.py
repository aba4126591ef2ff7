"""What a plan for several days costs and breaks, and why each day's unmet need is unmet.

Each pair of a vehicle type and a depot is tested on each day on which a delivery would count
towards the need. The reason is the test that stops the pair which gets furthest. A delivery is a
fuller load at a stop that the plan has, or a direct trip.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from emlrp.checker.days.ledger import DailyLedger, DatedTrip
from emlrp.checker.ledger import Ledger, exceeds
from emlrp.checker.obstacles import ExtraDelivery, Obstacle
from emlrp.checker.replanned.trips import leg_paths
from emlrp.checker.shortage import WORDS, Shortage
from emlrp.checker.verdict import Verdict, by_item, route_of
from emlrp.instance import Instance
from emlrp.instance.direct_trips import loading_depots
from emlrp.instance.parts import ANYWHERE, Bools, Floats, Ints
from emlrp.plan import Plan, Route, Standing, Stop, Unmet
from emlrp.tolerances import ROUNDING
from emlrp.wording import plain

_REASONS = {obstacle: words[0] for obstacle, words in WORDS.items()} | {
    Obstacle.SHIFT: "too far: no vehicle can arrive in time for that day and be back by its last",
    Obstacle.DUTY: "too far: even a direct trip takes more time than a vehicle has",
    Obstacle.STOCK: "no stock: all that reaches the depots that can serve it goes to other needs",
    Obstacle.FLEET: "no vehicle time: the vehicles that could bring it are busy with other trips",
}


class _FirstTrip(NamedTuple):
    """Each array broadcasts to depot x site."""

    loads: Bools  # within the depot's hours
    leaves: Bools  # before the day's work ends
    punctual: Bools  # it keeps the site's deadline
    fits: Bools  # it arrives that day, and ends within the vehicle's days


@dataclass(frozen=True, eq=False)
class DailyShortage(Shortage):
    """The unmet needs of a plan for several days, each with its day and obstacle."""

    ledger: DailyLedger

    @cached_property
    def lines(self) -> tuple[Unmet, ...]:
        case, unmet = self.ledger.instance, self.ledger.unmet_by_day
        return tuple(
            Unmet(
                case.sites.ids[site],
                case.items.ids[item],
                plain(unmet[day, site, item]),
                _REASONS[Obstacle(self.obstacles[day, site, item])],
                day + 1,
            )
            for day, site, item in np.argwhere(unmet).tolist()
        )

    @cached_property
    def losses(self) -> Floats:
        return self.ledger.losses.mean(axis=0)

    @cached_property
    def obstacles(self) -> Ints:
        """Day x site x item: what stops more of that day's need from being met."""
        horizon = self.ledger.horizon
        on_day = np.zeros(horizon.daily.shape, np.int64)
        for row in range(len(self.ledger.instance.vehicles)):
            for day, stopped in enumerate(self._by_day(row)):
                on_day[day] = np.maximum(on_day[day], stopped.max(axis=0))
        found, days = on_day.copy(), np.arange(horizon.days)[:, None, None]
        lapses = horizon.daily > self.ledger.books.met_daily
        for day in range(horizon.days):
            counts = (days >= day - horizon.ahead) & ((days <= day) | ~lapses[day])
            found[day] = (on_day * counts).max(axis=0)
        return found

    @cached_property
    def _obstacles(self) -> Ints:
        """Site x item: the obstacle on the day with most unmet need."""
        worst = self.ledger.unmet_by_day.argmax(axis=0)
        return np.take_along_axis(self.obstacles, worst[None], axis=0)[0]

    def _best_base(self, obstacle: Obstacle, blocked: Bools) -> tuple[int, int]:
        """Return the vehicle type and depot for which the obstacle causes most deprivation."""
        case = self.ledger.instance
        gains = np.zeros((len(case.vehicles), len(case.depots)))
        for row, capacity in enumerate(case.vehicles.capacity):
            held_up = sum((stopped == obstacle) for stopped in self._by_day(row))
            pace = min(capacity, 1e15) / np.maximum(sum(self._legs(row, case.time)), 1)
            gains[row] = ((held_up * blocked * self.losses).sum(axis=2) * pace).sum(axis=1)
        return divmod(int(gains.argmax()), len(case.depots))

    def _by_day(self, row: int) -> Iterator[Ints]:
        """Yield, for each day, depot x site x item: the first test that a delivery fails."""
        always = self._always(row)
        for day in range(self.ledger.horizon.days):
            stopped = always.copy()
            for obstacle, passes in self._tests(row, day):
                stopped[(stopped == Obstacle.NOTHING) & ~passes] = obstacle
            yield stopped

    def _always(self, row: int) -> Ints:
        """Return the obstacles that hold on every day, whatever else the plan does."""
        empty, case = self._empty, self.ledger.instance
        stopped = np.zeros((len(case.depots), *case.sites.demand.shape), np.int64)
        for item, short in enumerate(self.ledger.unmet.T):
            if len(sites := np.flatnonzero(short)):
                found = ExtraDelivery(empty, row, item, sites, np.inf).stopped_at()
                stopped[:, sites, item] = np.where(found < Obstacle.STOCK, found, Obstacle.NOTHING)
        return stopped

    @cached_property
    def _empty(self) -> Ledger:
        return Ledger.empty(replace(self.ledger.instance.without_days, stock_arrivals=None))

    def _legs(self, row: int, measure: Any) -> tuple[Floats, Floats]:
        """Return a measure of the way out and of the way back, each as depot x site."""
        depots = np.arange(len(self.ledger.open))[:, None]
        places = len(depots) + np.arange(len(self.ledger.received))
        return measure(row, depots, places), measure(row, places, depots)

    def _tests(self, row: int, day: int) -> Iterator[tuple[Obstacle, Any]]:
        ledger, case, horizon = self.ledger, self.ledger.instance, self.ledger.horizon
        fleet, depots, settings = case.vehicles, case.depots, case.settings
        calls, room, stopped_at = self._calls(row, day)
        there, back = self._legs(row, case.time)
        there = there + depots.load_time[:, None]
        trip = there + case.sites.service_time + back
        minutes = np.minimum(horizon.ends - horizon.begins, fleet.duty)[:, row]
        pauses = fleet.overnight[row] and not fleet.flies[row]
        before, after = (minutes[: day + 1], minutes[day:]) if pauses else (minutes[[day]],) * 2
        back = back * (fleet.ends[row] != ANYWHERE)
        fits = ~exceeds(there, before.sum()) & ~exceeds(back, after.sum())
        yield Obstacle.UNAVAILABLE, np.bool_(minutes[day] > 0)
        # A trip that left on an earlier day may be there in the morning.
        overnight = calls
        if pauses and day > 0 and minutes[day - 1] > 0:
            earlier = self._first_trip(row, day - 1)
            overnight = calls | earlier.loads & earlier.leaves
        first = self._first_trip(row, day)
        yield Obstacle.DEPOT_HOURS, (first.loads | overnight)[..., None]
        is_open = (horizon.earliest[day] < np.inf) & (horizon.latest[day] >= 0)
        yield Obstacle.DEADLINE, (is_open & (first.punctual | overnight))[..., None]
        yield Obstacle.SHIFT, (fits & (first.fits | overnight) | calls)[..., None]
        increment = np.where(case.items.whole, 1 - ROUNDING, case.sites.demand.sum(axis=0) * 1e-6)
        spare = (ledger.stock - ledger.transferred)[day:].min(axis=0)
        left = ledger.stock[-1] >= increment
        yield Obstacle.STOCK, (left | (self._links & left[:, None]).any(axis=0))[:, None]
        yield Obstacle.TRANSFERS, left[:, None]
        yield Obstacle.LATE_STOCK, (spare >= increment)[:, None]
        for item, stocked in enumerate(self._stocked(day, increment).T):
            if (stocked > horizon.mornings[day]).any():
                first = self._first_trip(row, day, stocked[:, None])
                others = np.arange(len(increment)) != item
                yield (
                    Obstacle.LATE_STOCK,
                    (first.loads & first.punctual & first.fits)[..., None] | others,
                )
        weight = (ledger.shipped @ case.items.weight)[:, None] + increment * case.items.weight
        yield Obstacle.DEPOT_CAPACITY, ~exceeds(weight, depots.capacity[:, None])[:, None]
        may_open = ledger.open.sum() < settings.max_depots
        yield Obstacle.MAX_DEPOTS, (ledger.open | may_open)[:, None, None]
        affordable = ~exceeds(ledger.opening_cost + depots.open_cost, settings.budget)
        yield Obstacle.BUDGET, (ledger.open | affordable)[:, None, None]
        fills = room[..., None] >= increment * case.items.weight
        unloading = increment * case.items.weight * 60 / fleet.unload_rate[row]
        yield Obstacle.ONE_STOP, fills | (settings.split_deliveries | ~stopped_at)[:, None]
        based, free = self._free_minutes(row, day)
        yield Obstacle.NO_SPARE_VEHICLE, fills | based[:, None, None]
        yield Obstacle.TRIPS, fills | (free >= 0)[:, None, None]
        yield Obstacle.FLEET, fills | ~exceeds(trip[..., None] + unloading, free[:, None, None])
        heavy = min(fleet.capacity[row], 1e300) >= settings.min_drop
        yield Obstacle.MIN_DROP, fills | heavy
        km = np.nan_to_num(sum(self._legs(row, case.distance)), posinf=0)
        cost = km * fleet.cost_per_km[row] + fleet.fixed_cost[row]
        cost = (cost + np.where(ledger.open, 0, depots.open_cost)[:, None])[..., None]
        yield Obstacle.MAX_COST, fills | ~exceeds(self.spent + cost, settings.max_cost)
        worth = np.nan_to_num(case.items.shortage_cost) * ledger.unmet_by_day[day]
        yield Obstacle.PRICE, fills | ~self.priced | (worth > cost)

    def _first_trip(self, row: int, day: int, stocked: Any = 0.0) -> _FirstTrip:
        """Test a day's first direct trip, which loads no sooner than `stocked`."""
        case, horizon = self.ledger.instance, self.ledger.horizon
        fleet, (there, back) = case.vehicles, self._legs(row, case.time)
        opens, closes = horizon.opens[day, :, None], horizon.closes[day, :, None]
        wraps = (opens > closes) & (closes >= 0) & (opens < np.inf)
        ready = np.maximum(stocked, horizon.begins[day, row])
        loaded = np.maximum(ready, np.where(wraps, 0, opens)) + case.depots.load_time[:, None]
        departure = np.maximum(loaded, horizon.release[day])
        latest = np.where(horizon.earliest[day] > horizon.latest[day], np.inf, horizon.latest[day])
        arrival, close = departure + there, horizon.ends[day, row]
        later = np.minimum(horizon.ends - horizon.begins, fleet.duty)[day + 1 :, row].sum()
        due = close + later * (fleet.overnight[row] and not fleet.flies[row])
        end = arrival + case.sites.service_time + (0 if fleet.ends[row] == ANYWHERE else back)
        return _FirstTrip(
            wraps | (opens < np.inf) & ~exceeds(loaded, closes),
            departure < close,
            ~exceeds(arrival, latest),
            ~exceeds(arrival, close) & ~exceeds(end, due),
        )

    def _stocked(self, day: int, increment: Floats) -> Floats:
        """Depot x item: the minute by which more has arrived than is loaded up to that day."""
        ledger, case = self.ledger, self.ledger.instance
        drawn = ledger.loaded[: day + 1].sum(axis=0) - ledger.transferred[:day].sum(axis=0)
        return case.stock_times[(case.stock_by_time - drawn >= increment).argmax(axis=0)]

    @cached_property
    def _links(self) -> Bools:
        """From x to x item: some vehicle can carry the item from one depot to another."""
        case, depots = self.ledger.instance, np.arange(len(self.ledger.open))
        links = np.zeros((len(depots), *case.depots.stock.shape), bool)
        for row, carries in enumerate(case.vehicles.carries & ~case.items.collected):
            there = (
                np.isfinite(case.time(row, depots[:, None], depots)) & ~case.depots.locked_closed
            )
            links |= (there & loading_depots(case, row)[:, None])[..., None] & carries
        return links

    def _calls(self, row: int, day: int) -> tuple[Bools, Floats, Bools]:
        """Depot x site: such a trip calls that day, and its spare weight. By site: any does."""
        ledger, case, first = self.ledger, self.ledger.instance, len(self.ledger.open)
        room = np.full((first, len(case.sites)), -np.inf)
        for trip in (t for t in ledger.dated_trips if t.row == row and t.day <= day <= t.back_day):
            spare = case.vehicles.capacity[row] - trip.on_board(case.items.weight).max()
            if exceeds(
                trip.load @ case.items.volume + case.items.volume.max(), case.vehicles.volume[row]
            ):
                spare = -1.0
            if np.isfinite(rate := case.vehicles.unload_rate[row]):
                began, last = ledger.duties[trip.vehicle][trip.back_day]
                due = min(ledger.horizon.ends[trip.back_day, row], began + case.vehicles.duty[row])
                spare = min(spare, (due - last) * rate / 60)
            sites = [c.place - first for c in trip.calls if c.day == day and c.place >= first]
            room[trip.depot, sites] = np.maximum(
                room[trip.depot, sites], spare - ledger.spare(trip)[0]
            )
        return room > -np.inf, room, ledger.delivered[day].any(axis=1)

    def _free_minutes(self, row: int, day: int) -> tuple[Bools, Floats]:
        """Return, by depot, whether this type may load there and the most time that one has left.

        The time is -1 if each makes all the trips that it may.
        """
        ledger, fleet, horizon = self.ledger, self.ledger.instance.vehicles, self.ledger.horizon
        based = ledger.instance.bases[row] & (ledger.fleet_used[row] < fleet.count[row])
        free = np.where(based, np.inf, -1.0)
        minutes = min(horizon.ends[day, row] - horizon.begins[day, row], fleet.duty[row])
        for name, trips in ledger.vehicles.items():
            if trips[0].row == row:
                depots: Any = slice(None) if fleet.reloads_anywhere[row] else trips[0].depot
                first, last = ledger.duties[name].get(day, (0.0, 0.0))
                made = sum(getattr(trip, "day", -1) == day for trip in trips)
                left = max(minutes - (last - first), 0) if made < fleet.trips[row] else -1
                based[depots], free[depots] = True, np.maximum(free[depots], left)
        return based, free


@dataclass(frozen=True, eq=False, repr=False)
class DailyVerdict(Verdict):
    """The verdict on a plan for several days. Its `ledger` has the figures of each day."""

    ledger: DailyLedger

    @cached_property
    def costs(self) -> dict[str, float]:
        fixed = float(self.ledger.vehicle_days.sum(axis=0) @ self.instance.vehicles.fixed_cost)
        return super().costs | {"vehicles": fixed}

    @cached_property
    def deprivation_by_day(self) -> tuple[float, ...]:
        """Each day's deprivation. `deprivation` is their mean."""
        return tuple(self.ledger.losses.sum(axis=(1, 2)).tolist())

    @cached_property
    def deprivation(self) -> float:
        return float(np.mean(self.deprivation_by_day))

    @cached_property
    def standing(self) -> Standing:
        if self.instance.goals.by_weight:
            return super().standing
        shortage = self.ledger.losses[..., ~self.priced].sum() / self.ledger.horizon.days
        return super().standing._replace(shortage=float(shortage))

    @cached_property
    def shortage(self) -> DailyShortage:
        return DailyShortage(self.ledger, self.priced, self.constraints, self.spending)

    @cached_property
    def plan(self) -> Plan:
        ids = self.instance.depots.ids
        opened = tuple(ids[depot] for depot in np.flatnonzero(self.ledger.open))
        trips = (trip for trip in self.ledger.real_trips if isinstance(trip, DatedTrip))
        revisions = self.ledger.revisions  # they record trips that ended before any stop
        routes = tuple(_route(self.instance, trip) for trip in trips if trip.calls or not revisions)
        variables = self.constraints.variables
        plan = Plan(opened, routes, self.unmet, str(self.uncertainty), variables=variables)
        return replace(plan, revisions=revisions)


def _route(case: Instance, trip: DatedTrip) -> Route:
    stops, depots, collected = [], len(case.depots), case.items.collected
    for (place, quantities, day, arrival, _), path in zip(trip.calls, leg_paths(case, trip)):
        site = case.sites.ids[place - depots] if place >= depots else ""
        delivered = by_item(case, (quantities * ~collected).tolist())
        depot = case.depots.ids[place] if place < depots else None
        taken = plain(quantities[collected].sum())
        stops.append(Stop(site, delivered, arrival, path, taken, depot, day + 1))
    return replace(route_of(case, trip), stops=tuple(stops), day=trip.day + 1)
