"""Draws of demand: triangular from low to high, and correlated between sites."""

from functools import cached_property

import numpy as np

from emlrp.instance import Sites
from emlrp.instance.parts import Floats


class Demand:
    """A cell is a site and an item that it may need. A site's items move together.

    `spread` is the share by which a demand that has no range of its own may fall or rise.
    """

    def __init__(self, sites: Sites, correlation: float, spread: float) -> None:
        self.correlation, self.shape = correlation, sites.demand.shape
        self.site, self.item = cells = np.nonzero(sites.demand_high)
        self.mode, low, high = (
            sites.demand[cells],
            sites.demand_low[cells],
            sites.demand_high[cells],
        )
        self.low = np.where(low < high, low, self.mode * (1 - spread))
        self.high = np.where(low < high, high, self.mode * (1 + spread))

    @cached_property
    def varies(self) -> bool:
        return bool((self.low < self.high).any())

    @property
    def mean(self) -> Floats:
        """The mean of each cell's triangular distribution."""
        return (self.low + self.mode + self.high) / 3

    def draw(self, random: np.random.Generator, count: int) -> Floats:
        """Cell x sample, by a Gaussian copula; one column for all, if nothing varies."""
        from scipy.special import ndtr

        low, mode, high = self.low[:, None], self.mode[:, None], self.high[:, None]
        if not self.varies:
            return mode
        normal = random.standard_normal((self.shape[0], count)) * np.sqrt(1 - self.correlation)
        level = ndtr(normal + random.standard_normal(count) * np.sqrt(self.correlation))
        rising = low + np.sqrt((high - low) * (mode - low)) * np.sqrt(level)[self.site]
        falling = high - np.sqrt((high - low) * (high - mode)) * np.sqrt(1 - level)[self.site]
        return np.where(rising < mode, rising, np.maximum(falling, mode))

    def table(self, cells: Floats) -> Floats:
        """One sample, as site x item."""
        table = np.zeros(self.shape)
        table[self.site, self.item] = cells
        return table
