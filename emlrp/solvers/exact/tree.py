"""Branch, cut and price, taking the node of least bound first."""

import math

import numpy as np

from emlrp.plan import Plan
from emlrp.solvers.best_first import BestFirst
from emlrp.solvers.exact.classic import Classic
from emlrp.solvers.exact.incumbent import Incumbent
from emlrp.solvers.exact.master import Unsolved
from emlrp.solvers.exact.node import Node
from emlrp.solvers.exact.pricing import Pricer
from emlrp.solvers.exact.tables import model_rows, routes_of
from emlrp.solvers.exact.visit import Visit
from emlrp.solvers.run import Run, StoppedBy

_DIRECT_TRIPS = 10


class Tree:
    def __init__(self, case: Classic, plan: Plan | None, bound: float, run: Run) -> None:
        self.case, self.run = case, run
        self.best = Incumbent(case, plan)
        self.pricer = Pricer(case, self.best.unit, run)
        self.nodes = self.rounds = 0
        self._tree = BestFirst[Node](newest_first=True)
        self._unsolved = math.inf  # the least bound of the nodes that were given up
        self._add(self._root(bound))

    @property
    def closed(self) -> bool:
        """The best plan is optimal, or there is none."""
        return self._least >= self.best.cutoff

    @property
    def bound(self) -> float:
        return self.best.in_money(self._least)

    def search(self, pause: float = math.inf) -> StoppedBy | None:
        """None if it paused, between two nodes, because so many seconds had passed."""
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
        """It starts with the best plan's routes, and direct trips from the nearer depots."""
        case, best = self.case, self.best
        nearer = np.argsort(case.legs[:, -1, :-1], axis=0, kind="stable")[:_DIRECT_TRIPS]
        direct = [(depot, [site]) for row in nearer.tolist() for site, depot in enumerate(row)]
        routes = routes_of(case, [*(case.tours(best.plan) if best.plan else ()), *direct])
        may_open = case.must_open | (case.may_open & (case.open_cost <= best.cost))
        allowed = case.legs <= best.cost
        return Node(case.must_open, may_open, model_rows(case), routes, allowed, bound / best.unit)

    def _visit(self, node: Node) -> None:
        self.nodes += 1
        patience = (max(self._least, node.bound) + self.best.cutoff) / 2
        visit = Visit(node, self.pricer, self.best)
        try:
            for child in visit.children(patience):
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
