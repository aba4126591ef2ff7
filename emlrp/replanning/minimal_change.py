"""Decides which changes to the old plan are worth new orders.

Every plan here is one for the residual case. Changes are counted from the repaired plan, in which
each vehicle carries on as far as it can.
"""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from emlrp.checker import Verdict
from emlrp.instance.goals import Loss
from emlrp.instance.parts import PICKUP, Floats
from emlrp.plan import Plan, Route, Stop
from emlrp.tolerances import TIE

Days = dict[str, list[Route]]  # by vehicle
# The share of the shortage that one driver's new orders must remove. PROMISE_SHARE is of the
# repaired plan's shortage, and the others are of what would remain without those orders.
SMALL_SHARE = 0.001  # up to 100 sites, and less in proportion above that
PROMISE_SHARE = 0.02  # if the events do not touch the driver, who drops or cuts a delivery
SPREAD_SHARE = 0.1  # for each driver beyond `most_drivers`
_FAIRER = 0.005  # the gain in fair shares, as a fill rate, that is worth one change


class Disruption(NamedTuple):
    """How far a plan is from the repaired plan."""

    changes: int  # drivers with new orders, and sites that pass to another vehicle
    broken_promises: list[str]  # untouched vehicles that drop or cut a delivery
    too_many: bool  # more drivers change than `most_drivers` allows
    shortage_factor: float  # the most of a loss that may remain, apart from broken promises


@dataclass(frozen=True, eq=False)
class ChangeRule:
    old: Verdict  # the plan before the events
    repaired: Plan
    judge: Callable[[Plan], Verdict]  # checks the whole day
    touched: set[str]  # the vehicles whose trips or times the events alter
    change_cost: float  # 0 accepts every improvement
    most_drivers: float  # the other drivers that may change without SPREAD_SHARE
    opportunity: bool  # the events allow trips that were impossible or slower before

    @cached_property
    def carried_on(self) -> Verdict:
        return self.judge(self.repaired)

    def harm(self, verdict: Verdict, goal: str = "deprivation") -> Floats:
        """Return, by site, how much of a plan's loss is due to the events.

        It includes what the old plan's lost deliveries were worth, since their goods or their
        vehicle's time may now serve others.
        """
        then, known = _losses(self.old)[goal], len(self.old.ledger.met)
        before = then.each(self.old.ledger.met)
        each = _losses(verdict)[goal].each(verdict.ledger.met)
        each[:known] = np.maximum(each[:known], then.each(verdict.ledger.received[:known])) - before
        return np.maximum(each, 0).sum(axis=1)

    def matters(self) -> bool:
        """Return whether the events could justify new orders for a driver they do not touch."""
        verdict = self.carried_on
        return self.opportunity or any(
            self.harm(verdict, goal).sum() > self._small * loss.value(verdict.ledger.met) + 1e-12
            for goal, loss in _losses(verdict).items()
        )

    def worthwhile(self, current: Plan, found: Plan, hurried: Callable[[], object]) -> Plan:
        """Return `found` less the changes that do not pay, or `current` if the rest do not pay.

        `found` is valid. Changes are undone for groups of vehicles, and then for each alone.
        """
        before, days, plan, best = _days(current), _days(found), found, self.judge(found)
        groups = _groups(before, days)
        alone = [{name} for group in groups if len(group) > 1 for name in sorted(group)]
        for group in (*groups, *alone):
            undone = days | {vehicle: before.get(vehicle, []) for vehicle in group}
            if _changed(days, undone) and not hurried():
                verdict = self.judge(plainer := _plan(undone, current, found))
                if not self._pays(best, plan, verdict, plainer):
                    plan, best, days = plainer, verdict, undone
        return plan if self._pays(best, plan, self.judge(current), current) else current

    def disruption(self, plan: Plan) -> Disruption:
        before, days = _days(self.repaired), _days(plan)
        changed, planned = _changed(before, days), set().union(*map(_sites, before.values()))
        taken = sum(
            len((_sites(days.get(name, [])) - _sites(before.get(name, []))) & planned)
            for name in changed
        )
        others = [name for name in changed if name not in self.touched]
        broken = [name for name in others if _cuts(before.get(name, []), days.get(name, []))]
        factor = (1 - self._small) ** len(changed)
        factor *= (1 - SPREAD_SHARE) ** (beyond := max(0, len(others) - self.most_drivers))
        return Disruption(len(changed) + taken, broken, beyond > 0, factor)

    @property
    def _small(self) -> float:
        return SMALL_SHARE * min(1, 100 / len(self.old.ledger.met)) * bool(self.change_cost)

    def _pays(self, changed: Verdict, plan: Plan, plain: Verdict, plainer: Plan) -> bool:
        """Return whether `plan` is worth its further changes, compared with `plainer`."""
        if not plain.ok:
            return True
        more, less = self.disruption(plan), self.disruption(plainer)
        broken = len(more.broken_promises) - len(less.broken_promises)

        def enough(goal: str, before: float, after: float) -> bool:
            """Return whether a gain justifies the changes. It counts up to the events' harm."""
            needed = before * (1 - more.shortage_factor / less.shortage_factor)
            loss, first = _losses(plain)[goal], self.carried_on
            needed += PROMISE_SHARE * broken * loss.value(first.ledger.met)
            harms = [] if self.opportunity else [self.harm(v, goal).sum() for v in (plain, first)]
            return before > after and (
                not self.change_cost or min([before - after, *harms]) >= needed
            )

        for goal in ("below_min_share", "shortage"):
            after, before = getattr(changed.standing, goal), getattr(plain.standing, goal)
            differs = not math.isclose(after, before, rel_tol=TIE, abs_tol=1e-12)
            if differs and (after > before or enough(goal, before, after)):
                return after < before
        # A saving alone does not pay for these, but one that comes from priced shortage may.
        upsets = self.change_cost and (broken > 0 or more.too_many > less.too_many)
        if upsets and not enough("deprivation", plain.deprivation, changed.deprivation):
            return False
        changes = more.changes - less.changes
        fairer = plain.standing.unfairness - changed.standing.unfairness
        if fairer < -TIE or fairer > TIE + _FAIRER * max(0, changes) * bool(self.change_cost):
            return fairer > 0
        saving = plain.objective - changed.objective
        return saving > changes * self.change_cost + TIE * plain.objective


def _losses(verdict: Verdict) -> dict[str, Loss]:
    goals = verdict.instance.goals
    return goals.ranked(~verdict.priced) | {"deprivation": goals.deprivation}


def _days(plan: Plan) -> Days:
    days: Days = {}
    for route in plan.routes:
        days.setdefault(route.vehicle, []).append(route)
    return days


def _plan(days: Days, old: Plan, new: Plan) -> Plan:
    """Return the plan with these trips. A depot that only undone trips used closes again."""
    routes = tuple(route for trips in days.values() for route in trips)
    used, served = ([route.depot for route in each] for each in (routes, new.routes))
    opened = [d for d in new.open if d in old.open or d not in served]
    return Plan((*dict.fromkeys([*opened, *used]),), routes)


def _sites(trips: list[Route]) -> set[str]:
    return {stop.site for trip in trips for stop in trip.stops}


def _cuts(promised: list[Route], trips: list[Route]) -> bool:
    """Return whether the trips bring some site less of an item than was promised."""
    owed: dict[tuple[str, str], float] = defaultdict(float)
    for sign, routes in ((1 - TIE, promised), (-1, trips)):
        for stop in (stop for route in routes for stop in route.stops):
            for item, quantity in (*stop.delivered.items(), (PICKUP, stop.collected)):
                owed[stop.site, item] += sign * quantity
    return any(quantity > 0 for quantity in owed.values())


def _changed(before: Days, days: Days) -> list[str]:
    """Return the vehicles whose depots, stops or quantities differ."""

    def work(trips: list[Route]) -> list[tuple[str, tuple[Stop, ...]]]:
        return [(trip.depot, trip.stops) for trip in trips]

    return [n for n in before | days if work(before.get(n, [])) != work(days.get(n, []))]


def _groups(before: Days, days: Days) -> list[set[str]]:
    """Return the changed vehicles, joined where they share a site in either plan."""
    groups: list[tuple[set[str], set[str]]] = []
    for name in _changed(before, days):
        vehicles, sites = {name}, _sites(before.get(name, [])) | _sites(days.get(name, []))
        for other in [group for group in groups if group[1] & sites]:
            groups.remove(other)
            vehicles, sites = vehicles | other[0], sites | other[1]
        groups.append((vehicles, sites))
    return [vehicles for vehicles, _ in groups]
