"""When each trip of a plan loads, departs, serves its stops and returns, in working minutes.

Every trip first goes as early as the rules allow, but departs no sooner than its first stop needs.
A vehicle then starts later if its `duty` or its `cost_per_hour` calls for that, by no more than its
forward time slack (Savelsbergh, 1992).
"""

import heapq
import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from emlrp.instance import Instance
from emlrp.instance.parts import Floats
from emlrp.tolerances import ROUNDING

_SLACK = 1 + ROUNDING


class Itinerary(NamedTuple):
    """A trip before it is timed."""

    row: int
    depot: int
    sites: list[int]
    minutes: list[float]  # of each leg; the last leads to the trip's end
    service: list[float]  # minutes at each stop
    load: Floats  # by item: what it draws from the depot
    not_before: float  # the departure that the plan states
    free: float = 0.0  # after a replan, the minute from which its vehicle can load
    on_duty: bool = False  # its vehicle has begun its duty, and so gains nothing by a later start
    recorded: bool = False  # it left at `not_before`, even if it then had to wait at its first stop


class Times(NamedTuple):
    loading: float  # when it starts
    departure: float
    arrivals: list[float]
    back: float


def timetable(
    instance: Instance,
    sites: list[int],
    now: float,
    minutes: list[float],
    service: Sequence[float] | None = None,
) -> tuple[list[float], float]:
    """Extend time along a trip that departs at `now`. Return each start of service, and the end."""
    arrivals = []
    service = instance.sites.service_time[sites].tolist() if service is None else service
    for site, leg, stay in zip(sites, minutes, service):
        now = max(now + leg, float(instance.sites.earliest[site]))
        arrivals.append(now)
        now += stay
    return arrivals, now + minutes[-1]


def period_of(boundaries: Sequence[float], departure: float) -> int:
    """Return the position of the boundary that begins the period in which a trip departs."""
    return bisect_right(boundaries, departure * _SLACK) - 1


def within_one_period(boundaries: Sequence[float], departure: float, back: float) -> bool:
    period = period_of(boundaries, departure)
    return period + 1 < len(boundaries) and back <= boundaries[period + 1] * _SLACK


def schedule(
    instance: Instance,
    vehicles: Sequence[Sequence[Itinerary]],
    least_hire: bool,
    drawn: Floats | float = 0.0,
) -> list[list[Times]]:
    """Return the times of each vehicle's trips.

    With `least_hire`, a vehicle that is paid by the hour starts as late as shortens its duty, even
    if that delays its stops. Where no timetable keeps the rules, the one returned breaks them.
    `drawn` is the stock, by depot and item, that other trips have taken already.
    """
    scheduler = _Scheduler(instance)
    earliest = scheduler.earliest(vehicles, drawn)
    return [scheduler.postponed(*pair, least_hire) for pair in zip(vehicles, earliest)]


@dataclass
class _Scheduler:
    instance: Instance
    _periods: dict[int, list[float]] = field(default_factory=dict)

    def periods(self, row: int) -> list[float]:
        if row not in self._periods:
            self._periods[row] = self.instance.trip_periods(row).tolist()
        return self._periods[row]

    def earliest(
        self, vehicles: Sequence[Sequence[Itinerary]], drawn: Floats | float
    ) -> list[list[Times]]:
        """Return the earliest times. Trips draw on stock in the order that they are ready."""
        ready, taken = (
            self.instance.vehicles.ready,
            np.zeros(self.instance.depots.stock.shape) + drawn,
        )
        done: list[list[Times]] = [[] for _ in vehicles]
        queue: list[tuple[float, int, Times]] = []

        def enqueue(vehicle: int, free: float) -> None:
            if len(done[vehicle]) < len(vehicles[vehicle]):
                times = self.run(vehicles[vehicle][len(done[vehicle])], free)
                heapq.heappush(queue, (times.loading, vehicle, times))

        for vehicle, trips in enumerate(vehicles):
            enqueue(vehicle, float(ready[trips[0].row]))
        while queue:
            _, vehicle, times = heapq.heappop(queue)
            trip = vehicles[vehicle][len(done[vehicle])]
            if (stocked := self._stocked(trip, taken[trip.depot])) > times.loading * _SLACK:
                enqueue(vehicle, stocked)
                continue
            taken[trip.depot] += trip.load
            done[vehicle].append(times)
            enqueue(vehicle, times.back)
        return done

    def _stocked(self, trip: Itinerary, drawn: Floats) -> float:
        """Return the minute by which the trip's load has arrived, or else all that ever will."""
        if self.instance.stock_arrivals is None:
            return 0.0
        arrived = self.instance.stock_by_time[:, trip.depot]
        wanted = np.where(trip.load > 0, np.minimum(drawn + trip.load, arrived[-1]), 0)
        return float(self.instance.stock_times[(wanted <= arrived * _SLACK).all(axis=1).argmax()])

    def run(self, trip: Itinerary, free: float, not_before: float = 0.0) -> Times:
        """Time a trip whose vehicle can load from the minute `free`."""
        depots, sites = self.instance.depots, self.instance.sites
        load_time = float(depots.load_time[trip.depot])
        free = max(free, trip.free, float(depots.opens[trip.depot]))
        departure = max(free + load_time, not_before, *sites.release[trip.sites].tolist())
        if trip.not_before > departure * _SLACK:
            departure = trip.not_before
        arrivals, back = timetable(self.instance, trip.sites, departure, trip.minutes, trip.service)
        if arrivals and not trip.recorded and departure + trip.minutes[0] < arrivals[0]:
            departure = max(departure, arrivals[0] - trip.minutes[0])
        boundaries = self.periods(trip.row)
        if math.isfinite(back) and not within_one_period(boundaries, departure, back):
            for begin in boundaries[period_of(boundaries, departure) + 1 :]:
                later = timetable(self.instance, trip.sites, begin, trip.minutes, trip.service)
                if within_one_period(boundaries, begin, later[1]):
                    departure, (arrivals, back) = begin, later
                    break
        # A vehicle that departs after the depot has closed waits there, loaded.
        loading = max(free, min(departure, float(depots.closes[trip.depot])) - load_time)
        return Times(loading, departure, arrivals, back)

    def postponed(
        self, trips: Sequence[Itinerary], times: list[Times], least_hire: bool
    ) -> list[Times]:
        """Start a vehicle later, without breaking a rule or delaying its last return."""
        if trips[0].on_duty or trips[0].recorded:
            return times
        fleet, row, first = self.instance.vehicles, trips[0].row, times[0]
        excess = times[-1].back - first.loading - float(fleet.duty[row])
        if least_hire and fleet.cost_per_hour[row]:
            excess = math.inf
        if not (excess > ROUNDING * times[-1].back and math.isfinite(times[-1].back)):
            return times
        depots, due = self.instance.depots, times[-1].back
        for trip, known in zip(trips[::-1], times[::-1]):
            latest = self._latest_departure(trip, known, due)
            loaded = min(latest, float(depots.closes[trip.depot]))
            due = max(known.loading, loaded - float(depots.load_time[trip.depot]))
        if due <= first.loading * _SLACK:
            return times
        free, later = min(due, first.loading + excess), []
        for trip, known in zip(trips, times):
            later.append(self.run(trip, max(free, known.loading), known.departure))
            free = later[-1].back
        return later

    def _latest_departure(self, trip: Itinerary, known: Times, due: float) -> float:
        """Return the latest departure that keeps deadlines and periods, and ends by `due`."""
        deadlines = np.maximum(self.instance.sites.latest[trip.sites], known.arrivals).tolist()
        boundaries = self.periods(trip.row)
        last = min(period_of(boundaries, due), len(boundaries) - 2)
        for period in range(last, period_of(boundaries, known.departure) - 1, -1):
            end = min(due, boundaries[period + 1])
            now = end - trip.minutes[-1]
            for stop in reversed(range(len(trip.sites))):
                now = min(now - trip.service[stop], deadlines[stop]) - trip.minutes[stop]
            if now * _SLACK >= max(boundaries[period], known.departure):
                _, back = timetable(self.instance, trip.sites, now, trip.minutes, trip.service)
                if back <= end * _SLACK:
                    return now
        return known.departure
