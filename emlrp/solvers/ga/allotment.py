"""What each site would get if routes were no obstacle, and the fair shares within that."""

from typing import NamedTuple

import numpy as np

from emlrp.instance import Instance
from emlrp.instance.goals import Loss
from emlrp.search.state import NONE, Array


class Ideal(NamedTuple):
    """The quantities, by site and item, that leave the least shortage under limits on totals."""

    shortage: float
    least: Array  # every such allotment gives this much
    most: Array  # and none gives more than this
    spare: Array  # by item: what is to be shared between those two


class Allotment:
    """A group is one unpriced item at the reachable sites of one priority.

    Its level is the least fill rate among those sites.
    """

    def __init__(self, instance: Instance, loss: Loss, unpriced: Array) -> None:
        self.instance, self.loss, self.demand = instance, loss, instance.sites.demand
        self.whole, self.unpriced = instance.items.whole, unpriced
        self.counted = (self.demand > 0) & unpriced & instance.reachable
        self.counted &= instance.settings.shortfall
        sites, items = np.nonzero(self.counted)
        keys = np.column_stack([instance.sites.priority[sites], items])
        keys, labels = np.unique(keys, axis=0, return_inverse=True)
        self.item = keys[:, 1].astype(int)
        self.group = np.full(self.demand.shape, NONE, np.int32)
        self.group[self.counted] = labels.ravel()
        self.need = np.bincount(labels.ravel(), self.demand[self.counted], len(self))

    def __len__(self) -> int:
        return len(self.item)

    def floors(self, levels: Array) -> Array:
        """Return the quantities that reach a level in each group."""
        exact = self.demand * np.append(levels, 0.0)[self.group]
        return np.where(self.whole, np.ceil(exact * (1 - 1e-12)), exact)

    def levels_of(self, delivered: Array) -> Array:
        """Return each group's level under some deliveries."""
        levels = np.ones(len(self))
        fill = delivered[self.counted] / self.demand[self.counted]
        np.minimum.at(levels, self.group[self.counted], fill)
        return levels

    def ideal(self, stock: Array, capacity: float) -> Ideal:
        """Hand out each item's `stock` and a total weight, to the pieces that are worth most."""
        loss, items = self.loss, self.instance.items
        widths = loss.widths * self.counted[..., None]
        if not self.instance.settings.shortfall:
            return Ideal(0.0, 0 * self.demand, self.demand, np.zeros(len(items)))
        site, item, piece = np.nonzero(widths)
        worth, weight = loss.slopes[site, item, piece], (items.weight * ~items.collected)[item]
        order = np.argsort(
            -worth / np.maximum(weight, 1e-300 * worth.max(initial=1)), kind="stable"
        )
        site, item, worth, weight = site[order], item[order], worth[order], weight[order]
        width = widths[site, item, piece[order]]
        given, marginal = width.copy(), np.zeros(len(items))
        for column, held in enumerate(np.where(self.whole, np.floor(stock * (1 + 1e-11)), stock)):
            own = item == column
            given[own] = np.clip(held - (np.cumsum(width[own]) - width[own]), 0, width[own])
        room = np.maximum(capacity - (np.cumsum(given * weight) - given * weight), 0)
        given = np.minimum(given, np.divide(room, weight, out=given.copy(), where=weight > 0))
        short = given < width * (1 - 1e-11)
        np.maximum.at(marginal, item[short], worth[short])
        least = (widths * (loss.slopes > marginal[:, None] * (1 + 1e-9))).sum(axis=-1)
        most = (loss.widths * (loss.slopes >= marginal[:, None] * (1 - 1e-9))).sum(axis=-1)
        spare = np.bincount(item, given, len(items)) - least.sum(axis=0)
        most = np.where(marginal > 0, np.minimum(most, self.demand), self.demand)
        shortage = max(0.0, loss.value(0 * self.demand) - float(given @ worth))
        return Ideal(shortage, np.minimum(least, self.demand), most, np.maximum(spare, 0))

    def fairest(self, ideal: Ideal, order: Array | None = None) -> Array:
        """Return levels that an ideal allotment can reach, raising one group after another.

        By default the smallest group comes first, since a unit raises its level most.
        """
        levels, spare = self.levels_of(ideal.least), ideal.spare.copy()
        highest = self.levels_of(ideal.most)
        for group in np.argsort(self.need, kind="stable") if order is None else order:
            item, low, high = self.item[group], levels[group], highest[group]
            own = self.group[:, item] == group
            demand, least, used = self.demand[own, item], ideal.least[own, item], 0.0
            for _ in range((6 if self.whole[item] else 11) * bool(high > low and spare[item] > 0)):
                tried = np.linspace(low, high, 17)
                floors = np.outer(tried, demand)
                floors = np.ceil(floors * (1 - 1e-12)) if self.whole[item] else floors
                extra = np.maximum(floors - least, 0).sum(axis=1)
                fits = max(0, int(np.searchsorted(extra, spare[item] * (1 + 1e-12), "right")) - 1)
                levels[group], used = (np.maximum(floors[fits], least) / demand).min(), extra[fits]
                if fits == 16:
                    break
                low, high = tried[fits], tried[fits + 1]
            spare[item] -= used
        return levels
