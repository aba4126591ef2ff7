"""Offspring: the routing search's operators, and new tours and shares of them to match."""

import copy
from typing import Any

import numpy as np
from deap import base, tools

from emlrp.families.echelons.chain import Chain, Evaluator
from emlrp.families.echelons.scouting import StationSelector
from emlrp.instance.parts import Floats, Ints
from emlrp.solvers.ga.variation import cross, other_depots, relocate, retire_vehicle
from emlrp.solvers.heuristics.quest import seeded_random

# Shares of the offspring.
_RETIRING = 0.12
_OTHER_TOURS = 0.05  # for the same stations
_SHIFTING = 0.3  # load between stations
_OVERBOOKED = 0.3  # each station is promised all of its vehicle's spare room
_UNBOUND = 0.15  # the tours set no joint limit, and are fitted afterwards
_STEERED = 0.25  # by their supplies, where transfer costs differ: annealing does not see those
_LED = 0.7  # likewise, by a bilevel leader
# Supplies that have been tried are drawn again, with ever more sites moved.
_ATTEMPTS, _ATTEMPTS_PER_MOVE = 20, 5


class Breeder:
    def __init__(self, settings: Any, evaluator: Evaluator, selector: StationSelector) -> None:
        self.settings, self.evaluator, self.selector, self.terms = (
            settings,
            evaluator,
            selector,
            evaluator.terms,
        )
        context = evaluator.context
        self.rng, self.estimator = context.rng, context.estimator
        uneven = len(np.unique(self.terms.transfer_cost[self.terms.supplied])) > 1
        self.steered = _LED if self.terms.bilevel else _STEERED * uneven
        self.supplies_tried: set[bytes] = set()
        self.toolbox = base.Toolbox()
        self.toolbox.register("select", tools.selTournament, tournsize=2)
        self.toolbox.register("mate", cross, context.estimator, self.rng)
        self.toolbox.register("retire", retire_vehicle, context.problem, self.rng)

    def child(self, population: list[Chain]) -> Chain:
        rng = self.rng
        with seeded_random(self.evaluator.context.seed()):
            parent, donor = self.toolbox.select(population, 2)
        child = copy.deepcopy(parent)
        if rng.random() < self.steered and self._steer(child):
            return child
        self._vary(child, population[rng.integers(len(population))] if donor is parent else donor)
        load = self.evaluator.load(parent)
        if (child.opened != parent.opened).any() or rng.random() < _OTHER_TOURS:
            proposals = self.selector.proposals(child.opened)
            proposal = proposals[min(rng.geometric(0.6), len(proposals)) - 1]
            child.tours, load = proposal.tours, proposal.load
        elif rng.random() < _SHIFTING and np.count_nonzero(load) > 1:
            self._shift(load)
        shares = None if rng.random() < _OVERBOOKED else rng.exponential(size=len(load)) ** 2
        child.room, child.changed = self.evaluator.rooms(child.tours, load, shares), None
        if not self.terms.bilevel and rng.random() < _UNBOUND:
            child.room = self._alone(child)
        return child

    def _alone(self, child: Chain) -> Floats:
        """What each station could ship if it had its vehicle to itself."""
        upper, room = self.evaluator.upper, np.zeros(len(child.opened))
        for tour in child.tours:
            room[list(tour.stops)] = upper.fleet.capacity[tour.row]
        return np.minimum(room, upper.capacity)

    def _vary(self, child: Chain, donor: Chain) -> None:
        draw = self.rng.random()
        if draw < self.settings.mutation:
            opened = other_depots(self.estimator, self.rng, child.opened, self.estimator.free)
            if opened is not None:
                relocate(self.estimator, child, opened)
        elif draw > 1 - _RETIRING:
            self.toolbox.retire(child)
        elif self.rng.random() < self.settings.crossover:
            self.toolbox.mate(child, donor)

    def _shift(self, load: Floats) -> None:
        giver, taker = self.rng.choice(np.flatnonzero(load), 2, replace=False)
        moved = min(load[giver], self.rng.choice(self.terms.weight, self.rng.integers(1, 4)).sum())
        load[[giver, taker]] += -moved, moved

    def _steer(self, child: Chain) -> bool:
        """Send a few sites' goods to other stations, and send no station more than it needs."""
        rng, terms, visits = self.rng, self.terms, child.visits
        if not len(visits):
            return False
        for attempt in range(_ATTEMPTS):
            home = self._reassigned(visits, rng.geometric(0.5) + attempt // _ATTEMPTS_PER_MOVE)
            needs = self.evaluator.needs(visits["site"], home)
            if (supplies := needs.load.tobytes()) not in self.supplies_tried:
                break
        self.supplies_tried.add(supplies)
        opened = (needs.priority > 0) | terms.local.depots.locked_open
        tours, faults = self.evaluator.upper.fitted(child.tours, np.unique(home).tolist(), needs)
        if faults or (needs.load > terms.local.depots.capacity).any():
            return False
        child.opened, child.tours, child.room, child.changed = opened, tours, needs.load, None
        child.steered = True
        child.keep(home == visits["depot"])
        return True

    def _reassigned(self, visits: np.ndarray, count: int) -> Ints:
        """Each visit's station, after `count` visits have drawn one anew, nearer ones likelier."""
        moved, home = self.rng.permutation(len(visits))[:count], visits["depot"].copy()
        stations = np.flatnonzero(self.terms.supplied)
        near = self.evaluator.context.problem.round_trips[visits["site"][moved]][
            :, stations
        ].argsort()
        ranks = np.minimum(self.rng.geometric(0.45, len(moved)), len(stations)) - 1
        home[moved] = stations[near[np.arange(len(moved)), ranks]]
        return home
