"""The brief's sections. To add one, write a function like these and name it in SECTIONS."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from emlrp.checker import Verdict
from emlrp.checker.ledger import Trip
from emlrp.instance.calendar import Calendar
from emlrp.replanning.changes import orders_of
from emlrp.report import headline, people, replanned, tables
from emlrp.report.headline import amounts
from emlrp.report.maps import plan_map
from emlrp.report.maps.scene import depot_colours
from emlrp.report.pages import render
from emlrp.result import Result
from emlrp.wording import listed

_VEHICLES_SHOWN = 24
_TICK_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)


class Section(NamedTuple):
    title: str
    html: str  # escaped, unless it is a markupsafe.Markup
    appendix: bool = False  # it follows the notes


def changes(result: Result) -> Section | None:
    verdict = result.checked
    if not verdict.ledger.revisions:
        return None
    rows = replanned.change_rows(verdict)
    texts = {name: text for kind, name, text in rows if kind == "vehicle"}
    html = render(
        "changes.html",
        at=verdict.ledger.revisions[-1].at,
        spell=verdict.instance.calendar.spell,
        events=replanned.event_lines(verdict),
        depots=[row for row in rows if row[0] == "depot"],
        orders=[(each, texts[each.vehicle]) for each in orders_of(verdict.ledger)],
        order_text=replanned.order_text,
        sites=[row for row in rows if row[0] == "site"],
        no_change=replanned.NO_CHANGE,
    )
    return Section("What changes", html)


def people_served(result: Result) -> Section | None:
    verdict = result.checked
    findings = [*people.findings(verdict), *people.costly_vehicles(verdict)]
    districts = people.districts(verdict)
    html = render("people.html", findings=findings, districts=districts)
    return Section("Who is served", html) if findings or districts else None


def shortage(result: Result) -> Section | None:
    verdict = result.checked
    reasons = [
        {
            "cause": reason.partition(": ")[0],
            "detail": reason.partition(": ")[2],
            "count": len(sites),
            "sites": listed((headline.lacking(verdict, lines) for lines in sites.values()), most=6),
        }
        for reason, sites in headline.shortage_by_reason(verdict).items()
    ]
    remedies = [(each.remedy, headline.effect(each)) for each in result.would_help]
    measured = any(each.share for each in result.would_help)
    html = render("shortage.html", reasons=reasons, remedies=remedies, measured=measured)
    return Section("Who goes short, and why", html) if reasons else None


def routes(result: Result) -> Section | None:
    drawing = plan_map(result.checked)
    return Section("Map", drawing) if drawing else None


def timelines(result: Result) -> Section | None:
    verdict = result.checked
    if not verdict.ledger.trips:
        return None
    colours = depot_colours(verdict)
    days = [
        {
            "vehicle": trips[0].vehicle,
            "depot": verdict.instance.depots.names[trips[0].depot],
            "colour": colours[trips[0].depot],
            "trips": [_trip(verdict, trip) for trip in trips],
        }
        for trips in sorted(verdict.ledger.real_vehicles.values(), key=lambda trips: trips[0].depot)
    ]
    calendar, now = verdict.instance.calendar, replanned.present_minute(verdict)
    axis = _time_axis(
        calendar, max(1.0, now or 0, *(trip.back for trip in verdict.ledger.real_trips))
    )
    values = {"days": days, "spell": calendar.spell, "shown": _VEHICLES_SHOWN, **axis}
    values |= {"now": now, "broken": replanned.breakdowns(verdict)}
    return Section("Vehicles", render("timelines.html", **values))


def _time_axis(calendar: Calendar, last: float) -> dict[str, Any]:
    """Ticks up to the minute `last`. With a start, they fall on round clock times."""
    step = next((s for s in _TICK_MINUTES if last <= 10 * s), 1440 * math.ceil(last / 14400))
    begin = -(calendar.start.minute % min(step, 1440)) if calendar.start else 0
    marks = [begin + step * n for n in range(math.ceil((last - begin) / step) + 1)]
    size, unit = (1440, "d") if step >= 1440 else (60, "h") if step >= 30 else (1, "min")

    def label(minutes: float) -> str:
        if calendar.start is None:
            return f"{minutes / size:g} {unit}"
        time = calendar.clock_time(minutes)
        if time.minute or time.day is None:
            return str(time._replace(day=None))
        return f"day {time.day}" if isinstance(time.day, int) else f"{time.day.day} {time.day:%b}"

    ticks = [(minutes, label(minutes)) for minutes in marks]
    breaks = calendar.breaks(begin, marks[-1]) if step <= 1440 else []
    return {"ticks": ticks, "step": step, "begin": begin, "end": marks[-1], "breaks": breaks}


def _trip(verdict: Verdict, trip: Trip) -> dict[str, Any]:
    names = verdict.instance.sites.names
    stops = [
        {"name": names[site], "arrival": arrival, "delivers": amounts(verdict, delivered)}
        for site, arrival, delivered in zip(trip.sites, trip.arrivals, trip.delivered)
    ]
    return vars(trip) | {
        "loading": verdict.ledger.loading(trip),
        "distance": trip.distance,
        "stops": stops,
        "origin": verdict.instance.depots.names[trip.depot],
        "finish": headline.finish(verdict, trip),
    }


def depot_use(result: Result) -> Section | None:
    verdict = result.checked
    cards = [_depot(verdict, depot, colour) for depot, colour in depot_colours(verdict).items()]
    names = zip(verdict.instance.depots.names, verdict.ledger.open)
    unused = listed((name for name, is_open in names if not is_open), most=20)
    return Section("Depots", render("depots.html", depots=cards, unused=unused)) if cards else None


def _depot(verdict: Verdict, depot: int, colour: str) -> dict[str, Any]:
    depots, items = verdict.instance.depots, verdict.instance.items
    trips = [trip for trip in verdict.ledger.trips if trip.depot == depot]
    shipped = verdict.ledger.shipped[depot]
    uses = [
        (label, amount, held if math.isfinite(held) else 0)
        for label, amount, held in [
            ("Weight", shipped @ items.weight, depots.capacity[depot]),
            *zip(items.ids, shipped, depots.stock[depot]),
        ]
        if amount or 0 < held < math.inf
    ]
    repeats_weight = (
        (~items.collected).sum() == 1 and items.weight[0] == 1 and np.isinf(depots.stock[depot, 0])
    )
    return {
        "id": depots.ids[depot],
        "name": depots.names[depot],
        "colour": colour,
        "failed": verdict.ledger.failed[depot],
        "open_cost": depots.open_cost[depot],
        "vehicles": len({trip.vehicle for trip in trips}),
        "trips": len(trips),
        "sites": len({site for trip in trips for site in trip.sites}),
        "uses": uses[:1] if repeats_weight else uses,
    }


def needs(result: Result) -> Section | None:
    verdict, instance = result.checked, result.checked.instance
    items = zip(instance.items.ids, instance.sites.demand.sum(0), verdict.ledger.unmet.sum(0))
    return Section("Needs", render("needs.html", items=items, lines=tables.shortages(verdict).rows))


def plan_sections(result: Result, language: str | None = None) -> list[Section | None]:
    return [make(result) for make in SECTIONS]


SECTIONS: list[Callable[[Result], Section | None]] = [
    changes,
    people_served,
    shortage,
    routes,
    timelines,
    depot_use,
    needs,
]
