"""Insertion under the classic rules: one visit a site, and capacities that bend at a price.

The loops over positions have no branches: a mispredicted one costs as much as several positions.
"""

import numpy as np

from emlrp.compiled import inline, step
from emlrp.search.chance import below
from emlrp.search.edits import link
from emlrp.search.excess import excess_added
from emlrp.search.fleet import start_trip
from emlrp.search.layout import NONE, Search
from emlrp.search.protection import WEIGHT, guard_loads, protected, reserve_added

NEAR = 10  # positions beside this many neighbours are tried
BLINK = 0.01  # the chance of overlooking a position


@step
def list_openings(s: Search) -> None:
    """List the nodes of the trips that this iteration has cut, since they have room."""
    s.opening_count = 0
    for index in s.cut[: s.cut_count]:
        at = s.trips[index].head
        for _ in range(s.trips[index].size + (s.trips[index].size > 0)):
            s.openings[s.opening_count] = at
            s.opening_count += 1
            at = s.nodes[at].next


@inline
def _depot_penalty(s: Search, depot: int, weight: float, rise: float) -> float:
    if rise > 0:
        weight += reserve_added(s, s.depot_guards[depot, WEIGHT], rise)
    return s.prices[1] * excess_added(s.depot_state[depot].room, weight)


@inline
def _penalty(s: Search, index: int, weight: float, rise: float) -> float:
    trip = s.trips[index]
    penalty = _depot_penalty(s, trip.depot, weight, rise)
    if rise > 0:
        weight += reserve_added(s, s.trip_guards[index, WEIGHT], rise)
    return penalty + s.prices[0] * excess_added(trip.room, weight)


@inline
def _detour(s: Search, place: int, after: int) -> float:
    node = s.nodes[after]
    following = s.nodes[node.next]
    way = s.distance_to[0, place, node.place] + s.distance[0, place, following.place]
    return s.kinds[0].rate * (way - following.leg)


@inline
def _better(best: float, after: int, cost: float, node: int) -> tuple[float, int]:
    return (cost if cost < best else best), after + (cost < best) * (node - after)


@step
def insert_whole(s: Search, site: int, alone: bool) -> None:
    """Put a site where it adds least or, if `alone` and a vehicle is free, on a new trip."""
    if protected(s):
        guard_loads(s)
    spare = s.in_use[0] < s.fleet[0]
    best, after = (np.inf, NONE) if alone and spare else _best_position(s, site)
    place, weight, kind = s.sites[site].place, s.site_state[site].weight, s.kinds[0]
    base = NONE
    for depot in s.near_depots[site, : len(s.depots) * spare]:
        way = s.distance[0, place, depot] + s.distance_to[0, place, depot]
        cost = kind.fixed + kind.rate * way
        if cost >= best:
            break
        if s.opened[depot]:
            cost += _depot_penalty(s, depot, weight, s.site_state[site].rise)
            if cost < best:
                best, base = cost, depot
    if base != NONE:
        after = s.openings[s.opening_count] = start_trip(s, base, 0, NONE, NONE)
        s.opening_count += 1
    if after == NONE:
        return
    link(s, site, after)
    s.openings[s.opening_count] = site
    s.opening_count += 1


@inline
def _best_position(s: Search, site: int) -> tuple[float, int]:
    place, weight, rise = s.sites[site].place, s.site_state[site].weight, s.site_state[site].rise
    best, after = np.inf, NONE
    blink = below(s, int(1 / BLINK))
    for rank in range(s.opening_count):
        at = s.openings[rank]
        cost = _penalty(s, s.nodes[at].trip, weight, rise) + _detour(s, place, at)
        best, after = _better(best, after, cost + 1e300 * (rank == blink), at)
    for rank in range(1, min(NEAR, s.neighbours.shape[1])):
        at = s.neighbours[site, rank]
        node = s.nodes[at]
        penalty = _penalty(s, max(node.trip, 0), weight, rise) + 1e300 * (node.trip == NONE)
        best, after = _better(best, after, penalty + _detour(s, place, at), at)
        best, after = _better(
            best, after, penalty + _detour(s, place, node.previous), node.previous
        )
    if best >= 1e300:
        best, after = np.inf, NONE
    if s.wide or after == NONE:
        for index in s.trip_order[: s.trip_count]:
            head = s.trips[index].head
            penalty = _penalty(s, index, weight, rise) + 1e300 * (s.trips[index].size == 0)
            last = s.nodes[head].previous
            best, after = _better(best, after, penalty + _detour(s, place, head), head)
            best, after = _better(best, after, penalty + _detour(s, place, last), last)
    return best, after
