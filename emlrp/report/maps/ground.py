"""Projects a case onto a plane, and makes its base map of roads, water and place names."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from emlrp.checker.replanned.trips import leg_lines, leg_paths
from emlrp.instance import Instance
from emlrp.instance.geometry import EARTH_RADIUS
from emlrp.instance.network.linked import LinkedNetwork
from emlrp.instance.parts import Floats, Ints

MOST_DIAGRAM_NODES = 300


class MappedTrip(Protocol):
    """What a map needs to know of a trip."""

    @property
    def vehicle(self) -> str: ...
    @property
    def row(self) -> int: ...
    @property
    def places(self) -> list[int]: ...


def trip_line(instance: Instance, trip: MappedTrip) -> Floats:
    """Return a trip's line in the case's coordinates: along roads, or else straight."""
    assert instance.coordinates is not None
    line = np.vstack([instance.coordinates[trip.places[:1]], *leg_lines(instance, trip)])
    line = line[np.isfinite(line).all(axis=1)]
    return line[np.diff(line, axis=0, prepend=np.nan).any(axis=1)]


def ground_of(instance: Instance) -> "Projection | Diagram | None":
    if has_coordinates(instance):
        return Projection(instance)
    linked = [network for network in instance.networks if isinstance(network, LinkedNetwork)]
    if linked and len(linked[0].roads.nodes) <= MOST_DIAGRAM_NODES:
        return Diagram(instance, linked[0])
    return None


def has_coordinates(instance: Instance) -> bool:
    return instance.coordinates is not None and bool(np.isfinite(instance.coordinates).any())


@dataclass(frozen=True, eq=False)
class Projection:
    """A projection of coordinates, with north up. Longitude and latitude become kilometres."""

    instance: Instance
    to_scale = True

    @cached_property
    def places(self) -> Floats:
        return self.flat(np.asarray(self.instance.coordinates))

    def roads(self) -> tuple[Floats, np.ndarray]:
        """Return every road's points end to end, and where each road starts among them."""
        if self.instance.roads is None:
            return np.zeros((0, 2)), np.zeros(1, int)
        polylines = self.instance.roads.polylines
        return self.flat(polylines.vertices), polylines.offsets

    def line(self, trip: MappedTrip) -> Floats:
        return self.flat(trip_line(self.instance, trip))

    @cached_property
    def _centre(self) -> Floats:
        known = np.asarray(self.instance.coordinates)
        known = known[np.isfinite(known).all(axis=1)]
        return np.array([known[0, 0], known[:, 1].mean()])

    def flat(self, points: Floats) -> Floats:
        """Return points in the case's coordinates as points on the plane."""
        if not self.instance.geographic:
            return points
        degrees = (points - self._centre + 180) % 360 - 180  # also across the date line
        return np.radians(degrees) * EARTH_RADIUS * [np.cos(np.radians(self._centre[1])), 1]


@dataclass(frozen=True, eq=False)
class Diagram:
    """A diagram of a network that has no coordinates."""

    instance: Instance
    network: LinkedNetwork
    to_scale = False

    @cached_property
    def places(self) -> Floats:
        node = self.network.access.node
        return np.where(node[:, None] >= 0, self._nodes[node], np.nan)

    def roads(self) -> tuple[Floats, np.ndarray]:
        roads = self.network.roads
        if roads is not self.instance.roads:  # a travel table's legs are not roads
            return np.zeros((0, 2)), np.zeros(1, int)
        ends = np.column_stack([roads.tail, roads.head]).ravel()
        return self._nodes[ends], np.arange(0, len(ends) + 1, 2)

    def line(self, trip: MappedTrip) -> Floats:
        index, parts = self.network.roads.index, [self.places[trip.places[0]]]
        for path, destination in zip(leg_paths(self.instance, trip), trip.places[1:]):
            passed = [node for node in path[1:-1] if node in index]
            parts += [*(self._nodes[index[node]] for node in passed), self.places[destination]]
        line = np.array(parts)
        return line[np.isfinite(line).all(axis=1)]

    @cached_property
    def _nodes(self) -> Floats:
        import networkx

        roads, graph = self.network.roads, networkx.empty_graph(len(self.network.roads.nodes))
        # Square roots keep short roads legible beside long ones.
        lengths = np.sqrt(roads.distance / (roads.distance.max() or 1)) + 0.05
        graph.add_weighted_edges_from(zip(roads.tail.tolist(), roads.head.tolist(), lengths))
        apart = networkx.floyd_warshall_numpy(graph)
        apart[np.isinf(apart)] = 1.2 * apart[np.isfinite(apart)].max() + 0.1
        table = {node: dict(enumerate(row)) for node, row in enumerate(apart)}
        layout = networkx.kamada_kawai_layout(graph, dist=table)
        points = np.array([layout[node] for node in graph])
        return (
            points @ np.linalg.svd(points, full_matrices=False)[2].T
        )  # the longest extent is horizontal


# Each layer in drawing order, with the most line segments that it may have.
LAYERS = {
    "lake": 8_000,
    "coast": 12_000,
    "river": 15_000,
    "path": 25_000,
    "road": 60_000,
    "main road": 45_000,
    "slowed": 10_000,
    "closed": 10_000,
}
RANKS = ("city", "town", "village", "hamlet")
_LAYER_OF_CLASS = {
    **dict.fromkeys(("motorway", "trunk", "primary", "secondary"), "main road"),
    **dict.fromkeys(("track", "path", "footway", "steps", "ferry"), "path"),
    **dict.fromkeys(("construction", "not_a_road"), ""),
    "river": "river",
}
_MARGIN = 0.85  # of the plan's extent, from its centre to the edge of the base map
_FINEST = 20_000  # grid cells across the plan's extent
_VISIBLE = 64  # cells of the finest grid, beyond which a coarser one shows as steps
_MINOR = ("path", "lake")
_MOST_NAMES, _MOST_BARRIERS = 120, 100


class Label(NamedTuple):
    text: str
    point: Floats
    kind: str  # one of RANKS, or closed


class BaseMap(NamedTuple):
    """Points are in the scene's coordinates: kilometres east and north, where it is to scale."""

    layers: dict[str, list[Floats]]  # the lines of each of LAYERS that has any
    names: list[Label]  # the larger places first, spaced so that they can all be written
    barriers: list[Label]  # a point on each closed road, thinned where they crowd
    credit: str  # which a map that shows any of this must show too


def base_map(
    instance: Instance,
    roads: tuple[Floats, Ints],
    flat: Callable[[Floats], Floats] | None,
    shown: Floats,
) -> BaseMap:
    """Return the base map around the points `shown`.

    `roads` has every road's points in the scene, and where each road starts among them. `flat`
    takes the case's coordinates to the scene's, and is None for a diagram.
    """
    low, high = np.nanmin(shown, axis=0), np.nanmax(shown, axis=0)
    centre, span = (low + high) / 2, float((high - low).max() or 1)
    parts, barriers = _roads(instance, *roads, flat)
    names: list[Label] = []
    rows = instance.base_map
    if rows is not None and flat is not None:
        import shapely

        kind, shapes = rows["kind"], shapely.from_wkt(rows["geometry"], on_invalid="ignore")
        for layer in ("lake", "coast", "river"):
            own = shapely.get_parts(shapes[kind == layer])
            own = np.where(shapely.get_dimensions(own) == 2, shapely.get_exterior_ring(own), own)
            points, line = shapely.get_coordinates(own, return_index=True)
            parts[layer].append(_segments(flat(points), line))
        taken = {name.casefold() for name in instance.depots.names}
        for rank in RANKS:
            own = (kind == rank) & (shapely.get_type_id(shapes) == 0) & ~shapely.is_empty(shapes)
            found = zip(rows["name"][own], flat(shapely.get_coordinates(shapes[own])))
            names += [Label(n, point, rank) for n, point in found if n.casefold() not in taken]
    layers = {
        layer: _generalised(np.vstack(parts[layer]), centre, span, most, layer in _MINOR)
        for layer, most in LAYERS.items()
        if parts[layer]
    }
    return BaseMap(
        {layer: lines for layer, lines in layers.items() if lines},
        _spaced(names, centre, span, (0.12, 0.03), _MOST_NAMES),
        _spaced(barriers, centre, span, (0.015, 0.015), _MOST_BARRIERS),
        instance.map_credit,
    )


def _roads(
    instance: Instance, points: Floats, starts: Ints, flat: Callable[[Floats], Floats] | None
) -> tuple[dict[str, list[Floats]], list[Label]]:
    """Return the roads' segments by layer, and the middle of each closure."""
    parts: dict[str, list[Floats]] = {layer: [] for layer in LAYERS}
    roads, barriers = instance.roads, []
    if roads is None or len(starts) == 1:
        return parts, []
    road = np.repeat(np.arange(len(roads)), np.diff(starts))
    layer_of = np.array(
        [_LAYER_OF_CLASS.get(c.partition(";")[0], "road") for c in roads.road_class]
    )
    for layer in set(layer_of) - {""}:
        own = ((layer_of == layer) & ~roads.closed)[road]
        parts[layer].append(_segments(points[own], road[own]))
    for number, start, end, factor in zip(*roads.restrictions()):
        line = points[starts[number] : starts[number + 1]]
        middle = line.mean(axis=0)
        if flat is not None:
            line = flat(roads.polylines.line(number, start, end))
            middle = flat(roads.polylines.point(np.array([number]), (start + end) / 2))[0]
        parts["closed" if factor == np.inf else "slowed"].append(np.hstack([line[:-1], line[1:]]))
        if factor == np.inf:
            barriers.append(Label(roads.label(number), middle, "closed"))
    return parts, sorted(barriers, key=lambda label: label.text.startswith("unnamed"))


def _segments(points: Floats, line: Ints) -> Floats:
    """Return rows of x, y, to x, to y, between neighbouring points of the same line."""
    return np.hstack([points[:-1], points[1:]])[line[1:] == line[:-1]]


def _generalised(
    segments: Floats, centre: Floats, span: float, most: int, minor: bool
) -> list[Floats]:
    """Return the segments near the plan as lines, on the finest grid with at most `most`.

    A minor layer is left out if that grid would show.
    """
    relative = (segments - np.tile(centre, 2)) / span
    low, high = (bound(relative[:, :2], relative[:, 2:]) for bound in (np.minimum, np.maximum))
    relative = relative[((low < _MARGIN) & (high > -_MARGIN)).all(axis=1)]
    cells, grid = (relative * _FINEST).round().astype(np.int64), 1
    coarse = cells
    while len(coarse) > most:
        grid = max(8, 2 * grid)
        if minor and grid > _VISIBLE:
            return []
        coarse = (cells + grid // 2) // grid * grid
        coarse = coarse[(coarse[:, :2] != coarse[:, 2:]).any(axis=1)]
        if len(coarse) < 8 * most or grid >= _VISIBLE:  # else removing repeats would not be enough
            coarse = coarse[np.sort(np.unique(coarse, axis=0, return_index=True)[1])]
    breaks = np.flatnonzero((coarse[1:, :2] != coarse[:-1, 2:]).any(axis=1)) + 1
    placed = coarse * (span / _FINEST) + np.tile(centre, 2)
    runs = np.split(placed, breaks) if len(placed) else []
    return [np.vstack([run[:, :2], run[-1, 2:]]) for run in runs]


def _spaced(
    labels: list[Label], centre: Floats, span: float, room: tuple[float, float], most: int
) -> list[Label]:
    """Return the first labels near the plan that are `room`, as shares of `span`, apart."""
    kept, taken = [], np.zeros((0, 2))
    for label in labels:
        at = (label.point - centre) / span
        if (abs(at) < _MARGIN).all() and not (abs(taken - at) < room).all(axis=1).any():
            kept.append(label)
            taken = np.vstack([taken, at])
        if len(kept) == most:
            break
    return kept
