"""Changes to a case that could lessen its shortage."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from emlrp.checker import Verdict
from emlrp.checker.obstacles import Obstacle
from emlrp.instance import Instance
from emlrp.instance.direct_trips import direct_trips
from emlrp.instance.parts import Bools, Floats
from emlrp.tolerances import ROUNDING
from emlrp.wording import amount_of, counted, duration, listed, number

_VEHICLES = (Obstacle.NO_SPARE_VEHICLE, Obstacle.TRIPS, Obstacle.FLEET, Obstacle.BUSY)


class EasedCase(NamedTuple):
    """A case with one limit eased, and the obstacles that this is meant to lift."""

    instance: Instance
    lifts: tuple[Obstacle, ...]
    row: int | None = None  # the type of vehicle, if one more of it is the only change


def changed(instance: Instance, part: str, **values: Any) -> Instance:
    """Return the case with other values in its `vehicles`, `depots` or `settings`."""
    parts: dict[str, Any] = {part: replace(getattr(instance, part), **values), "tables": {}}
    return replace(instance, **parts)


def with_one_more(instance: Instance, row: int) -> Instance:
    """Return the case with one more vehicle of a type."""
    count = instance.vehicles.count + (np.arange(len(instance.vehicles)) == row)
    return changed(instance, "vehicles", count=count)


def with_shift(instance: Instance, row: int, minutes: float) -> Instance:
    """Return the case with another shift for a type of vehicle."""
    own = np.arange(len(instance.vehicles)) == row
    return changed(instance, "vehicles", shift=np.where(own, minutes, instance.vehicles.shift))


def relaxations(verdict: Verdict) -> Iterator[EasedCase]:
    """Yield a relaxation for each type of vehicle, and for each limit that holds a need back."""
    instance, ledger, blocked = verdict.instance, verdict.ledger, verdict.shortage.blocked
    depots, settings = instance.depots, instance.settings
    for row in np.flatnonzero(ledger.fleet_used >= instance.vehicles.count).tolist():
        yield EasedCase(with_one_more(instance, row), _VEHICLES, row)
    usable = ~depots.locked_closed & (ledger.open | (not ledger.open.any()))
    drawn = ledger.shipped + ledger.reserved[:, 1:]
    # Stock at a depot without a vehicle is as good as none.
    lacking = [x for x in (Obstacle.STOCK, Obstacle.NO_SPARE_VEHICLE) if x in blocked]
    if lacking:
        items = np.any([blocked[x] for x in lacking], axis=(0, 1))
        items &= (depots.stock - drawn < 1)[usable].any(axis=0)
        stock = np.where(np.outer(usable, items), np.inf, depots.stock)
        yield EasedCase(changed(instance, "depots", stock=stock), (Obstacle.STOCK,))
    if Obstacle.DEPOT_CAPACITY in blocked:
        capacity = np.where(usable & (depots.capacity > 0), np.inf, depots.capacity)
        yield EasedCase(changed(instance, "depots", capacity=capacity), (Obstacle.DEPOT_CAPACITY,))
    further_depot = {"max_depots": ledger.open.sum() + 1.0, "budget": np.inf}
    eased: dict[tuple[Obstacle, ...], dict[str, Any]] = {
        (Obstacle.MAX_DEPOTS, Obstacle.BUDGET): further_depot,
        (Obstacle.ONE_STOP,): {"split_deliveries": True},
        (Obstacle.MIN_DROP,): {"min_drop": 0.0},
    }
    for obstacles, values in eased.items():
        if blocked.keys() & obstacles:
            yield EasedCase(changed(instance, "settings", **values), obstacles)
    if settings.max_cost < np.inf:
        unlimited = changed(instance, "settings", max_cost=np.inf)
        yield EasedCase(unlimited, (Obstacle.MAX_COST,))
    if Obstacle.SHIFT in blocked:
        yield from _longer_shifts(instance, blocked[Obstacle.SHIFT])


def _longer_shifts(instance: Instance, blocked: Bools) -> Iterator[EasedCase]:
    """For each type, yield the shift in which a direct trip reaches every such site."""
    sites = instance.sites
    for row, carries in enumerate(instance.vehicles.carries):
        back = direct_trips(with_shift(instance, row, np.inf), row).back[instance.bases[row]]
        least = back.min(axis=0, initial=np.inf)
        least = least[blocked[:, carries].any(axis=1) & sites.admits[:, row] & (least < np.inf)]
        if least.max(initial=0) > instance.vehicles.shift[row]:
            yield EasedCase(with_shift(instance, row, math.ceil(least.max())), (Obstacle.SHIFT,))


def needed(instance: Instance, relaxed: Verdict) -> tuple[str, Instance]:
    """Return what a plan for a relaxed case needs beyond `instance`: in words, and as a case.

    The words are empty if it needs nothing.
    """
    ledger, words = relaxed.ledger, []
    fleet, depots, items = instance.vehicles, instance.depots, instance.items
    drawn = ledger.shipped + ledger.reserved[:, 1:]
    stock = _raised(depots.stock, drawn)
    capacity = _raised(depots.capacity, ledger.shipped @ items.weight + ledger.reserved[:, 0])
    back = np.zeros(len(fleet))
    for trip in ledger.trips:
        back[trip.row] = max(back[trip.row], trip.back)
    count, shift = _raised(fleet.count, ledger.fleet_used), _raised(fleet.shift, back)
    for row in np.flatnonzero(count > fleet.count).tolist():
        depot = [own[0].depot for own in ledger.vehicles.values() if own[0].row == row][-1]
        words.append(f"one more {fleet.ids[row]} at {depots.names[depot]}")
    for row in np.flatnonzero(shift > fleet.shift).tolist():
        words.append(
            f"a shift of {duration(shift[row] - fleet.ready[row])} for each {fleet.ids[row]}"
        )
    if amounts := [
        f"{amount_of(stock[depot, item] - depots.stock[depot, item], items.ids[item])} "
        f"at {depots.names[depot]}"
        for depot, item in np.argwhere(stock > depots.stock)
    ]:
        words.append(f"more stock: {listed(amounts, most=12)}")
    if amounts := [
        f"{number(capacity[depot] - depots.capacity[depot])} at {depots.names[depot]}"
        for depot in np.flatnonzero(capacity > depots.capacity)
    ]:
        words.append(f"more depot capacity: {listed(amounts)}")
    settings = dict(_needed_settings(instance, relaxed))
    words += [text for _, text in settings.values()]
    instance = changed(instance, "vehicles", count=count, shift=shift)
    instance = changed(instance, "depots", stock=stock, capacity=capacity)
    instance = changed(instance, "settings", **{name: new for name, (new, _) in settings.items()})
    text = ", and ".join(words)
    return text[:1].upper() + text[1:], instance


def _needed_settings(instance: Instance, relaxed: Verdict) -> Iterator[tuple[str, tuple[Any, str]]]:
    ledger, settings = relaxed.ledger, instance.settings
    opened = int(ledger.open.sum())
    last = listed(instance.depots.names[trip.depot] for trip in ledger.trips[-1:])
    if opened > settings.max_depots:
        yield "max_depots", (opened, f"allowing {counted(opened, 'depot')}, to open {last}")
    spent = {"budget": ledger.opening_cost, "max_cost": relaxed.spending}
    for name, amount in spent.items():
        if amount > getattr(settings, name) * (1 + ROUNDING):
            yield name, (math.ceil(amount), f"a {name} of {number(math.ceil(amount))}")
    if ledger.stops.max(initial=0) > 1 and not settings.split_deliveries:
        yield "split_deliveries", (True, "allowing split deliveries")
    brought = ~instance.items.collected
    drops = [
        float(load @ instance.items.weight)
        for trip in (ledger.trips if settings.min_drop else ())
        for site, load in zip(trip.sites, trip.delivered * brought)
        if load.any() and (load < instance.sites.demand[site] * brought * (1 - ROUNDING)).any()
    ]
    if (least := min(drops, default=math.inf)) < settings.min_drop * (1 - ROUNDING):
        yield "min_drop", (math.floor(least), f"a min_drop of {number(math.floor(least))}")


def _raised(limit: Floats, used: Floats) -> Floats:
    """Return each limit or, where it is passed, the next whole number that is enough."""
    return np.where(used > limit * (1 + ROUNDING), np.ceil(used * (1 - ROUNDING / 10)), limit)
