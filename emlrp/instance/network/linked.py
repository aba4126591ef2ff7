"""Networks that follow roads, or a ready table of legs."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from emlrp.instance.exposure import hazard_of
from emlrp.instance.geometry import apart
from emlrp.instance.network.base import Matrices, Network
from emlrp.instance.network.roads import Pieces, Roads
from emlrp.instance.network.shortest_paths import Digraph
from emlrp.instance.parts import Bools, Floats, Ints

_TIE = 1e-9  # minutes per km: enough to prefer the shorter of two equally fast paths


class Access(NamedTuple):
    """How each place joins a network."""

    node: Ints  # -1 where it does not
    distance: Floats  # from the place to its node
    points: Floats


@dataclass(eq=False)
class LinkedNetwork(Network):
    roads: Roads
    usable: Bools  # by road: it is of this mode
    access: Access
    speed: float
    most_risk: float = 1.0  # riskier roads are not used
    aversion: tuple[float, float] = (0.0, 0.0)  # minutes of detour to spare a hazard, or a segment
    speed_is_ceiling: bool = False  # a road's own time holds only where it is the longer

    def on(self, roads: Roads, speed: float) -> "LinkedNetwork":
        """The same places and mode, on changed roads or at another speed."""
        return replace(self, roads=roads, speed=speed)

    @cached_property
    def _open(self) -> Bools:
        return self.usable & ~self.roads.closed & (self.roads.risk <= self.most_risk)

    @cached_property
    def _timed(self) -> bool:
        """Whether time is more than distance over speed."""
        own_time = ~np.isnan(self.roads.time) | (self.roads.slowdown != 1)
        return bool((self._open & own_time).any() or any(self.aversion))

    @cached_property
    def minutes(self) -> Floats:
        """By road."""
        roads = self.roads
        at_speed = roads.distance * (60 / self.speed)
        own = np.maximum(roads.time, at_speed) if self.speed_is_ceiling else roads.time
        return np.where(np.isnan(roads.time), at_speed, own) * roads.slowdown

    def _inputs(self) -> Any:
        roads, kept = self.roads, self._open
        columns = (roads.tail, roads.head, roads.distance, roads.oneway, roads.risk)
        minutes: Any = (
            (self.minutes[kept], self.access_pace, self.aversion) if self._timed else None
        )
        if self.speed_is_ceiling and not np.isnan(roads.time[self.usable]).all():
            minutes = minutes, "ceiling"  # it matters again if the roads change
        return kept, [c[kept] for c in columns], minutes, roads.cuts, roads.through, self.access

    @cached_property
    def access_pace(self) -> float:
        """Minutes per km off the road: the roads' mean where they, and not speed, set all times."""
        time, distance = self.roads.time[self.usable].sum(), self.roads.distance[self.usable].sum()
        pace = float(time / distance) if time > 0 and distance > 0 else 60 / self.speed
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
        if np.isinf(self.distance[origin, destination]) or self.access.node[origin] < 0:
            return ()
        nodes = [self.access.node[origin], *self._arcs.head[self._walk(origin, destination)]]
        return tuple(self.roads.nodes[node] for node in nodes)

    def segments(self, origin: int, destination: int) -> Ints:
        roads = self._arcs.road[self._walk(origin, destination)]
        return roads[np.diff(roads, prepend=-1) != 0]

    def stretches(self, origin: int, destination: int) -> Pieces:
        """The stretches between junctions that a leg follows, each in its direction."""
        arcs = self._walk(origin, destination)
        return Pieces._make(column[arcs] for column in self._arcs)

    def risks(self, origin: int, destination: int) -> Floats:
        return self.roads.risk[self.segments(origin, destination)]

    def line(self, origin: int, destination: int) -> Floats:
        arcs, ends = self._arcs, self.access.points
        stretches = [
            self.roads.polylines.line(arcs.road[arc], arcs.start[arc], arcs.end[arc])
            for arc in self._walk(origin, destination)
        ]
        points = np.vstack([ends[origin], *stretches, ends[destination]])
        points = points[~np.isnan(points[:, 0])]
        return points[np.diff(points, axis=0, prepend=np.nan).any(axis=1)]

    @cached_property
    def _arcs(self) -> Pieces:
        """Each direction in which an open stretch can be driven."""
        ahead = self.roads.pieces
        back = Pieces(ahead.road, ahead.head, ahead.tail, ahead.end, ahead.start)
        passable = self._open[ahead.road]
        both = passable & ~self.roads.oneway[ahead.road]
        return Pieces._make(np.concatenate([a[passable], b[both]]) for a, b in zip(ahead, back))

    @cached_property
    def _amounts(self) -> Floats:
        """Each arc's kilometres and minutes."""
        road, share = self._arcs.road, np.abs(self._arcs.end - self._arcs.start)
        return np.array([self.roads.distance[road], self.minutes[road]]) * share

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
        """A node that paths may not pass through is left from a copy, which no arc enters."""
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
