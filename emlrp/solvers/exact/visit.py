"""The work at one node: price, cut, sift, and in the end branch."""

from dataclasses import replace

import numpy as np

from emlrp.solvers.exact import branching, cuts
from emlrp.solvers.exact.generation import Generation
from emlrp.solvers.exact.incumbent import Incumbent
from emlrp.solvers.exact.kernels.layout import PAIRS, Rows
from emlrp.solvers.exact.master import Master, Unsolved
from emlrp.solvers.exact.node import Node
from emlrp.solvers.exact.pricing import MOST_PAIRS_ROWS, Pricer, Prices, TooHard
from emlrp.solvers.exact.tables import join_rows, take

_LISTING_LABELS = 400_000
_HARD_PRICING = 150_000_000  # effort beyond which no more subset rows are added
_STALL = 0.02  # a round of cuts that closes less of the gap than this
_STALLS = 3  # before branching


class Visit:
    def __init__(self, node: Node, pricer: Pricer, best: Incumbent) -> None:
        self.node, self.pricer, self.best, self.case = node, pricer, best, pricer.case
        self._drop_barred_routes()
        self.master = Master(self.case, node, best.unit, pricer.run)
        self.generation = Generation(self.master, pricer)

    def children(self, patience: float) -> list[Node]:
        """What is left of the node. It comes back itself once its bound passes `patience`."""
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
            if node.depots_decided and self._sift():
                return [node]
            master.keep_rows(node.rows.lasting | (master.slack < 1e-6))
            if node.bound > patience:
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

    def _sift(self) -> bool:
        """Rule out what costs more than the gap. Returns whether the program must be rebuilt."""
        node, pricer, prices = self.node, self.pricer, self.generation.prices
        gap = self.best.cutoff - self.generation.bound
        if node.listed:
            node.listed = take(node.listed, pricer.of(node.listed, prices) < gap)
            return False
        if gap > 0.8 * node.gap_when_sifted or gap > 0.05 * self.best.cutoff:
            return False
        node.gap_when_sifted, effort = gap, pricer.effort
        try:
            node.allowed, node.listed = pricer.sift(prices, gap, _LISTING_LABELS)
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
            children = branching.on_routes(self.master, self.best.cutoff)
            if not children and not self._forbid_cycles():
                raise Unsolved
            return [replace(child, stalls=1) for child in children or [node]]
        # Each depot's reduced cost bounds the choices that go against it.
        bound, opening = self.generation.bound, self.generation.opening
        free = node.may_open & ~node.must_open
        node.may_open = node.may_open & ~(free & (bound + opening >= self.best.cutoff))
        node.must_open = node.must_open | (free & (bound - opening >= self.best.cutoff))
        children = [node] if node.depots_decided else branching.on_depots(self.master)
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
