"""What a plan's map shows, whatever draws it."""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from emlrp.checker import DailyVerdict, Verdict
from emlrp.checker.exposure import exposure_words
from emlrp.checker.ledger import Trip
from emlrp.instance import Instance
from emlrp.instance.parts import Floats
from emlrp.plan import Unmet
from emlrp.report import days, headline, replanned
from emlrp.report.headline import amounts
from emlrp.report.maps.ground import BaseMap, Diagram, MappedTrip, Projection, base_map, ground_of
from emlrp.report.units import Units
from emlrp.wording import counted, number

# These differ under common colour blindness. Red is kept for shortage and closed roads.
COLOURS = ("#0B6FA4", "#0A8A68", "#C77700", "#8250B5", "#3D9BD1", "#7A5C3A", "#C2609B", "#56652A")
DASHES: tuple[tuple[float, ...], ...] = ((), (7, 4), (1.5, 4), (10, 3, 2, 3), (3, 2))
MARKS = {
    "unused": "Depot not used",
    "idle": "Needs nothing",
    "served": "Served in full",
    "short": "Partly served",
    "unserved": "Gets nothing",
    "failed": "Failed depot",
    "depot": "Open depot",
    "hub": "Hub",
    "weak": "Weak road",
    "done": "Stop done",
    "broken": "Broken-down vehicle",
}
_ON_A_DAY = {"served": "Day's need met", "short": "Partly met", "unserved": "None met"}


class Mark(NamedTuple):
    """A symbol at one point, with the lines of text that describe it."""

    kind: str  # a key of MARKS; later kinds are drawn on top
    point: Floats
    name: str
    facts: list[str]
    colour: str
    place: int = -1  # its number among the depots and then the sites, if it is one of them


class TripLine(NamedTuple):
    """The line of one trip, with the lines of text that describe it."""

    trip: MappedTrip
    points: Floats
    facts: list[str]
    colour: str
    dash: tuple[float, ...]
    stops_before: int = 0  # on its vehicle's earlier trips


@dataclass(frozen=True, eq=False)
class Scene:
    """All that a map shows. `low` and `high` are the corners of the area that must be in view."""

    marks: list[Mark]
    trip_lines: list[TripLine]
    base: BaseMap
    dashes: dict[str, tuple[float, ...]]  # by type of vehicle in use
    low: Floats
    high: Floats
    to_scale: bool
    unplaced: list[str]
    labels: dict[str, str]  # what the legend calls each kind of mark
    weak_roads: tuple[Floats, ...] = ()  # lines that a stress test highlights


def scene_of(verdict: Verdict) -> Scene | None:
    """Return the map of a routing plan, or None if the case gives nothing to place things by."""
    instance, ground = verdict.instance, ground_of(verdict.instance)
    if ground is None:
        return None
    colours = depot_colours(verdict)
    rows = sorted(
        {trip.row for trip in verdict.ledger.trips}, key=lambda row: -verdict.ledger.fleet_used[row]
    )
    dashes = {row: DASHES[rank % len(DASHES)] for rank, row in enumerate(rows)}
    before = {
        name: [0, *accumulate(len(days.visits(trip)) for trip in trips)]
        for name, trips in verdict.ledger.vehicles.items()
    }
    trip_lines = [
        TripLine(
            trip,
            ground.line(trip),
            _trip_facts(verdict, trip),
            colours[trip.depot],
            dashes[trip.row],
            before[trip.vehicle][trip.number - 1],
        )
        for trip in verdict.ledger.trips
    ]
    marks = [*_depot_marks(verdict, ground, colours), *_site_marks(verdict, ground, colours)]
    marks += _progress_marks(verdict, ground)
    named = {instance.vehicles.ids[row]: dash for row, dash in dashes.items()}
    now = replanned.present_minute(verdict)
    done = {} if now is None else {"done": f"Stop done by {instance.calendar.spell(now)}"}
    return build_scene(instance, ground, marks, trip_lines, named, MARKS | done)


def day_scene(verdict: DailyVerdict, scene: Scene, day: int) -> Scene:
    """Return an operation's `scene` with one day's trips, needs and stock."""
    ledger, depots, colours = verdict.ledger, len(verdict.ledger.open), depot_colours(verdict)
    met, need = ledger.books.met[day], days.open_need(ledger)[day]
    lacks, stock = (need - met).round(9), np.nan_to_num(ledger.stock[day], posinf=0).round(9)
    arrivals: dict[int, list[str]] = {}
    colour = {}
    for trip in ledger.trips_on(day):
        for call in (call for call in trip.calls if call.day == day):
            time = days.spell_on(verdict.instance.calendar, day, call.arrival)
            line = f"{time}, {trip.vehicle}: {amounts(verdict, call.quantities)}"
            arrivals.setdefault(call.place, []).append(line)
            colour[call.place] = colours[trip.depot]

    def on_day(mark: Mark) -> Mark:
        facts, site = list(arrivals.get(mark.place, ())), mark.place - depots
        if site < 0:
            figures = {"Ships": ledger.loaded[day, mark.place], "Has left": stock[mark.place]}
            facts += [f"{verb} {amounts(verdict, q)}" for verb, q in figures.items() if q.any()]
            return mark._replace(facts=facts or [MARKS[mark.kind]])
        kind = "served" if need[site].any() or facts else "idle"
        if lacks[site].any():
            kind = "short" if met[site].any() else "unserved"
            facts.append(f"Lacks {amounts(verdict, lacks[site])}")
        facts = facts or ["Uses what it got earlier" if kind == "served" else MARKS[kind]]
        return mark._replace(kind=kind, facts=facts, colour=colour.get(mark.place, "#55636C"))

    marks = (on_day(mark) for mark in scene.marks if mark.place >= 0)
    return replace(
        scene,
        marks=sorted(marks, key=lambda mark: list(MARKS).index(mark.kind)),
        trip_lines=[
            trip_line for trip_line in scene.trip_lines if days.is_under_way(trip_line.trip, day)
        ],
        labels=scene.labels | _ON_A_DAY,
    )


def build_scene(
    instance: Instance,
    ground: Projection | Diagram,
    marks: list[Mark],
    trip_lines: list[TripLine],
    dashes: dict[str, tuple[float, ...]],
    labels: dict[str, str] = MARKS,
) -> Scene:
    """Return a scene of the given marks and trip lines over the case's base map."""
    placed = [mark for mark in marks if np.isfinite(mark.point).all()]
    points, starts = ground.roads()
    shown = np.vstack([ground.places, *(trip_line.points for trip_line in trip_lines)])
    shown = shown if ground.to_scale else np.vstack([shown, points])
    flat = ground.flat if isinstance(ground, Projection) else None
    return Scene(
        marks=sorted(placed, key=lambda mark: list(MARKS).index(mark.kind)),
        trip_lines=[trip_line for trip_line in trip_lines if len(trip_line.points) > 1],
        base=base_map(instance, (points, starts), flat, shown),
        dashes=dashes,
        labels=labels,
        low=np.nanmin(shown, axis=0),
        high=np.nanmax(shown, axis=0),
        to_scale=ground.to_scale,
        unplaced=[mark.name for mark in marks if mark.name and not np.isfinite(mark.point).all()],
    )


def halfway(points: Floats) -> tuple[list[float], float]:
    """Return the middle of a line, and its heading there in degrees."""
    steps = np.diff(points, axis=0)
    along = np.concatenate([[0], np.hypot(*steps.T).cumsum()])
    middle = [np.interp(along[-1] / 2, along, axis) for axis in points.T]
    across, down = steps[min(np.searchsorted(along, along[-1] / 2, "right"), len(steps)) - 1]
    return middle, np.degrees(np.arctan2(down, across))


def depot_colours(verdict: Verdict) -> dict[int, str]:
    """Return the colour of each depot that is open or has trips, by row."""
    ledger = verdict.ledger
    used = sorted({*np.flatnonzero(ledger.open).tolist(), *(trip.depot for trip in ledger.trips)})
    return {depot: COLOURS[rank % len(COLOURS)] for rank, depot in enumerate(used)}


def _trip_facts(verdict: Verdict, trip: Trip) -> list[str]:
    trip, spell = verdict.ledger.in_real_minutes(trip), verdict.instance.calendar.spell
    return [
        trip.label,
        f"From {verdict.instance.depots.names[trip.depot]}: "
        f"{counted(len(days.visits(trip)), 'stop')}, {number(round(trip.distance, 1))} km",
        f"Leaves at {spell(trip.departure)}, {headline.finish(verdict, trip)}",
        f"Carries {amounts(verdict, trip.carried)}",
        *[exposure_words(verdict.instance, trip)] * (verdict.instance.roads is not None),
    ]


def _depot_marks(
    verdict: Verdict, ground: Projection | Diagram, colours: dict[int, str]
) -> list[Mark]:
    depots, ledger, marks = verdict.instance.depots, verdict.ledger, []
    failed = ledger.failed
    for depot, name in enumerate(depots.names):
        kind = "failed" if failed[depot] else "depot" if ledger.open[depot] else "unused"
        facts = [MARKS[kind]]
        if cost := depots.open_cost[depot]:
            facts.append(f"Opening costs {Units.of(verdict.instance).money(cost)}")
        if ledger.open[depot]:
            facts.append(f"Ships {amounts(verdict, ledger.shipped[depot]) or 'nothing'}")
        marks.append(Mark(kind, ground.places[depot], name, facts, colours.get(depot, ""), depot))
    return marks


def _site_marks(
    verdict: Verdict, ground: Projection | Diagram, colours: dict[int, str]
) -> list[Mark]:
    sites, ledger, marks = verdict.instance.sites, verdict.ledger, []
    facts: list[list[str]] = [[] for _ in sites.ids]
    colour = [""] * len(sites)
    spell, now = verdict.instance.calendar.spell, replanned.present_minute(verdict)
    for trip in ledger.real_trips:
        for site, arrival, delivered in zip(trip.sites, trip.arrivals, trip.delivered):
            done = " (done)" if now is not None and arrival <= now else ""
            facts[site].append(
                f"{spell(arrival)}, {trip.vehicle}: {amounts(verdict, delivered)}{done}"
            )
            colour[site] = colours[trip.depot]
    facts = [
        lines if len(lines) < 8 else [*lines[:6], f"and {len(lines) - 6} more"] for lines in facts
    ]
    unmet: dict[tuple[str, str, str], list[Unmet]] = {}
    for line in verdict.unmet:
        unmet.setdefault((line.site, line.item, line.reason.partition(":")[0]), []).append(line)
    for (name, _, cause), own in unmet.items():
        facts[sites.index[name]].append(f"Lacks {headline.unmet_amounts(own)} ({cause})")
    for site, (gets, lacks) in enumerate(zip(np.any(ledger.received, 1), np.any(ledger.unmet, 1))):
        kind = ("short" if gets else "unserved") if lacks else "served" if gets else "idle"
        place, lines = len(ledger.open) + site, facts[site] or [MARKS[kind]]
        marks.append(
            Mark(kind, ground.places[place], sites.names[site], lines, colour[site], place)
        )
    return marks


def _progress_marks(verdict: Verdict, ground: Projection | Diagram) -> list[Mark]:
    """Return, for a replanned day, a ring at each site with a stop done, and the breakdowns."""
    if (now := replanned.present_minute(verdict)) is None:
        return []
    ledger, spell = verdict.ledger, verdict.instance.calendar.spell
    stops = (stop for trip in ledger.real_trips for stop in days.visits(trip))
    done = dict.fromkeys(place for place, arrival, _ in stops if arrival <= now)
    marks = [Mark("done", ground.places[place], "", [], "") for place in done]
    for name, minute in replanned.breakdowns(verdict).items():
        if trips := ledger.vehicles.get(name):
            # A sketch has no positions along roads, so it shows the last place that was reached.
            line = (
                ground.line(trips[-1]) if ground.to_scale else ground.places[trips[-1].places[:-1]]
            )
            if len(line):
                marks.append(Mark("broken", line[-1], name, [f"Broke down at {spell(minute)}"], ""))
    return marks
