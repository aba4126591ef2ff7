"""The sections of a plan's brief. Each function returns one, or None if it has nothing to show."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from markupsafe import Markup

from emlrp.checker import DailyVerdict, Verdict
from emlrp.instance.calendar import Calendar
from emlrp.plan import Unmet
from emlrp.replanning.changes import orders_of
from emlrp.report import days, headline, people, replanned
from emlrp.report.drivers import DriverTrip, driver_trips, labels_of, road_directions
from emlrp.report.maps.scene import COLOURS, Scene, depot_colours, scene_of
from emlrp.report.maps.svg import scene_map, vehicle_maps
from emlrp.report.pages import render
from emlrp.report.units import Units, with_unit
from emlrp.result import Result
from emlrp.wording import listed

MOST_SHEETS = 300  # with more vehicles, the timelines print their stops instead
_VEHICLES_SHOWN = 24
_MOST_REPEATED_ROADS = 3000  # a larger network is drawn only on a page's first map
_TICK_MINUTES = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)


class Section(NamedTuple):
    """A part of a page, with an entry in its menu."""

    title: str
    html: str  # escaped, unless it is a markupsafe.Markup
    appendix: bool = False  # it follows the notes


def plan_sections(result: Result, language: str | None = None) -> list[Section | None]:
    """Return the sections of a plan without scenarios, with drivers' sheets in `language`."""
    scene = scene_of(result.checked)
    sheets = driver_sheets(result, scene, language)
    return [
        changes(result),
        people_served(result),
        shortage(result),
        Section("Map", scene_map(scene, main=True)),
        timelines(result, has_sheets=sheets is not None),
        depot_use(result),
        needs(result),
        sheets,
    ]


def plan_overview(result: Result, first: bool) -> Markup:
    """Return who is served, the map, the vehicles and the depots, for one of a page's plans."""
    roads = result.checked.instance.roads
    drawn = first or roads is None or len(roads) <= _MOST_REPEATED_ROADS
    drawing = Section("Map", scene_map(scene_of(result.checked), roads=drawn))
    parts = people_served(result), shortage(result), drawing, timelines(result), depot_use(result)
    block = Markup('<div class="part"><h3>{}</h3>{}</div>')
    return Markup().join(block.format(p.title, p.html) for p in parts if p and p.html)


def changes(result: Result) -> Section | None:
    """Return the events of the last replan, and the orders that it changes."""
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
    """Return who gets nothing or little, and the totals by district."""
    verdict = result.checked
    findings = [*people.findings(verdict), *people.costly_vehicles(verdict)]
    districts = people.districts(verdict)
    html = render("people.html", findings=findings, districts=districts)
    return Section("Who is served", html) if findings or districts else None


def shortage(result: Result) -> Section | None:
    """Return the reasons for unmet needs, and the remedies."""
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
    if not reasons:
        return None
    remedies = [(each.remedy, headline.effect(each)) for each in result.would_help]
    measured = any(each.share for each in result.would_help)
    html = render("shortage.html", reasons=reasons, remedies=remedies, measured=measured)
    return Section("Who goes short, and why", html)


def timelines(result: Result, has_sheets: bool = False) -> Section | None:
    """Return a timeline for each vehicle. Its stops print here unless the page has sheets."""
    verdict = result.checked
    if not verdict.ledger.trips:
        return None
    now = replanned.present_minute(verdict)
    last = max(1.0, now or 0, *(trip.back for trip in verdict.ledger.real_trips))
    return Section(
        "Vehicles", timeline_chart(verdict, driver_trips(verdict), (0, last), has_sheets)
    )


def timeline_chart(
    verdict: Verdict,
    vehicles: dict[str, list[DriverTrip]],
    span: tuple[float, float],
    has_sheets: bool,
    day: int | None = None,
) -> Markup:
    """Return the timelines of some trips between two real minutes, which may be those of a day."""
    calendar, now = verdict.instance.calendar, replanned.present_minute(verdict)
    spell = partial(days.spell_on, calendar, day)
    return render(
        "timelines.html",
        vehicles=sorted(vehicles.items(), key=lambda pair: pair[1][0].trip.depot),
        colours=depot_colours(verdict),
        loading=verdict.ledger.loading,
        finish=lambda trip: headline.finish(verdict, trip, day),
        spell=spell,
        day_of=days.day_of,
        shown=_VEHICLES_SHOWN,
        now=now,
        broken=replanned.breakdowns(verdict),
        has_sheets=has_sheets,
        **_time_axis(calendar, *span),
    )


def _time_axis(calendar: Calendar, first: float, last: float) -> dict[str, Any]:
    """Return ticks between two minutes. With a start, they fall on round clock times."""
    length = last - first
    step = next((s for s in _TICK_MINUTES if length <= 10 * s), 1440 * math.ceil(length / 14400))
    begin = first - ((first + calendar.start.minute) % min(step, 1440) if calendar.start else 0)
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


def driver_sheets(result: Result, scene: Scene | None, language: str | None) -> Section | None:
    """Return a page for each driver and day. Its map reuses the base of `scene`'s map."""
    verdict = result.checked
    labels = labels_of(verdict.instance, language)
    count = len({(trip.vehicle, days.day_of(trip)) for trip in verdict.ledger.trips})
    if not 0 < count <= MOST_SHEETS:
        return None
    by_day: dict[int | None, dict[str, list[DriverTrip]]] = {}
    for vehicle, trips in driver_trips(verdict).items():
        for each in trips:
            by_day.setdefault(days.day_of(each.trip), {}).setdefault(vehicle, []).append(each)

    def maps(day: int | None) -> dict[str, Markup]:
        if scene is None:
            return {}
        leaving = [
            trip_line for trip_line in scene.trip_lines if days.day_of(trip_line.trip) == day
        ]
        return vehicle_maps(replace(scene, trip_lines=leaving))

    html = render(
        "sheets.html",
        name=result.name,
        days=[(day, by_day[day], maps(day)) for day in sorted(by_day, key=lambda day: day or 0)],
        date_of=partial(days.date_of, verdict.instance.calendar),
        directions=road_directions(verdict),
        colours=COLOURS,
        labels=labels,
        spell=partial(days.spell_on, verdict.instance.calendar),
        broken=replanned.breakdowns(verdict),
    )
    return Section("Drivers' sheets", html, appendix=True)


def depot_use(result: Result) -> Section | None:
    """Return a card for each open depot, with what it ships of what it could."""
    verdict = result.checked
    cards = [_depot(verdict, depot, colour) for depot, colour in depot_colours(verdict).items()]
    names = zip(verdict.instance.depots.names, verdict.ledger.open)
    unused = listed((name for name, is_open in names if not is_open), most=20)
    return Section("Depots", render("depots.html", depots=cards, unused=unused)) if cards else None


def _depot(verdict: Verdict, depot: int, colour: str) -> dict[str, Any]:
    depots, items = verdict.instance.depots, verdict.instance.items
    trips = [trip for trip in verdict.ledger.trips if trip.depot == depot]
    shipped, units = verdict.ledger.shipped[depot], Units.of(verdict.instance)
    stock = depots.stock[depot]
    if isinstance(verdict, DailyVerdict):
        stock = verdict.ledger.stock[-1, depot] + shipped
    uses = [
        (label, amount, held if math.isfinite(held) else 0)
        for label, amount, held in [
            (
                with_unit("Weight", units.weight_unit),
                shipped @ items.weight,
                depots.capacity[depot],
            ),
            *zip(items.ids, shipped, np.where(items.collected, 0, stock)),
        ]
        if amount or 0 < held < math.inf
    ]
    repeats_weight = (
        (~items.collected).sum() == 1 and items.weight[0] == 1 and np.isinf(depots.stock[depot, 0])
    )
    return {
        "place": depot,
        "id": depots.ids[depot],
        "name": depots.names[depot],
        "colour": colour,
        "failed": verdict.ledger.failed[depot],
        "open_cost": units.money(depots.open_cost[depot]) if depots.open_cost[depot] else "",
        "vehicles": len({trip.vehicle for trip in trips}),
        "trips": len(trips),
        "sites": len({site for trip in trips for site in trip.sites}),
        "uses": uses[:1] if repeats_weight else uses,
    }


def needs(result: Result) -> Section:
    """Return the totals by item, and each site that goes short, the least served first."""
    verdict, instance = result.checked, result.checked.instance
    sites, (needed, met) = instance.sites, people.weights(verdict)
    unmet: dict[int, list[Unmet]] = {}
    for line in verdict.unmet:
        unmet.setdefault(sites.index[line.site], []).append(line)
    fills = met / np.where(needed > 0, needed, 1)
    short = [
        {
            "place": len(instance.depots) + site,
            "id": sites.ids[site],
            "name": sites.names[site],
            "fill": fills[site],
            "lacks": headline.unmet_amounts(unmet[site]),
            "why": ", ".join(dict.fromkeys(line.reason.partition(":")[0] for line in unmet[site])),
        }
        for site in sorted(unmet, key=lambda site: (fills[site], -needed[site]))
    ]
    items = zip(instance.items.ids, sites.demand.sum(0), verdict.ledger.unmet.sum(0))
    return Section("Needs", render("needs.html", items=items, short=short))
