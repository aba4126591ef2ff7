"""The Lagrangian bound of capacitated facility location, by the volume algorithm."""

from typing import TYPE_CHECKING

import numpy as np

from emlrp.instance.parts import Bools, Floats
from emlrp.solvers.bounds.kernels.paths import covering_knapsack
from emlrp.solvers.run import Run
from emlrp.tolerances import TIE

if TYPE_CHECKING:
    from emlrp.solvers.exact.classic import Classic

_AVERAGING = 0.15  # the weight of the latest solution in the running means
_LEAST_STRIDE = 0.003
_KNAPSACK_CELLS = 30_000


class Location:
    """Bounds the cost of opening depots and of serving each site from one, at given prices.

    The rule that each site is served once is relaxed. Each depot then takes the sites that gain it
    most, and the cheapest depots that hold all demand open. Rows are the depots that can ship.
    """

    def __init__(self, case: "Classic", prices: Floats, constant: float) -> None:
        self.case, usable = case, np.flatnonzero(case.room)
        self.room, self.locked = case.room[usable], case.must_open[usable]
        self.open_cost = case.open_cost[usable]
        self.constant = constant + case.open_cost[case.must_open & (case.room == 0)].sum()
        rent = np.where(self.locked, 0, self.open_cost) / self.room
        self.multipliers = (prices + rent[:, None] * case.weight).min(axis=0)
        self.bound = 0.0
        self.served = np.zeros(prices.shape)  # the running mean of depot x site assignments
        self._size = abs(self.multipliers).sum() + self.open_cost.mean()
        self._stride = 0.1
        self.reprice(prices, 1.0)

    def reprice(self, prices: Floats, weight: float = _AVERAGING) -> None:
        """Go on from the present multipliers with other prices."""
        self.prices = prices
        self._value = self._evaluate(self.multipliers, weight)

    def ascend(self, steps: int, run: Run) -> float:
        """Step from the best multipliers along the mean subgradient. Return the best bound yet."""
        self._stride = max(self._stride, _LEAST_STRIDE)
        for _ in range(steps):
            direction = 1 - self.served.sum(axis=0)
            steepness = direction @ direction
            if run.must_stop() or steepness < 1e-3:
                break
            trial = self.multipliers + self._stride * self._size / max(steepness, 1) * direction
            value = self._evaluate(trial, _AVERAGING)
            self._stride *= 1.15 if value > self._value else 0.8
            if value > self._value:
                self._value, self.multipliers = value, trial
        return self.bound

    def worth(self, depot: int, prices: Floats) -> Floats:
        """Return, for each site, the price below which a depot with these prices would take it."""
        weight = self.case.weight
        gain = (self.multipliers - prices) / weight
        order = np.argsort(-gain)
        last = np.searchsorted(np.cumsum(weight[order]), self.room[depot])
        return self.multipliers - weight * max(gain[order[min(last, len(order) - 1)]], 0)

    def _evaluate(self, multipliers: Floats, averaging: float) -> float:
        weight = self.case.weight
        depot, site = np.nonzero(self.prices < multipliers)
        gain = self.prices[depot, site] - multipliers[site]
        order = np.lexsort((gain / weight[site], depot))
        site, gain = site[order], gain[order]
        ahead = np.cumsum(weight[site]) - weight[site]
        ahead -= ahead[np.searchsorted(depot, depot)]
        taken = np.clip((self.room[depot] - ahead) / weight[site], 0, 1)
        net = self.open_cost + np.bincount(depot, gain * taken, len(self.room))
        opened = max(self._by_capacity(net), self._by_count(net), key=net.dot)
        self.served *= 1 - averaging
        self.served[depot, site] += averaging * taken * opened[depot]
        value = float(multipliers.sum() + net @ opened + self.constant)
        rounding = TIE * (abs(multipliers).sum() + abs(net) @ opened + self.constant)
        self.bound = max(self.bound, float(value - rounding))
        return value

    def _by_capacity(self, net: Floats) -> Floats:
        """The cheapest depots that hold all demand, with capacities rounded up to a grid."""
        certain: Bools = self.locked | (net < 0)
        opened, need = certain.astype(float), self.case.total - self.room[certain].sum()
        if need > 0:
            cells = max(_KNAPSACK_CELLS // len(net), 100)
            sizes = np.ceil(np.minimum(self.room / need, 1) * cells).astype(np.int64) * ~certain
            table = np.full((len(net) + 1, cells + 1), np.inf)
            table[0, 0] = 0
            covering_knapsack(np.where(certain, 0, net), sizes, table, opened)
        return opened

    def _by_count(self, net: Floats) -> Floats:
        """The cheapest depots that are enough in number, and no more than `max_depots`."""
        costs, opened = np.where(self.locked, -np.inf, net), np.zeros(len(net))
        count = max((costs < 0).sum(), self.case.fewest_depots)
        opened[np.argsort(costs)[: int(min(count, self.case.instance.settings.max_depots))]] = 1
        return opened
