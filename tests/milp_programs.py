"""Programs for testing the MILP solvers."""

import numpy as np
from scipy import sparse

from emlrp.program import Block, Program


def program(
    cost, matrix, row_lower=-np.inf, row_upper=np.inf, lower=0, upper=1, whole=True, **more
):
    matrix = sparse.csr_array(matrix, dtype=float)
    rows, columns = matrix.shape
    return Program(
        cost=np.array(cost, float),
        matrix=matrix,
        row_lower=np.full(rows, row_lower, float),
        row_upper=np.full(rows, row_upper, float),
        lower=np.full(columns, lower, float),
        upper=np.full(columns, upper, float),
        whole=np.full(columns, whole),
        variables={"x": Block(0, columns)},
        rows={"limit": Block(0, rows)},
        **more,
    )


def knapsacks(columns, rows, seed=0):
    """Solutions come at once, but with 250 columns and 30 rows a proof takes days."""
    rng = np.random.default_rng(seed)
    weights = rng.integers(1, 1000, (rows, columns))
    profits = weights.mean(axis=0).round() + rng.integers(1, 500, columns)
    return program(-profits, weights, row_upper=weights.sum(axis=1) // 2)
