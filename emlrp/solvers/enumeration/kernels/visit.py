"""Visiting every combination of a pure 0-1 program, one choice for each group."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emlrp.compiled import inline, kernel
from emlrp.solvers.enumeration.kernels.domain import Flags, Floats, Ints, Problem

NOTHING = -1  # the option of leaving a loose variable at 0
LEVEL = np.dtype(
    [("group", "i8"), ("next", "i8"), ("saved", "i8"), ("broken", "i8"), ("cost", "f8")]
)
TALLY = np.dtype([("depth", "i8"), ("visited", "i8"), ("feasible", "i8"), ("best", "f8")])


class Enumerator(NamedTuple):
    start: Ints  # group g's options are start[g]:start[g + 1]
    variable: Ints  # of each option
    masks: NDArray[np.uint64]  # [option, word]: the groups it covers
    covered: NDArray[np.uint64]  # [depth, word]
    levels: NDArray[Any]  # of LEVEL: where things stood before each choice on the path
    totals: Floats  # of the rows
    lower: Floats  # of the rows, with the tolerance
    upper: Floats
    last_fall: Ints  # by row: the last group that can lower it. After it, an excess is final
    saved_rows: Ints  # totals are restored, not subtracted from, so no rounding builds up
    saved_totals: Floats
    best: Flags
    tally: NDArray[Any]  # one TALLY


@kernel
def visit(problem: Problem, enumerator: Enumerator, work: int, most: int) -> None:
    """Visit combinations until `work` or `most` runs out. When none is left, the depth is -1."""
    tally, groups = enumerator.tally[0], len(enumerator.start) - 1
    depth, saved = tally.depth, enumerator.levels[tally.depth].saved
    while depth >= 0:
        level = enumerator.levels[depth]
        while saved > level.saved:
            saved -= 1
            enumerator.totals[enumerator.saved_rows[saved]] = enumerator.saved_totals[saved]
        if work <= 0 or (level.group == groups and tally.visited >= most):
            break
        if level.group == groups:
            _evaluate_leaf(enumerator, depth)
            depth -= 1
            continue
        option, stop = level.next, enumerator.start[level.group + 1]
        while option < stop and _clashes(enumerator, depth, option):
            option += 1
        work -= 20 + option - level.next
        level.next = option + 1
        if option < stop:
            saved, infeasible = _choose(problem, enumerator, depth, option)
            work -= 3 * (saved - level.saved)
            depth += not infeasible
        else:
            depth -= 1
    tally.depth = depth


@inline
def _clashes(enumerator: Enumerator, depth: int, option: int) -> bool:
    shared = np.uint64(0)
    for word in range(enumerator.masks.shape[1]):
        shared |= enumerator.covered[depth, word] & enumerator.masks[option, word]
    return bool(shared)


@inline
def _choose(problem: Problem, enumerator: Enumerator, depth: int, option: int) -> tuple[int, bool]:
    """Set up the next level. Return the number of saved totals, and whether it is infeasible."""
    level, below, columns = enumerator.levels[depth], enumerator.levels[depth + 1], problem.columns
    j, saved, broken, cost = enumerator.variable[option], level.saved, level.broken, level.cost
    infeasible = False
    if j != NOTHING:
        cost += problem.cost[j]
        for k in range(columns.start[j], columns.start[j + 1]):
            row = columns.place[k]
            old, lower, upper = enumerator.totals[row], enumerator.lower[row], enumerator.upper[row]
            enumerator.totals[row] = new = old + columns.value[k]
            enumerator.saved_rows[saved], enumerator.saved_totals[saved] = row, old
            broken += ((new < lower) | (new > upper)) - ((old < lower) | (old > upper))
            infeasible |= (new > upper) & (enumerator.last_fall[row] <= level.group)
            saved += 1
    covered, group = enumerator.covered, level.group + 1
    for word in range(covered.shape[1]):
        covered[depth + 1, word] = covered[depth, word] | enumerator.masks[option, word]
    while covered[depth + 1, group >> 6] >> np.uint64(group & 63) & np.uint64(1):
        group += 1
    below.group, below.next = group, enumerator.start[group]
    below.saved, below.broken, below.cost = saved, broken, cost
    return saved, infeasible


@inline
def _evaluate_leaf(enumerator: Enumerator, depth: int) -> None:
    level, tally = enumerator.levels[depth], enumerator.tally[0]
    tally.visited += 1
    tally.feasible += level.broken == 0
    if level.broken == 0 and level.cost < tally.best:
        tally.best = level.cost
        for j in range(len(enumerator.best)):
            enumerator.best[j] = False
        for above in range(depth):
            j = enumerator.variable[enumerator.levels[above].next - 1]
            if j != NOTHING:
                enumerator.best[j] = True
