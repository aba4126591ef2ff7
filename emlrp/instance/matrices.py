"""Turns a travel matrix into the travel table, which has a row for each leg."""

import re
from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.cells import has_durations, mostly_numbers, text_of, texts
from emlrp.instance.headers import column_named, measure_in
from emlrp.instance.problems import quoted
from emlrp.instance.sheet import Sheet
from emlrp.wording import listed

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
