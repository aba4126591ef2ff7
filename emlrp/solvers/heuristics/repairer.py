"""From any choice of a program's 0-1 values to a solution near it, and that solution's cost."""

import math

import numpy as np

from emlrp.program.program import Floats, Program
from emlrp.solvers.enumeration.kernels import tree
from emlrp.solvers.enumeration.kernels.problem import Ints
from emlrp.solvers.enumeration.kernels.repair import Wishes, repair, trim
from emlrp.solvers.enumeration.walk import Walk
from emlrp.solvers.run import Run
from emlrp.tolerances import FEASIBILITY

QUANTITY_NODES = 200  # for making quantities whole
DIVE_NODES = 100  # for getting out of a dead end
KEPT_SHARES = (0.6, 0.25, 0.0)  # of the wishes, in one such dive after another
DIVE_CHANCE = 0.1  # once a solution is known, as a dive costs as much as many repairs
ROOT_CALLS, MOST_ROOT_NONZEROS = 10, 400_000
WISHES_AT_ONCE = 1000
NOISE = 0.3
MOST_REMEMBERED = 100_000


class Repairer:
    """`genes` are the free 0-1 variables. The best solution met is kept in `best`."""

    def __init__(self, program: Program, run: Run) -> None:
        self.program, self.run, self.rng = program, run, np.random.default_rng([run.seed, 1])
        self._walk = walk = Walk(program, run)
        self._root = int(walk.domain.sizes["trail"][0])
        size = len(program.cost)
        free = (walk.domain.lower < walk.domain.upper)[:size]
        self.genes = np.flatnonzero(walk.problem.binary & free)
        self.is_switch = walk.tree.rank[self.genes] > 0
        self._has_quantities = len(self.genes) < free.sum()
        self._price = _prices(program)
        self._gaining = self.genes[program.cost[self.genes] < 0]
        self._costing = self.genes[program.cost[self.genes] >= 0]
        self._costing = self._costing[np.argsort(-program.cost[self._costing], kind="stable")]
        self._paid = self._costing[program.cost[self._costing] > 0]
        self._known: dict[bytes, float] = {}
        self.best: Floats | None = None
        self.value = math.inf
        self.impossible = walk.finished
        self.bound = self._root_bound()

    def offer(self, x: Floats) -> None:
        if self.program.value(x) < self.value:
            self.best, self.value = x + 0.0, self.program.value(x)

    def cost(self, point: Floats) -> float:
        """Repair the point, whose entries above a half are wishes for 1, in place."""
        ones, switch, shuffled = point > 0.5, self.is_switch, self.rng.permutation
        values = np.zeros(len(self.program.cost))
        values[self.genes] = ones
        kinds = [shuffled(self.genes[k]) for k in (ones & switch, ~ones & switch, ones & ~switch)]
        if point.size and 0 < point[0] < 1:  # a newcomer, whose many wishes would be mostly bad
            kinds[2] = kinds[2][: self.rng.integers(3)]
        value = self._mend(np.concatenate(kinds), values)
        may_dive = self.best is None or self.rng.random() < DIVE_CHANCE
        for share in KEPT_SHARES:
            if value == math.inf and may_dive and not self.impossible:
                wanted = shuffled(np.concatenate(kinds[::2]))
                value = self._dive(wanted[: int(share * len(wanted))], values)
        point[:] = self._walk.tree.best[self.genes] if value < math.inf else ones
        return value

    def _mend(self, order: Ints, values: Floats) -> float:
        walk, rng = self._walk, self.rng
        price = self._price * (1 + NOISE * rng.random(len(values)))
        rest = np.concatenate([self._gaining[np.argsort(price[self._gaining])], self._costing])
        wishes = Wishes(order, values, price, rng.permutation(len(self.program.row_lower)), rest)
        if not self._repair(wishes):
            return math.inf
        walk.tree.best[:] = walk.domain.lower[: len(values)]
        if not self._has_quantities:
            trim(walk.problem, walk.domain, walk.tree.best, walk.tree.totals, self._paid)
            return self._take()
        key = np.packbits(walk.tree.best[self.genes] > 0).tobytes()
        if key not in self._known:
            if len(self._known) > MOST_REMEMBERED:
                self._known.clear()
            self._known[key] = self._search(QUANTITY_NODES, first_only=False)
        return self._known[key]

    def _dive(self, order: Ints, values: Floats) -> float:
        """Grant these wishes alone, and let LPs lead the way to the rest."""
        walk, nothing = self._walk, order[:0]
        if not self._repair(Wishes(order, values, self._price, nothing, nothing)):
            return math.inf
        value = self._search(DIVE_NODES + 2 * len(self.program.row_lower), first_only=True)
        unsettled = walk.state["abandoned"] < math.inf
        self.impossible = not len(order) and value == math.inf and walk.finished and not unsettled
        return value

    def _repair(self, wishes: Wishes) -> bool:
        """Granting a large program's wishes takes seconds, so the clock is read between batches."""
        walk, mark, order = self._walk, self._root, wishes.order
        while len(order) > WISHES_AT_ONCE:
            batch = wishes._replace(order=order[:WISHES_AT_ONCE], rows=order[:0], rest=order[:0])
            if self.run.must_stop() or not repair(walk.problem, walk.domain, mark, batch):
                return False
            mark, order = int(walk.domain.sizes["trail"][0]), order[WISHES_AT_ONCE:]
        return repair(walk.problem, walk.domain, mark, wishes._replace(order=order))

    def _search(self, nodes: int, first_only: bool) -> float:
        walk = self._walk
        walk.restart()
        limit = walk.nodes + nodes
        while not walk.finished and walk.nodes < limit and not self.run.must_stop():
            if walk.advance(limit) and first_only:
                break
        return math.inf if walk.objective is None else self._take()

    def _take(self) -> float:
        x = self._walk.tree.best
        value = float(self.program.cost @ x) + self.program.offset
        if value < self.value:
            if self.program.violations(x, 10 * FEASIBILITY):
                return math.inf
            self.offer(x)
        return value

    def _root_bound(self) -> float | None:
        """The LP bound, if it comes quickly. The LP's own solution is not used."""
        walk = self._walk
        quick = len(walk.basis.inverse) and self.program.matrix.nnz <= MOST_ROOT_NONZEROS
        for _ in range(ROOT_CALLS if quick else 0):
            if not (walk.finished or walk.nodes or self.run.must_stop()):
                walk.advance(1)
        self.impossible |= bool(walk.state["verdict"] == tree.BROKEN)
        return walk.bound


def _prices(program: Program) -> Floats:
    """Cost for each demand that a variable helps to meet, or gain for the room that it takes."""
    matrix = program.tidy_matrix()
    lower, upper = program.row_lower, program.row_upper
    wanted = np.select([lower > 0, upper < 0], [lower, upper], np.inf)
    allowed = np.where(upper > 0, upper, np.inf)
    meets, takes = np.abs(1 / wanted) @ abs(matrix), (1 / allowed) @ matrix.maximum(0)
    cost = program.cost + 1e-6 * (np.abs(program.cost).max(initial=0.0) or 1.0)
    return cost / (np.where(cost > 0, meets, takes) + 1e-3)
