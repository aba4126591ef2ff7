"""What going short costs, and the goals that come before the objective."""

import math
from typing import NamedTuple

import numpy as np

from emlrp.instance.parts import Ints
from emlrp.model.scope import Scope
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear

_MOST_PARTS = 10**6


class Groups(NamedTuple):
    """The needs that fair shares count, grouped by item and priority."""

    site: Ints  # by need, as are the next two
    item: Ints
    group: Ints
    members: Ints  # by group


def shortage_cost(scope: Scope, received: Linear) -> Linear:
    """The sum over priced items of shortage_cost * (demand - received)."""
    demand = scope.instance.sites.demand
    price = np.where(scope.priced, scope.instance.items.shortage_cost, 0)
    return (demand.ravel() - received).sum(np.tile(price, len(demand)))


def goals(scope: Scope, received: Linear, shares: Linear) -> dict[str, Linear]:
    return {"unmet weight": unmet_weight(scope, received), "fair shares": (1 - shares).sum()}


def unmet_weight(scope: Scope, received: Linear) -> Linear:
    """The sum over unpriced items of priority * weight * (need - received)."""
    weight = scope.instance.items.weight * ~scope.priced
    gravity = np.outer(scope.instance.sites.priority, weight)
    return (scope.need.ravel() - received).sum(gravity.ravel())


def fairness_groups(scope: Scope) -> Groups:
    site, item = np.nonzero(scope.need * scope.instance.reachable * ~scope.priced)
    keys = np.column_stack([item, scope.instance.sites.priority[site]])
    _, group, members = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    return Groups(site, item, group, members)


def fair_shares(builder: Builder, scope: Scope, received: Linear) -> Linear:
    """share[item, priority] <= received / demand at each reachable site. Returns the shares."""
    site, item, group, members = groups = fairness_groups(scope)
    got, need = received[site * len(scope.instance.items) + item], scope.need[site, item]
    shared, alone = np.flatnonzero(members > 1), members[group] == 1
    parts = np.array([_parts(scope, groups, each) for each in shared.tolist()])
    share = builder.variables("share", len(shared), 0, parts, parts > 1) * (1 / parts)
    least = share[np.searchsorted(shared, group[~alone])] * need[~alone]
    builder.at_most("fair_share", least, got[~alone])
    return share.group(shared, len(members)) + (got * (alone / need)).group(group, len(members))


def _parts(scope: Scope, groups: Groups, group: int) -> int:
    """For a solver of whole numbers: a denominator that all the group's fill rates share."""
    own = groups.group == group
    if not (scope.discrete and scope.instance.items.whole[groups.item[own]].all()):
        return 1
    parts = 2 * math.lcm(*scope.need[groups.site[own], groups.item[own]].astype(int).tolist())
    return parts if parts <= _MOST_PARTS else 1
