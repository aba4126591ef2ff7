"""The DEAP toolbox: how offspring are made from parents."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from deap import base, tools

from emlrp.objective import Objective
from emlrp.solvers.ga.annealer import AnnealParams
from emlrp.solvers.ga.context import SearchContext
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.population import survivors
from emlrp.solvers.ga.variation import (
    cross,
    move_trips,
    move_vehicle,
    other_depots,
    relocate,
    retire_vehicle,
)
from emlrp.solvers.heuristics.quest import seeded_random

if TYPE_CHECKING:
    from emlrp.solvers.ga import Genetic

BROOD, LARGEST_BROOD = 4, 16
HEAT = (0.25, 0.02)
WHOLE = 250  # above so many sites, a child is annealed only where it differs from its parent


class Breeder:
    """A generation either crosses plans or, less often, mutates their depots and fleets."""

    def __init__(self, settings: "Genetic", context: SearchContext) -> None:
        self.settings, self.context, self.rng = settings, context, context.rng
        self.toolbox = base.Toolbox()
        self.toolbox.register("select", tools.selTournament, tournsize=2)
        self.toolbox.register("mate", cross, context.estimator, context.rng)
        self.toolbox.register("mutate", self._mutate)

    def generation(
        self, population: list[Individual], size: int, variety: float
    ) -> list[Individual]:
        """Breed and improve offspring, and return the next population."""
        context = self.context
        offspring = context.improve_and_record(self.runs(population, lambda _: context.objective))
        population = survivors(population + offspring, size, variety)
        context.log(population)
        return population

    def runs(
        self, population: list[Individual], objective_for: Callable[[Individual], Objective]
    ) -> list[AnnealParams]:
        """Breed offspring, and return a run that improves each."""
        context = self.context
        children, iterations = self.brood(population)
        settings = [
            context.steering.varied(objective_for(child), context.best) for child in children
        ]
        return [context.params(c, iterations, HEAT, **aim) for c, aim in zip(children, settings)]

    def brood(self, population: list[Individual]) -> tuple[list[Individual], float]:
        """Return enough offspring to keep every thread busy, and the iterations for each."""
        toolbox, budget, sites = self.toolbox, self.context.budget, len(self.context.problem.wanted)
        # Breeding is serial, so a thread gets several offspring where their number is free.
        count = min(BROOD * budget.width, LARGEST_BROOD) if budget.by_clock else BROOD
        count = budget.width * math.ceil(count / budget.width)
        mutating = self.rng.random() < self.settings.mutation
        with seeded_random(self.context.seed()):
            parents = toolbox.select(population, count)
            rivals = [[other for other in population if other is not parent] for parent in parents]
            donors = [toolbox.select(others, 1)[0] if others else None for others in rivals]
        children = [toolbox.clone(parent) for parent in parents]
        for child, donor in zip(children, donors):
            if mutating:
                toolbox.mutate(child)
            elif donor and self.rng.random() < self.settings.crossover:
                toolbox.mate(child, donor)
            if sites <= WHOLE:
                child.changed = None
        # Iterations for each site. A long budget is better spent on them than on more generations.
        sweeps = min(max((budget.spent + budget.left()) / (1500 * sites), 30), 150)
        # Trips take longer to settle around other depots, or into fewer vehicles.
        iterations = sweeps * min(max(sites, 8), 200) * (4 if mutating else 1)
        if not budget.open_ended:
            iterations = min(iterations, budget.left() / count + 1)
        return children, iterations

    def _mutate(self, child: Individual) -> None:
        context, rng, estimator = self.context, self.rng, self.context.estimator
        if context.steering.scarce and rng.random() < 0.8:
            move_vehicle(context.problem, rng, child)
            return
        if (
            context.objective.cost
            and rng.random() < 0.35
            and retire_vehicle(context.problem, rng, child)
        ):
            return
        opened = None
        if context.shortlist and rng.random() < 0.6:
            opened = context.shortlist[min(rng.geometric(0.25), len(context.shortlist)) - 1]
        if opened is None or (opened == child.opened).all():
            opened = other_depots(estimator, rng, child.opened, estimator.free)
        if opened is None:
            return
        if context.problem.rules.chained or rng.random() < 0.3:
            relocate(estimator, child, opened)
        else:
            move_trips(context.problem, child, opened)
