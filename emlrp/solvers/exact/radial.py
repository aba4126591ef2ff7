"""A quick lower bound at any size, in NumPy alone.

A route is at least as long as the round trip to any of its sites, and so at least the mean of
those trips weighted by each site's share of a vehicle. It is also at least as long as half the
two shortest legs at each stop. Any blend of the two gives each site a price from each depot, and
what remains is facility location, which is bounded by Lagrangian relaxation.
"""

import numpy as np

from emlrp.instance.network import StraightNetwork
from emlrp.instance.parts import Floats
from emlrp.solvers.exact.classic import Classic
from emlrp.solvers.run import Run

_METRIC_RULES = ("exact", "up", "hundredfold")  # rounding down can make a detour shorter
_MOST_LEGS = 20_000_000  # for shortest ways from each depot on its own
_MOST_SITES_TO_BLEND = 2000
_STEPS = 120


def radial_bound(case: Classic, run: Run) -> float:
    """With no time left it is weaker, and still valid."""
    shares = _round_trips(case, run) * (case.weight / case.capacity)
    prices = [shares]
    if case.sites <= _MOST_SITES_TO_BLEND:
        local = _shortest_legs(case)
        prices += [(shares + local) / 2, local]
    finite = [np.where(np.isfinite(p), p, np.max(p, where=p < np.inf, initial=0)) for p in prices]
    relaxations = [_Siting(case, price * case.rate) for price in finite]
    best = max(relaxations, key=lambda relaxation: relaxation.ascend(_STEPS // 8, run))
    return (best.ascend(_STEPS, run) + case.fixed_cost * case.fewest_routes) * (1 - 1e-9)


def _round_trips(case: Classic, run: Run) -> Floats:
    """Depot x site: no way there and back, through any other sites, is shorter."""
    places, depots = case.wanted + case.depots, slice(case.depots)
    network = case.instance.networks[case.instance.vehicles.network[0]]
    if isinstance(network, StraightNetwork) and network.rule in _METRIC_RULES:
        return 2 * case.distance[depots, places]
    trips = np.zeros((case.depots, case.sites))
    for distance in (case.distance, case.distance.T):
        direct = distance[depots, places]
        if case.legs_to_price > _MOST_LEGS:
            direct = direct.min(axis=0, keepdims=True)
        trips += _shortest_ways(direct, distance, places, run)
    return trips


def _shortest_ways(direct: Floats, distance: Floats, places: np.ndarray, run: Run) -> Floats:
    """Dijkstra's method for all rows at once. Stopped early, it gives the distance reached."""
    ways, unsettled, rows = direct.copy(), np.ones(direct.shape, bool), np.arange(len(direct))
    for step in range(len(places)):
        waiting = np.where(unsettled, ways, np.inf)
        nearest = waiting.argmin(axis=1)
        reached = waiting[rows, nearest, None]
        if step % 64 == 63 and run.must_stop():
            return np.minimum(ways, reached)
        unsettled[rows, nearest] = False
        np.minimum(ways, reached + distance[places[nearest, None], places], out=ways)
    return ways


def _shortest_legs(case: Classic) -> Floats:
    """Depot x site: half the two shortest legs at the site. The depot's may serve twice."""
    places, depots = case.wanted + case.depots, slice(case.depots)
    between = case.distance[np.ix_(places, places)]
    between = np.minimum(between, between.T)
    np.fill_diagonal(between, np.inf)
    nearest = between.argmin(axis=1)
    first = between[np.arange(case.sites), nearest]
    between[np.arange(case.sites), nearest] = np.inf
    home = np.minimum(case.distance[depots, places], case.distance[places, depots].T)
    return (np.minimum(first, home) + np.minimum(between.min(axis=1), home)) / 2


class _Siting:
    """Each site pays a multiplier, and each depot takes the sites that profit it most."""

    def __init__(self, case: Classic, prices: Floats) -> None:
        self.case, usable = case, case.room > 0
        self.prices, self.room = prices[usable], case.room[usable]
        self.locked, self.open_cost = case.must_open[usable], case.open_cost[usable]
        self.sunk = case.open_cost[case.must_open & ~usable].sum()
        rent = np.where(self.locked, 0, self.open_cost) / self.room
        self.multipliers = (self.prices + rent[:, None] * case.weight).min(axis=0, initial=1e300)
        self.best, self._direction = 0.0, np.zeros(case.sites)
        self._stride = 0.1

    def ascend(self, steps: int, run: Run) -> float:
        """Steps from the best multipliers along an average of subgradients."""
        for _ in range(steps if len(self.room) else 0):
            length = self._stride * self.best / (self._direction @ self._direction or 1)
            trial = self.multipliers + length * self._direction
            value, unserved = self._relaxed(trial)
            self._direction += (0.15 if self.best else 1) * (unserved - self._direction)
            self._stride *= 1.15 if value > self.best else 0.8
            if value > self.best:
                self.best, self.multipliers = value, trial
            if run.must_stop() or self._direction @ self._direction < 1e-6:
                break
        return float(self.best + self.sunk)

    def _relaxed(self, multipliers: Floats) -> tuple[float, Floats]:
        weight = self.case.weight
        depot, site = np.nonzero(self.prices < multipliers)
        gain = self.prices[depot, site] - multipliers[site]
        order = np.lexsort((gain / weight[site], depot))
        site, gain = site[order], gain[order]
        ahead = np.cumsum(weight[site]) - weight[site]
        ahead -= ahead[np.searchsorted(depot, depot)]
        taken = np.clip((self.room[depot] - ahead) / weight[site], 0, 1)
        net = self.open_cost + np.bincount(depot, gain * taken, len(self.room))
        by_room = _cheapest_cover(net, self.room, self.case.total, self.locked)
        by_count = _cheapest_cover(net, np.ones(len(net)), self.case.fewest_depots, self.locked)
        opened = max(by_room, by_count, key=net.dot)
        served = np.bincount(site, taken * opened[depot], len(weight))
        return float(multipliers.sum() + net @ opened), 1 - served


def _cheapest_cover(costs: Floats, sizes: Floats, need: float, locked: np.ndarray) -> Floats:
    """The shares of depots that make up a need at the least cost."""
    certain = locked | (costs < 0)
    order = np.argsort(np.where(certain, -np.inf, costs / sizes))
    shares = np.zeros(len(costs))
    shares[order] = np.clip((need - np.cumsum(sizes[order])) / sizes[order] + 1, 0, 1)
    return np.maximum(shares, certain)
