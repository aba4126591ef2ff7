"""A best known value, and a user's own table of them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from emlrp.errors import InputError
from emlrp.instance import cells
from emlrp.instance.headers import squeeze
from emlrp.io.delimited import read_csv
from emlrp.io.grid import Layout, as_sheet

_NAMES = ("case", "file", "instance", "name")
_VALUES = ("value", "bestknown", "bks", "objective")


class Known(NamedTuple):
    value: float
    source: str

    @property
    def rounding(self) -> float:
        """How far the true value may lie from the printed one."""
        decimals = len(f"{self.value:.6f}".rstrip("0").partition(".")[2])
        return min(10.0**-decimals if decimals else 0.5, 1e-4 * abs(self.value))


def own_values(given: Any) -> dict[str, Known]:
    """From a dict, or a CSV file with the columns `case`, `value` and perhaps `source`."""
    table: dict[str, Known] = {}
    problems = []
    for where, name, known, fault in _entries(given):
        if fault or not name or not math.isfinite(known.value):
            problems.append(f"{where}: {fault or 'needs the name of a case and a number'}")
        elif table.setdefault(name, known).value != known.value:
            problems.append(f"{where}: {name} is listed before, with another value")
    if problems:
        raise InputError(*problems)
    return table


class _Layout(Layout):
    def score(self, row: Sequence[Any]) -> tuple[int, int]:
        headers = {squeeze(cells.text_of(cell)) for cell in row}
        return sum(not headers.isdisjoint(names) for names in (_NAMES, _VALUES)), len(headers)


def _entries(given: Any) -> Iterator[tuple[str, str, Known, str]]:
    if isinstance(given, Mapping):
        values, faults = cells.numbers(list(given.values()), ".")
        for row, (name, value) in enumerate(zip(given, values.tolist())):
            yield f"best_known[{name!r}]", str(name), Known(value, "given"), faults.get(row, "")
        return
    if not isinstance(given, str | Path):
        raise InputError(f"best_known must be a file or a dict, not {given!r}")
    path, layout = Path(given), _Layout("sites")
    sheet = as_sheet(read_csv(path, layout), layout)
    columns = {squeeze(header): column for header, column in sheet.columns}
    names, texts = (
        next((columns[n] for n in kind if n in columns), None) for kind in (_NAMES, _VALUES)
    )
    if not names or not texts:
        raise InputError(f"{path}: needs the columns case and value, and at least one row")
    marks = cells.decimal_marks(texts)
    values, faults = cells.numbers(texts, marks.pop() if len(marks) == 1 else sheet.unproved_mark)
    sources = columns.get("source", [""] * len(sheet))
    for row, number in enumerate(sheet.numbers):
        known = Known(float(values[row]), cells.text_of(sources[row]) or path.name)
        yield f"{path}, row {number}", cells.text_of(names[row]), known, faults.get(row, "")
