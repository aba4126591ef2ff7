"""Shares out a trip's capacity among its visits, when not every need can be met.

Given the trips, the best quantities are a flow with concave gains. Loading one trip at a time, with
the units that are worth most, descends on that flow. A trip's `price` is the worth of the first
unit that did not fit, and a new visit is judged by what it gains above that price.
"""

import numpy as np

from emlrp.compiled import inline, step
from emlrp.search.edits import carry, unlink
from emlrp.search.fleet import NewTrip
from emlrp.search.loads import fill, round_down, stock_left, too_small
from emlrp.search.needs import NEGLIGIBLE, marginal
from emlrp.search.schedule import retime, spare_minutes
from emlrp.search.state import NONE, SHORTAGE, Record, Search


@inline
def _size(s: Search, kind: int, item: int) -> float:
    """Return the room that a unit takes, with volume counted as a share of the weight limit."""
    goods, details = s.case.items[item], s.case.kinds[kind]
    if goods.volume and details.volume < np.inf:
        share = s.move.volume_share
        return (1 - share) * goods.bulk + share * goods.volume * details.capacity / details.volume
    return goods.bulk


@inline
def estimated_gain(s: Search, site: int, start: NewTrip, after: int) -> tuple[float, float]:
    """Estimate a new visit's gain in energy, and the weight that it adds to its trip.

    The visit follows node `after`, which is NONE for a new trip.
    """
    move, price = s.move, 0.0
    free = usable = s.case.kinds[start.kind].capacity
    if after != NONE:
        trip = s.plan.trips[s.plan.nodes[after].trip]
        price, free = trip.price * move.price_factor, max(trip.room, 0.0)
        usable = max(free, 0.5 * usable)
    gain = weight = 0.0
    for item in range(len(s.case.items)):
        goods = s.case.items[item]
        if not s.case.carries[start.kind, item]:
            continue
        level, stock_price = s.plan.delivered[site, item], s.penalties.stock[start.depot, item]
        least = stock_price * move.stock_factor
        least += 0.0 if goods.collected else price * _size(s, start.kind, item)
        top = level + stock_left(s, start.depot, start.wave, item)
        top = np.inf if stock_price > 0 and after != NONE else top
        while level < top:
            worth, end = marginal(s, site, item, level)
            if worth <= least:
                break
            quantity, level = min(end, top) - level, end
            gain, weight = gain + quantity * (worth - least), weight + quantity * goods.weight
    if weight > usable:
        gain *= np.sqrt(usable / weight)  # the units that fit are the ones worth most
    return gain * s.penalties.prices[SHORTAGE], min(weight, free)


@step
def price_stock(s: Search) -> None:
    """Price each stock that has run out at the most that a visit with room could gain from it."""
    plan, prices = s.plan, s.penalties.stock
    for depot in range(len(s.case.depots)):
        for item in range(len(s.case.items)):
            prices[depot, item] = 0.0
    for index in plan.trip_order[: plan.trip_count]:
        trip = plan.trips[index]
        for item in range(len(s.case.items)):
            left, visit = stock_left(s, trip.depot, trip.wave, item), plan.nodes[trip.head].next
            if round_down(s, item, left) > s.rules.load_tolerance:
                continue
            for _ in range(trip.stops * s.case.carries[trip.kind, item]):
                site = plan.nodes[visit].site
                worth = marginal(s, site, item, plan.delivered[site, item])[0]
                worth -= trip.price * _size(s, trip.kind, item)
                prices[trip.depot, item] = max(prices[trip.depot, item], 0.999 * worth)
                visit = plan.nodes[visit].next


@step
def reload(s: Search, index: int) -> None:
    """Load a trip anew with what is worth most, and drop the visits that get too little."""
    plan, trip = s.plan, s.plan.trips[index]
    for collecting in range(1 + s.rules.pickups):
        if s.rules.unloading:
            retime(s)
        count, room, space = _list_shares(s, trip, collecting)
        price = _share_out(s, trip, count, room, space, collecting)
        trip.price = trip.price if collecting else price
        _apply(s, count)
    trip.reloaded = s.move.turn
    visit = plan.nodes[trip.head].next
    while visit != trip.head:
        following = plan.nodes[visit].next
        if too_small(s, visit):
            for item in range(len(s.case.items)):
                if plan.cargo[visit, item]:
                    carry(s, visit, item, -plan.cargo[visit, item])
            unlink(s, visit)
        visit = following


@inline
def _list_shares(s: Search, trip: Record, collecting: int) -> tuple[int, float, float]:
    """List each item at each visit. Return their number, and the room were they all unloaded."""
    plan, move, kind = s.plan, s.move, s.case.kinds[trip.kind]
    count, weight, space = 0, 0.0, trip.space
    for item in range(len(s.case.items)):
        move.item_left[item] = stock_left(s, trip.depot, trip.wave, item)
    visit = plan.nodes[trip.head].next
    while visit != trip.head:
        site = plan.nodes[visit].site
        for item in range(len(s.case.items)):
            goods, cargo = s.case.items[item], plan.cargo[visit, item]
            if goods.collected == collecting and s.case.carries[trip.kind, item]:
                share = move.shares[count]
                share.visit, share.site, share.goods = visit, site, item
                share.others = plan.delivered[site, item] - cargo
                share.bulk = _size(s, trip.kind, item)
                share.least = s.penalties.stock[trip.depot, item] * move.stock_factor
                weight, space = weight + cargo * goods.weight, space + cargo * goods.volume
                move.item_left[item] += cargo
                count += 1
        visit = plan.nodes[visit].next
    room = weight + min(trip.room + trip.surge, plan.depots[trip.depot].room)
    room = kind.capacity if collecting else room
    if kind.unloading > 0 and trip.stops:
        room = min(room, weight + spare_minutes(s, plan.nodes[trip.head].previous) / kind.unloading)
    return count, room, space


@inline
def _advance(s: Search, share: Record, level: float) -> None:
    worth, share.end = marginal(s, share.site, share.goods, level)
    share.level, share.key = level, worth / share.bulk if worth > share.least else 0.0


@inline
def _share_out(
    s: Search, trip: Record, count: int, room: float, space: float, collecting: int
) -> float:
    """Choose the level of every share, and return the trip's price."""
    shares, threshold = s.move.shares, trip.price * 1.001
    least_drop = 0.0 if collecting else s.rules.min_drop
    # Most of the load is worth more than the old price, and needs no sorting.
    for attempt in range(4):
        threshold = np.inf if attempt == 3 or least_drop > 0 else threshold
        weight, volume = _load_above(s, count, threshold, room)
        if (weight <= room and volume <= space) or threshold == np.inf:
            room, space = room - weight, space - volume
            break
        threshold = 2 * threshold if threshold else np.inf
    first = 0
    for last in range(1, (count + 1) * (least_drop > 0)):
        if last == count or shares[last].visit != shares[first].visit:
            room, space, _ = _load_greedily(s, first, last, room, space, room - least_drop)
            first = last
    return _load_greedily(s, 0, count, room, space, -np.inf)[2]


@inline
def _load_above(s: Search, count: int, threshold: float, room: float) -> tuple[float, float]:
    """Give each share of ample stock all that is worth more than a threshold. Return the load."""
    weight = volume = 0.0
    for share in s.move.shares[:count]:
        goods = s.case.items[share.goods]
        _advance(s, share, share.others)
        if s.move.item_left[share.goods] * goods.weight >= room:
            while share.key > threshold:
                _advance(s, share, share.end)
            weight += (share.level - share.others) * goods.weight
            volume += (share.level - share.others) * goods.volume
    return weight, volume


@step
def _load_greedily(
    s: Search, first: int, last: int, room: float, space: float, enough: float
) -> tuple[float, float, float]:
    """Add the best units to some shares until the room falls to `enough`, or nothing fits.

    Return the room and the space that are left, and the worth of the first unit that did not fit.
    """
    shares, price = s.move.shares, 0.0
    while room > enough:
        best, key = first, 0.0
        for position in range(first, last):
            best, key = (
                (position, shares[position].key) if shares[position].key > key else (best, key)
            )
        if key == 0:
            break
        share = shares[best]
        item, goods = share.goods, s.case.items[share.goods]
        quantity, most = share.end - share.level, np.inf
        if goods.weight:
            most, needed = room / goods.weight, (room - enough) / goods.weight
            quantity = min(quantity, np.ceil(needed) if goods.whole else needed)
        if goods.volume:
            most = min(most, space / goods.volume)
        if min(most, s.move.item_left[item]) < quantity * (1 - 1e-11):
            price = max(price, key) if most <= s.move.item_left[item] else price
            quantity = round_down(s, item, max(0.0, min(most, s.move.item_left[item])))
            share.level += quantity
            for position in range(first, last):
                shares[position].key *= shares[position].goods != item
        else:
            _advance(s, share, share.level + quantity)
        room, space = room - quantity * goods.weight, space - quantity * goods.volume
        s.move.item_left[item] -= quantity
    return room, space, price


@inline
def _apply(s: Search, count: int) -> None:
    """Change the cargo to the shares' levels: first what falls, then what rises and fits."""
    plan, move, changed = s.plan, s.move, False
    for share in move.shares[:count]:
        demand, cargo = (
            s.needs.demand[share.site, share.goods],
            plan.cargo[share.visit, share.goods],
        )
        wanted = (
            share.level - share.others if share.level - share.others > NEGLIGIBLE * demand else 0.0
        )
        share.key = wanted - cargo if wanted - cargo > NEGLIGIBLE * demand else 0.0
        if wanted < cargo - NEGLIGIBLE * demand or (cargo and not wanted):
            carry(s, share.visit, share.goods, wanted - cargo)
    for position in range(count):
        share = move.shares[position]
        if share.key > 0:
            for item in range(len(s.case.items) * (not changed)):
                move.want[item] = 0.0
            move.want[share.goods], changed = share.key, True
        if changed and (position + 1 == count or move.shares[position + 1].visit != share.visit):
            fill(s, share.visit, 0.0)
            changed = False
