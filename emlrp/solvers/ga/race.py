"""The first generations: successive halving over sets of depots."""

import math

from deap import tools

from emlrp.solvers.ga.education import Lesson
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.school import School

SHARE = 0.12  # of the budget
HEAT = (0.8, 0.03)
FIRST_ROUND = 70  # iterations for each site
CUT = 3  # one set in so many goes on to the next round
FINALISTS = 3
MARGIN = 0.04


def race(school: School, most_sets: int, start: Individual | None) -> list[Individual]:
    """Ever fewer sets get ever longer lessons. Returns a plan for each, most promising first."""
    budget, sites, items = school.budget, len(school.problem.wanted), len(school.problem.case.items)
    pupils = [Individual.empty(opened, items) for opened in school.depot_sets()]
    given = [_first_plan(school, start)] if start else []
    ranked = [_first_plan(school, pupils[0])]
    every_depot = ~school.problem.instance.depots.locked_closed
    lacking = ranked[0].score["missing"] > school.problem.case.crumb or ranked[0].score["broken"]
    if lacking and school.surveyor.admissible(every_depot, pupils[0].opened):
        # The estimate knows nothing of packing or shifts, so its depots may be too few.
        given.append(_first_plan(school, Individual.empty(every_depot, items)))

    # On very large cases, a short lesson's noise hides the difference between sets.
    affordable = min(SHARE * budget.left() // (FIRST_ROUND * sites), 1 + 20_000_000 // sites**2)
    pupils = pupils[: max(1, min(most_sets, int(affordable)))]
    rounds = 1 + max(0, math.ceil(math.log(len(pupils) / FINALISTS, CUT) - 1e-9))
    behind: list[Individual] = []
    for done in range(rounds):
        if budget.ended() or len(pupils) == 1:
            break
        share = SHARE / (rounds - SHARE * done)
        each = min(share * budget.left() / len(pupils), FIRST_ROUND * CUT**done * sites)
        behind = ranked[len(pupils) :] + behind
        ranked = _ranked(school, school.graduate([_lesson(school, p, each) for p in pupils]), each)
        kept = max(FINALISTS, math.ceil(len(ranked) / CUT))
        leaders = contenders(ranked[:kept], MARGIN / (1 + done))
        pupils = [individual.last or individual for individual in leaders]
    return tools.selBest(given + ranked, len(given + ranked), fit_attr="promise") + behind


def contenders(ranked: list[Individual], margin: float) -> list[Individual]:
    """Leave out plans whose objective is too far behind the leader's to be bad luck."""
    limit = ranked[0].promise.values[3] * (1 + margin)
    return [ranked[0], *(other for other in ranked[1:] if other.promise.values[3] <= limit)]


def _lesson(school: School, pupil: Individual, iterations: float, pressure: float = 1.0) -> Lesson:
    aims = school.aims.at_first(school.objective, pupil.opened)
    return school.lesson(pupil, iterations, HEAT, pressure=pressure, **aims)


def _first_plan(school: School, pupil: Individual) -> Individual:
    """Overloads priced out of reach give a legal plan at once, and a first measure of speed."""
    budget, plan = school.budget, pupil
    # Loading the kernel would spoil that measure, so a lesson with no iterations goes first.
    for iterations in (0, 2000) if budget.by_clock else (min(budget.left() // 20, 2000),):
        plan.prices = None
        (plan,) = school.graduate([_lesson(school, plan, iterations, pressure=1e4)])
    plan.prices = plan.last = None
    return plan


def _ranked(school: School, individuals: list[Individual], iterations: float) -> list[Individual]:
    """A short lesson is a noisy witness, so the estimate has a say, which fades in longer ones."""
    say = (1 + iterations / (50 * len(school.problem.wanted))) ** -0.5
    for individual in individuals:
        *shortage, objective, cost = individual.promise.values
        doubt = say * min(school.handicap(individual.opened), 0.02)
        individual.promise.values = (*shortage, objective * (1 + doubt), cost)
    school.log(individuals)
    return list(tools.selBest(individuals, len(individuals), fit_attr="promise"))
