"""The memetic algorithm: race sets of depots, found a population on the best, then breed it."""

import math
import random
from contextlib import closing
from typing import TYPE_CHECKING

import numpy as np
from deap import base, tools

from emlrp.model import Model
from emlrp.plan import Plan
from emlrp.solvers.ga.budget import Budget
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.problem import Problem
from emlrp.solvers.ga.school import School
from emlrp.solvers.ga.survival import survivors
from emlrp.solvers.ga.variation import cross, other_depots, relocate
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run, StoppedBy

if TYPE_CHECKING:
    from emlrp.solvers.ga import Genetic

P = dict(
    race=0.25,
    found=0.2,
    F=600,
    hot=0.5,
    cold=0.02,
    ohot=0.2,
    ocold=0.02,
    O=100,
    apart=0.15,
    rhot=0.4,
    rcold=0.04,
    cut=3,
    local=0,
    brood=4,
    keep=2,
    log=0,
)


class Evolution:
    def __init__(self, settings: "Genetic", school: School) -> None:
        self.settings, self.school = settings, school
        self.problem, self.budget, self.rng = school.problem, school.budget, school.rng
        self.sites = len(self.problem.wanted)
        self.logbook = tools.Logbook()
        self.toolbox = base.Toolbox()
        self.toolbox.register("select", tools.selTournament, tournsize=2)
        self.toolbox.register("mate", self._mate)
        self.toolbox.register("mutate", self._mutate)

    def run(self, start: Individual | None) -> StoppedBy:
        population = self._race(start)
        if not self.budget.ended():
            population = self._found(population)
        span = max(1, self.budget.left())
        while not (reason := self.budget.ended() or self._stalled()):
            population = self._breed(population, min(1.0, self.budget.left() / span))
        return reason

    def _stalled(self) -> StoppedBy | None:
        budget, idle = self.budget, self.budget.spent - self.school.improved_at
        if budget.open_ended:
            done = not budget.left() and idle >= budget.patience / 3
        else:
            done = budget.by_clock and idle >= 20_000 * (self.sites + 2) ** 2
        return "no_improvement" if done else None

    def _race(self, start: Individual | None) -> list[Individual]:
        """Successive halving: ever fewer sets of depots get ever longer lessons."""
        school, items = self.school, len(self.problem.case.items)
        pupils = [Individual.empty(opened, items) for opened in school.depot_sets()]

        def lessons(pupils: list[Individual], iterations: float, **more: float) -> list:
            return [
                school.lesson(
                    p,
                    iterations,
                    (P["rhot"], P["rcold"]),
                    **school.aims.at_first(school.objective, p.opened),
                    **more,
                )
                for p in pupils
            ]

        # A first plan at once, with no rule bent, and a first measure of speed.
        first = lessons([start or pupils[0]], min(self.budget.left() // 20, 2000), pressure=1e4)
        known = school.graduate(first)
        effort = P["race"] * self.budget.left()
        pupils = pupils[: max(1, min(self.settings.depot_sets, int(effort / (60 * self.sites))))]
        rounds = max(1, math.ceil(math.log(len(pupils) / P["keep"], P["cut"]) - 1e-9) + 1)
        behind: list[Individual] = []
        ranked = known
        for round_ in range(rounds):
            if self.budget.ended():
                break
            share = P["race"] / rounds / (1 - P["race"] * round_ / rounds)
            each = min(share * self.budget.left() / len(pupils), 30 * 3**round_ * self.sites * 4)
            ranked = school.graduate(lessons(pupils, each))
            ranked = tools.selBest(ranked, len(ranked), fit_attr="promise")
            self._log(ranked)
            kept = max(P["keep"], math.ceil(len(ranked) / P["cut"]))
            if round_ < rounds - 1:
                behind = ranked[kept:] + behind
            pupils = [individual.last for individual in ranked[:kept]]
        return (known if start else []) + ranked + behind

    def _found(self, ranked: list[Individual]) -> list[Individual]:
        school = self.school
        effort = P["found"] / (1 - P["race"]) * self.budget.left()
        count = int(np.clip(effort / (P["F"] * self.sites), 1, self.settings.population))
        picks = [0, 1, 0, 2, 0, 1, 3, 0, 1, 2, 4, 5]
        pupils = [ranked[picks[k % 12] % len(ranked)].last for k in range(count)]
        each = min(effort / count, 20 * P["F"] * self.sites)
        aims = school.aims.steady(school.objective, school.best)
        founders = school.graduate(
            [school.lesson(p, each, (P["hot"], P["cold"]), **aims) for p in pupils]
        )
        self.size = max(count, min(4, self.settings.population))
        self._log(founders)
        return survivors(founders + ranked[:2], self.size, 0, len(self.problem.demand))

    def _breed(self, population: list[Individual], remaining: float) -> list[Individual]:
        school, width = self.school, self.budget.width
        count = width * math.ceil(P["brood"] / width)
        offspring = []
        for _ in range(count):
            child, donor = self.toolbox.select(population, 2)
            if donor is child:
                donor = random.choice(population)
            child = self.toolbox.clone(child)
            if random.random() < self.settings.mutation:
                self.toolbox.mutate(child)
            elif random.random() < self.settings.crossover and donor is not child:
                self.toolbox.mate(child, donor)
            if not P["local"]:
                child.changed = None
            offspring.append(child)
        each = P["O"] * max(5, min(self.sites, 200))
        if not self.budget.open_ended:
            each = min(each, self.budget.left() / count + 1)
        offspring = school.graduate(
            [
                school.lesson(
                    child,
                    each,
                    (P["ohot"], P["ocold"]),
                    **school.aims.varied(school.objective, school.best),
                )
                for child in offspring
            ]
        )
        population = survivors(
            population + offspring, self.size, P["apart"] * remaining, len(self.problem.demand)
        )
        self._log(population)
        return population

    def _mate(self, child: Individual, donor: Individual) -> None:
        cross(self.school.surveyor, self.rng, child, donor)

    def _mutate(self, child: Individual) -> None:
        surveyor = self.school.surveyor
        opened = other_depots(surveyor, self.rng, child.opened, surveyor.free)
        if opened is not None:
            relocate(surveyor, child, opened)

    def _log(self, population: list[Individual]) -> None:
        self.logbook.record(iterations=self.budget.spent)
        if P["log"] and (len(self.logbook) < 7 or len(self.logbook) % P["log"] == 0):
            print(
                f"{self.budget.run.elapsed():.2f} {self.budget.spent}",
                [
                    (
                        round(p.promise.values[3]),
                        round(p.fitness.values[3]),
                        *p.fitness.values[:3][::-1][: 3 * self.problem.case.relief],
                        "".join(map(lambda d: chr(97 + d), np.flatnonzero(p.opened))),
                    )
                    for p in population[:8]
                ],
                population[0].prices.round(1),
            )


def evolve(settings: "Genetic", model: Model, run: Run, start: Plan | None) -> ModelOutcome:
    problem, instance = Problem(model), model.instance
    sites = len(problem.wanted)
    random.seed(run.seed)
    with closing(Budget(run, patience=min(6_000_000, 20_000 + 100 * sites**2))) as budget:
        school = School(problem, model.objective, budget, np.random.default_rng(run.seed))
        evolution = Evolution(settings, school)
        stopped_by = evolution.run(start and Individual.from_plan(instance, start))
    best = school.best
    stats = {"iterations": budget.spent, "generations": len(evolution.logbook)}
    if not school.is_legal(best):
        return ModelOutcome(status="unknown", stopped_by=stopped_by, stats=stats)
    return ModelOutcome(
        status="feasible",
        stopped_by=stopped_by,
        objective=float(best.score["objective"]),
        plan=best.to_plan(instance, problem.paid_for(best.opened, best.visits)),
        stats=stats,
    )
