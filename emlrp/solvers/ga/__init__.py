"""The routing genetic algorithm."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar

from emlrp.errors import InputError, Refused
from emlrp.instance.features import IN_SEARCH
from emlrp.plan import Plan
from emlrp.solvers.protocol import ModelOutcome, Supports
from emlrp.solvers.run import Run
from emlrp.wording import listed

if TYPE_CHECKING:
    from emlrp.model import Model

MOST_PLANS = 5000  # choosing survivors takes time in the square of the population


@dataclass(frozen=True)
class Genetic:
    """A memetic algorithm: it breeds depots and routes, and anneals each child."""

    supports: ClassVar[Supports] = Supports(
        summary="memetic genetic algorithm on DEAP, for cases of any size",
        proves=False,
        warm_start=True,
        features=IN_SEARCH,
    )

    population: int | None = field(
        default=None, metadata={"help": "the number of plans kept; none means 4 to 20, by budget"}
    )
    depot_sets: int = field(
        default=18, metadata={"help": "the most sets of depots in successive halving"}
    )
    crossover: float = field(
        default=0.9, metadata={"help": "crossover probability, in generations without mutation"}
    )
    mutation: float = field(
        default=0.15, metadata={"help": "the probability that a generation is mutated"}
    )
    select: Callable[..., Any] | None = field(
        default=None, metadata={"help": "a DEAP selection: select(individuals, k)"}
    )
    mate: Callable[..., Any] | None = field(
        default=None, metadata={"help": "a DEAP crossover: mate(first, second)"}
    )
    mutate: Callable[..., Any] | None = field(
        default=None, metadata={"help": "a DEAP mutation: mutate(individual)"}
    )
    on_generation: Callable[..., Any] | None = field(
        default=None, metadata={"help": "called after each generation with (population, logbook)"}
    )

    def __post_init__(self) -> None:
        if self.depot_sets < 1 or (self.population is not None and self.population < 1):
            raise InputError("ga: population and depot_sets must be at least 1")
        if (self.population or 0) > MOST_PLANS:
            raise InputError(f"ga: population must be at most {MOST_PLANS:,}")
        if not (0 <= self.crossover <= 1 and 0 <= self.mutation <= 1):
            raise InputError("ga: crossover and mutation must be between 0 and 1")
        for name in ("select", "mate", "mutate", "on_generation"):
            if (given := getattr(self, name)) is not None and not callable(given):
                raise InputError(f"ga: {name} must be a Python function, not {given!r}")

    def solve_model(self, model: "Model", run: Run, start: Plan | None = None) -> ModelOutcome:
        if model.instance.horizon:
            from emlrp.solvers.ga.days.search import search as search_days

            if given := [f.name for f in fields(self) if getattr(self, f.name) != f.default]:
                raise Refused(
                    f"Over several days, ga keeps no population, so it cannot take {listed(given)}."
                )
            return search_days(model, run, start)
        if len(model.instance.scenarios):
            from emlrp.solvers.ga.scenarios import decompose

            return decompose(self, model, run, start)
        from emlrp.solvers.ga.evolution import search

        return search(self, model, run, start)
