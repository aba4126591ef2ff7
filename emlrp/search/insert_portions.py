"""Insertion under the relief rules: every limit is hard, and a site may be served in portions."""

import numpy as np

from emlrp.compiled import inline, step
from emlrp.search.cargo import fill, fit, free_slot, set_want
from emlrp.search.chance import below, uniform
from emlrp.search.decisions import breach_by, constrained
from emlrp.search.edits import link
from emlrp.search.exposure import exposure_limited, would_overexpose
from emlrp.search.fleet import start_trip
from emlrp.search.insert_whole import BLINK
from emlrp.search.layout import NONE, Search
from emlrp.search.timing import retime

NEAR_TRIPS = 5  # are tried, among those that call at this many sites nearby:
NEAR_SITES = 20
FEW_TRIPS = 60  # all are tried if none nearby will do
NEAR_DEPOTS = 3  # new trips are tried from this many depots that have something to give


@step
def serve(s: Search, site: int, to_floor: bool, alone: bool, share: float) -> None:
    """Bring a site up to its floor or its demand, as far as the limits allow.

    If `alone`, the first portion starts a trip at random. It is `share` of what the site lacks.
    """
    state = s.site_state[site]
    if not set_want(s, site, to_floor, share):
        return
    if state.visits and not alone and _top_up(s, site, to_floor):
        return
    for _ in range(s.sites[site].slots - state.visits):
        s.offer = np.inf
        if alone:
            depot, kind = random_base(s, site)
            _try_new_trips(s, site, depot, kind)
        if s.offer == np.inf:
            _try_everywhere(s, site)
        if s.offer == np.inf:
            return
        after, visit = s.offer_node, free_slot(s, site)
        if after == NONE:
            after = start_trip(s, s.offer_depot, s.offer_kind, s.offer_vehicle, s.offer_trip)
        link(s, visit, after)
        fill(s, visit)
        if s.timed:
            retime(s)
        if not set_want(s, site, to_floor, 1.0):
            return
        alone = False


@inline
def _top_up(s: Search, site: int, to_floor: bool) -> bool:
    """Add to the visits that a site already has. True if it then wants nothing."""
    first, may_overdraw, content = s.sites[site].first_slot, s.may_overdraw, False
    s.may_overdraw = may_overdraw and uniform(s) < 0.25  # no fine is weighed here
    for visit in range(first, first + s.site_state[site].slots_used):
        if not content and s.nodes[visit].trip != NONE and fill(s, visit):
            content = not set_want(s, site, to_floor, 1.0)
    s.may_overdraw = may_overdraw
    return content


@step
def random_base(s: Search, site: int) -> tuple[int, int]:
    """An open depot, the nearer the likelier, and any kind of vehicle."""
    chosen = 0
    for depot in s.near_depots[site]:
        if s.opened[depot]:
            chosen = depot
            if uniform(s) < 0.6:
                break
    return chosen, below(s, len(s.kinds))


@inline
def _try_everywhere(s: Search, site: int) -> None:
    s.tick += 1
    _note_useful(s, site)
    trips_left = NEAR_TRIPS
    for neighbour in s.neighbours[site, :NEAR_SITES]:
        first = s.sites[neighbour].first_slot
        for visit in range(first, first + s.site_state[neighbour].slots_used):
            index = s.nodes[visit].trip
            if index != NONE and s.trips[index].seen != s.tick:
                s.trips[index].seen = s.tick
                if neighbour != site and _may_take(s, index):
                    _try_trip(s, site, index)
                    trips_left -= 1
        if trips_left <= 0 and s.offer < np.inf:
            break
    for index in s.cut[: s.cut_count]:
        _try_if_unseen(s, site, index)
    nearby = s.offer
    depots_left = len(s.depots) if s.wide else NEAR_DEPOTS
    for depot in s.near_depots[site]:
        if s.opened[depot]:
            useful = False
            for kind in range(len(s.kinds)):
                useful |= s.useful[kind] and _try_new_trips(s, site, depot, kind)
            depots_left -= useful
            if depots_left <= 0 and s.offer < np.inf:
                break
    if (
        s.wide
        or s.under_way
        or s.offer == np.inf
        or (nearby == np.inf and s.trip_count < FEW_TRIPS)
    ):
        for index in s.trip_order[: s.trip_count]:
            _try_if_unseen(s, site, index)


@inline
def _try_if_unseen(s: Search, site: int, index: int) -> None:
    trip = s.trips[index]
    if trip.seen != s.tick and (trip.size or trip.under_way) and _may_take(s, index):
        trip.seen = s.tick
        _try_trip(s, site, index)


@inline
def _note_useful(s: Search, site: int) -> None:
    """Which kinds of vehicle could bring any of what is wanted, and the least room that takes."""
    s.least_weight = np.inf if s.partial else 0.0
    for kind in range(len(s.kinds)):
        s.useful[kind] = False
    for item in range(len(s.items)):
        goods = s.items[item]
        if s.want[item] > 0:
            if s.partial:
                s.least_weight = min(s.least_weight, goods.weight * goods.whole)
            else:
                s.least_weight += goods.weight * s.want[item]
            for kind in range(len(s.kinds)):
                s.useful[kind] |= s.carries[kind, item] & s.admits[site, kind]
    s.least_weight *= 1 - 1e-9


@inline
def _may_take(s: Search, index: int) -> bool:
    """A quick test that most full or unsuitable trips fail."""
    trip = s.trips[index]
    return (trip.room >= s.least_weight) & s.useful[trip.kind]


@inline
def _surcharge(s: Search, site: int, kind: int, depot: int, index: int) -> float:
    """What using such a trip adds beyond its detour: the rest of the want, and constraints."""
    if not s.admits[site, kind]:
        return np.inf
    bulk = fit(s, site, kind, depot, index, NONE)
    if bulk == 0:
        return np.inf
    surcharge = s.fine
    if len(s.switch_cost):
        surcharge += s.objective_price * s.switch_cost[site, kind]
    if bulk < s.wanted_bulk * (1 - 1e-9):
        surcharge += s.split_penalty + (s.wanted_bulk - bulk) * s.sites[site].haul * s.haul_factor
    if constrained(s):
        breach = breach_by(s, site, kind, depot)
        if breach > 1e-9 and s.strict:
            return np.inf
        if breach < 0:
            s.gain = np.inf
        surcharge += breach * s.prices[1]
    return surcharge


@inline
def _delay_cost(
    s: Search, site: int, arrival: float, push: float, behind: float, finish: float
) -> float:
    """What the time objectives lose when a visit at `arrival` delays the rest of a day."""
    later = max(0.0, arrival - s.site_state[site].last_arrival)
    cost = s.steer[1] * (s.sites[site].priority * later + push * behind)
    if s.steer[2] > 0:
        pushed = max(arrival, finish + push if behind > 0 else finish)
        cost += s.steer[2] * (max(pushed, s.horizon) - max(finish, s.horizon))
    return cost


@step
def _try_trip(s: Search, site: int, index: int) -> None:
    trip = s.trips[index]
    surcharge = _surcharge(s, site, trip.kind, trip.depot, index)
    if surcharge >= s.offer:
        return
    details, pace, rate = s.sites[site], s.kinds[trip.kind].pace, s.steer[0] * trip.rate
    outward, inward = (
        s.distance[trip.network, details.place],
        s.distance_to[trip.network, details.place],
    )
    onward, toward = s.time[trip.network, details.place], s.time_to[trip.network, details.place]
    ceiling, latest = min(s.offer - surcharge, s.gain), details.latest
    at = trip.head
    for _ in range(trip.size + 1):
        node = s.nodes[at]
        following = s.nodes[node.next]
        cost = rate * (inward[node.place] + outward[following.place] - following.leg)
        if s.timed and cost < ceiling:
            arrival = max(s.times[at].leave + pace * toward[node.place], details.earliest)
            reach, times = (
                arrival + details.service + pace * onward[following.place],
                s.times[node.next],
            )
            if arrival > latest or reach > times.due:
                cost = np.inf
            else:
                push, finish = max(0.0, reach - times.arrival), s.vehicles[trip.vehicle].finish
                cost += _delay_cost(s, site, arrival, push, times.behind, finish)
        if cost < ceiling and exposure_limited(s):
            legs = node.place, details.place, following.place
            cost = np.inf if would_overexpose(s, trip.network, index, *legs) else cost
        if cost < ceiling and uniform(s) > BLINK:
            ceiling, s.offer, s.offer_node = cost, cost + surcharge, at
        at = node.next


@step
def _try_new_trips(s: Search, site: int, depot: int, kind: int) -> bool:
    """Try a trip to this site alone, on each vehicle. False if the depot could send none."""
    if not s.bases[kind, depot]:
        return False
    details, place = s.kinds[kind], s.sites[site].place
    way = s.distance_to[details.network, place, depot] + s.distance[details.network, place, depot]
    weight = s.steer[0] * (1.0 if s.favoured in (NONE, kind) else 4.0)
    travel, fixed = weight * details.rate * way, weight * s.fixed_share * details.fixed
    if travel >= s.offer and not constrained(s):
        return True
    if exposure_limited(s) and would_overexpose(s, details.network, NONE, depot, place, depot):
        return False
    surcharge = _surcharge(s, site, kind, depot, NONE)
    if not travel + surcharge < s.offer:
        return surcharge < np.inf
    index = s.depot_state[depot].first_vehicle if details.trips > 1 else NONE
    while index != NONE:
        vehicle = s.vehicles[index]
        if vehicle.kind == kind and 0 < vehicle.trips < details.trips:
            _try_departure(s, site, depot, kind, index, NONE, travel, surcharge)
            after_trip = vehicle.first_trip if s.timed else NONE
            while after_trip != NONE:
                _try_departure(s, site, depot, kind, index, after_trip, travel, surcharge)
                after_trip = s.trips[after_trip].next_trip
        index = vehicle.next_vehicle
    if s.in_use[kind] < s.fleet[kind]:
        _try_departure(s, site, depot, kind, NONE, NONE, travel + fixed, surcharge)
    return True


@step
def _try_departure(
    s: Search,
    site: int,
    depot: int,
    kind: int,
    vehicle: int,
    after_trip: int,
    cost: float,
    surcharge: float,
) -> None:
    if s.timed:
        details, target = s.kinds[kind], s.sites[site]
        ready, due, behind, finish = details.ready, details.shift, 0.0, 0.0
        if vehicle != NONE:
            day = s.vehicles[vehicle]
            due, behind, finish = day.due, day.behind, day.finish
        if after_trip != NONE:
            times = s.times[s.trips[after_trip].head]
            ready, due, behind = times.arrival, times.due, times.behind
        out = (
            s.depots[depot].load_time
            + details.pace * s.time_to[details.network, target.place, depot]
        )
        arrival = max(ready + out, target.earliest)
        back = (
            arrival + target.service + details.pace * s.time[details.network, target.place, depot]
        )
        if arrival > target.latest or back > due:
            return
        cost += _delay_cost(s, site, arrival, back - ready, behind, finish)
    if cost < s.gain and cost + surcharge < s.offer and uniform(s) > BLINK:
        s.offer, s.offer_node = cost + surcharge, NONE
        s.offer_depot, s.offer_kind, s.offer_vehicle, s.offer_trip = (
            depot,
            kind,
            vehicle,
            after_trip,
        )
