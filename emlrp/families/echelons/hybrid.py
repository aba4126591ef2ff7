"""The hybrid genetic algorithm: race stations and upper tours on the true total, then breed."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.families.base.family import Found
from emlrp.families.echelons.breeding import Breeder
from emlrp.families.echelons.chain import Evaluator
from emlrp.families.echelons.plan import EchelonPlan, plan_of
from emlrp.families.echelons.race import LONGEST, founders, race
from emlrp.families.echelons.scouting import StationSelector
from emlrp.families.echelons.terms import Terms
from emlrp.families.echelons.upper import Upper
from emlrp.model import Model
from emlrp.objective import Objective
from emlrp.solvers.ga.context import search_context
from emlrp.solvers.ga.population import survivors
from emlrp.solvers.ga.problem import Problem
from emlrp.solvers.run import Run

_FOLLOWING = 0.25  # the share of the budget that a bilevel follower has at the end
_BREEDING = 150_000  # more iterations than routes alone get, when no limit is given
_MILD = 0.2, 0.02  # an offspring's first and last temperature
_APART = 0.15  # the share of legs in which plans must differ at first
_UNPROVED = "The local routes are the cheapest found for their supplies, but not proved so."


def search(settings: Any, terms: Terms, run: Run, start: EchelonPlan | None) -> Found:
    """`settings` are those of `ga`."""
    goal, depots = Objective(cost=1) if terms.bilevel else terms.objective, terms.local.depots
    usable = replace(depots, locked_closed=~terms.supplied & ~depots.locked_open)
    problem = Problem(Model(replace(terms.local, depots=usable), goal))
    with search_context(problem, goal, run) as context:
        context.budget.patience += _BREEDING
        upper = Upper(terms, run)
        evaluator, selector = Evaluator(upper, context), StationSelector(upper, context)
        ranked = race(evaluator, selector, settings.depot_sets, start)
        population = founders(evaluator, ranked, settings.population)
        generations = _evolve(Breeder(settings, evaluator, selector), population)
        best, budget = evaluator.best, context.budget
        if best and terms.bilevel:
            best = evaluator.answered(
                best, min(budget.left(), LONGEST * evaluator.sites * budget.width)
            )
    unsolved = "The search found no plan that keeps every rule, but did not prove that none exists."
    return Found(
        status="feasible",
        stopped_by=context.budget.ended() or "no_improvement",
        plan=None if best is None else plan_of(terms, best.tours, best.local_tours()),
        stats={"iterations": context.budget.spent, "generations": generations},
        notes=(unsolved,) if best is None else (_UNPROVED,) * terms.bilevel,
    )


def _evolve(breeder: Breeder, population: list[Any]) -> int:
    evaluator, budget = breeder.evaluator, breeder.evaluator.context.budget
    size, litter = max(4, len(population) - 2), budget.width * math.ceil(4 / budget.width)
    progress, generations = budget.progress(1 - _FOLLOWING * evaluator.terms.bilevel), 0
    stalls = budget.by_clock and not evaluator.terms.bilevel
    patience = 5000 * (evaluator.sites + 2) ** 2 if stalls else math.inf
    # A leader gains more from many choices than from long annealing of a few sites' routes.
    per_site = min(100, 10 * evaluator.sites) if evaluator.terms.bilevel else 100
    while progress() < 1 and not budget.ended() and budget.spent - evaluator.improved_at < patience:
        each = min(per_site * np.clip(evaluator.sites, 2, 200), budget.left() / litter + 1)
        brood = evaluator.improve([breeder.child(population) for _ in range(litter)], each, _MILD)
        population = survivors(population + brood, size, _APART * max(0.0, 1 - progress()))
        generations += 1
    return generations
