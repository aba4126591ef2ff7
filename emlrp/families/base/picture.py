"""A family's plan as marks and lines, for the shared maps and for GeoJSON."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from emlrp.instance import Instance
from emlrp.instance.parts import Bools
from emlrp.report.geojson import feature
from emlrp.report.maps.ground import ground_of, trip_line
from emlrp.report.maps.scene import COLOURS, DASHES, MARKS, Course, Mark, Scene, staged


class Spot(NamedTuple):
    """How one depot or site is shown."""

    kind: str  # a key of MARKS
    facts: list[str]
    depot: int = -1  # whose colour it has


class Way(NamedTuple):
    vehicle: str
    row: int  # of the vehicles table, whose network it follows
    places: list[int]
    facts: list[str]


@dataclass(frozen=True, eq=False)
class Picture:
    instance: Instance
    coloured: Bools  # the depots that have a colour
    spots: list[Spot]  # one for each place
    ways: list[Way] = field(default_factory=list)
    labels: dict[str, str] = field(default_factory=dict)  # for the legend, by kind of mark

    def scene(self) -> Scene | None:
        instance, ground = self.instance, ground_of(self.instance)
        if ground is None:
            return None
        depots = np.flatnonzero(self.coloured).tolist()
        colours = {depot: COLOURS[rank % len(COLOURS)] for rank, depot in enumerate(depots)}
        rows = dict.fromkeys(way.row for way in self.ways)
        dashes = {row: DASHES[rank % len(DASHES)] for rank, row in enumerate(rows)}
        marks = [
            Mark(spot.kind, point, name, spot.facts, colours.get(spot.depot, "#55636C"), place)
            for place, (spot, point, name) in enumerate(
                zip(self.spots, ground.places, self._names())
            )
        ]
        courses = [
            Course(way, ground.line(way), way.facts, marks[way.places[0]].colour, dashes[way.row])
            for way in self.ways
        ]
        named = {instance.vehicles.ids[row]: dash for row, dash in dashes.items()}
        return staged(instance, ground, marks, courses, named, MARKS | self.labels)

    def features(self) -> list[dict[str, Any]]:
        instance, labels = self.instance, MARKS | self.labels
        ids, depots = (*instance.depots.ids, *instance.sites.ids), len(instance.depots)
        points = np.asarray(instance.coordinates)
        found = []
        for place, (spot, name) in enumerate(zip(self.spots, self._names())):
            kind = "depot" if place < depots else "site"
            about: dict[str, Any] = {kind: ids[place], "name": name, "state": labels[spot.kind]}
            found.append(feature(kind, points[place], about | {"facts": spot.facts}))
        for way in self.ways:
            about = {"vehicle": way.vehicle, "facts": way.facts}
            found.append(feature("trip", trip_line(instance, way), about))
        return found

    def _names(self) -> tuple[str, ...]:
        return (*self.instance.depots.names, *self.instance.sites.names)
