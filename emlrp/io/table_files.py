"""One table from one file, whatever its format."""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from emlrp.errors import InputError
from emlrp.instance.headers import squeeze, table_named
from emlrp.instance.network.tags import with_roads_read
from emlrp.instance.schema import TABLES
from emlrp.instance.sheet import Sheet
from emlrp.io import map_files, road_files, workbook
from emlrp.io.delimited import read_csv
from emlrp.io.geojson import feature_sheet, geojson_features
from emlrp.io.grid import HEADER_WITHIN, Layout, as_sheet
from emlrp.io.text import parse_json, read_text, read_toml
from emlrp.wording import listed

SUFFIXES = (
    ".csv",
    ".tsv",
    ".txt",
    ".json",
    ".geojson",
    ".graphml",
    ".tntp",
    *workbook.SUFFIXES,
    *map_files.SUFFIXES,
)
_GEOJSON_KEYS = {"features", "geometry", "coordinates"}  # an event has a type too
# The names of sheets and files that describe the data, without case or spaces.
PROSE = (
    *("readme", "readmefirst", "notes", "source", "sources", "license", "licence", "about", "info"),
    *("metadata", "instructions", "cover", "lisezmoi", "léame", "说明", "說明"),
)


def read_table(path: Path, layout: Layout) -> dict[str, Sheet]:
    """The table, and the nodes and base map that a road file brings with it."""
    sheets = _read(path, layout)
    return with_roads_read(sheets) if layout.table == "roads" else sheets


def _read(path: Path, layout: Layout) -> dict[str, Sheet]:
    suffix, table = path.suffix.lower(), layout.table
    if suffix in map_files.SUFFIXES:
        return map_files.read_map(path, table, layout.sheet)
    if suffix == ".tntp" and table == "nodes":
        return {table: road_files.read_tntp_nodes(path)}
    if suffix in (".graphml", ".tntp"):
        if table != "roads":
            raise InputError(f"{path}: holds roads, not {table}")
        return (road_files.read_tntp_links if suffix == ".tntp" else road_files.read_graphml)(path)
    if suffix in (".json", ".geojson"):
        data = parse_json(path, read_text(path, layout.encoding))
        spatial = isinstance(data, dict) and "type" in data
        spatial = spatial and (table != "events" or bool(data.keys() & _GEOJSON_KEYS))
        if spatial:
            return {table: feature_sheet(path, geojson_features(path, data), table)}
        return {table: _records(path, data, table)}
    if suffix == ".toml":
        return {table: _records(path, read_toml(path), table)}
    if suffix in workbook.SUFFIXES:
        return {table: _from_workbook(workbook.Workbook(path), layout)}
    return {table: as_sheet(read_csv(path, layout), layout)}


def tables_in(files: dict[str, Path]) -> dict[str, Sheet]:
    """A table that has a file of its own comes before the nodes of a road file."""
    if unknown := [name for name in files if name not in TABLES]:
        raise InputError(f"there is no table {listed(unknown)}")
    found = {table: read_table(file, Layout(table)) for table, file in files.items()}
    return found.get("roads", {}) | {table: sheets[table] for table, sheets in found.items()}


def _records(path: Path, data: Any, table: str) -> Sheet:
    """They may stand under the table's name, as in a case."""
    wrapped = isinstance(data, dict) and data.keys() - {"format"} == {table}
    return Sheet.of(str(path), data[table] if wrapped else data)


def _from_workbook(book: workbook.Workbook, layout: Layout) -> Sheet:
    name = _sheet_name(book, layout)
    sheet = as_sheet(book.grid(name), layout)
    others = [other for other in book.sheets if other != name and squeeze(other) not in PROSE]
    if others and layout.sheet is None and table_named(name) != layout.table:
        return replace(sheet, notes={"sheets": f"{book.path}: sheets not used: {listed(others)}."})
    return sheet


def _sheet_name(book: workbook.Workbook, layout: Layout) -> str:
    """Return the sheet that is asked for, is named after the table, or alone has its headers."""

    def has_headers(name: str) -> bool:
        rows = islice(filter(any, book.grid(name).rows), HEADER_WITHIN)
        return any(layout.score(row)[0] > 1 for row in rows)

    if layout.sheet is not None:
        names = [name for name in book.sheets if squeeze(name) == squeeze(layout.sheet)]
    else:
        names = [name for name in book.sheets if table_named(name) == layout.table]
        names = names or [name for name in book.sheets if book.grid(name).rows]
        if len(names) > 1:
            names = [name for name in names if squeeze(name) not in PROSE]
        if len(names) > 1:
            names = list(filter(has_headers, names))
    if len(names) != 1:
        wanted = f"for {layout.table}" if layout.sheet is None else repr(layout.sheet)
        raise InputError(f"{book.path}: has no one sheet {wanted}; it has {listed(book.sheets)}")
    return names[0]
