"""Joins places to the nearest road."""

from dataclasses import replace

import numpy as np

from emlrp.instance.geometry import apart, in_space, on_ground
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.instance.road_table import node_name
from emlrp.instance.roads import Cuts, Roads

_NEAR_ENOUGH = 0.25  # km; a place this near a node looks no further
_STEP = 0.05  # km between the points of a road at which a place may join
_MOST_STEPS = 2_000_000


def snap(roads: Roads, usable: Bools, points: Floats, limit: float) -> tuple[Roads, Ints, Floats]:
    """The roads with any new junctions, each point's node, and its distance from that node.

    Closed roads count: a village beside one is cut off, not moved to another road.
    """
    sound = _sound_nodes(roads, usable) & roads.surveyed
    nodes = np.flatnonzero(sound)
    if not len(nodes):
        return roads, np.full(len(points), -1), np.full(len(points), np.inf)
    away, nearest = _nearest(roads.points[nodes], points, roads.courses.geographic)
    node = nodes[nearest]
    distant = np.flatnonzero(away > _NEAR_ENOUGH)
    drawn = np.flatnonzero(usable & sound[roads.tail] & sound[roads.head])
    road, share = _steps(roads, drawn) if len(distant) else (drawn[:0], away[:0])
    if len(road):
        along = roads.courses.point(road, share)
        aside, step = _nearest(along, points[distant], roads.courses.geographic)
        nearer = aside < away[distant] - _STEP
        away[distant[nearer]] = aside[nearer]
        joining = nearer & (aside <= limit)
        steps, which = np.unique(step[joining], return_inverse=True)
        node[distant[joining]] = len(roads.nodes) + which
        roads = _cut(roads, road[steps], share[steps], along[steps])
    return roads, np.where(away <= limit, node, -1), away


def _nearest(candidates: Floats, points: Floats, geographic: bool) -> tuple[Floats, Ints]:
    from scipy.spatial import KDTree

    tree = KDTree(in_space(candidates, geographic), balanced_tree=False)
    chord, nearest = tree.query(in_space(points, geographic))
    return on_ground(chord, geographic), nearest


def _sound_nodes(roads: Roads, usable: Bools) -> Bools:
    """The nodes of this mode, less the one-way stubs that the edge of a map leaves."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    pieces = roads.pieces
    ahead = usable[pieces.road]
    back = ahead & ~roads.oneway[pieces.road]
    tail = np.concatenate([pieces.tail[ahead], pieces.head[back]])
    head = np.concatenate([pieces.head[ahead], pieces.tail[back]])
    graph = coo_array((np.ones(len(tail)), (tail, head)), shape=(len(roads.nodes),) * 2).tocsr()
    count, island = connected_components(graph, connection="weak")
    _, core = connected_components(graph, connection="strong")
    size, largest = np.bincount(core)[core], np.zeros(count, np.int64)
    np.maximum.at(largest, island, size)
    touched = np.bincount(np.concatenate([tail, head]), minlength=len(roads.nodes)) > 0
    return touched & (size == largest[island])


def _steps(roads: Roads, drawn: Ints) -> tuple[Ints, Floats]:
    """Evenly spaced points inside roads, as a road and a share of its length."""
    length = roads.courses.length[drawn]
    counts = (length / max(_STEP, length.sum() / _MOST_STEPS)).astype(np.int64)
    number = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts) + 1
    return np.repeat(drawn, counts), number / np.repeat(counts + 1, counts)


def _cut(roads: Roads, road: Ints, share: Floats, points: Floats) -> Roads:
    """Add a node at each point, also on the twin of a street that is listed in both directions."""
    cuts = []
    for node, (own, part, point) in enumerate(zip(road, share, points), len(roads.nodes)):
        twins = roads.between(roads.nodes[roads.tail[own]], roads.nodes[roads.head[own]])
        on_twin = np.where(roads.tail[twins] == roads.tail[own], part, 1 - part)
        drawn_there = roads.courses.point(twins, on_twin)
        same = apart(drawn_there, point, roads.courses.geographic) < 1e-3
        cuts += [(twin, at, node) for twin, at in zip(twins[same], on_twin[same])]
    if not cuts:
        return roads
    added = np.ones(len(points), bool)
    return replace(
        roads,
        nodes=(*roads.nodes, *map(node_name, points)),
        points=np.vstack([roads.points, points]),
        surveyed=np.concatenate([roads.surveyed, added]),
        through=np.concatenate([roads.through, added]),
        cuts=Cuts(*(np.concatenate(pair) for pair in zip(roads.cuts, zip(*cuts)))),
    )
