"""The plan workbook: stops to edit, loading lists, shortages, and a sheet for each driver."""

import json
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from textwrap import wrap
from typing import Any

from emlrp.checker import DailyVerdict, ScenarioVerdict, Verdict
from emlrp.files import new_workbook
from emlrp.report import days, headline, replanned, tables
from emlrp.report.book import Book, Remark, Total, fact_row
from emlrp.report.directions import LegDirections
from emlrp.report.document import document_of
from emlrp.report.drivers import DriverTrip, driver_trips, labels_of, road_directions
from emlrp.report.record import FORMAT, optimum_record
from emlrp.report.stop_columns import DEPOTS, DIRECTION, ORIGINAL, RECORD, STOPS, item_headers
from emlrp.report.tables import Table
from emlrp.report.units import with_unit
from emlrp.result import Result
from emlrp.wording import number

_RESERVED = (
    "Summary",
    "Changes",
    "New orders",
    "Old orders",
    STOPS,
    "Days",
    "Calendar",
    "Stock",
    "Loading",
    "Shortages",
    DEPOTS,
    ORIGINAL,
    RECORD,
)
_PER_CELL = 16_000  # characters; escaped, they still fit in a cell
_LINE = 130  # the characters of directions that fit across a driver's sheet
_EDITING = (
    "To change the plan, edit, move, add or delete rows of Stops or of a driver's sheet, or the "
    "Open column of Depots. Then run: emlrp check CASE THIS_FILE. Times are worked out anew."
)


def write(result: Result, path: Path, language: str | None = None) -> None:
    """Write a routing plan's workbook, with drivers' sheets in `language` or the case's own."""
    verdict = result.checked
    labels = labels_of(verdict.instance, language)
    with new_workbook(path) as workbook:
        book = Book(workbook, item_headers(verdict.instance), _RESERVED, verdict.instance)
        book.summary(_summary_rows(result))
        if isinstance(verdict, ScenarioVerdict):
            return _scenario_sheets(book, result, verdict)
        if verdict.ledger.revisions:
            changes = Table(["kind", "name", "change"], replanned.change_rows(verdict))
            book.sheet("Changes", "What changes", " ".join(replanned.event_lines(verdict)), changes)
            _order_sheets(book, verdict)
        if isinstance(verdict, DailyVerdict):
            _daily_sheets(book, verdict)
        stops = tables.stops(verdict)
        book.sheet(STOPS, "Stops, in driving order", _EDITING, stops, stops.header.index("site"))
        _loading(book, verdict)
        short = "" if verdict.unmet else "Every need is met."
        book.sheet("Shortages", "Who goes short, and why", short, tables.shortages(verdict))
        book.sheet(DEPOTS, "Depots, and what each ships", "", tables.depots(verdict))
        legs = road_directions(verdict)
        drivers = {
            _driver_sheet(book, verdict, trips, labels, legs): vehicle
            for vehicle, trips in driver_trips(verdict).items()
        }
        # What the solver planned, so that an edited workbook can be compared with it.
        book.sheet(ORIGINAL, "The plan as it was saved", "", stops).hide()
        record = Table(["key", "value"], _record_rows(result, drivers))
        book.sheet(RECORD, "How the plan was made", "", record).hide()


def _daily_sheets(book: Book, verdict: DailyVerdict) -> None:
    instance, delivered = verdict.instance, verdict.ledger.delivered
    weights = with_unit("Delivered and To depots are weights", book.units.weight_unit)
    book.sheet("Days", "Each day's totals", f"{weights}.", tables.by_day(verdict))
    dates = (days.date_of(instance.calendar, day) for day in range(len(delivered)))
    titles = [f"day {day}\n{date or ''}".strip() for day, date in enumerate(dates, 1)]
    rows = [
        [*names, *("\n".join(headline.each_amount(verdict, q)) or None for q in delivered[:, site])]
        for site, names in enumerate(zip(instance.sites.ids, instance.sites.names))
    ]
    remark = "To change it, edit Stops or a driver's sheet."
    book.sheet("Calendar", "Who gets what, by day", remark, Table(["site", "name", *titles], rows))
    if (stock := tables.daily_stock(verdict)).rows:
        remark = "Supplied comes from outside, and Transferred from other depots."
        book.sheet("Stock", "Stock at each depot, by day", remark, stock, group=2)


def _order_sheets(book: Book, verdict: Verdict) -> None:
    since = f"from {verdict.instance.calendar.spell(replanned.present_minute(verdict) or 0)} on"
    remark = "Drivers who are not listed carry on as planned."
    for name, title, old in (
        ("New orders", f"New orders, {since}", False),
        ("Old orders", "Old orders, which no longer hold", True),
    ):
        if (orders := replanned.order_table(verdict, old)).rows:
            book.sheet(name, title, remark, orders, group=2)


def _scenario_sheets(book: Book, result: Result, verdict: ScenarioVerdict) -> None:
    drivers = "For drivers' sheets: emlrp check CASE THIS_FILE --scenario ID --out FILE.xlsx"
    book.sheet("Scenarios", "Each scenario's totals", drivers, tables.overview(verdict))
    ids, opened = verdict.case.depots.ids, verdict.ledger.open.tolist()
    book.sheet(
        DEPOTS, "Depots to open now", "", Table(["depot", "open"], [*map(list, zip(ids, opened))])
    )
    if (placed := tables.stock(verdict)).rows:
        book.sheet("Stock", "Stock to place now", "The most that any scenario draws.", placed)
    for name, title, make, group in (
        (STOPS, "Stops, in driving order", tables.stops, 4),
        ("Loading", "Loading lists", tables.trips, 2),
        ("Shortages", "Who goes short, and why", tables.shortages, 1),
    ):
        book.sheet(name, f"{title}, by scenario", "", tables.stacked(make, verdict), group)
    record = Table(["key", "value"], _record_rows(result, {}))
    book.sheet(RECORD, "How the plan was made", "", record).hide()


def _summary_rows(result: Result) -> list[Sequence[str]]:
    verdict = result.checked
    return [
        [result.name],
        ["Plan", f"{document_of(verdict).headline()} {headline.claim(result)}"],
        *map(fact_row, headline.facts_of(verdict)),
        *(["Would help", remedy] for remedy in headline.remedies(result.would_help)),
        *(["Note", note] for note in headline.portable_notes(result)),
        ["Times", verdict.instance.calendar.legend],
        ["Editing", _EDITING],
        ["Status", headline.status_line(result)],
        *map(fact_row, headline.method_facts(verdict)),
    ]


def _record_rows(result: Result, drivers: dict[str, str]) -> list[list[str]]:
    options = {key: value for key, value in result.options.items() if key != "constraints"}
    own = json.dumps(options.pop("expressions")) if "expressions" in options else ""
    revisions = result.checked.ledger.revisions
    history = json.dumps([*map(replanned.revision_record, revisions)]) if revisions else ""
    entries = [
        *(("revisions", history[n : n + _PER_CELL]) for n in range(0, len(history), _PER_CELL)),
        *(("expressions", own[n : n + _PER_CELL]) for n in range(0, len(own), _PER_CELL)),
        *(("variable", pair) for pair in result.checked.plan.variables.items()),
        ("format", FORMAT),
        ("options", options),
        *(("constraint", name) for name in result.options.get("constraints", ())),
        *(("open", depot) for depot in result.open),
        *(("scenario", {"id": r.id, **optimum_record(r)}) for r in result.checked.plan.scenarios),
        *(("driver", pair) for pair in drivers.items()),
    ]
    return [[key, json.dumps([value], default=str)] for key, value in entries]


def _loading(book: Book, verdict: Verdict) -> None:
    header, trips = tables.trips(verdict)
    rows, keys = [], header.index("vehicle")  # the columns before it are the depot and any day
    for key, group in groupby(trips, key=lambda row: row[:keys]):
        loads = list(group)
        totals = [sum(column) for column in list(zip(*loads))[keys + 3 : -1]]
        rows += [*loads, Total([*key, "Total", None, None, *totals, None])]
    title = f"Loading lists, by {' and '.join(header[:keys])}"
    book.sheet("Loading", title, "", Table(header, rows), group=keys, page=keys)


def _direction_rows(leg: LegDirections, trip: int, labels: dict[str, str]) -> list[Remark]:
    """Return a leg's directions as lines of text, with closures and detours as warnings."""
    parts = [Remark(f"{labels['trip']} {trip}: {leg.origin} > {leg.destination}", bold=True)]
    if leg.avoided:
        avoided = ", ".join(map(str, leg.avoided))
        parts.append(Remark(f"{labels['do_not_use']}: {avoided}.", bold=True, warns=True))
    for detour, text in leg.passages():
        parts.append(Remark(f"{labels['detour']}: {text}" if detour else text, warns=detour))
    return [part._replace(text=DIRECTION + x) for part in parts for x in wrap(part.text, _LINE)]


def _driver_sheet(
    book: Book,
    verdict: Verdict,
    trips: list[DriverTrip],
    labels: dict[str, str],
    legs: dict[tuple[str, int, int], LegDirections],
) -> str:
    """Write one vehicle's stops, which can be edited and read back. Return the sheet's name."""
    header, rows = tables.stops(verdict, [each.trip for each in trips])
    stops = [(each, position) for each in trips for position in range(len(each.stops))]
    added: dict[str, list[Any]] = {
        "back": [each.trip.back if n == len(each.stops) - 1 else None for each, n in stops],
        "trip_load": [None if n else each.load for each, n in stops],
        "loading_order": [
            sum(bool(stop.delivers) for stop in each.stops[n:]) if each.stops[n].delivers else None
            for each, n in stops
        ],
        "contact": [each.stops[n].contact for each, n in stops],
        "remarks": [each.stops[n].remarks for each, n in stops],
    }
    added = {name: cells for name, cells in added.items() if name == "back" or any(cells)}
    site = header.index("site")
    table = Table(
        [*header[:site], "departure", *header[site:], *added, "received_by"],
        [
            [*row[:site], None if n else each.trip.departure, *row[site:], *cells, None]
            for row, (each, n), *cells in zip(rows, stops, *added.values())
        ],
    )
    vehicle, name = trips[0].trip.vehicle, book.free_name(trips[0].trip.vehicle)
    distance = number(round(sum(each.trip.distance for each in trips), 1))
    remark = [
        f"{labels['distance']}: {distance} km",
        f"{labels['loading_order']}: {labels['load_last_first']} (1, 2, 3)",
        labels["notice"],
    ]
    translated = None if labels == labels_of(verdict.instance, "en") else labels
    title = f"{vehicle} · {labels['depot']}: {trips[0].origin}"
    # A day's directions follow its last stop, so that its stops stay together for editing.
    last = {days.day_of(each.trip): position for position, (each, _) in enumerate(stops)}
    ways: dict[int, list[Remark]] = {}
    for trip, own in ((each.trip, each.stops) for each in trips if each.stops):
        for position in range(len(own) + 1):
            if leg := legs.get((vehicle, trip.number, position)):
                lines = ways.setdefault(last[days.day_of(trip)], [Remark("")])
                lines += _direction_rows(leg, trip.number, labels)
    page = header.index("day") + 1 if verdict.instance.horizon else 0
    text = " · ".join(filter(None, remark))
    sheet = book.sheet(name, title, text, table, site, translated, page, ways)
    sheet.set_default_row(24)  # room for a signature
    return name
