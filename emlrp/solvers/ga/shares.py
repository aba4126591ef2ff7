"""Fair shares. A level is the least fill rate that the search asks for in one group of sites."""

import numpy as np

from emlrp.instance import Instance
from emlrp.search.layout import NONE, Array


class Shares:
    """A group is one unpriced item at the reachable sites of one priority."""

    def __init__(self, instance: Instance, demand: Array, unpriced: Array) -> None:
        self.demand, self.whole, self.weight = demand, instance.items.whole, instance.items.weight
        counted = (demand > 0) & unpriced & instance.reachable & instance.settings.shortfall
        sites, items = np.nonzero(counted)
        keys = np.column_stack([instance.sites.priority[sites], items])
        keys, labels = np.unique(keys, axis=0, return_inverse=True)
        self.priority, self.item = keys[:, 0], keys[:, 1].astype(int)
        self.group = np.full(demand.shape, NONE, np.int32)
        self.group[counted] = labels.ravel()
        self.counted = counted
        self.need = self.totals(demand)

    def __len__(self) -> int:
        return len(self.item)

    def totals(self, quantities: Array) -> Array:
        return np.bincount(self.group[self.counted], quantities[self.counted], len(self))

    def floors(self, levels: Array) -> Array:
        exact = self.demand * np.append(levels, 0.0)[self.group]
        return np.where(self.whole, np.ceil(exact * (1 - 1e-12)), exact)

    def levels_of(self, delivered: Array) -> Array:
        levels = np.ones(len(self))
        fill = delivered[self.counted] / self.demand[self.counted]
        np.minimum.at(levels, self.group[self.counted], fill)
        return levels

    def spread(self, totals: Array) -> Array:
        """The highest levels that these totals, one for each group, could reach."""
        high = np.minimum(1.0, totals / self.need)
        low = np.where(self.totals(self.floors(high)) <= totals * (1 + 1e-12), high, 0.0)
        for _ in range(40 if (low < high).any() else 0):
            middle = (low + high) / 2
            fits = self.totals(self.floors(middle)) <= totals
            low, high = np.where(fits, middle, low), np.where(fits, high, middle)
        return self.levels_of(self.floors(low))

    def allot(self, stock: Array, capacity: float) -> Array:
        """Totals that leave the least missing, then are fairest, if routes were no obstacle."""
        stock, totals = stock.astype(float), np.zeros(len(self))
        # Within a priority, the lightest group gains the most fill rate from each unit of weight.
        for group in np.lexsort([self.need * self.weight[self.item], -self.priority]):
            item = self.item[group]
            room = max(capacity, 0.0) / self.weight[item] if self.weight[item] else np.inf
            totals[group] = min(self.need[group], stock[item], room)
            stock[item] -= totals[group]
            capacity -= totals[group] * self.weight[item]
        return totals
