"""Map files in a case: reading any of them, the outlines that cells name, and unused roads."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from emlrp.instance.headers import column_named, table_named
from emlrp.instance.sheet import Sheet
from emlrp.io import geodata, osm
from emlrp.io.geodata import CLOSING, feature_sheet, geojson_features, outline
from emlrp.io.text import parse_json, read_text

SUFFIXES = (*osm.SUFFIXES, *geodata.SUFFIXES)
_OUTLINES = (".geojson", ".json", *geodata.SUFFIXES)
_ROADS_ALONE = (*osm.SUFFIXES, ".graphml", ".tntp")
_ABOUT_ROADS = re.compile(r"road|street|highway|network", re.IGNORECASE)
_ABOUT_CLOSURES = re.compile(r"flood|closed|closure|bridge|landslide", re.IGNORECASE)
# The starts of the files that emlrp writes.
_OWN_OUTPUT = re.compile(rb'"FeatureCollection",\s*"format"|<atom:name>emlrp<')


def stem_of(path: Path) -> str:
    """Return a file's name without its suffix, which may have two parts, as in `.osm.pbf`."""
    return re.sub(r"(?i)\.osm$", "", path.stem)


def read_map(path: Path, table: str, layer: str | None) -> dict[str, Sheet]:
    """Read a table from a file with one of `SUFFIXES`, and any table that comes with it."""
    if path.suffix.lower() in osm.SUFFIXES:
        return osm.read_osm(path, table)
    return {table: feature_sheet(path, geodata.read_features(path, table, layer), table)}


def with_outlines(sheet: Sheet, table: str, folder: Path) -> tuple[Sheet, list[Path]]:
    """Return the table with each `area` as WKT, and the files that were read for that.

    A cell may name a file, starting from `folder`, or hold a GeoJSON or shapely object.
    """
    read: dict[Path, str] = {}

    def as_text(cell: Any) -> Any:
        if isinstance(shape := getattr(cell, "__geo_interface__", cell), Mapping):
            return outline(Path(sheet.source), geojson_features(Path(sheet.source), shape))
        name = os.fspath(cell).strip() if isinstance(cell, str | os.PathLike) else ""
        if not name.lower().endswith(_OUTLINES):
            return cell
        if (file := folder / name) not in read:
            read[file] = outline(file, _features(file, table))
        return read[file]

    if table not in CLOSING:
        return sheet, []
    columns = [
        (header, [*map(as_text, cells)] if column_named(table, header) == ("area", "") else cells)
        for header, cells in sheet.columns
    ]
    return replace(sheet, columns=columns), list(read)


def tables_of(files: list[Path]) -> dict[Path, str]:
    """Return the table that each file holds. A lone OSM extract of any name gives the roads."""
    tables = {file: table for file in files if (table := table_named(stem_of(file)))}
    extracts = [f for f in files if f.suffix.lower() in osm.SUFFIXES and f not in tables]
    if len(extracts) == 1 and not {"roads", "travel"} & {*tables.values()}:
        tables[extracts[0]] = "roads"
    return tables


def unused_fault(file: Path) -> str:
    """Return a message if an unused file seems to hold roads or closures, or else a blank."""
    suffix = file.suffix.lower()
    if suffix not in (*_ROADS_ALONE, ".geojson", *geodata.SUFFIXES) or not file.is_file():
        return ""
    with file.open("rb") as stream:
        start = stream.read(1_000_000)
    if _OWN_OUTPUT.search(start[:1000]) or file.stem.casefold().startswith("note"):
        return ""
    lines = b"linestring" in start.lower() or (suffix == ".shp" and start[32:33] in b"\3\r\x17")
    if _ABOUT_CLOSURES.search(file.stem) and suffix not in _ROADS_ALONE:
        table = "closures"
    elif suffix in _ROADS_ALONE or lines or _ABOUT_ROADS.search(file.stem):
        table = "roads"
    else:
        return ""
    name = table + file.name.removeprefix(stem_of(file))
    return (
        f"{file}: looks like {table}, and is not used. Name it {name} to make it the case's one"
        f" {table} table, or move it out of the folder"
    )


def _features(path: Path, table: str) -> list[Any]:
    if path.suffix.lower() in geodata.SUFFIXES:
        return geodata.read_features(path, table, None)
    return geojson_features(path, parse_json(path, read_text(path)))
