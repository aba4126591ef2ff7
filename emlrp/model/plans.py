"""Converts between a formulation's journeys and a `Plan`."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np

from emlrp.checker import check
from emlrp.instance.parts import Bools, Floats
from emlrp.model.routing import Journey, TripEnds
from emlrp.model.scope import Scope
from emlrp.plan import Plan, Route, Stop
from emlrp.tolerances import PRUNING_GAP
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
        ends = journey.ends or [TripEnds(base.depot)] * len(loads)
        stops = (_stops(scope, *trip) for trip in zip(journey.trips, loads))
        trips = [trip for trip in zip(stops, ends) if trip[0]]
        vehicle, made = current.get(journey.base, ("", 0))
        if trips and (base.mode != "pooled" or not 0 < made < base.trips_each):
            used[base.row] += 1
            vehicle, made = instance.vehicles.name(base.row, used[base.row]), 0
        current[journey.base] = vehicle, made + len(trips)
        routes += [_route(scope, vehicle, *trip) for trip in trips]
    return Plan(tuple(instance.depots.ids[d] for d in np.flatnonzero(is_open)), tuple(routes))


def _route(scope: Scope, vehicle: str, stops: tuple[Stop, ...], ends: TripEnds) -> Route:
    ids, calendar = scope.instance.depots.ids, scope.instance.calendar
    departure = float(calendar.real(ends.not_before, True)) if ends.not_before else None
    end = None if ends.end is None else ids[ends.end]
    return Route(vehicle, ids[ends.depot], stops, departure, end=end)


def without_needless_delays(scope: Scope, plan: Plan) -> Plan:
    """Return the plan with only those stated departures that its feasibility or its goals need."""
    stated = [k for k, route in enumerate(plan.routes) if route.departure]
    if not stated:
        return plan
    verdict = check(scope.model, plan)
    for dropped in (stated, *([k] for k in stated)):
        routes = (
            replace(r, departure=None) if k in dropped else r for k, r in enumerate(plan.routes)
        )
        trial = replace(plan, routes=tuple(routes))
        if trial != plan and (new := check(scope.model, trial)):
            pairs = (new.objective, verdict.objective), (new.cost, verdict.cost)
            as_good = all(own <= old + abs(old) * PRUNING_GAP for own, old in pairs)
            as_good &= not verdict.standing.before_objective.precedes(new.standing.before_objective)
            if as_good or not verdict.ok:
                plan, verdict = trial, new
    return plan


def _stops(scope: Scope, sites: list[int], loads: Floats) -> tuple[Stop, ...]:
    """Return the stops that deliver or collect something, with rounding errors removed."""
    instance, noise = scope.instance, _NOISE * scope.need[sites]
    loads = np.where(abs(loads - loads.round(6)) <= noise, loads.round(6), loads)
    loads = np.where(abs(loads - scope.need[sites]) <= noise, scope.need[sites], loads)
    loads = np.where(instance.items.whole, loads.round(), loads)
    items, collected = instance.items.ids, instance.items.collected
    return tuple(
        Stop(
            instance.sites.ids[site],
            {item: plain(q) for item, q in zip(items, (load * ~collected).tolist()) if q > 0},
            collected=plain(max(float(load[collected].sum()), 0.0)),
        )
        for site, load in zip(sites, loads)
        if (load > 0).any()
    )


def to_journeys(scope: Scope, plan: Plan) -> list[Journey] | None:
    """Return the journeys of a plan, or None if it uses a base that is out of scope."""
    instance = scope.instance
    positions = {(base.row, base.depot): k for k, base in enumerate(scope.bases)}
    vehicles: dict[str, list[tuple[int, list[int], TripEnds]]] = defaultdict(list)
    for route in plan.routes:
        row, depot = instance.vehicles.row_of(route.vehicle), instance.depots.index[route.depot]
        if row is None or (row, depot) not in positions:
            return None
        sites = [instance.sites.index[stop.site] for stop in route.stops]
        vehicles[route.vehicle].append((positions[row, depot], sites, TripEnds(depot)))
    return [
        Journey(part[0][0], [trip[1] for trip in part], None, [trip[2] for trip in part])
        for trips in vehicles.values()
        for part in ([trips] if scope.bases[trips[0][0]].mode == "chained" else zip(trips))
    ]
