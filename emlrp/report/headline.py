"""The main facts of a plan in a planner's words, shared by every format."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from emlrp.checker import Verdict
from emlrp.checker.exposure import exposure_of
from emlrp.checker.ledger import Trip
from emlrp.checker.shortage import Advice
from emlrp.plan import Unmet
from emlrp.report import people
from emlrp.result import Result
from emlrp.wording import counted, duration, listed, number, share

_STATUS = {
    "optimal": "optimal, proved by",
    "feasible": "feasible, found by",
    "infeasible": "infeasible (no plan exists), proved by",
    "unknown": "unknown: nothing was found by",
}
_STOPS = {
    "time_limit": "stopped at the time limit",
    "iterations": "stopped at the iteration limit",
    "no_improvement": "stopped when it no longer improved",
    "interrupt": "interrupted",
}


class Fact(NamedTuple):
    label: str
    value: str
    detail: str = ""


def status_line(result: Result) -> str:
    if result.stopped_by == "checked":
        return "feasible: checked against every rule, not optimised"
    line = f"{_STATUS[result.status]} {result.solver} in {result.seconds:.1f} s"
    if result.stopped_by in _STOPS:
        line += f", {_STOPS[result.stopped_by]}"
    if result.status == "feasible" and result.gap is not None:
        return f"{line}; at most {np.ceil(result.gap * 1e4) / 100:g}% from the optimum"
    if result.status != "optimal" and result.bound is not None:
        return f"{line}; the bound is {number(result.bound)}"
    return line


def facts(verdict: Verdict) -> list[Fact]:
    ledger, instance = verdict.ledger, verdict.instance
    parts = ", ".join(f"{part} {number(cost)}" for part, cost in verdict.costs.items() if cost)
    kinds = Counter(instance.vehicles.ids[trips[0].row] for trips in ledger.vehicles.values())
    fleet = listed(f"{count:,} {kind}" for kind, count in kinds.items())
    driven = (
        f"{counted(len(ledger.trips), 'trip')}, {number(sum(t.distance for t in ledger.trips))} km"
    )
    opened = np.flatnonzero(ledger.open)
    return [
        Fact(
            "Open depots",
            f"{len(opened):,} of {len(instance.depots):,}",
            listed(instance.depots.names[depot] for depot in opened),
        ),
        Fact("Cost", number(verdict.cost), parts),
        Fact(
            "Last arrival",
            instance.calendar.spell(verdict.latest) if ledger.trips else duration(0),
            f"total arrival time {number(verdict.total_arrival)} min",
        ),
        *_need_met(verdict),
        Fact("Vehicles", f"{len(ledger.vehicles):,}", f"{fleet}; {driven}" if fleet else ""),
        *_route_risk(verdict),
    ]


def ending(verdict: Verdict, trip: Trip) -> str:
    """Return where a trip ends, as in `ends at East`, or nothing if it returns to its depot."""
    if trip.end == trip.depot or trip.begun:
        return ""
    return (
        "ends there" if trip.end is None else f"ends at {verdict.instance.depots.names[trip.end]}"
    )


def finish(verdict: Verdict, trip: Trip) -> str:
    """Return when and where a trip in real minutes ends, as in `back at 17:30`."""
    time = verdict.instance.calendar.spell(trip.back)
    if not ending(verdict, trip):
        fate = {"broken": "broke down", "stranded": "cut off"}.get(
            getattr(trip, "fate", ""), "back"
        )
        return f"{fate} at {time}"
    if trip.end is None:
        return f"done at its last stop at {time}"
    return f"reaches {verdict.instance.depots.names[trip.end]} at {time}"


def _route_risk(verdict: Verdict) -> list[Fact]:
    instance, trips = verdict.instance, verdict.ledger.trips
    if instance.roads is None or not instance.roads.risk.any() or not trips:
        return []
    each = [exposure_of(verdict.ledger.instance, trip) for trip in trips]
    worst = int(np.argmax([exposure.hazard for exposure in each]))
    most = counted(max(exposure.segments for exposure in each), "road segment")
    detail = f"on {trips[worst].label}; up to {most} a trip"
    return [Fact("Highest route risk", share(each[worst].risk), detail)]


def _need_met(verdict: Verdict) -> list[Fact]:
    demand, unmet = verdict.instance.sites.demand, verdict.ledger.unmet
    needy, short = int(demand.any(axis=1).sum()), int(unmet.any(axis=1).sum())
    detail = f"{needy - short:,} of {counted(needy, 'site')} in full"
    if not short:
        return [Fact("Need met", share(1), detail)]
    if unserved := verdict.sites_with_nothing:
        detail += f", {unserved:,} with nothing"
    return [
        Fact("Need met", share(min(people.overall_fill(verdict), 0.999)), detail),
        Fact("Deprivation", number(verdict.deprivation), "0 if every need is met, 1 if none is"),
    ]


def shortage_by_reason(verdict: Verdict) -> dict[str, dict[str, list[Unmet]]]:
    """Return the unmet lines by reason and then site, those that add most deprivation first."""
    sites, losses = verdict.instance.sites, verdict.shortage.losses.sum(axis=1)
    reasons: dict[str, dict[str, list[Unmet]]] = {}
    for line in sorted(verdict.unmet, key=lambda line: -losses[sites.index[line.site]]):
        reasons.setdefault(line.reason, {}).setdefault(line.site, []).append(line)
    return reasons


def lacking(verdict: Verdict, lines: list[Unmet]) -> str:
    """One site's name, with what it lacks."""
    sites = verdict.instance.sites
    site = sites.names[sites.index[lines[0].site]]
    return f"{site} ({', '.join(f'{number(line.quantity)} {line.item}' for line in lines)})"


def percent(fraction: float) -> str:
    """Return a gain to a tenth of a percent. It is rounded down, so that its plan attains it."""
    tenths = math.floor(fraction * 1000 + 1e-9)
    return "under 0.1%" if fraction > 0 and not tenths else f"{tenths / 10:g}%"


def effect(advice: Advice) -> str:
    """Return what a remedy was found to do."""
    if advice.share is None:
        return "not tried"
    return f"removes {percent(advice.share)} of the deprivation"


def remedies(advice: Sequence[Advice]) -> list[str]:
    return [f"{each.remedy} ({effect(each)})" for each in advice]
