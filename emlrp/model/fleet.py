"""Vehicles: how many each base uses."""

import numpy as np

from emlrp.model.depot_fleet import SLACK
from emlrp.model.routing import Routing
from emlrp.model.scope import Scope
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear


def vehicles_used(builder: Builder, scope: Scope, routing: Routing) -> Linear:
    """For each row, the vehicles of its bases <= count. Returns that number for each row."""
    fleet, rows = scope.instance.vehicles, scope.by_base("row")
    pooled = np.array([base.mode == "pooled" for base in scope.bases], bool)
    vehicles = routing.journeys * ~pooled
    if pooled.any():
        vehicles += _pooled_vehicles(builder, scope, routing, pooled)
    by_row = vehicles.group(rows, len(fleet))
    builder.at_most("count", by_row, fleet.count, fleet.ids.__getitem__)
    return by_row


def _pooled_vehicles(
    builder: Builder, scope: Scope, routing: Routing, pooled: np.ndarray
) -> Linear:
    """vehicle[base, k] says that a base has a k-th vehicle. With n of them, making `each` trips:

    each * (n - 1) < trips <= each * n;  calls[base, site] <= most_stops * vehicle[base, 1].
    """
    bases, sites = len(scope.bases), len(scope.instance.sites)
    most_trips = scope.by_base("most_trips")
    each = np.minimum(scope.by_base("trips_each", float), most_trips)
    most = np.ceil(most_trips / each).astype(int) * pooled
    base = np.repeat(np.arange(bases), most)
    rank = np.arange(len(base)) - np.searchsorted(base, base)
    vehicle = builder.variables(
        "vehicle", len(base), label=lambda k: f"{scope.bases[base[k]].name},{rank[k] + 1}"
    )
    later = np.flatnonzero(rank)
    builder.at_most("vehicle_order", vehicle[later], vehicle[later - 1])
    number, first = vehicle.group(base, bases), vehicle.group(np.where(rank, -1, base), bases)
    builder.at_most("trips", routing.journeys[pooled], (number * each)[pooled])
    builder.at_least(
        "not_idle", routing.journeys[pooled], ((number - first) * each + first)[pooled]
    )
    owner = np.repeat(np.arange(bases), sites)
    allowed = (first * scope.by_base("most_stops"))[owner[pooled[owner]]]
    builder.at_most("has_vehicle", routing.calls[pooled[owner]], allowed)
    return number


def enough_trips(builder: Builder, scope: Scope, routing: Routing) -> None:
    """A cut: trips >= the required weight, or volume, over the largest vehicle's, rounded up."""
    if scope.bases:
        fewest = fewest_trips(scope, scope.required.sum(axis=0))
        builder.at_least("enough_trips", routing.trips, fewest if fewest > 1 else -np.inf)


def fewest_trips(scope: Scope, load: np.ndarray) -> np.ndarray:
    """Return the fewest trips that can carry each load, which is given by item."""
    room = np.maximum(scope.by_base("room", float).max(axis=0), 1e-300)
    most = scope.by_base("per_trip", float).max(axis=0)
    by_item = np.divide(load, most, out=np.zeros(load.shape), where=most > 0).max(axis=-1)
    brought = load * ~scope.instance.items.collected
    trips = np.maximum((brought @ scope.bases[0].unit / room).max(axis=-1), by_item)
    return np.maximum(np.ceil(np.minimum(trips, 1e9) / SLACK**4), load.any(axis=-1))
