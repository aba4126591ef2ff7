"""The rest of a day as a case of its own, and the way back from its plans to the whole day's.

Each vehicle of the old plan is a type of its own. One that is under way with goods starts from a
stand-in depot, which lies where it is and holds what it carries.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np

from emlrp.checker.day.driven import Driven
from emlrp.checker.day.situation import Situation
from emlrp.instance import Depots, Instance, Network, Sites, Vehicles
from emlrp.instance.parts import Floats
from emlrp.plan import Plan, Revision, Route, Stop
from emlrp.studies.replan.crews import Crew, crews_of
from emlrp.wording import plain


@dataclass(frozen=True, eq=False)
class Rest:
    situation: Situation
    plan: Plan  # the old one
    change_cost: float

    @cached_property
    def crews(self) -> list[Crew]:
        """By row of the vehicles table."""
        return crews_of(self.situation)

    @cached_property
    def carriers(self) -> list[Crew]:
        """In the order of their stand-ins, which follow the real depots."""
        return [crew for crew in self.crews if crew.carrying]

    @cached_property
    def instance(self) -> Instance:
        ground = self.situation.ground.in_money
        limit = ground.settings.max_depots + len(self.carriers)
        return Instance(
            ground.name,
            self._depots(),
            self._sites(),
            self._vehicles(),
            ground.items,
            tuple(map(self._network, ground.networks)),
            replace(ground.settings, max_depots=limit),
        )

    def _depots(self) -> Depots:
        situation, extra = self.situation, len(self.carriers)
        assert situation.previous is not None
        depots, shipped, opened = (
            situation.ground.depots,
            situation.done.shipped,
            situation.previous.open,
        )
        left = depots.capacity - shipped @ situation.ground.items.weight
        aboard = [crew.carrying.aboard for crew in self.carriers if crew.carrying]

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
        situation, sites = self.situation, self.situation.ground.sites
        need = tidy(situation.done.unmet)
        if not situation.ground.settings.split_deliveries:
            need = need * (situation.done.stops < situation.stops_allowed)[:, None]
        planned = np.zeros((len(sites), len(self.crews)), bool)
        for column, crew in enumerate(self.crews):
            ahead = crew.carrying.last.sites[crew.carrying.made :] if crew.carrying else []
            planned[[*ahead, *(site for trip in crew.later for site in trip.sites)], column] = True
        return replace(
            sites,
            demand=need,
            demand_low=need,
            demand_high=need,
            admits=sites.admits[:, [crew.row for crew in self.crews]],
            switch_cost=np.where(
                np.any(planned, axis=1, keepdims=True) & ~planned, self.change_cost, 0.0
            ),
        )

    def _vehicles(self) -> Vehicles:
        fleet, rows = self.situation.ground.in_money.vehicles, [crew.row for crew in self.crews]
        stand_ins = count(len(self.situation.ground.depots))
        inherited = ("capacity", "volume", "cost_per_km", "speed", "network", "carries")
        own = ("count", "fixed_cost", "trips", "shift", "ready")
        columns = {name: getattr(fleet, name)[rows] for name in inherited}
        columns |= {name: np.array([getattr(c, name) for c in self.crews], float) for name in own}
        return Vehicles(
            tuple(f"v{row}" for row in range(len(rows))),
            depot=np.array([crew.home for crew in self.crews], np.int64),
            start=np.array([next(stand_ins) if c.carrying else -1 for c in self.crews], np.int64),
            **columns,
        )

    def _network(self, network: Network) -> Network:
        ground = self.situation.ground
        depots, sites = len(ground.depots), len(ground.sites)
        spots = [crew.carrying.place for crew in self.carriers if crew.carrying]
        places = np.array([*range(depots), *spots, *range(depots, depots + sites)])
        origins, ends = places[:, None], np.tile(places, (len(places), 1))
        for column, crew in enumerate(self.carriers, depots):
            ends[:, column] = self._endings(crew, places)
        time = None if network.time is None else network.time[origins, ends]
        derived = Network(network.distance[origins, ends], time)
        if ground.trip_limits is not None:
            derived.exposure = network.exposure[:, origins, ends]
        return derived

    def _endings(self, crew: Crew, places: Any) -> Any:
        """Where a trip under way ends, by its last place; the same place if it cannot get back."""
        where, ground = crew.carrying, self.situation.ground
        if where is None or crew.moves or not where.homeless:
            return crew.home
        ends = (where.ending(ground, place) for place in places.tolist())
        return [place if end is None else end for place, end in zip(places, ends)]

    def whole_day(self, rest: Plan) -> Plan:
        situation, ids = self.situation, self.situation.ground.depots.ids
        names = self._names(rest)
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
            if where := situation.vehicles.get(name):
                routes += [self._route(trip) for trip in where.finished]
                routes.append(self._route(where.so_far, onward.get(name, ())))
                recalled += [name] * (where.under_way and not routes[-1].stops)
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

    def _names(self, rest: Plan) -> dict[str, str]:
        """A vehicle that joins takes the first number that no other has had."""
        fleet, names = self.situation.ground.vehicles, {}
        taken = {*self.situation.vehicles, *self.situation.broken, *(c.name for c in self.crews)}
        for vehicle in dict.fromkeys(route.vehicle for route in rest.routes):
            crew = self.crews[self.instance.vehicles.row_of(vehicle) or 0]
            free = (name for n in count(1) if (name := fleet.name(crew.row, n)) not in taken)
            names[vehicle] = crew.name or next(free)
            taken.add(names[vehicle])
        return names

    def _route(self, trip: Driven, onward: tuple[Stop, ...] = ()) -> Route:
        ground = self.situation.ground
        made = tuple(map(self.stop, trip.sites, trip.delivered))
        return Route(trip.vehicle, ground.depots.ids[trip.depot], made + onward)

    def stop(self, site: int, quantities: Floats) -> Stop:
        ground = self.situation.ground
        amounts = zip(ground.items.ids, quantities.tolist())
        return Stop(ground.sites.ids[site], {item: plain(x) for item, x in amounts if x})


def tidy(amounts: Floats) -> Floats:
    """Without the dust that subtraction leaves."""
    whole = amounts.round()
    with np.errstate(invalid="ignore"):
        return np.maximum(np.where(abs(amounts - whole) < 1e-11, whole, amounts), 0)
