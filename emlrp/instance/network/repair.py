"""Builds the topology of roads that are given as lines, and repairs its usual faults."""

from typing import Any, NamedTuple

import numpy as np

from emlrp.instance.geometry import apart
from emlrp.instance.network.polylines import Polylines
from emlrp.instance.network.roads import RoadCuts, Roads, components
from emlrp.instance.parts import Bools, Floats, Ints

_DECIMALS = 7  # about a centimetre, in degrees


class Junctions(NamedTuple):
    """The vertices at which lines end or meet."""

    vertex: Ints
    name: Any  # of each one's node


def node_name(point: Any) -> str:
    """Return the id of a node that is known only by its coordinates."""
    return f"{point[0]:.7f} {point[1]:.7f}"


def drawn_backwards(lines: Polylines, tail: Ints, head: Ints, points: Floats) -> Bools:
    """Return which roads' lines run from their head to their tail.

    `tail` and `head` are -1 for an unnamed end, and `points` has the nodes' known positions.
    Where neither end has one, the other lines at those nodes decide.
    """
    road = np.flatnonzero(lines.drawn & (tail >= 0) & (head >= 0) & (tail != head))
    ends = lines.vertices[[lines.offsets[road], lines.offsets[road + 1] - 1]]
    nodes = np.array([tail[road], head[road]])
    ahead, back = (
        np.nan_to_num(apart(points[nodes], pair, lines.geographic)).sum(axis=0)
        for pair in (ends, ends[::-1])
    )
    spot = _point_numbers(ends.reshape(-1, 2), lines.geographic).reshape(2, -1)
    pairs = np.array([nodes * spot.size + spot, nodes * spot.size + spot[::-1]])
    _, which, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    votes = counts[which].reshape(pairs.shape).sum(axis=1)
    backwards = np.zeros(len(tail), bool)
    backwards[road] = np.where(ahead + back > 0, back < ahead, votes[1] > votes[0])
    return backwards


def turned_round(lines: Polylines, roads: Bools) -> Polylines:
    """Return the lines with the vertices of these roads in reverse order."""
    vertex = np.arange(len(lines.vertices))
    mirrored = (lines.offsets[:-1] + lines.offsets[1:] - 1)[lines.road] - vertex
    order = np.where(roads[lines.road], mirrored, vertex)
    return Polylines(lines.vertices[order], lines.offsets, lines.geographic, lines.drawn)


def junctions(lines: Polylines, loose: Bools, ends: Any, levels: Floats) -> Junctions:
    """Find where the `loose` lines end, or share a vertex with another line.

    `ends` has each road's `from` and `to`, which name the junctions at those vertices. A bridge or
    tunnel does not meet a road that passes through one of its inner vertices on another level.
    """
    is_end = np.zeros(len(lines.vertices), bool)
    end_vertex = np.array([lines.offsets[:-1], lines.offsets[1:] - 1])
    is_end[end_vertex] = True
    vertex = np.flatnonzero(loose[lines.road] | (is_end & lines.drawn[lines.road]))
    spot = _point_numbers(lines.vertices[vertex], lines.geographic)
    arms, level = np.where(is_end[vertex], 1, 2), levels[lines.road[vertex]]
    count, suffix = spot.max() + 1, np.zeros(len(vertex))
    total, separated = np.bincount(spot, arms), spot.copy()
    for number, value in enumerate(np.unique(level[level != 0]), 1):
        own = level == value
        passing = np.bincount(spot[own & (arms == 2)], minlength=count) > 0
        crossed = passing & (total - np.bincount(spot[own], arms[own], count) >= 2)
        moved = own & crossed[spot]
        separated[moved], suffix[moved] = spot[moved] + number * count, value
    shared = np.bincount(separated)[separated] > 1
    kept = loose[lines.road[vertex]] & (shared | is_end[vertex])
    named = lines.drawn & (ends != "")
    stated = dict(zip(separated[np.searchsorted(vertex, end_vertex[named])].tolist(), ends[named]))
    spots, first, which = np.unique(separated[kept], return_index=True, return_inverse=True)
    points, levels = lines.vertices[vertex[kept][first]].tolist(), suffix[kept][first].tolist()
    names = [
        stated.get(number) or node_name(point) + (f" level {value:g}" if value else "")
        for number, point, value in zip(spots.tolist(), points, levels)
    ]
    return Junctions(vertex[kept], np.array(names, object)[which])


def near_misses(roads: Roads, loose: Bools, exact: Bools, limit: float) -> RoadCuts:
    """Return the cuts that join each dead end of a `loose` road to roads within `limit` km.

    An end joins the nearest road of each class. It does not join a bridge or tunnel part of the
    way along. An `exact` end joins only a road that it is not otherwise connected to.
    """
    pieces, lines = roads.pieces, roads.polylines
    degree = np.bincount(np.concatenate([pieces.tail, pieces.head]), minlength=len(roads.nodes))
    node, own = np.concatenate([roads.tail, roads.head]), np.tile(np.arange(len(roads)), 2)
    other_end = np.concatenate([roads.head, roads.tail])
    spur = (lines.length[own] <= limit) & (degree[other_end] > 1)
    dead = (degree[node] == 1) & loose[own] & ~spur & roads.through[node]
    node, own = node[dead], own[dead]
    end, road, share, away = lines.within(roads.points[node], limit)
    node, own = node[end], own[end]
    midway = np.minimum(share, 1 - share) * lines.length[road] > limit
    other_level = (roads.grade_level[road] != 0) & (
        roads.grade_level[road] != roads.grade_level[own]
    )
    component = components(len(roads.nodes), pieces.tail, pieces.head, "weak")
    connected = component[node] == component[roads.tail[road]]
    fits = (road != own) & lines.drawn[road] & ~(midway & other_level) & ~(exact[own] & connected)
    fits &= roads.mode[road] == roads.mode[own]
    nearest: dict[tuple[int, str], int] = {}
    for pair in np.flatnonzero(fits)[np.argsort(away[fits], kind="stable")].tolist():
        nearest.setdefault((node[pair], roads.road_class[road[pair]]), pair)
    # Two dead ends that face each other need one cut.
    once = {
        (frozenset((own[pair], road[pair])), *roads.points[node[pair]].round(3)): pair
        for pair in sorted(nearest.values())
    }
    kept = np.array(list(once.values()), np.int64)
    return RoadCuts(road[kept], share[kept], node[kept])


def _point_numbers(points: Floats, geographic: bool) -> Ints:
    """Return the same number for points that coincide. Longitudes 180 and -180 are one meridian."""
    x, y = points.round(_DECIMALS).T
    x = np.where(x == 180, -180, x) if geographic else x
    return np.unique(x + 1j * y, return_inverse=True)[1]
