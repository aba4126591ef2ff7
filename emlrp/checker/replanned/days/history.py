"""The trips that had begun by a replan, and what events do to one that is under way."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from emlrp.checker.days.ledger import Call, DatedTrip, flight_periods
from emlrp.checker.days.timetable import SLACK, DailyItinerary, VehicleClock, is_past
from emlrp.checker.ledger import exceeds
from emlrp.checker.timetable import within_one_period
from emlrp.instance import Instance
from emlrp.instance.apply_events import day_ending
from emlrp.instance.parts import Bools, Floats
from emlrp.instance.waypoints import (
    Waypoint,
    halted,
    interrupted,
    steps_of,
    waypoint_of,
    with_waypoints,
)

Duties = Mapping[int, tuple[float, float]]  # by day: a vehicle's first and last working minute


class LegProgress(NamedTuple):
    """A point on one leg of a trip, from which the vehicle goes on."""

    leg: int
    waypoint: Waypoint
    km: float  # of that leg, up to the waypoint
    leaves: float


@dataclass(frozen=True, eq=False, kw_only=True)
class BegunTrip(DatedTrip):
    """A trip whose loading had begun by the last replan. No later plan can change it."""

    loaded: Floats  # by item
    planned_in: Instance  # the case with the roads that it takes
    unloads: tuple[int, int] | None  # the day and depot at which undelivered goods come back
    fate: Literal["", "broken", "stranded"] = ""
    progress: LegProgress | None = None  # where the last replan left it

    @staticmethod
    def of(trip: DatedTrip, case: Instance) -> "BegunTrip":
        if isinstance(trip, BegunTrip):
            return trip
        parts = {field.name: getattr(trip, field.name) for field in fields(trip)}
        unloads = None if trip.end is None else (trip.back_day, trip.end)
        return BegunTrip(**parts, loaded=trip.load, planned_in=case, unloads=unloads)

    @property
    def begun(self) -> bool:
        return True

    @cached_property
    def dropped(self) -> Floats:
        """By item: what its stops deliver."""
        brought = sum((call.quantities for call in self.calls), 0 * self.loaded)
        return brought * (np.arange(len(brought)) != self.pickup)

    @cached_property
    def load(self) -> Floats:
        return np.maximum(self.loaded, self.dropped)

    def with_calls(self, calls: list[Call]) -> "BegunTrip":
        """Return the trip with other calls. Its places and legs stay as they are."""
        depots = len(self.planned_in.depots)
        at_sites = [call for call in calls if call.place >= depots]
        return replace(
            self,
            calls=calls,
            sites=[call.place - depots for call in at_sites],
            delivered=np.reshape([call.quantities for call in at_sites], (-1, len(self.loaded))),
            arrivals=[call.arrival for call in at_sites],
        )


def until(duties: Duties, day: int, minute: float) -> dict[int, tuple[float, float]]:
    """Return the part of a vehicle's duties up to a minute of a day."""
    return {
        each: (first, min(last, minute))
        for each, (first, last) in duties.items()
        if each <= day and first <= minute
    }


def clock_at(case: Instance, row: int, duties: Duties, minute: float) -> VehicleClock:
    """Return the clock of a vehicle that has worked these duties, and is free from a minute."""
    assert case.horizon is not None
    clock = VehicleClock(case, case.horizon, row, flight_periods(case, row), duties=dict(duties))
    clock.start_day(max([day_ending(case.horizon, minute), *duties]))
    clock.now = max([clock.now, minute, *(last for _, last in duties.values())])
    return clock


def drive_empty(clock: VehicleClock, minutes: float) -> float:
    """Advance a clock by a drive with no stop, as soon as it can start. Return its departure."""
    fleet = clock.case.vehicles
    needed = 0.0 if fleet.overnight[clock.row] and not fleet.flies[clock.row] else minutes
    while (clock.now + needed) * SLACK >= clock.limit and clock.day + 1 < clock.horizon.days:
        clock.start_day(clock.day + 1)
    return clock.run(DailyItinerary(0, [], [minutes], [], 0.0), clock.now, clock.now).departure


def moved_on(trip: BegunTrip, depot: int, clock: VehicleClock) -> BegunTrip:
    """Return a trip that goes on, empty, from its end to a depot. The clock advances."""
    case, origin = clock.case, trip.places[-1]
    leaves = drive_empty(clock, float(case.time(trip.row, origin, depot)))
    return replace(
        trip,
        places=[*trip.places[:-1], depot],
        legs=[*trip.legs[:-1], trip.legs[-1] + float(case.distance(trip.row, origin, depot))],
        back=clock.now,
        back_day=clock.day,
        end_depot=depot,
        fate="",
        progress=LegProgress(len(trip.calls), waypoint_of(case, origin), trip.legs[-1], leaves),
    )


@dataclass(frozen=True, eq=False)
class UnderWay:
    """A trip that is not over at a replan."""

    trip: BegunTrip
    made: int  # the calls whose service has begun
    duties: Duties  # its vehicle's, as they were planned
    before: Instance  # the case before the events
    at: float

    def _worked(self, begin: float, end: float) -> float:
        spans = self.duties.values()
        return sum(max(0.0, min(last, end) - max(first, begin)) for first, last in spans)

    def position(self, after: Instance, halts: bool) -> tuple[Waypoint, float, float]:
        """Return where it can next turn, that leg's km up to there, and the minutes to go."""
        trip, made, case = self.trip, self.made, self.before
        origin, start = trip.places[made], trip.progress
        if start is None or start.leg != made:
            leaves = trip.calls[made - 1].leaves.minute if made else trip.departure
            start = LegProgress(made, waypoint_of(case, origin), 0.0, leaves)
        if start.leaves >= self.at:
            return start.waypoint, start.km, self._worked(self.at, start.leaves)
        if (origin := start.waypoint.place) < 0:
            case, origin = (
                with_waypoints(case, [start.waypoint]),
                len(case.depots) + len(case.sites),
            )
        driven = self._worked(start.leaves, self.at)
        steps = steps_of(case, trip.row, origin, start.waypoint, trip.places[made + 1], 0.0)
        if not (begun := [step for step in steps if step.leaves < driven]):
            return start.waypoint, start.km, 0.0
        *passed, last = begun
        if last.arrives > driven:
            last = (
                halted(after, last, driven) if halts else interrupted(after, trip.row, last, driven)
            )
        km = start.km + last.km + sum(step.km for step in passed)
        return last.end, km, max(0.0, last.arrives - driven)

    def _clock(self, case: Instance) -> VehicleClock:
        assert case.horizon is not None
        day = day_ending(case.horizon, self.at)
        duties = until(self.duties, day, self.at)
        return clock_at(case, self.trip.row, duties, duties[day][1] if day in duties else self.at)

    def broken(self, case: Instance) -> BegunTrip:
        """Return the trip of a vehicle that stops where it is."""
        assert case.horizon is not None
        trip, made = self.trip, self.made
        return replace(
            trip.with_calls(trip.calls[:made]),
            places=[*trip.places[: made + 1], trip.places[made]],
            legs=[*trip.legs[:made], self.position(case, True)[1]],
            departure=min(trip.departure, self.at),
            back=self.at,
            back_day=max(trip.day, day_ending(case.horizon, self.at)),
            end_depot=None,
            unloads=None,
            fate="broken",
        )

    def rerouted(
        self,
        extended: Instance,
        place: int,
        position: tuple[Waypoint, float, float],
        delay: float,
        opened: Bools,
    ) -> tuple[BegunTrip, Duties]:
        """Return the trip, with each further call that it can still make, and the new duties.

        `place` is the number of its `position` among the places of `extended`.
        """
        trip, (waypoint, km, minutes) = self.trip, position
        start = self._clock(extended)
        start.run(DailyItinerary(0, [], [minutes + delay], [], 0.0), start.now, start.now)
        kept: list[Call] = []
        for call in (call for call in trip.calls[self.made :] if call.quantities.any()):
            longer, clock = self._with([*kept, call], extended, place, km, start, opened)
            kept += [call] * self._keeps_rules(longer, clock)
        trip, clock = self._with(kept, extended, place, km, start, opened)
        return replace(trip, progress=LegProgress(self.made, waypoint, km, start.now)), clock.duties

    def _with(
        self,
        ahead: list[Call],
        case: Instance,
        place: int,
        km: float,
        start: VehicleClock,
        opened: Bools,
    ) -> tuple[BegunTrip, VehicleClock]:
        trip, made, depots, row = self.trip, self.made, len(case.depots), self.trip.row
        places, end = [place, *(call.place for call in ahead)], trip.end
        stays = end is None and not trip.fate and (ahead or place == trip.places[made] >= depots)
        if not stays and (end is None or case.time(row, places[-1], end) == math.inf):
            minutes = np.where(opened, case.time(row, places[-1], np.arange(depots)), np.inf)
            end = int(minutes.argmin()) if np.isfinite(minutes).any() else None
        places.append(places[-1] if end is None else end)
        sites = [max(call.place - depots, -1) for call in ahead]
        service = [
            (site >= 0) * float(case.sites.service_time[site])
            + float(call.quantities @ case.items.weight * 60 / case.vehicles.unload_rate[row])
            for site, call in zip(sites, ahead)
        ]
        clock, legs = replace(start, duties=dict(start.duties)), (places[:-1], places[1:])
        itinerary = DailyItinerary(trip.depot, sites, case.time(row, *legs).tolist(), service, 0.0)
        times, lengths = clock.run(itinerary, clock.now, clock.now), case.distance(row, *legs)
        timed = zip(ahead, times.arrivals, times.leaves)
        calls = [Call(call.place, call.quantities, *at, leaves) for call, at, leaves in timed]
        places = [*trip.places[: made + 1], *places[1:-1]]
        return replace(
            trip.with_calls([*trip.calls[:made], *calls]),
            places=[*places, places[-1] if end is None else end],
            legs=[*trip.legs[:made], km + float(lengths[0]), *lengths[1:].tolist()],
            back=times.back.minute,
            back_day=times.back.day,
            end_depot=end,
            unloads=None if end is None else (times.back.day, end),
            fate="stranded" if end is None and not stays else "",
        ), clock

    def _keeps_rules(self, trip: BegunTrip, clock: VehicleClock) -> bool:
        """Return whether a trip keeps its deadline, range and period. It may exceed its shift."""
        horizon, fleet, call = clock.horizon, clock.case.vehicles, trip.calls[-1]
        if (site := call.place - len(clock.case.depots)) >= 0:
            window = horizon.earliest[call.day, site], horizon.latest[call.day, site]
            if is_past(*window, call.arrival):
                return False
        in_time = call.arrival <= horizon.mornings[call.day + 1] * SLACK and trip.back < math.inf
        in_period = within_one_period(clock.periods, trip.departure, trip.back)
        return bool(in_time and in_period and not exceeds(trip.distance, fleet.range[trip.row]))
