"""Improves one large classic plan in regions, each a few neighbouring depots with their vehicles.

Regions share nothing but spare vehicles, which are dealt out beforehand, so they are annealed side
by side and their results simply join.
"""

import numpy as np

from emlrp.search.state import Array
from emlrp.solvers.ga.annealer import FROM_HOT, AnnealParams
from emlrp.solvers.ga.context import SearchContext
from emlrp.solvers.ga.individual import Individual

VISITS = 600  # in a region
ROUNDS = 16


def divisible(context: SearchContext, plan: Individual) -> bool:
    """Tell whether regions pay. With portions, borders cost more than a second thread gains."""
    shared = context.budget.width > 1 and not context.problem.rules.portions
    return shared and len(np.unique(plan.visits["depot"])) >= 4


def refine(context: SearchContext, plan: Individual) -> Individual:
    """Spend what is left on one slow cooling, cut into regions anew for each round."""
    budget, heats = context.budget, np.geomspace(*FROM_HOT, ROUNDS + 1)
    for done in range(ROUNDS):
        if budget.ended():
            break
        iterations = 0.98 * budget.left() / (ROUNDS - done)
        runs = _runs(context, plan, iterations, (heats[done], heats[done + 1]))
        improved = context.improve(runs)
        if len(improved) == len(runs):
            context.history.record([context.repair(_joined(improved))])
            plan = _joined([region.last or region for region in improved])
    return context.best


def _joined(regions: list[Individual]) -> Individual:
    whole = Individual.empty(
        np.any([r.opened for r in regions], axis=0), regions[0].amounts.shape[1]
    )
    for region in regions:
        whole.extend(region)
    whole.prices = np.median([r.prices for r in regions if r.prices is not None], axis=0)
    return whole


def _partition(context: SearchContext, plan: Individual) -> Array:
    """Draw each open depot's region, such that regions have about equal numbers of visits."""
    sizes = np.bincount(plan.visits["depot"], minlength=len(plan.opened))
    width, ways = context.budget.width, context.problem.travel.distance[0]
    count = width * max(1, round(sizes.sum() / VISITS / width))
    count = max(1, min(count, (sizes > 0).sum() // 2))
    region, left = np.full(len(sizes), -1), np.flatnonzero(plan.opened)
    anchor = context.rng.choice(left)
    for label in range(count):
        # Starting from the rim leaves no scattered depots for the last region.
        first = left[ways[anchor, left].argmax()]
        near = left[np.argsort(ways[first, left] * context.rng.uniform(0.8, 1.2, len(left)))]
        fair = sizes[left].sum() / (count - label)
        taken = 1 + int(np.abs(np.cumsum(sizes[near]) - fair).argmin())
        taken = len(near) if label == count - 1 else min(max(taken, 2), len(near))
        region[near[:taken]], left = label, near[taken:]
        if not len(left):
            break
    return region


def _runs(
    context: SearchContext, plan: Individual, iterations: float, heat: tuple[float, float]
) -> list[AnnealParams]:
    problem, visits = context.problem, plan.visits
    region = _partition(context, plan)
    count = region.max() + 1
    # A site that no trip visits belongs to the nearest region.
    owner = region[np.where(plan.opened, problem.round_trips, np.inf).argmin(axis=1)]
    owner[visits["site"]] = region[visits["depot"]]
    spare = problem.fleet - problem.in_use(visits)
    settings = context.steering.steady(context.objective, context.best)
    runs = []
    for label, turn in enumerate(context.rng.permutation(count)):
        initial = Individual(region == label, visits, plan.amounts, plan.prices)
        initial.keep(region[visits["depot"]] == label)
        initial.fleet = problem.in_use(initial.visits) + (spare + turn) // count
        effort = iterations * len(initial.visits) / max(1, len(visits)) + 1
        demand = problem.demand * (owner == label)[:, None]
        runs.append(context.params(initial, effort, heat, **settings, demand=demand))
    return runs
