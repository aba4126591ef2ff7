"""The resource extension function: how time, load, risk and distance grow along a route.

Route labelling, the listing of journeys, the pruning of arcs and the greedy start all call it.
"""

from typing import Any, NamedTuple

import numpy as np

from emlrp.instance.parts import Bools, Floats
from emlrp.model.depot_fleet import SLACK, DepotFleet

DEPOT = -1  # the depot's position among the places of a `DepotFleet`


class Resources(NamedTuple):
    """The state of a vehicle at a place. Each field may hold an array of states."""

    time: Any  # when service starts, or at the depot, when loading can start
    weight: Any  # delivered on the current trip, as is the volume
    volume: Any
    consumed: Floats  # on the current trip; the last axis is that of `DepotFleet.trip_limits`


def at_time(base: DepotFleet, time: Any, weight: Any = 0.0, volume: Any = 0.0) -> Resources:
    """Return the state of a vehicle that has consumed nothing of its trip's limits."""
    return Resources(time, weight, volume, np.zeros((*np.shape(time), len(base.trip_limits))))


def extend(
    base: DepotFleet, state: Resources, tail: Any, head: Any, weight: Any = 0.0, volume: Any = 0.0
) -> tuple[Resources, Bools]:
    """Drive from `tail` to `head`, and deliver a weight and a volume there.

    Places are positions in `base.sites`, or `DEPOT`. All arguments broadcast against each other.
    Returns the new state, and whether it keeps the windows, the shift, the capacities and the
    limits on a trip. At the depot, all but the time start again from 0.
    """
    earliest, latest = base.windows
    time = np.maximum(state.time + base.legs.time[tail, head], earliest[head])
    weight, volume = state.weight + weight, state.volume + volume
    consumed = state.consumed + base.consumption[tail, head]
    feasible = (time <= latest[head]) & (weight <= base.room[0] * SLACK)
    feasible &= volume <= base.room[1] * SLACK
    if len(base.trip_limits):
        feasible &= (consumed <= base.trip_limits).all(axis=-1)
    away = np.not_equal(head, DEPOT)
    return Resources(time, weight * away, volume * away, consumed * away[..., None]), feasible
