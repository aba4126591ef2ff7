"""The state of an operation at a replan: the case as events have left it, and what is done."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from emlrp.checker.days.ledger import DailyLedger, DatedTrip, empty_ledger
from emlrp.checker.days.timetable import VehicleClock
from emlrp.checker.replanned.days.history import BegunTrip, Duties, UnderWay, clock_at, until
from emlrp.instance import Instance, apply_events, needs
from emlrp.instance.events import vehicles_named
from emlrp.instance.parts import Bools, Floats, Ints, StockArrivals
from emlrp.instance.planning import planning
from emlrp.instance.problems import Problems
from emlrp.instance.rows import Rows
from emlrp.instance.waypoints import with_waypoints
from emlrp.uncertainty import Uncertainty

if TYPE_CHECKING:
    from emlrp.checker.replanned.days.ledger import ReplannedDailyLedger


class Correction(NamedTuple):
    """The difference between a count of stock and the recorded stock. It may be negative."""

    minute: float
    depot: int
    item: int
    quantity: float


class _CountedStock(StockArrivals):
    """Arrivals with corrections, so that `arrived` may fall."""

    def by_time(self, stock: Floats) -> Floats:
        return self.arrived


@dataclass(frozen=True, eq=False)
class DailySituation:
    case: Instance  # as it was read, but for the sites that have appeared
    attitude: Uncertainty
    instance: Instance  # for the whole operation
    failed: Bools
    unplanned: Floats  # day x site x item: reported deliveries that no trip accounts for
    at: float = 0.0  # in working minutes
    real_at: float = 0.0
    events: tuple[dict[str, Any], ...] = ()
    broken: frozenset[str] = frozenset()
    held: dict[str, float] = field(default_factory=dict)  # when each late vehicle can go on
    history: dict[str, list[BegunTrip]] = field(default_factory=dict)  # by vehicle
    duties: dict[str, Duties] = field(default_factory=dict)  # of those trips
    corrections: tuple[Correction, ...] = ()
    previous: "ReplannedDailyLedger | None" = None  # the ledger as planned before these events

    def clock(self, name: str, row: int) -> VehicleClock:
        """Return a vehicle's clock once it is free for a new trip."""
        free = max(self.at, self.held.get(name, 0.0))
        return clock_at(self.instance, row, self.duties.get(name, {}), free)

    def enter(self, ledger: DailyLedger, history: dict[str, list[BegunTrip]]) -> DailyLedger:
        """Enter trips that have begun, and the unplanned deliveries, in an empty ledger."""
        trips = (trip for own in history.values() for trip in own)
        for trip in sorted(trips, key=lambda trip: (trip.day, trip.loading)):
            ledger.enter(trip)
            if trip.unloads:
                ledger.transferred[trip.unloads] += trip.load - trip.dropped
        ledger.delivered += self.unplanned
        ledger.received += self.unplanned.sum(axis=0)
        return ledger


def initial_daily_situation(case: Instance, attitude: Uncertainty) -> DailySituation:
    instance = planning(case, attitude).instance
    assert instance.horizon is not None
    failed, nothing = np.zeros(len(case.depots), bool), np.zeros(instance.horizon.daily.shape)
    return DailySituation(case, attitude, instance, failed, nothing)


def daily_situation_at(
    ledger: "ReplannedDailyLedger", real_at: float, rows: Rows, problems: Problems
) -> DailySituation:
    """Follow a plan up to a real minute, at which these events happen or are reported.

    Raises:
        InputError: with every fault of the events.
    """
    earlier, kind = ledger.situation, rows["event"]
    at, instance = float(ledger.instance.calendar.working(real_at)), earlier.instance
    known = [*{**ledger.vehicles, **earlier.held}, *earlier.broken]
    names = vehicles_named(earlier.case, rows, known, problems)
    case = apply_events.with_new_sites(earlier.case, rows, problems)
    if case is not earlier.case:
        instance = apply_events.with_sites_of(planning(case, earlier.attitude).instance, instance)
    depot = rows.lookup("depot", instance.depots.index, "depots", problems)
    site = rows.lookup("site", instance.sites.index, "sites", problems)
    item = apply_events.event_items(instance, rows, problems)
    instance = apply_events.with_road_events(instance, rows, problems)
    instance = apply_events.with_need_events(instance, case, rows, site, item, at, problems)
    instance = replace(
        apply_events.allowing_shortage(instance),
        before_events=earlier.instance.before_events or earlier.case,
    )
    today = apply_events.day_ending(ledger.horizon, at)
    day = apply_events.event_days(rows, ledger.horizon, today, problems)
    reported, counted = kind == "delivery_made", kind == "stock_counted"
    unnamed = ~rows.given("item") & (item < 0) & (counted | (reported & (rows["quantity"] > 0)))
    problems.cells(rows.origin, "item", unnamed, "is missing")
    problems.cells(rows.origin, "day", reported & (day > today), "has not begun yet")
    pickup = counted & (item >= 0) & instance.items.collected[item]
    problems.cells(rows.origin, "item", pickup, "is collected, so no depot stocks it")
    needs.pairs_once(rows, "site", problems, np.where(reported, site, -1), item, day)
    needs.pairs_once(rows, "depot", problems, np.where(counted, depot, -1), item)
    problems.raise_any()
    new_sites = len(instance.sites) - earlier.unplanned.shape[1]
    situation = DailySituation(
        case,
        earlier.attitude,
        instance,
        earlier.failed | np.isin(np.arange(len(earlier.failed)), depot[kind == "depot_failed"]),
        np.pad(earlier.unplanned, ((0, 0), (0, new_sites), (0, 0))),
        at,
        real_at,
        tuple(rows.with_column("vehicle", names).records()),
        earlier.broken | set(compress(names, kind == "vehicle_broken")),
        dict(earlier.held),
        corrections=earlier.corrections,
        previous=ledger,
    )
    events = _Events(situation, ledger)
    for row in sorted(np.flatnonzero(reported), key=lambda row: item[row]):
        items = np.arange(len(instance.items)) if item[row] < 0 else item[[row]]
        events.report(day[row], site[row], items, rows["quantity"][row])
    events.carry_on({name: delay for name, delay in zip(names, rows["delay"].tolist()) if delay})
    counts = zip(depot[counted].tolist(), item[counted].tolist(), rows["quantity"][counted])
    corrections = (*earlier.corrections, *(events.correction(*count) for count in counts))
    return _with_losses(replace(situation, corrections=corrections), earlier.broken)


class _Events:
    """Fills in the history, duties, delays and unplanned deliveries of a new situation."""

    def __init__(self, situation: DailySituation, ledger: DailyLedger) -> None:
        self.situation, self.ledger = situation, ledger
        self.made: dict[tuple[str, int], int] = {}  # by vehicle and trip: its calls that are done
        self.under_way: list[str] = []
        now = situation.real_at
        for name, trips in ledger.vehicles.items():
            for trip, real in zip(trips, ledger.real_vehicles[name]):
                assert isinstance(trip, DatedTrip) and isinstance(real, DatedTrip)
                if trip.begun or ledger.loading(real) < now:
                    situation.history.setdefault(name, []).append(
                        BegunTrip.of(trip, ledger.instance)
                    )
                    self.made[name, trip.number] = sum(call.arrival <= now for call in real.calls)
                    self.under_way += [name] * (real.back > now)
                    situation.duties[name] = until(ledger.duties[name], trip.back_day, trip.back)

    def report(self, day: int, site: int, items: Ints, quantity: float) -> None:
        """Make a site's deliveries of a day add up to a report. The last one changes first."""
        situation, place = self.situation, len(self.situation.failed) + site
        calls = sorted(
            (call.arrival, name, position, number)
            for name, trips in situation.history.items()
            for position, trip in enumerate(trips)
            for number, call in enumerate(trip.calls[: self.made[name, trip.number]])
            if (call.day, call.place) == (day, place)
        )
        left = np.full(len(items), float(quantity))
        for count, (_, name, position, number) in enumerate(calls, 1):
            trip = situation.history[name][position]
            own, quantities = list(trip.calls), trip.calls[number].quantities.copy()
            quantities[items] = left if count == len(calls) else np.minimum(quantities[items], left)
            own[number], left = (
                own[number]._replace(quantities=quantities),
                left - quantities[items],
            )
            situation.history[name][position] = trip.with_calls(own)
        situation.unplanned[day, site, items] = left

    def carry_on(self, delays: dict[str, float]) -> None:
        """Update each trip that is under way, and each late vehicle, for the events."""
        situation, before, case = self.situation, self.ledger.instance, self.situation.instance
        for name in delays.keys() - set(self.under_way):
            situation.held[name] = max(situation.at, situation.held.get(name, 0.0)) + delays[name]
        surplus = situation.enter(empty_ledger(case), situation.history).books.surplus
        same_roads = case.roads is before.roads and case.legs is before.legs
        assert case.horizon is not None
        same_windows = np.array_equal(case.horizon.latest, self.ledger.horizon.latest)
        moving: dict[str, UnderWay] = {}
        for name in self.under_way:
            trip = situation.history[name][-1]
            made, duties = self.made[name, trip.number], situation.duties[name]
            needed = trip if name in situation.broken else self._as_needed(trip, made, surplus)
            under_way = UnderWay(needed, made, duties, before, situation.at)
            if name in situation.broken:
                situation.history[name][-1] = stopped = under_way.broken(case)
                situation.duties[name] = until(duties, stopped.back_day, situation.at)
            elif name in delays or needed is not trip or not (same_roads and same_windows):
                moving[name] = under_way
        positions = {name: each.position(case, False) for name, each in moving.items()}
        between = [name for name, (waypoint, *_) in positions.items() if waypoint.place < 0]
        extended = with_waypoints(case, [positions[name][0] for name in between])
        places = {name: k for k, name in enumerate(between, len(case.depots) + len(case.sites))}
        for name, under_way in moving.items():
            place = places.get(name, positions[name][0].place)
            trip, situation.duties[name] = under_way.rerouted(
                extended, place, positions[name], delays.get(name, 0.0), self.ledger.open
            )
            passable = np.isfinite(case.distance(trip.row, trip.places[:-1], trip.places[1:])).all()
            situation.history[name][-1] = replace(trip, planned_in=case) if passable else trip

    def _as_needed(self, trip: BegunTrip, made: int, surplus: Floats) -> BegunTrip:
        """Return a trip without the further deliveries that are surplus, or for a failed depot."""
        calls, failed = list(trip.calls), self.situation.failed
        for number, (place, quantities, day, *_) in enumerate(trip.calls[made:], made):
            if place < len(failed):
                cut = quantities * failed[place]
            else:
                cut = np.minimum(quantities, surplus[day, place - len(failed)])
                surplus[day, place - len(failed)] -= cut
            if cut.any():
                calls[number] = calls[number]._replace(quantities=quantities - cut)
        return trip if all(a is b for a, b in zip(calls, trip.calls)) else trip.with_calls(calls)

    def correction(self, depot: int, item: int, count: float) -> Correction:
        """Return the difference between a count and the recorded stock at that minute."""
        situation, case = self.situation, self.situation.case
        arrived = case.calendar.real(case.stock_times, True) <= max(situation.real_at, 0.0) + 1e-6
        recorded = np.nan_to_num(
            case.stock_by_time[max(arrived.sum() - 1, 0), depot, item], posinf=0
        )
        recorded += sum(
            c.quantity for c in situation.corrections if (c.depot, c.item) == (depot, item)
        )
        for name, trips in situation.history.items():
            for trip in trips:
                calls = trip.calls[: self.made[name, trip.number]]
                recorded += sum(call.quantities[item] for call in calls if call.place == depot)
                recorded -= trip.load[item] * (trip.depot == depot)
                over = name not in self.under_way or trip is not trips[-1]
                if over and trip.unloads and trip.unloads[1] == depot:
                    recorded += trip.load[item] - trip.dropped[item]
        return Correction(situation.at, depot, item, float(count - recorded))


def _with_losses(situation: DailySituation, broken_before: frozenset[str]) -> DailySituation:
    """Put the counts of stock, the failed depots and the lost vehicles into the case."""
    instance, case = situation.instance, situation.case
    depots, fleet, arrivals = instance.depots, instance.vehicles, instance.stock_arrivals
    if situation.corrections:
        times = np.union1d(case.stock_times, [each.minute for each in situation.corrections])
        arrived = case.stock_by_time[np.searchsorted(case.stock_times, times, "right") - 1]
        for minute, depot, item, quantity in situation.corrections:
            cells = times >= minute, depot, item
            arrived[cells] = np.nan_to_num(arrived[cells], posinf=0) + quantity
        arrivals = _CountedStock(times, arrived)
        depots = replace(depots, stock=np.maximum(arrived[-1], 0))
    shipped = situation.enter(empty_ledger(instance), situation.history).shipped
    capacity = np.where(situation.failed, shipped @ instance.items.weight, depots.capacity)
    unused = situation.broken - broken_before - situation.history.keys()
    lost = np.bincount([fleet.row_of(name) or 0 for name in unused], minlength=len(fleet))
    instance = replace(
        instance,
        depots=replace(depots, capacity=capacity),
        vehicles=replace(fleet, count=np.maximum(fleet.count - lost, 0)),
        stock_arrivals=arrivals,
    )
    return replace(situation, instance=instance)
