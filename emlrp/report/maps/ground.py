"""The projection of a case's places, roads and legs onto a plane."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from emlrp.checker.replanned.trips import leg_lines, leg_paths
from emlrp.instance import Instance
from emlrp.instance.geometry import EARTH_RADIUS
from emlrp.instance.network.linked import LinkedNetwork
from emlrp.instance.parts import Floats

MOST_SKETCHED_NODES = 300


class Journey(Protocol):
    """What a map needs to know of a trip."""

    @property
    def vehicle(self) -> str: ...
    @property
    def row(self) -> int: ...
    @property
    def places(self) -> list[int]: ...


def trip_line(instance: Instance, trip: Journey) -> Floats:
    """Return a trip's line in the case's coordinates: along roads, or else straight."""
    assert instance.coordinates is not None
    line = np.vstack([instance.coordinates[trip.places[:1]], *leg_lines(instance, trip)])
    line = line[np.isfinite(line).all(axis=1)]
    return line[np.diff(line, axis=0, prepend=np.nan).any(axis=1)]


def ground_of(instance: Instance) -> "Surveyed | Sketched | None":
    if has_coordinates(instance):
        return Surveyed(instance)
    linked = [network for network in instance.networks if isinstance(network, LinkedNetwork)]
    if linked and len(linked[0].roads.nodes) <= MOST_SKETCHED_NODES:
        return Sketched(instance, linked[0])
    return None


def has_coordinates(instance: Instance) -> bool:
    return instance.coordinates is not None and bool(np.isfinite(instance.coordinates).any())


@dataclass(frozen=True, eq=False)
class Surveyed:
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

    def line(self, trip: Journey) -> Floats:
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
class Sketched:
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

    def line(self, trip: Journey) -> Floats:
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
