"""A validated table: typed columns under their standard names."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emlrp.instance.calendar import ClockTime
from emlrp.instance.parts import Bools, Ints
from emlrp.instance.problems import Origin, Problems, quoted, suggestion
from emlrp.instance.schema import COLUMNS
from emlrp.wording import listed


@dataclass(frozen=True, eq=False)
class Rows:
    """Blank cells hold "" or NaN in `columns`; `rows[column]` has the defaults filled in."""

    table: str
    origin: Origin
    length: int
    columns: Mapping[str, NDArray[Any]]
    with_units: frozenset[str] = frozenset()  # the columns whose unit was stated
    # By column and row: the moments that were written as clock times. `columns` has their minutes.
    clock_times: Mapping[str, Mapping[int, ClockTime]] = field(default_factory=dict)

    @classmethod
    def none(cls, table: str) -> "Rows":
        """Return a table with no rows."""
        return cls(table, Origin(table), 0, {})

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, column: str) -> NDArray[Any]:
        spec = COLUMNS[self.table][column]
        filled = np.full(self.length, spec.default, object if spec.kind == "text" else float)
        if column in self.columns:
            np.copyto(filled, self.columns[column], where=self.given(column))
        return filled.astype(bool) if spec.kind == "flag" else filled

    def given(self, column: str) -> Bools:
        """Return whether each row has a value in a column."""
        cells = self.columns.get(column)
        if cells is None:
            return np.zeros(self.length, bool)
        return cells != "" if cells.dtype == object else ~np.isnan(cells)

    def with_column(self, column: str, cells: Any) -> "Rows":
        """Return the rows with a column set to one value, or to one for each row."""
        kind = object if COLUMNS[self.table][column].kind == "text" else float
        return replace(self, columns={**self.columns, column: np.full(self.length, cells, kind)})

    def take(self, kept: Bools) -> "Rows":
        """Return the rows that are marked, with their numbers in the source."""
        numbers = self.origin.numbers if len(self.origin.numbers) else range(1, self.length + 1)
        origin = replace(self.origin, numbers=np.array(numbers)[kept].tolist())
        columns = {column: cells[kept] for column, cells in self.columns.items()}
        return Rows(self.table, origin, int(kept.sum()), columns)

    def with_row(self, cells: Mapping[str, Any]) -> "Rows":
        """Return the table with one more row, which is blank but for these cells."""
        columns = {}
        for column in {*self.columns, *cells}:
            blank, kind = (
                ("", object) if COLUMNS[self.table][column].kind == "text" else (np.nan, float)
            )
            old = self.columns.get(column, [blank] * self.length)
            columns[column] = np.array([*old, cells.get(column, blank)], kind)
        return replace(self, length=self.length + 1, columns=columns)

    def records(self) -> list[dict[str, Any]]:
        """Return the cells that were given, as plain values that read back the same."""
        records: list[dict[str, Any]] = [{} for _ in range(self.length)]
        for column, spec in COLUMNS[self.table].items():
            for row in np.flatnonzero(self.given(column)).tolist():
                records[row][column] = _plain(self.columns[column][row], spec.kind)
        for column, times in self.clock_times.items():
            for row, time in times.items():
                records[row][column] = str(time)
        return records

    def lookup(self, column: str, index: Mapping[str, int], of: str, problems: Problems) -> Ints:
        """Return the row that each cell names in another table; -1 where it is blank or unknown."""
        cells = self[column]
        found = np.array([index.get(cell, -1) for cell in cells], np.int64)
        missed = (found < 0) & self.given(column)
        if missed.any():
            folded = any_case(index)
            found[missed] = [folded.get(cell.casefold(), -1) for cell in cells[missed]]
            problems.cells(
                self.origin, column, missed & (found < 0), lambda r: unknown(cells[r], of, index)
            )
        return found

    def refuse_repeats(self, column: str, keys: Any, what: str, problems: Problems) -> None:
        """Report each row whose key an earlier row has. Keys of None are ignored."""
        first: dict[Any, int] = {}
        earlier = [row if k is None else first.setdefault(k, row) for row, k in enumerate(keys)]
        numbers = self.origin.numbers if len(self.origin.numbers) else range(1, self.length + 1)
        problems.cells(
            self.origin,
            column,
            np.array(earlier) != np.arange(self.length),
            lambda row: (
                f"{what} {quoted(self.columns[column][row])} is repeated"
                f" from row {numbers[earlier[row]]}"
            ),
        )


def any_case(index: Mapping[str, int]) -> dict[str, int]:
    """Return the index by lower-case id, with -1 for ids that differ in letter case alone."""
    folded: dict[str, int] = {}
    for name, row in index.items():
        folded[name.casefold()] = -1 if name.casefold() in folded else row
    return folded


def unknown(name: str, table: str, index: Mapping[str, int]) -> str:
    """Return the message for an id that a table lacks, with a likely spelling or its ids."""
    hint = suggestion(name, index) or (f" ({listed(index, 6)})" if index else "")
    return f"{quoted(name)} is not an id in {table}{hint}"


def _plain(cell: Any, kind: str) -> Any:
    if kind == "text":
        return cell
    if kind == "flag":
        return bool(cell)
    if cell == np.inf:
        return "unlimited"
    return int(cell) if cell.is_integer() else float(cell)
