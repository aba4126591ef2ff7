"""A plan for several days: its stops, times and totals by day, as records and text."""

from datetime import date, timedelta
from typing import Any, NamedTuple

import numpy as np

from emlrp.checker import DailyVerdict
from emlrp.checker.days.ledger import DailyLedger, DatedTrip, NightPosition
from emlrp.checker.ledger import Trip
from emlrp.instance import Instance
from emlrp.instance.calendar import Calendar, ClockTime
from emlrp.instance.parts import Floats
from emlrp.wording import number, plain, share


class Visit(NamedTuple):
    """A stop of any trip. Only a plan for several days has stops at depots."""

    place: int  # among the depots and then the sites
    arrival: float
    quantities: Floats  # by item


def visits(trip: Trip) -> list[Visit]:
    """Return a trip's stops in driving order, at sites and at depots."""
    if isinstance(trip, DatedTrip):
        return [Visit(call.place, call.arrival, call.quantities) for call in trip.calls]
    return list(map(Visit._make, zip(trip.places[1:], trip.arrivals, trip.delivered)))


def day_of(trip: object) -> int | None:
    """Return the day on which a trip leaves, from 0, or None in a case without days."""
    return trip.day if isinstance(trip, DatedTrip) else None


def is_under_way(trip: object, day: int) -> bool:
    """Return whether any part of a trip falls on a day."""
    return isinstance(trip, DatedTrip) and trip.day <= day <= trip.back_day


def date_of(calendar: Calendar, day: int) -> date | None:
    """Return the date of a day, or None if the case's start has no date."""
    first = calendar.start.day if calendar.start else None
    return first + timedelta(day) if isinstance(first, date) else None


def spell_on(calendar: Calendar, day: int | None, real: float) -> str:
    """Return a real minute for a page about one day. Only times on other days name their day."""
    if day is None or not np.isfinite(real):
        return calendar.spell(real)
    time = calendar.clock_time(real)
    own = calendar.clock_time(calendar.minutes_to(ClockTime(720, day + 1))).day
    named = time.day or date_of(calendar, 0) or 1
    return str(time._replace(day=None if time.day == own else named))


def open_need(ledger: DailyLedger) -> Floats:
    """Return day x site x item: each day's own need, and earlier need that still waits."""
    books = ledger.books
    return books.met + books.outstanding + (ledger.horizon.daily - books.met_daily)


def day_records(verdict: DailyVerdict) -> list[dict[str, Any]]:
    """Return each day's totals by item, and the stock and the vehicles' positions at its close."""
    ledger, case = verdict.ledger, verdict.instance

    def by_item(quantities: Floats) -> dict[str, float]:
        pairs = zip(case.items.ids, quantities.round(9))
        return {item: plain(quantity) for item, quantity in pairs if 0 < quantity < np.inf}

    limited = np.flatnonzero(ledger.open & np.isfinite(case.depots.stock).any(axis=1))
    return [
        {
            "day": day + 1,
            "deprivation": deprivation,
            "need": by_item(ledger.horizon.arising[day].sum(axis=0)),
            "delivered": by_item(ledger.delivered[day].sum(axis=0)),
            "met": by_item(ledger.books.met[day].sum(axis=0)),
            "stock": {case.depots.ids[d]: by_item(ledger.stock[day, d]) for d in limited},
            "vehicles": {
                name: _position(case, nights[day]) for name, nights in ledger.positions.items()
            },
        }
        for day, deprivation in enumerate(verdict.deprivation_by_day)
    ]


def _position(case: Instance, position: NightPosition) -> dict[str, str]:
    def place(row: int) -> str:
        depots = len(case.depots)
        return case.depots.ids[row] if row < depots else case.sites.ids[row - depots]

    if position.towards is None:
        return {"at": place(position.place)}
    return {"from": place(position.place), "to": place(position.towards)}


def day_totals(verdict: DailyVerdict) -> dict[str, Any]:
    """Return columns of totals by name, with a cell for each day. Amounts are weights."""
    ledger, weight = verdict.ledger, verdict.instance.items.weight
    need, met = (
        (part.sum(axis=1) @ weight).cumsum() for part in (ledger.horizon.arising, ledger.books.met)
    )
    columns = {
        "day": np.arange(ledger.horizon.days) + 1,
        "vehicles": ledger.vehicle_days.sum(axis=1),
        "trips": np.bincount([t.day for t in ledger.dated_trips], minlength=len(need)),
        "sites_served": ledger.delivered.any(axis=2).sum(axis=1),
        "delivered": ledger.delivered.sum(axis=1) @ weight,
    }
    if ledger.transferred.any():
        columns["to_depots"] = ledger.transferred.sum(axis=1) @ weight
    fills = [round(got / due, 9) if due else 1 for got, due in zip(met, need)]
    return columns | {"need_met_so_far": fills, "deprivation": verdict.deprivation_by_day}


def day_rows(verdict: DailyVerdict) -> tuple[list[str], list[list[str]]]:
    """Return `day_totals` as a header and a row of text for each day."""
    totals = day_totals(verdict)
    columns = (map(share if name == "need_met_so_far" else number, totals[name]) for name in totals)
    return [name.replace("_", " ").capitalize() for name in totals], [*map(list, zip(*columns))]
