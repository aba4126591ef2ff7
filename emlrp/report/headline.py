"""The main facts of a plan in a planner's words, shared by every format."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from emlrp.checker import Verdict
from emlrp.checker.exposure import exposure_of
from emlrp.plan import Unmet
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
            duration(verdict.latest),
            f"total arrival time {number(verdict.total_arrival)} min",
        ),
        _need_met(verdict),
        Fact("Vehicles", f"{len(ledger.vehicles):,}", f"{fleet}; {driven}" if fleet else ""),
        *_route_risk(verdict),
    ]


def _route_risk(verdict: Verdict) -> list[Fact]:
    instance, trips = verdict.instance, verdict.ledger.trips
    if instance.roads is None or not instance.roads.risk.any() or not trips:
        return []
    each = [exposure_of(verdict.ledger.instance, trip) for trip in trips]
    worst = int(np.argmax([exposure.hazard for exposure in each]))
    most = counted(max(exposure.segments for exposure in each), "road segment")
    detail = f"on {trips[worst].label}; up to {most} a trip"
    return [Fact("Highest route risk", share(each[worst].risk), detail)]


def _need_met(verdict: Verdict) -> Fact:
    demand, unmet = verdict.instance.sites.demand, verdict.ledger.unmet
    weight = verdict.instance.items.weight
    weight = weight if (demand @ weight).any() else np.ones_like(weight)
    met = 1 - (unmet @ weight).sum() / (demand @ weight).sum() if unmet.any() else 1.0
    needy, short = int(demand.any(axis=1).sum()), int(unmet.any(axis=1).sum())
    detail = f"{needy - short:,} of {counted(needy, 'site')} in full"
    if unserved := int((demand.any(axis=1) & ~verdict.ledger.received.any(axis=1)).sum()):
        detail += f", {unserved:,} with nothing"
    return Fact("Need met", share(min(met, 0.999) if short else met), detail)


def shortage_by_reason(verdict: Verdict) -> dict[str, dict[str, list[Unmet]]]:
    """Reason, then site, with the gravest of each first."""
    sites, items = verdict.instance.sites, verdict.instance.items

    def gravity(line: Unmet) -> float:
        priority = sites.priority[sites.index[line.site]]
        return line.quantity * items.weight[items.index[line.item]] * priority

    reasons: dict[str, dict[str, list[Unmet]]] = {}
    for line in sorted(verdict.unmet, key=gravity, reverse=True):
        reasons.setdefault(line.reason, {}).setdefault(line.site, []).append(line)
    return reasons


def lacking(verdict: Verdict, lines: list[Unmet]) -> str:
    """One site's name, with what it lacks."""
    sites = verdict.instance.sites
    site = sites.names[sites.index[lines[0].site]]
    return f"{site} ({', '.join(f'{number(line.quantity)} {line.item}' for line in lines)})"


def remedies(verdict: Verdict) -> list[str]:
    return [f"{words} ({share(x)} of the shortage)" for words, x in verdict.shortage.remedies]
