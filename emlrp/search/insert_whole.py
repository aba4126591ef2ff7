"""Insertion under the classic rules: one visit a site, and capacities that bend at a price."""

import numpy as np

from emlrp.compiled import inline, step
from emlrp.search.chance import uniform
from emlrp.search.edits import excess_added, link
from emlrp.search.fleet import start_trip
from emlrp.search.layout import NONE, Search

NEAR = 16  # the trips of this many neighbours are tried
BLINK = 0.01  # the chance of overlooking a good position


@inline
def depot_penalty(s: Search, depot: int, weight: float) -> float:
    return s.prices[1] * excess_added(s.depot_state[depot].load, weight, s.depots[depot].capacity)


@inline
def _try_trip(
    s: Search, index: int, place: int, weight: float, best: float, after: int
) -> tuple[float, int]:
    trip = s.trips[index]
    trip.seen = s.tick
    penalty = s.prices[0] * excess_added(trip.load, weight, s.kinds[0].capacity)
    penalty += depot_penalty(s, trip.depot, weight)
    if penalty >= best:
        return best, after
    nodes, outward, inward = s.nodes, s.distance[0, place], s.distance_to[0, place]
    at = head = trip.head
    node = nodes[at]
    while True:
        following = nodes[node.next]
        cost = penalty + trip.rate * (inward[node.place] + outward[following.place] - following.leg)
        if cost < best and (uniform(s) > BLINK or after == NONE):
            best, after = cost, np.int64(at)
        at, node = node.next, following
        if at == head:
            return best, after


@step
def insert_whole(s: Search, site: int, alone: bool) -> None:
    """Put a site where it adds least or, if `alone` and a vehicle is free, on a new trip."""
    place, weight, kind = s.sites[site].place, s.site_state[site].weight, s.kinds[0]
    spare = s.in_use[0] < s.fleet[0]
    best, after = np.inf, NONE
    s.tick += 1
    if not (alone and spare):
        neighbours = s.neighbours[site]
        for rank in range(1, min(int(s.tune[4]), len(neighbours))):
            index = s.nodes[neighbours[rank]].trip
            if index != NONE and s.trips[index].seen != s.tick:
                best, after = _try_trip(s, index, place, weight, best, after)
        if s.wide or after == NONE:
            for index in s.trip_order[: s.trip_count]:
                if s.trips[index].seen != s.tick and s.trips[index].size:
                    best, after = _try_trip(s, index, place, weight, best, after)
    base = NONE
    if spare:
        for depot in s.near_depots[site]:
            cost = kind.fixed + kind.rate * (
                s.distance[0, place, depot] + s.distance_to[0, place, depot]
            )
            if cost >= best:
                break
            if s.opened[depot]:
                cost += depot_penalty(s, depot, weight)
                if cost < best:
                    best, base = cost, depot
    link(s, site, after if base == NONE else start_trip(s, base, 0, NONE, NONE))
