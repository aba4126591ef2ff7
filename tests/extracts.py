"""Tiny invented road maps on the equator, where 0.01 degrees is `KM`."""

import json
from xml.sax.saxutils import quoteattr

import emlrp

KM = 1.1119508
SHORT = [(30, 0), (30.01, 0)]
LONG = [(30, 0), (30, 0.05), (30.01, 0.05), (30.01, 0)]
ROUND = 22 * KM  # there and back along LONG


def extract(path, *ways, nodes=None):
    """Write .osm XML. A way is its points and its tags; `nodes` gives tags by point."""
    nodes = nodes or {}
    points = dict.fromkeys([*(point for way, _ in ways for point in way), *nodes])
    ids = {point: number for number, point in enumerate(points, 1)}

    def tagged(tags):
        return "".join(f"<tag k={quoteattr(k)} v={quoteattr(v)}/>" for k, v in tags.items())

    parts = [
        f'<node id="{n}" lon="{x}" lat="{y}">{tagged(nodes.get((x, y), {}))}</node>'
        for (x, y), n in ids.items()
    ]
    for number, (way, tags) in enumerate(ways, 1):
        refs = "".join(f'<nd ref="{ids[point]}"/>' for point in way)
        parts.append(f'<way id="{number}">{refs}{tagged(tags)}</way>')
    path.write_text(f'<osm version="0.6">{"".join(parts)}</osm>', encoding="utf-8")
    return path


def two_ways(folder, tags):
    """An extract in which SHORT has these tags, and LONG is a secondary road."""
    return extract(folder / "roads.osm", (LONG, {"highway": "secondary"}), (SHORT, tags))


def line(points, **properties):
    shape = {"type": "LineString", "coordinates": points}
    return {"type": "Feature", "geometry": shape, "properties": properties}


def geojson(path, *features):
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def on_map(roads, **tables):
    """A case with a depot and a site at the two ends of SHORT."""
    base = {
        "depots": {"id": "A", "lon": 30, "lat": 0},
        "sites": {"id": "S", "lon": 30.01, "lat": 0, "demand": 1},
        "vehicles": {"id": "truck", "capacity": 9},
    }
    return emlrp.Instance.from_tables(**base | tables, roads=roads)
