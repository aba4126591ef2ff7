"""Reads the calendar from a case's settings, and its moments as working minutes."""

from emlrp.instance.calendar import Calendar, ClockTime, working_periods
from emlrp.instance.parts import Floats
from emlrp.instance.problems import Problems, quoted
from emlrp.instance.rows import Rows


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
    problems.cells(
        rows.origin,
        last,
        closes < opens,
        lambda row: f"{closes[row]:g} is before {first}, {opens[row]:g}",
    )
    idle = (opens <= closes) & (calendar.real(calendar.working(opens), True) > closes + 1e-6)
    problems.cells(rows.origin, last, idle, f"leaves no working hours after {first}")
    return calendar.working(opens), calendar.working(closes)
