"""The genetic operators for scenarios. An individual is a set of depots with its routes."""

import copy
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from deap import tools

from emlrp.instance.parts import Bools
from emlrp.plan import OBJECTIVE
from emlrp.solvers.ga.driver import GeneticDriver, Genome, History, StallRule, depot_flags
from emlrp.solvers.ga.scenarios.candidate import FirstStageCandidate as Candidate
from emlrp.solvers.ga.scenarios.depot_sets import DepotSetSearch
from emlrp.solvers.ga.scenarios.shortlist import Shortlist

if TYPE_CHECKING:
    from emlrp.solvers.ga import Genetic

_DRAWS = 4  # uniform crossovers, of which the one with the best estimate is kept
_LEADER_SHARE = 0.3  # of the iterations left, for the best individual's routes in each generation


class DepotSetBreeder(GeneticDriver[Candidate]):
    """Breeds sets of depots. A child inherits its first parent's routes in every scenario.

    No set is routed twice: a child that repeats one is mutated, or else dropped.

    Args:
        settings: Those of `ga`.
        history: The search's logbook.
        search: Routes the sets, and keeps the best.
        shortlist: Estimates sets.
        promising: The shortlist's sets, best first.
        after_first: Is called once, when the first generation's children have been routed.
    """

    def __init__(
        self,
        settings: "Genetic",
        history: History,
        search: DepotSetSearch,
        shortlist: Shortlist,
        promising: list[Bools],
        after_first: Callable[[], None] | None,
    ) -> None:
        idle_limit = 2000 * search.sites**2 * len(search.subproblems)
        super().__init__(settings, history, search.rng, StallRule(idle_limit, 1 / 6, 1.3))
        self.search, self.shortlist, self.after_first = search, shortlist, after_first
        self.promising = np.array(promising)
        self.free = np.isin(range(self.promising.shape[1]), shortlist.siting.free)
        self.toolbox.register("clone", _clone)

    @property
    def improved_at(self) -> int:
        return self.search.improved_at

    def stalled(self) -> bool:
        """Under a time limit, the search also waits until the best set's neighbours are tried."""
        best = self.search.best
        return super().stalled() and not (
            self.budget.by_clock and best and self._new_neighbour(best.paid) is not None
        )

    def offspring_count(self) -> int:
        return min(self.search.affordable_children(), 4 + 4 * int(self.free.sum()))

    def vary(self, child: Candidate, donor: Candidate | None, mutating: bool) -> None:
        super().vary(child, donor, mutating)
        if not self._is_new(child.opened) and self.settings.mutation and not mutating:
            super().vary(child, None, True)
        if self._is_new(child.opened):
            self.search.tried.add(child.opened.tobytes())
        else:
            child.parent = None

    def mate(self, child: Candidate, donor: Candidate) -> None:
        """Uniform crossover, to a set that the estimate finds no less feasible than a parent."""
        estimate, own, other = self.shortlist.estimate, child.opened, donor.paid
        drawn = np.where(self.rng.random((_DRAWS, len(own))) < 0.5, own, other)
        if new := [opened for opened in drawn if self._is_new(opened)]:
            best = min(new, key=estimate)
            if estimate(best)[:2] <= max(estimate(own)[:2], estimate(other)[:2]):
                child.opened = best

    def mutate(self, child: Candidate) -> None:
        """Open, close or move a depot, to the most promising set that has not been tried."""
        if (opened := self._new_neighbour(child.opened)) is not None:
            child.opened = opened

    def improve(self, children: list[Candidate], mutated: bool) -> list[Candidate]:
        routed = self.search.route_children([(c.opened, c.parent) for c in children if c.parent])
        if self.after_first:
            self.after_first()
            self.after_first = None
        if self.search.best:
            self.search.polish(self.search.best, _LEADER_SHARE)
        return routed

    def survive(self, candidates: list[Candidate], size: int, variety: float) -> list[Candidate]:
        """Return the fittest, one for each set of depots in use."""
        candidates = [*filter(None, [self.search.best]), *candidates]
        for candidate in candidates:
            candidate.fitness.values = self.search.ranker.rank(candidate)
        distinct: dict[bytes, Candidate] = {}
        for candidate in tools.selBest(candidates, len(candidates)):
            distinct.setdefault(candidate.paid.tobytes(), candidate)
        survivors = list(distinct.values())[:size]
        self.search.tried.update(candidate.paid.tobytes() for candidate in survivors)
        return survivors

    def encode(self, individual: Candidate) -> Genome:
        return Genome(individual.opened, individual.fitness)

    def decode(self, genome: Genome, child: Candidate) -> None:
        child.opened = np.where(self.free, depot_flags(genome, len(self.free)), child.opened)

    def _is_new(self, opened: Bools) -> bool:
        return opened.tobytes() not in self.search.tried

    def _new_neighbour(self, opened: Bools) -> Bools | None:
        """Return an untried set nearby, the shortlist's first unless the best plan is short."""
        listed = self.promising[(self.promising != opened).sum(axis=1) <= 2]
        others = sorted(self.shortlist.neighbours(opened), key=lambda o: bool((opened & ~o).any()))
        short = any(self.search.rank[: 1 + OBJECTIVE])
        return next(filter(self._is_new, [*others, *listed] if short else [*listed, *others]), None)


def _clone(individual: Candidate) -> Candidate:
    """Return a child with no routes yet, on the depots that the individual uses."""
    opened = individual.paid if individual.best else individual.opened
    return Candidate(opened, (), fitness=copy.deepcopy(individual.fitness), parent=individual)
