"""A program as a function of its 0-1 variables: each point is repaired, and then priced."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from emlrp.program.program import Floats, Program
from emlrp.program.structure import without_sums
from emlrp.solvers.enumeration.depth_first import DepthFirstSearch
from emlrp.solvers.enumeration.kernels import tree
from emlrp.solvers.enumeration.kernels.domain import Ints
from emlrp.solvers.enumeration.kernels.repair import Targets, repair, trim
from emlrp.solvers.heuristics import box
from emlrp.solvers.protocol import ProgramOutcome, Status
from emlrp.solvers.run import Run
from emlrp.solvers.scaled import solve_scaled
from emlrp.tolerances import FEASIBILITY, HEURISTIC_GAP

QUANTITY_NODES = 200  # for making quantities whole
DIVE_NODES = 100  # for a dive after a failed repair
KEPT_SHARES = (0.6, 0.25, 0.0)  # of the target values, in successive dives
DIVE_CHANCE = 0.1  # once a solution is known, as a dive costs as much as many repairs
ROOT_CALLS, MOST_ROOT_NONZEROS = 10, 400_000
FIXED_AT_ONCE = 1000
NOISE = 0.3
MOST_REMEMBERED = 100_000
# Mean flips in one mutation. Each kind has its own, as most of a route program's genes are zeros.
SWITCHES_FLIPPED, ONES_CLEARED, ZEROS_SET = 0.7, 1.5, 0.7


def search(
    program: Program, run: Run, start: Floats | None, method: box.Method, patience: int
) -> ProgramOutcome:
    """Search the program's 0-1 variables. A genetic algorithm is given operators for bits."""
    return solve_scaled(partial(_search, method, patience), program, run, start)


def _search(
    method: box.Method, patience: int, program: Program, run: Run, start: Floats | None
) -> ProgramOutcome:
    choices = without_sums(program)
    repairer = Repairer(choices.program, run)
    bound, genes, operators = repairer.bound, repairer.genes, BinaryOperators(repairer)
    target = -math.inf if bound is None else bound + HEURISTIC_GAP * abs(bound) + FEASIBILITY
    first = None
    if start is not None and not program.violations(start):
        first = np.rint(start[choices.kept][genes])
        repairer.offer(np.where(program.whole, np.rint(start), start)[choices.kept])
        run.report(repairer.value)
    if isinstance(method, box.GeneticAlgorithm):
        cost, method = repairer.cost, replace(method, mate=operators.mate, mutate=operators.mutate)
    else:
        cost = operators.cost_of_chances
    found = box.minimise(
        cost,
        np.zeros(len(genes)),
        np.ones(len(genes)),
        method,
        run=run,
        target=math.inf if repairer.impossible else target,
        start=first,
        known=repairer.value,
        patience=patience,
    )
    outcome = ProgramOutcome(
        status="infeasible" if repairer.impossible else "unknown",
        stopped_by=found.stopped_by,
        bound=None if repairer.impossible else bound,
        stats={"generations": len(found.logbook), "evaluations": found.evaluations},
    )
    if repairer.value == math.inf:
        return outcome
    status: Status = "optimal" if repairer.value <= target else "feasible"
    values = choices.expand(repairer.best)
    bound = repairer.value if status == "optimal" else bound
    return replace(outcome, status=status, objective=repairer.value, bound=bound, values=values)


class Repairer:
    """Turns values of the free 0-1 variables, `genes`, into solutions, and keeps the `best`."""

    def __init__(self, program: Program, run: Run) -> None:
        self.program, self.run, self.rng = program, run, np.random.default_rng([run.seed, 1])
        self._dfs = dfs = DepthFirstSearch(program, run)
        self._root = int(dfs.domain.sizes["trail"][0])
        size = len(program.cost)
        free = (dfs.domain.lower < dfs.domain.upper)[:size]
        self.genes = np.flatnonzero(dfs.problem.binary & free)
        self.is_switch = dfs.tree.rank[self.genes] > 0
        self._has_quantities = len(self.genes) < free.sum()
        self._price = _prices(program)
        self._gaining = self.genes[program.cost[self.genes] < 0]
        self._costing = self.genes[program.cost[self.genes] >= 0]
        self._costing = self._costing[np.argsort(-program.cost[self._costing], kind="stable")]
        self._paid = self._costing[program.cost[self._costing] > 0]
        self._known: dict[bytes, float] = {}
        self.best: Floats | None = None
        self.value = math.inf
        self.impossible = dfs.finished
        self.bound = self._root_bound()

    def offer(self, x: Floats) -> None:
        if self.program.value(x) < self.value:
            self.best, self.value = x + 0.0, self.program.value(x)

    def cost(self, point: Floats) -> float:
        """Round and repair the point in place. Return its cost, or infinity on failure."""
        ones, switch, shuffled = point > 0.5, self.is_switch, self.rng.permutation
        values = np.zeros(len(self.program.cost))
        values[self.genes] = ones
        kinds = [shuffled(self.genes[k]) for k in (ones & switch, ~ones & switch, ones & ~switch)]
        if point.size and 0 < point[0] < 1:  # a random point, most of whose ones would be bad
            kinds[2] = kinds[2][: self.rng.integers(3)]
        value = self._complete(np.concatenate(kinds), values)
        may_dive = self.best is None or self.rng.random() < DIVE_CHANCE
        for share in KEPT_SHARES:
            if value == math.inf and may_dive and not self.impossible:
                wanted = shuffled(np.concatenate(kinds[::2]))
                value = self._dive(wanted[: int(share * len(wanted))], values)
        point[:] = self._dfs.tree.best[self.genes] if value < math.inf else ones
        return value

    def _complete(self, order: Ints, values: Floats) -> float:
        dfs, rng = self._dfs, self.rng
        price = self._price * (1 + NOISE * rng.random(len(values)))
        rest = np.concatenate([self._gaining[np.argsort(price[self._gaining])], self._costing])
        targets = Targets(order, values, price, rng.permutation(len(self.program.row_lower)), rest)
        if not self._repair(targets):
            return math.inf
        dfs.tree.best[:] = dfs.domain.lower[: len(values)]
        if not self._has_quantities:
            trim(dfs.problem, dfs.domain, dfs.tree.best, dfs.tree.totals, self._paid)
            return self._take()
        key = np.packbits(dfs.tree.best[self.genes] > 0).tobytes()
        if key not in self._known:
            if len(self._known) > MOST_REMEMBERED:
                self._known.clear()
            self._known[key] = self._search(QUANTITY_NODES, first_only=False)
        return self._known[key]

    def _dive(self, order: Ints, values: Floats) -> float:
        """Fix these variables, and complete the solution by an LP dive."""
        dfs, nothing = self._dfs, order[:0]
        if not self._repair(Targets(order, values, self._price, nothing, nothing)):
            return math.inf
        value = self._search(DIVE_NODES + 2 * len(self.program.row_lower), first_only=True)
        unsettled = dfs.state["abandoned"] < math.inf
        self.impossible = not len(order) and value == math.inf and dfs.finished and not unsettled
        return value

    def _repair(self, targets: Targets) -> bool:
        """Fix variables in batches, and check the time limit between them."""
        dfs, mark, order = self._dfs, self._root, targets.order
        while len(order) > FIXED_AT_ONCE:
            batch = targets._replace(order=order[:FIXED_AT_ONCE], rows=order[:0], rest=order[:0])
            if self.run.must_stop() or not repair(dfs.problem, dfs.domain, mark, batch):
                return False
            mark, order = int(dfs.domain.sizes["trail"][0]), order[FIXED_AT_ONCE:]
        return repair(dfs.problem, dfs.domain, mark, targets._replace(order=order))

    def _search(self, nodes: int, first_only: bool) -> float:
        dfs = self._dfs
        dfs.restart()
        limit = dfs.nodes + nodes
        while not dfs.finished and dfs.nodes < limit and not self.run.must_stop():
            if dfs.advance(limit) and first_only:
                break
        return math.inf if dfs.objective is None else self._take()

    def _take(self) -> float:
        x = self._dfs.tree.best
        value = float(self.program.cost @ x) + self.program.offset
        if value < self.value:
            if self.program.violations(x, 10 * FEASIBILITY):
                return math.inf
            self.offer(x)
        return value

    def _root_bound(self) -> float | None:
        """Return the LP bound, if that is quick to compute. The LP's solution is not used."""
        dfs = self._dfs
        quick = len(dfs.basis.inverse) and self.program.matrix.nnz <= MOST_ROOT_NONZEROS
        for _ in range(ROOT_CALLS if quick else 0):
            if not (dfs.finished or dfs.nodes or self.run.must_stop()):
                dfs.advance(1)
        self.impossible |= bool(dfs.state["verdict"] == tree.BROKEN)
        return dfs.bound


def _prices(program: Program) -> Floats:
    """Return each variable's cost per unit of demand covered, or gain per unit of capacity used."""
    matrix = program.tidy_matrix()
    lower, upper = program.row_lower, program.row_upper
    wanted = np.select([lower > 0, upper < 0], [lower, upper], np.inf)
    allowed = np.where(upper > 0, upper, np.inf)
    meets, takes = np.abs(1 / wanted) @ abs(matrix), (1 / allowed) @ matrix.maximum(0)
    cost = program.cost + 1e-6 * (np.abs(program.cost).max(initial=0.0) or 1.0)
    return cost / (np.where(cost > 0, meets, takes) + 1e-3)


class BinaryOperators:
    """Crossover and mutation of a program's free 0-1 variables."""

    def __init__(self, repairer: Repairer) -> None:
        self.repairer, self.rng = repairer, repairer.rng

    def mate(self, first: Floats, second: Floats) -> None:
        """Cross two points uniformly, in place."""
        differing = np.flatnonzero(first != second)
        swapped = differing[self.rng.random(len(differing)) < 0.5]
        first[swapped], second[swapped] = second[swapped], first[swapped]

    def mutate(self, point: Floats) -> None:
        switch, ones = self.repairer.is_switch, point > 0.5
        kinds = (switch & ones, switch & ~ones, ~switch & ones, ~switch & ~ones)
        rates = (SWITCHES_FLIPPED / 2, SWITCHES_FLIPPED / 2, ONES_CLEARED, ZEROS_SET)
        for kind, flips in zip(kinds, self.rng.poisson(rates)):
            if flips and len(genes := np.flatnonzero(kind)):
                flipped = genes[self.rng.integers(len(genes), size=flips)]
                point[flipped] = ~ones[flipped]

    def cost_of_chances(self, point: Floats) -> float:
        """Draw each gene with the position as its probability of 1, mutate, and return the cost."""
        point[:] = self.rng.random(len(point)) < point
        self.mutate(point)
        return self.repairer.cost(point)
