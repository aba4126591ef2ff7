"""The aggregate plan: a linear program over all days, with sites in zones and no routes.

For each day, an arc carries items from a depot to a zone or to another depot on one vehicle row.

    stock[day] = stock[day - 1] + supplies[day] + transfers that arrived on day - 1 - loads[day]
    held[day]  = held[day - 1] + deliveries[day] - met[day]  <=  coverable[day]
    minutes of the arcs of a row and depot on a day  <=  vehicles[row, depot] x working minutes

It minimises the zones' losses, and far behind them, cost. Its answer guides the routing of each
day: how much stock to keep for later, what to send to other depots, and where to base vehicles.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from emlrp.instance.goals import Loss
from emlrp.instance.parts import Bools, Floats, Ints
from emlrp.program.builder import Builder
from emlrp.program.expression import Linear
from emlrp.program.highs import quiet_highs, relaxation
from emlrp.solvers.ga.days.operation import Operation

_ZONE_DAYS = 240  # zones x days in the program
_FEWEST_ZONES = 8
_NEAREST = 3  # depots that may serve a zone, beside those with most stock
_DELAY = 0.02  # transfers on the last day count this much dearer, so that early ones are full
SHORTAGE, _COST = 1e4, 10.0  # the objective's value for all shortage, and for a typical cost


class AggregatePlan(NamedTuple):
    """Quantities are in the case's units, and worths in those of the operation's losses."""

    opened: Floats  # by depot: the largest share of a zone's need that it serves
    vehicles: Floats  # vehicle row x depot
    loads: Floats  # day x depot x item
    kept: Floats  # day x depot x item: the stock that later days need from that evening's
    transfers: Floats  # day x from x to x item, by the day on which they leave
    stock: Floats  # day x depot x item, in the morning, before supplies
    worth: Floats  # day x depot x item: of one more unit in stock that morning
    mean_worth: Floats  # by item: of a unit that is delivered
    delivered: Floats  # day x site x item
    spending: Floats  # by day


class _Arcs(NamedTuple):
    row: Ints
    depot: Ints
    target: Ints  # depots first, then zones
    lag: Ints  # the days after leaving on which it arrives
    span: Ints  # the days that a trip takes
    minutes: Floats  # arc x item, for a unit
    cost: Floats


class Books(NamedTuple):
    """Variables by day, zone and item."""

    daily: Linear  # the day's own need that is met
    waiting: Linear  # the waiting need that is met so far
    held: Linear


class Zones:
    """Groups of sites whose needs a program sums. It counts each item in multiples of `unit`."""

    def __init__(self, operation: Operation, members: Floats) -> None:
        """`members` is zone x site."""
        self.operation, self.members = operation, members
        need = operation.case.sites.demand.sum(axis=0)
        self.unit = np.where(need > 0, need, 1) / (operation.horizon.days * len(members))

    def _zoned(self, amounts: Floats) -> Floats:
        """Sum the axis of sites, the last but one, by zone, in the program's units."""
        return self.members @ amounts / self.unit

    def add_needs(
        self, build: Builder, brought: Linear, whole: bool = False
    ) -> tuple[Linear, Linear, Books]:
        """Add each zone's books. Return the loss removed, the priced shortage saved, and the books.

        With `whole`, the losses of whole items bend at whole quantities only.
        """
        operation, horizon = self.operation, self.operation.horizon
        days, count = horizon.days, len(brought)

        def amounts(name: str, upper: Floats) -> Linear:
            return build.variables(name, count, upper=self._zoned(upper).ravel(), whole=False)

        def pieces(name: str, loss: Loss, of: Linear) -> Linear:
            if whole:
                shape = (-1, *loss.ends.shape[-2:])
                flat = Loss(loss.ends.reshape(shape), loss.slopes.reshape(shape))
                flat = flat.in_whole_units(operation.case.items.whole)
                shape = (*loss.ends.shape[:-1], -1)
                loss = Loss(flat.ends.reshape(shape), flat.slopes.reshape(shape))
            widths, removed = (
                np.moveaxis(self.members @ np.moveaxis(part, -1, 0), 0, -1)
                for part in (loss.widths, loss.widths * loss.slopes)
            )
            widths = (widths / self.unit[:, None]).ravel()
            used = np.flatnonzero((widths > 0) & (removed.ravel() > 0))
            if not len(used):
                return Linear.of(0.0)
            filled = build.variables(name, len(used), upper=widths[used], whole=False)
            build.at_most(name, filled.group(used // loss.ends.shape[-1], len(of)), of)
            return filled.sum(removed.ravel()[used] / widths[used])

        daily, held = amounts("daily", horizon.daily), amounts("held", horizon.coverable)
        waiting = amounts("waiting", horizon.waiting.cumsum(axis=0))  # met so far
        so_far = amounts("met", horizon.arising.cumsum(axis=0))
        build.at_least("growing", daily_change(waiting, days), 0.0)
        build.equal("met", daily_change(so_far, days), daily + daily_change(waiting, days))
        build.equal("held", daily_change(held, days) + daily_change(so_far, days), brought)
        last = so_far[np.arange(count - count // days, count)]
        gain = pieces("so_far", operation.so_far, so_far) + pieces(
            "own_day", operation.own_day, daily
        )
        prices = np.where(operation.priced, operation.case.items.shortage_cost, 0) * self.unit
        revenue = last.sum(np.tile(prices, len(self.members)))
        return gain + pieces("total", operation.total, last), revenue, Books(daily, waiting, held)


class Aggregate(Zones):
    """Builds and solves the program for any choice of depots and of vehicles' homes."""

    def __init__(self, operation: Operation) -> None:
        self.operation, case, days = operation, operation.case, operation.horizon.days
        self.reach: Any = np.array(
            [case.without_days.in_time(row) for row in range(len(case.vehicles))]
        )
        self.zone = self._zones(max(_FEWEST_ZONES, _ZONE_DAYS // days))
        super().__init__(operation, np.eye(self.zone.max() + 1)[:, self.zone])
        self.supplied = np.minimum(operation.supplied, 2 * case.sites.demand.sum(axis=0))
        self.arcs = _Arcs(*map(np.concatenate, zip(*map(self._arcs, range(len(case.vehicles))))))

    def _zones(self, most: int) -> Ints:
        """Cluster the sites by farthest-point traversal. Those with other access lie far apart."""
        case = self.operation.case
        first, access = len(case.depots), self.reach.any(axis=1).T
        apart = np.full(len(case.sites), np.inf)
        zone, seed = np.zeros(len(apart), np.int64), 0
        for number in range(most):
            ways = [np.minimum(n.distance[first + seed, first:], 1e6) for n in case.networks]
            distance = np.mean(ways, axis=0) + 1e7 * (access != access[seed]).any(axis=1)
            zone[distance < apart], apart = number, np.minimum(apart, distance)
            if not apart[seed := int(apart.argmax())]:
                break
        return zone

    def _arcs(self, row: int) -> _Arcs:
        operation = self.operation
        case, horizon, money = operation.case, operation.horizon, operation.case.in_money
        fleet, items, first = case.vehicles, case.items, len(case.depots)
        depots, every = np.arange(first)[:, None], np.arange(first + len(case.sites))
        day = operation.minutes[:, row].max() or 1.0
        size = case.sites.demand @ items.weight + 1e-9
        shares = self.reach[row][:, None] * self.members * size  # depot x zone x site
        served = shares.sum(axis=2)

        def by_target(measure: Floats) -> Floats:
            known = np.where(np.isfinite(measure), measure, 0)[:, None, first:]
            means = (shares * known).sum(axis=2) / np.where(served > 0, served, 1)
            return np.hstack([measure[:, :first], np.where(served > 0, means, np.inf)])

        out = by_target(case.time(row, depots, every)) + case.depots.load_time[:, None]
        trip = out + by_target(case.time(row, every, depots))
        km = by_target(money.distance(row, depots, every) + money.distance(row, every, depots))
        allowed = np.isfinite(trip) & case.without_days.bases[row][:, None]
        length = case.distance(row, depots, depots.T) + case.distance(row, depots.T, depots)
        allowed[:, :first] &= (
            (trip[:, :first] <= case.without_days.vehicles.duty[row])
            & (length <= fleet.range[row])
            & (depots != depots.T)
            & np.isfinite(case.depots.stock).any(axis=1)
        )
        rank = np.where(allowed, trip, np.inf).argsort(axis=0).argsort(axis=0)
        stock = (self.supplied[-1] / self.unit).sum(axis=1)
        sources = (stock > 0) & ((-stock).argsort().argsort() < _NEAREST)
        depot, target = np.nonzero(allowed & ((rank < _NEAREST) | sources[:, None]))
        trip, km, out = trip[depot, target], km[depot, target], out[depot, target]

        capacity = min(fleet.capacity[row], size.sum())
        loads = np.maximum(items.weight / capacity, items.volume / fleet.volume[row]) + 1e-12
        visit = (
            horizon.daily.max(axis=0) * (1 + horizon.ahead / 2) + horizon.waiting.max(axis=0) / 2
        )
        sites = self.members.sum(axis=1)
        drop = np.clip(self.members @ visit @ items.weight / sites, 1e-9, capacity)
        stay = self.members @ (case.sites.service_time + self._hops(row)) / sites
        stops = np.append(np.zeros(first), stay / drop)[target] + 60 / fleet.unload_rate[row]
        minutes = np.outer(np.maximum(trip, day / max(fleet.trips[row], 1)), loads)
        minutes += np.outer(stops, items.weight)
        hourly = fleet.fixed_cost[row] / day + fleet.cost_per_hour[row] / 60
        cost = np.outer(km * money.vehicles.cost_per_km[row], loads) + hourly * minutes
        lag, span = (np.ceil(x / day - 1e-9).clip(1).astype(np.int64) for x in (out, trip))
        return _Arcs(np.full(len(depot), row), depot, target, lag - 1, span, minutes, cost)

    def _hops(self, row: int) -> Floats:
        """By site: the minutes to the nearest other site of its zone, or 0 if it is alone."""
        case, hops = self.operation.case, np.zeros(len(self.zone))
        for members in self.members:
            places = len(case.depots) + np.flatnonzero(members)
            if len(places) > 1:
                near = np.partition(case.time(row, places[:, None], places), 1, axis=1)[:, 1]
                hops[members > 0] = np.nan_to_num(near, posinf=0)
        return hops

    def solve(self, opened: Bools, homes: Ints | None, seconds: float) -> AggregatePlan:
        """Return the plan for some depots and, if given, the vehicles of each row at each.

        Without `homes`, the program also chooses among the depots. If it is not solved in time,
        the plan is empty.
        """
        operation, arcs, unit = self.operation, self.arcs, self.unit
        case, horizon = operation.case, operation.horizon
        days, depots, items, zones = horizon.days, len(opened), len(unit), len(self.members)
        idle = np.vstack([np.zeros(len(case.vehicles)), (~horizon.usable).cumsum(axis=0)])
        ends = np.arange(days)[:, None] + arcs.span
        runs = (ends <= days) & (idle[ends.clip(max=days), arcs.row] == idle[:-1, arcs.row])
        runs &= opened[arcs.depot] & np.append(opened, np.ones(zones, bool))[arcs.target]
        runs &= (arcs.target >= depots) | (np.arange(days)[:, None] + arcs.lag + 1 < days)
        carried = case.vehicles.carries[arcs.row] & (
            (arcs.target >= depots)[:, None] | ~case.items.collected
        )
        day, arc, item = np.nonzero(runs[..., None] & carried)
        if not len(day):
            return self._empty()
        depot, target, arrives = arcs.depot[arc], arcs.target[arc], day + arcs.lag[arc]
        to_zone, build = target >= depots, Builder()
        flow = build.variables("flow", len(day), upper=np.inf, whole=False)

        def total(mask: Bools, shape: tuple[int, ...], *keys: Ints, of: Linear = flow) -> Linear:
            flat = np.ravel_multi_index(keys, shape, mode="clip")
            return of.group(np.where(mask, flat, -1), int(np.prod(shape)))

        by_depot, every = (days, depots, items), np.ones(len(day), bool)
        loads = total(every, by_depot, day, depot, item)
        received = total(~to_zone, by_depot, arrives + 1, target, item)
        stock = build.variables("stock", len(loads), upper=np.inf, whole=False)
        supplies = np.diff(self.supplied, axis=0, prepend=0) / unit
        build.equal("stock", daily_change(stock, days) + loads - received, supplies.ravel())
        brought = total(to_zone, (days, zones, items), arrives, target - depots, item)
        gain, revenue, _ = self.add_needs(build, brought)
        vehicles = self._add_fleet(build, flow, day, arc, item, homes)
        weight = flow * (unit * case.items.weight * ~case.items.collected)[item]
        build.at_most("capacity", weight.group(depot, depots), case.depots.capacity)
        lowest = case.depots.locked_open if homes is None else 0 * opened
        use = build.variables("open", depots, lowest, opened, whole=False)
        if homes is None:
            need = np.append(
                np.full(depots, days * zones * items), self._zoned(case.sites.demand).sum(1)
            )
            sent = total(every, (depots, len(need)), depot, target)
            limit = use[np.repeat(np.arange(depots), len(need))] * np.tile(need, depots)
            build.at_most("opening", sent, limit)
            build.at_most("limits", use.mix(operation.rows.on_open[-2:]), operation.rows.upper[-2:])
        costs = flow * (arcs.cost[arc, item] * unit[item])
        opening = use.sum(case.depots.open_cost) + (homes is not None) * (
            case.depots.open_cost @ opened
        )
        build.at_most("max_cost", costs.sum() + opening, case.settings.max_cost)
        typical = (arcs.cost[arc, item] * unit[item]).mean() * days * zones * items
        money = _COST / (typical + case.depots.open_cost.mean() + 1e-9)
        objective = (costs.sum() + opening - revenue) * money - gain * SHORTAGE
        objective += costs.sum(_DELAY * money * ~to_zone * day / days)
        program = build.build(objective + vehicles.sum(1e-4) + flow.sum(1e-5))

        highs = quiet_highs()
        highs.setOptionValue("time_limit", seconds)
        highs.passModel(relaxation(program))
        highs.run()
        if highs.getModelStatus().name != "kOptimal":
            return self._empty()
        values, duals = (
            np.array(x) for x in (highs.getSolution().col_value, highs.getSolution().row_dual)
        )

        def read(amounts: Linear, *shape: int) -> Floats:
            found = amounts.value(values).reshape(*shape, items)
            return np.where(found > 1e-7, found, 0) * unit

        moved = total(~to_zone, (days, depots, depots, items), day, depot, target, item)
        transfers, net = read(moved, days, depots, depots), read(loads, days, depots)
        net = net - read(received, days, depots) - supplies * unit
        kept = np.zeros(by_depot)
        for each in range(days - 2, -1, -1):
            kept[each] = np.maximum(kept[each + 1] + net[each + 1], 0)
        delivered, need = read(brought, days, zones), self.members @ case.sites.demand
        portion = case.sites.demand / np.where(need > 0, need, 1)[self.zone]
        block = program.rows["stock"]
        mean = self._mean_worth(delivered.sum(axis=(0, 1)))
        morning = np.concatenate([0 * kept[:1], read(stock, days, depots)[:-1]])
        return AggregatePlan(
            np.maximum(use.value(values), transfers.any(axis=(0, 2, 3))),
            vehicles.value(values).reshape(-1, depots),
            read(loads, days, depots),
            kept,
            transfers,
            morning + read(received, days, depots),
            abs(duals[block.start : block.stop]).reshape(by_depot) / unit / SHORTAGE,
            mean,
            delivered[:, self.zone] * portion,
            costs.group(day, days).value(values),
        )

    def _mean_worth(self, delivered: Floats) -> Floats:
        """By item: the loss that a unit removes, if all needs were met in the same proportion."""
        operation, demand = self.operation, self.operation.case.sites.demand
        need = demand.sum(axis=0)
        fill = np.clip(delivered / np.where(need > 0, need, 1), 0.01, 1)
        removed = np.zeros(len(need))
        for loss in (operation.so_far, operation.own_day, operation.total):
            full = loss.ends[..., -1]
            removed += (loss.each(0 * full) - loss.each(fill * full)).reshape(-1, len(need)).sum(0)
        return removed / np.where(need > 0, need * fill, 1)

    def _add_fleet(
        self, build: Builder, flow: Linear, day: Ints, arc: Ints, item: Ints, homes: Ints | None
    ) -> Linear:
        """Add the limits on vehicles' time. Return the vehicles of each row at each depot."""
        operation, arcs = self.operation, self.arcs
        fleet, depots = operation.case.vehicles, len(operation.case.depots)
        bases = len(fleet) * depots
        least = 0 if homes is None else homes.ravel()
        vehicles = build.variables("vehicles", bases, least, np.inf, whole=False)
        build.at_most("count", vehicles.group(np.arange(bases) // depots, len(fleet)), fleet.count)
        span = arcs.span[arc]
        which = np.repeat(np.arange(len(arc)), span)
        on = day[which] + np.arange(len(which)) - np.repeat(span.cumsum() - span, span)
        row = arcs.row[arc][which]
        share = (arcs.minutes[arc, item] * self.unit[item] / span)[which] / operation.minutes[
            on, row
        ]
        keys = on * bases + row * depots + arcs.depot[arc][which]
        days = operation.horizon.days
        busy = flow.mix(sparse.csr_array((share, (keys, which)), shape=(days * bases, len(arc))))
        build.at_most("time", busy, vehicles[np.tile(np.arange(bases), days)])
        return vehicles

    def _empty(self) -> AggregatePlan:
        case, none = self.operation.case, np.zeros(self.supplied.shape)
        days, depots, items = none.shape
        return AggregatePlan(
            np.zeros(depots), np.zeros((len(case.vehicles), depots)), none, none,
            np.zeros((days, depots, depots, items)), none, none, np.zeros(items),
            0 * self.operation.horizon.daily, np.zeros(days),
        )  # fmt: skip


def daily_change(levels: Linear, days: int) -> Linear:
    """Each day's level less that of the day before. Days are the first axis."""
    count = len(levels)
    return levels.mix(sparse.eye_array(count) - sparse.eye_array(count, k=-(count // days)))
