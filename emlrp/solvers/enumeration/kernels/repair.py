"""Repairs target values of the 0-1 variables into values that satisfy the rows."""

from typing import NamedTuple

import numpy as np

from emlrp.compiled import inline, kernel
from emlrp.solvers.enumeration.kernels.domain import Domain, Floats, Ints, Problem, can_fix, undo

MOST_PASSES = 5


class Targets(NamedTuple):
    """The 0-1 values that a repair aims for, and the orders in which it works."""

    order: Ints  # the variables to fix at their targets, in order, where the rows allow it
    value: Floats  # by variable
    price: Floats  # by variable: the lower, the sooner it is raised to repair a row
    rows: Ints  # the order in which rows are repaired
    rest: Ints  # the order in which the remaining 0-1 variables take their cheaper values


@kernel
def repair(problem: Problem, domain: Domain, root: int, targets: Targets) -> bool:
    """Undo to `root`, and fix the variables of `order` and `rest`. Return False on failure."""
    undo(problem, domain, root)
    for j in targets.order:
        if not _prefer(problem, domain, j, targets.value[j]):
            return False
    for _ in range(MOST_PASSES):
        mark = domain.sizes[0].trail
        for row in targets.rows:
            while True:
                j = _best_to_raise(problem, domain, targets.price, row)
                if j < 0:
                    break
                if not _prefer(problem, domain, j, 1.0):
                    return False
        if domain.sizes[0].trail == mark:
            break
    for j in targets.rest:
        if not _prefer(problem, domain, j, 1.0 if problem.cost[j] < 0 else 0.0):
            return False
    return True


@kernel
def trim(problem: Problem, domain: Domain, x: Floats, totals: Floats, order: Ints) -> None:
    """Clear each 1 of `order` that no row needs."""
    columns, size = problem.columns, len(x)
    for row in range(len(totals)):
        totals[row] = 0.0
    for j in range(size):
        if x[j]:
            for k in range(columns.start[j], columns.start[j + 1]):
                totals[columns.place[k]] += columns.value[k] * x[j]
    for j in order:
        if not x[j]:
            continue
        spare = True
        for k in range(columns.start[j], columns.start[j + 1]):
            total, left = size + columns.place[k], totals[columns.place[k]] - columns.value[k]
            allowed = problem.tolerance[total]
            spare &= domain.lower[total] - allowed <= left <= domain.upper[total] + allowed
        if spare:
            x[j] = 0.0
            for k in range(columns.start[j], columns.start[j + 1]):
                totals[columns.place[k]] -= columns.value[k]


@inline
def _prefer(problem: Problem, domain: Domain, j: int, value: float) -> bool:
    if domain.lower[j] == domain.upper[j]:
        return True
    return can_fix(problem, domain, j, value) or can_fix(problem, domain, j, 1 - value)


@inline
def _best_to_raise(problem: Problem, domain: Domain, price: Floats, row: int) -> int:
    """Return the cheapest variable to raise for a violated row, or -1 if there is none."""
    rows, total = problem.rows, len(problem.whole) + row
    least = most = 0.0
    for k in range(rows.start[row], rows.start[row + 1]):
        j, weight = rows.place[k], rows.value[k]
        lower = domain.lower[j]
        upper = lower if problem.binary[j] else domain.upper[j]
        least += min(weight * lower, weight * upper)
        most += max(weight * lower, weight * upper)
    short, over = domain.lower[total] - most, least - domain.upper[total]
    need, sign = max(short, over), 1.0 if short > over else -1.0
    best, cheapest = -1, np.inf
    if need > problem.tolerance[total]:
        for k in range(rows.start[row], rows.start[row + 1]):
            j, gain = rows.place[k], sign * rows.value[k]
            free = problem.binary[j] and domain.lower[j] < domain.upper[j]
            if free and gain > 0 and price[j] * max(gain / need, 1.0) < cheapest:
                best, cheapest = j, price[j] * max(gain / need, 1.0)  # penalises overshoot
    return best
