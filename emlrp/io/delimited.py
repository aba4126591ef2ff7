"""CSV files, with any common separator."""

import csv
import io
import re
from itertools import islice
from pathlib import Path

from emlrp.errors import InputError
from emlrp.instance.schema import MOST_ROWS
from emlrp.io.grid import HEADER_WITHIN, Grid, Layout
from emlrp.io.text import MOST_BYTES, read_text

_MOST_PLACE_ROWS = 500_000  # before a case file's filters
_SEPARATORS = ",;\t|"
FORMULA_START = ("=", "+", "-", "@")


def read_csv(path: Path, layout: Layout) -> Grid:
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


def _fit(text: str, separator: str, layout: Layout) -> tuple[int, int]:
    """The right separator is the one that yields a header."""
    rows = csv.reader(io.StringIO(text[:100_000], newline=""), delimiter=separator)
    return max(map(layout.score, islice(filter(any, rows), HEADER_WITHIN)), default=(0, 0))
