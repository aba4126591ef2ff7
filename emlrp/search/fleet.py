"""Starts and ends trips and vehicles. Empty ones cost nothing, and are swept away later."""

from emlrp.compiled import inline, step
from emlrp.search.layout import NONE, Array, Search
from emlrp.search.protection import guard_loads, protected


@step
def start_trip(s: Search, depot: int, kind: int, vehicle: int, after_trip: int) -> int:
    """The head of a new, empty trip, of `vehicle` or, if that is NONE, of a new one."""
    index = s.trip_order[s.trip_count]
    trip = s.trips[index]
    trip.position = s.trip_count
    s.trip_count += 1
    trip.depot, trip.kind, trip.vehicle = depot, kind, index
    trip.rate, trip.network = s.kinds[kind].rate, s.kinds[kind].network
    trip.room, trip.space = s.kinds[kind].capacity, s.kinds[kind].volume
    head = s.nodes[trip.head]
    head.next = head.previous = trip.head
    head.trip, head.place, head.leg = index, depot, 0.0
    if s.relief:
        trip.vehicle = _start_vehicle(s, depot, kind) if vehicle == NONE else vehicle
        if after_trip == NONE:
            after_trip = s.begun[kind]
        if after_trip == NONE:
            trip.next_trip = s.vehicles[trip.vehicle].first_trip
            s.vehicles[trip.vehicle].first_trip = index
        else:
            trip.next_trip = s.trips[after_trip].next_trip
            s.trips[after_trip].next_trip = index
    return trip.head


@inline
def _start_vehicle(s: Search, depot: int, kind: int) -> int:
    index = s.vehicle_order[s.vehicle_count]
    vehicle = s.vehicles[index]
    vehicle.position = s.vehicle_count
    s.vehicle_count += 1
    vehicle.depot, vehicle.kind, vehicle.first_trip, vehicle.finish = depot, kind, NONE, 0.0
    vehicle.next_vehicle = s.depot_state[depot].first_vehicle
    s.depot_state[depot].first_vehicle = index
    return index


@step
def count_trip(s: Search, index: int, change: int) -> None:
    """A trip has gained its first visit (+1) or lost its last (-1)."""
    trip = s.trips[index]
    s.used_trips += change
    if s.relief:
        vehicle = s.vehicles[trip.vehicle]
        vehicle.trips += change
        if vehicle.trips != (change > 0):
            return
    s.in_use[trip.kind] += change
    s.fixed += change * s.kinds[trip.kind].fixed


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
    position = s.trip_count
    while s.trip_count > s.used_trips:
        position -= 1
        index = s.trip_order[position]
        if s.trips[index].size == 0 and not s.trips[index].under_way:
            s.trip_count -= 1
            _retire(s.trip_order, s.trips, index, s.trip_count)
            if s.relief:
                _end_trip(s, index)


@inline
def _end_trip(s: Search, index: int) -> None:
    trip = s.trips[index]
    vehicle = s.vehicles[trip.vehicle]
    if vehicle.first_trip == index:
        vehicle.first_trip = trip.next_trip
    else:
        earlier = s.trips[vehicle.first_trip]
        while earlier.next_trip != index:
            earlier = s.trips[earlier.next_trip]
        earlier.next_trip = trip.next_trip
    if vehicle.first_trip != NONE:
        return
    s.vehicle_count -= 1
    _retire(s.vehicle_order, s.vehicles, trip.vehicle, s.vehicle_count)
    depot = s.depot_state[vehicle.depot]
    if depot.first_vehicle == trip.vehicle:
        depot.first_vehicle = vehicle.next_vehicle
    else:
        other = s.vehicles[depot.first_vehicle]
        while other.next_vehicle != trip.vehicle:
            other = s.vehicles[other.next_vehicle]
        other.next_vehicle = vehicle.next_vehicle
