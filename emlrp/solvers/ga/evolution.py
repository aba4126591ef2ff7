"""The memetic algorithm: race sets of depots, found a population on the best, then breed it."""

from typing import TYPE_CHECKING

from emlrp.model import Model
from emlrp.plan import Plan
from emlrp.solvers.ga import regions
from emlrp.solvers.ga.breeding import Breeder
from emlrp.solvers.ga.founding import found, settling
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.problem import Problem
from emlrp.solvers.ga.race import race
from emlrp.solvers.ga.school import School, open_school
from emlrp.solvers.ga.survival import survivors
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run, StoppedBy

if TYPE_CHECKING:
    from emlrp.solvers.ga import Genetic

FEWEST = 4  # plans in a population


def search(settings: "Genetic", model: Model, run: Run, start: Plan | None) -> ModelOutcome:
    problem, instance = Problem(model), model.instance
    with open_school(problem, model.objective, run) as school:
        stopped_by = evolve(
            settings, school, Individual.from_plan(instance, start) if start else None
        )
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
    budget, breeder = school.budget, Breeder(settings, school)
    population = race(school, settings.depot_sets, start)
    size = min(FEWEST, settings.population)

    # What is short, and how it is shared, must be settled before long lessons hold it fixed.
    progress = budget.progress(0.15)
    while school.aims.may_be_fairer(school.best) and progress() < 1 and not budget.ended():
        population = _generation(breeder, population, size, 1.0)

    # A large case with little time gains more from one slow cooling than from a population.
    hurried = len(school.problem.wanted) > 250 and budget.left() < 12 * settling(school)
    if hurried and regions.divisible(school, population[0]):
        population = [regions.refine(school, population[0])]
    elif not budget.ended():
        founders = found(
            school,
            population,
            budget.width if hurried else settings.population,
            0.9 if hurried else 0.25,
        )
        size = min(max(size, len(founders)), settings.population)
        population = survivors(founders + population[:2], size, 1.0)

    progress = budget.progress(1.0)
    while not (reason := budget.ended() or _stalled(school)):
        # Plans must differ less and less, so the population converges as the budget ends.
        population = _generation(breeder, population, size, max(0.0, 1 - progress()))
    return reason


def _generation(
    breeder: Breeder, population: list[Individual], size: int, variety: float
) -> list[Individual]:
    school = breeder.school
    offspring = school.graduate(breeder.lessons(population, lambda _: school.objective))
    population = survivors(population + offspring, size, variety)
    school.log(population)
    return population


def _stalled(school: School) -> StoppedBy | None:
    """With no limit, stop once improvement does. With one, only long after that."""
    budget, idle = school.budget, school.budget.spent - school.improved_at
    if budget.open_ended:
        done = not budget.left() and idle >= budget.patience / 3
    else:
        done = budget.by_clock and idle >= 20_000 * (len(school.problem.wanted) + 2) ** 2
    return "no_improvement" if done else None
