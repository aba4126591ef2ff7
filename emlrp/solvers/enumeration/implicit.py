"""Implicit enumeration, after Balas: most combinations are ruled out without being seen."""

from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from emlrp.solvers.protocol import ASSIST_HELP, ProgramOutcome, Supports
from emlrp.solvers.run import Run

if TYPE_CHECKING:
    from emlrp.program.program import Floats, Program

MOST_COUNTED = 200_000  # nonzeros; counting the combinations of more could overrun a time limit


@dataclass(frozen=True)
class Implicit:
    """A depth-first walk with propagation, a filter constraint, and Lagrangian bounds."""

    steps: bool = field(
        default=False,
        metadata={"help": "take the first 200 steps by Balas's additive tests, and tabulate them"},
    )
    assist: bool = field(default=False, metadata={"help": ASSIST_HELP})

    supports: ClassVar[Supports] = Supports(
        "implicit enumeration with a filter constraint and bounds", proves=True, warm_start=True
    )

    def solve_program(
        self, program: "Program", run: Run, start: "Floats | None" = None
    ) -> ProgramOutcome:
        from emlrp.solvers.scaled import solve_scaled

        return solve_scaled(partial(self._enumerate, program), program, run, start)

    def _enumerate(
        self, original: "Program", program: "Program", run: Run, start: "Floats | None"
    ) -> ProgramOutcome:
        from emlrp.program.scaling import objective_factor
        from emlrp.program.sums import without_sums
        from emlrp.solvers.enumeration.groups import Groups
        from emlrp.solvers.enumeration.kernels.tree import ADDITIVE, BOUNDED
        from emlrp.solvers.enumeration.steps import as_text, tabulate_steps
        from emlrp.solvers.enumeration.walk import Walk

        walk = Walk(program, run, ADDITIVE)
        walk.offer(start)
        steps = tabulate_steps(walk, objective_factor(original, program)) if self.steps else []
        walk.state["mode"] = BOUNDED
        stopped_by = walk.complete()
        stats: dict[str, Any] = {"nodes": walk.nodes}
        countable = program.matrix.nnz <= MOST_COUNTED * (10 if walk.finished else 1)
        count = Groups.of(without_sums(program).program).count() if countable else None
        if count and count.number:
            stats |= count.stats()
            if walk.finished:  # a node looks at one combination at most
                stats["ruled_out"] = 1 - min(walk.nodes, count.number) / count.number
        notes = []
        if steps:
            stats["steps"] = steps
            notes.append(as_text(steps))
            if walk.nodes > len(steps):
                notes.append(f"The table ends at step {len(steps)}; LP bounds took over there.")
        return walk.outcome(stopped_by, stats, *notes)
