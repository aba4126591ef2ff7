"""The routing genetic algorithm."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from emlrp.errors import InputError
from emlrp.instance.features import IN_SEARCH
from emlrp.plan import Plan
from emlrp.solvers.protocol import ModelOutcome, Supports
from emlrp.solvers.run import Run

if TYPE_CHECKING:
    from emlrp.model import Model


@dataclass(frozen=True)
class Genetic:
    """A memetic algorithm: DEAP breeds depots and routes, and annealing improves each offspring."""

    supports: ClassVar[Supports] = Supports(
        summary="memetic genetic algorithm on DEAP, for cases of any size",
        proves=False,
        warm_start=True,
        features=IN_SEARCH,
    )

    population: int = field(
        default=20, metadata={"help": "the most plans kept; fewer when time is short"}
    )
    depot_sets: int = field(default=18, metadata={"help": "the most sets of depots raced at first"})
    crossover: float = field(
        default=0.9, metadata={"help": "the share of other offspring that have two parents"}
    )
    mutation: float = field(
        default=0.15, metadata={"help": "the share of generations that change depots or fleets"}
    )

    def __post_init__(self) -> None:
        if self.population < 1 or self.depot_sets < 1:
            raise InputError("ga: population and depot_sets must be at least 1")
        if not (0 <= self.crossover <= 1 and 0 <= self.mutation <= 1):
            raise InputError("ga: crossover and mutation must be between 0 and 1")

    def solve_model(self, model: "Model", run: Run, start: Plan | None = None) -> ModelOutcome:
        if len(model.instance.scenarios):
            from emlrp.solvers.scenarios.decomposition import decompose

            return decompose(self, model, run, start)
        from emlrp.solvers.ga.evolution import search

        return search(self, model, run, start)
