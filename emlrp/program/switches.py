"""The 0-1 variables that switch others on, such as depots, and the ways to set them."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from emlrp.program.program import Program
from emlrp.tolerances import FEASIBILITY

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
