"""Finds structure in a program: variables that equal a sum of others, and switches.

A switch is a 0-1 variable that only allows others to be used, as a depot's `open` does.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from emlrp.program.program import Block, Floats, Program
from emlrp.tolerances import FEASIBILITY


@dataclass(frozen=True)
class WithoutSums:
    """A reduced program. If z solves it, `expansion @ z` solves the original."""

    program: Program
    kept: NDArray[np.int64]
    expansion: sparse.csr_array

    def reduce(self, x: Floats | None) -> Floats | None:
        return None if x is None else x[self.kept]

    def expand(self, z: Floats | None) -> Floats | None:
        return None if z is None else self.expansion @ z


def without_sums(program: Program) -> WithoutSums:
    """Substitute out each variable that equals a sum of others. Its row keeps its bounds."""
    matrix, size = program.tidy_matrix(), len(program.cost)
    rows, named, signs = definitions(program, matrix)
    kept = np.delete(np.arange(size), named)
    if not len(rows):
        return WithoutSums(program, kept, sparse.eye_array(size, format="csr"))
    sums = (sparse.diags_array(signs) @ matrix[rows])[:, kept]
    stacked = sparse.vstack([sparse.eye_array(len(kept)), sums], format="csr")
    expansion = stacked[np.argsort(np.concatenate([kept, named]))]
    bounding = sparse.csr_array((np.ones(len(rows)), (rows, named)), shape=matrix.shape)
    row_lower, row_upper = program.row_lower.copy(), program.row_upper.copy()
    row_lower[rows], row_upper[rows] = program.lower[named], program.upper[named]
    names = cache(program.variable_names)
    reduced = replace(
        program,
        cost=program.cost @ expansion,
        matrix=matrix @ expansion + bounding @ expansion,
        row_lower=row_lower,
        row_upper=row_upper,
        lower=program.lower[kept],
        upper=program.upper[kept],
        whole=program.whole[kept],
        variables={"": Block(0, len(kept), lambda k: names()[kept[k]])},
    )
    return WithoutSums(reduced, kept, expansion)


def definitions(
    program: Program, matrix: sparse.csr_array
) -> tuple[NDArray[np.int64], NDArray[np.int64], Floats]:
    """Return the rows that define a variable as a sum of others, those variables, and signs."""
    rows, named, signs = [], [], []
    is_named, is_summed = np.zeros((2, len(program.cost)), bool)
    odd = np.append(0, np.cumsum((np.abs(matrix.data) != 1) | ~program.whole[matrix.indices]))
    plain = np.diff(odd[matrix.indptr]) == 0
    for row in np.flatnonzero((program.row_lower == 0) & (program.row_upper == 0) & plain):
        span = slice(matrix.indptr[row], matrix.indptr[row + 1])
        columns, weights = matrix.indices[span], matrix.data[span]
        sign = 1.0 if (weights < 0).sum() == 1 else -1.0
        alone = columns[weights * sign < 0]
        if len(alone) == 1 and not is_summed[alone[0]] and not is_named[columns].any():
            is_summed[columns], is_named[alone] = True, True
            rows.append(row)
            named.append(alone[0])
            signs.append(sign)
    return np.array(rows, np.int64), np.array(named, np.int64), np.array(signs)


MOST_SETTINGS = 2**18
MOST_SWITCHES = 200


def find_switches(program: Program) -> NDArray[np.bool_]:
    """Mark the 0-1 variables that only allow others, as `open` in `shipped <= capacity * open`."""
    matrix = program.tidy_matrix()
    at_most = sparse.vstack(
        [
            matrix[(program.row_upper == 0) & (program.row_lower < 0)],
            -matrix[(program.row_lower == 0) & (program.row_upper > 0)],
        ],
        format="csr",
    )
    allowing = (at_most < 0)[(at_most > 0).sum(axis=1) > 0]
    allows = allowing.sum(axis=0) > 0
    allows_alone = program.binary & (allowing[allowing.sum(axis=1) == 1].sum(axis=0) > 0)
    present = (matrix != 0).astype(float)
    fixed_total = (program.row_lower == program.row_upper) & (program.row_upper != 0)
    demands = fixed_total & (present @ ~allows_alone > 0)
    eligible = program.binary & (demands @ present == 0)
    switch = eligible & allows
    only_beside_switches = (present @ switch == 0) @ present == 0
    limited = (at_most > 0).sum(axis=0) > 0
    return switch | (eligible & only_beside_switches & ~limited & switch.any())


def settings_of(program: Program, switch: NDArray[np.bool_]) -> NDArray[np.int8] | None:
    """Return the switches' feasible settings, cheapest first, or None if there are too many."""
    columns, matrix = np.flatnonzero(switch), program.tidy_matrix()
    if len(columns) > MOST_SWITCHES:
        return None
    own = abs(matrix) @ ~switch == 0
    weights = matrix[own][:, columns].toarray()
    lower, upper = program.row_lower[own], program.row_upper[own]
    settings = np.zeros((1, 0), np.int8)
    for k, j in enumerate(columns):
        values = np.arange(np.ceil(program.lower[j]), np.floor(program.upper[j]) + 1, dtype=np.int8)
        settings = np.column_stack(
            [np.repeat(settings, len(values), axis=0), np.tile(values, len(settings))]
        )
        for row in np.flatnonzero(weights[:, k]):
            total, later = settings @ weights[row, : k + 1], weights[row, k + 1 :]
            slack = FEASIBILITY * np.maximum(np.abs(total), 1)
            settings = settings[
                (total + later[later < 0].sum() <= upper[row] + slack)
                & (total + later[later > 0].sum() >= lower[row] - slack)
            ]
        if len(settings) > MOST_SETTINGS:
            return None
    return settings[np.argsort(settings @ program.cost[columns], kind="stable")]
