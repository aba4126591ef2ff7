"""`ga` for two echelons: successive halving over stations and upper tours, then breeding."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from deap import tools

from emlrp.families.echelons.breeding import EchelonBreeder
from emlrp.families.echelons.data import EchelonData, EchelonPlan, Tour, plan_of
from emlrp.families.echelons.evaluation import HOT, Evaluator, TwoEchelonSolution
from emlrp.families.echelons.station_selection import Proposal, StationSelector
from emlrp.families.echelons.upper import Upper
from emlrp.model import Model
from emlrp.objective import Objective
from emlrp.solvers.ga import Genetic
from emlrp.solvers.ga.context import search_context
from emlrp.solvers.ga.driver import LARGEST_POPULATION, SMALLEST_POPULATION, successive_halving
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.population import PLACES
from emlrp.solvers.ga.problem import Problem
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run

_FOLLOWING = 0.25  # the share of the budget that a bilevel follower has at the end
_BREEDING = 150_000  # more iterations than routes alone get, when no limit is given
_UNPROVED = "The local routes are the cheapest found for their supplies, but not proved so."
_WARM = 0.4, 0.04  # first and last temperatures
_LONGEST = 12_000  # iterations for each site, in one run
_PROPOSING, _HALVING, _INITIAL = 0.08, 0.3, 0.25  # shares of the budget that is left


def search(
    settings: Genetic, data: EchelonData, run: Run, start: EchelonPlan | None
) -> ModelOutcome:
    """Run the genetic algorithm on a two-echelon case without scenarios."""
    goal, depots = Objective(cost=1) if data.bilevel else data.objective, data.local.depots
    usable = replace(depots, locked_closed=~data.supplied & ~depots.locked_open)
    problem = Problem(Model(replace(data.local, depots=usable), goal))
    with search_context(problem, goal, run) as context:
        context.budget.patience += _BREEDING
        upper = Upper(data, run)
        upper.must_stop = context.budget.ended
        evaluator, selector = Evaluator(upper, context), StationSelector(upper, context)
        breeder = EchelonBreeder(settings, evaluator, selector)
        ranked = _halve_proposals(evaluator, selector, settings.depot_sets, start)
        population: list[Any] = _initial_population(evaluator, ranked, settings.population)
        context.history.record(population[: settings.population])
        size = settings.population or max(SMALLEST_POPULATION, len(population) - 2)
        breeder.evolve(population, size, 1 - _FOLLOWING * data.bilevel)
        best, budget = evaluator.best, context.budget
        if best and data.bilevel:
            best = evaluator.reoptimise_follower(
                best, min(budget.left(), _LONGEST * evaluator.sites * budget.width)
            )
    unsolved = "The search found no plan that keeps every rule, but did not prove that none exists."
    return ModelOutcome(
        status="feasible",
        stopped_by=context.budget.ended() or "no_improvement",
        plan=None if best is None else plan_of(data, best.tours, best.local_tours()),
        stats=context.history.stats(),
        notes=(unsolved,) if best is None else (_UNPROVED,) * data.bilevel,
    )


def _halve_proposals(
    evaluator: Evaluator, selector: StationSelector, most: int, start: EchelonPlan | None
) -> list[TwoEchelonSolution]:
    """Return a plan for each proposal of stations, best first, by successive halving."""
    budget, sites, sets = evaluator.context.budget, evaluator.sites, selector.station_sets()
    # Overloads priced out of reach give a first plan at once, and a first measure of speed.
    first = (
        _given(evaluator, start) if start else _unrouted(evaluator, selector.proposals(sets[0])[0])
    )
    known = evaluator.improve([first], min(budget.left() // 20, 2000), _WARM, pressure=1e4)
    count = int(np.clip(_HALVING * budget.left() / (60 * sites), 1, most))
    entrants = [_unrouted(evaluator, proposal) for proposal in _entrants(selector, sets, count)]

    def improve(
        plans: list[TwoEchelonSolution], iterations: float, _: int
    ) -> list[TwoEchelonSolution]:
        improved = evaluator.improve(plans, iterations, _WARM)
        return list(tools.selBest(improved, count, fit_attr="penalised"))

    ranked = successive_halving(
        budget,
        entrants,
        improve,
        lambda leaders, _: [_resumed(evaluator, plan) for plan in leaders],
        share=_HALVING,
        first_round=150 * sites,
        finalists=2,
    )
    return known + ranked if start or not ranked else ranked


def _initial_population(
    evaluator: Evaluator, ranked: list[TwoEchelonSolution], size: int | None
) -> list[TwoEchelonSolution]:
    """Anneal the best plans from hot, `size` times or as often as the budget allows."""
    budget = evaluator.context.budget
    if budget.ended():
        return ranked[:2]
    effort, width = _INITIAL * budget.left(), budget.width if budget.by_clock else 1
    affordable = width * int(effort / (600 * evaluator.sites * width))
    count = size or max(width, min(LARGEST_POPULATION, affordable))
    places = (PLACES[k % len(PLACES)] % len(ranked) for k in range(count))
    initials = [_resumed(evaluator, ranked[place]) for place in places]
    return (
        evaluator.improve(initials, min(effort / count, _LONGEST * evaluator.sites), HOT)
        + ranked[:2]
    )


def _entrants(selector: StationSelector, sets: list[np.ndarray], count: int) -> list[Proposal]:
    """Alternate the best proposals by estimate with the best one for each set of stations."""
    budget, by_set = selector.context.budget, list[list[Proposal]]()
    progress = budget.progress(_PROPOSING)
    for opened in sets[: 2 * count]:
        if not by_set or not (budget.ended() or progress() >= 1):
            by_set.append(selector.proposals(opened))
    estimated = sorted((p for own in by_set for p in own), key=lambda p: p.estimate)
    turns = [p for pair in zip(estimated, (own[0] for own in by_set)) for p in pair] + estimated
    return list({id(proposal): proposal for proposal in turns}.values())[:count]


def _unrouted(evaluator: Evaluator, proposal: Proposal) -> TwoEchelonSolution:
    local = Individual.empty(proposal.opened, len(evaluator.data.local.items))
    return TwoEchelonSolution.of(
        local, proposal.tours, evaluator.rooms(proposal.tours, proposal.load)
    )


def _given(evaluator: Evaluator, plan: EchelonPlan) -> TwoEchelonSolution:
    fleet, depots = evaluator.data.instance.vehicles, evaluator.data.instance.depots.index
    tours = tuple(
        Tour(fleet.row_of(r.vehicle) or 0, depots[r.depot], tuple(depots[s.site] for s in r.stops))
        for r in plan.supply
    )
    local = Individual.from_plan(evaluator.data.local, plan)
    return TwoEchelonSolution.of(local, tours, evaluator.load(local))


def _resumed(evaluator: Evaluator, solution: TwoEchelonSolution) -> TwoEchelonSolution:
    """Return the plan where its annealing ended, with the vehicles' spare room shared anew."""
    initial = copy.deepcopy(solution.last)
    assert isinstance(initial, TwoEchelonSolution)
    if not evaluator.data.bilevel:
        initial.room = evaluator.rooms(initial.tours, evaluator.load(initial))
    return initial
