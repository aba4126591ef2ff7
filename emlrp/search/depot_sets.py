"""Finds promising sets of depots by annealing on a quick estimate of their cost.

The estimate is the Lagrangian bound of sending each site's weight from the open depots within
their capacities, plus the opening costs. Falling short, or breaking a row, costs far more.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from emlrp.compiled import inline, kernel, step
from emlrp.compiled.reference import unpacker
from emlrp.search.rng import below, uniform
from emlrp.search.state import Array, Generator

PRICE_STEPS = 12


@dataclass
class Siting:
    order: Array  # site x depots, cheapest first
    serve_cost: Array  # in that order, and infinity where a depot cannot reach the site
    weight: Array
    forfeit: float  # for each unit of weight that goes short
    open_cost: Array
    capacity: Array
    stock: Array  # depot x item, by weight
    need: Array  # item, by weight
    rows: Array  # limits on the depots opened: row x depot
    row_lower: Array
    row_upper: Array
    free: Array  # depots that may be opened or closed
    near: Array  # depot x the free depots, nearest first


@dataclass
class Walk:
    siting: Siting
    chosen: Array
    price: Array  # of each depot's capacity
    trial_price: Array
    shipped: Array
    found: Array  # every set that the walk stood on or near
    values: Array
    hot: float
    cold: float
    margin: float  # sets within this share of the current one are kept too
    rng: Generator
    stop: Array
    kept: int = 0


_as_walk = unpacker(Walk)


@kernel
def walk_sets(packed: Any) -> int:
    """Fill `found` and `values` of a packed `Walk`, and return how many sets they hold."""
    return _walk(_as_walk(packed))


@step
def _walk(walk: Walk) -> int:
    steps = len(walk.values) - 1 if len(walk.siting.free) else 0
    current, penalty = _estimate(walk, np.inf)
    _keep(walk, current + penalty)
    for done in range(steps):
        if walk.stop[0]:
            break
        first = walk.siting.free[below(walk.rng, len(walk.siting.free))]
        second, third = _partner(walk, first, 0.7), -1
        if second >= 0 and uniform(walk.rng) < 0.3:
            third = _partner(walk, first if uniform(walk.rng) < 0.5 else second, 1.0)
            third = -1 if third in (first, second) else third
        _flip(walk, first, second, third)
        temperature = current * walk.hot * (walk.cold / walk.hot) ** (done / steps)
        threshold = current + penalty - temperature * np.log(uniform(walk.rng))
        near_enough = max(threshold, current * (1 + walk.margin) + penalty)
        value, extra = _estimate(walk, near_enough)
        if value + extra <= near_enough:
            _keep(walk, value + extra)
        if value + extra <= threshold:
            current, penalty = value, extra
            for depot in range(len(walk.price)):
                walk.price[depot] = walk.trial_price[depot] if walk.chosen[depot] else 0.0
        else:
            _flip(walk, first, second, third)
    return walk.kept


@step
def _partner(walk: Walk, depot: int, chance: float) -> int:
    """Draw a depot in the opposite state, the nearer the likelier, or return -1."""
    partner = -1
    if uniform(walk.rng) < chance:
        skip = 0.6 if uniform(walk.rng) < 0.7 else 0.9
        for other in walk.siting.near[depot]:
            if walk.chosen[other] != walk.chosen[depot]:
                partner = other
                if uniform(walk.rng) > skip:
                    break
    return partner


@step
def _flip(walk: Walk, first: int, second: int, third: int) -> None:
    for depot in (np.int64(first), second, third):
        if depot >= 0:
            walk.chosen[depot] = not walk.chosen[depot]


@step
def _keep(walk: Walk, value: float) -> None:
    for depot in range(len(walk.chosen)):
        walk.found[walk.kept, depot] = walk.chosen[depot]
    walk.values[walk.kept] = value
    walk.kept += 1


@inline
def _total(walk: Walk, values: Array) -> float:
    total = 0.0
    for depot in range(len(walk.chosen)):
        if walk.chosen[depot]:
            total += values[depot]
    return total


@step
def _estimate(walk: Walk, enough: float) -> tuple[float, float]:
    """Return the chosen set's cost and penalty. Stop once their sum is known to pass `enough`."""
    need = supply = breach = 0.0
    for item in range(len(walk.siting.need)):
        need += walk.siting.need[item]
        supply += min(walk.siting.need[item], _total(walk, walk.siting.stock[:, item]))
    supply = min(supply, _total(walk, walk.siting.capacity))
    for row in range(len(walk.siting.rows)):
        value = _total(walk, walk.siting.rows[row])
        breach += max(0.0, walk.siting.row_lower[row] - value, value - walk.siting.row_upper[row])
    short = need - supply if supply < need * (1 - 1e-10) else 0.0
    penalty = walk.siting.forfeit * (
        short + (2 * (need or 1.0) * (1 + breach) if breach > 1e-9 else 0.0)
    )
    best = opening = _total(walk, walk.siting.open_cost)
    share = supply / need
    for depot in range(len(walk.price)):
        walk.trial_price[depot] = walk.price[depot] if walk.chosen[depot] else np.inf
    lost = 0.0
    for done in range(PRICE_STEPS):
        if best + penalty + lost > enough or supply == 0:
            break
        value, lost = _allocate(walk, share)
        unit, balanced = value / need, True
        for depot in range(len(walk.price)):
            if walk.chosen[depot]:
                price, capacity = walk.trial_price[depot], max(walk.siting.capacity[depot], 1e-300)
                value -= price * capacity
                excess = min(1.0, walk.shipped[depot] / capacity - 1)
                walk.trial_price[depot] = max(0.0, price + unit * excess / (1 + 0.5 * done))
                balanced &= walk.trial_price[depot] == price
        best = max(best, opening + value)
        if balanced:
            break
    return best, penalty + lost


@inline
def _allocate(walk: Walk, share: float) -> tuple[float, float]:
    """Send each site to its cheapest depot at the trial prices. Return the cost and the penalty."""
    for depot in range(len(walk.shipped)):
        walk.shipped[depot] = 0.0
    total = lost = 0.0
    for site in range(len(walk.siting.weight)):
        weight, best, source = share * walk.siting.weight[site], np.inf, -1
        for rank in range(walk.siting.order.shape[1]):
            if walk.siting.serve_cost[site, rank] >= best:
                break
            depot = walk.siting.order[site, rank]
            cost = walk.siting.serve_cost[site, rank] + weight * walk.trial_price[depot]
            if cost < best:
                best, source = cost, depot
        if source < 0:
            lost += walk.siting.forfeit * walk.siting.weight[site]
        else:
            total += best
            walk.shipped[source] += weight
    return total, lost
