"""The rest of a day as a case of its own, and the way back from its plans to the whole day's.

Each vehicle of the old plan is a type of its own. One that is under way with goods starts from a
stand-in depot, which lies where it is and holds what it carries.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from emlrp.checker.replanned.situation import Situation
from emlrp.checker.replanned.trips import TrackedTrip
from emlrp.instance import Depots, Instance, Network, Sites, Vehicles
from emlrp.instance.parts import Floats
from emlrp.plan import Plan, Revision, Route, Stop
from emlrp.replanning.residual_fleet import ResidualVehicle, residual_fleet
from emlrp.solvers.keeping import needs_left, tidy
from emlrp.wording import plain


@dataclass(frozen=True, eq=False)
class Residual:
    situation: Situation
    plan: Plan  # the old one
    change_cost: float

    @cached_property
    def members(self) -> list[ResidualVehicle]:
        """By row of the vehicles table."""
        return residual_fleet(self.situation)

    @cached_property
    def carriers(self) -> list[ResidualVehicle]:
        """In the order of their stand-ins, which follow the real depots."""
        return [member for member in self.members if member.carrying]

    @cached_property
    def instance(self) -> Instance:
        extended = self.situation.extended.in_money
        limit = extended.settings.max_depots + len(self.carriers)
        sites = self._sites()
        received = np.where(sites.demand > 0, self.situation.done.received, np.inf)
        return Instance(
            extended.name,
            self._depots(),
            sites,
            self._vehicles(),
            extended.items,
            tuple(map(self._network, extended.networks)),
            replace(extended.settings, max_depots=limit),
            inherited_goals=self.situation.instance.goals.after(received),
        )

    def _depots(self) -> Depots:
        situation, extra = self.situation, len(self.carriers)
        assert situation.previous is not None
        depots, shipped, opened = (
            situation.extended.depots,
            situation.done.shipped,
            situation.previous.open,
        )
        left = depots.capacity - shipped @ situation.extended.items.weight
        aboard = [member.carrying.aboard for member in self.carriers if member.carrying]

        def column(real: Any, stand_in: Any) -> Any:
            return np.append(real, np.full(extra, stand_in))

        return Depots(
            tuple(map(str, range(len(depots) + extra))),
            open_cost=column(depots.open_cost, 0),
            capacity=column(tidy(left), np.inf),
            locked_open=column(opened, True),
            locked_closed=column(depots.locked_closed | (situation.failed & ~opened), False),
            load_time=column(depots.load_time, 0),
            risk=column(depots.risk, 0),
            stock=tidy(np.vstack([depots.stock - shipped, *aboard])),
        )

    def _sites(self) -> Sites:
        situation, sites = self.situation, self.situation.extended.sites
        need = needs_left(situation.done, situation.stops_allowed)
        planned = np.zeros((len(sites), len(self.members)), bool)
        for column, member in enumerate(self.members):
            ahead = member.carrying.last.sites[member.carrying.made :] if member.carrying else []
            planned[[*ahead, *(site for trip in member.later for site in trip.sites)], column] = (
                True
            )
        return replace(
            sites,
            demand=need,
            demand_low=need,
            demand_high=need,
            admits=sites.admits[:, [member.row for member in self.members]],
            switch_cost=np.where(
                np.any(planned, axis=1, keepdims=True) & ~planned, self.change_cost, 0.0
            ),
        )

    def _vehicles(self) -> Vehicles:
        fleet, rows = (
            self.situation.extended.in_money.vehicles,
            [member.row for member in self.members],
        )
        stand_ins = count(len(self.situation.extended.depots))
        inherited = ("capacity", "volume", "cost_per_km", "speed", "network", "carries")
        own = ("count", "fixed_cost", "trips", "shift", "ready")
        columns = {name: getattr(fleet, name)[rows] for name in inherited}
        columns |= {name: np.array([getattr(c, name) for c in self.members], float) for name in own}
        return Vehicles(
            tuple(f"v{row}" for row in range(len(rows))),
            depot=np.array([member.home for member in self.members], np.int64),
            start=np.array([next(stand_ins) if c.carrying else -1 for c in self.members], np.int64),
            **columns,
        )

    def _network(self, network: Network) -> Network:
        extended = self.situation.extended
        depots, sites = len(extended.depots), len(extended.sites)
        spots = [member.carrying.place for member in self.carriers if member.carrying]
        places = np.array([*range(depots), *spots, *range(depots, depots + sites)])
        origins, ends = places[:, None], np.tile(places, (len(places), 1))
        for column, member in enumerate(self.carriers, depots):
            ends[:, column] = self._endings(member, places)
        time = None if network.time is None else network.time[origins, ends]
        derived = Network(network.distance[origins, ends], time)
        if extended.trip_limits is not None:
            derived.exposure = network.exposure[:, origins, ends]
        return derived

    def _endings(self, member: ResidualVehicle, places: Any) -> Any:
        """Where a trip under way ends, by its last place; the same place if it cannot get back."""
        state, extended = member.carrying, self.situation.extended
        if state is None or member.moves or not state.depot_lost:
            return member.home
        ends = (state.ending(extended, place) for place in places.tolist())
        return [place if end is None else end for place, end in zip(places, ends)]

    def whole_day(self, rest: Plan) -> Plan:
        situation, ids = self.situation, self.situation.extended.depots.ids
        names = self.names(rest)
        onward: dict[str, tuple[Stop, ...]] = {}
        fresh: dict[str, list[Route]] = {}
        for route in rest.routes:
            name, depot = names[route.vehicle], int(route.depot)
            if depot >= len(ids):
                onward[name] = route.stops
            else:
                fresh.setdefault(name, []).append(Route(name, ids[depot], route.stops))
        routes, recalled = [], []
        for name in dict.fromkeys(
            [*(route.vehicle for route in self.plan.routes), *situation.vehicles, *fresh]
        ):
            if state := situation.vehicles.get(name):
                routes += [self._route(trip) for trip in state.finished]
                routes.append(self._route(state.so_far, onward.get(name, ())))
                recalled += [name] * (state.under_way and not routes[-1].stops)
            routes += fresh.get(name, [])
        opened = {*self.plan.open, *(route.depot for route in routes)}
        opened |= {ids[int(depot)] for depot in rest.open if int(depot) < len(ids)}
        revision = Revision(
            situation.at, situation.events, self.plan.open, self.plan.routes, (*recalled,)
        )
        return Plan(
            tuple(depot for depot in ids if depot in opened),
            tuple(route for route in routes if route.stops),
            revisions=(*self.plan.revisions, revision),
        )

    def names(self, rest: Plan) -> dict[str, str]:
        """Return each vehicle's name in the whole day. One that joins takes a free number."""
        fleet, names = self.situation.extended.vehicles, {}
        taken = {
            *self.situation.vehicles,
            *self.situation.held,
            *self.situation.broken,
            *(c.name for c in self.members),
        }
        for vehicle in dict.fromkeys(route.vehicle for route in rest.routes):
            member = self.members[self.instance.vehicles.row_of(vehicle) or 0]
            free = (name for n in count(1) if (name := fleet.name(member.row, n)) not in taken)
            names[vehicle] = member.name or next(free)
            taken.add(names[vehicle])
        return names

    def _route(self, trip: TrackedTrip, onward: tuple[Stop, ...] = ()) -> Route:
        extended = self.situation.extended
        made = tuple(map(self.stop, trip.sites, trip.delivered))
        return Route(trip.vehicle, extended.depots.ids[trip.depot], made + onward)

    def stop(self, site: int, quantities: Floats) -> Stop:
        extended = self.situation.extended
        amounts = zip(extended.items.ids, quantities.tolist())
        return Stop(extended.sites.ids[site], {item: plain(x) for item, x in amounts if x})
