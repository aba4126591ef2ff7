"""Column generation at one node. Only exact pricing raises a bound."""

import numpy as np

from emlrp.solvers.exact.kernels.layout import Array
from emlrp.solvers.exact.master import SIZE, Master, Unsolved
from emlrp.solvers.exact.pricing import NEGATIVE, Pricer, Prices
from emlrp.solvers.exact.tables import take

_SMOOTHING = 0.7
_SAFETY = 1e-10 * SIZE  # more than rounding and ties between labels can add to a bound
_ROUTES_A_SITE = 8


class Generation:
    """After `converge`, `bound`, `prices` and `opening` all come from the same duals."""

    bound: float
    prices: Prices
    opening: Array  # the reduced cost of opening each depot

    def __init__(self, master: Master, pricer: Pricer) -> None:
        self.master, self.pricer, self.node = master, pricer, master.node
        self.rounds = 0

    def converge(self, cutoff: float) -> None:
        """Add routes until none helps, or the node's bound reaches the cutoff."""
        master, node = self.master, self.node
        centre, trimmed_at = None, np.inf
        while node.bound < cutoff:
            self.rounds += 1
            if not master.solve():
                node.bound = np.inf
                return
            crowded = len(master.values) > 2 * _ROUTES_A_SITE * master.case.sites
            if crowded and master.objective < trimmed_at - 1e-6:  # progress, so it cannot cycle
                trimmed_at = master.objective
                self.trim()
            if centre is not None and node.listed is None:
                centre = _SMOOTHING * centre + (1 - _SMOOTHING) * master.duals
                if self._add_routes(centre, hasty=True):
                    continue
            centre = master.duals
            if node.listed is None and self._add_routes(centre, hasty=True):
                continue
            if self._add_routes(centre, hasty=False):
                continue
            if master.stand_in < 1e-9 or node.bound >= cutoff:
                return
            if master.stand_in_price > 1e6 * SIZE:
                raise Unsolved
            master.raise_stand_in()

    def trim(self) -> None:
        """Drop the routes of highest reduced cost."""
        prices, most = self.master.prices, _ROUTES_A_SITE * self.master.case.sites
        if len(prices) > most:
            self.master.keep_routes(prices <= max(np.partition(prices, most)[most], 1e-6))

    def _add_routes(self, duals: Array, hasty: bool) -> bool:
        master, pricer, node = self.master, self.pricer, self.node
        prices = pricer.prices(node, duals)
        listed = node.listed
        routes, shortfall = pricer.among(listed, prices) if listed else pricer.search(prices, hasty)
        if not hasty:
            value, self.opening = master.dual_value(duals)
            self.bound, self.prices = value + shortfall - _SAFETY, prices
            node.bound = max(node.bound, self.bound)
        if duals is not master.duals:
            routes = take(routes, pricer.of(routes, pricer.prices(node, master.duals)) < NEGATIVE)
        if len(routes.cost):
            master.add_routes(routes)
        return len(routes.cost) > 0
