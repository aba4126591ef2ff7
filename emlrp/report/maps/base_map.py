"""The base map under a plan: roads, water and place names, as plain data of bounded size."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from emlrp.instance import Instance
from emlrp.instance.parts import Floats, Ints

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
