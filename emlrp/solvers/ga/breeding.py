"""The DEAP toolbox: how offspring are made from parents."""

import math
import random
from typing import TYPE_CHECKING

from deap import base, tools

from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.school import School
from emlrp.solvers.ga.tuning import P
from emlrp.solvers.ga.variation import change_depots, cross, retire_vehicle

if TYPE_CHECKING:
    from emlrp.solvers.ga import Genetic


class Breeder:
    def __init__(self, settings: "Genetic", school: School) -> None:
        self.settings, self.school = settings, school
        self.toolbox = base.Toolbox()
        self.toolbox.register("select", tools.selTournament, tournsize=P["tour"])
        self.toolbox.register("mate", cross, school.surveyor, school.rng)
        self.toolbox.register("mutate", change_depots, school.surveyor, school.rng)
        self.toolbox.register("retire", retire_vehicle, school.problem, school.rng)

    def brood(self, population: list[Individual]) -> list[Individual]:
        """Enough offspring to keep every thread busy."""
        width = self.school.budget.width
        return [self._child(population) for _ in range(width * math.ceil(P["brood"] / width))]

    def iterations(self, brood: list[Individual]) -> float:
        """For each offspring."""
        budget = self.school.budget
        wanted = P["O"] * min(max(len(self.school.problem.wanted), 5), 200)
        return wanted if budget.open_ended else min(wanted, budget.left() / len(brood) + 1)

    def _child(self, population: list[Individual]) -> Individual:
        toolbox = self.toolbox
        (parent,) = toolbox.select(population, 1)
        others = [individual for individual in population if individual is not parent]
        child: Individual = toolbox.clone(parent)
        if random.random() < self.settings.mutation:
            toolbox.mutate(child)
        elif others and random.random() < self.settings.crossover:
            toolbox.mate(child, *toolbox.select(others, 1))
        if random.random() < P["retire"]:
            toolbox.retire(child)
        if not P["local"]:
            child.changed = None
        return child
