"""Recognising a transport problem: plain sums in two families, such as sites and depots.

Within a family, any two sums are disjoint or one lies inside the other, as a depot's trips lie
inside the fleet's. Each family is then a tree, and each variable an arc from one tree to the other.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from emlrp.program.program import Floats

Ints = NDArray[np.int64]
UNEQUAL = "weighs its variables unequally"
TANGLED = "shares variables with rows on both sides, as when a trip serves several sites"


@dataclass(frozen=True)
class Structure:
    scale: Floats  # flow = scale * variable
    weight: Floats  # of each row: its total = weight * the sum of its flows
    singles: Ints  # rows with one variable, which are only bounds
    families: tuple[Ints, Ints]  # their rows, longest first
    misfits: dict[int, str]  # the other rows, and why each is no part of the network


def find_structure(
    matrix: sparse.csr_array, whole: NDArray[np.bool_], essential: NDArray[np.bool_]
) -> Structure:
    """Fit the `essential` rows first, and stop at the first of them that does not fit."""
    lengths = np.diff(matrix.indptr)
    scale = np.ones(matrix.shape[1])
    uneven = matrix[~_common_weights(matrix)[1]].tocoo()
    scale[uneven.col[::-1]] = np.abs(uneven.data[::-1])  # a share of a need becomes a quantity
    scale[whole] = 1.0
    weight, even = _common_weights(matrix @ sparse.diags_array(1 / scale))
    misfits = dict.fromkeys(np.flatnonzero(~even).tolist(), UNEQUAL)
    sums = np.flatnonzero(even & (lengths > 1))
    sums = sums[np.argsort(~essential[sums], kind="stable")]
    side = _sides((matrix[sums] != 0).astype(np.int64), essential[sums])
    misfits |= dict.fromkeys(sums[side == -1].tolist(), TANGLED)
    first, second = (sums[side == k] for k in range(2))
    return Structure(
        scale=scale,
        weight=weight,
        singles=np.flatnonzero(lengths == 1),
        families=(first[np.argsort(-lengths[first])], second[np.argsort(-lengths[second])]),
        misfits=misfits,
    )


def _common_weights(matrix: sparse.csr_array) -> tuple[Floats, NDArray[np.bool_]]:
    """A coefficient of each row, and whether all of the row's are the same."""
    entries = matrix.tocoo()
    weight, even = np.ones(matrix.shape[0]), np.ones(matrix.shape[0], bool)
    weight[entries.row] = entries.data
    even[entries.row[~np.isclose(entries.data, weight[entries.row], rtol=1e-12, atol=0)]] = False
    return weight, even


def _sides(members: sparse.csr_array, essential: NDArray[np.bool_]) -> Ints:
    """0 or 1 for each sum, so that sums that cross differ; -1 where neither will do."""
    count, lengths = members.shape[0], np.diff(members.indptr)
    by_column, side = members.T.tocsr(), np.full(count, -2)
    part = np.arange(count)  # sums whose sides are tied to each other
    for row in range(count):
        span = members.indices[members.indptr[row] : members.indptr[row + 1]]
        others, shared = np.unique(by_column[span].indices, return_counts=True)
        crossed = others[(shared < np.minimum(lengths[others], lengths[row])) & (side[others] >= 0)]
        parts = [np.unique(part[crossed[side[crossed] == k]]) for k in range(2)]
        if len(np.intersect1d(parts[0], parts[1])):
            side[row] = -1
            if essential[row]:
                break
            continue
        turned = np.isin(part, parts[0])
        part[turned | np.isin(part, parts[1])] = row
        side[turned], side[row] = 1 - side[turned], 0
    return side
