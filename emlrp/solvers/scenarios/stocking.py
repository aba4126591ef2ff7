"""Amounts of stock to try, between what each depot draws at most and its share of the need."""

from collections.abc import Iterator

import numpy as np

from emlrp.instance.parts import Floats
from emlrp.instance.planning import holding_costs
from emlrp.model import Model
from emlrp.uncertainty import Expected


def leaner_stocks(model: Model, shipped: Floats, chances: Floats) -> Iterator[Floats]:
    """Each is depot x item. `shipped` is scenario x depot x item, with stock unlimited."""
    most, mean = shipped.max(axis=0), np.tensordot(chances + 1e-9, shipped, 1)
    totals = shipped.sum(axis=1)
    enough = [_worth_holding(model, item, each, chances) for item, each in enumerate(totals.T)]
    spread = mean * enough / np.maximum(mean.sum(axis=0), 1e-300)
    single = shipped[totals.argmax(axis=0), :, np.arange(totals.shape[1])].T
    pooled = np.where(np.arange(len(mean))[:, None] == mean.argmax(axis=0), enough, 0)
    levels = [spread + part * (most - spread) for part in (0.6, 0.3, 0.1, 0)]
    for placed in (*levels, single, pooled):
        yield np.where(model.instance.items.whole, np.ceil(placed - 1e-9), placed)


def _worth_holding(model: Model, item: int, totals: Floats, chances: Floats) -> float:
    """The newsvendor's amount: one more unit must be needed often enough to repay its holding."""
    instance, price = model.instance, model.instance.items.shortage_cost[item]
    averaged = isinstance(model.uncertainty.scenarios, Expected) and instance.settings.shortfall
    if np.isnan(price) or model.objective.timed or not averaged:
        return float(totals.max())
    needed = (totals >= totals[:, None]) @ chances
    return float(totals[needed * price >= holding_costs(instance)[item]].max(initial=0))
