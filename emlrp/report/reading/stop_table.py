"""Reads routes from a table with a row for each stop, which may also name its scenario."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Any

import numpy as np

from emlrp.instance import Instance, cells
from emlrp.instance.calendar import ClockTime
from emlrp.instance.cells import text_of
from emlrp.instance.headers import squeeze
from emlrp.instance.parts import Floats, index_of
from emlrp.instance.problems import Origin, Problems, quoted
from emlrp.instance.rows import any_case, unknown
from emlrp.instance.sheet import Sheet
from emlrp.io.grid import HEADER_WITHIN, Grid, TableHints, as_sheet
from emlrp.plan import Response, Route, Stop
from emlrp.report.reading.from_json import WHOLE_NEED
from emlrp.report.stop_columns import AT_DEPOT, DIRECTION, MEANINGS, fixed_meaning, item_headers
from emlrp.wording import listed, suggestion


class Names:
    """Each look-up takes an id or a name in any letter case, or raises a `LookupError`."""

    def __init__(self, instance: Instance) -> None:
        self.instance = instance
        self.depot = _finder("depots", instance.depots.ids, instance.depots.names)
        self.site = _finder("sites", instance.sites.ids, instance.sites.names)
        self.item = _finder("items", instance.items.ids)
        self._kind = _finder("vehicles", instance.vehicles.ids)

    def vehicle(self, text: str) -> str:
        """Return a vehicle's name: `truck-2` for `Truck 2`, or for `2` if there is one type."""
        kinds = self.instance.vehicles.ids
        if len(kinds) == 1 and text.isdigit() and text != kinds[0]:
            text = f"{kinds[0]}-{text}"
        for pattern in (r"(.+)-([0-9]{1,9})", r"(.+)()", r"(.+?)[\s_#-]*([0-9]{1,9})"):
            if parts := re.fullmatch(pattern, text):
                with suppress(LookupError):
                    return f"{self._kind(parts[1])}-{int(parts[2] or 1)}"
        return self._kind(text)

    def only_base(self, vehicle: str) -> list[str]:
        """Return the vehicle's depot, if it can have only one."""
        bases = np.flatnonzero(self.instance.bases[self.instance.vehicles.row_of(vehicle)])
        return [self.instance.depots.ids[bases[0]]] if len(bases) == 1 else []


def _finder(table: str, ids: Sequence[str], names: Sequence[str] = ()) -> Callable[[str], str]:
    index, loose = index_of(ids), {}
    for row, name in enumerate(names):
        loose[name.casefold()] = -1 if name.casefold() in loose else row
    loose |= any_case(index)

    def find(text: str) -> str:
        row = index.get(text, loose.get(text.casefold()))
        if row is None:
            raise LookupError(unknown(text, table, index))
        if row < 0:
            raise LookupError(f"{text!r} could be several {table}; give the exact id")
        return ids[row]

    return find


def stop_layout(instance: Instance) -> TableHints:
    return TableHints("demand", [*MEANINGS, *item_headers(instance)])


def read_routes(grid: Grid, names: Names, problems: Problems) -> list[Route]:
    """Read the routes. They are valid only if no fault is added to `problems`."""
    rows = [() if _is_direction(row) else row for row in grid.rows]
    sheet = as_sheet(replace(grid, rows=rows), stop_layout(names.instance))
    table = _StopTable(sheet, names, problems)
    return table.routes() if table.find_columns() else []


def _is_direction(row: Sequence[Any]) -> bool:
    """Return whether a row holds only a line of road directions."""
    begins = bool(row) and isinstance(row[0], str) and row[0].startswith(DIRECTION)
    return begins and not any(cells.texts(row[1:]))


def has_stops(grid: Grid, instance: Instance) -> bool:
    headers = (header for header, _ in as_sheet(grid, stop_layout(instance)).columns)
    return {"vehicle", "site"} <= set(map(fixed_meaning, headers))


@dataclass
class _StopTable:
    sheet: Sheet
    names: Names
    problems: Problems
    columns: dict[str | int, tuple[str, Any]] = field(
        default_factory=dict
    )  # by meaning, or item row

    def find_columns(self) -> bool:
        source, faults = self.sheet.source, len(self.problems.errors)
        items = item_headers(self.names.instance)
        for header, column in self.sheet.columns:
            meaning = self._meaning(header, items)
            if meaning == "day" and self.names.instance.horizon is None:
                meaning = None
            if meaning in self.columns:
                twins = f"{quoted(self.columns[meaning][0])} and {quoted(header)}"
                self.problems.add(f"{source}: the columns {twins} mean the same")
            elif meaning is None and not np.isnan(cells.numbers(column, "any")[0]).all():
                hint = suggestion(header, [*items, "quantity", "trip"])
                self.problems.add(f"{source}: column {quoted(header)} is not an item{hint}")
            elif meaning is None:
                self.problems.note(f"{source}: column {quoted(header)} is not used.")
            elif meaning != "":
                self.columns[meaning] = header, column
        if "site" not in self.columns and "name" in self.columns:
            self.columns["site"] = self.columns.pop("name")
        for needed in self._needed_columns():
            self.problems.add(
                f"{source}: a table of stops needs a column {needed}, and a row for each stop"
            )
        return len(self.problems.errors) == faults

    @staticmethod
    def _meaning(header: str, items: list[str]) -> str | int | None:
        if header in items:
            return items.index(header)
        alike = [row for row, item in enumerate(items) if squeeze(item) == squeeze(header)]
        if not alike and "collected" in items and squeeze(header) in ("pickup", "pickedup"):
            return items.index("collected")
        return alike[0] if len(alike) == 1 else fixed_meaning(header)

    def _needed_columns(self) -> list[str]:
        needed = ["vehicle", "site"]
        if "quantity" in self.columns and (~self.names.instance.items.collected).sum() > 1:
            needed.append("item")
        by_item = any(isinstance(meaning, int) for meaning in self.columns)
        if "item" in self.columns or (self.names.instance.horizon and not by_item):
            needed.append("quantity")
        return [column for column in needed if column not in self.columns]

    def routes(self) -> list[Route]:
        faults = len(self.problems.errors)
        vehicles = self._looked_up("vehicle", self.names.vehicle, repeat=[""] * len(self.sheet))
        depots = self._looked_up("depot", self.names.depot, repeat=vehicles)
        sites = self._looked_up("site", self._site_or_depot)
        for meaning, found in (("vehicle", vehicles), ("site", sites)):
            for row in np.flatnonzero([name == "" for name in found]):
                self._fault(row, meaning, "is missing")
        days = self._days(vehicles)
        ends, departures = self._looked_up("ends_at", self.names.depot), self._departures(days)
        trips, order = list(zip(days, self._repeated("trip", vehicles, 1))), self._stop_order()
        if len(self.problems.errors) > faults:
            self._numeric_columns()  # so that every fault is told at once
            return []
        self._compare_names(sites)
        loads, first = (
            self._loads(sites),
            {name: n for n, name in enumerate(dict.fromkeys(vehicles))},
        )
        rows = sorted(range(len(sites)), key=lambda r: (first[vehicles[r]], trips[r], order[r]))
        routes = []
        for (vehicle, (day, _)), group in groupby(rows, key=lambda r: (vehicles[r], trips[r])):
            members = list(group)
            route = self._route(vehicle, members, depots, sites, loads)
            end = next((ends[row] for row in reversed(members) if ends[row]), None)
            departure = max(departures[members]) or None
            routes.append(replace(route, end=end, departure=departure, day=day or None))
        return routes

    def _site_or_depot(self, text: str) -> str:
        """Return a site's id or, in a case with days, a depot's id followed by `AT_DEPOT`."""
        try:
            return self.names.site(text)
        except LookupError:
            if self.names.instance.horizon:
                with suppress(LookupError):
                    return self.names.depot(text.removesuffix(AT_DEPOT)) + AT_DEPOT
            raise

    def _days(self, vehicles: list[str]) -> list[int]:
        """Read the column `day`, with 0 for a vehicle whose rows state none."""
        horizon, stated = self.names.instance.horizon, self._numbers("day")
        if horizon is None:
            return [0] * len(vehicles)
        for row in np.flatnonzero(np.isfinite(stated) & (stated >= 0)).tolist():
            if stated[row] not in range(1, horizon.days + 1):
                self._fault(row, "day", f"{stated[row]:g} is not a day from 1 to {horizon.days}")
        days = self._repeated("day", vehicles, 0)
        dated = {vehicle for vehicle, day in zip(vehicles, days) if day}
        for row, vehicle in enumerate(vehicles):
            if vehicle in dated and not days[row] and np.isnan(stated[row]):
                self._fault(row, "day", "is missing")
        return [int(day) if 0 < day <= horizon.days else 0 for day in days]

    def _departures(self, days: list[int]) -> Floats:
        """Read `not_before` as minutes from the start, with 0 where it is blank."""
        texts = self._texts("not_before")
        if not any(":" in text for text in texts):
            return np.nan_to_num(self._numbers("not_before"))
        minutes, calendar = np.zeros(len(texts)), self.names.instance.calendar
        for row, (text, day) in enumerate(zip(texts, days)):
            try:
                midnight = calendar.minutes_to(ClockTime(0, day)) if day else 0.0
                minutes[row] = calendar.read(text, midnight) if text else 0
            except ValueError as fault:
                self._fault(row, "not_before", f"{quoted(text)} {fault}")
        return minutes

    def _route(
        self, vehicle: str, rows: list[int], depots: list[str], sites: list[str], loads: Floats
    ) -> Route:
        named = list(dict.fromkeys(depots[row] for row in rows if depots[row]))
        named = named or self.names.only_base(vehicle)
        if len(named) != 1:
            cause = f"one trip cannot leave from {listed(named)}" if named else "is missing"
            self._fault(rows[-1], "depot", cause)
        stops = []
        # With a row for each item, neighbouring rows make one stop.
        for _, group in groupby(rows, key=sites.__getitem__ if "item" in self.columns else None):
            members = list(group)
            items, total = self.names.instance.items, loads[members].sum(axis=0)
            load = zip(items.ids, (total * ~items.collected).tolist())
            delivered = {item: amount for item, amount in load if amount}
            stop = Stop(sites[members[0]], delivered, collected=float(total @ items.collected))
            if stop.site not in self.names.instance.sites.index:
                stop = replace(stop, site="", depot=stop.site.removesuffix(AT_DEPOT))
            stops.append(stop)
        return Route(vehicle, "".join(named[:1]), tuple(stops))

    def _looked_up(self, meaning: str, find: Any, repeat: list[str] | None = None) -> list[str]:
        """Read a column of ids. A blank repeats the cell above while `repeat` is the same."""
        found: list[str] = []
        for row, text in enumerate(self._texts(meaning)):
            if not text:
                found.append(found[-1] if row and repeat and repeat[row] == repeat[row - 1] else "")
                continue
            try:
                found.append(find(text))
            except LookupError as error:
                self._fault(row, meaning, str(error))
                found.append(text)
        return found

    def _repeated(self, meaning: str, vehicles: list[str], first: float) -> list[float]:
        """Read numbers. A blank is the cell above, or `first` where the vehicle changes."""
        numbers = self._numbers(meaning).tolist()
        for row in np.flatnonzero(np.isnan(numbers)):
            numbers[row] = numbers[row - 1] if row and vehicles[row] == vehicles[row - 1] else first
        return numbers

    def _stop_order(self) -> Floats:
        order = self._numbers("stop")
        for row in np.flatnonzero(np.isnan(order) & ~np.isnan(order).all()):
            self._fault(row, "stop", "is missing; number every stop, or none")
        return np.nan_to_num(order)

    def _loads(self, sites: list[str]) -> Floats:
        """Return the quantities, as row x item."""
        instance, given = self.names.instance, self._numeric_columns()
        if not given:
            visits = Counter(sites)
            for row in np.flatnonzero([visits[site] > 1 for site in sites]).tolist():
                self._fault(row, "site", "has several stops, so the table needs quantities")
            self.problems.note(WHOLE_NEED)
            return instance.sites.demand[[instance.sites.index[site] for site in sites]]
        loads = np.zeros((len(sites), len(instance.items)))
        if "quantity" in given:
            items = self._looked_up("item", self.names.item)
            for row, (item, amount) in enumerate(zip(items, given.pop("quantity"))):
                if not item and (~instance.items.collected).sum() > 1:
                    self._fault(row, "item", "is missing")
                loads[row, instance.items.index.get(item, 0)] = amount
        for column, amounts in given.items():
            loads[:, int(column)] += amounts
        return loads

    def _numeric_columns(self) -> dict[str | int, Floats]:
        kept = (key for key in self.columns if key == "quantity" or isinstance(key, int))
        return {key: np.nan_to_num(self._numbers(key)) for key in kept}

    def _numbers(self, meaning: str | int) -> Floats:
        if meaning not in self.columns:
            return np.full(len(self.sheet), np.nan)
        column, items = self.columns[meaning][1], self.names.instance.items
        marks = cells.decimal_marks(column)
        whole = items.whole[meaning] if isinstance(meaning, int) else items.whole.all()
        mark = marks.pop() if len(marks) == 1 else "whole" if whole else self.sheet.unproved_mark
        values, faults = cells.numbers(column, mark)
        for row in np.flatnonzero((values < 0) | np.isinf(values)).tolist():
            faults[row] = f"{quoted(column[row])} must be a finite number, and not negative"
        for row, cause in faults.items():
            self._fault(row, meaning, cause)
        return values

    def _compare_names(self, sites: list[str]) -> None:
        table = self.names.instance.sites
        pairs = zip(self.sheet.numbers, sites, self._texts("name"))
        own = dict(zip(table.ids, table.names))
        if rows := [str(n) for n, site, name in pairs if name and name != own.get(site, name)]:
            where = f"{self.sheet.source}, row {listed(rows)}"
            self.problems.note(f"{where}: the name is not the site's. The site column counts.")

    def _texts(self, meaning: str) -> Any:
        return (
            cells.texts(self.columns[meaning][1])
            if meaning in self.columns
            else [""] * len(self.sheet)
        )

    def _fault(self, row: Any, meaning: str | int, cause: str) -> None:
        header = self.columns[meaning][0] if meaning in self.columns else str(meaning)
        self.problems.add(
            f"{Origin(self.sheet.source, self.sheet.numbers).at(row, header)}: {cause}"
        )


def scenario_header(grid: Grid) -> tuple[int, int] | None:
    """Return the row and column that head the scenarios' ids."""
    for row, line in enumerate(grid.rows[:HEADER_WITHIN]):
        words = [squeeze(text_of(cell)) for cell in line]
        if "scenario" in words and sum(map(bool, words)) > 2:
            return row, words.index("scenario")
    return None


def read_responses(grid: Grid, names: Names, problems: Problems) -> tuple[Response, ...]:
    """Read each scenario's trips. A blank id repeats the one above."""
    header, column = scenario_header(grid) or (0, 0)
    scenarios = names.instance.scenarios
    spelt = {squeeze(name): name for name in scenarios.ids} | {n: n for n in scenarios.ids}
    rest = [[*line[:column], *line[column + 1 :]] for line in grid.rows]
    own: dict[str, set[int]] = {}
    name = ""
    for row in range(header + 1, len(rest)):
        if any(map(text_of, rest[row])):
            name = "".join(map(text_of, grid.rows[row][column : column + 1])) or name
            known = spelt.get(name) or spelt.get(squeeze(name))
            if known is None:
                cause = unknown(name, "scenarios", scenarios.index) if name else "has no scenario"
                problems.add(f"{grid.source}, row {row + 1}: {cause}")
            own.setdefault(known or "", set()).add(row)
    responses = []
    for name in scenarios.ids:
        # Other scenarios' rows are blanked, so that messages keep the file's row numbers.
        kept = own.get(name, set())
        rows = [line if row <= header or row in kept else [] for row, line in enumerate(rest)]
        stops = replace(grid, rows=rows, ragged=True)
        responses.append(Response(name, tuple(read_routes(stops, names, problems)) if kept else ()))
    return tuple(responses)
