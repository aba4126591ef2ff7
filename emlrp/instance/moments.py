"""Reads the calendar from a case's settings, and the moments in its tables."""

import re
from dataclasses import replace
from datetime import date, timedelta

import numpy as np

from emlrp.instance.calendar import DAY, Calendar, ClockTime, working_periods
from emlrp.instance.cells import text_of
from emlrp.instance.headers import CLOCK_UNITS, squeeze
from emlrp.instance.parts import Floats
from emlrp.instance.problems import Origin, Problems, quoted
from emlrp.instance.rows import Rows
from emlrp.instance.schema import COLUMNS
from emlrp.instance.sheet import MatchedColumn
from emlrp.wording import listed

_ENDS = {"latest": "earliest", "closes": "opens"}  # of windows, each with its beginning
_CLOCK = re.compile(r"\d[:：h]\d|\d ?[ap]\.?m|\d[-/.]\d\d?[-/.]\d|[a-z].*[- ]\d{4}$", re.IGNORECASE)


def without_clock_times(
    origin: Origin, column: str, found: MatchedColumn, problems: Problems
) -> tuple[MatchedColumn, dict[int, ClockTime]]:
    """Return a column of moments with 0 in place of each clock time, and those times by row."""
    headed = squeeze(found.unit) in CLOCK_UNITS
    if isinstance(found.cells, np.ndarray) and found.cells.dtype.kind in "fium" and not headed:
        return found, {}
    cells, times, faults = list(found.cells), {}, {}
    # A spreadsheet holds 24:00 as a duration, among cells that are times of day.
    texts = ["" if isinstance(cell, timedelta) else text_of(cell) for cell in cells]
    if headed or any(map(_CLOCK.search, texts)):
        texts = ["24:00" if cell == timedelta(1) else text for cell, text in zip(cells, texts)]
    for row, text in enumerate(texts):
        if not (_CLOCK.search(text) or (headed and text[:1].isdigit())):
            continue
        try:
            times[row] = ClockTime.parse(text)
            if column in _ENDS and ":" not in text and times[row].day and not times[row].minute:
                raise ValueError(f"has no time of day; write it as text, such as {text} 24:00")
        except ValueError as fault:
            faults[row] = f"{quoted(text)} {fault}"
            times.pop(row, None)
        cells[row] = 0 if row in times else None
    problems.cells(origin, column, np.isin(range(len(cells)), list(faults)), faults.__getitem__)
    return replace(found, cells=cells, unit="" if headed else found.unit), times


def without_dates(
    origin: Origin, column: str, found: MatchedColumn, problems: Problems
) -> tuple[MatchedColumn, dict[int, ClockTime]]:
    """Return a column of days with 1 in place of each date, and those dates by row."""
    if isinstance(found.cells, np.ndarray) and found.cells.dtype.kind in "fiu":
        return found, {}
    cells, dates, faults = list(found.cells), {}, {}
    for row, text in enumerate(map(text_of, found.cells)):
        if numbered := re.fullmatch(r"day ?(\d+)", text, re.IGNORECASE):
            cells[row] = int(numbered[1])
        elif _CLOCK.search(text):
            cells[row] = 1
            try:
                time = ClockTime.parse(text)
                if time.minute or not isinstance(time.day, date):
                    raise ValueError("has a time of day; give a date, or the number of a day")
                dates[row] = time
            except ValueError as fault:
                faults[row] = f"{quoted(text)} {fault}"
    problems.cells(origin, column, np.isin(range(len(cells)), list(faults)), faults.__getitem__)
    return replace(found, cells=cells), dates


def in_minutes(rows: Rows, calendar: Calendar, problems: Problems, since: float = 0.0) -> Rows:
    """Return the rows with each clock time as real minutes from the start, and each date as a day.

    A time with no day lies in the 24 hours from the minute `since`. If it ends a window, it is the
    first that is not before the window's dated beginning. If it begins a window, it is the last
    that is not after the window's end. Any other counts as past if it was under 12 hours before.
    """
    columns = dict(rows.columns)
    _refuse_serial_numbers(rows, calendar, problems)
    for column in sorted(rows.clock_times, key=lambda column: column not in _ENDS):
        values, faults, wrapped = columns[column].copy(), {}, []
        for row, time in rows.clock_times[column].items():
            try:
                minutes = calendar.minutes_to(time)
                if COLUMNS[rows.table][column].day:
                    values[row] = _day_number(time, column, calendar)
                    continue
                if time.day is None:
                    known = replace(rows, columns=columns)
                    minutes = _occurrence(known, column, row, calendar, since)
                    wrapped += [str(time)] * (minutes > calendar.minutes_to(time) and not since)
                if minutes < 0 and column in _ENDS:
                    raise ValueError(f"is before the start, {calendar.start}")
                values[row] = max(minutes, 0)
            except ValueError as fault:
                values[row], faults[row] = np.nan, f"{quoted(time)} {fault}"
        faulty = np.isin(range(len(rows)), list(faults))
        problems.cells(rows.origin, column, faulty, faults.__getitem__)
        if wrapped:
            times = listed(dict.fromkeys(wrapped), 4)
            problems.note(f"{rows.origin.source}: {column} {times} is read as on a later day.")
        columns[column] = values
    return replace(rows, columns=columns)


def _day_number(time: ClockTime, column: str, calendar: Calendar) -> int:
    """Return a date's day of the operation. An earlier date is day 1, unless it ends a period."""
    day = 1 + round((calendar.minutes_to(time) - calendar.minutes_to(ClockTime(0))) / DAY)
    if day < 1 and column == "last_day":
        raise ValueError(f"is before the start, {calendar.start}")
    return max(day, 1)


def _refuse_serial_numbers(rows: Rows, calendar: Calendar, problems: Problems) -> None:
    """Report numbers that look like spreadsheet times, which count days, or like 17.30."""
    if calendar.start is None:
        return
    day = calendar.start.day
    serial = (day - date(1899, 12, 30)).days if isinstance(day, date) else np.nan
    for column, times in rows.clock_times.items():
        values = rows.columns[column]
        doubtful = ((values > 0) & (values < 1)) | ((values >= serial - 1) & (values < serial + 60))
        doubtful[list(times)] = False
        cause = "looks like a spreadsheet's time without its format; write it as 17:30"
        problems.cells(rows.origin, column, doubtful, cause)
        if rows.table != "events" and column not in rows.with_units:
            hundredths = np.where((values >= 1) & (values < 24), values, 0) % 1 * 100
            dotted = (abs(hundredths - hundredths.round()) < 1e-9) & (abs(hundredths - 30) < 29.5)
            dotted[list(times)] = False
            cause = f"could be a time or minutes; write it as 17:30, or head it '{column} (min)'"
            problems.cells(rows.origin, column, dotted, cause)


def _occurrence(rows: Rows, column: str, row: int, calendar: Calendar, since: float) -> float:
    """Return the minute of a clock time with no day. Windows' ends are converted already."""
    minutes = calendar.minutes_to(rows.clock_times[column][row])
    if column in _ENDS:
        begins = rows.clock_times.get(_ENDS[column], {}).get(row)
        if begins and begins.day is not None:
            since = max(since, calendar.minutes_to(begins))
        return since + (minutes - since) % DAY
    end = next((end for end, begin in _ENDS.items() if begin == column), "")
    if (ends := rows.clock_times.get(end, {}).get(row)) and ends.day is None:
        closes = float(np.nan_to_num(rows.columns[end][row]))
        return closes - (closes - minutes) % DAY
    return minutes + since + DAY * (minutes <= -DAY / 2)


def calendar_of(settings: Rows, problems: Problems) -> Calendar:
    """Return the calendar that `start` and `hours` give, and report what is wrong with them."""
    texts = {name: settings[name][0] for name in ("start", "hours")}
    for name, parse in (("start", ClockTime.parse), ("hours", working_periods)):
        try:
            if texts[name]:
                parse(texts[name])
        except ValueError as fault:
            problems.cells(settings.origin, name, [True], f"{quoted(texts[name])} {fault}")
            texts[name] = ""
    if texts["hours"] and not settings.given("start")[0]:
        problems.cells(settings.origin, "hours", [True], "needs start, the time of minute 0")
    return Calendar.of(**texts)


def window(
    rows: Rows, first: str, last: str, calendar: Calendar, problems: Problems
) -> tuple[Floats, Floats]:
    """Return two columns that bound a time window, in working minutes."""
    opens, closes = rows[first], rows[last]
    spell = calendar.spell if calendar.start else "{:g}".format
    if calendar.start:
        # A window that closes at an earlier time of day than it opens runs past midnight.
        times = rows.clock_times.get(first, {}), rows.clock_times.get(last, {})
        pairs = ((row, time, times[1].get(row)) for row, time in times[0].items())
        if nightly := [
            r for r, a, b in pairs if b and not (a.day or b.day) and b.minute < a.minute
        ]:
            where = listed(rows["id"][nightly], 4)
            problems.note(f"For {where}, the time from {first} to {last} passes midnight.")
    problems.cells(
        rows.origin,
        last,
        closes < opens,
        lambda row: f"{spell(closes[row])} is before {first}, {spell(opens[row])}",
    )
    idle = (opens <= closes) & (calendar.real(calendar.working(opens), True) > closes + 1e-6)
    problems.cells(rows.origin, last, idle, f"leaves no working hours after {first}")
    return calendar.working(opens), calendar.working(closes)
