"""Dropping partial routes that others beat in every way that matters."""

from collections.abc import Sequence

import numpy as np

from emlrp.instance.parts import Floats, Ints

_TIE = 1e-11


def undominated(
    key: Ints, values: Sequence[Floats], cost: Floats, resources: Sequence[Floats]
) -> Ints:
    """The positions that no other with the same key dominates. Equal keys must be neighbours.

    One dominates another if none of its values and resources is higher, and either its cost is no
    higher or all its values are lower. That is because cost only breaks ties.
    """
    score = values[0] + 1e-8 * (cost + sum(resources) + sum(values[1:]))
    left = np.arange(len(key))
    kept = [left[:0]]
    while len(left):
        first = np.diff(key[left], prepend=-1) != 0
        group, starts = np.cumsum(first) - 1, np.flatnonzero(first)
        scores = score[left]
        lowest = np.flatnonzero(scores == np.minimum.reduceat(scores, starts)[group])
        kept.append(left[lowest[np.diff(group[lowest], prepend=-1) != 0]])
        leader = kept[-1][group]
        beaten, clearly = np.ones((2, len(left)), bool)
        for criterion in (*values, *resources):
            beaten &= criterion[leader] <= criterion[left] * (1 + _TIE)
        for value in values:
            clearly &= value[leader] < value[left] * (1 - _TIE)
        left = left[~(beaten & (clearly | (cost[leader] <= cost[left] * (1 + _TIE))))]
    return np.sort(np.concatenate(kept))
