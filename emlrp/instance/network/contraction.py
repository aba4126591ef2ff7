"""Shrinks a road graph without changing the shortest paths between the nodes that matter.

A node with few arcs is replaced by shortcuts from each arc in to each arc out, and an arc that
is no lighter than a way round by one other node is dropped. Both are done for many nodes at once.
"""

from typing import NamedTuple

import numpy as np

from emlrp.instance.parts import Bools, Floats, Ints

_MOST_SHORTCUTS = 64  # for one node
_MOST_DETOURS = 20_000_000  # compared in one round
_LEAST_GAIN = 0.04  # the share of nodes that a round must remove for another to follow


def lightest_of(size: int, tail: Ints, head: Ints, weight: Floats) -> Ints:
    """The lightest arc from each node to each other, in order of tail and then head."""
    order = np.argsort(tail * size + head, kind="stable")
    order = order[tail[order] != head[order]]
    new = np.diff(tail[order] * size + head[order], prepend=-1) != 0
    group, weight = np.cumsum(new) - 1, weight[order]
    best = np.flatnonzero(weight == np.minimum.reduceat(weight, np.flatnonzero(new))[group])
    return order[best[np.diff(group[best], prepend=-1) != 0]]


class Arcs(NamedTuple):
    """Sorted by tail and then head, with no loops and no parallel arcs."""

    size: int
    tail: Ints
    head: Ints
    values: Floats  # the weight, then each amount that is summed along paths, x arc

    @classmethod
    def lightest(cls, size: int, tail: Ints, head: Ints, values: Floats) -> "Arcs":
        kept = lightest_of(size, tail, head, values[0])
        return cls(size, tail[kept], head[kept], values[:, kept])

    @property
    def starts(self) -> Ints:
        """The first arc out of each node."""
        return np.concatenate([[0], np.cumsum(np.bincount(self.tail, minlength=self.size))])

    def followers(self, first: Ints) -> tuple[Ints, Ints]:
        """Each of these arcs paired with every arc that leaves its head."""
        starts = self.starts
        counts = np.diff(starts)[self.head[first]]
        offsets = starts[self.head[first]] - (np.cumsum(counts) - counts)
        return np.repeat(first, counts), np.repeat(offsets, counts) + np.arange(counts.sum())


def contracted(arcs: Arcs, kept: Ints) -> tuple[Arcs, Ints]:
    """A smaller graph, and the number that each kept node has in it."""
    random = np.random.default_rng(0)
    while True:
        leaving = _removable(arcs, kept, random)
        if leaving.mean() < _LEAST_GAIN:
            return arcs, kept
        first, second = arcs.followers(np.flatnonzero(leaving[arcs.head]))
        staying = ~(leaving[arcs.tail] | leaving[arcs.head])
        number = np.cumsum(~leaving) - 1
        tail = number[np.concatenate([arcs.tail[staying], arcs.tail[first]])]
        head = number[np.concatenate([arcs.head[staying], arcs.head[second]])]
        values = np.hstack(
            [arcs.values[:, staying], arcs.values[:, first] + arcs.values[:, second]]
        )
        arcs = _without_detours(Arcs.lightest(int(number[-1]) + 1, tail, head, values))
        kept = number[kept]


def _removable(arcs: Arcs, kept: Ints, random: np.random.Generator) -> Bools:
    """Nodes that need few shortcuts, no two of them neighbours."""
    shortcuts = np.diff(arcs.starts) * np.bincount(arcs.head, minlength=arcs.size)
    rank = shortcuts + random.permutation(arcs.size) / arcs.size
    free, chosen = shortcuts <= _MOST_SHORTCUTS, np.zeros(arcs.size, bool)
    free[kept] = False
    for _ in range(3):
        both = free[arcs.tail] & free[arcs.head]
        tail, head, winners = arcs.tail[both], arcs.head[both], free.copy()
        winners[np.where(rank[tail] > rank[head], tail, head)] = False
        chosen |= winners
        free &= ~winners
        free[arcs.head[winners[arcs.tail]]] = free[arcs.tail[winners[arcs.head]]] = False
    return chosen


def _without_detours(arcs: Arcs) -> Arcs:
    if not 0 < np.diff(arcs.starts)[arcs.head].sum() <= _MOST_DETOURS:
        return arcs
    keys, weight = arcs.tail * arcs.size + arcs.head, arcs.values[0]
    first, second = arcs.followers(np.arange(len(keys)))
    wanted = arcs.tail[first] * arcs.size + arcs.head[second]
    direct = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    found = keys[direct] == wanted
    first, second, direct = first[found], second[found], direct[found]
    as_light = weight[first] + weight[second] <= weight[direct] * (1 + 1e-15)
    # Both parts must be lighter, or two arcs could each be dropped in favour of the other.
    beaten = as_light & (np.maximum(weight[first], weight[second]) < weight[direct])
    needed = np.ones(len(keys), bool)
    needed[direct[beaten]] = False
    return Arcs(arcs.size, arcs.tail[needed], arcs.head[needed], arcs.values[:, needed])
