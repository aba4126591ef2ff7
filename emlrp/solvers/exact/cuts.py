"""Cuts: rows that every plan satisfies and the fractional solution violates."""

from itertools import combinations

import numpy as np

from emlrp.solvers.exact.classic import Classic
from emlrp.solvers.exact.kernels.layout import PAIRS, Array, Routes, Rows
from emlrp.solvers.exact.kernels.rows import violated_sets, violated_triples
from emlrp.solvers.exact.tables import each_site, join_rows, make_rows, origins, take, tours_of
from emlrp.solvers.run import Run

_CLEAR = 0.02  # the least violation worth a row
_MOST_SETS = 25
_TRIPLES_A_SITE = 4


def flows(case: Classic, routes: Routes, values: Array) -> Array:
    """Return the fractional flow on each leg, as depot x place x place."""
    flow = np.zeros(case.legs.shape)
    np.add.at(flow, (routes.depot[:, None], origins(routes), routes.stops), values[:, None])
    flow[:, -1, -1] = 0
    return flow


def links(case: Classic, flow: Array, opened: Array) -> Rows:
    """Return violated rows of the form: a depot's stops at one site <= that depot is open."""
    excess = flow.sum(axis=1)[:, :-1] - opened[:, None]
    depot, site = np.nonzero(excess > np.where(opened < 1e-6, 1e-6, _CLEAR)[:, None])
    own = np.eye(case.depots)[depot]
    rows = make_rows(case, len(site), depots=own, members=each_site(case)[site], opening=-own)
    rows.upper[:] = 0
    return take(rows, np.argsort(-excess[depot, site], kind="stable")[: case.sites])


def capacity_cuts(case: Classic, flow: Array, decided: bool, run: Run) -> Rows:
    """Return violated capacity cuts: entries into a set >= the vehicles that its weight fills.

    Once the depots are decided, also: the entries from all but some depots >= the vehicles
    filled by what those depots cannot hold.
    """
    busy = np.flatnonzero((flow.sum(axis=(1, 2)) > 1e-6) & decided).tolist()
    sizes = {1, len(busy) - 1} if len(busy) > 1 else set()
    groups = [(), *(group for size in sorted(sizes) for group in combinations(busy, size))]
    in_time = (group for group in groups if not (group and run.must_stop()))
    return join_rows(*(_capacity_cuts(case, flow, list(group)) for group in in_time))


def _capacity_cuts(case: Classic, flow: Array, left_out: list[int]) -> Rows:
    counted = ~np.isin(np.arange(case.depots), left_out)
    flow, loads = flow[counted].sum(axis=0), case.weight / case.capacity
    between, visits = (flow + flow.T)[:-1, :-1].copy(), flow.sum(axis=0)[:-1]
    elsewhere = float(case.room[left_out].sum() / case.capacity)
    found = [violated_sets(between, visits, loads, elsewhere, k * loads) for k in (0.01, 1, -1)]
    sets, lacks = map(np.concatenate, zip(*found))
    chosen: list[int] = []
    for row in np.lexsort((sets.sum(axis=1), -lacks.round(3)))[: (lacks > _CLEAR).sum()]:
        if len(chosen) < _MOST_SETS and (sets[chosen] ^ sets[row]).sum(axis=1).min(initial=9) > 1:
            chosen.append(row)
    needed = np.ceil(sets[chosen, :-1] @ loads - elsewhere - 1e-12)
    return make_rows(case, len(chosen), depots=counted, members=sets[chosen], lower=needed)


def subset_rows(
    case: Classic, routes: Routes, values: Array, most: int, limited_memory: bool
) -> Rows:
    """Return violated subset rows: at most one route makes two stops among any three sites.

    With `limited_memory`, a row remembers only the sites needed to cut this solution off, which
    keeps pricing quick.
    """
    calls = np.zeros((case.sites + 1, len(values)), np.int64)
    np.add.at(calls, (routes.stops, np.arange(len(values))[:, None]), 1)
    triples, excess = violated_triples(calls[:-1], values, 50_000)
    uses = np.zeros(case.sites, int)
    chosen: list[Array] = []
    for triple in triples[np.argsort(-excess, kind="stable")[: 40 * most]]:
        if len(chosen) < most and uses[triple].max() < _TRIPLES_A_SITE:
            uses[triple] += 1
            chosen.append(triple)
    members = each_site(case)[np.array(chosen, int).reshape(-1, 3)].any(axis=1)
    rows = make_rows(case, len(chosen), PAIRS, members=members, upper=1)
    if limited_memory:
        rows.memory[:], tours = members, tours_of(case, routes)
        for memory, triple in zip(rows.memory, chosen):
            for route in np.flatnonzero(calls[triple].sum(axis=0) > 1):
                stops, inside = tours[route][1], triple.tolist()
                at = [position for position, site in enumerate(stops) if site in inside]
                for start, end in zip(at[::2], at[1::2]):
                    memory[stops[start:end]] = True
    return rows
