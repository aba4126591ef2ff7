"""The three edits that every move is made of. Each keeps the totals current and can be undone."""

import numpy as np

from emlrp.compiled import inline, step
from emlrp.search.decisions import constrained, count_visit
from emlrp.search.excess import excess_added
from emlrp.search.fleet import count_trip
from emlrp.search.layout import NONE, Record, Search
from emlrp.search.overdraft import note_shipment
from emlrp.search.protection import protected, shift_rise, shift_whole_rise

LINKED, UNLINKED, CARRIED = range(3)


@inline
def _note(s: Search, action: int, visit: int, other: int, quantity: float) -> None:
    change = s.journal[s.journal_size]
    change.action, change.visit, change.other, change.quantity = action, visit, other, quantity
    s.journal_size += 1


@inline
def finite(distance: float) -> float:
    """A leg with no way counts as 0 km here. Its time is endless, so the visit is soon dropped."""
    return distance if distance < np.inf else 0.0


@inline
def _count(s: Search, node: Record, change: int) -> None:
    """Count a visit in (+1) or out (-1) of its trip."""
    trip = s.trips[node.trip]
    trip.size += change
    s.visit_count += change
    if trip.size == (change > 0) and not trip.under_way:
        count_trip(s, node.trip, change)
    if s.relief:
        _count_relief(s, node, change)
        return
    s.missing -= change
    weight = change * s.site_state[node.site].weight
    depot = s.depot_state[trip.depot]
    s.overload += excess_added(trip.room, weight)
    s.depot_overload += excess_added(depot.room, weight)
    trip.room -= weight
    depot.room -= weight
    if protected(s):
        shift_whole_rise(s, node.site, change)


@inline
def _count_relief(s: Search, node: Record, change: int) -> None:
    trip, site = s.trips[node.trip], s.site_state[node.site]
    site.visits += change
    if len(s.switch_cost):
        s.switching += change * s.switch_cost[node.site, trip.kind]
    if constrained(s):
        count_visit(s, node.site, trip.kind, trip.depot, change)
    mark_stale(s, trip.vehicle)


@inline
def mark_stale(s: Search, vehicle: int) -> None:
    if s.timed and not s.vehicles[vehicle].stale:
        s.vehicles[vehicle].stale = True
        s.stale[s.stale_count] = vehicle
        s.stale_count += 1


@step
def link(s: Search, visit: int, after: int) -> None:
    """Put a visit after a node. Under the relief rules it carries nothing yet."""
    node, previous = s.nodes[visit], s.nodes[after]
    following, trip = s.nodes[previous.next], s.trips[previous.trip]
    node.trip, node.previous, node.next = previous.trip, after, previous.next
    previous.next = following.previous = visit
    skipped = following.leg
    node.leg = finite(s.distance_to[trip.network, node.place, previous.place])
    following.leg = finite(s.distance[trip.network, node.place, following.place])
    s.travel += trip.rate * (node.leg + following.leg - skipped)
    _count(s, node, 1)
    if s.timed:
        s.times[visit].arrival = 0.0
    _note(s, LINKED, visit, after, 0.0)


@step
def unlink(s: Search, visit: int) -> None:
    node = s.nodes[visit]
    previous, following, trip = s.nodes[node.previous], s.nodes[node.next], s.trips[node.trip]
    previous.next, following.previous = node.next, node.previous
    detour = node.leg + following.leg
    following.leg = finite(s.distance[trip.network, previous.place, following.place])
    s.travel += trip.rate * (following.leg - detour)
    _count(s, node, -1)
    node.trip = NONE
    if s.steer[1] > 0:
        update_last_arrival(s, node.site)
    _note(s, UNLINKED, visit, node.previous, 0.0)


@step
def carry(s: Search, visit: int, item: int, quantity: float) -> None:
    """Bring more of an item on a visit, or less."""
    node, goods = s.nodes[visit], s.items[item]
    trip = s.trips[node.trip]
    cargo = s.cargo[visit, item] + quantity
    s.cargo[visit, item] = cargo if cargo > 1e-12 * abs(quantity) else 0.0  # no rounding dust
    if s.leniency:
        note_shipment(s, trip.depot, item, quantity)
    trip.room -= quantity * goods.weight
    trip.space -= quantity * goods.volume
    s.depot_state[trip.depot].room -= quantity * goods.weight
    s.stock[trip.depot, item] -= quantity
    s.supply[item] -= quantity
    surplus = s.delivered[node.site, item] - s.floor[node.site, item]
    s.deficit += goods.bulk * excess_added(surplus, -quantity)
    s.delivered[node.site, item] += quantity
    s.missing -= quantity * s.worth[node.site, item]
    s.shortage -= quantity * goods.price
    if protected(s):
        shift_rise(s, visit, item, quantity)
    _note(s, CARRIED, visit, item, quantity)


@inline
def update_last_arrival(s: Search, site: int) -> None:
    state, first = s.site_state[site], s.sites[site].first_slot
    last = 0.0
    for visit in range(first, first + state.slots_used):
        if s.nodes[visit].trip != NONE:
            last = max(last, s.times[visit].arrival)
    s.arrival += s.sites[site].priority * (last - state.last_arrival)
    state.last_arrival = last


@step
def remove(s: Search, visit: int) -> None:
    """Take a visit out with its cargo, and queue its site to be served again."""
    if s.relief:
        for item in range(len(s.items)):
            if s.cargo[visit, item] != 0:
                carry(s, visit, item, -s.cargo[visit, item])
    unlink(s, visit)
    queue(s, s.nodes[visit].site)


@inline
def queue(s: Search, site: int) -> None:
    if s.site_state[site].pooled != s.turn:
        s.site_state[site].pooled = s.turn
        s.pool[s.pool_size] = site
        s.pool_size += 1


@step
def undo(s: Search) -> None:
    """Take back this iteration's edits."""
    for entry in range(s.journal_size - 1, -1, -1):
        s.journal_size = entry  # the opposite edit is noted over the one that it cancels
        change = s.journal[entry]
        if change.action == LINKED:
            unlink(s, change.visit)
        elif change.action == UNLINKED:
            link(s, change.visit, change.other)
        else:
            carry(s, change.visit, change.other, -change.quantity)
