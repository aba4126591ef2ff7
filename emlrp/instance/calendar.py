"""Converts between clock times, real minutes from the start, and working minutes.

Users state and read real minutes or clock times. Inside an `Instance` every moment is in working
minutes, which leave out breaks and nights. Without the setting `hours` the two are the same.
"""

import re
import unicodedata
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from emlrp.instance.parts import Floats
from emlrp.wording import duration, number

DAY = 1440
_TOLERANCE = 1e-7  # minutes by which a sum of decimals may miss the end of a working period
_TIME = r"(\d{1,2})(?:[:h](\d\d)(?::(\d\d(?:\.\d+)?))?)? ?(?:([ap])\.?m\.?)?"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*\.?"
_DATES = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?P<day>\d\d?)(?P<unordered>[-/.])(?P<month>\d\d?)[-/.](?P<year>\d{4})",
    rf"(?P<day>\d\d?)[- ]{_NAME}[- ](?P<year>\d{{4}})",
    rf"{_NAME} (?P<day>\d\d?),? (?P<year>\d{{4}})",
)


class ClockTime(NamedTuple):
    """A time of day, on a date, on a numbered day of the operation, or on no stated day."""

    minute: float  # after midnight
    day: date | int | None = None  # a number counts from 1

    @classmethod
    def parse(cls, text: str) -> "ClockTime":
        """Read `17:30`, `5:30 pm`, `2027-04-26 17:30` or `day 2 17:30`.

        Raises:
            ValueError: with the end of a sentence that says what is wrong with the text.
        """
        text = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
        day, text = _day_and_rest(text)
        if re.search(r":\d\d ?(z|utc|gmt|[+-]\d\d:?\d\d)$", text):
            raise ValueError("has a time zone; write the local time alone")
        found = re.fullmatch(_TIME, text)
        if not found or not (found[2] or found[4]):
            raise ValueError("is not a time such as 17:30 or 2027-04-26 17:30")
        hour, minute, second = int(found[1]), int(found[2] or 0), float(found[3] or 0)
        valid = minute < 60 and second < 60 and (not found[4] or 1 <= hour <= 12)
        if found[4]:
            hour = hour % 12 + 12 * (found[4] == "p")
        if not valid or 60 * hour + minute + second / 60 > DAY:
            raise ValueError("is not a time of day")
        return cls(60 * hour + minute + round(second) / 60, day)

    def __str__(self) -> str:
        minutes, second = divmod(round(self.minute * 60), 60)
        time = f"{minutes // 60:02}:{minutes % 60:02}" + (f":{second:02}" if second else "")
        if self.day is None:
            return time
        return f"day {self.day} {time}" if isinstance(self.day, int) else f"{self.day} {time}"


def _day_and_rest(text: str) -> tuple[date | int | None, str]:
    """Split a leading date, or a day's number, from the time of day."""
    if found := re.fullmatch(r"day ?([1-9]\d{0,3}),? (.*)", text):
        return int(found[1]), found[2]
    for pattern in _DATES:
        if not (found := re.fullmatch(rf"{pattern}(?:(?:t|,? )(?P<rest>.*))?", text)):
            continue
        day, name = int(found["day"]), found["month"]
        month = _MONTHS.index(name) + 1 if name in _MONTHS else int(name)
        if "unordered" in found.groupdict() and day != month:
            if max(day, month) <= 12:
                raise ValueError("could have its day or its month first; write the year first")
            month, day = sorted((day, month))
        try:
            return date(int(found["year"]), month, day), found["rest"] or "00:00"
        except ValueError:
            raise ValueError("is not a date in the calendar") from None
    return None, text


def working_periods(text: str) -> tuple[tuple[float, float], ...]:
    """Read `06:00-12:00; 13:00-18:00` as ascending periods, in minutes after midnight.

    A period that passes midnight is cut there, and periods that touch or overlap are joined.

    Raises:
        ValueError: with the end of a sentence that says what is wrong with the text.
    """
    periods = []
    for part in re.split(r"[;,\n&]|\band\b", unicodedata.normalize("NFKC", text).casefold()):
        if not part.strip():
            continue
        try:
            (begin, first), (end, last) = map(ClockTime.parse, re.split(r"[-–—~]|\bto\b", part))
        except ValueError:
            raise ValueError("is not a list of periods such as 06:00-12:00; 13:00-18:00") from None
        if first or last or begin == end:
            raise ValueError("needs two different times of day in each period")
        periods += [(begin, end)] if begin < end else [(begin, DAY), (0, end)]
    joined: list[tuple[float, float]] = []
    for begin, end in sorted(period for period in periods if period[0] < period[1]):
        if joined and begin <= joined[-1][1]:
            begin, earlier_end = joined.pop()
            end = max(end, earlier_end)
        joined.append((begin, end))
    if not joined:
        raise ValueError("has no working period")
    return tuple(joined)


@dataclass(frozen=True)
class Calendar:
    """When minute 0 is, and which minutes of each day are worked."""

    start: ClockTime | None = None
    periods: tuple[tuple[float, float], ...] = ((0, DAY),)  # in minutes after midnight

    @classmethod
    def of(cls, start: str, hours: str) -> "Calendar":
        """Return the calendar for the settings `start` and `hours`, which may be empty."""
        return cls(
            ClockTime.parse(start) if start else None, working_periods(hours or "0:00-24:00")
        )

    @property
    def has_breaks(self) -> bool:
        return self.periods != ((0, DAY),)

    @property
    def _offset(self) -> float:
        """The start, in minutes after its day's midnight."""
        return self.start.minute if self.start else 0.0

    @cached_property
    def _worked(self) -> Floats:
        """The working minutes of a day before each period, and then in the whole day."""
        return np.cumsum([0.0, *(end - begin for begin, end in self.periods)])

    def _since_midnight(self, minutes: Any) -> Any:
        """Convert real minutes to working minutes, both counted from midnight before the start."""
        days, rest = np.divmod(minutes, DAY)
        today = sum(np.clip(rest - begin, 0, end - begin) for begin, end in self.periods)
        return days * self._worked[-1] + today

    def working(self, real: Any) -> Any:
        """Return the working minutes from the start until each real minute from the start."""
        if not self.has_breaks:
            return real
        finite = np.isfinite(real)
        worked = self._since_midnight(np.where(finite, real, 0) + self._offset)
        return np.where(finite, worked - self._since_midnight(self._offset), real)[()]

    def real(self, working: Any, begins: Any = False) -> Any:
        """Return the real minute from the start of each working minute.

        The end of one working period and the beginning of the next are the same working minute.
        It is read as the end, unless `begins` says that something begins at that minute.
        """
        if not self.has_breaks:
            return working
        finite = np.isfinite(working)
        minutes = np.where(finite, working, 0)
        worked = minutes + self._since_midnight(self._offset)
        side = np.where(begins | (minutes <= _TOLERANCE), _TOLERANCE, -_TOLERANCE)
        days, rest = np.divmod(worked + side, self._worked[-1])
        period = np.searchsorted(self._worked[1:-1], rest, "right")
        into = np.maximum(worked - days * self._worked[-1] - self._worked[period], 0)
        real = days * DAY + np.array(self.periods)[period, 0] + into - self._offset
        return np.where(finite, real, working)[()]

    def breaks(self, begin: float, end: float) -> list[tuple[float, float]]:
        """Return the spans between two real minutes in which no work is done."""
        edges = np.array([0, *np.ravel(self.periods), DAY]).reshape(-1, 2) - self._offset
        days = np.arange((begin + self._offset) // DAY, (end + self._offset) // DAY + 1)
        spans = np.clip(days[:, None, None] * DAY + edges, begin, end).reshape(-1, 2)
        return [(first, last) for first, last in spans.tolist() if first < last]

    def day_boundaries(self, until: float) -> Floats:
        """Return 0 and the working minute of each midnight, up to the first past `until`."""
        return self._boundaries([DAY], until)

    def period_boundaries(self, until: float) -> Floats:
        """Return 0 and the working minute of each break, up to the first past `until`."""
        if not self.has_breaks:
            return np.array([0, np.inf])
        through_midnight = self.periods[0][0] == 0 and self.periods[-1][1] == DAY
        ends = [end for _, end in self.periods[: -1 if through_midnight else None]]
        return self._boundaries(ends, until)

    def _boundaries(self, times: list[float], until: float) -> Floats:
        days = np.arange(until // self._worked[-1] + 3)
        real = (days[:, None] * DAY + times).ravel() - self._offset
        found = np.unique(np.append(self.working(real[real > 0]), 0.0))
        return found[: np.searchsorted(found, until, "right") + 1]

    def minutes_to(self, time: ClockTime) -> float:
        """Return the real minutes from the start to a time. With no day, it is on the start's.

        Raises:
            ValueError: if the start does not say enough, with the end of a sentence about it.
        """
        if self.start is None:
            raise ValueError("is a clock time, which needs the setting start, the time of minute 0")
        if not isinstance(time.day, date):
            days = (time.day or 1) - 1
        elif isinstance(self.start.day, date):
            days = (time.day - self.start.day).days
        else:
            raise ValueError("has a date, so the setting start needs one too")
        return days * DAY + time.minute - self._offset

    def read(self, text: str, since: float = 0.0) -> float:
        """Return the real minute of a number or a clock time.

        A clock time with no day is its first occurrence from the minute `since` on.

        Raises:
            ValueError: with the end of a sentence that says what is wrong with the text.
        """
        if re.fullmatch(r"\s*[+-]?(\d+\.?\d*|\.\d+)(e\d\d?)?\s*", text):
            return float(text)
        minutes = self.minutes_to(time := ClockTime.parse(text))
        return since + (minutes - since) % DAY if time.day is None and minutes < since else minutes

    def spell(self, real: float) -> str:
        """Return a real minute as people read it: a clock time, or with no start, a duration."""
        return str(self.clock_time(real)) if self.start and np.isfinite(real) else duration(real)

    def name(self, real: float) -> str:
        """Return `17:30`, or with no start, `minute 90`."""
        return self.spell(real) if self.start else f"minute {number(real)}"

    def when(self, real: float) -> str:
        """Return `at 17:30`, or with no start, `after 3 h 05 min`."""
        return f"{'at' if self.start else 'after'} {self.spell(real)}"

    @property
    def legend(self) -> str:
        """A sentence that says how to read the times of a plan."""
        if self.start is None:
            return "Times are hours and minutes from the start of the operation."
        return f"The operation starts at {self.start}. Times on later days name their day."

    def clock_time(self, real: float) -> ClockTime:
        """Return the time of a real minute, to the minute. Its day is left out on the start's."""
        days, minute = divmod(round(real + self._offset), DAY)
        if not days:
            return ClockTime(minute)
        if self.start and isinstance(self.start.day, date) and days < 100_000:
            return ClockTime(minute, self.start.day + timedelta(days))
        return ClockTime(minute, days + 1)
