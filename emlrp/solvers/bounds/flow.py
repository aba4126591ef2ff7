"""The flow relaxation of a relief case: quantities on lanes, and the least driving that they need.

Every plan gives a solution that is no worse on any goal. A base is a vehicle row at a depot.
"""

import numpy as np
from numpy.typing import ArrayLike

from emlrp.instance.goals import Loss
from emlrp.instance.parts import Bools, Floats
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear
from emlrp.solvers.bounds.aggregation import Aggregation
from emlrp.tolerances import ROUNDING

_SLACK = 1 + ROUNDING


class Flow:
    """The variables and rows. Upper bounds on driving leave some optimal solution in place.

    fill[lane, item]    the share of the group's need that the lane brings
    visited[row, group] how many of the group's sites the row visits
    open[depot], vehicles[row], trips[base], km[row], minutes[row]
    """

    def __init__(self, groups: Aggregation) -> None:
        self.groups, self.case, self.builder = groups, groups.case, Builder()
        case, fleet, items = self.case, self.case.vehicles, self.case.items
        self.rows, self.depots = len(fleet), len(case.depots)
        stocked = np.vstack([case.depots.stock > 0, np.ones(len(items), bool)]) | items.collected
        self.lane, self.item = np.nonzero(
            (groups.demand[groups.to] > 0) & fleet.carries[groups.row] & stocked[groups.depot]
        )
        self.row, self.depot, self.to = (
            a[self.lane] for a in (groups.row, groups.depot, groups.to)
        )
        self.base = self.row * (self.depots + 1) + self.depot
        self.need = self.to * len(items) + self.item
        self.amount = groups.demand[self.to, self.item]
        self.fill = self.builder.variables("fill", len(self.lane), whole=False)
        self.filled = self.fill.group(self.need, groups.demand.size)
        self.loads = self._loads()
        self.lazy: list[Linear] = []  # none may be negative, but each is a row only once it is
        self._weights: list[tuple[Linear, Floats]] = []
        lower = 0 if case.settings.shortfall else (groups.demand.ravel() > 0) / _SLACK
        self.builder.between("need", lower, self.filled, _SLACK)
        self._opening()
        self._supply()
        self._visits()
        self._trips()
        self._driving()
        self._vehicles()
        self.spending = (
            self.open.sum(case.depots.open_cost)
            + self.vehicles.sum(fleet.fixed_cost)
            + self.km.sum(fleet.cost_per_km)
            + self.minutes.sum(fleet.cost_per_hour / 60)
        )
        self.builder.at_most("max_cost", self.spending, case.settings.max_cost * _SLACK)

    def loss(self, name: str, loss: Loss) -> Linear:
        """Return an expression that is at most the loss, by a variable for each unfilled piece."""
        pieces, demand = self.groups.loss(loss), self.groups.demand.ravel()
        widths, slopes = (each.reshape(len(demand), -1) for each in (pieces.widths, pieces.slopes))
        need, piece = np.nonzero(widths * slopes)
        widths, slopes = widths[need, piece], slopes[need, piece]
        unfilled = self.builder.variables(name, len(need), whole=False)
        filled = ((1 - unfilled) * (widths / demand[need])).group(need, len(demand))
        self.builder.at_most(f"{name}_pieces", filled - self.filled, ROUNDING)
        widest = self.groups.most(loss.widths[self.groups.wanted])
        count, kinds = len(self.groups), widest.shape[-1]
        if kinds > 1:
            # Only a site that is visited fills any piece. Each row sums this over the items.
            key = need // len(self.case.items) * kinds + piece
            most = np.bincount(key, widest.reshape(-1, kinds)[need, piece] * slopes, count * kinds)
            removed = ((1 - unfilled) * (widths * slopes)).group(key, len(most))
            visits = self.visited.group(np.arange(len(self.visited)) % count, count)
            visits = visits[np.arange(len(most)) // kinds]
            self.lazy.append(visits * _SLACK - removed * (1 / np.where(most > 0, most, 1)))
        return unfilled.sum(widths * slopes)

    def arrival(self) -> tuple[Linear, Linear]:
        """Return expressions that are at most the total arrival time and the last arrival."""
        groups, builder, needs = self.groups, self.builder, self.groups.demand.size
        most = float(groups.arrival.max(initial=0)) or 1.0
        priority = groups.least(self.case.sites.priority[groups.wanted])
        # The mean, over a group's sites, of the time of the last delivery.
        mean = builder.variables("arrival", len(groups), whole=False) * most
        latest = builder.variables("latest", 1, whole=False) * most
        times = self.fill * groups.arrival[self.lane]
        sites = self.amount / groups.largest[self.to, self.item] / groups.size[self.to]
        owner = np.arange(needs) // len(self.case.items)
        builder.at_least("arrivals", mean[owner], (times * sites).group(self.need, needs))
        builder.at_least("last", latest[np.zeros(needs, int)], times.group(self.need, needs))
        return mean.sum(priority * groups.size), latest

    def unfairness(self, items: Bools) -> Linear:
        """Return an expression that is at most the plan's shortfall in fair shares of these items.

        It is 0 where sites are grouped.
        """
        case, wanted = self.case, self.groups.wanted
        counted = ((case.sites.demand > 0) & items & case.reachable)[wanted]
        site, item = np.nonzero(counted & (len(self.groups) == len(wanted)))
        level = np.unique(case.sites.priority, return_inverse=True)[1][wanted]
        kinds, key = np.unique(level[site] * len(items) + item, return_inverse=True)
        if not len(kinds):
            return Linear.of(0)
        lacking = self.builder.variables("unfairness", len(kinds), whole=False)
        self.builder.at_least(
            "fair_shares", lacking[key] + self.filled[site * len(items) + item], 1
        )
        return lacking.sum()

    def importance(self, width: int) -> Floats:
        """Return, for each variable, roughly what one more of it would cost."""
        found = np.zeros(width)
        for variables, costs in self._weights:
            found[variables.columns] = costs
        return found + 1e-3 * (found.max() or 1)

    def _whole(self, name: str, lower: ArrayLike, upper: ArrayLike, costs: Floats) -> Linear:
        """Add whole variables, of which one more costs about so much."""
        variables = self.builder.variables(name, len(costs), lower, upper)
        self._weights.append((variables, costs))
        return variables

    def _loads(self) -> Floats:
        """Measure x fill: vehicle loads by weight, by volume and by weight collected."""
        fleet, items = self.case.vehicles, self.case.items
        out = ~items.collected
        sizes = np.array([items.weight * out, items.volume * out, items.weight * ~out])
        limits = np.array([fleet.capacity, fleet.volume, fleet.capacity])[:, self.row] * _SLACK
        loads = sizes[:, self.item] * self.amount / np.where(limits > 0, limits, np.inf)
        return loads[loads.any(axis=1)]

    def _opening(self) -> None:
        depots, settings = self.case.depots, self.case.settings
        self.open = self._whole("open", depots.locked_open, ~depots.locked_closed, depots.open_cost)
        self.builder.at_most("max_depots", self.open.sum(), settings.max_depots)
        self.builder.at_most("budget", self.open.sum(depots.open_cost), settings.budget * _SLACK)
        # The mean fill that a depot gives a group is at most 1, and is 0 if the depot is closed.
        own = np.where(self.depot < self.depots, self.depot * len(self.groups) + self.to, -1)
        pairs, key = np.unique(own, return_inverse=True)
        needs = (self.groups.demand > 0).sum(axis=1)[self.to]
        given = (self.fill * (1 / needs)).group(key, len(pairs))[pairs >= 0]
        opened = self.open[pairs[pairs >= 0] // len(self.groups)]
        self.builder.at_most("depot_is_open", given, opened * _SLACK)

    def _supply(self) -> None:
        """Each open depot, and all together, ship no more than their stock and capacity."""
        depots, items = self.case.depots, self.case.items
        out = ~items.collected
        sizes = np.vstack([items.weight * out, np.diag(out)])
        for name, (size, limit) in enumerate(zip(sizes, [depots.capacity, *depots.stock.T])):
            if total := float(self.groups.demand.sum(axis=0) @ size):
                shipped = self.fill * (self.amount * size[self.item])
                held = self.open * (np.minimum(limit, total) * _SLACK)
                by_depot = shipped.group(self.depot, self.depots + 1)[: self.depots]
                self.builder.at_most(f"supply_{name}", by_depot, held)
                self.builder.at_most(f"total_supply_{name}", shipped.sum(), held.sum())

    def _visits(self) -> None:
        """A row visits enough sites for what it brings. With splits off, a site has one stop."""
        groups, count = self.groups, len(self.groups)
        sizes = np.tile(groups.size, self.rows)
        self.visited = self.builder.variables("visited", len(sizes), upper=sizes, whole=False)
        self.sites = self.amount / groups.largest[self.to, self.item] / _SLACK
        call = self.row * count + self.to
        kinds, key = np.unique(call * len(self.case.items) + self.item, return_inverse=True)
        served = (self.fill * self.sites).group(key, len(kinds))
        self.builder.at_most("visits", served, self.visited[kinds // len(self.case.items)])
        if not self.case.settings.split_deliveries:
            stops = self.visited.group(np.arange(len(sizes)) % count, count)
            self.builder.at_most("one_stop", stops, groups.size)
            for name, load in enumerate(self.loads):
                brought = (self.fill * load).group(call, len(sizes))
                self.builder.at_most(f"one_load_{name}", brought, self.visited)

    def _trips(self) -> None:
        """A base makes enough trips for its loads."""
        groups, bases = self.groups, self.rows * (self.depots + 1)
        most = np.ceil(np.bincount(self.base, self.loads.sum(axis=0), bases)) + 1
        most *= np.bincount(self.base, minlength=bases) > 0
        self.of_base = np.arange(bases) // (self.depots + 1)
        lanes = np.bincount(groups.row, minlength=self.rows)
        mean_km = np.bincount(groups.row, groups.km, self.rows) / np.maximum(lanes, 1)
        self.trip_cost = mean_km * self.case.vehicles.cost_per_km
        self.base_trips = self.builder.variables("base_trips", bases, upper=most, whole=False)
        self.most_trips = np.bincount(self.of_base, most)
        self.trips = self._whole("trips", 0, self.most_trips, self.trip_cost / 4)
        self.builder.equal("row_trips", self.base_trips.group(self.of_base, self.rows), self.trips)
        for name, load in enumerate(self.loads):
            carried = (self.fill * load).group(self.base, bases)
            self.builder.at_most(f"capacity_{name}", carried, self.base_trips)

    def _driving(self) -> None:
        """A trip drives at least the mean, by load, of its sites' direct trips, and a leg to each.

        A row's minutes add loading, service and unloading to its driving.
        """
        case, groups, builder, rows = self.case, self.groups, self.builder, self.rows
        fleet, bases = case.vehicles, len(self.of_base)
        of_call = np.repeat(np.arange(rows), len(groups))
        legs = np.concatenate([groups.least(trips.leg_km) for trips in groups.trips])
        stops = (self.visited * legs).group(of_call, rows)
        # No row need drive more than a direct trip for each load and each site.
        trips = 2 * (self.most_trips + len(groups.wanted))
        driven = []
        for name, direct in (("km", groups.km), ("minutes", groups.minutes)):
            unit = float(max(direct.max(initial=0), legs.max() * (name == "km"))) or 1.0
            most = trips[self.of_base]
            by_base = builder.variables(name, bases, upper=most, whole=False) * unit
            for measure, load in enumerate(self.loads):
                radial = (self.fill * (load * direct[self.lane])).group(self.base, bases)
                builder.at_least(f"radial_{name}_{measure}", by_base, radial)
            driven.append(by_base.group(self.of_base, rows))
        self.km, driving = driven
        builder.at_least("legs", self.km, stops)
        pace = np.array([each.pace for each in groups.trips])
        loading = np.tile(np.append(case.depots.load_time, case.depots.load_time.min()), rows)
        service = np.tile(groups.least(case.sites.service_time[groups.wanted]), rows)
        unloading = self.amount * case.items.weight[self.item] * 60 / fleet.unload_rate[self.row]
        standing = (
            (self.base_trips * loading).group(self.of_base, rows)
            + (self.visited * service).group(of_call, rows)
            + (self.fill * unloading).group(self.row, rows)
        )
        self._working = [standing + driving, standing + self.km * pace]

    def _vehicles(self) -> None:
        """A row has enough vehicles for its trips and its minutes, and one if it visits a site."""
        fleet, builder, groups = self.case.vehicles, self.builder, self.groups
        upper = builder.build(Linear.of(0)).upper
        longest = np.max([working.value(upper) for working in self._working], axis=0) + 1
        unit = float(longest.max() / (2 * (self.most_trips.max() + len(groups.wanted))))
        self.minutes = builder.variables("working", self.rows, 0, longest / unit, False) * unit
        for name, working in enumerate(self._working):
            builder.at_least(f"time_{name}", self.minutes, working)
        day = np.maximum(np.minimum(fleet.shift * _SLACK - fleet.ready, fleet.duty * _SLACK), 0)
        most = np.maximum(self.most_trips, np.ceil(longest / np.where(day > 0, day, np.inf)))
        most = np.minimum(fleet.count, most)
        self.vehicles = self._whole("vehicles", 0, most, fleet.fixed_cost + self.trip_cost / 8)
        builder.at_most("shift", self.minutes, self.vehicles * np.minimum(day, longest))
        each = np.minimum(fleet.trips, self.most_trips)
        builder.at_most("trips_each", self.trips, self.vehicles * each)
        of_call = np.repeat(np.arange(self.rows), len(groups))
        share = self.visited * np.tile(1 / groups.size, self.rows)
        builder.at_most("in_use", share, self.vehicles[of_call])
