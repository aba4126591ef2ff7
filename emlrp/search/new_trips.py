"""Finds the best place for a trip to one site: in a vehicle's day, or on a vehicle of its own."""

from typing import NamedTuple

import numpy as np

from emlrp.compiled import inline, step, wide
from emlrp.search.exposure import exposure_limited, would_overexpose
from emlrp.search.fleet import NewTrip, listing, new_trip, start_trip
from emlrp.search.rng import uniform
from emlrp.search.schedule import final_place, trip_time_cost
from emlrp.search.state import NONE, Search

BLINK = 0.01  # the chance of overlooking a position


class Insertion(NamedTuple):
    """The best place so far for a visit: after a node or, if that is NONE, on a new trip."""

    cost: float
    after: int
    trip: NewTrip


class Terms(NamedTuple):
    """What a visit on some trip involves, whatever its position."""

    surcharge: float  # is added to its cost
    limit: float  # on its cost without the surcharge
    weight: float  # that is unloaded


@inline
def after_node(cost: float, after: int) -> Insertion:
    return Insertion(cost, after, new_trip(NONE, NONE, NONE, NONE, 0, 0))


@inline
def found(best: Insertion) -> bool:
    return best.after != NONE or best.trip.depot != NONE


@inline
def node_before(s: Search, best: Insertion) -> int:
    """Return the node that an insertion follows, after starting its trip if that is new."""
    return best.after if best.after != NONE else wide(start_trip(s, best.trip))


@inline
def money_spent(s: Search) -> float:
    """Return the plan's cost without priced shortage."""
    return s.totals.opening + s.totals.travel + s.totals.fixed + s.totals.hire


@inline
def spare_money(s: Search) -> float:
    """Return how far the plan's cost is below `max_cost`."""
    return s.rules.max_cost - money_spent(s)


@inline
def _busiest(s: Search, site: int, depot: int, kind: int) -> float:
    """Return the most that a vehicle can be busy and still have time for a trip to a site."""
    if not (s.rules.timed and s.rules.portions) or s.rules.open_ends:
        return np.inf
    details, place = s.case.kinds[kind], s.case.sites[site].place
    way = s.travel.time_to[details.network, place, depot]
    way += s.travel.time[details.network, place, depot]
    return (
        details.span
        - details.pace * way
        - s.case.sites[site].service
        - s.case.depots[depot].load_time
    )


@inline
def vehicle_available(s: Search, site: int, depot: int, kind: int) -> bool:
    """Make a quick test of whether any vehicle of a kind has time for a trip to a site."""
    plan, busiest, most_trips = s.plan, _busiest(s, site, depot, kind), s.case.kinds[kind].trips
    if plan.in_use[kind] < s.task.fleet[kind] or busiest < 0:
        return busiest >= 0
    index = plan.depots[listing(s, depot, kind)].first_vehicle if most_trips > 1 else NONE
    while index != NONE:
        vehicle = plan.vehicles[index]
        if vehicle.kind == kind and 0 < vehicle.trips < most_trips and vehicle.busy <= busiest:
            return True
        index = vehicle.next_vehicle
    return False


@step
def try_new_trips(s: Search, site: int, start: NewTrip, terms: Terms, best: Insertion) -> Insertion:
    """Try a trip from the depot, kind and wave of `start` on each vehicle that could make it."""
    plan, depot, kind = s.plan, start.depot, start.kind
    most_trips = s.case.kinds[kind].trips
    index = plan.depots[listing(s, depot, kind)].first_vehicle if most_trips > 1 else NONE
    busiest = _busiest(s, site, depot, kind)
    while index != NONE:
        vehicle = plan.vehicles[index]
        if vehicle.kind == kind and 0 < vehicle.trips < most_trips and vehicle.busy <= busiest:
            if vehicle.depot == depot and plan.begun[kind] == NONE:
                best = _try(s, site, new_trip(depot, kind, index, NONE, start.wave, 0), terms, best)
            at = vehicle.first_trip if s.rules.ordered else NONE
            while at != NONE:
                if plan.trips[at].stops or plan.trips[at].under_way:
                    new = new_trip(depot, kind, index, at, start.wave, 0)
                    best = _try(s, site, new, terms, best)
                at = plan.trips[at].next_trip
        index = vehicle.next_vehicle
    if plan.in_use[kind] < s.task.fleet[kind] and s.case.bases[kind, depot]:
        best = _try(s, site, new_trip(depot, kind, NONE, NONE, start.wave, 0), terms, best)
    return best


@step
def _try(s: Search, site: int, new: NewTrip, terms: Terms, best: Insertion) -> Insertion:
    move, kind, place = s.move, s.case.kinds[new.kind], s.case.sites[site].place
    end, km = _ends(s, site, new) if s.rules.open_ends else (new.depot, 0.0)
    km += s.travel.distance_to[kind.network, place, new.depot]
    km += s.travel.distance[kind.network, place, end]
    fixed = kind.fixed if new.vehicle == NONE else 0.0
    idle = s.rules.portions and not (s.plan.depots[new.depot].users or s.task.kept_open[new.depot])
    opening = s.case.depots[new.depot].open_cost if idle else 0.0
    cost = kind.rate * km + move.fixed_share * fixed + move.opening_share * opening
    cost *= move.cost_weight * (1.0 if move.favoured in (NONE, new.kind) else 4.0)
    if not cost + terms.surcharge < best.cost or kind.rate * km + fixed + opening > spare_money(s):
        return best
    period = 0
    if s.rules.timed:
        if exposure_limited(s) and would_overexpose(s, new.kind, NONE, new.depot, place, end):
            return best
        time_cost, period = trip_time_cost(s, site, new, end, terms.weight)
        cost += time_cost
    if cost < terms.limit and cost + terms.surcharge < best.cost and uniform(s.rng) > BLINK:
        new = new_trip(new.depot, new.kind, new.vehicle, new.after_trip, new.wave, period)
        return Insertion(cost + terms.surcharge, NONE, new)
    return best


@inline
def _ends(s: Search, site: int, new: NewTrip) -> tuple[int, float]:
    """Return the place at which a new trip ends, and the km that it adds to the trip before it."""
    plan, home, km = s.plan, new.depot, 0.0
    if new.vehicle != NONE:
        if new.after_trip == NONE:
            return home, km
        vehicle, trip = plan.vehicles[new.vehicle], plan.trips[new.after_trip]
        head, home = plan.nodes[trip.head], vehicle.depot
        km = s.travel.distance[trip.network, plan.nodes[head.previous].place, new.depot] - head.leg
        if vehicle.last_trip != new.after_trip:
            return wide(head.entry), km
    collects = plan.sites[site].collected > 0
    return final_place(s, new.kind, home, s.case.sites[site].place, collects), km
