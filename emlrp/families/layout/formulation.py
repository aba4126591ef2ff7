"""A stock layout as one program: a part for each scenario, joined on depots, sizes and stock."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from emlrp.errors import Refused
from emlrp.families.layout.data import TOTALS, LayoutData, LayoutPlan, LayoutScenario, Shipment
from emlrp.families.rules import direct_minutes, within
from emlrp.instance.parts import Floats, Ints
from emlrp.program import Program
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear
from emlrp.program.merging import Merged
from emlrp.uncertainty import Expected
from emlrp.wording import plain

MOST_LANES = 3_000_000


class Lanes(NamedTuple):
    """The ways to bring a needed item from a depot to a site in time, one to a row."""

    depot: Ints
    site: Ints
    item: Ints
    row: Ints  # of the vehicles table
    cost: Floats  # of one unit
    minutes: Floats


def lanes_of(data: LayoutData, state: LayoutScenario) -> Lanes:
    """Return a scenario's lanes, without types of vehicle that are neither cheaper nor quicker."""
    case, fleet, items = state.case, state.case.vehicles, state.case.items
    site, item = np.nonzero(state.need)
    depots, places = np.arange(len(case.depots))[:, None], len(case.depots) + site
    holds = True if data.fixed is None else data.fixed[:, item] > 0
    costs, times = np.full((2, len(fleet), len(depots), len(site)), np.inf)
    for row in range(len(fleet)):
        minutes = direct_minutes(case, row)[:, site]
        usable = within(minutes, state.response_time[site]) & fleet.carries[row, item]
        usable &= ~state.failed[:, None] & holds
        loads = np.maximum(items.weight / fleet.capacity[row], items.volume / fleet.volume[row])
        distance = np.where(usable, case.distance(row, depots, places), 0)
        costs[row][usable] = (fleet.cost_per_km[row] * distance * loads[item])[usable]
        times[row][usable] = minutes[usable]
    kept = np.isfinite(costs)
    for row, other in np.argwhere(~np.eye(len(fleet), dtype=bool)):
        as_quick = (times[other] <= times[row]) | ("time" not in data.counted)
        kept[row] &= ~(kept[other] & (costs[other] <= costs[row]) & as_quick)
    rows, depot, need = np.nonzero(kept)
    return Lanes(depot, site[need], item[need], rows, costs[kept], times[kept])


class _First(NamedTuple):
    is_open: Linear
    size: Linear
    stock: Linear  # depot x item, flattened


class _Part(NamedTuple):
    program: Program
    first: _First
    lanes: Lanes
    shipped: Linear
    unmet_share: Linear  # summed over the needs
    totals: Linear  # cost, time and unmet


class LayoutFormulation:
    """`goals` are minimised lexicographically. `optima` are each scenario's unmet and objective.

    The `relaxed` program is for a search that fixes the depots. It has no rows that link shipments
    to open depots or to one source. It may leave more unmet than the case allows, and
    `infeasibility` measures by how much.
    """

    def __init__(self, data: LayoutData, optima: Floats, relaxed: bool = False) -> None:
        self.data, self.instance, self.relaxed = data, data.instance, relaxed
        if (count := data.pairs) > MOST_LANES:
            raise Refused(
                f"{self.instance.name} has {count:,} pairs of a depot and a need over its "
                f"scenarios, and the limit is {MOST_LANES:,}. Merge sites or scenarios."
            )
        self.parts = [self._part(state) for state in data.states]
        programs = {s.id or "all": part.program for s, part in zip(data.states, self.parts)}
        blocks = ["open", "size", "stock"] if len(data.sizes.depot) else ["open", "stock"]
        self.merged = Merged.of(programs, blocks)
        self.first = _First(*(self.merged.lifted(0, each) for each in self.parts[0].first))
        self._first_stage_rows(self.merged.builder)
        shares = [self.merged.lifted(k, part.unmet_share) for k, part in enumerate(self.parts)]
        self.infeasibility = Linear.join(shares).sum(not self.instance.settings.shortfall)
        self.goals = self._goals(optima)
        self.program = self.merged.builder.build(self.goals["objective"], self.instance.name)

    @cached_property
    def _most_stock(self) -> Floats:
        data = self.data
        useful = np.minimum(np.max([s.need.sum(axis=0) for s in data.states], 0), data.supply)
        return np.tile(useful, (len(self.instance.depots), 1)) if data.fixed is None else data.fixed

    def _first_stage(self, builder: Builder) -> _First:
        depots, items, data = self.instance.depots, self.instance.items, self.data
        may_open = ~depots.locked_closed & (self.data.surely_open | (data.fixed is None))
        sizes, least = data.sizes, 0 if data.fixed is None else data.fixed.ravel()
        return _First(
            builder.variables(
                "open", len(depots), self.data.surely_open, may_open, label=depots.ids.__getitem__
            ),
            builder.variables(
                "size",
                len(sizes.depot),
                label=lambda n: f"{depots.ids[sizes.depot[n]]},{sizes.name[n]}",
            ),
            builder.variables(
                "stock",
                self._most_stock.size,
                least,
                self._most_stock.ravel(),
                whole=False,
                label=lambda n: f"{depots.ids[n // len(items)]},{items.ids[n % len(items)]}",
            ),
        )

    def _opening_cost(self, first: _First) -> Linear:
        return first.is_open.sum(self.instance.depots.open_cost) + first.size.sum(
            self.data.sizes.open_cost
        )

    def _first_stage_rows(self, builder: Builder) -> None:
        """An open depot has one size, which holds its stock. Stock is within the supply."""
        instance, sizes, (is_open, size, stock) = self.instance, self.data.sizes, self.first
        count, weight = len(instance.depots), instance.items.weight
        depot, item = np.divmod(np.arange(len(stock)), len(weight))
        builder.at_most("max_depots", is_open.sum(), instance.settings.max_depots)
        builder.at_most("budget", self._opening_cost(self.first), instance.settings.budget)
        sized = np.unique(sizes.depot)
        builder.equal("one_size", size.group(sizes.depot, count)[sized], is_open[sized])
        most = self._most_stock @ weight
        own = np.minimum(instance.depots.capacity, most)
        by_size = (size * np.minimum(sizes.capacity, own[sizes.depot])).group(sizes.depot, count)
        room = by_size + is_open * np.where(np.isin(np.arange(count), sized), 0, own)
        binding = np.union1d(sized, np.flatnonzero((own < most) | ~self.data.surely_open))
        builder.at_most(
            "capacity", (stock * weight[item]).group(depot, count)[binding], room[binding]
        )
        builder.at_most("supply", stock.group(item, len(weight)), self.data.supply)

    def _part(self, state: LayoutScenario) -> _Part:
        """shipped + unmet = need; shipped from a depot <= its stock; shipped <= need x open."""
        builder, data, settings = Builder(), self.data, self.instance.settings
        first, lanes = self._first_stage(builder), lanes_of(data, state)
        (site, item), items = np.nonzero(state.need), state.need.shape[1]
        need, wanted = state.need[site, item], state.need[lanes.site, lanes.item]
        shipped = builder.variables("shipped", len(wanted), upper=wanted, whole=False)
        most = need * (settings.shortfall or self.relaxed)
        unmet = builder.variables("unmet", len(need), upper=most, whole=False)
        line = np.searchsorted(site * items + item, lanes.site * items + lanes.item)
        builder.equal("need", shipped.group(line, len(need)) + unmet, need)
        drawn, shelf = np.unique(lanes.depot * items + lanes.item, return_inverse=True)
        builder.at_most("stock", shipped.group(shelf, len(drawn)), first.stock[drawn])
        if not self.relaxed:
            self._links(builder, first, lanes, shipped * (1 / wanted))
        holding = np.tile(self.instance.items.holding_cost, len(first.is_open))
        cost = self._opening_cost(first) + first.stock.sum(holding) + shipped.sum(lanes.cost)
        totals = [
            cost + unmet.sum(data.price[item]),
            shipped.sum(lanes.minutes * data.urgency[lanes.site, lanes.item]),
            unmet.sum(data.urgency[site, item] * ~data.priced[item]),
        ]
        program = builder.build(totals[0])
        return _Part(program, first, lanes, shipped, unmet.sum(1 / need), Linear.join(totals))

    def _links(self, builder: Builder, first: _First, lanes: Lanes, share: Linear) -> None:
        """A depot ships only if open. Without split deliveries, a site has one source."""
        sites = len(self.instance.sites)
        pairs, pair = np.unique(lanes.depot * sites + lanes.site, return_inverse=True)
        depot, site = np.divmod(pairs, sites)
        allowed, linked = first.is_open[depot], np.flatnonzero(~self.data.surely_open[depot])
        if not self.instance.settings.split_deliveries:
            source = builder.variables("source", len(pairs))
            builder.at_most("source_open", source, allowed)
            builder.at_most("one_source", source.group(site, sites), 1)
            allowed, linked = source, np.arange(len(pairs))
        most = allowed * np.bincount(pair, minlength=len(pairs))
        builder.at_most("link", share.group(pair, len(pairs))[linked], most[linked])

    def _goals(self, optima: Floats) -> dict[str, Linear]:
        data, merged = self.data, self.merged
        every = Linear.join([merged.lifted(k, part.totals) for k, part in enumerate(self.parts)])
        totals = {name: every[np.arange(n, len(every), 3)] for n, name in enumerate(TOTALS)}
        weighted = Linear.join(
            [
                merged.lifted(k, p.totals.sum([data.weights[n] for n in TOTALS]))
                for k, p in enumerate(self.parts)
            ]
        )

        def over_all(name: str, each: Linear) -> Linear:
            return merged.aggregate(name, each, data.attitude, data.probability)

        # Under other attitudes some scenarios carry no weight, and must still be served well.
        slack = not isinstance(data.attitude, Expected) or not data.probability.all()
        shifts, goals = optima.max(axis=0) - optima, {}  # so that no regret is below zero
        if data.unmet_first:
            goals["unmet"] = over_all("unmet", totals["unmet"] + shifts[:, 0])
            goals |= {"all unmet": totals["unmet"].sum()} if slack else {}
        goals["objective"] = over_all("objective", weighted + shifts[:, 1])
        for name in dict.fromkeys([*data.at_most, "cost"]):
            if name in data.at_most or not data.weights[name]:
                goals[f"tied {name}"] = tied = over_all(f"tied_{name}", totals[name])
                if self.relaxed and name == "unmet":
                    most = sum((state.need * data.urgency).sum() for state in data.states)
                    excess = merged.builder.variables("excess", 1, upper=most, whole=False)
                    tied = tied - excess
                    self.infeasibility += excess * (1000 * len(data.states) / (most or 1))
                merged.builder.at_most(f"most_{name}", tied, data.at_most.get(name, np.inf))
        return goals | ({"all scenarios": weighted.sum()} if slack else {})

    def decode(self, values: Floats) -> LayoutPlan:
        """Return a solution's layout, without unused stock or depots that then hold nothing."""
        instance, data, sizes = self.instance, self.data, self.data.sizes
        depots, sites, items = instance.depots.ids, instance.sites.ids, instance.items.ids
        is_open = self.first.is_open.value(values) > 0.5
        stock, shipments = np.zeros(instance.depots.stock.shape), []
        for state, part, columns in zip(data.states, self.parts, self.merged.columns):
            lanes, drawn = part.lanes, np.zeros(stock.shape)
            quantity = _clean(
                part.shipped.value(values[columns]), state.need[lanes.site, lanes.item]
            )
            quantity *= is_open[lanes.depot]
            np.add.at(drawn, (lanes.depot, lanes.item), quantity)
            stock = np.maximum(stock, drawn)
            shipments += [
                Shipment(
                    state.id,
                    depots[lanes.depot[n]],
                    sites[lanes.site[n]],
                    items[lanes.item[n]],
                    plain(quantity[n]),
                    instance.vehicles.ids[lanes.row[n]],
                )
                for n in np.flatnonzero(quantity)
            ]
        stock = _clean(stock, stock) if data.fixed is None else data.fixed
        is_open &= stock.any(axis=1) | instance.depots.locked_open
        chosen = np.flatnonzero((self.first.size.value(values) > 0.5) & is_open[sizes.depot])
        return LayoutPlan(
            tuple(depots[d] for d in np.flatnonzero(is_open)),
            {
                depots[d]: {k: plain(q) for k, q in zip(items, stock[d]) if q}
                for d in np.flatnonzero(is_open)
            },
            tuple(shipments),
            {depots[sizes.depot[n]]: sizes.name[n] for n in chosen},
        )


def _clean(quantity: Floats, scale: Floats) -> Floats:
    """Round the quantities that differ from a whole number only by the LP's numerical error."""
    whole = quantity.round()
    return np.maximum(np.where(abs(quantity - whole) <= 1e-9 * scale + 1e-10, whole, quantity), 0)
