"""Lagrangian bounds. They hold for any multipliers, so an inexact simplex cannot spoil a proof."""

import numpy as np

from emlrp.compiled import inline, step
from emlrp.solvers.enumeration.kernels.basis import Basis
from emlrp.solvers.enumeration.kernels.domain import Domain, has_room, keep_within
from emlrp.solvers.enumeration.kernels.problem import Problem
from emlrp.solvers.enumeration.kernels.simplex import priced


@inline
def cheapest(problem: Problem, domain: Domain) -> float:
    """Balas's bound: the cost with each variable at its cheaper end, whatever the rows say."""
    total = 0.0
    for j in range(len(problem.whole)):
        cost = problem.cost[j]
        if cost:
            total += cost * (domain.lower[j] if cost > 0 else domain.upper[j])
    return total


@step
def lagrangian(problem: Problem, domain: Domain, basis: Basis, cost_weight: float) -> float:
    """The least of `cost_weight * cost - prices @ columns` over the domain. Sets `reduced`."""
    noise = 10 * basis.progress[0].dual_tolerance if cost_weight else 1e-11
    total, size = 0.0, 0.0
    for j in range(len(basis.x)):
        lower, upper = domain.lower[j], domain.upper[j]
        if not (lower or upper):
            continue
        reduced = cost_weight * problem.cost[j] - priced(problem, basis.prices, j)
        end = lower if reduced > 0 else upper
        if abs(end) == np.inf and abs(reduced) <= noise:
            reduced = end = 0.0
        basis.reduced[j] = reduced
        total += reduced * end
        size += abs(reduced * end)
    return total - 1e-14 * size


@inline
def shows_empty(problem: Problem, domain: Domain, basis: Basis) -> bool:
    """Whether the surrogate row, the sum of the rows times their prices, cannot be kept."""
    size, allowed = len(problem.whole), 0.0
    for row in range(len(basis.prices)):
        allowed += abs(basis.prices[row]) * problem.tolerance[size + row]
    return lagrangian(problem, domain, basis, 0.0) > allowed


@inline
def fix_by_reduced_cost(problem: Problem, domain: Domain, basis: Basis, gap: float) -> None:
    """Rule out each move from a bound that would alone use up the gap to the filter."""
    for j in range(len(problem.whole)):
        span, reduced = domain.upper[j] - domain.lower[j], basis.reduced[j]
        if span and problem.whole[j] and abs(reduced) * span > gap and has_room(problem, domain, j):
            keep_within(problem, domain, j, reduced > 0, np.floor(gap / abs(reduced) + 1e-9))
