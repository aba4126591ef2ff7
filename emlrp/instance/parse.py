"""Turns sheets into validated rows: headers are matched and every cell is checked by itself."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emlrp.instance import cells as read
from emlrp.instance.headers import column_named, misspelling, squeeze, unit_size
from emlrp.instance.problems import Origin, Problems, quoted, suggestion
from emlrp.instance.rows import Rows
from emlrp.instance.schema import TABLES, Column
from emlrp.instance.sheet import Sheet
from emlrp.wording import listed

_ID_PREFIXES = {"depots": "D", "sites": "S"}


@dataclass(frozen=True)
class _Found:
    header: str
    cells: Any
    unit: str


def parse(sheets: Mapping[str, Sheet], problems: Problems) -> dict[str, Rows]:
    found = {table: _match(table, sheet, problems) for table, sheet in sheets.items()}
    _refuse_mixed_units(sheets, found, problems)
    marks = {
        (table, column): read.decimal_marks(match.cells)
        for table in found
        for column, match in found[table].items()
        if TABLES[table][column].kind in ("number", "whole")
    }
    stated = found.get("settings", {}).get("decimal_mark")
    choice = read.choices(stated.cells, ("point", "comma"))[0][0] if stated else ""
    tables = {}
    for table, sheet in sheets.items():
        problems.notes += sheet.notes.values()
        headers = {column: match.header for column, match in found[table].items()}
        origin = Origin(sheet.source, () if table == "settings" else sheet.numbers, headers)
        columns = {}
        for column, match in found[table].items():
            mark = {"point": ".", "comma": ","}.get(choice) or _mark(table, column, marks, sheet)
            columns[column] = _column(origin, column, TABLES[table][column], match, mark, problems)
        tables[table] = _complete(Rows(table, origin, len(sheet), columns), problems)
    return tables


def _match(table: str, sheet: Sheet, problems: Problems) -> dict[str, _Found]:
    """A column's own name goes before another word for it."""
    found: dict[str, _Found] = {}
    others = []
    exact = {squeeze(column) for column in TABLES[table]}
    for header, cells in sorted(sheet.columns, key=lambda pair: squeeze(pair[0]) not in exact):
        column, unit = column_named(table, header) or ("", "")
        label = sheet.labels.get(header, header)
        if column and column not in found:
            found[column] = _Found(label, cells, unit)
        elif not (filled := read.texts(cells) != "").any():
            continue
        elif not column or (
            squeeze(header) not in exact and squeeze(found[column].header) in exact
        ):
            others.append(label)
        elif (filled & (read.texts(found[column].cells) != "")).any():
            both = f"{quoted(found[column].header)} and {quoted(label)}"
            problems.add(f"{sheet.source}: columns {both} both give {column}; keep one")
        else:  # records that spell one key in two ways
            merged = [new if f else old for f, new, old in zip(filled, cells, found[column].cells)]
            found[column] = replace(found[column], cells=merged)
    _report_others(table, sheet, others, found, problems)
    return found


def _report_others(
    table: str, sheet: Sheet, others: list[str], found: dict[str, _Found], problems: Problems
) -> None:
    unused = []
    for header in others:
        meant = misspelling(table, header)
        if table == "settings":
            hint = suggestion(header, TABLES[table]) or f" ({listed(TABLES[table])})"
            problems.add(f"{sheet.source}: {quoted(header)} is not a setting{hint}")
        elif meant and (meant not in found or _fills_gaps(sheet, header, found[meant])):
            problems.add(
                f"{sheet.source}: unknown column {quoted(header)} (did you mean {meant!r}?)"
            )
        else:
            unused.append(quoted(header))
    if unused:
        problems.note(f"{sheet.source}: columns not used: {listed(unused)}.")


def _fills_gaps(sheet: Sheet, header: str, column: _Found) -> bool:
    """A key that is misspelt in a few records shows up where the right one is blank."""
    filled = read.texts(dict(sheet.columns).get(header, column.cells)) != ""
    return not (filled & (read.texts(column.cells) != "")).any()


def _refuse_mixed_units(
    sheets: Mapping[str, Sheet], found: Mapping[str, dict[str, _Found]], problems: Problems
) -> None:
    """Weights and volumes have no fixed unit, so they must all share one."""
    for dimension in ("weight", "volume"):
        stated = {
            size: f"{sheets[table].source}, column {match.header}"
            for table, columns in found.items()
            for column, match in columns.items()
            if TABLES[table][column].unit == dimension
            and (size := unit_size(dimension, match.unit))
        }
        if len(stated) > 1:
            problems.add(f"{' and '.join(stated.values())}: use one unit of {dimension} throughout")


def _mark(table: str, column: str, marks: Mapping[tuple[str, str], set[str]], sheet: Sheet) -> str:
    """How to read 1,250: as the column's other cells show, or the table's, or the case's."""
    spec = TABLES[table][column]
    if spec.most <= 180:
        return "any"
    own = marks.get((table, column), set())
    in_table = set().union(*(proved for key, proved in marks.items() if key[0] == table))
    proved = own or in_table
    if not proved:  # another file may come from another machine, so its word must fit this one
        proved = set().union(*marks.values())
        proved = proved if proved == ({","} if sheet.comma_locale else {"."}) else set()
    mark = next(iter(proved)) if len(proved) == 1 else "" if proved else sheet.unproved_mark
    return "whole" + mark if not own and (spec.kind == "whole" or column == "people") else mark


def _column(
    origin: Origin, column: str, spec: Column, found: _Found, mark: str, problems: Problems
) -> NDArray[Any]:
    if spec.choices:
        values, faults = read.choices(found.cells, spec.choices)
    elif spec.kind == "text":
        values = read.texts(found.cells)
        faults = {
            row: f"{quoted(text)} is a spreadsheet error"
            for row, text in enumerate(values)
            if text[:1] in "#E" and read.ERROR_CELL.fullmatch(text)
        }
    elif spec.kind == "flag":
        values, faults = read.flags(found.cells)
    else:
        values, faults = read.numbers(found.cells, mark, percent=spec.most == 1)
        values *= _scale(origin, spec, found, problems)
        faults |= _out_of_range(values, column, spec)
        values[list(faults)] = np.nan
    if faults:
        faulty = np.isin(np.arange(len(values)), list(faults))
        problems.cells(origin, column, faulty, faults.__getitem__)
    values.flags.writeable = False
    return values


def _scale(origin: Origin, spec: Column, found: _Found, problems: Problems) -> float:
    if found.unit == "%" and spec.most == 1:
        return 1 if any("%" in text for text in read.texts(found.cells)) else 0.01
    if not found.unit or spec.unit in ("", "weight", "volume"):
        return 1
    size = unit_size(spec.unit, found.unit)
    if size is None:
        problems.add(f"{origin.source}, column {found.header}: unknown unit; give {spec.unit}")
    return size or 1


def _out_of_range(values: NDArray[Any], column: str, spec: Column) -> dict[int, str]:
    unset = (values == np.inf) & (spec.default == np.inf)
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
    specs = TABLES[rows.table]
    if "id" not in rows.columns and len(rows):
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
