"""Keeps only those of a search's changes that pay."""

import math
from collections.abc import Callable

from emlrp.checker import Verdict
from emlrp.plan import Plan, Route

Days = dict[str, list[Route]]  # by vehicle
_FAIRER = 0.005  # the gain in fair shares, as a fill rate, that is worth one change


def restrained(
    old: Plan,
    new: Plan,
    judge: Callable[[Plan], Verdict],
    change_cost: float,
    hurried: Callable[[], object],
) -> Plan:
    """Undo each group of changes that does not pay. `new` passes the check."""
    before, days = _days(old), _days(new)
    plan, best = new, judge(new)
    for group in _groups(before, days):
        if hurried():
            break
        undone = days | {vehicle: before.get(vehicle, []) for vehicle in group}
        verdict = judge(plainer := _plan(undone, old, new))
        changes = _changes(before, days) - _changes(before, undone)
        if not _pays(best, verdict, changes, change_cost):
            plan, best, days = plainer, verdict, undone
    return plan if _pays(best, judge(old), _changes(before, days), change_cost) else old


def _pays(changed: Verdict, plain: Verdict, changes: int, change_cost: float) -> bool:
    if not plain.ok:
        return True
    if not math.isclose(changed.unmet_weight, plain.unmet_weight, rel_tol=1e-6, abs_tol=1e-9):
        return changed.unmet_weight < plain.unmet_weight
    fairer = plain.standing.unfairness - changed.standing.unfairness
    if fairer < -1e-9 or fairer > 1e-9 + _FAIRER * changes * (change_cost > 0):
        return fairer > 0
    return plain.objective - changed.objective > changes * change_cost + 1e-9 * plain.objective


def _days(plan: Plan) -> Days:
    days: Days = {}
    for route in plan.routes:
        days.setdefault(route.vehicle, []).append(route)
    return days


def _plan(days: Days, old: Plan, new: Plan) -> Plan:
    """A depot that only the undone trips used closes again."""
    routes = tuple(route for trips in days.values() for route in trips)
    used, served = ({route.depot for route in each} for each in (routes, new.routes))
    opened = [d for d in new.open if d in old.open or d not in served]
    return Plan((*dict.fromkeys([*opened, *used]),), routes)


def _sites(trips: list[Route]) -> set[str]:
    return {stop.site for trip in trips for stop in trip.stops}


def _changed(before: Days, days: Days) -> list[str]:
    return [name for name in before | days if before.get(name, []) != days.get(name, [])]


def _changes(before: Days, days: Days) -> int:
    """One for each driver who gets new orders, and one for each site that another takes over."""
    planned = set().union(*map(_sites, before.values()))
    return sum(
        1 + len((_sites(days.get(name, [])) - _sites(before.get(name, []))) & planned)
        for name in _changed(before, days)
    )


def _groups(before: Days, days: Days) -> list[set[str]]:
    """Changed vehicles, joined where they share a site in either plan."""
    groups: list[tuple[set[str], set[str]]] = []
    for name in _changed(before, days):
        vehicles, sites = {name}, _sites(before.get(name, [])) | _sites(days.get(name, []))
        for other in [group for group in groups if group[1] & sites]:
            groups.remove(other)
            vehicles, sites = vehicles | other[0], sites | other[1]
        groups.append((vehicles, sites))
    return [vehicles for vehicles, _ in groups]
