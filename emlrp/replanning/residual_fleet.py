"""What each vehicle can still do, and where it is based from now on."""

from dataclasses import dataclass, replace

import numpy as np

from emlrp.checker.ledger import exceeds
from emlrp.checker.replanned.situation import Situation
from emlrp.checker.replanned.trips import TrackedTrip
from emlrp.checker.replanned.vehicle_state import VehicleState
from emlrp.instance.parts import Bools, Floats


@dataclass(frozen=True, eq=False)
class ResidualVehicle:
    """One vehicle of the old plan or, with no name, the unused vehicles of one type."""

    name: str
    row: int
    home: int
    ready: float
    trips: float
    shift: float
    fixed_cost: float
    count: float = 1
    carrying: VehicleState | None = None  # if it is under way with goods
    later: tuple[TrackedTrip, ...] = ()  # the trips that it was yet to load for
    moves: bool = False  # to another depot


def residual_fleet(situation: Situation) -> list[ResidualVehicle]:
    assert situation.previous is not None
    fleet, homes, members = situation.instance.vehicles, _DepotChooser(situation), []
    spare = fleet.count.copy()
    for name, trips in situation.previous.driven.items():
        row, depot = trips[0].row, trips[0].depot
        if state := situation.vehicles.get(name):
            spare[row] -= 1
            members += [] if name in situation.broken else [_begun(situation, name, state, homes)]
        elif name not in situation.broken and not situation.failed[depot]:
            spare[row] -= 1
            members.append(
                replace(_unused(situation, row, 1), name=name, home=depot, later=(*trips,))
            )
    named = {member.name for member in members} | situation.broken | situation.vehicles.keys()
    for name in (name for name in situation.held if name not in named):
        row = fleet.row_of(name) or 0
        spare[row] -= 1
        members.append(replace(_unused(situation, row, 1), name=name))
    members = [replace(m, ready=max(m.ready, situation.held.get(m.name, 0))) for m in members]
    members += [_unused(situation, row, count) for row, count in enumerate(spare) if count > 0]
    return [
        member
        for member in members
        if member.carrying or (member.trips and member.ready <= member.shift)
    ]


def _unused(situation: Situation, row: int, count: float) -> ResidualVehicle:
    fleet = situation.instance.vehicles
    limits = fleet.trips[row], fleet.shift[row], fleet.fixed_cost[row]
    return ResidualVehicle("", row, int(fleet.depot[row]), situation.at, *limits, count)


def _begun(
    situation: Situation, name: str, state: VehicleState, homes: "_DepotChooser"
) -> ResidualVehicle:
    extended, row, home = situation.extended, state.last.row, state.last.depot
    fleet = extended.vehicles
    shift = state.due_back(extended) if state.under_way else fleet.shift[row]
    trips = fleet.trips[row] - len(state.finished) - 1 if shift <= fleet.shift[row] else 0
    if state.depot_lost:
        new_home = homes.choose(state) if trips else None
        home, trips = (home, 0) if new_home is None else (new_home, trips)
    member = ResidualVehicle(name, row, home, state.ready, trips, shift, 0.0, later=(*state.later,))
    member = replace(member, moves=state.depot_lost and trips > 0)
    if state.under_way and state.aboard.any():
        return replace(member, carrying=state)
    way = state.place, home
    move = extended.distance(row, *way) * fleet.cost_per_km[row] if member.moves else 0.0
    return replace(member, ready=state.ready + extended.time(row, *way), fixed_cost=move)


class _DepotChooser:
    """Sends vehicles without a depot to near ones that have goods to spare."""

    def __init__(self, situation: Situation) -> None:
        assert situation.previous is not None
        self.extended, self.opened = situation.extended, situation.previous.open.copy()
        depots, items = self.extended.depots, self.extended.items
        self.working = ~situation.failed & ~depots.locked_closed
        drawn = situation.previous.shipped
        need = np.maximum(self.extended.sites.demand - situation.done.received, 0).sum(axis=0)
        goods = np.clip(depots.stock - drawn, 0, need) @ items.weight
        self.spare: Floats = np.minimum(goods, depots.capacity - drawn @ items.weight)

    def choose(self, state: VehicleState) -> int | None:
        extended, trip = self.extended, state.last
        sites, loads = trip.sites[state.made :], trip.delivered[state.made :]
        work = sum(float(later.load @ extended.items.weight) for later in state.later)
        choices = []
        for depot in np.flatnonzero(self.working & (self.opened | self._openable())).tolist():
            back = state.resumed(extended, sites, loads, depot).back
            back = (
                back
                if np.isfinite(back)
                else state.ready + extended.time(trip.row, state.place, depot)
            )
            if back < extended.vehicles.shift[trip.row]:
                lacks = (
                    max(max(work, 1e-9) - self.spare[depot], 0) if self.spare[depot] > 0 else np.inf
                )
                planned = any(later.depot == depot for later in state.later)
                choices.append((not planned, lacks, not self.opened[depot], back, depot))
        if not choices:
            return None
        depot = min(choices)[-1]
        self.opened[depot] = True
        self.spare[depot] -= work
        return depot

    def _openable(self) -> Bools:
        cost, settings = self.extended.depots.open_cost, self.extended.settings
        affordable = ~exceeds(cost[self.opened].sum() + cost, settings.budget)
        return affordable & (self.opened.sum() < settings.max_depots)
