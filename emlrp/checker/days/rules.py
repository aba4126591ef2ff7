"""Every rule that a plan for several days must keep."""

import math
from collections import Counter
from dataclasses import replace

import numpy as np

from emlrp.checker import rules
from emlrp.checker.days.ledger import DailyLedger, DatedTrip, flight_periods
from emlrp.checker.days.timetable import SLACK, is_past, opening
from emlrp.checker.exposure import broken_trip_limits
from emlrp.checker.ledger import Violation, exceeds, reserve
from emlrp.checker.rules import Violations, over
from emlrp.checker.timetable import within_one_period
from emlrp.tolerances import ROUNDING
from emlrp.wording import exact


def broken_daily_rules(ledger: DailyLedger) -> Violations:
    """Yield every violation of a plan for several days."""
    case = ledger.instance
    yield from ledger.unreadable
    yield from ledger.mistimed
    yield from rules.opening(ledger)
    yield from rules.depot_capacities(ledger)
    yield from rules.fleet_and_homes(ledger)
    yield from rules.ends(ledger)
    yield from _working_days(ledger)
    periods = [flight_periods(case, row) for row in range(len(case.vehicles))]
    for trip in ledger.dated_trips:
        yield from rules.cargo(case, trip)
        yield from rules.legs(case, trip)
        yield from _transfers(ledger, trip)
        yield from _site_stops(ledger, trip)
        if math.isfinite(trip.back):
            yield from _hours(ledger, trip, periods[trip.row])
    yield from broken_trip_limits(ledger)
    yield from _needs(ledger)
    yield from _worst_case(ledger)


def _working_days(ledger: DailyLedger) -> Violations:
    fleet, horizon, calendar = ledger.instance.vehicles, ledger.horizon, ledger.instance.calendar
    trips = Counter((trip.vehicle, trip.day) for trip in ledger.dated_trips)
    for name, days in ledger.duties.items():
        row = ledger.vehicles[name][0].row
        for day, (first, last) in days.items():
            who, due = f"on day {day + 1}, {name}", horizon.ends[day, row]
            yield from over(
                "trips", f"{who}'s trips number", trips[name, day], "a limit", fleet.trips[row]
            )
            if not horizon.usable[day, row]:
                yield Violation("day", f"{who} works, but it cannot be used that day")
            elif math.isfinite(last) and exceeds(last, due):
                end = calendar.spell(float(calendar.real(due)))
                late = f"{exact(round(last - due, 6))} working minutes after {end}"
                yield Violation("shift", f"{who} is back {late}, and may not go on the next day")
            elif math.isfinite(last) and exceeds(last, first + fleet.duty[row]):
                subject = f"{who}'s minutes on duty number"
                yield from over("duty", subject, last - first, "a duty", fleet.duty[row])


def _hours(ledger: DailyLedger, trip: DatedTrip, periods: list[float]) -> Violations:
    horizon, depots, day = ledger.horizon, ledger.instance.depots, trip.day
    window = horizon.opens[day, trip.depot], horizon.closes[day, trip.depot]
    loaded = ledger.loading(trip) + depots.load_time[trip.depot]
    if window[0] == math.inf or is_past(*window, loaded):
        message = f"{depots.ids[trip.depot]} is closed when it loads"
        yield Violation("depot_hours", f"{trip.label}: {message}")
    limit = min(
        horizon.ends[day, trip.row],
        ledger.duties[trip.vehicle][day][0] + ledger.instance.vehicles.duty[trip.row],
    )
    if (horizon.release[day, trip.sites] == math.inf).any():
        yield Violation("day", f"{trip.label}: one of its sites is released on a later day")
    elif trip.back_day > day and trip.departure * SLACK >= limit:
        yield Violation("day", f"{trip.label}: it cannot leave before that day's work ends")
    if not within_one_period(periods, trip.departure, trip.back):
        yield Violation("period", f"{trip.label}: it must end within one working period")


def _transfers(ledger: DailyLedger, trip: DatedTrip) -> Violations:
    depots, items = ledger.instance.depots, ledger.instance.items
    for place, quantities, *_ in (call for call in trip.calls if call.place < len(depots)):
        stop = f"{trip.label}: the stop at {depots.ids[place]}"
        if place == trip.depot:
            yield Violation("transfer", f"{stop} is at the depot that it loaded at")
        elif not ledger.open[place]:
            yield Violation("depot_not_open", f"{stop} is at a depot that is not open")
        if quantities[items.collected].any():
            yield Violation("transfer", f"{stop} collects, but only sites have pickups")
        elif not quantities.any():
            yield Violation("empty_stop", f"{stop} delivers nothing")
        if (items.whole & (abs(quantities - quantities.round()) > ROUNDING * quantities)).any():
            yield Violation("whole", f"{stop} brings a quantity that is not a whole number")


def _site_stops(ledger: DailyLedger, trip: DatedTrip) -> Violations:
    case, horizon, first = ledger.instance, ledger.horizon, len(ledger.open)
    least, brought = case.settings.min_drop, ~case.items.collected
    for place, quantities, day, arrival, _ in (c for c in trip.calls if c.place >= first):
        site = place - first
        name = case.sites.ids[site]
        if not quantities.any():
            yield Violation("empty_stop", f"{trip.label}: the stop at {name} delivers nothing")
        if not case.sites.admits[site, trip.row]:
            kind = case.vehicles.ids[trip.row]
            yield Violation("access", f"{trip.label}: {kind} may not call at {name}")
        window = horizon.earliest[day, site], horizon.latest[day, site]
        if math.isfinite(arrival) and (
            is_past(*window, arrival) or opening(*window, arrival) == math.inf
        ):
            when = case.calendar.spell(float(case.calendar.real(arrival)))
            message = f"reaches {name} at {when}, outside its time window on day {day + 1}"
            yield Violation("deadline", f"{trip.label}: {message}")
        if least and (load := quantities * brought).any():
            due = ledger.books.due[day, site] * brought
            if not due.any():  # then its whole need is what it may still take for later days
                kept = ledger.books.held[day, site] - ledger.delivered[day, site]
                due = (horizon.coverable[day, site] - kept) * brought
            if (
                exceeds(least, weight := float(load @ case.items.weight))
                and exceeds(due, load).any()
            ):
                message = (
                    f"brings a weight of {exact(weight)}, under the min_drop of {exact(least)}"
                )
                yield Violation("min_drop", f"{trip.label}: the stop at {name} {message}")


def _needs(ledger: DailyLedger) -> Violations:
    case, surplus = ledger.instance, ledger.books.surplus
    sites, items = case.sites.ids, case.items.ids
    for day, site, item in np.argwhere(surplus):
        extra = f"{exact(surplus[day, site, item])} more of {items[item]}"
        message = f"on day {day + 1}, {sites[site]} gets {extra} than it needs or may take ahead"
        yield Violation("surplus", message)
    for day, site, item in () if case.settings.shortfall else np.argwhere(ledger.unmet_by_day):
        lack = f"{exact(ledger.unmet_by_day[day, site, item])} of {items[item]}"
        message = f"{sites[site]} lacks {lack} for day {day + 1}, and shortfall is off"
        yield Violation("shortfall", message)
    if not case.settings.split_deliveries:
        calls = (call for trip in ledger.dated_trips for call in trip.calls)
        stops = Counter((call.day, call.place - len(case.depots)) for call in calls)
        for (day, site), count in stops.items():
            if site >= 0 and count > 1:
                message = f"on day {day + 1}, {sites[site]} gets {count} stops"
                yield Violation("split_deliveries", f"{message}, and split_deliveries is off")


def _worst_case(ledger: DailyLedger) -> Violations:
    """Check under `budget:G` that each evening's stock covers any G rises at served sites."""
    if ledger.protection is None:
        return
    case = ledger.instance
    unlimited = replace(case.depots, stock=np.full(case.depots.stock.shape, np.inf))
    yield from rules.worst_case(replace(ledger, instance=replace(case, depots=unlimited)))
    risen = f"when {exact(ledger.protection.gamma)} of its sites rise"
    for day, depot in np.argwhere(ledger.loaded.any(axis=2)).tolist():
        trips = [trip for trip in ledger.dated_trips if trip.depot == depot and trip.day <= day]
        rises = reserve(ledger.protection, trips, np.eye(len(case.items)))
        loaded = ledger.loaded[: day + 1, depot].sum(axis=0)
        had = ledger.supplied[day, depot] + ledger.transferred[:day, depot].sum(axis=0)
        for item in np.flatnonzero(~exceeds(loaded, had)):
            where = f"depot {case.depots.ids[depot]}, by day {day + 1}: {risen},"
            subject = f"{where} {case.items.ids[item]} totals"
            yield from over("protection", subject, (loaded + rises)[item], "a stock", had[item])
