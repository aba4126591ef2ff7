"""The vehicles of one row at one depot, and the resource extension function of their routes.

Route labelling, the listing of journeys, the pruning of arcs and the greedy start all call it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np

from emlrp.instance import Instance
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.tolerances import ROUNDING

if TYPE_CHECKING:
    from emlrp.model.scope import Scope

SLACK = 1 + ROUNDING


class Legs(NamedTuple):
    """The legs between a base's sites. The last row and column are the depot's."""

    cost: Floats
    time: Floats  # from the start of service, or of loading, to arrival at the next place


def consumption(instance: Instance, row: int, origin: Ints, destination: Ints) -> Floats:
    """Return what legs consume of each of `DepotFleet.trip_limits`, along a last axis."""
    network = instance.networks[instance.vehicles.network[row]]
    measures = []
    if instance.trip_limits is not None:
        measures += [network.exposure[k] for k in np.flatnonzero(np.isfinite(instance.trip_limits))]
    if np.isfinite(instance.vehicles.range).any():
        measures.append(network.distance)
    if not measures:
        return np.zeros((*np.broadcast(origin, destination).shape, 0))
    legs = np.stack([measure[origin, destination] for measure in measures], axis=-1)
    return np.where(np.isfinite(legs), legs, 0)  # a closed leg is ruled out by its time


def most_deliveries(instance: Instance, need: Floats) -> Floats:
    """Return, for each need by item, how many stops could each deliver or collect some of it."""
    items = instance.items
    units = np.where(items.whole | (need == 0), need, np.inf)
    brought = units[..., ~items.collected].sum(axis=-1)
    if least := instance.settings.min_drop:
        drops = np.floor(need @ (items.weight * ~items.collected) * SLACK**2 / least)
        brought = np.minimum(brought, np.maximum(drops, 1))
    return brought + units[..., items.collected].sum(axis=-1)


@dataclass(frozen=True, eq=False)
class DepotFleet:
    """A vehicle row based at a depot. `Scope.bases` lists these."""

    scope: "Scope"
    row: int
    depot: int

    @cached_property
    def room(self) -> Floats:
        """The weight and the volume that one trip takes."""
        fleet = self.scope.instance.vehicles
        return np.array([fleet.capacity[self.row], fleet.volume[self.row]])

    @cached_property
    def unit(self) -> Floats:
        """The weight and the volume of one unit of each item."""
        items = self.scope.instance.items
        return np.column_stack([items.weight, items.volume * ~items.collected])

    @cached_property
    def stock(self) -> Floats:
        """By item: the depot's stock, which does not limit pickups."""
        instance = self.scope.instance
        return np.where(instance.items.collected, np.inf, instance.depots.stock[self.depot])

    @cached_property
    def per_trip(self) -> Floats:
        """By item: the most that one trip can bring."""
        instance = self.scope.instance
        endless = np.full(self.unit.shape, np.inf)
        most = np.divide(self.room, self.unit, out=endless, where=self.unit > 0).min(axis=1)
        most = np.minimum(most, self.stock)
        most = np.where(instance.items.whole, np.floor(most * SLACK), most)
        return np.where(instance.vehicles.carries[self.row], most, 0.0)

    @property
    def carries(self) -> Bools:
        return self.per_trip > 0

    def takes(self, load: Floats) -> Any:
        """Return whether one trip can bring each load, given by item."""
        collected = self.scope.instance.items.collected
        peak = np.maximum((load * ~collected) @ self.unit, (load * collected) @ self.unit)
        fits = (peak <= self.room * SLACK).all(axis=-1)
        return fits & (load[..., ~self.carries] == 0).all(axis=-1)

    def holds(self, load: Floats) -> Any:
        """Return whether the depot can ship each load."""
        stocked = (load <= self.stock * SLACK).all(axis=-1)
        capacity = self.scope.instance.depots.capacity[self.depot]
        return stocked & (load @ self.scope.shipped_weight <= capacity * SLACK)

    @cached_property
    def sites(self) -> Ints:
        """The sites at which these vehicles may have a stop."""
        scope = self.scope
        need = scope.alone[scope.sites]
        useful = self.takes(need) & self.holds(need) if scope.whole else need @ self.carries > 0
        useful &= scope.may_stop[scope.sites]
        return scope.sites[useful & scope.instance.sites.admits[scope.sites, self.row]]

    @cached_property
    def legs(self) -> Legs:
        instance = self.scope.instance.in_money
        places = np.append(self.sites + len(instance.depots), self.depot)
        pairs = np.ix_(places, places)
        stay = np.append(instance.sites.service_time[self.sites], self.load_time)
        distance, time = instance.distance(self.row, *pairs), instance.time(self.row, *pairs)
        way = np.isfinite(distance) & np.isfinite(time)
        cost = np.where(way, distance, 0) * instance.vehicles.cost_per_km[self.row]
        return Legs(cost, np.where(way, stay[:, None] + time, np.inf))

    @cached_property
    def consumption(self) -> Floats:
        """What each leg of `legs` consumes of each of `trip_limits`."""
        instance = self.scope.instance
        places = np.append(self.sites + len(instance.depots), self.depot)
        return consumption(instance, self.row, places[:, None], places)

    @cached_property
    def trip_limits(self) -> Floats:
        """The most hazard, segments and kilometres of a trip, for those that the case limits."""
        instance = self.scope.instance
        limits, ranges = instance.trip_limits, instance.vehicles.range
        limits = np.zeros(0) if limits is None else limits[np.isfinite(limits)]
        limits = np.append(limits, ranges[self.row]) if np.isfinite(ranges).any() else limits
        return limits * (1 + ROUNDING / 2)

    @cached_property
    def windows(self) -> tuple[Floats, Floats]:
        """The earliest and the latest minute at each place of `legs`. The latest is finite."""
        sites = self.scope.instance.sites
        latest = np.minimum(np.append(sites.latest[self.sites], np.inf), min(self.shift, 1e300))
        return np.append(sites.earliest[self.sites], 0), latest * SLACK

    @property
    def first_loading(self) -> float:
        """The minute at which the vehicles are available and the depot has opened."""
        instance = self.scope.instance
        return float(max(instance.vehicles.ready[self.row], instance.depots.opens[self.depot]))

    @property
    def load_time(self) -> float:
        return float(self.scope.instance.depots.load_time[self.depot])

    @property
    def shift(self) -> float:
        return float(self.scope.instance.vehicles.shift[self.row])

    @property
    def trips_each(self) -> float:
        return float(self.scope.instance.vehicles.trips[self.row])

    def full_trips(self, need: Floats) -> Any:
        """Return, for each need, how many trips can be too full to take a unit from a later one.

        Some optimal plan has, of any two trips from one base that share a site, the earlier one
        full: otherwise move units forward until it is, or until the later stop can be dropped.
        So the trips that are not full share no site. No site's total changes, and no cost rises.

        With `min_drop`, only a whole stop can move, which is sure to fit if the whole need does.
        Otherwise each such earlier trip brings at least `min_drop`, and so does a later one.
        Pickups count as if they shared the vehicle with the whole load, which only adds trips.
        """
        scope, instance = self.scope, self.scope.instance
        items = self.carries & scope.need.any(axis=0)
        need = np.minimum(need, self.stock)[..., items]
        growth = (scope.alone / np.where(scope.need > 0, scope.need, np.inf)).max(axis=0)
        unit = self.unit[items] * growth[items, None]  # the most room that one more unit takes
        if least := instance.settings.min_drop:
            collected = instance.items.collected[items]
            drops = np.floor(need @ scope.shipped_weight[items] * SLACK**2 / least)
            if collected.any():  # a stop that only collects may be of any size
                whole = instance.items.whole[items][collected].all()
                drops = drops + 1 + (need[..., collected].sum(axis=-1) if whole else np.inf)
            fits = (need @ unit <= self.room * SLACK).all(axis=-1)
            return np.where(fits, 0, np.maximum(drops - 1, 0))
        if items.sum() == 1 and scope.model.protection is None:
            return np.maximum(np.ceil(need[..., 0] / self.per_trip[items][0] / SLACK) - 1, 0)
        whole_units = unit * instance.items.whole[items, None]
        lightest = np.where(unit > 0, whole_units, np.inf).min(axis=0)
        full = self.room - whole_units.max(axis=0)
        if instance.items.whole[items].all():  # loads made of whole sizes are whole
            full = np.where((unit == unit.round()).all(axis=0), np.floor(full) + 1, full)
        full = np.maximum(full, lightest)
        total = need @ unit
        trips = np.ceil(total / np.maximum(full, 1e-6 * self.room) / SLACK) - 1
        return np.where(total > self.room * SLACK, trips, 0).sum(axis=-1)

    @cached_property
    def most_stops(self) -> int:
        """Some optimal plan makes no more stops than this from the base at any one site."""
        if self.scope.once:
            return 1
        full = self.full_trips(self.scope.need[self.sites].sum(axis=0))
        return int(min(1 + full, self._possible_trips))

    @cached_property
    def most_trips(self) -> int:
        """Some optimal plan makes no more trips than this from the base."""
        return int(min(len(self.sites) + self.most_stops - 1, self._possible_trips))

    @cached_property
    def units(self) -> Floats:
        """By site: how many stops from this base could each deliver something."""
        return most_deliveries(self.scope.instance, self.scope.need[self.sites] * self.carries)

    @cached_property
    def _possible_trips(self) -> float:
        each = self.trips_each
        if self.shift < np.inf:
            shortest = self.legs.time[-1, :-1].min() + self.legs.time[:-1, -1].min()
            each = min(each, max(self.shift * SLACK // shortest, 1)) if shortest else each
        return min(self.scope.instance.vehicles.count[self.row] * each, self.units.sum())

    @cached_property
    def is_timed(self) -> bool:
        """An expression, a deadline or the shift depends on the times of stops."""
        deadlines = self.scope.instance.sites.latest[self.sites]
        return bool(self.scope.timed or min(self.shift, *deadlines) < np.inf)

    @cached_property
    def mode(self) -> Literal["single", "pooled", "chained"]:
        """How trips share vehicles.

        single: each trip has its own. pooled: any trips may share one, as time does not matter.
        chained: a vehicle's trips are scheduled one after another.
        """
        scope = self.scope
        if scope.trip_indexed:
            return "chained"
        fleet, sites = scope.instance.vehicles, scope.instance.sites
        trips = sum(base.most_trips for base in scope.bases if base.row == self.row)
        ample = fleet.count[self.row] >= (min(trips, len(scope.sites)) if scope.once else trips)
        counted = self.row in scope.own.rows("used")
        if self.trips_each == 1 or (ample and not (fleet.fixed_cost[self.row] or counted)):
            return "single"
        if counted and "used" in scope.own.rewarded:
            return "chained"  # the other modes fix the number of vehicles for a set of trips
        everything = (scope.need + scope.rise)[self.sites].sum(axis=0) * self.carries
        if self.takes(everything) and scope.metric and fleet.range[self.row] == np.inf:
            return "single"  # two trips can be joined into one
        objective = scope.model.objective
        arrival_only = objective.arrival and not (objective.cost or scope.cost_is_limited)
        second_trip_is_later = (
            not sites.earliest.any() and sites.priority.all() and self.legs.time[-1, :-1].all()
        )
        if ample and arrival_only and scope.once and second_trip_is_later:
            return "single"
        return "chained" if self.is_timed else "pooled"

    @property
    def name(self) -> str:
        instance = self.scope.instance
        return f"{instance.vehicles.ids[self.row]},{instance.depots.ids[self.depot]}"


DEPOT = -1  # the depot's position among the places of a `DepotFleet`


class Resources(NamedTuple):
    """The state of a vehicle at a place. Each field may hold an array of states."""

    time: Any  # when service starts, or at the depot, when loading can start
    weight: Any  # delivered on the current trip, as is the volume
    volume: Any
    consumed: Floats  # on the current trip; the last axis is that of `DepotFleet.trip_limits`


def at_time(base: DepotFleet, time: Any, weight: Any = 0.0, volume: Any = 0.0) -> Resources:
    """Return the state of a vehicle that has consumed nothing of its trip's limits."""
    return Resources(time, weight, volume, np.zeros((*np.shape(time), len(base.trip_limits))))


def extend(
    base: DepotFleet, state: Resources, tail: Any, head: Any, weight: Any = 0.0, volume: Any = 0.0
) -> tuple[Resources, Bools]:
    """Drive from `tail` to `head`, and deliver a weight and a volume there.

    Places are positions in `base.sites`, or `DEPOT`. All arguments broadcast against each other.
    Returns the new state, and whether it keeps the windows, the shift, the capacities and the
    limits on a trip. At the depot, all but the time start again from 0.
    """
    earliest, latest = base.windows
    time = np.maximum(state.time + base.legs.time[tail, head], earliest[head])
    weight, volume = state.weight + weight, state.volume + volume
    consumed = state.consumed + base.consumption[tail, head]
    feasible = (time <= latest[head]) & (weight <= base.room[0] * SLACK)
    feasible &= volume <= base.room[1] * SLACK
    if len(base.trip_limits):
        feasible &= (consumed <= base.trip_limits).all(axis=-1)
    away = np.not_equal(head, DEPOT)
    return Resources(time, weight * away, volume * away, consumed * away[..., None]), feasible
