"""The first generations: successive halving among proposals of stations and upper tours."""

import copy

import numpy as np
from deap import tools

from emlrp.families.echelons.chain import HOT, Chain, Evaluator
from emlrp.families.echelons.data import EchelonPlan, Tour
from emlrp.families.echelons.scouting import Proposal, StationSelector
from emlrp.solvers.ga.driver import LARGEST_POPULATION, successive_halving
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.population import PLACES

_WARM = 0.4, 0.04  # first and last temperatures
LONGEST = 12_000  # iterations for each site, in one run
_SCOUTING, _RACING, _FOUNDING = 0.08, 0.3, 0.25  # shares of the budget that is left


def race(
    evaluator: Evaluator, selector: StationSelector, most: int, start: EchelonPlan | None
) -> list[Chain]:
    """Ever fewer proposals get ever longer runs. The most promising plan comes first."""
    budget, sites, sets = evaluator.context.budget, evaluator.sites, selector.station_sets()
    # Overloads priced out of reach give a first plan at once, and a first measure of speed.
    first = (
        _given(evaluator, start) if start else _newcomer(evaluator, selector.proposals(sets[0])[0])
    )
    known = evaluator.improve([first], min(budget.left() // 20, 2000), _WARM, pressure=1e4)
    count = int(np.clip(_RACING * budget.left() / (60 * sites), 1, most))
    racing = [_newcomer(evaluator, proposal) for proposal in _entrants(selector, sets, count)]

    def improve(plans: list[Chain], iterations: float, _: int) -> list[Chain]:
        improved = evaluator.improve(plans, iterations, _WARM)
        return list(tools.selBest(improved, count, fit_attr="penalised"))

    ranked = successive_halving(
        budget,
        racing,
        improve,
        lambda leaders, _: [_resumed(evaluator, plan) for plan in leaders],
        share=_RACING,
        first_round=150 * sites,
        finalists=2,
    )
    return known + ranked if start or not ranked else ranked


def founders(evaluator: Evaluator, ranked: list[Chain], size: int | None) -> list[Chain]:
    """Anneal the race's leaders from hot, as many times as the budget allows."""
    budget = evaluator.context.budget
    if budget.ended():
        return ranked[:2]
    effort, width = _FOUNDING * budget.left(), budget.width if budget.by_clock else 1
    affordable = width * int(effort / (600 * evaluator.sites * width))
    count = size or max(width, min(LARGEST_POPULATION, affordable))
    places = (PLACES[k % len(PLACES)] % len(ranked) for k in range(count))
    initials = [_resumed(evaluator, ranked[place]) for place in places]
    return (
        evaluator.improve(initials, min(effort / count, LONGEST * evaluator.sites), HOT)
        + ranked[:2]
    )


def _entrants(selector: StationSelector, sets: list[np.ndarray], count: int) -> list[Proposal]:
    """The estimate misjudges travel, so each set's own best proposal takes turns with it."""
    budget, by_set = selector.context.budget, list[list[Proposal]]()
    progress = budget.progress(_SCOUTING)
    for opened in sets[: 2 * count]:
        if not by_set or not (budget.ended() or progress() >= 1):
            by_set.append(selector.proposals(opened))
    estimated = sorted((p for own in by_set for p in own), key=lambda p: p.estimate)
    turns = [p for pair in zip(estimated, (own[0] for own in by_set)) for p in pair] + estimated
    return list({id(proposal): proposal for proposal in turns}.values())[:count]


def _newcomer(evaluator: Evaluator, proposal: Proposal) -> Chain:
    local = Individual.empty(proposal.opened, len(evaluator.data.local.items))
    return Chain.of(local, proposal.tours, evaluator.rooms(proposal.tours, proposal.load))


def _given(evaluator: Evaluator, plan: EchelonPlan) -> Chain:
    fleet, depots = evaluator.data.instance.vehicles, evaluator.data.instance.depots.index
    tours = tuple(
        Tour(fleet.row_of(r.vehicle) or 0, depots[r.depot], tuple(depots[s.site] for s in r.stops))
        for r in plan.supply
    )
    local = Individual.from_plan(evaluator.data.local, plan)
    return Chain.of(local, tours, evaluator.load(local))


def _resumed(evaluator: Evaluator, chain: Chain) -> Chain:
    """From where its annealing ended, with the vehicles' spare room shared anew."""
    initial = copy.deepcopy(chain.last)
    assert isinstance(initial, Chain)
    if not evaluator.data.bilevel:
        initial.room = evaluator.rooms(initial.tours, evaluator.load(initial))
    return initial
