"""The ledger of a plan for several days: stock, vehicles' positions and sites' needs.

Days are counted from 0. `Ledger`'s own arrays hold the totals of the whole operation.
"""

import heapq
import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral, Real
from typing import NamedTuple

import numpy as np

from emlrp.checker.days.timetable import SLACK, DailyItinerary, DailyTimes, Moment, VehicleClock
from emlrp.checker.ledger import (
    Ledger,
    Stated,
    Trip,
    Violation,
    exceeds,
    note_unknown,
    read_open,
    read_quantities,
    read_route,
    trip_places,
)
from emlrp.instance import Instance
from emlrp.instance.horizon import Horizon
from emlrp.instance.parts import Floats
from emlrp.instance.planning import Protection
from emlrp.plan import Plan, Route
from emlrp.tolerances import ROUNDING


class Call(NamedTuple):
    """A stop at a site or at a depot."""

    place: int  # depots first, then sites
    quantities: Floats  # by item
    day: int
    arrival: float
    leaves: Moment  # in working minutes, even in `Ledger.real_trips`


@dataclass(frozen=True, eq=False, kw_only=True)
class DatedTrip(Trip):
    """A trip with its days. `calls`, `places` and `legs` include stops at depots; `sites` not."""

    day: int  # on which it leaves
    back_day: int
    calls: list[Call]
    end_depot: int | None

    @property
    def label(self) -> str:
        return f"{self.vehicle}, trip {self.number} (day {self.day + 1})"

    @cached_property
    def load(self) -> Floats:
        load = sum((call.quantities for call in self.calls), np.zeros(self.delivered.shape[1]))
        if self.pickup is not None:
            load[self.pickup] = 0
        return load

    def on_board(self, weight: Floats) -> Floats:
        sign = np.where(np.arange(len(weight)) == self.pickup, 1, -1)
        return np.cumsum(
            [self.load @ weight, *(c.quantities @ (sign * weight) for c in self.calls)]
        )

    @property
    def end(self) -> int | None:
        return self.end_depot


class NightPosition(NamedTuple):
    """Where a vehicle spends a night: at a place, or on the road from it to another."""

    place: int
    towards: int | None = None
    trip: DatedTrip | None = None  # that it has yet to finish


class SiteBooks(NamedTuple):
    """The use of deliveries at each site. Each array is day x site x item."""

    due: Floats  # the need that is open that morning, less what the site holds
    met: Floats  # the need that is met that day, from deliveries or from what the site held
    met_daily: Floats  # the part of `met` that would have lapsed
    held: Floats  # for later days, that evening
    outstanding: Floats  # the need that still waits that evening
    surplus: Floats  # what was delivered beyond all that may be covered


@dataclass(eq=False, kw_only=True)
class DailyLedger(Ledger):
    horizon: Horizon
    delivered: Floats  # day x site x item
    loaded: Floats  # day x depot x item
    transferred: Floats  # day x depot x item: what vehicles bring, for loading from the next day
    # By vehicle and day on which it works: its first and last working minute.
    duties: dict[str, dict[int, tuple[float, float]]] = field(default_factory=dict)
    mistimed: list[Violation] = field(default_factory=list)  # trips without their day or stock

    @property
    def dated_trips(self) -> list[DatedTrip]:
        """`trips`, by the day on which they leave."""
        return [trip for trip in self.trips if isinstance(trip, DatedTrip)]

    def enter(self, trip: Trip) -> None:
        assert isinstance(trip, DatedTrip)
        super().enter(trip)
        depots, brought = len(self.open), ~self.instance.items.collected
        self.loaded[trip.day, trip.depot] += trip.load
        for call in trip.calls:
            if call.place < depots:
                self.transferred[call.day, call.place] += call.quantities * brought
            else:
                self.delivered[call.day, call.place - depots] += call.quantities

    def trips_on(self, day: int) -> list[DatedTrip]:
        """Return the trips that are under way on a day, in real minutes."""
        dated = (trip for trip in self.real_trips if isinstance(trip, DatedTrip))
        return [trip for trip in dated if trip.day <= day <= trip.back_day]

    @cached_property
    def supplied(self) -> Floats:
        """Day x depot x item: all that has arrived from outside by that day's close."""
        last = np.searchsorted(self.instance.stock_times, self.horizon.mornings[1:]) - 1
        return self.instance.stock_by_time[np.maximum(last, 0)]

    @cached_property
    def stock(self) -> Floats:
        """Day x depot x item: what is there that evening, with that day's transfers."""
        return self.supplied + (self.transferred - self.loaded).cumsum(axis=0)

    @cached_property
    def books(self) -> SiteBooks:
        """Each site's daily balance. Supplies meet that day's own need before any backlog."""
        horizon, rows = self.horizon, []
        held = outstanding = np.zeros(self.received.shape)
        for day, brought in enumerate(self.delivered):
            daily, waiting = horizon.daily[day], outstanding + horizon.waiting[day]
            due, on_hand = np.maximum(daily + waiting - held, 0), held + brought
            met_daily = np.where(exceeds(daily, on_hand), on_hand, daily)
            met = np.where(exceeds(daily + waiting, on_hand), on_hand, daily + waiting)
            outstanding = np.where(met == daily + waiting, 0, waiting - np.maximum(met - daily, 0))
            most = daily + waiting + horizon.coverable[day]
            held = np.clip(on_hand - met, 0, horizon.coverable[day])
            surplus = np.where(exceeds(on_hand, most), on_hand - most, 0)
            rows.append((due, met, met_daily, held, outstanding, surplus))
        return SiteBooks(*map(np.array, zip(*rows)))

    @cached_property
    def unmet_by_day(self) -> Floats:
        """Day x site x item: the need of that day that is never met. Older needs are met first."""
        waiting, books = self.horizon.waiting, self.books
        later = waiting[::-1].cumsum(axis=0)[::-1] - waiting
        left = np.clip(books.outstanding[-1] - later, 0, waiting)
        return self.horizon.daily - books.met_daily + np.where(left > ROUNDING * waiting, left, 0)

    @cached_property
    def unmet(self) -> Floats:
        return np.minimum(self.unmet_by_day.sum(axis=0), self.instance.sites.demand)

    @cached_property
    def losses(self) -> Floats:
        """Day x site x item: each need's part of that day's deprivation."""
        return self.instance.daily_deprivation.each(self.books.met, self.books.met_daily)

    @cached_property
    def positions(self) -> dict[str, list[NightPosition]]:
        """By vehicle and day: where it is at that day's close."""
        positions = {}
        for trip in self.dated_trips:
            if trip.vehicle not in positions:
                positions[trip.vehicle] = [NightPosition(trip.depot)] * self.horizon.days
            for day in range(trip.day, self.horizon.days):
                reached = [call for call in trip.calls if call.day <= day]
                place, towards = trip.places[len(reached) : len(reached) + 2]
                there = reached and reached[-1].leaves.day > day
                under_way = NightPosition(place, None if there else towards, trip)
                at_end = NightPosition(trip.places[-1])
                positions[trip.vehicle][day] = under_way if day < trip.back_day else at_end
        return positions

    @cached_property
    def vehicle_days(self) -> Floats:
        """Day x vehicle row: how many work."""
        counts = np.zeros(self.horizon.begins.shape)
        for name, days in self.duties.items():
            counts[list(days), self.vehicles[name][0].row] += 1
        return counts

    def duty(self, vehicle: str) -> float:
        return math.fsum(last - first for first, last in self.duties[vehicle].values())

    def in_real_minutes(self, trip: Trip) -> Trip:
        calendar, horizon, depots = self.instance.calendar, self.horizon, len(self.open)
        if not (calendar.has_breaks and isinstance(trip, DatedTrip)):
            return trip
        opens = [
            max(
                horizon.mornings[day],
                horizon.earliest[day, place - depots] if place >= depots else 0,
            )
            for place, _, day, *_ in trip.calls
        ]
        minutes = np.array([self.loading(trip), trip.departure, *(c.arrival for c in trip.calls)])
        begins = np.append([True, True], minutes[2:] <= np.multiply(opens, SLACK))
        real = calendar.real(np.append(minutes, trip.back), np.append(begins, False))
        loading, departure, *arrivals, back = np.maximum.accumulate(real).tolist()
        calls = [call._replace(arrival=arrival) for call, arrival in zip(trip.calls, arrivals)]
        at_sites = [call.arrival for call in calls if call.place >= depots]
        return replace(
            trip, loading=loading, departure=departure, arrivals=at_sites, back=back, calls=calls
        )


class Planned(NamedTuple):
    """A route as table rows, with its stops at depots."""

    stated: Stated
    stops: list[tuple[int, Floats]]  # each place, and the quantities there
    day: int | None


def drive_days(instance: Instance, plan: Plan, protection: Protection | None) -> DailyLedger:
    """Return the ledger of a plan for a case with a horizon."""
    ledger = empty_ledger(instance, protection)
    Dispatcher(ledger, read_plan(ledger, plan)).run()
    return ledger


def empty_ledger(instance: Instance, protection: Protection | None = None) -> DailyLedger:
    horizon = instance.horizon
    assert horizon is not None
    by_depot = (horizon.days, *instance.depots.stock.shape)
    return DailyLedger(
        **vars(Ledger.empty(instance, protection)),
        horizon=horizon,
        delivered=np.zeros(horizon.daily.shape),
        loaded=np.zeros(by_depot),
        transferred=np.zeros(by_depot),
    )


def read_plan(ledger: DailyLedger, plan: Plan) -> dict[str, list[Planned]]:
    """Mark the depots that a plan opens, and return its trips by vehicle."""
    read_open(ledger, plan)
    vehicles: dict[str, list[Planned]] = {}
    for route in plan.routes:
        if planned := _read(ledger, route):
            vehicles.setdefault(route.vehicle, []).append(planned)
    return vehicles


def _read(ledger: DailyLedger, route: Route) -> Planned | None:
    depots, sites = ledger.instance.depots, ledger.instance.sites
    stated, stops, day = read_route(ledger, replace(route, stops=())), [], route.day
    for stop in route.stops:
        kind, table, name = (
            ("site", sites, stop.site) if stop.depot is None else ("depot", depots, stop.depot)
        )
        if (row := table.index.get(str(name))) is None:
            note_unknown(ledger, route.vehicle, kind, name)
        else:
            quantities = np.array(read_quantities(ledger, route, stop))
            stops.append((row + len(depots) * (table is sites), quantities))
    if day is not None and not (isinstance(day, Integral) and 1 <= day <= ledger.horizon.days):
        message = f"{route.vehicle}: {day!r} is not a day from 1 to {ledger.horizon.days}"
        ledger.unreadable.append(Violation("day", message))
        return None
    if stated is None:
        return None
    brought = np.reshape([quantities for _, quantities in stops], (-1, len(ledger.instance.items)))
    places = [place - len(depots) for place, _ in stops]
    return Planned(stated._replace(sites=places, delivered=brought), stops, day and day - 1)


class Dispatcher:
    """Times all trips. They draw on stock in the order in which they are ready to load."""

    def __init__(self, ledger: DailyLedger, vehicles: dict[str, list[Planned]]) -> None:
        self.ledger, self.case, self.vehicles = ledger, ledger.instance, vehicles
        self.places = {
            name: trip_places(ledger, [trip.stated for trip in trips])
            for name, trips in vehicles.items()
        }
        rows = {name: trips[0].stated.row for name, trips in vehicles.items()}
        periods = {row: flight_periods(self.case, row) for row in set(rows.values())}
        self.clocks = {
            name: VehicleClock(self.case, ledger.horizon, row, periods[row])
            for name, row in rows.items()
        }
        self.order = {name: position for position, name in enumerate(vehicles)}
        self.queue: list[tuple[int, float, int, str, VehicleClock, DailyTimes]] = []

    def resume(self, name: str, clock: VehicleClock) -> None:
        """Make a vehicle's trips follow those already in the ledger, starting from this clock."""
        done, self.clocks[name] = self._done(name), clock
        self.vehicles[name] = self.vehicles[name][:1] * done + self.vehicles[name]
        self.places[name] = self.places[name][:1] * done + self.places[name]

    def run(self) -> None:
        for name in self.vehicles:
            self._enqueue(name, 0.0)
        while self.queue:
            day, loading, _, name, clock, times = heapq.heappop(self.queue)
            stated = self.vehicles[name][self._done(name)].stated
            load = stated.delivered.sum(axis=0) * ~self.case.items.collected
            stocked, lacking = self._stocked(day, stated.depot, load)
            if stocked > loading * SLACK:
                self._enqueue(name, stocked)
                continue
            trip = self._enter(name, day, times)
            if lacking:
                self.ledger.mistimed.append(Violation("stock", f"{trip.label}: {lacking}"))
            self.clocks[name], self.ledger.duties[name] = clock, clock.duties
            self._enqueue(name, 0.0)

    def _done(self, name: str) -> int:
        return len(self.ledger.vehicles.get(name, ()))

    def _enqueue(self, name: str, stocked: float) -> None:
        if (done := self._done(name)) == len(self.vehicles[name]):
            return
        planned, clock, horizon = self.vehicles[name][done], self.clocks[name], self.ledger.horizon
        trip = self._itinerary(planned.stated, self.places[name][done])
        day = planned.day
        if day is None:
            day = max(clock.day, min(int(horizon.day_of(trip.not_before)), horizon.days - 1))
            day += day == clock.day and clock.now * SLACK >= clock.limit and day + 1 < horizon.days
            day += int(horizon.usable[day:, clock.row].argmax())
        clock.start_day(day)
        after, times = clock.drive(trip, stocked)
        heapq.heappush(self.queue, (clock.day, times.loading, self.order[name], name, after, times))

    def _itinerary(self, trip: Stated, places: list[int]) -> DailyItinerary:
        case, sites = self.case, [max(site, -1) for site in trip.sites]
        service = np.where(np.array(sites) >= 0, case.sites.service_time[sites], 0)
        service += trip.delivered @ case.items.weight * 60 / case.vehicles.unload_rate[trip.row]
        stated = trip.route.departure
        valid = isinstance(stated, Real) and 0 < float(stated) < math.inf
        minutes = case.time(trip.row, places[:-1], places[1:]).tolist()
        not_before = float(case.calendar.working(stated)) if valid else 0.0
        return DailyItinerary(trip.depot, sites, minutes, service.tolist(), not_before)

    def _stocked(self, day: int, depot: int, load: Floats) -> tuple[float, str]:
        """Return the minute of that day by which a load is in stock, or else what it lacks."""
        ledger, case = self.ledger, self.case
        times = case.stock_times[case.stock_times < max(ledger.horizon.mornings[day + 1], 1e-9)]
        there = case.stock_by_time[: len(times), depot] + ledger.transferred[:day, depot].sum(
            axis=0
        )
        wanted = np.where(load > 0, ledger.shipped[depot] + load, 0)
        short = exceeds(wanted, there[-1])
        if not short.any():
            return float(times[(~exceeds(wanted, there)).all(axis=1).argmax()]), ""
        item = int(short.argmax())
        left = max(there[-1, item] - ledger.shipped[depot, item], 0)
        amounts = f"{load[item]:,.12g} of {case.items.ids[item]}"
        return 0.0, f"it loads {amounts}, and {case.depots.ids[depot]} has {left:,.12g} that day"

    def _enter(self, name: str, day: int, times: DailyTimes) -> DatedTrip:
        ledger, case, done = self.ledger, self.case, self._done(name)
        planned, places, depots = (
            self.vehicles[name][done],
            self.places[name][done],
            len(ledger.open),
        )
        calls = [
            Call(place, quantities, *arrival, leaves)
            for (place, quantities), arrival, leaves in zip(
                planned.stops, times.arrivals, times.leaves
            )
        ]
        at_sites, row = [call for call in calls if call.place >= depots], planned.stated.row
        collected = case.items.collected
        trip = DatedTrip(
            name, done + 1, row, planned.stated.depot,
            [call.place - depots for call in at_sites], places,
            np.reshape([call.quantities for call in at_sites], (-1, len(case.items))),
            [call.arrival for call in at_sites], times.departure, times.back.minute,
            case.distance(row, places[:-1], places[1:]).tolist(),
            loading=times.loading, pickup=int(collected.argmax()) if collected.any() else None,
            day=day, back_day=times.back.day, calls=calls,
            end_depot=places[-1] if places[-1] < depots else None,
        )  # fmt: skip
        ledger.enter(trip)
        if planned.day not in (None, day):
            message = f"{trip.label}: it is planned for an earlier day than its vehicle is free"
            ledger.mistimed.append(Violation("day", message))
        return trip


def flight_periods(case: Instance, row: int) -> list[float]:
    """Return the boundaries between which a row's trips lie. Only aircraft have any."""
    assert case.horizon is not None
    if not case.vehicles.flies[row]:
        return [0, math.inf]
    return case.calendar.period_boundaries(case.horizon.mornings[-1]).tolist()
