"""The first generations: successive halving over sets of depots."""

import math

from deap import tools

from emlrp.solvers.ga.education import Lesson
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.school import School
from emlrp.solvers.ga.tuning import P


def race(school: School, most_sets: int, start: Individual | None) -> list[Individual]:
    """Ever fewer sets get ever longer lessons. Returns a plan for each, most promising first."""
    budget, sites = school.budget, len(school.problem.wanted)
    pupils = [
        Individual.empty(opened, len(school.problem.case.items)) for opened in school.depot_sets()
    ]

    def lesson(pupil: Individual, iterations: float, pressure: float = 1.0) -> Lesson:
        aims = school.aims.at_first(school.objective, pupil.opened)
        return school.lesson(pupil, iterations, (P["rhot"], P["rcold"]), pressure=pressure, **aims)

    # Overloads priced out of reach give a first plan at once, and a first measure of speed.
    first = min(budget.left() // 20, 2000)
    given = school.graduate([lesson(start, first, 1e4)]) if start else []
    ranked = school.graduate([lesson(pupils[0], first, 1e4)])

    # On very large cases, a short lesson's noise hides the difference between sets.
    affordable = min(int(P["race"] * budget.left() / (60 * sites)), 4 + 20_000_000 // sites**2)
    pupils = pupils[: max(1, min(most_sets, affordable))]
    rounds = 1 + max(0, math.ceil(math.log(len(pupils) / P["keep"], P["cut"]) - 1e-9))
    behind: list[Individual] = []
    for done in range(rounds):
        if budget.ended():
            break
        share = P["race"] / (rounds - P["race"] * done)
        each = min(share * budget.left() / len(pupils), P["rs"] * 3**done * sites)
        behind = ranked[len(pupils) :] + behind
        ranked = school.graduate([lesson(pupil, each) for pupil in pupils])
        for individual in ranked:
            # A short lesson is a noisy witness, so the estimate has a say that fades.
            *shortage, objective, cost = individual.promise.values
            doubt = (
                P["prior"]
                * min(school.handicap(individual.opened), 0.02)
                * (50 * sites / (each + 50 * sites)) ** 0.5
            )
            individual.promise.values = (*shortage, objective * (1 + doubt), cost)
        ranked = tools.selBest(ranked, len(ranked), fit_attr="promise")
        school.log(ranked)
        kept = max(P["keep"], math.ceil(len(ranked) / P["cut"]))
        leaders = contenders(ranked[:kept], P["rmargin"] / (1 + done))
        if len(leaders) == 1:
            break
        pupils = [individual.last or individual for individual in leaders]
    return tools.selBest(given + ranked, len(ranked) + 1, fit_attr="promise") + behind


def contenders(ranked: list[Individual], margin: float) -> list[Individual]:
    """Leave out plans whose objective is too far behind the leader's to be bad luck."""
    limit = ranked[0].promise.values[3] * (1 + margin)
    return [individual for individual in ranked if individual.promise.values[3] <= limit]
