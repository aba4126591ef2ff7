"""The genetic algorithm and the swarm, over sets of depots with local improvement."""

from collections.abc import Callable
from functools import partial
from itertools import count

import numpy as np

from emlrp.families.coverage.local_search import LocalSearch
from emlrp.instance.parts import Bools, Floats
from emlrp.solvers.heuristics import box
from emlrp.solvers.run import Run

PATIENCE = 40  # generations


def _minimise(
    search: LocalSearch,
    run: Run,
    start: Bools | None,
    method: box.Method,
    patience: int,
    decode: Callable[[Floats], None] = lambda point: None,
) -> box.Minimum:
    """Search over sets of depots. `decode` first turns a point into a set, in place."""

    def value(point: Floats) -> float:
        decode(point)
        point[:], found = search.improved(point > 0.5)
        return found

    size = len(search.cost)
    target = -search.reach.gain.sum() + search.tolerance if search.data.share is None else 0.0
    first = np.zeros(size) if start is None else start.astype(float)  # from nothing, it is greedy
    limits = np.zeros(size), np.ones(size)
    return box.minimise(
        value, *limits, method, run=run, target=target, start=first, patience=patience
    )


def _shake(search: LocalSearch, point: Floats) -> None:
    """Close a few depots, and open as many others, which need not be near."""
    rng, count = search.rng, search.rng.integers(1, 4)
    opened, closed = np.flatnonzero(point > 0.5), np.flatnonzero(point <= 0.5)
    point[rng.permutation(opened)[:count]] = 0
    point[rng.permutation(closed)[:count]] = 1


def by_genetics(search: LocalSearch, run: Run, start: Bools | None, ga: dict) -> box.Minimum:
    """Run the genetic algorithm with the parameters in `ga`. The best set is in `search.best`."""

    def mate(first: Floats, second: Floats) -> None:
        """Cross two sets uniformly, so that both children keep what the parents share."""
        swapped = search.rng.random(len(first)) < 0.5
        first[swapped], second[swapped] = second[swapped], first[swapped]

    settings = {name: ga[name] for name in ("population", "crossover", "mutation")}
    method = box.GeneticAlgorithm(**settings, mate=mate, mutate=partial(_shake, search))
    return _minimise(search, run, start, method, PATIENCE)


def by_swarm(search: LocalSearch, run: Run, start: Bools | None, swarm: dict) -> box.Minimum:
    """Run the particle swarm with the parameters in `swarm`. The best set is in `search.best`."""
    evaluations = count()

    def draw(point: Floats) -> None:
        """Open each depot with the probability that the position gives it."""
        point[:] = search.rng.random(len(point)) < point
        if next(evaluations):
            _shake(search, point)

    method = box.Swarm(swarm["particles"], swarm["variant"])
    return _minimise(search, run, start, method, swarm["patience"], draw)
