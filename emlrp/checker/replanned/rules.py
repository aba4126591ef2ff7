"""The rules that a replanned plan must keep in addition to those of any plan."""

import numpy as np

from emlrp.checker.ledger import Violation, exceeds
from emlrp.checker.replanned.ledger import ReplannedLedger
from emlrp.checker.replanned.trips import TrackedTrip
from emlrp.checker.rules import Violations
from emlrp.wording import listed, number


def broken_history_rules(day: ReplannedLedger) -> Violations:
    """Yield each way in which the plan contradicts what had happened by its last replan."""
    situation, ids = day.situation, day.instance.depots.ids
    assert situation.previous is not None
    for depot in np.flatnonzero(situation.previous.open & ~day.open):
        yield Violation("done", f"depot {ids[depot]} has been opened, which cannot change")
    for name in day.vehicles:
        if failed := [ids[depot] for depot in day.bases(name) if situation.failed[depot]]:
            yield Violation("depot_failed", f"{name} loads at {listed(failed)}, which has failed")
        for trip in day.driven[name]:
            yield from _on_board(day, trip)


def _on_board(day: ReplannedLedger, trip: TrackedTrip) -> Violations:
    if trip.loaded is None:
        return
    state = day.situation.vehicles[trip.vehicle]
    if trip is day.driven[trip.vehicle][len(state.finished)]:
        sites, ahead = day.instance.sites, trip.sites[state.made :]
        if early := [sites.ids[s] for s in ahead if exceeds(sites.release[s], trip.departure)]:
            yield Violation("release", f"{trip.label} left before the release of {listed(early)}")
    for item in np.flatnonzero(exceeds(trip.load, trip.loaded)):
        amounts = f"{number(trip.load[item])} of {day.instance.items.ids[item]}"
        message = f"delivers {amounts}, but left with {number(trip.loaded[item])}"
        yield Violation("on_board", f"{trip.label} {message}")
