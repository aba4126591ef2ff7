"""Branching on the depots alone, with a linear relaxation for each bound."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from emlrp.model.formulation import Formulation
from emlrp.program.program import Floats, Program
from emlrp.solvers.best_first import BestFirst, branch_on
from emlrp.solvers.mip_driver.relaxed import Priced, PricingLp
from emlrp.solvers.protocol import HIGHS_LP
from emlrp.solvers.run import Run
from emlrp.tolerances import LP_FEASIBILITY

MOST_DEPOTS = 12


class DepotTree:
    """A best-first search whose leaves are the choices of depots that the LP cannot rule out."""

    def __init__(self, formulation: Formulation, program: Program, run: Run) -> None:
        self.run, self.depots, self.nodes = run, formulation.is_open.columns, 0
        routing = formulation.operations.routing
        self.relaxed = PricingLp(program, routing.choices.columns, routing.cuts, run)
        self.tree = BestFirst[Priced | tuple[Floats, Floats]]()
        self.tree.add(0.0, (program.lower, program.upper))

    def leaves(
        self, cutoff: Callable[[], float], on_point: Callable[[Floats], None] = lambda _: None
    ) -> Iterator[Priced]:
        """Yield each choice of depots whose bound is below the cutoff, until the run must stop."""
        for inherited, node in self.tree.explore(self.run.must_stop, cutoff):
            if isinstance(node, Priced):
                yield node
                continue
            self.nodes += 1
            self.run.record(HIGHS_LP, "bound choices of depots, and rule out routes")
            if (priced := self.relaxed.solve(*node, cutoff())) is not None:
                on_point(priced.values)
                self.tree.add(max(priced.bound, inherited), *self._children(priced, cutoff()))

    @property
    def unexplored(self) -> float:
        """A bound on every choice of depots that has not been yielded."""
        return float(self.tree.bound)

    def _children(self, priced: Priced, cutoff: float) -> Sequence[Priced | tuple[Floats, Floats]]:
        """Branch on the most fractional depot or, failing that, a free one with an opening cost."""
        program, level = priced.program, priced.values[self.depots]
        score = np.minimum(level, 1 - level) + 1e-3 * (program.cost[self.depots] > 0) * (1 + level)
        score *= (program.lower < program.upper)[self.depots]
        if score.max() <= LP_FEASIBILITY:
            return [priced]
        upper = program.upper * priced.within(cutoff - priced.bound)
        return branch_on(self.depots[score.argmax()], program.lower, upper)
