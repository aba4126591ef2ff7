"""Joins places to the nearest road."""

from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.instance.geometry import apart, in_space, on_ground
from emlrp.instance.network.road_table import node_name
from emlrp.instance.network.roads import Cuts, Roads
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.wording import listed

FAR = 1.0  # km from a place to its road
_NEAR_ENOUGH = 0.25  # km; a place this near a node looks no further
_STUB_PENALTY = 0.5  # km by which a node with no way in or out must be nearer, to be chosen
_STEP = 0.05  # km between the points of a road at which a place may join
_MOST_STEPS = 2_000_000


def snap(roads: Roads, usable: Bools, points: Floats, limit: float) -> tuple[Roads, Ints, Floats]:
    """The roads with any new junctions, each point's node, and its distance from that node.

    Closed roads count: a village beside one is cut off, not moved to another road.
    """
    reached, sound = (mask & roads.surveyed for mask in _sound_nodes(roads, usable))
    nodes = np.flatnonzero(sound)
    if not len(nodes):
        return roads, np.full(len(points), -1), np.full(len(points), np.inf)
    away, nearest = _nearest(roads.points[nodes], points, roads.polylines.geographic)
    node = nodes[nearest]
    if len(stubs := np.flatnonzero(reached & ~sound)):
        aside, nearest = _nearest(roads.points[stubs], points, roads.polylines.geographic)
        nearer = aside < away - _STUB_PENALTY
        node[nearer], away[nearer] = stubs[nearest[nearer]], aside[nearer]
    distant = np.flatnonzero(away > _NEAR_ENOUGH)
    drawn = np.flatnonzero(usable & sound[roads.tail] & sound[roads.head])
    road, share = _steps(roads, drawn) if len(distant) else (drawn[:0], away[:0])
    if len(road):
        along = roads.polylines.point(road, share)
        aside, step = _nearest(along, points[distant], roads.polylines.geographic)
        nearer = aside < away[distant] - _STEP
        away[distant[nearer]] = aside[nearer]
        joining = nearer & (aside <= limit)
        steps, which = np.unique(step[joining], return_inverse=True)
        node[distant[joining]] = len(roads.nodes) + which
        roads = _cut(roads, road[steps], share[steps], along[steps])
    return roads, np.where(away <= limit, node, -1), away


def far_places(what: str, ids: Any, node: Ints, away: Floats, limit: float) -> list[str]:
    """Sentences that name the places that joined the roads from afar, or not at all."""
    groups = {
        "not on its roads, so out of its reach": (node < 0) & np.isinf(away),
        f"over {limit:g} km from any road, so out of its reach": (node < 0) & (away < np.inf),
        "far from a road, and joined to it by a straight line": (node >= 0) & (away > FAR),
    }
    named = np.array([f"{n} ({km:,.1f} km)" if km < np.inf else n for n, km in zip(ids, away)])
    return [
        f"{what} are {state}: {listed(named[mask], 100)}."
        for state, mask in groups.items()
        if mask.any()
    ]


def _nearest(candidates: Floats, points: Floats, geographic: bool) -> tuple[Floats, Ints]:
    from scipy.spatial import KDTree

    tree = KDTree(in_space(candidates, geographic), balanced_tree=False)
    chord, nearest = tree.query(in_space(points, geographic))
    return on_ground(chord, geographic), nearest


def _sound_nodes(roads: Roads, usable: Bools) -> tuple[Bools, Bools]:
    """The nodes of this mode, and those that are not on the one-way stubs at a map's edge."""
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
    return touched, touched & (size == largest[island])


def _steps(roads: Roads, drawn: Ints) -> tuple[Ints, Floats]:
    """Evenly spaced points inside roads, as a road and a share of its length."""
    length = roads.polylines.length[drawn]
    counts = (length / max(_STEP, length.sum() / _MOST_STEPS)).astype(np.int64)
    number = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts) + 1
    return np.repeat(drawn, counts), number / np.repeat(counts + 1, counts)


def _cut(roads: Roads, road: Ints, share: Floats, points: Floats) -> Roads:
    """Add a node at each point, also on the twin of a street that is listed in both directions."""
    cuts = []
    for node, (own, part, point) in enumerate(zip(road, share, points), len(roads.nodes)):
        twins = roads.between(roads.nodes[roads.tail[own]], roads.nodes[roads.head[own]])
        on_twin = np.where(roads.tail[twins] == roads.tail[own], part, 1 - part)
        drawn_there = roads.polylines.point(twins, on_twin)
        same = apart(drawn_there, point, roads.polylines.geographic) < 1e-3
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
        cuts=Cuts._make(map(np.concatenate, zip(roads.cuts, zip(*cuts)))),
    )
