"""Between a formulation's journeys and a `Plan`."""

from collections import Counter, defaultdict

import numpy as np

from emlrp.instance.parts import Bools, Floats
from emlrp.model.routing import Journey
from emlrp.model.scope import Scope
from emlrp.plan import Plan, Route, Stop
from emlrp.wording import plain

_NOISE = 1e-9  # of a need


def to_plan(scope: Scope, is_open: Bools, journeys: list[Journey]) -> Plan:
    instance = scope.instance
    used: Counter[int] = Counter()
    current: dict[int, tuple[str, int]] = {}  # by base: its newest vehicle, and that one's trips
    routes = []
    for journey in journeys:
        base = scope.bases[journey.base]
        loads = journey.loads or [scope.need[trip] for trip in journey.trips]
        trips = [stops for trip in zip(journey.trips, loads) if (stops := _stops(scope, *trip))]
        vehicle, made = current.get(journey.base, ("", 0))
        if trips and (base.mode != "pooled" or not 0 < made < base.trips_each):
            used[base.row] += 1
            vehicle, made = instance.vehicles.name(base.row, used[base.row]), 0
        current[journey.base] = vehicle, made + len(trips)
        routes += [Route(vehicle, instance.depots.ids[base.depot], stops) for stops in trips]
    return Plan(tuple(instance.depots.ids[d] for d in np.flatnonzero(is_open)), tuple(routes))


def _stops(scope: Scope, sites: list[int], loads: Floats) -> tuple[Stop, ...]:
    """The stops that deliver something, with the noise of linear programming taken out."""
    instance, noise = scope.instance, _NOISE * scope.need[sites]
    loads = np.where(abs(loads - loads.round(6)) <= noise, loads.round(6), loads)
    loads = np.where(abs(loads - scope.need[sites]) <= noise, scope.need[sites], loads)
    loads = np.where(instance.items.whole, loads.round(), loads)
    return tuple(
        Stop(
            instance.sites.ids[site],
            {item: plain(q) for item, q in zip(instance.items.ids, load.tolist()) if q > 0},
        )
        for site, load in zip(sites, loads)
        if (load > 0).any()
    )


def to_journeys(scope: Scope, plan: Plan) -> list[Journey] | None:
    """None if the plan uses a base that is out of scope."""
    instance = scope.instance
    positions = {(base.row, base.depot): k for k, base in enumerate(scope.bases)}
    days: dict[tuple[int, str], list[list[int]]] = defaultdict(list)
    for route in plan.routes:
        pair = instance.vehicles.row_of(route.vehicle), instance.depots.index[route.depot]
        if pair not in positions:
            return None
        sites = [instance.sites.index[stop.site] for stop in route.stops]
        days[positions[pair], route.vehicle].append(sites)
    return [
        Journey(base, part)
        for (base, _), trips in days.items()
        for part in ([trips] if scope.bases[base].mode == "chained" else ([t] for t in trips))
    ]
