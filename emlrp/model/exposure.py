"""Limits on each trip's hazard and road segments, along the arcs of the arc-flow formulation."""

import numpy as np

from emlrp.instance.parts import Floats
from emlrp.model.arcs import DEPOT, Arcs
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear


def trips_keep_limits(builder: Builder, arcs: Arcs, drive: Linear) -> None:
    """exposed[node] is what its trip has run up by then, as a share of the limit.

    exposed[head] >= the way from the depot, on an arc that starts a trip;
    exposed[head] >= exposed[tail] + the leg, on any other; exposed[tail] + the way home <= 1.
    """
    if not len(arcs) or not len(limits := arcs.scope.bases[0].most_exposure):
        return
    nodes, ends_trip = len(arcs.site), arcs.reloads | (arcs.head == DEPOT)
    inner = ~arcs.starts_trip & ~ends_trip
    links, link = np.unique((arcs.tail * nodes + arcs.head)[inner], return_inverse=True)
    shares = np.minimum(_exposures(arcs) / np.maximum(limits, 1e-12), 2)
    for number, (out, leg, home) in enumerate(np.moveaxis(shares, 2, 0)):
        name = f"exposed_{number + 1}"
        exposed = builder.variables(name, nodes, 0, 1, False, arcs.node_name)
        first = (drive * out).group(np.where(arcs.starts_trip, arcs.head, -1), nodes)
        last = (drive * home).group(np.where(ends_trip, arcs.tail, -1), nodes)
        push = (drive * (leg + 1))[inner].group(link, len(links))
        builder.at_most(f"{name}_first", first, exposed)
        builder.at_most(f"{name}_grows", exposed[links // nodes] + push - exposed[links % nodes], 1)
        builder.at_most(f"{name}_last", exposed + last, 1)


def _exposures(arcs: Arcs) -> Floats:
    """(depot to head, tail to head, tail to depot) x arc x limit."""
    bases = arcs.scope.bases
    found = np.zeros((3, len(arcs), len(bases[0].most_exposure)))
    for position, base in enumerate(bases):
        own = arcs.base == position
        place = np.append(np.searchsorted(base.sites, arcs.site), -1)
        tail, head = place[arcs.tail[own]], place[arcs.head[own]]
        found[:, own] = base.exposure[-1, head], base.exposure[tail, head], base.exposure[tail, -1]
    return found
