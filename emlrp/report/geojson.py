"""A plan as GeoJSON: a point for each depot and site, and a line for each trip and closed road."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from emlrp.checker import Verdict
from emlrp.instance.parts import Floats
from emlrp.report import days, tables
from emlrp.report.maps.ground import trip_line
from emlrp.report.record import FORMAT, dumps
from emlrp.result import Result
from emlrp.wording import plain

Feature = dict[str, Any]
_FLAT = "Coordinates are the case's own x and y, not longitude and latitude."


def plan_features(verdict: Verdict) -> list[Feature]:
    """Return the features of a routing plan."""
    return [*_depots(verdict), *_sites(verdict), *_trips(verdict), *_closed_roads(verdict)]


def write_features(result: Result, features: list[Feature], path: Path) -> None:
    notes = (
        [*result.notes]
        if result.instance and result.instance.geographic
        else [_FLAT, *result.notes]
    )
    head = {"type": "FeatureCollection", "format": FORMAT, "name": result.name, "notes": notes}
    path.write_text(dumps(head | {"features": features}) + "\n", encoding="utf-8")


def feature(kind: str, points: Floats, properties: dict[str, Any]) -> Feature:
    """Return a GeoJSON feature. One with no position has its properties but no geometry."""
    shape = "Point" if points.ndim == 1 else "LineString"
    placed = len(points) > 1 and np.isfinite(points).all()
    geometry = {"type": shape, "coordinates": points.round(7).tolist()} if placed else None
    return {"type": "Feature", "properties": properties | {"kind": kind}, "geometry": geometry}


def _depots(verdict: Verdict) -> Iterator[Feature]:
    header, rows = tables.depots(verdict)
    for row, point in zip(rows, np.asarray(verdict.instance.coordinates)):
        yield feature("depot", point, dict(zip(header, row)))


def _sites(verdict: Verdict) -> Iterator[Feature]:
    instance, ledger = verdict.instance, verdict.ledger
    reasons: dict[str, dict[str, None]] = {}
    for line in verdict.unmet:
        reasons.setdefault(line.site, {})[line.reason] = None
    points = np.asarray(instance.coordinates)[len(instance.depots) :]
    for site, (name, point) in enumerate(zip(instance.sites.ids, points)):
        visited = ledger.received[site].any()
        properties = {
            "site": name,
            "name": instance.sites.names[site],
            "last_arrival": float(ledger.last_arrival[site]) if visited else None,
            "reason": "; ".join(reasons.get(name, ())) or None,
        }
        for label, figures in (("delivered", ledger.received), ("unmet", ledger.unmet)):
            pairs = zip(instance.items.ids, figures[site])
            properties |= {f"{label} {item}": plain(quantity) for item, quantity in pairs}
        yield feature("site", point, properties)


def _trips(verdict: Verdict) -> Iterator[Feature]:
    instance = verdict.instance
    for trip in verdict.ledger.real_trips:
        properties = {
            "vehicle": trip.vehicle,
            "trip": trip.number,
            "depot": instance.depots.ids[trip.depot],
            "sites": [instance.sites.ids[site] for site in trip.sites],
            "departure": trip.departure,
            "back": trip.back,
            "distance": trip.distance,
        }
        if (day := days.day_of(trip)) is not None:
            ids, places = instance.depots.ids, (visit.place for visit in days.visits(trip))
            properties |= {"day": day + 1, "to_depots": [ids[p] for p in places if p < len(ids)]}
        yield feature("trip", trip_line(instance, trip), properties)


def _closed_roads(verdict: Verdict) -> Iterator[Feature]:
    if roads := verdict.instance.roads:
        sections = roads.restrictions()
        for road, start, end, _ in zip(*sections.where(np.isinf(sections.factor))):
            ends = {"from": roads.nodes[roads.tail[road]], "to": roads.nodes[roads.head[road]]}
            line = roads.polylines.line(road, start, end)
            yield feature("closed road", line, ends | {"name": roads.label(road)})
