"""The lines that roads follow on the ground, and spatial queries on them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from emlrp.instance.geometry import EARTH_RADIUS, apart
from emlrp.instance.parts import Bools, Floats, Ints

_LINESTRING, _MULTILINESTRING = 1, 5  # shapely's type ids
_MOST_LATITUDE = 89.0  # Mercator's projection has no poles


def from_wkt(texts: Any) -> Any:
    """Return a shapely line for each text, or None where the text is not one line."""
    import shapely

    with np.errstate(invalid="ignore"):
        lines = shapely.from_wkt(texts, on_invalid="ignore")
    kind = shapely.get_type_id(lines)
    single = (kind == _MULTILINESTRING) & (shapely.get_num_geometries(lines) == 1)
    lines[single] = shapely.get_geometry(lines[single], 0)
    lines[~(single | (kind == _LINESTRING)) | shapely.is_empty(lines)] = None
    return lines


def to_wkt(vertices: Sequence[Sequence[float]]) -> str:
    """Return a line as well-known text."""
    return f"LINESTRING ({', '.join(f'{vertex[0]} {vertex[1]}' for vertex in vertices)})"


def wrapped(degrees: Any) -> Any:
    """Wrap longitudes, or differences between them, to the range -180 to 180."""
    return np.where(np.abs(degrees) > 180, (degrees + 180) % 360 - 180, degrees)


@dataclass(frozen=True, eq=False)
class Polylines:
    """Road r passes `vertices[offsets[r] : offsets[r + 1]]`: at least two, NaN if unknown.

    A position on a road is a share of its length, from 0 at its tail to 1 at its head.
    """

    vertices: Floats
    offsets: Ints
    geographic: bool
    drawn: Bools  # by road: it has a geometry, and is not just assumed to run straight

    def __getstate__(self) -> dict[str, Any]:
        """Leave out shapely's objects, which are quicker to build again than to pickle."""
        kept = {field.name for field in fields(self)} | {"along", "length"}
        return {name: value for name, value in vars(self).items() if name in kept}

    @cached_property
    def road(self) -> Ints:
        """Each vertex's road."""
        return np.repeat(np.arange(len(self.offsets) - 1), np.diff(self.offsets))

    @cached_property
    def along(self) -> Floats:
        """Kilometres to each vertex, along all roads laid end to end."""
        return self._cumulative(apart(self.vertices[:-1], self.vertices[1:], self.geographic))

    @cached_property
    def length(self) -> Floats:
        return self.along[self.offsets[1:] - 1] - self.along[self.offsets[:-1]]

    @cached_property
    def placed(self) -> Bools:
        """By road: its position is known."""
        east = self.vertices[:, 0]
        return ~np.isnan(east[self.offsets[:-1]] + east[self.offsets[1:] - 1])

    def share(self, vertex: Ints) -> Floats:
        """Return how far along its road each vertex lies."""
        road = self.road[vertex]
        covered = self.along[vertex] - self.along[self.offsets[road]]
        return covered / np.maximum(self.length[road], 1e-12)

    def point(self, road: Ints, share: Floats) -> Floats:
        """Return the point that lies at a share of each road's length."""
        first, last = self.offsets[road], self.offsets[road + 1] - 1
        at = self.along[first] + share * self.length[road]
        before = np.clip(np.searchsorted(self.along, at, "right") - 1, first, last - 1)
        step = np.maximum(self.along[before + 1] - self.along[before], 1e-12)
        start, gap = self.vertices[before], self.vertices[before + 1] - self.vertices[before]
        part = ((at - self.along[before]) / step)[:, None]
        return wrapped(start + part * wrapped(gap)) if self.geographic else start + part * gap

    def line(self, road: int, start: float = 0, end: float = 1) -> Floats:
        """Return the part of a road between two shares of its length, in that direction."""
        if start > end:
            return self.line(road, end, start)[::-1]
        vertex = np.arange(self.offsets[road], self.offsets[road + 1])
        if (start, end) == (0, 1):
            return self.vertices[vertex]
        share = self.share(vertex)
        ends = self.point(np.array([road, road]), np.array([start, end]))
        return np.vstack([ends[0], self.vertices[vertex[(start < share) & (share < end)]], ends[1]])

    def projected(self, points: Floats) -> Floats:
        """Project points onto the plane of `shapes`.

        Degrees take Mercator's projection, which keeps angles, so that the nearest point on the
        plane is the nearest on the ground. It is centred on the roads, so that it is continuous
        across the 180th meridian.
        """
        if not self.geographic:
            return points
        east = np.radians(wrapped(points[:, 0] - self._meridian))
        latitude = np.radians(np.clip(points[:, 1], -_MOST_LATITUDE, _MOST_LATITUDE))
        return EARTH_RADIUS * np.column_stack([east, np.arcsinh(np.tan(latitude))])

    def scale(self, points: Floats) -> Floats:
        """Return the length on the plane of one kilometre on the ground, at each point."""
        if not self.geographic:
            return np.ones(len(points))
        return 1 / np.cos(np.radians(np.minimum(np.abs(points[:, 1]), _MOST_LATITUDE)))

    @cached_property
    def shapes(self) -> Any:
        """Each road as a shapely line on the plane, or None where its position is unknown."""
        import shapely

        shapes, known = np.full(len(self.placed), None), self.placed[self.road]
        if known.any():
            shapely.linestrings(self._plane[known], indices=self.road[known], out=shapes)
        return shapes

    def share_of(self, road: Ints, points: Any) -> Floats:
        """Return where each road comes nearest to a shapely point on the plane."""
        import shapely

        return self.share_after(road, shapely.line_locate_point(self.shapes[road], points))

    def share_after(self, road: Ints, covered: Floats) -> Floats:
        """Return the share of each road within a length on the plane, from its tail."""
        first, last = self.offsets[road], self.offsets[road + 1] - 1
        on_plane = self._along_plane
        at = np.clip(on_plane[first] + covered, on_plane[first], on_plane[last])
        km = np.interp(at, on_plane, self.along) - self.along[first]
        return np.clip(km / np.maximum(self.length[road], 1e-12), 0, 1)

    def within(self, points: Floats, km: float) -> tuple[Ints, Ints, Floats, Floats]:
        """Find each pair of a point and a road within `km` of it.

        Returns the point, the road, the share at which the road is nearest, and the distance.
        """
        import shapely

        targets, scale = shapely.points(self.projected(points)), self.scale(points)
        point, road = self.tree.query(targets, "dwithin", distance=km * scale)
        away = shapely.distance(targets[point], self.shapes[road]) / scale[point]
        return point, road, self.share_of(road, targets[point]), away

    @cached_property
    def tree(self) -> Any:
        """An R-tree of `shapes`."""
        import shapely

        return shapely.STRtree(self.shapes)

    @cached_property
    def _meridian(self) -> float:
        return float(self.vertices[self.offsets[self.placed.argmax()], 0])

    @cached_property
    def _plane(self) -> Floats:
        return self.projected(self.vertices)

    @cached_property
    def _along_plane(self) -> Floats:
        return self._cumulative(np.hypot(*np.diff(self._plane, axis=0).T))

    def _cumulative(self, steps: Floats) -> Floats:
        steps = np.nan_to_num(steps)
        steps[self.offsets[1:-1] - 1] = 1  # a gap keeps one road's end from the next one's start
        return np.concatenate([[0], np.cumsum(steps)])
