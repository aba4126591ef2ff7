"""Finds the column that each of a sheet's headers means."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from emlrp.instance import cells as read
from emlrp.instance.headers import (
    IN_NEED,
    POPULATION,
    column_named,
    counts_people,
    counts_those_in_need,
    is_rank,
    misspelling,
    squeeze,
    suggests_limit,
    unit_size,
    without_unit,
)
from emlrp.instance.problems import Problems, quoted, suggestion
from emlrp.instance.schema import COLUMNS
from emlrp.instance.sheet import Sheet
from emlrp.wording import listed


@dataclass(frozen=True)
class MatchedColumn:
    header: str
    cells: Any
    unit: str


def match_columns(table: str, sheet: Sheet, problems: Problems) -> dict[str, MatchedColumn]:
    """Return the sheet's cells by column. An exact name takes precedence over a synonym."""
    found: dict[str, MatchedColumn] = {}
    others = []
    passed_over = _other_counts(table, sheet, problems)
    exact = {squeeze(column) for column in COLUMNS[table]}
    for header, cells in sorted(sheet.columns, key=lambda pair: squeeze(pair[0]) not in exact):
        column, unit = column_named(table, header) or ("", "")
        label = sheet.labels.get(header, header)
        if header in passed_over:
            column = ""
        if column == "priority" and is_rank(unit):
            problems.add(
                f"{sheet.source}, column {label}: looks like a rank, but priority is a weight, in"
                " which 3 counts three times as much as 1. Give the most urgent the largest number,"
                " and name the column priority"
            )
        if column and column not in found:
            found[column] = MatchedColumn(label, cells, unit)
        elif not (filled := read.texts(cells) != "").any():
            continue
        elif column in ("", "name") or (
            squeeze(header) not in exact and squeeze(found[column].header) in exact
        ):
            others.append((label, cells))
        elif (filled & (read.texts(found[column].cells) != "")).any():
            both = f"{quoted(found[column].header)} and {quoted(label)}"
            problems.add(f"{sheet.source}: columns {both} both give {column}; keep one")
        else:  # records that spell one key in two ways
            merged = [new if f else old for f, new, old in zip(filled, cells, found[column].cells)]
            found[column] = replace(found[column], cells=merged)
    _report_others(table, sheet, others, found, problems)
    return found


def _other_counts(table: str, sheet: Sheet, problems: Problems) -> set[str]:
    """Return the headers that name `people`, but count households or a wider population."""
    matches = {header: column_named(table, header) or ("", "") for header, _ in sheet.columns}
    counts = {header: unit for header, (column, unit) in matches.items() if column == "people"}
    filled = {
        header for header, cells in sheet.columns if header in counts and any(read.texts(cells))
    }
    persons = [h for h, unit in counts.items() if h in filled and counts_people(unit)]
    in_need = [header for header in persons if squeeze(without_unit(header)) in IN_NEED]
    everyone = [
        header
        for header in persons
        if squeeze(without_unit(header)) in POPULATION and not counts_those_in_need(header)
    ]
    narrower = [header for header in persons if header not in everyone]
    used = in_need or narrower or everyone
    unknown = [(header, cells) for header, cells in sheet.columns if not matches[header][0]]
    if not any(column == "demand" for column, _ in matches.values()):
        rivals = [
            quoted(header)
            for header, cells in (unknown if used and used == everyone else ())
            if counts_those_in_need(header) and read.mostly_numbers(cells)
        ]
        if rivals:
            problems.add(
                f"{sheet.source}: {quoted(used[0])} may be the whole population, and"
                f" {listed(rivals)} the people in need. Name the column to plan for people"
            )
        elif filled and not used:
            problems.add(
                f"{sheet.source}, column {min(filled)}: does not count the people in need one by"
                " one. Households, shares and thousands are not people: give a column named people"
            )
    if plain := [header for header in persons if squeeze(header) == "people"]:
        if in_need:
            both = f"{quoted(plain[0])} and {quoted(in_need[0])}"
            problems.add(f"{sheet.source}: columns {both} both give people; keep one")
        used = plain
    return filled.difference(used) if used else filled


def _report_others(
    table: str,
    sheet: Sheet,
    others: list[tuple[str, Any]],
    found: dict[str, MatchedColumn],
    problems: Problems,
) -> None:
    unused = []
    for header, cells in others:
        meant = None if column_named(table, header) else misspelling(table, header)
        if table == "settings":
            hint = suggestion(header, COLUMNS[table]) or f" ({listed(COLUMNS[table])})"
            problems.add(f"{sheet.source}: {quoted(header)} is not a setting{hint}")
        elif meant and (meant not in found or _fills_gaps(sheet, header, found[meant])):
            problems.add(
                f"{sheet.source}: unknown column {quoted(header)} (did you mean {meant!r}?)"
            )
        elif suggests_limit(header, cells):
            problems.add(
                f"{sheet.source}: the column {quoted(header)} looks like a limit or a closure,"
                f" which a plan would ignore. State it in a column of {table}"
                f" ({listed(COLUMNS[table], 40)}). To plan without it, delete it, start its header"
                " with 'note', or list it under ignore in a case file"
            )
        else:
            unused.append(quoted(header))
    if unused:
        problems.note(f"{sheet.source}: columns not used: {listed(unused)}.")


def _fills_gaps(sheet: Sheet, header: str, column: MatchedColumn) -> bool:
    """Return whether a header is filled only where the column is blank, as a typo would be."""
    filled = read.texts(dict(sheet.columns).get(header, column.cells)) != ""
    return not (filled & (read.texts(column.cells) != "")).any()


def refuse_mixed_units(
    sheets: Mapping[str, Sheet], found: Mapping[str, dict[str, MatchedColumn]], problems: Problems
) -> None:
    """Report weights or volumes that are stated in more than one unit."""
    for dimension in ("weight", "volume"):
        stated = {
            size: f"{sheets[table].source}, column {match.header}"
            for table, columns in found.items()
            for column, match in columns.items()
            if (unit := COLUMNS[table][column].unit).removesuffix("/h") == dimension
            and (size := unit_size(unit, match.unit))
        }
        if len(stated) > 1:
            problems.add(f"{' and '.join(stated.values())}: use one unit of {dimension} throughout")
