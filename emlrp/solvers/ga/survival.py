"""Chooses the next population: the fittest that are not too like a fitter one."""

import numpy as np
from deap import tools

from emlrp.search.layout import Array
from emlrp.solvers.ga.individual import Individual


def survivors(candidates: list[Individual], count: int, apart: float) -> list[Individual]:
    """Each differs from the fitter ones in over the share `apart` of its legs, if enough do."""
    ranked = tools.selBest(candidates, len(candidates))
    sites = 1 + max(individual.visits["site"].max(initial=0) for individual in ranked)
    before, after = np.array([_adjacent(individual, sites) for individual in ranked]).swapaxes(0, 1)
    chosen, nearest = [], np.ones(len(ranked))
    while len(chosen) < min(count, len(ranked)):
        far_enough = np.flatnonzero(nearest > apart)
        pick = int(far_enough[0] if len(far_enough) else nearest.argmax())
        chosen.append(pick)
        lost = (after != after[pick]) & (after != before[pick])
        nearest = np.minimum(nearest, lost.mean(axis=1))
        nearest[pick] = -1
    return [ranked[pick] for pick in sorted(chosen)]


def _adjacent(individual: Individual, sites: int) -> Array:
    """The place before and after each site, depots being negative."""
    visits = individual.visits
    adjacent = np.zeros((2, sites), np.int32)
    for side, shift in enumerate((1, -1)):
        beside = np.roll(visits, shift)
        same_trip = beside["trip"] == visits["trip"]
        adjacent[side, visits["site"]] = np.where(same_trip, beside["site"], -1 - visits["depot"])
    return adjacent
