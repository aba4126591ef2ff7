"""Finds promising sets of depots by annealing on a quick estimate of their cost.

The estimate is the Lagrangian bound of sending each site's weight from the open depots within
their capacities, plus the opening costs. Falling short, or breaking a row, costs far more.
"""

from typing import NamedTuple

import numpy as np

from emlrp.compiled import inline, kernel, step
from emlrp.search.chance import below, uniform
from emlrp.search.layout import Array, Search
from emlrp.search.reference import by_reference

PRICE_STEPS = 12


class Siting(NamedTuple):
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


class Walk(NamedTuple):
    chosen: Array
    price: Array  # of each depot's capacity
    trial_price: Array
    shipped: Array
    found: Array  # every set that the walk stood on or near
    values: Array
    hot: float
    cold: float
    margin: float  # sets within this share of the current one are kept too
    random: np.uint64
    stop: Array
    kept: int = 0


@kernel
def walk_sets(siting: Siting, walk: Walk) -> int:
    """Fill `walk.found` and `walk.values`. Returns how many sets they hold."""
    return _walk(by_reference((siting, walk)))


@step
def _walk(s: Search) -> int:
    steps = len(s.values) - 1 if len(s.free) else 0
    current, penalty = _estimate(s, np.inf)
    _keep(s, current + penalty)
    for done in range(steps):
        if s.stop[0]:
            break
        first = s.free[below(s, len(s.free))]
        second, third = _partner(s, first, 0.7), -1
        if second >= 0 and uniform(s) < 0.3:
            third = _partner(s, first if uniform(s) < 0.5 else second, 1.0)
            third = -1 if third in (first, second) else third
        _flip(s, first, second, third)
        temperature = current * s.hot * (s.cold / s.hot) ** (done / steps)
        threshold = current + penalty - temperature * np.log(uniform(s))
        near_enough = max(threshold, current * (1 + s.margin) + penalty)
        value, extra = _estimate(s, near_enough)
        if value + extra <= near_enough:
            _keep(s, value + extra)
        if value + extra <= threshold:
            current, penalty = value, extra
            for depot in range(len(s.price)):
                s.price[depot] = s.trial_price[depot] if s.chosen[depot] else 0.0
        else:
            _flip(s, first, second, third)
    return s.kept


@step
def _partner(s: Search, depot: int, chance: float) -> int:
    """A depot in the opposite state, the nearer the likelier, or -1."""
    partner = -1
    if uniform(s) < chance:
        skip = 0.6 if uniform(s) < 0.7 else 0.9
        for other in s.near[depot]:
            if s.chosen[other] != s.chosen[depot]:
                partner = other
                if uniform(s) > skip:
                    break
    return partner


@step
def _flip(s: Search, first: int, second: int, third: int) -> None:
    for depot in (np.int64(first), second, third):
        if depot >= 0:
            s.chosen[depot] = not s.chosen[depot]


@step
def _keep(s: Search, value: float) -> None:
    for depot in range(len(s.chosen)):
        s.found[s.kept, depot] = s.chosen[depot]
    s.values[s.kept] = value
    s.kept += 1


@inline
def _total(s: Search, values: Array) -> float:
    total = 0.0
    for depot in range(len(s.chosen)):
        if s.chosen[depot]:
            total += values[depot]
    return total


@step
def _estimate(s: Search, enough: float) -> tuple[float, float]:
    """The chosen set's cost and its penalty. Stops once their sum is known to pass `enough`."""
    need = supply = breach = 0.0
    for item in range(len(s.need)):
        need += s.need[item]
        supply += min(s.need[item], _total(s, s.stock[:, item]))
    supply = min(supply, _total(s, s.capacity))
    for row in range(len(s.rows)):
        value = _total(s, s.rows[row])
        breach += max(0.0, s.row_lower[row] - value, value - s.row_upper[row])
    short = need - supply if supply < need * (1 - 1e-10) else 0.0
    penalty = s.forfeit * (short + (2 * (need or 1.0) * (1 + breach) if breach > 1e-9 else 0.0))
    best = opening = _total(s, s.open_cost)
    share = supply / need
    for depot in range(len(s.price)):
        s.trial_price[depot] = s.price[depot] if s.chosen[depot] else np.inf
    lost = 0.0
    for done in range(PRICE_STEPS):
        if best + penalty + lost > enough or supply == 0:
            break
        value, lost = _allocate(s, share)
        unit, balanced = value / need, True
        for depot in range(len(s.price)):
            if s.chosen[depot]:
                price, capacity = s.trial_price[depot], max(s.capacity[depot], 1e-300)
                value -= price * capacity
                excess = min(1.0, s.shipped[depot] / capacity - 1)
                s.trial_price[depot] = max(0.0, price + unit * excess / (1 + 0.5 * done))
                balanced &= s.trial_price[depot] == price
        best = max(best, opening + value)
        if balanced:
            break
    return best, penalty + lost


@inline
def _allocate(s: Search, share: float) -> tuple[float, float]:
    """Send each site to its cheapest depot at the trial prices: their cost, and the forfeits."""
    for depot in range(len(s.shipped)):
        s.shipped[depot] = 0.0
    total = lost = 0.0
    for site in range(len(s.weight)):
        weight, best, source = share * s.weight[site], np.inf, -1
        for rank in range(s.order.shape[1]):
            if s.serve_cost[site, rank] >= best:
                break
            depot = s.order[site, rank]
            cost = s.serve_cost[site, rank] + weight * s.trial_price[depot]
            if cost < best:
                best, source = cost, depot
        if source < 0:
            lost += s.forfeit * s.weight[site]
        else:
            total += best
            s.shipped[source] += weight
    return total, lost
