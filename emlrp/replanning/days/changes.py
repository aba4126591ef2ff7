"""How the remaining days differ from the plan before the last replan."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from emlrp.checker.days.ledger import Call, DailyLedger, DatedTrip
from emlrp.checker.replanned.days.history import BegunTrip
from emlrp.checker.replanned.days.ledger import ReplannedDailyLedger
from emlrp.instance import Instance
from emlrp.instance.parts import Floats
from emlrp.wording import amount_of, duration, listed

_MOST_DAYS = 4  # whose quantities one site's change spells out


def calls_ahead(ledger: DailyLedger, now: float) -> dict[str, list[tuple[int, Call]]]:
    """Return, by vehicle, each call after a real minute, with the depot that its trip loads at."""
    ahead: dict[str, list[tuple[int, Call]]] = defaultdict(list)
    for trip in ledger.real_trips:
        assert isinstance(trip, DatedTrip)
        ahead[trip.vehicle] += [(trip.depot, call) for call in trip.calls if call.arrival > now]
    return ahead


def altered_days(before: DailyLedger, after: DailyLedger, now: float) -> dict[str, list[int]]:
    """Return, by vehicle, the days on which its stops or quantities after a real minute differ."""
    old, new = calls_ahead(before, now), calls_ahead(after, now)

    def work(calls: list[tuple[int, Call]], day: int) -> list[tuple[int, int, list[float]]]:
        return [(d, c.place, c.quantities.round(9).tolist()) for d, c in calls if c.day == day]

    days = {
        name: [d for d in range(after.horizon.days) if work(old[name], d) != work(new[name], d)]
        for name in [*old, *new]
    }
    return {name: own for name, own in days.items() if own}


def broken_promises(before: DailyLedger, after: DailyLedger, now: float) -> list[str]:
    """Return the vehicles that bring some place less of an item on a day than they were to."""
    old, new, names = calls_ahead(before, now), calls_ahead(after, now), []
    for name, calls in old.items():
        owed: dict[tuple[int, int], Floats] = defaultdict(lambda: np.zeros(1))
        for sign, own in ((1 - 1e-9, calls), (-1, new[name])):
            for _, call in own:
                owed[call.day, call.place] = owed[call.day, call.place] + sign * call.quantities
        names += [name] * any((quantities > 0).any() for quantities in owed.values())
    return names


def daily_changes(
    ledger: ReplannedDailyLedger, noticeable: float
) -> Iterator[tuple[str, str, str]]:
    """Yield the kind, id and text of each change. A shift in time must be `noticeable`."""
    situation, case = ledger.situation, ledger.instance
    if (before := situation.previous) is None:
        return
    now = situation.real_at
    for depot in np.flatnonzero(ledger.open & ~before.open):
        yield "depot", case.depots.ids[depot], "opens"
    altered, old, new = (
        altered_days(before, ledger, now),
        calls_ahead(before, now),
        calls_ahead(ledger, now),
    )
    for name in dict.fromkeys([*before.vehicles, *ledger.vehicles]):
        last = ledger.vehicles.get(name, [None])[-1]
        if name in situation.broken - before.situation.broken:
            lost = isinstance(last, BegunTrip) and last.fate == "broken"
            left = (
                _amounts(case, last.load - last.dropped)
                if isinstance(last, BegunTrip) and lost
                else ""
            )
            yield "vehicle", name, "has broken down" + f" with {left} on board" * bool(left)
        elif name not in before.vehicles:
            first = ledger.vehicles[name][0]
            yield (
                "vehicle",
                name,
                f"joins from {case.depots.names[first.depot]}, {_on(altered[name])}",
            )
        elif name in altered:
            stranded = isinstance(last, BegunTrip) and last.fate == "stranded"
            text = f"has new orders {_on(altered[name])}" if new[name] else "has no more stops"
            yield "vehicle", name, text + "; can reach no depot, and stays out" * stranded
        else:
            shifts = (abs(a.arrival - b.arrival) for (_, a), (_, b) in zip(old[name], new[name]))
            if (most := max(shifts, default=0.0)) >= noticeable:
                yield (
                    "vehicle",
                    name,
                    f"has the same stops, at times that move by up to {duration(most)}",
                )
    extra = np.zeros(ledger.delivered.shape)
    for sign, calls in ((1, new), (-1, old)):
        for _, call in (pair for own in calls.values() for pair in own):
            if (site := call.place - len(case.depots)) >= 0:
                extra[call.day, site] += sign * call.quantities
    for site in np.flatnonzero(extra.round(9).any(axis=(0, 2))).tolist():
        yield "site", case.sites.ids[site], _site_text(case, extra[:, site].round(9))


def _site_text(case: Instance, extra: Floats) -> str:
    """Describe the change in a site's deliveries, given as day x item."""

    def more_or_less(quantities: Floats) -> list[str]:
        sides = (_amounts(case, quantities), "more"), (_amounts(case, -quantities), "less")
        return [f"{amounts} {side}" for amounts, side in sides if amounts]

    days = np.flatnonzero(extra.any(axis=1)).tolist()
    if len(days) <= _MOST_DAYS:
        return "; ".join(f"gets {listed(more_or_less(extra[day]))} {_on([day])}" for day in days)
    total = more_or_less(extra.sum(axis=0))
    return f"gets other quantities {_on(days)}" + f": in all, {listed(total)}" * bool(total)


def _on(days: list[int]) -> str:
    return f"on day{'s' * (len(days) > 1)} {listed((str(day + 1) for day in days), 10)}"


def _amounts(case: Instance, quantities: Floats) -> str:
    pairs = zip(quantities.round(9).tolist(), case.items.ids)
    return listed([amount_of(*pair) for pair in pairs if pair[0] > 0], len(case.items))
