"""Turning wished-for 0-1 values into values that keep the rows."""

from typing import NamedTuple

import numpy as np

from emlrp.compiled import inline, kernel
from emlrp.solvers.enumeration.kernels.domain import Domain, can_fix, undo
from emlrp.solvers.enumeration.kernels.problem import Floats, Ints, Problem

MOST_PASSES = 5


class Wishes(NamedTuple):
    order: Ints  # the variables whose wishes are granted, in turn, where the rows allow it
    value: Floats  # by variable
    price: Floats  # by variable: the lower, the sooner it is used to mend a row
    rows: Ints  # the order in which rows are mended
    rest: Ints  # the order in which the remaining 0-1 variables take their cheaper values


@kernel
def repair(problem: Problem, domain: Domain, root: int, wishes: Wishes) -> bool:
    """Go back to `root` and fix the variables of `order` and `rest`. False at a dead end."""
    undo(problem, domain, root)
    for j in wishes.order:
        if not _prefer(problem, domain, j, wishes.value[j]):
            return False
    for _ in range(MOST_PASSES):
        mark = domain.sizes[0].trail
        for row in wishes.rows:
            while True:
                j = _mender(problem, domain, wishes.price, row)
                if j < 0:
                    break
                if not _prefer(problem, domain, j, 1.0):
                    return False
        if domain.sizes[0].trail == mark:
            break
    for j in wishes.rest:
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
def _mender(problem: Problem, domain: Domain, price: Floats, row: int) -> int:
    """If the row fails with its free 0-1 variables at 0, the best value for money to raise."""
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
                best, cheapest = j, price[j] * max(gain / need, 1.0)  # what overshoots is wasted
    return best
