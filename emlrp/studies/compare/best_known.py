"""Best known values, published or the user's own. Only reports read them, and no solver does."""

import csv
import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from emlrp.errors import InputError
from emlrp.instance import cells
from emlrp.instance.digest import digest
from emlrp.instance.features import BASIC, named
from emlrp.instance.headers import squeeze
from emlrp.io.grid import TableHints, as_sheet, read_csv
from emlrp.model import Model
from emlrp.model.model import is_routing
from emlrp.studies.compare.cases import StudyCase

_NAMES = ("case", "file", "instance", "name")
_VALUES = ("value", "bestknown", "bks", "objective")
TABLE = Path(__file__).with_name("best_known.csv")
# the features that a signature describes
_DESCRIBED = BASIC - named("SCENARIOS RISK_PRICES RISK_LIMITS")
_FACTS = {
    "depots": "open_cost locked_open locked_closed load_time stock",
    "sites": "demand priority service_time earliest latest admits",
    "vehicles": "capacity volume count depot fixed_cost cost_per_km trips shift carries",
    "items": "weight volume shortage_cost",
    "settings": "split_deliveries shortfall max_depots budget",
}


class BestKnown(NamedTuple):
    """A case's best known objective value, and where it comes from."""

    value: float
    source: str

    @property
    def rounding(self) -> float:
        """How far the true value may lie from the printed one."""
        decimals = len(f"{self.value:.6f}".rstrip("0").partition(".")[2])
        return min(10.0**-decimals if decimals else 0.5, 1e-4 * abs(self.value))


def own_values(given: Any) -> dict[str, BestKnown]:
    """Return the values by case in a dict, or in a CSV file with `case`, `value` and `source`.

    Raises:
        InputError: A row lacks a name or a number, or a case has two values.
    """
    table: dict[str, BestKnown] = {}
    problems = []
    for where, name, known, fault in _entries(given):
        if fault or not name or not math.isfinite(known.value):
            problems.append(f"{where}: {fault or 'needs the name of a case and a number'}")
        elif table.setdefault(name, known).value != known.value:
            problems.append(f"{where}: {name} is listed before, with another value")
    if problems:
        raise InputError(*problems)
    return table


class _Layout(TableHints):
    def score(self, row: Sequence[Any]) -> tuple[int, int]:
        headers = {squeeze(cells.text_of(cell)) for cell in row}
        return sum(not headers.isdisjoint(names) for names in (_NAMES, _VALUES)), len(headers)


def _entries(given: Any) -> Iterator[tuple[str, str, BestKnown, str]]:
    if isinstance(given, Mapping):
        values, faults = cells.numbers(list(given.values()), ".")
        for row, (name, value) in enumerate(zip(given, values.tolist())):
            yield f"best_known[{name!r}]", str(name), BestKnown(value, "given"), faults.get(row, "")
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
        known = BestKnown(float(values[row]), cells.text_of(sources[row]) or path.name)
        yield f"{path}, row {number}", cells.text_of(names[row]), known, faults.get(row, "")


def best_known_values(cases: Sequence[StudyCase], own: Any = None) -> dict[str, BestKnown]:
    """Return the values by case name. The user's own table overrides the shipped one.

    Raises:
        InputError: The user's table is invalid, or names none of the cases.
    """
    table = {} if own is None else own_values(own)
    found = {}
    for case in cases:
        names = [case.name, *([case.path.name] if case.path else [])]
        if known := next((table[name] for name in names if name in table), None):
            found[case.name] = known
    if cases and table and not found:
        raise InputError(f"best-known values: none is for a case of this study, such as {names[0]}")
    for case in cases:
        if case.name not in found and is_routing(case.problem):
            candidates = _shipped().get(case.size)
            if candidates and (known := candidates.get(signature(case.problem))):
                found[case.name] = known
    return found


def signature(model: Model) -> str:
    """Return a digest of all that decides the optimum, which is stable between releases.

    It is empty for a model with rules that no published value was found under.
    """
    instance = model.instance
    uncertain = getattr(model, "uncertainty", None)
    if (
        model.constraints
        or uncertain
        or instance.features - _DESCRIBED
        or len(instance.networks) > 1
    ):
        return ""
    facts = [getattr(getattr(instance, t), c) for t, names in _FACTS.items() for c in names.split()]
    total = instance.sites.demand.sum(axis=0) @ instance.items.weight
    every = slice(None)
    legs = [np.round(measure(0, every, every), 3) for measure in (instance.distance, instance.time)]
    return digest(str(model.objective), facts, np.minimum(instance.depots.capacity, total), legs)


@cache
def _shipped() -> dict[int, dict[str, BestKnown]]:
    table: dict[int, dict[str, BestKnown]] = {}
    with TABLE.open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            known = BestKnown(float(row["value"]), row["source"])
            table.setdefault(int(row["sites"]), {})[row["signature"]] = known
    return table
