"""The trip-indexed formulation, which states every rule.

Each vehicle row has a list of trips. A trip has its own arcs, quantities and times, and either
starts a new vehicle or continues the vehicle of the trip before it.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from emlrp.instance.parts import ANYWHERE, HOME, Bools, Floats, Ints
from emlrp.model.cuts import all_sets
from emlrp.model.depot_fleet import DEPOT, SLACK
from emlrp.model.fleet import fewest_trips
from emlrp.model.routing import Cargo, Journey, Routing, TripEnds
from emlrp.model.scope import Scope
from emlrp.model.supply import loads_with_reserve, quantities
from emlrp.model.trip_graph import NOWHERE, TripGraph
from emlrp.model.trip_times import TripTimes, arrival_goals, stock_in_time
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear

_MOST_ARCS = 120_000  # over all trips
_MOST_SITES_FOR_SETS = 8


def index_by_trip(builder: Builder, scope: Scope) -> Routing:
    """Add the trips of every vehicle row, and the rows that link them."""
    graphs = [TripGraph(scope, row) for row in np.unique(scope.by_base("row")).tolist()]
    scope.spend(sum(len(graph.site) ** 2 for graph in graphs), _MOST_ARCS)
    scope.spend(sum(g.trips * (len(g.arcs.tail) + 20) for g in graphs), _MOST_ARCS)
    rows = [Trips(builder.within(f"vehicles_{graph.row + 1}"), graph) for graph in graphs]
    timed = [trips.times for trips in rows if trips.times]
    stock_in_time(builder, scope, [(trips.cargo, *trips.late_loading()) for trips in rows])
    arrivals, latest = arrival_goals(builder, scope, timed)
    _enough_trips_to_sets(builder, scope, rows)
    sites, bases = len(scope.instance.sites), len(scope.bases)
    most_calls = np.zeros(bases, int)
    for graph in graphs:
        most_calls[graph.positions] = 1 if scope.once else 2 * graph.trips
    first_base = _joined([graph.positions[:1] for graph in graphs])
    calls = _joined([trips.base * sites + trips.graph.site[trips.node] for trips in rows])
    parts: list[Any] = [_joined([trips.cargo[k] for trips in rows]) for k in range(1, 5)]
    cargo = Cargo(_stacked([trips.cargo.quantity for trips in rows]), *parts)

    def encode(journeys: list[Journey]) -> Floats | None:
        parts = [trips.encode(journeys) for trips in rows]
        return None if any(part is None for part in parts) else _joined(parts).astype(float)

    return Routing(
        choices=_stacked([trips.choices for trips in rows]),
        direct=_joined([trips.direct for trips in rows]) > 0,
        calls=_stacked([trips.made for trips in rows]).group(calls, bases * sites),
        most_calls=most_calls,
        journeys=_stacked([trips.new_vehicle.sum() for trips in rows]).group(first_base, bases),
        trips=_stacked([trips.used for trips in rows]).sum(),
        travel=_stacked([*(trips.travel for trips in rows), *(t.hire for t in timed)]).sum(),
        distance=lambda: _stacked([t.total(t.graph.arcs.km).sum() for t in rows]).group(
            _joined([[graph.row] for graph in graphs]), len(scope.instance.vehicles)
        ),
        arrivals=arrivals,
        latest=latest,
        cargo=None if scope.whole else cargo,
        depot_use=_stacked([part for trips in rows for part in (trips.start, trips.end)]),
        decode=lambda values: [journey for trips in rows for journey in trips.decode(values)],
        encode=encode,
        cuts=lambda _: Linear.of([]),
        caveat=next((graph.caveat for graph in graphs if graph.caveat), None),
    )


def _stacked(parts: Sequence[Linear]) -> Linear:
    return Linear.join([Linear.of([]), *parts])


def _joined(parts: Sequence[Any]) -> Ints:
    return np.concatenate([np.zeros(0, int), *parts])


class Trips:
    """The variables of one vehicle row. Each vector is ordered by trip first."""

    def __init__(self, builder: Builder, graph: TripGraph) -> None:
        self.builder, self.graph, self.scope, self.count = builder, graph, graph.scope, graph.trips
        arcs, self.nodes = graph.arcs, len(graph.site)
        self.depots, width = len(self.scope.instance.depots), len(arcs.tail)

        def label(k: int) -> str:
            return f"{k // width + 1},{graph.arc_name(k % width)}"

        self.drive = builder.variables("drive", self.count * width, label=label)
        self.visit = self.by_arc(arcs.head, self.nodes)
        self.start = self.by_arc(np.where(arcs.tail == DEPOT, arcs.depot, -1), self.depots)
        self.end = self.by_arc(np.where(arcs.head == DEPOT, arcs.depot, -1), self.depots)
        self.used = self.total(arcs.tail == DEPOT)
        self.travel = self.total(arcs.cost).sum()
        following = np.arange(1, 1 if graph.one_trip_each else self.count)
        self.link = builder.variables("continues", len(following))
        self.continues = self.link.group(following, self.count)
        self.new_vehicle = self.used - self.continues
        self._paths()
        self._vehicles()
        self._depots()
        self._stops()
        self._capacities()
        self.times = TripTimes(self) if graph.is_timed else None

    def by_arc(self, key: Ints, size: int, weight: Any = 1.0) -> Linear:
        """Trip x key: the sum of weight * drive over the arcs with that key. -1 is no key."""
        weight = np.tile(np.broadcast_to(weight, len(key)), self.count)
        keys = np.where(key < 0, -1, np.arange(self.count)[:, None] * size + key)
        return (self.drive * weight).group(keys.ravel(), self.count * size)

    def total(self, weight: Any) -> Linear:
        """By trip: the sum of weight * drive over the arcs."""
        return self.by_arc(np.zeros(len(self.graph.arcs.tail), int), 1, weight)

    def spread(self, by_trip: Linear, size: int) -> Linear:
        """Repeat each trip's expression `size` times."""
        return by_trip[np.repeat(np.arange(self.count), size)]

    def summed(self, expressions: Linear) -> Linear:
        """Return the sum for each trip."""
        size = len(expressions) // self.count
        return expressions.group(np.repeat(np.arange(self.count), size), self.count)

    def previous(self, expressions: Linear) -> Linear:
        """Return the expressions of the trip before each trip, which are 0 for the first."""
        later = np.arange(len(expressions)) + len(expressions) // self.count
        return expressions.group(np.where(later < len(expressions), later, -1), len(expressions))

    @cached_property
    def inner(self) -> tuple[Linear, Ints, Ints, Ints]:
        """The arcs between two stops: their variables, their arcs, and their (trip, node) ends."""
        arcs = self.graph.arcs
        between = (arcs.tail != DEPOT) & (arcs.head != DEPOT)
        trip, arc = np.nonzero(np.tile(between, (self.count, 1)))
        tail, head = (trip * self.nodes + end[arc] for end in (arcs.tail, arcs.head))
        return self.drive[trip * len(between) + arc], arc, tail, head

    def _paths(self) -> None:
        """A trip is one path from a depot, within its range and its limits on risk.

        A flow of one unit to each stop rules out subtours (Gavish and Graves).
        """
        builder, arcs, nodes = self.builder, self.graph.arcs, self.nodes
        builder.equal("move_on", self.visit, self.by_arc(arcs.tail, nodes))
        builder.at_most("trip_is_made", self.visit, self.spread(self.used, nodes))
        builder.at_most("trip_order", self.used, self.previous(self.used) + self._first)
        drive, _, tail, head = self.inner
        ahead = builder.variables("stops_ahead", len(drive), 0, nodes - 1, self.scope.discrete)
        builder.at_most("stops_ahead", ahead, drive * (nodes - 1))
        first = self.by_arc(np.where(arcs.tail == DEPOT, arcs.head, -1), nodes)
        left = ahead.group(head, len(first)) - ahead.group(tail, len(first))
        builder.at_least("connected", left + first * nodes, self.visit)
        for k, limit in enumerate(self.graph.bases[0].trip_limits):
            if limit < np.inf:
                consumed = self.total(arcs.consumption[:, k])
                builder.at_most(f"trip_limit_{k + 1}", consumed, self.used * limit)

    @property
    def _first(self) -> Bools:
        return np.arange(self.count) == 0

    def _vehicles(self) -> None:
        """A vehicle makes at most `trips` trips.

        To break symmetry, vehicles are ordered by the lowest node of their first trip.
        """
        builder, graph, nodes, each = self.builder, self.graph, self.nodes, self.graph.trips_each
        builder.at_most("continued_trip_is_made", self.continues, self.used)
        if not graph.one_trip_each and each < self.count:
            lag = np.arange(self.count)[:, None] - np.arange(self.count)
            window = ((lag >= 0) & (lag < each))[int(each) :]
            builder.at_most("trips_each", self.continues.mix(window), each - 1)
            builder.at_most("trips", self.used.sum(), self.new_vehicle.sum() * each)
        if nodes <= 30:
            lower = self.visit.mix(np.kron(np.eye(self.count), np.tri(nodes)))
            exempt = (self.continues + self.previous(self.continues)) * (not graph.in_any_order)
            allowed = self.previous(lower) + self.spread(exempt + self._first, nodes)
            builder.at_most("symmetry", self.visit, allowed)

    def _depots(self) -> None:
        """A vehicle starts at a home, loads where its last trip ended, and ends as `ends` says."""
        builder, graph, instance = self.builder, self.graph, self.scope.instance
        returns = instance.vehicles.ends[graph.row] == HOME
        continues = self.spread(self.continues, self.depots)
        if len(self.link):
            builder.at_most(
                "loads_at_last_end", self.start + continues - self.previous(self.end), 1
            )
            kept = self.start + continues - self.previous(self.start)
            builder.at_most("one_depot", kept, np.inf if graph.roams else 1)
        if not graph.roams:
            if returns:
                builder.equal("returns", self.start, self.end)
            return
        away = np.tile(~instance.bases[graph.row], self.count)
        builder.at_most("starts_at_home", self.start[away], continues[away])
        if returns:
            home = builder.variables("home", len(self.start), whole=self.scope.discrete)
            builder.at_least("home", home + continues, self.start)
            builder.at_least("same_home", home + 1 - continues, self.previous(home))
            goes_on = continues.group(np.arange(len(home)) - self.depots, len(home))
            builder.at_least("returns", self.end + goes_on, home)
            depot = np.tile(np.arange(self.depots), self.count)
            builder.equal("balance", (self.start - self.end).group(depot, self.depots), 0)

    def _stops(self) -> None:
        """made[trip, depot, node] is 1 if the trip loads at that depot and stops at that node."""
        builder, graph, scope, nodes = self.builder, self.graph, self.scope, self.nodes
        self.trip, own, self.node = np.nonzero(np.tile(graph.serves, (self.count, 1, 1)))
        self.base, site = graph.positions[own], graph.site[self.node]
        stop, depot = self.trip * nodes + self.node, graph.depots[own]

        def label(k: int) -> str:
            depots = scope.instance.depots
            return f"{self.trip[k] + 1},{depots.ids[depot[k]]},{graph.node_name(self.node[k])}"

        self.made = self.visit[stop]
        if len(graph.depots) > 1:
            self.made = builder.variables("stop", len(stop), label=label)
            builder.equal("stop", self.made.group(stop, len(self.visit)), self.visit)
            builder.at_most("stop_from", self.made, self.start[self.trip * self.depots + depot])
            arcs = graph.arcs
            for name, end, node in (
                ("first", arcs.tail, arcs.head),
                ("last", arcs.head, arcs.tail),
            ):
                key = np.where((end == DEPOT) & (arcs.depot >= 0), arcs.depot * nodes + node, -1)
                legs = self.by_arc(key, self.depots * nodes)
                legs = legs[(self.trip * self.depots + depot) * nodes + self.node]
                builder.at_most(f"{name}_stop", legs, self.made)
                if graph.roams or scope.instance.vehicles.ends[graph.row] != HOME:
                    break
        if scope.whole:
            made, item = np.nonzero(scope.need[site])
            quantity = self.made[made] * scope.need[site[made], item]
            cargo = Cargo(quantity, made, depot[made], site[made], item)
        else:
            collects = graph.only_collects[self.node]
            cargo = quantities(builder, scope, self.made, self.base, site, label, collects)
            later = np.flatnonzero(np.tile(graph.rank, self.count))
            builder.at_most("stop_order", self.visit[later], self.visit[later - 1])
        self.cargo = cargo._replace(stop=stop[cargo.stop])

    def by_stop(self, size: Floats) -> Linear:
        """Trip x node: the size of what is delivered or collected, given that of each item."""
        return (self.cargo.quantity * size[self.cargo.item]).group(self.cargo.stop, len(self.visit))

    def _capacities(self) -> None:
        """A trip's load, with its reserve, fits the vehicle when it leaves and after each stop.

        gain[node] is the weight collected less the weight delivered, up to and including that stop.
        """
        builder, scope, graph, cargo = self.builder, self.scope, self.graph, self.cargo
        base, collected = graph.bases[0], scope.instance.items.collected
        total = (graph.need + scope.rise)[graph.sites].sum(axis=0)
        loads, trip = {}, cargo.stop // self.nodes
        for name, unit, room in zip(("capacity", "volume"), base.unit.T, base.room):
            if total @ unit > room * SLACK:
                size = (unit * ~collected)[cargo.item]
                loads[name] = loads_with_reserve(
                    builder, scope, name, cargo, size, trip, self.count
                )
                builder.at_most(name, loads[name], self.used * room)
        if not total[collected].any():
            return
        weight, room = base.unit[:, 0], base.room[0]
        taken, left = (min(total @ (weight * kind), room) for kind in (collected, ~collected))
        brought_back = self.summed(self.by_stop(weight * collected))
        to_depot = self.total((graph.arcs.head == DEPOT) & (graph.arcs.depot != NOWHERE))
        builder.at_most("pickups_reach_a_depot", brought_back, to_depot * taken)
        if "capacity" in loads:
            change, span = self.by_stop(np.where(collected, weight, -weight)), left + taken
            gain = builder.variables("gain", len(change), -left, taken, False)
            drive, _, tail, head = self.inner
            between = drive.group(head, len(gain))
            builder.at_least("gain_first", gain + between * span, change)
            grown = gain[tail] + change[head] - (1 - drive) * (span + taken)
            builder.at_least("gain", gain[head], grown)
            builder.at_most("peak", self.spread(loads["capacity"], self.nodes) + gain, room)

    def late_loading(self) -> tuple[Ints, Linear | None]:
        """Return the trip of each quantity, and `TripTimes.waits` if the trips have times."""
        return self.cargo.stop // self.nodes, self.times.waits if self.times else None

    @cached_property
    def _chosen(self) -> Bools:
        """The arcs that a plan fixes. Where each trip ends is left to the solver."""
        return np.tile(self.graph.arcs.head != DEPOT, self.count)

    @property
    def choices(self) -> Linear:
        return Linear.join([self.drive[self._chosen], self.link])

    @property
    def direct(self) -> Bools:
        """By choice: it makes no trip with two stops."""
        first = np.tile(self.graph.arcs.tail == DEPOT, self.count)[self._chosen]
        return np.append(first, np.ones(len(self.link), bool))

    def decode(self, values: Floats) -> list[Journey]:
        """Return the journeys of a solution."""
        graph, instance, arcs = self.graph, self.scope.instance, self.graph.arcs
        driven = self.drive.value(values).reshape(self.count, -1) > 0.5
        continues = np.append(self.continues.value(values) > 0.5, False)
        loads = self.cargo.table(values, len(self.visit), len(instance.items))
        departures = self.times.not_before(values) if self.times else np.zeros(self.count)
        ends, journeys = instance.vehicles.ends[graph.row], list[Any]()
        for trip in np.flatnonzero(driven.any(axis=1)).tolist():
            onward = {arcs.tail[arc]: arc for arc in np.flatnonzero(driven[trip])}
            path = [onward[DEPOT]]
            while arcs.head[path[-1]] != DEPOT:
                path.append(onward[arcs.head[path[-1]]])
            nodes, (depot, end) = arcs.head[path[:-1]], arcs.depot[[path[0], path[-1]]].tolist()
            load = loads[trip * self.nodes + nodes]
            collects = load[:, instance.items.collected].sum() > 1e-9
            implied = ends == HOME or (ends == ANYWHERE and not (collects or continues[trip + 1]))
            if not continues[trip]:
                journeys.append(Journey(int(graph.positions[graph.depots == depot][0]), [], [], []))
            journeys[-1].trips.append(graph.site[nodes].tolist())
            journeys[-1].loads.append(load)
            stated = None if implied or end == NOWHERE else end
            journeys[-1].ends.append(TripEnds(depot, stated, float(departures[trip])))
        return journeys

    def encode(self, journeys: list[Journey]) -> Floats | None:
        """Return the values of `choices` for the row's journeys, if the program has them."""
        graph, arcs = self.graph, self.graph.arcs
        node = {stop: k for k, stop in enumerate(zip(graph.site.tolist(), graph.rank.tolist()))}
        vehicles = [
            [
                ([node.get((s, trip[:k].count(s)), -2) for k, s in enumerate(trip)], depot)
                for trip, (depot, _, _) in zip(journey.trips, journey.ends or ())
            ]
            for journey in journeys
            if journey.base in graph.positions
        ]
        if graph.in_any_order:
            each = 1 if graph.one_trip_each else int(min(graph.trips_each, self.count))
            listed = sorted((trip for own in vehicles for trip in own), key=lambda t: min(t[0]))
            vehicles = [listed[k : k + each] for k in range(0, len(listed), each)]
        vehicles.sort(key=lambda own: min(own[0][0]))
        trips = [(*trip, k > 0) for own in vehicles for k, trip in enumerate(own)]
        if len(trips) > self.count:
            return None
        arc_of = {ends: k for k, ends in enumerate(zip(*(part.tolist() for part in arcs[:3])))}
        drive, continues = np.zeros((self.count, len(arcs.tail))), np.zeros(self.count)
        for trip, (nodes, depot, continues[trip]) in enumerate(trips):
            legs = [(DEPOT, nodes[0], depot), *((*pair, NOWHERE) for pair in pairwise(nodes))]
            if not all(leg in arc_of for leg in legs):
                return None
            drive[trip, [arc_of[leg] for leg in legs]] = 1
        return np.append(drive.ravel()[self._chosen], continues[1 : 1 + len(self.link)])


def _enough_trips_to_sets(builder: Builder, scope: Scope, rows: list[Trips]) -> None:
    """Cuts: the arcs that enter a set of sites >= the fewest trips that carry what it requires."""
    if not rows:
        return
    chosen = all_sets(len(scope.sites), _MOST_SITES_FOR_SETS)
    sets = np.zeros((len(chosen), len(scope.need) + 1), bool)
    sets[:, scope.sites] = chosen
    entering = Linear.of(np.zeros(len(sets)))
    for trips in rows:
        arcs, site = trips.graph.arcs, np.append(trips.graph.site, -1)
        driven = trips.drive.group(np.tile(np.arange(len(arcs.tail)), trips.count), len(arcs.tail))
        entering += driven.mix(sets[:, site[arcs.head]] & ~sets[:, site[arcs.tail]])
    fewest = fewest_trips(scope, sets[:, :-1] @ scope.required)
    builder.at_least("set_trips", entering[fewest > 0], fewest[fewest > 0])
