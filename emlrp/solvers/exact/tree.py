"""Branch, cut and price, taking the node of least bound first."""

import math
from dataclasses import replace

import numpy as np

from emlrp.checker import check
from emlrp.plan import Plan
from emlrp.solvers.best_first import BestFirst
from emlrp.solvers.exact import cuts
from emlrp.solvers.exact.classic import Classic
from emlrp.solvers.exact.cuts import flows
from emlrp.solvers.exact.kernels.layout import PAIRS, Array, Routes, Rows
from emlrp.solvers.exact.master import SIZE, Master, Unsolved
from emlrp.solvers.exact.pricing import MOST_PAIRS_ROWS, ColumnGeneration, Pricer, Prices, TooHard
from emlrp.solvers.exact.tables import (
    Node,
    each_site,
    join_rows,
    make_rows,
    model_rows,
    routes_of,
    take,
    tours_of,
)
from emlrp.solvers.run import Run, StoppedBy
from emlrp.tolerances import PROOF_TOLERANCE

_DIRECT_TRIPS = 10
_LISTING_LABELS = 400_000
_HARD_PRICING = 150_000_000  # effort beyond which no more subset rows are added
_STALL = 0.02  # a round of cuts that closes less of the gap than this
_STALLS = 3  # before branching


class BestTours:
    """The best plan so far, and the cost that a better one must stay under."""

    def __init__(self, case: Classic, plan: Plan | None) -> None:
        self.case = case
        self.plan: Plan | None = None
        legs = np.where(np.isfinite(case.legs), case.legs, 0)
        self._whole = bool((legs == legs.round()).all() and not (case.open_cost % 1).any())
        dearest = case.open_cost.sum() + 2 * case.sites * legs.max()
        self.cost = float(2 * dearest + (2 if self._whole else dearest))
        self.offer(plan)
        self.unit = self.cost / SIZE or 1.0

    @property
    def cutoff(self) -> float:
        """The bound, in scaled units, at which a node cannot hold a better plan."""
        margin = self.cost * PROOF_TOLERANCE / 2
        return (self.cost - max(margin, 0.999 * self._whole)) / self.unit

    def in_money(self, bound: float) -> float:
        """Convert the open nodes' scaled bound to a bound on the cost of any plan."""
        if bound >= self.cutoff:
            return self.cost
        return math.ceil(bound * self.unit - 1e-3) if self._whole else bound * self.unit

    def round_off(self, opened: Array, routes: Routes, values: Array) -> None:
        """Round an LP solution greedily to disjoint routes, and offer them if they form a plan."""
        case, chosen = self.case, []
        calls = np.zeros((len(values), case.sites + 1), int)
        np.add.at(calls, (np.arange(len(values))[:, None], routes.stops), 1)
        served = np.zeros(case.sites, int)
        for route in np.argsort(-values, kind="stable"):
            if (served + calls[route, :-1]).max() <= 1:
                served += calls[route, :-1]
                chosen.append(route)
        routes = take(routes, np.array(chosen, int))
        cost = routes.cost.sum() + case.open_cost @ opened
        if served.all() and cost < self.cost * (1 - 1e-12):
            self.offer(case.plan(opened, tours_of(case, routes)))

    def offer(self, plan: Plan | None) -> None:
        verdict = plan and check(self.case.model, plan)
        if verdict and verdict.objective < self.cost:
            self.plan, self.cost = plan, verdict.objective


class Tree:
    """The search over nodes, with the best plan and the bound."""

    def __init__(self, case: Classic, plan: Plan | None, bound: float, run: Run) -> None:
        self.case, self.run = case, run
        self.best = BestTours(case, plan)
        self.pricer = Pricer(case, self.best.unit, run)
        self.nodes = self.rounds = 0
        self._tree = BestFirst[Node](newest_first=True)
        self._unsolved = math.inf  # the least bound of the nodes that were given up
        self._add(self._root(bound))

    @property
    def closed(self) -> bool:
        """Whether the best plan is proved optimal, or it is proved that there is none."""
        return self._least >= self.best.cutoff

    @property
    def bound(self) -> float:
        return self.best.in_money(self._least)

    def search(self, pause: float = math.inf) -> StoppedBy | None:
        """Explore nodes, and return why that stopped. None if `pause` seconds have elapsed."""
        run, told = self.run, (math.inf, 0.0)

        def must_pause() -> bool:
            return bool(run.limit_reached(self.nodes)) or run.elapsed() > pause

        for _, node in self._tree.explore(must_pause, lambda: self.best.cutoff):
            self._visit(node)
            if self.best.plan and (self.best.cost < told[0] or self.bound > told[1] * 1.0001):
                told = self.best.cost, self.bound
                run.report(*told)
        if self._tree.bound < self.best.cutoff:
            return run.limit_reached(self.nodes)
        return (not self.closed and run.must_stop()) or "finished"

    def _root(self, bound: float) -> Node:
        """Return the root, with the best plan's routes and direct trips from the nearer depots."""
        case, best = self.case, self.best
        nearer = np.argsort(case.legs[:, -1, :-1], axis=0, kind="stable")[:_DIRECT_TRIPS]
        direct = [(depot, [site]) for row in nearer.tolist() for site, depot in enumerate(row)]
        routes = routes_of(case, [*(case.tours(best.plan) if best.plan else ()), *direct])
        may_open = case.must_open | (case.may_open & (case.open_cost <= best.cost))
        allowed = case.legs <= best.cost
        return Node(case.must_open, may_open, model_rows(case), routes, allowed, bound / best.unit)

    def _visit(self, node: Node) -> None:
        self.nodes += 1
        requeue_at = (max(self._least, node.bound) + self.best.cutoff) / 2
        visit = NodeSolver(node, self.pricer, self.best)
        try:
            for child in visit.children(requeue_at):
                self._add(child)
        except Unsolved:
            self._unsolved = min(self._unsolved, node.bound)
        self.rounds += visit.generation.rounds

    def _add(self, node: Node) -> None:
        if node.bound < self.best.cutoff and self.case.may_keep_rules(
            node.must_open, node.may_open
        ):
            self._tree.add(node.bound, node)

    @property
    def _least(self) -> float:
        return min(self._unsolved, self._tree.bound)


class NodeSolver:
    """The work at one node: generate columns, add cuts, fix by reduced cost, and branch."""

    def __init__(self, node: Node, pricer: Pricer, best: BestTours) -> None:
        self.node, self.pricer, self.best, self.case = node, pricer, best, pricer.case
        self._drop_barred_routes()
        self.master = Master(self.case, node, best.unit, pricer.run)
        self.generation = ColumnGeneration(self.master, pricer)

    def children(self, requeue_at: float) -> list[Node]:
        """Return the node's children, or the node itself once its bound passes `requeue_at`."""
        node, master = self.node, self.master
        while True:
            before = node.bound
            try:
                self.generation.converge(self.best.cutoff)
            except TooHard:
                return self._with_fewer_subset_rows()
            if node.bound < self.best.cutoff and node.depots_decided:
                self.best.round_off(node.must_open, *master.support())
            if node.bound >= self.best.cutoff:
                return []
            node.stalls += node.bound - before < _STALL * (self.best.cutoff - before)
            self.generation.trim()
            if node.depots_decided and self._fix_by_reduced_cost():
                return [node]
            master.keep_rows(node.rows.permanent | (master.slack < 1e-6))
            if node.bound > requeue_at:
                return [node]
            if not self._tighten():
                return self._branch()

    def _tighten(self) -> bool:
        node, master, case = self.node, self.master, self.case
        if node.stalls >= (_STALLS if node.depots_decided else 1):
            return False
        routes, values = master.support()
        flow = cuts.flows(case, routes, values)
        rows = cuts.capacity_cuts(case, flow, node.depots_decided, master.run)
        if not node.depots_decided:
            rows = join_rows(rows, cuts.links(case, flow, master.opened))
        elif len(rows.kind) < 10 or node.cut_rounds > 3:
            rows = join_rows(rows, self._subset_rows())
        node.cut_rounds += node.depots_decided
        grown = node.depots_decided and self._forbid_cycles()
        master.add_rows(rows)
        return grown or len(rows.kind) > 0

    def _subset_rows(self) -> Rows:
        most, labelled = self.case.sites, self.node.listed is None
        if labelled:
            most = min(most, MOST_PAIRS_ROWS - (self.node.rows.kind == PAIRS).sum())
            most *= self.pricer.effort < _HARD_PRICING
        return cuts.subset_rows(self.case, *self.master.support(), most, labelled)

    def _forbid_cycles(self) -> bool:
        if not self.pricer.neighbours.forbid_cycles(self.master.support()[0]):
            return False
        self.master.keep_routes(np.isfinite(self.pricer.of(self.node.routes, self._true_prices())))
        return True

    def _fix_by_reduced_cost(self) -> bool:
        """Remove legs and routes that cost more than the gap. Return whether to rebuild the LP."""
        node, pricer, prices = self.node, self.pricer, self.generation.prices
        gap = self.best.cutoff - self.generation.bound
        if node.listed:
            node.listed = take(node.listed, pricer.of(node.listed, prices) < gap)
            return False
        if gap > 0.8 * node.gap_when_fixed or gap > 0.05 * self.best.cutoff:
            return False
        node.gap_when_fixed, effort = gap, pricer.effort
        try:
            node.allowed, node.listed = pricer.fix_by_reduced_cost(prices, gap, _LISTING_LABELS)
        except TooHard:
            return False
        finally:
            pricer.effort = effort
        if node.listed is None:
            return False
        costs = pricer.of(node.listed, prices)
        node.routes = take(node.listed, np.argsort(costs, kind="stable")[: 10 * self.case.sites])
        node.rows = node.rows._replace(memory=np.ones_like(node.rows.memory))
        node.stalls = 0
        return True

    def _branch(self) -> list[Node]:
        node = self.node
        if node.depots_decided:
            children = on_routes(self.master, self.best.cutoff)
            if not children and not self._forbid_cycles():
                raise Unsolved
            return [replace(child, stalls=1) for child in children or [node]]
        # Each depot's reduced cost bounds the choices that go against it.
        bound, opening = self.generation.bound, self.generation.opening
        free = node.may_open & ~node.must_open
        node.may_open = node.may_open & ~(free & (bound + opening >= self.best.cutoff))
        node.must_open = node.must_open | (free & (bound - opening >= self.best.cutoff))
        children = [node] if node.depots_decided else on_depots(self.master)
        for child in children:
            against = np.where(opening > 0, child.must_open, ~child.may_open) & free
            child.bound, child.stalls = max(node.bound, bound + float(abs(opening) @ against)), 0
        return children

    def _with_fewer_subset_rows(self) -> list[Node]:
        node = self.node
        pairs = np.flatnonzero(node.rows.kind == PAIRS)
        if not len(pairs):
            raise Unsolved
        older = ~np.isin(np.arange(len(node.rows.kind)), pairs[len(pairs) * 2 // 3 :])
        return [replace(node, rows=take(node.rows, older), stalls=_STALLS)]

    def _drop_barred_routes(self) -> None:
        node, prices = self.node, self._true_prices()
        node.routes = take(node.routes, np.isfinite(self.pricer.of(node.routes, prices)))

    def _true_prices(self) -> Prices:
        return self.pricer.prices(self.node, np.zeros(len(self.node.rows.kind)))


_FRACTIONAL = 1e-5
_TRIALS = 6  # of each kind of candidate


def on_depots(master: Master) -> list[Node]:
    """Branch on the number of open depots if it is fractional, and otherwise on one depot."""
    node, case, opened = master.node, master.case, master.opened
    if _fractionality(opened.sum()) > 0.05:
        row = make_rows(case, 1, depots=False, opening=1, permanent=True)
        return [_with_row(node, row, *limits) for limits in _either_side(opened.sum())]
    score = _fractionality(opened) + 0.5 * opened
    chosen = np.arange(case.depots) == np.where(node.may_open & ~node.must_open, score, -1).argmax()
    return [
        replace(node, must_open=node.must_open | chosen),
        replace(node, may_open=node.may_open & ~chosen),
    ]


def on_routes(master: Master, cutoff: float) -> list[Node]:
    """Branch by strong branching on the best candidate. Return no node if none is fractional."""
    node = master.node
    rows, values = _candidates(master)
    if not len(values):
        return []
    scores, gap = [], cutoff - master.objective
    for k, value in enumerate(values):
        gains = np.array(master.trial(take(rows, slice(k, k + 1)), _either_side(value)))
        scores.append(np.clip(gains - master.objective, 1e-3 * gap, gap).prod())
    best = int(np.argmax(scores))
    row = take(rows, slice(best, best + 1))
    below, above = (_with_row(node, row, *limits) for limits in _either_side(values[best]))
    pair = row.members[0]
    if pair.sum() == 2 and not pair[-1]:
        # Route enumeration keeps one order of each set of stops, so the leg itself is removed.
        above = replace(node, allowed=node.allowed & ~np.outer(pair, pair))
    return [below, above]


def _candidates(master: Master) -> tuple[Rows, Array]:
    """Return rows to branch on, and their values: vehicles, assignments and pairs of sites."""
    case, flow = master.case, flows(master.case, *master.support())
    own, sites = np.eye(case.depots, dtype=bool), each_site(case)
    entries, legs = flow.sum(axis=1), flow.sum(axis=0)[:-1, :-1]
    vehicles, stops = np.append(entries[:, -1], entries[:, -1].sum()), entries[:, :-1]
    pairs = 2 - np.triu(legs + legs.T)
    (fleet,), (depot, site), (one, other) = map(_most_fractional, (vehicles, stops, pairs))
    rows = join_rows(
        make_rows(case, len(fleet), depots=np.vstack([own, own.any(axis=0)])[fleet]),
        make_rows(case, len(site), depots=own[depot], members=sites[site]),
        make_rows(case, len(one), members=sites[one] | sites[other]),
    )
    rows.permanent[:] = True
    return rows, np.concatenate([vehicles[fleet], stops[depot, site], pairs[one, other]])


def _fractionality(values: Array) -> Array:
    return abs(values - np.round(values))


def _most_fractional(values: Array) -> tuple[Array, ...]:
    fractionality = _fractionality(values).ravel()
    best = np.argsort(-fractionality, kind="stable")[:_TRIALS]
    return np.unravel_index(best[fractionality[best] > _FRACTIONAL], values.shape)


def _either_side(value: float) -> list[tuple[float, float]]:
    return [(-np.inf, np.floor(value)), (np.floor(value) + 1, np.inf)]


def _with_row(node: Node, row: Rows, lower: float, upper: float) -> Node:
    limited = row._replace(lower=np.array([lower]), upper=np.array([upper]))
    return replace(node, rows=join_rows(node.rows, limited))
