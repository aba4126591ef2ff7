"""The loss of each site and item, and what a further unit is worth."""

from emlrp.compiled import inline, step
from emlrp.search.state import SHORTAGE, Search

NEGLIGIBLE = 1e-9  # less than this share of a demand is nothing


@inline
def excess_added(room: float, weight: float) -> float:
    """Return how much further a limit is passed once `weight` is taken from its `room`."""
    after = room - weight
    return (room if room < 0 else 0.0) - (after if after < 0 else 0.0)


@inline
def receive(s: Search, site: int, item: int, quantity: float) -> None:
    """Add to what a site gets, and update the totals of shortage."""
    before, goods = s.plan.delivered[site, item], s.case.items[item]
    level = s.plan.delivered[site, item] = before + quantity
    piece = 0
    while s.needs.pieces[site, item, piece].end < level:
        piece += 1
    last = s.needs.pieces[site, item, piece]
    loss = last.loss + last.worth * (last.end - level)
    s.totals.shortage += loss - s.plan.loss[site, item]
    s.plan.loss[site, item] = loss
    s.totals.deficit += goods.bulk * excess_added(before - s.needs.floor[site, item], -quantity)
    s.totals.priced_shortage -= quantity * goods.price
    if len(s.needs.minimum):
        missing = excess_added(before - s.needs.minimum[site, item], -quantity)
        s.totals.below_min_share += s.needs.minimum_worth[site, item] * missing


@inline
def marginal(s: Search, site: int, item: int, level: float) -> tuple[float, float]:
    """Return the worth of a unit above `level`, and the level up to which that worth holds."""
    demand, goods = s.needs.demand[site, item], s.case.items[item]
    level += NEGLIGIBLE * demand
    if level >= demand:
        return 0.0, demand
    piece = 0
    while s.needs.pieces[site, item, piece].end <= level:
        piece += 1
    worth, end = s.needs.pieces[site, item, piece].worth, s.needs.pieces[site, item, piece].end
    if goods.price:
        worth += goods.price * s.task.steer.cost / s.task.price_range[SHORTAGE, 0]
    if level < s.needs.floor[site, item]:
        worth, end = worth + s.task.deficit_worth * goods.bulk, min(end, s.needs.floor[site, item])
    return worth, min(end, demand)


@step
def lacks(s: Search, site: int, to_floor: bool) -> bool:
    """Tell whether a site is below its floor or, otherwise, its ceiling in any item."""
    for item in range(len(s.case.items)):
        target = s.needs.floor[site, item] if to_floor else s.needs.ceiling[site, item]
        if s.plan.delivered[site, item] < target - NEGLIGIBLE * s.needs.demand[site, item]:
            return True
    return False


@step
def list_short_sites(s: Search) -> None:
    """List the sites that lack something, those below their floor first."""
    move = s.move
    move.short_count = move.below_floor_count = 0
    for site in s.task.seeds:
        if lacks(s, site, False):
            move.short[move.short_count] = site
            if lacks(s, site, True):
                move.short[move.short_count] = move.short[move.below_floor_count]
                move.short[move.below_floor_count] = site
                move.below_floor_count += 1
            move.short_count += 1
