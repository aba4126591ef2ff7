"""Labelling: the cheapest ng-routes from one depot, and every route under a threshold."""

from collections.abc import Callable
from heapq import heappop, heappush
from typing import cast

import numpy as np
from numba.cpython.unsafe import numbers

from emlrp.compiled import inline, kernel
from emlrp.solvers.exact.kernels.layout import BITS, LEVELS, Array, Graph, Labels, Rules

_TIE = 1e-10
_EFFORT_OF_A_LABEL = 60  # in comparisons
trailing_zeros = cast(Callable[[int], int], numbers.trailing_zeros)


@kernel
def grow(
    graph: Graph,
    rules: Rules,
    labels: Labels,
    completion: Array,
    threshold: float,
    reach: float,
    heuristic: bool,
    effort: int,
) -> tuple[int, int]:
    """Label every path of load up to `reach` that `completion` may close under `threshold`.

    `heuristic` compares labels by cost and load alone, and so may miss routes. Returns the number
    of labels and the effort left, which is negative if the work was cut short.
    """
    home = len(graph.legs) - 1
    _clear(labels, home)
    made = 1
    waiting = [(0.0, 0.0, 0)]
    while waiting and effort >= 0:
        load, cost, label = heappop(waiting)
        here = labels.all[label].site
        if label:
            dominated, compared = _is_dominated(rules, labels, label, heuristic)
            effort -= compared + _EFFORT_OF_A_LABEL
            if dominated:
                continue
            if labels.bucket_size[here] == labels.bucket.shape[1] or made + home >= len(labels.all):
                return made, -1
            effort -= _add_to_bucket(labels, label) + 4 * graph.order.shape[1]
            labels.closed[label] = cost + graph.legs[here, home]
            labels.used[here, home] |= labels.closed[label] < threshold
        for rank in range(graph.order.shape[1]):
            site = graph.order[here, rank]
            if graph.legs[here, site] == np.inf:
                break
            if not _extend(graph, rules, labels, label, site, made, completion, threshold, reach):
                continue
            dominated, compared = _is_dominated(rules, labels, made, heuristic)
            effort -= compared + 10
            if not dominated and not _dominated_in_queue(graph, rules, labels, made, heuristic):
                labels.closed[made] = np.inf
                heappush(waiting, (load + rules.weight[site], labels.all[made].cost, made))
                made += 1
    _accumulate(labels.reached, level(reach, graph.capacity) if reach < graph.capacity else LEVELS)
    return made, effort


@inline
def _clear(labels: Labels, home: int) -> None:
    for place in range(home + 1):
        labels.bucket_size[place] = 0
        for step in range(LEVELS):
            labels.cheapest[place, step] = 0
            labels.reached[place, step] = np.inf
        for other in range(home + 1):
            labels.used[place, other] = False
    for word in range(labels.odd.shape[1]):
        labels.odd[0, word] = 0
    root = labels.all[0]
    root.cost, root.load, root.memory, root.site = 0.0, 0.0, 0, home
    labels.closed[0] = np.inf


@inline
def _extend(
    graph: Graph,
    rules: Rules,
    labels: Labels,
    label: int,
    site: int,
    new: int,
    completion: Array,
    threshold: float,
    reach: float,
) -> bool:
    old = labels.all[label]
    load = old.load + rules.weight[site]
    if load > graph.capacity or remembers(rules, old.memory, old.site, site):
        return False
    cost = old.cost + graph.legs[old.site, site]
    # The site's own load and penalties are left to the path that comes from the other end.
    step = level(old.load, graph.capacity)
    labels.reached[site, step] = min(labels.reached[site, step], cost)
    allowance = threshold - completion[site, level(graph.capacity - load, graph.capacity)]
    if load > reach or cost >= allowance:
        return False
    cost += count_stop(rules, labels.odd, label, new, site)
    if cost >= allowance:
        return False
    labels.used[old.site, site] = True
    fresh = labels.all[new]
    fresh.cost, fresh.load, fresh.site, fresh.parent = cost, load, site, label
    fresh.memory = carried(rules, old.memory, old.site, site)
    return True


@inline
def _covers_penalties(rules: Rules, labels: Labels, one: int, other: int, margin: float) -> bool:
    """Return whether a cost margin covers the subset-row penalties that only `one` risks."""
    for word in range(rules.counts.shape[1]):
        margin -= penalties(rules, word, labels.odd[one, word] & ~labels.odd[other, word])
        if margin < 0:
            return False
    return True


@inline
def _is_dominated(rules: Rules, labels: Labels, label: int, heuristic: bool) -> tuple[bool, int]:
    """Test a label against its site's settled ones, none heavier. Also return the effort spent."""
    mine = labels.all[label]
    site, cost, forgotten = mine.site, mine.cost + _TIE, ~mine.memory
    spent = 0
    for slot in range(labels.bucket_size[site]):
        margin = cost - labels.bucket_cost[site, slot]
        if margin < 0:
            break
        spent += 1
        if heuristic:
            return True, spent
        if labels.bucket_memory[site, slot] & forgotten == 0:
            spent += 8
            if _covers_penalties(rules, labels, labels.bucket[site, slot], label, margin):
                return True, spent
    return False, spent


@inline
def _dominated_in_queue(
    graph: Graph, rules: Rules, labels: Labels, label: int, heuristic: bool
) -> bool:
    """Return whether the cheapest label made at this site and load level dominates this one."""
    mine = labels.all[label]
    step = level(mine.load, graph.capacity)
    rival = labels.cheapest[mine.site, step]
    theirs = labels.all[rival]
    if rival == 0 or mine.cost < theirs.cost:
        labels.cheapest[mine.site, step] = label
        return False
    return heuristic or (
        theirs.load <= mine.load
        and theirs.memory & ~mine.memory == 0
        and _covers_penalties(rules, labels, rival, label, mine.cost - theirs.cost)
    )


@inline
def _add_to_bucket(labels: Labels, label: int) -> int:
    """Insert a label among its site's in order of cost. Return the number of labels moved."""
    mine = labels.all[label]
    site = mine.site
    slot = labels.bucket_size[site]
    labels.bucket_size[site] += 1
    while slot and labels.bucket_cost[site, slot - 1] > mine.cost:
        labels.bucket[site, slot] = labels.bucket[site, slot - 1]
        labels.bucket_cost[site, slot] = labels.bucket_cost[site, slot - 1]
        labels.bucket_memory[site, slot] = labels.bucket_memory[site, slot - 1]
        slot -= 1
    labels.bucket[site, slot] = label
    labels.bucket_cost[site, slot] = mine.cost
    labels.bucket_memory[site, slot] = mine.memory
    return labels.bucket_size[site] - slot


@inline
def _accumulate(reached: Array, known: int) -> None:
    """Turn least costs at each load into least costs up to it. Unexplored loads get -inf."""
    for site in range(len(reached)):
        least = np.inf
        for step in range(LEVELS):
            least = min(least, reached[site, step]) if step < known else -np.inf
            reached[site, step] = least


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
    """Enumerate elementary routes under a threshold, the cheapest for each set of sites.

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
    """Return the label with the same sites and end, adding it to the hash table if it is new."""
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


@inline
def level(load: float, capacity: float) -> int:
    """Return a load's step in the tables of completion bounds, allowing for rounding."""
    return min(int(load / capacity * (LEVELS - 1) + 1e-6), LEVELS - 1)


@inline
def remembers(rules: Rules, memory: int, here: int, site: int) -> bool:
    bit = rules.bit_of[here, site]
    return bit >= 0 and (memory >> bit) & 1 == 1


@inline
def carried(rules: Rules, memory: int, here: int, site: int) -> int:
    """Return the ng-memory after the path goes on to a site."""
    kept = 1
    while memory:
        bit = rules.bit_of[site, rules.near[here, trailing_zeros(memory)]]
        if bit >= 0:
            kept |= 1 << bit
        memory &= memory - 1
    return kept


@inline
def penalties(rules: Rules, word: int, bits: int) -> float:
    total = 0.0
    while bits:
        total += rules.penalty[word * BITS + trailing_zeros(bits)]
        bits &= bits - 1
    return total


@inline
def count_stop(rules: Rules, odd: Array, before: int, after: int, site: int) -> float:
    """Update the subset rows' parities for a stop, and return the penalties that it incurs."""
    total = 0.0
    for word in range(rules.counts.shape[1]):
        bits, counted = odd[before, word], rules.counts[site, word]
        total += penalties(rules, word, bits & counted)
        odd[after, word] = (bits & rules.keeps[site, word]) ^ counted
    return total


@kernel
def traced(labels: Array, ends: Array, home: int) -> Array:
    """Return the stops of the paths that end in these labels. Label 0 is the depot."""
    lengths = np.zeros(len(ends), np.int64)
    longest = 0
    for path in range(len(ends)):
        label = ends[path]
        while label:
            lengths[path] += 1
            label = labels[label].parent
        longest = max(longest, lengths[path])
    stops = np.full((len(ends), longest + 1), home, np.int16)
    for path in range(len(ends)):
        label = ends[path]
        for position in range(lengths[path] - 1, -1, -1):
            stops[path, position] = labels[label].site
            label = labels[label].parent
    return stops
