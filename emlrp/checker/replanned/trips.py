"""Trips with the steps of each leg, so that a replan can interrupt them anywhere."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import groupby, pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from emlrp.checker.ledger import Trip, service_minutes
from emlrp.checker.timetable import timetable
from emlrp.instance import Instance
from emlrp.instance.parts import Floats
from emlrp.instance.waypoints import Step, Waypoint, network_of, steps_of, waypoint_of


@dataclass(frozen=True, eq=False)
class Leg:
    """One leg: the steps that were made before the last replan, then the rest from `begin`."""

    begin: Waypoint
    leaves: float
    ahead: Callable[[], list[Step]] = list
    made: tuple[Step, ...] = ()

    @cached_property
    def steps(self) -> list[Step]:
        return [*self.made, *self.ahead()]


@dataclass(frozen=True, eq=False)
class TrackedTrip(Trip):
    """A trip of a replanned day. Its last place is where it ends, which may be another depot."""

    ways: list[Leg]
    loaded: Floats | None = None  # by item, if it was loaded before the last replan
    fate: Literal["", "broken", "stranded"] = ""

    @property
    def dropped(self) -> Floats:
        """By item: what its stops deliver, without what they collect."""
        return self.delivered.sum(axis=0) * (np.arange(self.delivered.shape[1]) != self.pickup)

    @cached_property
    def load(self) -> Floats:
        return self.dropped if self.loaded is None else np.maximum(self.loaded, self.dropped)

    @property
    def free(self) -> float:
        return np.inf if self.fate else self.back

    @property
    def begun(self) -> bool:
        return self.loaded is not None


class TimedLegs(NamedTuple):
    arrivals: list[float]
    back: float
    legs: list[float]
    ways: list[Leg]


def drive_from(
    extended: Instance,
    row: int,
    origin: int,
    begin: Waypoint,
    now: float,
    sites: list[int],
    delivered: Floats,
    end: int | None,
) -> TimedLegs:
    """Drive through the sites to the place `end`, or stay at the last site if `end` is None."""
    places = [origin, *(len(extended.depots) + site for site in sites)]
    places.append(places[-1] if end is None else end)
    pairs = np.array(places[:-1]), np.array(places[1:])
    service = service_minutes(extended, row, sites, delivered)
    minutes = extended.time(row, *pairs).tolist()
    arrivals, back = timetable(extended, sites, now, minutes, service.tolist())
    leaving = [now, *(np.array(arrivals) + service).tolist()]
    begins = [begin, *(waypoint_of(extended, place) for place in places[1:-1])]
    ways = [
        Leg(waypoint, at, list if a == b else partial(steps_of, extended, row, a, waypoint, b, at))
        for (a, b), waypoint, at in zip(pairwise(places), begins, leaving)
    ]
    return TimedLegs(arrivals, back, extended.distance(row, *pairs).tolist(), ways)


def as_driven(instance: Instance, trip: Any) -> Instance:
    """Return the case with the roads that any trip takes, which later events may have closed."""
    return getattr(trip, "planned_in", instance)


def leg_paths(instance: Instance, trip: Any) -> list[tuple[str, ...]]:
    """Return the road nodes that each leg of any trip passes."""
    if not isinstance(trip, TrackedTrip):
        return [
            network_of(as_driven(instance, trip), trip.row).path(*leg)
            for leg in pairwise(trip.places)
        ]
    passed = ((s.node for step in way.steps for s in step[:2] if s.node) for way in trip.ways)
    return [tuple(node for node, _ in groupby(nodes)) for nodes in passed]


def leg_lines(instance: Instance, trip: Any) -> list[Floats]:
    """Return the points of each leg of any trip, with NaN where they are unknown."""
    assert instance.coordinates is not None
    if isinstance(trip, TrackedTrip):
        return [_line(instance, step) for way in trip.ways for step in way.steps]
    network, points = network_of(as_driven(instance, trip), trip.row), instance.coordinates
    return [np.vstack([network.line(a, b), points[b]]) for a, b in pairwise(trip.places)]


def _line(instance: Instance, step: Step) -> Floats:
    if instance.roads is None or step.road < 0:
        return np.array([step.end.point])
    return np.vstack([instance.roads.polylines.line(step.road, *x) for x in pairwise(step.shares)])
