"""Each trip's risk of interruption and its road segments, from the roads that it follows."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from emlrp.checker.ledger import Ledger, Trip, Violation, exceeds
from emlrp.checker.replanned.trips import TrackedTrip, as_driven
from emlrp.instance import Instance
from emlrp.instance.exposure import hazard_of, prices, risk_of
from emlrp.instance.network.linked import RoadNetwork
from emlrp.instance.waypoints import network_of
from emlrp.wording import counted, exact, share


class Exposure(NamedTuple):
    hazard: float
    segments: int  # stretches between junctions; without roads, legs

    @property
    def risk(self) -> float:
        """The probability of interruption. Each passage of a road is an independent trial."""
        return float(risk_of(self.hazard))


def exposure_of(instance: Instance, trip: Trip, since: float = 0.0) -> Exposure:
    """Return a trip's hazard and segments, or those after a replan at the minute `since`."""
    network = network_of(as_driven(instance, trip), trip.row)
    ways = trip.ways if isinstance(trip, TrackedTrip) else []
    steps = [step for way in ways for step in way.steps if not since or step.leaves >= since]
    if not isinstance(network, RoadNetwork):
        legs = len(trip.legs) - (trip.end is None)  # a trip may end at its last stop
        return Exposure(0.0, len(steps) if since else legs)
    if isinstance(trip, TrackedTrip):
        steps = [step for step in steps if step.road >= 0]
        roads = np.array([step.road for step in steps], int)
        shares = np.array([np.abs(np.diff(step.shares)).sum() for step in steps])
    else:
        stretches = (network.stretches(*leg) for leg in pairwise(trip.places))
        roads, _, _, first, last = map(np.concatenate, zip(*stretches))
        shares = abs(last - first)
    return Exposure(float(hazard_of(network.roads.risk[roads]) @ shares), len(roads))


def exposure_words(instance: Instance, trip: Trip) -> str:
    exposure = exposure_of(instance, trip)
    return f"{counted(exposure.segments, 'segment')}, risk of interruption {share(exposure.risk)}"


def exposure_costs(ledger: Ledger) -> dict[str, float]:
    rates = prices(ledger.instance.settings)
    if not rates.any():
        return {}
    each = np.reshape([exposure_of(ledger.instance, trip) for trip in ledger.trips], (-1, 2))
    parts = zip(("risk", "segments"), rates, each.sum(axis=0))
    return {name: float(rate * total) for name, rate, total in parts if rate}


def broken_trip_limits(ledger: Ledger) -> Iterator[Violation]:
    instance, settings = ledger.instance, ledger.instance.settings
    for trip in ledger.trips if instance.trip_limits is not None else ():
        since = instance.calendar.working(ledger.revisions[-1].at) if ledger.revisions else 0.0
        if not isinstance(trip, TrackedTrip):
            since = 0.0
        if since and max(trip.arrivals, default=0) <= since:  # it has only to get home
            continue
        exposure = exposure_of(instance, trip, since)
        over = exceeds(np.array(exposure), instance.trip_limits)
        for name, amount, broken in zip(("risk", "segments"), (exposure.risk, exposure[1]), over):
            if broken:
                limit = f"max_route_{name} of {exact(getattr(settings, f'max_route_{name}'))}"
                yield Violation(f"route_{name}", f"{trip.label}: {name} {amount:.6g}, over {limit}")
