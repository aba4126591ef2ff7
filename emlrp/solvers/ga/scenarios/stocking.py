"""Amounts of stock to place, which the search tries in turn."""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from emlrp.instance.parts import Bools, Floats
from emlrp.instance.planning import holding_costs
from emlrp.model import Model
from emlrp.solvers.ga.scenarios.candidate import FirstStageCandidate
from emlrp.solvers.ga.scenarios.depot_sets import DepotSetSearch
from emlrp.solvers.ga.scenarios.shortlist import Shortlist
from emlrp.uncertainty import Expected

_SETS, _ADJUSTED_SETS = 6, 3  # of depots
_MONEY_SHARES = (0.5, 0.25, 0.75, 0.1)  # of what opening leaves of `max_cost`, spent on stock
_LEVELS = 40  # of one item's stock, at which the loss is evaluated


def stocks_to_try(
    model: Model, search: DepotSetSearch, shortlist: Shortlist
) -> Iterator[tuple[FirstStageCandidate, Floats]]:
    """Yield a few levels for each promising set of depots, then local changes for the best sets."""
    chances, limited = shortlist.chances, model.instance.settings.max_cost < np.inf
    for candidate in search.most_useful(_SETS) if limited else ():
        yield from ((candidate, placed) for placed in _affordable(model, candidate, shortlist))
    for candidate in search.leanest(_SETS):
        yield from ((candidate, placed) for placed in _leaner(model, candidate.shipped, chances))
    records = search.records
    for key in sorted(records, key=lambda key: records[key][0])[:_ADJUSTED_SETS]:
        best = None
        while records[key][1] is not best:
            best = records[key][1]
            held = best.shipped.max(axis=0)
            more = _with_more(model, held, best.paid, shortlist)
            for placed in chain(more, _nearby(model, held, search.rng)):
                if records[key][1] is best:
                    yield best, placed


def _affordable(
    model: Model, candidate: FirstStageCandidate, shortlist: Shortlist
) -> Iterator[Floats]:
    """Yield stocks that leave money for routes, if what the candidate draws passes `max_cost`.

    The first leaves enough for its present routes. Each is spread over the depots as the
    candidate draws on them, and then pooled in the busiest.
    """
    instance, most = model.instance, candidate.shipped.max(axis=0)
    money = instance.settings.max_cost - float(instance.depots.open_cost @ candidate.paid)
    routes = max(routing.spending for routing in candidate.best.values())
    if most.sum(axis=0) @ holding_costs(instance) + routes <= money:
        return
    busiest = np.arange(len(most))[:, None] == most.argmax(axis=0)
    for spent in (money - routes, *(money * share for share in _MONEY_SHARES)):
        if spent > 0:
            totals = _best_buys(model, most.sum(axis=0), spent, shortlist)
            running = np.cumsum(most, axis=0) * totals / np.maximum(most.sum(axis=0), 1e-300)
            yield np.diff(_whole(model, running), axis=0, prepend=0)
            yield busiest * totals


def _best_buys(model: Model, most: Floats, money: float, shortlist: Shortlist) -> Floats:
    """Return each item's total stock, bought greedily by the expected loss removed for its cost."""
    price, whole = holding_costs(model.instance), model.instance.items.whole
    needs = np.maximum(shortlist.demand.sum(axis=1, keepdims=True), 1e-300)
    levels = np.linspace(0, most, _LEVELS + 1)
    fills = (np.minimum(level / needs, 1) for level in levels)
    loss = [shortlist.chances @ shortlist.loss.each(shortlist.demand * f).sum(1) for f in fills]
    costs = np.diff(levels, axis=0) * price
    gains = -np.diff(loss, axis=0)
    order = np.argsort(-gains / np.maximum(costs, 1e-300), axis=None, kind="stable")
    paid = np.zeros(costs.size)
    paid[order] = np.diff(np.minimum(np.cumsum(costs.ravel()[order]), money), prepend=0)
    bought = paid.reshape(costs.shape).sum(axis=0) / np.maximum(price, 1e-300)
    return np.where(price > 0, np.where(whole, np.floor(bought + 1e-9), bought), most)


def _with_more(
    model: Model, placed: Floats, opened: Bools, shortlist: Shortlist
) -> Iterator[Floats]:
    """With more of one item at one depot, perhaps in exchange for another of the same cost."""
    price, need = holding_costs(model.instance), shortlist.demand.sum(axis=1).max(axis=0)
    short = (price > 0) & (placed.sum(axis=0) < need)
    for share in (0.3, 0.1, 0.03):
        steps = _whole(model, share * np.maximum(placed.sum(axis=0), 0.1 * need))
        for depot, item in np.argwhere(opened[:, None] & short):
            more = placed.copy()
            more[depot, item] += steps[item]
            yield more
            for other in np.flatnonzero(placed[depot] * price):
                if other != item:
                    less = _whole(model, steps[item] * price[item] / np.maximum(price, 1e-300))
                    exchanged = more.copy()
                    exchanged[depot, other] = max(placed[depot, other] - less[other], 0)
                    yield exchanged


def _leaner(model: Model, shipped: Floats, chances: Floats) -> Iterator[Floats]:
    """Between what each depot draws at most and its share of the need.

    Each is depot x item. `shipped` is scenario x depot x item, with stock unlimited.
    """
    most, mean = shipped.max(axis=0), np.tensordot(chances + 1e-9, shipped, 1)
    totals = shipped.sum(axis=1)
    enough = [_worth_holding(model, item, each, chances) for item, each in enumerate(totals.T)]
    spread = mean * enough / np.maximum(mean.sum(axis=0), 1e-300)
    single = shipped[totals.argmax(axis=0), :, np.arange(totals.shape[1])].T
    pooled = np.where(np.arange(len(mean))[:, None] == mean.argmax(axis=0), enough, 0)
    levels = [spread + part * (most - spread) for part in (0.6, 0.3, 0.1, 0)]
    for placed in (*levels, single, pooled):
        yield _whole(model, placed)


def _nearby(model: Model, placed: Floats, rng: np.random.Generator) -> Iterator[Floats]:
    """With less of one item at one depot, perhaps moved to another. Long steps come first."""
    holders = np.argwhere(placed * holding_costs(model.instance))
    for share in (0.3, 0.1, 0.03):
        for depot, item in rng.permutation(holders):
            less = placed.copy()
            less[depot, item] -= (step := _whole(model, share * placed[depot])[item])
            yield less
            for other in rng.permutation(np.flatnonzero(placed.any(axis=1)))[:3]:
                if other != depot:
                    moved = less.copy()
                    moved[other, item] += step
                    yield moved


def _whole(model: Model, amounts: Floats) -> Floats:
    return np.where(model.instance.items.whole, np.ceil(amounts - 1e-9), amounts)


def _worth_holding(model: Model, item: int, totals: Floats, chances: Floats) -> float:
    """The newsvendor's amount: one more unit must be needed often enough to repay its holding."""
    instance, price = model.instance, model.instance.items.shortage_cost[item]
    averaged = isinstance(model.uncertainty.scenarios, Expected) and instance.settings.shortfall
    if np.isnan(price) or model.objective.timed or not averaged:
        return float(totals.max())
    needed = (totals >= totals[:, None]) @ chances
    return float(totals[needed * price >= holding_costs(instance)[item]].max(initial=0))
