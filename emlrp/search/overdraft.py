"""Lets depots ship more than they hold for a while, at a fine that adapts for each of them.

Where stock is tight, moving a delivery to a better depot takes a long chain of swaps. With
overdrafts the links of that chain can be found one at a time. A depot's fines are for each item's
stock, and then for its capacity.
"""

import numpy as np

from emlrp.compiled import inline, step
from emlrp.search.excess import excess_added
from emlrp.search.layout import Search

TOLERATED = 0.9  # the share of the time that a scarce supply is overdrawn at first
PACE = 50  # how far fines can move in a whole run, as a logarithm, though never in tiny steps


@inline
def fine_for(s: Search, depot: int, item: int, quantity: float, room: float) -> float:
    """For shipping more of an item from a depot that has `room` left."""
    over = excess_added(s.stock[depot, item], quantity)
    overload = excess_added(room, quantity * s.items[item].weight)
    return over * s.fines[depot, item] + overload * s.fines[depot, len(s.items)]


@inline
def note_shipment(s: Search, depot: int, item: int, quantity: float) -> None:
    """Call before the depot's stock and room change."""
    goods, room = s.items[item], s.depot_state[depot].room
    s.fined += fine_for(s, depot, item, quantity, room)
    s.overdrawn += goods.bulk * excess_added(s.stock[depot, item], quantity)
    s.overdrawn += excess_added(room, quantity * goods.weight)


@inline
def in_overdraft(s: Search) -> bool:
    return s.overdrawn > s.crumb


@step
def adapt_fines(s: Search, progress: float, periods: float, site: int) -> None:
    """Raise the fine on what is overdrawn, and lower it where too little is left for a site."""
    s.lenient = progress < s.leniency
    tolerated = TOLERATED * max(0.0, 1 - progress / s.leniency)
    stride = min(max(PACE / periods, 0.02), 0.5)
    s.fined = s.overdrawn = 0.0
    for depot in range(len(s.depots)):
        for limit in range(len(s.items) + 1):
            left, wanted, bulk = s.depot_state[depot].room, s.site_state[site].weight, 1.0
            if limit < len(s.items):
                left, wanted = s.stock[depot, limit], s.demand[site, limit]
                bulk = s.items[limit].bulk
            over = left * bulk < -s.crumb
            if over or left < wanted:
                fine = s.fines[depot, limit] * np.exp(stride * (over - tolerated))
                s.fines[depot, limit] = min(fine, s.price_range[0, 1] * bulk)
            s.fined += s.fines[depot, limit] * max(0.0, -left)
            s.overdrawn += bulk * max(0.0, -left) * over
