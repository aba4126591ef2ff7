"""Every route without a repeated site whose reduced cost is under a threshold."""

import numpy as np

from emlrp.compiled import inline, kernel
from emlrp.solvers.exact.kernels.layout import BITS, Array, Graph, Labels, Rules
from emlrp.solvers.exact.kernels.paths import count_stop, level


@kernel
def list_routes(
    graph: Graph,
    rules: Rules,
    labels: Labels,
    completion: Array,
    threshold: float,
    true_legs: Array,
    most: int,
) -> int:
    """Of paths with the same sites and the same end, the one of least true cost is kept.

    Routes are the labels that end at the depot. Returns the number of labels, or -1 if there
    would be more than `most`.
    """
    home = len(graph.legs) - 1
    visited = np.zeros((most + home + 2, home // BITS + 1), np.int64)
    true_cost = np.zeros(most + home + 2)
    table = np.zeros(2 * most + 4 * home + 1, np.int32)
    label, made = 0, 1
    while label < made:  # shorter paths come first, so a label is final before it is extended
        old = labels.all[label]
        if made > most:
            return -1
        for rank in range(-1, home if old.site != home or label == 0 else -1):
            site = home if rank < 0 else graph.order[old.site, rank]
            cost, load = old.cost + graph.legs[old.site, site], old.load + rules.weight[site]
            if cost == np.inf and rank >= 0:
                break
            if load > graph.capacity or (visited[label, site // BITS] >> site % BITS) & 1:
                continue
            room = level(graph.capacity - load, graph.capacity)
            allowance = threshold - (0.0 if site == home else completion[site, room])
            if cost >= allowance:
                continue
            cost += count_stop(rules, labels.odd, label, made, site)
            if cost >= allowance:
                continue
            for word in range(visited.shape[1]):
                visited[made, word] = visited[label, word]
            visited[made, site // BITS] |= 1 << site % BITS
            labels.all[made].site = site
            twin = _find_or_add(table, visited, labels.all, made)
            length = true_cost[label] + true_legs[old.site, site]
            if twin == made or length < true_cost[twin]:
                count_stop(rules, labels.odd, label, twin, site)
                kept = labels.all[twin]
                kept.cost, kept.load, kept.parent, true_cost[twin] = cost, load, label, length
                made += twin == made
        label += 1
    return made


@inline
def _find_or_add(table: Array, visited: Array, labels: Array, label: int) -> int:
    """The label with the same sites and end, from an open-addressed hash table."""
    key = np.uint64(labels[label].site)
    for word in range(visited.shape[1]):
        key = (key * np.uint64(31) + np.uint64(visited[label, word])) * np.uint64(
            0x9E3779B97F4A7C15
        )
        key ^= key >> np.uint64(32)
    slot = np.int64(key % np.uint64(len(table)))
    while table[slot]:
        twin = table[slot]
        same = labels[twin].site == labels[label].site
        for word in range(visited.shape[1]):
            same &= visited[twin, word] == visited[label, word]
        if same:
            return twin
        slot = slot + 1 if slot + 1 < len(table) else np.int64(0)
    table[slot] = label
    return label
