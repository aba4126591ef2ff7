"""The days of one vehicle row, with its time windows, counted in the minutes that it can work."""

from itertools import pairwise

import numpy as np

from emlrp.instance import Instance
from emlrp.instance.parts import Floats


class RowClock:
    """Lays the row's working time on each day end to end, so that a night takes no time.

    Where no window tells one hour from another, a day is as long as `duty`. Otherwise a `duty`
    that is shorter than the day could end at any minute, and trips are kept within their day.

    Attributes:
        length: By day, its minutes.
        mornings: The minute at which each day begins, and then the one at which the last ends.
        last_day: By day, the last day of a trip that leaves then.
        omits_nights: The case allows overnight trips that `last_day` leaves out.
        earliest, latest: Day x place, the start of service. Depots come first.
        arrives_after: Day x place. A vehicle that arrives by then is served on an earlier day.
    """

    def __init__(self, case: Instance, row: int) -> None:
        assert case.horizon is not None
        self.case, self.row, self.horizon = case, row, case.horizon
        horizon, fleet = case.horizon, case.vehicles
        self.begins, ends = horizon.begins[:, row], horizon.ends[:, row]
        self.span = ends - self.begins
        hours_matter = self._has_windows() or bool(fleet.flies[row])
        self.length = self.span if hours_matter else np.minimum(self.span, fleet.duty[row])
        self.mornings = np.append(0, self.length.cumsum())
        pauses = fleet.overnight[row] & (self.span[:-1] > 0) & (self.span[1:] > 0)
        if fleet.flies[row]:
            breaks = case.calendar.period_boundaries(horizon.mornings[-1])
            pauses &= (ends[:-1] >= self.begins[1:]) & ~np.isin(ends[:-1], breaks)
        self.omits_nights = bool(pauses.any() and fleet.duty[row] < self.length.max())
        self.last_day = np.arange(horizon.days)
        for day in np.flatnonzero(pauses & (not self.omits_nights))[::-1]:
            self.last_day[day] = self.last_day[day + 1]
        depots, closes = ((0, 0), (len(case.depots), 0)), self.mornings[1:, None]
        self.earliest = self.minute(np.pad(horizon.earliest, depots))
        self.latest = np.minimum(
            self.minute(np.pad(horizon.latest, depots, constant_values=np.inf)), closes
        )
        self.arrives_after = np.tile(self.mornings[:-1, None], self.earliest.shape[1])
        for day in range(1, horizon.days):
            waits = self.earliest[day - 1] > closes[day - 1]
            self.arrives_after[day, waits] = self.arrives_after[day - 1, waits]
        self.arrives_after[0] = -np.inf
        self.release, self.opens, self.closes = (
            self.minute(table)
            for table in (np.pad(horizon.release, depots), horizon.opens, horizon.closes)
        )

    def _has_windows(self) -> bool:
        horizon, mornings = self.horizon, self.horizon.mornings
        opening = np.hstack([horizon.earliest, horizon.release, horizon.opens])
        closing = np.hstack([horizon.latest, horizon.closes])
        late = (opening > mornings[:-1, None]) & (opening < np.inf)
        early = (closing < mornings[1:, None]) & (closing >= 0)
        arrivals = np.setdiff1d(loading_periods(self.case), mornings)
        return bool(late.any() or early.any() or len(arrivals))

    def minute(self, working: Floats) -> Floats:
        """Convert day x anything from working minutes."""
        passed = np.where(working < 0, -np.inf, working)
        return passed + (self.mornings[:-1] - self.begins)[:, None]

    def working(self, day: int, minute: float) -> float:
        """Convert a minute of a day to working minutes."""
        return float(minute - self.mornings[day] + self.begins[day])

    def flight_periods(self, day: int) -> list[tuple[float, float]]:
        """Return the periods within which a trip that leaves on a day must lie."""
        if not self.case.vehicles.flies[self.row]:
            return [(-np.inf, np.inf)]
        boundaries = self.case.calendar.period_boundaries(self.horizon.mornings[-1])
        minutes = np.clip(boundaries[:, None] - self.begins, 0, self.length).sum(axis=1).tolist()
        morning, close = self.mornings[day : day + 2]
        return [(a, b) for a, b in pairwise(minutes) if max(a, morning) < min(b, close)]


def loading_periods(case: Instance) -> Floats:
    """Return the working minutes from which more stock can be loaded: mornings and arrivals."""
    assert case.horizon is not None
    mornings, times = case.horizon.mornings, case.stock_times
    return np.union1d(mornings[:-1], times[times < mornings[-1]])
