"""Promising stations and upper tours, before any local route is planned."""

import copy
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from emlrp.families.echelons.data import Tour
from emlrp.families.echelons.upper import StationNeeds, Tours, Upper
from emlrp.families.rules import direct_minutes
from emlrp.instance.parts import Bools, Floats
from emlrp.program.builder import Builder
from emlrp.solvers.ga.context import SearchContext
from emlrp.solvers.ga.depot_estimate import DepotSetEstimator, interleave
from emlrp.solvers.lp import Relaxation
from emlrp.solvers.run import Run

_MOST_SITES = 300  # in an estimate; more are sampled
_TOUR_SHARES = (1.0, 0.5)  # of a trip of its own, which a station is taken to cost
_MOVING_SHARES = (3.0, 0.5, 0.0)  # of the mean cost of serving a unit, as the price of moving it


class Proposal(NamedTuple):
    estimate: float
    opened: Bools
    tours: Tours
    load: Floats  # by depot


class StationSelector:
    """Proposes sets of stations and upper tours by estimates, before any local routing."""

    def __init__(self, upper: Upper, context: SearchContext) -> None:
        self.upper, self.context, self.data = upper, context, upper.data
        data, wanted, goal = self.data, context.problem.wanted, upper.data.objective
        self.estimator = (
            DepotSetEstimator(context.problem, goal, context.budget.stop)
            if data.bilevel
            else context.estimator
        )
        sample = np.sort(context.rng.permutation(len(wanted))[:_MOST_SITES])
        sites = wanted[sample]
        scale = upper.total / (data.weight[sites].sum() or 1) or 1.0
        self.weight, self.priority = (
            scale * data.weight[sites],
            scale * data.local.sites.priority[sites],
        )
        self.cost = scale * self.estimator.cost[sample] + goal.cost * np.outer(
            self.weight, data.transfer_cost
        )
        minutes = np.min(
            [direct_minutes(data.local, r) for r in range(len(data.local.vehicles))], 0
        )
        self.leeway = data.local.sites.latest[sites, None] - np.nan_to_num(minutes.T[sites])
        finite = np.isfinite(self.cost)
        self.penalty = 10 * (self.cost[finite].max(initial=0) or 1)
        self.unit = np.where(finite, self.cost, self.penalty).min(axis=1).sum() / (upper.total or 1)
        self._known: dict[bytes, list[Proposal]] = {}

    def station_sets(self) -> list[Bools]:
        """Rank sets of stations by the routing estimate, with upper trips as opening costs."""
        data, upper, context = self.data, self.upper, copy.copy(self.context)
        siting, goal = self.estimator.siting, data.objective
        own_trip, most = np.zeros((2, len(data.hub)))
        for station in np.flatnonzero(data.supplied).tolist():
            trips = {base: upper.timetable(Tour(*base, (station,))) for base in data.bases}
            feasible = {base: trip for base, trip in trips.items() if not trip.faults} or trips
            own_trip[station] = min(trip.cost for trip in feasible.values())
            most[station] = max(upper.fleet.capacity[row] for row, _ in feasible)
        rankings, context.estimator = [], copy.copy(self.estimator)
        for share in _TOUR_SHARES:
            context.estimator.siting = replace(
                siting,
                open_cost=siting.open_cost + goal.cost * share * own_trip,
                capacity=np.minimum(siting.capacity, most),
            )
            rankings.append(context.depot_sets())
        return interleave(rankings)

    def proposals(self, opened: Bools) -> list[Proposal]:
        """Return upper tours for these stations, best first, at several prices of moving load."""
        key, stations = opened.tobytes(), np.flatnonzero(opened & self.data.supplied).tolist()
        if key not in self._known:
            _, load, priority, ready_by = self._allocate(stations, ())
            tours: Tours = ()
            found = {}
            for share in _MOVING_SHARES:
                needs = StationNeeds(load, priority, ready_by, share * self.unit)
                tours, faults = self.upper.fitted(tours, stations, needs)
                if tours not in found:
                    value, shipped, *_ = self._allocate(stations, tours)
                    fixed = float(self.data.local.depots.open_cost @ opened) + self.upper.cost(
                        tours
                    )
                    value += self.data.objective.cost * fixed + faults * self.penalty * len(
                        self.cost
                    )
                    found[tours] = Proposal(value, opened, tours, shipped)
            self._known[key] = sorted(found.values(), key=lambda proposal: proposal.estimate)
        return self._known[key]

    def _allocate(self, stations: list[int], tours: Tours) -> tuple[float, Floats, Floats, Floats]:
        """Allocate sites by LP. Return its value, and stations' loads, priorities and deadlines."""
        upper, builder, depots = self.upper, Builder(), len(self.data.hub)
        ready = upper.ready(tours)
        usable = (
            np.isfinite(self.cost) & (self.leeway >= ready) & np.isin(np.arange(depots), stations)
        )
        site, station = np.nonzero(usable)
        share = builder.variables("share", len(site), whole=False)
        left = builder.variables("left", len(self.cost), whole=False)
        builder.equal("served", share.group(site, len(left)) + left, 1.0)
        load = (share * self.weight[site]).group(station, depots)
        groups = [([s], upper.capacity[s]) for s in stations]
        groups += [(list(tour.stops), upper.fleet.capacity[tour.row]) for tour in tours]
        for hub in {tour.depot for tour in tours}:
            groups.append(
                ([s for t in tours if t.depot == hub for s in t.stops], upper.capacity[hub])
            )
        members = np.zeros((len(groups), depots))
        for row, (group, _) in enumerate(groups):
            members[row, group] = 1
        builder.at_most("room", load.mix(members), np.array([limit for _, limit in groups]))
        cost = (
            self.cost[site, station]
            + self.data.objective.arrival * self.priority[site] * ready[station]
        )
        solved = Relaxation(
            builder.build(share.sum(cost) + left.sum(self.penalty + cost.max(initial=0))), Run()
        ).solve()
        assert solved is not None
        taken, ready_by = solved.values[: len(site)], np.full(depots, np.inf)
        np.minimum.at(ready_by, station[taken > 0.5], self.leeway[site, station][taken > 0.5])
        priority = np.bincount(station, taken * self.priority[site], depots).astype(float)
        return solved.value, load.value(solved.values), priority, ready_by
