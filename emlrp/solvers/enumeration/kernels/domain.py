"""A program as the kernels read it, the variables' bounds at a node, and their propagation."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emlrp.compiled import inline, kernel, step

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

NEAR_WHOLE = 1e-7
FAR = 1e7  # stands for an infinite bound in the running totals
CHANGE = np.dtype([("variable", "i8"), ("lower", "f8"), ("upper", "f8")])
SIZES = np.dtype([("trail", "i8"), ("queue", "i8")])


class Sparse(NamedTuple):
    """Line k holds `value[start[k]:start[k + 1]]`, at the same run of `place`."""

    start: NDArray[np.uint32]
    place: NDArray[np.uint32]
    value: Floats


class Problem(NamedTuple):
    """Each row's total is one more variable, after the program's own: `columns @ x == 0`.

    `cost`, `tolerance` and `columns` cover the totals too. `whole`, `binary` and `rows` do not.
    """

    cost: Floats
    tolerance: Floats  # by how much a bound may be missed
    whole: Flags
    binary: Flags
    rows: Sparse
    columns: Sparse


@step
def keeps_rows(problem: Problem, lower: Floats, upper: Floats, x: Floats, leeway: float) -> bool:
    """Return whether `x` keeps every row, within `leeway` times the tolerance."""
    rows, size = problem.rows, len(problem.whole)
    for row in range(len(rows.start) - 1):
        total = 0.0
        for k in range(rows.start[row], rows.start[row + 1]):
            total += rows.value[k] * x[rows.place[k]]
        allowed = leeway * problem.tolerance[size + row]
        if not lower[size + row] - allowed <= total <= upper[size + row] + allowed:
            return False
    return True


class Domain(NamedTuple):
    """The bounds at a node. `least` and `most` only select rows, so they may be inexact."""

    lower: Floats  # of the variables, then of the rows
    upper: Floats
    least: Floats  # each row's smallest possible total
    most: Floats
    reach: Floats  # the most that one variable can move the row
    queue: Ints  # rows to read again
    queued: Flags
    trail: NDArray[Any]  # of CHANGE
    sizes: NDArray[Any]  # one SIZES


@inline
def near(bound: float) -> float:
    return max(-FAR, min(FAR, bound))


@step
def _move(problem: Problem, domain: Domain, j: int, lower: float, upper: float) -> None:
    raised, lowered = near(lower) - near(domain.lower[j]), near(upper) - near(domain.upper[j])
    narrowed = lower > domain.lower[j] or upper < domain.upper[j]
    domain.lower[j], domain.upper[j] = lower, upper
    columns, sizes, size = problem.columns, domain.sizes[0], len(problem.whole)
    for k in range(columns.start[j], columns.start[j + 1]):
        row, weight = columns.place[k], columns.value[k]
        to_least, to_most = (raised, lowered) if weight > 0 else (lowered, raised)
        domain.least[row] += weight * to_least
        domain.most[row] += weight * to_most
        if narrowed and not domain.queued[row]:
            reach = domain.reach[row]
            if (to_least and domain.upper[size + row] - domain.least[row] < reach) or (
                to_most and domain.most[row] - domain.lower[size + row] < reach
            ):
                domain.queued[row] = True
                domain.queue[sizes.queue] = row
                sizes.queue += 1


@step
def narrow(problem: Problem, domain: Domain, j: int, lower: float, upper: float) -> None:
    sizes = domain.sizes[0]
    change = domain.trail[sizes.trail]
    change.variable, change.lower, change.upper = j, domain.lower[j], domain.upper[j]
    sizes.trail += 1
    _move(problem, domain, j, lower, upper)


@step
def undo(problem: Problem, domain: Domain, mark: int) -> None:
    """Take back every change since the trail was `mark` long."""
    sizes = domain.sizes[0]
    while sizes.queue:
        sizes.queue -= 1
        domain.queued[domain.queue[sizes.queue]] = False
    while sizes.trail > mark:
        sizes.trail -= 1
        change = domain.trail[sizes.trail]
        _move(problem, domain, change.variable, change.lower, change.upper)


@inline
def has_room(problem: Problem, domain: Domain, j: int) -> bool:
    """Return whether the trail has room for a change. It always has for a 0-1 variable."""
    return problem.binary[j] or 2 * domain.sizes[0].trail < len(domain.trail)


@step
def propagate(problem: Problem, domain: Domain) -> bool:
    """Tighten bounds by the queued rows. Return False if one of them cannot be satisfied."""
    sizes = domain.sizes[0]
    while sizes.queue:
        sizes.queue -= 1
        row = domain.queue[sizes.queue]
        domain.queued[row] = False
        total = len(problem.whole) + row
        for sign, limit in ((1.0, domain.upper[total]), (-1.0, -domain.lower[total])):
            if limit < np.inf and not _enforce(problem, domain, row, sign, limit):
                return False
    return True


@inline
def _enforce(problem: Problem, domain: Domain, row: int, sign: float, limit: float) -> bool:
    """Tighten bounds by `sign * total <= limit`. Return False if it cannot hold."""
    rows, tolerance = problem.rows, problem.tolerance[len(problem.whole) + row]
    slack, widest, endless = limit, 0.0, 0
    for k in range(rows.start[row], rows.start[row + 1]):
        j, weight = rows.place[k], sign * rows.value[k]
        least = weight * (domain.lower[j] if weight > 0 else domain.upper[j])
        widest = max(widest, abs(weight) * (domain.upper[j] - domain.lower[j]))
        if least == -np.inf:
            endless += 1
        else:
            slack -= least
            tolerance += 1e-15 * abs(least)
    if endless or widest <= slack + tolerance:
        return True
    if slack < -tolerance:
        return False
    for k in range(rows.start[row], rows.start[row + 1]):
        j, weight = rows.place[k], sign * rows.value[k]
        span = domain.upper[j] - domain.lower[j]
        if abs(weight) * span <= slack + tolerance or not has_room(problem, domain, j):
            continue
        if problem.whole[j]:
            room = np.floor((slack + tolerance) / abs(weight))
        else:
            room = max(slack, 0.0) / abs(weight)
        # Small tightenings are skipped, since a cycle of rows could repeat them for ever.
        if room < 0.9 * span and (problem.whole[j] or span > 1e-3):
            keep_within(problem, domain, j, weight > 0, room)
    return True


@inline
def keep_within(problem: Problem, domain: Domain, j: int, of_lower: bool, room: float) -> None:
    """Keep a variable within `room` of its lower bound, or else of its upper."""
    lower = domain.lower[j] if of_lower else domain.upper[j] - room
    upper = domain.lower[j] + room if of_lower else domain.upper[j]
    narrow(problem, domain, j, lower, upper)


@step
def can_fix(problem: Problem, domain: Domain, j: int, value: float) -> bool:
    """Fix a variable and propagate. If that breaks a row, leave things as they were."""
    mark = domain.sizes[0].trail
    narrow(problem, domain, j, value, value)
    if propagate(problem, domain):
        return True
    undo(problem, domain, mark)
    return False


@kernel
def probe(
    problem: Problem, domain: Domain, order: Ints, group_ends: Ints, coins: Floats, rate: float
) -> float:
    """Return Knuth's estimate of the nodes of an exhaustive search, from one random path.

    A variable in no group is set to 1 at the given rate.
    """
    root, weight, nodes = domain.sizes[0].trail, 1.0, 1.0
    for position in range(len(order)):
        j = order[position]
        if domain.lower[j] == domain.upper[j]:
            continue
        nodes += 2 * weight
        mark = domain.sizes[0].trail
        if can_fix(problem, domain, j, 0.0):
            undo(problem, domain, mark)
            if can_fix(problem, domain, j, 1.0):
                undo(problem, domain, mark)
                rivals = 0  # so that each free member of a group is as likely to be chosen
                for other in order[position + 1 : group_ends[position]]:
                    rivals += domain.lower[other] < domain.upper[other]
                chance = 1 / (1 + rivals) if rivals else rate
                chosen = coins[position] < chance
                weight /= chance if chosen else 1 - chance
                can_fix(problem, domain, j, 1.0 if chosen else 0.0)
            else:
                can_fix(problem, domain, j, 0.0)
        elif not can_fix(problem, domain, j, 1.0):
            break
        if nodes > 1e30:
            break
    undo(problem, domain, root)
    return nodes
