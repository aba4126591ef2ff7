"""Splitting a node in two: on depots first, then on vehicles, assignments and legs."""

from dataclasses import replace

import numpy as np

from emlrp.solvers.exact.cuts import flows
from emlrp.solvers.exact.kernels.layout import Array, Rows
from emlrp.solvers.exact.master import Master
from emlrp.solvers.exact.tables import Node, each_site, join_rows, make_rows, take

_FRACTIONAL = 1e-5
_TRIALS = 6  # of each kind of candidate


def on_depots(master: Master) -> list[Node]:
    """Branch on the number of open depots if it is fractional, and otherwise on one depot."""
    node, case, opened = master.node, master.case, master.opened
    if _fractionality(opened.sum()) > 0.05:
        row = make_rows(case, 1, depots=False, opening=1, permanent=True)
        return [_with_row(node, row, *limits) for limits in _either_side(opened.sum())]
    score = _fractionality(opened) + 0.5 * opened
    chosen = np.arange(case.depots) == np.where(node.may_open & ~node.must_open, score, -1).argmax()
    return [
        replace(node, must_open=node.must_open | chosen),
        replace(node, may_open=node.may_open & ~chosen),
    ]


def on_routes(master: Master, cutoff: float) -> list[Node]:
    """Branch by strong branching on the best candidate. Return no node if none is fractional."""
    node = master.node
    rows, values = _candidates(master)
    if not len(values):
        return []
    scores, gap = [], cutoff - master.objective
    for k, value in enumerate(values):
        gains = np.array(master.trial(take(rows, slice(k, k + 1)), _either_side(value)))
        scores.append(np.clip(gains - master.objective, 1e-3 * gap, gap).prod())
    best = int(np.argmax(scores))
    row = take(rows, slice(best, best + 1))
    below, above = (_with_row(node, row, *limits) for limits in _either_side(values[best]))
    pair = row.members[0]
    if pair.sum() == 2 and not pair[-1]:
        # Route enumeration keeps one order of each set of stops, so the leg itself is removed.
        above = replace(node, allowed=node.allowed & ~np.outer(pair, pair))
    return [below, above]


def _candidates(master: Master) -> tuple[Rows, Array]:
    """Return rows to branch on, and their values: vehicles, assignments and pairs of sites."""
    case, flow = master.case, flows(master.case, *master.support())
    own, sites = np.eye(case.depots, dtype=bool), each_site(case)
    entries, legs = flow.sum(axis=1), flow.sum(axis=0)[:-1, :-1]
    vehicles, stops = np.append(entries[:, -1], entries[:, -1].sum()), entries[:, :-1]
    pairs = 2 - np.triu(legs + legs.T)
    (fleet,), (depot, site), (one, other) = map(_most_fractional, (vehicles, stops, pairs))
    rows = join_rows(
        make_rows(case, len(fleet), depots=np.vstack([own, own.any(axis=0)])[fleet]),
        make_rows(case, len(site), depots=own[depot], members=sites[site]),
        make_rows(case, len(one), members=sites[one] | sites[other]),
    )
    rows.permanent[:] = True
    return rows, np.concatenate([vehicles[fleet], stops[depot, site], pairs[one, other]])


def _fractionality(values: Array) -> Array:
    return abs(values - np.round(values))


def _most_fractional(values: Array) -> tuple[Array, ...]:
    fractionality = _fractionality(values).ravel()
    best = np.argsort(-fractionality, kind="stable")[:_TRIALS]
    return np.unravel_index(best[fractionality[best] > _FRACTIONAL], values.shape)


def _either_side(value: float) -> list[tuple[float, float]]:
    return [(-np.inf, np.floor(value)), (np.floor(value) + 1, np.inf)]


def _with_row(node: Node, row: Rows, lower: float, upper: float) -> Node:
    limited = row._replace(lower=np.array([lower]), upper=np.array([upper]))
    return replace(node, rows=join_rows(node.rows, limited))
