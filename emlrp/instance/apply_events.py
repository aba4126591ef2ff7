"""Applies events to a case, with one day or several."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance import needs
from emlrp.instance.calendar import DAY, Calendar
from emlrp.instance.derive import relinked
from emlrp.instance.horizon import PASSED, Horizon
from emlrp.instance.instance import Instance
from emlrp.instance.network.closures import Hits, locates, reset, roads_named
from emlrp.instance.network.roads import Roads
from emlrp.instance.parts import Floats, Ints
from emlrp.instance.problems import Problems, quoted
from emlrp.instance.rows import Rows, any_case

_SITE_COLUMNS = "name x y lat lon node people priority service_time earliest latest vehicles"


def with_new_sites(case: Instance, rows: Rows, problems: Problems) -> Instance:
    """Return the case as it was read, with the new sites added after the others."""
    adding = np.flatnonzero((rows["event"] == "site_added") & rows.given("site")).tolist()
    known, names = any_case(case.sites.index), rows["site"]
    taken = [row for row in adding if names[row].casefold() in known]
    cause = "is a site already; use demand_changed, or another id"
    problems.cells(rows.origin, "site", np.isin(np.arange(len(rows)), taken), cause)
    first_rows: dict[str, int] = {}  # a site has a row for each item
    for row in (row for row in adding if row not in taken):
        first_rows.setdefault(names[row].casefold(), row)
    if not first_rows:
        return case
    records, new = rows.records(), {name: _without_needs(case) for name in first_rows}
    for row in reversed([row for row in adding if row not in taken]):
        given = {key: records[row][key] for key in _SITE_COLUMNS.split() if key in records[row]}
        new[names[row].casefold()] |= given | {"id": names[row]}
    try:
        sites = [*(case.tables["sites"].records() if case.tables else ()), *new.values()]
        grown = case.with_tables(sites=sites)
    except InputError as error:
        at = [rows.origin.at(row) for row in first_rows.values()]
        problems.errors += [_moved(problem, len(case.sites), at) for problem in error.problems]
        problems.raise_any()
    return replace(
        grown, notes=(*case.notes, *_about(grown, case, [r["id"] for r in new.values()]))
    )


def _without_needs(case: Instance) -> dict[str, Any]:
    """Return the cells that make a new site's row valid before its needs are known."""
    if case.tables and case.tables["sites"].given("people").any():
        return {"people": 0}
    return {"demand": 0} if (~case.items.collected).sum() == 1 else {}


def _moved(problem: str, before: int, places: list[str]) -> str:
    """Rewrite a problem in a new row of sites so that it names the event's row."""
    found = re.match(r"sites, row (\d+)", problem)
    if not found or int(found[1]) <= before:
        return problem
    return places[int(found[1]) - before - 1] + problem[found.end() :]


def _about(grown: Instance, case: Instance, ids: list[str]) -> list[str]:
    """Return the new notes on how the added sites join the roads."""
    fresh = (note for note in grown.notes if note not in case.notes and "road" in note)
    hint = " A new site joins the roads at the junction that its node column names."
    return [note + hint for note in fresh if any(name in note for name in ids)]


def carried_over(grown: Instance, earlier: Instance) -> Instance:
    """Return the case with new sites, with the needs and roads that earlier events left."""
    count = len(earlier.sites)
    kept: dict[str, Any] = {
        name: np.concatenate([getattr(earlier.sites, name), getattr(grown.sites, name)[count:]])
        for name in ("demand", "demand_low", "demand_high", "priority", "latest")
    }
    links = (
        replace(now, closed=then.closed, slowdown=then.slowdown, sections=then.sections)
        if now and then
        else None
        for now, then in ((grown.roads, earlier.roads), (grown.legs, earlier.legs))
    )
    return relinked(replace(grown, sites=replace(grown.sites, **kept), items=earlier.items), *links)


def with_road_events(instance: Instance, rows: Rows, problems: Problems) -> Instance:
    """Return the case after the events on its roads. Faulty rows are added to `problems`."""
    links = instance.roads, instance.legs
    about = np.array([kind.startswith("road_") for kind in rows["event"]], bool) & locates(rows)
    if links == (None, None):
        cause = "the case has no roads or travel table, so no road can change"
        problems.cells(rows.origin, "event", about, cause)
        return instance
    changed = (
        _changed(roads, rows, hits, problems) if roads and len(hits.row) else None
        for roads, hits in zip(links, roads_named(rows, about, links, problems))
    )
    return relinked(instance, *changed)


def _changed(roads: Roads, rows: Rows, hits: Hits, problems: Problems) -> Roads:
    """Apply road events in order. Each replaces the earlier state of the roads that it names."""
    for row in np.unique(hits.row):
        kind, own = rows["event"][row], np.arange(len(rows)) == row
        sections = hits.sections.where(hits.row == row)
        road, start, end, _ = sections
        closed = roads.closed[road] | np.isinf(roads.factor_along(road, start, end))
        if kind == "road_slowed" and closed.all():
            cause = "the road is closed; write road_reopened, with the slowdown"
            problems.cells(rows.origin, "event", own, cause)
        unmeasured = (roads.distance[road] == 0) & np.isnan(roads.time[road]) & roads.closed[road]
        if kind == "road_reopened" and (unmeasured & ~roads.polylines.drawn[road]).any():
            problems.cells(rows.origin, "to", own, "the case gives this closed road no distance")
        if kind != "road_closed":
            roads = reset(roads, sections, reopening=kind == "road_reopened")
        if kind == "road_closed" or rows.given("slowdown")[row]:
            roads = roads.restricted(sections)
    return roads


def with_demand_events(
    instance: Instance, case: Instance, rows: Rows, problems: Problems
) -> Instance:
    """Apply events about needs. A quantity is the site's whole need. `case` has the tables."""
    sites, origin = instance.sites, rows.origin
    site = rows.lookup("site", sites.index, "sites", problems)
    item = rows.lookup("item", instance.items.index, "items", problems)
    counted, listed = rows.given("people") & (site >= 0), rows.given("quantity") & (site >= 0)
    if len(delivered := np.flatnonzero(~instance.items.collected)) == 1:
        item = np.where(rows.given("item"), item, delivered[0])
    problems.cells(origin, "item", listed & (item < 0), "is missing")
    silent = (site >= 0) & ~np.isin(site, site[counted | listed])
    silent &= (rows["event"] == "site_added") | ~(rows.given("priority") | rows.given("latest"))
    silent |= rows.given("item") & ~rows.given("quantity")
    problems.cells(origin, "quantity", silent, "is missing; give a quantity, or people")
    needs.pairs_once(rows, "site", problems, np.where(listed, site, -1), item)
    demand = sites.demand.copy()
    if counted.any():
        rates = _per_person(case)
        problems.cells(
            origin, "people", counted & np.isnan(rates).all(), "no item has a per_person"
        )
        by_head = needs.for_people(rows["people"][counted], rates)
        demand[site[counted]] = np.where(np.isnan(rates), demand[site[counted]], by_head)
    listed &= item >= 0
    demand[site[listed], item[listed]] = rows["quantity"][listed]
    stated = {"priority": rows["priority"], "latest": instance.calendar.working(rows["latest"])}
    columns = {name: getattr(sites, name).copy() for name in stated}
    for name, column in columns.items():
        given = rows.given(name) & (site >= 0)
        column[site[given]] = stated[name][given]
    early = (site >= 0) & rows.given("latest") & (stated["latest"] < sites.earliest[site])
    problems.cells(origin, "latest", early, lambda r: f"is before {quoted(rows['site'][r])} opens")
    return with_demand(replace(instance, sites=replace(sites, **columns)), demand)


def with_demand(instance: Instance, demand: Floats) -> Instance:
    """Return the case with this demand. A demand that has changed loses its range."""
    sites, items = instance.sites, instance.items
    low, high = (
        np.where(demand == sites.demand, end, demand)
        for end in (sites.demand_low, sites.demand_high)
    )
    return replace(
        instance,
        sites=replace(sites, demand=demand, demand_low=low, demand_high=high),
        items=replace(items, whole=items.whole & needs.for_demand(items, demand).whole),
        tables={},
    )


def _per_person(case: Instance) -> Floats:
    if not case.tables:
        return np.full(len(case.items), np.nan)
    return needs.item_rows(case.tables, Problems())["per_person"]


def allowing_shortage(instance: Instance) -> Instance:
    """Return the case with shortage allowed, so that a plan exists whatever has happened."""
    if instance.settings.shortfall:
        return instance
    unpriced = replace(instance.items, shortage_cost=np.full(len(instance.items), np.nan))
    settings = replace(instance.settings, shortfall=True)
    return replace(instance, items=unpriced, settings=settings, tables={})


_DAILY_NEEDS = ("daily", "waiting", "waiting_low", "waiting_high")


def with_sites_of(grown: Instance, earlier: Instance) -> Instance:
    """Return a case as events have left it, with the new sites of `grown` but not their needs."""
    assert grown.horizon is not None and earlier.horizon is not None
    count, columns = len(earlier.sites), dict[str, Any]()
    for name in (*_DAILY_NEEDS, "earliest", "latest"):
        new = getattr(grown.horizon, name)[:, count:]
        new = np.zeros(new.shape) if name in _DAILY_NEEDS else new
        columns[name] = np.hstack([getattr(earlier.horizon, name), new])
    case = carried_over(grown, earlier)
    people = np.append(earlier.sites.people, 0 * grown.sites.people[count:])
    return replace(
        case,
        depots=earlier.depots,
        sites=replace(case.sites, people=people),
        vehicles=replace(case.vehicles, count=earlier.vehicles.count),
        settings=earlier.settings,
        stock_arrivals=earlier.stock_arrivals,
        horizon=replace(grown.horizon, **columns),
    )


def event_days(rows: Rows, horizon: Horizon, default: int, problems: Problems) -> Ints:
    """Return each event's `day`, counted from 0."""
    late = rows.given("day") & (rows["day"] > horizon.days)
    problems.cells(rows.origin, "day", late, f"is after the last day, {horizon.days}")
    stated = np.clip(np.nan_to_num(rows["day"], nan=1), 1, horizon.days) - 1
    return np.where(rows.given("day"), stated, default).astype(np.int64)


def event_items(instance: Instance, rows: Rows, problems: Problems) -> Ints:
    """Return each event's item: the case's only one by default, and otherwise -1."""
    item = rows.lookup("item", instance.items.index, "items", problems)
    delivered = np.flatnonzero(~instance.items.collected)
    return np.where(rows.given("item"), item, delivered[0]) if len(delivered) == 1 else item


def with_need_events(
    instance: Instance,
    case: Instance,
    rows: Rows,
    site: Ints,
    item: Ints,
    at: float,
    problems: Problems,
) -> Instance:
    """Return the case with the needs, priorities and deadlines that events state.

    `case` has the tables. `site` and `item` have each event's row of those tables, or -1. Needs
    change from an event's `day`, which by default is the first whose work is not over at `at`.
    """
    horizon, sites, origin = instance.horizon, instance.sites, rows.origin
    assert horizon is not None
    site = np.where(np.isin(rows["event"], ("demand_changed", "site_added")), site, -1)
    day = event_days(rows, horizon, min(int(horizon.day_of(at)), horizon.days - 1), problems)
    counted, listed = rows.given("people") & (site >= 0), rows.given("quantity") & (site >= 0)
    problems.cells(origin, "item", listed & (item < 0) & ~rows.given("item"), "is missing")
    silent = (site >= 0) & ~np.isin(site, site[counted | listed])
    silent &= (rows["event"] == "site_added") | ~(rows.given("priority") | rows.given("latest"))
    silent |= (site >= 0) & rows.given("item") & ~rows.given("quantity")
    problems.cells(origin, "quantity", silent, "is missing; give a quantity, or people")
    needs.pairs_once(rows, "site", problems, np.where(listed, site, -1), item, day)
    rates = needs.with_pickup_row(case.tables, needs.item_rows(case.tables, Problems()))
    once, each_day = (np.nan_to_num(rates[name]) for name in ("per_person", "per_person_day"))
    cause = "no item has a per_person or a per_person_day"
    problems.cells(origin, "people", counted & ~(once + each_day).any(), cause)
    daily, waiting = horizon.daily.copy(), horizon.waiting.copy()
    people, priority = sites.people.copy(), sites.priority.copy()
    for row in sorted(np.flatnonzero(counted), key=day.__getitem__):
        at_site, before = site[row], np.nan_to_num(people[site[row]])
        people[at_site] = rows["people"][row]
        then, now = needs.for_people(np.array([before, people[at_site]]), once)
        daily[day[row] :, at_site] = needs.for_people(people[[at_site]], each_day)
        waiting[day[row], at_site] += np.maximum(now - then, 0)
        so_far = waiting[: day[row] + 1, at_site].cumsum(axis=0)
        so_far = np.minimum(so_far, np.maximum(so_far[-1] - np.maximum(then - now, 0), 0))
        waiting[: day[row] + 1, at_site] = np.diff(so_far, axis=0, prepend=0)
    for row in np.flatnonzero(listed & (item >= 0)):
        need = daily if each_day[item[row]] else waiting
        need[day[row], site[row], item[row]] = rows["quantity"][row]
    given = rows.given("priority") & (site >= 0)
    priority[site[given]] = rows["priority"][given]
    low, high = (
        np.where(waiting == horizon.waiting, end, waiting)
        for end in (horizon.waiting_low, horizon.waiting_high)
    )
    horizon = replace(horizon, daily=daily, waiting=waiting, waiting_low=low, waiting_high=high)
    horizon = _with_windows(horizon, instance.calendar, rows, site, day)
    sites = replace(sites, people=people, priority=priority)
    return with_horizon(replace(instance, sites=sites), horizon)


def _with_windows(
    horizon: Horizon, calendar: Calendar, rows: Rows, site: Ints, day: Ints
) -> Horizon:
    """An event's `earliest` and `latest` are times of day, which hold on each day from its own."""
    earliest, latest = horizon.earliest.copy(), horizon.latest.copy()
    start = calendar.start.minute if calendar.start else 0.0
    midnights = np.arange(horizon.days) * DAY - start
    for row in np.flatnonzero(rows.given("earliest") & (site >= 0)):
        real = midnights + (rows["earliest"][row] + start) % DAY
        earliest[:, site[row]] = calendar.working(np.maximum(real, 0))
    for row in np.flatnonzero(rows.given("latest") & (site >= 0) & np.isfinite(rows["latest"])):
        real = midnights + ((rows["latest"][row] + start) % DAY or DAY)
        passed = real < calendar.real(horizon.mornings[:-1], True)
        minutes = np.where(passed, PASSED, calendar.working(np.maximum(real, 0)))
        latest[day[row] :, site[row]] = minutes[day[row] :]
    return replace(horizon, earliest=earliest, latest=latest)


def day_ending(horizon: Horizon, minute: float) -> int:
    """Return the day on which something ends at a working minute: at night, the day before."""
    return max(0, int(np.searchsorted(horizon.mornings[:-1], minute * (1 - 1e-12))) - 1)


def with_horizon(instance: Instance, horizon: Horizon) -> Instance:
    """Return the case with other needs by day, and with totals that match them."""
    daily, items = horizon.daily.sum(axis=0), instance.items
    demand, low, high = (daily + getattr(horizon, name).sum(axis=0) for name in _DAILY_NEEDS[1:])
    return replace(
        instance,
        sites=replace(instance.sites, demand=demand, demand_low=low, demand_high=high),
        items=replace(items, whole=items.whole & needs.for_demand(items, horizon.arising).whole),
        horizon=horizon,
        tables={},
    )
