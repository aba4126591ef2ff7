"""Keeps each vehicle's times current."""

import numpy as np

from emlrp.compiled import inline, step
from emlrp.search.edits import remove, update_last_arrival
from emlrp.search.exposure import exposure_limited, overexposed
from emlrp.search.layout import NONE, Search


@step
def retime(s: Search) -> None:
    """Bring the stale vehicles up to date, dropping any visit that has become late."""
    while s.stale_count:
        index = s.stale[s.stale_count - 1]
        late = _forward(s, index)
        if late != NONE:
            remove(s, late)
            continue
        s.vehicles[index].due, s.vehicles[index].behind = _backward(s, index)
        s.vehicles[index].stale = False
        s.stale_count -= 1


@inline
def _forward(s: Search, index: int) -> int:
    """Time the day from its start. Returns the first visit that is late, or NONE."""
    vehicle = s.vehicles[index]
    kind = s.kinds[vehicle.kind]
    minutes = s.time[kind.network]
    now, vehicle.finish = kind.ready, 0.0
    at, vehicle.last_trip = vehicle.first_trip, NONE
    while at != NONE:
        trip = s.trips[at]
        if trip.size:
            now += s.depots[trip.depot].load_time
        s.times[trip.head].leave = now
        place, visit = s.nodes[trip.head].place, s.nodes[trip.head].next
        while visit != trip.head:
            node, times = s.nodes[visit], s.times[visit]
            site = s.sites[node.site]
            now = max(now + kind.pace * minutes[place, node.place], site.earliest)
            if now > site.latest:
                return visit
            times.arrival = vehicle.finish = now
            if s.steer[1] > 0:
                update_last_arrival(s, node.site)
            now += site.service
            times.leave = now
            place, visit = node.place, node.next
        now += kind.pace * minutes[place, vehicle.depot]
        over = now > kind.shift or (exposure_limited(s) and overexposed(s, at))
        if over and trip.size:
            return s.nodes[trip.head].previous
        s.times[trip.head].arrival = now
        trip.previous_trip, vehicle.last_trip, at = vehicle.last_trip, at, trip.next_trip
    return NONE


@inline
def _backward(s: Search, index: int) -> tuple[float, float]:
    """Set `due` and `behind` from the day's end. Returns them for its start."""
    vehicle = s.vehicles[index]
    kind = s.kinds[vehicle.kind]
    minutes = s.time[kind.network]
    due, behind, at = kind.shift, 0.0, vehicle.last_trip
    while at != NONE:
        trip = s.trips[at]
        s.times[trip.head].due, s.times[trip.head].behind = due, behind
        place, visit = s.nodes[trip.head].place, s.nodes[trip.head].previous
        while visit != trip.head:
            node, times = s.nodes[visit], s.times[visit]
            site = s.sites[node.site]
            due -= kind.pace * minutes[node.place, place] + site.service
            due = min(due, site.latest)
            if s.steer[1] == 0 or times.arrival >= s.site_state[node.site].last_arrival:
                behind += site.priority
            times.due, times.behind = due, behind
            place, visit = node.place, node.previous
        if trip.size:
            due -= kind.pace * minutes[vehicle.depot, place] + s.depots[vehicle.depot].load_time
        if trip.under_way:
            due = -np.inf  # no trip can come before it
        at = trip.previous_trip
    return due, behind
