"""The roads of a case, or the legs of its travel table, as read-only columns."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emlrp.instance.network.polylines import Polylines
from emlrp.instance.parts import Bools, Floats, Ints, index_of

if TYPE_CHECKING:
    import networkx


class RoadCuts(NamedTuple):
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


class Sections(NamedTuple):
    """Parts of roads that are closed or slowed, each between two shares of its road's length."""

    road: Ints
    start: Floats
    end: Floats
    factor: Floats  # on time; infinity closes the section

    def where(self, kept: Any) -> "Sections":
        """Return the sections that a mask or an index selects."""
        return Sections._make(column[kept] for column in self)

    def plus(self, more: "Sections") -> "Sections":
        """Return these sections followed by others."""
        return Sections._make(map(np.concatenate, zip(self, more)))

    @property
    def whole(self) -> Bools:
        return (self.start <= 0) & (self.end >= 1)


NO_SECTIONS = Sections(np.zeros(0, np.int64), np.zeros(0), np.zeros(0), np.zeros(0))


def words_in(cell: str) -> list[str]:
    """The entries of a list such as `primary;unpaved`, in lower case."""
    return [word.strip() for word in re.split("[;,|、，；]", cell.casefold()) if word.strip()]


def components(size: int, tail: Ints, head: Ints, connection: str) -> Ints:
    """Return each node's weakly or strongly connected component."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    graph = coo_array((np.ones(len(tail)), (tail, head)), shape=(size, size)).tocsr()
    return connected_components(graph, connection=connection)[1]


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
    cuts: RoadCuts
    name: NDArray[Any]
    alt_name: NDArray[Any]
    ref: NDArray[Any]
    road_class: NDArray[Any]  # its class, then its conditions, with ; between
    barred: NDArray[Any]  # profiles, with ; between, as in the next
    allowed: NDArray[Any]
    grade_level: Floats  # above 0 for a bridge, and below 0 for a tunnel
    max_speed: Floats
    max_weight: Floats  # in the case's unit of weight
    sections: Sections = NO_SECTIONS  # on top of `closed` and `slowdown`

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
        """Return a road's points, for a map; NaN where an end has no coordinates."""
        return self.polylines.line(road)

    def lines(self) -> list[Floats]:
        """Return the vertices of each road."""
        return np.split(self.polylines.vertices, self.polylines.offsets[1:-1])

    def label(self, road: int) -> str:
        """Return a road's name and reference for reports, or else its ends or its class."""
        name = (self.name[road] or self.alt_name[road]).replace(";", " / ")
        ref = self.ref[road].replace(";", ", ")
        if name or ref:
            return f"{name} ({ref})" if name and ref and name != ref else name or ref
        ends = self.nodes[self.tail[road]], self.nodes[self.head[road]]
        if not any(re.match(r"-?\d+\.\d{7} ", end) for end in ends) and not self.road_class[road]:
            return " - ".join(ends)
        kind = self.kind(road).replace("firm_", "").replace("_", " ")
        bare = kind in ("track", "path", "footway", "steps", "ferry", "river", "living street", "")
        return f"unnamed {kind or 'road'}" if bare else f"unnamed {kind} road"

    def kind(self, road: int) -> str:
        """Return a road's class without its conditions; blank if it has none."""
        return next(iter(words_in(self.road_class[road])), "")

    def between(self, first: str, second: str) -> Ints:
        """Return the roads whose ends are these two nodes, either way round."""
        ends = sorted(self.index.get(node, -1) for node in (first, second))
        keys, order = self._by_ends
        key = ends[0] * len(self.nodes) + ends[1]
        return order[np.searchsorted(keys, key) : np.searchsorted(keys, key, "right")]

    def slowed(self, factors: Floats) -> "Roads":
        """Return the roads with each time multiplied by a factor. Infinity closes a road."""
        closing = np.isinf(factors)
        slowdown = self.slowdown * np.where(closing, 1, factors)
        return replace(self, closed=self.closed | closing, slowdown=slowdown)

    def restricted(self, sections: Sections) -> "Roads":
        """Return the roads with these sections closed or slowed. Of overlaps, the worst counts."""
        whole, worst = sections.whole, np.zeros(len(self))
        np.maximum.at(worst, sections.road[whole], sections.factor[whole])
        slowed = self.slowed(np.where(worst > 0, worst, 1))
        return replace(slowed, sections=self.sections.plus(sections.where(~whole)))

    def restrictions(self) -> Sections:
        """Return every closed or slowed road, and every such section of one."""
        road = np.flatnonzero(self.closed | (self.slowdown > 1))
        factor = np.where(self.closed, np.inf, self.slowdown)[road]
        return Sections(road, np.zeros(len(road)), np.ones(len(road)), factor).plus(self.sections)

    def factor_along(self, road: Any, start: Any, end: Any) -> Any:
        """Return the mean factor that `sections` put on the time between two shares of each road.

        It is infinite where any part of that is closed.
        """
        if not len(self.sections.road):
            return np.ones(np.shape(road))
        edges, *totals = self._section_totals
        first, last = 2 * road + np.minimum(start, end), 2 * road + np.maximum(start, end)
        shut, extra = (np.interp(last, edges, t) - np.interp(first, edges, t) for t in totals)
        return np.where(shut > 1e-9, np.inf, 1 + extra / np.maximum(last - first, 1e-9))

    @cached_property
    def _section_totals(self) -> tuple[Floats, Floats, Floats]:
        """The sections' ends, on an axis where road r runs from 2r to 2r + 1.

        With them come the closed length and the added time up to each.
        """
        road, start, end, factors = self.sections
        edges, span = np.unique([2 * road + start, 2 * road + end], return_inverse=True)
        worst = np.zeros(len(edges) - 1)
        for first, last, factor in zip(*span.reshape(2, -1), factors):
            worst[first:last] = np.maximum(worst[first:last], factor)
        rates = np.isinf(worst), np.where(np.isinf(worst) | (worst == 0), 0, worst - 1)
        shut, extra = (np.concatenate([[0], np.cumsum(r * np.diff(edges))]) for r in rates)
        return edges, shut, extra

    def graph(self) -> "networkx.MultiDiGraph":
        """Return a graph with an edge for each direction of each stretch, for `from_tables`."""
        import networkx

        graph = networkx.MultiDiGraph()
        axes = ("lon", "lat") if self.polylines.geographic else ("x", "y")
        for node, point, through in zip(self.nodes, self.points.tolist(), self.through.tolist()):
            place = {} if np.isnan(point[0]) else dict(zip(axes, point))
            graph.add_node(node, through=through, **place)
        for road, tail, head, start, end in zip(*(column.tolist() for column in self.pieces)):
            factor = float(self.factor_along(road, start, end))
            facts = {
                "distance": float(self.distance[road]) * (end - start),
                "status": "closed" if self.closed[road] or factor == np.inf else "open",
                "slowdown": float(self.slowdown[road]) * (factor if factor < np.inf else 1),
                "risk": 1 - (1 - float(self.risk[road])) ** (end - start),
                "mode": self.mode[road],
            }
            for column in (
                "name",
                "ref",
                "road_class",
                "barred",
                "allowed",
                "max_speed",
                "max_weight",
            ):
                if (cell := getattr(self, column)[road]) not in ("", np.inf):
                    facts[column] = cell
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
