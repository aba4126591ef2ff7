"""Who supplies each site, how much, and what is left unmet."""

from collections.abc import Callable
from typing import Any

import numpy as np

from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.model.routing import Cargo, Routing
from emlrp.model.scope import Scope
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear


def loads_with_reserve(
    builder: Builder, scope: Scope, name: str, cargo: Cargo, size: Floats, holder: Ints, count: int
) -> Linear:
    """Return the load of each holder, a trip or a depot, with its G largest rises added.

    This is the reserve under `budget:G` (Bertsimas and Sim). The largest sum of any G rises is the
    least of G * level + the sum of their excesses over that level.
    `size` and `holder` are by quantity; those with a negative holder are left out.
    """
    load = (cargo.quantity * size).group(holder, count)
    if (protection := scope.model.protection) is None:
        return load
    rate = protection.rate[cargo.site, cargo.item] * size
    rising = np.flatnonzero((rate > 0) & (holder >= 0))
    pairs, pair = np.unique((holder * len(scope.need) + cargo.site)[rising], return_inverse=True)
    owner = pairs // len(scope.need)
    rise = (cargo.quantity * rate)[rising].group(pair, len(pairs))
    few = (np.bincount(owner, minlength=count) <= protection.gamma)[owner]
    load += rise[few].group(owner[few], count)
    if few.all():
        return load
    rise, (owners, owner) = rise[~few], np.unique(owner[~few], return_inverse=True)
    most = protection.rise.sum(axis=1).max() * size.max()
    sizes = rise.matrix.data
    whole = scope.discrete and scope.whole and np.allclose(sizes, sizes.round(), 0, 1e-12)
    level = builder.variables(f"{name}_level", len(owners), 0, np.ceil(most), whole)
    excess = builder.variables(f"{name}_excess", len(rise), 0, np.ceil(most), whole)
    builder.at_most(f"{name}_rise", rise, level[owner] + excess)
    reserve = level * protection.gamma + excess.group(owner, len(owners))
    return load + reserve.group(owners, count)


def reserve_of_sets(members: Ints, rise: Floats, gamma: float) -> Floats:
    """Return the largest sum of any `gamma` rises in each set of sites, given as bits."""
    total, left = np.zeros(len(members)), np.full(len(members), float(gamma))
    for site in np.argsort(-rise)[: np.count_nonzero(rise)]:
        share = np.minimum(left, members >> site & 1)
        total += share * rise[site]
        left -= share
    return total


# The least share of a need that counts as a delivery, for items that need not be whole.
TOKEN = 1e-4


def assignment(builder: Builder, scope: Scope, routing: Routing, is_open: Linear) -> Cargo:
    """Give each site at most one stop. Return the cargo of whole deliveries, need * assign.

    cover: the calls at a site + skip = 1;  one_depot: the sum over depots of assign + skip = 1;
    assign[site, depot] = the calls from that depot <= open[depot].
    """
    sites, depots = scope.instance.sites, scope.instance.depots
    pair = (scope.by_base("depot")[:, None] + np.arange(len(sites)) * len(depots)).ravel()
    calls = routing.calls.group(pair, len(sites) * len(depots))
    possible = np.flatnonzero(np.diff(calls.matrix.indptr))
    site, depot = np.divmod(possible, len(depots))

    def label(k: int) -> str:
        return f"{sites.ids[site[k]]},{depots.ids[depot[k]]}"

    assign = builder.variables("assign", len(site), label=label)
    optional = np.setdiff1d(scope.sites, np.flatnonzero(scope.required.any(axis=1)))
    skip = builder.variables("skip", len(optional), label=lambda k: sites.ids[optional[k]])
    wanted = scope.need.any(axis=1) - skip.group(optional, len(sites))
    builder.equal("cover", calls[possible].group(site, len(sites)), wanted, sites.ids.__getitem__)
    builder.equal("one_depot", assign.group(site, len(sites)), wanted, sites.ids.__getitem__)
    builder.equal("assignment", calls[possible], assign, label)
    builder.at_most("depot_is_open", assign, is_open[depot], label)
    stop, item = np.nonzero(scope.need[site])
    return Cargo(assign[stop] * scope.need[site[stop], item], stop, depot[stop], site[stop], item)


def calls_from_open_depots(
    builder: Builder, scope: Scope, routing: Routing, is_open: Linear
) -> None:
    """calls[base, site] <= most_calls[base] * open[depot]."""
    sites = len(scope.instance.sites)
    allowed = is_open[scope.by_base("depot")] * routing.most_calls
    possible = np.flatnonzero(np.diff(routing.calls.matrix.indptr))
    builder.at_most("depot_is_open", routing.calls[possible], allowed[possible // sites])


def quantities(
    builder: Builder,
    scope: Scope,
    made: Linear,
    base: Ints,
    site: Ints,
    label: Callable[[int], str],
    only_collects: Bools | None = None,
) -> Cargo:
    """quantity[stop, item] <= min(need, per_trip) * made[stop], and a stop delivers something.

    Where a stop can be dropped without harm, empty ones are allowed here and dropped later.
    The trip-indexed formulation of whole items forbids them, which shortens its search.
    """
    items = scope.instance.items
    per_trip = scope.by_base("per_trip", float).reshape(-1, len(items))[base]
    if only_collects is not None:
        per_trip = per_trip * (items.collected | ~only_collects[:, None])
    stop, item = np.nonzero(scope.need[site] * (per_trip > 0))
    need, whole = scope.need[site[stop], item], items.whole[item]
    quantity = builder.variables(
        "quantity", len(stop), 0, need, whole, lambda k: f"{label(stop[k])},{items.ids[item[k]]}"
    )
    most = np.minimum(need, per_trip[stop, item])
    builder.at_most("stop_is_made", quantity, made[stop] * most)
    if not scope.droppable or (scope.by_trip and whole.all()):
        tokens = quantity * np.where(whole, 1, 1 / (TOKEN * most))
        builder.at_least("stop_delivers", tokens.group(stop, len(made)), made)
    cargo = Cargo(quantity, stop, scope.by_base("depot")[base[stop]], site[stop], item)
    if scope.instance.settings.min_drop:
        brought, delivers = _deliveries(builder, scope, cargo, made, most)
        _least_drops(builder, scope, brought, delivers, site)
    return cargo


def _deliveries(
    builder: Builder, scope: Scope, cargo: Cargo, made: Linear, most: Floats
) -> tuple[Cargo, Linear]:
    """Return the cargo without pickups, and for each stop whether it delivers something."""
    brought = ~scope.instance.items.collected[cargo.item]
    if brought.all():
        return cargo, made
    parts: list[Any] = [part[brought] for part in cargo]
    cargo, delivers = Cargo(*parts), builder.variables("delivers", len(made))
    builder.at_most("delivers", cargo.quantity, delivers[cargo.stop] * most[brought])
    return cargo, delivers


def _least_drops(builder: Builder, scope: Scope, cargo: Cargo, made: Linear, site: Ints) -> None:
    """A stop's weight >= min_drop * made[stop].

    Where the site's whole demand weighs less, the stop's fill of each item >= made[stop] instead.
    """
    instance, light = scope.instance, scope.light[site]
    demand = instance.sites.demand * ~instance.items.collected
    weight = (cargo.quantity * instance.items.weight[cargo.item]).group(cargo.stop, len(made))
    builder.at_least("min_drop", weight[~light], made[~light] * instance.settings.min_drop)
    whole = np.flatnonzero(light[cargo.stop])
    needed = made[cargo.stop[whole]] * demand[cargo.site[whole], cargo.item[whole]]
    builder.at_least("whole_drop", cargo.quantity[whole], needed)
    lacking = np.bincount(cargo.stop, minlength=len(made)) < (demand[site] > 0).sum(axis=1)
    builder.at_most("no_whole_drop", made[light & lacking], 0)


def depot_supplies(builder: Builder, scope: Scope, cargo: Cargo, is_open: Linear) -> None:
    """The weight that a depot ships <= capacity * open, and of each item <= stock * open."""
    depots, items = scope.instance.depots, scope.instance.items
    total = (scope.need + scope.rise).sum(axis=0) * ~items.collected
    tight = np.flatnonzero(depots.capacity < total @ items.weight)
    source = np.where(np.isin(cargo.depot, tight), cargo.depot, -1)
    size = scope.shipped_weight[cargo.item]
    weight = loads_with_reserve(builder, scope, "depot", cargo, size, source, len(depots))
    allowed = is_open[tight] * depots.capacity[tight]
    builder.at_most("depot_capacity", weight[tight], allowed, lambda k: depots.ids[tight[k]])
    scarce = (depots.stock < total) & (depots.stock > 0)
    shipped, (depot, item) = _drawn(builder, scope, "stock", cargo, scarce), np.nonzero(scarce)
    builder.at_most(
        "stock",
        shipped[depot * len(items) + item],
        is_open[depot] * depots.stock[depot, item],
        lambda k: f"{depots.ids[depot[k]]},{items.ids[item[k]]}",
    )


def _drawn(builder: Builder, scope: Scope, name: str, cargo: Cargo, counted: Bools) -> Linear:
    """Return the stock that the cargo takes, by depot and then by item."""
    line = cargo.depot * counted.shape[1] + cargo.item
    line = np.where(counted[cargo.depot, cargo.item], line, -1)
    return loads_with_reserve(builder, scope, name, cargo, np.ones(len(line)), line, counted.size)


def holding_cost(builder: Builder, scope: Scope, cargo: Cargo) -> Linear:
    """placed[depot, item] >= what the depot ships. Returns holding_cost @ placed."""
    assert scope.holding is not None
    price, most = scope.holding
    depots, items = scope.instance.depots, scope.instance.items
    held = np.broadcast_to((price > 0) & ~items.collected, depots.stock.shape)
    depot, item = np.nonzero(held)

    def label(k: int) -> str:
        return f"{depots.ids[depot[k]]},{items.ids[item[k]]}"

    placed = builder.variables("placed", len(depot), 0, most[item], False, label)
    builder.at_most("placed", _drawn(builder, scope, "placed", cargo, held)[held.ravel()], placed)
    return placed.sum(price[item])


def suppliers_are_open(builder: Builder, scope: Scope, cargo: Cargo, is_open: Linear) -> None:
    """What a depot sends to a site <= need * open."""
    shape = (len(is_open), *scope.need.shape)
    lines = np.ravel_multi_index((cargo.depot, cargo.site, cargo.item), shape)
    lines, line = np.unique(lines, return_inverse=True)
    depot, site, item = np.unravel_index(lines, shape)
    sent = cargo.quantity.group(line, len(lines))
    builder.at_most("supplier_is_open", sent, is_open[depot] * scope.need[site, item])


def demand_met(builder: Builder, scope: Scope, cargo: Cargo) -> Linear:
    """required <= received <= need. Returns received."""
    instance, need = scope.instance, scope.need.ravel()
    line = cargo.site * len(instance.items) + cargo.item
    received = cargo.quantity.group(line, need.size)

    def label(k: int) -> str:
        site, item = divmod(k, len(instance.items))
        return f"{instance.sites.ids[site]},{instance.items.ids[item]}"

    if not scope.whole:
        builder.between("demand", scope.required.ravel(), received, need, label)
    return received
