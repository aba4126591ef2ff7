"""The direct shipments that a scenario allows."""

from typing import NamedTuple

import numpy as np

from emlrp.families.layout.data import LayoutData, State
from emlrp.families.rules import direct_minutes, within
from emlrp.instance.parts import Floats, Ints


class Lanes(NamedTuple):
    """One for each way to bring an item that a site needs from a depot in time."""

    depot: Ints
    site: Ints
    item: Ints
    row: Ints  # of the vehicles table
    cost: Floats  # of one unit
    minutes: Floats


def lanes_of(data: LayoutData, state: State) -> Lanes:
    """Of two types of vehicle, one that is neither cheaper nor quicker is left out."""
    case, fleet, items = state.case, state.case.vehicles, state.case.items
    site, item = np.nonzero(state.need)
    depots, places = np.arange(len(case.depots))[:, None], len(case.depots) + site
    holds = True if data.fixed is None else data.fixed[:, item] > 0
    costs, times = np.full((2, len(fleet), len(depots), len(site)), np.inf)
    for row in range(len(fleet)):
        minutes = direct_minutes(case, row)[:, site]
        usable = within(minutes, state.response_time[site]) & fleet.carries[row, item]
        usable &= ~state.failed[:, None] & holds
        loads = np.maximum(items.weight / fleet.capacity[row], items.volume / fleet.volume[row])
        distance = np.where(usable, case.distance(row, depots, places), 0)
        costs[row][usable] = (fleet.cost_per_km[row] * distance * loads[item])[usable]
        times[row][usable] = minutes[usable]
    kept = np.isfinite(costs)
    for row, other in np.argwhere(~np.eye(len(fleet), dtype=bool)):
        as_quick = (times[other] <= times[row]) | ("time" not in data.counted)
        kept[row] &= ~(kept[other] & (costs[other] <= costs[row]) & as_quick)
    rows, depot, need = np.nonzero(kept)
    return Lanes(depot, site[need], item[need], rows, costs[kept], times[kept])
