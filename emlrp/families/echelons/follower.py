"""Every local plan that could be the cheapest for some supply and some times."""

from operator import add, le
from typing import Any, NamedTuple

import numpy as np

from emlrp.families.echelons.data import EchelonData
from emlrp.families.echelons.plan import Tour
from emlrp.families.echelons.tours import SLACK, Listed, OutOfTime, TooLarge
from emlrp.instance.parts import Floats, Ints
from emlrp.solvers.run import Run

_MOST_SITES = 14
_MOST_CELLS = 20_000_000  # plans x depots x items


class Answers(NamedTuple):
    """Plans by class of loads, and cheapest then soonest within a class."""

    choices: Ints  # plan x depot: which of that station's days it is
    kind: Ints
    cost: Floats
    arrival: Floats  # were all goods at hand at once
    load: Floats  # plan x depot, as are the next two
    priority: Floats
    leeway: Floats

    def among(self, rows: Any) -> "Answers":
        return Answers._make(column[rows] for column in self)


class _Day(NamedTuple):
    """One station's trips to a set of sites."""

    cost: float
    arrival: float
    leeway: float
    vehicles: tuple[int, ...]  # of each type that could run out
    trips: tuple[int, ...]
    sites: int  # as bits


def levelled(values: Floats) -> Floats:
    """Totals that differ only by the order of their sums become equal."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(fraction.round(10), exponent)


class Follower:
    def __init__(self, data: EchelonData, local: Listed, run: Run) -> None:
        self.data, self.local, self.run = data, local, run
        self.wanted = np.flatnonzero(data.local.sites.demand.any(axis=1)).tolist()
        if len(self.wanted) > _MOST_SITES:
            raise TooLarge
        count = data.local.vehicles.count
        self.scarce = np.flatnonzero(count < len(self.wanted)).tolist()
        self.count = count[self.scarce].tolist()
        self.members = np.arange(1 << len(self.wanted))[:, None] >> np.arange(len(self.wanted)) & 1
        self.days = [self._days(depot) for depot in range(len(data.hub))]

    def tours(self, choices: Ints) -> list[Tour]:
        return [self.local.tours[n] for days, c in zip(self.days, choices) for n in days[c].trips]

    def _days(self, depot: int) -> list[_Day]:
        """For each set of sites, the ways to serve it that no other way beats."""
        trips: dict[int, list[_Day]] = {}
        for number, (tour, *figures) in enumerate(zip(*self.local)):
            if tour.depot == depot:
                sites = sum(1 << self.wanted.index(site) for site in tour.stops)
                used = tuple(int(row == tour.row) for row in self.scarce)
                cost, arrival, leeway = map(float, figures)
                trips.setdefault(sites, []).append(
                    _Day(cost, arrival, leeway, used, (number,), sites)
                )
        trips = {sites: self._unbeaten(days) for sites, days in trips.items()}
        best = {0: [_Day(0.0, 0.0, np.inf, (0,) * len(self.scarce), (), 0)]}
        fits = (
            self.members @ self.data.weight[self.wanted]
            <= self.data.local.depots.capacity[depot] * SLACK
        )
        for sites in np.flatnonzero(fits)[1:].tolist() if trips else ():
            if self.run.must_stop():
                raise OutOfTime
            best[sites] = self._unbeaten(
                [
                    _Day(
                        one.cost + rest.cost,
                        one.arrival + rest.arrival,
                        min(one.leeway, rest.leeway),
                        tuple(map(add, one.vehicles, rest.vehicles)),
                        one.trips + rest.trips,
                        sites,
                    )
                    for first, ones in trips.items()
                    if first & sites == first and first & sites & -sites
                    for one in ones
                    for rest in best[sites ^ first]
                ]
            )
        return [day for days in best.values() for day in days]

    def _unbeaten(self, days: list[_Day]) -> list[_Day]:
        kept: list[_Day] = []
        for day in sorted(days, key=lambda day: (float(f"{day.cost:.10g}"), day.arrival)):
            beaten = (
                k.leeway >= day.leeway and all(map(le, k.vehicles, day.vehicles)) for k in kept
            )
            if all(map(le, day.vehicles, self.count)) and not any(beaten):
                kept.append(day)
        return kept

    def _combinations(self) -> Ints:
        """A day for each station, so that each site is served once by vehicles that exist."""
        everyone, items = len(self.members) - 1, len(self.data.local.items)
        choices, served = np.zeros((1, 0), np.int64), np.zeros(1, np.int64)
        used = np.zeros((1, len(self.scarce)), np.int8)
        for depot, days in enumerate(self.days):
            sites, vehicles = (
                np.array([d.sites for d in days]),
                np.array([d.vehicles for d in days], np.int8),
            )
            is_last = all(len(later) == 1 for later in self.days[depot + 1 :])
            pairs, size = [np.zeros((2, 0), np.int64)], 0
            for done in np.unique(served):
                new = np.flatnonzero(sites == everyone ^ done if is_last else sites & done == 0)
                old = np.flatnonzero(served == done)
                if (size := size + len(old) * len(new)) * len(self.days) * items > _MOST_CELLS:
                    raise TooLarge
                pairs.append(np.array([np.repeat(old, len(new)), np.tile(new, len(old))]))
            old, new = np.hstack(pairs)
            kept = (used[old] + vehicles[new] <= self.count).all(axis=1)
            old, new = old[kept], new[kept]
            choices, served = np.column_stack([choices[old], new]), served[old] | sites[new]
            used = used[old] + vehicles[new]
        return choices

    def answers(self) -> Answers:
        choices, case = self._combinations(), self.data.local

        def column(name: str) -> Any:
            return np.transpose(
                [
                    np.array([getattr(d, name) for d in days])[c]
                    for days, c in zip(self.days, choices.T)
                ]
            )

        sites, cost, arrival = (
            column("sites"),
            column("cost").sum(axis=1),
            column("arrival").sum(axis=1),
        )
        goods = self.members @ case.sites.demand[self.wanted]
        loads = np.unique(levelled(goods), axis=0, return_inverse=True)[1].ravel()[sites]
        order = np.lexsort([arrival, levelled(cost), *loads.T])
        kind = np.zeros(len(order), np.int64)
        kind[order] = np.diff(loads[order], axis=0, prepend=-1).any(axis=1).cumsum()
        priority = (self.members @ case.sites.priority[self.wanted])[sites]
        weight = (goods @ case.items.weight)[sites]
        found = Answers(choices, kind, cost, arrival, weight, priority, column("leeway"))
        return found.among(order)
