"""The genetic algorithm's loop and successive halving, for routing, scenarios and two echelons."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import numpy as np
from deap import base, tools

from emlrp.errors import InputError
from emlrp.solvers.ga.budget import IterationBudget
from emlrp.solvers.run import StoppedBy, seeded_random

if TYPE_CHECKING:
    from emlrp.solvers.ga import Genetic

T = TypeVar("T")

SMALLEST_POPULATION, LARGEST_POPULATION = 4, 20  # unless the user gives a size
REDUCTION = 3  # in successive halving, one entrant in so many goes on to the next round


class History:
    """DEAP's logbook of a search, with one record for each generation."""

    def __init__(self, budget: IterationBudget) -> None:
        self.budget, self.logbook = budget, tools.Logbook()
        self.logbook.header = ["gen", "iterations", "size", "best", "mean"]
        self.on_generation: Callable[..., object] | None = None
        self.crossovers = self.mutations = 0

    def record(self, population: Sequence[Any]) -> None:
        """Log the objective of the fittest individual and the mean, and call the user's hook."""
        self.logbook.record(
            gen=len(self.logbook),
            iterations=self.budget.spent,
            size=len(population),
            best=tools.selBest(population, 1)[0].fitness.objective,
            mean=fmean(individual.fitness.objective for individual in population),
        )
        if self.on_generation:
            self.on_generation(list(population), self.logbook)

    def stats(self) -> dict[str, Any]:
        """Return the figures for a result. The population is that of the last generation."""
        return {
            "iterations": self.budget.spent,
            "generations": len(self.logbook),
            "population": self.logbook[-1]["size"] if self.logbook else 1,
            "crossovers": self.crossovers,
            "mutations": self.mutations,
            "logbook": self.logbook,
        }


@dataclass(frozen=True)
class StallRule:
    """When a search that has stopped improving ends early. An iteration limit is always used up."""

    idle_limit: float  # under a time limit: iterations without improvement
    # With no limit, the search spends its planned iterations, and then goes on until this share of
    # them has passed without improvement, or until it has spent `overrun` times as many.
    idle_share: float = 1 / 3
    overrun: float = math.inf

    def applies(self, budget: IterationBudget, improved_at: int) -> bool:
        """Return whether a search that last improved at that iteration should end."""
        idle, planned = budget.spent - improved_at, budget.patience
        if not budget.open_ended:
            return budget.by_clock and idle >= self.idle_limit
        late = idle >= self.idle_share * planned or budget.spent > self.overrun * planned
        return late and not budget.left()


class Genome(list[int]):
    """An individual as a user's DEAP operator sees it: a list of integers with a `fitness`.

    In a routing plan the list is a permutation of the sites, and `open` has a 0 or 1 for each
    depot. With scenarios, the list itself has a 0 or 1 for each depot, and `open` is empty.
    """

    def __init__(self, genes: Iterable[int], fitness: Any, opened: Iterable[int] = ()) -> None:
        super().__init__(map(int, genes))
        self.fitness, self.open = fitness, [int(flag) for flag in opened]


class GeneticDriver(ABC, Generic[T]):
    """A memetic algorithm on a DEAP toolbox: select, mate or mutate, improve, and survive.

    A subclass supplies the operators for its kind of individual. The user's `select`, `mate` and
    `mutate` replace them in the toolbox.
    """

    def __init__(
        self, settings: "Genetic", history: History, rng: np.random.Generator, stall: StallRule
    ) -> None:
        self.settings, self.history, self.rng, self.stall = settings, history, rng, stall
        self.budget, history.on_generation = history.budget, settings.on_generation
        self.toolbox = toolbox = base.Toolbox()
        toolbox.register("select", tools.selTournament, tournsize=2)
        for name in ("mate", "mutate", "improve", "survive"):
            toolbox.register(name, getattr(self, name))
        if settings.select:
            toolbox.register("select", _user_selection, settings.select)
        for name in ("mate", "mutate"):
            if operator := getattr(settings, name):
                toolbox.register(name, self._user_variation, name, operator)

    @property
    @abstractmethod
    def improved_at(self) -> int:
        """The iteration at which the best individual was found."""

    @abstractmethod
    def offspring_count(self) -> int:
        """Return the number of children to breed in the next generation."""

    @abstractmethod
    def mate(self, child: T, donor: T) -> None:
        """Cross the child with a second parent, in place."""

    @abstractmethod
    def mutate(self, child: T) -> None:
        """Mutate the child in place."""

    @abstractmethod
    def improve(self, children: list[T], mutated: bool) -> list[T]:
        """Return the children after local search, each with its fitness."""

    @abstractmethod
    def survive(self, candidates: list[T], size: int, variety: float) -> list[T]:
        """Return the next population. `variety` falls from 1 to 0 as the budget is spent."""

    @abstractmethod
    def encode(self, individual: T) -> Genome:
        """Return the individual in the form that a user's operators take."""

    @abstractmethod
    def decode(self, genome: Genome, child: T) -> None:
        """Change the child to match a genome. Raise `ValueError` if that is not valid."""

    def evolve(self, population: list[T], size: int, share: float = 1.0) -> StoppedBy:
        """Breed until the search stalls or has spent a share of what is left. Return the reason."""
        progress = self.budget.progress(share)
        while not (reason := self.budget.ended()):
            if self.stalled() or (share < 1 <= progress()):
                return "no_improvement"
            population = self.generation(population, size, max(0.0, 1 - progress()))
        return reason

    def stalled(self) -> bool:
        """Return whether the search has gone so long without improvement that it should end."""
        return self.stall.applies(self.budget, self.improved_at)

    def generation(self, population: list[T], size: int, variety: float) -> list[T]:
        """Breed and improve one generation, log it, and return the next population."""
        offspring = self.toolbox.improve(*self.breed(population))
        population = self.toolbox.survive(population + offspring, size, variety)
        self.history.record(population)
        return population

    def breed(self, population: list[T]) -> tuple[list[T], bool]:
        """Return children before local search, and whether they were mutated instead of crossed."""
        toolbox, count = self.toolbox, self.offspring_count()
        mutating = self.rng.random() < self.settings.mutation
        with seeded_random(int(self.rng.integers(2**63))):
            parents = toolbox.select(population, count)
            rivals = [[other for other in population if other is not parent] for parent in parents]
            donors = [toolbox.select(others, 1)[0] if others else None for others in rivals]
            children = [toolbox.clone(parent) for parent in parents]
            for child, donor in zip(children, donors):
                self.vary(child, donor, mutating)
        return children, mutating

    def vary(self, child: T, donor: T | None, mutating: bool) -> None:
        """Mutate the child or, at the crossover rate, cross it with the donor."""
        if mutating:
            self.history.mutations += 1
            self.toolbox.mutate(child)
        elif donor is not None and self.rng.random() < self.settings.crossover:
            self.history.crossovers += 1
            self.toolbox.mate(child, donor)

    def _user_variation(self, name: str, operator: Callable[..., Any], child: T, *donor: T) -> None:
        """Apply an operator that returns a tuple of genomes, as DEAP's do, or works in place."""
        genomes = [self.encode(self.toolbox.clone(each)) for each in (child, *donor)]
        returned = operator(*genomes)
        first = returned[0] if isinstance(returned, tuple) and returned else returned
        if first is not None and not isinstance(first, (list, np.ndarray)):
            raise InputError(f"ga: {name} must return a tuple of individuals, not {returned!r}")
        genome = genomes[0]
        if first is not None:
            genome[:], genome.open = list(first), getattr(first, "open", genome.open)
        try:
            self.decode(genome, child)
        except ValueError as error:
            raise InputError(f"ga: after {name}, {error}") from error


def _user_selection(select: Callable[..., Any], population: list[T], count: int) -> list[T]:
    """Call a selection until it has given enough parents: `selBest` gives each at most once."""
    chosen, known = list[T](), set(map(id, population))
    while len(chosen) < count:
        more = list(select(list(population), count - len(chosen)) or ())
        if not more or not known.issuperset(map(id, more)):
            raise InputError("ga: select must return some of the individuals that it is given")
        chosen += more
    return chosen[:count]


def depot_flags(flags: Sequence[int], depots: int) -> np.ndarray:
    """Return a genome's open depots as booleans. Raise `ValueError` if they are not valid."""
    if len(flags) != depots or not set(flags) <= {0, 1}:
        raise ValueError(f"an individual must have a 0 or 1 for each of the {depots} depots")
    return np.array(flags, bool)


def successive_halving(
    budget: IterationBudget,
    entrants: list[T],
    improve: Callable[[list[T], float, int], list[T]],
    promote: Callable[[list[T], int], list[T]],
    *,
    share: float,
    first_round: float,
    finalists: int,
) -> list[T]:
    """Give ever fewer entrants ever longer runs (Jamieson and Talwalkar, 2016).

    Args:
        budget: The search's budget, of which the rounds spend `share` in equal parts.
        entrants: The individuals of the first round.
        improve: Takes entrants, the iterations for each and the round's number, and returns the
            improved individuals, best first.
        promote: Takes a round's leaders and its number, and returns the next round's entrants.
        share: See `budget`.
        first_round: The most iterations for an entrant in the first round. It triples each round.
        finalists: The number of entrants in the last round.

    Returns:
        The individuals of the last round, best first, and then those that dropped out earlier.
    """
    rounds = 1 + max(0, math.ceil(math.log(len(entrants) / finalists, REDUCTION) - 1e-9))
    ranked, behind = list[T](), list[T]()
    for done in range(rounds):
        if not entrants or budget.ended():
            break
        each = share / (rounds - share * done) * budget.left() / len(entrants)
        behind = ranked[len(entrants) :] + behind
        ranked = improve(entrants, min(each, first_round * REDUCTION**done), done)
        entrants = promote(ranked[: max(finalists, math.ceil(len(ranked) / REDUCTION))], done)
    return ranked + behind
