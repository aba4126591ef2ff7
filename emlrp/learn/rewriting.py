"""The present table's rows, spelled so that they read back the same in a case."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from emlrp.instance import cells as read
from emlrp.instance.headers import misspelling, squeeze
from emlrp.instance.problems import Problems
from emlrp.instance.qualifiers import suggests_limit
from emlrp.learn.tables import InputTable
from emlrp.wording import plain

Columns = dict[str, list[Any]]


def plain_columns(table: InputTable, features: Collection[str], problems: Problems) -> Columns:
    """Numbers as numbers, whatever their decimal mark, and None where a cell is blank."""
    learned, columns = set(map(squeeze, features)), Columns()
    taken = [table.meaning(h) for h in table.headers if squeeze(h) not in learned]
    for header in table.headers:
        name = header
        if squeeze(header) in learned:
            name = f"feature_{header}" if _would_confuse(table, header, taken) else header
            if not table.meaning(name) and suggests_limit(name, table.cells[header]):
                name = f"note_{header}"  # a case refuses any other column that looks like a limit
            taken.append(table.meaning(name))
        columns[name] = _plain_cells(table, header, problems)
    return columns


def _would_confuse(table: InputTable, header: str, taken: list[str]) -> bool:
    """A case's reader refuses a second column with one meaning, and a near miss of a header."""
    if meaning := table.meaning(header):
        return meaning in taken and squeeze(meaning) != squeeze(header)
    return misspelling(table.kind, header) is not None


def _plain_cells(table: InputTable, header: str, problems: Problems) -> list[Any]:
    cells: list[Any] = [word or None for word in read.texts(table.cells[header])]
    if table.is_code(header) or not table.holds_numbers(header):
        return cells
    slips = Problems()
    values = table.numbers(header, slips)
    problems.errors += [error for error in slips.errors if " could be " in error]
    for row, value in enumerate(values):
        if not np.isnan(value) and not cells[row].endswith("%"):
            cells[row] = plain(value)
    return cells


def with_columns(rows: Columns, added: Mapping[str, Any]) -> Columns:
    """Added columns replace any of the same name."""
    replaced = {squeeze(header): header for header in added}
    kept = {replaced.get(squeeze(header), header): cells for header, cells in rows.items()}
    return kept | {
        header: [plain(cell) if isinstance(cell, float) else cell for cell in cells]
        for header, cells in added.items()
    }


def as_records(columns: Columns) -> list[dict[str, Any]]:
    return [dict(zip(columns, row)) for row in zip(*columns.values())]


def row_ids(table: InputTable) -> list[str]:
    """As a case that holds the table would name its rows."""
    if header := table.header_for("id", "name"):
        return read.texts(table.cells[header]).tolist()
    return [f"{table.kind[0].upper()}{number}" for number in range(1, len(table) + 1)]
