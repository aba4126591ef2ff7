"""The genetic operators for two echelons: those of routing, with upper tours to match."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from emlrp.families.echelons.evaluation import Evaluator, TwoEchelonSolution
from emlrp.families.echelons.station_selection import StationSelector
from emlrp.instance.parts import Floats, Ints
from emlrp.solvers.ga.breeding import OFFSPRING, Breeder
from emlrp.solvers.ga.driver import StallRule
from emlrp.solvers.ga.individual import Individual
from emlrp.solvers.ga.variation import other_depots, relocate, retire_vehicle

if TYPE_CHECKING:
    from emlrp.solvers.ga import Genetic

_MILD = 0.2, 0.02  # a child's first and last temperature
_VARIETY = 0.15  # how much survivors must differ, as a share of what routing asks
# Shares of the offspring.
_RETIRING = 0.14  # of those not mutated: they do without one vehicle
_OTHER_TOURS = 0.05  # for the same stations
_SHIFTING = 0.3  # load between stations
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
