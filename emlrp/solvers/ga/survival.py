"""Chooses the next population: the fittest that are not too like a fitter one."""

import numpy as np
from deap import tools

from emlrp.search.layout import Array
from emlrp.solvers.ga.individual import Individual

APART = 0.3  # the share of legs in which plans differ, at full variety
ALLOWANCE = 0.012  # how much dearer a plan may be and still stand for its depots and fleet


def survivors(candidates: list[Individual], count: int, variety: float) -> list[Individual]:
    """With `variety` 0, the fittest that differ at all. Towards 1, they must differ much more."""
    ranked = tools.selBest(candidates, len(candidates))
    sites = 1 + max(individual.visits["site"].max(initial=0) for individual in ranked)
    before, after = np.array([_adjacent(individual, sites) for individual in ranked]).swapaxes(0, 1)
    champions = _champions(ranked, ALLOWANCE * variety)[: max(1, count // 2)]
    chosen: list[int] = []
    nearest = np.ones(len(ranked))
    while len(chosen) < min(count, len(ranked)):
        far_enough = champions[len(chosen) :] or np.flatnonzero(nearest > APART * variety)
        pick = int(far_enough[0] if len(far_enough) else nearest.argmax())
        chosen.append(pick)
        lost = (after != after[pick]) & (after != before[pick])
        nearest = np.minimum(nearest, lost.mean(axis=1))
        nearest[pick] = -1
    return [ranked[pick] for pick in sorted(chosen)]


def _champions(ranked: list[Individual], allowance: float) -> list[int]:
    """The best plan for each choice of depots and vehicles that comes near the very best.

    A new choice starts out rougher than the plans that it competes with, and needs time.
    """
    *shortage, objective, _ = ranked[0].fitness.values
    firsts: dict[tuple[bytes, int], int] = {}
    for place, individual in enumerate(ranked):
        *its_shortage, its_objective, _ = individual.fitness.values
        if its_shortage == shortage and its_objective <= objective * (1 + allowance):
            depots, vehicles = (np.unique(individual.visits[key]) for key in ("depot", "vehicle"))
            firsts.setdefault((depots.tobytes(), len(vehicles)), place)
    return list(firsts.values())


def _adjacent(individual: Individual, sites: int) -> Array:
    """The place before and after each site, depots being negative."""
    site, trip = individual.visits["site"], individual.visits["trip"]
    adjacent = np.zeros((2, sites), np.int32)
    adjacent[:, site] = -1 - individual.visits["depot"]
    legs = np.flatnonzero(trip[1:] == trip[:-1])
    tails, heads = site[legs], site[legs + 1]
    adjacent[0, heads], adjacent[1, tails] = tails, heads
    return adjacent
