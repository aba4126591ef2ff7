"""The connected components of a road network, which reports call its pieces."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from emlrp.instance.network.linked import RoadNetwork
from emlrp.instance.network.roads import components
from emlrp.instance.parts import Floats, Ints
from emlrp.wording import listed

if TYPE_CHECKING:
    from emlrp.instance import Instance


class Components(NamedTuple):
    """Numbered from the longest. -1 is none."""

    km: Floats
    of_piece: Ints  # for each of `Roads.pieces`
    of_place: Ints


def components_of(network: RoadNetwork) -> Components:
    """The components of the roads that are open to a network, whatever their directions."""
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
    """The components of each distinct set of open roads, by the ids of the vehicles that use it."""
    groups: dict[bytes, tuple[list[str], RoadNetwork]] = {}
    for name, position in zip(instance.vehicles.ids, instance.vehicles.network):
        if isinstance(network := instance.networks[position], RoadNetwork):
            key = network.passable.tobytes() + network.access.node.tobytes()
            groups.setdefault(key, ([], network))[0].append(name)
    return {listed(names): components_of(network) for names, network in groups.values()}
