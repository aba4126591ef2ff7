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
from emlrp.solvers.run import Run

_METRIC_RULES = ("exact", "up", "hundredfold")  # rounding down can make a detour shorter
_MOST_LEGS = 20_000_000  # for shortest ways from each depot on its own
_MOST_SITES_FOR_DETOURS = 3000
_RADIAL_SHARES = (0.6, 0.35, 0.8)
_STEPS = 120
_NEIGHBOURS = 20
_DETOUR_STEPS = 60


def radial_bound(case: Classic, run: Run) -> float:
    """Return a lower bound on the cost. With little time it is weaker, but still valid."""
    if not case.room.any():
        return 0.0
    trips = _finite(_round_trips(case, run))
    best = _FacilityLocation(case, trips * (case.weight / case.capacity))
    best.ascend(_STEPS // 6, run)
    if case.sites <= _MOST_SITES_FOR_DETOURS and not run.must_stop():
        detours, likely = Detours(case, trips / 2), best.likely_depots()
        for radial in _RADIAL_SHARES:
            if not run.must_stop():
                other = _FacilityLocation(case, *detours.prices(radial, likely, run))
                best = other if other.ascend(_STEPS // 6, run) > best.bound else best
    return best.ascend(_STEPS, run)


def _finite(lengths: Floats) -> Floats:
    """Replace infinite lengths by the longest finite one, which keeps a lower bound valid."""
    return np.minimum(lengths, np.max(lengths, where=lengths < np.inf, initial=0))


def _round_trips(case: Classic, run: Run) -> Floats:
    """Return a lower bound on each round trip through any other sites, as depot x site."""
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


class _FacilityLocation:
    """A Lagrangian relaxation of facility location, with a multiplier for serving each site."""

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
        """The best bound so far, less a margin for rounding."""
        return max(0.0, float(self._value + self.sunk - 1e-9 * (self._size + self.sunk)))

    def likely_depots(self) -> Ints:
        prices = np.where(self._opened[:, None] >= self._opened.max() / 3, self.prices, np.inf)
        return np.flatnonzero(self.case.room)[prices.argmin(axis=0)]

    def ascend(self, steps: int, run: Run) -> float:
        """Improve the multipliers by the volume algorithm, and return the bound."""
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
    """Solve the continuous knapsack: the shares of depots that cover a need at the least cost."""
    certain = locked | (costs < 0)
    order = np.argsort(np.where(certain, -np.inf, costs / sizes))
    shares = np.zeros(len(costs))
    shares[order] = np.clip((need - np.cumsum(sizes[order])) / sizes[order] + 1, 0, 1)
    return np.maximum(shares, certain)


class Detours:
    """A bound on the distance that routes drive beyond their farthest round trips.

    Let `height` be half a site's round trip from a depot. A leg's length is a share `radial` of
    its change in height, plus a remainder. A route goes to its highest site and back, and
    each stop has two legs, so it pays at least its two least remainders. Multipliers move length
    between the two ends of a leg, and reward legs at a depot, of which each route has two.
    """

    def __init__(self, case: Classic, height: Floats) -> None:
        self.case, self.height = case, height
        places, depots = case.wanted + case.depots, slice(case.depots)
        between = case.distance[np.ix_(places, places)]
        self.home = np.minimum(case.distance[depots, places], case.distance[places, depots].T)
        self.legs = np.minimum(between, between.T)
        np.fill_diagonal(self.legs, np.inf)
        self.steepest = np.minimum((between + between.T) / 2, height.max())
        count = min(_NEIGHBOURS, case.sites)
        self.near = np.argpartition(self.legs, count - 1, axis=1)[:, :count]
        self.sites = np.arange(case.sites)

    def prices(self, radial: float, likely: Ints, run: Run) -> tuple[Floats, float]:
        """Return lengths by depot x site, and a constant. They suit each site's `likely` depot."""
        tolls, reward = self._multipliers(radial, likely, run)
        far = (self.legs - radial * self.steepest) / 2 + tolls
        far[self.sites[:, None], self.near] = np.inf
        beyond = np.tile(far.min(axis=1, keepdims=True), 2)
        prices = np.empty(self.height.shape)
        for depot, own in enumerate(prices):
            ends = self._ends(radial, np.full(self.case.sites, depot))
            ends = np.hstack([ends + self._charges(tolls, reward), beyond])
            # Each of a site's two legs includes its multiplier, so that is subtracted twice.
            own[:] = np.partition(ends, 1, axis=1)[:, :2].sum(axis=1) - 2 * tolls
        climb = 2 * radial * self.height * (self.case.weight / self.case.capacity)
        return prices + climb, 2 * self.case.fewest_routes * reward

    def _ends(self, radial: float, depot: Ints) -> Floats:
        """Site x choice: half the remainder to each neighbour, then twice that to the depot."""
        height = self.height[depot, self.sites]
        slope = abs(self.height[depot[:, None], self.near] - height[:, None])
        onward = (self.legs[self.sites[:, None], self.near] - radial * slope) / 2
        home = self.home[depot, self.sites] - radial * height
        return np.column_stack([onward, home, home])

    def _charges(self, tolls: Floats, reward: float) -> Floats:
        return np.column_stack([tolls[self.near], tolls - reward, tolls - reward])

    def _multipliers(self, radial: float, likely: Ints, run: Run) -> tuple[Floats, float]:
        """Return multipliers from subgradient steps, which push each site's degree towards two."""
        ends, sites = self._ends(radial, likely), self.case.sites
        others = np.column_stack([self.near, np.full((sites, 2), sites)])
        least = ends.min(axis=1)
        stride = 0.4 * abs(least[np.isfinite(least)]).sum() / sites
        tolls, reward, legs_at_depots = np.zeros(sites), 0.0, 2 * self.case.fewest_routes
        for _ in range(_DETOUR_STEPS):
            if run.must_stop():
                break
            choices = np.argpartition(ends + self._charges(tolls, reward), 1, axis=1)[:, :2]
            chosen = others[self.sites[:, None], choices]
            times = np.bincount(chosen.ravel(), minlength=sites + 1)
            tolls += stride * (times[:-1] - (chosen < sites).sum(axis=1))
            reward = max(0.0, reward + 4 * stride * max(-1, 1 - times[-1] / legs_at_depots))
            stride *= 0.95
        return tolls, reward
