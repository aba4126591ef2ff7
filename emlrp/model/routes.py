"""The set-partitioning formulation, which has a variable for each enumerated route."""

from functools import partial

import numpy as np

from emlrp.instance.features import Feature
from emlrp.instance.parts import Floats, Ints
from emlrp.model.columns import Columns
from emlrp.model.cuts import three_site_cuts
from emlrp.model.depot_fleet import DepotFleet
from emlrp.model.journeys import useful_journeys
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
