"""Limits on what one trip may meet on its roads."""

from emlrp.compiled import inline, step
from emlrp.search.layout import NONE, Search


@inline
def exposure_limited(s: Search) -> bool:
    return len(s.most_exposure) > 0


@step
def overexposed(s: Search, index: int) -> bool:
    """Total a trip's exposure anew. True if it passes a limit."""
    trip, passed = s.trips[index], False
    for limit in range(len(s.most_exposure)):
        node, total = s.nodes[trip.head], 0.0
        for _ in range(trip.size + 1):
            following = s.nodes[node.next]
            total += s.exposure[trip.network, limit, node.place, following.place]
            node = following
        s.trip_exposure[index, limit] = total
        passed |= total > s.most_exposure[limit]
    return passed


@step
def would_overexpose(
    s: Search, network: int, index: int, before: int, place: int, after: int
) -> bool:
    """By calling at a place between two others. `index` is NONE for a new trip."""
    for limit in range(len(s.most_exposure)):
        legs = s.exposure[network, limit]
        rest = 0.0 if index == NONE else s.trip_exposure[index, limit] - legs[before, after]
        if rest + legs[before, place] + legs[place, after] > s.most_exposure[limit]:
            return True
    return False
