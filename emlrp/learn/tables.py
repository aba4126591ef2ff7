"""Reads tables whose columns are the user's own, and writes their rows back for a case."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emlrp.errors import InputError
from emlrp.instance import cells as read
from emlrp.instance.headers import column_named, misspelling, squeeze, suggests_limit
from emlrp.instance.parse import refuse_totals
from emlrp.instance.parts import Floats
from emlrp.instance.problems import Origin, Problems, quoted, suggestion
from emlrp.instance.schema import LARGEST, MOST_COLUMNS
from emlrp.instance.sheet import Sheet
from emlrp.io.grid import TableHints
from emlrp.io.table_files import read_table
from emlrp.wording import listed, plain

MOST_ROWS = 200_000
_UNKNOWN = {"na", "n/a", "n.a.", "#n/a", "nan", "null", "unknown", "missing", "?", "-", "–", "—"}


class _OwnHeaders(TableHints):
    """Finds the header row by the expected headers alone, since data may hold a case's headers."""

    def score(self, row: Sequence[Any]) -> tuple[int, int]:
        words = [squeeze(text) for cell in row[:MOST_COLUMNS] if (text := read.text_of(cell))]
        named = len(set(words) & set(map(squeeze, self.headers)))
        return named if len(words) > 1 else 0, len(words)


@dataclass(frozen=True, eq=False)
class InputTable:
    kind: str  # the case table that its rows belong to: sites or depots
    sheet: Sheet
    path: Path | None = None

    @classmethod
    def of(cls, given: Any, name: str, kind: str, expected: Collection[str]) -> "InputTable":
        """Read a file, records, a frame or a dict of columns. `expected` marks the header row."""
        if isinstance(given, str | os.PathLike):
            path = Path(given)
            table = cls(kind, read_table(path, _OwnHeaders(kind, expected))[kind], path)
        else:
            table = cls(kind, Sheet.of(name, given))
        table._validate()
        return table

    def _validate(self) -> None:
        if not len(self):
            raise InputError(f"{self.source}: has no rows")
        if len(self) > MOST_ROWS or len(self.sheet.columns) > MOST_COLUMNS:
            most = f"{MOST_ROWS:,} rows and {MOST_COLUMNS:,} columns"
            raise InputError(f"{self.source}: is too large; the limit is {most}")
        problems, words = Problems(), [squeeze(header) for header, _ in self.sheet.columns]
        for word, (header, cells) in zip(words, self.sheet.columns):
            if word and words.count(word) > 1:
                problems.add(f"{self.source}: has two columns {quoted(header)}; keep one")
            if header == self.headers[0] or self.meaning(header) in ("id", "name"):
                refuse_totals(self.origin, header, cells, problems)
        problems.raise_any()

    def __len__(self) -> int:
        return len(self.sheet)

    @property
    def source(self) -> str:
        return self.sheet.source

    @cached_property
    def origin(self) -> Origin:
        return Origin(self.source, self.sheet.numbers)

    @cached_property
    def headers(self) -> list[str]:
        return list(self.cells)

    @cached_property
    def cells(self) -> dict[str, Any]:
        return dict(self.sheet.columns)

    def meaning(self, header: str) -> str:
        """Return the case's column that a header stands for, or an empty string."""
        return (column_named(self.kind, header) or [""])[0]

    def header_for(self, *columns: str) -> str | None:
        """Return the header of the first of these case columns that the table has."""
        found = (
            self.find(column) or next((h for h in self.headers if self.meaning(h) == column), None)
            for column in columns
        )
        return next(filter(None, found), None)

    def find(self, name: str) -> str | None:
        return self._by_word.get(squeeze(name))

    @cached_property
    def _by_word(self) -> dict[str, str]:
        return {squeeze(header): header for header in self.headers if squeeze(header)}

    def require(self, names: Iterable[str]) -> list[str]:
        found = {name: self.find(name) for name in names}
        absent = [
            f"{self.source}: has no column {quoted(name)}{suggestion(name, self.headers)}."
            f" It has {listed(self.headers, 20)}."
            for name, header in found.items()
            if header is None
        ]
        if absent:
            raise InputError(*absent)
        return list(filter(None, found.values()))

    def texts(self, header: str) -> NDArray[Any]:
        """Return a column as text, with blanks for cells such as "n/a"."""
        words = read.texts(self.cells[header])
        words[[word.casefold() in _UNKNOWN for word in words]] = ""
        return words

    def holds_numbers(self, header: str) -> bool:
        """Return whether at least half of the column's filled cells are numbers."""
        values, faults = read.numbers(self._known(header), "any", percent=True)
        return bool(np.isfinite(values).sum() >= max(len(faults), 1))

    def numbers(self, header: str, problems: Problems) -> Floats:
        """Return a column as numbers, with NaN where a cell is blank or faulty."""
        cells = self._known(header)
        proved = read.decimal_marks(cells) or self._marks
        mark = min(proved) if len(proved) == 1 else "" if proved else self.sheet.unproved_mark
        if self.meaning(header) in ("lat", "lon"):
            mark = "any"
        elif self.meaning(header) == "people" and not read.decimal_marks(cells):
            mark = "whole" + mark
        values, faults = read.numbers(cells, mark, percent=True)
        faults |= {
            int(row): f"{quoted(cells[row])} is too large"
            for row in np.flatnonzero(np.abs(values) > LARGEST)
        }
        faulty = np.isin(np.arange(len(self)), list(faults))
        # Cut the advice to change a setting, since these tables have no settings.
        problems.cells(self.origin, header, faulty, lambda r: faults[r].split(", or set ")[0])
        return np.where(faulty, np.nan, values)

    def _known(self, header: str) -> Any:
        cells = self.cells[header]
        if isinstance(cells, np.ndarray) and cells.dtype.kind in "fiu":
            return cells
        return [cell if word else "" for cell, word in zip(cells, self.texts(header))]

    @cached_property
    def _marks(self) -> set[str]:
        return set().union(*map(read.decimal_marks, self.cells.values()))

    def is_code(self, header: str) -> bool:
        """Return whether the column holds codes, such as 007, that must stay as written."""
        named = self.meaning(header) in ("id", "name", "node", "vehicles")
        return named or any(re.fullmatch(r"0\d+", word) for word in self.texts(header))


def category(word: str) -> str:
    """Normalise a category, so that Brick equals brick, and TRUE equals yes."""
    word = " ".join(unicodedata.normalize("NFKC", word).casefold().split()).removesuffix(".")
    return {"true": "yes", "y": "yes", "false": "no", "n": "no"}.get(word, word)


Columns = dict[str, list[Any]]


def plain_columns(table: InputTable, features: Collection[str], problems: Problems) -> Columns:
    """Return the columns with numbers parsed, and None where a cell is blank."""
    learned, columns = set(map(squeeze, features)), Columns()
    taken = [table.meaning(h) for h in table.headers if squeeze(h) not in learned]
    for header in table.headers:
        name = header
        if squeeze(header) in learned:
            name = f"feature_{header}" if _case_would_refuse(table, header, taken) else header
            if not table.meaning(name) and suggests_limit(name, table.cells[header]):
                name = f"note_{header}"  # a case refuses any other column that looks like a limit
            taken.append(table.meaning(name))
        columns[name] = _plain_cells(table, header, problems)
    return columns


def _case_would_refuse(table: InputTable, header: str, taken: list[str]) -> bool:
    """Return whether a case would refuse the header as a repeated or misspelt column."""
    if meaning := table.meaning(header):
        return meaning in taken and squeeze(meaning) != squeeze(header)
    return misspelling(table.kind, header) is not None


def _plain_cells(table: InputTable, header: str, problems: Problems) -> list[Any]:
    cells: list[Any] = [word or None for word in read.texts(table.cells[header])]
    if table.is_code(header) or not table.holds_numbers(header):
        return cells
    faults = Problems()
    values = table.numbers(header, faults)
    problems.errors += [error for error in faults.errors if " could be " in error]
    for row, value in enumerate(values):
        if not np.isnan(value) and not cells[row].endswith("%"):
            cells[row] = plain(value)
    return cells


def with_columns(rows: Columns, added: Mapping[str, Any]) -> Columns:
    """Return the rows with the added columns, which replace any of the same name."""
    replaced = {squeeze(header): header for header in added}
    kept = {replaced.get(squeeze(header), header): cells for header, cells in rows.items()}
    return kept | {
        header: [plain(cell) if isinstance(cell, float) else cell for cell in cells]
        for header, cells in added.items()
    }


def as_records(columns: Columns) -> list[dict[str, Any]]:
    return [dict(zip(columns, row)) for row in zip(*columns.values())]


def row_ids(table: InputTable) -> list[str]:
    """Return the ids that a case would give to the table's rows."""
    if header := table.header_for("id", "name"):
        return read.texts(table.cells[header]).tolist()
    return [f"{table.kind[0].upper()}{number}" for number in range(1, len(table) + 1)]
