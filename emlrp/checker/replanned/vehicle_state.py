"""Where a vehicle is at a replan, and what it has done and carries."""

from dataclasses import dataclass, replace

import numpy as np

from emlrp.checker.replanned.trips import Leg, TrackedTrip, drive_from
from emlrp.instance import Instance
from emlrp.instance.parts import Bools, Floats
from emlrp.instance.spots import Spot, Step, halted, interrupted


@dataclass(frozen=True, eq=False)
class VehicleState:
    finished: list[TrackedTrip]  # the trips before its last
    last: TrackedTrip  # the last trip that it has begun to load, as that was planned
    later: list[TrackedTrip]  # what it was to do after that
    made: int  # the stops of `last` that are done
    passed: tuple[Step, ...]  # of the leg after those stops
    spot: Spot
    ready: float  # when it is at the spot and free to go on
    under_way: bool
    place: int = -1  # the spot's number among the places of Situation.extended
    depot_lost: bool = False  # its depot has failed, or no road leads back there

    @property
    def aboard(self) -> Floats:
        return np.maximum(self.last.load - self.last.delivered[: self.made].sum(axis=0), 0)

    @property
    def so_far(self) -> TrackedTrip:
        """The last trip, ending at the spot."""
        last, made = self.last, self.made
        return replace(
            last,
            sites=last.sites[:made],
            places=[*last.places[: made + 1], last.places[-1]],
            delivered=last.delivered[:made],
            arrivals=last.arrivals[:made],
            legs=[*last.legs[:made], sum(step.km for step in self.passed)],
            ways=[*last.ways[:made], Leg(self.spot, self.ready, made=self.passed)],
            back=self.ready if self.under_way else last.back,
        )

    def held_until(self, minute: float, at: float) -> "VehicleState":
        """Return the state of the vehicle if, at a replan `at`, it cannot go on before `minute`."""
        last = replace(self.last, departure=minute) if self.last.departure > at else self.last
        return replace(self, last=last, ready=minute)

    def ending(self, extended: Instance, origin: int, next_depot: int | None = None) -> int | None:
        """Where its trip ends: at home or, without one, where it loads next or the nearest."""
        if not self.depot_lost:
            return self.last.depot
        if next_depot is not None:
            return next_depot
        minutes = extended.time(self.last.row, origin, np.arange(len(extended.depots)))
        minutes = np.where(extended.depots.locked_closed, np.inf, minutes)
        return int(minutes.argmin()) if np.isfinite(minutes).any() else None

    def resumed(
        self, extended: Instance, sites: list[int], delivered: Floats, next_depot: int | None = None
    ) -> TrackedTrip:
        """The last trip, going on to these stops."""
        before, stops = self.so_far, [len(extended.depots) + site for site in sites]
        end = self.ending(extended, [self.place, *stops][-1], next_depot)
        if end == self.place and not self.under_way:
            return self.last
        run = drive_from(extended, before.row, self.place, self.spot, self.ready, sites, end)
        return replace(
            before,
            sites=before.sites + sites,
            places=[*before.places[:-1], *stops, before.depot if end is None else end],
            delivered=np.vstack([before.delivered, delivered]),
            arrivals=before.arrivals + run.arrivals,
            back=run.back,
            legs=[*before.legs[:-1], before.legs[-1] + run.legs[0], *run.legs[1:]],
            ways=[*before.ways[:-1], replace(run.ways[0], made=self.passed), *run.ways[1:]],
            fate="stranded" if end is None else "",
        )

    def due_back(self, extended: Instance) -> float:
        """The end of its shift, or later if a delay has made that too soon to finish its trip."""
        row, offset = self.last.row, len(extended.depots)
        sites, here = [], self.place
        for site in self.last.sites[self.made :]:
            home = self.ending(extended, offset + site)
            back = 0 if home is None else extended.time(row, offset + site, home)
            if extended.time(row, here, offset + site) + back < np.inf:
                sites.append(site)
                here = offset + site
        ways = (sites, here), (sites[:0], self.place)
        ends = (
            drive_from(
                extended, row, self.place, self.spot, self.ready, stops, self.ending(extended, end)
            )
            for stops, end in ways
        )
        return max(float(extended.vehicles.shift[row]), *(run.back for run in ends))


def state_at(
    instance: Instance, trips: list[TrackedTrip], at: float, breaks: bool, failed: Bools
) -> VehicleState | None:
    """Return a vehicle's state at a minute, or None if it has not begun to load.

    `instance` has the roads as they are from that minute on.
    """
    loading = instance.depots.load_time
    begun = [t for t in trips if t.loaded is not None or t.departure - loading[t.depot] < at]
    if not begun:
        return None
    *finished, last = (_with_fixed_load(trip, at) for trip in begun)
    if last.fate == "broken":
        made, way = len(last.sites), last.ways[-1]
        return VehicleState(finished, last, [], made, way.made, way.begin, way.leaves, False)
    later = trips[len(begun) :]
    if last.departure > at and (breaks or failed[last.depot]):
        last, later = _abandoned(last, at), [last, *later]
    made = sum(arrival <= at for arrival in last.arrivals)
    way = last.ways[made]
    passed = [step for step in way.steps if step.leaves < at]
    if passed and (step := passed[-1]).arrives > at:
        passed[-1] = (
            halted(instance, step, at) if breaks else interrupted(instance, last.row, step, at)
        )
    spot, ready = (passed[-1].end, passed[-1].arrives) if passed else (way.begin, way.leaves)
    under_way = last.back > at or last.fate == "stranded"
    found = VehicleState(
        finished, last, later, made, tuple(passed), spot, max(at, ready), under_way
    )
    if breaks:
        stopped = replace(found.so_far, back=min(at, last.back), fate="broken")
        return replace(found, last=stopped, under_way=False)
    return found


def _abandoned(trip: TrackedTrip, at: float) -> TrackedTrip:
    """Return an empty trip in place of one whose loading was not finished."""
    return TrackedTrip(
        trip.vehicle, trip.number, trip.row, trip.depot, [], [trip.depot] * 2, trip.delivered[:0],
        [], at, at, [0.0], [Leg(trip.ways[0].begin, at)], 0 * trip.load,
    )  # fmt: skip


def _with_fixed_load(trip: TrackedTrip, at: float) -> TrackedTrip:
    """Fix the load of a trip that has begun. Goods that came back to its depot are stock again."""
    home = trip.back <= at and not trip.fate and trip.places[-1] == trip.depot
    return replace(trip, loaded=trip.delivered.sum(axis=0) if home else trip.load)
