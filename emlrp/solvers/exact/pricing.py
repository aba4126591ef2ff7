"""Column generation: finding routes of negative reduced cost, by ng-route labelling."""

from typing import NamedTuple

import numpy as np

from emlrp.solvers.exact.classic import Classic
from emlrp.solvers.exact.kernels.labelling import grow, list_routes, traced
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
from emlrp.solvers.exact.kernels.rows import charge_legs, route_prices
from emlrp.solvers.exact.master import SIZE, Master, Unsolved
from emlrp.solvers.exact.tables import Node, join_routes, make_routes, take, tours_of
from emlrp.solvers.run import Run

MOST_PAIRS_ROWS = 4 * BITS  # while routes are priced by labels
NEGATIVE = -1e-6
_MOST_LABELS = 1_500_000
_BUCKET = 8192
_EFFORT = 400_000_000  # comparisons in one call of a kernel: under a second
_HEURISTIC_CHOICES = 12
_AT_FIRST = 8
_MOST = 24
_SMOOTHING = 0.7
_SAFETY = 1e-10 * SIZE  # more than rounding and ties between labels can add to a bound
_ROUTES_A_SITE = 8


class TooHard(Unsolved):
    """Labelling ran out of memory for labels, or of its allowed effort."""


class Prices(NamedTuple):
    """Duals in the form that the kernels read."""

    legs: Array  # depot x place x place
    rules: Rules
    depots: list[int]


class PricedRoutes(NamedTuple):
    routes: Routes
    shortfall: float  # no plan's routes have reduced costs that sum to less; or minus infinity


class Pricer:
    """Prices routes by labelling, or by inspection once a node has listed them all."""

    def __init__(self, case: Classic, unit: float, run: Run) -> None:
        self.case, self.run = case, run
        self.legs = case.legs / unit
        self.neighbours = NgNeighbourhoods(case)
        self.weight = np.append(case.weight, 0)
        self.effort = 0  # of the latest call that proved a bound
        places = case.sites + 1
        self._unknown = np.full((places, LEVELS), -np.inf)
        self._labels = Labels(
            all=np.empty(_MOST_LABELS, LABEL),
            odd=np.empty((_MOST_LABELS, MOST_PAIRS_ROWS // BITS), np.int64),
            closed=np.empty(_MOST_LABELS),
            bucket=np.empty((places, _BUCKET + 8), np.int32),
            bucket_cost=np.empty((places, _BUCKET + 8)),
            bucket_memory=np.empty((places, _BUCKET + 8), np.int64),
            bucket_size=np.empty(places, np.int64),
            cheapest=np.empty((places, LEVELS), np.int32),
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
        """Return the routes' reduced costs, infinite for those that are no longer allowed."""
        return route_prices(routes, prices.legs, prices.rules)

    def among(self, routes: Routes, prices: Prices) -> PricedRoutes:
        costs = self.of(routes, prices)
        cheap = np.flatnonzero(costs < NEGATIVE)
        cheapest = cheap[np.argsort(costs[cheap])[: 3 * self.case.sites]]
        return PricedRoutes(take(routes, cheapest), self._shortfall(costs, routes.load))

    def search(self, prices: Prices, heuristic: bool) -> PricedRoutes:
        found, shortfall, self.effort = [], -np.inf if heuristic else 0.0, 0
        each = max(15, 2 * self.case.sites // len(prices.depots))
        for depot in prices.depots:
            if heuristic:
                made = self._grow(self._graph(prices, depot, True), prices, heuristic=True)
            else:
                made = self._grow_both_ways(prices, depot, 0.0, backward=False)
            closed, labels = self._labels.closed[:made], self._labels.all[:made]
            cheap = np.flatnonzero(closed < 0)
            shortfall = min(shortfall, self._shortfall(closed[cheap], labels["load"][cheap]))
            chosen = _varied(cheap[closed[cheap] < NEGATIVE], closed, labels["site"], each)
            found.append(self._routes(depot, chosen))
        return PricedRoutes(join_routes(*found), shortfall)

    def fix_by_reduced_cost(
        self, prices: Prices, gap: float, most_labels: int
    ) -> tuple[Array, Routes | None]:
        """Return the legs of routes with a reduced cost under the gap, and those routes if few."""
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
        """Label one way to half the capacity, for completion bounds, and then the other way."""
        far = self._graph(prices, depot, backward=not backward)
        self._grow(far, prices, share=0.5)
        near = self._graph(prices, depot, backward=backward)
        return self._grow(near, prices, self._labels.reached.copy(), threshold)

    def _graph(
        self, prices: Prices, depot: int, heuristic: bool = False, backward: bool = False
    ) -> Graph:
        legs = np.ascontiguousarray(prices.legs[depot].T if backward else prices.legs[depot])
        if heuristic and self.case.sites > _HEURISTIC_CHOICES:
            legs = legs.copy()
            between = legs[:-1, :-1]
            limit = np.partition(between, _HEURISTIC_CHOICES, axis=1)[:, [_HEURISTIC_CHOICES]]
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
        heuristic: bool = False,
    ) -> int:
        if self.run.must_stop():
            raise Unsolved
        completion = self._unknown if completion is None else completion
        effort = int(_EFFORT * min(1, 0.02 + self.run.remaining()))
        reach = share * graph.capacity
        made, left = grow(
            graph, prices.rules, self._labels, completion, threshold, reach, heuristic, effort
        )
        self.effort += effort - left
        if left < 0 and not heuristic:
            raise TooHard
        return made

    def _routes(self, depot: int, ends: Array) -> Routes:
        stops = traced(self._labels.all, ends.astype(np.int64), self.case.sites)
        return make_routes(self.case, np.full(len(ends), depot), stops)

    def _shortfall(self, costs: Array, loads: Array) -> float:
        """Bound the sum of a plan's reduced costs, by its number of routes and by its load."""
        by_number = self.case.most_routes * costs.min(initial=0)
        return float(max(by_number, self.case.total * (costs / loads).min(initial=0)))


def _packed(flags: Array) -> Array:
    """Pack row x place flags into place x word bit sets."""
    words = -(-len(flags) // BITS)
    padded = np.zeros((flags.shape[1], words * BITS), np.int64)
    padded[:, : len(flags)] = flags.T
    return padded.reshape(len(padded), words, BITS) @ (1 << np.arange(BITS))


def _varied(labels: Array, costs: Array, ends: Array, most: int) -> Array:
    """Return the cheapest labels: at most three for each last stop, and one for each cost."""
    labels = labels[np.unique(costs[labels].round(9), return_index=True)[1]]
    by_end = np.argsort(ends[labels], kind="stable")
    grouped = ends[labels[by_end]]
    rank = np.arange(len(labels)) - np.searchsorted(grouped, grouped)
    return labels[np.sort(by_end[rank < 3])[:most]]


class NgNeighbourhoods:
    """The ng-route rule: a route may return to a site only after a stop that forgets it."""

    def __init__(self, case: Classic) -> None:
        self.case, places = case, case.sites + 1
        self.near = np.zeros((places, _MOST), np.int16)
        self.bit_of = np.full((places, places), -1, np.int8)
        self._count = np.zeros(places, int)
        legs = case.legs[np.argmax(case.room), :-1, :-1]
        nearest = np.argsort(np.minimum(legs, legs.T), axis=1, kind="stable")[:, : _AT_FIRST - 1]
        for site, others in enumerate(nearest):
            for other in (site, *others):
                self._remember(site, other)

    def forbid_cycles(self, routes: Routes) -> bool:
        """Rule out the shortest cycle of each route. Returns whether anything changed."""
        before = self._count.sum()
        for _, stops in tours_of(self.case, routes):
            cycles = [
                stops[start : stops.index(site, start + 1)]
                for start, site in enumerate(stops)
                if site in stops[start + 1 :]
            ]
            cycle = min(cycles, key=len, default=[])
            if (self._count[cycle[1:]] < _MOST).all():
                for site in cycle[1:]:
                    self._remember(site, cycle[0])
        return bool(self._count.sum() > before)

    def _remember(self, site: int, other: int) -> None:
        if self.bit_of[site, other] < 0:
            self.near[site, self._count[site]], self.bit_of[site, other] = other, self._count[site]
            self._count[site] += 1


class ColumnGeneration:
    """Column generation at one node. `bound`, `prices` and `opening` come from the same duals."""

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
            if crowded and master.objective < trimmed_at - 1e-6:  # trimming only then avoids cycles
                trimmed_at = master.objective
                self.trim()
            if centre is not None and node.listed is None:
                centre = _SMOOTHING * centre + (1 - _SMOOTHING) * master.duals
                if self._add_routes(centre, heuristic=True):
                    continue
            centre = master.duals
            if node.listed is None and self._add_routes(centre, heuristic=True):
                continue
            if self._add_routes(centre, heuristic=False):
                continue
            if master.artificial < 1e-9 or node.bound >= cutoff:
                return
            if master.artificial_price > 1e6 * SIZE:
                raise Unsolved
            master.raise_artificial_price()

    def trim(self) -> None:
        """Drop the routes of highest reduced cost."""
        prices, most = self.master.prices, _ROUTES_A_SITE * self.master.case.sites
        if len(prices) > most:
            self.master.keep_routes(prices <= max(np.partition(prices, most)[most], 1e-6))

    def _add_routes(self, duals: Array, heuristic: bool) -> bool:
        master, pricer, node = self.master, self.pricer, self.node
        prices = pricer.prices(node, duals)
        listed = node.listed
        routes, shortfall = (
            pricer.among(listed, prices) if listed else pricer.search(prices, heuristic)
        )
        if not heuristic:
            value, self.opening = master.dual_value(duals)
            self.bound, self.prices = value + shortfall - _SAFETY, prices
            node.bound = max(node.bound, self.bound)
        if duals is not master.duals:
            routes = take(routes, pricer.of(routes, pricer.prices(node, master.duals)) < NEGATIVE)
        if len(routes.cost):
            master.add_routes(routes)
        return len(routes.cost) > 0
