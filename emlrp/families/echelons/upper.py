"""The upper echelon: what its tours cost, when their goods are ready, and how to improve them."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

import numpy as np

from emlrp.families.echelons.data import EchelonData, Tour
from emlrp.families.echelons.tours import SLACK
from emlrp.instance.parts import Floats
from emlrp.solvers.run import Run

Tours = tuple[Tour, ...]
_NEIGHBOURS = 6
_TIE_BREAK = 1e-9  # the weight of cost beside time


class UpperTimetable(NamedTuple):
    """The cost of an upper tour, and when its goods are ready at each station."""

    cost: float
    ready: list[float]  # by stop
    faults: float  # the legs that have no open way, plus the relative overrun of the shift


@dataclass(frozen=True, eq=False)
class StationNeeds:
    """What the lower echelon asks of each station."""

    load: Floats
    priority: Floats  # of the sites that wait for it
    ready_by: Floats
    moving_price: float | None = None  # of a unit of load sent to another station, if it may be


class Upper:
    """Evaluates upper tours, and improves them by local search."""

    def __init__(self, data: EchelonData, run: Run) -> None:
        self.data, self.fleet, self.must_stop = data, data.instance.vehicles, run.must_stop
        depots, rows = slice(len(data.hub)), np.flatnonzero(data.upper).tolist()
        self._apart = np.min([data.instance.distance(r, depots, depots) for r in rows], 0)
        self.capacity, self.total = data.instance.depots.capacity, float(data.weight.sum())
        self._timetables: dict[Tour, UpperTimetable] = {}

    def timetable(self, tour: Tour) -> UpperTimetable:
        """Return a tour's cost and ready times."""
        if tour not in self._timetables:
            case, (row, hub, stops) = self.data.instance, tour
            legs = [hub, *stops], [*stops, hub]
            km, minutes = case.distance(row, *legs), case.time(row, *legs)
            way = np.isfinite(km)
            steps = np.where(way, minutes, 0) + np.append(self.data.transfer_time[list(stops)], 0)
            *ready, back = (case.depots.load_time[hub] + steps.cumsum()).tolist()
            cost = self.fleet.fixed_cost[row] + self.fleet.cost_per_km[row] * km[way].sum()
            faults = (~way).sum() + max(0, back / (self.fleet.shift[row] * SLACK + 1e-300) - 1)
            self._timetables = self._timetables if len(self._timetables) < 500_000 else {}
            self._timetables[tour] = UpperTimetable(float(cost), ready, float(faults))
        return self._timetables[tour]

    def ready(self, tours: Tours) -> Floats:
        """Return when the goods of these tours are ready, by station."""
        ready = np.zeros(len(self.capacity))
        for tour in tours:
            ready[list(tour.stops)] = self.timetable(tour).ready
        return ready

    def last_ready(self, tours: list[Tour]) -> Floats:
        """Return the latest ready time of each station, over all of these tours."""
        last = np.zeros(len(self.capacity))
        for tour in tours if self.data.timed else ():
            np.maximum.at(last, list(tour.stops), self.timetable(tour).ready)
        return last

    def cost(self, tours: Tours) -> float:
        return sum(self.timetable(tour).cost for tour in tours)

    def fitted(self, tours: Tours, stations: list[int], needs: StationNeeds) -> tuple[Tours, float]:
        """Return locally optimal tours of just these stations, and their infeasibility."""
        rank = _TourRanker(self, needs)
        tours = _without(tours, {stop for tour in tours for stop in tour.stops} - set(stations))
        for station in sorted(set(stations).difference(*(tour.stops for tour in tours))):
            tours = min(self._insertions(tours, station, stations), key=rank)
        while not self.must_stop():
            before = tours
            for station in stations:
                tours = min([tours, *self._moves(tours, station, stations)], key=rank)
            if tours is before:
                break
        return tuple(sorted(tours)), rank(tours)[0]

    def _insertions(self, tours: Tours, station: int, near: Collection[int]) -> Iterator[Tours]:
        for base in self.data.bases:
            yield (*tours, Tour(*base, (station,)))
        for n, (row, hub, stops) in enumerate(tours):
            for at in range(len(stops) + 1):
                if any(stop in near for stop in stops[max(0, at - 1) : at + 1]):
                    longer = Tour(row, hub, (*stops[:at], station, *stops[at:]))
                    yield (*tours[:n], longer, *tours[n + 1 :])

    def _moves(self, tours: Tours, station: int, stations: list[int]) -> Iterator[Tours]:
        """Yield relocations and swaps of a station, and changes to the tour that starts there."""
        others = (other for other in stations if other != station)
        near = sorted(others, key=self._apart[station].__getitem__)[:_NEIGHBOURS]
        yield from self._insertions(_without(tours, {station}), station, near)
        for other in near:
            swap = {station: other, other: station}
            yield tuple(Tour(*t[:2], tuple(map(swap.get, t.stops, t.stops))) for t in tours)
        for own in (tour for tour in tours if tour.stops[0] == station):
            rest = [tour for tour in tours if tour is not own]
            for base, stops in product(self.data.bases, (own.stops, own.stops[::-1])):
                yield (*rest, Tour(*base, stops))
            for n, tour in enumerate(rest):
                if tour.stops[-1] in near:
                    yield (*rest[:n], tour._replace(stops=tour.stops + own.stops), *rest[n + 1 :])

    def rooms(self, tours: Tours, load: Floats, shares: Floats | None) -> Floats:
        """Return what each station may ship: its load, and a share of the spare capacity.

        Without `shares`, each station gets all of its vehicle's spare capacity, so the tours may
        have to change afterwards.
        """
        room, most = np.zeros(len(load)), np.minimum(self.capacity, self.total)

        def share(limit: float, parts: list[list[int]], caps: Floats) -> Floats:
            if limit >= self.total:  # it cannot bind, however the sites are shared out
                return caps
            loads = np.array([load[part].sum() for part in parts])
            weights = None if shares is None else np.array([shares[part].sum() for part in parts])
            return _shared(limit, loads, caps, weights)

        for hub in {tour.depot for tour in tours}:
            own = [tour for tour in tours if tour.depot == hub]
            parts = [list(tour.stops) for tour in own]
            payloads = self.fleet.capacity[[tour.row for tour in own]]
            caps = np.minimum(payloads, [most[part].sum() for part in parts])
            for limit, part in zip(share(self.capacity[hub], parts, caps), parts):
                room[part] = share(limit, [[station] for station in part], most[part])
        return room


def _shared(limit: float, load: Floats, most: Floats, shares: Floats | None) -> Floats:
    if most.sum() <= limit:
        return most
    room = np.minimum(load, most)
    room = room * min(1.0, limit / (room.sum() or 1))
    if shares is None:
        return np.minimum(most, room + limit - room.sum())
    for _ in room:
        wants = shares * (room < most)
        room = np.minimum(most, room + (limit - room.sum()) * wants / (wants.sum() or 1))
    whole = limit % 1 == 0 and not (most % 1).any() and limit > 20 * len(room)
    return np.diff(np.floor(room.cumsum() + 0.5), prepend=0) if whole else room


def _without(tours: Tours, stations: set[int]) -> Tours:
    left = (t._replace(stops=tuple(s for s in t.stops if s not in stations)) for t in tours)
    return tuple(tour for tour in left if tour.stops)


class _TourRanker:
    """Ranks sets of tours by infeasibility, and then by their part of the objective."""

    def __init__(self, upper: Upper, needs: StationNeeds) -> None:
        self.upper, self.needs, self.scale = upper, needs, upper.total or 1.0
        counts = enumerate(upper.fleet.count.tolist())
        self._scarce = [(r, n) for r, n in counts if upper.data.upper[r] and n < len(needs.load)]
        self._limit = (upper.capacity * SLACK).tolist()
        self._known: dict[Tour, tuple[float, float, float, float]] = {}

    def __call__(self, tours: Tours) -> tuple[float, float]:
        upper, faults, value, over, room = self.upper, 0.0, 0.0, 0.0, 0.0
        loads, rooms = defaultdict[int, float](float), defaultdict[int, float](float)
        for tour in tours:
            late, worth, load, most = self._known.get(tour) or self._figures(tour)
            faults, value, over = faults + late, value + worth, over + max(0.0, load - most)
            loads[tour.depot] += load
            rooms[tour.depot] += most
        for hub, load in loads.items():
            over += max(0.0, load - self._limit[hub])
            room += min(rooms[hub], self._limit[hub])
        for row, count in self._scarce:
            faults += max(0.0, sum(tour.row == row for tour in tours) - count)
        if self.needs.moving_price is not None:
            value, over = value + over * self.needs.moving_price, max(0.0, upper.total - room)
        return float(f"{faults + over / self.scale:.12g}"), float(f"{value:.12g}")

    def _figures(self, tour: Tour) -> tuple[float, float, float, float]:
        upper, needs, stops = self.upper, self.needs, list(tour.stops)
        (cost, ready, faults), goal = upper.timetable(tour), upper.data.objective
        late = sum(
            1 - due / at for at, due in zip(ready, needs.ready_by[stops]) if at > max(due, 0)
        )
        waiting = sum(at * weight for at, weight in zip(ready, needs.priority[stops]))
        most = min(upper.fleet.capacity[tour.row], upper.capacity[stops].sum()) * SLACK
        value = max(goal.cost, _TIE_BREAK) * cost + goal.arrival * waiting
        self._known[tour] = (
            float(faults + late),
            float(value),
            float(needs.load[stops].sum()),
            float(most),
        )
        return self._known[tour]
