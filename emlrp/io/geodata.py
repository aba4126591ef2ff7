"""GeoPackage, shapefile and KML, read by pyogrio and given as GeoJSON features."""

import json
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.headers import squeeze, table_named
from emlrp.io.text import check_size
from emlrp.wording import listed

# What each format has near its start. GDAL goes by content, and reads formats that name others.
_SIGNATURES = {".gpkg": b"SQLite format 3", ".shp": b"\0\0\x27\x0a", ".kml": b"<kml", ".kmz": b"PK"}
SUFFIXES = tuple(_SIGNATURES)
_KML_FIELDS = {"description", "timestamp", "begin", "end", "altitudemode", "tessellate", "extrude",
               "visibility", "draworder", "icon", "snippet"}  # fmt: skip


def read_features(path: Path, table: str, layer: str | None) -> list[dict[str, Any]]:
    """The features of a file, in longitude and latitude.

    The layer is the one asked for, or named after the table, or else the only one that suits it.
    A KML file's folders are all read. Raises `InputError` if that fails.
    """
    check_size(path)
    pyogrio, suffix = _extra("pyogrio", path), path.suffix.lower()
    with path.open("rb") as file:
        if _SIGNATURES[suffix] not in file.read(4096 if suffix == ".kml" else 16):
            raise InputError(f"{path}: is not a {suffix} file")
    kml = suffix in (".kml", ".kmz")
    try:
        layers = {name: kind for name, kind in pyogrio.list_layers(path.resolve()) if kind}
        names = [name for name in layers if layer and squeeze(name) == squeeze(layer)]
        if layer is None:
            suited = [n for n, kind in layers.items() if ("Line" in kind) == (table == "roads")]
            names = [name for name in layers if table_named(name) == table]
            names = names or (list(layers) if kml or len(layers) == 1 else suited)
            names = ["lines"] if table == "roads" and "lines" in names else names  # GDAL's OSM
        if not names or (len(names) > 1 and not kml):
            choices = f"it has {listed(layers)}. Name one as sheet in a case file"
            raise InputError(f"{path}: has no one layer for {table}; {choices}")
        return [feature for name in names for feature in _layer(path, name, kml)]
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise InputError(f"{path}: cannot be read ({error})") from error


def in_longitude_and_latitude(path: Path, shapes: Any, crs: str) -> Any:
    """Shapely geometries, taken from a coordinate reference system to WGS 84."""
    import shapely

    pyproj = _extra("pyproj", path)
    try:
        change = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(f"{path}: its projection {crs[:60]!r} is not known") from error
    return shapely.transform(shapes, lambda points: np.column_stack(change.transform(*points.T)))


def _extra(package: str, path: Path) -> Any:
    try:
        return import_module(package)
    except ImportError as error:
        raise InputError(
            f"{path}: reading it needs {package}: pip install pyogrio pyproj. Or save it as GeoJSON"
            " in longitude and latitude"
        ) from error


def _layer(path: Path, name: str, kml: bool) -> list[dict[str, Any]]:
    import shapely
    from pyogrio import raw

    meta, _, wkb, fields = raw.read(
        path.resolve(), layer=name, force_2d=True, datetime_as_string=True
    )
    shapes = shapely.from_wkb(wkb, on_invalid="ignore")
    if meta["crs"]:
        shapes = in_longitude_and_latitude(path, shapes, meta["crs"])
    if not (np.abs(shapely.get_coordinates(shapes)) <= (180, 90)).all():
        cause = "its coordinates do not fit its projection"
        raise InputError(
            f"{path}: {cause if meta['crs'] else 'states no projection; add its .prj'}"
        )
    columns = {
        header: [None if cell != cell or cell == "" else cell for cell in cells.tolist()]
        for header, cells in zip(meta["fields"], fields)
        if not (kml and header.lower() in _KML_FIELDS)
    }
    columns = {h: cells for h, cells in columns.items() if any(c is not None for c in cells)}
    return [
        {
            "geometry": text and json.loads(text),
            "properties": {header: cells[row] for header, cells in columns.items()},
        }
        for row, text in enumerate(shapely.to_geojson(shapes))
    ]
