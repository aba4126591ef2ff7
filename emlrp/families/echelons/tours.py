"""Lists the undominated trips of each echelon, for the exact methods."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from emlrp.errors import Refused
from emlrp.families.echelons.data import EchelonData, Tour
from emlrp.instance import Instance
from emlrp.instance.parts import Floats, Ints
from emlrp.solvers.run import Run
from emlrp.tolerances import ROUNDING

MOST_TOURS = 150_000
_MOST_PATHS = 1_000_000
_MOST_STOPS = 62  # the bits of a set
SLACK = 1 + ROUNDING / 2
# By what must be kept: the columns on which paths, and then tours, are compared for dominance.
_COUNTED = {
    "cheapest": ([0], [0]),
    "in time": ([0, 1, 3], [0, 2]),
    "soonest": ([0, 1, 2, 3], [0, 1, 2]),
}


class TooManyTours(Refused):
    """The case has too many trips to list."""

    def __init__(self) -> None:
        super().__init__("this two-echelon case has too many trips for an exact method. Use ga.")


class OutOfTime(Exception):
    """The run ended while trips were being listed."""

    pass


class TourList(NamedTuple):
    """Tours, with times counted from when their goods are ready."""

    tours: list[Tour]
    cost: Floats
    arrival: Floats  # summed over the stops, by priority
    leeway: Floats  # the latest start that keeps it in time, capped at the latest ready time


class _Stops(NamedTuple):
    rows: Ints  # of sites or of depots
    places: Ints
    service: Floats
    latest: Floats
    priority: Floats
    size: Floats  # stop x (weight, volume)


def local_tours(data: EchelonData, last_ready: Floats, run: Run) -> TourList:
    """Return the local tours, given the latest that each station's goods can be ready.

    Raises:
        TooLarge: There are more than `MOST_TOURS`.
        OutOfTime: The run has ended.
    """
    case, sites = data.local, data.local.sites
    size = sites.demand @ np.column_stack([case.items.weight, case.items.volume])
    found: list[TourList] = []
    for row, station in np.argwhere(case.bases & data.supplied).tolist():
        carried = ~((sites.demand > 0) & ~case.vehicles.carries[row]).any(axis=1)
        rows = np.flatnonzero(sites.demand.any(axis=1) & sites.admits[:, row] & carried)
        columns = (c[rows] for c in (sites.service_time, sites.latest, sites.priority, size))
        stops = _Stops(rows, rows + len(case.depots), *columns)
        keep = "soonest" if data.objective.timed else "in time" if data.timed else "cheapest"
        found += _tours(case, row, station, stops, keep, run, last_ready[station])
        if sum(len(part.tours) for part in found) > MOST_TOURS:
            raise TooManyTours
    return _joined(found)


def upper_tours(data: EchelonData, run: Run) -> TourList:
    """Return the tours from hubs. It raises what `local_tours` does."""
    rows = np.flatnonzero(data.supplied)
    nothing = np.zeros((len(rows), 2))
    stops = _Stops(
        rows, rows, data.transfer_time[rows], nothing[:, 0] + np.inf, nothing[:, 0], nothing
    )
    keep = "all" if data.timed else "cheapest"
    return _joined(
        [p for base in data.bases for p in _tours(data.instance, *base, stops, keep, run)]
    )


def _joined(parts: list[TourList]) -> TourList:
    if sum(len(part.tours) for part in parts) > MOST_TOURS:
        raise TooManyTours
    figures = np.hstack([np.zeros((3, 0)), *(np.array(part[1:]) for part in parts)])
    return TourList([tour for part in parts for tour in part.tours], *figures)


def _tours(
    case: Instance, row: int, depot: int, stops: _Stops, keep: str, run: Run, wait: float = 0.0
) -> Iterator[TourList]:
    """Yield the tours with one stop, then two and so on, by labelling with dominance."""
    count, fleet = len(stops.rows), case.vehicles
    if count > _MOST_STOPS:
        raise TooManyTours
    places = np.append(stops.places, depot)
    km, minutes = (measure(row, places[:, None], places) for measure in (case.distance, case.time))
    room = np.array([min(fleet.capacity[row], case.depots.capacity[depot]), fleet.volume[row]])
    path, members, load = np.full((1, 1), count), np.zeros(1, np.int64), np.zeros((1, 2))
    # By path: kilometres, the minute of leaving its last stop, summed arrivals, and -leeway.
    state = np.array([[0, case.depots.load_time[depot], 0, -wait]])
    on_paths, on_tours = _COUNTED.get(keep, ([], []))
    while len(path):
        if run.must_stop():
            raise OutOfTime
        fits = (members[:, None] >> np.arange(count) & 1 == 0) & np.isfinite(
            km[path[:, -1], :count]
        )
        fits &= (load[:, None] + stops.size <= room * SLACK).all(axis=2)
        if fits.sum() > _MOST_PATHS:
            raise TooManyTours
        old, new = np.nonzero(fits)
        length, now, total, late = state[old].T
        now = now + minutes[path[old, -1], new]
        late = np.maximum(late, now - stops.latest[new] * SLACK)
        state = np.column_stack(
            [
                length + km[path[old, -1], new],
                now + stops.service[new],
                total + stops.priority[new] * now,
                late,
            ]
        )
        members, kept = members[old] | 1 << new, np.flatnonzero(late <= 0)
        if keep != "all":
            kept = kept[undominated([members[kept], new[kept]], state[kept][:, on_paths])]
        path, members, state = (
            np.column_stack([path[old[kept]], new[kept]]),
            members[kept],
            state[kept],
        )
        load = load[old[kept]] + stops.size[new[kept]]
        ends = np.flatnonzero(np.isfinite(km[path[:, -1], count]))
        length, now, total, late = state[ends].T
        late = np.maximum(late, now + minutes[path[ends, -1], count] - fleet.shift[row] * SLACK)
        cost = fleet.fixed_cost[row] + fleet.cost_per_km[row] * (length + km[path[ends, -1], count])
        figures, kept = np.column_stack([cost, total, late]), np.flatnonzero(late <= 0)
        if keep != "all":
            kept = kept[undominated([members[ends[kept]]], figures[kept][:, on_tours])]
        tours = [
            Tour(row, depot, tuple(order)) for order in stops.rows[path[ends[kept], 1:]].tolist()
        ]
        yield TourList(tours, cost[kept], total[kept], -late[kept])


def undominated(keys: list[Ints], figures: Floats) -> Ints:
    """Return the rows that no other with the same keys matches or beats on every figure."""
    left, kept = np.lexsort([*figures.T[::-1], *keys]), [np.zeros(0, np.int64)]
    while len(left):
        leads = np.any([np.diff(key[left], prepend=-1) != 0 for key in keys], axis=0)
        kept.append(left[leads])
        left = left[(figures[left] < figures[left[leads][leads.cumsum() - 1]]).any(axis=1)]
    return np.concatenate(kept)
