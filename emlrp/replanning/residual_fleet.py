"""What each vehicle can still do, and where it is based from now on."""

from dataclasses import dataclass, replace

import numpy as np

from emlrp.checker.ledger import exceeds
from emlrp.checker.replanned.situation import Situation
from emlrp.checker.replanned.trips import TrackedTrip
from emlrp.checker.replanned.vehicle_state import VehicleState
from emlrp.checker.timetable import period_of
from emlrp.instance import Instance
from emlrp.instance.parts import Bools, Floats


@dataclass(frozen=True, eq=False)
class ResidualVehicle:
    """One vehicle of the old plan or, with no name, the unused vehicles of one type.

    Where the trip under way has limits of its own, such as the range that is left, a vehicle has
    two of these: one for that trip, and one for the trips after it.
    """

    name: str
    row: int
    home: int
    ready: float
    trips: float  # after any trip that is under way
    shift: float
    fixed_cost: float
    count: float = 1
    duty: float = np.inf  # for one that has begun, `shift` allows for it
    carrying: VehicleState | None = None  # if it is under way, and can still make stops
    later: tuple[TrackedTrip, ...] = ()  # the trips that it was yet to load for
    moves: bool = False  # to another depot
    place: int = -1  # where it is, if it starts from a stand-in depot
    hands_over: bool = False  # the trip under way must end at `home`, for the trips after it


def residual_fleet(situation: Situation) -> list[ResidualVehicle]:
    """Return the vehicles that can still do something."""
    assert situation.previous is not None
    fleet, homes, members = situation.instance.vehicles, _DepotChooser(situation), []
    spare = fleet.count.copy()
    for name, trips in situation.previous.driven.items():
        row, depot = trips[0].row, trips[0].depot
        if state := situation.vehicles.get(name):
            spare[row] -= 1
            members += [] if name in situation.broken else _begun(situation, name, state, homes)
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
    return [m for m in members if (m.carrying or m.trips) and not exceeds(m.ready, m.shift)]


def _unused(situation: Situation, row: int, count: float) -> ResidualVehicle:
    fleet = situation.instance.vehicles
    limits = fleet.ready[row], fleet.trips[row], fleet.shift[row], fleet.fixed_cost[row]
    return ResidualVehicle("", row, int(fleet.depot[row]), *limits, count, fleet.duty[row])


def _begun(
    situation: Situation, name: str, state: VehicleState, homes: "_DepotChooser"
) -> list[ResidualVehicle]:
    extended, row = situation.extended, state.last.row
    fleet, home = extended.vehicles, state.home(extended)
    due = min(fleet.shift[row], (state.first.loading or 0.0) + fleet.duty[row])
    shift = max(due, state.finishes(extended)) if state.under_way else due
    trips = fleet.trips[row] - len(state.finished) - 1 if shift <= due else 0
    next_depot: int | None = home
    if fleet.reloads_anywhere[row]:
        next_depot = None if state.depot_lost else _next_depot(situation, state)
    elif state.depot_lost:
        next_depot = homes.choose(state, due) if trips else None
        home = home if next_depot is None else next_depot
    if next_depot is None:
        next_depot, trips = home, 0
    member = ResidualVehicle(name, row, home, state.ready, trips, shift, 0.0, later=(*state.later,))
    member = replace(member, moves=state.depot_lost and trips > 0)
    collects = (extended.items.collected & fleet.carries[row]).any()
    if not (state.under_way and (state.aboard.any() or collects)):
        return [_reloading(extended, member, state.place, next_depot)]
    present = replace(member, carrying=state, place=state.place)
    boundaries = extended.trip_periods(row)
    period_ends = boundaries[
        min(period_of(boundaries.tolist(), state.last.departure) + 1, len(boundaries) - 1)
    ]
    unreleased = exceeds(extended.sites.release, state.last.departure).any()
    if not (min(period_ends, fleet.range[row]) < np.inf or state.collected or unreleased):
        return [present]
    hands_over = bool(trips and state.later)
    back = state.carried_on(extended, next_depot).back
    limit = min(period_ends, shift, back if hands_over else np.inf)
    present = replace(
        present, home=next_depot, trips=0, shift=limit, later=(), hands_over=hands_over
    )
    return [present, _reloading(extended, replace(member, ready=back), next_depot, next_depot)]


def _reloading(
    extended: Instance, member: ResidualVehicle, place: int, depot: int
) -> ResidualVehicle:
    """Return a vehicle that makes no stop before it loads, given the depot that it heads for."""
    fleet, row = extended.vehicles, member.row
    # The search has a trip from a stand-in depot end in the first period, which may be over.
    if fleet.reloads_anywhere[row] and extended.trip_periods(row)[1] == np.inf:
        return replace(member, place=place)
    move = extended.distance(row, place, depot) * fleet.cost_per_km[row] if member.moves else 0.0
    ready = member.ready + extended.time(row, place, depot)
    return replace(member, home=depot, ready=ready, fixed_cost=move)


def _next_depot(situation: Situation, state: VehicleState) -> int | None:
    """Return where a vehicle that reloads anywhere loads next: as planned, or else the nearest."""
    extended = situation.extended
    minutes = extended.time(state.last.row, state.place, np.arange(len(extended.depots)))
    minutes = np.where(np.array(state.may_end), minutes, np.inf)
    for depot in (*(trip.depot for trip in state.later[:1]), state.last.end, minutes.argmin()):
        if depot is not None and minutes[depot] < np.inf:
            return int(depot)
    return None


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

    def choose(self, state: VehicleState, due: float) -> int | None:
        """Return a new depot that the vehicle can reach before the minute `due`, if any."""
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
            if back < due:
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
