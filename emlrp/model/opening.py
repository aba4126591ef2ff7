"""The first-stage decision: which depots are open."""

import numpy as np

from emlrp.instance import Instance
from emlrp.model.depot_fleet import SLACK
from emlrp.model.scope import Scope
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear


def open_depots(builder: Builder, instance: Instance) -> Linear:
    """locked_open <= open <= 1 - locked_closed; sum(open) <= max_depots; cost @ open <= budget."""
    depots, settings = instance.depots, instance.settings
    lower, upper = depots.locked_open, ~depots.locked_closed
    is_open = builder.variables("open", len(depots), lower, upper, label=depots.ids.__getitem__)
    builder.at_most("max_depots", is_open.sum(), settings.max_depots)
    builder.at_most("budget", is_open.sum(depots.open_cost), settings.budget)
    return is_open


def used_depots_are_open(builder: Builder, use: Linear, is_open: Linear) -> None:
    """A trip starts or ends at a depot only if it is open. `use` is `Routing.depot_use`."""
    builder.at_most("used_depot_is_open", use, is_open[np.arange(len(use)) % len(is_open)])


def cost_limit(builder: Builder, instance: Instance, is_open: Linear, running: Linear) -> None:
    """open_cost @ open + the cost of vehicles, travel and placed stock <= max_cost."""
    if (limit := instance.settings.max_cost) < np.inf:
        builder.at_most("max_cost", is_open.sum(instance.depots.open_cost) + running, limit)


def enough_depots(builder: Builder, scope: Scope, is_open: Linear) -> None:
    """Cuts: capacity @ open >= the required weight, and as many are open as that takes at least."""
    weight = scope.required.sum(axis=0) @ scope.shipped_weight
    if not weight:
        return
    usable = np.isin(np.arange(len(is_open)), scope.by_base("depot"))
    capacity = np.minimum(scope.instance.depots.capacity, weight) * usable
    fewest = 1 + (np.cumsum(np.sort(capacity)[::-1]) * SLACK < weight).sum()
    builder.at_least("enough_depots", is_open.sum(usable), fewest)
    if fewest > 1 or (capacity[usable] < weight).any():
        builder.at_least("enough_capacity", is_open.sum(capacity), weight)
