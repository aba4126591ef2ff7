"""Exhaustive and implicit enumeration of a program's 0-1 variables."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from emlrp.solvers.protocol import ASSIST_HELP, ProgramOutcome, Supports
from emlrp.solvers.run import Run

if TYPE_CHECKING:
    from emlrp.program.program import Floats, Program


@dataclass(frozen=True)
class Exhaustive:
    """Steps through the "choose exactly one" groups, and both values of any other 0-1 variable."""

    limit: float = field(
        default=1e9, metadata={"help": "refuse a run that would visit more combinations than this"}
    )
    assist: bool = field(default=False, metadata={"help": ASSIST_HELP})

    supports: ClassVar[Supports] = Supports(
        "visits every combination; for the smallest cases", proves=True
    )

    @property
    def visits_all(self) -> bool:
        """Whether routes must stay in the program even if they cost more than the best plan."""
        return not self.assist

    def solve_program(
        self, program: "Program", run: Run, start: "Floats | None" = None
    ) -> ProgramOutcome:
        from emlrp.solvers.enumeration import exhaustive

        return exhaustive.solve(program, run, start, self.limit, self.assist)


@dataclass(frozen=True)
class Implicit:
    """A depth-first search with propagation, a filter constraint, and Lagrangian bounds."""

    steps: bool = field(
        default=False,
        metadata={"help": "take the first 200 steps by Balas's additive tests, and tabulate them"},
    )
    assist: bool = field(default=False, metadata={"help": ASSIST_HELP})
    textbook: bool = field(
        default=False, metadata={"help": "use Balas's additive tests throughout, and no LP bounds"}
    )

    supports: ClassVar[Supports] = Supports(
        "implicit enumeration with a filter constraint and bounds", proves=True, warm_start=True
    )

    def solve_program(
        self, program: "Program", run: Run, start: "Floats | None" = None
    ) -> ProgramOutcome:
        from emlrp.solvers.enumeration import implicit

        return implicit.solve(program, run, start, self.steps, self.textbook)
