"""Turns tables with a column for each item into tables with a row for each item."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.instance.cells import mostly_numbers, texts
from emlrp.instance.headers import column_named, misspelling, squeeze, without_unit
from emlrp.instance.problems import Problems, quoted, suggestion
from emlrp.instance.rows import Rows
from emlrp.instance.sheet import Sheet

_NONE = ("-", "–", "—")
# The table that the item columns of a table of places give, and its column for the place.
_IMPLIED = {"sites": ("demand", "site"), "depots": ("stock", "depot")}


def by_item(
    sheets: Mapping[str, Sheet], given: Mapping[str, Any], problems: Problems
) -> dict[str, Sheet]:
    """Return the sheets, with a row for each item in the tables of demand and stock.

    `given` has every table of the case, of which some may be validated rows already.
    """
    made, items = dict(sheets), _item_ids(sheets.get("items", given.get("items")))
    for table in ("demand", "scenario_demand", "stock"):
        sheet = sheets.get(table)
        if sheet and not _meanings(table, sheet).keys() & {"item", "quantity", "low", "high"}:
            named = _item_columns(table, sheet, items, problems)
            others = [pair for n, pair in enumerate(sheet.columns) if n not in named]
            made[table] = _unpivoted(table, sheet, named, others) if named else sheet
    for places, (table, key) in _IMPLIED.items():
        sheet, existing = sheets.get(places), sheets.get(table, given.get(table))
        if not sheet or not items or (isinstance(existing, Sheet | Rows) and len(existing)):
            continue
        named = _item_columns(places, sheet, items, None)
        if named and (ids := _ids(places, sheet)) is not None:
            rest = [pair for n, pair in enumerate(sheet.columns) if n not in named]
            made[places] = replace(sheet, columns=rest)
            made[table] = _unpivoted(table, replace(sheet, notes={}), named, [(key, ids)])
            problems.note(f"{sheet.source}: the columns named after items are their {table}.")
    return made


def _meanings(table: str, sheet: Sheet) -> dict[str, Any]:
    """Return the cells of each column of the table that the sheet has."""
    matches = ((column_named(table, header), header, cells) for header, cells in sheet.columns)
    ranked = sorted((m for m in matches if m[0]), key=lambda m: squeeze(m[1]) in ("id", "name"))
    return {match[0]: cells for match, _, cells in ranked if match}


def _ids(table: str, sheet: Sheet) -> Any:
    columns = _meanings(table, sheet)
    return columns.get("id", columns.get("name"))


def _item_ids(items: Any) -> list[str]:
    if isinstance(items, Rows):
        return list(items["id"])
    ids = _ids("items", items) if isinstance(items, Sheet) else None
    return [] if ids is None else list(texts(ids))


def _item_columns(
    table: str, sheet: Sheet, items: list[str], problems: Problems | None
) -> dict[int, str]:
    """Return the item of each column that has one. With no `items`, any column of numbers does."""
    spelt = {squeeze(item): item for item in items} | {item: item for item in items}
    named = {}
    for position, (header, cells) in enumerate(sheet.columns):
        if column_named(table, header):
            continue
        spellings = header, squeeze(header), squeeze(without_unit(header))
        item = next((spelt[word] for word in spellings if word in spelt), None)
        numeric = mostly_numbers([text for text in texts(cells) if text not in _NONE])
        if item and (numeric or problems):
            named[position] = item
        elif problems and numeric and not _describes_the_row(table, header):
            if items:
                hint = suggestion(header, items)
                problems.add(f"{sheet.source}: the column {quoted(header)} is not an item{hint}")
            else:
                named[position] = without_unit(header)
    return named


def _describes_the_row(table: str, header: str) -> bool:
    """Tell whether a column of numbers is about the place, or is a total, or is misspelt."""
    words = ("total", "sum", "合计", "合計", "note", "noheader", "household")
    about_place = column_named("depots" if table == "stock" else "sites", header)
    return bool(about_place or misspelling(table, header) or squeeze(header).startswith(words))


def _unpivoted(
    table: str, sheet: Sheet, named: Mapping[int, str], keys: list[tuple[str, Any]]
) -> Sheet:
    """A blank need is not listed. Blank stock is zero, since no stock table means no limit."""
    rows, items, quantities = [], [], []
    columns = [(item, sheet.columns[n][1], texts(sheet.columns[n][1])) for n, item in named.items()]
    for row in range(len(sheet)):
        for item, cells, words in columns:
            if words[row] or table == "stock":
                rows.append(row)
                items.append(item)
                quantities.append(0 if words[row] in ("", *_NONE) else cells[row])
    repeated = [(header, [cells[row] for row in rows]) for header, cells in keys]
    return replace(
        sheet,
        columns=[*repeated, ("item", items), ("quantity", quantities)],
        numbers=np.array(sheet.numbers)[rows].tolist(),
    )
