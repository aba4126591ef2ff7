"""The bilevel form, solved exactly by enumerating the follower's reaction to each leader's choice.

The leader loses nothing by sending each station just what the follower will ship from it. So the
follower's plans fall into classes by their loads, and it takes the cheapest plan of a class that is
in time. Among equally cheap ones it takes the one with the least total arrival time.
"""

from collections.abc import Iterator
from operator import add, le
from typing import Any, NamedTuple

import numpy as np

from emlrp.families.echelons.data import EchelonData, Tour, plan_of
from emlrp.families.echelons.tours import (
    SLACK,
    OutOfTime,
    TooManyTours,
    TourList,
    local_tours,
    upper_tours,
)
from emlrp.families.echelons.upper import Tours, Upper
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.solvers.protocol import ModelOutcome
from emlrp.solvers.run import Run

_MOST_SITES = 14
_MOST_CELLS = 20_000_000  # plans x depots x items


class Reactions(NamedTuple):
    """The follower's candidate plans, sorted by class of loads, then cost, then arrival time."""

    choices: Ints  # plan x depot: which of that station's schedules it is
    kind: Ints
    cost: Floats
    arrival: Floats  # if all goods were at the stations at time 0
    load: Floats  # plan x depot, as are the next two
    priority: Floats
    leeway: Floats

    def among(self, rows: Any) -> "Reactions":
        return Reactions._make(column[rows] for column in self)


class _Schedule(NamedTuple):
    """One station's trips to a set of sites."""

    cost: float
    arrival: float
    leeway: float
    vehicles: tuple[int, ...]  # of each type that could run out
    trips: tuple[int, ...]
    sites: int  # as bits


def rounded(values: Floats) -> Floats:
    """Round to ten digits, so that totals that differ only by the order of summing are equal."""
    fraction, exponent = np.frexp(values)
    return np.ldexp(fraction.round(10), exponent)


class Follower:
    """Lists every local plan that could be the cheapest for some supplies and ready times."""

    def __init__(self, data: EchelonData, local: TourList, run: Run) -> None:
        self.data, self.local, self.run = data, local, run
        self.wanted = np.flatnonzero(data.local.sites.demand.any(axis=1)).tolist()
        if len(self.wanted) > _MOST_SITES:
            raise TooManyTours
        count = data.local.vehicles.count
        self.scarce = np.flatnonzero(count < len(self.wanted)).tolist()
        self.count = count[self.scarce].tolist()
        self.members = np.arange(1 << len(self.wanted))[:, None] >> np.arange(len(self.wanted)) & 1
        self.schedules = [self._schedules(depot) for depot in range(len(data.hub))]

    def tours(self, choices: Ints) -> list[Tour]:
        return [
            self.local.tours[n]
            for schedules, c in zip(self.schedules, choices)
            for n in schedules[c].trips
        ]

    def _schedules(self, depot: int) -> list[_Schedule]:
        """Return a station's undominated ways to serve each set of sites."""
        trips: dict[int, list[_Schedule]] = {}
        for number, (tour, *figures) in enumerate(zip(*self.local)):
            if tour.depot == depot:
                sites = sum(1 << self.wanted.index(site) for site in tour.stops)
                used = tuple(int(row == tour.row) for row in self.scarce)
                cost, arrival, leeway = map(float, figures)
                trips.setdefault(sites, []).append(
                    _Schedule(cost, arrival, leeway, used, (number,), sites)
                )
        trips = {sites: self._undominated(schedules) for sites, schedules in trips.items()}
        best = {0: [_Schedule(0.0, 0.0, np.inf, (0,) * len(self.scarce), (), 0)]}
        fits = (
            self.members @ self.data.weight[self.wanted]
            <= self.data.local.depots.capacity[depot] * SLACK
        )
        for sites in np.flatnonzero(fits)[1:].tolist() if trips else ():
            if self.run.must_stop():
                raise OutOfTime
            best[sites] = self._undominated(
                [
                    _Schedule(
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
        return [schedule for schedules in best.values() for schedule in schedules]

    def _undominated(self, schedules: list[_Schedule]) -> list[_Schedule]:
        kept: list[_Schedule] = []
        for schedule in sorted(
            schedules, key=lambda schedule: (float(f"{schedule.cost:.10g}"), schedule.arrival)
        ):
            beaten = (
                k.leeway >= schedule.leeway and all(map(le, k.vehicles, schedule.vehicles))
                for k in kept
            )
            if all(map(le, schedule.vehicles, self.count)) and not any(beaten):
                kept.append(schedule)
        return kept

    def _combinations(self) -> Ints:
        """Return each choice of a schedule per station that serves every site once."""
        all_sites, items = len(self.members) - 1, len(self.data.local.items)
        choices, served = np.zeros((1, 0), np.int64), np.zeros(1, np.int64)
        used = np.zeros((1, len(self.scarce)), np.int8)
        for depot, schedules in enumerate(self.schedules):
            sites, vehicles = (
                np.array([d.sites for d in schedules]),
                np.array([d.vehicles for d in schedules], np.int8),
            )
            is_last = all(len(later) == 1 for later in self.schedules[depot + 1 :])
            pairs, size = [np.zeros((2, 0), np.int64)], 0
            for done in np.unique(served):
                new = np.flatnonzero(sites == all_sites ^ done if is_last else sites & done == 0)
                old = np.flatnonzero(served == done)
                if (size := size + len(old) * len(new)) * len(self.schedules) * items > _MOST_CELLS:
                    raise TooManyTours
                pairs.append(np.array([np.repeat(old, len(new)), np.tile(new, len(old))]))
            old, new = np.hstack(pairs)
            kept = (used[old] + vehicles[new] <= self.count).all(axis=1)
            old, new = old[kept], new[kept]
            choices, served = np.column_stack([choices[old], new]), served[old] | sites[new]
            used = used[old] + vehicles[new]
        return choices

    def reactions(self) -> Reactions:
        """Return the candidate plans. Raises `TooManyTours` if they would not fit in memory."""
        choices, case = self._combinations(), self.data.local

        def column(name: str) -> Any:
            return np.transpose(
                [
                    np.array([getattr(d, name) for d in schedules])[c]
                    for schedules, c in zip(self.schedules, choices.T)
                ]
            )

        sites, cost, arrival = (
            column("sites"),
            column("cost").sum(axis=1),
            column("arrival").sum(axis=1),
        )
        goods = self.members @ case.sites.demand[self.wanted]
        loads = np.unique(rounded(goods), axis=0, return_inverse=True)[1].ravel()[sites]
        order = np.lexsort([arrival, rounded(cost), *loads.T])
        kind = np.zeros(len(order), np.int64)
        kind[order] = np.diff(loads[order], axis=0, prepend=-1).any(axis=1).cumsum()
        priority = (self.members @ case.sites.priority[self.wanted])[sites]
        weight = (goods @ case.items.weight)[sites]
        found = Reactions(choices, kind, cost, arrival, weight, priority, column("leeway"))
        return found.among(order)


def solve_bilevel(data: EchelonData, run: Run) -> ModelOutcome:
    """Return the leader's optimum. Raises `TooManyTours` or `OutOfTime` while listing trips."""
    upper, tours = Upper(data, run), upper_tours(data, run).tours
    follower = Follower(data, local_tours(data, upper.last_ready(tours), run), run)
    reactions = follower.reactions()
    best, plan, tried = (np.inf, np.inf), None, 0
    which = (reactions.priority > 0)[:, data.supplied] @ (1 << np.arange(data.supplied.sum()))
    for stations in np.unique(which):
        own = reactions.among(which == stations)
        used = own.priority[0] > 0
        opening = _opening_cost(data, used)
        for supply in (
            _supplies(data, tours, frozenset(np.flatnonzero(used).tolist()))
            if opening < np.inf
            else ()
        ):
            if reason := run.must_stop():
                return ModelOutcome(status="feasible", stopped_by=reason, plan=plan)
            tried, ready = tried + 1, upper.ready(supply)
            in_time = np.flatnonzero((own.leeway >= ready).all(axis=1))
            taken = in_time[np.diff(own.kind[in_time], prepend=-1) != 0]
            taken = taken[_carried(data, supply, own.load[taken])]
            arrival = rounded(own.arrival[taken] + own.priority[taken] @ ready)
            cost = (
                own.cost[taken]
                + own.load[taken] @ data.transfer_cost
                + opening
                + upper.cost(supply)
            )
            for first in np.lexsort([cost, arrival])[:1]:
                if (arrival[first], cost[first]) < best:
                    best = arrival[first], cost[first]
                    plan = plan_of(data, supply, follower.tours(own.choices[taken[first]]))
                    run.report(float(best[0]))
    stats = {"upper_plans": tried, "local_plans": len(reactions.cost)}
    return ModelOutcome(
        status="infeasible" if plan is None else "optimal",
        objective=float(best[0]),
        plan=plan,
        stats=stats,
    )


def _opening_cost(data: EchelonData, used: Bools) -> float:
    """Return the cost of opening these stations, or infinity if that breaks a limit."""
    opened, settings = used | data.local.depots.locked_open, data.local.settings
    cost = float(data.local.depots.open_cost @ opened)
    return (
        cost if opened.sum() <= settings.max_depots and cost <= settings.budget * SLACK else np.inf
    )


def _supplies(
    data: EchelonData, tours: list[Tour], left: frozenset[int], chosen: Tours = ()
) -> Iterator[Tours]:
    """Yield every set of upper tours that calls once at each station in `left`."""
    if not left:
        yield chosen
        return
    tours = [tour for tour in tours if left.issuperset(tour.stops)]
    for tour in tours:
        spare = data.instance.vehicles.count[tour.row] - sum(t.row == tour.row for t in chosen)
        if spare > 0 and min(left) in tour.stops:
            yield from _supplies(data, tours, left.difference(tour.stops), (*chosen, tour))


def _carried(data: EchelonData, supply: Tours, load: Floats) -> Bools:
    """Return which rows of station loads fit the tours' vehicles and hubs."""
    case, fits, from_hub = data.instance, np.ones(len(load), bool), np.zeros(load.shape)
    for row, hub, stops in supply:
        weight = load[:, list(stops)].sum(axis=1)
        fits &= weight <= case.vehicles.capacity[row] * SLACK
        from_hub[:, hub] += weight
    return fits & (from_hub <= case.depots.capacity * SLACK).all(axis=1)
