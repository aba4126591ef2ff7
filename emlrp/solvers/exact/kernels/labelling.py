"""Cheapest ng-routes from one depot, by labels settled in order of load."""

from heapq import heappop, heappush

import numpy as np

from emlrp.compiled import inline, kernel
from emlrp.solvers.exact.kernels.layout import LEVELS, Array, Graph, Labels, Rules
from emlrp.solvers.exact.kernels.paths import carried, count_stop, level, penalties, remembers

_TIE = 1e-10
_EFFORT_OF_A_LABEL = 60  # in comparisons


@kernel
def grow(
    graph: Graph,
    rules: Rules,
    labels: Labels,
    completion: Array,
    threshold: float,
    reach: float,
    hasty: bool,
    effort: int,
) -> tuple[int, int]:
    """Label every path of load up to `reach` that `completion` may close under `threshold`.

    `hasty` compares labels by cost and load alone, and so may miss routes. Returns the number of
    labels and the effort left, which is negative if the work was cut short.
    """
    home = len(graph.legs) - 1
    _clear(labels, home)
    made = 1
    waiting = [(0.0, 0.0, 0)]
    while waiting and effort >= 0:
        load, cost, label = heappop(waiting)
        here = labels.all[label].site
        if label:
            dominated, compared = _is_dominated(rules, labels, label, hasty)
            effort -= compared + _EFFORT_OF_A_LABEL
            if dominated:
                continue
            if labels.shelved[here] == labels.shelf.shape[1] or made + home >= len(labels.all):
                return made, -1
            effort -= _shelve(labels, label) + 4 * graph.order.shape[1]
            labels.closed[label] = cost + graph.legs[here, home]
            labels.used[here, home] |= labels.closed[label] < threshold
        for rank in range(graph.order.shape[1]):
            site = graph.order[here, rank]
            if graph.legs[here, site] == np.inf:
                break
            if not _extend(graph, rules, labels, label, site, made, completion, threshold, reach):
                continue
            dominated, compared = _is_dominated(rules, labels, made, hasty)
            effort -= compared + 10
            if not dominated and not _loses_to_champion(graph, rules, labels, made, hasty):
                labels.closed[made] = np.inf
                heappush(waiting, (load + rules.weight[site], labels.all[made].cost, made))
                made += 1
    _accumulate(labels.reached, level(reach, graph.capacity) if reach < graph.capacity else LEVELS)
    return made, effort


@inline
def _clear(labels: Labels, home: int) -> None:
    for place in range(home + 1):
        labels.shelved[place] = 0
        for step in range(LEVELS):
            labels.champion[place, step] = 0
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
def _affords(rules: Rules, labels: Labels, one: int, other: int, margin: float) -> bool:
    """One label's lead covers every penalty that it is nearer to than the other."""
    for word in range(rules.counts.shape[1]):
        margin -= penalties(rules, word, labels.odd[one, word] & ~labels.odd[other, word])
        if margin < 0:
            return False
    return True


@inline
def _is_dominated(rules: Rules, labels: Labels, label: int, hasty: bool) -> tuple[bool, int]:
    """Shelved labels are no heavier. Also returns the effort spent."""
    mine = labels.all[label]
    site, cost, forgotten = mine.site, mine.cost + _TIE, ~mine.memory
    spent = 0
    for slot in range(labels.shelved[site]):
        margin = cost - labels.shelf_cost[site, slot]
        if margin < 0:
            break
        spent += 1
        if hasty:
            return True, spent
        if labels.shelf_memory[site, slot] & forgotten == 0:
            spent += 8
            if _affords(rules, labels, labels.shelf[site, slot], label, margin):
                return True, spent
    return False, spent


@inline
def _loses_to_champion(graph: Graph, rules: Rules, labels: Labels, label: int, hasty: bool) -> bool:
    """Spares the queue a label that one still waiting there would dominate."""
    mine = labels.all[label]
    step = level(mine.load, graph.capacity)
    rival = labels.champion[mine.site, step]
    theirs = labels.all[rival]
    if rival == 0 or mine.cost < theirs.cost:
        labels.champion[mine.site, step] = label
        return False
    return hasty or (
        theirs.load <= mine.load
        and theirs.memory & ~mine.memory == 0
        and _affords(rules, labels, rival, label, mine.cost - theirs.cost)
    )


@inline
def _shelve(labels: Labels, label: int) -> int:
    """Returns the number of labels moved."""
    mine = labels.all[label]
    site = mine.site
    slot = labels.shelved[site]
    labels.shelved[site] += 1
    while slot and labels.shelf_cost[site, slot - 1] > mine.cost:
        labels.shelf[site, slot] = labels.shelf[site, slot - 1]
        labels.shelf_cost[site, slot] = labels.shelf_cost[site, slot - 1]
        labels.shelf_memory[site, slot] = labels.shelf_memory[site, slot - 1]
        slot -= 1
    labels.shelf[site, slot] = label
    labels.shelf_cost[site, slot] = mine.cost
    labels.shelf_memory[site, slot] = mine.memory
    return labels.shelved[site] - slot


@inline
def _accumulate(reached: Array, known: int) -> None:
    """From the cost at each load to the cost at no more than it. Unexplored loads bound nothing."""
    for site in range(len(reached)):
        least = np.inf
        for step in range(LEVELS):
            least = min(least, reached[site, step]) if step < known else -np.inf
            reached[site, step] = least
