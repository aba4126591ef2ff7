"""Moves a whole trip to another depot or vehicle, entering its ring at the best edge."""

import numpy as np

from emlrp.compiled import inline, step
from emlrp.search.cargo import fill
from emlrp.search.chance import below, uniform
from emlrp.search.edits import link, remove, unlink
from emlrp.search.fleet import start_trip
from emlrp.search.insert_portions import random_base
from emlrp.search.layout import NONE, Search


@step
def rehome(s: Search, visit: int) -> None:
    """Move the trip that makes a visit. What no longer fits or is late goes back to the pool."""
    trip = s.trips[s.nodes[visit].trip]
    size = trip.size
    if size > len(s.string):
        return
    depot, kind = random_base(s, s.nodes[visit].site)
    if s.relief and uniform(s) < 0.5:
        depot = trip.depot
    if not s.bases[kind, depot]:
        return
    for position in range(size):
        moved = s.string[position] = s.nodes[trip.head].next
        for item in range(len(s.items)):
            s.string_cargo[position, item] = s.cargo[moved, item]
        remove(s, moved)
    vehicle, after_trip = _pick_vehicle(s, depot, kind)
    if vehicle == NONE and s.in_use[kind] >= s.fleet[kind]:
        return
    after = start_trip(s, depot, kind, vehicle, after_trip)
    entry = _best_entry(s, size, depot, kind)
    backwards = s.relief and uniform(s) < 0.5
    for count in range(size):
        position = (entry + size - 1 - count if backwards else entry + count) % size
        moved = s.string[position]
        if not s.admits[s.nodes[moved].site, kind]:
            continue
        link(s, moved, after)
        if s.relief:
            for item in range(len(s.items)):
                s.want[item] = s.string_cargo[position, item]
            if not fill(s, moved):
                unlink(s, moved)
                continue
        after = moved


@inline
def _best_entry(s: Search, size: int, depot: int, kind: int) -> int:
    """The position in the string at which the depot joins its ring most cheaply."""
    if s.timed and uniform(s) < 0.5:
        return 0
    distance = s.distance[s.kinds[kind].network]
    best, entry, last = np.inf, 0, s.nodes[s.string[size - 1]].place
    for position in range(size):
        first = s.nodes[s.string[position]].place
        detour = distance[last, depot] + distance[depot, first] - distance[last, first]
        if detour < best:
            best, entry = detour, position
        last = first
    return entry


@inline
def _pick_vehicle(s: Search, depot: int, kind: int) -> tuple[int, int]:
    """At random: a vehicle with a trip to spare and the trip to follow, or NONE for a new one."""
    chosen = after_trip = NONE
    if not s.repeats:
        return chosen, after_trip
    options = int(s.in_use[kind] < s.fleet[kind])
    index = s.depot_state[depot].first_vehicle
    while index != NONE:
        vehicle = s.vehicles[index]
        if vehicle.kind == kind and 0 < vehicle.trips < s.kinds[kind].trips:
            options += 1
            if below(s, options) == 0:
                chosen = index
        index = vehicle.next_vehicle
    if chosen != NONE and s.timed:
        for _ in range(below(s, s.vehicles[chosen].trips + 1)):
            first = after_trip == NONE
            after_trip = s.vehicles[chosen].first_trip if first else s.trips[after_trip].next_trip
    return chosen, after_trip
