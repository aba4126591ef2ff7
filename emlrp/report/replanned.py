"""What a replanned day adds to each format: its events, its changes and its history."""

from typing import Any

from emlrp.checker import Verdict
from emlrp.instance.events import described
from emlrp.plan import Revision
from emlrp.replanning.changes import Instruction, changes_of, orders_of
from emlrp.report.tables import Table
from emlrp.wording import listed

NO_CHANGE = "The plan stays as it was."


def event_lines(verdict: Verdict) -> list[str]:
    calendar = verdict.instance.calendar
    return [
        f"At {calendar.spell(revision.at)}: {described(event, calendar, verdict.instance.roads)}."
        for revision in verdict.ledger.revisions
        for event in revision.events
    ]


def change_rows(verdict: Verdict) -> list[list[str]]:
    """Return each change as [kind, name, text]: depots, then vehicles, then sites."""
    tables = {"site": verdict.instance.sites, "depot": verdict.instance.depots}
    return [
        [kind, tables[kind].names[tables[kind].index[name]] if kind in tables else name, text]
        for kind, name, text in changes_of(verdict.ledger)
    ]


def present_minute(verdict: Verdict) -> float | None:
    """Return the minute of the last replan, by which a stop is done, or None if there is none."""
    return verdict.ledger.revisions[-1].at if verdict.ledger.revisions else None


def breakdowns(verdict: Verdict) -> dict[str, float]:
    """Return the minute at which each broken vehicle broke down."""
    return {
        event["vehicle"]: revision.at
        for revision in reversed(verdict.ledger.revisions)
        for event in revision.events
        if event["event"] == "vehicle_broken"
    }


def order_text(line: Instruction) -> str:
    """Return one line of a driver's orders as a phrase, without its time."""
    text = {
        "load": f"Load {line.goods} at {line.place}" if line.goods else f"Start from {line.place}",
        "collect": f"Collect {line.goods} from {line.place}",
        "deliver": f"Deliver {line.goods} to {line.place}",
        "unload": f"Unload {line.goods} at {line.place}",
        "return": f"Back at {line.place}",
    }[line.action]
    return text + f" ({line.remark})" * bool(line.remark)


def order_lines(verdict: Verdict, most: int) -> list[list[str]]:
    """Return a paragraph for each driver with new orders, as long as `most` lines allow."""
    blocks: list[list[str]] = []
    orders = [each for each in orders_of(verdict.ledger) if each.new]
    for shown, each in enumerate(orders):
        block = [f"New orders for {each.vehicle}", *_timetable(verdict, each.new)]
        was = [
            f"{line.place} ({line.goods})"
            for line in each.old
            if line.action in ("deliver", "collect")
        ]
        block += [f"  The old orders were: {listed(was, 6)}"] * bool(was)
        if shown and (most := most - len(blocks[-1])) < len(block):
            rest = listed(each.vehicle for each in orders[shown:])
            return [*blocks, [f"The orders of {rest} are in the brief and the workbook."]]
        blocks.append(block)
    return blocks


def _timetable(verdict: Verdict, lines: list[Instruction]) -> list[str]:
    times = [verdict.instance.calendar.spell(line.minute) for line in lines]
    width, digits = max(map(len, times)), len(str(lines[-1].trip))
    return [
        f"  Trip {line.trip:<{digits}}  {time:>{width}}  {order_text(line)}"
        for line, time in zip(lines, times)
    ]


def order_table(verdict: Verdict, old: bool = False) -> Table:
    """Return the new or the old orders of the drivers whose orders change."""
    rows = [
        [each.vehicle, line.trip, verdict.instance.calendar.spell(line.minute), order_text(line)]
        for each in orders_of(verdict.ledger)
        for line in (each.old if old else each.new)
    ]
    return Table(["vehicle", "trip", "when", "order"], rows)


def replan_record(verdict: Verdict) -> dict[str, Any]:
    if not verdict.ledger.revisions:
        return {}
    changes = [change._asdict() for change in changes_of(verdict.ledger)]
    orders = [
        {"vehicle": each.vehicle, "new": [line._asdict() for line in each.new]}
        | {"old": [line._asdict() for line in each.old]}
        for each in orders_of(verdict.ledger)
    ]
    revisions = list(map(revision_record, verdict.ledger.revisions))
    return {"changes": changes, "orders": orders, "revisions": revisions}


def revision_record(revision: Revision) -> dict[str, Any]:
    """Return a revision's decisions as JSON values. The checker works out the rest."""
    routes = [
        {
            "vehicle": route.vehicle,
            "depot": route.depot,
            "departure": route.departure,
            "stops": [
                ({"site": s.site} if s.depot is None else {"depot": s.depot})
                | {"delivered": dict(s.delivered)}
                | ({"collected": s.collected} if s.collected else {})
                for s in route.stops
            ],
        }
        | ({"end": route.end} if route.end else {})
        | ({"day": route.day} if route.day else {})
        for route in revision.routes
    ]
    lists = {name: list(getattr(revision, name)) for name in ("events", "recalled", "open")}
    return {"at": revision.at, **lists, "routes": routes}
