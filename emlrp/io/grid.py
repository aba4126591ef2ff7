"""Reads CSV as a grid of cells, and finds the table in a grid, below any title rows."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

from emlrp.errors import InputError
from emlrp.instance.cells import text_of
from emlrp.instance.headers import HOUSEHOLDS, POPULATION, column_named, counts_people, squeeze
from emlrp.instance.schema import MOST_COLUMNS, MOST_ROWS
from emlrp.instance.sheet import Sheet
from emlrp.io.text import MOST_BYTES, read_text

HEADER_WITHIN = 40  # rows from the top
_NUMBER = re.compile(r"-?[\d.,]+")
_HXL_TAG = re.compile(r"#[a-z]\w*(\s*\+\s*\w+)*", re.IGNORECASE)
_PERSONS = r"(\+(displaced|idps|refugees|ind|individuals|total|all|num))*"
_HXL_MEANINGS = {
    "lat": r"#geo.*\+lat\b.*",
    "lon": r"#geo.*\+lon\b.*",
    "people in need": rf"#inneed{_PERSONS}",
    "affected": rf"#affected{_PERSONS}",
    "population": rf"#population{_PERSONS}",
    "id": r"#loc\+code",
    "name": r"#loc(\+name)?",
}


@dataclass(frozen=True)
class Grid:
    source: str
    rows: Sequence[Sequence[Any]]  # from row 1, empty ones included
    comma_locale: bool = False
    ragged: bool = False  # rows may differ in length, as in CSV


@dataclass(frozen=True)
class TableHints:
    """What is known of a table before it is read."""

    table: str
    headers: Collection[str] = ()  # the headers that a case file names
    header_row: int | None = None
    sheet: str | None = None
    separator: str | None = None
    encoding: str | None = None

    def score(self, row: Sequence[Any]) -> tuple[int, int]:
        """Score a row as the header: by the columns that it names, then the cells that it fills."""
        texts = {text for cell in row[:MOST_COLUMNS] if (text := text_of(cell))}
        named = {squeeze(header) for header in self.headers}
        known = [
            text
            for text in texts
            if len(text) < 300 and (squeeze(text) in named or column_named(self.table, text))
        ]
        if self.table == "settings":
            known += [text for text in texts if squeeze(text) == "value"]
            return min(len(known), 1), min(len(texts), 2)
        if len(known) == 1 and self.table != "travel" and any(map(_NUMBER.fullmatch, texts)):
            known = []  # a row of data, which happens to hold a word such as Camp
        return len(known) if len(texts) > 1 or len(row) == 1 else 0, len(texts)


def as_sheet(grid: Grid, layout: TableHints) -> Sheet:
    """Return the table in a grid of cells, under the row that holds its headers.

    Raises:
        InputError: It has too many rows, or the stated `header_row` is empty.
    """
    if len(grid.rows) > MOST_ROWS:
        raise InputError(f"{grid.source}: has {len(grid.rows):,} rows; the limit is {MOST_ROWS:,}")
    filled = {n: row for n, row in enumerate(grid.rows, 1) if any(map(text_of, row))}
    if not filled:
        return Sheet(grid.source, [], ())
    top = layout.header_row or _header_row(filled, layout)
    if top not in filled:
        raise InputError(f"{grid.source}: row {top}, the header_row, is empty")
    headers = [text_of(cell) for cell in filled[top]]
    body = {n: row for n, row in filled.items() if n > top and row != filled[top]}
    tags: list[str] = []
    if body and _is_tags(next(iter(body.values()))):
        tags = [text_of(cell) for cell in body.pop(next(iter(body)))]
    elif _is_tags(headers):
        tags = headers
    if grid.ragged:
        _refuse_spills(grid.source, headers, body)
    cells = list(zip_longest(headers, *body.values(), fillvalue=""))
    columns = [
        (header or f"(no header, {position})", column[1:])
        for position, (header, column) in enumerate(zip_longest(headers, cells, fillvalue=""), 1)
        if header or any(map(text_of, column))
    ]
    tagged = {tag: column[1:] for tag, column in zip(tags, cells) if tag}
    renamed = _not_persons(layout.table, headers, tags)
    spare = tagged | {header: column for header, column in columns if header in renamed}
    columns = [(renamed.get(header, header), column) for header, column in columns]
    meant = _by_tag(layout.table, [header for header, _ in columns], tags)
    unknown = {
        header
        for header, tag in zip(headers, tags)
        if tag in meant.values() and not column_named(layout.table, header)
    }
    spare |= {header: column for header, column in columns if header in unknown}
    columns = [(header, column) for header, column in columns if header not in unknown]
    columns += [(column, tagged[tag]) for column, tag in meant.items()]
    title = " ".join(text_of(cell) for n, row in filled.items() if n < top for cell in row)
    return Sheet(grid.source, columns, list(body), grid.comma_locale, spare=spare, title=title)


def _header_row(filled: dict[int, Sequence[Any]], layout: TableHints) -> int:
    scores = {n: layout.score(row) for n, row in islice(filled.items(), HEADER_WITHIN)}
    half = max(2, max(width for _, width in scores.values()) / 2)  # a title row fills fewer cells
    best = max(scores, key=lambda n: (scores[n][0], scores[n][1] >= half))
    above = [n for n in scores if n < best]
    return above[-1] if above and _is_tags(filled[best]) and scores[above[-1]][1] > 1 else best


def _is_tags(row: Sequence[Any]) -> bool:
    texts = [text for cell in row if (text := text_of(cell))]
    return len(texts) > 1 and all(map(_HXL_TAG.fullmatch, texts))


def _not_persons(table: str, headers: list[str], tags: list[str]) -> dict[str, str]:
    """Return a fuller header for each column of people that is tagged as households or hosts."""
    return {
        header: f"{header} ({tag})"
        for header, tag in zip(headers, tags)
        if (column_named(table, header) or ("",))[0] == "people"
        and re.search(rf"{HOUSEHOLDS}|\bhost", tag, re.IGNORECASE)
    }


def _by_tag(table: str, headers: list[str], tags: list[str]) -> dict[str, str]:
    """Return the HXL tag of each column that no header names, where exactly one tag fits.

    A whole population gives way to a tag for the people who are affected or in need.
    """
    matches = [(header, *(column_named(table, header) or ("", ""))) for header in headers]
    named = {
        column
        for header, column, unit in matches
        if column != "people" or (squeeze(header) not in POPULATION and counts_people(unit))
    }
    found = {}
    for header, pattern in _HXL_MEANINGS.items():
        fitting = [tag for tag in tags if re.fullmatch(pattern, tag.replace(" ", ""), re.I)]
        column, _ = column_named(table, header) or ("", "")
        if header == "population" and any(squeeze(other) in POPULATION for other in headers):
            continue
        if len(fitting) == 1 and column and column not in named:
            found[header] = fitting[0]
            named.add(column)
    return found


def _refuse_spills(source: str, headers: list[str], body: dict[int, Sequence[Any]]) -> None:
    """Refuse rows with more cells than headers, which an unquoted separator causes."""
    spills = [
        f"{source}, row {number}: has {len(row)} cells under {len(headers)} headers;"
        " put quotes around a name or number that holds the separator"
        for number, row in body.items()
        if len(row) > len(headers) and any(map(text_of, row[len(headers) :]))
    ]
    if spills:
        raise InputError(*spills[:200])


_MOST_PLACE_ROWS = 500_000  # before a case file's filters
_SEPARATORS = ",;\t|"


def read_csv(path: Path, layout: TableHints) -> Grid:
    """Return the cells of a delimited file. Unless it is stated, the separator is detected.

    Raises:
        InputError: The file cannot be read, or is too long.
    """
    text = read_text(path, layout.encoding)
    most = _MOST_PLACE_ROWS if layout.table in ("depots", "sites") else MOST_ROWS
    if (lines := text.count("\n")) > most:
        raise InputError(f"{path}: has {lines:,} lines; the limit is {most:,}")
    csv.field_size_limit(MOST_BYTES)
    separator = layout.separator or max(_SEPARATORS, key=lambda each: _fit(text, each, layout))
    rows: list[list[str]] = []
    try:
        for row in csv.reader(
            io.StringIO(re.sub(rf'"[ ]+(?=[{re.escape(separator)}\r\n])', '"', text), newline=""),
            delimiter=separator,
            skipinitialspace=True,
            strict=True,
        ):
            rows.append(row)
    except csv.Error as error:
        where = f"{path}, row {len(rows) + 1}"
        raise InputError(f"{where}: has a stray quote, or the file is cut off ({error})") from error
    widths = [len(row) for row in rows[-4:]]
    if text[-1] not in "\r\n" and len(set(widths[:-1])) == 1 and widths[-1] < widths[0]:
        raise InputError(f"{path}, row {len(rows)}: ends early; is the file cut off?")
    if re.search("'[=+@-]", text):  # the apostrophe keeps a spreadsheet from running the text
        rows = [[re.sub("^'(?=[=+@-])", "", cell) for cell in row] for row in rows]
    return Grid(str(path), rows, comma_locale=separator != ",", ragged=True)


def _fit(text: str, separator: str, layout: TableHints) -> tuple[int, int]:
    """Score a separator by the best header row that it yields."""
    rows = csv.reader(io.StringIO(text[:100_000], newline=""), delimiter=separator)
    return max(map(layout.score, islice(filter(any, rows), HEADER_WITHIN)), default=(0, 0))
