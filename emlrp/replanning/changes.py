"""How the rest of a day differs from the plan before the last replan, and the drivers' orders."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import repeat
from typing import NamedTuple, cast

import numpy as np

from emlrp.checker.days.ledger import DailyLedger, DatedTrip
from emlrp.checker.ledger import Ledger, Trip
from emlrp.checker.replanned.days.ledger import ReplannedDailyLedger
from emlrp.checker.replanned.ledger import ReplannedLedger
from emlrp.checker.replanned.trips import TrackedTrip
from emlrp.instance import Instance
from emlrp.instance.parts import Floats
from emlrp.replanning.days.changes import daily_changes
from emlrp.wording import amount_of, duration, listed, number

NOTICEABLE = 5.0  # minutes; a smaller shift in time is not listed
_MOST_AMENDED = 3  # the sites whose new quantities one sentence spells out


class Change(NamedTuple):
    kind: str  # depot, vehicle or site
    id: str
    text: str


class Instruction(NamedTuple):
    """One line of a driver's orders."""

    trip: int  # among the vehicle's trips of the whole plan
    minute: float  # when loading or service begins, or when the vehicle is back
    action: str  # load, deliver, collect, return, or unload a trip that is called off
    place: str  # the name of the depot or site
    goods: str
    remark: str = ""


class Orders(NamedTuple):
    """What a driver has left to do, under the new plan and under the old."""

    vehicle: str
    new: list[Instruction]
    old: list[Instruction]


class _Ahead(NamedTuple):
    """The part of a trip that is still to come, in real minutes."""

    trip: Trip
    made: int  # the stops that are done
    loads: bool  # loading has not begun

    @property
    def stops(self) -> list[tuple[int, list[float]]]:
        return list(zip(self.trip.sites, self.trip.delivered.round(9).tolist()))[self.made :]


def changes_of(day: Ledger) -> tuple[Change, ...]:
    """Return what the last replan changed: depots first, then vehicles, then sites."""
    if isinstance(day, ReplannedDailyLedger):
        return tuple(map(Change._make, daily_changes(day, NOTICEABLE)))
    if not isinstance(day, ReplannedLedger) or (before := day.situation.previous) is None:
        return ()
    ids = day.instance.depots.ids
    opened = [Change("depot", ids[d], "opens") for d in np.flatnonzero(day.open & ~before.open)]
    names = dict.fromkeys([*before.driven, *day.driven])
    vehicles = [Change("vehicle", name, "; ".join(_vehicle(day, before, name))) for name in names]
    return tuple(change for change in (*opened, *vehicles, *_sites(day, before)) if change.text)


def orders_of(day: Ledger) -> list[Orders]:
    """Return the orders of each vehicle that `changes_of` lists.

    Over several days, they cover the days on which its trips differ.
    """
    if not isinstance(day, ReplannedLedger | ReplannedDailyLedger) or not day.situation.previous:
        return []
    orders = []
    for name in (change.id for change in changes_of(day) if change.kind == "vehicle"):
        if isinstance(day, ReplannedLedger):
            now, then = _ahead(day, day, name), _ahead(day, day.situation.previous, name)
        else:
            now, then = _changed_trips(day, day.situation.previous, name)
        new = list(_instructions(day.instance, now, then))
        orders.append(Orders(name, new, list(_instructions(day.instance, then, []))))
    return orders


def altered_vehicles(day: Ledger, by_time: bool = True) -> list[str]:
    """Return the vehicles whose stops or quantities, or if `by_time` any time, have changed."""
    assert isinstance(day, ReplannedLedger) and day.situation.previous is not None
    altered = []
    for name in day.situation.previous.driven:
        now, then = _ahead(day, day, name), _ahead(day, day.situation.previous, name)
        if _work(now) != _work(then) or (by_time and _largest_shift(now, then) > 1e-6):
            altered.append(name)
    return altered


def _ahead(day: ReplannedLedger, plan: ReplannedLedger, name: str) -> list[_Ahead]:
    """Return what a vehicle has left to do at the replan of `day`, under one of the two plans."""
    state, trips = day.situation.vehicles.get(name), plan.driven.get(name, [])
    real = [cast(TrackedTrip, plan.in_real_minutes(trip)) for trip in trips]
    if state is None:
        return [_Ahead(trip, 0, True) for trip in real]
    present, *later = real[len(state.finished) :]
    over = trips[len(state.finished)].back <= day.situation.at or present.fate == "broken"
    return [_Ahead(present, state.made, False)] * (not over) + [_Ahead(t, 0, True) for t in later]


def _work(parts: list[_Ahead]) -> list[tuple[int, bool, list[tuple[int, list[float]]]]]:
    return [(part.trip.depot, part.loads, part.stops) for part in parts if part.stops]


def _largest_shift(now: list[_Ahead], then: list[_Ahead]) -> float:
    """Return the most minutes by which an arrival or a return moves."""
    new, old = (
        [minute for part in parts for minute in (*part.trip.arrivals[part.made :], part.trip.back)]
        for parts in (now, then)
    )
    return max((abs(a - b) for a, b in zip(new, old)), default=0.0)


def _changed_trips(
    ledger: ReplannedDailyLedger, before: DailyLedger, name: str
) -> list[list[_Ahead]]:
    """Return a vehicle's new and old trips that are ahead, for the days on which they differ."""
    now, sides = ledger.situation.real_at, []
    begun = len(ledger.situation.history.get(name, ()))
    for plan in (ledger, before):
        by_day: dict[int, list[_Ahead]] = defaultdict(list)
        for trip in map(plan.in_real_minutes, plan.vehicles.get(name, ())):
            assert isinstance(trip, DatedTrip)
            loads, made = trip.number > begun, sum(call.arrival <= now for call in trip.calls)
            if loads or trip.back > now:
                by_day[trip.day].append(_Ahead(trip, 0 if loads else made, loads))
        sides.append(by_day)
    new, old = sides

    def work(parts: list[_Ahead]) -> list[object]:
        return [
            (
                part.trip.places,
                [(day, goods.round(9).tolist()) for _, day, _, goods in _calls(part)],
            )
            for part in parts
        ]

    def times(parts: list[_Ahead]) -> Floats:
        return np.array([minute for part in parts for _, _, minute, _ in _calls(part)])

    days = [
        day
        for day in sorted({*new, *old})
        if work(new[day]) != work(old[day])
        or (abs(times(new[day]) - times(old[day])) >= NOTICEABLE).any()
    ]
    return [[part for day in days for part in side[day]] for side in sides]


def _calls(part: _Ahead) -> list[tuple[int, int, float, Floats]]:
    """Return the place, day, minute and quantities of each stop that is ahead."""
    trip = part.trip
    if isinstance(trip, DatedTrip):
        return [(c.place, c.day, c.arrival, c.quantities) for c in trip.calls[part.made :]]
    return list(zip(trip.places[1:], repeat(0), trip.arrivals, trip.delivered))[part.made :]


def _instructions(
    instance: Instance, parts: list[_Ahead], old: list[_Ahead]
) -> Iterator[Instruction]:
    """Yield the lines of a driver's orders, with remarks on how stops differ from `old`."""
    names, collected = (*instance.depots.names, *instance.sites.names), instance.items.collected
    promised: dict[tuple[int, int], list[Floats]] = defaultdict(list)
    for place, day, _, goods in (call for part in old for call in _calls(part)):
        promised[place, day].append(goods)
    for part in parts:
        trip, fate = part.trip, getattr(part.trip, "fate", "")
        if part.loads:
            minute, load = float(trip.loading or 0.0), _amounts(instance, trip.load)
            leave = f"leave at {instance.calendar.spell(trip.departure)}"
            remark = leave * bool(minute < trip.departure)
            yield Instruction(trip.number, minute, "load", names[trip.depot], load, remark)
        for place, day, minute, goods in _calls(part):
            remark = "new stop" * bool(old)
            if earlier := promised[place, day]:
                same = [n for n, was in enumerate(earlier) if np.allclose(was, goods, 1e-9, 0)]
                was = earlier.pop(same[0] if same else 0)
                remark = "" if same else f"was {_amounts(instance, was)}"
            if amounts := _amounts(instance, goods * ~collected):
                yield Instruction(trip.number, minute, "deliver", names[place], amounts, remark)
            if weight := float(goods @ collected):
                taken, remark = f"a weight of {number(weight)}", remark * (not amounts)
                yield Instruction(trip.number, minute, "collect", names[place], taken, remark)
        if not fate and trip.end is not None:
            left = _left_over(instance, trip)
            if len(trip.places) == 2 and not trip.distance:  # it was called off before it left
                unload = Instruction(trip.number, trip.back, "unload", names[trip.depot], left)
                yield from [unload] * bool(left)
                continue
            remark = f"with {left} on board" * bool(left)
            yield Instruction(trip.number, trip.back, "return", names[trip.places[-1]], "", remark)


def _stops_by_site(parts: list[_Ahead]) -> dict[int, list[Floats]]:
    stops: dict[int, list[Floats]] = {}
    for part in parts:
        for site, quantities in part.stops:
            stops.setdefault(site, []).append(np.array(quantities))
    return stops


def _vehicle(day: ReplannedLedger, before: ReplannedLedger, name: str) -> Iterator[str]:
    now, then = _ahead(day, day, name), _ahead(day, before, name)
    trips, old = day.driven.get(name, []), before.driven.get(name, [])
    instance, depots, real = day.instance, day.instance.depots.names, day.instance.calendar.real
    if name in day.situation.broken:
        if name not in before.situation.broken:
            left = _left_over(instance, trips[-1]) if trips else ""
            yield "has broken down" + f" with {left} on board" * bool(left)
        return
    if not old:
        yield f"joins from {depots[trips[0].depot]}"
        return
    roams = instance.vehicles.reloads_anywhere[old[0].row]
    if _work(now) and trips[-1].depot != old[-1].depot and not roams:
        yield f"moves to {depots[trips[-1].depot]}"
    if _work(now) != _work(then):
        yield from _new_work(instance, now, then)
    if trips and trips[-1].fate == "stranded":
        yield from ["can reach no depot, and stays out"] * (old[-1].fate != "stranded")
    elif now and (shift := _later(real(trips[-1].back) - real(old[-1].back))):
        late = trips[-1].back > instance.vehicles.shift[trips[-1].row] * (1 + 1e-9)
        yield f"is back {shift}" + ", after its shift" * bool(late)
    elif _work(now) == _work(then) and (most := _largest_shift(now, then)) >= NOTICEABLE:
        yield f"has the same stops, at times that move by up to {duration(most)}"


def _new_work(instance: Instance, now: list[_Ahead], then: list[_Ahead]) -> Iterator[str]:
    names, new, old = instance.sites.names, _stops_by_site(now), _stops_by_site(then)
    same = max(n for n in range(len(now) + 1) if _work(now[:n]) == _work(then[:n]))
    if not new:
        yield "has no more stops"
    elif same == len(now):
        yield f"ends its day after trip {now[-1].trip.number}"
    else:
        first = now[same]
        yield f"has new orders from trip {first.trip.number}" + (
            ", which it is on" * bool(not first.loads and first.trip.distance)
        )
    if dropped := [names[site] for site in old if site not in new]:
        yield f"no longer serves {listed(dropped)}"
    if added := [names[site] for site in new if site not in old]:
        yield f"now serves {listed(added)}"
    amended = []
    for site in (site for site in new if site in old):
        after, before = np.sum(new[site], axis=0), np.sum(old[site], axis=0)
        differ = [
            f"{amount_of(a, item)} (was {number(b)})"
            for item, a, b in zip(instance.items.ids, after, before)
            if not np.isclose(a, b, 1e-9, 0)
        ]
        amended += [f"brings {names[site]} {listed(differ)}"] * bool(differ)
    if len(amended) > _MOST_AMENDED:
        amended = [f"brings other quantities to {len(amended)} sites"]
    yield from amended


def _left_over(instance: Instance, trip: Trip) -> str:
    """Describe what a trip collects, and what it loaded but does not deliver."""
    return _amounts(instance, trip.carried - getattr(trip, "dropped", trip.load))


def _amounts(instance: Instance, quantities: Floats) -> str:
    pairs = zip(instance.items.ids, quantities.round(9).tolist())
    amounts = [amount_of(quantity, item) for item, quantity in pairs if quantity > 0]
    return listed(amounts, len(instance.items))


def _later(minutes: float) -> str:
    side = "later" if minutes > 0 else "sooner"
    return f"{duration(abs(minutes))} {side}" if abs(minutes) >= NOTICEABLE else ""


def _callers(day: ReplannedLedger, plan: ReplannedLedger) -> dict[int, list[str]]:
    callers: dict[int, list[str]] = {}
    for name in plan.driven:
        for site in _stops_by_site(_ahead(day, plan, name)):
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
        if comes and came and (shift := _later(day.last_arrival[site] - before.last_arrival[site])):
            words.append(f"has its last delivery {shift}")
        yield Change("site", instance.sites.ids[site], "; ".join(words))
