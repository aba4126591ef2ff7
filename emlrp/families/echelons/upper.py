"""The upper echelon: what its tours cost, when their goods are ready, and how to improve them."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from emlrp.families.echelons.plan import Tour
from emlrp.families.echelons.terms import Terms
from emlrp.families.echelons.tours import SLACK
from emlrp.instance.parts import Floats

Tours = tuple[Tour, ...]
_TIE_BREAK = 1e-9  # the weight of cost beside time


class Timetable(NamedTuple):
    cost: float
    ready: list[float]  # by stop
    faults: float  # legs with no way, and a shift that is overrun


@dataclass(frozen=True, eq=False)
class Needs:
    """What the lower echelon asks of each station."""

    load: Floats
    priority: Floats  # of the sites that wait for it
    ready_by: Floats
    moving_price: float | None = None  # of a unit of load sent to another station, if it may be


class Upper:
    def __init__(self, terms: Terms) -> None:
        self.terms, self.fleet = terms, terms.instance.vehicles
        self.capacity, self.total = terms.instance.depots.capacity, float(terms.weight.sum())
        self._timetables: dict[Tour, Timetable] = {}

    def timetable(self, tour: Tour) -> Timetable:
        if tour not in self._timetables:
            case, (row, hub, stops) = self.terms.instance, tour
            legs = [hub, *stops], [*stops, hub]
            km, minutes = case.distance(row, *legs), case.time(row, *legs)
            way = np.isfinite(km)
            steps = np.where(way, minutes, 0) + np.append(self.terms.transfer_time[list(stops)], 0)
            *ready, back = (case.depots.load_time[hub] + steps.cumsum()).tolist()
            cost = self.fleet.fixed_cost[row] + self.fleet.cost_per_km[row] * km[way].sum()
            faults = (~way).sum() + max(0, back / (self.fleet.shift[row] * SLACK + 1e-300) - 1)
            self._timetables = self._timetables if len(self._timetables) < 500_000 else {}
            self._timetables[tour] = Timetable(float(cost), ready, float(faults))
        return self._timetables[tour]

    def ready(self, tours: Tours) -> Floats:
        ready = np.zeros(len(self.capacity))
        for tour in tours:
            ready[list(tour.stops)] = self.timetable(tour).ready
        return ready

    def last_ready(self, tours: list[Tour]) -> Floats:
        """By station, over any of these tours."""
        last = np.zeros(len(self.capacity))
        for tour in tours if self.terms.timed else ():
            np.maximum.at(last, list(tour.stops), self.timetable(tour).ready)
        return last

    def cost(self, tours: Tours) -> float:
        return sum(self.timetable(tour).cost for tour in tours)

    def fitted(self, tours: Tours, stations: list[int], needs: Needs) -> tuple[Tours, float]:
        """Tours of just these stations, improved from the given ones, and their faults."""
        judge = _Judge(self, needs)
        tours = _without(tours, {stop for tour in tours for stop in tour.stops} - set(stations))
        for station in sorted(set(stations).difference(*(tour.stops for tour in tours))):
            tours = min(self._insertions(tours, station), key=judge)
        while judge(better := min(self._neighbours(tours), key=judge, default=tours)) < judge(
            tours
        ):
            tours = better
        return tuple(sorted(tours)), judge(tours)[0]

    def _insertions(self, tours: Tours, station: int) -> Iterator[Tours]:
        for base in self.terms.bases:
            yield (*tours, Tour(*base, (station,)))
        for n, (row, hub, stops) in enumerate(tours):
            for at in range(len(stops) + 1):
                yield (
                    *tours[:n],
                    Tour(row, hub, (*stops[:at], station, *stops[at:])),
                    *tours[n + 1 :],
                )

    def _neighbours(self, tours: Tours) -> Iterator[Tours]:
        stations = [stop for tour in tours for stop in tour.stops]
        for station in stations:
            yield from self._insertions(_without(tours, {station}), station)
        for one, other in combinations(stations, 2):
            swap = {one: other, other: one}
            yield tuple(
                t._replace(stops=tuple(swap.get(s, s) for s in t.stops))
                if one in t.stops or other in t.stops
                else t
                for t in tours
            )
        for n, tour in enumerate(tours):
            for base in self.terms.bases:
                for stops in (tour.stops, tour.stops[::-1]):
                    yield (*tours[:n], Tour(*base, stops), *tours[n + 1 :])
        for first, second in permutations(tours, 2):
            rest = (tour for tour in tours if tour not in (first, second))
            yield (*rest, first._replace(stops=first.stops + second.stops))

    def rooms(self, tours: Tours, load: Floats, shares: Floats | None) -> Floats:
        """What each station may ship: its load, and its share of what its vehicle has to spare.

        With no shares each is promised all of that, and the tours may have to change.
        """
        room, parts = np.zeros(len(load)), [list(tour.stops) for tour in tours]
        for hub in {tour.depot for tour in tours}:
            own = [
                (self.fleet.capacity[t.row], part)
                for t, part in zip(tours, parts)
                if t.depot == hub
            ]
            most = np.array(
                [min(limit, self.capacity[part].sum(), self.total) for limit, part in own]
            )
            loads = np.array([load[part].sum() for _, part in own])
            by_tour = None if shares is None else np.array([shares[part].sum() for _, part in own])
            for limit, (_, part) in zip(_shared(self.capacity[hub], loads, most, by_tour), own):
                most = np.minimum(self.capacity[part], self.total)
                room[part] = _shared(
                    limit, load[part], most, None if shares is None else shares[part]
                )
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


class _Judge:
    """Ranks tours by their faults, and then by their part of the objective."""

    def __init__(self, upper: Upper, needs: Needs) -> None:
        self.upper, self.needs, self.scale = upper, needs, upper.total or 1.0
        self._known: dict[Tour, tuple[float, float, float, float]] = {}

    def __call__(self, tours: Tours) -> tuple[float, float]:
        upper, faults, value, over, room = self.upper, 0.0, 0.0, 0.0, 0.0
        loads, rooms = Counter[int](), Counter[int]()
        for tour in tours:
            late, worth, load, most = self._known.get(tour) or self._figures(tour)
            faults, value, over = faults + late, value + worth, over + max(0.0, load - most)
            loads[tour.depot] += load  # type: ignore[assignment]
            rooms[tour.depot] += most  # type: ignore[assignment]
        for hub, load in loads.items():
            over += max(0.0, load - upper.capacity[hub] * SLACK)
            room += min(rooms[hub], upper.capacity[hub] * SLACK)
        for row, used in Counter(tour.row for tour in tours).items():
            faults += max(0.0, used - upper.fleet.count[row])
        if self.needs.moving_price is not None:
            value, over = value + over * self.needs.moving_price, max(0.0, upper.total - room)
        return float(f"{faults + over / self.scale:.12g}"), float(f"{value:.12g}")

    def _figures(self, tour: Tour) -> tuple[float, float, float, float]:
        upper, needs, stops = self.upper, self.needs, list(tour.stops)
        (cost, ready, faults), goal = upper.timetable(tour), upper.terms.objective
        late = sum(
            1 - due / at for at, due in zip(ready, needs.ready_by[stops]) if at > max(due, 0)
        )
        waiting = sum(at * weight for at, weight in zip(ready, needs.priority[stops]))
        most = min(upper.fleet.capacity[tour.row], upper.capacity[stops].sum()) * SLACK
        value = max(goal.cost, _TIE_BREAK) * cost + goal.arrival * waiting
        self._known[tour] = faults + late, value, float(needs.load[stops].sum()), float(most)
        return self._known[tour]
