"""Time in the trip-indexed formulation. Every moment is in working minutes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from emlrp.instance.calendar import DAY
from emlrp.instance.parts import Floats, Ints
from emlrp.model.depot_fleet import DEPOT
from emlrp.model.routing import Cargo, latest_of, untimed
from emlrp.model.scope import Scope
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear

if TYPE_CHECKING:
    from emlrp.model.trips import Trips

_SAME_MINUTE = 1e-7


class TripTimes:
    """When each trip of a vehicle row loads, departs, starts each service and is back.

    All of these may be 0 for a trip or a stop that is not made.
    """

    def __init__(self, trips: "Trips") -> None:
        self.trips, self.builder, self.graph = trips, trips.builder, trips.graph
        self.instance, graph = trips.scope.instance, trips.graph
        fleet, weight = self.instance.vehicles, self.instance.items.weight
        pace, service = 60 / fleet.unload_rate[graph.row], self.instance.sites.service_time
        self.stay = trips.by_stop(weight * pace) + trips.visit * self._tiled(service[graph.site])
        self.longest_stay = service[graph.site] + (graph.need @ weight)[graph.site] * pace
        self.horizon = self._horizon()
        self.latest = np.minimum(graph.latest, self.horizon)
        self.loading, self.departure, self.back = (
            self.builder.variables(name, trips.count, 0, self.horizon, False)
            for name in ("loading", "departure", "back")
        )
        latest = self._tiled(self.latest)
        self.time = self.builder.variables("time", len(latest), 0, latest, False)
        self._at_the_depot()
        self._along_the_trip()
        self._within_periods()
        self.hire = self._on_duty().sum(fleet.cost_per_hour[graph.row] / 60)
        self.waits = self._waits_for_stock()

    def _tiled(self, by_node: Floats) -> Floats:
        return np.tile(by_node, self.trips.count)

    def _horizon(self) -> float:
        """Return a minute by which some optimal plan has ended.

        After the last moment that is waited for, only the periods can delay a trip. They repeat
        each day, so a vehicle starts within a day, and then makes at least one trip a day.
        """
        graph, instance, arcs = self.graph, self.instance, self.graph.arcs
        trips = 1 if graph.one_trip_each else min(graph.trips_each, self.trips.count)
        longest_leg = np.zeros(self.trips.nodes + 1)
        np.maximum.at(longest_leg, arcs.head, arcs.time)
        span = trips * (instance.depots.load_time[graph.depots].max() + longest_leg.sum())
        span += trips * self.longest_stay.sum()
        if graph.periods[-1] < np.inf:
            loading = trips * instance.depots.load_time[graph.depots].max()
            span = (trips + 2) * float(instance.calendar.working(DAY)) + loading
        ended = (graph.latest + self.longest_stay).max() + longest_leg[DEPOT]
        shift = instance.vehicles.shift[graph.row]
        return float(min(graph.last_wait + span, ended, shift, graph.periods[-1]))

    def _at_the_depot(self) -> None:
        """Loading lies within the depot's hours, and follows the vehicle's previous trip.

        The trip departs after loading, and after the release of each of its sites.
        """
        builder, trips, arcs, depots = (
            self.builder,
            self.trips,
            self.graph.arcs,
            self.instance.depots,
        )
        leaves, ready = arcs.tail == DEPOT, self.instance.vehicles.ready[self.graph.row]
        opens = trips.total(leaves * np.maximum(depots.opens, ready)[arcs.depot])
        loaded = self.loading + trips.total(leaves * depots.load_time[arcs.depot])
        builder.at_least("depot_opens", self.loading, opens)
        builder.at_least("loaded", self.departure, loaded)
        if depots.closes.min() < self.horizon:
            closes = trips.total(leaves * np.minimum(depots.closes, self.horizon)[arcs.depot])
            builder.at_most("depot_closes", loaded, closes)
        release = self._tiled(self.instance.sites.release[self.graph.site])
        waiting = trips.spread(self.departure, trips.nodes) - trips.visit * release
        builder.at_least("release", waiting[release > 0], 0)
        if len(trips.link):
            free = trips.previous(self.back) - (1 - trips.continues) * self.horizon
            builder.at_least("follows", self.loading, free)

    def _along_the_trip(self) -> None:
        """time[head] >= time[tail] + stay[tail] + the leg, where the arc is driven.

        Likewise for the first stop after the departure, and for the return after the last stop.
        """
        builder, trips, arcs, nodes = self.builder, self.trips, self.graph.arcs, self.trips.nodes
        leaves, gone = self.time + self.stay, self.latest + self.longest_stay
        builder.at_least("earliest", self.time, trips.by_arc(arcs.head, nodes, self.soonest()))
        first = np.where(arcs.tail == DEPOT, arcs.head, -1)
        out = trips.by_arc(first, nodes, arcs.time + self.horizon) - self.horizon
        builder.at_least("first_leg", self.time, trips.spread(self.departure, nodes) + out)
        drive, arc, tail, head = trips.inner
        leg = drive * (arcs.time + gone[arcs.tail])[arc] - gone[arcs.tail[arc]]
        builder.at_least("next_leg", self.time[head], leaves[tail] + leg)
        last = np.where(arcs.head == DEPOT, arcs.tail, -1)
        home = leaves + trips.by_arc(last, nodes, arcs.time)
        builder.at_least("last_leg", trips.spread(self.back, nodes), home)
        busy = trips.total(arcs.time) + trips.summed(self.stay)
        builder.at_least("trip_length", self.back, self.departure + busy)

    def soonest(self) -> Floats:
        """By arc: no service at its head that follows it starts earlier."""
        graph, arcs, sites = self.graph, self.graph.arcs, self.instance.sites
        depots, ready = self.instance.depots, self.instance.vehicles.ready[graph.row]
        loaded = (np.maximum(depots.opens, ready) + depots.load_time)[arcs.depot]
        loaded = np.maximum(loaded, sites.release[graph.site[arcs.head]])
        earliest, service = sites.earliest[graph.site], sites.service_time[graph.site]
        soonest = np.full(len(graph.site) + 1, 2 * self.horizon + 1)
        while True:
            leaves = np.where(arcs.tail == DEPOT, loaded, soonest[arcs.tail] + service[arcs.tail])
            reached, before = np.maximum(leaves + arcs.time, earliest[arcs.head]), soonest.copy()
            np.minimum.at(soonest, arcs.head, reached)
            if (soonest == before).all():
                return reached

    def last_service(self) -> Linear:
        """Return a lower bound on the start of each trip's last service, without big-M terms."""
        trips, arcs = self.trips, self.graph.arcs
        service = self.instance.sites.service_time[self.graph.site[arcs.tail]] * (
            arcs.tail != DEPOT
        )
        return self.departure + trips.total((arcs.time + service) * (arcs.head != DEPOT))

    def _within_periods(self) -> None:
        """period[trip, p] is 1 if the trip departs and is back within period p."""
        builder, trips, boundaries = self.builder, self.trips, self.graph.periods
        if boundaries[1] >= self.horizon:
            return
        count = int(np.searchsorted(boundaries, self.horizon))
        begins, ends = self._tiled(boundaries[:count]), self._tiled(boundaries[1 : count + 1])
        period = builder.variables("period", len(begins))
        builder.equal("one_period", trips.summed(period), trips.used)
        builder.at_least("period_begins", self.departure, trips.summed(period * begins))
        builder.at_most("period_ends", self.back, trips.summed(period * ends))
        length = trips.summed(period * (ends - begins))
        builder.at_most("period_length", self.back - self.departure, length)

    def _on_duty(self) -> Linear:
        """Return each trip's minutes on duty, with the wait since its vehicle's previous trip.

        duty_so_far adds these up along a vehicle's trips, and is at most `duty`.
        """
        builder, trips, fleet, row = (
            self.builder,
            self.trips,
            self.instance.vehicles,
            self.graph.row,
        )
        minutes, most = self.back - self.loading, min(fleet.duty[row], self.horizon)
        if len(trips.link) and (most < self.horizon or fleet.cost_per_hour[row]):
            idle = builder.variables("idle", trips.count, 0, most, False)
            wait = self.loading - trips.previous(self.back)
            builder.at_least("idle", idle, wait - (1 - trips.continues) * self.horizon)
            minutes += idle
        if most < self.horizon:
            so_far = builder.variables("duty_so_far", trips.count, 0, most, False)
            builder.at_least("duty", so_far, minutes)
            earlier = trips.previous(so_far) - (1 - trips.continues) * most
            builder.at_least("duty_adds_up", so_far, minutes + earlier)
        most = min(most, max(self.horizon - fleet.ready[row], 0))
        builder.at_most("fleet_minutes", minutes.sum(), trips.new_vehicle.sum() * most)
        return minutes

    def _waits_for_stock(self) -> Linear:
        """waits[trip, j] is 1 only if the trip loads after the jth later arrival of stock."""
        times, trips = self.instance.stock_times[1:], self.trips
        waits = self.builder.variables("waits", trips.count * len(times))
        loading = trips.spread(self.loading, len(times))
        self.builder.at_least("waits", loading, waits * self._tiled(times))
        return waits

    def not_before(self, values: Floats) -> Floats:
        """Return for each trip a departure that a plan may have to state, or 0.

        A trip may have to leave stock to others, and a vehicle may start late to shorten its duty.
        """
        trips, fleet, row = self.trips, self.instance.vehicles, self.graph.row
        waits = self.waits.value(values).reshape(trips.count, -1) > 0.5
        stocked = (waits * self.instance.stock_times[1:]).max(axis=1, initial=0)
        load_time = trips.start.value(values).reshape(trips.count, -1).round()
        stocked += (stocked > 0) * (load_time @ self.instance.depots.load_time)
        if fleet.duty[row] == np.inf and not fleet.cost_per_hour[row]:
            return stocked
        departure = self.departure.value(values)
        rounded = np.where(
            abs(departure - departure.round(4)) < 1e-6, departure.round(4), departure
        )
        return np.where(trips.new_vehicle.value(values) > 0.5, rounded, stocked)


def stock_in_time(
    builder: Builder, scope: Scope, rows: Sequence[tuple[Cargo, Ints, Linear | None]]
) -> None:
    """The trips that do not wait for the next arrival of stock load no more than has arrived.

    Each row gives its cargo, the trip of each quantity, and `TripTimes.waits`. A row without
    times can wait for all the stock.
    """
    instance, total = scope.instance, scope.need.sum(axis=0)
    arrived, items = instance.stock_by_time[:-1], len(instance.items)
    scarce = (arrived < np.minimum(total, instance.depots.stock)) & ~instance.items.collected
    drawn = Linear.of(np.zeros(arrived.size))
    for number, (cargo, trip, waits) in enumerate(rows):
        if waits is None or not scarce.any():
            continue
        trips, lines = len(waits) // len(arrived), arrived[0].size
        loads = cargo.quantity.group(trip * lines + cargo.depot * items + cargo.item, trips * lines)
        own, step, line = np.nonzero(np.tile(scarce.reshape(len(arrived), lines), (trips, 1, 1)))
        name, most = f"drawn_early_{number + 1}", total[line % items]
        early = builder.variables(name, len(own), 0, most, False)
        excused = waits[own * len(arrived) + step] * most
        builder.at_least(name, early + excused, loads[own * lines + line])
        drawn += early.group(step * lines + line, arrived.size)
    builder.at_most("stock_has_arrived", drawn[scarce.ravel()], arrived[scarce])


def arrival_goals(
    builder: Builder, scope: Scope, rows: Sequence[TripTimes]
) -> tuple[Linear, Linear]:
    """last[site] >= the time of each stop there. Returns those and the latest, in real minutes.

    after[site, b] is 1 if the last stop follows break b, whose length is then added.
    """
    if not (scope.timed and rows):
        return untimed(scope)
    sites, calendar = scope.instance.sites, scope.instance.calendar
    site = np.concatenate([np.tile(row.graph.site, row.trips.count) for row in rows])
    time, visit = (Linear.join(each) for each in zip(*((r.time, r.trips.visit) for r in rows)))
    horizon = max(row.horizon for row in rows)
    last, served = time.group(site, len(sites)), visit.group(site, len(sites))
    if not scope.once:
        last = builder.variables("last", len(sites), 0, horizon, False, sites.ids.__getitem__)
        builder.at_most("last_stop", time, last[site])
        served = builder.variables("served", len(sites), scope.required.any(axis=1), 1, False)
        builder.at_most("served", visit, served[site])
        soonest = np.full(len(sites), horizon)
        for row in rows:
            arcs = row.graph.arcs
            reached = row.soonest()[arcs.head != DEPOT]
            np.minimum.at(soonest, row.graph.site[arcs.head[arcs.head != DEPOT]], reached)
        builder.at_least("soonest", last, served * soonest)
    breaks = calendar.period_boundaries(horizon)[1:]
    breaks = breaks[breaks <= horizon + _SAME_MINUTE]
    at, which = np.divmod(np.arange(len(sites) * len(breaks)), max(len(breaks), 1))
    after = builder.variables("after", len(at))
    builder.at_most("before_break", last[at] - after * (horizon - breaks)[which], breaks[which])
    opens_after = sites.earliest[at] >= breaks[which] - _SAME_MINUTE
    builder.at_least("opens_after_break", after[opens_after], served[at[opens_after]])
    lengths = calendar.real(breaks, True) - calendar.real(breaks)
    real = (
        last + served * float(calendar.real(0.0)) + (after * lengths[which]).group(at, len(sites))
    )
    most = float(calendar.real(horizon, True))
    ends = [real, *(row.last_service() for row in rows)]
    return real, latest_of(builder, scope, Linear.join(ends), most)
