"""Map features as tables: points and polygons as places, lines as roads, any as closures."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from emlrp.errors import InputError
from emlrp.instance.cells import flags
from emlrp.instance.headers import column_named, squeeze
from emlrp.instance.network.graphs import in_degrees
from emlrp.instance.network.polylines import to_wkt
from emlrp.instance.network.tags import with_tags_read
from emlrp.instance.qualifiers import suggests_closure
from emlrp.instance.schema import COLUMNS
from emlrp.instance.sheet import Sheet
from emlrp.io.geodata import in_longitude_and_latitude
from emlrp.wording import counted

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
    """The features of a collection, a feature or a bare geometry, in longitude and latitude."""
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
    """A table from GeoJSON features. Raises `InputError` if their geometry does not suit it."""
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
    """The polygons of some features, or else their lines, as one WKT text."""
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
    """Map data has many properties of its own, such as `source`, or `length` in any unit."""
    names = tuple(map(squeeze, COLUMNS[table]))
    kept = [
        c for c in sheet.columns if squeeze(c[0]).startswith(names) and column_named(table, c[0])
    ]
    return replace(sheet, columns=kept)


def _kind(feature: Any) -> str | None:
    return (feature.get("geometry") or {}).get("type")


def _places(path: Path, features: list[Any]) -> Numbered:
    """A polygon stands at its centroid, or at a point inside it if that lies outside."""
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
    """The geometry says where. A polygon or line that names no event closes roads."""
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
    if "road_class" not in dict(sheet.columns):  # kept, so that the case refuses them
        unknown = [c for c in whole.columns if not column_named("roads", c[0])]
        doubtful = [column for column in unknown if suggests_closure(*column)]
        sheet = replace(sheet, columns=[*sheet.columns, *doubtful])
    note = f"{path}: left out {counted(others, 'feature')} other than lines."
    return replace(sheet, notes={**sheet.notes, **({"others": note} if others else {})})


def _road(facts: dict[str, Any], pairs: set[tuple[str, str]]) -> dict[str, Any]:
    """A line's properties. `pairs` has the `u` and `v` of every line in the file."""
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
