"""Improves one large classic plan in regions, each a few neighbouring depots with their vehicles.

Regions share nothing but spare vehicles, which are dealt out beforehand, so they are annealed side
by side and their results simply join.
"""

import numpy as np

from emlrp.search.layout import Array
from emlrp.solvers.ga.education import FROM_HOT, Lesson
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.school import School

VISITS = 600  # in a region
ROUNDS = 16


def divisible(school: School, plan: Individual) -> bool:
    """Under the relief rules, borders cost more than a second thread gains."""
    shared = school.budget.width > 1 and not school.problem.case.relief
    return shared and len(np.unique(plan.visits["depot"])) >= 4


def refine(school: School, plan: Individual) -> Individual:
    """Spend what is left on one slow cooling, cut into regions anew for each round."""
    budget, heats = school.budget, np.geomspace(*FROM_HOT, ROUNDS + 1)
    for done in range(ROUNDS):
        if budget.ended():
            break
        iterations = 0.98 * budget.left() / (ROUNDS - done)
        lessons = _lessons(school, plan, iterations, (heats[done], heats[done + 1]))
        taught = school.teach(lessons)
        if len(taught) == len(lessons):
            school.log([school.admit(_joined(taught))])
            plan = _joined([region.last or region for region in taught])
    return school.best


def _joined(regions: list[Individual]) -> Individual:
    whole = Individual.empty(
        np.any([r.opened for r in regions], axis=0), regions[0].amounts.shape[1]
    )
    for region in regions:
        whole.extend(region)
    whole.prices = np.median([r.prices for r in regions if r.prices is not None], axis=0)
    return whole


def _partition(school: School, plan: Individual) -> Array:
    """Each open depot's region. Regions have about equal visits, and differ from round to round."""
    sizes = np.bincount(plan.visits["depot"], minlength=len(plan.opened))
    width, ways = school.budget.width, school.problem.case.distance[0]
    count = width * max(1, round(sizes.sum() / VISITS / width))
    count = max(1, min(count, (sizes > 0).sum() // 2))
    region, left = np.full(len(sizes), -1), np.flatnonzero(plan.opened)
    anchor = school.rng.choice(left)
    for label in range(count):
        # Starting from the rim leaves no scattered depots for the last region.
        first = left[ways[anchor, left].argmax()]
        near = left[np.argsort(ways[first, left] * school.rng.uniform(0.8, 1.2, len(left)))]
        fair = sizes[left].sum() / (count - label)
        taken = 1 + int(np.abs(np.cumsum(sizes[near]) - fair).argmin())
        taken = len(near) if label == count - 1 else min(max(taken, 2), len(near))
        region[near[:taken]], left = label, near[taken:]
        if not len(left):
            break
    return region


def _lessons(
    school: School, plan: Individual, iterations: float, heat: tuple[float, float]
) -> list[Lesson]:
    problem, visits = school.problem, plan.visits
    region = _partition(school, plan)
    count = region.max() + 1
    # A site that no trip visits belongs to the nearest region.
    owner = region[np.where(plan.opened, problem.round_trips, np.inf).argmin(axis=1)]
    owner[visits["site"]] = region[visits["depot"]]
    spare = problem.fleet - problem.in_use(visits)
    aims = school.aims.steady(school.objective, school.best)
    lessons = []
    for label, turn in enumerate(school.rng.permutation(count)):
        pupil = Individual(region == label, visits, plan.amounts, plan.prices)
        pupil.keep(region[visits["depot"]] == label)
        pupil.fleet = problem.in_use(pupil.visits) + (spare + turn) // count
        effort = iterations * len(pupil.visits) / max(1, len(visits)) + 1
        demand = problem.demand * (owner == label)[:, None]
        lessons.append(school.lesson(pupil, effort, heat, **aims, demand=demand))
    return lessons
