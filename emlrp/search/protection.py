"""Robust loads: each trip and depot keeps a reserve for the `gamma` largest rises of its sites.

A guard holds one limit's reserve and the two rises at the edge of that set, so the effect of one
more site is known at once. Reserves are taken out of `room`, `space` and `stock`.
"""

import numpy as np

from emlrp.compiled import inline, step
from emlrp.search.excess import excess_added
from emlrp.search.layout import NONE, Array, Record, Search

WEIGHT, VOLUME = range(2)  # a trip's limits; a depot's are WEIGHT and then each item's stock


@inline
def protected(s: Search) -> bool:
    return s.gamma > 0


@inline
def reserve_added(s: Search, guard: Record, rise: float) -> float:
    """By a site that is new to the trip or depot."""
    fraction = s.gamma - np.floor(s.gamma)
    inner, outer = excess_added(guard.inner, rise), excess_added(guard.outer, rise)
    return (1 - fraction) * inner + fraction * outer


@inline
def mark_unguarded(s: Search, index: int) -> None:
    if not s.trips[index].unguarded:
        s.trips[index].unguarded = True
        s.unguarded[s.unguarded_count] = index
        s.unguarded_count += 1


@inline
def _shift_depot(s: Search, depot: int, limit: int, site: int, change: float) -> None:
    guard, before = s.depot_guards[depot, limit], s.depot_rise[depot, limit, site]
    s.depot_rise[depot, limit, site] = before + change
    # A rise that ties with `outer` changes no reserve while another can stand in for it.
    guard.ties += (before + change == guard.outer) - (before == guard.outer)
    guard.stale |= (max(before, before + change) > guard.outer) | (guard.ties < 0)


@step
def shift_rise(s: Search, visit: int, item: int, quantity: float) -> None:
    """A visit brings more of an item, or less, and so reserves that share of its rise."""
    node, goods = s.nodes[visit], s.items[item]
    rise, depot = quantity * s.rise_rate[node.site, item], s.trips[node.trip].depot
    s.visit_rise[visit, WEIGHT] += rise * goods.weight
    s.visit_rise[visit, VOLUME] += rise * goods.volume
    _shift_depot(s, depot, WEIGHT, node.site, rise * goods.weight)
    _shift_depot(s, depot, 1 + item, node.site, rise)
    mark_unguarded(s, node.trip)


@inline
def shift_whole_rise(s: Search, site: int, change: int) -> None:
    """A whole visit comes (+1) or goes (-1). A small rise changes no reserve."""
    index, rise = s.nodes[site].trip, s.site_state[site].rise
    depot = s.trips[index].depot
    s.visit_rise[site, WEIGHT] = rise
    _shift_depot(s, depot, WEIGHT, site, change * rise)
    if rise >= s.trip_guards[index, WEIGHT].outer or s.depot_guards[depot, WEIGHT].stale:
        mark_unguarded(s, index)


@inline
def _offer_rise(largest: Array, rise: float) -> None:
    """Keep `largest` as the largest rises so far, in falling order."""
    if rise > largest[len(largest) - 1]:
        for rank in range(len(largest)):
            held = largest[rank]
            largest[rank], rise = (held if held > rise else rise), (rise if held > rise else held)


@inline
def _clear(largest: Array) -> None:
    for rank in range(len(largest)):
        largest[rank] = 0.0


@inline
def _settle(s: Search, guard: Record) -> float:
    """Set a guard from `s.largest`. Returns how much its reserve grew."""
    whole, before = len(s.largest) - 1, guard.reserve
    guard.inner = s.largest[whole - 1] if whole else np.inf
    guard.outer, guard.stale = s.largest[whole], False
    guard.reserve = (s.gamma - whole) * guard.outer
    for rank in range(whole):
        guard.reserve += s.largest[rank]
    return guard.reserve - before


@step
def guard_loads(s: Search) -> None:
    """Bring the reserves of the edited trips, and of their depots, up to date."""
    for index in s.unguarded[: s.unguarded_count]:
        trip = s.trips[index]
        trip.unguarded = False
        grown = _guard_trip(s, index, WEIGHT)
        s.overload += (not s.relief) * excess_added(trip.room, grown)
        trip.room -= grown
        if trip.space < np.inf:
            trip.space -= _guard_trip(s, index, VOLUME)
        depot = s.depot_state[trip.depot]
        if depot.room < np.inf and s.depot_guards[trip.depot, WEIGHT].stale:
            grown = _guard_depot(s, trip.depot, WEIGHT)
            s.depot_overload += (not s.relief) * excess_added(depot.room, grown)
            depot.room -= grown
        for item in range(len(s.items) * s.relief):
            if s.stock[trip.depot, item] < np.inf and s.depot_guards[trip.depot, 1 + item].stale:
                s.stock[trip.depot, item] -= _guard_depot(s, trip.depot, 1 + item)
    s.unguarded_count = 0


@inline
def _guard_trip(s: Search, index: int, limit: int) -> float:
    _clear(s.largest)
    visit = s.nodes[s.trips[index].head].next
    for _ in range(s.trips[index].size):
        _offer_rise(s.largest, s.visit_rise[visit, limit])
        visit = s.nodes[visit].next
    return _settle(s, s.trip_guards[index, limit])


@step
def _guard_depot(s: Search, depot: int, limit: int) -> float:
    _clear(s.largest)
    rises, guard = s.depot_rise[depot, limit], s.depot_guards[depot, limit]
    for rise in rises:
        _offer_rise(s.largest, rise)
    outer, reaching = s.largest[len(s.largest) - 1], 0
    for rise in rises:
        reaching += rise >= outer
    guard.ties = reaching - len(s.largest)
    return _settle(s, guard)


@inline
def _start_margin(margin: Record, room: float, guard: Record, own: float) -> None:
    margin.reserve = room
    margin.inner, margin.outer = max(0.0, guard.inner - own), max(0.0, guard.outer - own)


@step
def start_margins(s: Search, site: int, kind: int, depot: int, index: int, visit: int) -> None:
    """For each limit on a visit: the room left, and how far the site may rise for nothing.

    `index` is NONE for a new trip, and `visit` for a new visit.
    """
    guard_loads(s)
    for limit in (WEIGHT, VOLUME):
        if index == NONE:
            room = s.kinds[kind].volume if limit else s.kinds[kind].capacity
            s.margins[limit].reserve = room
            s.margins[limit].inner, s.margins[limit].outer = 0.0 if s.gamma >= 1 else np.inf, 0.0
        else:
            room = s.trips[index].space if limit else s.trips[index].room
            own = 0.0 if visit == NONE else s.visit_rise[visit, limit]
            _start_margin(s.margins[limit], room, s.trip_guards[index, limit], own)
    for limit in range(1 + len(s.items)):
        room = s.stock[depot, limit - 1] if limit else s.depot_state[depot].room
        own = s.depot_rise[depot, limit, site]
        _start_margin(s.margins[2 + limit], room, s.depot_guards[depot, limit], own)


@inline
def _limits_on(s: Search, item: int) -> tuple[tuple[int, float], ...]:
    """Each margin that an item draws on, and how much for a unit."""
    goods = s.items[item]
    return (WEIGHT, goods.weight), (VOLUME, goods.volume), (2, goods.weight), (3 + item, 1.0)


@step
def most_protected(s: Search, site: int, item: int) -> float:
    """The most of an item that fits with its reserve, which grows in three straight pieces."""
    rate, fraction, most = s.rise_rate[site, item], s.gamma - np.floor(s.gamma), np.inf
    for limit, unit in _limits_on(s, item):
        margin = s.margins[limit]
        if unit > 0:
            outer = margin.reserve + fraction * margin.outer
            inner = outer + (1 - fraction) * margin.inner
            least = min(margin.reserve, outer / (1 + fraction * rate), inner / (1 + rate))
            most = min(most, least / unit)
    return most


@step
def use_margins(s: Search, site: int, item: int, quantity: float) -> None:
    for limit, unit in _limits_on(s, item):
        margin, rise = s.margins[limit], quantity * unit * s.rise_rate[site, item]
        margin.reserve -= quantity * unit + reserve_added(s, margin, rise)
        margin.inner, margin.outer = max(0.0, margin.inner - rise), max(0.0, margin.outer - rise)
