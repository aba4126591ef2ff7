"""What a case file says about one table: which rows to keep, and what each column means."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.cells import decimal_marks, numbers, text_of, texts
from emlrp.instance.headers import column_named, squeeze, suggests_limit, unit_size, words_of
from emlrp.instance.parts import Bools
from emlrp.instance.problems import quoted, suggestion
from emlrp.instance.schema import TABLES
from emlrp.instance.sheet import Sheet
from emlrp.io.grid import TableHints
from emlrp.wording import counted, listed

_KINDS = {"header_row": int, "ignore": list}


@dataclass(frozen=True)
class Recipe:
    source: str  # the case file and table, for messages
    table: str
    file: str
    sheet: str | None = None
    header_row: int | None = None
    separator: str | None = None
    encoding: str | None = None
    # the file's header for each of our columns
    columns: Mapping[str, str] = field(default_factory=dict)
    ignore: list[str] = field(default_factory=list)
    where: Mapping[str, Any] = field(default_factory=dict)
    values: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    constants: Mapping[str, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, source: str, table: str, entry: Mapping[str, Any]) -> "Recipe":
        """Return the recipe in one table's entry. Raises `InputError` with every faulty key."""
        keys = {f.name: f for f in fields(cls)[2:]}
        problems = []
        for key, value in entry.items():
            if key not in keys:
                hint = suggestion(key, keys) or f" ({listed(keys, 20)})"
                problems.append(f"{source}: {quoted(key)} is not a key{hint}")
                continue
            kind = _KINDS.get(key, dict if keys[key].default_factory is dict else str)
            if not isinstance(value, kind):
                name = {int: "a number", list: "a list", dict: "a table", str: "text"}[kind]
                problems.append(f"{source}: {key} must be {name}")
            elif key in ("columns", "values", "constants"):
                problems += _column_problems(f"{source}, {key}", table, key, entry[key])
            elif key == "separator" and (len(entry[key]) != 1 or entry[key] in '"\r\n '):
                problems.append(f"{source}: separator must be one character, such as ;")
        if problems:
            raise InputError(*problems)
        return cls(source, table, **entry)

    @property
    def layout(self) -> TableHints:
        headers = (*self.columns.values(), *self.where)
        return TableHints(
            self.table, headers, self.header_row, self.sheet, self.separator, self.encoding
        )

    def apply(self, sheet: Sheet) -> Sheet:
        """Return a sheet as the recipe changes it. Raises `InputError` if no row is left."""
        theirs = self._find(sheet, [*self.columns.values(), *self.where, *map(str, self.ignore)])
        keep, notes = np.ones(len(sheet), bool), dict(sheet.notes)
        for header, rule in self.where.items():
            passed = passing(f"{self.source}, where {header}", sheet, header, theirs[header], rule)
            if dropped := np.array(sheet.numbers)[keep & ~passed].tolist():
                rows = f"{counted(len(dropped), 'row')} ({listed(map(str, dropped))})"
                notes[f"where {header}"] = (
                    f"{sheet.source}: the filter on {header} leaves out {rows}."
                )
            keep &= passed
        if len(sheet) and not keep.any():
            raise InputError(f"{self.source}: no row of {sheet.source} passes the filters")
        columns = self._others(sheet, theirs) + [(c, theirs[h]) for c, h in self.columns.items()]
        rows_kept = np.flatnonzero(keep).tolist()
        if not keep.all():
            columns = [(header, [cells[r] for r in rows_kept]) for header, cells in columns]
        columns = [(header, self._translated(header, cells)) for header, cells in columns]
        meant = {self._meaning(header) for header, _ in columns}
        columns += [
            (name, [value] * len(rows_kept))
            for name, value in self.constants.items()
            if self._meaning(name) not in meant
        ]
        for column in self.columns:
            notes.pop(self._meaning(column), None)
        if self.constants:
            supplied = listed((f"{k} = {text_of(v)}" for k, v in self.constants.items()), 20)
            notes["constants"] = f"Assumed for {self.table}, by the case file: {supplied}."
        numbers = [sheet.numbers[row] for row in rows_kept]
        labels = {**sheet.labels, **self.columns}
        return replace(sheet, columns=columns, numbers=numbers, labels=labels, notes=notes)

    def _meaning(self, header: str) -> str:
        return (column_named(self.table, header) or ("",))[0]

    def _unit(self, header: str) -> float:
        column, unit = column_named(self.table, header) or ("", "")
        return unit_size(TABLES[self.table][column].unit, unit) or 1

    def _find(self, sheet: Sheet, wanted: list[str]) -> dict[str, Any]:
        """Return the cells under each header, matched exactly or else without case and
        punctuation.
        """
        found, problems = {}, []
        offered = [
            *sheet.columns,
            *(p for p in sheet.spare.items() if p[0] not in dict(sheet.columns)),
        ]
        for header in wanted:
            matches = [cells for name, cells in offered if name == header.strip()] or [
                cells for name, cells in offered if squeeze(name) == squeeze(header)
            ]
            if len(matches) == 1:
                found[header] = matches[0]
            else:
                hint = "" if matches else suggestion(header, [name for name, _ in offered])
                count = "several columns" if matches else "no column"
                problems.append(f"{sheet.source}: has {count} {header!r}{hint}, for {self.source}")
        if problems:
            raise InputError(*problems)
        return found

    def _others(self, sheet: Sheet, theirs: Mapping[str, Any]) -> list[tuple[str, Any]]:
        """Return the columns that are not mapped, but have a usual meaning or may hold a limit."""
        mapped = {self._meaning(column) for column in self.columns}
        if mapped & {"x", "y", "lat", "lon"}:
            mapped |= {"x", "y", "lat", "lon"}
        taken = [theirs[str(header)] for header in (*self.columns.values(), *self.ignore)]
        filters = [theirs[header] for header in self.where]
        meant = mapped | {self._meaning(header) for header, _ in sheet.columns}
        by_item = "quantity" in TABLES[self.table] and "quantity" not in meant

        def matters(header: str, cells: Any) -> bool:
            # Surveys of places ask many long questions about access and damage.
            question = self.table in ("sites", "depots") and len(words_of(header).split()) > 3
            return not mapped or by_item or (not question and suggests_limit(header, cells))

        return [
            (header, cells)
            for header, cells in sheet.columns
            if not any(cells is other for other in taken) and self._meaning(header) not in mapped
            if self._meaning(header)
            or (not any(cells is other for other in filters) and matters(header, cells))
        ]

    def _translated(self, header: str, cells: Any) -> Any:
        column = self._meaning(header)
        for name, pairs in self.values.items():
            if self._meaning(name) == column:
                table = {old.strip().casefold(): new for old, new in pairs.items()}
                cells = [
                    table.get(text.casefold(), table.get("*", cell))
                    for text, cell in zip(texts(cells), cells)
                ]
        for name, value in self.constants.items():
            if self._meaning(name) == column:
                if isinstance(value, int | float) and self._unit(name) != self._unit(header):
                    value *= self._unit(name) / self._unit(header)
                cells = [cell if text else value for text, cell in zip(texts(cells), cells)]
        return cells


def _column_problems(source: str, table: str, key: str, entries: Mapping[str, Any]) -> list[str]:
    kind, form = {"columns": (str, "a header"), "values": (dict, "a table")}.get(key, (object, ""))
    return [
        f"{source}: {name} must be {form}"
        if column_named(table, name)
        else f"{source}: {quoted(name)} is not a column of {table}{suggestion(name, TABLES[table])}"
        for name, entry in entries.items()
        if not column_named(table, name) or not isinstance(entry, kind)
    ]


_TEXT_TESTS: dict[str, Any] = {
    "is": str.__eq__,
    "starts": str.startswith,
    "contains": str.__contains__,
}
_TESTS = (*_TEXT_TESTS, "not", "min", "max", "blank")


def passing(source: str, sheet: Sheet, header: str, cells: Any, rule: Any) -> Bools:
    """Return which rows pass every test of a rule. A bare value or list stands for `is`."""
    words = [text.casefold() for text in texts(cells)]
    passed = np.ones(len(words), bool)
    for test, operand in (rule if isinstance(rule, dict) else {"is": rule}).items():
        if test in _TEXT_TESTS or test == "not":
            wanted = [
                text_of(v).casefold() for v in (operand if type(operand) is list else [operand])
            ]
            fits = _TEXT_TESTS.get(test, str.__eq__)
            found = np.array([any(fits(word, each) for each in wanted) for word in words], bool)
            passed &= ~found if test == "not" else found
        elif test == "blank" and isinstance(operand, bool):
            passed &= np.array([not word for word in words], bool) == operand
        elif test in ("min", "max") and isinstance(operand, int | float):
            values = _values(sheet, header, cells)
            passed &= values >= operand if test == "min" else values <= operand
        else:
            raise InputError(
                f"{source}: {quoted(test)} = {operand!r} is not a test; there are {listed(_TESTS)}"
                " (min and max take a number, and blank takes true or false)"
            )
    return passed


def _values(sheet: Sheet, header: str, cells: Any) -> np.ndarray:
    marks = decimal_marks(cells)
    values, faults = numbers(cells, marks.pop() if len(marks) == 1 else sheet.unproved_mark)
    if faults:
        raise InputError(
            *(
                f"{sheet.source}, row {sheet.numbers[r]}, column {header}: {c}"
                for r, c in faults.items()
            )
        )
    return values
