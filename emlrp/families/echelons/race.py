"""The first generations: successive halving among proposals of stations and upper tours."""

import copy
import math

import numpy as np
from deap import tools

from emlrp.families.echelons.chain import HOT, Chain, Tutor
from emlrp.families.echelons.plan import EchelonPlan, Tour
from emlrp.families.echelons.scouting import Proposal, Scout
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.population import PLACES

_WARM = 0.4, 0.04  # first and last temperatures
LONGEST = 12_000  # iterations for each site, in one run
_SCOUTING, _RACING, _FOUNDING = 0.08, 0.3, 0.25  # shares of the budget that is left


def race(tutor: Tutor, scout: Scout, most: int, start: EchelonPlan | None) -> list[Chain]:
    """Ever fewer proposals get ever longer runs. The most promising plan comes first."""
    budget, sites, sets = tutor.context.budget, tutor.sites, scout.station_sets()
    # Overloads priced out of reach give a first plan at once, and a first measure of speed.
    first = _given(tutor, start) if start else _newcomer(tutor, scout.proposals(sets[0])[0])
    ranked = known = tutor.improve([first], min(budget.left() // 20, 2000), _WARM, pressure=1e4)
    count = int(np.clip(_RACING * budget.left() / (60 * sites), 1, most))
    racing = [_newcomer(tutor, proposal) for proposal in _entrants(scout, sets, count)]
    rounds, behind = max(1, math.ceil(math.log(len(racing) / 2, 3)) + 1), list[Chain]()
    for done in range(rounds):
        if budget.ended():
            break
        share = _RACING / (rounds - _RACING * done)
        each = min(share * budget.left() / len(racing), 150 * 3**done * sites)
        ranked = tools.selBest(tutor.improve(racing, each, _WARM), count, fit_attr="penalised")
        kept = max(2, math.ceil(len(ranked) / 3))
        behind, ranked = ranked[kept:] + behind, ranked[:kept]
        racing = [_resumed(tutor, chain) for chain in ranked]
    return (known if start else []) + ranked + behind


def founders(tutor: Tutor, ranked: list[Chain], most: int) -> list[Chain]:
    """Anneal the race's leaders from hot, as many times as the budget allows."""
    budget = tutor.context.budget
    if budget.ended():
        return ranked[:2]
    effort, width = _FOUNDING * budget.left(), budget.width if budget.by_clock else 1
    count = max(width, min(most, width * int(effort / (600 * tutor.sites * width))))
    places = (PLACES[k % len(PLACES)] % len(ranked) for k in range(count))
    initials = [_resumed(tutor, ranked[place]) for place in places]
    return tutor.improve(initials, min(effort / count, LONGEST * tutor.sites), HOT) + ranked[:2]


def _entrants(scout: Scout, sets: list[np.ndarray], count: int) -> list[Proposal]:
    """The estimate misjudges travel, so each set's own best proposal takes turns with it."""
    budget, by_set = scout.context.budget, list[list[Proposal]]()
    progress = budget.progress(_SCOUTING)
    for opened in sets[: 2 * count]:
        if not by_set or not (budget.ended() or progress() >= 1):
            by_set.append(scout.proposals(opened))
    estimated = sorted((p for own in by_set for p in own), key=lambda p: p.estimate)
    turns = [p for pair in zip(estimated, (own[0] for own in by_set)) for p in pair] + estimated
    return list({id(proposal): proposal for proposal in turns}.values())[:count]


def _newcomer(tutor: Tutor, proposal: Proposal) -> Chain:
    local = Individual.empty(proposal.opened, len(tutor.terms.local.items))
    return Chain.of(local, proposal.tours, tutor.rooms(proposal.tours, proposal.load))


def _given(tutor: Tutor, plan: EchelonPlan) -> Chain:
    fleet, depots = tutor.terms.instance.vehicles, tutor.terms.instance.depots.index
    tours = tuple(
        Tour(fleet.row_of(r.vehicle) or 0, depots[r.depot], tuple(depots[s.site] for s in r.stops))
        for r in plan.supply
    )
    local = Individual.from_plan(tutor.terms.local, plan)
    return Chain.of(local, tours, tutor.load(local))


def _resumed(tutor: Tutor, chain: Chain) -> Chain:
    """From where its annealing ended, with the vehicles' spare room shared anew."""
    initial = copy.deepcopy(chain.last)
    assert isinstance(initial, Chain)
    if not tutor.terms.bilevel:
        initial.room = tutor.rooms(initial.tours, tutor.load(initial))
    return initial
