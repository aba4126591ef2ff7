"""The main facts of a plan in a planner's words, shared by every format."""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emlrp.checker import DailyVerdict, ScenarioVerdict, Verdict
from emlrp.checker.exposure import exposure_of
from emlrp.checker.ledger import Trip
from emlrp.checker.shortage import Advice
from emlrp.instance.parts import Floats
from emlrp.plan import Unmet
from emlrp.report import days, people
from emlrp.report.units import Units
from emlrp.result import Result
from emlrp.uncertainty import CVaR, Regret, Worst
from emlrp.wording import amount_of, counted, duration, listed, number, share

_STATUS = {
    "optimal": "optimal, proved by",
    "feasible": "feasible, found by",
    "infeasible": "infeasible (no plan exists), proved by",
    "unknown": "unknown: nothing was found by",
}
_WIDEST_GAP = 0.2  # a summary does not quote a bound that is further than this from its plan
_MEANINGS = {
    "optimal": "proved to be the best",
    "feasible": "it keeps every rule, and a better plan may exist",
    "infeasible": "no plan exists",
    "unknown": "nothing was found",
}
_STOPS = {
    "time_limit": "stopped at the time limit",
    "iterations": "stopped at the iteration limit",
    "no_improvement": "stopped when it no longer improved",
    "gap": "stopped within the gap that was asked for",
    "interrupt": "interrupted",
}
_FILE_PATH = re.compile(
    r"(?<!\S)(?!\w+://)\S*[/\\](?=[^\s/\\]+\.(csv|tsv|txt|xlsx|ods|json|toml|geojson|osm|pbf)\b)"
)


class Fact(NamedTuple):
    """One figure of a plan, with its label and a few words of detail."""

    label: str
    value: str
    detail: str = ""


def claim(result: Result) -> str:
    """Return what is known about a plan's quality, without naming the method."""
    if result.status == "optimal":
        return "The plan keeps every rule, and is proved to be the best."
    if result.stopped_by == "checked":
        return "The plan keeps every rule. It was checked as given, and not optimised."
    return "The plan keeps every rule. It is the best that was found, and a better one may exist."


def portable_notes(result: Result) -> list[str]:
    """Return the notes with each file named without its folder, for outputs that are passed on."""
    folders = {source.parent for source in (result.instance.sources if result.instance else ())}
    spellings = {str(folder) for folder in folders if folder.name}
    spellings |= {
        str(folder.relative_to(Path.cwd()))
        for folder in folders
        if folder.parent.is_relative_to(Path.cwd())
    }
    notes = list(result.notes)
    for folder in sorted(spellings, key=len, reverse=True):
        notes = [re.sub(rf"(?<!\S){re.escape(folder + os.sep)}", "", note) for note in notes]
    return [_FILE_PATH.sub("", note) for note in notes]


def variable_facts(verdict: Verdict) -> list[Fact]:
    """Return the values of the user's own variables, if there are any."""
    values = [f"{name} = {number(value)}" for name, value in verdict.constraints.variables.items()]
    return [Fact("Variables", str(len(values)), listed(values))] if values else []


def method_facts(verdict: Verdict) -> list[Fact]:
    """Return the figures that concern the optimisation more than the operation."""
    arrival = f"{number(verdict.total_arrival)} min"
    return [
        Fact("Objective", number(verdict.objective), str(verdict.goal)),
        *variable_facts(verdict),
        *([Fact("Planned for", str(verdict.uncertainty))] if verdict.uncertainty else []),
        Fact("Total arrival", arrival, "arrival times, weighted by priority and summed"),
    ]


def sentence(verdict: Verdict) -> str:
    """Return the headline of a plan without scenarios. It starts with who gets nothing."""
    ledger, depots = verdict.ledger, verdict.instance.depots
    short = int(ledger.unmet.any(axis=1).sum())
    ending = (
        f"{counted(short, 'site')} go{'es' * (short == 1)} short" if short else "every need is met"
    )
    lead = people.left_out(verdict)
    lead = f"{lead[0].upper()}{lead[1:]}. " if short else ""
    if not ledger.trips:
        return f"{lead}No vehicle goes out{'' if short else ', and every need is met'}."
    names = [depots.names[depot] for depot in sorted({trip.depot for trip in ledger.trips})]
    few = len(listed(names, most=99)) < 45 and len(names) < 5
    fleet = counted(len(ledger.vehicles), "vehicle")
    fleet += f" from {listed(names) if few else counted(len(names), 'depot')}"
    if horizon := verdict.instance.horizon:
        met = f"{_share_met(verdict)} of the need" if short else "Every need"
        return (
            f"{lead}Over {counted(horizon.days, 'day')}, send {fleet}. {met.capitalize()} is met."
        )
    return (
        f"{lead}Send {fleet}. "
        f"The last delivery arrives {verdict.instance.calendar.when(verdict.latest)}, "
        f"and {ending}."
    )


def amounts(verdict: Verdict, quantities: Floats) -> str:
    """Return quantities by item as `25 water and 3 tents`, leaving out those that are zero."""
    return listed(each_amount(verdict, quantities), len(quantities) + 1)


def each_amount(verdict: Verdict, quantities: Floats) -> list[str]:
    """Return each quantity that is not zero with its item, as `25 water`."""
    items = verdict.instance.items
    pairs = zip(items.ids, items.collected.tolist(), quantities.tolist())
    return [amount_of(q, "collected" if back else item) for item, back, q in pairs if q]


def outcome(result: Result) -> str:
    """Return the status and what it means, without naming the method."""
    meaning = _MEANINGS[result.status]
    if result.stopped_by == "checked":
        meaning = "checked against every rule, not optimised"
    return f"{result.status} ({meaning}){', interrupted' * (result.stopped_by == 'interrupt')}"


def status_line(result: Result) -> str:
    """Return the status, the method, its time and why it stopped."""
    if result.stopped_by == "checked":
        return "feasible: checked against every rule, not optimised"
    line = f"{_STATUS[result.status]} {result.solver} in {result.seconds:.1f} s"
    if result.stopped_by in _STOPS:
        line += f", {_STOPS[result.stopped_by]}"
    return "; ".join([line, *_bounds(result)])


def _bounds(result: Result) -> Iterator[str]:
    """Yield what the bounds say of a result, unless they are too far from its plan to inform."""
    gap, least, short = result.gap, result.deprivation_bound, result.deprivation
    if result.status == "optimal":
        return
    if least is not None and short is not None and short <= least * (1 + _WIDEST_GAP):
        yield (
            "no plan has less deprivation"
            if least == short
            else (
                f"deprivation is at most {_rounded_up(short / least - 1)} above the least possible"
            )
        )
    if gap is not None and (gap <= _WIDEST_GAP or result.verdict is None):
        if least is None:
            yield f"at most {_rounded_up(gap)} from the optimum"
        else:
            yield f"at most {_rounded_up(gap)} from the best plan that is as good on shortage"
    elif result.bound is not None and result.verdict is None:
        yield f"the bound is {number(result.bound)}"


def _rounded_up(gap: float) -> str:
    return f"{np.ceil(gap * 1e4) / 100:g}%"


def facts(verdict: Verdict) -> list[Fact]:
    """Return the main figures of a plan without scenarios."""
    ledger, instance = verdict.ledger, verdict.instance
    parts = ", ".join(f"{part} {number(cost)}" for part, cost in verdict.costs.items() if cost)
    kinds = Counter(instance.vehicles.ids[trips[0].row] for trips in ledger.vehicles.values())
    fleet = listed(f"{count:,} × {kind}" for kind, count in kinds.items())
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
        Fact("Cost", Units.of(instance).money(verdict.cost), parts),
        _worst_day(verdict) or _last_arrival(verdict),
        *_need_met(verdict),
        Fact("Vehicles", f"{len(ledger.vehicles):,}", f"{fleet}; {driven}" if fleet else ""),
        *_route_risk(verdict),
    ]


def _last_arrival(verdict: Verdict) -> Fact:
    ledger = verdict.ledger
    arrivals = sorted(arrival for trip in ledger.real_trips for arrival in trip.arrivals)
    half = arrivals[(len(arrivals) - 1) // 2] if arrivals else 0
    return Fact(
        "Last arrival",
        verdict.instance.calendar.spell(verdict.latest) if ledger.trips else duration(0),
        f"half of the stops are made {_by(verdict, half)}" if len(arrivals) > 2 else "",
    )


def _worst_day(verdict: Verdict) -> Fact | None:
    """Return the day with the least fill, if a plan for several days leaves need unmet."""
    if not (isinstance(verdict, DailyVerdict) and verdict.ledger.unmet.any()):
        return None
    ledger, weight = verdict.ledger, people.unit_weights(verdict)
    met, need = (part.sum(axis=1) @ weight for part in (ledger.books.met, days.open_need(ledger)))
    fills = np.divide(met, need, out=np.ones(len(need)), where=need > 0)
    return Fact(
        "Worst day", f"Day {fills.argmin() + 1}", f"{share(fills.min())} of its need is met"
    )


def _by(verdict: Verdict, minute: float) -> str:
    calendar = verdict.instance.calendar
    return f"{'by' if calendar.start else 'within'} {calendar.spell(minute)}"


def ending(verdict: Verdict, trip: Trip) -> str:
    """Return where a trip ends, as in `ends at East`, or nothing if it returns to its depot."""
    if trip.end == trip.depot or trip.begun:
        return ""
    return (
        "ends there" if trip.end is None else f"ends at {verdict.instance.depots.names[trip.end]}"
    )


def finish(verdict: Verdict, trip: Trip, day: int | None = None) -> str:
    """Return when and where a trip in real minutes ends, as in `back at 17:30`, as of a day."""
    time = days.spell_on(verdict.instance.calendar, day, trip.back)
    if not ending(verdict, trip):
        fate = {"broken": "broke down", "stranded": "cut off"}.get(
            getattr(trip, "fate", ""), "back"
        )
        return f"{fate} at {time}"
    if trip.end is None:
        return f"done at its last stop at {time}"
    return f"reaches {verdict.instance.depots.names[trip.end]} at {time}"


def _route_risk(verdict: Verdict) -> list[Fact]:
    instance, trips = verdict.instance, verdict.ledger.trips
    if instance.roads is None or not instance.roads.risk.any() or not trips:
        return []
    each = [exposure_of(verdict.ledger.instance, trip) for trip in trips]
    worst = int(np.argmax([exposure.hazard for exposure in each]))
    most = counted(max(exposure.segments for exposure in each), "road segment")
    detail = f"on {trips[worst].label}; up to {most} a trip"
    return [Fact("Highest route risk", share(each[worst].risk), detail)]


def _share_met(verdict: Verdict) -> str:
    """Return the overall fill of a plan that leaves some need unmet."""
    return share(min(people.overall_fill(verdict), 0.999))


def _need_met(verdict: Verdict) -> list[Fact]:
    demand, unmet = verdict.instance.sites.demand, verdict.ledger.unmet
    needy, short = int(demand.any(axis=1).sum()), int(unmet.any(axis=1).sum())
    detail = f"{needy - short:,} of {counted(needy, 'site')} in full"
    if not short:
        return [Fact("Need met", share(1), detail)]
    if unserved := verdict.sites_with_nothing:
        detail += f", {unserved:,} with nothing"
    return [
        Fact("Need met", _share_met(verdict), detail),
        Fact("Deprivation", number(verdict.deprivation), "0 if every need is met, 1 if none is"),
    ]


def shortage_by_reason(verdict: Verdict) -> dict[str, dict[str, list[Unmet]]]:
    """Return the unmet lines by reason and then site, those that add most deprivation first."""
    sites, losses = verdict.instance.sites, verdict.shortage.losses.sum(axis=1)
    reasons: dict[str, dict[str, list[Unmet]]] = {}
    for line in sorted(verdict.unmet, key=lambda line: -losses[sites.index[line.site]]):
        reasons.setdefault(line.reason, {}).setdefault(line.site, []).append(line)
    return reasons


def lacking(verdict: Verdict, lines: list[Unmet]) -> str:
    """Return one site's name, with what it lacks."""
    sites = verdict.instance.sites
    return f"{sites.names[sites.index[lines[0].site]]} ({unmet_amounts(lines)})"


def unmet_amounts(lines: list[Unmet]) -> str:
    """Return the totals of unmet lines by item, and then their days if they have any."""
    totals: dict[str, float] = {}
    for line in lines:
        totals[line.item] = totals.get(line.item, 0) + line.quantity
    short = [str(day) for day in sorted({line.day for line in lines if line.day})]
    when = f", for day{'s' * (len(short) > 1)} {listed(short)}" if short else ""
    return ", ".join(amount_of(total, item) for item, total in totals.items()) + when


def percent(fraction: float) -> str:
    """Return a gain to a tenth of a percent. It is rounded down, so that its plan attains it."""
    tenths = math.floor(fraction * 1000 + 1e-9)
    return "under 0.1%" if fraction > 0 and not tenths else f"{tenths / 10:g}%"


def effect(advice: Advice) -> str:
    """Return what a remedy was found to do."""
    if advice.share is None:
        return "not tried"
    return f"removes {percent(advice.share)} of the deprivation"


def remedies(advice: Sequence[Advice]) -> list[str]:
    """Return each remedy with its effect."""
    return [f"{each.remedy} ({effect(each)})" for each in advice]


def facts_of(verdict: Verdict) -> list[Fact]:
    """Return the main figures of a routing plan, with or without scenarios."""
    if not isinstance(verdict, ScenarioVerdict):
        return facts(verdict)
    attitude, chances = verdict.attitude, verdict.case.scenarios.probability
    parts = verdict.scenarios.values()
    meaning, totals = attitude.meaning, [part.objective for part in parts]
    if isinstance(attitude, CVaR):
        meaning = f"the mean over the worst {100 * (1 - attitude.level):.6g}% of probability"
    by_cost, units = str(verdict.goal) == "cost", Units.of(verdict.case)
    label = "Regret" if isinstance(attitude, Regret) else "Cost" if by_cost else "Objective"
    spell, goal = (units.money, "") if by_cost else (number, f"{verdict.goal}: ")
    short = np.array([part.ledger.unmet.any() for part in parts])
    found = [
        facts(next(iter(parts)))[0],
        Fact(label, spell(verdict.objective), goal + meaning),
        Fact(
            "Scenarios",
            f"{len(parts):,}",
            f"{verdict.goal} from {number(min(totals))} to {number(max(totals))}, "
            f"mean {number(float(chances @ totals))}",
        ),
        Fact(
            "Chance of shortage",
            share(min(1, round(float(chances @ short), 9))),
            f"in {counted(int(short.sum()), 'scenario')}" if short.any() else "every need is met",
        ),
    ]
    amounts = zip(verdict.case.items.ids, verdict.stock.sum(axis=0))
    placed = listed(amount_of(amount, item) for item, amount in amounts if amount)
    return found + [Fact("Holding cost", units.money(verdict.holding), placed)] * bool(placed)


def by_importance(verdict: ScenarioVerdict) -> list[str]:
    """Return the scenarios' ids: the likeliest, then the others from worst to best."""
    ids, figures = verdict.case.scenarios.ids, verdict.table.round(9)
    order = [ids[k] for k in np.lexsort(-figures.T[::-1])]
    return (
        order
        if isinstance(verdict.attitude, Worst)
        else [*dict.fromkeys([verdict.likeliest, *order])]
    )
