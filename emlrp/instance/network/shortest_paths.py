"""Shortest paths by SciPy, with other quantities summed along them."""

import numpy as np

from emlrp.instance.network.contraction import Arcs, contracted, lightest_of
from emlrp.instance.parts import Floats, Ints

_BATCH_CELLS = 6_000_000  # sources x nodes held at once
_WORTH_CONTRACTING = 60  # sources; shrinking the graph takes about as long as searching from them


class Digraph:
    """Of parallel arcs only the lightest is kept. Arcs keep the numbers that they came with."""

    def __init__(self, size: int, tail: Ints, head: Ints, weight: Floats) -> None:
        from scipy.sparse import csr_array

        self.size, self.arcs = size, lightest_of(size, tail, head, weight)
        self.keys = tail[self.arcs] * size + head[self.arcs]
        starts = np.searchsorted(tail[self.arcs], np.arange(size + 1)).astype(np.int32)
        parts = weight[self.arcs], head[self.arcs].astype(np.int32), starts
        self.matrix = csr_array(parts, shape=(size, size))  # built so, a weight of 0 is an arc

    def totals(self, sources: Ints, targets: Ints, amounts: Floats | None = None) -> Floats:
        """Amount x source x target: each row of `amounts`, or else the weight, summed on paths."""
        if len(sources) < _WORTH_CONTRACTING:
            return self._search(sources, targets, amounts)
        values = np.vstack([self.matrix.data, *(() if amounts is None else amounts[:, self.arcs])])
        whole = Arcs(self.size, self.keys // self.size, self.keys % self.size, values)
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
        """The arcs of the lightest path, which is known to weigh no more than `limit`."""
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
