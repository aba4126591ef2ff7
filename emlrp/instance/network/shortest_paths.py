"""Shortest paths by SciPy, with other quantities summed along them.

For many sources the graph is first contracted. A node with few arcs is replaced by shortcuts
from each arc in to each arc out, and an arc that is no lighter than a way round by one other
node is dropped. Both are done for many nodes at once.
"""

from typing import NamedTuple

import numpy as np

from emlrp.instance.parts import Bools, Floats, Ints

_MOST_SHORTCUTS = 64  # for one node
_MOST_DETOURS = 20_000_000  # compared in one round
_LEAST_GAIN = 0.04  # the share of nodes that a round must remove for another to follow


def lightest_of(size: int, tail: Ints, head: Ints, weight: Floats) -> Ints:
    """Return the lightest arc from each node to each other, in order of tail and then head."""
    order = np.argsort(tail * size + head, kind="stable")
    order = order[tail[order] != head[order]]
    new = np.diff(tail[order] * size + head[order], prepend=-1) != 0
    group, weight = np.cumsum(new) - 1, weight[order]
    best = np.flatnonzero(weight == np.minimum.reduceat(weight, np.flatnonzero(new))[group])
    return order[best[np.diff(group[best], prepend=-1) != 0]]


class SortedArcs(NamedTuple):
    """Arcs sorted by tail and then head, with no loops and no parallel arcs."""

    size: int
    tail: Ints
    head: Ints
    values: Floats  # the weight, then each amount that is summed along paths, x arc

    @classmethod
    def lightest(cls, size: int, tail: Ints, head: Ints, values: Floats) -> "SortedArcs":
        """Return the arcs, with only the one of least `values[0]` among those that are parallel."""
        kept = lightest_of(size, tail, head, values[0])
        return cls(size, tail[kept], head[kept], values[:, kept])

    @property
    def starts(self) -> Ints:
        """The first arc out of each node."""
        return np.concatenate([[0], np.cumsum(np.bincount(self.tail, minlength=self.size))])

    def followers(self, first: Ints) -> tuple[Ints, Ints]:
        """Pair each of these arcs with every arc that leaves its head."""
        starts = self.starts
        counts = np.diff(starts)[self.head[first]]
        offsets = starts[self.head[first]] - (np.cumsum(counts) - counts)
        return np.repeat(first, counts), np.repeat(offsets, counts) + np.arange(counts.sum())


def contracted(arcs: SortedArcs, kept: Ints) -> tuple[SortedArcs, Ints]:
    """Return a smaller graph, and the number that each kept node has in it."""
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
        arcs = _without_detours(SortedArcs.lightest(int(number[-1]) + 1, tail, head, values))
        kept = number[kept]


def _removable(arcs: SortedArcs, kept: Ints, random: np.random.Generator) -> Bools:
    """Return nodes that need few shortcuts, no two of them neighbours."""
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


def _without_detours(arcs: SortedArcs) -> SortedArcs:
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
    return SortedArcs(arcs.size, arcs.tail[needed], arcs.head[needed], arcs.values[:, needed])


_BATCH_CELLS = 6_000_000  # sources x nodes held at once
_WORTH_CONTRACTING = 60  # sources; shrinking the graph takes about as long as searching from them


class Digraph:
    """A sparse graph that keeps the lightest of parallel arcs, under its original number."""

    def __init__(self, size: int, tail: Ints, head: Ints, weight: Floats) -> None:
        from scipy.sparse import csr_array

        self.size, self.arcs = size, lightest_of(size, tail, head, weight)
        self.keys = tail[self.arcs] * size + head[self.arcs]
        starts = np.searchsorted(tail[self.arcs], np.arange(size + 1)).astype(np.int32)
        parts = weight[self.arcs], head[self.arcs].astype(np.int32), starts
        self.matrix = csr_array(parts, shape=(size, size))  # built so, a weight of 0 is an arc

    def totals(self, sources: Ints, targets: Ints, amounts: Floats | None = None) -> Floats:
        """Return amount x source x target: `amounts`, or the weight, summed on shortest paths."""
        if len(sources) < _WORTH_CONTRACTING:
            return self._search(sources, targets, amounts)
        values = np.vstack([self.matrix.data, *(() if amounts is None else amounts[:, self.arcs])])
        whole = SortedArcs(self.size, self.keys // self.size, self.keys % self.size, values)
        core, ends = contracted(whole, np.concatenate([sources, targets]))
        graph = Digraph(core.size, core.tail, core.head, core.values[0])
        amounts = None if amounts is None else core.values[1:]
        return graph._search(ends[: len(sources)], ends[len(sources) :], amounts)

    def _search(self, sources: Ints, targets: Ints, amounts: Floats | None) -> Floats:
        from scipy.sparse.csgraph import dijkstra

        totals = np.empty((1 if amounts is None else len(amounts), len(sources), len(targets)))
        step = max(1, _BATCH_CELLS // self.size)
        for start in range(0, len(sources), step):
            batch = slice(start, start + step)
            if amounts is None:
                totals[0, batch] = dijkstra(self.matrix, indices=sources[batch])[:, targets]
                continue
            weight, before = dijkstra(self.matrix, indices=sources[batch], return_predecessors=True)
            sums = self._tree_sums(before, targets, amounts)
            totals[:, batch] = np.where(np.isinf(weight[:, targets]), np.inf, sums)
        return totals

    def walk(self, source: int, target: int, limit: float) -> Ints:
        """Return the arcs of the lightest path, which is known to weigh no more than `limit`."""
        from scipy.sparse.csgraph import dijkstra

        _, before = dijkstra(self.matrix, indices=source, return_predecessors=True, limit=limit)
        nodes = [target]
        while before[nodes[-1]] >= 0:
            nodes.append(int(before[nodes[-1]]))
        path = np.array(nodes[::-1])
        return self._arc(path[:-1], path[1:])

    def _arc(self, tail: Ints, head: Ints) -> Ints:
        return self.arcs[np.searchsorted(self.keys, tail.astype(np.int64) * self.size + head)]

    def _tree_sums(self, before: Ints, targets: Ints, amounts: Floats) -> Floats:
        """Sum from root to target in many trees at once, visiting only the nodes on those paths."""
        parent = before.ravel()
        wanted = (np.arange(len(before))[:, None] * self.size + targets).ravel()
        on_path, front = np.zeros(len(parent), bool), wanted
        while len(front):
            on_path[front] = True
            front = front[parent[front] >= 0]
            front = front - front % self.size + parent[front]
            front = front[~on_path[front]]
        kept = np.flatnonzero(on_path)
        position = np.empty(len(parent), np.int32)
        position[kept] = np.arange(len(kept))
        child = np.flatnonzero(parent[kept] >= 0)
        node, above = kept[child] % self.size, parent[kept[child]]
        sums, up = np.zeros((len(amounts), len(kept))), np.arange(len(kept))
        sums[:, child] = amounts[:, self._arc(above, node)]
        up[child] = position[kept[child] - node + above]
        while not np.array_equal(up, further := up[up]):  # each round doubles the steps summed
            sums += sums.take(up, axis=1)
            up = further
        return sums[:, position[wanted]].reshape(len(amounts), len(before), len(targets))
