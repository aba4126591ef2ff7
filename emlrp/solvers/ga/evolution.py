"""The memetic algorithm: race sets of depots, found a population on the best, then breed it."""

from typing import TYPE_CHECKING

import numpy as np

from emlrp.model import Model
from emlrp.plan import Plan
from emlrp.solvers.ga import regions
from emlrp.solvers.ga.breeding import Breeder
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.problem import Problem
from emlrp.solvers.ga.race import contenders, race
from emlrp.solvers.ga.school import School, open_school
from emlrp.solvers.ga.survival import survivors
from emlrp.solvers.ga.tuning import P
from emlrp.solvers.ga.variation import retire_vehicle
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run, StoppedBy

if TYPE_CHECKING:
    from emlrp.solvers.ga import Genetic

FOUNDERS = (0, 1, 2, 0, 3, 1, 0, 4, 2, 0, 5, 1)  # the places in the race whose depots they take
FEWEST = 4  # plans in a population


def search(settings: "Genetic", model: Model, run: Run, start: Plan | None) -> ModelOutcome:
    problem, instance = Problem(model), model.instance
    with open_school(problem, model.objective, run) as school:
        stopped_by = evolve(settings, school, start and Individual.from_plan(instance, start))
    best = school.best
    stats = {"iterations": school.budget.spent, "generations": len(school.logbook)}
    if not school.is_legal(best):
        note = "The search found no plan that keeps every rule, but did not prove that none exists."
        return ModelOutcome(status="unknown", stopped_by=stopped_by, stats=stats, notes=(note,))
    return ModelOutcome(
        status="feasible",
        stopped_by=stopped_by,
        objective=float(best.score["objective"] - best.score["switching"]),
        plan=school.plan_of(best),
        stats=stats,
    )


def evolve(settings: "Genetic", school: School, start: Individual | None) -> StoppedBy:
    """Search until the budget ends. The best plan is then in the school's hall of fame."""
    budget, sites = school.budget, len(school.problem.wanted)
    breeder = Breeder(settings, school)
    population = race(school, settings.depot_sets, start)
    size = min(FEWEST, settings.population)
    short_of_time = sites > 250 and budget.left() < P["regions"] * sites
    if short_of_time and regions.divisible(school, population[0]):
        population = [regions.refine(school, population[0], 0.99)]
    elif not budget.ended():
        founders = _found(breeder, population)
        size = max(size, len(founders))
        population = survivors(founders + population[:2], size, 1.0)

    progress = budget.progress(1.0)
    while not (reason := budget.ended() or _stalled(school)):
        (brood, iterations), heat = breeder.brood(population), (P["ohot"], P["ocold"])
        aims = [school.aims.varied(school.objective, school.best) for _ in brood]
        brood = school.graduate(
            [school.lesson(c, iterations, heat, **a) for c, a in zip(brood, aims)]
        )
        # Plans must differ less and less, so the population converges as the budget ends.
        population = survivors(population + brood, size, max(0.0, 1 - progress()))
        school.log(population)
    return reason


def _found(breeder: Breeder, ranked: list[Individual]) -> list[Individual]:
    """Anneal the race's leaders from hot, as many times as the budget allows."""
    school, sites = breeder.school, len(breeder.school.problem.wanted)
    effort = P["found"] / (1 - P["race"]) * school.budget.left()
    width = school.budget.width if school.budget.by_clock else 1
    count = width * int(effort / (P["F"] * sites * width))
    count = int(np.clip(count, width, breeder.settings.population))
    ranked = contenders(ranked, P["fmargin"])
    places = [FOUNDERS[k % len(FOUNDERS)] % len(ranked) for k in range(count)]
    pupils = [breeder.toolbox.clone(ranked[place].last) for place in places]
    for pupil in pupils[2:]:
        if school.rng.random() < P["fretire"]:
            retire_vehicle(school.problem, school.rng, pupil)
    each, heat = min(effort / count, 20 * P["F"] * sites), (P["hot"], P["cold"])
    aims = school.aims.steady(school.objective, school.best)
    founders = school.graduate([school.lesson(pupil, each, heat, **aims) for pupil in pupils])
    school.log(founders)
    return founders


def _stalled(school: School) -> StoppedBy | None:
    """With no limit, stop once improvement does. With one, only long after that."""
    budget, idle = school.budget, school.budget.spent - school.improved_at
    if budget.open_ended:
        done = not budget.left() and idle >= budget.patience / 3
    else:
        done = budget.by_clock and idle >= 20_000 * (len(school.problem.wanted) + 2) ** 2
    return "no_improvement" if done else None
