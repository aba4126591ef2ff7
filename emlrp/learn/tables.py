"""Tables whose columns are the user's own: each is found to hold numbers or text."""

import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emlrp.errors import InputError
from emlrp.instance import cells as read
from emlrp.instance.headers import column_named, squeeze
from emlrp.instance.parse import refuse_totals
from emlrp.instance.parts import Floats
from emlrp.instance.problems import Origin, Problems, quoted, suggestion
from emlrp.instance.schema import LARGEST, MOST_COLUMNS
from emlrp.instance.sheet import Sheet
from emlrp.io.grid import Layout
from emlrp.io.table_files import read_table
from emlrp.wording import listed

MOST_ROWS = 200_000
_UNKNOWN = {"na", "n/a", "n.a.", "#n/a", "nan", "null", "unknown", "missing", "?", "-", "–", "—"}


class _OwnHeaders(Layout):
    """A case's words for columns are no guide here: `village` and `high` may well be data."""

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
        """From a file, records, a frame or a dict of columns. `expected` marks the header row."""
        if isinstance(given, str | os.PathLike):
            path = Path(given)
            table = cls(kind, read_table(path, _OwnHeaders(kind, expected))[kind], path)
        else:
            table = cls(kind, Sheet.of(name, given))
        table._vet()
        return table

    def _vet(self) -> None:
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
        """The case's column that a header stands for, if any."""
        return (column_named(self.kind, header) or [""])[0]

    def header_for(self, *columns: str) -> str | None:
        """The header of the first of these case columns that the table has."""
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
        """Blank where the cell is, or says that it is unknown."""
        words = read.texts(self.cells[header])
        words[[word.casefold() in _UNKNOWN for word in words]] = ""
        return words

    def holds_numbers(self, header: str) -> bool:
        """Most of its cells do, so that the others are slips."""
        values, faults = read.numbers(self._known(header), "any", percent=True)
        return bool(np.isfinite(values).sum() >= max(len(faults), 1))

    def numbers(self, header: str, problems: Problems) -> Floats:
        """NaN where a cell is blank or faulty."""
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
        # These tables have no settings to point to.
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
        """Digits that name something, as 007 does, and must be kept as they are written."""
        named = self.meaning(header) in ("id", "name", "node", "vehicles")
        return named or any(re.fullmatch(r"0\d+", word) for word in self.texts(header))


def category(word: str) -> str:
    """One spelling for Brick and brick, and one for yes and TRUE."""
    word = " ".join(unicodedata.normalize("NFKC", word).casefold().split()).removesuffix(".")
    return {"true": "yes", "y": "yes", "false": "no", "n": "no"}.get(word, word)
