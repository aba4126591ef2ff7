"""The cost of shortage, and the goals that come before the objective."""

import math
from typing import NamedTuple

import numpy as np

from emlrp.instance.goals import Loss
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.model.scope import Scope
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear

_MOST_PARTS = 10**6


class FairnessGroups(NamedTuple):
    """The needs that fair shares count, grouped by item and priority."""

    site: Ints  # by need, as are the next two
    item: Ints
    group: Ints
    members: Ints  # by group


def shortage_cost(scope: Scope, received: Linear) -> Linear:
    """Return the sum over costed items of shortage_cost * (demand - received)."""
    demand = scope.instance.sites.demand
    costed = scope.priced & scope.model.objective.costed_items(scope.instance)
    price = np.where(costed, scope.instance.items.shortage_cost, 0)
    return (demand.ravel() - received).sum(np.tile(price, len(demand)))


def unmet_weight(scope: Scope, received: Linear) -> Linear:
    """The sum of priority * weight * (demand - received)."""
    sites, items = scope.instance.sites, scope.instance.items
    return (sites.demand.ravel() - received).sum(np.outer(sites.priority, items.weight).ravel())


def goals(builder: Builder, scope: Scope, received: Linear, shares: Linear) -> dict[str, Linear]:
    """Return the goals that come before the objective, without the needs that are out of reach."""
    losses = counted_losses(scope).items()
    whole = scope.instance.items.whole & (scope.need == scope.need.round()).all(axis=0)
    found = {
        name: convex_loss(builder, name, loss, received, scope.need, whole, scope.discrete)
        for name, loss in losses
    }
    return found | {"fair shares": (1 - shares).sum()}


def counted_losses(scope: Scope) -> dict[str, Loss]:
    """Return the losses that are goals of a program: `below_min_share` is one only if it is set."""
    unset = () if scope.instance.settings.min_share else ("below_min_share",)
    return {name: loss for name, loss in scope.losses.items() if name not in unset}


def convex_loss(
    builder: Builder,
    name: str,
    loss: Loss,
    received: Linear,
    need: Floats,
    whole: Bools,
    discrete: bool = False,
) -> Linear:
    """A convex loss is the sum over its breakpoints of (the fall in slope there) * missing.

    missing[site, item, piece] >= end[piece] - received, and >= 0. For a piece that ends at the
    need, that is need - received. For whole items the pieces end at whole numbers, so the
    relaxation is tight and `missing` may be whole.
    """
    loss = loss.in_whole_units(whole)
    widths, line, ends, falls = loss.widths, list[int](), list[float](), list[float]()
    for site, item in np.argwhere(need > 0).tolist():
        wide = widths[site, item] > 0
        slopes = loss.slopes[site, item, wide]
        fall = slopes - np.append(slopes[1:], 0)
        bends = fall > 1e-12 * slopes
        line += [site * len(whole) + item] * int(bends.sum())
        ends += loss.ends[site, item, wide][bends].tolist()
        falls += fall[bends].tolist()
    lines, end, weight = np.array(line, int), np.array(ends), np.array(falls)
    inner = end < need.ravel()[lines]
    integral = whole[lines[inner] % len(whole)] & discrete
    missing = builder.variables(f"{name}_missing", int(inner.sum()), 0, end[inner], integral)
    builder.at_least(f"{name}_missing", missing + received[lines[inner]], end[inner])
    last = need.ravel()[lines[~inner]] - received[lines[~inner]]
    return missing.sum(weight[inner]) + last.sum(weight[~inner])


def fairness_groups(scope: Scope) -> FairnessGroups:
    site, item = np.nonzero(scope.need * scope.instance.reachable * ~scope.priced)
    keys = np.column_stack([item, scope.instance.sites.priority[site]])
    _, group, members = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    return FairnessGroups(site, item, group, members)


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


def _parts(scope: Scope, groups: FairnessGroups, group: int) -> int:
    """Return a common denominator of a group's fill rates, for a solver of whole numbers."""
    own = groups.group == group
    if not (scope.discrete and scope.instance.items.whole[groups.item[own]].all()):
        return 1
    parts = 2 * math.lcm(*scope.need[groups.site[own], groups.item[own]].astype(int).tolist())
    return parts if parts <= _MOST_PARTS else 1
