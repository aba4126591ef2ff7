"""Removes strings of neighbouring visits (Christiaens and Vanden Berghe's SISR)."""

from emlrp.compiled import inline, step
from emlrp.search.chance import below, uniform
from emlrp.search.edits import remove
from emlrp.search.layout import NONE, Search

MEAN_REMOVED = 8
MEAN_REMOVED_SPLIT = 5  # a split site brings several insertions with it
LONGEST = 10


@step
def remove_strings(s: Search, seed: int) -> None:
    """Take one string out of each of a few trips that pass near a site."""
    longest = min(LONGEST, max(1.0, s.visit_count / max(1, s.used_trips)))
    strings = (
        int(
            uniform(s) * (4 * (MEAN_REMOVED_SPLIT if s.split else MEAN_REMOVED) / (1 + longest) - 1)
        )
        + 1
    )
    for site in s.neighbours[seed]:
        first, slots = s.sites[site].first_slot, s.site_state[site].slots_used
        start = below(s, slots) if slots > 1 else 0
        for slot in range(start, start + slots):
            visit = first + (slot if slot < slots else slot - slots)
            index = s.nodes[visit].trip
            if index == NONE or s.trips[index].ruined == s.turn:
                continue
            s.trips[index].ruined = s.turn
            s.cut[s.cut_count] = index
            s.cut_count += 1
            _remove_string(s, visit, int(uniform(s) * min(s.trips[index].size, longest + 2)) + 1)
            strings -= 1
            if strings == 0:
                return


@inline
def _remove_string(s: Search, visit: int, length: int) -> None:
    """Remove `length` visits around one. Half the time, a run in their middle stays."""
    trip = s.trips[s.nodes[visit].trip]
    kept = 0
    if 1 < length < trip.size and uniform(s) < 0.5:
        kept = trip.size - length if uniform(s) < 0.7 else 1 + below(s, trip.size - length)
    first = last = visit
    backwards = below(s, length + kept)
    for _ in range(length + kept - 1):
        at_start, at_end = s.nodes[first].previous == trip.head, s.nodes[last].next == trip.head
        if at_end or (backwards > 0 and not at_start):
            first = s.nodes[first].previous
            backwards -= 1
        else:
            last = s.nodes[last].next
    gap = 1 + below(s, length - 1) if kept else length
    for position in range(length + kept):
        following = s.nodes[first].next
        if position < gap or position >= gap + kept:
            remove(s, first)
        first = following


@step
def remove_other_visits(s: Search) -> None:
    """Clear some queued sites of their other visits, so that split deliveries can merge."""
    for position in range(s.pool_size):
        site = s.pool[position]
        state, first = s.site_state[site], s.sites[site].first_slot
        if state.visits == 0:
            continue
        for visit in range(first, first + state.slots_used):
            if s.nodes[visit].trip != NONE and below(s, state.visits) < 3:
                remove(s, visit)


@step
def remove_vehicle(s: Search, visit: int) -> None:
    """Free the vehicle that makes a visit, so that it can be saved or based elsewhere."""
    index = s.vehicles[s.trips[s.nodes[visit].trip].vehicle].first_trip
    while index != NONE:
        trip = s.trips[index]
        while trip.size:
            remove(s, s.nodes[trip.head].next)
        index = trip.next_trip
