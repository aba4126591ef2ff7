"""Turns sheets into validated rows: headers are matched and every cell is checked by itself."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emlrp.instance import cells as read
from emlrp.instance.cells import in_degrees
from emlrp.instance.headers import unit_size
from emlrp.instance.matching import MatchedColumn, match_columns, refuse_mixed_units
from emlrp.instance.moments import without_clock_times
from emlrp.instance.problems import Origin, Problems, quoted
from emlrp.instance.rows import Rows
from emlrp.instance.schema import COLUMNS, Column
from emlrp.instance.sheet import Sheet

_TOTALS = {
    word + colon
    for word in (
        "total",
        "totals",
        "grand total",
        "subtotal",
        "sum",
        "合计",
        "合計",
        "总计",
        "總計",
    )
    for colon in ("", ":", "：")
}
_ROW_LABELS = {"id", "name", "from", "site", "depot", "scenario", "size"}
# A merged cell in one of these could be the amount of each row, or their total.
_AMOUNTS = {
    *("demand", "people", "demand_low", "demand_high", "quantity", "low", "high", "pickup"),
    *("count", "supply", "open_cost", "probability"),
}
_ID_PREFIXES = {"depots": "D", "sites": "S"}


def parse(sheets: Mapping[str, Sheet], problems: Problems) -> dict[str, Rows]:
    """Return each sheet's rows, by standard columns. Faulty cells are added to `problems`."""
    found = {table: match_columns(table, sheet, problems) for table, sheet in sheets.items()}
    refuse_mixed_units(sheets, found, problems)
    marks = {
        (table, column): read.decimal_marks(match.cells)
        for table in found
        for column, match in found[table].items()
        if COLUMNS[table][column].kind in ("number", "whole")
    }
    stated = found.get("settings", {}).get("decimal_mark")
    choice = read.choices(stated.cells, ("point", "comma"))[0][0] if stated else ""
    tables = {}
    for table, sheet in sheets.items():
        problems.notes += sheet.notes.values()
        headers = {column: match.header for column, match in found[table].items()}
        origin = Origin(sheet.source, () if table == "settings" else sheet.numbers, headers)
        for column in found[table].keys() & _ROW_LABELS:
            refuse_totals(origin, column, found[table][column].cells, problems)
        columns, clock_times = {}, {}
        for column, match in found[table].items():
            if COLUMNS[table][column].moment:
                match, clock_times[column] = without_clock_times(origin, column, match, problems)
            mark = {"point": ".", "comma": ","}.get(choice) or _mark(table, column, marks, sheet)
            columns[column] = _column(origin, table, column, match, mark, problems)
        with_units = frozenset(
            column
            for column, match in found[table].items()
            if match.unit or (column == "time" and read.has_durations(match.cells))
        )
        rows = Rows(table, origin, len(sheet), columns, with_units, clock_times)
        tables[table] = _complete(rows, problems)
    return tables


def refuse_totals(origin: Origin, column: str, cells: Any, problems: Problems) -> None:
    """Report rows of totals, and suppress the other errors in those rows."""
    totals = [isinstance(cell, str) and cell.strip().casefold() in _TOTALS for cell in cells]
    if any(totals):
        problems.cells(origin, column, totals, "this looks like a totals row; remove it")
        for other in {name for columns in COLUMNS.values() for name in columns}:
            problems.suppress(origin, other, np.flatnonzero(totals).tolist())


def _mark(table: str, column: str, marks: Mapping[tuple[str, str], set[str]], sheet: Sheet) -> str:
    """Return a column's decimal mark, as its own cells show, or its table's, or the case's."""
    spec = COLUMNS[table][column]
    if spec.most <= 180:
        return "any"
    own = marks.get((table, column), set())
    in_table = set().union(*(proved for key, proved in marks.items() if key[0] == table))
    proved = own or in_table
    if not proved:  # another file's mark counts only if it agrees with this file's locale
        proved = set().union(*marks.values())
        proved = proved if proved == ({","} if sheet.comma_locale else {"."}) else set()
    mark = next(iter(proved)) if len(proved) == 1 else "" if proved else sheet.unproved_mark
    return "whole" + mark if not own and (spec.kind == "whole" or column == "people") else mark


def _column(
    origin: Origin, table: str, column: str, found: MatchedColumn, mark: str, problems: Problems
) -> NDArray[Any]:
    spec = COLUMNS[table][column]
    if spec.choices:
        values, faults = read.choices(found.cells, spec.choices)
    elif spec.kind == "text":
        values = read.texts(found.cells)
        causes = {
            text: f"{quoted(text)} {cause}"
            for text in set(values)
            if (text[:1] in "#E" or not text.isascii()) and (cause := _text_fault(text))
        }
        faults = {row: causes[t] for row, t in enumerate(values if causes else ()) if t in causes}
    elif spec.kind == "flag":
        values, faults = read.flags(found.cells)
    else:
        values, faults = _numbers(column, spec, found, mark, _scale(origin, spec, found, problems))
        if column in _AMOUNTS or (table, column) == ("depots", "capacity"):
            cause = (
                "is merged over several cells: is it for each, or their total? Fill in each cell"
            )
            faults |= _of_type(found.cells, (read.MergedNumber, read.MergedText), cause)
        no_route = np.isposinf(values) & (table == "travel")
        faults = _out_of_range(np.where(no_route, 0, values), column, spec) | faults
        values[list(faults)] = np.nan
    if faults:
        faulty = np.isin(np.arange(len(values)), list(faults))
        problems.cells(origin, column, faulty, faults.__getitem__)
    values.flags.writeable = False
    return values


def _text_fault(text: str) -> str:
    if text == read.UNCALCULATED:
        return read.UNCALCULATED_CAUSE
    if read.SURROGATE.search(text):
        return "has half of a character (a lone surrogate); type it again"
    return "is a spreadsheet error" if read.ERROR_CELL.fullmatch(text) else ""


def _numbers(
    column: str, spec: Column, found: MatchedColumn, mark: str, scale: float
) -> tuple[NDArray[Any], dict[int, str]]:
    """Return a column's values in its standard unit, and the faults by row."""
    cells, faults = (
        in_degrees(found.cells, column) if column in ("lat", "lon") else (found.cells, {})
    )
    if spec.unit == "minutes" and read.has_durations(cells):
        cells = read.in_minutes(cells, scale)
    values, unread = read.numbers(cells, mark, percent=spec.most == 1)
    if found.unit == "%":
        shown = [isinstance(c, read.Percentage) or "%" in read.text_of(c) for c in cells]
        values /= np.where(shown, 1, 100)
        cause = "could be a percentage or a share; save the workbook as .xlsx, or drop the %"
        faults |= _of_type(cells, (read.UnknownFormat,), cause)
    return values * scale, unread | faults


def _of_type(cells: Any, kinds: tuple[type, ...], cause: str) -> dict[int, str]:
    """Return a fault for each cell of these types."""
    if isinstance(cells, np.ndarray) and cells.dtype != object:
        return {}
    return {
        row: f"{read.text_of(cell)} {cause}"
        for row, cell in enumerate(cells)
        if type(cell) in kinds
    }


def _scale(origin: Origin, spec: Column, found: MatchedColumn, problems: Problems) -> float:
    if not found.unit or spec.unit in ("", "weight", "volume", "weight/h"):
        return 1
    size = unit_size(spec.unit, found.unit)
    if size is None:
        problems.add(f"{origin.source}, column {found.header}: unknown unit; give {spec.unit}")
    return size or 1


def _out_of_range(values: NDArray[Any], column: str, spec: Column) -> dict[int, str]:
    unset = (values == np.inf) & (spec.default == np.inf or spec.unlimited)
    swapped = "; are latitude and longitude swapped?" if column == "lat" else ""
    causes = {
        "is not a whole number": (spec.kind == "whole") & (np.floor(values) < values),
        "must be above 0": spec.positive & (values == 0),
        (f"is below {spec.least:g}{swapped}" if spec.least else "is negative"): values < spec.least,
        f"is above {spec.most:g}{swapped}": (values > spec.most) & ~unset,
    }
    return {
        int(row): f"{values[row]:.10g} {cause}"
        for cause, faulty in causes.items()
        for row in np.flatnonzero(faulty)
    }


def _complete(rows: Rows, problems: Problems) -> Rows:
    """Supply ids where a table has none, and report what is required but blank."""
    specs = COLUMNS[rows.table]
    if "id" in specs and "id" not in rows.columns and len(rows):
        if "name" in rows.columns:
            headers = {**rows.origin.headers, "id": rows.origin.headers["name"]}
            rows = replace(rows, origin=replace(rows.origin, headers=headers))
            rows = rows.with_column("id", rows.columns["name"])
        elif prefix := _ID_PREFIXES.get(rows.table):
            rows = rows.with_column("id", [f"{prefix}{n + 1}" for n in range(len(rows))])
            problems.note(f"{rows.origin.source}: has no ids, so rows are {prefix}1.. in order.")
        elif rows.table == "vehicles" and len(rows) == 1:
            rows = rows.with_column("id", "truck")
    for column, spec in specs.items():
        if spec.required and column in rows.columns:
            problems.cells(rows.origin, column, ~rows.given(column), "is missing")
        elif spec.required and len(rows):
            problems.add(f"{rows.origin.source}: has no column {column!r}")
    if "id" in rows.columns:
        rows.refuse_repeats("id", [name or None for name in rows.columns["id"]], "the id", problems)
    return rows
