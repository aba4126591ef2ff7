"""The roads of a case, or the legs of its travel table, as read-only columns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emlrp.instance.network.polylines import Polylines
from emlrp.instance.parts import Bools, Floats, Ints, index_of

if TYPE_CHECKING:
    import networkx


class Cuts(NamedTuple):
    """Nodes that lie part of the way along roads: crossings, and where places join."""

    road: Ints
    share: Floats
    node: Ints


class Pieces(NamedTuple):
    """The stretches of road between neighbouring nodes."""

    road: Ints
    tail: Ints
    head: Ints
    start: Floats
    end: Floats


@dataclass(frozen=True, eq=False)
class Roads:
    """One entry for each row of the table, except where a comment says otherwise."""

    nodes: tuple[str, ...]
    points: Floats  # node x (x, y) or (lon, lat); NaN where unknown
    surveyed: Bools  # by node: the road data gives its position, so places may snap to it
    through: Bools  # by node: paths may pass through it
    tail: Ints
    head: Ints
    distance: Floats
    time: Floats  # NaN where it follows from the vehicle's speed
    oneway: Bools
    closed: Bools
    slowdown: Floats
    risk: Floats
    mode: NDArray[Any]
    polylines: Polylines
    cuts: Cuts

    def __len__(self) -> int:
        return len(self.tail)

    @cached_property
    def index(self) -> dict[str, int]:
        """The number of each node."""
        return index_of(self.nodes)

    @cached_property
    def pieces(self) -> Pieces:
        every = np.arange(len(self))
        road = np.concatenate([every, self.cuts.road, every])
        share = np.concatenate([np.zeros(len(self)), self.cuts.share, np.ones(len(self))])
        node = np.concatenate([self.tail, self.cuts.node, self.head])
        order = np.lexsort((share, road))
        joined = road[order[:-1]] == road[order[1:]]
        first, second = order[:-1][joined], order[1:][joined]
        return Pieces(road[first], node[first], node[second], share[first], share[second])

    def line(self, road: int) -> Floats:
        """A road's points, for a map; NaN where an end has no coordinates."""
        return self.polylines.line(road)

    def lines(self) -> list[Floats]:
        return np.split(self.polylines.vertices, self.polylines.offsets[1:-1])

    def between(self, first: str, second: str) -> Ints:
        """The roads whose ends are these two nodes, either way round."""
        ends = sorted(self.index.get(node, -1) for node in (first, second))
        keys, order = self._by_ends
        key = ends[0] * len(self.nodes) + ends[1]
        return order[np.searchsorted(keys, key) : np.searchsorted(keys, key, "right")]

    def slowed(self, factors: Floats) -> "Roads":
        """With each road's time multiplied by a factor. Infinity closes it."""
        closing = np.isinf(factors)
        slowdown = self.slowdown * np.where(closing, 1, factors)
        return replace(self, closed=self.closed | closing, slowdown=slowdown)

    def graph(self) -> "networkx.MultiDiGraph":
        """An edge for each direction of each stretch, which `from_tables` takes as roads."""
        import networkx

        graph = networkx.MultiDiGraph()
        axes = ("lon", "lat") if self.polylines.geographic else ("x", "y")
        for node, point, through in zip(self.nodes, self.points.tolist(), self.through.tolist()):
            place = {} if np.isnan(point[0]) else dict(zip(axes, point))
            graph.add_node(node, through=through, **place)
        for road, tail, head, start, end in zip(*(column.tolist() for column in self.pieces)):
            facts = {
                "distance": float(self.distance[road]) * (end - start),
                "status": "closed" if self.closed[road] else "open",
                "slowdown": float(self.slowdown[road]),
                "risk": 1 - (1 - float(self.risk[road])) ** (end - start),
                "mode": self.mode[road],
            }
            if not np.isnan(self.time[road]):
                facts["time"] = float(self.time[road]) * (end - start)
            graph.add_edge(self.nodes[tail], self.nodes[head], **facts)
            if not self.oneway[road]:
                graph.add_edge(self.nodes[head], self.nodes[tail], **facts)
        return graph

    @cached_property
    def _by_ends(self) -> tuple[Ints, Ints]:
        keys = np.minimum(self.tail, self.head) * len(self.nodes) + np.maximum(self.tail, self.head)
        order = np.argsort(keys, kind="stable")
        return keys[order], order
