"""What a route drives beyond going out and coming back.

Let `height` be half a site's round trip from a depot. A leg's length is a share `radial` of the
height that it gains or loses, and a remainder. A route climbs to its highest site and back, and
each stop has two legs, so it pays at least its two least remainders. Multipliers move length
between the two ends of a leg, and reward legs at a depot, of which each route has two.
"""

import numpy as np

from emlrp.instance.parts import Floats, Ints
from emlrp.solvers.exact.classic import Classic
from emlrp.solvers.run import Run

_NEIGHBOURS = 20
_STEPS = 60


class Detours:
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
        """Depot x site, and a sum for the whole plan. Tuned to each site's `likely` depot."""
        tolls, reward = self._multipliers(radial, likely, run)
        far = (self.legs - radial * self.steepest) / 2 + tolls
        far[self.sites[:, None], self.near] = np.inf
        beyond = np.tile(far.min(axis=1, keepdims=True), 2)
        prices = np.empty(self.height.shape)
        for depot, own in enumerate(prices):
            ends = self._ends(radial, np.full(self.case.sites, depot))
            ends = np.hstack([ends + self._charges(tolls, reward), beyond])
            # A site collects the toll of each neighbour, which the leg's other end repays.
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
        """Subgradient steps, until each site is chosen as often as it chooses."""
        ends, sites = self._ends(radial, likely), self.case.sites
        others = np.column_stack([self.near, np.full((sites, 2), sites)])
        least = ends.min(axis=1)
        stride = 0.4 * abs(least[np.isfinite(least)]).sum() / sites
        tolls, reward, legs_at_depots = np.zeros(sites), 0.0, 2 * self.case.fewest_routes
        for _ in range(_STEPS):
            if run.must_stop():
                break
            choices = np.argpartition(ends + self._charges(tolls, reward), 1, axis=1)[:, :2]
            chosen = others[self.sites[:, None], choices]
            times = np.bincount(chosen.ravel(), minlength=sites + 1)
            tolls += stride * (times[:-1] - (chosen < sites).sum(axis=1))
            reward = max(0.0, reward + 4 * stride * max(-1, 1 - times[-1] / legs_at_depots))
            stride *= 0.95
        return tolls, reward
