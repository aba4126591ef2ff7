"""Reads one table from one file of any format, including GraphML and TNTP road networks."""

import re
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.cells import numbers, texts
from emlrp.instance.headers import column_named, squeeze, table_named
from emlrp.instance.network.graphs import graph_sheets
from emlrp.instance.network.tags import with_roads_read
from emlrp.instance.schema import TABLES
from emlrp.instance.sheet import Sheet
from emlrp.io import map_files, workbook
from emlrp.io.geodata import feature_sheet, geojson_features
from emlrp.io.grid import HEADER_WITHIN, TableHints, as_sheet, read_csv
from emlrp.io.text import check_size, parse_json, read_text, read_toml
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


def read_table(path: Path, layout: TableHints) -> dict[str, Sheet]:
    """Read a table, with the nodes and base map that a road file also holds."""
    sheets = _read(path, layout)
    return with_roads_read(sheets) if layout.table == "roads" else sheets


def _read(path: Path, layout: TableHints) -> dict[str, Sheet]:
    suffix, table = path.suffix.lower(), layout.table
    if suffix in map_files.SUFFIXES:
        return map_files.read_map(path, table, layout.sheet)
    if suffix == ".tntp" and table == "nodes":
        return {table: read_tntp_nodes(path)}
    if suffix in (".graphml", ".tntp"):
        if table != "roads":
            raise InputError(f"{path}: holds roads, not {table}")
        return (read_tntp_links if suffix == ".tntp" else read_graphml)(path)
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
    """Read each table's file. A table's own file overrides the one that a road file implies."""
    if unknown := [name for name in files if name not in TABLES]:
        raise InputError(f"there is no table {listed(unknown)}")
    found = {table: read_table(file, TableHints(table)) for table, file in files.items()}
    return found.get("roads", {}) | {table: sheets[table] for table, sheets in found.items()}


def _records(path: Path, data: Any, table: str) -> Sheet:
    """Read JSON or TOML records, which may stand under the table's name."""
    wrapped = isinstance(data, dict) and data.keys() - {"format"} == {table}
    return Sheet.of(str(path), data[table] if wrapped else data)


def _from_workbook(book: workbook.Workbook, layout: TableHints) -> Sheet:
    name = _sheet_name(book, layout)
    sheet = as_sheet(book.grid(name), layout)
    others = [other for other in book.sheets if other != name and squeeze(other) not in PROSE]
    if others and layout.sheet is None and table_named(name) != layout.table:
        return replace(sheet, notes={"sheets": f"{book.path}: sheets not used: {listed(others)}."})
    return sheet


def _sheet_name(book: workbook.Workbook, layout: TableHints) -> str:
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


def read_graphml(path: Path) -> dict[str, Sheet]:
    """Return the sheets of a road graph in GraphML. Raises `InputError` if it cannot be read."""
    import networkx

    check_size(path)
    try:
        graph = networkx.read_graphml(path, force_multigraph=True)
    except (SyntaxError, ValueError, KeyError, OSError, networkx.NetworkXError) as error:
        raise InputError(f"{path}: cannot be read as GraphML ({error}); is it cut off?") from error
    return graph_sheets(str(path), graph)


def read_tntp_links(path: Path) -> dict[str, Sheet]:
    """Read a TNTP network. Links are one-way, and nodes below <FIRST THRU NODE> are not passed."""
    text = read_text(path)
    rows = _rows(path, text, 5)
    stated = dict(re.findall(r"<(NUMBER OF LINKS|FIRST THRU NODE)>\s*(\d{1,9})", text))
    if len(rows) != int(stated.get("NUMBER OF LINKS", len(rows))):
        count = stated["NUMBER OF LINKS"]
        raise InputError(f"{path}: has {len(rows):,} links but declares {count}; is it cut off?")
    tail, head, _, length, time = zip(*rows.values())
    spare = {"length": length, "free_flow_time": time}
    columns = [("from", tail), ("to", head), ("oneway", np.ones(len(rows)))]
    notes = {}
    for column, label, cells, default in (
        ("distance", "length", length, "km"),
        ("time", "free.?flow.?time", time, "minutes"),
    ):
        unit = re.search(rf"{label}\s*\(([^)]+)\)", text[:5000], re.IGNORECASE)
        columns.append((f"{column} ({unit[1]})" if unit else column, cells))
        if not unit:
            notes[column] = f"{path}: states no unit of {column}, so it is taken as {default}."
    sheets = {"roads": Sheet(str(path), columns, list(rows), notes=notes, spare=spare)}
    first = int(stated.get("FIRST THRU NODE", 1))
    if zones := [
        node for node in dict.fromkeys(tail + head) if node.isdecimal() and int(node) < first
    ]:
        sheets["nodes"] = Sheet.of(f"{path}, zones", {"id": zones, "through": False})
    return sheets


def read_tntp_nodes(path: Path) -> Sheet:
    """Return the nodes of a TNTP file. Coordinates that could be degrees are taken as such."""
    rows = _rows(path, read_text(path), 3)
    ids, x, y = zip(*rows.values())
    east, north = numbers(x, ".")[0], numbers(y, ".")[0]
    degrees = (abs(east) <= 180).all() and (abs(north) <= 90).all() and (east % 1).any()
    axes = ("lon", "lat") if degrees else ("x", "y")
    note = f"{path}: X and Y are taken as {'longitude and latitude' if degrees else 'km'}."
    columns = [("id", ids), *zip(axes, (x, y))]
    return Sheet(str(path), columns, list(rows), notes={axes[0]: note}, spare={"X": x, "Y": y})


def _rows(path: Path, text: str, width: int) -> dict[int, list[str]]:
    """Return the first `width` cells of each data line, by line number."""
    rows: dict[int, list[str]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        cells = line.replace(";", " ").split()
        if cells and cells[0][0] not in "<~" and (rows or cells[0][0].isdigit()):
            if len(cells) < width:
                raise InputError(f"{path}, row {number}: has {len(cells)} cells; is it cut off?")
            rows[number] = cells[:width]
    if not rows:
        raise InputError(f"{path}: has no rows in the TNTP form")
    return rows


def with_through(nodes: Sheet, implied: Sheet) -> Sheet:
    """Return the nodes table with the road file's `through` column, unless it has its own."""
    facts = dict(implied.columns)
    named = {(column_named("nodes", header) or ("",))[0]: cells for header, cells in nodes.columns}
    if "through" not in facts or "through" in named or "id" not in named:
        return nodes
    through = dict(zip(texts(facts["id"]), facts["through"]))
    listed = list(texts(named["id"]))
    more = sorted(through.keys() - set(listed))
    columns = [
        (header, [*cells, *(more if cells is named["id"] else [None] * len(more))])
        for header, cells in nodes.columns
    ]
    columns.append(("through", [through.get(node) for node in listed + more]))
    return replace(nodes, columns=columns, numbers=[*nodes.numbers, *[0] * len(more)])
