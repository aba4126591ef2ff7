"""The genetic algorithm and the swarm, over sets of depots with local improvement."""

import numpy as np

from emlrp.families.coverage.local_search import LocalSearch
from emlrp.instance.parts import Bools, Floats
from emlrp.solvers.heuristics.genetic import evolve
from emlrp.solvers.heuristics.quest import Quest
from emlrp.solvers.heuristics.swarm import fly
from emlrp.solvers.run import Run

PATIENCE = 40  # generations


def _quest(search: LocalSearch, run: Run, start: Bools | None, patience: int) -> Quest:
    def value(point: Floats) -> float:
        point[:], found = search.improved(point > 0.5)
        return found

    size = len(search.cost)
    enough = -search.reach.gain.sum() + search.tolerance if search.data.share is None else 0.0
    first = np.zeros(size) if start is None else start.astype(float)  # from nothing, it is greedy
    return Quest(value, np.zeros(size), np.ones(size), run, patience, enough=enough, start=first)


def _shake(search: LocalSearch, point: Floats) -> None:
    """Close a few depots, and open as many others, which need not be near."""
    rng, count = search.rng, search.rng.integers(1, 4)
    opened, closed = np.flatnonzero(point > 0.5), np.flatnonzero(point <= 0.5)
    point[rng.permutation(opened)[:count]] = 0
    point[rng.permutation(closed)[:count]] = 1


def by_genetics(search: LocalSearch, run: Run, start: Bools | None, ga: dict) -> Quest:
    def mate(first: Floats, second: Floats) -> None:
        """Both keep what the parents share, and the rest is dealt out."""
        swapped = search.rng.random(len(first)) < 0.5
        first[swapped], second[swapped] = second[swapped], first[swapped]

    quest = _quest(search, run, start, PATIENCE)
    rates = ga["crossover"], ga["mutation"]
    return evolve(quest, ga["population"], *rates, mate, lambda point: _shake(search, point))


def by_swarm(search: LocalSearch, run: Run, start: Bools | None, swarm: dict) -> Quest:
    """A position gives each depot's chance of being open."""
    quest = _quest(search, run, start, swarm["patience"])
    of_set = quest.function

    def of_chances(point: Floats) -> float:
        point[:] = search.rng.random(len(point)) < point
        if quest.evaluations:
            _shake(search, point)
        return of_set(point)

    quest.function = of_chances
    return fly(quest, swarm["particles"], swarm["variant"])
