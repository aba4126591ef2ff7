"""The hybrid genetic algorithm: race stations and upper tours on the true total, then breed."""

from dataclasses import replace
from typing import Any

from emlrp.families.echelons.breeding import EchelonBreeder
from emlrp.families.echelons.chain import Evaluator
from emlrp.families.echelons.data import EchelonData, EchelonPlan, plan_of
from emlrp.families.echelons.race import LONGEST, founders, race
from emlrp.families.echelons.scouting import StationSelector
from emlrp.families.echelons.upper import Upper
from emlrp.model import Model
from emlrp.objective import Objective
from emlrp.solvers.ga.context import search_context
from emlrp.solvers.ga.driver import SMALLEST_POPULATION
from emlrp.solvers.ga.problem import Problem
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run

_FOLLOWING = 0.25  # the share of the budget that a bilevel follower has at the end
_BREEDING = 150_000  # more iterations than routes alone get, when no limit is given
_UNPROVED = "The local routes are the cheapest found for their supplies, but not proved so."


def search(settings: Any, data: EchelonData, run: Run, start: EchelonPlan | None) -> ModelOutcome:
    """`settings` are those of `ga`."""
    goal, depots = Objective(cost=1) if data.bilevel else data.objective, data.local.depots
    usable = replace(depots, locked_closed=~data.supplied & ~depots.locked_open)
    problem = Problem(Model(replace(data.local, depots=usable), goal))
    with search_context(problem, goal, run) as context:
        context.budget.patience += _BREEDING
        upper = Upper(data, run)
        upper.must_stop = context.budget.ended
        evaluator, selector = Evaluator(upper, context), StationSelector(upper, context)
        breeder = EchelonBreeder(settings, evaluator, selector)
        ranked = race(evaluator, selector, settings.depot_sets, start)
        population: list[Any] = founders(evaluator, ranked, settings.population)
        size = settings.population or max(SMALLEST_POPULATION, len(population) - 2)
        breeder.evolve(population, size, 1 - _FOLLOWING * data.bilevel)
        best, budget = evaluator.best, context.budget
        if best and data.bilevel:
            best = evaluator.answered(
                best, min(budget.left(), LONGEST * evaluator.sites * budget.width)
            )
    unsolved = "The search found no plan that keeps every rule, but did not prove that none exists."
    return ModelOutcome(
        status="feasible",
        stopped_by=context.budget.ended() or "no_improvement",
        plan=None if best is None else plan_of(data, best.tours, best.local_tours()),
        stats=context.history.stats(),
        notes=(unsolved,) if best is None else (_UNPROVED,) * data.bilevel,
    )
