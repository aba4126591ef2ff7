"""Edge variables for the flow relaxation of a small case, and the cuts that they must satisfy.

For a vehicle row and a set S of places, trips from depots outside S must enter S often enough for
the load that they bring to its sites, and once if they serve any. Each entry crosses the boundary
twice, or once if the trip may end inside.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse

from emlrp.instance.parts import ANYWHERE, HOME, Bools, Floats, Ints
from emlrp.program.expression import Linear
from emlrp.solvers.bounds.distances import metric_closure
from emlrp.solvers.bounds.flow import Flow
from emlrp.solvers.run import Run
from emlrp.tolerances import TIE

_MOST_PLACES = 150
_MOST_EDGES = 4000
_CUTS_PER_ROW = 15  # in one round
_VIOLATION = 0.05  # in entries or visits


class _Graph(NamedTuple):
    """A vehicle row's edges. Places are the depots, and then the sites in need."""

    row: int
    one: Ints
    other: Ints
    columns: Ints  # of the variables that count how often each edge is driven


class Cuts:
    """Adds edges to a relaxation, for as many vehicle rows as is quick, and separates cuts."""

    def __init__(self, flow: Flow) -> None:
        self.flow, case, groups = flow, flow.case, flow.groups
        places = np.append(np.arange(flow.depots), groups.wanted + flow.depots)
        self.places, self.graphs = len(places), list[_Graph]()
        if len(groups) < len(groups.wanted) or len(places) > _MOST_PLACES:
            return
        rows, room, known = np.unique(flow.row).tolist(), _MOST_EDGES, {}
        for row in rows:
            if (network := int(case.vehicles.network[row])) not in known:
                known[network] = _edges(case.networks[network].distance[np.ix_(places, places)])
            if len(known[network][0]) <= room:
                room -= len(known[network][0])
                self._add_edges(row, *known[network])

    def __call__(self, values: Floats) -> Linear | None:
        """Return cuts that a solution breaks, as expressions that may not be negative."""
        broken = [rows[rows.value(values) < -_VIOLATION] for rows in self.flow.lazy]
        if found := [cut for graph in self.graphs for cut in self._separate(values, graph)]:
            columns, entries = (np.concatenate(part) for part in zip(*found))
            starts = np.cumsum([0, *(len(cut[0]) for cut in found)])
            matrix = sparse.csr_array((entries, columns, starts), shape=(len(found), len(values)))
            broken.append(Linear(matrix, np.zeros(len(found))))
        return Linear.join(broken) if any(map(len, broken)) else None

    def _add_edges(self, row: int, one: Ints, other: Ints, km: Floats) -> None:
        """Add a row's edges, with the cuts for single sites."""
        flow, builder, sites = self.flow, self.flow.builder, len(self.flow.groups)
        edges = builder.variables(f"edges_{row}", len(km), 0, 2 * flow.most_trips[row] + 2, False)
        builder.at_least(f"edge_km_{row}", flow.km[[row]], edges.sum(km))
        degree = edges.group(one - flow.depots, sites) + edges.group(other - flow.depots, sites)
        visited = flow.visited[row * sites : (row + 1) * sites]
        crossings = 1 if flow.case.vehicles.ends[row] == ANYWHERE else 2
        builder.at_least(f"degree_{row}", degree, visited * crossings)
        self.graphs.append(_Graph(row, one, other, edges.columns))

    def _separate(self, values: Floats, graph: _Graph) -> Iterator[tuple[Ints, Floats]]:
        """Yield the columns and the coefficients of each cut."""
        flow, fleet, depots = self.flow, self.flow.case.vehicles, self.flow.depots
        row, one, other, edges = graph
        own = np.flatnonzero((flow.row == row) & (flow.depot < depots))
        depot, site, item = flow.depot[own], flow.to[own] + depots, flow.item[own]
        fill, loads = values[flow.fill.columns[own]], flow.loads[:, own]
        crossings = 1 if fleet.ends[row] == ANYWHERE else 2
        # A trip that need not return to its own depot may end at one in S, so S then has none.
        returns = bool(fleet.ends[row] == HOME and not fleet.reloads_anywhere[row])
        between = np.zeros((self.places, self.places))
        between[one, other] = between[other, one] = values[edges] / crossings
        brought = np.zeros((len(loads) + len(flow.case.items), depots, self.places))
        for measure, load in enumerate(loads):
            np.add.at(brought[measure], (depot, site), fill * load)
        brought[len(loads) + item, depot, site] = fill
        for inside, seed, measure in zip(*_violated_sets(between, brought, len(loads), returns)):
            if measure < len(loads):
                entries = loads[measure] * inside[site] * ~inside[depot]
            else:
                entries = flow.sites[own] * (site == seed) * (item == measure - len(loads))
                entries = entries * ~inside[depot]
            crossing, counted = edges[inside[one] != inside[other]], np.flatnonzero(entries)
            yield (
                np.append(crossing, flow.fill.columns[own[counted]]),
                np.append(np.ones(len(crossing)), -crossings * entries[counted]),
            )


def _edges(km: Floats) -> tuple[Ints, Ints, Floats]:
    """Return the ends and lengths of the edges that no two shorter edges replace at no cost."""
    closure = metric_closure(km, Run())
    assert closure is not None
    needed = np.triu(np.isfinite(closure), 1)
    for via in range(len(closure)):
        first, second = closure[:, via, None], closure[via]
        shorter = np.maximum(first, second) < closure * (1 - 1e-6)
        needed &= ~(shorter & (first + second <= closure * (1 + TIE / 1000)))
    one, other = np.nonzero(needed)
    return one, other, closure[one, other] * (1 - TIE)


def _violated_sets(
    between: Floats, brought: Floats, loads: int, with_depots: bool
) -> tuple[Bools, Ints, Ints]:
    """Grow a set from each site, each time by the place that adds most to its lack of entries.

    `brought` is measure x depot x place: first `loads` measures of vehicle loads, and then the fill
    of each item. Returns the sets that lack most, the site that each grew from, and its measure.
    """
    depots, places = brought.shape[1:]
    seeds = np.flatnonzero(brought.any(axis=(0, 1)))
    every, degree = np.arange(len(seeds)), between.sum(axis=1)
    inside, joined = np.zeros((len(seeds), places), bool), np.zeros((len(seeds), places))
    needed = brought[:, :, seeds].transpose(2, 0, 1).copy()  # seed x measure x depot
    needed[:, :loads] = 0
    additive = brought * (np.arange(len(brought)) < loads)[:, None, None]
    by_place, pull = additive.transpose(2, 0, 1), additive.sum(axis=1)
    entries, newest = np.zeros(len(seeds)), seeds
    worst, best, failed = np.full(len(seeds), _VIOLATION), inside.copy(), np.zeros(len(seeds), int)
    for _ in range(places - 1 if with_depots else places - depots):
        inside[every, newest] = True
        entries += degree[newest] - 2 * joined[every, newest]
        joined += between[newest]
        needed += by_place[newest]
        outside = needed * ~inside[:, None, :depots]
        totals = outside.sum(axis=2)
        measure = totals.argmax(axis=1)
        lack = totals[every, measure] - entries
        better = lack > worst + 1e-6
        worst[better], best[better], failed[better] = lack[better], inside[better], measure[better]
        gain = 2 * joined - degree + pull[measure] - 10 * (joined < 1e-9)
        gain[:, :depots] -= outside[every, measure] if with_depots else np.inf
        newest = np.where(inside, -np.inf, gain).argmax(axis=1)
    order = np.argsort(-worst)[: (worst > _VIOLATION).sum()]
    distinct = {best[position].tobytes(): position for position in order[::-1]}
    chosen = order[np.isin(order, list(distinct.values()))][:_CUTS_PER_ROW]
    return best[chosen], seeds[chosen], failed[chosen]
