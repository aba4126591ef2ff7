"""Every useful day of one vehicle, where sites may get several stops or less than they need."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, permutations
from operator import le, mul
from typing import NamedTuple

import numpy as np

from emlrp.model.columns import Columns
from emlrp.model.depot_fleet import SLACK, DepotFleet

_MOST_SITES = 8

Sites = frozenset[int]


class _Day(NamedTuple):
    end: float
    cost: float
    last: tuple[float, ...]  # by site: the time of its last stop
    stops: tuple[tuple[int, bool, float], ...]  # site, first of its trip, time


class _Pattern(NamedTuple):
    """A journey's trips as sets. A trip counts as full if a later one shares a site with it."""

    full: tuple[Sites, ...]
    roomy: frozenset[Sites]

    def then(self, trip: Sites) -> "_Pattern":
        overtaken = {earlier for earlier in self.roomy if earlier & trip}
        full = tuple(sorted((*self.full, *overtaken), key=sorted))
        return _Pattern(full, self.roomy - overtaken | {trip})


def useful_journeys(base: DepotFleet, position: int, most_steps: float) -> Columns:
    """Days that no other with the same trips, as sets, beats on cost and on every arrival."""
    count, scope = len(base.sites), base.scope
    scope.spend(count, _MOST_SITES)
    sets = [frozenset(c) for size in range(count) for c in combinations(range(count), size + 1)]
    need = scope.need[base.sites]
    most_full = {s: 0 if scope.once else base.full_trips(need[list(s)].sum(axis=0)) for s in sets}
    one_item = need.any(axis=0).sum() == 1 and scope.units_move_freely
    driver = _Driver(base)
    layer = {_Pattern((), frozenset()): [_Day(0.0, 0.0, (0.0,) * count, ())]}
    finished: dict[tuple[Sites, ...], list[_Day]] = defaultdict(list)
    trips = int(min(base.trips_each, base.most_trips)) if base.mode == "chained" else 1
    for _ in range(trips):
        following: dict[_Pattern, list[_Day]] = defaultdict(list)
        for pattern, days in layer.items():
            driver.steps += len(sets) // 4
            for trip in _next_trips(pattern, most_full, one_item):
                scope.spend(driver.steps, most_steps)
                for longer in driver.extend(days, trip):
                    driver.keep(following[pattern.then(trip)], longer, ongoing=True)
        layer = following
        for pattern, days in layer.items():
            rivals = finished[tuple(sorted((*pattern.full, *pattern.roomy), key=sorted))]
            for day in days:
                driver.keep(rivals, day, ongoing=False)
    return _as_columns(base, position, [day for days in finished.values() for day in days])


def _next_trips(pattern: _Pattern, most_full: dict[Sites, int], one_item: bool) -> Iterator[Sites]:
    earlier = (*pattern.full, *pattern.roomy)
    for trip in most_full:
        full = [*pattern.full, *(other for other in pattern.roomy if other & trip)]
        if not all(most_full[other] for other in full):
            continue
        if one_item and any(len(other & trip) > 1 for other in earlier):
            continue
        if not full or len(full) <= most_full[frozenset().union(*full)]:
            yield trip


class _Driver:
    def __init__(self, base: DepotFleet) -> None:
        sites = base.scope.instance.sites
        self.cost, self.time = base.legs.cost.tolist(), base.legs.time.tolist()
        self.earliest = sites.earliest[base.sites].tolist()
        self.latest = (sites.latest[base.sites] * SLACK).tolist()
        self.shift = min(base.shift, 1e300) * SLACK
        self.objective = base.scope.model.objective
        self.exposure, self.most_exposure = base.exposure, base.most_exposure
        self.steps = 0
        scope, own = base.scope, base.sites
        self.priority, self.soonest = sites.priority[own].tolist(), scope.soonest[own].tolist()
        elsewhere = sites.priority @ scope.soonest - sites.priority[own] @ scope.soonest[own]
        fixed = scope.instance.depots.open_cost[base.depot]
        fixed += scope.instance.vehicles.fixed_cost[base.row]
        self.ceiling = float(scope.ceiling * (1 + 1e-8) + 1e-9 - scope.value(fixed, elsewhere))

    def extend(self, days: list[_Day], trip: Sites) -> Iterator[_Day]:
        for order in permutations(sorted(trip)):
            self.steps += len(days)
            if len(self.most_exposure) and self._too_exposed(order):
                continue
            yield from filter(None, (self._drive(day, order) for day in days))

    def _too_exposed(self, order: tuple[int, ...]) -> bool:
        exposed = self.exposure[[-1, *order], [*order, -1]].sum(axis=0)
        return bool((exposed > self.most_exposure).any())

    def _drive(self, day: _Day, order: tuple[int, ...]) -> _Day | None:
        time, cost, last, stops, here = day.end, day.cost, list(day.last), list(day.stops), -1
        for site in order:
            time = last[site] = max(time + self.time[here][site], self.earliest[site])
            if time > self.latest[site]:
                return None
            stops.append((site, here < 0, time))
            cost, here = cost + self.cost[here][site], site
        end, cost = time + self.time[here][-1], cost + self.cost[here][-1]
        arrival = sum(map(mul, self.priority, map(max, last, self.soonest)))
        if end > self.shift or self.objective.value(cost, arrival, time) > self.ceiling:
            return None
        return _Day(end, cost, tuple(last), tuple(stops))

    def keep(self, rivals: list[_Day], day: _Day, ongoing: bool) -> None:
        def merits(day: _Day) -> tuple[float, ...]:
            times = day.last if self.objective.arrival else (max(day.last) * self.objective.latest,)
            return (day.cost, day.end * ongoing, *times)

        own, others = merits(day), [merits(rival) for rival in rivals]
        self.steps += len(rivals) // 8
        if not any(all(map(le, other, own)) for other in others):
            rivals[:] = [r for r, other in zip(rivals, others) if not all(map(le, own, other))]
            rivals.append(day)


def _as_columns(base: DepotFleet, position: int, days: list[_Day]) -> Columns:
    last = np.array([day.last for day in days]).reshape(-1, len(base.sites))
    site, fresh, time = np.array([stop for day in days for stop in day.stops]).reshape(-1, 3).T
    return Columns(
        base=np.full(len(days), position),
        cost=np.array([day.cost for day in days]),
        arrival=last @ base.scope.instance.sites.priority[base.sites],
        latest=last.max(axis=1),
        length=np.array([len(day.stops) for day in days], int),
        site=base.sites[site.astype(int)],
        fresh=fresh > 0,
        time=time,
    )
