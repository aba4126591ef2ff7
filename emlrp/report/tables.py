"""A checked plan as flat tables, for data frames, CSV files and the workbook."""

import math
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from emlrp.checker import DailyVerdict, ScenarioVerdict, Verdict
from emlrp.checker.days.ledger import DailyLedger, DatedTrip
from emlrp.checker.ledger import Ledger, Trip, exceeds
from emlrp.files import write_csv
from emlrp.instance import Instance
from emlrp.instance.calendar import Calendar
from emlrp.instance.parts import HOME
from emlrp.plan import OBJECTIVE
from emlrp.report import days, people
from emlrp.report.stop_columns import AT_DEPOT, TIMES, item_headers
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
    choices = _choices(verdict.ledger)
    ids = [*(name + AT_DEPOT for name in instance.depots.ids), *sites.ids]
    names = [*(name + AT_DEPOT for name in instance.depots.names), *sites.names]
    for trip in verdict.ledger.real_trips if trips is None else trips:
        chosen = [choose(verdict.ledger, trip) for choose in choices.values()]
        start = [trip.vehicle, instance.depots.ids[trip.depot], *_day(trip), trip.number]
        for place, arrival, quantities in days.visits(trip):
            stop = [ids[place], names[place], arrival, *map(plain, quantities.tolist())]
            stop += _place(instance, place)
            rows.append(start + stop + chosen + [arrival <= revision.at for revision in replans])
    header = ["vehicle", "depot", *_day_header(instance), "trip", "site", "name", "arrival"]
    header += item_headers(instance)
    return Table(header + _place_header(instance) + [*choices] + ["done"] * len(replans), rows)


def _day(trip: Trip) -> list[int]:
    return [trip.day + 1] if isinstance(trip, DatedTrip) else []


def _day_header(instance: Instance) -> list[str]:
    return ["day"] if instance.horizon else []


def _choices(ledger: Ledger) -> dict[str, Callable[[Ledger, Trip], Any]]:
    """Return the columns for a trip's decisions that its stops do not show, if a case has any."""
    choices: dict[str, Callable[[Ledger, Trip], Any]] = {}
    instance = ledger.instance
    if instance.horizon:
        if _may_choose_to_wait(instance):
            choices["not_before"] = _delayed_departure
    elif instance.stock_arrivals:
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


def _may_choose_to_wait(case: Instance) -> bool:
    """Return whether a trip of an operation can gain by leaving later than it could."""
    assert case.horizon is not None
    during_a_day = ~np.isin(case.stock_times, case.horizon.mornings)
    fleet = case.vehicles
    return bool(during_a_day.any() or np.isfinite(fleet.duty).any() or fleet.cost_per_hour.any())


def _delayed_departure(ledger: Ledger, trip: Trip) -> float | None:
    """Return the departure of a dated trip that loads later than its vehicle is free."""
    assert isinstance(ledger, DailyLedger) and isinstance(trip, DatedTrip)
    *earlier, own = ledger.vehicles[trip.vehicle][: trip.number]
    free = max([ledger.horizon.begins[trip.day, trip.row], *(each.back for each in earlier[-1:])])
    return plain(trip.departure) if exceeds(ledger.loading(own), free) else None


def _last_depot(ledger: Ledger, trip: Trip) -> str | None:
    free = ledger.instance.vehicles.ends[trip.row] != HOME
    last = trip.number == len(ledger.vehicles[trip.vehicle])
    return ledger.instance.depots.ids[trip.end] if free and last and trip.end is not None else None


def in_clock_times(table: Table, calendar: Calendar) -> Table:
    """Return the table with its moments as clock times, if the case has a start.

    In a table with a column `day`, only times on another day than the row's name their day.
    """
    if calendar.start is None:
        return table

    def spelt(name: str, cell: Any, day: int | None) -> Any:
        if cell is None or name not in (*TIMES, "not_before", "latest"):
            return cell
        if name == "not_before" and day is not None and abs(cell - round(cell)) > 1e-9:
            return cell  # it is read back, and rounding it could break a limit on duty
        return days.spell_on(calendar, day, cell)

    rows = []
    for row in table.rows:
        day = row[table.header.index("day")] - 1 if "day" in table.header else None
        rows.append(type(row)(spelt(name, cell, day) for name, cell in zip(table.header, row)))
    return Table(table.header, rows)


def trips(verdict: Verdict) -> Table:
    """Return what to load for each trip, by depot and time of departure."""
    instance, items = verdict.instance, verdict.instance.items
    rows = [
        [
            instance.depots.ids[trip.depot],
            *(*_day(trip), trip.vehicle, trip.number, trip.departure),
            *map(plain, (*trip.carried, trip.load @ items.weight, trip.load @ items.volume)),
            *(len(days.visits(trip)), trip.distance, trip.back),
        ]
        for trip in sorted(verdict.ledger.real_trips, key=lambda trip: (trip.depot, trip.departure))
    ]
    header = ["depot", *_day_header(instance), "vehicle", "trip", "departure"]
    return Table(
        [*header, *item_headers(instance), "weight", "volume", "stops", "distance", "back"], rows
    )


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
    """Return a row for each site and item that is short, and for each day, with the reason."""
    sites, items, rows = verdict.instance.sites, verdict.instance.items, []
    for line in verdict.unmet:
        site, item = sites.index[line.site], items.index[line.item]
        need, got = sites.demand[site, item], verdict.ledger.received[site, item]
        if isinstance(verdict, DailyVerdict) and line.day:
            cell = line.day - 1, site, item
            need = verdict.ledger.horizon.arising[cell]
            got = round(need - verdict.ledger.unmet_by_day[cell], 9)
        rows.append(
            [
                line.site,
                sites.names[site],
                *([line.day] if verdict.instance.horizon else []),
                line.item,
                *map(plain, (sites.priority[site], need, got)),
                line.quantity,
                line.reason,
            ]
        )
    header = ["site", "name", *_day_header(verdict.instance), "item", "priority", "demand"]
    return Table([*header, "delivered", "unmet", "reason"], rows)


def by_day(verdict: DailyVerdict) -> Table:
    """Return a row of totals for each day. Amounts are weights."""
    totals = days.day_totals(verdict)
    return Table(list(totals), [list(map(plain, row)) for row in zip(*totals.values())])


def calendar(verdict: DailyVerdict) -> Table:
    """Return a row for each site, day and item with a need or a delivery."""
    ledger, sites, items = verdict.ledger, verdict.instance.sites, verdict.instance.items
    columns = days.open_need(ledger), ledger.delivered, ledger.books.met, ledger.books.held
    books = np.stack(columns, axis=-1).swapaxes(0, 1).round(9)
    rows = [
        [
            *(sites.ids[site], sites.names[site], day + 1, items.ids[item]),
            *map(plain, books[site, day, item].tolist()),
        ]
        for site, day, item in np.argwhere(books.any(axis=-1)).tolist()
    ]
    return Table(["site", "name", "day", "item", "need", "delivered", "met", "held"], rows)


def daily_stock(verdict: DailyVerdict) -> Table:
    """Return a row for each open depot, item with limited stock, and day."""
    ledger, depots, items = verdict.ledger, verdict.instance.depots, verdict.instance.items
    rows = []
    limited = ledger.open[:, None] & np.isfinite(ledger.supplied[-1]) & ~items.collected
    for depot, item in np.argwhere(limited).tolist():
        flows = (part[:, depot, item] for part in (ledger.transferred, ledger.loaded, ledger.stock))
        books = np.column_stack([np.diff(ledger.supplied[:, depot, item], prepend=0), *flows])
        rows += [
            [depots.ids[depot], items.ids[item], day, *map(plain, figures)]
            for day, figures in enumerate(books.round(9).tolist(), 1)
            if books.any()
        ]
    return Table(["depot", "item", "day", "supplied", "transferred", "loaded", "left"], rows)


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
        made: dict[str, Callable[[], Table]] = {n: partial(f, verdict) for n, f in tables.items()}
        if isinstance(verdict, DailyVerdict):
            daily = {"days": by_day, "calendar": calendar, "stock": daily_stock}
            made |= {name: partial(make, verdict) for name, make in daily.items()}
        return made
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
