"""A bound for the classic cost model: prices from q-routes, and facility location on those."""

import math
from typing import TYPE_CHECKING

import numpy as np

from emlrp.instance.parts import Floats
from emlrp.solvers.bounds.distances import finite, is_metric, metric_closure, shortest_paths
from emlrp.solvers.run import Run, share_of

if TYPE_CHECKING:
    from emlrp.solvers.bounds.location import Location
    from emlrp.solvers.bounds.q_routes import QRoutes
    from emlrp.solvers.exact.classic import Classic

_MOST_SITES = 3000  # for q-routes
_LEAST_ROUNDS, _MOST_ROUNDS = 10, 80
_MOST_WORK = 8e9  # in `QRoutes.work`: about two seconds
_LOCATION_STEPS, _STEPS_IN_A_ROUND = 120, 8
_FIRST_PRIZE = 0.7  # these three are in units of the distance between neighbouring sites
_FIRST_STEP, _LAST_STEP = 0.35, 0.03
_IN_USE = 0.05  # a depot is priced again if it serves this share of some site


def classic_bound(case: "Classic", run: Run) -> float:
    """Return a lower bound on the objective. With no time left it is weaker, and still valid.

    The first prices are radial: a route is no shorter than the round trip to any of its sites, and
    so no shorter than their mean, weighted by each site's share of a vehicle.
    """
    from emlrp.solvers.bounds.location import Location  # these two load numba
    from emlrp.solvers.bounds.q_routes import QRoutes

    if not case.room.any():
        return 0.0
    by_route = case.fixed_cost if case.one_trip else 0.0
    radial = (_round_trips(case, run) * case.rate + by_route) * (case.weight / case.capacity)
    location = Location(case, radial, (case.fixed_cost - by_route) * case.fewest_vehicles)
    location.ascend(_LOCATION_STEPS // 4, run)
    if (legs := _metric_legs(case, share_of(run, 0.6))) is not None:
        _adjust_prizes(QRoutes(case, legs * case.rate, by_route), location, share_of(run, 0.9))
    return location.ascend(_LOCATION_STEPS, run)


def _round_trips(case: "Classic", run: Run) -> Floats:
    """Return usable depot x site: a length that no route through the site can beat."""
    places, usable = case.wanted + case.depots, np.flatnonzero(case.room)
    if is_metric(case.instance.networks[case.instance.vehicles.network[0]]):
        return 2 * case.distance[np.ix_(usable, places)]
    ways = (shortest_paths(d, case.depots, places, run) for d in (case.distance, case.distance.T))
    return finite(np.add(*ways)[usable])


def _metric_legs(case: "Classic", run: Run) -> Floats | None:
    """Return metric lengths between usable depots and sites, or None if that takes too long."""
    if not 1 < case.sites <= _MOST_SITES or run.must_stop():
        return None
    places = np.append(np.flatnonzero(case.room), case.wanted + case.depots)
    legs = case.distance.take(places, axis=0).take(places, axis=1)
    if is_metric(case.instance.networks[case.instance.vehicles.network[0]]):
        return legs
    closure = metric_closure(legs, run)
    return None if closure is None else finite(closure)


def _adjust_prizes(routes: "QRoutes", location: "Location", run: Run) -> None:
    """Raise the location's prices by subgradient steps on the prizes of the q-routes.

    A prize has a part that all depots share, and a part for each depot. The steps shorten as the
    rounds, the work or the time run out.
    """
    shared, prices = _FIRST_PRIZE * routes.spacing, location.prices.copy()
    own, direction = np.zeros(prices.shape), np.zeros(len(shared))
    scale, seconds = routes.spacing + 0.3 * routes.spacing.mean(), run.remaining()
    location.multipliers = location.multipliers + shared
    rounds = min(max(len(shared) // 2, _LEAST_ROUNDS), _MOST_ROUNDS)
    for number in range(rounds):
        used = 1 - run.remaining() / seconds if 0 < seconds < math.inf else 0.0
        progress = max(number / rounds, routes.work / _MOST_WORK, used)
        step = scale * _FIRST_STEP * (_LAST_STEP / _FIRST_STEP) ** progress
        served = location.served / np.maximum(location.served.sum(axis=0), 0.1)
        opened, total = served.max(axis=1), np.zeros(len(shared))
        for depot in np.flatnonzero((opened > _IN_USE) | (number == 0)).tolist():
            if run.must_stop() or routes.work > _MOST_WORK:
                return
            worth = location.worth(depot, prices[depot] + (0 if number else shared))
            prizes = shared + own[depot]
            prices[depot], subgradient = routes.prices(depot, prizes, worth, served[depot])
            own[depot] += (
                0.6 * step * _clipped(subgradient / max(opened[depot], 0.3), served[depot])
            )
            total += subgradient
        location.reprice(prices.copy())
        location.ascend(_STEPS_IN_A_ROUND, run)
        direction += 0.5 * (_clipped(total, np.ones(len(total))) - direction)
        shared = shared + 0.8 * step * direction


def _clipped(subgradient: Floats, served: Floats) -> Floats:
    """Limit the step at sites that many routes visit, and spread the rest over the served sites."""
    clipped = np.maximum(subgradient, -2)
    return clipped - (clipped - subgradient).sum() * served / max(served.sum(), 1)
