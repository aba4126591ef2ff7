"""A simplex basis, held as its explicit inverse: the quickest form for a few hundred rows."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from emlrp.compiled import step
from emlrp.solvers.enumeration.kernels.problem import Floats, Ints, Problem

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
    shelf: Floats  # a basis for each of the first depths; see `shelve`


@step
def shelve(basis: Basis, depth: int) -> None:
    """Keep a node's basis: its second child starts far better from that than from a cousin's."""
    if depth < len(basis.shelf):
        copy, height = basis.shelf[depth], len(basis.basic)
        copy[0] = 1 + basis.progress[0].age  # 0 marks an empty place
        for row in range(height):
            line = copy[1 + row * (height + 2) :]
            line[height], line[height + 1] = basis.basic[row], basis.edge[row]
            for i in range(height):
                line[i] = basis.inverse[row, i]


@step
def unshelve(basis: Basis, depth: int) -> None:
    if depth < len(basis.shelf) and basis.shelf[depth, 0]:
        copy, height = basis.shelf[depth], len(basis.basic)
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
