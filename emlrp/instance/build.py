"""Joins validated tables into an Instance, checks what spans them, and notes the defaults used."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.instance import needs
from emlrp.instance.calendar import Calendar
from emlrp.instance.cells import writable
from emlrp.instance.exposure import RISK_SETTINGS
from emlrp.instance.gather import gather, migrated
from emlrp.instance.horizon import build_horizon, day_count, stock_minutes
from emlrp.instance.instance import Instance
from emlrp.instance.moments import calendar_of, in_minutes, window
from emlrp.instance.network import Network, modes
from emlrp.instance.parts import (
    ANYWHERE,
    DEPOT,
    HOME,
    Bools,
    Depots,
    Floats,
    Ints,
    Settings,
    Sites,
    Vehicles,
    index_of,
)
from emlrp.instance.problems import Problems
from emlrp.instance.rows import Rows, any_case, unknown
from emlrp.instance.scenarios import build_scenarios
from emlrp.instance.travel import NetworkBuilder, shared
from emlrp.wording import listed


def build(
    name: str, given: Mapping[str, Any], problems: Problems, earlier: Iterable[Network] = ()
) -> Instance:
    """Validate the tables and build the instance. Equal networks in `earlier` are reused."""
    tables = migrated(gather(name, given, problems))
    calendar = calendar_of(tables["settings"], problems)
    tables = {table: in_minutes(rows, calendar, problems) for table, rows in tables.items()}
    depots, sites, vehicles = tables["depots"], tables["sites"], tables["vehicles"]
    needs.refuse_size(vehicles.origin.source, "sites x vehicle types", len(sites), len(vehicles))
    settings = _settings(tables["settings"])
    item_rows = needs.item_rows(tables, problems)
    days = day_count(tables, problems)
    by_day = needs.build_demand(tables, item_rows, days or 1, problems)
    by_day = needs.with_pickup_demand(by_day, sites)
    all_items = needs.with_pickup_row(tables, item_rows)
    items = needs.build_items(all_items, tables["settings"]["shortage_cost"][0])
    items = replace(items, collected=np.arange(len(items)) >= len(item_rows))
    horizon = build_horizon(tables, all_items, by_day, calendar) if days else None
    demand = by_day.sum(axis=1) + (horizon.daily.sum(axis=0) if horizon else 0)
    arrives = calendar.working(stock_minutes(tables["stock"], calendar, days))
    stock = needs.build_stock(tables["stock"], depots, items, arrives, problems)
    travel = NetworkBuilder(tables, settings, problems)
    networks, network = shared(travel.by_vehicle, earlier)
    instance = Instance(
        name=writable(name),
        depots=_depots(depots, stock.arrived[-1], calendar, problems),
        sites=_sites(sites, demand, index_of(vehicles["id"]), calendar, problems),
        vehicles=_vehicles(
            vehicles, index_of(depots["id"]), items.index, network, calendar, problems
        ),
        items=needs.for_demand(items, by_day[0]),
        networks=networks,
        settings=settings,
        coordinates=None if np.isnan(travel.points).all() else travel.points,
        geographic=travel.geographic,
        roads=travel.roads,
        legs=travel.legs,
        base_map=tables["base_map"] if len(tables["base_map"]) else None,
        scenarios=build_scenarios(tables, items.index, (travel.roads, travel.legs), problems),
        tables=tables,
        horizon=horizon,
        stock_arrivals=stock if len(stock.times) > 1 else None,
    )
    if instance.family == "routing":
        needs.refuse_blank_prices(tables, problems)
    unkept = [name for name in RISK_SETTINGS if tables["settings"].given(name)[0]]
    unkept += ["an item's priority"] * bool((items.priority != 1).any())
    unkept += ["days"] * bool(days)
    if unkept and instance.family != "routing":
        problems.add(f"{name}: {listed(unkept)}: not kept in a case of {instance.family}")
    problems.raise_any()
    notes = [
        *filter(None, tables["settings"]["note"]),
        *problems.notes,
        *rounding_note(settings.distance_rule),
        *assumed_defaults(tables),
    ]
    return replace(instance, notes=tuple(dict.fromkeys(map(writable, notes))))


def _as_first_spelled(names: Iterable[str]) -> tuple[str, ...]:
    """Give names that differ only in letter case or spacing the spelling of the first."""
    first: dict[str, str] = {}
    return tuple(first.setdefault(" ".join(name.casefold().split()), name) for name in names)


def _settings(rows: Rows) -> Settings:
    return Settings(**{name: rows[name].tolist()[0] for name in Settings.__dataclass_fields__})


def _depots(rows: Rows, stock: Floats, calendar: Calendar, problems: Problems) -> Depots:
    opens, closes = window(rows, "opens", "closes", calendar, problems)
    return Depots(
        ids=tuple(rows["id"]),
        names=_names(rows),
        locked_open=rows["status"] == "open",
        locked_closed=rows["status"] == "closed",
        stock=stock,
        opens=opens,
        closes=closes,
        **{column: rows[column] for column in ("open_cost", "capacity", "load_time", "risk")},
    )


def _sites(
    rows: Rows, demand: Floats, vehicles: Mapping[str, int], calendar: Calendar, problems: Problems
) -> Sites:
    earliest, latest = window(rows, "earliest", "latest", calendar, problems)
    return Sites(
        ids=tuple(rows["id"]),
        names=_names(rows),
        demand=demand[0],
        demand_low=demand[1],
        demand_high=demand[2],
        people=rows["people"],
        district=_as_first_spelled(rows["district"]),
        admits=_members(rows, "vehicles", vehicles, problems),
        earliest=earliest,
        latest=latest,
        release=calendar.working(rows["release"]),
        **{column: rows[column] for column in ("priority", "service_time")},
    )


def _vehicles(
    rows: Rows,
    depots: Mapping[str, int],
    items: Mapping[str, int],
    network: Ints,
    calendar: Calendar,
    problems: Problems,
) -> Vehicles:
    limits: tuple[str, ...] = (
        "capacity",
        "volume",
        "count",
        "fixed_cost",
        "cost_per_km",
        "speed",
        "trips",
    )
    limits += ("duty", "range", "unload_rate", "cost_per_hour", "overnight")
    ready = calendar.working(rows["available_from"])
    ends = {"home": HOME, "depot": DEPOT, "anywhere": ANYWHERE}
    return Vehicles(
        ids=tuple(rows["id"]),
        names=_names(rows),
        depot=rows.lookup("depot", depots, "depots", problems),
        network=network,
        carries=_members(rows, "items", items, problems),
        ready=ready,
        shift=ready + rows["shift"],
        reloads_anywhere=rows["reloads"] == "any",
        ends=np.array([ends[word] for word in rows["ends"]], np.int64),
        flies=np.array([modes.FAMILY.get(mode.casefold()) == "air" for mode in rows["mode"]], bool),
        start=np.full(len(rows), -1),
        **{column: rows[column] for column in limits},
    )


def _names(rows: Rows) -> tuple[str, ...]:
    return tuple(name or own for name, own in zip(rows.columns.get("name", rows["id"]), rows["id"]))


def _members(rows: Rows, table: str, index: Mapping[str, int], problems: Problems) -> Bools:
    """Return row x id for a column that lists ids of another table. A blank means all."""
    members = np.ones((len(rows), len(index)), bool)
    folded, cells, faults = any_case(index), rows[table], {}
    for row in np.flatnonzero(rows.given(table)).tolist():
        text = cells[row]
        if text.casefold() in ("all", "any", "none") and text.casefold() not in folded:
            members[row] = text.casefold() != "none"
            continue
        members[row] = False
        for name in _split(text, folded):
            found = index.get(name, folded.get(name.casefold(), -1))
            if not 0 <= found < len(index):
                faults[row] = unknown(name, table, index)
            else:
                members[row, found] = True
    faulty = np.isin(np.arange(len(rows)), list(faults))
    problems.cells(rows.origin, table, faulty, faults.__getitem__)
    return members


def _split(text: str, known: Mapping[str, int]) -> list[str]:
    """Split a list of ids, allowing for ids that hold a comma or a space."""
    readings = [
        [name.strip() for name in re.split(between, text) if name.strip()]
        for between in ("$", ";", r"[;,|/\n、，；]", r"[;,|/\s、，；]")
    ]
    return next((r for r in readings if all(n.casefold() in known for n in r)), readings[2])


_DEFAULTS = {
    "depots": {
        "open_cost": "no opening cost",
        "capacity": "unlimited capacity",
        "load_time": "no loading time",
    },
    "sites": {"priority": "priority 1", "service_time": "no service time", "latest": "no deadline"},
    "vehicles": {
        "count": "as many as needed",
        "fixed_cost": "no fixed cost",
        "cost_per_km": "a cost of 1 per km",
        "speed": "60 km/h",
        "trips": "any number of trips",
        "shift": "no end of shift",
    },
    "items": {"weight": "a weight of 1"},
}
_SETTINGS = {
    "split_deliveries": "a site may get several deliveries",
    "shortfall": "demand may go unmet",
}
_ROUNDING = {
    "nearest": "Each distance is rounded to the nearest whole number.",
    "up": "Each distance is rounded up to a whole number.",
    "tenths": "Each distance is cut to one decimal.",
    "tenfold": "A leg costs 10 times its length, rounded up. Its time is its plain length.",
    "hundredfold": "A leg costs 100 times its length, rounded up. Its time is its plain length.",
}


def rounding_note(rule: str) -> tuple[str, ...]:
    """Return the note on how a distance rule rounds, if it does."""
    return (_ROUNDING[rule],) if rule in _ROUNDING else ()


def assumed_defaults(tables: Mapping[str, Rows]) -> list[str]:
    """Return notes on the defaults that stand in for blank cells and missing columns."""
    said = {
        table: [
            words + _blanks(tables[table], column)
            for column, words in defaults.items()
            if not tables[table].given(column).all()
        ]
        for table, defaults in _DEFAULTS.items()
    }
    if tables["roads"].given("road_class").any():
        said["vehicles"] = [
            w.replace("km/h", "km/h where no road class sets the speed") for w in said["vehicles"]
        ]
    if not len(tables["stock"]):
        said["depots"].append("unlimited stock")
    if tables["vehicles"].given("volume").any() and not tables["items"].given("volume").all():
        said["items"].append("no volume" + _blanks(tables["items"], "volume"))
    said["the plan"] = [w for name, w in _SETTINGS.items() if not tables["settings"].given(name)[0]]
    return [f"Assumed for {what}: {'; '.join(words)}." for what, words in said.items() if words]


def _blanks(rows: Rows, column: str) -> str:
    given = rows.given(column)
    return f" ({listed(rows['id'][~given], 3)})" if given.any() else ""
