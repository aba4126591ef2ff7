"""Where a vehicle is at a replan, and what it has done and carries."""

from dataclasses import dataclass, replace

import numpy as np

from emlrp.checker.day.driven import Driven, Way, run_from
from emlrp.instance import Instance
from emlrp.instance.parts import Bools, Floats
from emlrp.instance.spots import Spot, Step, halted, interrupted


@dataclass(frozen=True, eq=False)
class Whereabouts:
    finished: list[Driven]  # the trips before its last
    last: Driven  # the last trip that it has begun to load, as that was planned
    later: list[Driven]  # what it was to do after that
    made: int  # the stops of `last` that are done
    passed: tuple[Step, ...]  # of the leg after those stops
    spot: Spot
    ready: float  # when it is at the spot and free to go on
    under_way: bool
    place: int = -1  # the spot's number in the situation's ground
    homeless: bool = False  # its depot has failed, or no road leads back there

    @property
    def aboard(self) -> Floats:
        return np.maximum(self.last.load - self.last.delivered[: self.made].sum(axis=0), 0)

    @property
    def so_far(self) -> Driven:
        """The last trip, ending at the spot."""
        last, made = self.last, self.made
        return replace(
            last,
            sites=last.sites[:made],
            places=[*last.places[: made + 1], last.places[-1]],
            delivered=last.delivered[:made],
            arrivals=last.arrivals[:made],
            legs=[*last.legs[:made], sum(step.km for step in self.passed)],
            ways=[*last.ways[:made], Way(self.spot, self.ready, made=self.passed)],
            back=self.ready if self.under_way else last.back,
        )

    def ending(self, ground: Instance, origin: int, next_depot: int | None = None) -> int | None:
        """Where its trip ends: at home or, without one, where it loads next or the nearest."""
        if not self.homeless:
            return self.last.depot
        if next_depot is not None:
            return next_depot
        minutes = ground.time(self.last.row, origin, np.arange(len(ground.depots)))
        minutes = np.where(ground.depots.locked_closed, np.inf, minutes)
        return int(minutes.argmin()) if np.isfinite(minutes).any() else None

    def resumed(
        self, ground: Instance, sites: list[int], delivered: Floats, next_depot: int | None = None
    ) -> Driven:
        """The last trip, going on to these stops."""
        before, stops = self.so_far, [len(ground.depots) + site for site in sites]
        end = self.ending(ground, [self.place, *stops][-1], next_depot)
        if end == self.place and not self.under_way:
            return self.last
        run = run_from(ground, before.row, self.place, self.spot, self.ready, sites, end)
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

    def due_back(self, ground: Instance) -> float:
        """The end of its shift, or later if a delay has made that too soon to finish its trip."""
        row, offset = self.last.row, len(ground.depots)
        sites, here = [], self.place
        for site in self.last.sites[self.made :]:
            home = self.ending(ground, offset + site)
            back = 0 if home is None else ground.time(row, offset + site, home)
            if ground.time(row, here, offset + site) + back < np.inf:
                sites.append(site)
                here = offset + site
        ways = (sites, here), (sites[:0], self.place)
        ends = (
            run_from(
                ground, row, self.place, self.spot, self.ready, stops, self.ending(ground, end)
            )
            for stops, end in ways
        )
        return max(float(ground.vehicles.shift[row]), *(run.back for run in ends))


def whereabouts(
    instance: Instance, trips: list[Driven], at: float, breaks: bool, failed: Bools
) -> Whereabouts | None:
    """None if the vehicle has not begun. `instance` has the roads as they are from now on."""
    loading = instance.depots.load_time
    begun = [t for t in trips if t.loaded is not None or t.departure - loading[t.depot] < at]
    if not begun:
        return None
    *finished, last = (_sealed(trip, at) for trip in begun)
    if last.fate == "broken":
        made, way = len(last.sites), last.ways[-1]
        return Whereabouts(finished, last, [], made, way.made, way.begin, way.leaves, False)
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
    found = Whereabouts(finished, last, later, made, tuple(passed), spot, max(at, ready), under_way)
    if breaks:
        wreck = replace(found.so_far, back=min(at, last.back), fate="broken")
        return replace(found, last=wreck, under_way=False)
    return found


def _abandoned(trip: Driven, at: float) -> Driven:
    """It was still being loaded, so nothing leaves the depot."""
    return Driven(
        trip.vehicle, trip.number, trip.row, trip.depot, [], [trip.depot] * 2, trip.delivered[:0],
        [], at, at, [0.0], [Way(trip.ways[0].begin, at)], 0 * trip.load,
    )  # fmt: skip


def _sealed(trip: Driven, at: float) -> Driven:
    """What is brought back to a depot is its stock again."""
    home = trip.back <= at and not trip.fate and trip.places[-1] == trip.depot
    return replace(trip, loaded=trip.delivered.sum(axis=0) if home else trip.load)
