"""Directions for each leg of a plan, as plain data and as text."""

from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emlrp.checker import Verdict
from emlrp.checker.ledger import Trip
from emlrp.checker.replanned.trips import TrackedTrip, as_driven
from emlrp.instance import Instance
from emlrp.instance.network.linked import RoadNetwork
from emlrp.instance.network.polylines import wrapped
from emlrp.instance.network.roads import Roads, words_in
from emlrp.instance.parts import Floats
from emlrp.instance.waypoints import Step, network_of
from emlrp.result import Result
from emlrp.wording import duration, listed

_COMPASS = (
    "north",
    "north-east",
    "east",
    "south-east",
    "south",
    "south-west",
    "west",
    "north-west",
)
# The words for a change of heading of up to so many degrees.
_TURNS = ((25, "continue"), (55, "bear {}"), (140, "turn {}"), (181, "turn sharp {}"))
_LINK = 0.12  # km; a shorter road may need no manoeuvre of its own
_WORTH_SAYING = 0.05  # km off the road
_CAUTIONS = {"unpaved": "unpaved", "rough": "rough", "very_rough": "very rough", "ford": "ford",
             "ferry": "ferry"}  # fmt: skip
Point = tuple[float, float]
_Spans = dict[int, list[tuple[float, float]]]  # by road: parts of it, as shares of its length


class Manoeuvre(NamedTuple):
    """One road to follow."""

    turn: str  # head north, continue, bear left, turn right, turn back; take, with no coordinates
    road: str  # blank off the roads
    km: float
    minutes: float
    detour: bool  # it would not be used if nothing were closed, slowed or too weak
    cautions: tuple[str, ...]  # such as ford, unpaved or slowed
    point: Point | None  # where it starts

    def __str__(self) -> str:
        if not self.road:
            return f"Go {_km(self.km)} in a straight line, on no mapped road"
        way = {"take": "Take"}.get(self.turn) or self.turn.capitalize() + " on"
        marks = ", ".join([*["DETOUR"] * self.detour, *self.cautions])
        return f"{way} {self.road} for {_km(self.km)}" + f" [{marks}]" * bool(marks)


class Avoided(NamedTuple):
    """A road on the usual way that the leg keeps off."""

    road: str
    cause: str  # closed, slowed or too weak
    point: Point | None

    def __str__(self) -> str:
        return f"{self.road} ({self.cause})"


class LegDirections(NamedTuple):
    """The way from one stop to the next."""

    origin: str
    destination: str
    km: float
    manoeuvres: tuple[Manoeuvre, ...]
    avoided: tuple[Avoided, ...]
    line: tuple[Point, ...]  # (lon, lat) or (x, y); empty where the case has no coordinates
    position: int  # among its trip's legs, from 0

    def sentences(self) -> list[str]:
        """Return a warning of any avoided roads, and then a sentence for each manoeuvre."""
        warning = [f"Do not use {listed(map(str, self.avoided))}"] if self.avoided else []
        return [*warning, *map(str, self.manoeuvres)]

    def passages(self) -> list[tuple[bool, str]]:
        """Each run of manoeuvres on or off a detour: whether it is one, and its sentences."""
        runs = groupby(self.manoeuvres, key=lambda step: step.detour)
        return [(on, " ".join(f"{x._replace(detour=False)}." for x in run)) for on, run in runs]


class TripDirections(NamedTuple):
    vehicle: str
    trip: int
    legs: tuple[LegDirections, ...]
    label: str  # the vehicle, the trip and, in a case with days, the day


class _Part(NamedTuple):
    road: int
    start: float
    end: float
    minutes: float


class _Run(NamedTuple):
    manoeuvre: Manoeuvre
    leaves: float  # its heading at the start, and then at the end
    arrives: float
    link: bool  # it is unnamed and one-way, as roundabouts and slip roads are


def directions(verdict: Verdict) -> list[TripDirections]:
    """Return the directions for every trip of a checked plan, in the plan's order.

    A leg that follows no roads has one manoeuvre, to go straight.
    """
    return [
        TripDirections(trip.vehicle, trip.number, tuple(_legs(verdict.instance, trip)), trip.label)
        for trip in verdict.ledger.trips
    ]


def write(result: Result, path: Path) -> None:
    """Write the directions as text."""
    lines = [f"Directions for {result.name}"]
    for trip in directions(result.checked):
        lines += ["", trip.label]
        for leg in trip.legs:
            minutes = duration(sum(step.minutes for step in leg.manoeuvres))
            lines.append(f"  {leg.origin} to {leg.destination}: {_km(leg.km)}, {minutes}")
            lines += [f"    {sentence}." for sentence in leg.sentences()]
    lines += ["", result.checked.instance.map_credit]
    path.write_text("\n".join(lines).rstrip() + "\n", encoding="utf-8")


def _km(km: float) -> str:
    return f"{km:,.1f} km" if km >= 0.995 else f"{max(10, round(km * 100) * 10)} m"


def _point(pair: Floats) -> Point | None:
    return (round(float(pair[0]), 7), round(float(pair[1]), 7)) if np.isfinite(pair).all() else None


def _legs(instance: Instance, trip: Trip) -> Iterator[LegDirections]:
    instance = as_driven(instance, trip)
    network, names = network_of(instance, trip.row), [*instance.depots.names, *instance.sites.names]
    points = instance.coordinates
    points = np.full((len(names), 2), np.nan) if points is None else points
    for position, ((a, b), km) in enumerate(zip(pairwise(trip.places), map(float, trip.legs))):
        # A replanned trip records its steps, since an event may have turned or stopped it.
        steps = trip.ways[position].steps if isinstance(trip, TrackedTrip) else []
        if isinstance(trip, TrackedTrip) and not steps:
            continue
        end = np.array(steps[-1].end.point) if steps else points[b]
        if isinstance(network, RoadNetwork):
            parts = _tracked(steps) if steps else _planned(network, a, b)
            lines = [network.roads.polylines.line(*part[:3]) for part in parts]
            avoided, usual = _avoided(network, a, b, parts)
            manoeuvres = _manoeuvres(network.roads, parts, lines, usual if avoided else None)
            if km > 0:
                manoeuvres[:0] = _off_road(network, a, points[a])
            if km > 0 and (not steps or steps[-1].end.place == b):
                manoeuvres += _off_road(network, b, lines[-1][-1] if lines else points[a])
        else:
            minutes = sum(step.arrives - step.leaves for step in steps)
            minutes = minutes or float(instance.time(trip.row, a, b))
            lines, avoided = [np.array(step.end.point) for step in steps], ()
            manoeuvres = [Manoeuvre("go", "", km, minutes, False, (), _point(points[a]))]
        line = _known(np.vstack([points[a], *lines, end]))
        yield LegDirections(names[a], names[b], km, tuple(manoeuvres), avoided, line, position)


def _off_road(network: RoadNetwork, place: int, start: Floats) -> list[Manoeuvre]:
    """Return the stretch between a place and its road, if it is long enough to mention."""
    km = float(network.access.distance[place])
    straight = Manoeuvre("go", "", km, km * network.access_pace, False, (), _point(start))
    return [straight] if km >= _WORTH_SAYING else []


def _tracked(steps: list[Step]) -> list[_Part]:
    return [
        _Part(step.road, start, end, (step.arrives - step.leaves) / (len(step.shares) - 1))
        for step in steps
        for start, end in pairwise(step.shares)
    ]


def _known(line: Floats) -> tuple[Point, ...]:
    line = line[np.isfinite(line).all(axis=1)].round(7)
    line = line[np.diff(line, axis=0, prepend=np.nan).any(axis=1)]
    return tuple((x, y) for x, y in line.tolist())


def _planned(network: RoadNetwork, origin: int, destination: int) -> list[_Part]:
    road, _, _, start, end = network.stretches(origin, destination)
    columns = road, start, end, network.minutes_along(road, start, end)
    return list(map(_Part._make, zip(*(column.tolist() for column in columns))))


def _covers(parts: _Spans, road: int, start: float, end: float) -> bool:
    return any(low <= (start + end) / 2 <= high for low, high in parts.get(road, ()))


def _by_road(parts: Iterator[tuple[int, float, float]]) -> _Spans:
    spans: _Spans = {}
    for road, start, end in parts:
        spans.setdefault(road, []).append((min(start, end), max(start, end)))
    return spans


def _avoided(
    network: RoadNetwork, origin: int, destination: int, parts: list[_Part]
) -> tuple[tuple[Avoided, ...], _Spans]:
    """Return what keeps a leg off its usual way, and the spans of each road on that way."""
    if (usual := network.usual_stretches(origin, destination)) is None:
        return (), {}
    roads, taken = network.roads, _by_road(part[:3] for part in parts)
    spans = list(zip(usual.road.tolist(), usual.start.tolist(), usual.end.tolist()))
    factors = roads.factor_along(usual.road, usual.start, usual.end) * roads.slowdown[usual.road]
    found: dict[tuple[str, str], Avoided] = {}
    for (road, start, end), factor in zip(spans, factors):
        causes = {
            "closed": roads.closed[road] or factor == np.inf,
            "too weak": network.too_weak[road],
            "slowed": factor > 1 + 1e-9,
        }
        cause = next((cause for cause, holds in causes.items() if holds), "")
        if cause and not _covers(taken, road, start, end):
            low, high = sorted((start, end))
            own = roads.sections.where(roads.sections.road == road)
            own = own.where((own.start < high) & (own.end > low))
            low, high = max([low, *own.start[:1]]), min([high, *own.end[:1]])
            spot = roads.polylines.point(np.array([road]), np.array([(low + high) / 2]))[0]
            label = roads.label(road)
            found.setdefault((label, cause), Avoided(label, cause, _point(spot)))
    return tuple(found.values()), _by_road(iter(spans))


def _manoeuvres(
    roads: Roads, parts: list[_Part], lines: list[Floats], usual: _Spans | None
) -> list[Manoeuvre]:
    """Return a manoeuvre for each run, except short ones straight on or on a roundabout."""
    said: list[Manoeuvre] = []
    heading = np.nan
    for run in _runs(roads, parts, lines, usual):
        step = run.manoeuvre
        turn = step.turn or _turn(heading, run.leaves)
        minor = bool(said) and step.km < _LINK and not step.turn
        if minor and run.link:  # the turn after it is told from the road that led into it
            said[-1] = _joined(said[-1], step)
            continue
        same = bool(said) and (said[-1].road, said[-1].detour) == (step.road, step.detour)
        if turn == "continue" and (minor or same):
            said[-1] = _joined(said[-1], step)
        else:
            said.append(step._replace(turn=turn))
        heading = run.arrives
    return said


def _runs(
    roads: Roads, parts: list[_Part], lines: list[Floats], usual: _Spans | None
) -> list[_Run]:
    """Return the parts, with those that follow on along one road joined."""
    runs: list[_Run] = []
    last = (-1, 0.0, 0.0)
    for (road, start, end, minutes), line in zip(parts, lines):
        km, label = float(roads.distance[road]) * abs(end - start), roads.label(road)
        if km < 1e-4 and not minutes > 0.01:
            continue
        slowed = 1 + 1e-9 < roads.slowdown[road] * roads.factor_along(road, start, end) < np.inf
        cautions = [_CAUTIONS[w] for w in words_in(roads.road_class[road]) if w in _CAUTIONS]
        cautions += ["slowed"] if slowed else []
        detour = usual is not None and not _covers(usual, road, start, end)
        turn = "turn back" if last == (road, end, start) else ""
        step = Manoeuvre(turn, label, km, minutes, detour, tuple(cautions), _point(line[0]))
        leaves, arrives = _headings(line, roads.polylines.geographic)
        unnamed = label.startswith("unnamed")
        before = runs[-1] if runs and not turn else None
        if before and unnamed and road != last[0] and "turn" in _turn(before.arrives, leaves):
            before = None  # two unnamed roads of one class are told apart by the turn
        if before and (before.manoeuvre.road, before.manoeuvre.detour) == (label, detour):
            runs[-1] = before._replace(manoeuvre=_joined(before.manoeuvre, step), arrives=arrives)
        else:
            runs.append(_Run(step, leaves, arrives, unnamed and bool(roads.oneway[road])))
        last = road, start, end
    return runs


def _joined(first: Manoeuvre, second: Manoeuvre) -> Manoeuvre:
    cautions = tuple(dict.fromkeys([*first.cautions, *second.cautions]))
    km, minutes = first.km + second.km, first.minutes + second.minutes
    return first._replace(km=km, minutes=minutes, cautions=cautions)


def _headings(line: Floats, geographic: bool) -> tuple[float, float]:
    """Return degrees clockwise from north, at a line's start and at its end; NaN if unknown."""
    steps = np.diff(line, axis=0)
    if geographic:
        steps = wrapped(steps) * [np.cos(np.radians(line[0, 1])), 1]
    steps = steps[np.abs(steps).sum(axis=1) > 1e-9]
    first, last = np.degrees(np.arctan2(*steps[[0, -1]].T)) if len(steps) else (np.nan, np.nan)
    return float(first), float(last)


def _turn(before: float, after: float) -> str:
    if np.isnan(after):
        return "take"
    if np.isnan(before):
        return f"head {_COMPASS[round(after / 45) % 8]}"
    change = (after - before + 180) % 360 - 180
    words = next(words for most, words in _TURNS if abs(change) < most)
    return words.format("right" if change > 0 else "left")
