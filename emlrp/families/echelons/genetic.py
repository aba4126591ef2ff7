"""`ga` for two echelons: successive halving over stations and upper tours, then breeding."""

import copy
import math
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from deap import tools

from emlrp.families.echelons.data import EchelonData, EchelonPlan, Tour, plan_of
from emlrp.families.echelons.evaluation import HOT, Evaluator, TwoEchelonSolution
from emlrp.families.echelons.station_selection import Proposal, StationSelector
from emlrp.families.echelons.upper import Upper
from emlrp.instance.parts import Floats, Ints
from emlrp.model import Model
from emlrp.objective import Objective
from emlrp.solvers.ga import Genetic
from emlrp.solvers.ga.breeding import OFFSPRING, Breeder
from emlrp.solvers.ga.context import search_context
from emlrp.solvers.ga.driver import (
    LARGEST_POPULATION,
    SMALLEST_POPULATION,
    StallRule,
    successive_halving,
)
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.population import PLACES
from emlrp.solvers.ga.problem import Problem
from emlrp.solvers.ga.variation import other_depots, relocate, retire_vehicle
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run

if TYPE_CHECKING:
    from emlrp.solvers.ga import Genetic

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
    # Prohibitive penalties on overloads give a first plan at once, and a measure of speed.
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
        if evaluator.data.timed:
            improved = _repaired(evaluator, improved, iterations / 3)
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


def _repaired(
    evaluator: Evaluator, plans: list[TwoEchelonSolution], iterations: float
) -> list[TwoEchelonSolution]:
    """Anneal each infeasible plan again with prohibitive penalties, and keep it if that helps.

    A short run can end before the penalty on lateness has risen enough to give a plan in time.
    """
    places = [k for k, plan in enumerate(plans) if not plan.feasible]
    if not places or evaluator.context.budget.ended():
        return plans
    initials, kept = [_resumed(evaluator, plans[k]) for k in places], list(plans)
    for k, plan in zip(places, evaluator.improve(initials, iterations, _WARM, pressure=1e4)):
        if plan.feasible:
            kept[k] = plan
    return kept


def _initial_population(
    evaluator: Evaluator, ranked: list[TwoEchelonSolution], size: int | None
) -> list[TwoEchelonSolution]:
    """Anneal the best plans from a high temperature, `size` times or as the budget allows."""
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


_MILD = 0.2, 0.02  # a child's first and last temperature
_VARIETY = 0.15  # how much survivors must differ, as a share of what routing asks
# Shares of the offspring.
_RETIRING = 0.14  # of those not mutated: they do without one vehicle
_OTHER_TOURS = 0.05  # keep the stations, and get other upper tours
_SHIFTING = 0.3  # move load between stations
_SHARING_SPARE = 0.3  # each station is promised all of its vehicle's spare room
_UNBOUND = 0.15  # the tours set no joint limit, and are fitted afterwards
_STEERED = 0.25  # get new supplies, if transfer costs differ, since annealing ignores those
_STEERED_BILEVEL = 0.7  # get new supplies, under bilevel
# Supplies that have been tried are drawn again, with ever more sites moved.
_ATTEMPTS, _ATTEMPTS_PER_MOVE = 20, 5


class EchelonBreeder(Breeder):
    """After crossover or mutation, a child gets upper tours and a supply for each station."""

    def __init__(
        self, settings: "Genetic", evaluator: Evaluator, selector: StationSelector
    ) -> None:
        super().__init__(settings, evaluator.context)
        self.evaluator, self.selector, self.data = evaluator, selector, evaluator.data
        idle_limit = math.inf if self.data.bilevel else 5000 * (self.sites + 2) ** 2
        self.stall = StallRule(idle_limit, idle_share=0)
        uneven = len(np.unique(self.data.transfer_cost[self.data.supplied])) > 1
        self.steered = _STEERED_BILEVEL if self.data.bilevel else _STEERED * uneven
        self.supplies_tried: set[bytes] = set()

    @property
    def improved_at(self) -> int:
        return self.evaluator.improved_at

    def offspring_count(self) -> int:
        return self.budget.width * math.ceil(OFFSPRING / self.budget.width)

    def improve(self, children: list[Any], mutated: bool) -> list[Any]:
        # A leader gains more from many choices than from long annealing of a few sites' routes.
        per_site = min(100, 10 * self.sites) if self.data.bilevel else 100
        each = min(per_site * np.clip(self.sites, 2, 200), self.budget.left() / len(children) + 1)
        return self.evaluator.improve(children, each, _MILD)

    def survive(self, candidates: list[Individual], size: int, variety: float) -> list[Individual]:
        return super().survive(candidates, size, _VARIETY * variety)

    def mutate(self, child: Individual) -> None:
        estimator = self.context.estimator
        opened = other_depots(estimator, self.rng, child.opened, estimator.free)
        if opened is not None:
            relocate(estimator, child, opened)

    def vary(self, child: Individual, donor: Individual | None, mutating: bool) -> None:
        assert isinstance(child, TwoEchelonSolution)
        rng, opened, load = self.rng, child.opened, self.evaluator.load(child)
        if rng.random() < self.steered and self._steer(child):
            return
        if not mutating and rng.random() < _RETIRING:
            retire_vehicle(self.context.problem, rng, child)
        else:
            super().vary(child, donor, mutating)
        if (child.opened != opened).any() or rng.random() < _OTHER_TOURS:
            proposals = self.selector.proposals(child.opened)
            proposal = proposals[min(rng.geometric(0.6), len(proposals)) - 1]
            child.tours, load = proposal.tours, proposal.load
        elif rng.random() < _SHIFTING and np.count_nonzero(load) > 1:
            self._shift(load)
        shares = None if rng.random() < _SHARING_SPARE else rng.exponential(size=len(load)) ** 2
        child.room, child.changed = self.evaluator.rooms(child.tours, load, shares), None
        if not self.data.bilevel and rng.random() < _UNBOUND:
            child.room = self._alone(child)

    def _alone(self, child: TwoEchelonSolution) -> Floats:
        """Return what each station could ship if it had its upper vehicle to itself."""
        upper, room = self.evaluator.upper, np.zeros(len(child.opened))
        for tour in child.tours:
            room[list(tour.stops)] = upper.fleet.capacity[tour.row]
        return np.minimum(room, upper.capacity)

    def _shift(self, load: Floats) -> None:
        giver, taker = self.rng.choice(np.flatnonzero(load), 2, replace=False)
        moved = min(load[giver], self.rng.choice(self.data.weight, self.rng.integers(1, 4)).sum())
        load[[giver, taker]] += -moved, moved

    def _steer(self, child: TwoEchelonSolution) -> bool:
        """Send a few sites' goods to other stations, and send no station more than it needs."""
        rng, data, visits = self.rng, self.data, child.visits
        if not len(visits):
            return False
        for attempt in range(_ATTEMPTS):
            home = self._reassigned(visits, rng.geometric(0.5) + attempt // _ATTEMPTS_PER_MOVE)
            needs = self.evaluator.needs(visits["site"], home)
            if (supplies := needs.load.tobytes()) not in self.supplies_tried:
                break
        self.supplies_tried.add(supplies)
        opened = (needs.priority > 0) | data.local.depots.locked_open
        tours, faults = self.evaluator.upper.fitted(child.tours, np.unique(home).tolist(), needs)
        if faults or (needs.load > data.local.depots.capacity).any():
            return False
        child.opened, child.tours, child.room, child.changed = opened, tours, needs.load, None
        child.steered = True
        child.keep(home == visits["depot"])
        return True

    def _reassigned(self, visits: np.ndarray, count: int) -> Ints:
        """Return each visit's station, after `count` visits draw one at random, nearer likelier."""
        moved, home = self.rng.permutation(len(visits))[:count], visits["depot"].copy()
        stations = np.flatnonzero(self.data.supplied)
        near = self.evaluator.context.problem.round_trips[visits["site"][moved]][
            :, stations
        ].argsort()
        ranks = np.minimum(self.rng.geometric(0.45, len(moved)), len(stations)) - 1
        home[moved] = stations[near[np.arange(len(moved)), ranks]]
        return home
