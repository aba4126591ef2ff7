"""The nodes of the tree, and their tables of routes and rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from emlrp.solvers.exact.classic import Classic, Tour
from emlrp.solvers.exact.kernels.layout import ENTRIES, LOAD, Array, Routes, Rows

Table = TypeVar("Table", Routes, Rows)


@dataclass(eq=False)
class Node:
    """A node of the tree. Children share its arrays, so they are replaced and never changed."""

    must_open: Array
    may_open: Array
    rows: Rows
    routes: Routes  # those in the linear program
    allowed: Array  # depot x place x place: the legs that a better plan may use
    bound: float = 0.0
    listed: Routes | None = None  # every route that a better plan may use, once they are few
    gap_when_fixed: float = np.inf
    cut_rounds: int = 0
    stalls: int = 0

    @property
    def depots_decided(self) -> bool:
        return bool((self.must_open == self.may_open).all())


def take(table: Table, which: Array | slice) -> Table:
    return type(table)(*(column[which] for column in table))


def join_rows(*tables: Rows) -> Rows:
    return Rows(*map(np.concatenate, zip(*tables)))


def join_routes(*tables: Routes) -> Routes:
    width = max(table.stops.shape[1] for table in tables)
    widened = (
        t._replace(stops=t.stops[:, np.minimum(np.arange(width), t.stops.shape[1] - 1)])
        for t in tables
    )
    return Routes(*(np.ascontiguousarray(np.concatenate(part)) for part in zip(*widened)))


def origins(routes: Routes) -> Array:
    """Return the place where the leg to each stop begins."""
    return np.roll(routes.stops, 1, axis=1)


def make_routes(case: Classic, depot: Array, stops: Array) -> Routes:
    before = np.roll(stops, 1, axis=1)
    cost = np.where(before == stops, 0, case.legs[depot[:, None], before, stops]).sum(axis=1)
    return Routes(depot, stops, cost, np.append(case.weight, 0)[stops].sum(axis=1))


def routes_of(case: Classic, tours: Sequence[Tour]) -> Routes:
    """Return the feasible tours as a table of routes."""
    width = 1 + max((len(stops) for _, stops in tours), default=0)
    padded = np.full((len(tours), width), case.sites, np.int16)
    for row, (_, stops) in zip(padded, tours):
        row[: len(stops)] = stops
    routes = make_routes(case, np.array([depot for depot, _ in tours], np.int64), padded)
    return take(routes, np.isfinite(routes.cost) & (routes.load <= case.room[routes.depot]))


def tours_of(case: Classic, routes: Routes) -> list[Tour]:
    return [(int(d), stops[stops < case.sites].tolist()) for d, stops in zip(*routes[:2])]


def make_rows(case: Classic, count: int, kind: int = ENTRIES, **given: Any) -> Rows:
    """Return rows that, unless told otherwise, cover all depots and have no limits."""
    places = (count, case.sites + 1)
    rows = Rows(
        kind=np.full(count, kind),
        depots=np.ones((count, case.depots), bool),
        members=np.ones(places, bool),
        memory=np.ones(places, bool),
        opening=np.zeros((count, case.depots)),
        lower=np.full(count, -np.inf),
        upper=np.full(count, np.inf),
        permanent=np.zeros(count, bool),
    )
    for name, values in given.items():
        getattr(rows, name)[:] = values
    return rows


def each_site(case: Classic) -> Array:
    """Return the `members` of one row for each site."""
    return np.eye(case.sites, case.sites + 1, dtype=bool)


def model_rows(case: Classic) -> Rows:
    """Return the rows for one stop at each site, depot capacities, fleet size and opening rules."""
    own, (matrix, lower, upper) = np.eye(case.depots), case.opening_rules
    rows = join_rows(
        make_rows(case, case.sites, members=each_site(case), lower=1, upper=1),
        make_rows(
            case, case.depots, LOAD, depots=own, opening=-own * case.room / case.capacity, upper=0
        ),
        make_rows(case, 1, lower=case.fewest_routes, upper=case.most_routes),
        make_rows(case, len(matrix), depots=False, opening=matrix, lower=lower, upper=upper),
    )
    rows.permanent[:] = True
    return rows
