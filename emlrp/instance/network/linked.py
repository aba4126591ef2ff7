"""Networks that follow roads or a table of legs, and the roads' connected components."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from emlrp.instance.exposure import hazard_of
from emlrp.instance.geometry import apart
from emlrp.instance.network.base import Matrices, Network
from emlrp.instance.network.cache import LEAST_ROADS, cached
from emlrp.instance.network.modes import Profile
from emlrp.instance.network.roads import NO_SECTIONS, Pieces, Roads, components
from emlrp.instance.network.shortest_paths import Digraph
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.wording import listed

if TYPE_CHECKING:
    from emlrp.instance import Instance

_TIE = 1e-9  # minutes per km: enough to prefer the shorter of two equally fast paths


class Access(NamedTuple):
    """How each place joins a network."""

    node: Ints  # -1 where it does not
    distance: Floats  # from the place to its node
    points: Floats


@dataclass(eq=False)
class LinkedNetwork(Network):
    roads: Roads
    usable: Bools  # by road: this mode may use it
    access: Access
    speed: float
    most_risk: float = 1.0  # riskier roads are not used
    # minutes of detour worth a unit of hazard, and a segment
    aversion: tuple[float, float] = (0.0, 0.0)
    speed_is_ceiling: bool = False  # a road's own time applies only if it is slower
    profile: Profile | None = None
    weight: float = 0.0  # of the loaded vehicle

    def on(self, roads: Roads, speed: float) -> "LinkedNetwork":
        """Return the network of the same places and mode, on other roads or at another speed."""
        return replace(self, roads=roads, speed=speed)

    @cached_property
    def _open(self) -> Bools:
        safe = self.roads.risk <= self.most_risk
        return self.usable & ~self.roads.closed & ~self.too_weak & safe

    @cached_property
    def too_weak(self) -> Bools:
        """By road: the mode may use it, but this vehicle passes its weight limit."""
        return self.usable & (self.weight > self.roads.max_weight * (1 + 1e-10))

    @cached_property
    def _limits(self) -> Floats:
        """By road: the km/h that its class and its speed limit allow; NaN if it has no class."""
        if self.profile is None:
            return np.full(len(self.roads), np.nan)
        return np.minimum(np.where(self.usable, self.profile.speed, np.nan), self.roads.max_speed)

    @cached_property
    def _timed(self) -> bool:
        """Whether time is more than distance over speed."""
        own_time = ~np.isnan(self.roads.time) | (self.roads.slowdown != 1)
        own_time |= ~np.isnan(self._limits) | (self.roads.max_speed < np.inf)
        sections = self.roads.sections
        own_time[sections.road[np.isfinite(sections.factor)]] = True
        return bool((self._open & own_time).any() or any(self.aversion))

    @cached_property
    def minutes(self) -> Floats:
        """The minutes to drive each road, without the effect of slowed sections."""
        roads, limits = self.roads, self._limits
        by_class = np.minimum(limits, self.speed) if self.speed_is_ceiling else limits
        speed = np.where(np.isnan(limits), np.minimum(self.speed, roads.max_speed), by_class)
        at_speed = roads.distance * (60 / speed)
        own = roads.time
        if self.speed_is_ceiling:
            own = np.maximum(own, roads.distance * (60 / self.speed))
        return np.where(np.isnan(roads.time), at_speed, own) * roads.slowdown

    def minutes_along(self, road: Any, start: Any, end: Any) -> Any:
        """Return the minutes between two shares of each road, or infinity if that is closed."""
        factor = self.roads.factor_along(road, start, end)
        shut = self.roads.closed[road] | np.isinf(factor)
        return np.where(
            shut, np.inf, self.minutes[road] * abs(end - start) * np.where(shut, 1, factor)
        )

    @cached_property
    def _oneway(self) -> Bools:
        return self.roads.oneway if self.profile is None else self.profile.oneway

    def _inputs(self) -> Any:
        roads, kept = self.roads, self._open
        columns = (roads.tail, roads.head, roads.distance, self._oneway, roads.risk)
        minutes: Any = (
            (self.minutes[kept], self.access_pace, self.aversion) if self._timed else None
        )
        if self.speed_is_ceiling and not np.isnan(roads.time[self.usable]).all():
            minutes = minutes, "ceiling"  # it matters again if the roads change
        # What it may use of the closed roads, and how fast, matters again if they reopen.
        reopened = np.where(self.usable & ~self.too_weak, self._limits, 0)[roads.closed]
        state = kept, minutes, roads.sections.where(kept[roads.sections.road]), reopened
        return state, [c[kept] for c in columns], roads.cuts, roads.through, self.access

    @cached_property
    def access_pace(self) -> float:
        """Minutes per km from a place to its road. If all roads have times, it is their mean."""
        time, distance = self.roads.time[self.usable].sum(), self.roads.distance[self.usable].sum()
        pace = float(time / distance) if time > 0 and distance > 0 else 60 / self.speed
        if self.profile is not None and not np.isnan(self.profile.off_road) and not time > 0:
            pace = 60 / self.profile.off_road
        return max(pace, 60 / self.speed) if self.speed_is_ceiling else pace


class LegNetwork(LinkedNetwork):
    """A travel table. A pair given one way holds both ways; a pair not given has no way."""

    def _measure(self) -> Matrices:
        roads, rows = self.roads, np.flatnonzero(self.usable)
        nodes, place = np.unique(self.access.node, return_inverse=True)
        position = np.full(len(roads.nodes), len(nodes))  # other nodes go to a spare row
        position[nodes[nodes >= 0]] = np.flatnonzero(nodes >= 0)
        tail, head = position[roads.tail[rows]], position[roads.head[rows]]

        def spread(values: Floats) -> Floats:
            matrix = np.full((len(nodes) + 1,) * 2, np.inf)
            values = np.where(roads.closed, np.inf, values)[rows]
            matrix[head, tail] = values
            matrix[tail, head] = values
            matrix[(np.flatnonzero(nodes >= 0),) * 2] = 0
            matrix = matrix[np.ix_(place, place)]
            np.fill_diagonal(matrix, 0)
            return matrix

        return spread(roads.distance), spread(self.minutes) if self._timed else None


class RoadNetwork(LinkedNetwork):
    """Each leg takes the fastest open path, and the shorter on a tie, unless risk has a price."""

    def path(self, origin: int, destination: int) -> tuple[str, ...]:
        """Return the ids of the nodes on the way between two places, or none if there is no way."""
        if np.isinf(self.distance[origin, destination]) or self.access.node[origin] < 0:
            return ()
        nodes = [self.access.node[origin], *self._arcs.head[self._walk(origin, destination)]]
        return tuple(self.roads.nodes[node] for node in nodes)

    def segments(self, origin: int, destination: int) -> Ints:
        """Return the roads on the way between two places, in order."""
        roads = self._arcs.road[self._walk(origin, destination)]
        return roads[np.diff(roads, prepend=-1) != 0]

    def stretches(self, origin: int, destination: int) -> Pieces:
        """Return the stretches between junctions that a leg follows, each in its direction."""
        arcs = self._walk(origin, destination)
        return Pieces._make(column[arcs] for column in self._arcs)

    def risks(self, origin: int, destination: int) -> Floats:
        """Return the risk of each road on the way between two places."""
        return self.roads.risk[self.segments(origin, destination)]

    def line(self, origin: int, destination: int) -> Floats:
        """Return the points of the way between two places, for drawing."""
        arcs, ends = self._arcs, self.access.points
        stretches = [
            self.roads.polylines.line(arcs.road[arc], arcs.start[arc], arcs.end[arc])
            for arc in self._walk(origin, destination)
        ]
        points = np.vstack([ends[origin], *stretches, ends[destination]])
        points = points[~np.isnan(points[:, 0])]
        return points[np.diff(points, axis=0, prepend=np.nan).any(axis=1)]

    def usual_stretches(self, origin: int, destination: int) -> Pieces | None:
        """Return the stretches that a leg would follow if no road were closed, slowed or weak.

        Returns None if no road is restricted, or if the leg follows no road.
        """
        start, end = self.access.node[[origin, destination]].tolist()
        if self._usual is None or start == end or min(start, end) < 0:
            return None
        km, usual = self.distance[origin, destination], self._usual
        limit = km if self.time is None else self.time[origin, destination] + _TIE * km
        bounded = usual._timed == self._timed and not any(self.aversion)
        arcs = usual._graph.walk(self._exits[start], end, limit * 1.000001 if bounded else np.inf)
        return Pieces._make(column[arcs] for column in usual._arcs)

    @cached_property
    def _usual(self) -> "RoadNetwork | None":
        roads = self.roads
        if not len(roads.restrictions().road) and not self.too_weak.any():
            return None
        closed, slowdown = roads.closed & (roads.distance == 0), np.minimum(roads.slowdown, 1)
        clear = replace(roads, closed=closed, slowdown=slowdown, sections=NO_SECTIONS)
        return replace(self, roads=clear, weight=0.0)

    @cached_property
    def passable(self) -> Bools:
        """For each of the roads' pieces: it is open to this vehicle."""
        road, _, _, start, end = self.roads.pieces
        return self._open[road] & np.isfinite(self.roads.factor_along(road, start, end))

    @cached_property
    def _arcs(self) -> Pieces:
        """Each direction in which an open stretch can be driven."""
        ahead = self.roads.pieces
        back = Pieces(ahead.road, ahead.head, ahead.tail, ahead.end, ahead.start)
        passable, both = self.passable, self.passable & ~self._oneway[ahead.road]
        return Pieces._make(np.concatenate([a[passable], b[both]]) for a, b in zip(ahead, back))

    @cached_property
    def _amounts(self) -> Floats:
        """Each arc's kilometres and minutes."""
        road, _, _, start, end = self._arcs
        km = self.roads.distance[road] * np.abs(end - start)
        return np.array([km, self.minutes_along(road, start, end)])

    @cached_property
    def _exposures(self) -> Floats:
        """Each arc's hazard, which is its share of its road's, and its one segment."""
        road, share = self._arcs.road, np.abs(self._arcs.end - self._arcs.start)
        return np.array([hazard_of(self.roads.risk[road]) * share, np.ones(len(road))])

    @cached_property
    def exposure(self) -> Floats:
        node = np.maximum(self.access.node, 0)
        totals = self._graph.totals(self._exits[node], node, self._exposures)
        return np.where((node[:, None] == node) | np.isinf(totals), 0, totals)

    @cached_property
    def _exits(self) -> Ints:
        """Each node's exit. A node that paths may not pass is left from a copy with no arc in."""
        barred = ~self.roads.through
        return np.where(barred, len(barred) + np.cumsum(barred) - 1, np.arange(len(barred)))

    @cached_property
    def _graph(self) -> Digraph:
        km, minutes = self._amounts
        size = len(self._exits) + int((~self.roads.through).sum())
        weight = minutes + _TIE * km if self._timed else km
        weight = weight + self.aversion @ self._exposures if any(self.aversion) else weight
        return Digraph(size, self._exits[self._arcs.tail], self._arcs.head, weight)

    def _measure(self) -> Matrices:
        large = len(self.roads) >= LEAST_ROADS
        return cached("matrices", lambda: self.fingerprint, self._shortest_paths, large)

    def _shortest_paths(self) -> Matrices:
        node = self.access.node
        nodes, place = np.unique(np.maximum(node, 0), return_inverse=True)
        amounts = self._amounts if self._timed else None
        totals = self._graph.totals(self._exits[nodes], nodes, amounts)
        if not np.array_equal(place, np.arange(len(node))):
            totals = totals[:, place[:, None], place]
        totals = np.ascontiguousarray(totals)
        access = np.where(node < 0, np.inf, self.access.distance)
        first, second = np.nonzero((node[:, None] == node) & (node >= 0))
        beside = access[first] + access[second]
        if beside.any():  # a depot and a site on one spot need not go by way of their node
            points = self.access.points
            direct = apart(points[first], points[second], self.roads.polylines.geographic)
            beside = np.where(direct < 1e-6, 0, beside)
        for matrix, scale in zip(totals, (1, self.access_pace)):
            matrix += access[:, None] * scale
            matrix += access * scale
            matrix[first, second] = beside * scale
            np.fill_diagonal(matrix, 0)
        return totals[0], totals[1] if self._timed else None

    def _walk(self, origin: int, destination: int) -> Ints:
        start, end = self.access.node[[origin, destination]].tolist()
        km = self.distance[origin, destination]
        if start == end or np.isinf(km):
            return np.zeros(0, np.int64)
        if (start, end) not in self._walked:
            weight = km if self.time is None else self.time[origin, destination] + _TIE * km
            limit = np.inf if any(self.aversion) else weight * (1 + 1e-9) + 1e-9
            self._walked[start, end] = self._graph.walk(self._exits[start], end, limit)
        return self._walked[start, end]

    @cached_property
    def _walked(self) -> dict[tuple[int, int], Ints]:
        return {}


class Components(NamedTuple):
    """Connected components, numbered from the longest. -1 stands for none."""

    km: Floats
    of_piece: Ints  # for each of `Roads.pieces`
    of_place: Ints


def components_of(network: RoadNetwork) -> Components:
    """Return the weakly connected components of the roads that are open to a network."""
    roads, passable = network.roads, network.passable
    pieces, node = roads.pieces, network.access.node
    label = components(len(roads.nodes), pieces.tail[passable], pieces.head[passable], "weak")
    own = label[pieces.tail]
    lengths = roads.distance[pieces.road] * (pieces.end - pieces.start)
    km = np.bincount(own[passable], lengths[passable], len(roads.nodes)).astype(float)
    used = np.unique(own[passable])
    order = used[np.argsort(-km[used], kind="stable")]
    rank = np.full(len(roads.nodes), -1)
    rank[order] = np.arange(len(order))
    of_place = np.where(node < 0, -1, rank[label[node]])
    return Components(km[order], np.where(passable, rank[own], -1), of_place)


def components_by_mode(instance: "Instance") -> dict[str, Components]:
    """Return the components of each set of open roads, by the vehicles that use it."""
    groups: dict[bytes, tuple[list[str], RoadNetwork]] = {}
    for name, position in zip(instance.vehicles.ids, instance.vehicles.network):
        if isinstance(network := instance.networks[position], RoadNetwork):
            key = network.passable.tobytes() + network.access.node.tobytes()
            groups.setdefault(key, ([], network))[0].append(name)
    return {listed(names): components_of(network) for names, network in groups.values()}
