"""The founders of the population: the race's leaders, each annealed from hot."""

import copy

import numpy as np

from emlrp.search.layout import NONE
from emlrp.solvers.ga.education import FROM_HOT
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.race import contenders
from emlrp.solvers.ga.school import School
from emlrp.solvers.ga.variation import retire_vehicle

PLACES = (0, 1, 2, 0, 3, 1, 0, 4, 2, 0, 5, 1)  # in the race, of those whose depots founders take
MARGIN = 0.012


def settling(school: School) -> int:
    """Iterations in which a plan annealed from hot becomes worth breeding from."""
    return len(school.problem.wanted) * (1200 if school.problem.case.split else 300)


def found(school: School, ranked: list[Individual], most: int, share: float) -> list[Individual]:
    """As many founders as a share of the remaining budget can settle."""
    problem, budget, rng = school.problem, school.budget, school.rng
    effort, width = share * budget.left(), budget.width if budget.by_clock else 1
    count = int(np.clip(width * (effort // (settling(school) * width)), width, most))
    iterations = min(effort / count, 20 * settling(school))
    aims = school.aims.steady(school.objective, school.best)
    if budget.by_clock and count == width and share > 0.5:
        # One cooling takes most of the time, so a wrong guess of the speed must not cut it short.
        iterations, aims["timer"] = 2 * iterations, budget.timer(share)
    ranked = contenders(ranked, MARGIN)
    kinds = list(rng.permutation(len(problem.fleet))) if len(problem.fleet) > 1 else []
    lessons = []
    for number in range(count):
        leader = ranked[PLACES[number % len(PLACES)] % len(ranked)]
        pupil, kind = copy.deepcopy(leader.last or leader), NONE
        if number % 2 and kinds:
            # Annealing seldom changes the mix of vehicles, so some start afresh and favour a kind.
            pupil, kind = Individual.empty(leader.opened, len(problem.case.items)), kinds.pop()
        elif number > 1 and rng.random() < 0.4:
            retire_vehicle(problem, rng, pupil)
        manner = {"first_kind": int(kind), "lenient": number % 3 < 2}
        lessons.append(school.lesson(pupil, iterations, FROM_HOT, **manner, **aims))
    founders = school.graduate(lessons)
    school.log(founders)
    return founders
