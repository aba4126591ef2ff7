"""A table as it was written, with its own headers and unparsed cells."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.schema import MOST_COLUMNS, MOST_ROWS


@dataclass(frozen=True, eq=False)
class Sheet:
    source: str  # the file, and the sheet or table within it
    columns: Sequence[tuple[str, Any]]  # each header with its cells; a header may repeat
    numbers: Sequence[int]  # each row's number in the source
    comma_locale: bool = False  # it was saved in a locale where 1.250 may mean 1250
    labels: Mapping[str, str] = field(default_factory=dict)  # headers before any renaming
    notes: Mapping[str, str] = field(default_factory=dict)  # by the column or rule they concern
    spare: Mapping[str, Any] = field(default_factory=dict)  # used only if a case file names them
    title: str = ""  # the text above the header

    @property
    def unproved_mark(self) -> str:
        """How `cells.numbers` treats 1.250 when no other cell shows what it means."""
        return "" if self.comma_locale else "?"

    def __len__(self) -> int:
        return len(self.numbers)

    @classmethod
    def of(cls, source: str, table: Any) -> "Sheet":
        """Build a sheet from records, a record, a frame, a structured array or columns."""
        if isinstance(table, Sheet):
            return table
        if hasattr(table, "columns"):
            columns = _frame_columns(table)
        elif isinstance(table, np.ndarray) and table.dtype.names:
            columns = [(name, table[name]) for name in table.dtype.names]
        elif isinstance(table, np.ndarray) and table.ndim > 1:
            named = '{"x": array[:, 0], "y": array[:, 1]}'
            raise InputError(f"{source}: an array's columns need names, as in {named}")
        elif isinstance(table, Mapping):
            columns = _dict_columns(source, table)
        elif isinstance(table, Iterable) and not isinstance(table, str | bytes):
            columns = _record_columns(source, list(table))
        else:
            raise InputError(f"{source}: must be a list of records, not {type(table).__name__}")
        length = len(columns[0][1]) if columns else 0
        if length > MOST_ROWS:
            raise InputError(f"{source}: has {length:,} rows; the limit is {MOST_ROWS:,}")
        return cls(source, columns, range(1, length + 1))


@dataclass(frozen=True)
class MatchedColumn:
    """The cells that give one of a table's columns, with their header and its unit."""

    header: str
    cells: Any
    unit: str


def _frame_columns(frame: Any) -> list[tuple[str, Any]]:
    index = getattr(frame, "index", None)
    if index is not None and any(index.names) and not set(index.names) & set(frame.columns):
        frame = frame.reset_index()
    series = frame.items() if index is not None else ((c, frame[c]) for c in frame.columns)
    return [(str(header), np.asarray(cells)) for header, cells in series]


def _dict_columns(source: str, table: Mapping[Any, Any]) -> list[tuple[str, Any]]:
    """Return a dict's columns. A single value fills a whole column."""
    listed = {
        header: cells if isinstance(cells, np.ndarray) else list(cells)
        for header, cells in table.items()
        if isinstance(cells, Iterable) and not isinstance(cells, str | Mapping)
    }
    lengths = {len(cells) for cells in listed.values()} or {1}
    if len(lengths) > 1:
        sizes = ", ".join(f"{header} has {len(cells)}" for header, cells in listed.items())
        raise InputError(f"{source}: its columns differ in length: {sizes}")
    length = lengths.pop()
    return [(str(h), listed[h] if h in listed else [cell] * length) for h, cell in table.items()]


def _record_columns(source: str, records: list[Any]) -> list[tuple[str, Any]]:
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict | Mapping):
            raise InputError(f'{source}, row {number}: must be a record, such as {{"id": "A"}}')
    headers = dict.fromkeys(header for record in records for header in record)
    if len(headers) > MOST_COLUMNS:
        raise InputError(f"{source}: has {len(headers):,} columns; the limit is {MOST_COLUMNS:,}")
    return [(str(header), [record.get(header) for record in records]) for header in headers]
