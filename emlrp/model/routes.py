"""The set-partitioning formulation, which has a variable for each enumerated route."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache, partial
from itertools import combinations, permutations
from math import factorial
from operator import le
from typing import NamedTuple

import numpy as np

from emlrp.instance.features import Feature
from emlrp.instance.parts import Floats, Ints
from emlrp.model.columns import Columns
from emlrp.model.cuts import three_site_cuts
from emlrp.model.depot_fleet import DEPOT, DepotFleet, at_time, extend
from emlrp.model.loads import Loads
from emlrp.model.routing import Journey, Routing, latest_of, untimed
from emlrp.model.scope import Scope
from emlrp.model.tours import best_tours
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear

_MOST_STEPS = 16e6  # of the dynamic programme, over all bases
_MOST_JOURNEY_STEPS = 6e5
_MOST_JOURNEYS = 17_000
_MOST_ROUTES = 250_000
_MOST_ROUTES_WITH_LOADS = 42_000


def select_routes(builder: Builder, scope: Scope) -> Routing:
    """route[r] counts the times that route r is driven; it is 0-1 unless deliveries are split.

    Each route is a real tour within its windows and shift, so no row has to rule out subtours.
    """
    columns = Columns.join([_columns(base, k) for k, base in enumerate(scope.bases)])
    columns = columns if scope.routes is None else columns.only(scope.routes)
    loads = None if scope.whole else Loads(scope, columns)
    most = loads.most_repeats if loads else np.ones(len(columns))
    route = builder.variables(
        "route", len(columns), 0, most, label=lambda r: _name(scope, columns, r)
    )
    sites, bases = len(scope.instance.sites), len(scope.bases)
    cargo = loads.add(builder, route) if loads else None
    timing = _times_of_single_stops if scope.once else _times_of_last_stops
    arrivals, latest = timing(builder, scope, columns, route, most)

    def decode(values: Floats) -> list[Journey]:
        chosen = np.repeat(np.arange(len(columns)), route.value(values).round().astype(int))
        journeys = [Journey(int(columns.base[r]), columns.trips(r)) for r in chosen]
        return loads.fill(journeys, cargo, values) if loads and cargo else journeys

    through = columns.stops_by(columns.site, sites)
    cuts = partial(three_site_cuts, through, route)
    if loads and not scope.once:
        cuts = partial(loads.cuts, route)
    trips = np.bincount(columns.owner, columns.starts_trip, len(columns))
    call = columns.base[columns.owner] * sites + columns.site
    return Routing(
        choices=route,
        direct=trips == columns.length,
        calls=route.mix(columns.stops_by(call, bases * sites)),
        most_calls=scope.by_base("most_stops"),
        journeys=route.group(columns.base, bases),
        trips=route.sum(trips),
        travel=route.sum(columns.cost),
        distance=lambda: _distance(scope, columns, route),
        arrivals=arrivals,
        latest=latest,
        cargo=cargo,
        decode=decode,
        encode=lambda journeys: _encode(scope, columns, journeys),
        cuts=cuts,
    )


def _columns(base: DepotFleet, position: int) -> Columns:
    scope = base.scope
    share = 1 / len(scope.bases)
    order_is_free = scope.once or not scope.counts_arrivals
    if scope.whole or (base.mode != "chained" and order_is_free):
        most = _MOST_ROUTES if scope.whole else _MOST_ROUTES_WITH_LOADS
        return best_tours(base, position, _MOST_STEPS * share, most * share)
    journeys = useful_journeys(base, position, _MOST_JOURNEY_STEPS * share)
    scope.spend(len(journeys), _MOST_JOURNEYS * share)
    return journeys


def distance_follows_cost(scope: Scope) -> bool:
    """Return whether each distance that the user names is proportional to the cost of travel.

    Only then does dominance by cost keep the shortest routes.
    """
    rows = scope.own.rows("distance")
    risk_is_priced = Feature.RISK_PRICES in scope.instance.features
    return not rows or (
        not risk_is_priced and bool(scope.instance.vehicles.cost_per_km[rows].all())
    )


def _distance(scope: Scope, columns: Columns, route: Linear) -> Linear:
    rate, row = scope.instance.vehicles.cost_per_km, scope.by_base("row")[columns.base]
    return (route * (columns.cost / np.where(rate > 0, rate, 1)[row])).group(row, len(rate))


def _times_of_single_stops(
    builder: Builder, scope: Scope, columns: Columns, route: Linear, _: Floats
) -> tuple[Linear, Linear]:
    """A site's arrival is that on the route through it, and latest >= that route's last."""
    arrivals, latest = untimed(scope)
    if scope.counts_arrivals:
        arrivals = (route[columns.owner] * columns.time).group(columns.site, len(arrivals))
    if scope.model.objective.latest and len(columns):
        through = columns.stops_by(columns.site, len(scope.instance.sites))[scope.sites]
        ends = (route * columns.latest).mix(through)
        latest = latest_of(builder, scope, ends, columns.latest.max())
    return arrivals, latest


def _times_of_last_stops(
    builder: Builder, scope: Scope, columns: Columns, route: Linear, most: Floats
) -> tuple[Linear, Linear]:
    """last[site] >= time[route, site] * used[route], and latest >= each last[site].

    A base has at most k routes through a site, so also k * last >= the sum of time * route.
    """
    sites = scope.instance.sites
    if not (scope.timed and len(columns)):
        return untimed(scope)
    repeated = np.flatnonzero(most > 1)
    flag = builder.variables("used", len(repeated))
    builder.between("used", 0, flag * most[repeated] - route[repeated], most[repeated] - 1)
    used = route * (most <= 1) + flag.group(repeated, len(route))
    key = columns.owner * len(sites) + columns.site
    stop = len(key) - 1 - np.unique(key[::-1], return_index=True)[1]
    column, site, time = columns.owner[stop], columns.site[stop], columns.time[stop]
    soonest = np.minimum(scope.soonest, time.max())
    last = builder.variables("last", len(sites), soonest, time.max(), False, sites.ids.__getitem__)
    base, count = columns.base[column], scope.instance.vehicles.count[scope.by_base("row")]
    limited = np.array([each.mode != "pooled" for each in scope.bases])
    at_once = np.minimum(scope.by_base("most_stops"), np.where(limited, count, np.inf))
    calls, call = np.unique(base * len(sites) + site, return_inverse=True)
    delay = used[column] * (time - soonest[site])
    mean = (delay * (1 / at_once[base])).group(call, len(calls))
    builder.at_most("mean_stop", mean, (last - soonest)[calls % len(sites)])
    several = at_once[base] > 1
    builder.at_most("last_stop", delay[several], (last - soonest)[site[several]])
    if several.any():
        _some_stop_is_last(builder, scope, last, used[column], site, time)
    return last, latest_of(builder, scope, last, time.max())


def _some_stop_is_last(
    builder: Builder, scope: Scope, last: Linear, made: Linear, site: Ints, time: Floats
) -> None:
    """Tighten `last`: at a required site, it is at least a convex sum of the stops' times."""
    required = scope.required.any(axis=1)
    moments, moment = np.unique(np.column_stack([site, time.round(9)]), axis=0, return_inverse=True)
    site = np.where(required, np.arange(len(last)), -1)[moments[:, 0].astype(int)]
    if required.any():
        pick = builder.variables("pick", len(moments), whole=False)
        builder.at_most("picked_stop_is_made", pick, made.group(moment, len(moments)))
        builder.equal("pick_one", pick.group(site, len(last)), required)
        builder.at_most("picked_stop", (pick * (moments[:, 1] - 1e-9)).group(site, len(last)), last)


def _encode(scope: Scope, columns: Columns, journeys: list[Journey]) -> Floats | None:
    """Each journey becomes its own route or, if that is dominated, the best with the same stops."""
    counts = np.zeros(len(columns))
    value = scope.value(columns.cost, columns.arrival, columns.latest)
    for journey in journeys:
        alike: Ints = columns.like(journey.base, (site for trip in journey.trips for site in trip))
        if not len(alike):
            return None
        counts[min(alike, key=lambda r: (columns.trips(r) != journey.trips, value[r]))] += 1
    return counts


def _name(scope: Scope, columns: Columns, route: int) -> str:
    ids = scope.instance.sites.ids
    trips = "+".join(">".join(ids[site] for site in trip) for trip in columns.trips(route))
    return f"{scope.bases[columns.base[route]].name},{trips}"


_MOST_SITES = 8

Sites = frozenset[int]


class _Label(NamedTuple):
    end: float
    cost: float
    last: tuple[float, ...]  # by site: the time of its last stop
    stops: tuple[tuple[int, bool, float], ...]  # site, first of its trip, time


class _Pattern(NamedTuple):
    """A journey's trips as sets. A trip counts as full if a later one shares a site with it."""

    full: tuple[Sites, ...]
    with_room: frozenset[Sites]

    def then(self, trip: Sites) -> "_Pattern":
        overtaken = {earlier for earlier in self.with_room if earlier & trip}
        full = tuple(sorted((*self.full, *overtaken), key=sorted))
        return _Pattern(full, self.with_room - overtaken | {trip})


def useful_journeys(base: DepotFleet, position: int, most_steps: float) -> Columns:
    """Return the journeys that no other with the same trips beats on cost and on every arrival."""
    count, scope = len(base.sites), base.scope
    scope.spend(count, _MOST_SITES)
    sets = [frozenset(c) for size in range(count) for c in combinations(range(count), size + 1)]
    need = scope.need[base.sites]
    most_full = {s: 0 if scope.once else base.full_trips(need[list(s)].sum(axis=0)) for s in sets}
    one_item = need.any(axis=0).sum() == 1 and scope.units_move_freely
    labelling = _Labelling(base)
    layer = {_Pattern((), frozenset()): [_Label(base.first_loading, 0.0, (0.0,) * count, ())]}
    finished: dict[tuple[Sites, ...], list[_Label]] = defaultdict(list)
    trips = int(min(base.trips_each, base.most_trips)) if base.mode == "chained" else 1
    for _ in range(trips):
        following: dict[_Pattern, list[_Label]] = defaultdict(list)
        for pattern, labels in layer.items():
            labelling.steps += len(sets) // 4
            choices = list(_next_trips(pattern, most_full, one_item))
            labelling.steps += len(labels) * sum(factorial(len(trip)) for trip in choices)
            scope.spend(labelling.steps, most_steps)
            for trip, longer in labelling.extended(labels, choices):
                labelling.keep(following[pattern.then(trip)], longer, ongoing=True)
        layer = following
        for pattern, labels in layer.items():
            rivals = finished[tuple(sorted((*pattern.full, *pattern.with_room), key=sorted))]
            for label in labels:
                labelling.keep(rivals, label, ongoing=False)
    return _as_columns(base, position, [label for labels in finished.values() for label in labels])


def _next_trips(pattern: _Pattern, most_full: dict[Sites, int], one_item: bool) -> Iterator[Sites]:
    earlier = (*pattern.full, *pattern.with_room)
    for trip in most_full:
        full = [*pattern.full, *(other for other in pattern.with_room if other & trip)]
        if not all(most_full[other] for other in full):
            continue
        if one_item and any(len(other & trip) > 1 for other in earlier):
            continue
        if not full or len(full) <= most_full[frozenset().union(*full)]:
            yield trip


@cache
def _orders(trip: Sites) -> Ints:
    """Return each order of a trip's sites, followed by the depot up to a common length."""
    padding = (DEPOT,) * (_MOST_SITES + 1 - len(trip))
    return np.array([order + padding for order in permutations(sorted(trip))])


class _Labelling:
    """Extends labels by whole trips, and counts the work."""

    def __init__(self, base: DepotFleet) -> None:
        scope, own, sites = base.scope, base.sites, base.scope.instance.sites
        self.base, self.objective, self.steps = base, scope.model.objective, 0
        self.priority, self.soonest = sites.priority[own], scope.soonest[own]
        elsewhere = sites.priority @ scope.soonest - self.priority @ self.soonest
        fixed = scope.instance.depots.open_cost[base.depot]
        fixed += scope.instance.vehicles.fixed_cost[base.row]
        self.ceiling = float(scope.ceiling * (1 + 1e-8) + 1e-9 - scope.value(fixed, elsewhere))

    def extended(self, labels: list[_Label], trips: list[Sites]) -> Iterator[tuple[Sites, _Label]]:
        """Yield each label after each order of each trip, if it is feasible and may be optimal."""
        if not trips:
            return
        base, orders = self.base, np.concatenate([_orders(trip) for trip in trips])
        which, source = np.divmod(np.arange(len(orders) * len(labels)), len(labels))
        orders, every = orders[which, : max(map(len, trips)) + 1], np.arange(len(source))
        start, cost = np.array([label[:2] for label in labels])[source].T
        last = np.array([(*label.last, 0.0) for label in labels])[source]
        state, tail, times = at_time(base, start), np.full(len(source), DEPOT), []
        feasible, moving = np.ones((2, len(source)), bool)
        for head in orders.T:
            state, arrives = extend(base, state, tail, head)
            feasible &= arrives | ~moving
            cost = cost + base.legs.cost[tail, head] * moving
            last[every[moving], head[moving]] = np.where(feasible, state.time, 0)[moving]
            times.append(state.time)
            tail, moving = head, head != DEPOT
        last, end = last[:, :-1], last[:, DEPOT]
        arrival = np.maximum(last, self.soonest) @ self.priority
        feasible &= self.objective.value(cost, arrival, last.max(axis=1)) <= self.ceiling
        parts = source, orders, np.column_stack(times), end, cost, last
        for k, order, moments, back, spent, latest in zip(*(p[feasible].tolist() for p in parts)):
            sites = order[: order.index(DEPOT)]
            stops = ((site, site == sites[0], time) for site, time in zip(sites, moments))
            yield frozenset(sites), _Label(back, spent, tuple(latest), (*labels[k].stops, *stops))

    def keep(self, rivals: list[_Label], label: _Label, ongoing: bool) -> None:
        def merits(label: _Label) -> tuple[float, ...]:
            times = (
                label.last
                if self.base.scope.counts_arrivals
                else (max(label.last) * self.objective.latest,)
            )
            return (label.cost, label.end * ongoing, *times)

        own, others = merits(label), [merits(rival) for rival in rivals]
        self.steps += len(rivals) // 8
        if not any(all(map(le, other, own)) for other in others):
            rivals[:] = [r for r, other in zip(rivals, others) if not all(map(le, own, other))]
            rivals.append(label)


def _as_columns(base: DepotFleet, position: int, labels: list[_Label]) -> Columns:
    last = np.array([label.last for label in labels]).reshape(-1, len(base.sites))
    site, starts_trip, time = (
        np.array([stop for label in labels for stop in label.stops]).reshape(-1, 3).T
    )
    return Columns(
        base=np.full(len(labels), position),
        cost=np.array([label.cost for label in labels]),
        arrival=last @ base.scope.instance.sites.priority[base.sites],
        latest=last.max(axis=1),
        length=np.array([len(label.stops) for label in labels], int),
        site=base.sites[site.astype(int)],
        starts_trip=starts_trip > 0,
        time=time,
    )
