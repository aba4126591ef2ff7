"""A plain genetic algorithm and a particle swarm over a program's 0-1 variables."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Literal, get_args

from emlrp.errors import InputError
from emlrp.solvers.protocol import ASSIST_HELP, ProgramOutcome, Supports
from emlrp.solvers.run import Run

if TYPE_CHECKING:
    from emlrp.program.program import Floats, Program

Variant = Literal["constriction", "momentum", "immune"]


@dataclass(frozen=True)
class BinaryGenetic:
    """Repairs each child until it satisfies the rows, and finds its quantities by LP."""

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
        from emlrp.solvers.heuristics.binary import search
        from emlrp.solvers.heuristics.box import GeneticAlgorithm

        method = GeneticAlgorithm(self.population, self.crossover, self.mutation)
        return search(program, run, start, method, self.patience)


@dataclass(frozen=True)
class ParticleSwarm:
    """Draws each variable with the probability that a position gives, and repairs the result."""

    variant: Variant = field(
        default="constriction",
        metadata={"help": "how particles move; immune is quantum-behaved, with clones"},
    )
    particles: int = field(default=30, metadata={"help": "the size of the swarm"})
    patience: int = field(
        default=100, metadata={"help": "with no limit, stop after this many idle generations"}
    )
    assist: bool | None = field(
        default=None, metadata={"help": f"{ASSIST_HELP}; none means yes, except in compare"}
    )

    supports: ClassVar[Supports] = Supports(
        "a particle swarm over the 0-1 variables", proves=False, warm_start=True
    )

    def __post_init__(self) -> None:
        if self.variant not in get_args(Variant):
            raise InputError(f"pso: variant must be one of {', '.join(get_args(Variant))}")
        if self.particles < 2 or self.patience < 1:
            raise InputError("pso: particles must be at least 2, and patience at least 1")

    def solve_program(
        self, program: "Program", run: Run, start: "Floats | None" = None
    ) -> ProgramOutcome:
        from emlrp.solvers.heuristics.binary import search
        from emlrp.solvers.heuristics.box import Swarm

        return search(program, run, start, Swarm(self.particles, self.variant), self.patience)
