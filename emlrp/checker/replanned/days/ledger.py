"""The ledger of a replanned operation: the trips begun by its last replan, and later ones."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from emlrp.checker.days.ledger import DailyLedger, Dispatcher, Planned, empty_ledger, read_plan
from emlrp.checker.days.rules import broken_daily_rules
from emlrp.checker.ledger import Violation, exceeds
from emlrp.checker.replanned.days.history import BegunTrip, moved_on, until
from emlrp.checker.replanned.days.situation import (
    DailySituation,
    daily_situation_at,
    initial_daily_situation,
)
from emlrp.checker.replanned.ledger import replayed
from emlrp.errors import Refused
from emlrp.instance import Instance
from emlrp.instance.parts import HOME, Bools
from emlrp.plan import Plan, Revision
from emlrp.uncertainty import Budget, Uncertainty


@dataclass(eq=False, kw_only=True)
class ReplannedDailyLedger(DailyLedger):
    situation: DailySituation

    @property
    def failed(self) -> Bools:
        return self.open & self.situation.failed

    def home(self, vehicle: str) -> int:
        """Return the depot that a vehicle began at, or -1 if that failed or is out of reach."""
        if not (trips := self.situation.history.get(vehicle)):
            return super().home(vehicle)
        last = trips[-1]
        cut_off = self.instance.time(last.row, last.places[-1], last.depot) == math.inf
        return -1 if cut_off or self.situation.failed[last.depot] else last.depot


def daily_situation_of(
    case: Instance, attitude: Uncertainty, revisions: tuple[Revision, ...]
) -> DailySituation:
    """Return the situation after the last revision.

    Raises:
        InputError: if a revision's events or its plan are faulty.
    """
    if isinstance(attitude.demand, Budget):
        raise Refused("a replanned plan is not checked against budget:G")
    first = initial_daily_situation(case.before_events or case, attitude)
    return replayed(first, revisions, follow_days, daily_situation_at)


def follow_days(
    situation: DailySituation, plan: Plan, lists_history: bool = True
) -> ReplannedDailyLedger:
    """Drive a plan from a situation. Without `lists_history`, it has only the trips to come."""
    ledger = ReplannedDailyLedger(**vars(empty_ledger(situation.instance)), situation=situation)
    planned, ledger.revisions, fleet = (
        read_plan(ledger, plan),
        plan.revisions,
        ledger.instance.vehicles,
    )
    history, clocks = {name: list(trips) for name, trips in situation.history.items()}, {}
    for name in dict.fromkeys([*history, *planned]):
        ahead, begun = planned.pop(name, []), history.get(name, [])
        if lists_history:
            ahead = _after_history(ledger, begun, ahead)
        if name in situation.broken and ahead:
            message = f"{name} has broken down, and makes no trip"
            ledger.unreadable.append(Violation("broken", message))
            ahead = []
        if not (begun or ahead):
            continue
        row = begun[0].row if begun else ahead[0].stated.row
        clocks[name] = situation.clock(name, row)
        if begun:
            goes_home = fleet.reloads_anywhere[row] and fleet.ends[row] == HOME
            home = begun[0].depot if goes_home and not begun[-1].fate else None
            if home is not None and ahead and ahead[-1].stated.end is None:
                ahead[-1] = ahead[-1]._replace(stated=ahead[-1].stated._replace(end=home))
            depot, place = ahead[0].stated.depot if ahead else home, begun[-1].places[-1]
            km = 0.0 if depot is None else ledger.instance.distance(row, place, depot)
            if ahead and (km == math.inf or exceeds(km, fleet.range[row])):
                message = (
                    f"{name} cannot get to {ledger.instance.depots.ids[ahead[0].stated.depot]}"
                )
                ledger.mistimed.append(Violation("no_road", message))
            if depot not in (None, place) and km < math.inf:
                begun[-1] = moved_on(begun[-1], depot or 0, clocks[name])
            ledger.duties[name] = dict(clocks[name].duties)
        if ahead:
            planned[name] = ahead
    situation.enter(ledger, history)
    dispatcher = Dispatcher(ledger, planned)
    for name in planned:
        dispatcher.resume(name, clocks[name])
    dispatcher.run()
    return ledger


def _after_history(
    ledger: ReplannedDailyLedger, begun: Sequence[BegunTrip], planned: list[Planned]
) -> list[Planned]:
    """Return a vehicle's planned trips after those that have begun, which they must repeat."""
    listed = [trip for trip in begun if trip.calls]
    for position, trip in enumerate(listed):
        stated = planned[position] if position < len(planned) else None
        same = stated is not None and stated.stated.depot == trip.depot
        if stated and same:
            same = [place for place, _ in stated.stops] == [call.place for call in trip.calls]
            quantities = [call.quantities for call in trip.calls]
            same = same and np.allclose(stated.stated.delivered, quantities, 1e-9, 0)
        if not same:
            at = ledger.instance.calendar.name(ledger.situation.real_at)
            message = f"{trip.label} had begun by {at}, and cannot change"
            ledger.unreadable.append(Violation("done", message))
    return planned[len(listed) :]


def broken_rules_after_events(ledger: ReplannedDailyLedger) -> list[Violation]:
    """Return the violations of a replanned operation that its future trips cause.

    Events can make the trips that have begun break any rule, and no plan can change those.
    """
    situation, ids = ledger.situation, ledger.instance.depots.ids
    if violations := list(broken_daily_rules(ledger)):
        past = ReplannedDailyLedger(**vars(empty_ledger(ledger.instance)), situation=situation)
        begun = {
            name: [trip for trip in ledger.vehicles[name] if isinstance(trip, BegunTrip)]
            for name in situation.history
        }
        situation.enter(past, begun)
        past.open = (situation.previous or ledger).open
        for name, trips in begun.items():
            past.duties[name] = until(ledger.duties[name], trips[-1].back_day, trips[-1].back)
        excused = set(broken_daily_rules(past))
        violations = [violation for violation in violations if violation not in excused]
    for depot in np.flatnonzero((situation.previous or ledger).open & ~ledger.open).tolist():
        violations.append(
            Violation("done", f"depot {ids[depot]} has been opened, which cannot change")
        )
    for trip in (trip for trip in ledger.dated_trips if not trip.begun):
        for depot in (p for p in trip.places[:-1] if p < len(ids) and situation.failed[p]):
            message = f"{trip.label}: it loads or unloads at {ids[depot]}, which has failed"
            violations.append(Violation("depot_failed", message))
    return violations
