"""A quick lower bound at any size, in NumPy alone.

A route is at least as long as the round trip to any of its sites, and so at least the mean of
those trips weighted by each site's share of a vehicle. That, with the detours where time allows,
gives each site a price from each depot. What remains is facility location, which is bounded by
Lagrangian relaxation.
"""

import numpy as np

from emlrp.instance.network import StraightNetwork
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.solvers.exact.classic import Classic
from emlrp.solvers.exact.detours import Detours
from emlrp.solvers.run import Run

_METRIC_RULES = ("exact", "up", "hundredfold")  # rounding down can make a detour shorter
_MOST_LEGS = 20_000_000  # for shortest ways from each depot on its own
_MOST_SITES_FOR_DETOURS = 3000
_RADIAL_SHARES = (0.6, 0.35, 0.8)
_STEPS = 120


def radial_bound(case: Classic, run: Run) -> float:
    """With no time left it is weaker, and still valid."""
    if not case.room.any():
        return 0.0
    trips = _finite(_round_trips(case, run))
    best = _Siting(case, trips * (case.weight / case.capacity))
    best.ascend(_STEPS // 6, run)
    if case.sites <= _MOST_SITES_FOR_DETOURS and not run.must_stop():
        detours, likely = Detours(case, trips / 2), best.likely_depots()
        for radial in _RADIAL_SHARES:
            if not run.must_stop():
                other = _Siting(case, *detours.prices(radial, likely, run))
                best = other if other.ascend(_STEPS // 6, run) > best.bound else best
    return best.ascend(_STEPS, run)


def _finite(lengths: Floats) -> Floats:
    """What is impossible may be given any length."""
    return np.minimum(lengths, np.max(lengths, where=lengths < np.inf, initial=0))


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


def _shortest_ways(direct: Floats, distance: Floats, places: Ints, run: Run) -> Floats:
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


class _Siting:
    """Each site pays a multiplier, and each depot takes the sites that profit it most."""

    def __init__(self, case: Classic, lengths: Floats, shared_length: float = 0.0) -> None:
        self.case, usable = case, case.room > 0
        self.prices, self.room = _finite(lengths[usable]) * case.rate, case.room[usable]
        self.locked, self.open_cost = case.must_open[usable], case.open_cost[usable]
        self.sunk = case.open_cost[case.must_open & ~usable].sum()
        self.sunk += shared_length * case.rate + case.fixed_cost * case.fewest_vehicles
        rent = np.where(self.locked, 0, self.open_cost) / self.room
        self.multipliers = (self.prices + rent[:, None] * case.weight).min(axis=0)
        self._size = abs(self.multipliers).sum() + self.open_cost.mean()
        self._value, self._direction, self._opened = self._relaxed(self.multipliers)
        self._stride = 0.1

    @property
    def bound(self) -> float:
        """Less a margin for rounding."""
        return max(0.0, float(self._value + self.sunk - 1e-9 * (self._size + self.sunk)))

    def likely_depots(self) -> Ints:
        prices = np.where(self._opened[:, None] >= self._opened.max() / 3, self.prices, np.inf)
        return np.flatnonzero(self.case.room)[prices.argmin(axis=0)]

    def ascend(self, steps: int, run: Run) -> float:
        """Steps from the best multipliers along an average of subgradients."""
        for _ in range(steps):
            steepness = self._direction @ self._direction
            if run.must_stop() or steepness < 1e-3:
                break
            trial = self.multipliers + self._stride * self._size / steepness * self._direction
            value, unserved, opened = self._relaxed(trial)
            self._direction += 0.15 * (unserved - self._direction)
            self._opened += 0.15 * (opened - self._opened)
            self._stride *= 1.15 if value > self._value else 0.8
            if value > self._value:
                self._value, self.multipliers = value, trial
        return self.bound

    def _relaxed(self, multipliers: Floats) -> tuple[float, Floats, Floats]:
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
        return float(multipliers.sum() + net @ opened), np.ones(len(weight)) - served, opened


def _cheapest_cover(costs: Floats, sizes: Floats, need: float, locked: Bools) -> Floats:
    """The shares of depots that make up a need at the least cost."""
    certain = locked | (costs < 0)
    order = np.argsort(np.where(certain, -np.inf, costs / sizes))
    shares = np.zeros(len(costs))
    shares[order] = np.clip((need - np.cumsum(sizes[order])) / sizes[order] + 1, 0, 1)
    return np.maximum(shares, certain)
