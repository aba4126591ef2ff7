"""Robust loads: each trip and depot keeps a reserve for the `gamma` largest rises of its sites.

A guard holds one limit's reserve and the two rises at the edge of that set, so the effect of one
more site is known at once. Reserves are taken out of `room`, `space` and `stock`.
"""

import numpy as np

from emlrp.compiled import inline, step
from emlrp.search.needs import excess_added
from emlrp.search.state import NONE, Array, Record, Search

WEIGHT, VOLUME = range(2)  # a trip's limits; a depot's are WEIGHT and then each item's stock


@inline
def protected(s: Search) -> bool:
    return s.rules.gamma > 0


@inline
def reserve_added(s: Search, guard: Record, rise: float) -> float:
    """Return how much a reserve grows with a site that is new to the trip or depot."""
    fraction = s.rules.gamma - np.floor(s.rules.gamma)
    inner, outer = excess_added(guard.inner, rise), excess_added(guard.outer, rise)
    return (1 - fraction) * inner + fraction * outer


@inline
def mark_unguarded(s: Search, index: int) -> None:
    if not s.plan.trips[index].unguarded:
        s.plan.trips[index].unguarded = True
        s.reserves.stale[s.reserves.stale_count] = index
        s.reserves.stale_count += 1


@inline
def _shift_depot(s: Search, depot: int, limit: int, site: int, change: float) -> None:
    guard, before = s.reserves.depots[depot, limit], s.reserves.depot_rise[depot, limit, site]
    s.reserves.depot_rise[depot, limit, site] = before + change
    # A rise that ties with `outer` changes no reserve while another can stand in for it.
    guard.ties += (before + change == guard.outer) - (before == guard.outer)
    guard.stale |= (max(before, before + change) > guard.outer) | (guard.ties < 0)


@step
def shift_rise(s: Search, visit: int, item: int, quantity: float) -> None:
    """Reserve the share of a site's rise that goes with a change in a visit's cargo."""
    node, goods = s.plan.nodes[visit], s.case.items[item]
    rise, depot = quantity * s.case.rise_rate[node.site, item], s.plan.trips[node.trip].depot
    s.reserves.visit_rise[visit, WEIGHT] += rise * goods.weight
    s.reserves.visit_rise[visit, VOLUME] += rise * goods.volume
    _shift_depot(s, depot, WEIGHT, node.site, rise * goods.weight)
    _shift_depot(s, depot, 1 + item, node.site, rise)
    mark_unguarded(s, node.trip)


@inline
def shift_whole_rise(s: Search, site: int, change: int) -> None:
    """Count the rise of a whole visit in (+1) or out (-1). A small rise changes no reserve."""
    index, rise = s.plan.nodes[site].trip, s.plan.sites[site].rise
    depot = s.plan.trips[index].depot
    s.reserves.visit_rise[site, WEIGHT] = rise
    _shift_depot(s, depot, WEIGHT, site, change * rise)
    if rise >= s.reserves.trips[index, WEIGHT].outer or s.reserves.depots[depot, WEIGHT].stale:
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
    """Set a guard from `s.reserves.largest`. Returns how much its reserve grew."""
    whole, before = len(s.reserves.largest) - 1, guard.reserve
    guard.inner = s.reserves.largest[whole - 1] if whole else np.inf
    guard.outer, guard.stale = s.reserves.largest[whole], False
    guard.reserve = (s.rules.gamma - whole) * guard.outer
    for rank in range(whole):
        guard.reserve += s.reserves.largest[rank]
    return guard.reserve - before


@step
def guard_loads(s: Search) -> None:
    """Bring the reserves of the edited trips, and of their depots, up to date."""
    last = len(s.case.waves) - 1
    for index in s.reserves.stale[: s.reserves.stale_count]:
        trip = s.plan.trips[index]
        trip.unguarded = False
        grown = _guard_trip(s, index, WEIGHT)
        s.totals.overload += (not s.rules.portions) * excess_added(trip.room, grown)
        trip.room -= grown
        if trip.space < np.inf:
            trip.space -= _guard_trip(s, index, VOLUME)
        depot = s.plan.depots[trip.depot]
        if depot.room < np.inf and s.reserves.depots[trip.depot, WEIGHT].stale:
            grown = _guard_depot(s, trip.depot, WEIGHT)
            s.totals.depot_overload += (not s.rules.portions) * excess_added(depot.room, grown)
            depot.room -= grown
        for item in range(len(s.case.items) * s.rules.portions):
            stock = s.plan.stock[trip.depot]
            if stock[last, item] < np.inf and s.reserves.depots[trip.depot, 1 + item].stale:
                stock[last, item] -= _guard_depot(s, trip.depot, 1 + item)
    s.reserves.stale_count = 0


@inline
def _guard_trip(s: Search, index: int, limit: int) -> float:
    _clear(s.reserves.largest)
    visit = s.plan.nodes[s.plan.trips[index].head].next
    for _ in range(s.plan.trips[index].stops):
        _offer_rise(s.reserves.largest, s.reserves.visit_rise[visit, limit])
        visit = s.plan.nodes[visit].next
    return _settle(s, s.reserves.trips[index, limit])


@step
def _guard_depot(s: Search, depot: int, limit: int) -> float:
    _clear(s.reserves.largest)
    rises, guard = s.reserves.depot_rise[depot, limit], s.reserves.depots[depot, limit]
    for rise in rises:
        _offer_rise(s.reserves.largest, rise)
    outer, reaching = s.reserves.largest[len(s.reserves.largest) - 1], 0
    for rise in rises:
        reaching += rise >= outer
    guard.ties = reaching - len(s.reserves.largest)
    return _settle(s, guard)


@inline
def _start_margin(margin: Record, room: float, guard: Record, own: float) -> None:
    margin.reserve = room
    margin.inner, margin.outer = max(0.0, guard.inner - own), max(0.0, guard.outer - own)


@step
def start_margins(s: Search, site: int, kind: int, depot: int, index: int, visit: int) -> None:
    """Note, for each limit on a visit, the room left and the rise that is already reserved for.

    `index` is NONE for a new trip, and `visit` for a new visit.
    """
    guard_loads(s)
    for limit in (WEIGHT, VOLUME):
        if index == NONE:
            room = s.case.kinds[kind].volume if limit else s.case.kinds[kind].capacity
            s.reserves.margins[limit].reserve = room
            s.reserves.margins[limit].inner, s.reserves.margins[limit].outer = (
                0.0 if s.rules.gamma >= 1 else np.inf,
                0.0,
            )
        else:
            room = s.plan.trips[index].space if limit else s.plan.trips[index].room
            own = 0.0 if visit == NONE else s.reserves.visit_rise[visit, limit]
            _start_margin(s.reserves.margins[limit], room, s.reserves.trips[index, limit], own)
    for limit in range(1 + len(s.case.items)):
        room = s.plan.depots[depot].room
        if limit:
            room = s.plan.stock[depot, len(s.case.waves) - 1, limit - 1]
        own = s.reserves.depot_rise[depot, limit, site]
        _start_margin(s.reserves.margins[2 + limit], room, s.reserves.depots[depot, limit], own)


@inline
def _limits_on(s: Search, item: int) -> tuple[tuple[int, float], ...]:
    """Return each margin that an item draws on, and how much a unit draws."""
    goods = s.case.items[item]
    return (WEIGHT, goods.weight), (VOLUME, goods.volume), (2, goods.weight), (3 + item, 1.0)


@step
def most_protected(s: Search, site: int, item: int) -> float:
    """Return the most of an item that fits with its reserve, which grows in three pieces."""
    rate, fraction, most = (
        s.case.rise_rate[site, item],
        s.rules.gamma - np.floor(s.rules.gamma),
        np.inf,
    )
    for limit, unit in _limits_on(s, item):
        margin = s.reserves.margins[limit]
        if unit > 0:
            outer = margin.reserve + fraction * margin.outer
            inner = outer + (1 - fraction) * margin.inner
            least = min(margin.reserve, outer / (1 + fraction * rate), inner / (1 + rate))
            most = min(most, least / unit)
    return most


@step
def use_margins(s: Search, site: int, item: int, quantity: float) -> None:
    for limit, unit in _limits_on(s, item):
        margin, rise = s.reserves.margins[limit], quantity * unit * s.case.rise_rate[site, item]
        margin.reserve -= quantity * unit + reserve_added(s, margin, rise)
        margin.inner, margin.outer = max(0.0, margin.inner - rise), max(0.0, margin.outer - rise)
