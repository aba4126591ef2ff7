"""Reads GeoJSON, GeoPackage, shapefile and KML features as places, roads or closures."""

import json
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from emlrp.errors import InputError
from emlrp.instance.cells import flags
from emlrp.instance.headers import column_named, squeeze, suggests_closure, table_named
from emlrp.instance.network.graphs import in_degrees
from emlrp.instance.network.polylines import to_wkt
from emlrp.instance.network.tags import with_tags_read
from emlrp.instance.schema import COLUMNS
from emlrp.instance.sheet import Sheet
from emlrp.io.text import check_size
from emlrp.wording import counted, listed

# The bytes near the start of each format. They are checked because GDAL picks its driver by
# content, and some of its drivers open other files.
_SIGNATURES = {".gpkg": b"SQLite format 3", ".shp": b"\0\0\x27\x0a", ".kml": b"<kml", ".kmz": b"PK"}
SUFFIXES = tuple(_SIGNATURES)
_KML_FIELDS = {"description", "timestamp", "begin", "end", "altitudemode", "tessellate", "extrude",
               "visibility", "draworder", "icon", "snippet"}  # fmt: skip


def read_features(path: Path, table: str, layer: str | None) -> list[dict[str, Any]]:
    """Return the features of a file, in longitude and latitude.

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
            # OSM through GDAL
            names = ["lines"] if table == "roads" and "lines" in names else names
        if not names or (len(names) > 1 and not kml):
            choices = f"it has {listed(layers)}. Name one as sheet in a case file"
            raise InputError(f"{path}: has no one layer for {table}; {choices}")
        return [feature for name in names for feature in _layer(path, name, kml)]
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise InputError(f"{path}: cannot be read ({error})") from error


def in_longitude_and_latitude(path: Path, shapes: Any, crs: str) -> Any:
    """Transform shapely geometries from a coordinate reference system to WGS 84."""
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


CLOSING = ("closures", "scenario_outages", "events")  # the tables whose rows may name roads
# Exports that list each direction of a street as a line of its own: OSMnx, and TNTP.
_DIRECTED = (
    {"u": "from", "v": "to", "travel_time": "time (s)"},
    {"init_node": "from", "term_node": "to", "free_flow_time": "time"},
)
_LINES, _POLYGONS = ("LineString", "MultiLineString"), ("Polygon", "MultiPolygon")
_MALFORMED = (KeyError, TypeError, AttributeError, IndexError, ValueError)
Numbered = list[tuple[int, dict[str, Any]]]


def geojson_features(path: Path, data: Any) -> list[Any]:
    """Return the features of a collection, feature or bare geometry, in longitude and latitude."""
    try:
        features = [data] if data["type"] == "Feature" else data.get("features")
        if "coordinates" in data or "geometries" in data:
            features = [{"geometry": data}]
        crs = (data.get("crs") or {}).get("properties", {}).get("name", "4326")
        if in_degrees(crs):
            return list(features)
        import shapely

        shapes = [
            _shape(feature["geometry"]) if feature["geometry"] else None for feature in features
        ]
        texts = shapely.to_geojson(in_longitude_and_latitude(path, shapes, crs))
        return [f | {"geometry": text and json.loads(text)} for f, text in zip(features, texts)]
    except InputError:
        raise
    except _MALFORMED as error:
        raise _malformed(path) from error


def feature_sheet(path: Path, features: list[Any], table: str) -> Sheet:
    """Build a table from GeoJSON features. Raises `InputError` if their geometry does not suit."""
    try:
        if table == "roads":
            return _roads(path, features)
        if table in CLOSING:
            return _known_columns(_sheet(path, _closures(features, table)), table)
        return _sheet(path, _places(path, features))
    except InputError:
        raise
    except _MALFORMED as error:
        raise _malformed(path) from error


def outline(path: Path, features: list[Any]) -> str:
    """Return the features' polygons, or else their lines, as one WKT text."""
    import shapely

    try:
        shapes = [_shape(f["geometry"]) for f in features if f.get("geometry")]
    except _MALFORMED as error:
        raise _malformed(path) from error
    parts = shapely.get_parts(shapely.get_parts(shapes))
    for dimension, collect in ((2, shapely.multipolygons), (1, shapely.multilinestrings)):
        if len(kept := parts[shapely.get_dimensions(parts) == dimension]):
            return str(shapely.to_wkt(collect(kept), rounding_precision=7, output_dimension=2))
    raise InputError(f"{path}: has no polygon or line")


def _malformed(path: Path) -> InputError:
    return InputError(f"{path}: is not a well-formed GeoJSON FeatureCollection")


def _shape(geometry: Any) -> Any:
    import shapely

    try:
        return shapely.geometry.shape(geometry)
    except shapely.errors.ShapelyError as error:
        raise ValueError(error) from error


def _sheet(path: Path, rows: Numbered) -> Sheet:
    sheet = Sheet.of(str(path), [record for _, record in rows])
    return replace(sheet, numbers=[number for number, _ in rows], spare=dict(sheet.columns))


def _known_columns(sheet: Sheet, table: str) -> Sheet:
    """Keep only the table's own columns, since map data has many unrelated properties."""
    names = tuple(map(squeeze, COLUMNS[table]))
    kept = [
        c for c in sheet.columns if squeeze(c[0]).startswith(names) and column_named(table, c[0])
    ]
    return replace(sheet, columns=kept)


def _kind(feature: Any) -> str | None:
    return (feature.get("geometry") or {}).get("type")


def _places(path: Path, features: list[Any]) -> Numbered:
    """Return a row for each place. A polygon is at its centroid, or else at a point inside it."""
    _refuse_others(path, features, "Point", "MultiPoint", *_POLYGONS, None)
    rows = []
    for number, feature in enumerate(features, 1):
        record = {
            key: value
            for key, value in (feature.get("properties") or {}).items()
            if (column_named("nodes", key) or ("id",))[0] in ("id", "through")
        }
        if "id" in feature and "id" not in map(squeeze, record):
            record["id"] = feature["id"]
        point = (feature.get("geometry") or {}).get("coordinates") or [None, None]
        if _kind(feature) in _POLYGONS:
            area = _shape(feature["geometry"])
            inside = area.centroid if area.intersects(area.centroid) else area.point_on_surface()
            point = inside.coords[0]
        elif _kind(feature) == "MultiPoint":
            if len(point) != 1:
                raise InputError(f"{path}, row {number}: holds several points; give one")
            point = point[0]
        rows.append((number, record | {"lon": point[0], "lat": point[1]}))
    return rows


def _closures(features: list[Any], table: str) -> Numbered:
    """Return rows placed by their geometry. A feature that names no event closes roads."""
    rows = []
    for number, feature in enumerate(features, 1):
        record, kind = dict(feature.get("properties") or {}), _kind(feature)
        if kind is None:
            rows.append((number, record))
            continue
        meant = {key: (column_named(table, key) or ("",))[0] for key in record}
        where = ("area", "lat", "lon", "x", "y", "from", "to")
        record = {key: value for key, value in record.items() if meant[key] not in where}
        if table == "events" and not any(squeeze(key) == "event" for key in record):
            record = {k: v for k, v in record.items() if k in ("road", "radius", "mode", "note")}
            record["event"] = "road_closed"
        points = feature["geometry"].get("coordinates")
        if kind in ("Point", "MultiPoint"):
            points = [points] if kind == "Point" else points
            rows += [(number, record | {"lon": point[0], "lat": point[1]}) for point in points]
        else:
            rows.append((number, record | {"area": _shape(feature["geometry"]).wkt}))
    return rows


def _roads(path: Path, features: list[Any]) -> Sheet:
    properties = [feature.get("properties") or {} for feature in features]
    if not any("highway" in facts for facts in properties):  # OSM's exports have points too
        _refuse_others(path, features, *_LINES)
    pairs = {(str(facts["u"]), str(facts["v"])) for facts in properties if {"u", "v"} <= {*facts}}
    rows, others = [], 0
    for number, (feature, facts) in enumerate(zip(features, properties), 1):
        if _kind(feature) not in _LINES:
            others += 1
            continue
        lines, record = feature["geometry"]["coordinates"], _road(facts, pairs)
        lines = [lines] if _kind(feature) == "LineString" else lines
        if len(lines) > 1 and any(record.get(k) is not None for k in ("from", "distance", "time")):
            cause = "has one distance, time or end for several lines"
            raise InputError(f"{path}, row {number}: {cause}")
        rows += [(number, record | {"geometry": to_wkt(line)}) for line in lines]
    if not rows:
        raise InputError(f"{path}: has no lines")
    whole = with_tags_read(_sheet(path, rows))
    sheet = _known_columns(whole, "roads")
    if "road_class" not in dict(sheet.columns):  # then keep columns that hint at closures
        unknown = [c for c in whole.columns if not column_named("roads", c[0])]
        doubtful = [column for column in unknown if suggests_closure(*column)]
        sheet = replace(sheet, columns=[*sheet.columns, *doubtful])
    note = f"{path}: left out {counted(others, 'feature')} other than lines."
    return replace(sheet, notes={**sheet.notes, **({"others": note} if others else {})})


def _road(facts: dict[str, Any], pairs: set[tuple[str, str]]) -> dict[str, Any]:
    """Return a line's properties as a road's columns. `pairs` has every line's `u` and `v`."""
    if english := facts.get("name:en") or facts.get("name_en"):
        facts = facts | {"alt_name": english}
    names = next((n for n in _DIRECTED if all(key in facts for key in list(n)[:2])), None)
    if names is None:
        return facts
    two_way = "u" in names and flags([facts.get("oneway")])[0][0] == 0
    if "u" in names and facts.get("from") is not None:  # OSMnx's undirected export
        names = {"travel_time": names["travel_time"]}
    elif two_way:
        two_way = (str(facts["v"]), str(facts["u"])) not in pairs
    return {names.get(key, key): fact for key, fact in facts.items()} | {"oneway": not two_way}


def _refuse_others(path: Path, features: list[Any], *kinds: str | None) -> None:
    wrong = [
        f"{path}, row {number}: its geometry is {kind or 'missing'}, not a {kinds[0]}"
        for number, kind in enumerate(map(_kind, features), 1)
        if kind not in kinds
    ]
    if wrong:
        raise InputError(*wrong[:200])
