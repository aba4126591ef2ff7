"""A plan from a table of stops: typed by hand, or a plan workbook that may have been edited."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from emlrp.checker.replanned.ledger import with_sites_of
from emlrp.errors import InputError
from emlrp.instance import Instance, cells
from emlrp.instance.headers import squeeze
from emlrp.instance.problems import Origin, Problems
from emlrp.instance.sheet import Sheet
from emlrp.io.grid import Grid, TableHints, as_sheet, read_csv
from emlrp.io.workbook import Workbook
from emlrp.plan import Plan, Route
from emlrp.report.reading.from_json import SavedPlan, from_record
from emlrp.report.reading.stop_table import (
    Names,
    has_stops,
    read_responses,
    read_routes,
    scenario_header,
    stop_layout,
)
from emlrp.report.stop_columns import DEPOTS, ORIGINAL, RECORD, STOPS
from emlrp.wording import listed

Days = dict[str, list[Route]]  # by vehicle


def from_csv(path: Path, instance: Instance) -> SavedPlan:
    return _from_grid(read_csv(path, stop_layout(instance)), instance)


def from_frames(frames: Mapping[str, Any], instance: Instance) -> SavedPlan:
    """Read the frame of stops. A frame of depots adds those that are open without trips."""
    saved, problems = _from_grid(_frame_grid("stops", frames["stops"]), instance), Problems()
    depots = _frame_grid("depots", frames["depots"]) if "depots" in frames else None
    flags = _open_column(depots, Names(instance), problems)
    problems.raise_any()
    opened = dict.fromkeys([*compress(flags, flags.values()), *saved.plan.open])
    return replace(saved, plan=replace(saved.plan, open=tuple(opened)))


def _frame_grid(name: str, frame: Any) -> Grid:
    headers, columns = zip(*Sheet.of(name, frame).columns or [("", ())])
    return Grid(name, [headers, *zip(*(np.asarray(column).tolist() for column in columns))])


def _from_grid(grid: Grid, instance: Instance) -> SavedPlan:
    return (
        _with_scenarios(grid, None, instance) if scenario_header(grid) else _typed([grid], instance)
    )


def from_workbook(path: Path, instance: Instance) -> SavedPlan:
    book = Workbook(path)
    if STOPS in book.sheets and ORIGINAL not in book.sheets and scenario_header(book.grid(STOPS)):
        return _with_scenarios(book.grid(STOPS), book, instance)
    if {RECORD, ORIGINAL} <= set(book.sheets):
        return _edited(book, instance)
    named = [name for name in book.sheets if squeeze(name) == squeeze(STOPS)]
    grids = [book.grid(name) for name in named or book.sheets]
    return _typed([grid for grid in grids if has_stops(grid, instance)] or grids[:1], instance)


def _typed(grids: list[Grid], instance: Instance) -> SavedPlan:
    """Read typed stops. The open depots are those that trips use, and those locked open."""
    names, problems = Names(instance), Problems()
    routes = tuple(route for grid in grids for route in read_routes(grid, names, problems))
    problems.raise_any()
    opened = tuple(dict.fromkeys([*_locked_open(instance), *_depots_of(routes)]))
    return SavedPlan(Plan(opened, routes), notes=tuple(problems.notes))


def _depots_of(routes: tuple[Route, ...]) -> list[str]:
    return [depot for route in routes for depot in (route.depot, route.end) if depot]


def _locked_open(instance: Instance) -> tuple[str, ...]:
    return tuple(compress(instance.depots.ids, instance.depots.locked_open))


def _with_scenarios(grid: Grid, book: Workbook | None, instance: Instance) -> SavedPlan:
    if not len(instance.scenarios):
        raise InputError(f"{grid.source}: has a column of scenarios, and {instance.name} has none")
    names, problems = Names(instance), Problems()
    typed = SavedPlan(Plan(_locked_open(instance), ()))
    saved = _record(book)[0] if book and RECORD in book.sheets else typed
    before = {response.id: response for response in saved.plan.scenarios}
    responses = [
        replace(before.get(response.id, response), routes=response.routes)
        for response in read_responses(grid, names, problems)
    ]
    flags = _open_column(_depots_sheet(book), names, problems)
    problems.raise_any()
    routes = tuple(route for response in responses for route in response.routes)
    opened = _opened(saved.plan.open, flags, routes, problems if book else Problems())
    plan = replace(saved.plan, open=opened, scenarios=tuple(responses))
    return replace(saved, plan=plan, notes=tuple(dict.fromkeys(problems.notes)))


def _edited(book: Workbook, instance: Instance) -> SavedPlan:
    saved, drivers = _record(book)
    if revisions := saved.plan.revisions:  # they may have added sites
        instance = with_sites_of(instance, revisions)
    names, problems = Names(instance), Problems()
    days = _days(read_routes(book.grid(STOPS), names, problems)) if STOPS in book.sheets else None
    sheets = [name for name in book.sheets if name not in (STOPS, ORIGINAL, RECORD)]
    grids = [book.grid(name) for name in sheets]
    grids = [g for name, g in zip(sheets, grids) if name in drivers or has_stops(g, instance)]
    own = _days(route for grid in grids for route in read_routes(grid, names, problems))
    own = {vehicle: [] for name, vehicle in drivers.items() if name in sheets} | own
    flags = _open_column(_depots_sheet(book), names, problems)
    problems.raise_any()
    first = read_routes(book.grid(ORIGINAL), names, Problems())
    merged = own if days is None else _merged(days, own, _days(first), str(book.path))
    routes = tuple(route for trips in merged.values() for route in trips)
    return replace(
        saved,
        plan=replace(
            saved.plan, open=_opened(saved.plan.open, flags, routes, problems), routes=routes
        ),
        original=replace(saved.plan, routes=tuple(first)) if first else None,
        notes=tuple(problems.notes),
    )


def _record(book: Workbook) -> tuple[SavedPlan, dict[str, str]]:
    """Return the saved options and open depots, and the vehicle of each driver's sheet."""
    entries: dict[str, list[Any]] = {}
    try:
        for key, text, *_ in book.grid(RECORD).rows:
            if str(text).startswith("["):
                entries.setdefault(key, []).extend(json.loads(text))
        options = entries["options"][0] | {"constraints": entries.get("constraint", [])}
        record = {"format": entries["format"][0], "open": entries.get("open", []), "routes": []}
        record["variables"] = dict(entries.get("variable", []))
        options["expressions"] = json.loads("".join(entries.get("expressions", ["null"])))
        record["revisions"] = json.loads("".join(entries.get("revisions", ["[]"])))
        record["scenarios"] = [each | {"routes": []} for each in entries.get("scenario", [])]
        drivers = dict(entries.get("driver", []))
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"{book.path}: the hidden sheet {RECORD} is damaged; delete it") from error
    return from_record(record | {"options": options}, str(book.path)), drivers


def _days(routes: Iterable[Route]) -> Days:
    days: Days = {}
    for route in routes:
        days.setdefault(route.vehicle, []).append(route)
    return days


def _merged(stops: Days, drivers: Days, original: Days, source: str) -> Days:
    """Merge the two copies of each vehicle's trips in a workbook. The edited copy counts."""
    edited = {name: trips for name, trips in drivers.items() if trips != original.get(name, [])}
    clashes = [
        f"{source}: {name} is changed in one way in {STOPS} and in another on its own sheet. "
        "Make them agree, or delete its own sheet."
        for name, trips in edited.items()
        if stops.get(name, []) not in (trips, original.get(name, []))
    ]
    if clashes:
        raise InputError(*clashes)
    return stops | edited


def _depots_sheet(book: Workbook | None) -> Grid | None:
    return book.grid(DEPOTS) if book and DEPOTS in book.sheets else None


def _open_column(depots: Grid | None, names: Names, problems: Problems) -> dict[str, bool]:
    if depots is None:
        return {}
    sheet = as_sheet(depots, TableHints("depots", ["depot", "open"]))
    columns = {squeeze(header): column for header, column in sheet.columns}
    if not {"depot", "open"} <= columns.keys():
        problems.add(f"{sheet.source}: needs the columns Depot and Open")
        return {}
    origin, flags = Origin(sheet.source, sheet.numbers), {}
    values, faults = cells.flags(columns["open"])
    for row, text in enumerate(cells.texts(columns["depot"])):
        if row in faults:
            problems.add(f"{origin.at(row, 'Open')}: {faults[row]}")
        try:
            flags[names.depot(text)] = bool(values[row] == 1)
        except LookupError as error:
            problems.add(f"{origin.at(row, 'Depot')}: {error}")
    return flags


def _opened(
    before: tuple[str, ...], flags: dict[str, bool], routes: tuple[Route, ...], problems: Problems
) -> tuple[str, ...]:
    """Return the open depots. One that gains trips opens, unless it was closed by hand."""
    marked = [name for name, is_open in (dict.fromkeys(before, True) | flags).items() if is_open]
    used = dict.fromkeys(_depots_of(routes))
    if gained := [name for name in used if name not in marked and name not in before]:
        problems.note(f"Counted as open, since trips now leave from there: {listed(gained)}.")
    if idle := [name for name in marked if name not in used]:
        problems.note(f"Marked open in {DEPOTS}, and paid for, but without trips: {listed(idle)}.")
    return (*marked, *gained)
