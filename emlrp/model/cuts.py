"""Cuts: rows that every plan keeps, found where a solution of the relaxation breaks them."""

from itertools import combinations

import numpy as np
from scipy import sparse

from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.model.arcs import Arcs
from emlrp.model.depot_fleet import DEPOT, SLACK
from emlrp.model.fleet import fewest_trips
from emlrp.model.scope import Scope
from emlrp.program.expression import Linear

_MOST = 40  # cuts of one kind at a time
_VIOLATION = 0.02


def three_site_cuts(through: sparse.csr_array, route: Linear, values: Floats) -> Linear:
    """Of the routes with two or more of any three sites, at most one is driven (Jepsen et al.).

    `through` is site x route, and no site has two stops.
    """
    level = route.value(values)
    partial = np.flatnonzero((level > 1e-6) & (level < 1 - 1e-6))
    members = through[:, partial].toarray()
    trios = np.array(list(combinations(np.flatnonzero(members.any(axis=1)), 3)), int).reshape(-1, 3)
    trios = trios[
        _most_violated((members[trios].sum(axis=1) >= 2) @ level[partial] - 1)[: _MOST // 2]
    ]
    chosen = np.zeros((len(trios), through.shape[0]))
    np.put_along_axis(chosen, trios, 1, axis=1)
    return 1 - route.mix((sparse.csr_array(chosen) @ through) >= 2)


def all_sets(count: int, most: int = 14) -> Ints:
    """Return set x member for every set in binary order, or for single members if over `most`."""
    if count > most:
        return np.eye(count, dtype=int)
    return np.arange(1, 2**count)[:, None] >> np.arange(count) & 1


def trips_to_sets(
    scope: Scope, trips: Linear, members: Ints, depot: Ints, values: Floats
) -> Linear:
    """The trips that touch a set of sites >= the fewest that carry what it requires.

    Likewise for the trips from outside a set of depots, and the weight that those cannot ship.
    """
    level, depots = trips.value(values), scope.instance.depots
    sets, made = all_sets(len(scope.sites)), level > 1e-9
    load = sets @ scope.required[scope.sites]
    limited = np.flatnonzero(depots.capacity < np.inf)
    others = all_sets(len(limited), 5)
    outside = np.ones((len(others) + 1, len(depots)), bool)
    outside[1:, limited] = others == 0
    weight = (load @ scope.instance.items.weight)[:, None] - others @ depots.capacity[
        limited
    ] * SLACK
    largest = np.clip(scope.by_base("room", float)[:, 0].max(), 1e-100, 1e100)
    fewest = np.column_stack([fewest_trips(scope, load), np.ceil(weight / largest / SLACK**4)])
    touching = (sets @ members[made].T > 0) * level[made] @ outside[:, depot[made]].T
    excess = (fewest - touching) - 1e-4 * sets.sum(axis=1)[:, None]  # small sets give short rows
    chosen, by = np.unravel_index(_most_violated(excess.ravel())[: _MOST // 2], excess.shape)
    return trips.mix((sets[chosen] @ members.T > 0) & outside[by][:, depot]) - fewest[chosen, by]


def capacity_cuts(arcs: Arcs, drive: Linear, values: Floats) -> Linear:
    """The trips that enter a set of stops >= the fewest that carry its load.

    Also, for each base, its trips that enter the set >= its visits to any one stop there.
    """
    scope, level = arcs.scope, drive.value(values)
    if not scope.once:
        return Linear.of([])
    tail = np.where(arcs.starts_trip, DEPOT, arcs.tail)

    def entering(sets: Bools) -> Bools:
        return sets[:, arcs.head] & ~sets[:, tail]

    sets, inflow, _ = _grown_sets(arcs, tail, level)
    fewest = fewest_trips(scope, sets[:, :-1] @ scope.required[arcs.site])
    chosen = _most_violated(fewest - inflow)
    cuts = [drive.mix(entering(sets[chosen])) - fewest[chosen]]
    for base in np.unique(arcs.base[level > _VIOLATION]):
        own = arcs.base == base
        sets, inflow, visits = _grown_sets(arcs, tail, level * own)
        busiest = (sets * visits).argmax(axis=1)
        chosen = _most_violated((sets * visits).max(axis=1) - inflow)[: _MOST // 4]
        arriving = arcs.head == busiest[chosen, None]
        cuts.append(drive.mix((entering(sets[chosen]) * 1.0 - arriving) * own))
    return Linear.join(cuts)


def _grown_sets(arcs: Arcs, tail: np.ndarray, level: Floats) -> tuple[Bools, Floats, Floats]:
    """Grow a set from each node, always adding the node that raises the inflow least.

    Returns set x node, the flow into each set, and the flow into each node. The depot is last.
    """
    nodes = len(arcs.site)
    flow = np.zeros((nodes + 1, nodes + 1))
    np.add.at(flow, (tail, arcs.head), level)
    flow[:, DEPOT] = 0
    visits = flow.sum(axis=0)
    grown = [np.eye(nodes, nodes + 1, dtype=bool)]
    for _ in range(nodes - 1):
        sets = grown[-1].copy()
        rise = np.where(sets, np.inf, visits - sets @ (flow + flow.T))[:, :-1]
        sets[np.arange(nodes), rise.argmin(axis=1)] = True
        grown.append(sets)
    sets = np.unique(np.concatenate(grown), axis=0)
    return sets, ((~sets @ flow) * sets).sum(axis=1), visits


def _most_violated(excess: Floats) -> np.ndarray:
    order = np.argsort(-excess, kind="stable")[:_MOST]
    return order[excess[order] > _VIOLATION]
