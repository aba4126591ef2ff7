"""Educates batches of individuals within the budget, and remembers the best."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from statistics import fmean
from typing import Any

import numpy as np
from deap import tools

from emlrp.objective import Objective
from emlrp.plan import Plan
from emlrp.solvers.ga.aims import Aims
from emlrp.solvers.ga.budget import Budget
from emlrp.solvers.ga.education import Lesson, Teacher
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.problem import Problem
from emlrp.solvers.ga.siting import Surveyor, interleave
from emlrp.solvers.run import Run

STRETCHES = (1.0, 0.8)  # the estimate overrates travel on long trips, so it is tried at less too


class School:
    def __init__(
        self, problem: Problem, objective: Objective, budget: Budget, rng: np.random.Generator
    ) -> None:
        self.problem, self.objective, self.budget, self.rng = problem, objective, budget, rng
        self.teacher = Teacher(problem, budget.stop)
        self.surveyor = Surveyor(problem, objective, budget.stop)
        self.aims = Aims(problem, rng)
        self.shortlist: list[np.ndarray] = []
        self.hall_of_fame = tools.HallOfFame(1)
        self.logbook = tools.Logbook()
        self.statistics = tools.Statistics(lambda individual: individual.fitness.values[3])
        self.statistics.register("best", min)
        self.statistics.register("mean", fmean)
        self.improved_at = 0  # iterations

    @property
    def best(self) -> Individual:
        return self.hall_of_fame[0]

    def seed(self) -> int:
        return int(self.rng.integers(2**63))

    def depot_sets(self) -> list[np.ndarray]:
        """Promising sets of depots, best first."""
        free, sites = len(self.surveyor.free), len(self.surveyor.siting.weight)
        steps = min(
            60 * 2 ** min(free, 10), 250 * free, max(10 * free, 2 * self.budget.left() // sites)
        )
        surveys = [(stretch, steps, self.seed()) for stretch in STRETCHES]
        rankings = self.budget.map(lambda survey: self.surveyor.survey(*survey), surveys)
        self.shortlist = interleave(rankings)
        return self.shortlist

    def handicap(self, opened: np.ndarray) -> float:
        """By what share the estimate puts a set of depots behind the best."""
        known = (
            self.surveyor.behind.get((opened.tobytes(), stretch), 0.1) for stretch in STRETCHES
        )
        return min(known)

    def lesson(
        self, pupil: Individual, iterations: float, heat: tuple[float, float], **aims: Any
    ) -> Lesson:
        return Lesson(pupil, int(iterations), *heat, self.seed(), **aims)

    def teach(self, lessons: list[Lesson]) -> list[Individual]:
        started = self.budget.run.elapsed()
        taught = self.budget.map(self.teacher.teach, lessons)
        busy = min(1.0, len(lessons) / self.budget.run.threads)
        seconds = busy * (self.budget.run.elapsed() - started)
        self.budget.charge(sum(done for _, done in taught), seconds)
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

    def admit(self, plan: Individual) -> Individual:
        """Repair and score a plan that was put together from parts."""
        aims = self.aims.steady(self.objective, self.best)
        return self.graduate([self.lesson(plan, 0, (1, 1), **aims)])[0]

    def log(self, population: list[Individual]) -> None:
        self.logbook.record(iterations=self.budget.spent, **self.statistics.compile(population))

    def plan_of(self, individual: Individual) -> Plan:
        opened = self.problem.paid_for(individual.opened, individual.visits)
        return individual.to_plan(self.problem.instance, opened)

    def is_legal(self, individual: Individual) -> bool:
        complete = individual.score["missing"] <= self.problem.case.crumb
        return individual.score["broken"] == 0 and (
            complete or self.problem.instance.settings.shortfall
        )


@contextmanager
def open_school(problem: Problem, objective: Objective, run: Run) -> Iterator[School]:
    patience = min(6_000_000, 20_000 + 100 * len(problem.wanted) ** 2)
    with closing(Budget(run, patience)) as budget:
        yield School(problem, objective, budget, np.random.default_rng(run.seed))
