"""Writes a case as JSON, a workbook, or a folder of CSV files."""

import csv
import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from emlrp.errors import InputError
from emlrp.files import new_workbook, whole_file
from emlrp.instance import Instance
from emlrp.instance.derive import tables_of
from emlrp.instance.schema import FORMAT, TABLES
from emlrp.io.bundled import refuse_existing
from emlrp.io.delimited import FORMULA_START

Records = Mapping[str, list[dict[str, Any]]]
_EXCEL_ROWS, _EXCEL_CHARACTERS = 1_048_575, 32_767


def save(instance: Instance, path: Path) -> None:
    if path.exists() and any(file.exists() and path.samefile(file) for file in instance.sources):
        raise InputError(f"{path}: is an input, and is never overwritten. Choose another name.")
    tables = {table: rows.records() for table, rows in tables_of(instance).items() if len(rows)}
    for name in ("decimal_mark", "format"):
        tables["settings"][0].pop(name, None)
    write_tables(tables, path)


def write_tables(tables: Records, path: Path, template: bool = False) -> None:
    """A template has every column, with a note on what it means."""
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
    """One record on each line."""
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
        # The byte-order mark tells spreadsheets that the text is UTF-8.
        with (path / f"{table}.csv").open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file).writerows(
                map(csv_cell, row) for row in _grid(table, records, template)
            )


def csv_cell(cell: Any) -> Any:
    if isinstance(cell, str) and cell.startswith(FORMULA_START):
        return f"'{cell}"
    if isinstance(cell, float) and re.fullmatch(r"-?\d{1,3}\.\d{3}", str(cell)):
        return f"{cell}0"  # 1.125 could be read as 1125
    return cell


def _write_workbook(tables: Records, path: Path, template: bool) -> None:
    from emlrp.io import template as guide

    with new_workbook(path) as book:
        bold = book.add_format({"bold": True, "bottom": 1})
        if template:
            guide.add_notes(book)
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
                guide.annotate(book, sheet, table, grid)
