"""Finding routes of low reduced cost."""

from typing import NamedTuple

import numpy as np

from emlrp.solvers.exact.classic import Classic
from emlrp.solvers.exact.kernels.columns import charge_legs, route_prices
from emlrp.solvers.exact.kernels.labelling import grow
from emlrp.solvers.exact.kernels.layout import (
    BITS,
    LABEL,
    LEVELS,
    PAIRS,
    Array,
    Graph,
    Labels,
    Routes,
    Rules,
)
from emlrp.solvers.exact.kernels.listing import list_routes
from emlrp.solvers.exact.kernels.paths import traced
from emlrp.solvers.exact.master import Unsolved
from emlrp.solvers.exact.neighbours import Neighbours
from emlrp.solvers.exact.node import Node
from emlrp.solvers.exact.tables import join_routes, make_routes, take
from emlrp.solvers.run import Run

MOST_PAIRS_ROWS = 4 * BITS  # while routes are priced by labels
NEGATIVE = -1e-6
_MOST_LABELS = 1_500_000
_SHELF = 8192
_EFFORT = 400_000_000  # comparisons in one call of a kernel: under a second
_HASTY_CHOICES = 12


class TooHard(Unsolved):
    """The labels outgrew their room or the effort allowed."""


class Prices(NamedTuple):
    """Duals in the form that the kernels read."""

    legs: Array  # depot x place x place
    rules: Rules
    depots: list[int]


class Priced(NamedTuple):
    routes: Routes
    shortfall: float  # no plan's routes have reduced costs that sum to less; or minus infinity


class Pricer:
    def __init__(self, case: Classic, unit: float, run: Run) -> None:
        self.case, self.run = case, run
        self.legs = case.legs / unit
        self.neighbours = Neighbours(case)
        self.weight = np.append(case.weight, 0)
        self.effort = 0  # of the latest call that proved a bound
        places = case.sites + 1
        self._unknown = np.full((places, LEVELS), -np.inf)
        self._labels = Labels(
            all=np.empty(_MOST_LABELS, LABEL),
            odd=np.empty((_MOST_LABELS, MOST_PAIRS_ROWS // BITS), np.int64),
            closed=np.empty(_MOST_LABELS),
            shelf=np.empty((places, _SHELF + 8), np.int32),
            shelf_cost=np.empty((places, _SHELF + 8)),
            shelf_memory=np.empty((places, _SHELF + 8), np.int64),
            shelved=np.empty(places, np.int64),
            champion=np.empty((places, LEVELS), np.int32),
            reached=np.empty((places, LEVELS)),
            used=np.empty((places, places), bool),
        )

    def prices(self, node: Node, duals: Array) -> Prices:
        rows, depots = node.rows, np.flatnonzero(node.may_open & (self.case.room > 0)).tolist()
        legs = np.full(self.legs.shape, np.inf)
        for depot in depots:
            np.copyto(legs[depot], self.legs[depot], where=node.allowed[depot])
            charge_legs(legs[depot], rows, duals, depot, self.weight / self.case.capacity)
        pairs = (rows.kind == PAIRS) & (duals < 0)
        counts, keeps = _packed(rows.members[pairs]), _packed(rows.memory[pairs])
        near, bit_of = self.neighbours.near, self.neighbours.bit_of
        return Prices(legs, Rules(self.weight, near, bit_of, counts, keeps, -duals[pairs]), depots)

    def of(self, routes: Routes, prices: Prices) -> Array:
        """Reduced costs; infinite for routes that are no longer allowed."""
        return route_prices(routes, prices.legs, prices.rules)

    def among(self, routes: Routes, prices: Prices) -> Priced:
        costs = self.of(routes, prices)
        cheap = np.flatnonzero(costs < NEGATIVE)
        cheapest = cheap[np.argsort(costs[cheap])[: 3 * self.case.sites]]
        return Priced(take(routes, cheapest), self._shortfall(costs, routes.load))

    def search(self, prices: Prices, hasty: bool) -> Priced:
        found, shortfall, self.effort = [], -np.inf if hasty else 0.0, 0
        each = max(15, 2 * self.case.sites // len(prices.depots))
        for depot in prices.depots:
            if hasty:
                made = self._grow(self._graph(prices, depot, True), prices, hasty=True)
            else:
                made = self._grow_both_ways(prices, depot, 0.0, backward=False)
            closed, labels = self._labels.closed[:made], self._labels.all[:made]
            cheap = np.flatnonzero(closed < 0)
            shortfall = min(shortfall, self._shortfall(closed[cheap], labels["load"][cheap]))
            chosen = _varied(cheap[closed[cheap] < NEGATIVE], closed, labels["site"], each)
            found.append(self._routes(depot, chosen))
        return Priced(join_routes(*found), shortfall)

    def sift(self, prices: Prices, gap: float, most_labels: int) -> tuple[Array, Routes | None]:
        """The legs of routes with a reduced cost under the gap; and those routes, if few."""
        allowed = np.zeros(self.legs.shape, bool)
        listed: list[Routes] | None = []
        for depot in prices.depots:
            self._grow_both_ways(prices, depot, gap, backward=True)
            completion, graph = self._labels.reached.copy(), self._graph(prices, depot)
            self._grow(graph, prices, completion, gap)
            allowed[depot] = self._labels.used
            if listed is None:
                continue
            true_legs = self.legs[depot]
            made = list_routes(
                graph, prices.rules, self._labels, completion, gap, true_legs, most_labels
            )
            if made < 0:
                listed = None
                continue
            labels = self._labels.all[1:made]
            listed.append(self._routes(depot, labels["parent"][labels["site"] == self.case.sites]))
        return allowed, join_routes(*listed) if listed else None

    def _grow_both_ways(self, prices: Prices, depot: int, threshold: float, backward: bool) -> int:
        """Half routes from the far end bound the second halves of those from the near end."""
        far = self._graph(prices, depot, backward=not backward)
        self._grow(far, prices, share=0.5)
        near = self._graph(prices, depot, backward=backward)
        return self._grow(near, prices, self._labels.reached.copy(), threshold)

    def _graph(
        self, prices: Prices, depot: int, hasty: bool = False, backward: bool = False
    ) -> Graph:
        legs = np.ascontiguousarray(prices.legs[depot].T if backward else prices.legs[depot])
        if hasty and self.case.sites > _HASTY_CHOICES:
            legs = legs.copy()
            between = legs[:-1, :-1]
            limit = np.partition(between, _HASTY_CHOICES, axis=1)[:, [_HASTY_CHOICES]]
            between[between > limit] = np.inf
        capacity = min(self.case.capacity, float(self.case.room[depot]))
        return Graph(legs, np.argsort(legs[:, :-1], axis=1), capacity)

    def _grow(
        self,
        graph: Graph,
        prices: Prices,
        completion: Array | None = None,
        threshold: float = 0.0,
        share: float = 1.0,
        hasty: bool = False,
    ) -> int:
        if self.run.must_stop():
            raise Unsolved
        completion = self._unknown if completion is None else completion
        effort = int(_EFFORT * min(1, 0.02 + self.run.remaining()))
        reach = share * graph.capacity
        made, left = grow(
            graph, prices.rules, self._labels, completion, threshold, reach, hasty, effort
        )
        self.effort += effort - left
        if left < 0 and not hasty:
            raise TooHard
        return made

    def _routes(self, depot: int, ends: Array) -> Routes:
        stops = traced(self._labels.all, ends.astype(np.int64), self.case.sites)
        return make_routes(self.case, np.full(len(ends), depot), stops)

    def _shortfall(self, costs: Array, loads: Array) -> float:
        """A plan has only so many routes, and they carry only so much."""
        by_number = self.case.most_routes * costs.min(initial=0)
        return float(max(by_number, self.case.total * (costs / loads).min(initial=0)))


def _packed(flags: Array) -> Array:
    """From row x place flags to place x word bit sets."""
    words = -(-len(flags) // BITS)
    padded = np.zeros((flags.shape[1], words * BITS), np.int64)
    padded[:, : len(flags)] = flags.T
    return padded.reshape(len(padded), words, BITS) @ (1 << np.arange(BITS))


def _varied(labels: Array, costs: Array, ends: Array, most: int) -> Array:
    """The cheapest labels, but few with the same last stop, and no route in both directions."""
    labels = labels[np.unique(costs[labels].round(9), return_index=True)[1]]
    by_end = np.argsort(ends[labels], kind="stable")
    grouped = ends[labels[by_end]]
    rank = np.arange(len(labels)) - np.searchsorted(grouped, grouped)
    return labels[np.sort(by_end[rank < 3])[:most]]
