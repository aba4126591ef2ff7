"""What each vehicle can still do, and where it is based from now on."""

from dataclasses import dataclass, replace

import numpy as np

from emlrp.checker.day.driven import Driven
from emlrp.checker.day.situation import Situation
from emlrp.checker.day.whereabouts import Whereabouts
from emlrp.checker.ledger import exceeds
from emlrp.instance.parts import Bools, Floats


@dataclass(frozen=True, eq=False)
class Crew:
    """One vehicle of the old plan or, with no name, the unused vehicles of one type."""

    name: str
    row: int
    home: int
    ready: float
    trips: float
    shift: float
    fixed_cost: float
    count: float = 1
    carrying: Whereabouts | None = None  # if it is under way with goods
    later: tuple[Driven, ...] = ()  # the trips that it was yet to load for
    moves: bool = False  # to another depot


def crews_of(situation: Situation) -> list[Crew]:
    assert situation.previous is not None
    fleet, homes, crews = situation.instance.vehicles, _Homes(situation), []
    spare = fleet.count.copy()
    for name, trips in situation.previous.driven.items():
        row, depot = trips[0].row, trips[0].depot
        if where := situation.vehicles.get(name):
            spare[row] -= 1
            crews += [] if name in situation.broken else [_begun(situation, name, where, homes)]
        elif name not in situation.broken and not situation.failed[depot]:
            spare[row] -= 1
            crews.append(
                replace(_unused(situation, row, 1), name=name, home=depot, later=(*trips,))
            )
    crews += [_unused(situation, row, count) for row, count in enumerate(spare) if count > 0]
    return [crew for crew in crews if crew.carrying or (crew.trips and crew.ready <= crew.shift)]


def _unused(situation: Situation, row: int, count: float) -> Crew:
    fleet = situation.instance.vehicles
    limits = fleet.trips[row], fleet.shift[row], fleet.fixed_cost[row]
    return Crew("", row, int(fleet.depot[row]), situation.at, *limits, count)


def _begun(situation: Situation, name: str, where: Whereabouts, homes: "_Homes") -> Crew:
    ground, row, home = situation.ground, where.last.row, where.last.depot
    fleet = ground.vehicles
    shift = where.due_back(ground) if where.under_way else fleet.shift[row]
    trips = fleet.trips[row] - len(where.finished) - 1 if shift <= fleet.shift[row] else 0
    if where.homeless:
        new_home = homes.choose(where) if trips else None
        home, trips = (home, 0) if new_home is None else (new_home, trips)
    crew = Crew(name, row, home, where.ready, trips, shift, 0.0, later=(*where.later,))
    crew = replace(crew, moves=where.homeless and trips > 0)
    if where.under_way and where.aboard.any():
        return replace(crew, carrying=where)
    way = where.place, home
    move = ground.distance(row, *way) * fleet.cost_per_km[row] if crew.moves else 0.0
    return replace(crew, ready=where.ready + ground.time(row, *way), fixed_cost=move)


class _Homes:
    """Sends vehicles without a depot to near ones that have goods to spare."""

    def __init__(self, situation: Situation) -> None:
        assert situation.previous is not None
        self.ground, self.opened = situation.ground, situation.previous.open.copy()
        depots, items = self.ground.depots, self.ground.items
        self.working = ~situation.failed & ~depots.locked_closed
        drawn = situation.previous.shipped
        need = np.maximum(self.ground.sites.demand - situation.done.received, 0).sum(axis=0)
        goods = np.clip(depots.stock - drawn, 0, need) @ items.weight
        self.spare: Floats = np.minimum(goods, depots.capacity - drawn @ items.weight)

    def choose(self, where: Whereabouts) -> int | None:
        ground, trip = self.ground, where.last
        sites, loads = trip.sites[where.made :], trip.delivered[where.made :]
        work = sum(float(later.load @ ground.items.weight) for later in where.later)
        choices = []
        for depot in np.flatnonzero(self.working & (self.opened | self._openable())).tolist():
            back = where.resumed(ground, sites, loads, depot).back
            back = (
                back
                if np.isfinite(back)
                else where.ready + ground.time(trip.row, where.place, depot)
            )
            if back < ground.vehicles.shift[trip.row]:
                lacks = (
                    max(max(work, 1e-9) - self.spare[depot], 0) if self.spare[depot] > 0 else np.inf
                )
                planned = any(later.depot == depot for later in where.later)
                choices.append((not planned, lacks, not self.opened[depot], back, depot))
        if not choices:
            return None
        depot = min(choices)[-1]
        self.opened[depot] = True
        self.spare[depot] -= work
        return depot

    def _openable(self) -> Bools:
        cost, settings = self.ground.depots.open_cost, self.ground.settings
        affordable = ~exceeds(cost[self.opened].sum() + cost, settings.budget)
        return affordable & (self.opened.sum() < settings.max_depots)
