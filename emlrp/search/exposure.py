"""The resources that add up over the legs of one trip: risk, road segments and range."""

from emlrp.compiled import inline, step
from emlrp.search.state import NONE, Search


@inline
def exposure_limited(s: Search) -> bool:
    return s.travel.most_exposure.shape[1] > 0


@step
def overexposed(s: Search, index: int) -> bool:
    """Total a trip's exposure anew, and tell whether it passes a limit."""
    trip, passed = s.plan.trips[index], False
    for limit in range(s.travel.most_exposure.shape[1]):
        node, total = s.plan.nodes[trip.head], 0.0
        for _ in range(trip.stops + 1):
            following = s.plan.nodes[node.next]
            total += s.travel.exposure[trip.network, limit, node.place, following.entry]
            node = following
        s.plan.trip_exposure[index, limit] = total
        passed |= total > s.travel.most_exposure[trip.kind, limit]
    return passed


@step
def would_overexpose(s: Search, kind: int, at: int, start: int, place: int, end: int) -> bool:
    """Tell whether a call at `place`, on the way from `start` to `end`, would pass a limit.

    The call follows node `at`, which is NONE for a new trip.
    """
    for limit in range(s.travel.most_exposure.shape[1]):
        legs, rest = s.travel.exposure[s.case.kinds[kind].network, limit], 0.0
        if at != NONE:
            node = s.plan.nodes[at]
            rest = s.plan.trip_exposure[node.trip, limit]
            rest -= legs[start, s.plan.nodes[node.next].entry]
        if rest + legs[start, place] + legs[place, end] > s.travel.most_exposure[kind, limit]:
            return True
    return False
