"""How the rest of a day differs from what was planned before the last replan."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from emlrp.checker.ledger import Ledger
from emlrp.checker.replanned.ledger import ReplannedLedger
from emlrp.checker.replanned.trips import TrackedTrip
from emlrp.instance import Instance
from emlrp.instance.parts import Floats
from emlrp.wording import counted, duration, listed, number

_NOTICEABLE = 0.5  # minutes
Work = list[list[tuple[int, list[float]]]]  # by trip: each stop's site and quantities


class Change(NamedTuple):
    kind: str  # depot, vehicle or site
    id: str
    text: str


def changes_of(day: Ledger) -> tuple[Change, ...]:
    if not isinstance(day, ReplannedLedger) or (before := day.situation.previous) is None:
        return ()
    ids = day.instance.depots.ids
    opened = [Change("depot", ids[d], "opens") for d in np.flatnonzero(day.open & ~before.open)]
    names = dict.fromkeys([*before.driven, *day.driven])
    vehicles = [Change("vehicle", name, "; ".join(_vehicle(day, before, name))) for name in names]
    return tuple(change for change in (*opened, *vehicles, *_sites(day, before)) if change.text)


def _ahead(day: ReplannedLedger, plan: ReplannedLedger, name: str) -> Work:
    """What a vehicle has left to do under one of the two plans."""
    state, trips = day.situation.vehicles.get(name), plan.driven.get(name, [])
    work = [list(zip(t.sites, t.delivered.round(9).tolist())) for t in trips]
    if state:
        work = work[len(state.finished) :]
        work[0] = work[0][state.made :]
    return [stops for stops in work if stops]


def _vehicle(day: ReplannedLedger, before: ReplannedLedger, name: str) -> Iterator[str]:
    now, then = _ahead(day, day, name), _ahead(day, before, name)
    trips, old = day.driven.get(name, []), before.driven.get(name, [])
    instance, depots = day.instance, day.instance.depots.names
    if name in day.situation.broken:
        if name not in before.situation.broken:
            yield "has broken down" + (_left_over(instance, trips[-1]) if trips else "")
        return
    if trips and not old:
        yield f"joins from {depots[trips[0].depot]}"
    elif trips and now and trips[-1].depot != old[-1].depot:
        yield f"moves to {depots[trips[-1].depot]}"
    if _course(instance, now) != _course(instance, then):
        same = max(n for n in range(len(now) + 1) if now[:n] == then[:n])
        when = f"after its next {counted(same, 'trip').removeprefix('1 ')}:" if same else "now"
        was = f" (was {_course(instance, then[same:])})" * bool(old)
        yield f"{when} {_course(instance, now[same:])}{was}"
    elif now != then:
        yield "has the same stops, with other quantities"
    if trips and old and trips[-1].fate == "stranded":
        yield "can reach no depot, and stays out"
    elif trips and old and (shift := _later(trips[-1].back - old[-1].back)):
        yield f"is back {shift}" + ", after its shift" * bool(
            trips[-1].back > instance.vehicles.shift[trips[-1].row] + _NOTICEABLE
        )
    state = day.situation.vehicles.get(name)
    rest = _left_over(instance, trips[len(state.finished)]) if state and state.under_way else ""
    if rest and now != then:
        yield f"ends its present trip{rest}"


def _course(instance: Instance, work: Work) -> str:
    names = instance.sites.names
    return ", then ".join(" > ".join(names[s] for s, _ in trip) for trip in work) or "no more stops"


def _left_over(instance: Instance, trip: TrackedTrip) -> str:
    left = _amounts(instance, trip.load - trip.delivered.sum(axis=0))
    return f" with {left} on board" if left else ""


def _amounts(instance: Instance, quantities: Floats) -> str:
    pairs = zip(instance.items.ids, quantities.round(9).tolist())
    return listed(f"{number(quantity)} {item}" for item, quantity in pairs if quantity > 0)


def _later(minutes: float) -> str:
    side = "later" if minutes > 0 else "sooner"
    return f"{duration(abs(minutes))} {side}" if abs(minutes) >= _NOTICEABLE else ""


def _callers(day: ReplannedLedger, plan: ReplannedLedger) -> dict[int, list[str]]:
    callers: dict[int, list[str]] = {}
    for name in plan.driven:
        for site in {site for trip in _ahead(day, plan, name) for site, _ in trip}:
            callers.setdefault(site, []).append(name)
    return callers


def _sites(day: ReplannedLedger, before: ReplannedLedger) -> Iterator[Change]:
    now, then, instance = _callers(day, day), _callers(day, before), day.instance
    for site in sorted(now.keys() | then.keys()):
        words, comes, came = [], now.get(site, []), then.get(site, [])
        if comes and set(comes) != set(came):
            words.append(f"is served by {listed(comes)}" + f", not {listed(came)}" * bool(came))
        extra = day.received[site] - (before.received[site] if site < len(before.received) else 0)
        for amounts, side in (
            (_amounts(instance, extra), "more"),
            (_amounts(instance, -extra), "less"),
        ):
            words += [f"gets {amounts} {side}"] * bool(amounts)
        if (
            comes
            and came
            and (shift := _later(day.last_delivery[site] - before.last_delivery[site]))
        ):
            words.append(f"has its last delivery {shift}")
        yield Change("site", instance.sites.ids[site], "; ".join(words))
