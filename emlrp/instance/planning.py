"""A case under an attitude to uncertainty: the demand to deliver, and the room to keep free."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from emlrp.errors import InputError, Refused
from emlrp.instance.instance import Instance
from emlrp.instance.needs import for_demand
from emlrp.instance.parts import Bools, Floats
from emlrp.uncertainty import Budget, DemandAttitude, Expected, Spec, Uncertainty


@dataclass(frozen=True, eq=False)
class Protection:
    """Every trip and depot keeps room for any `gamma` of its sites to rise."""

    gamma: float
    rise: Floats  # site x item: high demand less demand, and 0 where nothing is needed
    demand: Floats

    @cached_property
    def rate(self) -> Floats:
        """Site x item: the rise that each unit delivered reserves."""
        return self.rise / np.where(self.demand > 0, self.demand, 1)


class Planning(NamedTuple):
    instance: Instance
    uncertainty: Uncertainty
    protection: Protection | None


def planning(case: Instance, spec: Spec) -> Planning:
    """Apply an attitude to a case. With scenarios, the default attitude is `expected`."""
    if not isinstance(case, Instance):
        raise InputError(f"a model takes an Instance, such as emlrp.read(path), not {case!r:.60}")
    uncertainty = Uncertainty.parse(spec)
    if len(case.scenarios) and case.horizon:
        raise Refused("A case with several days cannot have scenarios. Leave out one of the two.")
    if len(case.scenarios):
        uncertainty = replace(uncertainty, scenarios=uncertainty.scenarios or Expected())
    elif uncertainty.scenarios:
        raise InputError(
            f"uncertainty {uncertainty.scenarios} needs scenarios, and {case.name} has none. "
            "Add a scenarios table, or sample some from the risks of depots and roads."
        )
    attitude, sites = uncertainty.demand, case.sites
    if not isinstance(attitude, Budget):
        return Planning(_with_demand(case, attitude) if attitude else case, uncertainty, None)
    rise = np.maximum(sites.demand_high - sites.demand, 0) * (sites.demand > 0)
    protection = Protection(float(min(attitude.gamma, len(sites))), rise, sites.demand)
    return Planning(case, uncertainty, protection if attitude.gamma and rise.any() else None)


def _with_demand(case: Instance, attitude: DemandAttitude) -> Instance:
    if case.planned_for == str(attitude):
        return case
    if case.planned_for:
        raise InputError(
            f"{case.name} already has its demand set by {case.planned_for}. "
            "Use the case as it was read, which is model.case."
        )
    sites, scenarios = case.sites, case.scenarios
    whole, stated = case.items.whole & case.settings.whole_units, scenarios.demand.need
    whole[scenarios.demand.item[stated[0] % 1 > 0]] = False

    def planned(nominal: Floats, low: Floats, high: Floats, rounded: Bools = whole) -> Floats:
        need = attitude.planned(nominal, low, high)
        return np.where(rounded, np.ceil(need), need)

    demand = planned(sites.demand, sites.demand_low, sites.demand_high)
    needs, horizon = demand, case.horizon
    if horizon:
        needs = planned(horizon.waiting, horizon.waiting_low, horizon.waiting_high)
        horizon = replace(horizon, waiting=needs)
        demand = horizon.arising.sum(axis=0)
    if len(scenarios):
        nominal, low, high = stated
        need = np.array([planned(nominal, low, high, whole[scenarios.demand.item]), low, high])
        scenarios = replace(scenarios, demand=scenarios.demand._replace(need=need))
    return replace(
        case,
        sites=replace(sites, demand=demand),
        items=for_demand(case.items, needs),
        horizon=horizon,
        scenarios=scenarios,
        planned_for=str(attitude),
        inherited_goals=None,
    )


def has_intervals(case: Instance) -> bool:
    """Return whether any need has a low or a high value that differs from it."""
    listed = case.scenarios.demand.need
    return bool(np.any(case.sites.demand_low < case.sites.demand_high) or np.any(np.ptp(listed, 0)))


def holding_costs(case: Instance) -> Floats:
    """Return each item's holding cost, which applies only in a case with scenarios."""
    return np.nan_to_num(case.items.holding_cost) * bool(len(case.scenarios))
