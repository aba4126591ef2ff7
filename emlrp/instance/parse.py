"""Turns sheets into validated rows: headers are matched and every cell is checked by itself."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emlrp.instance import cells as read
from emlrp.instance.cells import in_degrees
from emlrp.instance.headers import (
    IN_NEED,
    POPULATION,
    column_named,
    counts_people,
    counts_those_in_need,
    is_rank,
    misspelling,
    squeeze,
    suggests_limit,
    unit_size,
    without_unit,
    words_of,
)
from emlrp.instance.moments import without_clock_times, without_dates
from emlrp.instance.problems import Origin, Problems, quoted, suggestion
from emlrp.instance.rows import Rows
from emlrp.instance.schema import COLUMNS, Column
from emlrp.instance.sheet import MatchedColumn, Sheet
from emlrp.wording import listed

_RANK_CAUSE = (
    "looks like a rank, but priority is a weight, in which 3 counts three times as much as 1."
    " Give the most urgent the largest number, and name the column priority (weight)"
)
_FEWEST_RANKS = 5


def match_columns(table: str, sheet: Sheet, problems: Problems) -> dict[str, MatchedColumn]:
    """Return the sheet's cells by column. An exact name takes precedence over a synonym."""
    found: dict[str, MatchedColumn] = {}
    others = []
    passed_over = _other_counts(table, sheet, problems)
    exact = {squeeze(column) for column in COLUMNS[table]}
    for header, cells in sorted(sheet.columns, key=lambda pair: squeeze(pair[0]) not in exact):
        column, unit = column_named(table, header) or ("", "")
        label = sheet.labels.get(header, header)
        if header in passed_over:
            column = ""
        if column == "priority" and is_rank(unit):
            problems.add(f"{sheet.source}, column {label}: {_RANK_CAUSE}")
        if column and column not in found:
            found[column] = MatchedColumn(label, cells, unit)
        elif not (filled := read.texts(cells) != "").any():
            continue
        elif column in ("", "name") or (
            squeeze(header) not in exact and squeeze(found[column].header) in exact
        ):
            others.append((label, cells))
        elif (filled & (read.texts(found[column].cells) != "")).any():
            both = f"{quoted(found[column].header)} and {quoted(label)}"
            problems.add(f"{sheet.source}: columns {both} both give {column}; keep one")
        else:  # records that spell one key in two ways
            merged = [new if f else old for f, new, old in zip(filled, cells, found[column].cells)]
            found[column] = replace(found[column], cells=merged)
    _report_others(table, sheet, others, found, problems)
    return found


def _other_counts(table: str, sheet: Sheet, problems: Problems) -> set[str]:
    """Return the headers that name `people`, but count households or a wider population."""
    matches = {header: column_named(table, header) or ("", "") for header, _ in sheet.columns}
    counts = {header: unit for header, (column, unit) in matches.items() if column == "people"}
    filled = {
        header for header, cells in sheet.columns if header in counts and any(read.texts(cells))
    }
    persons = [h for h, unit in counts.items() if h in filled and counts_people(unit)]
    in_need = [header for header in persons if squeeze(without_unit(header)) in IN_NEED]
    everyone = [
        header
        for header in persons
        if squeeze(without_unit(header)) in POPULATION and not counts_those_in_need(header)
    ]
    narrower = [header for header in persons if header not in everyone]
    used = in_need or narrower or everyone
    unknown = [(header, cells) for header, cells in sheet.columns if not matches[header][0]]
    if not any(column == "demand" for column, _ in matches.values()):
        rivals = [
            quoted(header)
            for header, cells in (unknown if used and used == everyone else ())
            if counts_those_in_need(header) and read.mostly_numbers(cells)
        ]
        if rivals:
            problems.add(
                f"{sheet.source}: {quoted(used[0])} may be the whole population, and"
                f" {listed(rivals)} the people in need. Name the column to plan for people"
            )
        elif filled and not used:
            problems.add(
                f"{sheet.source}, column {min(filled)}: does not count the people in need one by"
                " one. Households, shares and thousands are not people: give a column named people"
            )
    if plain := [header for header in persons if squeeze(header) == "people"]:
        if in_need:
            both = f"{quoted(plain[0])} and {quoted(in_need[0])}"
            problems.add(f"{sheet.source}: columns {both} both give people; keep one")
        used = plain
    return filled.difference(used) if used else filled


def _report_others(
    table: str,
    sheet: Sheet,
    others: list[tuple[str, Any]],
    found: dict[str, MatchedColumn],
    problems: Problems,
) -> None:
    unused = []
    for header, cells in others:
        meant = None if column_named(table, header) else misspelling(table, header)
        if table == "settings":
            hint = suggestion(header, COLUMNS[table]) or f" ({listed(COLUMNS[table])})"
            problems.add(f"{sheet.source}: {quoted(header)} is not a setting{hint}")
        elif meant and (meant not in found or _fills_gaps(sheet, header, found[meant])):
            problems.add(
                f"{sheet.source}: unknown column {quoted(header)} (did you mean {meant!r}?)"
            )
        elif suggests_limit(header, cells):
            problems.add(
                f"{sheet.source}: the column {quoted(header)} looks like a limit or a closure,"
                f" which a plan would ignore. State it in a column of {table}"
                f" ({listed(COLUMNS[table], 40)}). To plan without it, delete it, start its header"
                " with 'note', or list it under ignore in a case file"
            )
        else:
            unused.append(quoted(header))
    if unused:
        problems.note(f"{sheet.source}: columns not used: {listed(unused)}.")


def _fills_gaps(sheet: Sheet, header: str, column: MatchedColumn) -> bool:
    """Return whether a header is filled only where the column is blank, as a typo would be."""
    filled = read.texts(dict(sheet.columns).get(header, column.cells)) != ""
    return not (filled & (read.texts(column.cells) != "")).any()


def refuse_mixed_units(
    sheets: Mapping[str, Sheet], found: Mapping[str, dict[str, MatchedColumn]], problems: Problems
) -> None:
    """Report weights or volumes that are stated in more than one unit."""
    for dimension in ("weight", "volume"):
        stated = {
            size: f"{sheets[table].source}, column {match.header}"
            for table, columns in found.items()
            for column, match in columns.items()
            if (unit := COLUMNS[table][column].unit).removesuffix("/h") == dimension
            and (size := unit_size(unit, match.unit))
        }
        if len(stated) > 1:
            problems.add(f"{' and '.join(stated.values())}: use one unit of {dimension} throughout")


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
            elif COLUMNS[table][column].day:
                match, clock_times[column] = without_dates(origin, column, match, problems)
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


def refuse_ranks(rows: Rows, problems: Problems) -> None:
    """Report priorities that are 1 to n, once each, unless the header says what they mean."""
    values = np.sort(rows["priority"][rows.given("priority")])
    ranked = len(values) >= _FEWEST_RANKS and (values == np.arange(1, len(values) + 1)).all()
    if ranked and "priority" not in rows.with_units:
        place = f"{rows.origin.source}, column {rows.origin.headers['priority']}"
        problems.add(f"{place}: holds each of 1 to {len(values)} once, so it {_RANK_CAUSE}")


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


_NOT_HOURLY = re.compile(r"\b(s|sec\w*|min\w*|d|days?)\b|[秒分天]|^(h|hrs?|hours?)\b")


def _scale(origin: Origin, spec: Column, found: MatchedColumn, problems: Problems) -> float:
    if spec.unit == "weight/h" and _NOT_HOURLY.search(words_of(found.unit)):
        problems.add(f"{origin.source}, column {found.header}: give the weight for an hour")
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
