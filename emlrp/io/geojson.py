"""GeoJSON: points as depots, sites or nodes, and lines as roads."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from emlrp.errors import InputError
from emlrp.instance.cells import text_of
from emlrp.instance.headers import column_named, squeeze
from emlrp.instance.network.graphs import in_degrees
from emlrp.instance.network.polylines import to_wkt
from emlrp.instance.schema import TABLES
from emlrp.instance.sheet import Sheet

# Exports that list each direction of a street as a line of its own: OSMnx, and TNTP.
_DIRECTED = (
    {"u": "from", "v": "to", "travel_time": "time (s)"},
    {"init_node": "from", "term_node": "to", "free_flow_time": "time"},
)
Numbered = list[tuple[int, dict[str, Any]]]


def geojson_sheet(path: Path, data: dict[str, Any], table: str) -> Sheet:
    try:
        crs = (data.get("crs") or {}).get("properties", {}).get("name", "4326")
        if not in_degrees(crs):
            raise InputError(f"{path}: is projected ({crs}); save it in longitude and latitude")
        features = [data] if data["type"] == "Feature" else data["features"]
        rows = (_lines if table == "roads" else _points)(path, features)
    except InputError:
        raise
    except (KeyError, TypeError, AttributeError, IndexError, ValueError) as error:
        raise InputError(f"{path}: is not a well-formed GeoJSON FeatureCollection") from error
    sheet = Sheet.of(str(path), [record for _, record in rows])
    # Map data has many properties of its own, such as `source`, or `length` in any unit.
    used = [
        (header, cells)
        for header, cells in sheet.columns
        if table != "roads" or squeeze(header).startswith(tuple(TABLES[table]))
        if column_named(table, header) or table != "roads"
    ]
    return replace(sheet, columns=used, numbers=[n for n, _ in rows], spare=dict(sheet.columns))


def _points(path: Path, features: list[Any]) -> Numbered:
    _refuse_others(path, features, "Point", "MultiPoint", None)
    rows = []
    for number, feature in enumerate(features, 1):
        record = {
            key: value
            for key, value in (feature.get("properties") or {}).items()
            if not column_named("nodes", key) or _named(key) in ("id", "through")
        }
        if "id" in feature and "id" not in map(squeeze, record):
            record["id"] = feature["id"]
        shape = feature.get("geometry") or {}
        point = shape.get("coordinates") or [None, None]
        if shape.get("type") == "MultiPoint":
            if len(point) != 1:
                raise InputError(f"{path}, row {number}: holds several points; give one")
            point = point[0]
        rows.append((number, record | {"lon": point[0], "lat": point[1]}))
    return rows


def _named(key: str) -> str:
    return (column_named("nodes", key) or ("",))[0]


def _lines(path: Path, features: list[Any]) -> Numbered:
    _refuse_others(path, features, "LineString", "MultiLineString")
    properties = [feature.get("properties") or {} for feature in features]
    lettered = any(facts.get("oneway") == "B" or "fclass" in facts for facts in properties)
    rows = []
    for number, (feature, facts) in enumerate(zip(features, properties), 1):
        shape = feature["geometry"]
        lines = [shape["coordinates"]] if shape["type"] == "LineString" else shape["coordinates"]
        record, reverse = _road(facts, lettered)
        if len(lines) > 1 and any(
            record.get(key) is not None for key in ("from", "distance", "time")
        ):
            raise InputError(
                f"{path}, row {number}: has one distance, time or end for several lines"
            )
        for line in lines:
            rows.append((number, record | {"geometry": to_wkt(line[::-1] if reverse else line)}))
    return rows


def _road(facts: dict[str, Any], lettered: bool) -> tuple[dict[str, Any], bool]:
    """A line's properties, and whether it is one-way against the order of its points."""
    for names in _DIRECTED:
        if all(key in facts for key in list(names)[:2]):
            return {names.get(key, key): fact for key, fact in facts.items()} | {"oneway": 1}, False
    oneway = text_of(facts.get("oneway"))
    if lettered and oneway in ("B", "F", "T"):  # Geofabrik: both ways, forward, towards the start
        return facts | {"oneway": oneway != "B"}, oneway == "T"
    return (facts | {"oneway": True}, True) if oneway == "-1" else (facts, False)


def _refuse_others(path: Path, features: list[Any], *kinds: str | None) -> None:
    found = [(feature.get("geometry") or {}).get("type") for feature in features]
    wrong = [
        f"{path}, row {number}: its geometry is {kind or 'missing'}, not a {kinds[0]}"
        for number, kind in enumerate(found, 1)
        if kind not in kinds
    ]
    if wrong:
        raise InputError(*wrong[:200])
