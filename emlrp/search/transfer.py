"""Turns a table of visits into the working plan, and back."""

from emlrp.compiled import inline, step
from emlrp.search.cargo import fill, free_slot, set_want
from emlrp.search.edits import finite, link, mark_stale, unlink
from emlrp.search.fleet import count_trip, start_trip, sweep
from emlrp.search.layout import NONE, Search
from emlrp.search.score import record
from emlrp.search.timing import retime

BEST, LAST = range(2)


@step
def load(s: Search) -> None:
    """Build the task's plan, leaving out whatever is repeated, not allowed or does not fit."""
    _resume_trips(s)
    after = vehicle = trip = NONE
    for row in range(len(s.visits)):
        given, earlier = s.visits[row], s.visits[max(0, row - 1)]
        if given.vehicle != earlier.vehicle:
            after = vehicle = trip = NONE
        elif given.trip != earlier.trip:
            after = NONE
        visit = free_slot(s, given.site)
        allowed = s.opened[given.depot] and s.bases[given.kind, given.depot]
        if s.begun[given.kind] != NONE:
            begun = s.trips[s.begun[given.kind]]
            vehicle = begun.vehicle
            if given.depot == begun.depot:
                allowed, after = True, s.nodes[begun.head].previous
        if visit == NONE or not allowed or not s.admits[given.site, given.kind]:
            continue
        if not set_want(s, given.site, False, 1.0):
            continue
        if after == NONE:
            if vehicle != NONE and s.vehicles[vehicle].trips >= s.kinds[given.kind].trips:
                continue
            if vehicle == NONE and s.in_use[given.kind] >= s.fleet[given.kind]:
                continue
            after = start_trip(s, given.depot, given.kind, vehicle, trip)
            if s.relief:
                trip = s.nodes[after].trip
                vehicle = s.trips[trip].vehicle
        link(s, visit, after)
        if s.partial:
            for item in range(len(s.items)):
                s.want[item] = min(s.want[item], s.amounts[row, item])
        if s.relief and not fill(s, visit):
            unlink(s, visit)
        else:
            after = visit
        s.journal_size = 0
    if s.timed:
        retime(s)
    sweep(s)


@inline
def _resume_trips(s: Search) -> None:
    """A vehicle under way loads from a stand-in depot, its own cargo, and has yet to get home."""
    for kind in range(len(s.kinds)):
        start = s.kinds[kind].start
        if start == NONE:
            continue
        head = s.nodes[start_trip(s, s.kinds[kind].home, kind, NONE, NONE)]
        trip = s.trips[head.trip]
        head.place = trip.depot = start
        head.leg = finite(s.distance[trip.network, start, start])
        s.travel += trip.rate * head.leg
        trip.under_way, s.begun[kind] = True, head.trip
        count_trip(s, head.trip, 1)
        mark_stale(s, trip.vehicle)


@step
def save(s: Search, which: int) -> None:
    """Write the plan and its score as the best or the last one."""
    record(s, s.scores[which])
    row = 0
    if not s.relief:
        for index in s.trip_order[: s.trip_count]:
            row = _save_trip(s, which, index, row)
    for vehicle in s.vehicle_order[: s.vehicle_count]:
        index = s.vehicles[vehicle].first_trip
        while index != NONE:
            row = _save_trip(s, which, index, row)
            index = s.trips[index].next_trip


@inline
def _save_trip(s: Search, which: int, index: int, row: int) -> int:
    trip = s.trips[index]
    visit = s.nodes[trip.head].next
    while visit != trip.head:
        saved, site = s.saved_visits[which, row], s.nodes[visit].site
        saved.site, saved.trip, saved.vehicle = site, index, trip.vehicle
        saved.kind, saved.depot = trip.kind, trip.depot
        for item in range(len(s.items)):
            amount = s.cargo[visit, item] if s.relief else s.demand[site, item]
            s.saved_amounts[which, row, item] = amount
        visit = s.nodes[visit].next
        row += 1
    return row
