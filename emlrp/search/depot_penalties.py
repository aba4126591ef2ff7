"""Lets depots ship more than they hold for a while, at a price that adapts for each of them.

Where stock is tight, moving a delivery to a better depot takes a long chain of swaps. With
overdrafts, those swaps can be found one at a time. A depot has a price for each item's stock, and
then one for its capacity. All stock is there from the start wherever overdrafts are allowed.
"""

import numpy as np

from emlrp.compiled import inline, step
from emlrp.search.needs import excess_added
from emlrp.search.state import SHORTAGE, Search

TOLERATED = 0.9  # the share of the time that a scarce supply is overdrawn at first
PACE = 50  # how far prices can move in a whole run, as a logarithm, though never in tiny steps


@inline
def overdraft_penalty(s: Search, depot: int, item: int, quantity: float, room: float) -> float:
    """Return the penalty for shipping more of an item from a depot that has `room` left."""
    prices = s.penalties.depots[depot]
    over = excess_added(s.plan.stock[depot, 0, item], quantity)
    overload = excess_added(room, quantity * s.case.items[item].weight)
    return over * prices[item] + overload * prices[len(s.case.items)]


@inline
def note_shipment(s: Search, depot: int, item: int, quantity: float) -> None:
    """Update the overdrafts. Call this before the depot's stock and room change."""
    goods, room = s.case.items[item], s.plan.depots[depot].room
    s.penalties.overdrafts += overdraft_penalty(s, depot, item, quantity, room)
    s.totals.overdrawn += goods.bulk * excess_added(s.plan.stock[depot, 0, item], quantity)
    s.totals.overdrawn += excess_added(room, quantity * goods.weight)


@inline
def in_overdraft(s: Search) -> bool:
    return s.totals.overdrawn > 1e3 * s.rules.load_tolerance


@step
def adapt_depot_prices(s: Search, progress: float, periods: float, site: int) -> None:
    """Raise the price of what is overdrawn, and lower it where too little is left for a site."""
    penalties, items = s.penalties, s.case.items
    penalties.lenient = progress < s.task.leniency
    tolerated = TOLERATED * max(0.0, 1 - progress / s.task.leniency)
    stride = min(max(PACE / periods, 0.02), 0.5)
    penalties.overdrafts = s.totals.overdrawn = 0.0
    for depot in range(len(s.case.depots)):
        prices = penalties.depots[depot]
        for limit in range(len(items) + 1):
            left, wanted, bulk = s.plan.depots[depot].room, s.plan.sites[site].weight, 1.0
            if limit < len(items):
                left, wanted = s.plan.stock[depot, 0, limit], s.needs.demand[site, limit]
                bulk = items[limit].bulk
            over = left * bulk < -1e3 * s.rules.load_tolerance
            if over or left < wanted:
                price = prices[limit] * np.exp(stride * (over - tolerated))
                prices[limit] = min(price, s.task.price_range[SHORTAGE, 1] * bulk)
            penalties.overdrafts += prices[limit] * max(0.0, -left)
            s.totals.overdrawn += bulk * max(0.0, -left) * over
