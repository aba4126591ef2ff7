"""Taking out variables that only name a sum of others, such as `assign` = the sum of its routes."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from emlrp.program.program import Block, Floats, Program


@dataclass(frozen=True)
class WithoutSums:
    """`program` has the same solutions: `expansion @ z` solves the original when z solves it."""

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
