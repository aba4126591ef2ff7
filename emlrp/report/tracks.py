"""A plan for a phone or a GPS receiver, as GPX 1.1 or KML 2.2."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from emlrp.checker import Verdict
from emlrp.report.days import visits
from emlrp.report.directions import LegDirections, Point, TripDirections, directions
from emlrp.report.headline import amounts
from emlrp.report.maps.scene import depot_colours
from emlrp.result import Result

_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_NamedPoint = tuple[str, str, Point]  # its name, description and position


def write_gpx(result: Result, path: Path) -> None:
    """Write a waypoint for each stop and avoided road, and a track for each trip."""
    verdict = result.checked
    trips = directions(verdict)
    root = Element("gpx", version="1.1", creator="emlrp", xmlns="http://www.topografix.com/GPX/1/1")
    _add(SubElement(root, "metadata"), name=result.name, desc=verdict.instance.map_credit)
    for name, text, (lon, lat) in _waypoints(verdict, trips):
        _add(SubElement(root, "wpt", lat=f"{lat:.7f}", lon=f"{lon:.7f}"), name=name, desc=text)
    for trip in trips:
        track = SubElement(root, "trk")
        _add(track, name=trip.label, desc="\n".join(map(_described, trip.legs)))
        for leg in trip.legs:
            segment = SubElement(track, "trkseg")
            for lon, lat in leg.line:
                SubElement(segment, "trkpt", lat=f"{lat:.7f}", lon=f"{lon:.7f}")
    _write(root, path)


def write_kml(result: Result, path: Path) -> None:
    """Write a placemark for each stop and avoided road, and a folder of legs for each trip."""
    verdict = result.checked
    trips, colours = directions(verdict), depot_colours(verdict)
    spaces = {
        "xmlns": "http://www.opengis.net/kml/2.2",
        "xmlns:atom": "http://www.w3.org/2005/Atom",
    }
    root = Element("kml", spaces)
    document = SubElement(root, "Document")
    _add(document, name=result.name)
    _add(SubElement(document, "atom:author"), **{"atom:name": "emlrp"})
    _add(document, description=verdict.instance.map_credit)
    for name, text, point in _waypoints(verdict, trips):
        _add(SubElement(_placemark(document, name, text), "Point"), coordinates=_pairs([point]))
    for trip, checked in zip(trips, verdict.ledger.trips):
        folder, rgb = SubElement(document, "Folder"), colours[checked.depot][1:]
        _add(folder, name=trip.label)
        for leg in (leg for leg in trip.legs if len(leg.line) > 1):
            mark = _placemark(folder, f"{leg.origin} to {leg.destination}", _described(leg))
            style = SubElement(SubElement(mark, "Style"), "LineStyle")
            _add(style, color=f"ff{rgb[4:]}{rgb[2:4]}{rgb[:2]}".lower(), width="4")
            _add(SubElement(mark, "LineString"), tessellate="1", coordinates=_pairs(list(leg.line)))
    _write(root, path)


def _waypoints(verdict: Verdict, trips: list[TripDirections]) -> Iterator[_NamedPoint]:
    instance = verdict.instance
    facts: dict[int, list[str]] = {}
    for trip in verdict.ledger.trips:
        facts.setdefault(trip.depot, []).append(f"{trip.label} loads {amounts(verdict, trip.load)}")
        for place, _, load in visits(trip):
            said = f"{trip.label} brings {amounts(verdict, load) or 'nothing'}"
            facts.setdefault(place, []).append(said)
    names, points = (
        [*instance.depots.names, *instance.sites.names],
        np.asarray(instance.coordinates),
    )
    for place in sorted(facts):
        if np.isfinite(points[place]).all():
            yield names[place], "\n".join(facts[place]), (points[place, 0], points[place, 1])
    for road in dict.fromkeys(a for trip in trips for leg in trip.legs for a in leg.avoided):
        if road.point:
            yield f"{road.cause.upper()}: {road.road}", "The routes keep off this road.", road.point


def _described(leg: LegDirections) -> str:
    return "\n".join([f"{leg.origin} to {leg.destination}:", *(f"{s}." for s in leg.sentences())])


def _placemark(parent: Element, name: str, text: str) -> Element:
    """Add a placemark. Its text is escaped as HTML too, since viewers render it as such."""
    from html import escape

    mark = SubElement(parent, "Placemark")
    _add(mark, name=name, description=escape(text, quote=False).replace("\n", "<br/>"))
    return mark


def _pairs(points: list[Point]) -> str:
    return " ".join(f"{lon:.7f},{lat:.7f}" for lon, lat in points)


def _add(parent: Element, **texts: str) -> None:
    for tag, text in texts.items():
        if text:
            SubElement(parent, tag).text = _NOT_XML.sub(" ", text)


def _write(root: Element, path: Path) -> None:
    ElementTree.indent(root, "")
    ElementTree.ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)
