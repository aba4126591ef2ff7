"""Starts and ends trips and vehicles. Empty ones cost nothing, and are swept away later."""

from typing import NamedTuple

import numpy as np

from emlrp.compiled import inline, step
from emlrp.search.protection import guard_loads, protected
from emlrp.search.state import NONE, Array, Search


class NewTrip(NamedTuple):
    """Where and when a trip would start."""

    depot: int
    kind: int
    vehicle: int  # NONE for a new vehicle
    after_trip: int  # the vehicle's trip that it follows, or NONE to go first
    wave: int
    period: int


@inline
def new_trip(
    depot: int, kind: int, vehicle: int, after_trip: int, wave: int, period: int
) -> NewTrip:
    """Return a `NewTrip`. Passing through a step gives all its fields one type of integer."""
    return NewTrip(depot, kind, vehicle, after_trip, wave, period)


@step
def start_trip(s: Search, new: NewTrip) -> int:
    """Start an empty trip, and return its head."""
    plan, kind = s.plan, s.case.kinds[new.kind]
    index = plan.trip_order[plan.trip_count]
    trip = plan.trips[index]
    trip.position = plan.trip_count
    plan.trip_count += 1
    trip.depot, trip.kind, trip.vehicle, trip.end = new.depot, new.kind, index, NONE
    trip.rate, trip.network, trip.wave, trip.period = kind.rate, kind.network, new.wave, new.period
    trip.room, trip.space = kind.capacity, kind.volume
    trip.upgrade = 0.0 if s.rules.retypes else np.inf
    trip.length = trip.release = trip.surge = trip.price = 0.0
    head = plan.nodes[trip.head]
    head.next = head.previous = trip.head
    head.trip, head.place, head.entry, head.leg = index, new.depot, new.depot, 0.0
    if s.rules.chained:
        vehicle, after_trip = new.vehicle, new.after_trip
        trip.vehicle = _start_vehicle(s, new.depot, new.kind) if vehicle == NONE else vehicle
        if after_trip == NONE:
            after_trip = plan.begun[new.kind]
        if after_trip == NONE:
            trip.next_trip = plan.vehicles[trip.vehicle].first_trip
            plan.vehicles[trip.vehicle].first_trip = index
        else:
            trip.next_trip = plan.trips[after_trip].next_trip
            plan.trips[after_trip].next_trip = index
    return trip.head


@inline
def may_load(s: Search, depot: int, kind: int) -> bool:
    """Tell whether some trip of a kind of vehicle may load at a depot."""
    return s.case.bases[kind, depot] or s.case.kinds[kind].roams * s.case.depots[depot].receives > 0


@inline
def listing(s: Search, depot: int, kind: int) -> int:
    """Return the row of `plan.depots` that lists the vehicles of a kind that can load there."""
    return len(s.case.depots) if s.case.kinds[kind].roams else depot


@inline
def _start_vehicle(s: Search, depot: int, kind: int) -> int:
    plan = s.plan
    index = plan.vehicle_order[plan.vehicle_count]
    vehicle = plan.vehicles[index]
    vehicle.position = plan.vehicle_count
    plan.vehicle_count += 1
    vehicle.depot, vehicle.kind, vehicle.first_trip, vehicle.finish = depot, kind, NONE, 0.0
    vehicle.listed = listing(s, depot, kind)
    vehicle.next_vehicle = plan.depots[vehicle.listed].first_vehicle
    plan.depots[vehicle.listed].first_vehicle = index
    return index


@inline
def count_user(s: Search, depot: int, change: int) -> None:
    """Count a trip that starts or ends at a depot in (+1) or out (-1)."""
    state = s.plan.depots[depot]
    state.users += change
    if state.users == (change > 0) and not s.task.kept_open[depot]:
        s.totals.opening += change * s.case.depots[depot].open_cost


@step
def count_trip(s: Search, index: int, change: int) -> None:
    """Count a trip that has gained its first visit (+1) or lost its last (-1)."""
    trip = s.plan.trips[index]
    s.plan.used_trips += change
    count_user(s, trip.depot, change)
    if s.rules.chained:
        vehicle = s.plan.vehicles[trip.vehicle]
        vehicle.trips += change
        if vehicle.trips != (change > 0):
            return
    s.plan.in_use[trip.kind] += change
    s.totals.fixed += change * s.case.kinds[trip.kind].fixed


@inline
def _retire(order: Array, records: Array, index: int, last: int) -> None:
    """Swap `index` to position `last`, the first that is out of use."""
    position, moved = records[index].position, order[last]
    order[position], order[last] = moved, index
    records[moved].position = position


@step
def sweep(s: Search) -> None:
    """End the trips without visits, and the vehicles without trips."""
    if protected(s):
        guard_loads(s)
    plan = s.plan
    position = plan.trip_count
    while plan.trip_count > plan.used_trips:
        position -= 1
        index = plan.trip_order[position]
        if plan.trips[index].stops == 0 and not plan.trips[index].under_way:
            plan.trip_count -= 1
            _retire(plan.trip_order, plan.trips, index, plan.trip_count)
            if s.rules.chained:
                _end_trip(s, index)


@inline
def _end_trip(s: Search, index: int) -> None:
    plan = s.plan
    trip = plan.trips[index]
    vehicle = plan.vehicles[trip.vehicle]
    if vehicle.first_trip == index:
        vehicle.first_trip = trip.next_trip
    else:
        earlier = plan.trips[vehicle.first_trip]
        while earlier.next_trip != index:
            earlier = plan.trips[earlier.next_trip]
        earlier.next_trip = trip.next_trip
    if vehicle.first_trip != NONE:
        return
    plan.vehicle_count -= 1
    _retire(plan.vehicle_order, plan.vehicles, trip.vehicle, plan.vehicle_count)
    depot = plan.depots[vehicle.listed]
    if depot.first_vehicle == trip.vehicle:
        depot.first_vehicle = vehicle.next_vehicle
    else:
        other = plan.vehicles[depot.first_vehicle]
        while other.next_vehicle != trip.vehicle:
            other = plan.vehicles[other.next_vehicle]
        other.next_vehicle = vehicle.next_vehicle
