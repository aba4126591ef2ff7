"""Educates batches of individuals within the budget, and remembers the best."""

from typing import Any

import numpy as np
from deap import tools

from emlrp.objective import Objective
from emlrp.solvers.ga.aims import Aims
from emlrp.solvers.ga.budget import Budget
from emlrp.solvers.ga.education import Lesson, Teacher
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.problem import Problem
from emlrp.solvers.ga.siting import Surveyor, interleave

STRETCHES = (1.0, 0.6)  # the estimate overrates travel on long trips, so it is tried at less too


class School:
    def __init__(
        self, problem: Problem, objective: Objective, budget: Budget, rng: np.random.Generator
    ) -> None:
        self.problem, self.objective, self.budget, self.rng = problem, objective, budget, rng
        self.teacher = Teacher(problem, budget.stop)
        self.surveyor = Surveyor(problem, objective, budget.stop)
        self.aims = Aims(problem, rng)
        self.hall_of_fame = tools.HallOfFame(1)
        self.improved_at = 0  # iterations

    @property
    def best(self) -> Individual:
        return self.hall_of_fame[0]

    def seed(self) -> int:
        return int(self.rng.integers(2**63))

    def depot_sets(self) -> list[np.ndarray]:
        """Promising sets of depots, best first."""
        free, sites = len(self.surveyor.free), len(self.problem.wanted)
        steps = min(
            60 * 2 ** min(free, 10), 250 * free, max(10 * free, 5 * self.budget.left() // sites)
        )
        surveys = [(stretch, steps, self.seed()) for stretch in STRETCHES]
        return interleave(self.budget.map(lambda survey: self.surveyor.survey(*survey), surveys))

    def lesson(
        self, pupil: Individual, iterations: float, heat: tuple[float, float], **aims: Any
    ) -> Lesson:
        return Lesson(pupil, int(iterations), *heat, self.seed(), **aims)

    def teach(self, lessons: list[Lesson]) -> list[Individual]:
        started = self.budget.run.elapsed()
        taught = self.budget.map(self.teacher.teach, lessons)
        self.budget.charge(sum(done for _, done in taught), self.budget.run.elapsed() - started)
        return [individual for individual, _ in taught]

    def graduate(self, lessons: list[Lesson]) -> list[Individual]:
        """Teach whole plans, which may enter the hall of fame."""
        individuals = self.teach(lessons)
        before = self.best if self.hall_of_fame else None
        self.hall_of_fame.update(individuals)
        if self.best is not before:
            self.improved_at = self.budget.spent
            if self.is_legal(self.best) and self.objective == self.problem.objective:
                self.budget.run.report(float(self.best.score["objective"]))
        return individuals

    def is_legal(self, individual: Individual) -> bool:
        complete = individual.score["missing"] <= self.problem.case.crumb
        return individual.score["broken"] == 0 and (
            complete or self.problem.instance.settings.shortfall
        )
