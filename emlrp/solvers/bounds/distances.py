"""Lengths that no trip can beat, even where a detour is shorter than the direct leg."""

import numpy as np

from emlrp.instance.network import Network, StraightNetwork
from emlrp.instance.parts import Floats, Ints
from emlrp.solvers.run import Run

_METRIC_RULES = ("exact", "up", "hundredfold", "tenfold")  # rounding down can shorten a detour
_MOST_LEGS = 20_000_000  # origins x places², for shortest paths from each origin on its own
_PLACES_IN_NUMPY = 150


def is_metric(network: Network) -> bool:
    """Return whether a network is known to be symmetric and to obey the triangle inequality."""
    return isinstance(network, StraightNetwork) and network.rule in _METRIC_RULES


def finite(lengths: Floats) -> Floats:
    """Return the lengths with each infinite one lowered to the greatest finite one."""
    return np.minimum(lengths, np.max(lengths, where=lengths < np.inf, initial=0))


def metric_closure(lengths: Floats, run: Run) -> Floats | None:
    """Return shortest paths over legs that may be driven either way, or None if time runs out."""
    closure = np.minimum(lengths, lengths.T)
    if len(closure) <= _PLACES_IN_NUMPY:
        for via in range(len(closure)):
            np.minimum(closure, closure[:, via, None] + closure[via], out=closure)
        return closure
    from emlrp.solvers.bounds.kernels.paths import floyd_warshall

    closure = np.ascontiguousarray(closure)
    for first in range(0, len(closure), 16):
        if run.must_stop():
            return None
        floyd_warshall(closure, first, min(first + 16, len(closure)))
    return closure


def shortest_paths(lengths: Floats, depots: int, places: Ints, run: Run) -> Floats:
    """Return depot x place: a lower bound on any path from the depot through `places`.

    This is Dijkstra's method for all depots at once. Stopped early, it gives the distance reached.
    In a large case, it measures from whichever depot is nearest.
    """
    ways = lengths[:depots, places]
    if depots * len(places) ** 2 > _MOST_LEGS:
        ways = ways.min(axis=0, keepdims=True)
    unsettled, rows = np.ones(ways.shape, bool), np.arange(len(ways))
    for step in range(len(places)):
        waiting = np.where(unsettled, ways, np.inf)
        nearest = waiting.argmin(axis=1)
        reached = waiting[rows, nearest, None]
        if step % 64 == 63 and run.must_stop():
            ways = np.minimum(ways, reached)
            break
        unsettled[rows, nearest] = False
        np.minimum(ways, reached + lengths[places[nearest, None], places], out=ways)
    return np.broadcast_to(ways, (depots, len(places)))
