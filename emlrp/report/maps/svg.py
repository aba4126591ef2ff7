"""A scene as inline SVG, which reads without scripts and gains zoom and hover with them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup

from emlrp.checker import Verdict
from emlrp.instance.parts import Floats
from emlrp.report.maps.scene import MARKS, Scene, halfway, scene_of
from emlrp.report.pages import asset, render
from emlrp.wording import listed

WIDTH = 20_000  # of the view, in whole units: fine enough to zoom in, and short to write
MOST_COURSE_POINTS = 200_000
MOST_ARROWS = 400


def map_assets() -> Markup:
    """The style and script that maps need. A page holds them once, after its last map."""
    return Markup("<style>{}</style><script>{}</script>").format(asset("map.css"), asset("map.js"))


def plan_map(verdict: Verdict, legend: bool = True, roads: bool = True) -> Markup:
    """A figure as wide as its parent, or nothing if the case cannot be mapped."""
    return scene_map(scene_of(verdict), legend, roads)


def scene_map(scene: Scene | None, legend: bool = True, roads: bool = True) -> Markup:
    if scene is None:
        return Markup()
    view = _View.around(scene)
    base = scene.base
    paths = {
        layer: "".join(_path(view.units(line)) for line in lines)
        for layer, lines in base.layers.items()
        if roads or layer in ("slowed", "closed")
    }
    marked = {mark.name for mark in scene.marks}  # the script labels those
    names = [label for label in base.names if roads and label.text not in marked]
    kinds = {mark.kind for mark in scene.marks}
    return render(
        "map.html",
        width=WIDTH,
        height=view.height,
        km_per_unit=1 / view.scale if scene.to_scale else 0,
        size=float(np.clip((120 / len(scene.marks)) ** 0.3, 0.42, 1.15)),
        slowed=paths.pop("slowed", ""),
        closed=paths.pop("closed", ""),
        layers=paths,
        barriers=[(label.text, view.units(label.point).tolist()) for label in base.barriers],
        names=[(label, view.units(label.point).tolist()) for label in names],
        credit=base.credit,
        courses=_courses(scene, view),
        marks=zip(scene.marks, view.units(np.array([mark.point for mark in scene.marks])).tolist()),
        legend=legend and {kind: scene.labels[kind] for kind in reversed(MARKS) if kind in kinds},
        dashes=scene.dashes,
        remark=_remark(scene),
    )


@dataclass(frozen=True)
class _View:
    centre: Floats
    scale: float
    height: int

    @classmethod
    def around(cls, scene: Scene) -> "_View":
        span = scene.high - scene.low
        across, down = span + 0.14 * (span.max() or 1)
        shape = float(np.clip(down / across, 0.45, 0.85))
        scale = WIDTH * min(1 / across, shape / down)
        return cls((scene.low + scene.high) / 2, scale, round(WIDTH * shape))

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


def _courses(scene: Scene, view: _View) -> list[dict[str, Any]]:
    stride = 1 + sum(len(course.points) for course in scene.courses) // MOST_COURSE_POINTS
    drawn = []
    for course in scene.courses:
        points = view.units(course.points)
        outward = points[: max(2, len(points) // 3)]
        arrow = _halfway(outward) if len(scene.courses) <= MOST_ARROWS else None
        if len(points) > 4 * len(course.trip.places):
            points = np.vstack([points[::stride], points[-1:]])
        drawn.append(course._asdict() | {"path": _path(points), "arrow": arrow})
    return drawn


def _remark(scene: Scene) -> str:
    sketch = "" if scene.to_scale else "A diagram, not to scale: the case has no coordinates. "
    missing = (
        f"Not drawn, for want of a position: {listed(scene.unplaced)}." if scene.unplaced else ""
    )
    return sketch + missing
