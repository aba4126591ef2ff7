"""Lists the useful journeys of one vehicle, where sites may get several stops or part of a need."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import combinations, permutations
from math import factorial
from operator import le
from typing import NamedTuple

import numpy as np

from emlrp.instance.parts import Ints
from emlrp.model.columns import Columns
from emlrp.model.depot_fleet import DEPOT, DepotFleet, at_time, extend

_MOST_SITES = 8

Sites = frozenset[int]


class _Label(NamedTuple):
    end: float
    cost: float
    last: tuple[float, ...]  # by site: the time of its last stop
    stops: tuple[tuple[int, bool, float], ...]  # site, first of its trip, time


class _Pattern(NamedTuple):
    """A journey's trips as sets. A trip counts as full if a later one shares a site with it."""

    full: tuple[Sites, ...]
    with_room: frozenset[Sites]

    def then(self, trip: Sites) -> "_Pattern":
        overtaken = {earlier for earlier in self.with_room if earlier & trip}
        full = tuple(sorted((*self.full, *overtaken), key=sorted))
        return _Pattern(full, self.with_room - overtaken | {trip})


def useful_journeys(base: DepotFleet, position: int, most_steps: float) -> Columns:
    """Return the journeys that no other with the same trips beats on cost and on every arrival."""
    count, scope = len(base.sites), base.scope
    scope.spend(count, _MOST_SITES)
    sets = [frozenset(c) for size in range(count) for c in combinations(range(count), size + 1)]
    need = scope.need[base.sites]
    most_full = {s: 0 if scope.once else base.full_trips(need[list(s)].sum(axis=0)) for s in sets}
    one_item = need.any(axis=0).sum() == 1 and scope.units_move_freely
    labelling = _Labelling(base)
    layer = {_Pattern((), frozenset()): [_Label(base.first_loading, 0.0, (0.0,) * count, ())]}
    finished: dict[tuple[Sites, ...], list[_Label]] = defaultdict(list)
    trips = int(min(base.trips_each, base.most_trips)) if base.mode == "chained" else 1
    for _ in range(trips):
        following: dict[_Pattern, list[_Label]] = defaultdict(list)
        for pattern, labels in layer.items():
            labelling.steps += len(sets) // 4
            choices = list(_next_trips(pattern, most_full, one_item))
            labelling.steps += len(labels) * sum(factorial(len(trip)) for trip in choices)
            scope.spend(labelling.steps, most_steps)
            for trip, longer in labelling.extended(labels, choices):
                labelling.keep(following[pattern.then(trip)], longer, ongoing=True)
        layer = following
        for pattern, labels in layer.items():
            rivals = finished[tuple(sorted((*pattern.full, *pattern.with_room), key=sorted))]
            for label in labels:
                labelling.keep(rivals, label, ongoing=False)
    return _as_columns(base, position, [label for labels in finished.values() for label in labels])


def _next_trips(pattern: _Pattern, most_full: dict[Sites, int], one_item: bool) -> Iterator[Sites]:
    earlier = (*pattern.full, *pattern.with_room)
    for trip in most_full:
        full = [*pattern.full, *(other for other in pattern.with_room if other & trip)]
        if not all(most_full[other] for other in full):
            continue
        if one_item and any(len(other & trip) > 1 for other in earlier):
            continue
        if not full or len(full) <= most_full[frozenset().union(*full)]:
            yield trip


@cache
def _orders(trip: Sites) -> Ints:
    """Return each order of a trip's sites, followed by the depot up to a common length."""
    padding = (DEPOT,) * (_MOST_SITES + 1 - len(trip))
    return np.array([order + padding for order in permutations(sorted(trip))])


class _Labelling:
    """Extends labels by whole trips, and counts the work."""

    def __init__(self, base: DepotFleet) -> None:
        scope, own, sites = base.scope, base.sites, base.scope.instance.sites
        self.base, self.objective, self.steps = base, scope.model.objective, 0
        self.priority, self.soonest = sites.priority[own], scope.soonest[own]
        elsewhere = sites.priority @ scope.soonest - self.priority @ self.soonest
        fixed = scope.instance.depots.open_cost[base.depot]
        fixed += scope.instance.vehicles.fixed_cost[base.row]
        self.ceiling = float(scope.ceiling * (1 + 1e-8) + 1e-9 - scope.value(fixed, elsewhere))

    def extended(self, labels: list[_Label], trips: list[Sites]) -> Iterator[tuple[Sites, _Label]]:
        """Yield each label after each order of each trip, if it is feasible and may be optimal."""
        if not trips:
            return
        base, orders = self.base, np.concatenate([_orders(trip) for trip in trips])
        which, source = np.divmod(np.arange(len(orders) * len(labels)), len(labels))
        orders, every = orders[which, : max(map(len, trips)) + 1], np.arange(len(source))
        start, cost = np.array([label[:2] for label in labels])[source].T
        last = np.array([(*label.last, 0.0) for label in labels])[source]
        state, tail, times = at_time(base, start), np.full(len(source), DEPOT), []
        feasible, moving = np.ones((2, len(source)), bool)
        for head in orders.T:
            state, arrives = extend(base, state, tail, head)
            feasible &= arrives | ~moving
            cost = cost + base.legs.cost[tail, head] * moving
            last[every[moving], head[moving]] = np.where(feasible, state.time, 0)[moving]
            times.append(state.time)
            tail, moving = head, head != DEPOT
        last, end = last[:, :-1], last[:, DEPOT]
        arrival = np.maximum(last, self.soonest) @ self.priority
        feasible &= self.objective.value(cost, arrival, last.max(axis=1)) <= self.ceiling
        parts = source, orders, np.column_stack(times), end, cost, last
        for k, order, moments, back, spent, latest in zip(*(p[feasible].tolist() for p in parts)):
            sites = order[: order.index(DEPOT)]
            stops = ((site, site == sites[0], time) for site, time in zip(sites, moments))
            yield frozenset(sites), _Label(back, spent, tuple(latest), (*labels[k].stops, *stops))

    def keep(self, rivals: list[_Label], label: _Label, ongoing: bool) -> None:
        def merits(label: _Label) -> tuple[float, ...]:
            times = (
                label.last
                if self.base.scope.counts_arrivals
                else (max(label.last) * self.objective.latest,)
            )
            return (label.cost, label.end * ongoing, *times)

        own, others = merits(label), [merits(rival) for rival in rivals]
        self.steps += len(rivals) // 8
        if not any(all(map(le, other, own)) for other in others):
            rivals[:] = [r for r, other in zip(rivals, others) if not all(map(le, own, other))]
            rivals.append(label)


def _as_columns(base: DepotFleet, position: int, labels: list[_Label]) -> Columns:
    last = np.array([label.last for label in labels]).reshape(-1, len(base.sites))
    site, starts_trip, time = (
        np.array([stop for label in labels for stop in label.stops]).reshape(-1, 3).T
    )
    return Columns(
        base=np.full(len(labels), position),
        cost=np.array([label.cost for label in labels]),
        arrival=last @ base.scope.instance.sites.priority[base.sites],
        latest=last.max(axis=1),
        length=np.array([len(label.stops) for label in labels], int),
        site=base.sites[site.astype(int)],
        starts_trip=starts_trip > 0,
        time=time,
    )
