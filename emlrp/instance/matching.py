"""Finds the column that each of a sheet's headers means."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from emlrp.instance import cells as read
from emlrp.instance.headers import column_named, misspelling, squeeze, unit_size
from emlrp.instance.problems import Problems, quoted, suggestion
from emlrp.instance.schema import COLUMNS
from emlrp.instance.sheet import Sheet
from emlrp.wording import listed


@dataclass(frozen=True)
class Found:
    header: str
    cells: Any
    unit: str


def match_columns(table: str, sheet: Sheet, problems: Problems) -> dict[str, Found]:
    """A column's own name goes before another word for it."""
    found: dict[str, Found] = {}
    others = []
    exact = {squeeze(column) for column in COLUMNS[table]}
    for header, cells in sorted(sheet.columns, key=lambda pair: squeeze(pair[0]) not in exact):
        column, unit = column_named(table, header) or ("", "")
        label = sheet.labels.get(header, header)
        if column and column not in found:
            found[column] = Found(label, cells, unit)
        elif not (filled := read.texts(cells) != "").any():
            continue
        elif column in ("", "name") or (
            squeeze(header) not in exact and squeeze(found[column].header) in exact
        ):
            others.append(label)
        elif (filled & (read.texts(found[column].cells) != "")).any():
            both = f"{quoted(found[column].header)} and {quoted(label)}"
            problems.add(f"{sheet.source}: columns {both} both give {column}; keep one")
        else:  # records that spell one key in two ways
            merged = [new if f else old for f, new, old in zip(filled, cells, found[column].cells)]
            found[column] = replace(found[column], cells=merged)
    _report_others(table, sheet, others, found, problems)
    return found


def _report_others(
    table: str, sheet: Sheet, others: list[str], found: dict[str, Found], problems: Problems
) -> None:
    unused = []
    for header in others:
        meant = misspelling(table, header)
        if table == "settings":
            hint = suggestion(header, COLUMNS[table]) or f" ({listed(COLUMNS[table])})"
            problems.add(f"{sheet.source}: {quoted(header)} is not a setting{hint}")
        elif meant and (meant not in found or _fills_gaps(sheet, header, found[meant])):
            problems.add(
                f"{sheet.source}: unknown column {quoted(header)} (did you mean {meant!r}?)"
            )
        else:
            unused.append(quoted(header))
    if unused:
        problems.note(f"{sheet.source}: columns not used: {listed(unused)}.")


def _fills_gaps(sheet: Sheet, header: str, column: Found) -> bool:
    """A key that is misspelt in a few records shows up where the right one is blank."""
    filled = read.texts(dict(sheet.columns).get(header, column.cells)) != ""
    return not (filled & (read.texts(column.cells) != "")).any()


def refuse_mixed_units(
    sheets: Mapping[str, Sheet], found: Mapping[str, dict[str, Found]], problems: Problems
) -> None:
    """Weights and volumes have no fixed unit, so they must all share one."""
    for dimension in ("weight", "volume"):
        stated = {
            size: f"{sheets[table].source}, column {match.header}"
            for table, columns in found.items()
            for column, match in columns.items()
            if COLUMNS[table][column].unit == dimension
            and (size := unit_size(dimension, match.unit))
        }
        if len(stated) > 1:
            problems.add(f"{' and '.join(stated.values())}: use one unit of {dimension} throughout")
