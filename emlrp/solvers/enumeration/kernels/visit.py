"""Visiting every combination of a pure 0-1 program, one choice for each group."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emlrp.compiled import inline, kernel
from emlrp.solvers.enumeration.kernels.problem import Flags, Floats, Ints, Problem

NOTHING = -1  # the option of leaving a loose variable at 0
LEVEL = np.dtype(
    [("group", "i8"), ("next", "i8"), ("saved", "i8"), ("broken", "i8"), ("cost", "f8")]
)
TALLY = np.dtype([("depth", "i8"), ("visited", "i8"), ("feasible", "i8"), ("best", "f8")])


class Odometer(NamedTuple):
    start: Ints  # group g's options are start[g]:start[g + 1]
    variable: Ints  # of each option
    masks: NDArray[np.uint64]  # [option, word]: the groups it covers
    covered: NDArray[np.uint64]  # [depth, word]
    levels: NDArray[Any]  # of LEVEL: where things stood before each choice on the path
    totals: Floats  # of the rows
    lower: Floats  # of the rows, with the tolerance
    upper: Floats
    last_fall: Ints  # by row: the last group that can lower it. Past it, too high is final
    saved_rows: Ints  # totals are restored, not subtracted from, so no rounding builds up
    saved_totals: Floats
    best: Flags
    tally: NDArray[Any]  # one TALLY


@kernel
def visit(problem: Problem, odometer: Odometer, work: int, most: int) -> None:
    """Turn until the work runs out or `most` have been visited. At the end the depth is -1."""
    tally, groups = odometer.tally[0], len(odometer.start) - 1
    depth, saved = tally.depth, odometer.levels[tally.depth].saved
    while depth >= 0:
        level = odometer.levels[depth]
        while saved > level.saved:
            saved -= 1
            odometer.totals[odometer.saved_rows[saved]] = odometer.saved_totals[saved]
        if work <= 0 or (level.group == groups and tally.visited >= most):
            break
        if level.group == groups:
            _judge(odometer, depth)
            depth -= 1
            continue
        option, stop = level.next, odometer.start[level.group + 1]
        while option < stop and _clashes(odometer, depth, option):
            option += 1
        work -= 20 + option - level.next
        level.next = option + 1
        if option < stop:
            saved, doomed = _choose(problem, odometer, depth, option)
            work -= 3 * (saved - level.saved)
            depth += not doomed
        else:
            depth -= 1
    tally.depth = depth


@inline
def _clashes(odometer: Odometer, depth: int, option: int) -> bool:
    shared = np.uint64(0)
    for word in range(odometer.masks.shape[1]):
        shared |= odometer.covered[depth, word] & odometer.masks[option, word]
    return bool(shared)


@inline
def _choose(problem: Problem, odometer: Odometer, depth: int, option: int) -> tuple[int, bool]:
    """Set up the next level. Returns the saved totals' count, and whether a row is past mending."""
    level, below, columns = odometer.levels[depth], odometer.levels[depth + 1], problem.columns
    j, saved, broken, cost = odometer.variable[option], level.saved, level.broken, level.cost
    doomed = False
    if j != NOTHING:
        cost += problem.cost[j]
        for k in range(columns.start[j], columns.start[j + 1]):
            row = columns.place[k]
            old, lower, upper = odometer.totals[row], odometer.lower[row], odometer.upper[row]
            odometer.totals[row] = new = old + columns.value[k]
            odometer.saved_rows[saved], odometer.saved_totals[saved] = row, old
            broken += ((new < lower) | (new > upper)) - ((old < lower) | (old > upper))
            doomed |= (new > upper) & (odometer.last_fall[row] <= level.group)
            saved += 1
    covered, group = odometer.covered, level.group + 1
    for word in range(covered.shape[1]):
        covered[depth + 1, word] = covered[depth, word] | odometer.masks[option, word]
    while covered[depth + 1, group >> 6] >> np.uint64(group & 63) & np.uint64(1):
        group += 1
    below.group, below.next = group, odometer.start[group]
    below.saved, below.broken, below.cost = saved, broken, cost
    return saved, doomed


@inline
def _judge(odometer: Odometer, depth: int) -> None:
    level, tally = odometer.levels[depth], odometer.tally[0]
    tally.visited += 1
    tally.feasible += level.broken == 0
    if level.broken == 0 and level.cost < tally.best:
        tally.best = level.cost
        for j in range(len(odometer.best)):
            odometer.best[j] = False
        for above in range(depth):
            j = odometer.variable[odometer.levels[above].next - 1]
            if j != NOTHING:
                odometer.best[j] = True
