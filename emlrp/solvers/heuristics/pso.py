"""A particle swarm over a program's 0-1 variables."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, Literal, get_args

from emlrp.errors import InputError
from emlrp.solvers.protocol import ASSIST_HELP, ProgramOutcome, Supports
from emlrp.solvers.run import Run

if TYPE_CHECKING:
    from emlrp.program.program import Floats, Program
    from emlrp.solvers.heuristics.bits import Bits
    from emlrp.solvers.heuristics.quest import Quest

Variant = Literal["constriction", "momentum", "immune"]


@dataclass(frozen=True)
class ParticleSwarm:
    """A position gives each variable's chance of being 1. What is drawn from it is repaired."""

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
        from emlrp.solvers.heuristics.bits import search_bits
        from emlrp.solvers.heuristics.swarm import fly

        def method(quest: "Quest", bits: "Bits") -> None:
            quest.function = bits.cost_of_chances
            fly(quest, self.particles, self.variant)

        return search_bits(program, run, start, self.patience, method)
