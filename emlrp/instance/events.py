"""Reads and checks a table of things that happen during the day."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from emlrp.instance.calendar import DAY, Calendar
from emlrp.instance.cells import texts
from emlrp.instance.headers import column_named, squeeze
from emlrp.instance.instance import Instance
from emlrp.instance.moments import in_minutes
from emlrp.instance.network.closures import LOCATORS, locates, roads_hit
from emlrp.instance.network.roads import Roads
from emlrp.instance.parse import parse
from emlrp.instance.parts import Vehicles
from emlrp.instance.problems import Problems, quoted
from emlrp.instance.rows import Rows, any_case
from emlrp.instance.sheet import Sheet
from emlrp.wording import amount_of, duration, listed, number

_ROAD = (*LOCATORS, "mode")
_NEED = ("item", "quantity", "people", "priority", "latest", "day")
_NEW = ("name", "x", "y", "lat", "lon", "node", "service_time", "earliest", "vehicles")
# The columns that each kind of event needs, and those that it may have.
KINDS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "road_closed": ((), _ROAD),
    "road_slowed": (("slowdown",), _ROAD),
    "road_reopened": ((), (*_ROAD, "slowdown")),
    "depot_failed": (("depot",), ()),
    "vehicle_broken": (("vehicle",), ()),
    "vehicle_late": (("vehicle", "delay"), ()),
    "demand_changed": (("site",), (*_NEED, "name")),
    "site_added": (("site",), (*_NEED, *_NEW)),
    "delivery_made": (("site", "quantity"), ("item", "day", "name")),
    "stock_counted": (("depot", "quantity"), ("item",)),
}
_SPELLINGS = {  # of the words without spaces or punctuation
    "road_closed": "(road|bridge)?(close[sd]?|closure|blocked)(road)?|道路(中断|中斷|关闭|關閉)",
    "road_slowed": "(road)?slow(s|ed|down)?(road)?|道路(缓行|緩行)",
    "road_reopened": "(road|bridge)(re)?open(s|ed)?|reopen(s|ed)?(road)?|道路(恢复|恢復)",
    "depot_failed": "depot(fail(s|ed|ure)?|close[sd]|down|lost)|(仓库|倉庫)(失效|关闭|關閉)",
    "vehicle_broken": "(vehicle|truck)?br(oke|oken|eaks?)(down)?|(车辆|車輛)故障",
    "vehicle_late": "(vehicle|truck)?(is)?(late|delay(ed)?)(vehicle)?|(车辆|車輛)(延误|延誤)",
    "demand_changed": "(new)?demand(change[sd]?)?|需求(变化|變化)",
    "site_added": "site(added|appear(s|ed))|(new|add)site|新增(需求|受灾|受災)(点|點)",
    "delivery_made": "deliver(y|ies)(as)?(made|reported)?|delivered|received|已(送达|送達)",
    "stock_counted": "stock(count(ed)?|take)|(库存|庫存)(盘点|盤點)",
}


def event_rows(
    events: Any,
    problems: Problems,
    source: str = "events",
    calendar: Calendar | None = None,
    at: float = 0.0,
) -> Rows:
    """Read events from records, a frame or a sheet. Unknown kinds of event become blank.

    Clock times become minutes. One with no day is on the same day of the operation as `at`.
    """
    sheet = Sheet.of(source, events)
    if not len(sheet):
        return Rows.none("events")
    rows = parse({"events": _ids_placed(sheet)}, problems)["events"]
    if "event" not in rows.columns:
        problems.raise_any()
    rows = in_minutes(rows, calendar or Calendar(), problems, at // DAY * DAY)
    rows, words = replace(rows, clock_times={}), rows["event"]
    kinds = np.array([_kind(word) for word in words], object)
    choices = listed(KINDS).replace(" and ", " or ")
    problems.cells(
        rows.origin, "event", kinds == "", lambda r: f"{quoted(words[r])} is not one of {choices}"
    )
    for kind, (needed, optional) in KINDS.items():
        for column in needed:
            absent = (kinds == kind) & ~rows.given(column)
            problems.cells(rows.origin, column, absent, f"is missing, and {kind} needs it")
        for column in sorted(rows.columns.keys() - {"event", "at", "note", *needed, *optional}):
            stray = (kinds == kind) & rows.given(column)
            problems.cells(rows.origin, column, stray, f"means nothing for {kind}; leave it blank")
    nowhere = np.array([kind.startswith("road_") for kind in kinds]) & ~locates(rows)
    problems.cells(
        rows.origin, "road", nowhere, "is missing; give road, a point, an area, or from and to"
    )
    for column, other in (("from", "to"), ("to", "from")):
        problems.cells(rows.origin, column, rows.given(other) & ~rows.given(column), "is missing")
    return rows.with_column("event", kinds)


def _ids_placed(sheet: Sheet) -> Sheet:
    """Turn a column `id` into `depot`, `vehicle` or `site`, according to each row's event."""
    columns = {(column_named("events", h) or [squeeze(h)])[0]: cells for h, cells in sheet.columns}
    if not {"id", "event"} <= columns.keys():
        return sheet
    about = np.array(
        ["".join(KINDS.get(_kind(word), [()])[0][:1]) for word in texts(columns["event"])]
    )
    placed = [
        (subject, np.where(about == subject, texts(columns["id"]), ""))
        for subject in ("depot", "vehicle", "site")
        if subject not in columns and subject in about
    ]
    kept = [column for column in sheet.columns if squeeze(column[0]) != "id"]
    return replace(sheet, columns=[*kept, *placed]) if placed else sheet


def refuse_daily_events(rows: Rows, problems: Problems) -> None:
    """Report the events and columns that only a case with several days can take."""
    cause = "needs a case with the setting days, which may be 1"
    daily = np.isin(rows["event"], ("delivery_made", "stock_counted"))
    problems.cells(rows.origin, "event", daily, cause)
    problems.cells(rows.origin, "day", rows.given("day") & ~daily, cause)
    if daily.any():
        problems.raise_any()


def refuse_later(rows: Rows, at: float, calendar: Calendar, problems: Problems) -> None:
    """Add a problem for each event that happens after the minute `at`."""
    later = rows.given("at") & (rows["at"] > at)
    cause = f"is after {calendar.name(at)}, which is being replanned; replan again at that time"
    problems.cells(rows.origin, "at", later, cause)


def _kind(word: str) -> str:
    return next((k for k, spelt in _SPELLINGS.items() if re.fullmatch(spelt, squeeze(word))), "")


def vehicles_named(
    instance: Instance, rows: Rows, planned: Collection[str], problems: Problems
) -> list[str]:
    """Return each row's vehicle as plans call it; blank where the row names none."""
    names, faults = [""] * len(rows), {}
    for row in np.flatnonzero(rows.given("vehicle")).tolist():
        try:
            names[row] = vehicle_named(instance.vehicles, rows["vehicle"][row], planned)
        except LookupError as error:
            faults[row] = str(error)
    faulty = np.isin(np.arange(len(rows)), list(faults))
    problems.cells(rows.origin, "vehicle", faulty, faults.__getitem__)
    return names


def vehicle_named(fleet: Vehicles, text: str, planned: Collection[str], spare: bool = True) -> str:
    """Return the plan's name for a vehicle, which may be an unused one if `spare`.

    Raises:
        LookupError: if the text names no such vehicle.
    """
    alike = [name for name in planned if squeeze(name) == squeeze(text)]
    if text in planned or len(alike) == 1:
        return text if text in planned else alike[0]
    kinds = any_case(fleet.index)
    if (row := kinds.get(text.casefold(), -1)) >= 0 and fleet.count[row] == 1:
        name = next((n for n in planned if fleet.row_of(n) == row), fleet.name(row, 1))
        if spare or name in planned:
            return name
    if spare and (numbered := re.fullmatch(r"(.+?)[\s_#-]*(\d{1,9})", text)):
        row = kinds.get(numbered[1].casefold(), -1)
        if row >= 0 and 1 <= int(numbered[2]) <= fleet.count[row] < np.inf:
            return fleet.name(row, int(numbered[2]))
    raise LookupError(f"{quoted(text)} is not a vehicle of the plan ({listed(planned, 6)})")


def described(event: dict[str, Any], calendar: Calendar, roads: Roads | None) -> str:
    """Describe an event in a sentence, with the roads that a point or an area hits."""
    if calendar.start and isinstance(event.get("latest"), int | float):
        event = event | {"latest": calendar.spell(event["latest"])}
    road = roads_hit(event, roads) if event["event"].startswith("road_") else ""
    slower = f"takes {number(event.get('slowdown', 1))} times its usual time"
    goods = number(quantity) if (quantity := event.get("quantity", 0)) else "nothing"
    goods = amount_of(quantity, event["item"]) if "item" in event else goods
    sentences = {
        "road_closed": f"{road} closes",
        "road_slowed": f"{road} {slower}",
        "road_reopened": f"{road} reopens" + f", and {slower}" * ("slowdown" in event),
        "depot_failed": f"Depot {event.get('depot')} fails",
        "vehicle_broken": f"{event.get('vehicle')} breaks down",
        "vehicle_late": f"{event.get('vehicle')} is {duration(event.get('delay', 0))} late",
        "demand_changed": f"{event.get('site')} now has {_needs(event)}",
        "site_added": f"{event.get('site')} appears, with {_needs(event)}",
        "delivery_made": f"{event.get('site')} got {goods}",
        "stock_counted": f"{event.get('depot')} has {goods} in stock",
    }
    day = f" on day {number(event['day'])}" if "day" in event else ""
    return sentences[event["event"]] + day + (f" ({event['note']})" if "note" in event else "")


def _needs(event: dict[str, Any]) -> str:
    words = {
        "people": "{} people",
        "quantity": "a demand of {}" + " {item}" * ("item" in event),
        "priority": "priority {}",
        "latest": "the deadline {}",
    }
    given = {k: v if isinstance(v, str) else number(v) for k, v in event.items() if k in words}
    return listed(words[key].format(text, item=event.get("item")) for key, text in given.items())
