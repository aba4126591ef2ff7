"""What a site wants, and how much of that a trip can take."""

import numpy as np

from emlrp.compiled import inline, step
from emlrp.search.edits import carry
from emlrp.search.layout import NONE, Search
from emlrp.search.overdraft import fine_for
from emlrp.search.protection import most_protected, protected, start_margins, use_margins

CRUMB = 1e-9  # less than this share of a demand is nothing


@inline
def _round_down(s: Search, item: int, quantity: float) -> float:
    return np.floor(quantity * (1 + 1e-11)) if s.items[item].whole else quantity


@step
def set_want(s: Search, site: int, to_floor: bool, share: float) -> bool:
    """Want a share of what the site lacks and the open depots still hold. False if nothing."""
    s.wanted_bulk = 0.0
    for item in range(len(s.items)):
        target = s.floor[site, item] if to_floor else s.demand[site, item]
        want = target - s.delivered[site, item]
        if s.partial:
            want = min(want, s.supply[item])
        if share < 1:
            want = _round_down(s, item, want * share)
        s.want[item] = want if want > CRUMB * s.demand[site, item] else 0.0
        s.wanted_bulk += s.want[item] * s.items[item].bulk
    return s.wanted_bulk > 0


@inline
def fit(s: Search, site: int, kind: int, depot: int, index: int, visit: int) -> float:
    """Set `take` to what a trip can add, `gain` to its worth and `fine` to its overdraft's.

    `index` is NONE for a new trip, and `visit` for a new visit. Returns the bulk taken.
    """
    if protected(s):
        start_margins(s, site, kind, depot, index, visit)
    room, space = s.kinds[kind].capacity, s.kinds[kind].volume
    if index != NONE:
        room, space = s.trips[index].room, s.trips[index].space
    depot_room = s.depot_state[depot].room
    if not s.may_overdraw:
        room = min(room, depot_room)
    bulk = s.gain = s.fine = 0.0
    for item in s.item_order:
        goods, want = s.items[item], s.want[item]
        s.take[item] = 0.0
        if want == 0:
            continue
        most = np.inf if s.may_overdraw else s.stock[depot, item]
        if not s.carries[kind, item]:
            most = 0.0
        if want * goods.weight > room:
            most = min(most, room / goods.weight if goods.weight else want)
        if want * goods.volume > space:
            most = min(most, space / goods.volume if goods.volume else want)
        if protected(s):
            most = min(most, most_protected(s, site, item))
        take = want
        if most < want * (1 - 1e-11):
            if not s.partial:
                return 0.0
            take = _round_down(s, item, most)
            if take <= CRUMB * s.demand[site, item]:
                continue
        s.take[item] = take
        if protected(s):
            use_margins(s, site, item, take)
        if s.may_overdraw:
            s.fine += fine_for(s, depot, item, take, depot_room)
            depot_room -= take * goods.weight
        room -= take * goods.weight
        space -= take * goods.volume
        bulk += take * goods.bulk
        needed = s.worth[site, item] > 0 or s.delivered[site, item] < s.floor[site, item]
        s.gain += np.inf if needed or not s.thrifty else take * goods.price * s.steer[0]
    return bulk


@step
def fill(s: Search, visit: int) -> bool:
    """Add to a visit whatever is wanted and fits. False if nothing does."""
    node = s.nodes[visit]
    trip = s.trips[node.trip]
    if fit(s, node.site, trip.kind, trip.depot, node.trip, visit) == 0:
        return False
    for item in range(len(s.items)):
        if s.take[item] > 0:
            carry(s, visit, item, s.take[item])
    return True


@inline
def free_slot(s: Search, site: int) -> int:
    """A node for one more visit to the site, or NONE."""
    state, first = s.site_state[site], s.sites[site].first_slot
    if state.visits == s.sites[site].slots:
        return NONE
    visit = first
    while s.nodes[visit].trip != NONE:
        visit += 1
    state.slots_used = max(state.slots_used, visit - first + 1)
    return visit
