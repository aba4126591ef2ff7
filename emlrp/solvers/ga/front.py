"""The trade-off between cost and total arrival time, by NSGA-II."""

from dataclasses import replace
from functools import partial

import numpy as np
from deap import base, tools

from emlrp.model import Model
from emlrp.objective import Objective
from emlrp.plan import Plan
from emlrp.solvers.ga import Genetic
from emlrp.solvers.ga.breeding import Breeder
from emlrp.solvers.ga.context import SearchContext, search_context
from emlrp.solvers.ga.evolution import evolve
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.problem import Problem
from emlrp.solvers.run import Run, share_of

POPULATION = 40
ENDS = (Objective(arrival=1), Objective(cost=1))
END_SHARE = 0.2  # of the budget, for each end of the front


class TradeOff(base.Fitness):
    weights = (-1.0, -1.0)


def search_front(model: Model, run: Run) -> list[Plan]:
    """Plans that no other found beats on both totals, all with the least shortage found."""
    problem, settings = Problem(model), Genetic()
    found: list[Individual] = []
    spent = 0
    for objective in ENDS:
        part = share_of(run, END_SHARE).with_iterations(END_SHARE)
        with search_context(problem, objective, part) as context:
            evolve(settings, context, found[0] if found else None)
        found.append(context.best)
        spent += context.budget.spent

    rest = run if run.iterations is None else replace(run, iterations=run.iterations - spent)
    with search_context(problem, ENDS[0], rest) as context:
        context.hall_of_fame.update([max(found, key=_shortage)])
        breeder = Breeder(settings, context)
        breeder.toolbox.register("select", tools.selRandom)
        front = tools.ParetoFront(similar=lambda one, other: one.fitness == other.fitness)
        population = _absorb(context, front, [], found)
        while population and context.budget.left() and not context.budget.ended():
            runs = breeder.runs(*breeder.breed(population), partial(_slope, context, front))
            population = _absorb(context, front, population, context.improve(runs))
    return [context.plan_of(individual) for individual in front]


def _shortage(individual: Individual) -> tuple[float, ...]:
    """Higher is better. Shortage comes before both totals."""
    return tuple(individual.penalised.wvalues[:-2])


def _absorb(
    context: SearchContext,
    front: tools.ParetoFront,
    population: list[Individual],
    new: list[Individual],
) -> list[Individual]:
    """Add to the front, and choose the next population."""
    leader = max(new, key=_shortage)
    if _shortage(leader) > _shortage(context.best):
        context.hall_of_fame.clear()
        context.hall_of_fame.update([leader])
        front.clear()
        population = []
    equal = [i for i in new if _shortage(i) == _shortage(context.best) and context.is_feasible(i)]
    points = [replace(i, fitness=TradeOff(_totals(i))) for i in equal]
    front.update(points)
    distinct = {point.fitness.values: point for point in population + points}
    return list(tools.selNSGA2(list(distinct.values()), POPULATION))


def _totals(individual: Individual) -> tuple[float, ...]:
    return tuple(float(f"{individual.score[total]:.9g}") for total in ("cost", "arrival"))


def _slope(context: SearchContext, front: tools.ParetoFront, child: Individual) -> Objective:
    """Weights that trade the totals at about the front's own rate near the child's parent."""
    cost, arrival = np.array([point.fitness.values for point in front]).T
    at = int(np.abs(cost - child.score["cost"]).argmin())
    reach = int(context.rng.geometric(0.3))
    low, high = max(0, at - reach), min(len(cost) - 1, at + reach)
    rate = (cost[0] or 1) / (arrival[0] or 1)
    if low < high:
        rate = (cost[high] - cost[low]) / (arrival[low] - arrival[high])
    return Objective(cost=1, arrival=rate * np.exp(context.rng.normal()))
