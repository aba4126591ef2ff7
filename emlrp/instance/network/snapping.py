"""Joins places to the nearest road."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from emlrp.instance.digest import digest
from emlrp.instance.geometry import apart, in_space, on_ground
from emlrp.instance.network import cache
from emlrp.instance.network.road_table import node_name
from emlrp.instance.network.roads import RoadCuts, Roads, components
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.wording import listed

FAR = 1.0  # km from a place to its road
STRAY = 2.0  # km of road below which a component, other than the largest, is a stray piece
_MAIN_SHARE = 0.05  # of the largest component's length, from which another is a main network too
# The km by which a road of each kind must be nearer than the main network, for a place to join it.
_APART_FROM_IT, _ON_A_STRAY_PIECE, _ON_A_BARRED_CLASS = 0.1, 0.5, 1.0
# A road with no geometry is only assumed to be straight, so a node within this many km is taken.
_NEAR_A_NODE = 0.25
_SAME_SPOT = 1e-3  # km


class JoinableRoads(NamedTuple):
    """The roads that a mode's places may join."""

    usable: Bools  # the mode may use it, unless it is closed or too weak
    blocked: Bools  # it is of a class that the mode uses, but is barred to it
    of_mode: Bools  # it is on the mode's medium, such as land, whatever its class
    oneway: Bools


class Snapped(NamedTuple):
    """Where each place joins the roads."""

    node: Ints  # -1 where it does not
    away: Floats  # km to the road
    barred: Bools  # its road is one that the mode may not use


class _Nearest(NamedTuple):
    away: Floats
    node: Ints  # -1 for a point part of the way along `road`
    road: Ints
    share: Floats


def snap(
    roads: Roads, choice: JoinableRoads, points: Floats, limit: float
) -> tuple[Roads, Snapped]:
    """Join places to roads. Return the roads with any new nodes, and where each place joins.

    Closed roads count, so a village beside one is cut off and is not moved to another road.
    A place farther than `limit` km from its road does not join.
    """

    def key() -> str:
        lines = roads.polylines
        shape = lines.vertices, lines.offsets, lines.drawn, lines.geographic, roads.distance
        nodes = roads.tail, roads.head, roads.cuts, roads.points, roads.surveyed
        return digest(shape, nodes, roads.grade_level, roads.road_class, choice, points, limit)

    snapped, cuts, added = cache.cached(
        "places", key, lambda: _snap(roads, choice, points, limit), len(roads) >= cache.LEAST_ROADS
    )
    if not len(added):
        return roads, snapped
    yes = np.ones(len(added), bool)
    return replace(
        roads,
        nodes=(*roads.nodes, *map(node_name, added)),
        points=np.vstack([roads.points, added]),
        surveyed=np.concatenate([roads.surveyed, yes]),
        through=np.concatenate([roads.through, yes]),
        cuts=RoadCuts._make(map(np.concatenate, zip(roads.cuts, cuts))),
    ), snapped


def far_places(what: str, ids: Any, snapped: Snapped, limit: float) -> list[str]:
    """Return sentences that name the places that joined the roads from afar, or not at all."""
    node, away, barred = snapped
    lost = (node < 0) & ~barred
    groups = {
        "not on its roads, so out of its reach": lost & np.isinf(away),
        f"over {limit:g} km from any road, so out of its reach": lost & (away < np.inf),
        "on a road or path that it may not use, so out of its reach": barred,
        "far from a road, and joined to it by a straight line": (node >= 0) & (away > FAR),
    }
    named = np.array([f"{n} ({km:,.1f} km)" if km < np.inf else n for n, km in zip(ids, away)])
    named = np.where(barred, ids, named)
    return [
        f"{what} are {state}: {listed(named[mask], 100)}."
        for state, mask in groups.items()
        if mask.any()
    ]


def _snap(
    roads: Roads, choice: JoinableRoads, points: Floats, limit: float
) -> tuple[Snapped, RoadCuts, Floats]:
    usable, count = choice.usable, len(points)
    best = _Nearest(np.full(count, np.inf), np.full(count, -1), np.full(count, -1), np.zeros(count))
    score = np.full(count, np.inf)
    tiers = [
        (0.0, usable, _MAIN_SHARE),
        (_APART_FROM_IT, usable | choice.blocked, 0.0),
        (_ON_A_STRAY_PIECE, usable, None),
    ]
    if (others := choice.of_mode & ~usable).any():
        private = np.array(["private" in cell or "not_a" in cell for cell in roads.road_class])
        minor = np.array([cell.startswith("service") for cell in roads.road_class])
        tiers.append((_ON_A_BARRED_CLASS, others & ~private & ~minor, None))
    for penalty, allowed, least_share in tiers:
        if len(open_ := np.flatnonzero(score > penalty)):
            nodes = None
            if least_share is not None:
                nodes = _main_nodes(roads, allowed, choice.oneway, least_share)
            found = _nearest(roads, allowed, nodes, points[open_])
            better = found.away + penalty < score[open_]
            score[open_[better]] = found.away[better] + penalty
            for column, values in zip(best, found):
                column[open_[better]] = values[better]
    away, node, road, share = best
    on_usable = np.where(node >= 0, _touched(roads, usable)[node], usable[road])
    joining = (away <= limit) & on_usable
    inner = joining & (node < 0)
    spots, which = np.unique(np.array([road[inner], share[inner]]), axis=1, return_inverse=True)
    node[inner] = len(roads.nodes) + which.ravel()
    snapped = Snapped(np.where(joining, node, -1), away, (away <= limit) & ~on_usable)
    return snapped, *_cuts(roads, spots[0].astype(np.int64), spots[1])


def _touched(roads: Roads, allowed: Bools) -> Bools:
    """Return which nodes lie on one of the allowed roads."""
    pieces, touched = roads.pieces, np.zeros(len(roads.nodes), bool)
    for end in (pieces.tail, pieces.head):
        touched[end[allowed[pieces.road]]] = True
    return touched


def _main_nodes(roads: Roads, allowed: Bools, oneway: Bools, least_share: float) -> Bools:
    """Return which nodes are in the largest strongly connected part of a main component.

    The component must also have `least_share` of the largest one's length. This leaves out the
    one-way stubs at the edge of an extract.
    """
    pieces, size = roads.pieces, len(roads.nodes)
    ahead = allowed[pieces.road]
    back = ahead & ~oneway[pieces.road]
    tail = np.concatenate([pieces.tail[ahead], pieces.head[back]])
    head = np.concatenate([pieces.head[ahead], pieces.tail[back]])
    weak, strong = (components(size, tail, head, kind) for kind in ("weak", "strong"))
    nodes, largest = np.bincount(strong)[strong], np.zeros(size, np.int64)
    np.maximum.at(largest, weak, nodes)
    lengths = roads.distance[pieces.road] * (pieces.end - pieces.start)
    km = np.bincount(weak[pieces.tail[ahead]], lengths[ahead], size)
    least = max(min(STRAY, km.max()), least_share * km.max())
    return (nodes == largest[weak]) & (km >= least)[weak]


def _at_ground_level(roads: Roads, allowed: Bools) -> Bools:
    """Leave tunnels out of the allowed roads, unless nothing else would be left."""
    above = allowed & (roads.grade_level >= 0)
    return above if above.any() else allowed


def _nearest(roads: Roads, allowed: Bools, among: Bools | None, points: Floats) -> _Nearest:
    """Return the nearest point of the allowed roads, between nodes that are all in `among`."""
    import shapely
    from scipy.spatial import KDTree

    lines, pieces, count = roads.polylines, roads.pieces, len(points)
    allowed = _at_ground_level(roads, allowed)
    eligible = _touched(roads, allowed) & roads.surveyed & (True if among is None else among)
    nodes = np.flatnonzero(eligible)
    if not len(nodes):
        return _Nearest(
            np.full(count, np.inf), np.full(count, -1), np.full(count, -1), np.zeros(count)
        )
    tree = KDTree(in_space(roads.points[nodes], lines.geographic), balanced_tree=False)
    chord, nearest = tree.query(in_space(points, lines.geographic))
    away, node = on_ground(chord, lines.geographic), nodes[nearest]
    inside = allowed[pieces.road] & eligible[pieces.tail] & eligible[pieces.head]
    first, last = np.ones(len(roads)), np.zeros(len(roads))
    np.minimum.at(first, pieces.road[inside], pieces.start[inside])
    np.maximum.at(last, pieces.road[inside], pieces.end[inside])
    candidates = np.flatnonzero((first < last) & lines.placed)
    if not len(candidates):
        return _Nearest(away, node, np.full(count, -1), np.zeros(count))
    targets = shapely.points(lines.projected(points))
    road = candidates[shapely.STRtree(lines.shapes[candidates]).nearest(targets)]
    share = np.clip(lines.share_of(road, targets), first[road], last[road])
    foot = lines.point(road, share)
    aside = apart(foot, points, lines.geographic)
    elsewhere = apart(foot, roads.points[node], lines.geographic) > _SAME_SPOT
    assumed = (away > _NEAR_A_NODE) & (aside < away - 0.05)
    along = np.where(lines.drawn[road], (aside < away) & elsewhere, assumed)
    return _Nearest(np.where(along, aside, away), np.where(along, -1, node), road, share)


def _cuts(roads: Roads, road: Ints, share: Floats) -> tuple[RoadCuts, Floats]:
    """Return the cuts that add a node at each position, and the nodes' points.

    A street that is listed once for each direction gets the node in both rows.
    """
    import shapely

    lines = roads.polylines
    points = lines.point(road, share)
    ends = zip(roads.tail[road], roads.head[road])
    parallel = [roads.between(roads.nodes[tail], roads.nodes[head]) for tail, head in ends]
    spot = np.repeat(np.arange(len(road)), [len(each) for each in parallel])
    twin = np.concatenate([road[:0], *parallel])
    at = lines.share_of(twin, shapely.points(lines.projected(points))[spot]) if len(twin) else share
    at = np.where(twin == road[spot], share[spot], at)
    same = apart(lines.point(twin, at), points[spot], lines.geographic) < _SAME_SPOT
    return RoadCuts(twin[same], at[same], len(roads.nodes) + spot[same]), points
