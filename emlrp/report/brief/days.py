"""The sections of the brief of a plan for several days."""

from itertools import groupby
from typing import Any

import numpy as np
from markupsafe import Markup

from emlrp.checker import DailyVerdict
from emlrp.instance.parts import Floats
from emlrp.report import days, headline, people, tables
from emlrp.report.brief import sections
from emlrp.report.brief.sections import Section
from emlrp.report.drivers import driver_trips
from emlrp.report.maps.scene import Scene, day_scene, scene_of
from emlrp.report.maps.svg import day_map, scene_map
from emlrp.report.pages import render
from emlrp.report.units import Units, with_unit
from emlrp.result import Result

_WEEK = 7  # the days in one table, which then fits a page
# The most sites x days in the calendar, and in the days' maps and timelines.
MOST_IN_CALENDAR, MOST_ON_MAPS = 16_000, 3_500


def daily_sections(
    result: Result, verdict: DailyVerdict, language: str | None
) -> list[Section | None]:
    """Return the sections of a plan for several days, with drivers' sheets in `language`."""
    scene = scene_of(verdict)
    sheets = sections.driver_sheets(result, scene, language)
    return [
        sections.changes(result),
        sections.people_served(result),
        need_met(verdict),
        sections.shortage(result),
        calendar(verdict),
        stock(verdict),
        Section("Map", scene_map(scene, main=True)),
        each_day(verdict, scene, has_sheets=sheets is not None),
        sections.depot_use(result),
        sections.needs(result),
        sheets,
    ]


def _render(template: str, verdict: DailyVerdict, count: int, **values: Any) -> Markup:
    """Render a template with the first `count` days in weeks, and their dates."""
    dates = (days.date_of(verdict.instance.calendar, day) for day in range(count))
    return render(
        template,
        weeks=[range(first, min(first + _WEEK, count)) for first in range(0, count, _WEEK)],
        dates=[f"{date:%a} {date.day} {date:%b}" if date else "" for date in dates],
        days_left_out=verdict.ledger.horizon.days - count,
        **values,
    )


def _days_shown(verdict: DailyVerdict, site_days: int) -> int:
    most = max(site_days // max(len(verdict.instance.sites), 1), 1)
    return min(verdict.ledger.horizon.days, most)


def _fills(met: Floats, need: Floats) -> list[float | None]:
    """Return the share of each day's need that is met, or None for a day without need."""
    pairs = zip(met.tolist(), need.tolist())
    return [round(got / due, 9) if due > 1e-9 else None for got, due in pairs]


def need_met(verdict: DailyVerdict) -> Section:
    """Return each day's fill in all, by item and by district, and each day's totals."""
    instance, weight = verdict.instance, people.unit_weights(verdict)
    met, need = verdict.ledger.books.met, days.open_need(verdict.ledger)
    by_site = met @ weight, need @ weight
    of_site = np.array([name or people.NO_DISTRICT for name in instance.sites.district])
    groups = {
        "": [("All needs", _fills(*(part.sum(axis=1) for part in by_site)))],
        "By item": [
            (name, _fills(met[..., item].sum(axis=1), need[..., item].sum(axis=1)))
            for item, name in enumerate(instance.items.ids)
            if len(instance.items) > 1 and need[..., item].any()
        ],
        "By district": [
            (name, _fills(*(part[:, of_site == name].sum(axis=1) for part in by_site)))
            for name, *_ in people.districts(verdict)
        ],
    }
    unit, totals = Units.of(instance).weight_unit, days.day_totals(verdict)
    titles = {
        "vehicles": "Vehicles at work",
        "trips": "Trips",
        "sites_served": "Sites served",
        "delivered": with_unit("Weight to sites", unit),
        "to_depots": with_unit("Weight to depots", unit),
    }
    work = {title: totals[name] for name, title in titles.items() if name in totals}
    html = _render("need_by_day.html", verdict, len(met), groups=groups, work=work)
    return Section("Need met by day", html)


def calendar(verdict: DailyVerdict) -> Section:
    """Return what each site gets on each day, and the share of that day's need that is met."""
    ledger, sites = verdict.ledger, verdict.instance.sites
    weight, count = people.unit_weights(verdict), _days_shown(verdict, MOST_IN_CALENDAR)
    met, need = ledger.books.met[:count] @ weight, days.open_need(ledger)[:count] @ weight
    districts: dict[str, list[dict[str, Any]]] = {}
    needy = np.flatnonzero(sites.demand.any(axis=1)).tolist()
    for site in sorted(needy, key=lambda site: (sites.district[site], sites.names[site])):
        goods = [headline.each_amount(verdict, row) for row in ledger.delivered[:count, site]]
        district = sites.district[site] or people.NO_DISTRICT * any(sites.district)
        districts.setdefault(district, []).append(
            {"place": len(ledger.open) + site, "name": sites.names[site], "goods": goods}
            | {"fills": _fills(met[:, site], need[:, site])}
        )
    html = _render("calendar.html", verdict, count, districts=districts, sites=len(needy))
    return Section("Calendar", html)


def stock(verdict: DailyVerdict) -> Section | None:
    """Return each depot's stock on each evening, with what came in and went out that day."""
    depots, table = verdict.instance.depots, tables.daily_stock(verdict)
    by_depot: dict[int, dict[str, list[dict[str, Any]]]] = {}
    for (depot, item), rows in groupby(table.rows, key=lambda row: row[:2]):
        books = [dict(zip(table.header, row)) for row in rows]
        by_depot.setdefault(depots.index[depot], {})[item] = books
    count = verdict.ledger.horizon.days
    html = _render("stock_by_day.html", verdict, count, depots=by_depot, names=depots.names)
    return Section("Stock", html) if by_depot else None


def each_day(verdict: DailyVerdict, scene: Scene | None, has_sheets: bool) -> Section:
    """Return each day's map and timelines."""
    clock, mornings = verdict.instance.calendar, verdict.ledger.horizon.mornings
    trips, parts = driver_trips(verdict), []
    for day in range(_days_shown(verdict, MOST_ON_MAPS)):
        working = {
            vehicle: today
            for vehicle, own in trips.items()
            if (today := [each for each in own if days.is_under_way(each.trip, day)])
        }
        first = float(clock.real(mornings[day], True))
        span = first, max(float(clock.real(mornings[day + 1])), first + 1)
        chart = sections.timeline_chart(verdict, working, span, has_sheets, day) if working else ""
        drawing = day_map(day_scene(verdict, scene, day)) if scene and working else ""
        parts.append({"vehicles": len(working), "map": drawing, "timelines": chart})
    served = days.day_totals(verdict)["sites_served"].tolist()
    html = _render("each_day.html", verdict, len(parts), parts=parts, served=served)
    return Section("Each day", html)
