"""Directions for each leg of a plan, as plain data and as text."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from emlrp.checker import Verdict
from emlrp.checker.ledger import Trip
from emlrp.checker.replanned.trips import TrackedTrip
from emlrp.instance import Instance
from emlrp.instance.network.linked import RoadNetwork
from emlrp.instance.network.polylines import wrapped
from emlrp.instance.network.roads import Roads, words_in
from emlrp.instance.parts import Floats
from emlrp.instance.spots import network_of
from emlrp.result import Result
from emlrp.wording import duration, listed, number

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
_TURNS = ((25, "continue"), (55, "bear {}"), (160, "turn {}"), (181, "turn back"))  # up to degrees
_LINK = 0.12  # km; a shorter unnamed road, such as a roundabout, gets no manoeuvre of its own
_WORTH_SAYING = 0.05  # km off the road
_CAUTIONS = {"unpaved": "unpaved", "rough": "rough", "very_rough": "very rough", "ford": "ford",
             "ferry": "ferry"}  # fmt: skip
Point = tuple[float, float]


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

    def sentences(self) -> list[str]:
        """A warning of what is avoided, if anything is, and then each manoeuvre."""
        warning = [f"Do not use {listed(map(str, self.avoided))}"] if self.avoided else []
        return [*warning, *map(str, self.manoeuvres)]


class TripDirections(NamedTuple):
    vehicle: str
    trip: int
    legs: tuple[LegDirections, ...]

    @property
    def label(self) -> str:
        return f"{self.vehicle}, trip {self.trip}"


class _Part(NamedTuple):
    road: int
    start: float
    end: float
    minutes: float


def directions(verdict: Verdict) -> list[TripDirections]:
    """The directions for every trip of a checked plan, in the plan's order.

    A leg that follows no roads has one manoeuvre, to go straight.
    """
    return [
        TripDirections(trip.vehicle, trip.number, tuple(_legs(verdict.instance, trip)))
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
    return f"{number(round(km, 1))} km" if km >= 0.995 else f"{max(10, round(km * 100) * 10)} m"


def _point(pair: Floats) -> Point | None:
    return (round(float(pair[0]), 7), round(float(pair[1]), 7)) if np.isfinite(pair).all() else None


def _legs(instance: Instance, trip: Trip) -> Iterator[LegDirections]:
    network, names = network_of(instance, trip.row), [*instance.depots.names, *instance.sites.names]
    points = (
        np.full((len(names), 2), np.nan) if instance.coordinates is None else instance.coordinates
    )
    for position, ((a, b), km) in enumerate(zip(pairwise(trip.places), trip.legs)):
        ways = trip.ways[position : position + 1] if isinstance(trip, TrackedTrip) else None
        steps = [step for way in ways or () for step in way.steps]
        if ways is not None and not steps:
            continue
        end = np.array(steps[-1].end.point) if steps else points[b]
        if not isinstance(network, RoadNetwork):
            minutes = sum(s.arrives - s.leaves for s in steps) or float(
                instance.time(trip.row, a, b)
            )
            line = np.array([points[a], *(step.end.point for step in steps[:-1]), end])
            straight = Manoeuvre("go", "", float(km), minutes, False, (), _point(points[a]))
            yield LegDirections(names[a], names[b], float(km), (straight,), (), _known(line))
            continue
        parts = _planned(network, a, b) if ways is None else [
            _Part(step.road, *pair, (step.arrives - step.leaves) / (len(step.shares) - 1))
            for step in steps
            for pair in pairwise(step.shares)
        ]  # fmt: skip
        avoided, usual = _avoided(network, a, b, parts)
        lines = [network.roads.polylines.line(*part[:3]) for part in parts]
        first, last = (
            [Manoeuvre("go", "", away, away * network.access_pace, False, (), _point(at))]
            * (away >= _WORTH_SAYING and km > 0 and reached)
            for away, at, reached in (
                (float(network.access.distance[a]), points[a], True),
                (float(network.access.distance[b]), (lines or [points[[a]]])[-1][-1],
                 not steps or steps[-1].end.place == b),
            )
        )  # fmt: skip
        followed = _manoeuvres(network.roads, parts, lines, usual if avoided else None)
        line = _known(np.vstack([points[a], *lines, end]))
        yield LegDirections(
            names[a], names[b], float(km), (*first, *followed, *last), avoided, line
        )


def _known(line: Floats) -> tuple[Point, ...]:
    line = line[np.isfinite(line).all(axis=1)].round(7)
    line = line[np.diff(line, axis=0, prepend=np.nan).any(axis=1)]
    return tuple((x, y) for x, y in line.tolist())


def _planned(network: RoadNetwork, origin: int, destination: int) -> list[_Part]:
    road, _, _, start, end = network.stretches(origin, destination)
    columns = road, start, end, network.minutes_along(road, start, end)
    return list(map(_Part._make, zip(*(column.tolist() for column in columns))))


def _covers(
    parts: dict[int, list[tuple[float, float]]], road: int, start: float, end: float
) -> bool:
    return any(low <= (start + end) / 2 <= high for low, high in parts.get(road, ()))


def _by_road(parts: Iterator[tuple[int, float, float]]) -> dict[int, list[tuple[float, float]]]:
    spans: dict[int, list[tuple[float, float]]] = {}
    for road, start, end in parts:
        spans.setdefault(road, []).append((min(start, end), max(start, end)))
    return spans


def _avoided(
    network: RoadNetwork, origin: int, destination: int, parts: list[_Part]
) -> tuple[tuple[Avoided, ...], dict[int, list[tuple[float, float]]]]:
    """What keeps a leg off its usual way, and the spans of each road on that way."""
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
    roads: Roads,
    parts: list[_Part],
    lines: list[Floats],
    usual: dict[int, list[tuple[float, float]]] | None,
) -> list[Manoeuvre]:
    """One manoeuvre for each run of parts on the same road."""
    said: list[Manoeuvre] = []
    heading, last = np.nan, None
    for part, line in zip(parts, lines):
        road, start, end, minutes = part
        km, label = float(roads.distance[road]) * abs(end - start), roads.label(road)
        if km < 1e-4 and not minutes > 0.01:
            continue
        words = words_in(roads.road_class[road])
        slowed = 1 + 1e-9 < roads.slowdown[road] * roads.factor_along(road, start, end) < np.inf
        cautions = (*(_CAUTIONS[w] for w in words if w in _CAUTIONS), *["slowed"] * bool(slowed))
        detour = usual is not None and not _covers(usual, road, start, end)
        leaves, arrives = _headings(line, roads.polylines.geographic)
        reverses = last is not None and last[:3] == (road, end, start)
        turn = "turn back" if reverses else _turn(heading, leaves)
        unnamed = label.startswith("unnamed")
        sharp = turn == "turn back" or (unnamed and turn.startswith("turn") and km >= _LINK)
        same = said and (said[-1].road, said[-1].detour) == (label, detour) and not sharp
        if same or (said and unnamed and km < _LINK and not reverses):
            before = said[-1]
            merged = tuple(dict.fromkeys([*before.cautions, *cautions]))
            said[-1] = before._replace(
                km=before.km + km, minutes=before.minutes + minutes, cautions=merged
            )
            # A turn after a roundabout or link is told from the road that led into it.
            heading = arrives if same else heading
        else:
            said.append(Manoeuvre(turn, label, km, minutes, detour, cautions, _point(line[0])))
            heading = arrives
        last = part
    return said


def _headings(line: Floats, geographic: bool) -> tuple[float, float]:
    """Degrees clockwise from north, at a line's start and at its end; NaN if unknown."""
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
