"""The first generations: successive halving over sets of depots."""

from deap import tools

from emlrp.search.state import Array
from emlrp.solvers.ga.annealer import AnnealParams
from emlrp.solvers.ga.context import SearchContext
from emlrp.solvers.ga.driver import successive_halving
from emlrp.solvers.ga.individual import Individual

SHARE = 0.12  # of the budget
HEAT = (0.8, 0.03)
FIRST_ROUND = 70  # iterations for each site
FINALISTS = 3
MARGIN = 0.04


def halve_depot_sets(
    context: SearchContext, sets: list[Array], first: Individual
) -> list[Individual]:
    """Give ever fewer sets ever longer runs, and return a plan for each, most promising first.

    `first` is a plan for the first set.
    """
    budget, sites, items = context.budget, len(context.problem.wanted), first.amounts.shape[1]
    # On very large cases, a short run's noise hides the difference between sets.
    affordable = min(SHARE * budget.left() // (FIRST_ROUND * sites), 1 + 20_000_000 // sites**2)
    entrants = [Individual.empty(opened, items) for opened in sets[: max(1, int(affordable))]]
    if len(entrants) == 1:
        return [first]

    def improve(plans: list[Individual], iterations: float, _: int) -> list[Individual]:
        runs = [first_run(context, plan, iterations) for plan in plans]
        return _ranked(context, context.improve_and_record(runs), iterations)

    def promote(leaders: list[Individual], done: int) -> list[Individual]:
        close = contenders(leaders, MARGIN / (1 + done), context.steering.scarce)
        return [plan.last or plan for plan in close] if len(close) > 1 else []

    return successive_halving(
        budget,
        entrants,
        improve,
        promote,
        share=SHARE,
        first_round=FIRST_ROUND * sites,
        finalists=FINALISTS,
    ) or [first]


def contenders(ranked: list[Individual], margin: float, scarce: bool = False) -> list[Individual]:
    """Leave out plans that are too far behind the leader for that to be bad luck."""
    values = [each.score["shortage"] if scarce else each.penalised.objective for each in ranked]
    limit = values[0] + abs(values[0]) * margin
    return [each for each, value in zip(ranked, values) if value <= limit]


def first_run(
    context: SearchContext, initial: Individual, iterations: float, pressure: float = 1.0
) -> AnnealParams:
    """Return the parameters of a run that does not depend on the best plan."""
    settings = context.steering.at_first(context.objective, initial.opened)
    return context.params(initial, iterations, HEAT, pressure=pressure, **settings)


def first_plan(context: SearchContext, plan: Individual) -> Individual:
    """Complete a plan with overloads priced out of reach, and take a first measure of speed."""
    budget = context.budget
    # Loading the kernel would spoil that measure, so a run with no iterations goes first.
    for iterations in (0, 2000) if budget.by_clock else (min(budget.left() // 20, 2000),):
        plan.prices = None
        (plan,) = context.improve_and_record([first_run(context, plan, iterations, pressure=1e4)])
    plan.prices = plan.last = None
    return plan


def _ranked(context: SearchContext, plans: list[Individual], iterations: float) -> list[Individual]:
    """Blend each run's objective with the estimate, whose weight falls as runs grow longer."""
    weight = (1 + iterations / (50 * len(context.problem.wanted))) ** -0.5
    for individual in plans:
        *earlier, objective, cost = individual.penalised.values
        doubt = weight * min(context.estimated_gap(individual.opened), 0.02)
        individual.penalised.values = (*earlier, objective + abs(objective) * doubt, cost)
    context.history.record(plans)
    return list(tools.selBest(plans, len(plans), fit_attr="penalised"))
