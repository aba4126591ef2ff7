"""Improves one large plan in regions, each a few neighbouring depots with their vehicles.

Regions share nothing but spare vehicles and unmet demand, which are dealt out beforehand, so they
are annealed side by side and their results simply join.
"""

import copy
from dataclasses import replace

import numpy as np

from emlrp.search.layout import Array
from emlrp.solvers.ga.education import Lesson
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.school import School
from emlrp.solvers.ga.variation import other_depots, relocate

R = dict(size=200, trial=0.35, tsweeps=60, thot=0.25, tcold=0.04, hot=0.3, cold=0.01, rounds=12)


def divisible(school: School, plan: Individual) -> bool:
    """Constraints on visits, the last arrival and trips under way tie the whole plan together."""
    problem = school.problem
    tied = problem.rows.columns or school.objective.latest or problem.case.under_way
    return not tied and len(np.unique(plan.visits["depot"])) >= 4


def refine(school: School, plan: Individual, share: float) -> Individual:
    """Spend a share of what is left: on trying other depots, then on one slow cooling."""
    budget = school.budget
    progress = budget.progress(share)
    while progress() < R["trial"] and not budget.ended():
        plan = _try_depots(school, plan, share * R["trial"] * budget.left())
    for done in range(R["rounds"]):
        if budget.ended():
            break
        span = np.array([done, done + 1]) / R["rounds"]
        hot, cold = R["hot"] * (R["cold"] / R["hot"]) ** span
        iterations = budget.left() * (1 - (1 - share) / (1 - share * min(progress(), 0.999)))
        lessons = _lessons(school, plan, iterations / (R["rounds"] - done), (hot, cold))
        taught = school.teach(lessons)
        if len(taught) == len(lessons):
            school.admit(_joined(taught))
            plan = _joined([region.last or region for region in taught])
    return school.best


def _try_depots(school: School, plan: Individual, most: float) -> Individual:
    """Anneal each region with its own depots and with others, and keep the better."""
    surveyor, ways = school.surveyor, school.problem.case.distance[0]
    iterations = min(R["tsweeps"] * len(plan.visits), most / 2 + 1)
    stays = _lessons(school, plan, iterations, (R["thot"], R["tcold"]))
    open_now = np.flatnonzero(plan.opened)
    nearest = open_now[ways[np.ix_(surveyor.free, open_now)].argmin(axis=1)]
    nearest = np.where(plan.opened[surveyor.free], surveyor.free, nearest)
    moves = []
    for stay in stays:
        among = surveyor.free[stay.pupil.opened[nearest]]
        opened = other_depots(surveyor, school.rng, plan.opened, among)
        pupil = copy.deepcopy(stay.pupil)
        if opened is not None and (opened & ~stay.elsewhere).any():
            relocate(surveyor, pupil, opened & ~stay.elsewhere)
            pupil.changed = None
        moves.append(replace(stay, pupil=pupil, seed=school.seed()))
    taught = school.teach(stays + moves)
    if len(taught) < 2 * len(stays):
        return plan
    chosen, opened = taught[: len(stays)], plan.opened
    for region, moved in enumerate(taught[len(stays) :]):
        trial = (opened & ~chosen[region].opened) | moved.opened
        if _rank(moved) > _rank(chosen[region]) and surveyor.admissible(trial, opened):
            chosen[region], opened = moved, trial
    return school.admit(_joined(chosen))


def _rank(region: Individual) -> tuple[float, ...]:
    broken, missing, _, *totals = region.fitness.wvalues
    return (broken, missing, -round(region.score["deficit"], 6), *totals)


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
    count = width * max(1, round(sizes.sum() / R["size"] / width))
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
    # What a site lacks belongs to a region that visits it, or else to the nearest.
    owner = region[np.where(plan.opened, problem.round_trips, np.inf).argmin(axis=1)]
    owner[visits["site"]] = region[visits["depot"]]
    owner[owner < 0] = 0
    delivered = problem.delivered(visits, plan.amounts)
    unmet = np.where(delivered < problem.demand * (1 - 1e-9), problem.demand - delivered, 0.0)
    spare = problem.fleet - problem.in_use(visits)
    aims = school.aims.steady(school.objective, school.best)
    lessons = []
    for label, turn in enumerate(school.rng.permutation(count)):
        pupil = Individual(region == label, visits, plan.amounts, plan.prices)
        pupil.keep(region[visits["depot"]] == label)
        pupil.fleet = problem.in_use(pupil.visits) + (spare + turn) // count
        own = problem.delivered(pupil.visits, pupil.amounts)
        demand = own + unmet * (owner == label)[:, None]
        if not problem.case.partial:
            demand = problem.demand * (owner == label)[:, None]
        lessons.append(
            school.lesson(
                pupil,
                iterations * len(pupil.visits) / max(1, len(visits)) + 1,
                heat,
                **aims
                | {"floor": np.clip(aims["floor"] - (delivered - own), 0, demand), "goal": np.inf},
                demand=demand,
                elsewhere=plan.opened & (region != label),
            )
        )
    return lessons
