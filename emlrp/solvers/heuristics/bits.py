"""A program as a function over the box of its 0-1 variables."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from emlrp.program.program import Floats, Program
from emlrp.program.sums import without_sums
from emlrp.solvers.heuristics.quest import Quest
from emlrp.solvers.heuristics.repairer import Repairer
from emlrp.solvers.protocol import ProgramOutcome, Status
from emlrp.solvers.run import Run
from emlrp.solvers.scaled import solve_scaled
from emlrp.tolerances import FEASIBILITY, HEURISTIC_GAP

# Mean flips in one mutation. Each kind has its own, as most of a route program's genes are zeros.
SWITCHES_FLIPPED, ONES_CLEARED, ZEROS_SET = 0.7, 1.5, 0.7


class Bits:
    """Operators on the genes of a repairer's program."""

    def __init__(self, repairer: Repairer) -> None:
        self.repairer, self.rng = repairer, repairer.rng

    def mate(self, first: Floats, second: Floats) -> None:
        """Uniform crossover."""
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
        """Take a particle's position as each gene's chance of a 1, never quite certain."""
        point[:] = self.rng.random(len(point)) < point
        self.mutate(point)
        return self.repairer.cost(point)


def search_bits(
    program: Program,
    run: Run,
    start: Floats | None,
    patience: int,
    method: Callable[[Quest, Bits], object],
) -> ProgramOutcome:
    """Search the program's 0-1 variables by `method`, which may be a GA or a swarm."""
    return solve_scaled(partial(_search, patience, method), program, run, start)


def _search(
    patience: int,
    method: Callable[[Quest, Bits], object],
    program: Program,
    run: Run,
    start: Floats | None,
) -> ProgramOutcome:
    choices = without_sums(program)
    repairer = Repairer(choices.program, run)
    bound, genes = repairer.bound, repairer.genes
    quest = Quest(repairer.cost, np.zeros(len(genes)), np.ones(len(genes)), run, patience)
    if bound is not None:
        quest.enough = bound + HEURISTIC_GAP * abs(bound) + FEASIBILITY
    if start is not None and not program.violations(start):
        quest.start = np.rint(start[choices.kept][genes])
        repairer.offer(np.where(program.whole, np.rint(start), start)[choices.kept])
        quest.value = repairer.value
        run.report(quest.value)
    if not repairer.impossible:
        method(quest, Bits(repairer))
    outcome = ProgramOutcome(
        status="infeasible" if repairer.impossible else "unknown",
        stopped_by=quest.stopped_by or "finished",
        bound=None if repairer.impossible else bound,
        stats={"generations": len(quest.logbook), "evaluations": quest.evaluations},
    )
    if repairer.value == math.inf:
        return outcome
    status: Status = "optimal" if repairer.value <= quest.enough else "feasible"
    values = choices.expand(repairer.best)
    bound = repairer.value if status == "optimal" else bound
    return replace(outcome, status=status, objective=repairer.value, bound=bound, values=values)
