"""Applies events to a case."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance import needs
from emlrp.instance.derive import relinked
from emlrp.instance.instance import Instance
from emlrp.instance.network.closures import Hits, locates, reset, roads_named
from emlrp.instance.network.roads import Roads
from emlrp.instance.parts import Floats
from emlrp.instance.problems import Problems, quoted
from emlrp.instance.rows import Rows, any_case

_SITE_COLUMNS = "name x y lat lon node people priority service_time earliest latest vehicles"


def with_new_sites(case: Instance, rows: Rows, problems: Problems) -> Instance:
    """The case, otherwise as it was read, with the sites that appear. They go last."""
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
    """Cells that make a valid row of sites. The events then say what is needed."""
    if case.tables and case.tables["sites"].given("people").any():
        return {"people": 0}
    return {"demand": 0} if (~case.items.collected).sum() == 1 else {}


def _moved(problem: str, before: int, places: list[str]) -> str:
    """A fault in a new row of sites is told at its row of the events."""
    found = re.match(r"sites, row (\d+)", problem)
    if not found or int(found[1]) <= before:
        return problem
    return places[int(found[1]) - before - 1] + problem[found.end() :]


def _about(grown: Instance, case: Instance, ids: list[str]) -> list[str]:
    """What reading the new sites assumed, such as a long way to the nearest road."""
    fresh = (note for note in grown.notes if note not in case.notes and "road" in note)
    hint = " A new site joins the roads at the junction that its node column names."
    return [note + hint for note in fresh if any(name in note for name in ids)]


def carried_over(grown: Instance, earlier: Instance) -> Instance:
    """A case that has new sites, with the needs and roads that earlier events left."""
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
    """Each event replaces the earlier state of what it names."""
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
    """A quantity is the site's whole need for the day. `case` has the tables."""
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
    """A demand that has changed is known, so it has no range."""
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
