"""The graph of the trip-indexed formulation for one vehicle row, and its number of trips."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from emlrp.instance.parts import ANYWHERE, HOME, Bools, Floats, Ints
from emlrp.model.depot_fleet import DEPOT, SLACK, DepotFleet, consumption, most_deliveries
from emlrp.model.scope import Scope

NOWHERE = -1  # in place of a depot, for a trip that ends at its last stop
CAPPED_TRIPS = "the program caps the number of trips"
_MOST_PROVEN_TRIPS, _MOST_PROVEN_NODES = 16, 7


class TripArcs(NamedTuple):
    """The legs that a trip may drive."""

    tail: Ints  # a node, or DEPOT
    head: Ints
    depot: Ints  # where the arc starts or ends a trip; otherwise NOWHERE
    cost: Floats
    time: Floats  # of driving
    consumption: Floats  # arc x limit
    km: Floats


@dataclass(frozen=True, eq=False)
class TripGraph:
    """A node is one possible stop of a trip.

    Each site has one node, and more where one trip may gain by stopping there again.
    """

    scope: Scope
    row: int

    @cached_property
    def positions(self) -> Ints:
        """The positions in `Scope.bases` of the depots at which the row may load."""
        return np.flatnonzero(self.scope.by_base("row") == self.row)

    @cached_property
    def bases(self) -> list[DepotFleet]:
        return [self.scope.bases[position] for position in self.positions]

    @cached_property
    def depots(self) -> Ints:
        return np.array([base.depot for base in self.bases])

    @cached_property
    def sites(self) -> Ints:
        return np.unique(np.concatenate([base.sites for base in self.bases]))

    @cached_property
    def need(self) -> Floats:
        """Site x item: the needs that the row could meet."""
        return self.scope.need * np.any([base.carries for base in self.bases], axis=0)

    @cached_property
    def site(self) -> Ints:
        """The site of each node. The nodes of a site are neighbours."""
        stops = self._enough_stops
        if stops.sum() > _MOST_PROVEN_NODES:
            stops = np.minimum(stops, 1 + self._returns_to_collect)
        return np.repeat(self.sites, stops.astype(int))

    @cached_property
    def rank(self) -> Ints:
        """By node: its position among the nodes of its site."""
        return np.arange(len(self.site)) - np.searchsorted(self.site, self.site)

    @property
    def only_collects(self) -> Bools:
        """By node: a delivery there could as well be made at the site's first stop."""
        return (self.rank > 0) & (not self._unloading_matters)

    @cached_property
    def _returns_to_collect(self) -> Bools:
        """By site: a trip may have to deliver, and come back for the pickup once it has room."""
        scope, items, need = self.scope, self.scope.instance.items, self.need[self.sites]
        both = need[:, items.collected].any(axis=1) & need[:, ~items.collected].any(axis=1)
        total = (need + scope.rise[self.sites]).sum(axis=0) @ items.weight
        crowded = not scope.once and len(self.sites) > 1 and total > self.bases[0].room[0]
        return np.array(both & crowded)

    @cached_property
    def _enough_stops(self) -> Floats:
        """By site: a number of stops that no trip of some optimal plan exceeds.

        Deliveries can move to a site's first stop, and pickups to its last. If unloading takes
        time, deliveries move to the next stop instead. That delays nothing, unless the vehicle
        then waits for the `earliest` of a site in between, or has no room for a pickup.
        """
        instance, need = self.scope.instance, self.need[self.sites]
        if self.scope.once or len(self.sites) == 1 or not self._unloading_matters:
            return np.where(self._returns_to_collect, 2.0, 1.0)
        waits = instance.sites.earliest[self.sites] > 0
        total = (need + self.scope.rise[self.sites]).sum(axis=0) @ instance.items.weight
        crowded = need[:, instance.items.collected].any() and total > self.bases[0].room[0]
        stops = np.inf if crowded else 1 + waits.sum() - waits
        return np.maximum(np.minimum(stops, most_deliveries(instance, need)), 1)

    @cached_property
    def serves(self) -> Bools:
        """Loading depot x node: a trip from that depot may stop there."""
        return np.array([np.isin(self.site, base.sites) for base in self.bases])

    @property
    def roams(self) -> bool:
        """A vehicle's trips may load at different depots."""
        return bool(self.scope.roaming[self.row])

    @cached_property
    def latest(self) -> Floats:
        """By node: the deadline, or an earlier minute that the ceiling on the objective implies."""
        scope, sites, goal = self.scope, self.scope.instance.sites, self.scope.model.objective
        rate = goal.latest + goal.arrival * sites.priority[self.site]
        implied = np.divide(self._ceiling, rate, out=np.full(len(rate), np.inf), where=rate > 0)
        latest = np.minimum(sites.latest[self.site], implied)
        return np.minimum(latest, scope.instance.vehicles.shift[self.row])

    @cached_property
    def arcs(self) -> TripArcs:
        instance, nodes = self.scope.instance, np.arange(len(self.site))
        ends = instance.vehicles.ends[self.row]
        finals = self.depots if ends == HOME else np.flatnonzero(~instance.depots.locked_closed)
        finals = np.append(finals, NOWHERE) if ends == ANYWHERE else finals
        start, first = np.nonzero(self.serves)
        before, after = np.nonzero(self.site[:, None] != self.site)
        last = np.repeat(nodes, len(finals))
        tail = np.concatenate([np.full(len(first), DEPOT), before, last])
        head = np.concatenate([first, after, np.full(len(last), DEPOT)])
        inner = np.full(len(before), NOWHERE)
        depot = np.concatenate([self.depots[start], inner, np.tile(finals, len(nodes))])
        place = len(instance.depots) + self.site
        origin = np.where(tail == DEPOT, depot, place[tail])
        target = np.where(head == DEPOT, np.where(depot == NOWHERE, origin, depot), place[head])
        priced = instance.in_money
        distance, time = (of(self.row, origin, target) for of in (priced.distance, priced.time))
        consumed = consumption(instance, self.row, origin, target)
        kept = np.isfinite(distance) & np.isfinite(time)
        kept &= (consumed <= self.bases[0].trip_limits).all(axis=1)
        cost = np.where(kept, distance, 0) * priced.vehicles.cost_per_km[self.row]
        km = instance.distance(self.row, origin, target)
        return TripArcs(*(part[kept] for part in (tail, head, depot, cost, time, consumed, km)))

    @cached_property
    def periods(self) -> Floats:
        """The minutes between which each trip must lie, as in `Instance.trip_periods`."""
        return self.scope.instance.trip_periods(self.row)

    @cached_property
    def has_time_limits(self) -> bool:
        """A later or longer trip could break a rule, or worsen an objective that counts time."""
        instance, row = self.scope.instance, self.row
        limits = instance.vehicles.duty[row], self.periods[-1], *instance.depots.closes[self.depots]
        deadline = min(instance.vehicles.shift[row], *instance.sites.latest[self.sites])
        return bool(self.scope.timed or min(deadline, *limits) < np.inf)

    @cached_property
    def last_wait(self) -> float:
        """The last minute that anything has to wait for, apart from the start of a period."""
        instance, sites = self.scope.instance, self.scope.instance.sites
        moments = [
            instance.vehicles.ready[[self.row]],
            instance.depots.opens[self.depots],
            instance.stock_times,
            sites.release[self.sites],
            sites.earliest[self.sites],
        ]
        return float(np.concatenate(moments).max())

    @property
    def is_timed(self) -> bool:
        """The program needs times for the row's trips."""
        return self.has_time_limits or self.scope.instance.vehicles.cost_per_hour[self.row] > 0

    @cached_property
    def trips(self) -> int:
        """The number of trips in the program: enough for an optimum if that is few, or a guess."""
        base, total = self.bases[0], self.need[self.sites].sum(axis=0)
        loads = np.divide(total @ base.unit, base.room, out=np.zeros(2), where=base.room > 0).max()
        guess = np.ceil(1.5 * loads) + min(len(self.sites), 4)
        enough = self._enough_trips
        return int(enough if enough <= max(guess, _MOST_PROVEN_TRIPS) else guess)

    @property
    def caveat(self) -> str | None:
        """Why the program may leave out every optimal plan."""
        if self.trips < self._enough_trips:
            return CAPPED_TRIPS
        if len(self.site) < self._enough_stops.sum():
            return "the program caps the stops of one trip at each site"
        return None

    @property
    def one_trip_each(self) -> bool:
        """Some optimal plan gives each trip a vehicle of its own."""
        fleet, row = self.scope.instance.vehicles, self.row
        counted = fleet.fixed_cost[row] or row in self.scope.own.rows("used")
        ample = fleet.count[row] >= self.trips and not (counted or self.roams)
        return bool(fleet.trips[row] == 1 or ample)

    @property
    def in_any_order(self) -> bool:
        """The trips of any plan may be listed in any order, without changing its figures."""
        returns = self.scope.instance.vehicles.ends[self.row] == HOME and len(self.depots) == 1
        return self.one_trip_each or bool(returns and not self.is_timed)

    @property
    def _ceiling(self) -> float:
        return self.scope.ceiling * (1 + 1e-8) + 1e-9

    @property
    def _unloading_matters(self) -> bool:
        """Moving units from one stop to another could break a rule or raise a goal."""
        fleet, row = self.scope.instance.vehicles, self.row
        paid_to_wait = fleet.cost_per_hour[row] > 0 and self.last_wait > fleet.ready[row]
        return bool(fleet.unload_rate[row] < np.inf and (self.has_time_limits or paid_to_wait))

    @cached_property
    def _enough_trips(self) -> float:
        """A number of trips that some optimal plan does not exceed. It may be infinite."""
        scope, arcs = self.scope, self.arcs
        if not ((arcs.tail == DEPOT).any() and (arcs.head == DEPOT).any()):
            return 1
        stops = most_deliveries(scope.instance, self.need[self.sites]).sum()
        cheapest = arcs.cost[arcs.tail == DEPOT].min() + arcs.cost[arcs.head == DEPOT].min()
        bounds = [
            len(self.sites) if scope.once else stops,
            scope.instance.vehicles.count[self.row] * self.trips_each,
            self._affordable(cheapest),
            self._trips_after_exchanges(),
        ]
        return max(min(bounds), 1)

    @cached_property
    def trips_each(self) -> float:
        """The most trips that one vehicle is allowed, and has time for."""
        instance, arcs, row = self.scope.instance, self.arcs, self.row
        fleet, leaves, returns = instance.vehicles, arcs.tail == DEPOT, arcs.head == DEPOT
        out = instance.depots.load_time[arcs.depot[leaves]] + arcs.time[leaves]
        back = instance.sites.service_time[self.site[arcs.tail[returns]]] + arcs.time[returns]
        shortest = out.min(initial=np.inf) + back.min(initial=np.inf)
        if not 0 < shortest < np.inf:
            return float(fleet.trips[row])
        last_start = min(self.latest.max(), instance.depots.closes[self.depots].max())
        span = min(min(fleet.shift[row], last_start + shortest) - fleet.ready[row], fleet.duty[row])
        return float(min(fleet.trips[row], max(np.floor(span * SLACK**2 / shortest), 1)))

    def _affordable(self, cost: float) -> float:
        """The number of trips of this cost that `max_cost` and the ceiling leave money for."""
        instance, rate = self.scope.instance, self.scope.model.objective.cost
        money = min(instance.settings.max_cost, self._ceiling / rate if rate else np.inf) * SLACK
        money -= instance.depots.open_cost[self.depots].min()
        money -= instance.vehicles.fixed_cost[self.row]
        return float(np.floor(max(money, 0) / cost)) if cost > 0 else np.inf

    def _trips_after_exchanges(self) -> float:
        """The bound of `DepotFleet.full_trips`, or infinity where its argument fails.

        Units move to the trip that loads later if stock arrives later, and to a trip that ends at
        a depot if they are pickups. The argument fails if both orders are needed. A trip that takes
        its vehicle to another depot cannot be dropped, so such trips are bounded by their cost.
        """
        scope, instance = self.scope, self.scope.instance
        late_stock, open_end = len(instance.stock_times) > 1, instance.vehicles.ends[self.row]
        two_orders = late_stock and open_end == ANYWHERE and instance.items.collected.any()
        if self._unloading_matters or two_orders:
            return np.inf
        each = [len(b.sites) + b.full_trips(scope.need[b.sites].sum(axis=0)) for b in self.bases]
        total = (scope.need + scope.rise).sum(axis=0)
        ample = all(base.holds(total) for base in self.bases) and scope.holding is None
        alike = ample and scope.own.allow_fewer_stops and not late_stock
        alike &= "shipped" not in scope.own.families
        trips = float(max(each) if alike else sum(each))
        return trips + (self._affordable(self._cheapest_transfer()) if self.roams else 0)

    def _cheapest_transfer(self) -> float:
        """The least cost of a trip between two depots, if travel obeys the triangle inequality."""
        arcs, depots = self.arcs, len(self.scope.instance.depots)
        out, back = np.full((2, depots, len(self.site)), np.inf)
        leaves, returns = arcs.tail == DEPOT, (arcs.head == DEPOT) & (arcs.depot != NOWHERE)
        out[arcs.depot[leaves], arcs.head[leaves]] = arcs.cost[leaves]
        back[arcs.depot[returns], arcs.tail[returns]] = arcs.cost[returns]
        costs = out.min(axis=1)[:, None] + back.min(axis=1)
        if np.isinf(self.bases[0].trip_limits).all():  # otherwise some arcs were left out
            costs = (out[:, None] + back).min(axis=-1)
        return float(min(costs[~np.eye(depots, dtype=bool)].min(), 1e300))

    def node_name(self, node: int) -> str:
        return self.scope.instance.sites.ids[self.site[node]] + (
            f"#{rank + 1}" if (rank := self.rank[node]) else ""
        )

    def arc_name(self, arc: int) -> str:
        tail, head, depot = (int(part[arc]) for part in self.arcs[:3])
        end = "" if depot == NOWHERE else self.scope.instance.depots.ids[depot]
        return ">".join(end if node == DEPOT else self.node_name(node) for node in (tail, head))
