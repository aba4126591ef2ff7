"""Takes tables in any form, and returns every table as validated rows.

Travel matrices and tables with a column for each item are unpivoted here, and the tables of an
earlier release's format are migrated.
"""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.cells import has_durations, mostly_numbers, text_of, texts
from emlrp.instance.headers import (
    column_named,
    measure_in,
    misspelling,
    squeeze,
    table_named,
    without_unit,
)
from emlrp.instance.needs import blank_prices
from emlrp.instance.network.graphs import graph_sheets
from emlrp.instance.network.road_table import with_weight_unit
from emlrp.instance.network.tags import with_roads_read
from emlrp.instance.parse import parse, refuse_ranks
from emlrp.instance.problems import Origin, Problems, quoted, suggestion
from emlrp.instance.rows import Rows
from emlrp.instance.schema import FORMAT, MOST_PLACES, REQUIRED, TABLES
from emlrp.instance.sheet import Sheet
from emlrp.wording import listed

_ANY_VEHICLE = {"id": "truck", "capacity": 1}


def gather(source: str, given: Mapping[str, Any], problems: Problems) -> dict[str, Rows]:
    """Return the parsed rows of each table. Whatever cannot be read is added to `problems`."""
    named = _by_table(source, given, problems)
    matrix = named.pop("travel") if is_matrix(named.get("travel")) else None
    sheets: dict[str, Sheet] = {}
    unread = set()
    for table, content in named.items():
        try:
            if isinstance(content, InputError):  # a file that its reader could not open
                raise content
            if not isinstance(content, Rows):
                made = _sheets(table, content)
                sheets |= {t: sheet for t, sheet in made.items() if t == table or t not in named}
        except InputError as error:
            problems.errors += error.problems
            unread.add(table)
    placed = [sheets.get(table, named.get(table)) for table in ("depots", "sites")]
    count = sum(len(table) for table in placed if isinstance(table, Sheet | Rows))
    if count > MOST_PLACES:
        raise InputError(f"{source}: has {count:,} depots and sites; the limit is {MOST_PLACES:,}")
    tables = {table: Rows.none(table) for table in TABLES}
    tables |= {table: rows for table, rows in named.items() if isinstance(rows, Rows)}
    tables |= parse(by_item(sheets, named, problems), problems)
    if not len(tables["settings"]):
        tables["settings"] = Rows("settings", Origin("settings"), 1, {})
    tables["settings"] = with_weight_unit(tables)
    if problems.saved:  # kept in the tables, so that the case can be built from them again
        tables["settings"] = tables["settings"].with_column("format", problems.format)
    problems.saved = bool(tables["settings"].given("format")[0])
    for table in ("sites", "items"):
        if table in sheets and table not in problems.weighted and not problems.saved:
            refuse_ranks(tables[table], problems)
    if "vehicles" not in named and tables["settings"]["model"][0] in ("coverage", "layout"):
        named["vehicles"] = _ANY_VEHICLE  # these models use its speed and cost alone
        tables |= parse(_sheets("vehicles", _ANY_VEHICLE), problems)
    for table in REQUIRED:
        if table not in named:
            problems.add(f"{source}: has no {table} table")
        elif table not in unread and not len(tables[table]):
            problems.add(f"{tables[table].origin.source}: has no rows")
    if unread or not all(
        "id" in tables[table].columns and len(tables[table]) for table in REQUIRED
    ):
        problems.raise_any()
    if matrix is not None:
        ids = [*tables["depots"]["id"], *tables["sites"]["id"]]
        tables |= parse({"travel": matrix_legs("travel", matrix, ids)}, problems)
    return tables


def _by_table(source: str, given: Mapping[str, Any], problems: Problems) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for name, content in given.items():
        table = table_named(name)
        if table is None:
            hint = suggestion(name, TABLES) or f" ({listed(TABLES, 20)})"
            problems.add(f"{source}: {quoted(name)} is not a table{hint}")
        elif table in named:
            problems.add(f"{source}: the {table} table is given twice")
        elif content is not None:
            named[table] = content
    return named


def _sheets(table: str, content: Any) -> dict[str, Sheet]:
    if table == "roads":
        graph = hasattr(content, "is_directed")
        return with_roads_read(
            graph_sheets(table, content) if graph else {table: Sheet.of(table, content)}
        )
    if table == "travel":
        return {table: as_legs(table, content)}
    sheet = Sheet.of(table, content)
    return {table: _one_row(sheet) if table == "settings" else sheet}


def _one_row(sheet: Sheet) -> Sheet:
    """Return the settings as one row. They may be given so, or as names beside values."""
    if not sheet.columns or (len(sheet) == 1 and not _runs_down(sheet)):
        return sheet
    if not len(sheet) and not column_named("settings", sheet.columns[0][0]):
        return Sheet(sheet.source, [], ())
    if len(sheet.columns) < 2:
        raise InputError(f"{sheet.source}: needs two columns, the setting and its value")
    columns = sorted(sheet.columns, key=lambda column: -_settings_in(column[1]))
    first, names = columns.pop(0)
    second, values = next((pair for pair in columns if squeeze(pair[0]) == "value"), columns[0])
    pairs = [(name, [value]) for name, value in zip(texts(names), values)]
    if column_named("settings", first):  # there is no header
        pairs.insert(0, (first, [second]))
    return Sheet(sheet.source, pairs, [1], sheet.comma_locale)


def _settings_in(cells: Any) -> int:
    return sum(bool(column_named("settings", text)) for text in texts(cells)[:100])


def _runs_down(sheet: Sheet) -> bool:
    headers = [column_named("settings", header) for header, _ in sheet.columns]
    named = any(_settings_in(cells) for _, cells in sheet.columns)
    return len(headers) > 1 and not headers[1] and named


_NO_VALUE = {"null", "none", "nil", "na", "n/a", "n.a.", "nan", "x", "-", "--", "–", "—"}
_NO_ROUTE = _NO_VALUE | {"no route", "unreachable", "closed"}
_MEASURES = ("distance", "time")


def as_legs(source: str, table: Any) -> Sheet:
    """Return a travel table with a row for each leg. A leg with no route has an infinite length.

    The table may come in that form, or as a matrix with origins down and destinations across.
    """
    sheet = Sheet.of(source, table)
    meant = [(column_named("travel", header) or ("",))[0] for header, _ in sheet.columns]
    if "to" in meant[1:] or "distance" in meant[1:] or not meant:
        return _with_no_routes(sheet, meant)
    (corner, ids), *body = sheet.columns
    if _has_ids_in_index(table, corner):
        corner, ids, body = "", list(table.index), list(sheet.columns)
    origins = set(texts(ids))
    square = any(header in origins for header, _ in body)
    remarks = [header for header, cells in body if header not in origins and not _holds_legs(cells)]
    body = [(header, cells) for header, cells in body if header not in remarks]
    # Two columns of names are the ends of legs, under headers that are not known.
    ends = (len(body) < 3 and remarks) or {"from", "time"} & set(meant[1:])
    if not body or (ends and not square):
        return _with_no_routes(sheet, meant)
    cells = [cell for row in zip(*(column for _, column in body)) for cell in row]
    words = texts(cells)
    given = np.flatnonzero(words != "")
    measure = "time" if has_durations(cells) else _measure(corner, sheet.title)
    columns = [
        ("from", np.repeat(texts(ids), len(body))[given]),
        ("to", np.tile(texts([header for header, _ in body]), len(ids))[given]),
        (measure or "distance", [np.inf if _no_route(words[n]) else cells[n] for n in given]),
    ]
    notes = {} if measure else {"distance": f"{sheet.source}: the matrix is taken as km."}
    if remarks:
        notes["remarks"] = f"{sheet.source}: columns not used: {listed(map(quoted, remarks))}."
    numbers = np.repeat(sheet.numbers, len(body))[given].tolist()
    return Sheet(sheet.source, columns, numbers, sheet.comma_locale, notes={**sheet.notes, **notes})


def is_matrix(table: Any) -> bool:
    """Tell whether a table is a bare matrix: a two-dimensional array, or a list of lists."""
    if isinstance(table, list):
        return bool(table) and all(isinstance(row, list) for row in table)
    return isinstance(table, np.ndarray) and table.ndim == 2


def matrix_legs(source: str, matrix: Any, ids: list[str]) -> Sheet:
    """Return the legs of a bare matrix, which has a row and column for each depot, then site."""
    if {len(matrix), *map(len, matrix)} != {len(ids)}:
        size = f"{len(matrix)} by {max(map(len, matrix), default=0)}"
        raise InputError(f"{source}: is {size}, and there are {len(ids)} depots and sites")
    if isinstance(matrix, list) or matrix.dtype.kind in "OU":
        cells = (np.inf if c is None or _no_route(text_of(c)) else c for r in matrix for c in r)
        matrix = np.fromiter(cells, object).reshape(len(ids), len(ids))
    origin, destination = np.nonzero(matrix == matrix)
    places, legs = np.array(ids, object), matrix[origin, destination]
    columns = [
        ("from", places[origin]),
        ("to", places[destination]),
        ("time" if has_durations(legs) else "distance", legs),
    ]
    return Sheet(source, columns, (origin + 1).tolist())


def _no_route(text: str) -> bool:
    return text.casefold() in _NO_ROUTE


def _holds_legs(cells: Any) -> bool:
    first = cells[:50]
    stated = [cell for cell, text in zip(first, texts(first)) if text and not _no_route(text)]
    return not stated or mostly_numbers(stated) or has_durations(stated)


def _has_ids_in_index(table: Any, first_header: str) -> bool:
    """Tell whether a data frame's origins are in its unnamed index, and not in its first column."""
    index = getattr(table, "index", None) if hasattr(table, "columns") else None
    if index is None or any(index.names):
        return False
    labels = texts(index)
    named = not all(label.isdigit() for label in labels)
    return first_header in labels or named or first_header.isdigit()


def _measure(corner: str, title: str) -> str | None:
    """Return the header that a matrix's corner cell, or else its title, gives to its cells."""
    column, unit = column_named("travel", corner) or ("", "")
    if column in _MEASURES and unit:
        return corner
    stated = [measure for text in (corner, title) if (measure := measure_in(text))]
    with_unit = [measure for measure in stated if re.search(r"\(", measure)]
    return next((m for m in with_unit if m.startswith(stated[0])), stated[0]) if stated else None


def _with_no_routes(sheet: Sheet, meant: list[str]) -> Sheet:
    """Read words such as null as no route or, beside a number for the same leg, as a blank."""
    words = {
        position: [text.casefold() for text in texts(cells)]
        for position, ((_, cells), column) in enumerate(zip(sheet.columns, meant))
        if column in _MEASURES and getattr(cells, "dtype", np.dtype(object)).kind in "OU"
    }
    columns = list(sheet.columns)
    for position, own in words.items():
        if _NO_ROUTE.isdisjoint(own):
            continue
        beside = np.zeros(len(sheet), bool)
        for (_, other), column in zip(sheet.columns, meant):
            if column in _MEASURES:
                beside |= [bool(text) and not _no_route(text) for text in texts(other)]
        header, cells = columns[position]
        cells = [
            "" if measured and word in _NO_VALUE else np.inf if word in _NO_ROUTE else cell
            for cell, word, measured in zip(cells, own, beside)
        ]
        columns[position] = header, cells
    return replace(sheet, columns=columns)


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
    """Return a row for each item. Blank needs are dropped, and blank stock becomes zero."""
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


def migrated(tables: dict[str, Rows]) -> dict[str, Rows]:
    """Return tables with the same meaning in the present format.

    In format 1, a blank `shortage_cost` beside a price meant what `inf` means now.
    """
    settings, items = tables["settings"], tables["items"]
    if settings["format"][0] == FORMAT:
        return tables
    if (blank := blank_prices(tables)).any():
        items = items.with_column("shortage_cost", np.where(blank, np.inf, items["shortage_cost"]))
    return tables | {"items": items, "settings": settings.with_column("format", FORMAT)}
