"""Amounts of stock to place, which the search tries in turn."""

from collections.abc import Iterator

import numpy as np

from emlrp.instance.parts import Floats
from emlrp.instance.planning import holding_costs
from emlrp.model import Model
from emlrp.solvers.ga.scenarios.candidate import FirstStageCandidate
from emlrp.solvers.ga.scenarios.depot_sets import DepotSetSearch
from emlrp.uncertainty import Expected

_SETS = 6  # of depots


def stocks_to_try(
    model: Model, search: DepotSetSearch, chances: Floats
) -> Iterator[tuple[FirstStageCandidate, Floats]]:
    """A few levels for each promising set of depots, then steps from whichever plan leads."""
    for candidate in search.leanest(_SETS):
        yield from ((candidate, placed) for placed in _leaner(model, candidate.shipped, chances))
    leader = None
    while search.kept and search.kept is not leader:
        leader = search.kept
        for placed in _nearby(model, leader.shipped.max(axis=0), search.rng):
            if search.kept is leader:
                yield leader, placed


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
