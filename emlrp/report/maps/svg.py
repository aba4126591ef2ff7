"""A scene as inline SVG, which reads without scripts and gains zoom and search with them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from markupsafe import Markup

from emlrp.checker.ledger import Trip
from emlrp.instance.parts import Floats
from emlrp.report.days import visits
from emlrp.report.maps.ground import MappedTrip
from emlrp.report.maps.scene import COLOURS, DASHES, MARKS, Scene, TripLine, halfway
from emlrp.report.pages import asset, render
from emlrp.wording import listed

WIDTH = 20_000  # of the view, in whole units: fine enough to zoom in, and short to write
MOST_LINE_POINTS = 200_000
MOST_ARROWS = 400


def map_assets() -> Markup:
    """Return the style and script that maps need. A page holds them once, after its last map."""
    return Markup("<style>{}</style><script>{}</script>").format(asset("map.css"), asset("map.js"))


def scene_map(scene: Scene | None, roads: bool = True, main: bool = False) -> Markup:
    """Return a map as an HTML figure that is as wide as its parent.

    Args:
        scene: What to draw. None gives an empty string.
        roads: Whether to draw the open roads, water and place names.
        main: Whether this is the page's one main map, whose base `vehicle_maps` reuses.
    """
    if scene is None:
        return Markup()
    view = _View.around(scene.low, scene.high)
    paths = {
        layer: "".join(_path(view.units(line)) for line in lines)
        for layer, lines in scene.base.layers.items()
        if roads or layer in ("slowed", "closed")
    }
    if not roads:
        scene = replace(scene, base=scene.base._replace(names=[]))
    return _figure(scene, view, paths, legend=_legend(scene), main=main, remark=_remark(scene))


def day_map(scene: Scene) -> Markup:
    """Return a map of one day, which reuses the base of the page's main map."""
    view = _View.around(scene.low, scene.high)
    return _figure(scene, view, {}, legend=_legend(scene), base=view.transform_from(view))


def _legend(scene: Scene) -> dict[str, str]:
    kinds = {mark.kind for mark in scene.marks}
    return {kind: scene.labels[kind] for kind in reversed(MARKS) if kind in kinds}


def vehicle_maps(scene: Scene) -> dict[str, Markup]:
    """Return a fixed map of each vehicle's trips, for a page whose main map shows `scene`."""
    whole, by_place = _View.around(scene.low, scene.high), {m.place: m for m in scene.marks}
    trips: dict[str, list[TripLine]] = {}
    for trip_line in scene.trip_lines:
        trips.setdefault(trip_line.trip.vehicle, []).append(trip_line)
    maps = {}
    for vehicle, own in trips.items():
        points = np.vstack([trip_line.points for trip_line in own])
        view = _View.around(points.min(axis=0), points.max(axis=0), tallest=0.6, margin=0.2)
        places = dict.fromkeys(place for trip_line in own for place in trip_line.trip.places)
        marks = [
            mark._replace(
                facts=[], kind="served" if mark.kind == "short" else mark.kind, colour="#55636C"
            )
            for place in places
            if (mark := by_place.get(place))
        ]
        trip_lines = [
            trip_line._replace(
                facts=[], colour=COLOURS[n % len(COLOURS)], dash=DASHES[n % len(DASHES)]
            )
            for n, trip_line in enumerate(own)
        ]
        part = replace(scene, marks=marks[::-1], trip_lines=trip_lines)
        maps[vehicle] = _figure(part, view, {}, fixed=True, base=view.transform_from(whole))
    return maps


def _figure(scene: Scene, view: "_View", paths: dict[str, str], **options: Any) -> Markup:
    """Draw a scene. `base` transforms the main map's base, and a `fixed` map has no controls."""

    def placed(things: Iterable[Any]) -> list[tuple[Any, list[int]]]:
        pairs = ((thing, view.units(thing.point).tolist()) for thing in things)
        return [
            (thing, [x, y]) for thing, (x, y) in pairs if 0 <= x <= WIDTH and 0 <= y <= view.height
        ]

    marked = {mark.name for mark in scene.marks}  # the script labels those
    points = view.units(np.array([mark.point for mark in scene.marks]).reshape(-1, 2))
    return render(
        "map.html",
        width=WIDTH,
        height=view.height,
        km_per_unit=1 / view.scale if scene.to_scale else 0,
        size=float(np.clip((120 / max(len(scene.marks), 1)) ** 0.3, 0.42, 1.15)),
        colours=COLOURS,
        slowed=paths.pop("slowed", ""),
        closed=paths.pop("closed", ""),
        layers=paths,
        weak="".join(_path(view.units(line)) for line in scene.weak_roads),
        barriers=[(label.text, point) for label, point in placed(scene.base.barriers)],
        names=placed(label for label in scene.base.names if label.text not in marked),
        credit=scene.base.credit,
        trip_lines=_trip_lines(scene, view),
        marks=zip(scene.marks, points.tolist()),
        dashes=scene.dashes,
        **{"legend": {}, "main": False, "fixed": False, "base": "", "remark": ""} | options,
    )


@dataclass(frozen=True)
class _View:
    """The part of a scene that a map shows, and the map units in one unit of the scene."""

    centre: Floats
    scale: float
    height: int

    @classmethod
    def around(
        cls, low: Floats, high: Floats, tallest: float = 0.85, margin: float = 0.14
    ) -> "_View":
        across, down = high - low + margin * ((high - low).max() or 1)
        shape = float(np.clip(down / across, 0.45, tallest))
        scale = WIDTH * min(1 / across, shape / down)
        return cls((low + high) / 2, scale, round(WIDTH * shape))

    def transform_from(self, other: "_View") -> str:
        """Return the SVG transform that takes the other view's units to this one's."""
        factor, (x, y) = self.scale / other.scale, self.units(other.centre)
        return f"translate({x} {y})scale({factor:.7g})translate({-WIDTH / 2} {-other.height / 2})"

    def units(self, points: Floats) -> Any:
        shifted = (points - self.centre) * [self.scale, -self.scale] + [WIDTH / 2, self.height / 2]
        return np.nan_to_num(shifted, nan=-1e9).round().astype(np.int64)


def _path(points: Any) -> str:
    steps = np.diff(points, axis=0)
    steps = steps[steps.any(axis=1)].ravel().tolist() or [0, 0]
    return f"M{points[0, 0]} {points[0, 1]}l{' '.join(map(str, steps))}".replace(" -", "-")


def _halfway(points: Any) -> tuple[list[int], int]:
    middle, heading = halfway(points)
    return [*map(round, middle)], round(heading)


def _trip_lines(scene: Scene, view: _View) -> list[dict[str, Any]]:
    stride = 1 + sum(len(trip_line.points) for trip_line in scene.trip_lines) // MOST_LINE_POINTS
    drawn = []
    for trip_line in scene.trip_lines:
        points = view.units(trip_line.points)
        outward = points[: max(2, len(points) // 3)]
        arrow = _halfway(outward) if len(scene.trip_lines) <= MOST_ARROWS else None
        if len(points) > 4 * len(trip_line.trip.places):
            points = np.vstack([points[::stride], points[-1:]])
        extra = {"path": _path(points), "arrow": arrow, "stops": _stops(trip_line.trip)}
        drawn.append(trip_line._asdict() | extra)
    return drawn


def _stops(trip: MappedTrip) -> list[int]:
    """Return the places at which a trip calls. A supply line ends at its one stop."""
    if isinstance(trip, Trip):
        return [visit.place for visit in visits(trip)]
    return trip.places[1:-1] or trip.places[1:]


def _remark(scene: Scene) -> str:
    sketch = "" if scene.to_scale else "A diagram, not to scale: the case has no coordinates. "
    missing = (
        f"Not drawn, since they have no position: {listed(scene.unplaced)}."
        if scene.unplaced
        else ""
    )
    return sketch + missing
