"""The ledger of a whole day: what was done before the last replan, and what is planned after."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from emlrp.checker.ledger import Ledger, Trip, Violation, drive
from emlrp.checker.replanned.situation import Situation, morning, situation_at
from emlrp.checker.replanned.trips import TrackedTrip, drive_from
from emlrp.checker.replanned.vehicle_state import VehicleState
from emlrp.errors import InputError, Refused
from emlrp.instance import Instance
from emlrp.instance.apply_events import with_new_sites
from emlrp.instance.events import event_rows
from emlrp.instance.parts import Bools, Ints
from emlrp.instance.problems import Problems
from emlrp.instance.spots import spot_of
from emlrp.plan import Plan, Revision
from emlrp.uncertainty import Budget, Uncertainty
from emlrp.wording import counted, number


@dataclass(eq=False, kw_only=True)
class ReplannedLedger(Ledger):
    situation: Situation
    driven: dict[str, list[TrackedTrip]] = field(default_factory=dict)  # by vehicle

    @property
    def failed(self) -> Bools:
        return self.open & self.situation.failed

    def enter(self, trip: Trip) -> None:
        """A trip that was called off before it left is not listed, though its load is taken."""
        if _moved(trip):
            super().enter(trip)
        else:
            self.shipped[trip.depot] += trip.load

    def home(self, vehicle: str) -> int:
        """A vehicle that has begun keeps its depot, unless that has failed or is out of reach."""
        if state := self.situation.vehicles.get(vehicle):
            return -1 if state.depot_lost else state.last.depot
        return super().home(vehicle)

    def due_back(self, vehicle: str) -> float:
        """A delayed vehicle may outlast its shift, but only to finish the trip that it is on."""
        last, shift = self.driven[vehicle][-1], super().due_back(vehicle)
        if not last.begun or last.back <= shift:
            return shift
        state = self.situation.vehicles[vehicle]
        return state.due_back(self.situation.extended) if state.under_way else np.inf

    @property
    def stops_allowed(self) -> Ints:
        return self.situation.stops_allowed


def _moved(trip: Trip) -> bool:
    return bool(trip.sites or trip.distance or not trip.begun)


def situation_of(
    case: Instance, attitude: Uncertainty, revisions: tuple[Revision, ...]
) -> Situation:
    """The situation after the last revision."""
    if len(case.scenarios) or isinstance(attitude.demand, Budget):
        raise Refused("a replanned plan is not checked against scenarios or budget:G")
    situation = morning(case.before_events or case, attitude)
    for count, revision in enumerate(revisions):
        source = f"the plan's events at minute {number(revision.at)}"
        if not situation.at <= revision.at < np.inf:
            raise InputError(f"{source}: come before the replan that is listed ahead of them")
        followed = Plan(revision.open, revision.routes, revisions=revisions[:count])
        day = follow(situation, followed, leave_late=False)
        if day.unreadable:
            raise InputError(*(f"the plan before {source}: {fault}" for fault in day.unreadable))
        problems = Problems()
        rows = event_rows(revision.events, problems, source)
        situation = situation_at(day, revision.at, rows, problems)
    return situation


def with_sites_of(case: Instance, revisions: tuple[Revision, ...]) -> Instance:
    """The case with the sites that appeared at these revisions."""
    case = case.before_events or case
    for revision in revisions:
        problems = Problems()
        case = with_new_sites(case, event_rows(revision.events, problems), problems)
    return case


def follow(situation: Situation, plan: Plan, leave_late: bool = True) -> ReplannedLedger:
    """Drive a whole day's plan from a situation. Stops that are done come from the situation.

    No trip leaves before its stated departure. With `leave_late`, it leaves as late as it can
    without delaying a stop. A plan in a revision already states when each trip left.
    """
    stated = drive(situation.extended, plan)
    day = ReplannedLedger(**vars(Ledger.empty(situation.instance)), situation=situation)
    day.open, day.unreadable, day.revisions = stated.open, stated.unreadable, plan.revisions
    recalled = plan.revisions[-1].recalled if plan.revisions else ()
    departures: dict[str, list[float]] = {}
    for route in plan.routes:
        departures.setdefault(route.vehicle, []).append(route.departure or 0.0)
    for name in dict.fromkeys([*stated.vehicles, *situation.vehicles]):
        left, trips = list(stated.vehicles.get(name, ())), []
        if state := situation.vehicles.get(name):
            trips = [*state.finished, _last_begun(day, state, left, name in recalled)]
        if name in situation.broken and left:
            day.unreadable.append(Violation("broken", f"{name} has broken down, and makes no trip"))
            left = []
        planned = list(zip(left, departures.get(name, [])[-len(left) :]))
        for trip in (*trips, *_fresh(situation, name, trips, planned, leave_late)):
            day.enter(trip)
            day.driven.setdefault(name, []).append(trip)
    return day


def _last_begun(
    day: ReplannedLedger, state: VehicleState, left: list[Trip], recalled: bool
) -> TrackedTrip:
    """Takes the trips that have begun off the front of `left`."""
    for trip in state.finished:
        if trip.sites:
            _as_recorded(day, trip, left.pop(0) if left else None, False)
    goes_on = state.under_way and not recalled
    stated = left.pop(0) if left and (state.made or goes_on) else None
    _as_recorded(day, state.so_far, stated, state.under_way)
    if state.last.fate == "broken":
        return state.last
    sites, delivered = [], state.last.delivered[:0]
    if stated and state.under_way:
        sites, delivered = stated.sites[state.made :], stated.delivered[state.made :]
    return state.resumed(day.situation.extended, sites, delivered, left[0].depot if left else None)


def _as_recorded(
    day: ReplannedLedger, record: TrackedTrip, stated: Trip | None, under_way: bool
) -> None:
    made = slice(len(record.sites) if under_way else None)
    same = not record.sites
    if stated is not None:
        same = (stated.depot, stated.sites[made]) == (record.depot, record.sites)
        same = same and np.allclose(stated.delivered[made], record.delivered, 1e-9, 0)
    if not same:
        depot, at = day.instance.depots.ids[record.depot], number(day.situation.at)
        message = f"had left {depot} and made {counted(len(record.sites), 'stop')} by minute {at}"
        day.unreadable.append(Violation("done", f"{record.label} {message}, which cannot change"))


def _fresh(
    situation: Situation,
    name: str,
    begun: list[TrackedTrip],
    planned: list[tuple[Trip, float]],
    leave_late: bool,
) -> Iterator[TrackedTrip]:
    """Drive the trips that a vehicle has yet to load for, each given with its departure."""
    extended = situation.extended
    now = max([situation.at, situation.held.get(name, 0), *(trip.back for trip in begun)])
    for count, (trip, stated) in enumerate(planned, sum(map(_moved, begun)) + 1):
        depot = trip.depot
        departure = max(stated, now + float(extended.depots.load_time[depot]))
        if leave_late and trip.sites:
            first_leg = extended.time(trip.row, depot, trip.places[1])
            departure = max(departure, float(extended.sites.earliest[trip.sites[0]] - first_leg))
        run = drive_from(
            extended, trip.row, depot, spot_of(extended, depot), departure, trip.sites, depot
        )
        yield TrackedTrip(
            trip.vehicle, count, trip.row, depot, trip.sites, trip.places, trip.delivered,
            run.arrivals, departure, run.back, run.legs, run.ways,
        )  # fmt: skip
        now = run.back
