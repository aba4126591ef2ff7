"""A checked plan as flat tables, for data frames, CSV files and the workbook."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from emlrp.checker import ScenarioVerdict, Verdict
from emlrp.checker.ledger import Ledger, Trip, exceeds
from emlrp.files import write_csv
from emlrp.instance import Instance
from emlrp.instance.calendar import Calendar
from emlrp.instance.parts import HOME
from emlrp.plan import OBJECTIVE
from emlrp.report import people
from emlrp.report.stop_columns import TIMES, item_headers
from emlrp.uncertainty import Regret
from emlrp.wording import plain


class Table(NamedTuple):
    """Column names, and rows with a cell for each."""

    header: list[str]
    rows: list[list[Any]]


def stops(verdict: Verdict, trips: Iterable[Trip] | None = None) -> Table:
    """Return a row for each stop in driving order, with a column for each item."""
    instance = verdict.instance
    sites, rows, replans = instance.sites, [], verdict.ledger.revisions[-1:]
    choices = _choices(instance)
    for trip in verdict.ledger.real_trips if trips is None else trips:
        chosen = [choose(verdict.ledger, trip) for choose in choices.values()]
        start = [trip.vehicle, instance.depots.ids[trip.depot], trip.number]
        for site, arrival, quantities in zip(trip.sites, trip.arrivals, trip.delivered.tolist()):
            place = _place(instance, len(instance.depots) + site)
            stop = [sites.ids[site], sites.names[site], arrival, *map(plain, quantities), *place]
            rows.append(start + stop + chosen + [arrival <= revision.at for revision in replans])
    header = ["vehicle", "depot", "trip", "site", "name", "arrival", *item_headers(instance)]
    return Table(header + _place_header(instance) + [*choices] + ["done"] * len(replans), rows)


def _choices(instance: Instance) -> dict[str, Callable[[Ledger, Trip], Any]]:
    """Return the columns for a trip's decisions that its stops do not show, if a case has any."""
    choices: dict[str, Callable[[Ledger, Trip], Any]] = {}
    if instance.stock_arrivals:
        choices["not_before"] = _not_before
    if (instance.vehicles.ends != HOME).any():
        choices["ends_at"] = _last_depot
    return choices


def _not_before(ledger: Ledger, trip: Trip) -> float | None:
    """Return the departure after the last arrival of stock that the trip waited for, if any."""
    instance, loading = (
        ledger.instance,
        ledger.loading(ledger.vehicles[trip.vehicle][trip.number - 1]),
    )
    grows = np.diff(np.minimum(instance.stock_by_time[:, trip.depot], 1e300), axis=0).any(axis=1)
    arrivals = instance.stock_times[1:][grows & ~exceeds(instance.stock_times[1:], loading)]
    if not len(arrivals):
        return None
    return plain(instance.calendar.real(arrivals[-1] + instance.depots.load_time[trip.depot], True))


def _last_depot(ledger: Ledger, trip: Trip) -> str | None:
    free = ledger.instance.vehicles.ends[trip.row] != HOME
    last = trip.number == len(ledger.vehicles[trip.vehicle])
    return ledger.instance.depots.ids[trip.end] if free and last and trip.end is not None else None


def in_clock_times(table: Table, calendar: Calendar) -> Table:
    """Return the table with its moments as clock times, if the case has a start."""
    if calendar.start is None:
        return table
    moments = [header in (*TIMES, "not_before", "latest") for header in table.header]
    rows = [
        type(row)(
            calendar.spell(cell) if moment and cell is not None else cell
            for cell, moment in zip(row, moments)
        )
        for row in table.rows
    ]
    return Table(table.header, rows)


def trips(verdict: Verdict) -> Table:
    """Return what to load for each trip, by depot and time of departure."""
    instance, items = verdict.instance, verdict.instance.items
    rows = [
        [
            *(instance.depots.ids[trip.depot], trip.vehicle, trip.number, trip.departure),
            *map(plain, (*trip.carried, trip.load @ items.weight, trip.load @ items.volume)),
            *(len(trip.sites), trip.distance, trip.back),
        ]
        for trip in sorted(verdict.ledger.real_trips, key=lambda trip: (trip.depot, trip.departure))
    ]
    header = ["depot", "vehicle", "trip", "departure", *item_headers(instance), "weight", "volume"]
    return Table([*header, "stops", "distance", "back"], rows)


def depots(verdict: Verdict) -> Table:
    """Return a row for each depot, with what it ships."""
    instance, ledger, table = verdict.instance, verdict.ledger, verdict.instance.depots
    rows = [
        [
            *(table.ids[depot], table.names[depot], bool(ledger.open[depot])),
            *map(plain, (table.open_cost[depot], *shipped, shipped @ instance.items.weight)),
            plain(table.capacity[depot]) if math.isfinite(table.capacity[depot]) else None,
        ]
        for depot, shipped in enumerate(ledger.shipped)
    ]
    header = ["depot", "name", "open", "open_cost", *item_headers(instance), "weight", "capacity"]
    return Table(header, rows)


def shortages(verdict: Verdict) -> Table:
    """Return a row for each site and item that is short, with the reason."""
    sites, items, rows = verdict.instance.sites, verdict.instance.items, []
    for line in verdict.unmet:
        site, item = sites.index[line.site], items.index[line.item]
        figures = (
            sites.priority[site],
            sites.demand[site, item],
            verdict.ledger.received[site, item],
        )
        rows.append(
            [
                line.site,
                sites.names[site],
                line.item,
                *map(plain, figures),
                line.quantity,
                line.reason,
            ]
        )
    header = ["site", "name", "item", "priority", "demand", "delivered", "unmet", "reason"]
    return Table(header, rows)


def districts(verdict: Verdict) -> Table:
    """Return a row for each district, the least served first."""
    rows = [
        [plain(x) if isinstance(x, float) else x for x in row] for row in people.districts(verdict)
    ]
    return Table(list(people.District._fields), rows)


def overview(verdict: ScenarioVerdict) -> Table:
    """Return a row of totals for each scenario."""
    regrets = isinstance(verdict.attitude, Regret)
    chances, rows = verdict.case.scenarios.probability.tolist(), []
    for (name, part), chance, excess in zip(verdict.scenarios.items(), chances, verdict.table):
        unmet = float((part.ledger.unmet @ part.instance.items.weight).sum())
        figures = part.objective, part.cost, part.latest, len(part.ledger.trips), unmet
        regret = [part.objective - excess[OBJECTIVE], round(excess[OBJECTIVE], 9)] * regrets
        rows.append([name, chance, *map(plain, (*figures, *regret))])
    header = ["scenario", "probability", "objective", "cost", "latest", "trips", "weight_short"]
    return Table(header + ["own_optimum", "regret"] * regrets, rows)


def stock(verdict: ScenarioVerdict) -> Table:
    """Return what to place in each depot beforehand."""
    rows = zip(verdict.case.depots.ids, verdict.stock.tolist())
    placed = [[depot, *map(plain, amounts)] for depot, amounts in rows if any(amounts)]
    return Table(["depot", *item_headers(verdict.case)], placed)


def stacked(make: Callable[[Verdict], Table], verdict: ScenarioVerdict) -> Table:
    """Return every scenario's table as one, with a first column for the scenario."""
    made = {name: make(part) for name, part in verdict.scenarios.items()}
    rows = [[name, *row] for name, table in made.items() for row in table.rows]
    return Table(["scenario", *next(iter(made.values())).header], rows)


TABLES: dict[str, Callable[[Verdict], Table]] = {
    "stops": stops,
    "trips": trips,
    "depots": depots,
    "shortages": shortages,
}


def makers(verdict: Verdict) -> dict[str, Callable[[], Table]]:
    """Return, by name, a function that makes each of a plan's tables."""
    tables = TABLES | ({"districts": districts} if any(verdict.instance.sites.district) else {})
    if not isinstance(verdict, ScenarioVerdict):
        return {name: partial(make, verdict) for name, make in tables.items()}
    own = {"scenarios": partial(overview, verdict), "stock": partial(stock, verdict)}
    return {**{name: partial(stacked, make, verdict) for name, make in tables.items()}, **own}


def write_table(table: Table, path: Path) -> None:
    """Write a table as CSV in UTF-8, with no cell that a spreadsheet would run as a formula."""
    write_csv([table.header, *table.rows], path)


def _place_header(instance: Instance) -> list[str]:
    if instance.coordinates is None:
        return []
    return ["lat", "lon"] if instance.geographic else ["x", "y"]


def _place(instance: Instance, place: int) -> list[float | None]:
    if instance.coordinates is None:
        return []
    pair = [None if np.isnan(value) else float(value) for value in instance.coordinates[place]]
    return pair[::-1] if instance.geographic else pair
