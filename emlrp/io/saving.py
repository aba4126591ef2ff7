"""Writes a case, or the template of `emlrp init`, as JSON, a workbook or CSV files."""

import json
import math
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from emlrp.errors import InputError
from emlrp.files import new_workbook, whole_file, write_csv
from emlrp.instance import Instance
from emlrp.instance.derive import tables_of
from emlrp.instance.schema import FORMAT, REQUIRED, TABLES, Column
from emlrp.io.bundled import refuse_existing

Records = Mapping[str, list[dict[str, Any]]]
_EXCEL_ROWS, _EXCEL_CHARACTERS = 1_048_575, 32_767


def save(instance: Instance, path: Path) -> None:
    """Write a case's tables in the format that the path asks for.

    Raises:
        InputError: The path is one of the case's inputs.
        Refused: The case no longer matches its own tables.
    """
    if path.exists() and any(file.exists() and path.samefile(file) for file in instance.sources):
        raise InputError(f"{path}: is an input, and is never overwritten. Choose another name.")
    tables = {table: rows.records() for table, rows in tables_of(instance).items() if len(rows)}
    for name in ("decimal_mark", "format"):
        tables["settings"][0].pop(name, None)
    write_tables(tables, path)


def write_tables(tables: Records, path: Path, template: bool = False) -> None:
    """Write tables in the format of the path. A template has every column, with notes."""
    writers: dict[str, Callable[[Records, Path, bool], None]]
    writers = {".json": _write_json, ".xlsx": _write_workbook, "": _write_folder}
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix not in writers:
        raise InputError(f"{path}: the name must end in .json or .xlsx, or be a folder's")
    if not suffix:
        refuse_existing(path)
    with whole_file(path) as draft:
        writers[suffix](tables, draft, template)


def _write_json(tables: Records, path: Path, template: bool) -> None:
    """Write JSON with one record on each line."""
    parts: list[str] = (
        [] if template else [f'"format": {FORMAT}']
    )  # it marks a case that emlrp has checked
    for table, records in tables.items():
        lines = ",\n  ".join(json.dumps(record, ensure_ascii=False) for record in records)
        if records:
            parts.append(f'"{table}": ' + (lines if table == "settings" else f"[\n  {lines}\n ]"))
    path.write_text("{\n " + ",\n ".join(parts) + "\n}\n", encoding="utf-8")


def _grid(table: str, records: list[dict[str, Any]], template: bool) -> list[list[Any]]:
    if table == "settings":
        given = records[0] | {"format": FORMAT}
        shown = TABLES[table].keys() - {"format"} if template else given
        names = [name for name in TABLES[table] if name in shown]
        return [["setting", "value"], *([name, given.get(name)] for name in names)]
    used = {column for record in records for column in record}
    header = [column for column in TABLES[table] if template or column in used]
    return [header, *([record.get(column) for column in header] for record in records)]


def _write_folder(tables: Records, path: Path, template: bool) -> None:
    path.mkdir()
    for table, records in tables.items():
        rows = [map(unambiguous, row) for row in _grid(table, records, template)]
        write_csv(rows, path / f"{table}.csv", for_editing=True)


def unambiguous(cell: Any) -> Any:
    """Return a cell whose decimal point cannot be taken for a thousands separator."""
    if isinstance(cell, float) and re.fullmatch(r"-?\d{1,3}\.\d{3}", str(cell)):
        return f"{cell}0"  # 1.125 could be read as 1125
    return cell


def _write_workbook(tables: Records, path: Path, template: bool) -> None:
    with new_workbook(path) as book:
        bold = book.add_format({"bold": True, "bottom": 1})
        if template:
            _add_notes(book)
        for table, records in tables.items():
            if len(records) > _EXCEL_ROWS:
                raise InputError(f"{table} has too many rows for a workbook; save as JSON or CSV")
            sheet, grid = book.add_worksheet(table), _grid(table, records, template)
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, len(grid[0]) - 1, 16)
            for row, cells in enumerate(grid):
                for column, cell in enumerate(cells):
                    if isinstance(cell, str):
                        if len(cell) > _EXCEL_CHARACTERS:
                            raise InputError(f"{table}, row {row}: too long for a workbook's cell")
                        sheet.write_string(row, column, cell, None if row else bold)
                    elif cell is not None:
                        sheet.write(row, column, cell)
            if template:
                _annotate(book, sheet, table, grid)


_EXAMPLE: dict[str, list[dict[str, Any]]] = {
    "depots": [
        {"id": "Airfield", "lat": 27.90, "lon": 84.50, "open_cost": 400},
        {"id": "School", "lat": 28.02, "lon": 84.71, "open_cost": 150, "capacity": 4000},
    ],
    "sites": [
        {"id": "Upper village", "lat": 28.10, "lon": 84.66, "people": 320, "priority": 2},
        {"id": "River camp", "lat": 27.96, "lon": 84.62, "people": 540},
        {"id": "Ridge", "lat": 28.07, "lon": 84.80, "people": 150, "latest": 240},
    ],
    "vehicles": [{"id": "truck", "capacity": 3000, "count": 2, "speed": 30, "shift": 600}],
    "items": [
        {"id": "water", "weight": 10, "per_person": 0.3},
        {"id": "food", "weight": 15, "per_person": 0.1},
    ],
    "settings": [{}],
}
_GUIDE = (
    "Fill in depots, sites and vehicles. Leave the other sheets empty if you do not need them.",
    "The example rows are invented. Replace them with yours.",
    "A place is lat and lon, or x and y, or its id's own node in roads or travel.",
    "Distances are in km and times in minutes from the start. Use one unit of weight throughout.",
    "To use clock times such as 17:30, give start in the settings sheet: the time of minute 0.",
    "A blank cell takes the default. Then run: emlrp validate FILE, and emlrp solve FILE",
)


def write_template(path: Path) -> None:
    """Write every table with example rows. Raises `InputError` if that would overwrite a file."""
    refuse_existing(path)
    write_tables({table: _EXAMPLE.get(table, []) for table in TABLES}, path, template=True)


def _add_notes(book: Any) -> None:
    sheet, bold = book.add_worksheet("Notes"), book.add_format({"bold": True})
    sheet.set_column(0, 1, 20)
    sheet.set_column(2, 2, 90)
    sheet.write_column(0, 0, _GUIDE)
    row = len(_GUIDE)
    for table, columns in TABLES.items():
        sheet.write_string(row + 1, 0, table + " (required)" * (table in REQUIRED), bold)
        for row, (name, column) in enumerate(columns.items(), row + 1):  # noqa: B020
            sheet.write_row(row, 1, [name, describe(column)])
        row += 1


def _annotate(book: Any, sheet: Any, table: str, grid: list[list[Any]]) -> None:
    """Add comments on the headers, lists of choices, and a text format that keeps 007 as 007."""
    as_text = book.add_format({"num_format": "@"})
    if table == "settings":
        for row, (name, _) in enumerate(grid[1:], 1):
            sheet.write_comment(row, 0, describe(TABLES[table][name]), {"x_scale": 2})
        return
    for position, name in enumerate(grid[0]):
        column = TABLES[table][name]
        sheet.write_comment(0, position, describe(column), {"x_scale": 2})
        if column.kind == "text":
            sheet.set_column(position, position, 16, as_text)
        if options := column.choices or ("yes", "no") * (column.kind == "flag"):
            sheet.data_validation(
                1, position, 9999, position, {"validate": "list", "source": list(options)}
            )


def describe(column: Column) -> str:
    """Return a column's meaning, with its unit, its choices and its default."""
    unit = f", in {column.unit}" if column.unit not in ("", "weight", "volume", "weight/h") else ""
    unit = ", as a clock time or in minutes from the start" if column.moment else unit
    choices = f": {', '.join(column.choices)}" if column.choices else ""
    default = column.default
    if column.required:
        ending = " Required."
    elif isinstance(default, str):
        ending = f" Default: {default}." if default else ""
    elif column.kind == "flag":
        ending = f" Default: {'yes' if default else 'no'}."
    else:
        shown = "unlimited" if math.isinf(default) else f"{default:g}"
        ending = "" if math.isnan(default) else f" Default: {shown}."
    return f"{column.meaning}{unit}{choices}.{ending}"
