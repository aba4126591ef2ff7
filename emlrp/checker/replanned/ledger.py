"""The ledger of a replanned day, and the rules that it must keep besides those of any plan."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from emlrp.checker.ledger import (
    Ledger,
    Trip,
    Violation,
    drive,
    exceeds,
    not_before,
    service_minutes,
)
from emlrp.checker.replanned.situation import Situation, initial_situation, situation_at
from emlrp.checker.replanned.trips import TrackedTrip, drive_from
from emlrp.checker.replanned.vehicle_state import VehicleState
from emlrp.checker.rules import Violations
from emlrp.checker.timetable import Itinerary, schedule
from emlrp.errors import InputError, Refused
from emlrp.instance import Instance
from emlrp.instance.apply_events import with_new_sites
from emlrp.instance.events import event_rows
from emlrp.instance.parts import HOME, Bools, Ints
from emlrp.instance.problems import Problems
from emlrp.instance.rows import Rows
from emlrp.instance.waypoints import waypoint_of
from emlrp.plan import Plan, Revision, Route
from emlrp.uncertainty import Budget, Uncertainty
from emlrp.wording import counted, listed, number

if TYPE_CHECKING:
    from emlrp.checker.replanned.days.situation import DailySituation

S = TypeVar("S", Situation, "DailySituation")
L = TypeVar("L", bound=Ledger)
_Planned = tuple[Trip, Route]  # a trip by table rows, and as the plan states it


@dataclass(eq=False, kw_only=True)
class ReplannedLedger(Ledger):
    situation: Situation
    driven: dict[str, list[TrackedTrip]] = field(default_factory=dict)  # by vehicle

    @property
    def failed(self) -> Bools:
        return self.open & self.situation.failed

    def enter(self, trip: Trip) -> None:
        """Record a trip. One that was cancelled before it left only takes its load from stock."""
        if _moved(trip):
            super().enter(trip)
        else:
            self.shipped[trip.depot] += trip.load

    def home(self, vehicle: str) -> int:
        """Return the depot that a vehicle began at, or -1 if that failed or is out of reach."""
        if state := self.situation.vehicles.get(vehicle):
            return -1 if state.depot_lost else state.last.depot
        return super().home(vehicle)

    def due_back(self, vehicle: str, limit: float) -> float:
        """Return the limit, extended for a delayed vehicle to finish its present trip."""
        last = self.driven[vehicle][-1]
        if not last.begun or last.back <= limit:
            return limit
        state = self.situation.vehicles[vehicle]
        return max(limit, state.finishes(self.situation.extended)) if state.under_way else np.inf

    @property
    def stops_allowed(self) -> Ints:
        return self.situation.stops_allowed


def _moved(trip: Trip) -> bool:
    return bool(trip.sites or trip.distance or not trip.begun)


def situation_of(
    case: Instance, attitude: Uncertainty, revisions: tuple[Revision, ...]
) -> Situation:
    """Return the situation after the last revision."""
    if len(case.scenarios) or isinstance(attitude.demand, Budget):
        raise Refused("a replanned plan is not checked against scenarios or budget:G")
    first = initial_situation(case.before_events or case, attitude)
    return replayed(first, revisions, partial(follow, recorded=True), situation_at)


def replayed(
    situation: S,
    revisions: tuple[Revision, ...],
    drive_plan: Callable[[S, Plan], L],
    apply_events: Callable[[L, float, Rows, Problems], S],
) -> S:
    """Return the situation after each revision's plan is driven and its events are applied.

    Raises:
        InputError: A revision's events or its plan are faulty.
    """
    for count, revision in enumerate(revisions):
        source = f"the plan's events at minute {number(revision.at)}"
        if not situation.real_at <= revision.at < np.inf:
            raise InputError(f"{source}: come before the replan that is listed ahead of them")
        followed = Plan(revision.open, revision.routes, revisions=revisions[:count])
        ledger = drive_plan(situation, followed)
        if ledger.unreadable:
            raise InputError(*(f"the plan before {source}: {each}" for each in ledger.unreadable))
        problems = Problems()
        rows = event_rows(revision.events, problems, source)
        situation = apply_events(ledger, revision.at, rows, problems)
    return situation


def with_sites_of(case: Instance, revisions: tuple[Revision, ...]) -> Instance:
    """Return the case with the sites that appeared at these revisions."""
    case = case.before_events or case
    for revision in revisions:
        problems = Problems()
        case = with_new_sites(case, event_rows(revision.events, problems), problems)
    return case


def follow(
    situation: Situation, plan: Plan, least_hire: bool = True, recorded: bool = False
) -> ReplannedLedger:
    """Drive a whole day's plan from a situation. Stops that are done come from the situation.

    Other trips are timed as in any plan, with `least_hire` as in `timetable.schedule`. A plan that
    is `recorded`, such as one in a revision, already states when each trip left.
    """
    stated = drive(situation.extended, plan)
    day = ReplannedLedger(**vars(Ledger.empty(situation.instance)), situation=situation)
    day.open, day.unreadable, day.revisions = stated.open, stated.unreadable, plan.revisions
    recalled = plan.revisions[-1].recalled if plan.revisions else ()
    routes: dict[str, list[Route]] = {}
    for route in (route for route in plan.routes if str(route.depot) in day.instance.depots.index):
        routes.setdefault(route.vehicle, []).append(route)
    begun: dict[str, list[TrackedTrip]] = {}
    ahead: dict[str, list[_Planned]] = {}
    for name in dict.fromkeys([*stated.vehicles, *situation.vehicles]):
        left, begun[name] = list(zip(stated.vehicles.get(name, ()), routes.get(name, ()))), []
        if state := situation.vehicles.get(name):
            last = _last_begun(day, state, left, name in recalled)
            forced = not left or last.places[-1] == state.last.places[-1]
            begun[name] = [replace(trip, excused=True) for trip in state.finished]
            begun[name].append(replace(last, excused=forced and len(last.sites) == state.made))
        if name in situation.broken and left:
            day.unreadable.append(Violation("broken", f"{name} has broken down, and makes no trip"))
        elif left:
            ahead[name] = [*left[:-1], (_with_last_end(day, state, *left[-1]), left[-1][1])]
    fresh = _timed(situation, begun, ahead, least_hire, recorded)
    for name, trips in begun.items():
        for trip in (*trips, *fresh.get(name, ())):
            day.enter(trip)
            day.driven.setdefault(name, []).append(trip)
    return day


def _last_begun(
    day: ReplannedLedger, state: VehicleState, left: list[_Planned], recalled: bool
) -> TrackedTrip:
    """Return the last trip that has begun. All such trips are taken off the front of `left`."""
    for trip in state.finished:
        if trip.sites:
            _as_recorded(day, trip, left.pop(0)[0] if left else None, False)
    goes_on = state.under_way and not recalled
    stated, route = left.pop(0) if left and (state.made or goes_on) else (None, None)
    _as_recorded(day, state.so_far, stated, state.under_way)
    if state.last.fate == "broken":
        return state.last
    sites, delivered, end = [], state.last.delivered[:0], None
    if stated and route and state.under_way:
        sites, delivered = stated.sites[state.made :], stated.delivered[state.made :]
        if route.end is not None and stated.end is not None and day.open[stated.end]:
            end = stated.end
    next_depot = left[0][0].depot if left else None
    return state.resumed(day.situation.extended, sites, delivered, next_depot, end)


def _with_last_end(
    day: ReplannedLedger, state: VehicleState | None, trip: Trip, route: Route
) -> Trip:
    """Return a vehicle's last trip, with the end that events and its earlier trips give it."""
    extended, end = day.situation.extended, trip.end
    if route.end is not None or end is None:
        return trip
    if extended.vehicles.ends[trip.row] != HOME and day.situation.failed[end]:
        km = extended.distance(trip.row, trip.places[-2], np.arange(len(day.open)))
        end = int(np.where(day.open & ~day.situation.failed, km, np.inf).argmin())
    elif state and extended.vehicles.ends[trip.row] == HOME:
        end = state.home(extended) if extended.vehicles.reloads_anywhere[trip.row] else end
    return replace(trip, places=[*trip.places[:-1], end])


def _as_recorded(
    day: ReplannedLedger, record: TrackedTrip, stated: Trip | None, under_way: bool
) -> None:
    made = slice(len(record.sites) if under_way else None)
    same = not record.sites
    if stated is not None:
        same = (stated.depot, stated.sites[made]) == (record.depot, record.sites)
        same = same and np.allclose(stated.delivered[made], record.delivered, 1e-9, 0)
    if not same:
        depot = day.instance.depots.ids[record.depot]
        at = day.instance.calendar.name(day.situation.real_at)
        message = f"had left {depot} and made {counted(len(record.sites), 'stop')} by {at}"
        day.unreadable.append(Violation("done", f"{record.label} {message}, which cannot change"))


def _timed(
    situation: Situation,
    begun: dict[str, list[TrackedTrip]],
    ahead: dict[str, list[_Planned]],
    least_hire: bool,
    recorded: bool,
) -> dict[str, list[TrackedTrip]]:
    """Drive the trips that each vehicle has yet to load for, after those that it has begun."""
    extended, itineraries = situation.extended, []
    for name, planned in ahead.items():
        free = max([situation.at, situation.held.get(name, 0), *(t.back for t in begun[name])])
        itineraries.append([
            Itinerary(
                trip.row, trip.depot, trip.sites,
                extended.time(trip.row, trip.places[:-1], trip.places[1:]).tolist(),
                service_minutes(extended, trip.row, trip.sites, trip.delivered).tolist(),
                trip.load, not_before(extended, route), free, bool(begun[name]), recorded,
            )
            for trip, route in planned
        ])  # fmt: skip
    drawn = np.zeros(extended.depots.stock.shape)
    for taken in (trip for trips in begun.values() for trip in trips):
        drawn[taken.depot] += taken.load
    fresh: dict[str, list[TrackedTrip]] = {name: [] for name in ahead}
    for name, timetable in zip(ahead, schedule(extended, itineraries, least_hire, drawn)):
        first = sum(map(_moved, begun[name])) + 1
        for count, ((trip, _), times) in enumerate(zip(ahead[name], timetable), first):
            run = drive_from(
                extended, trip.row, trip.depot, waypoint_of(extended, trip.depot), times.departure,
                trip.sites, trip.delivered, trip.places[-1],
            )  # fmt: skip
            fresh[name].append(TrackedTrip(
                name, count, trip.row, trip.depot, trip.sites, trip.places, trip.delivered,
                run.arrivals, times.departure, run.back, run.legs, run.ways,
                loading=times.loading, pickup=trip.pickup,
            ))  # fmt: skip
    return fresh


def broken_history_rules(day: ReplannedLedger) -> Violations:
    """Yield each way in which the plan contradicts what had happened by its last replan."""
    situation, ids = day.situation, day.instance.depots.ids
    assert situation.previous is not None
    for depot in np.flatnonzero(situation.previous.open & ~day.open):
        yield Violation("done", f"depot {ids[depot]} has been opened, which cannot change")
    for name in day.vehicles:
        if failed := [ids[depot] for depot in day.bases(name) if situation.failed[depot]]:
            yield Violation("depot_failed", f"{name} loads at {listed(failed)}, which has failed")
        for trip in day.driven[name]:
            yield from _on_board(day, trip)


def _on_board(day: ReplannedLedger, trip: TrackedTrip) -> Violations:
    if trip.loaded is None:
        return
    state = day.situation.vehicles[trip.vehicle]
    if trip is day.driven[trip.vehicle][len(state.finished)]:
        sites, ahead = day.instance.sites, trip.sites[state.made :]
        if early := [sites.ids[s] for s in ahead if exceeds(sites.release[s], trip.departure)]:
            yield Violation("release", f"{trip.label} left before the release of {listed(early)}")
    for item in np.flatnonzero(exceeds(trip.load, trip.loaded)):
        amounts = f"{number(trip.load[item])} of {day.instance.items.ids[item]}"
        message = f"delivers {amounts}, but left with {number(trip.loaded[item])}"
        yield Violation("on_board", f"{trip.label} {message}")
