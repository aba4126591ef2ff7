"""Branching on the depots alone, with a linear relaxation for each bound."""

import heapq
from collections.abc import Callable, Iterator
from itertools import count

import numpy as np

from emlrp.model.formulation import Formulation
from emlrp.program.program import Floats, Program
from emlrp.solvers.mip_driver.relaxed import Priced, Relaxed
from emlrp.solvers.protocol import HIGHS_LP
from emlrp.solvers.run import Run
from emlrp.tolerances import LP_FEASIBILITY

MOST_DEPOTS = 12


class DepotTree:
    def __init__(self, formulation: Formulation, program: Program, run: Run) -> None:
        self.run, self.depots, self.nodes = run, formulation.is_open.columns, 0
        routing = formulation.operations.routing
        self.relaxed = Relaxed(program, routing.choices.columns, routing.cuts, run)
        self.waiting: list[tuple[float, int, Priced | tuple[Floats, Floats]]] = [
            (0.0, 0, (program.lower, program.upper))
        ]

    def leaves(
        self, cutoff: Callable[[], float], on_point: Callable[[Floats], None] = lambda _: None
    ) -> Iterator[Priced]:
        """Each choice of depots whose bound is below the cutoff, best first, while time lasts."""
        order = count(1)
        while self.waiting and self.waiting[0][0] < cutoff() and not self.run.must_stop():
            inherited, _, node = heapq.heappop(self.waiting)
            if isinstance(node, Priced):
                yield node
                continue
            self.nodes += 1
            self.run.record(HIGHS_LP, "bound choices of depots, and rule out routes")
            if (priced := self.relaxed.solve(*node, cutoff())) is not None:
                on_point(priced.values)
                for child in self._children(priced, cutoff()):
                    heapq.heappush(self.waiting, (max(priced.bound, inherited), next(order), child))

    @property
    def unexplored(self) -> float:
        """A bound on all that has not been given as a leaf."""
        return self.waiting[0][0] if self.waiting else np.inf

    def _children(self, priced: Priced, cutoff: float) -> list[Priced | tuple[Floats, Floats]]:
        """Branch on the depot that is most in doubt or, failing that, one that costs something."""
        program, level = priced.program, priced.values[self.depots]
        doubt = np.minimum(level, 1 - level) + 1e-3 * (program.cost[self.depots] > 0) * (1 + level)
        doubt *= (program.lower < program.upper)[self.depots]
        if doubt.max() <= LP_FEASIBILITY:
            return [priced]
        lower, upper = program.lower, program.upper * priced.within(cutoff - priced.bound)
        here = np.arange(len(lower)) == self.depots[doubt.argmax()]
        return [(np.where(here, 1, lower), upper), (lower, np.where(here, 0, upper))]
