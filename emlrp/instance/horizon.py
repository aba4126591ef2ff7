"""The planning horizon of a case with the setting `days`: what holds on each day.

Days are counted from 0 here, and from 1 in tables, plans and messages.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from emlrp.instance import needs
from emlrp.instance.calendar import DAY, Calendar
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.instance.problems import Problems
from emlrp.instance.rows import Rows

if TYPE_CHECKING:
    from emlrp.instance.instance import Instance

PASSED = -1.0  # the end of a time window that is not open at all on a day


@dataclass(frozen=True, eq=False)
class Horizon:
    """Needs, time windows and vehicles' hours by day. Moments are working minutes from the start.

    A window that opens on a later day begins at infinity. One that passes midnight begins after it
    ends: it is open until its end, and again from its beginning.
    """

    mornings: Floats  # the first working minute of each day, and then the last day's close
    daily: Floats  # day x site x item: the need that lapses if its day does not meet it
    waiting: Floats  # day x site x item: the need that arises that day and waits until it is met
    waiting_low: Floats
    waiting_high: Floats
    ahead: Ints  # by item: the further days that a delivery may cover
    earliest: Floats  # day x site, as are the next two
    latest: Floats
    release: Floats
    opens: Floats  # day x depot, as is the next
    closes: Floats
    begins: Floats  # day x vehicle row: its working time, which is empty if it cannot be used
    ends: Floats

    @property
    def days(self) -> int:
        return len(self.mornings) - 1

    @cached_property
    def arising(self) -> Floats:
        """Day x site x item: all need that arises that morning."""
        return self.daily + self.waiting

    @cached_property
    def coverable(self) -> Floats:
        """Day x site x item: the need of later days that a site may hold that evening."""
        so_far = self.arising.cumsum(axis=0)
        last = np.minimum(np.arange(self.days)[:, None] + self.ahead, self.days - 1)
        return np.take_along_axis(so_far, last[:, None, :], axis=0) - so_far

    @property
    def usable(self) -> Bools:
        """Day x vehicle row: it has working time."""
        return self.ends > self.begins

    def day_of(self, minute: Any) -> Any:
        """Return the day on which something begins at a working minute, or `days` if too late."""
        return np.searchsorted(self.mornings[1:], np.multiply(minute, 1 + 1e-12), "right")


def day_count(tables: Mapping[str, Rows], problems: Problems) -> int:
    """Return the setting `days`, or 0 without it, and report the columns that need it."""
    settings, items, fleet = tables["settings"], tables["items"], tables["vehicles"]
    if not settings.given("days")[0] or not 1 <= settings["days"][0] < np.inf:
        for rows, column, used in (
            (items, "per_person_day", items["per_person_day"] > 0),
            (items, "ahead", items["ahead"] > 0),
            (tables["demand"], "day", tables["demand"]["day"] > 1),
            (tables["stock"], "day", tables["stock"]["day"] > 1),
            (fleet, "first_day", fleet["first_day"] > 1),
            (fleet, "last_day", fleet["last_day"] < np.inf),
        ):
            cause = "needs the setting days, the length of the operation"
            problems.cells(rows.origin, column, used, cause)
        return 0
    days = int(settings["days"][0])
    if not settings.given("start")[0]:
        problems.cells(settings.origin, "days", [True], "needs start, the time of minute 0")
    early = fleet["last_day"] < fleet["first_day"]
    problems.cells(fleet.origin, "last_day", early, "is before first_day")
    for rows in (tables["demand"], tables["stock"]):
        if (rows["day"] > days).any():
            problems.note(f"{rows.origin.source}: rows after day {days} are not planned.")
    return days


def stock_minutes(rows: Rows, calendar: Calendar, days: int) -> Floats:
    """Return the real minute at which each row of stock arrives; infinity after the last day."""
    if not days:
        return rows["available_from"]
    midnights = _midnights(calendar, days)
    day = np.minimum(rows["day"], days + 1).astype(int) - 1
    minutes = np.maximum(rows["available_from"], midnights[day])
    for row, minute in _times_of_day(rows, "available_from").items():
        minutes[row] = max(midnights[day[row]] + minute, 0)
    in_time = calendar.working(minutes) < calendar.working(midnights[-1])
    return np.where(in_time, minutes, np.inf)


def build_horizon(
    tables: Mapping[str, Rows], items: Rows, waiting: Floats, calendar: Calendar
) -> Horizon:
    """Return the horizon. `waiting` is (nominal, low, high) x day x site x item."""
    sites, depots, fleet = tables["sites"], tables["depots"], tables["vehicles"]
    days = waiting.shape[1]
    midnights = _midnights(calendar, days)
    mornings = calendar.working(np.maximum(midnights, 0))

    def beginning(rows: Rows, column: str) -> Floats:
        minutes = calendar.working(np.maximum(_by_day(rows, column, midnights), 0))
        return np.where(minutes < mornings[1:, None], minutes, np.inf)

    def end(rows: Rows, column: str) -> Floats:
        real = _by_day(rows, column, midnights)
        passed = real < calendar.real(mornings[:-1], True)[:, None]
        return np.where(passed, PASSED, calendar.working(np.maximum(real, 0)))

    def window(rows: Rows, first: str, last: str) -> tuple[Floats, Floats]:
        opens, closes = beginning(rows, first), end(rows, last)
        nightly, times = np.zeros(len(rows), bool), _times_of_day(rows, last)
        for row, minute in _times_of_day(rows, first).items():
            nightly[row] = 0 < times.get(row, 0) < minute
        only_late, only_early = nightly & (closes < 0), nightly & (opens == np.inf)
        opens = np.where(only_early & ~only_late, mornings[:-1, None], opens)
        closes = np.where(only_late & ~only_early, np.inf, closes)
        return opens, np.where((opens > closes) & ~nightly, PASSED, closes)

    earliest, latest = window(sites, "earliest", "latest")
    opens, closes = window(depots, "opens", "closes")
    number = np.arange(1, days + 1)[:, None]
    hired = (fleet["first_day"] <= number) & (number <= fleet["last_day"])
    ready = np.where(hired, beginning(fleet, "available_from"), np.inf)
    begins = np.clip(ready, mornings[:-1, None], mornings[1:, None])
    daily = needs.for_people(sites["people"], items["per_person_day"])
    return Horizon(
        mornings,
        np.repeat(daily[None], days, axis=0),
        *waiting,
        ahead=np.minimum(items["ahead"], days).astype(np.int64),
        earliest=earliest,
        latest=latest,
        release=beginning(sites, "release"),
        opens=opens,
        closes=closes,
        begins=begins,
        ends=np.minimum(begins + fleet["shift"], mornings[1:, None]),
    )  # type: ignore[misc]


def _midnights(calendar: Calendar, days: int) -> Floats:
    """Return the real minute at which each day begins, and the one at which the last ends."""
    return np.arange(days + 1.0) * DAY - (calendar.start.minute if calendar.start else 0.0)


def _times_of_day(rows: Rows, column: str) -> dict[int, float]:
    """Return, by row, the minutes after midnight of each moment written with no day."""
    times = rows.clock_times.get(column, {})
    return {row: time.minute for row, time in times.items() if time.day is None}


def _by_day(rows: Rows, column: str, midnights: Floats) -> Floats:
    """Return a column as day x row in real minutes. A time of day recurs on every day."""
    minutes = np.tile(rows[column], (len(midnights) - 1, 1))
    for row, minute in _times_of_day(rows, column).items():
        at_midnight = column in ("latest", "closes") and not minute
        minutes[:, row] = midnights[:-1] + (DAY if at_midnight else minute)
    return minutes


def without_days(case: "Instance") -> "Instance":
    """Return a one-period relaxation of a case with a horizon.

    Each window runs from its first opening to its last close, and a vehicle's duty is the longest
    trip that it could make. A direct trip that is impossible there is impossible on every day.
    """
    horizon, fleet = case.horizon, case.vehicles
    assert horizon is not None
    usable, close = horizon.usable, horizon.mornings[-1]
    minutes = np.minimum(horizon.ends - horizon.begins, fleet.duty)
    pauses = fleet.overnight & ~(fleet.flies & case.calendar.has_breaks)

    def span(first: Floats, last: Floats) -> tuple[Floats, Floats]:
        wraps = (first > last) & (last >= 0)
        opens = np.minimum(np.where(wraps, 0, first).min(axis=0), close)
        return opens, np.where(wraps, close, np.maximum(last, 0)).max(axis=0)

    (earliest, latest), (opens, closes) = (
        span(horizon.earliest, horizon.latest),
        span(horizon.opens, horizon.closes),
    )
    release = np.minimum(horizon.release.min(axis=0), close)
    return replace(
        case,
        horizon=None,
        tables={},
        sites=replace(case.sites, earliest=earliest, latest=latest, release=release),
        depots=replace(case.depots, opens=opens, closes=closes),
        vehicles=replace(
            fleet,
            count=np.where(usable.any(axis=0), fleet.count, 0),
            trips=fleet.trips * horizon.days,
            ready=np.where(usable, horizon.begins, close).min(axis=0),
            shift=np.where(usable, horizon.ends, 0).max(axis=0),
            duty=np.where(pauses, minutes.sum(axis=0), minutes.max(axis=0)),
        ),
    )
