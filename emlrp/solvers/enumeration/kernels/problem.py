"""A program as the kernels read it."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from emlrp.compiled import step

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

NEAR_WHOLE = 1e-7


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
    """Whether `x` keeps every row, within `leeway` times the tolerance."""
    rows, size = problem.rows, len(problem.whole)
    for row in range(len(rows.start) - 1):
        total = 0.0
        for k in range(rows.start[row], rows.start[row + 1]):
            total += rows.value[k] * x[rows.place[k]]
        allowed = leeway * problem.tolerance[size + row]
        if not lower[size + row] - allowed <= total <= upper[size + row] + allowed:
            return False
    return True
