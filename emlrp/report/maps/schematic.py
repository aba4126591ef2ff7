"""A plan of coverage, layout or two echelons as places and lines, for maps and GeoJSON."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from emlrp.instance import Instance
from emlrp.instance.parts import Bools
from emlrp.report.geojson import feature
from emlrp.report.maps.ground import ground_of, trip_line
from emlrp.report.maps.scene import COLOURS, DASHES, MARKS, Mark, Scene, TripLine, build_scene


class Place(NamedTuple):
    """How one depot or site is shown."""

    kind: str  # a key of MARKS
    facts: list[str]
    depot: int = -1  # whose colour it has


class Line(NamedTuple):
    """How one trip or shipment is shown."""

    vehicle: str
    row: int  # of the vehicles table, whose network it follows
    places: list[int]
    facts: list[str]


@dataclass(frozen=True, eq=False)
class PlanMap:
    """What a map shows of a plan, by rows of the case's tables."""

    instance: Instance
    coloured: Bools  # the depots that have a colour
    places: list[Place]  # one for each place
    lines: list[Line] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)  # for the legend, by kind of mark

    def scene(self) -> Scene | None:
        """Return the map, or None if the case gives nothing to place things by."""
        instance, ground = self.instance, ground_of(self.instance)
        if ground is None:
            return None
        depots = np.flatnonzero(self.coloured).tolist()
        colours = {depot: COLOURS[rank % len(COLOURS)] for rank, depot in enumerate(depots)}
        rows = dict.fromkeys(line.row for line in self.lines)
        dashes = {row: DASHES[rank % len(DASHES)] for rank, row in enumerate(rows)}
        marks = [
            Mark(shown.kind, point, name, shown.facts, colours.get(shown.depot, "#55636C"), place)
            for place, (shown, point, name) in enumerate(
                zip(self.places, ground.places, self._names())
            )
        ]
        trip_lines = [
            TripLine(
                line, ground.line(line), line.facts, marks[line.places[0]].colour, dashes[line.row]
            )
            for line in self.lines
        ]
        named = {instance.vehicles.ids[row]: dash for row, dash in dashes.items()}
        return build_scene(instance, ground, marks, trip_lines, named, MARKS | self.labels)

    def features(self) -> list[dict[str, Any]]:
        """Return the GeoJSON features."""
        instance, labels = self.instance, MARKS | self.labels
        ids, depots = (*instance.depots.ids, *instance.sites.ids), len(instance.depots)
        points = np.asarray(instance.coordinates)
        found = []
        for place, (shown, name) in enumerate(zip(self.places, self._names())):
            kind = "depot" if place < depots else "site"
            about: dict[str, Any] = {kind: ids[place], "name": name, "state": labels[shown.kind]}
            found.append(feature(kind, points[place], about | {"facts": shown.facts}))
        for line in self.lines:
            about = {"vehicle": line.vehicle, "facts": line.facts}
            found.append(feature("trip", trip_line(instance, line), about))
        return found

    def _names(self) -> tuple[str, ...]:
        return (*self.instance.depots.names, *self.instance.sites.names)
