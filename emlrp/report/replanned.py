"""What a replanned day adds to each format: its events, its changes and its history."""

from typing import Any

from emlrp.checker import Verdict
from emlrp.instance.events import described
from emlrp.plan import Revision
from emlrp.replanning.changes import changes_of
from emlrp.wording import duration

NO_CHANGE = "The plan stays as it was."


def event_lines(verdict: Verdict) -> list[str]:
    return [
        f"At {duration(revision.at)}: {described(event)}."
        for revision in verdict.ledger.revisions
        for event in revision.events
    ]


def change_rows(verdict: Verdict) -> list[list[str]]:
    """The kind, the name and the change. Depots come first, then vehicles, then sites."""
    tables = {"site": verdict.instance.sites, "depot": verdict.instance.depots}
    return [
        [kind, tables[kind].names[tables[kind].index[name]] if kind in tables else name, text]
        for kind, name, text in changes_of(verdict.ledger)
    ]


def replan_record(verdict: Verdict) -> dict[str, Any]:
    if not verdict.ledger.revisions:
        return {}
    changes = [change._asdict() for change in changes_of(verdict.ledger)]
    return {"changes": changes, "revisions": list(map(revision_record, verdict.ledger.revisions))}


def revision_record(revision: Revision) -> dict[str, Any]:
    """Decisions only, since the checker works out the rest."""
    routes = [
        {
            "vehicle": route.vehicle,
            "depot": route.depot,
            "stops": [{"site": s.site, "delivered": dict(s.delivered)} for s in route.stops],
        }
        for route in revision.routes
    ]
    lists = {name: list(getattr(revision, name)) for name in ("events", "recalled", "open")}
    return {"at": revision.at, **lists, "routes": routes}
