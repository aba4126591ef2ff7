"""The rules of a replanned day: the usual ones, some of them eased, and those of its history."""

import numpy as np

from emlrp.checker.day.driven import Driven
from emlrp.checker.day.following import Day
from emlrp.checker.ledger import Violation, exceeds
from emlrp.checker.rules import Violations, broken_rules
from emlrp.wording import exact, listed, number

_EASED = ("one_depot", "home_depot", "shift", "empty_trip", "split_deliveries")


def broken_rules_of_day(day: Day) -> Violations:
    yield from (violation for violation in broken_rules(day) if violation.rule not in _EASED)
    yield from _depots(day)
    for name, trips in day.driven.items():
        yield from _base(day, name, [trip for trip in trips if trip.loaded is None])
        yield from _shift(day, name, trips[-1])
        for trip in trips:
            yield from _load(day, trip)
    if not day.instance.settings.split_deliveries:
        for site in np.flatnonzero(day.stops > day.situation.stops_allowed):
            message = f"gets {day.stops[site]} stops, and split_deliveries is off"
            yield Violation("split_deliveries", f"{day.instance.sites.ids[site]} {message}")


def _depots(day: Day) -> Violations:
    situation, ids = day.situation, day.instance.depots.ids
    assert situation.previous is not None
    for depot in np.flatnonzero(situation.previous.open & ~day.open):
        yield Violation("done", f"depot {ids[depot]} has been opened, which cannot change")


def _base(day: Day, name: str, fresh: list[Driven]) -> Violations:
    """A vehicle whose depot has failed, or is out of its reach, may move to one other."""
    where, fleet, ids = (
        day.situation.vehicles.get(name),
        day.instance.vehicles,
        day.instance.depots.ids,
    )
    bases = sorted({trip.depot for trip in fresh})
    home = -1 if not fresh else fleet.depot[fresh[0].row]
    if where:
        home = -1 if where.homeless else where.last.depot
    based_at = f"{name} loads at {listed(ids[depot] for depot in bases)}"
    if len(bases) > 1:
        yield Violation("one_depot", f"{based_at}, but a vehicle has one depot")
    elif bases and home not in (-1, *bases):
        yield Violation("home_depot", f"{based_at}, but belongs to {ids[home]}")
    if day.situation.failed[bases].any():
        yield Violation("depot_failed", f"{based_at}, which has failed")


def _shift(day: Day, name: str, last: Driven) -> Violations:
    shift = limit = day.instance.vehicles.shift[last.row]
    if last.loaded is not None and exceeds(last.back, shift):
        where = day.situation.vehicles[name]
        limit = where.due_back(day.situation.ground) if where.under_way else np.inf
    if np.isfinite(last.back) and exceeds(last.back, limit):
        message = f"{name} is back at minute {exact(last.back)}, over a shift of {exact(shift)}"
        yield Violation("shift", message)


def _load(day: Day, trip: Driven) -> Violations:
    if trip.loaded is None:
        if not trip.sites:
            yield Violation("empty_trip", f"{trip.label}: there is no stop")
        return
    for item in np.flatnonzero(exceeds(trip.load, trip.loaded)):
        amounts = f"{number(trip.load[item])} of {day.instance.items.ids[item]}"
        message = f"delivers {amounts}, but left with {number(trip.loaded[item])}"
        yield Violation("on_board", f"{trip.label} {message}")
