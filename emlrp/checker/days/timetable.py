"""When each trip of a plan for several days loads, departs, serves its stops and returns.

A vehicle works until its shift, its duty or the day ends. If it may stay out overnight, it then
pauses where it is, and goes on when its next day begins.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from emlrp.checker.timetable import within_one_period
from emlrp.instance import Instance
from emlrp.instance.horizon import Horizon
from emlrp.tolerances import ROUNDING

SLACK = 1 + ROUNDING


class Moment(NamedTuple):
    """A working minute. Its day tells the close of one day from the morning of the next."""

    day: int
    minute: float


class DailyItinerary(NamedTuple):
    """A trip before it is timed. A stop at a depot has the site -1."""

    depot: int
    sites: list[int]
    minutes: list[float]  # of each leg; the last leads to the trip's end
    service: list[float]
    not_before: float


class DailyTimes(NamedTuple):
    loading: float
    departure: float
    arrivals: list[Moment]  # each start of service
    leaves: list[Moment]  # each end of service
    back: Moment


def opening(begins: float, ends: float, now: float) -> float:
    """Return the first minute from `now` at which a day's time window has opened."""
    return now if begins > ends >= 0 and now <= ends * SLACK else max(now, begins)


def is_past(begins: float, ends: float, now: float) -> bool:
    """Return whether a day's time window has closed for that day."""
    return now > ends * SLACK and not now * SLACK >= begins > ends >= 0


@dataclass
class VehicleClock:
    """One vehicle's progress through the days."""

    case: Instance
    horizon: Horizon
    row: int
    periods: list[float]  # see `Instance.trip_periods`
    day: int = -1
    now: float = 0.0
    # By day on which it works: its first and last working minute.
    duties: dict[int, tuple[float, float]] = field(default_factory=dict)

    @property
    def limit(self) -> float:
        """The minute at which its present day's work must end."""
        began = self.duties[self.day][0] if self.day in self.duties else math.inf
        duty = float(self.case.vehicles.duty[self.row])
        return min(float(self.horizon.ends[self.day, self.row]), began + duty)

    def start_day(self, day: int) -> None:
        """Move on to a later day's first minute."""
        if day > self.day:
            self.day, self.now = day, max(self.now, float(self.horizon.begins[day, self.row]))

    def drive(self, trip: DailyItinerary, stocked: float) -> tuple["VehicleClock", DailyTimes]:
        """Return the clock after a trip on the present day, and the trip's times.

        Loading starts no sooner than `stocked`. This clock is not changed.
        """
        horizon, day = self.horizon, self.day
        load_time = float(self.case.depots.load_time[trip.depot])
        opens, closes = float(horizon.opens[day, trip.depot]), horizon.closes[day, trip.depot]
        free = max(self.now, stocked)
        if opens > closes >= 0:  # the depot's hours pass midnight
            early = max(free + load_time, trip.not_before) <= closes * SLACK
            opens, closes = (0.0, closes) if early else (opens, math.inf)
        close = float(horizon.mornings[day + 1])
        free = max(free, min(opens, close))
        releases = (min(horizon.release[day, site], close) for site in trip.sites if site >= 0)
        departure = float(max(free + load_time, *releases, 0))
        departure = trip.not_before if trip.not_before > departure * SLACK else departure

        def leaving(departure: float) -> tuple[VehicleClock, DailyTimes]:
            clock = replace(self, duties=dict(self.duties))
            loading = max(free, min(departure, float(closes)) - load_time)
            return clock, clock.run(trip, loading, departure)

        if trip.sites and trip.sites[0] >= 0 and math.isfinite(trip.minutes[0]):
            window = horizon.earliest[day, trip.sites[0]], horizon.latest[day, trip.sites[0]]
            wait = opening(*window, departure + trip.minutes[0]) - departure - trip.minutes[0]
            departure += float(wait) if wait < math.inf else 0.0
        clock, times = leaving(departure)
        if not within_one_period(self.periods, departure, times.back.minute):
            for begin in (begin for begin in self.periods if departure < begin < close):
                later = leaving(begin)
                if within_one_period(self.periods, begin, later[1].back.minute):
                    return later
        return clock, times

    def run(self, trip: DailyItinerary, loading: float, departure: float) -> DailyTimes:
        """Advance this clock through a trip that departs at a given minute."""
        self.duties.setdefault(self.day, (loading, loading))
        self.now, arrivals, leaves = departure, [], []
        for site, leg, service in zip(trip.sites, trip.minutes, trip.service):
            self._work(leg)
            if site >= 0:
                self._wait_for(site)
            arrivals.append(Moment(self.day, self.now))
            self._work(service)
            leaves.append(Moment(self.day, self.now))
        self._work(trip.minutes[-1])
        self.duties[self.day] = self.duties[self.day][0], self.now
        return DailyTimes(loading, departure, arrivals, leaves, Moment(self.day, self.now))

    def _work(self, minutes: float) -> None:
        while math.inf > self.now + minutes > self.limit * SLACK and self._may_pause():
            minutes -= max(self.limit - self.now, 0)
            self._pause()
        self.now += minutes

    def _wait_for(self, site: int) -> None:
        horizon = self.horizon
        while self.now < math.inf:
            window = horizon.earliest[self.day, site], horizon.latest[self.day, site]
            opens = float(opening(*window, self.now))
            if opens <= self.limit * SLACK or not self._may_pause():
                self.now = max(self.now, min(opens, float(horizon.mornings[self.day + 1])))
                return
            self._pause()

    def _may_pause(self) -> bool:
        horizon, fleet, row, day = self.horizon, self.case.vehicles, self.row, self.day
        if not (fleet.overnight[row] and day + 1 < horizon.days and horizon.usable[day + 1, row]):
            return False
        return not fleet.flies[row] or self.limit >= horizon.begins[day + 1, row]

    def _pause(self) -> None:
        self.duties[self.day] = self.duties[self.day][0], max(self.limit, self.now)
        self.start_day(self.day + 1)
        self.duties[self.day] = self.now, self.now
