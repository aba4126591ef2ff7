"""The transformation method: a minimum-cost flow problem for each choice of depots."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

from emlrp.errors import Refused
from emlrp.solvers.protocol import ProgramOutcome, Supports
from emlrp.solvers.run import Run

if TYPE_CHECKING:
    from emlrp.program.program import Floats, Program


@dataclass(frozen=True)
class Transform:
    """For programs with assignment or transport structure, as when each trip serves one site."""

    supports: ClassVar[Supports] = Supports(
        "assignment and transport problems, where each trip serves one site", proves=True
    )

    def solve_program(
        self, program: "Program", run: Run, start: "Floats | None" = None
    ) -> ProgramOutcome:
        from emlrp.program.structure import without_sums
        from emlrp.solvers.scaled import solve_scaled
        from emlrp.solvers.transform.transport import TransportSolver

        def solve(scaled: "Program", run: Run, start: "Floats | None") -> ProgramOutcome:
            return TransportSolver(scaled).solve(run)

        choices = without_sums(program)
        try:
            outcome = solve_scaled(solve, choices.program, run, None, variables=False)
        except Refused as reason:
            raise Refused(
                f"transform needs an assignment or transport problem, and {program.name} is not "
                f"one that it can solve: {reason}. Use implicit or highs."
            ) from None
        return replace(outcome, values=choices.expand(outcome.values))
