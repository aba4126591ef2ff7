"""Infeasibility that sums alone prove. Only a case that forbids shortfall can lack supplies."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from emlrp.instance import Instance
from emlrp.instance.features import BASIC, RESTRICTIONS, Feature
from emlrp.instance.parts import Floats
from emlrp.tolerances import ROUNDING
from emlrp.wording import exact, listed

if TYPE_CHECKING:
    from emlrp.model import Model


def shortfall_proof(model: "Model") -> str | None:
    """Return a sentence that proves that the case has no plan, if its totals give one."""
    instance = model.instance
    if proof := next(_locks(instance), None):
        return proof
    for name, case in zip(instance.scenarios.ids, instance.in_scenarios):
        if proof := shortfall_proof(model.like(case)):
            return f"No plan can serve scenario {name}. {proof}"
    if len(instance.scenarios):
        return None
    if instance.settings.shortfall or not instance.sites.demand.any():
        return None
    proof = supply_proof(instance)
    return proof and f"Shortfall is off, and {proof}. Turn shortfall on for the best partial plan."


def supply_proof(instance: Instance) -> str | None:
    """Return a clause that says why not every need can be met."""
    if not instance.features <= BASIC | RESTRICTIONS | {Feature.MIN_SHARE}:
        return None
    provers = (_depots, _access, _fleet, _single_loads)
    return next((proof for prove in provers for proof in prove(instance)), None)


def _short(need: float, supply: float) -> bool:
    # Each delivery and each limit may be off by ROUNDING, so a proof leaves room for both.
    return bool(need > supply * (1 + 4 * ROUNDING))


def _locks(instance: Instance) -> Iterator[str]:
    depots, settings = instance.depots, instance.settings
    count, cost = int(depots.locked_open.sum()), depots.open_cost[depots.locked_open].sum()
    if count > settings.max_depots:
        yield f"Depots locked open number {count}, and max_depots is {exact(settings.max_depots)}."
    if _short(cost, settings.budget):
        budget = exact(settings.budget)
        yield f"The depots locked open cost {exact(cost)}, and the budget is {budget}."


def _depots(instance: Instance) -> Iterator[str]:
    depots, items, need = instance.depots, instance.items, instance.sites.demand.sum(axis=0)
    weight = need @ items.weight
    capacity, limit = _most_held(instance, depots.capacity)
    if _short(weight, capacity):
        yield f"the sites need {exact(weight)} from a depot capacity of {exact(capacity)}{limit}"
    for item, name in enumerate(items.ids):
        stock, limit = _most_held(instance, depots.stock[:, item])
        if _short(need[item], stock):
            needed = f"{exact(need[item])} of {name}"
            yield f"the sites need {needed} from a stock of {exact(stock)}{limit}"


def _most_held(instance: Instance, held: Floats) -> tuple[float, str]:
    """Return the most that any allowed set of depots could hold, and the limit that lowers it."""
    depots, settings = instance.depots, instance.settings
    locked, free = depots.locked_open, ~depots.locked_open & ~depots.locked_closed
    money = settings.budget * (1 + 4 * ROUNDING) - depots.open_cost[locked].sum()
    affordable = int((np.cumsum(np.sort(depots.open_cost[free])) <= money).sum())
    allowed = int(min(settings.max_depots - locked.sum(), affordable))
    largest = np.sort(held[free & (depots.open_cost <= money)])[::-1][:allowed]
    limit = ""
    if len(largest) < free.sum():
        by_count = allowed < affordable
        limit = f" with max_depots at {exact(settings.max_depots)}" if by_count else ""
        limit = limit or f" within the budget of {exact(settings.budget)}"
    return float(held[locked].sum() + largest.sum()), limit


def _access(instance: Instance) -> Iterator[str]:
    sites, fleet = instance.sites, instance.vehicles
    served = (sites.admits & instance.bases.any(axis=1)) @ fleet.carries
    for site, item in np.argwhere((sites.demand > 0) & ~served):
        yield f"no vehicle may bring {instance.items.ids[item]} to {sites.ids[site]}"


def _fleet(instance: Instance) -> Iterator[str]:
    fleet, items, need = instance.vehicles, instance.items, instance.sites.demand.sum(axis=0)
    usable = instance.bases.any(axis=1)
    trips = fleet.count[usable] * fleet.trips[usable]
    for measure, total, room in (
        ("capacity", need @ items.weight, fleet.capacity[usable]),
        ("volume", need @ items.volume, fleet.volume[usable]),
    ):
        carried = math.fsum(trips[room > 0] * room[room > 0])
        if _short(total, carried):
            yield (
                f"the sites need {exact(total)} from a fleet {measure} of {exact(carried)}, "
                "counting every vehicle and trip"
            )


def _single_loads(instance: Instance) -> Iterator[str]:
    if instance.settings.split_deliveries:
        return
    sites, weight = instance.sites, instance.sites.demand @ instance.items.weight
    may_call = sites.admits & instance.bases.any(axis=1)
    largest = {
        "vehicle": np.where(may_call, instance.vehicles.capacity, 0).max(axis=1),
        "depot": np.full(len(sites), instance.depots.capacity[instance.bases.any(axis=0)].max()),
    }
    for holder, room in largest.items():
        if large := [site for site in range(len(sites)) if _short(weight[site], room[site])]:
            needs = (f"{sites.ids[s]} ({exact(weight[s])} against {exact(room[s])})" for s in large)
            yield f"so is split_deliveries, but no {holder} has the capacity for {listed(needs)}"
