"""A plain genetic algorithm over a program's 0-1 variables."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from emlrp.errors import InputError
from emlrp.solvers.protocol import ASSIST_HELP, ProgramOutcome, Supports
from emlrp.solvers.run import Run

if TYPE_CHECKING:
    from emlrp.program.program import Floats, Program
    from emlrp.solvers.heuristics.bits import Bits
    from emlrp.solvers.heuristics.quest import Quest


@dataclass(frozen=True)
class BinaryGenetic:
    """Each child is repaired until it keeps the rows, and its quantities are settled by LP."""

    population: int = field(default=40, metadata={"help": "individuals in each generation"})
    crossover: float = field(default=0.6, metadata={"help": "the chance that a pair is crossed"})
    mutation: float = field(default=0.8, metadata={"help": "the chance that a child is mutated"})
    patience: int = field(
        default=100, metadata={"help": "with no limit, stop after this many idle generations"}
    )
    assist: bool | None = field(
        default=None, metadata={"help": f"{ASSIST_HELP}; none means yes, except in compare"}
    )

    supports: ClassVar[Supports] = Supports(
        "a plain genetic algorithm over the 0-1 variables", proves=False, warm_start=True
    )

    def __post_init__(self) -> None:
        if self.population < 2 or self.patience < 1:
            raise InputError("ga-binary: population must be at least 2, and patience at least 1")
        if not (0 <= self.crossover <= 1 and 0 <= self.mutation <= 1):
            raise InputError("ga-binary: crossover and mutation are chances, from 0 to 1")

    def solve_program(
        self, program: "Program", run: Run, start: "Floats | None" = None
    ) -> ProgramOutcome:
        from emlrp.solvers.heuristics.bits import search_bits
        from emlrp.solvers.heuristics.genetic import evolve

        def method(quest: "Quest", bits: "Bits") -> None:
            evolve(quest, self.population, self.crossover, self.mutation, bits.mate, bits.mutate)

        return search_bits(program, run, start, self.patience, method)
