"""The dual simplex method on an explicit inverse, which is quickest for a few hundred rows.

It is warm from node to node. Its multipliers need not be exact, as bounds are recomputed from them.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emlrp.compiled import inline, step
from emlrp.solvers.enumeration.kernels.domain import FAR, Domain, Floats, Ints, Problem

PROGRESS = np.dtype(
    [
        ("objective", "f8"),
        ("dual_tolerance", "f8"),
        ("pivots", "i8"),
        ("age", "i8"),  # pivots since the inverse was rebuilt
        ("movable", "i8"),  # how much of `Basis.movable` is in use
        ("work", "i8"),  # arithmetic left before Python looks at the clock
    ]
)
UNSOLVED, SOLVED, EMPTY, CUT_OFF, FAILED = range(5)
SMALLEST_PIVOT = 1e-9


class Basis(NamedTuple):
    inverse: Floats  # rows x rows; empty if the program is too large for it
    basic: Ints  # the variable of each row
    row_of: Ints  # -1 unless basic
    edge: Floats  # each row of the inverse, squared
    x: Floats
    side: Floats  # +1 at the lower bound, -1 at the upper, 0 if it has neither
    prices: Floats  # the rows' multipliers
    reduced: Floats
    movable: Ints  # variables that are not fixed
    pivot_row: Floats
    pivot_column: Floats
    nonzero: Ints
    wanted: Ints
    progress: NDArray[Any]  # one PROGRESS
    saved: Floats  # a basis for each of the first depths; see `save_basis`


@step
def save_basis(basis: Basis, depth: int) -> None:
    """Save a node's basis, so that its second child can start from it."""
    if depth < len(basis.saved):
        copy, height = basis.saved[depth], len(basis.basic)
        copy[0] = 1 + basis.progress[0].age  # 0 marks an empty place
        for row in range(height):
            line = copy[1 + row * (height + 2) :]
            line[height], line[height + 1] = basis.basic[row], basis.edge[row]
            for i in range(height):
                line[i] = basis.inverse[row, i]


@step
def restore_basis(basis: Basis, depth: int) -> None:
    if depth < len(basis.saved) and basis.saved[depth, 0]:
        copy, height = basis.saved[depth], len(basis.basic)
        basis.progress[0].age = int(copy[0]) - 1
        for row in range(height):
            basis.row_of[basis.basic[row]] = -1
        for row in range(height):
            line = copy[1 + row * (height + 2) :]
            basis.basic[row], basis.edge[row] = int(line[height]), line[height + 1]
            basis.row_of[basis.basic[row]] = row
            for i in range(height):
                basis.inverse[row, i] = line[i]


@step
def express(problem: Problem, basis: Basis, j: int) -> None:
    """Set `pivot_column` to variable j's column in terms of the basis."""
    columns = problem.columns
    for row in range(len(basis.basic)):
        total = 0.0
        for k in range(columns.start[j], columns.start[j + 1]):
            total += basis.inverse[row, columns.place[k]] * columns.value[k]
        basis.pivot_column[row] = total


@step
def exchange(basis: Basis, row: int, entering: int) -> None:
    """Bring in the variable last expressed, in place of that of `row`."""
    inverse, height = basis.inverse, len(basis.basic)
    scale, count = 1.0 / basis.pivot_column[row], 0
    for i in range(height):
        if abs(inverse[row, i]) > 1e-14:
            inverse[row, i] *= scale
            basis.nonzero[count] = i
            count += 1
        else:
            inverse[row, i] = 0.0
    basis.edge[row] *= scale * scale
    for other in range(height):
        factor = basis.pivot_column[other]
        if other == row or abs(factor) < 1e-14:
            continue
        growth = 0.0
        for k in range(count):
            at = np.uint64(basis.nonzero[k])
            old = inverse[other, at]
            new = old - factor * inverse[row, at]
            inverse[other, at] = new
            growth += new * new - old * old
        basis.edge[other] = max(basis.edge[other] + growth, 1e-4)
        basis.progress[0].work -= 2 * count
    basis.row_of[basis.basic[row]] = -1
    basis.basic[row], basis.row_of[entering] = entering, row
    basis.progress[0].age += 1


@step
def rebuild(problem: Problem, basis: Basis) -> None:
    """Invert the basis afresh, dropping any column that has become dependent on the others."""
    size, height = len(problem.whole), len(basis.basic)
    for row in range(height):
        basis.wanted[row] = basis.basic[row]
        basis.row_of[basis.basic[row]] = -1
    for row in range(height):
        for i in range(height):
            basis.inverse[row, i] = 0.0
        basis.inverse[row, row], basis.edge[row], basis.basic[row] = -1.0, 1.0, size + row
    for j in basis.wanted:
        if j >= size:
            basis.row_of[j] = j - size  # marks the rows that keep their own total
    for j in basis.wanted:
        if j < size:
            express(problem, basis, j)
            best, largest = int(np.int64(-1)), 1e-8  # not a literal, which compiles twice
            for row in range(height):
                if basis.row_of[basis.basic[row]] < 0 and abs(basis.pivot_column[row]) > largest:
                    best, largest = row, abs(basis.pivot_column[row])
            if best >= 0:
                exchange(basis, best, j)
    for row in range(height):
        basis.row_of[basis.basic[row]] = row
    basis.progress[0].age = 0


@inline
def priced(problem: Problem, prices: Floats, j: int) -> float:
    columns, total = problem.columns, 0.0
    for k in range(columns.start[j], columns.start[j + 1]):
        total += prices[columns.place[k]] * columns.value[k]
    return total


@inline
def _finite(bound: float) -> float:
    return bound if abs(bound) < np.inf else np.sign(bound) * FAR


@step
def dual_simplex(
    problem: Problem, domain: Domain, basis: Basis, cutoff: float, pivots: np.int64
) -> int:
    """Pivot, and set `x` and `prices`. If the result is EMPTY, the prices are a Farkas ray."""
    progress = basis.progress[0]
    if progress.age > 200 + len(basis.basic):
        rebuild(problem, basis)
    _price(problem, basis)
    _place(problem, domain, basis)
    for _ in range(pivots):
        if progress.objective > cutoff:
            return CUT_OFF
        row, excess = _leaving(problem, domain, basis)
        if row < 0:
            return SOLVED
        entering = _entering(problem, basis, row, np.sign(excess))
        if entering < 0:
            for i in range(len(basis.prices)):
                basis.prices[i] = np.sign(excess) * basis.inverse[row, i]
            return EMPTY
        _pivot(problem, basis, row, entering, excess)
    return UNSOLVED


@inline
def _price(problem: Problem, basis: Basis) -> None:
    height = len(basis.basic)
    for i in range(height):
        basis.prices[i] = 0.0
    for row in range(height):
        cost = problem.cost[basis.basic[row]]
        if cost:
            for i in range(height):
                basis.prices[i] += cost * basis.inverse[row, i]


@inline
def _place(problem: Problem, domain: Domain, basis: Basis) -> None:
    """Put each nonbasic variable at the bound that its reduced cost asks for; solve the rest."""
    progress, columns, height = basis.progress[0], problem.columns, len(basis.basic)
    totals, movable, objective = basis.pivot_column, 0, 0.0
    for row in range(height):
        totals[row] = 0.0
    for j in range(len(basis.x)):
        lower, upper = domain.lower[j], domain.upper[j]
        if lower < upper:
            basis.movable[movable] = j
            movable += 1
        if basis.row_of[j] >= 0:
            continue
        value = lower
        if lower < upper:
            basis.reduced[j] = reduced = problem.cost[j] - priced(problem, basis.prices, j)
            if abs(reduced) > 10 * progress.dual_tolerance:
                basis.side[j] = np.sign(reduced)
            elif lower == -np.inf or upper == np.inf or not basis.side[j]:
                basis.side[j] = 1.0 if lower > -np.inf else -1.0 if upper < np.inf else 0.0
            value = _finite(lower if basis.side[j] > 0 else upper) if basis.side[j] else 0.0
        basis.x[j] = value
        if value:
            objective += problem.cost[j] * value
            for k in range(columns.start[j], columns.start[j + 1]):
                totals[columns.place[k]] -= columns.value[k] * value
    count = 0
    for i in range(height):
        if totals[i]:
            basis.nonzero[count] = i
            count += 1
    for row in range(height):
        value = 0.0
        for k in range(count):
            at = np.uint64(basis.nonzero[k])
            value += basis.inverse[row, at] * totals[at]
        basis.x[basis.basic[row]] = value
        objective += problem.cost[basis.basic[row]] * value
    progress.objective, progress.movable = objective, movable
    progress.work -= height * height + len(basis.x) + 10 * movable


@inline
def _leaving(problem: Problem, domain: Domain, basis: Basis) -> tuple[int, float]:
    """Return the steepest-edge row, and its variable's signed excess over its bounds."""
    best, best_excess, steepest = -1, 0.0, 0.0
    for row in range(len(basis.basic)):
        j = basis.basic[row]
        excess = basis.x[j] - min(max(basis.x[j], domain.lower[j]), domain.upper[j])
        if abs(excess) > problem.tolerance[j] and excess * excess > steepest * basis.edge[row]:
            best, best_excess, steepest = row, excess, excess * excess / basis.edge[row]
    return best, best_excess


@inline
def _entering(problem: Problem, basis: Basis, row: int, sign: float) -> int:
    """Return the entering variable by Harris's ratio test: the largest of the near ties."""
    progress, line, longest = basis.progress[0], basis.inverse[row], np.inf
    for k in range(progress.movable):
        j = basis.movable[k]
        basis.pivot_row[k] = pivot = priced(problem, line, j) if basis.row_of[j] < 0 else 0.0
        side = basis.side[j]
        if abs(pivot) > SMALLEST_PIVOT and sign * pivot * side >= 0:
            slack = max(side * basis.reduced[j], 0.0) + progress.dual_tolerance
            longest = min(longest, slack / abs(pivot))
    best, largest = -1, SMALLEST_PIVOT
    for k in range(progress.movable):
        j, pivot = basis.movable[k], basis.pivot_row[k]
        side = basis.side[j]
        suits = abs(pivot) > largest and sign * pivot * side >= 0
        if suits and side * basis.reduced[j] <= longest * abs(pivot):
            best, largest = k, abs(pivot)
    return best


@inline
def _pivot(problem: Problem, basis: Basis, row: int, position: int, excess: float) -> None:
    progress, entering, leaving = basis.progress[0], basis.movable[position], basis.basic[row]
    pivot, reduced = basis.pivot_row[position], basis.reduced[entering]
    dual_step = reduced / pivot if basis.side[entering] * reduced > 0 else 0.0
    for k in range(progress.movable):
        basis.reduced[basis.movable[k]] -= dual_step * basis.pivot_row[k]
    basis.reduced[leaving], basis.side[leaving] = -dual_step, -np.sign(excess)
    express(problem, basis, entering)
    for i in range(len(basis.basic)):
        basis.prices[i] += dual_step * basis.inverse[row, i]
        basis.x[basis.basic[i]] -= excess / pivot * basis.pivot_column[i]
    basis.x[entering] += excess / pivot
    exchange(basis, row, entering)
    progress.objective += dual_step * excess
    progress.pivots += 1
    progress.work -= 15 * (progress.movable + len(basis.basic))
